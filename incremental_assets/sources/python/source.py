"""The source `python`."""

from collections.abc import Callable, Sequence
from datetime import datetime

from incremental_assets.bronze.table import Preview
from incremental_assets.declaration import Bronze, Files, Python
from incremental_assets.sources.base import Loaded, Source
from incremental_assets.sources.files.source import FileSource
from incremental_assets.sources.loads import Load, News, Snapshot
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.traits import Traits
from incremental_assets.sql.dialect import Table
from incremental_assets.state.run import Run
from incremental_assets.state.store import Store


class PythonSource(Source):
    settings: Python
    traits = Traits(parsed_text=True, refuses_deliveries=True, companions=("__rejects",))

    def describe(self, text: Callable[[object], str]) -> str:
        what = "snapshot" if self.settings.snapshot else "row"
        return f"Every {what} that the function {text(self.settings.function_name)} has given."

    def deps(self) -> Sequence[str]:
        return self.settings.deps

    def load(self, run: Run, needs: Needs) -> Loaded:
        from incremental_assets.sources.python.load import load  # which imports pandas, Arrow and DuckDB

        return load(run, self.settings, self.root, needs)

    def news(self, store: Store, table: Table, after: datetime | None, preview: Preview | None) -> News:
        return self._as_files.news(store, table, after, preview)

    def withdrawn(self, store: Store, table: Table, preview: Preview | None) -> list[Load]:
        return self._as_files.withdrawn(store, table, preview)  # of the time when files may have filled this table

    def snapshots(self, store: Store, table: Table, preview: Preview | None) -> list[Snapshot]:
        return self._as_files.snapshots(store, table, preview)

    @property
    def _as_files(self) -> Source:
        """Each call is entered in `loaded_files` as one file, so Silver learns of it as it does of a file."""
        return FileSource(self.key.name, Bronze(files=Files(path=".", snapshot=self.settings.snapshot)), self.root)
