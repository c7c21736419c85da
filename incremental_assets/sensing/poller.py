"""One poll of a Bronze table and of the Silvers that read it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from incremental_assets.core.digests import mark
from incremental_assets.core.errors import DatabaseError, IncrementalError, Unreachable
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import Result
from incremental_assets.core.wording import count
from incremental_assets.engines import connect_reader
from incremental_assets.pipeline import health, retention
from incremental_assets.pipeline.table import observe
from incremental_assets.pipeline.work import Work
from incremental_assets.sensing.deadline import OutOfTime, within
from incremental_assets.sensing.pace import LONGEST_BACKOFF
from incremental_assets.sensing.shown import Shown
from incremental_assets.silver.state import declaration_digest
from incremental_assets.sources import Source
from incremental_assets.sources.polling import Due, Finding, Listing, PollState
from incremental_assets.sql.dialect import Table
from incremental_assets.state.last_run import LastComparison, LastFailure
from incremental_assets.state.locks import lock_on
from incremental_assets.state.session import Session
from incremental_assets.state.tables import FORMAT_VERSION

LONGEST_LOGIN = 5.0  # seconds in which a database that was down must answer


@dataclass(frozen=True)
class Polled:
    """What a poll found in a Bronze table and its Silvers."""

    finding: Finding
    observed: Result | None = None  # of a table that someone else writes, if it has changed
    standings: dict[TableKey, Result] = field(default_factory=dict)  # of these tables, and of the Silvers' sources
    busy: bool = False  # a run holds one of the tables, so nothing was asked
    cut_off: bool = False  # its last run could not reach the source


class Poller:
    """Polls tables through one session. While nothing changes, no query needs a running Snowflake warehouse.

    Making it reads every table's state. `started` is a time before any of the tick's looks at a source.
    """

    def __init__(self, session: Session, shown: Shown, *, started: float) -> None:
        self._session = session
        self._declaration = session.declaration
        self._shown = shown
        self._started = datetime.fromtimestamp(started, UTC)
        self._work = Work(session, session.store.states(clock=False))
        self._answering: dict[str, bool] = {}  # by connection
        self._synced: dict[Table, datetime] = {}  # that are later than the stored ones

    def poll(self, source: Source, listing: Listing | None, *, remembered: PollState, now: float) -> Polled:
        """Find what is due in a source's Bronze and in its Silvers, and how they stand."""
        key = source.key
        for table in self._declaration.with_readers(key.name):
            holder = self._holder(table)
            if holder:
                return Polled(Finding(seen=[f"a run is under way ({holder})"]), busy=True)

        found = self._of_bronze(source, listing, remembered=remembered, now=now)
        observed = None
        state = self._work.state(key)
        if found.token and found.token == state.data_version and not state.last_error:
            found.seen.append(f"unchanged, at {count(state.row_count, 'row')}")
        elif found.token:
            observed = observe(self._session, source)
            found.seen.append(f"changed, to {count(observed.row_count, 'row')}")

        silvers = list(self._due_silvers(source, found.token))
        if self._declaration.readers(key.name) and not silvers:
            found.seen.append("Silver is up to date")
        found.due += silvers
        self._keep_fresh(source, found)
        found.due += self._needlessly_red(source, found)
        moment = datetime.fromtimestamp(now, UTC)
        # Any other run would purge too, and only its schedule may run a table that has one.
        may_run = not (source.bronze.schedule or self.is_cut_off(source))
        if may_run and not found.due and retention.is_due(state, source.bronze.retention, moment):
            found.due.append(Due(key, "a purge is due", [mark("purge", moment.date())], with_silvers=True))

        standings = {} if observed else self._standings(source, in_sync=found.in_sync, now=moment)
        return Polled(found, observed, standings, cut_off=self.is_cut_off(source))

    def is_cut_off(self, source: Source) -> bool:
        """Return whether a table's last run failed because its source database did not answer."""
        state = self._work.state(source.key)
        has_connection = self._declaration.connection_of(source.key) is not None
        return has_connection and state.last_error is not None and state.load(LastFailure).unreachable

    def store_synced(self) -> None:
        """Store up to when the polls have found their tables in sync, unless that would wake the warehouse."""
        store = self._session.store
        if self._synced and store.version == FORMAT_VERSION and not self._declaration.warehouse.bills_for_uptime:
            with suppress(DatabaseError):  # the next poll stores a later time
                store.note_synced(self._synced)

    def leave_to_a_run(self, source: Source, gap: float) -> Polled:
        """In place of a poll that takes too long, ask every `gap` seconds for all that it could have found due."""
        keys = self._may_run(source)
        # Any commit makes a new cause, so only a run that failed is backed off.
        due = [Due(key, "a look takes too long", [mark(self._work.state(key).batch_id)], gap=gap) for key in keys]
        return Polled(Finding(due=due, seen=["a look takes too long, so it is left to a run"]))

    def report_by_a_run(self, source: Source, *, now: float) -> Polled:
        """After a poll that has failed, ask for a run. That fails too and turns the tables red, or else mends them."""
        due = []
        if not source.bronze.schedule:
            due = [Due(key, "it cannot be checked", ["cannot be checked"]) for key in self._may_run(source)]
        standings = {}
        with suppress(DatabaseError):
            standings = self._standings(source, in_sync=False, now=datetime.fromtimestamp(now, UTC))
        return Polled(Finding(due=due), standings=standings)

    def _may_run(self, source: Source) -> list[TableKey]:
        """Return those of a Bronze and its Silvers that the sensor may ask for."""
        bronze, *silvers = self._declaration.with_readers(source.key.name)
        return [bronze, *silvers] if source.traits.materialized and not source.bronze.schedule else silvers

    def _of_bronze(self, source: Source, listing: Listing | None, *, remembered: PollState, now: float) -> Finding:
        """Return what is due in Bronze. While its source is down no run is, so that the table stays red."""
        key = source.key
        state = self._work.state(key)
        connection = self._declaration.connection_of(key)
        # Now and then a run tries anyway, since it may reach what the sensor's machine cannot.
        has_just_failed = state.last_finished_at and now - state.last_finished_at.timestamp() < LONGEST_BACKOFF
        if connection and self.is_cut_off(source) and has_just_failed and not self._answers(connection):
            return Finding(seen=[f"{connection} still cannot be reached"])

        found = self._work.of_bronze(source, listing, now=now, remembered=remembered)
        remembered.listing = listing.mark if listing else ""
        if self.is_cut_off(source):
            found.due = [replace(due, gap=0) for due in found.due]
        if source.traits.materialized and not found.due:
            edit = self._edit_by_hand(key)
            if edit:
                found.due.append(Due(key, edit, [mark(edit)]))
        if found.due or state.status != "IDLE" or state.load(LastComparison).shows_disagreement:
            found.in_sync = False
        return found

    def _answers(self, connection: str) -> bool:
        """Return whether a source database takes a connection, or refuses it for a cause that a run should report."""
        if connection not in self._answering:
            settings = self._declaration.connections[connection]
            self._answering[connection] = True
            try:
                within(LONGEST_LOGIN, lambda: connect_reader(settings, self._declaration.root).close())
            except (IncrementalError, OutOfTime) as error:
                self._answering[connection] = not isinstance(error, Unreachable | OutOfTime)
        return self._answering[connection]

    def _standings(self, source: Source, *, in_sync: bool, now: datetime) -> dict[TableKey, Result]:
        """Return how the tables stand, and note those that this poll has found to be further than their states say."""
        state = self._work.state(source.key)
        has_run = state.data_version is not None
        if in_sync and has_run and (state.synced_until is None or state.synced_until < self._started):
            self._work.note_synced(source.key, self._started)
            self._synced[self._session.table(source.key)] = self._started
        standings = {}
        for key in self._declaration.with_readers(source.key.name):
            for each in (*self._declaration.upstream(key), key):
                if each not in standings:
                    standings[each] = health.standing(self._session, self._work, each, now=now)
            synced_until = standings[key].synced_until
            if synced_until and synced_until != self._work.state(key).synced_until:
                self._synced[self._session.table(key)] = synced_until
        return standings

    def _keep_fresh(self, source: Source, found: Finding) -> None:
        """Make the tables due if one of them is aging, since Dagster's freshness policy sees only runs."""
        tables = self._declaration.with_readers(source.key.name)
        aging = [key for key in tables if key in self._shown.aging and not self._work.state(key).last_error]
        if not aging or source.bronze.schedule or self._work.state(source.key).last_error:
            return
        why = "half of its `freshness` has passed"
        earlier = {due.key: due for due in found.due}
        for key in [source.key] if source.traits.materialized else aging:
            due = earlier.get(key) or Due(key, why, [mark(why, self._work.state(key).batch_id)])
            earlier[key] = replace(due, gap=0, with_silvers=key == source.key)
        found.due = list(earlier.values())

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
        red = [key for key in self._declaration.with_readers(source.key.name) if key in self._shown.red]
        return [Due(key, "a failed run has left it red", ["red"]) for key in red if key not in left_alone]
