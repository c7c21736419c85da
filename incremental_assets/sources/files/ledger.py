"""`loaded_files`: which files a Bronze table has loaded, and where they are now."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.loads import Load
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import Details
from incremental_assets.state.store import Store
from incremental_assets.state.tables import LOADED_FILES

NOWHERE = "/"  # the location of content that has given way to a moved file. No relative path is like it.


@dataclass(frozen=True)
class Entry:
    """One load of a file, or of the lines that were appended to it."""

    path: str  # as in Bronze's `audit__source_file`
    loaded_at: datetime  # as in Bronze's update timestamp. With `path`, it identifies the entry.
    captured_at: datetime
    batch_id: str
    sha256: str  # of the file's first `size_bytes`
    file_stamp: str  # its fingerprint, when it was last seen
    size_bytes: int
    rejected_rows: int
    loaded_rows: int | None  # None until it is committed
    first_line: int | None = None  # set if this goes on from the entry before it
    reading: str | None = None  # the settings by which it was read, as `readings` writes them. None in format 1.
    moved_to: str | None = None
    snapshot_name: str | None = None  # of the folder's snapshot that it is a part of
    revises: str | None = None  # the batch of a load that it replaces, or whose snapshot it joins
    withdrawn_at: datetime | None = None  # when it was read again, so that its rows no longer count

    @property
    def location(self) -> str:
        """Where the file was last seen."""
        return self.moved_to or self.path

    @property
    def order(self) -> tuple[datetime, datetime, str]:
        """Its place in the merge's order, where no `order_by` decides."""
        return self.captured_at, self.loaded_at, self.path

    @property
    def load(self) -> Load:
        """What identifies it, and its rows in Bronze."""
        return Load(self.path, self.loaded_at)


class FileDetails(Details):
    spellings: dict[str, str] = {}  # the column of each header that had to be numbered
    entries: int = 0  # in the ledger
    markers: bool = False  # the landing folder has had a `_SUCCESS`
    awaited: list[str] = []  # the columns that Bronze has only because a Silver reads them


class Seen(NamedTuple):
    """As much of an entry as a run needs when nothing has changed."""

    path: str
    location: str
    fingerprint: str
    size: int
    sha256: str
    reading: str | None
    withdrawn: bool


_COLUMNS = {field.name: LOADED_FILES[field.name] for field in fields(Entry)}


def read_in_brief(store: Store, tables: Sequence[Table]) -> list[list[Seen]]:
    """The entries of each of some tables, oldest first, in at most one statement."""
    db, keys = store.db, [(Seen, store.db.dialect.identity(table)) for table in tables]
    answers: dict[object, list[Seen]] = {}
    if not all(key in answers for key in keys):
        wanted = ("table_name", "moved_to", "path", "file_stamp", "size_bytes", "sha256", "reading", "withdrawn_at")
        rows = db.rows(
            f"SELECT {', '.join(map(store.column, wanted))} FROM {store.loaded_files} "
            f"WHERE {' OR '.join(map(store.rows_of, tables))} ORDER BY {db.dialect.quote('loaded_at')}"
        )
        answers.update({key: [] for key in keys})
        for name, moved, path, stamp, size, sha, read, gone in rows:
            answers[Seen, store.identity(name)].append(
                Seen(path, moved or path, stamp, int(size), sha, read, bool(gone))
            )
    return [answers[key] for key in keys]


