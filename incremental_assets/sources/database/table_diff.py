"""Comparing a source with Bronze, by key and by values. A table without a cursor is loaded this way.

Only the ranges whose fingerprints differ are read. The source hashes each key to a slot, and each row to a checksum.
A range is the keys of some slots, so it is the same set whatever the order or the collation of the keys.
<table>__checksums keeps both numbers for the rows of Bronze that were seen to agree with the source. Only a key's
newest row counts, so a range adds up alike on both sides just if nothing in it has changed on either. That table is a
cache: what it lacks is read again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from incremental_assets.bronze.batch import Batch, SelectRows, TableBatch
from incremental_assets.core import names
from incremental_assets.core.digests import digest
from incremental_assets.core.errors import DatabaseError, IncrementalError, TransientError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.log import log
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import BIGINT, INTEGER, TIMESTAMP, Schema
from incremental_assets.engines import Reader
from incremental_assets.engines.change_log import Sent
from incremental_assets.engines.fingerprints import Fingerprint, fingerprint, fingerprints_by
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database import causes, purges, transfer
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.invalid_rows import StagedRead, reject_changes
from incremental_assets.sources.database.state import DatabaseDetails, checkpoint
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sources.database.transfer import SourceRead
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Dialect, Fields, Table
from incremental_assets.sql.expressions import any_null, flag, same_key, select_list
from incremental_assets.sql.script import Script
from incremental_assets.state.model import State

SUFFIX = "__checksums"
ROWS = "audit__rows"  # how many rows a key's newest version has in Bronze: one, or none if it was purged

_SLOT = "audit__slot"
_CHECKSUM = "audit__checksum"
_READ = "audit__read"
_VERSION: Schema = {names.UPDATED: TIMESTAMP, names.ROW_NUMBER: BIGINT}  # tells a row of Bronze from all others
_CACHE: Schema = _VERSION | {_SLOT: INTEGER, _CHECKSUM: BIGINT}
_SLOTS = 2**16
_USUAL_DELETE_RATIO = 0.5  # for a table that no Silver reads
_RANGE_ROWS = 256  # at most, until there is a range for each slot


class NoCursor(Strategy):
    """One commit brings every insert, update and delete of one consistent read."""

    def read(self, context: ReadContext, key: TableKey) -> Batches:
        """Yield what differs from Bronze. A backfill trusts no checksum, and so compares every row."""
        extract = self.extract
        options = context.options
        table = context.table(key)
        versions = Versions(extract, table, context.needs[key])
        causes.check_same_database(extract, table)
        captured_at = self.capture_time(table.state)
        written_at = table.write_time()
        at_rest = self.table_fingerprint()
        unchanged = None if table.edited else table.state.load(DatabaseDetails).fingerprint

        diff = read_diff(context, extract, versions, unless=unchanged, trusting=options.mode != "backfill")
        result = BronzeResult(status="", watermark=captured_at, compared_at=context.now(), differences={})
        if diff is None:
            given = TableBatch(key=key, result=result, written_at=written_at, schema=versions.schema)
            yield Batch([given], checkpoint(extract, captured_at))
            return

        new = f"SELECT * FROM {diff.differing}"
        deletes = []
        if extract.settings.delete_key():
            deletes = diff.deletes(captured_at, written_at, max_ratio=extract.settings.reconcile.max_delete_ratio)
        rejects = reject_changes(extract, table, diff.staged, written_at=written_at, complete=True)
        if diff.untraceable:  # each run must say so again, so none may be left out
            at_rest = None
        elif diff.has_checksums:
            at_rest = str(diff.total)
        given = TableBatch(
            key=key,
            result=replace(result, rejected_rows=rejects.added_rows, erased_rows=diff.staged.erased_rows),
            written_at=written_at,
            schema=versions.schema,
            indexed=extract.key,
            rows=[versions.rows(new, captured_at, written_at), *deletes],
            rejects=rejects.added,
            repaired_rejects=rejects.repaired,
            companions=diff.cache_script(new, written_at),
        )
        progress: dict[str, Any] = {
            "source_rows": diff.total.rows,
            "has_invalid_rows": diff.staged.invalid is not None,
            "fingerprint": at_rest,
            "cleared_columns": versions.lost_columns,
        }
        yield from commit_and_hold(Batch([given], checkpoint(extract, captured_at, **progress)), diff.untraceable)

    def is_unchanged(self, state: State) -> bool:
        hashes = _hash_columns(self.extract)
        if not hashes:
            return self.has_same_table_fingerprint(state)
        whole = Fingerprint.total(source_fingerprints(self.extract, hashes, _Ranges(1)).values())
        return str(whole) == state.load(DatabaseDetails).fingerprint


def commit_and_hold(batch: Batch, hold: IncrementalError | None) -> Batches:
    """Yield a run's last batch. Once it is committed, fail the run with any error about what was left undone."""
    yield replace(batch, last=hold is None)
    if hold:
        raise hold


