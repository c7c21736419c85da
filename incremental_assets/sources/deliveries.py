"""Sources whose rows come in deliveries, such as files and calls of a function. Each has an entry in the manifest."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from posixpath import dirname

from incremental_assets.bronze.manifest import NOWHERE, Entry, Load, Manifest
from incremental_assets.bronze.table import Preview
from incremental_assets.core import names
from incremental_assets.core.types import utc
from incremental_assets.sources.base import Source
from incremental_assets.sources.loads import Extent, News, Snapshot
from incremental_assets.sources.traits import Traits
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag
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
        ties = 0
        if store.exists and not (preview and preview.replaces):
            found = store.db.row(_news_query(store, table, after))
            newest_row, rows, newest_entry, loaded_rows, revisions, later_loads, ties = found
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
        return News(newest, revised=revised, tied=bool(ties or previewed), lost_rows=lost_rows)

    def withdrawn(self, store: Store, table: Table, preview: Preview | None) -> list[Load]:
        previewed = preview.loads if preview else ()
        entries = [*_manifest(store, table, preview).entries, *previewed]
        return [entry.load for entry in entries if entry.withdrawn_at]

    def snapshots(self, store: Store, table: Table, preview: Preview | None, *, extent: Extent) -> list[Snapshot]:
        entries = _manifest(store, table, preview).amended(preview.loads if preview else ())
        files = self.bronze.files
        file_of = _files(entries) if files else _calls(entries)
        footers = {footer for footer, times in Counter(entry.footer for entry in entries).items() if times > 1}
        footers.discard(None)
        if self.settings.gives_snapshots() == "folder":
            return _of_folders(entries, footers)
        if extent is Extent.VALUES:
            return _of_whole_files(entries, file_of, footers, are_calls=not files)
        snapshots = _of_loads(entries, file_of, footers)
        # No call rewrites another, and a log that starts again has been rotated.
        if extent is Extent.FILE and (not files or files.growing):
            return [replace(snapshot, partial=True) for snapshot in snapshots]
        return snapshots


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

    tied_times = (
        f"SELECT {quote('captured_at')} FROM {store.loaded_files} WHERE {store.rows_of(table)} "
        f"GROUP BY {quote('captured_at')} "
        f"HAVING COUNT(DISTINCT {quote('batch_id')}) > 1 AND MAX({flag(later('loaded_at'))}) = 1"
    )
    return (
        f"SELECT * FROM (SELECT MAX({quote(names.UPDATED)}) AS a, COUNT(*) AS b FROM {table} "
        f"WHERE {later(names.UPDATED)}) r "
        f"CROSS JOIN (SELECT MAX({quote('loaded_at')}) AS c, SUM({quote('loaded_rows')}) AS d, "
        f"COUNT({store.column('revises')}) AS e, COUNT({store.column('first_load')}) AS g "
        f"FROM {store.loaded_files} WHERE {store.rows_of(table)} AND {later('loaded_at')}) f "
        f"CROSS JOIN (SELECT COUNT(*) AS h FROM ({tied_times}) t) u"
    )


# Which entries make up one snapshot. `footers` are the wordings in which several files have ended.


def _files(entries: Sequence[Entry]) -> dict[Load, str]:
    """Return, for each load, the name of the first load of its file."""
    by_location: dict[str, str] = {}
    files = {}
    for entry in entries:
        file = entry.first_load or entry.name
        if entry.location != NOWHERE:  # entries that were restored from Bronze have only their location to go by
            file = by_location.setdefault(entry.location, file)
        files[entry.load] = file
    return files


def _calls(entries: Sequence[Entry]) -> dict[Load, str]:
    """Return, for each load, the name of the first load of its call. The parts of a call share its capture time."""
    first_loads: dict[datetime, str] = {}
    return {entry.load: first_loads.setdefault(entry.captured_at, entry.name) for entry in entries}


def _of_folders(entries: Sequence[Entry], footers: Collection[str | None]) -> list[Snapshot]:
    """Return a snapshot for each time that a folder was written."""
    groups = defaultdict(list)
    for entry in entries:
        groups[folder_snapshot(entry)].append(entry)
    snapshots = []
    for name, parts in groups.items():
        folders = {folder_label(dirname(part.location)) for part in parts}
        snapshots.append(_snapshot(name, parts, places=folders, file=name, footers=footers))
    return snapshots


def _of_loads(entries: Sequence[Entry], file_of: Mapping[Load, str], footers: Collection[str | None]) -> list[Snapshot]:
    """Return a snapshot for each load. One of lines that were appended to a file is partial."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.name].append(entry)
    snapshots = []
    for name, parts in groups.items():
        places = {part.location for part in parts}
        snapshot = _snapshot(name, parts, places=places, file=file_of[parts[0].load], footers=footers)
        snapshots.append(replace(snapshot, partial=all(part.first_line for part in parts)))
    return snapshots


def _of_whole_files(
    entries: Sequence[Entry], file_of: Mapping[Load, str], footers: Collection[str | None], *, are_calls: bool
) -> list[Snapshot]:
    """Return a snapshot for each file or call, with all that was added to it. It is as recent as the last of that."""
    groups: list[list[Entry]] = []
    latest: dict[str, list[Entry]] = {}  # by file
    for entry in entries:
        file = file_of[entry.load]
        goes_on = are_calls or entry.first_line is not None
        if not goes_on or file not in latest:
            latest[file] = []
            groups.append(latest[file])
        latest[file].append(entry)
    snapshots = []
    for parts in groups:
        last = parts[-1]
        snapshot = _snapshot(parts[0].name, parts, places={last.location}, file=file_of[last.load], footers=footers)
        snapshots.append(replace(snapshot, captured_at=last.captured_at, loaded_at=last.loaded_at))
    return snapshots


def _snapshot(
    name: str, parts: Sequence[Entry], *, places: Collection[str], file: str, footers: Collection[str | None]
) -> Snapshot:
    counts = [part.loaded_rows for part in parts if part.loaded_rows is not None]
    return Snapshot(
        name=name,
        aliases={name, name.rpartition("@")[0], *places},
        captured_at=min(part.captured_at for part in parts),
        loaded_at=parts[0].loaded_at,
        parts=[part.load for part in parts],
        rows=sum(counts) if len(counts) == len(parts) else None,
        malformed_rows=sum(part.rejected_rows for part in parts if part.footer not in footers),
        partial=False,
        file=file,
    )