class Ledger:
    """A Bronze table's entries, read when they are first needed. It is `blank` if the table is about to be made."""

    def __init__(self, store: Store, table: Table, blank: bool = False) -> None:
        self._store, self._table, self._blank = store, table, blank or not store.exists
        self._order = f"ORDER BY {store.db.dialect.quote('loaded_at')}"

    @cached_property
    def seen(self) -> list[Seen]:
        """Every entry in brief, oldest first."""
        return [] if self._blank else read_in_brief(self._store, [self._table])[0]

    @cached_property
    def last_seen(self) -> dict[str, Seen]:
        """The latest entry in brief, by location."""
        return {seen.location: seen for seen in self.seen if not seen.withdrawn and seen.location != NOWHERE}

    @cached_property
    def locations_of(self) -> dict[str, list[str]]:
        """Where each content was last seen, by its SHA-256."""
        found = defaultdict[str, list[str]](list)
        for location, seen in self.last_seen.items():
            found[seen.sha256].append(location)
        return dict(found)

    @cached_property
    def entries(self) -> list[Entry]:
        """Every entry, oldest first."""
        store = self._store
        rows = (
            []
            if self._blank
            else store.read(
                store.loaded_files, _COLUMNS, store.rows_of(self._table), order=store.db.dialect.quote("loaded_at")
            )
        )
        return [Entry(**row) for row in rows]

    @cached_property
    def _by_location(self) -> dict[str, list[Entry]]:
        found = defaultdict[str, list[Entry]](list)
        for entry in self.entries:
            if not entry.withdrawn_at:
                found[entry.location].append(entry)
        return found

    def amended(self, amendments: Iterable[Entry]) -> list[Entry]:
        """The entries that count, as they will be once some have been added or amended."""
        entries = {entry.load: entry for entry in self.entries} | latest(amendments)
        return [entry for entry in entries.values() if not entry.withdrawn_at]

    def at(self, location: str) -> list[Entry]:
        """The entries of all that has been at a location, and still counts."""
        return self._by_location[location] if location in self.last_seen else []

    def chain(self, location: str) -> list[Entry]:
        """The entries of the content that was last seen at a location: its first load, and then what was appended."""
        entries = self.at(location)
        return entries[max((n for n, entry in enumerate(entries) if not entry.first_line), default=0) :]

    def pending(self, deliveries: Iterable[Delivery], growing: bool) -> list[Delivery]:
        """The files that may hold something which has not been loaded."""

        def is_loaded(delivery: Delivery) -> bool:
            seen = self.last_seen.get(delivery.path)
            # A last line that was left to wait is due once the folder is no longer declared `growing`.
            return bool(seen and seen.fingerprint == delivery.fingerprint and (growing or seen.size >= delivery.size))

        return [delivery for delivery in deliveries if not is_loaded(delivery)]

    # Statements

    def enter(self, entries: Sequence[Entry]) -> list[str]:
        """Add entries, each with the rows that Bronze has of it by then."""
        if not entries:
            return []
        d = self._store.db.dialect
        load = d.listed([names.SOURCE_FILE, names.UPDATED])
        counts = (
            f"SELECT {load}, COUNT(*) AS {d.quote('loaded_rows')} FROM {self._table} "
            f"WHERE {d.quote(names.UPDATED)} >= {d.literal(min(entry.loaded_at for entry in entries))} GROUP BY {load}"
        )
        given = [name for name in LOADED_FILES if name != "loaded_rows"]
        select = (
            f"SELECT {d.listed(given, 'f')}, COALESCE(c.{d.quote('loaded_rows')}, 0) FROM {self._stage(entries)} f "
            f"LEFT JOIN ({counts}) c ON c.{d.quote(names.SOURCE_FILE)} = f.{d.quote('path')} "
            f"AND c.{d.quote(names.UPDATED)} = f.{d.quote('loaded_at')}"
        )
        return [d.insert(self._store.loaded_files, [*given, "loaded_rows"], select)]

    def amend(self, entries: Sequence[Entry]) -> list[str]:
        """Store what has been learnt of entries since they were made."""
        if not entries:
            return []
        entries, key = list(latest(entries).values()), ["table_name", "path", "loaded_at"]
        columns = [*key, "file_stamp", "reading", "moved_to", "withdrawn_at"]
        d = self._store.db.dialect
        return d.upsert(
            self._store.loaded_files, key, columns, f"SELECT {d.listed(columns)} FROM {self._stage(entries)} t", False
        )

    def assume_reading(self, reading: str) -> list[str]:
        """Give the entries of format 1 a reading, against which later edits are seen."""
        store, d = self._store, self._store.db.dialect
        if all(seen.reading for seen in self.seen):
            return []
        unknown = f"{store.rows_of(self._table)} AND {d.quote('reading')} IS NULL"
        return [f"UPDATE {store.loaded_files} SET {d.quote('reading')} = {d.literal(reading)} WHERE {unknown}"]

    def _stage(self, entries: Sequence[Entry]) -> str:
        db = self._store.db
        rows = [(db.dialect.identity(self._table), *vars(entry).values()) for entry in entries]
        return db.stage_rows("ledger", {"table_name": LOADED_FILES["table_name"]} | _COLUMNS, rows)


def latest(amendments: Iterable[Entry]) -> dict[Load, Entry]:
    """The last amendment of each entry. If a file takes the place of one that has moved on, that move counts."""
    return {entry.load: entry for entry in sorted(amendments, key=lambda entry: entry.moved_to != NOWHERE)}
