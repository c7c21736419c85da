"""Which files a Bronze table has loaded."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sql.dialect import Table
from incremental_assets.state.store import Store
from incremental_assets.state.tables import LOADED_FILES


class LastLoad(NamedTuple):
    """The last load from one path."""

    fingerprint: str
    sha256: str
    loaded_at: datetime
    captured_at: datetime


def entries(store: Store, table: Table) -> list[dict[str, Any]]:
    """Every load of a file."""
    return store.read(store.loaded_files, LOADED_FILES, store.rows_of(table))


def unseen(store: Store, table: Table, deliveries: Sequence[Delivery]) -> list[tuple[Delivery, LastLoad | None]]:
    """The files that may differ from what was last loaded from their paths, each with that load."""
    if not (store.exists and deliveries):
        return [(delivery, None) for delivery in deliveries]
    d = store.db.dialect
    source = f"FROM {store.loaded_files} WHERE {store.rows_of(table)}"
    order = f"ORDER BY {d.quote('loaded_at')}"
    # Most files are as they were, so only their fingerprints are fetched.
    fingerprints = dict(store.db.rows(f"SELECT {d.listed(['path', 'file_stamp'])} {source} {order}"))
    fresh = [delivery for delivery in deliveries if fingerprints.get(delivery.path) != delivery.fingerprint]
    last: dict[str, LastLoad] = {}
    if any(delivery.path in fingerprints for delivery in fresh):
        schema = {name: LOADED_FILES[name] for name in ("path", "file_stamp", "sha256", "loaded_at", "captured_at")}
        for row in store.read(store.loaded_files, schema, store.rows_of(table), order):
            path, *values = row.values()
            last[path] = LastLoad(*values)
    return [(delivery, last.get(delivery.path)) for delivery in fresh]


def note_touched(store: Store, table: Table, touched: Sequence[tuple[Delivery, LastLoad]]) -> list[str]:
    """The statements that keep the new fingerprints of unchanged files, so that they are not read again."""
    db, columns = store.db, ["table_name", "path", "loaded_at", "file_stamp"]
    rows = [
        (db.dialect.identity(table), delivery.path, last.loaded_at, delivery.fingerprint) for delivery, last in touched
    ]
    relation = db.stage_rows("touched", {name: LOADED_FILES[name] for name in columns}, rows)
    return db.dialect.upsert(store.loaded_files, columns[:3], columns, f"SELECT * FROM {relation} t", False)
