"""The manifest, which is the table `loaded_files`: which deliveries a Bronze table has loaded, and where they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.sql.dialect import Table
from incremental_assets.state.store import Store
from incremental_assets.state.tables import LOADED_FILES

NOWHERE = "/"  # the location of content that has given way to a moved file. No relative path is like it.


class Load(NamedTuple):
    """The rows of Bronze that have one `audit__source_file` and one update timestamp."""

    path: str
    loaded_at: datetime


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One load of a file, of the lines that were appended to a file, or of one call of a function."""

    path: str  # as in Bronze's `audit__source_file`
    loaded_at: datetime  # as in Bronze's update timestamp. With `path`, it identifies the entry.
    captured_at: datetime
    batch_id: str
    sha256: str  # of the file's first `size_bytes`
    file_stamp: str  # the file's fingerprint, when it was last seen
    size_bytes: int
    rejected_rows: int
    loaded_rows: int | None = None  # None until it is committed
    first_line: int | None = None  # set if this goes on from the entry before it
    reading: str | None = None  # the settings by which it was read, as `files.readings` writes them, if they are known
    moved_to: str | None = None
    snapshot_name: str | None = None  # of the folder's snapshot that it is a part of
    revises: str | None = None  # the batch of a load that it replaces, or whose snapshot it joins
    withdrawn_at: datetime | None = None  # when it was read again, so that its rows no longer count
    first_load: str | None = None  # the `name` of its file's first load, if the file has been rewritten or appended to
    footer: str | None = None  # a digest of the wording of its malformed rows, if those look like a footer

    @property
    def name(self) -> str:
        """What the load is called in `skip_snapshots`. It keeps that name when it is read again."""
        return f"{self.path}@{self.revises or self.batch_id}"

    @property
    def location(self) -> str:
        """Where the file was last seen."""
        return self.moved_to or self.path

    @property
    def order(self) -> tuple[datetime, datetime, str]:
        """The entry's place in the merge's order, where no `order_by` decides."""
        return self.captured_at, self.loaded_at, self.path

    @property
    def load(self) -> Load:
        """What identifies the entry, and its rows in Bronze."""
        return Load(self.path, self.loaded_at)

    @property
    def summary(self) -> Summary:
        """The entry's summary."""
        return Summary(
            path=self.path,
            location=self.location,
            fingerprint=self.file_stamp,
            size=self.size_bytes,
            sha256=self.sha256,
            reading=self.reading,
            withdrawn=self.withdrawn_at is not None,
        )


class Summary(NamedTuple):
    """As much of an entry as a run needs when nothing has changed. It is far cheaper to read."""

    path: str
    location: str
    fingerprint: str
    size: int
    sha256: str
    reading: str | None
    withdrawn: bool


_COLUMNS = {field.name: LOADED_FILES[field.name] for field in fields(Entry)}


class Summaries:
    """The summaries of several tables' entries. They are read in one statement, when the first is needed."""

    def __init__(self, store: Store, tables: Sequence[Table]) -> None:
        self._store = store
        self._tables = tables

    def of(self, table: Table) -> list[Summary]:
        """Return one table's summaries, oldest first."""
        return self._by_identity[self._store.db.dialect.identity(table)]

    @cached_property
    def _by_identity(self) -> defaultdict[str, list[Summary]]:
        store = self._store
        wanted = ("table_name", "moved_to", "path", "file_stamp", "size_bytes", "sha256", "reading", "withdrawn_at")
        rows = store.db.rows(
            f"SELECT {', '.join(map(store.column, wanted))} FROM {store.loaded_files} "
            f"WHERE {' OR '.join(map(store.rows_of, self._tables))} ORDER BY {store.db.dialect.quote('loaded_at')}"
        )
        found = defaultdict(list)
        for table_name, moved_to, path, stamp, size, sha256, reading, withdrawn_at in rows:
            summary = Summary(
                path=path,
                location=moved_to or path,
                fingerprint=stamp,
                size=int(size),
                sha256=sha256,
                reading=reading,
                withdrawn=withdrawn_at is not None,
            )
            found[store.identity(table_name)].append(summary)
        return found


