"""Sources whose rows come in deliveries, such as files and calls of a function. Each has an entry in the manifest."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from posixpath import dirname

from incremental_assets.bronze.manifest import Entry, Load, Manifest
from incremental_assets.bronze.table import Preview
from incremental_assets.core import names
from incremental_assets.core.types import utc
from incremental_assets.sources.base import Source
from incremental_assets.sources.loads import News, Snapshot
from incremental_assets.sources.traits import Traits
from incremental_assets.sql.dialect import Table
from incremental_assets.state.store import Store


class DeliverySource(Source):
    """Answers Silver from the manifest, which also knows of deliveries without rows, and of those read again."""

    traits = Traits(parsed_text=True, refuses_deliveries=True, companions=("__rejects",))

    def news(self, store: Store, table: Table, after: datetime | None, preview: Preview | None) -> News:
        newest_row = None
        newest_entry = None
        revised = False
        rewritten = False
        lost_rows = 0
        if store.exists and not (preview and preview.replaces):
            found = store.db.row(_news_query(store, table, after))
            newest_row, rows, newest_entry, loaded_rows, revisions, later_loads = found
            revised = bool(revisions)
            rewritten = bool(later_loads)
            lost_rows = max(int(loaded_rows or 0) - int(rows), 0)
        times = [newest_row]
        previewed = []
        if preview:
            times.append(super().news(store, table, after=after, preview=preview).newest)
            previewed = [entry for entry in preview.loads if entry.loaded_rows is None]
            revised = revised or any(entry.revises for entry in previewed)
            rewritten = rewritten or any(entry.first_load for entry in previewed)
        # Then a delivery without rows matters too.
        if self.settings.gives_snapshots() or revised or rewritten or lost_rows:
            times += [newest_entry, *(entry.loaded_at for entry in previewed)]
        newest = max((utc(time) for time in times if time), default=None)
        return News(newest, revised=revised, lost_rows=lost_rows)

    def withdrawn(self, store: Store, table: Table, preview: Preview | None) -> list[Load]:
        previewed = preview.loads if preview else ()
        entries = [*_manifest(store, table, preview).entries, *previewed]
        return [entry.load for entry in entries if entry.withdrawn_at]

    def snapshots(self, store: Store, table: Table, preview: Preview | None) -> list[Snapshot]:
        entries = _manifest(store, table, preview).amended(preview.loads if preview else ())
        return _snapshots(entries, by_folder=self.settings.gives_snapshots() == "folder")


def folder_label(folder: str) -> str:
    """Return what a folder of the landing folder is called. The top one has an empty path."""
    return folder or "."


def folder_snapshot(entry: Entry) -> str:
    """Return the name of the snapshot that an entry is a part of, under `snapshot: folder`."""
    return entry.snapshot_name or f"{folder_label(dirname(entry.path))}@"


def _manifest(store: Store, table: Table, preview: Preview | None) -> Manifest:
    return Manifest(store, table, blank=preview is not None and preview.replaces)


def _news_query(store: Store, table: Table, after: datetime | None) -> str:
    """Return a query of what came after a time: Bronze's newest row and count, then what the manifest has."""
    dialect = store.db.dialect
    quote = dialect.quote

    def later(column: str) -> str:
        return f"{quote(column)} > {dialect.literal(after)}" if after else "1 = 1"

    return (
        f"SELECT * FROM (SELECT MAX({quote(names.UPDATED)}) AS a, COUNT(*) AS b FROM {table} "
        f"WHERE {later(names.UPDATED)}) r "
        f"CROSS JOIN (SELECT MAX({quote('loaded_at')}) AS c, SUM({quote('loaded_rows')}) AS d, "
        f"COUNT({store.column('revises')}) AS e, COUNT({store.column('first_load')}) AS g "
        f"FROM {store.loaded_files} WHERE {store.rows_of(table)} AND {later('loaded_at')}) f"
    )


def _snapshots(entries: Iterable[Entry], *, by_folder: bool) -> list[Snapshot]:
    """Return the snapshots that some entries make up: each entry on its own, or those of one folder together."""
    groups = defaultdict(list)
    for entry in entries:
        name = folder_snapshot(entry) if by_folder else f"{entry.path}@{entry.revises or entry.batch_id}"
        groups[name].append(entry)
    snapshots = []
    for name, parts in groups.items():
        places = {folder_label(dirname(part.location)) if by_folder else part.location for part in parts}
        counts = [part.loaded_rows for part in parts if part.loaded_rows is not None]
        # Lines that were appended to a file, before it was declared a snapshot, are not the whole table.
        appended = not by_folder and any(part.first_line for part in parts)
        snapshots.append(
            Snapshot(
                name,
                aliases={name, name.rpartition("@")[0], *places},
                captured_at=min(part.captured_at for part in parts),
                parts=[part.load for part in parts],
                whole=not appended and not any(part.rejected_rows for part in parts),
                rows=sum(counts) if len(counts) == len(parts) else None,
            )
        )
    return snapshots
