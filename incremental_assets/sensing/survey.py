"""One look at a Bronze table and the Silvers that read it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from incremental_assets.core.digests import mark
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.pipeline.table import run_table
from incremental_assets.silver import work
from incremental_assets.silver.inputs import Upstream
from incremental_assets.silver.state import declaration_digest
from incremental_assets.sources import Source
from incremental_assets.sources.polling import Due, Finding, Glance, Look, Watch
from incremental_assets.state.counts import probes, recount
from incremental_assets.state.locks import lock_on
from incremental_assets.state.model import State
from incremental_assets.state.session import Session


@dataclass(frozen=True)
class Report:
    """What a look found in a Bronze table and its Silvers."""

    finding: Finding
    observed: Result | None = None  # of a table that someone else writes, if it has changed
    busy: bool = False  # a run holds one of the tables, so nothing was looked at


class Survey:
    """Looks at tables through one session. While nothing changes, no query needs a running Snowflake warehouse."""

    def __init__(self, session: Session, red: Collection[TableKey] = ()) -> None:
        self.declaration, self.session, self._red = session.declaration, session, red

    @cached_property
    def states(self) -> dict[str, State]:
        """Every table's state, read once."""
        return self.session.store.states(clock=False)

    def look(self, source: Source, watch: Watch, glance: Glance | None, now: float) -> Report:
        """Find what is due in a source's Bronze and in its Silvers."""
        key, session = source.key, self.session
        if holder := next(filter(None, map(self._holder, self.declaration.with_readers(key.name))), None):
            return Report(Finding(seen=[f"a run is under way ({holder})"]), busy=True)
        readers, state, observed = self.declaration.readers(key.name), self._state(key), None
        look = Look(session.store, session.table(key), state, watch, glance, now, mark(readers), session.reader)
        found = source.due(look)
        watch.listing = glance.mark if glance else ""
        if source.traits.materialized and not found.due and (edit := self._edit(key)):
            found.due.append(Due(key, edit, [mark(edit)]))
        if found.token and found.token == state.data_version:
            found.seen.append(f"unchanged, at {state.row_count} rows")
        elif found.token:
            observed, _ = run_table(session, key, Options())
            found.seen.append(f"changed, to {observed.row_count} rows")
        silvers = list(self._silvers(source, found.token))
        if readers and not silvers:
            found.seen.append("Silver is up to date")
        found.due += silvers
        found.due += self._to_clear(source, found)
        return Report(found, observed)

    def _to_clear(self, source: Source, found: Finding) -> list[Due]:
        """The tables that show as failed, though nothing is wrong with them or due in them."""
        if self._state(source.key).status == "FAILED" or any(due.with_silvers for due in found.due):
            return []
        keys = self.declaration.with_readers(source.key.name)[bool(source.bronze.schedule) :]
        idle = [key for key in keys if key in self._red and key not in [due.key for due in found.due]]
        return [Due(key, "a failed run has left it red", ["red"]) for key in idle]

    def leave_to_a_run(self, source: Source, gap: float) -> Report:
        """In place of a look that takes too long: ask for all that it could have found due, every `gap` seconds."""
        keys = self.declaration.with_readers(source.key.name)[not source.traits.materialized :]
        # Any commit makes a new cause, so only a run that failed is backed off.
        due = [Due(key, "a look takes too long", [mark(self._state(key).batch_id)], gap=gap) for key in keys]
        return Report(Finding(due, seen=["a look takes too long, so it is left to a run"]))

    def _state(self, key: TableKey) -> State:
        identity = self.session.db.dialect.identity(self.session.table(key))
        return self.states.get(identity) or State(identity)

    def _holder(self, key: TableKey) -> str | None:
        """The live run that holds a table, whoever started it."""
        state = self._state(key)
        held = state.status == "RUNNING" and lock_on(self.session.store, self.session.table(key)).is_held(state)
        return state.owner if held else None

    def _edit(self, key: TableKey) -> str | None:
        """What someone else has done to a table of ours, or to one beside it, which a run should mend or report."""
        db, table, state = self.session.db, self.session.table(key), self._state(key)
        if not state.last_written_at:
            return None
        if self.declaration.warehouse.bills_for_uptime:  # where a count may wake it, and a look at the columns does not
            return None if db.find(table) else f"{table.label} was dropped"
        if key.layer == "silver":
            silver = self.declaration.silver[key.name]
            wanted = work.size_probes(db, self.declaration, silver, table=table, state=state)
        else:
            wanted = probes(db, table, state)
        return next((str(found) for found in recount(db, list(wanted.values())) if found.edited), None)

    def _silvers(self, source: Source, token: str | None) -> Iterator[Due]:
        store = self.session.store
        bronze = Upstream(source, self.session.table(source.key))
        bronze_state = self._state(source.key)
        for name, silver in self.declaration.readers(source.key.name).items():
            key = TableKey("silver", name)
            state = self._state(key)
            causes = [mark(declaration_digest(silver), token or bronze_state.last_written_at)]
            if edit := self._edit(key):
                yield Due(key, edit, [*causes, mark(edit)])
            elif reason := work.has_work(store, silver, state, bronze=bronze, bronze_state=bronze_state, token=token):
                yield Due(key, reason, causes)
