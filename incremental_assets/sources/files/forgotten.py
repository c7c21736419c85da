"""Restoring the manifest, after someone has deleted rows of `loaded_files`.

Without their entries, loaded files would pass for new, and outrank what came after them. Bronze's audit columns still
say what was loaded from which path, and when. So a file that has not been written since is known to have been loaded.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from incremental_assets.bronze import rejects
from incremental_assets.bronze.manifest import Entry, Load
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import RefusedFile
from incremental_assets.core.types import TIMESTAMPTZ
from incremental_assets.engines import Warehouse
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.identity import Identifier
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.loads import count_rows
from incremental_assets.state.store import Store

_UNKNOWN = "-"  # as a SHA-256 or a fingerprint, it matches no file


class _StoredLoad(NamedTuple):
    entry: Entry
    from_first_row: bool  # and so not lines that were appended


def restore(
    store: Store, table: BronzeTable, identifier: Identifier, *, pending: Mapping[str, Delivery]
) -> list[Entry]:
    """Return the entries that the manifest has lost. Stop if some `pending` files may or may not have been loaded."""
    manifest = table.manifest
    remembered = {entry.load for entry in manifest.entries}
    forgotten = [load for load in _stored_loads(store.db, table) if load.entry.load not in remembered]
    loaded_paths = {load.entry.path for load in forgotten}
    if identifier.settings.snapshot == "folder":  # Bronze does not say which snapshot a part belongs to
        forgotten = []
    restored = {load.entry.load: load.entry for load in forgotten}

    recognised = set()
    for path, (entry, from_first_row) in {load.entry.path: load for load in forgotten}.items():
        delivery = pending.get(path)
        if not delivery or not from_first_row or delivery.last_changed > entry.loaded_at:
            continue
        try:
            content = identifier.fetch(delivery)
        except RefusedFile:
            continue
        restored[entry.load] = replace(
            entry, sha256=content.sha256, file_stamp=delivery.fingerprint, size_bytes=content.size
        )
        recognised.add(path)

    # A file that is older than the last load may have been moved since, or have no rows left in Bronze.
    unknown = [
        path
        for path, delivery in pending.items()
        if path not in recognised and (path in loaded_paths or (table.newest and delivery.modified <= table.newest))
    ]
    if unknown:
        table.stop(
            "manifest is incomplete",
            f"Rows of this table have been deleted from {store.loaded_files.label}, so it is not known whether these "
            f"files have been loaded: {paths.some(unknown)}. Restore those rows, or move the files that have been "
            "loaded out of the folder. Or run with `confirm: true`, which loads them as new deliveries.",
            size=len(unknown),
        )
    return list(restored.values())


def _stored_loads(db: Warehouse, table: BronzeTable) -> list[_StoredLoad]:
    """Return the loads that Bronze has rows of, oldest first."""
    dialect = db.dialect
    rejects_table = dialect.companion(table.name, rejects.SUFFIX)
    rejected = count_rows(db, rejects_table) if db.find(rejects_table) else {}
    shared = dialect.listed([names.SOURCE_FILE, names.UPDATED, names.INGESTED, names.BATCH])
    rows = db.rows(
        f"SELECT {shared}, COUNT(*), MIN({dialect.quote(names.ROW_NUMBER)}) FROM {table.name} "
        f"GROUP BY {shared} ORDER BY {dialect.quote(names.UPDATED)}"
    )
    loads = []
    for path, loaded_at, captured_at, batch_id, count, first_row in rows:
        if not (path and loaded_at and captured_at and batch_id):  # someone else has inserted these
            continue
        load = Load(path, TIMESTAMPTZ.python(loaded_at))
        entry = Entry(
            path=path,
            loaded_at=load.loaded_at,
            captured_at=TIMESTAMPTZ.python(captured_at),
            batch_id=batch_id,
            sha256=_UNKNOWN,
            file_stamp=_UNKNOWN,
            size_bytes=0,
            rejected_rows=rejected.get(load, 0),
            loaded_rows=int(count),
        )
        loads.append(_StoredLoad(entry, from_first_row=first_row == 1))
    return loads
