"""Noticing that someone has dropped a table of ours, or removed or added rows, in one cheap statement.

Each commit remembers the size of the table and of its companions. Where counting takes a scan, a large table is
counted only on suspicion: if the engine's statistics show deletes that were not ours, or else if it has become small.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from incremental_assets.core.errors import MissingObject
from incremental_assets.core.wording import count
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import Details, State

SMALL = 20_000  # rows that take about as long to count as any statement takes
_NO_STATISTIC = "-1"


class Count(Details):
    """A table's size."""

    rows: int
    removals: int | None = None  # `Warehouse.removal_counter`

    def after(self, inserted: int, deleted: int) -> Count:
        """Return the size once we have written to the table."""
        removals = None if self.removals is None else self.removals + deleted
        return Count(rows=self.rows + inserted - deleted, removals=removals)


class CountDetails(Details):
    """The sizes that the last commit left."""

    # By the suffix of each table's name, which for the table itself is empty. None if they were never taken.
    counts: dict[str, Count] | None = {}


def sizes_less(state: State, removed: Mapping[str, int]) -> CountDetails:
    """Return a table's sizes once we have `removed` rows, by suffix, lest it pass for an edit by hand."""
    sizes = dict(state.load(CountDetails).counts or {"": Count(rows=state.row_count)})
    for suffix in sizes.keys() & removed.keys():
        sizes[suffix] = sizes[suffix].after(inserted=0, deleted=removed[suffix])
    return CountDetails(counts=sizes)


@dataclass(frozen=True)
class Recount:
    """A table's size as it should be, and as it is."""

    table: Table
    expected: int | None  # None if it was never counted
    found: Count | None  # None if there is no such table

    @property
    def edited(self) -> bool:
        """Whether someone else has changed the table."""
        return self.expected is not None and (self.found is None or self.found.rows != self.expected)

    def __str__(self) -> str:
        if self.found is None:
            return f"{self.table.label} was dropped"
        return f"{self.table.label} has {count(self.found.rows, 'row')} where the last run left {self.expected}"


@dataclass(frozen=True)
class Probe:
    """One table to count."""

    table: Table
    expected: Count | None
    only_look_for: bool = False  # its rows do not matter, and it passes for empty


def probes(
    db: Warehouse, table: Table, state: State, *, companions: Iterable[str] = (), uncounted: Collection[str] = ()
) -> dict[str, Probe]:
    """Return, by suffix, what to count of a table and of those `companions` that have ever been written.

    The companions that are `uncounted` are only looked for.
    """
    stored = state.load(CountDetails).counts
    sizes = stored or {}
    removals = sizes[""].removals if "" in sizes else None
    found = {"": Probe(table, Count(rows=state.row_count, removals=removals))}
    for suffix in companions:
        if suffix and (stored is None or suffix in sizes):
            companion = db.dialect.companion(table, suffix)
            found[suffix] = Probe(companion, sizes.get(suffix), only_look_for=suffix in uncounted)
    return found


def recount(db: Warehouse, wanted: Sequence[Probe]) -> list[Recount]:
    """Count some tables, in one statement unless one of them is missing or is under suspicion."""
    recounts = []
    for probe, answer in zip(wanted, _ask(db, wanted), strict=True):
        expected = probe.expected.rows if probe.expected else None
        found = None if answer is None else _exact_count(db, probe, answer)
        recounts.append(Recount(probe.table, expected, found))
    return recounts


def _ask(db: Warehouse, wanted: Sequence[Probe]) -> list[Count | None]:
    """Return what is cheap to learn of each table's size, or None where there is no such table."""
    if not wanted:
        return []
    expressions = [sql for probe in wanted for sql in _expressions(db, probe)]
    try:
        values = db.row(f"SELECT {', '.join(expressions)}{db.dialect.no_table}")
    except MissingObject:
        if len(wanted) == 1:
            return [None]
        middle = len(wanted) // 2
        return _ask(db, wanted[:middle]) + _ask(db, wanted[middle:])
    return [
        Count(rows=int(rows), removals=int(removals) if removals >= 0 else None)
        for rows, removals in zip(values[::2], values[1::2], strict=True)
    ]


def _expressions(db: Warehouse, probe: Probe) -> tuple[str, str]:
    """Return SQL for a table's rows, as far as they are cheap to count, and for its removals."""
    table = probe.table
    if probe.only_look_for:
        return f"(SELECT COUNT(*) FROM {table} WHERE 1 = 0)", _NO_STATISTIC
    removals = db.removal_counter(table)
    if db.cheap_count:
        rows = f"(SELECT COUNT(*) FROM {table})"
    elif removals and probe.expected and probe.expected.rows >= SMALL:
        rows = str(SMALL)
    else:
        rows = f"(SELECT COUNT(*) FROM ({db.dialect.limit(f'SELECT 1 AS one FROM {table}', SMALL)}) c)"
    return rows, removals or _NO_STATISTIC


def _exact_count(db: Warehouse, probe: Probe, answer: Count) -> Count:
    """Return a table's size. A large one is scanned unless it was large before, and has lost no rows."""
    if db.cheap_count or answer.rows < SMALL:
        return answer
    expected = probe.expected
    if expected and expected.rows >= SMALL and expected.removals == answer.removals:
        return expected
    return Count(rows=db.count(probe.table), removals=answer.removals)
