"""The source `database`."""

from collections.abc import Callable
from typing import Protocol

from incremental_assets.core.errors import IncrementalError
from incremental_assets.declaration import Database
from incremental_assets.engines import Warehouse
from incremental_assets.sources.base import Comparable, Loaded
from incremental_assets.sources.database import by_checksum, by_number, by_time, probe, purges, reconcile
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.polling import Finding, Look
from incremental_assets.sources.traits import Traits
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.state.model import State
from incremental_assets.state.run import Run


class _Way(Protocol):
    """A module that loads by one kind of cursor."""

    def load(self, run: Run, extract: Extract, needs: Needs) -> Loaded: ...

    def is_unchanged(self, extract: Extract, state: State) -> bool: ...


def _way(extract: Extract) -> _Way:
    if extract.counter:
        return by_number
    if extract.cursors.fields:
        return by_time
    return by_checksum


class DatabaseSource(Comparable):
    settings: Database
    traits = Traits(companions=("__rejects", "__checksums"))

    def describe(self, text: Callable[[object], str]) -> str:
        what, where = self.settings.table or "a query", self.settings.connection or "the warehouse"
        return f"Every version of the rows of {text(what)} in {text(where)}."

    def load(self, run: Run, needs: Needs) -> Loaded:
        extract = self._extract(run)
        return _way(extract).load(run, extract, needs)

    def compare(self, run: Run, needs: Needs) -> Loaded:
        return reconcile.compare(run, self._extract(run), needs)

    def needed_rows(self, db: Warehouse, table: Table, fields: Fields) -> str:
        return purges.needed_rows(db.dialect, table, fields, self.settings.key)

    def compare_schedule(self) -> str | None:
        return self.settings.reconcile.schedule

    def due(self, look: Look) -> Finding:
        found = super().due(look)
        return Finding(seen=["the source is unchanged"]) if found.due and self._can_rest(look) else found

    def _can_rest(self, look: Look) -> bool:
        """Whether a poll may be left out. That is only asked where even a quiet run costs money."""
        db, state, freshness = look.store.db, look.state, self.bronze.freshness
        if not (db.settings.bills_for_uptime and state.status == "IDLE" and state.last_finished_at):
            return False
        rest = min(probe.LONGEST_REST, freshness / 2) if freshness else probe.LONGEST_REST  # only a run shows freshness
        if look.now - state.last_finished_at.timestamp() >= rest.total_seconds():
            return False
        try:
            extract = Extract(look.reader(self.settings.connection), db, self.settings)
            return _way(extract).is_unchanged(extract, state) and db.find(look.table) is not None
        except IncrementalError:  # a run reports it on the asset
            return False

    def _extract(self, run: Run) -> Extract:
        reader = run.session.reader(self.settings.connection)
        if reader is not run.db:
            reader.label(run.table.label, run.batch_id)
        return Extract(reader, run.db, self.settings)