class _Ranges(NamedTuple):
    """Some of the ranges into which the keys are cut."""

    total: int  # how many there are in all
    chosen: Sequence[int] | None = None  # None is all

    @classmethod
    def suiting(cls, rows: int) -> _Ranges:
        """Return all the ranges of a table of about this size."""
        return cls(min(_SLOTS, 1 << (rows // _RANGE_ROWS).bit_length()))

    def contain(self, dialect: Dialect, slot: str) -> str:
        """Return the condition that a slot is in one of the chosen ranges."""
        return "1 = 1" if self.chosen is None else dialect.among(f"MOD({slot}, {self.total})", self.chosen)

    def fingerprints(self, db: Reader, select: str) -> dict[int, Fingerprint]:
        """Return, by range, the fingerprint of a query that gives a slot and a checksum."""
        quote = db.dialect.quote
        found = fingerprints_by(db, f"({select}) h", quote(_CHECKSUM), bucket=f"MOD({quote(_SLOT)}, {self.total})")
        return {int(str(number)): each for number, each in found.items() if number is not None}

    def differing(self, ours: Mapping[int, Fingerprint], theirs: Mapping[int, Fingerprint]) -> _Ranges:
        """Return the ranges that add up differently, or all if that is most of them."""
        found = sorted(number for number in ours.keys() | theirs.keys() if ours.get(number) != theirs.get(number))
        return _Ranges(self.total, None if 2 * len(found) > self.total else found)


def _hash_columns(extract: Extract) -> dict[str, Sent]:
    """Return a row's slot and checksum in the source's SQL, or nothing if hashing saves nothing or is not allowed."""
    if not extract.remote:
        return {}
    fields = extract.columns
    # Under other names or types, the same values are other rows in Bronze.
    types = [(name, str(column_type)) for name, column_type in extract.schema.items()]
    layout = int(digest(f"{extract.key} {types}", 12), 16)
    values = [(str(layout), BIGINT), *((field.sql, field.type) for field in fields.values())]
    lobs = [field for field in fields.values() if field.type.large or field.type.kind == "binary"]
    values += [(flag(f"{field.sql} IS NULL"), INTEGER) for field in lobs]  # Oracle hashes an empty one as it does NULL
    key_values = [(fields[name].sql, fields[name].type) for name in extract.own_key]
    # Without a key, rows that are equal in Bronze must share a slot, however the source spells them.
    with_fields_protected = {place.column for place in extract.protected if place.path}
    whole_row = [transfer.sent_as(extract, name) for name in fields if name not in with_fields_protected]
    key = extract.checksum(key_values or whole_row or [("0", INTEGER)])
    slot = f"ABS(MOD({key}, {_SLOTS}))"
    checksum = f"MOD({extract.checksum(values)}, {2**62})"
    try:
        extract.source.rows(extract.select(f"{slot}, {checksum}", "1 = 0"))
    except TransientError:
        raise
    except DatabaseError as error:  # hashing a LOB takes a grant that reading it does not
        log.warning("%s is read whole, since the source cannot hash its rows: %s", extract.relation, error)
        return {}
    return {_SLOT: Sent(slot, INTEGER), _CHECKSUM: Sent(checksum, BIGINT)}


def source_fingerprints(extract: Extract, hashes: Mapping[str, Sent], ranges: _Ranges) -> dict[int, Fingerprint]:
    """Return the source's fingerprint of each range, from one scan."""
    listed = select_list(extract.source.dialect, {name: column.sql for name, column in hashes.items()})
    return ranges.fingerprints(extract.source, extract.select(listed))


class _Cache:
    """<table>__checksums, and Bronze's live keys joined with it."""

    def __init__(self, extract: Extract, versions: Versions) -> None:
        self._extract = extract
        self._versions = versions
        self.table = extract.db.dialect.companion(versions.table.name, SUFFIX)

    @cached_property
    def fields(self) -> Fields | None:
        """The cache's columns, or None if it does not exist."""
        return self._extract.db.find(self.table)

    @cached_property
    def live(self) -> Table:
        """Each live key's newest rows, with their slots and checksums where those are known."""
        db = self._extract.db
        dialect = db.dialect
        cache = self.table if self.fields else db.empty_work("checksums", _CACHE)
        newest = self._versions.newest(more=_VERSION)
        joined = f"({newest}) n LEFT JOIN {cache} c ON {same_key(dialect, list(_VERSION), left='n', right='c')}"
        own = dialect.listed([*self._extract.key, *_VERSION], "n")
        return db.work("live", f"SELECT {own}, {dialect.listed([_SLOT, _CHECKSUM], 'c')} FROM {joined}")


def read_diff(
    context: ReadContext,
    extract: Extract,
    versions: Versions,
    *,
    flags: Mapping[str, Sent] | None = None,
    unless: str | None = None,
    trusting: bool = True,
) -> TableDiff | None:
    """Stage the rows that may differ, as the source had them at one moment, with `flags` as further columns.

    Return None if the source has the fingerprint `unless`. Without `trusting` the checksums, every row is staged.
    """
    table = versions.table
    hashes = _hash_columns(extract)
    cache = _Cache(extract, versions)
    ranges = _Ranges.suiting(table.state.load(DatabaseDetails).source_rows or table.state.row_count)
    skipped = Fingerprint()
    wanted = "1 = 1"
    can_skip = trusting and hashes and table.fields and cache.fields and not versions.has_stale_columns
    with extract.source.snapshot(extract.table) if can_skip else nullcontext():
        if can_skip:
            theirs = source_fingerprints(extract, hashes, ranges)
            if str(Fingerprint.total(theirs.values())) == unless:
                return None
            ours = ranges.fingerprints(extract.db, f"SELECT * FROM {cache.live}")
            ranges = ranges.differing(ours, theirs)
            if ranges.chosen is not None:
                skipped = Fingerprint.total(theirs[number] for number in theirs.keys() - set(ranges.chosen))
            wanted = ranges.contain(extract.source.dialect, hashes[_SLOT].sql)
        staged = transfer.stage(extract, SourceRead(extract, wanted, extra={**(flags or {}), **hashes}), table)
    return TableDiff(
        context=context,
        extract=extract,
        versions=versions,
        cache=cache,
        has_checksums=bool(hashes),
        ranges=ranges,
        skipped=skipped,
        staged=staged,
    )


@dataclass(frozen=True, kw_only=True)
class TableDiff:
    """The staged rows against Bronze's. Each part is worked out in the warehouse when it is first asked for."""

    context: ReadContext
    extract: Extract
    versions: Versions
    cache: _Cache
    has_checksums: bool  # the staged rows have their slots and checksums
    ranges: _Ranges  # those that were read
    skipped: Fingerprint  # of those that agree
    staged: StagedRead

    @cached_property
    def _forgotten(self) -> purges.Forgotten:
        if self.versions.table.fields is None:
            return purges.Forgotten()
        return purges.forgotten_keys(self.context, self.extract, self.versions)

    @property
    def untraceable(self) -> IncrementalError | None:
        """The error of a Silver that deletes cannot reach. A rebuild has none, since it is the remedy."""
        if self.context.options.mode == "rebuild" or not self.extract.settings.delete_key():
            return None
        messages = self._forgotten.untraceable
        return IncrementalError("\n".join(messages)) if messages else None

    @cached_property
    def total(self) -> Fingerprint:
        """The fingerprint of all the source's rows."""
        db = self.extract.db
        checksum = db.dialect.quote(_CHECKSUM) if self.has_checksums else "0"
        return Fingerprint.total([self.skipped, fingerprint(db, str(self.staged.with_erased), checksum)])

    @cached_property
    def expected(self) -> Table:
        """The keys that are staged unless they are gone from the source, each with ROWS."""
        db = self.extract.db
        dialect = db.dialect
        quote = dialect.quote
        key = dialect.listed(self.extract.key)
        version = ", ".join(f"MAX({quote(name)}) AS {quote(name)}" for name in _VERSION)
        was_read = f"{quote(_SLOT)} IS NULL OR {self.ranges.contain(dialect, quote(_SLOT))}"
        selects = [
            f"SELECT {key}, COUNT(*) AS {quote(ROWS)}, {version} FROM {self.cache.live} WHERE {was_read} GROUP BY {key}"
        ]
        forgotten = self._forgotten.selects
        if forgotten:
            nulls = ", ".join(dialect.cast("NULL", column_type) for column_type in _VERSION.values())
            selects.append(f"SELECT f.*, 0, {nulls} FROM ({' UNION '.join(forgotten)}) f")
        return db.work("expected", " UNION ALL ".join(selects))

    @cached_property
    def differing(self) -> Table:
        """The staged rows that Bronze lacks."""
        db = self.extract.db
        dialect = db.dialect
        key = self.extract.key
        valid = self.staged.valid
        unseen = self.versions.unseen(valid)
        if self.versions.table.fields is None:
            return valid
        repeated = f"{self.expected} WHERE {dialect.quote(ROWS)} > 1"
        if not db.count(repeated):
            return db.work("differing", unseen)
        # Of a key whose newest version has several rows, the one that Silver took may be gone.
        select = (
            f"SELECT u.* FROM ({unseen}) u UNION ALL SELECT s.* FROM {valid} s "
            f"WHERE ({dialect.listed(key)}) IN (SELECT {dialect.listed(key)} FROM {repeated}) "
            f"AND NOT EXISTS (SELECT 1 FROM ({unseen}) u WHERE {same_key(dialect, key, left='s', right='u')})"
        )
        return db.work("differing", select)

    @cached_property
    def vanished(self) -> Table:
        """The keys that are live in Bronze, and gone from the source. One whose row is invalid is not gone."""
        db = self.extract.db
        dialect = db.dialect
        key = self.extract.key
        with_keys = self.staged.all_rows if self.extract.own_key else self.staged.valid
        read = f"SELECT {dialect.listed(key)}, 1 AS {dialect.quote(_READ)} FROM {with_keys}"
        keyed = f"SELECT {dialect.listed(key)} FROM {self.expected} WHERE NOT ({any_null(dialect, key)})"
        joined = f"({keyed}) e LEFT JOIN ({read}) s ON {same_key(dialect, key, left='e', right='s')}"
        return db.work("vanished", f"SELECT e.* FROM {joined} WHERE s.{dialect.quote(_READ)} IS NULL")

    def deletes(self, captured_at: datetime, written_at: datetime, *, max_ratio: float | None) -> list[SelectRows]:
        """Return a marker for each vanished key. Stop if they are past `max_ratio` of all.

        By default the strictest Silver's ratio applies, since a Silver takes a marker for what the source says.
        """
        db = self.extract.db
        gone = 0 if self.versions.table.fields is None else db.count(self.vanished)
        if not gone:
            return []
        if not self.extract.own_key:  # an update is a delete and an insert
            gone -= db.count(self.differing)
        setting = "reconcile.max_delete_ratio"
        if max_ratio is None:
            setting = "max_delete_ratio"
            silvers = self.context.session.declaration.readers(self.versions.table.key.name).values()
            max_ratio = min((silver.max_delete_ratio for silver in silvers), default=_USUAL_DELETE_RATIO)
        keys = self.skipped.rows + db.count(self.expected)
        if gone > max_ratio * keys:
            self.versions.table.stop(
                "keys are gone",
                f"{gone} of {keys} keys are gone from the source, which is past `{setting}`. "
                "Nothing was deleted. If the source is whole, run again with `confirm: true`.",
                size=gone,
            )
        return [self.versions.delete_markers(self.vanished, captured_at, written_at)]

    def cache_script(self, appended: str | None, written_at: datetime) -> Script:
        """Return what caches the checksums of the staged rows that Bronze has, or gets from the SELECT `appended`."""
        if not self.has_checksums:
            return Script()
        dialect = self.extract.db.dialect
        key = self.extract.key
        selects = []
        if appended:
            version = {names.UPDATED: dialect.literal(written_at), names.ROW_NUMBER: self.versions.row_number()}
            selects.append(
                f"SELECT {select_list(dialect, version)}, {dialect.listed([_SLOT, _CHECKSUM])} FROM ({appended}) u"
            )
        if self.versions.table.fields:
            is_expected = same_key(dialect, key, left="s", right="e")
            differs = same_key(dialect, key, left="s", right="u")
            selects.append(
                f"SELECT {dialect.listed(_VERSION, 'e')}, {dialect.listed([_SLOT, _CHECKSUM], 's')} "
                f"FROM {self.staged.valid} s JOIN {self.expected} e ON {is_expected} "
                f"WHERE e.{dialect.quote(ROWS)} = 1 "
                f"AND NOT EXISTS (SELECT 1 FROM {self.differing} u WHERE {differs})"
            )
        cache = self.cache.table
        statements = [f"DELETE FROM {cache} WHERE {self.ranges.contain(dialect, dialect.quote(_SLOT))}"]
        statements += [dialect.insert(cache, _CACHE, select) for select in selects]
        return Script(ddl.conform(dialect, cache, self.cache.fields, schema=_CACHE), statements)