class Manifest:
    """A Bronze table's entries, read when they are first needed. It is `blank` if the table is about to be made."""

    def __init__(self, store: Store, table: Table, *, blank: bool = False, shared: Summaries | None = None) -> None:
        self._store = store
        self._table = table
        self._blank = blank or not store.exists
        self._shared = shared or Summaries(store, [table])

    def with_restored(self, restored: Sequence[Entry]) -> Manifest:
        """Return the manifest as it will be, once some entries that it has lost are stored again."""
        manifest = Manifest(self._store, self._table)
        manifest.entries = sorted([*self.entries, *restored], key=lambda entry: entry.loaded_at)
        manifest.summaries = [entry.summary for entry in manifest.entries]
        return manifest

    @cached_property
    def summaries(self) -> list[Summary]:
        """The summary of every entry, oldest first."""
        return [] if self._blank else self._shared.of(self._table)

    @cached_property
    def last_seen(self) -> dict[str, Summary]:
        """The summary of the latest entry, by location."""
        return {seen.location: seen for seen in self.summaries if not seen.withdrawn and seen.location != NOWHERE}

    @cached_property
    def locations_of(self) -> dict[str, list[str]]:
        """Where each content was last seen, by its SHA-256."""
        found = defaultdict(list)
        for location, seen in self.last_seen.items():
            found[seen.sha256].append(location)
        return dict(found)

    @cached_property
    def entries(self) -> list[Entry]:
        """Every entry, oldest first."""
        if self._blank:
            return []
        store = self._store
        order = store.db.dialect.quote("loaded_at")
        return [
            Entry(**row) for row in store.read(store.loaded_files, _COLUMNS, store.rows_of(self._table), order=order)
        ]

    @cached_property
    def _by_location(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self.entries:
            if not entry.withdrawn_at:
                found[entry.location].append(entry)
        return found

    def amended(self, amendments: Iterable[Entry]) -> list[Entry]:
        """Return the entries that count, as they will be once some have been added or amended."""
        entries = {entry.load: entry for entry in self.entries} | _latest(amendments)
        return [entry for entry in entries.values() if not entry.withdrawn_at]

    def at(self, location: str) -> list[Entry]:
        """Return the entries of all that has been at a location, and still counts."""
        return self._by_location[location] if location in self.last_seen else []

    def chain(self, location: str) -> list[Entry]:
        """Return the entries of the content that was last at a location: its first load, then what was appended."""
        entries = self.at(location)
        start = max((position for position, entry in enumerate(entries) if not entry.first_line), default=0)
        return entries[start:]

    def statements(self, new: Sequence[Entry], amended: Sequence[Entry]) -> list[str]:
        """Return what adds some entries and amends others. It must run after Bronze has got the new ones' rows."""
        statements = []
        if new:
            statements.append(self._insert(new))
        if amended:
            statements += self._update(list(_latest(amended).values()))
        return statements

    def without(self, rows: str) -> list[str]:
        """Return what takes the rows of a SELECT, which are erased from Bronze, out of the counts of their loads."""
        if not self.summaries:
            return []
        store = self._store
        dialect = store.db.dialect
        quote = dialect.quote
        load = dialect.listed([names.SOURCE_FILE, names.UPDATED])
        key = ["table_name", "path", "loaded_at"]
        left = (
            f"SELECT {dialect.listed(key, 'f')}, f.{quote('loaded_rows')} - e.erased AS {quote('loaded_rows')} "
            f"FROM {store.loaded_files} f JOIN (SELECT {load}, COUNT(*) AS erased FROM ({rows}) r GROUP BY {load}) e "
            f"ON e.{quote(names.SOURCE_FILE)} = f.{quote('path')} "
            f"AND e.{quote(names.UPDATED)} = f.{quote('loaded_at')} WHERE {store.rows_of(self._table)}"
        )
        select = f"SELECT * FROM {store.db.work('counts', left)}"
        return dialect.upsert(store.loaded_files, key, [*key, "loaded_rows"], select=select, whole_rows=False)

    def _insert(self, entries: Sequence[Entry]) -> str:
        """Add entries, each with the number of rows that Bronze has of it."""
        dialect = self._store.db.dialect
        quote = dialect.quote
        load = dialect.listed([names.SOURCE_FILE, names.UPDATED])
        oldest = dialect.literal(min(entry.loaded_at for entry in entries))
        counts = (
            f"SELECT {load}, COUNT(*) AS {quote('loaded_rows')} FROM {self._table} "
            f"WHERE {quote(names.UPDATED)} >= {oldest} GROUP BY {load}"
        )
        given = [name for name in LOADED_FILES if name != "loaded_rows"]
        select = (
            f"SELECT {dialect.listed(given, 'f')}, COALESCE(c.{quote('loaded_rows')}, 0) FROM {self._stage(entries)} f "
            f"LEFT JOIN ({counts}) c ON c.{quote(names.SOURCE_FILE)} = f.{quote('path')} "
            f"AND c.{quote(names.UPDATED)} = f.{quote('loaded_at')}"
        )
        return dialect.insert(self._store.loaded_files, [*given, "loaded_rows"], select)

    def _update(self, entries: Sequence[Entry]) -> list[str]:
        """Store what has been learnt of entries since they were made."""
        dialect = self._store.db.dialect
        key = ["table_name", "path", "loaded_at"]
        columns = [*key, "file_stamp", "reading", "moved_to", "withdrawn_at"]
        select = f"SELECT {dialect.listed(columns)} FROM {self._stage(entries)} t"
        return dialect.upsert(self._store.loaded_files, key, columns, select=select, whole_rows=False)

    def _stage(self, entries: Sequence[Entry]) -> str:
        db = self._store.db
        identity = db.dialect.identity(self._table)
        rows = [(identity, *(getattr(entry, name) for name in _COLUMNS)) for entry in entries]
        return db.stage_rows("manifest", {"table_name": LOADED_FILES["table_name"]} | _COLUMNS, rows)


def _latest(amendments: Iterable[Entry]) -> dict[Load, Entry]:
    """Return the last amendment of each entry. If a file takes the place of one that has moved on, that move counts."""
    return {entry.load: entry for entry in sorted(amendments, key=lambda entry: entry.moved_to != NOWHERE)}
