"""One poll of a Bronze table and of the Silvers that read it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from incremental_assets.core.digests import mark
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import Result
from incremental_assets.pipeline import retention
from incremental_assets.pipeline.table import observe
from incremental_assets.pipeline.work import Work
from incremental_assets.silver.state import declaration_digest
from incremental_assets.sources import Source
from incremental_assets.sources.polling import Due, Finding, Listing, PollState
from incremental_assets.state.locks import lock_on
from incremental_assets.state.session import Session


@dataclass(frozen=True)
class Polled:
    """What a poll found in a Bronze table and its Silvers."""

    finding: Finding
    observed: Result | None = None  # of a table that someone else writes, if it has changed
    busy: bool = False  # a run holds one of the tables, so nothing was asked


class Poller:
    """Polls tables through one session. While nothing changes, no query needs a running Snowflake warehouse.

    Making it reads every table's state. `red` are the tables that show as failed.
    """

    def __init__(self, session: Session, red: Collection[TableKey]) -> None:
        self._session = session
        self._declaration = session.declaration
        self._red = red
        self._work = Work(session, session.store.states(clock=False))

    def poll(self, source: Source, listing: Listing | None, *, remembered: PollState, now: float) -> Polled:
        """Find what is due in a source's Bronze and in its Silvers."""
        key = source.key
        for table in self._declaration.with_readers(key.name):
            holder = self._holder(table)
            if holder:
                return Polled(Finding(seen=[f"a run is under way ({holder})"]), busy=True)

        found = self._work.of_bronze(source, listing, now=now, remembered=remembered)
        remembered.listing = listing.mark if listing else ""
        if source.traits.materialized and not found.due:
            edit = self._edit_by_hand(key)
            if edit:
                found.due.append(Due(key, edit, [mark(edit)]))

        observed = None
        state = self._work.state(key)
        if found.token and found.token == state.data_version:
            found.seen.append(f"unchanged, at {state.row_count} rows")
        elif found.token:
            observed = observe(self._session, source)
            found.seen.append(f"changed, to {observed.row_count} rows")

        silvers = list(self._due_silvers(source, found.token))
        if self._declaration.readers(key.name) and not silvers:
            found.seen.append("Silver is up to date")
        found.due += silvers
        found.due += self._needlessly_red(source, found)
        # Any other run would purge too, and only its schedule may run a table that has one.
        if not found.due and not source.bronze.schedule:
            moment = datetime.fromtimestamp(now, UTC)
            if retention.is_due(state, source.bronze.retention, moment):
                found.due.append(Due(key, "a purge is due", [mark("purge", moment.date())], with_silvers=True))
        return Polled(found, observed)

    def leave_to_a_run(self, source: Source, gap: float) -> Polled:
        """In place of a poll that takes too long, ask every `gap` seconds for all that it could have found due."""
        keys = self._declaration.with_readers(source.key.name)
        if not source.traits.materialized:
            keys = [key for key in keys if key != source.key]
        # Any commit makes a new cause, so only a run that failed is backed off.
        due = [Due(key, "a look takes too long", [mark(self._work.state(key).batch_id)], gap=gap) for key in keys]
        return Polled(Finding(due=due, seen=["a look takes too long, so it is left to a run"]))

    def _holder(self, key: TableKey) -> str | None:
        """Return the live run that holds a table, whoever started it."""
        state = self._work.state(key)
        if state.status == "RUNNING" and lock_on(self._session.store, self._session.table(key)).is_held(state):
            return state.owner
        return None

    def _edit_by_hand(self, key: TableKey) -> str | None:
        if not self._work.state(key).last_written_at:
            return None
        if not self._declaration.warehouse.bills_for_uptime:
            return self._work.edits_by_hand([key]).get(key)
        # A count may wake such a warehouse, and a look at the columns does not.
        table = self._session.table(key)
        return None if self._session.db.find(table) else f"{table.label} was dropped"

    def _due_silvers(self, source: Source, token: str | None) -> Iterator[Due]:
        last_load = token or self._work.state(source.key).last_written_at
        for name, silver in self._declaration.readers(source.key.name).items():
            key = TableKey("silver", name)
            causes = [mark(declaration_digest(silver), last_load)]
            edit = self._edit_by_hand(key)
            if edit:
                yield Due(key, edit, [*causes, mark(edit)])
                continue
            reason = self._work.of_silver(key, source, token=token)
            if reason:
                yield Due(key, reason, causes)

    def _needlessly_red(self, source: Source, found: Finding) -> list[Due]:
        """Return the tables that show as failed, though nothing is wrong with them or due in them."""
        if self._work.state(source.key).status == "FAILED" or any(due.with_silvers for due in found.due):
            return []
        left_alone = {due.key for due in found.due}
        if source.bronze.schedule:  # which alone may extract it
            left_alone.add(source.key)
        red = [key for key in self._declaration.with_readers(source.key.name) if key in self._red]
        return [Due(key, "a failed run has left it red", ["red"]) for key in red if key not in left_alone]
