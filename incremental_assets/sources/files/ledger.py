"""Which files a Bronze table has loaded."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from incremental_assets.engines import Table
from incremental_assets.sources.files import Delivery
from incremental_assets.state.store import LOADED_FILES, Bookkeeping


class Loaded(NamedTuple):
    """The last load from one path."""

    fingerprint: str
    sha256: str
    loaded_at: datetime
    captured_at: datetime


def unseen(books: Bookkeeping, table: Table, deliveries: Sequence[Delivery]) -> list[tuple[Delivery, Loaded | None]]:
    """The files that may differ from what was last loaded from their paths, each with that load."""
    if not (books.exists and deliveries):
        return [(delivery, None) for delivery in deliveries]
    d = books.db.dialect
    source = f"FROM {books.loaded_files} WHERE {books.of(table)}"
    order = f"ORDER BY {d.quote('loaded_at')}"
    # Most files are as they were, so only their fingerprints are fetched.
    fingerprints = dict(books.db.rows(f"SELECT {d.listed(['path', 'file_stamp'])} {source} {order}"))
    fresh = [delivery for delivery in deliveries if fingerprints.get(delivery.path) != delivery.fingerprint]
    last: dict[str, Loaded] = {}
    if any(delivery.path in fingerprints for delivery in fresh):
        schema = {name: LOADED_FILES[name] for name in ("path", "file_stamp", "sha256", "loaded_at", "captured_at")}
        for row in books.read(books.loaded_files, schema, books.of(table), order):
            path, *values = row.values()
            last[path] = Loaded(*values)
    return [(delivery, last.get(delivery.path)) for delivery in fresh]


def note_touched(books: Bookkeeping, table: Table, touched: Sequence[tuple[Delivery, Loaded]]) -> None:
    """Keep the new fingerprints of files whose content is as it was, so that they are not read again."""
    db, columns = books.db, ["table_name", "path", "loaded_at", "file_stamp"]
    rows = [(table.label, delivery.path, last.loaded_at, delivery.fingerprint) for delivery, last in touched]
    relation = db.stage_rows("touched", {name: LOADED_FILES[name] for name in columns}, rows)
    for sql in db.dialect.upsert(books.loaded_files, columns[:3], columns, f"SELECT * FROM {relation} t", False):
        db.execute(sql)
