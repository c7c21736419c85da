"""Finding out which of a source's rows may differ from Bronze's, without reading them.

The source hashes each key to a slot, and each row to a checksum. A range is the keys of some slots, so it is the
same set whatever the order or the collation of the keys. <table>__checksums keeps both numbers for the rows of Bronze
that were seen to agree with the source. Only a key's newest row counts, so a range adds up alike on both sides just
if nothing in it has changed on either. The table is a cache: what it lacks is read again.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.core.digests import digest
from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.core.log import log
from incremental_assets.core.types import BIGINT, INTEGER, TIMESTAMP, Schema
from incremental_assets.engines import Reader
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.transfer import Columns
from incremental_assets.sql.dialect import Dialect
from incremental_assets.sql.expressions import flag, select_list

SUFFIX, SLOT, CHECKSUM = "__checksums", "audit__slot", "audit__checksum"
VERSION: Schema = {names.UPDATED: TIMESTAMP, names.ROW_NUMBER: BIGINT}  # tells a row of Bronze from all others
CACHE: Schema = VERSION | {SLOT: INTEGER, CHECKSUM: BIGINT}

_SLOTS = 2**16
_RANGE_ROWS = 256  # at most, until there is a range for each slot


class Total(NamedTuple):
    """What some rows add up to."""

    rows: int = 0
    checksum: int = 0

    @classmethod
    def of(cls, parts: Iterable[Total]) -> Total:
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def fingerprint(self) -> str:
        return f"{self.rows}:{self.checksum}"


class Ranges(NamedTuple):
    """Some of the ranges into which the keys are cut."""

    of: int  # how many there are in all
    chosen: Sequence[int] | None = None  # None is all

    @classmethod
    def suiting(cls, rows: int) -> Ranges:
        """All the ranges of a table of about this size."""
        return cls(min(_SLOTS, 1 << (rows // _RANGE_ROWS).bit_length()))

    def contain(self, d: Dialect, slot: str) -> str:
        """The condition that a slot is in one of them."""
        return "1 = 1" if self.chosen is None else d.among(f"MOD({slot}, {self.of})", self.chosen)

    def totals(self, db: Reader, select: str) -> dict[int, Total]:
        """By range, the total of a query that gives a slot and a checksum."""
        slot, checksum = db.dialect.quote(SLOT), db.dialect.quote(CHECKSUM)
        ranged = f"SELECT MOD({slot}, {self.of}) AS r, {checksum} AS c FROM ({select}) h"
        found = db.rows(f"SELECT r, COUNT(*), SUM(c) FROM ({ranged}) g GROUP BY r")
        return {int(number): Total(int(rows), int(total)) for number, rows, total in found if number is not None}

    def differing(self, ours: dict[int, Total], theirs: dict[int, Total]) -> Ranges:
        """Those that add up differently, or all if that is most of them."""
        found = sorted(number for number in ours.keys() | theirs.keys() if ours.get(number) != theirs.get(number))
        return Ranges(self.of, None if 2 * len(found) > self.of else found)


def columns(extract: Extract) -> Columns:
    """A row's slot and checksum in the source's SQL. Empty where all rows must be read, or nothing is saved."""
    if not extract.remote:
        return {}
    d, fields = extract.source.dialect, extract.columns
    # Under other names or types, the same values are other rows in Bronze.
    layout = int(digest(f"{extract.key} {[(name, str(type)) for name, type in extract.schema.items()]}", 12), 16)
    values = [(str(layout), BIGINT), *((field.sql, field.type) for field in fields.values())]
    lobs = [field for field in fields.values() if field.type.large or field.type.kind == "binary"]
    values += [(flag(f"{field.sql} IS NULL"), INTEGER) for field in lobs]  # Oracle hashes an empty one as it does NULL
    key = d.checksum([(fields[name].sql, fields[name].type) for name in extract.key])
    slot, checksum = f"ABS(MOD({key}, {_SLOTS}))", f"MOD({d.checksum(values)}, {2**62})"
    try:
        extract.source.rows(extract.select(f"{slot}, {checksum}", "1 = 0"))
    except TransientError:
        raise
    except DatabaseError as error:  # hashing a LOB takes a grant that reading it does not
        log.warning("%s is read whole, since the source cannot hash its rows: %s", extract.relation, error)
        return {}
    return {SLOT: (slot, INTEGER), CHECKSUM: (checksum, BIGINT)}


def source_totals(extract: Extract, hashes: Columns, ranges: Ranges) -> dict[int, Total]:
    """The source's side, from one scan."""
    listed = select_list(extract.source.dialect, {name: sql for name, (sql, _) in hashes.items()})
    return ranges.totals(extract.source, extract.select(listed))
