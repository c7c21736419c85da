"""Noticing that someone has dropped a table of ours, or removed or added rows, in one cheap statement.

Each commit remembers how many rows the table has, and those beside it. Where counting takes a scan, a large table is
counted only on suspicion: if the engine's statistics show deletes that were not ours, or else if it has become small.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from incremental_assets.core.errors import MissingObject
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import Details, State

SMALL = 20_000  # rows that take about as long to count as any statement takes


class Count(Details):
    """A table's size."""

    rows: int
    removals: int | None = None  # `Warehouse.removal_counter`

    def after(self, inserted: int, deleted: int) -> Count:
        """The size once we have written to the table."""
        removals = None if self.removals is None else self.removals + deleted
        return Count(rows=self.rows + inserted - deleted, removals=removals)


class CountDetails(Details):
    counts: dict[str, Count] = {}  # by the suffix of each table's name, which for the table itself is empty


@dataclass(frozen=True)
class Recount:
    """A table's size as it should be, and as it is."""

    table: Table
    expected: int | None  # None if it was never counted
    found: Count | None  # None if there is no such table

    @property
    def edited(self) -> bool:
        """Whether someone else has changed it."""
        return self.expected is not None and (self.found is None or self.found.rows != self.expected)

    def __str__(self) -> str:
        if self.found is None:
            return f"{self.table.label} was dropped"
        return f"{self.table.label} has {self.found.rows} rows where the last run left {self.expected}"


def recount(
    db: Warehouse, table: Table, state: State, beside: Iterable[str] = (), uncounted: Collection[str] = ()
) -> dict[str, Recount]:
    """Count a table, and those `beside` it, which are given by suffix. So is the result.

    Those that are `uncounted` are only looked for, and pass for empty.
    """
    known = _known(state)
    # A state without counts is of format 1. In any other, a table is looked for once it has been written.
    counted = state.recall(CountDetails).counts
    suffixes = ["", *(suffix for suffix in beside if suffix in counted or not counted)]
    tables = {suffix: db.dialect.beside(table, suffix) if suffix else table for suffix in suffixes}
    found = _ask(db, {suffix: _probe(db, t, known.get(suffix), suffix in uncounted) for suffix, t in tables.items()})
    return {
        suffix: Recount(
            t,
            expected=known[suffix].rows if suffix in known else None,
            found=_settle(db, t, known.get(suffix), *found[suffix]) if suffix in found else None,
        )
        for suffix, t in tables.items()
    }


def questions(db: Warehouse, table: Table, state: State, uncounted: Collection[str]) -> list[str]:
    """The expressions that `recount` will ask for, so that those of several tables can be asked for at once."""
    return [
        sql
        for suffix, size in _known(state).items()
        for sql in _probe(db, db.dialect.beside(table, suffix) if suffix else table, size, suffix in uncounted)
    ]


def _known(state: State) -> dict[str, Count]:
    known = state.recall(CountDetails).counts
    return known | {"": Count(rows=state.row_count, removals=known[""].removals if known else None)}


def _ask(db: Warehouse, probes: Mapping[str, tuple[str, str]]) -> dict[str, tuple[int, int]]:
    """The answers of the tables that exist."""
    try:
        values = db.scalars([sql for pair in probes.values() for sql in pair])
    except MissingObject:
        answers = [_ask(db, {suffix: probe}) for suffix, probe in probes.items()] if len(probes) > 1 else []
        return {suffix: answer for found in answers for suffix, answer in found.items()}
    return dict(zip(probes, zip(values[::2], values[1::2], strict=True), strict=True))


def _probe(db: Warehouse, table: Table, expected: Count | None, uncounted: bool) -> tuple[str, str]:
    """SQL for the table's rows, as far as they are cheap to count, and for its removals."""
    if uncounted:
        return f"(SELECT COUNT(*) FROM {table} WHERE 1 = 0)", "-1"
    removals = db.removal_counter(table)
    rows = f"(SELECT COUNT(*) FROM ({db.dialect.limit(f'SELECT 1 AS one FROM {table}', SMALL)}) c)"
    if db.cheap_count:
        rows = f"(SELECT COUNT(*) FROM {table})"
    elif removals and expected and expected.rows >= SMALL:
        rows = str(SMALL)
    return rows, removals or "-1"


def _settle(db: Warehouse, table: Table, expected: Count | None, rows: int, removals: int) -> Count:
    found = Count(rows=int(rows), removals=int(removals) if removals >= 0 else None)
    if db.cheap_count or found.rows < SMALL:
        return found
    trusted = expected if expected and expected.rows >= SMALL and expected.removals == found.removals else None
    return trusted or Count(rows=db.count(table), removals=found.removals)
