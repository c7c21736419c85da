"""Comparing a source with Bronze, by key and by values. Only the ranges whose checksums differ are read."""

from __future__ import annotations

from contextlib import nullcontext
from datetime import datetime
from functools import cached_property

from incremental_assets.bronze.table import Rows
from incremental_assets.core import names
from incremental_assets.core.errors import ConfirmationNeeded
from incremental_assets.sources.database import checksums, purges, transfer
from incremental_assets.sources.database.checksums import CACHE, CHECKSUM, SLOT, VERSION, Ranges, Total
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import WindowDetails
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.sql.expressions import any_null, same_key, select_list
from incremental_assets.sql.script import Script

ROWS = "audit__rows"  # how many rows a key's newest version has in Bronze: one, or none if it was purged
_READ = "audit__read"


class Comparison:
    """Call `read` first. The rest is worked out in the warehouse, when it is asked for."""

    staged: transfer.Staged

    def __init__(self, extract: Extract, versions: Versions) -> None:
        self._extract, self._versions, self._run, self._db = extract, versions, versions.run, extract.db
        self._hashes = checksums.columns(extract)
        self._cache = self._db.dialect.companion(self._run.table, checksums.SUFFIX)
        self._ranges = Ranges.suiting(self._run.state.load(WindowDetails).source_rows or self._run.state.row_count)
        self._skipped = Total()  # of the ranges that agree
        self._warnings: list[str] = []

    def read(self, flags: transfer.Columns | None = None, unless: str | None = None, trusting: bool = True) -> bool:
        """Stage the rows that may differ, as the source had them at one moment, with `flags` as further columns.

        False if the source has the fingerprint `unless`. Without `trusting` the checksums, every row is staged.
        """
        extract, d = self._extract, self._extract.source.dialect
        narrow = trusting and self._hashes and self._versions.bronze.fields and self._cache_fields
        with extract.source.snapshot(extract.table) if narrow else nullcontext():
            if narrow:
                theirs = checksums.source_totals(extract, self._hashes, self._ranges)
                if Total.of(theirs.values()).fingerprint == unless:
                    return False
                ours = self._ranges.totals(self._db, f"SELECT * FROM {self._live}")
                self._ranges = self._ranges.differing(ours, theirs)
                if (chosen := self._ranges.chosen) is not None:
                    self._skipped = Total.of(theirs[number] for number in theirs.keys() - set(chosen))
            wanted = self._ranges.contain(d, self._hashes[SLOT][0]) if narrow else "1 = 1"
            self.staged = transfer.stage(extract, transfer.Read(extract, wanted, {**(flags or {}), **self._hashes}))
        return True

    @cached_property
    def total(self) -> Total:
        """Of all the source's rows."""
        checksum = f"SUM({self._db.dialect.quote(CHECKSUM)})" if self._hashes else "0"
        rows, read = self._db.row(f"SELECT COUNT(*), {checksum} FROM {self.staged.read}")
        return Total.of([self._skipped, Total(int(rows), int(read or 0))])

    @property
    def fingerprint(self) -> str | None:
        """What the source gives for as long as it stays as it was read."""
        return self.total.fingerprint if self._hashes else None

    @property
    def warnings(self) -> list[str]:
        return [*self._versions.warnings, *self._warnings]

    @cached_property
    def _cache_fields(self) -> Fields | None:
        return self._db.find(self._cache)

    @cached_property
    def _live(self) -> Table:
        """Each live key's newest rows, with their slots and checksums where those are known."""
        d, newest = self._db.dialect, self._versions.newest(more=VERSION)
        own, cache = d.listed([*self._extract.key, *VERSION], "n"), self._cache
        if not self._cache_fields:
            cache = self._db.empty_work("checksums", CACHE)
        joined = f"({newest}) n LEFT JOIN {cache} c ON {same_key(d, list(VERSION), 'n', 'c')}"
        return self._db.work("live", f"SELECT {own}, {d.listed([SLOT, CHECKSUM], 'c')} FROM {joined}")

    @cached_property
    def expected(self) -> Table:
        """The keys that are staged unless they are gone from the source, each with ROWS."""
        d, q, key = self._db.dialect, self._db.dialect.quote, self._db.dialect.listed(self._extract.key)
        versions = ", ".join(f"MAX({q(name)}) AS {q(name)}" for name in VERSION)
        unsure = f"{q(SLOT)} IS NULL OR {self._ranges.contain(d, q(SLOT))}"
        selects = [f"SELECT {key}, COUNT(*) AS {q(ROWS)}, {versions} FROM {self._live} WHERE {unsure} GROUP BY {key}"]
        forgotten, self._warnings = purges.forgotten_keys(self._run, self._extract, self._versions.bronze.fields or {})
        if forgotten:
            nulls = ", ".join(d.cast("NULL", type) for type in VERSION.values())
            selects.append(f"SELECT f.*, 0, {nulls} FROM ({' UNION '.join(forgotten)}) f")
        return self._db.work("expected", " UNION ALL ".join(selects))

    @cached_property
    def differing(self) -> Table:
        """The staged rows that Bronze lacks."""
        db, d, q, fit = self._db, self._db.dialect, self._db.dialect.quote, self.staged.fit
        key = self._extract.key
        counts = f"SELECT {d.listed(key)}, COUNT(*) AS {q(ROWS)} FROM {fit} GROUP BY {d.listed(key)}"
        if self._versions.bronze.fields is None:
            if db.count(f"({counts}) c WHERE {q(ROWS)} > 1 AND NOT ({any_null(d, key)})"):
                self._versions.warn_of_repeats()
            return fit
        unseen = self._versions.unseen(fit)
        if not db.count(f"{self.expected} WHERE {q(ROWS)} > 1"):
            return db.work("differing", unseen)
        # Of a key that the source repeated, the row that Silver took may be the one that is gone.
        fewer = f"({counts}) c JOIN {self.expected} e ON {same_key(d, key, 'c', 'e')} AND c.{q(ROWS)} < e.{q(ROWS)}"
        return db.work(
            "differing",
            f"SELECT u.* FROM ({unseen}) u UNION ALL SELECT s.* FROM {fit} s "
            f"WHERE ({d.listed(key)}) IN (SELECT {d.listed(key, 'c')} FROM {fewer}) "
            f"AND NOT EXISTS (SELECT 1 FROM ({unseen}) u WHERE {same_key(d, key, 's', 'u')})",
        )

    @cached_property
    def vanished(self) -> Table:
        """The keys that are live here, and gone from the source. One whose row is unfit is not gone."""
        d, key = self._db.dialect, self._extract.key
        read = f"SELECT {d.listed(key)}, 1 AS {d.quote(_READ)} FROM {self.staged.read}"
        keyed = f"SELECT {d.listed(key)} FROM {self.expected} WHERE NOT ({any_null(d, key)})"
        joined = f"({keyed}) e LEFT JOIN ({read}) s ON {same_key(d, key, 'e', 's')}"
        return self._db.work("vanished", f"SELECT e.* FROM {joined} WHERE s.{d.quote(_READ)} IS NULL")

    def deletes(self, captured_at: datetime, written_at: datetime, ratio: float, setting: str) -> list[Rows]:
        """A marker for each vanished key. Raises if they are more than a `ratio` of all, which `setting` gave."""
        if self._versions.bronze.fields is None or not (gone := self._db.count(self.vanished)):
            return []
        keys = self._skipped.rows + self._db.count(self.expected)
        if gone > ratio * keys and not self._run.options.confirm:
            raise ConfirmationNeeded(
                f"{gone} of {keys} keys are gone from the source, which is past `{setting}`. "
                "Nothing was written. If the source is whole, run again with `confirm: true`."
            )
        return [self._versions.rows(f"SELECT * FROM {self.vanished}", captured_at, written_at, deletes=True)]

    def remember(self, appended: str | None, written_at: datetime) -> Script:
        """What caches the checksums of the staged rows that Bronze has, or gets from the SELECT `appended`."""
        if not self._hashes:
            return Script()
        d, q, key, selects = self._db.dialect, self._db.dialect.quote, self._extract.key, []
        if appended:
            version = {names.UPDATED: d.literal(written_at), names.ROW_NUMBER: self._versions.row_number()}
            selects.append(f"SELECT {select_list(d, version)}, {d.listed([SLOT, CHECKSUM])} FROM ({appended}) u")
        if self._versions.bronze.fields:
            selects.append(
                f"SELECT {d.listed(VERSION, 'e')}, {d.listed([SLOT, CHECKSUM], 's')} FROM {self.staged.fit} s "
                f"JOIN {self.expected} e ON {same_key(d, key, 's', 'e')} WHERE e.{q(ROWS)} = 1 "
                f"AND NOT EXISTS (SELECT 1 FROM {self.differing} u WHERE {same_key(d, key, 's', 'u')})"
            )
        forget = f"DELETE FROM {self._cache} WHERE {self._ranges.contain(d, q(SLOT))}"
        return Script(
            ddl.conform(d, self._cache, self._cache_fields, CACHE),
            # Ranges with a repeated key are left to be read again, so that each run says so.
            [forget, *(d.insert(self._cache, CACHE, select) for select in selects if not self._versions.warnings)],
        )
