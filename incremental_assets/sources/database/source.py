"""The source `database`."""

from collections.abc import Callable

from incremental_assets.declaration import Database
from incremental_assets.sources.base import Comparable, Loaded
from incremental_assets.sources.database import load, reconcile
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.needs import Needs
from incremental_assets.state.run import Run


class DatabaseSource(Comparable):
    settings: Database

    def describe(self, text: Callable[[object], str]) -> str:
        what, where = self.settings.table or "a query", self.settings.connection or "the warehouse"
        return f"Every version of the rows of {text(what)} in {text(where)}."

    def load(self, run: Run, needs: Needs) -> Loaded:
        return load.load(run, self._extract(run), needs)

    def compare(self, run: Run, needs: Needs) -> Loaded:
        return reconcile.compare(run, self._extract(run), needs)

    def compare_schedule(self) -> str | None:
        return self.settings.reconcile.schedule

    def _extract(self, run: Run) -> Extract:
        reader = run.session.reader(self.settings.connection)
        if reader is not run.db:
            reader.label(run.table.label, run.batch_id)
        return Extract(reader, run.db, self.settings)
