"""Fingerprints: the count and the checksum of some rows, by which a change is seen without reading them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from incremental_assets.engines.reader import Reader


class Fingerprint(NamedTuple):
    """The number of some rows, and the sum of their checksums."""

    rows: int = 0
    checksum: int = 0

    @classmethod
    def total(cls, parts: Iterable[Fingerprint]) -> Fingerprint:
        """Return the fingerprint of the rows of all the parts together."""
        rows = 0
        checksum = 0
        for part in parts:
            rows += part.rows
            checksum += part.checksum
        return cls(rows, checksum)

    def __str__(self) -> str:
        return f"{self.rows}:{self.checksum}"  # this text is stored


def fingerprint(db: Reader, relation: str, checksum: str) -> Fingerprint:
    """Return the fingerprint of the rows of a FROM clause, with any WHERE. `checksum` is SQL for one row's number."""
    rows, total = db.row(f"SELECT COUNT(*), SUM({checksum}) FROM {relation}")
    return Fingerprint(int(rows), int(total or 0))


def fingerprints_by(db: Reader, relation: str, checksum: str, *, bucket: str) -> dict[object, Fingerprint]:
    """Return a fingerprint for each value that the SQL `bucket` takes, from one scan."""
    numbered = f"SELECT {bucket} AS r, {checksum} AS c FROM {relation}"
    found = db.rows(f"SELECT r, COUNT(*), SUM(c) FROM ({numbered}) g GROUP BY r")
    return {value: Fingerprint(int(rows), int(total or 0)) for value, rows, total in found}
