"""The events of a history as SELECTs with the same columns: staged rows, stored ones, and absences from snapshots."""

from collections.abc import Mapping, Sequence

from incremental_assets.core import names
from incremental_assets.core.types import TIMESTAMP
from incremental_assets.silver.columns import COUNTED, FAULT, INFERRED, IS_DELETE, RANK, SNAPSHOT
from incremental_assets.silver.history.layout import Layout
from incremental_assets.silver.steps import rank
from incremental_assets.silver.steps.snapshots import CAPTURED, INTACT, LOADED, PATH, Snapshots
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import same_key, select_list

TIME = "audit__time"  # the clock
SINCE = "audit__since"  # of the only event that was fetched of its version: when that began
IS_NEW = "audit__is_new"
_NEXT_CAPTURE, _NEXT_SNAPSHOT, _FOUND = "audit__next_capture", "audit__next_snapshot", "audit__found"


class Events:
    """Builds the SELECTs. `snapshots` number the rows of a table that is merged from snapshots."""

    def __init__(self, layout: Layout, snapshots: Snapshots | None) -> None:
        self.layout, self.snapshots = layout, snapshots
        self._plan, self._d = layout.plan, layout.plan.dialect

    def order(self) -> str:
        """The ORDER BY of a key's events, under the alias `m`. It is the merge's order."""
        q = self._d.quote
        terms = [*([q(CAPTURED), q(SNAPSHOT)] if self.snapshots else []), *rank.order(self._plan), q(IS_NEW)]
        return ", ".join(f"{term} NULLS FIRST" for term in terms)

    def _select(self, rows: str, given: Mapping[str, str]) -> str:
        """Events from a FROM clause with the alias `e`, but for the columns that are `given`."""
        d, layout = self._d, self.layout
        columns = {name: f"e.{d.quote(name)}" for name in layout.superseded}
        columns[IS_NEW] = "0"
        if self.snapshots:
            captured = f"COALESCE(n.{d.quote(CAPTURED)}, {columns[names.INGESTED]})"
            columns |= {CAPTURED: captured, SNAPSHOT: f"COALESCE(n.{d.quote(SNAPSHOT)}, 0)"}
        time = layout.time("e", columns.get(CAPTURED, columns[names.INGESTED]))
        return (
            f"SELECT {select_list(d, columns | {TIME: time, SINCE: d.cast('NULL', layout.clock_type)} | dict(given))} "
            f"FROM {rows}"
        )

    def _numbered(self, relation: str | Table) -> str:
        """A FROM clause of some rows as `e`, each with its snapshot as `n`."""
        join = f" LEFT JOIN {self.snapshots.relation} n ON {self.snapshots.holds('e', 'n')}" if self.snapshots else ""
        return f"{relation} e{join}"

    def accepted(self, staged: Table) -> str:
        """A SELECT of the staged rows that take part, be they winners, duplicates or stale."""
        return f"SELECT * FROM {staged} a WHERE {self._d.quote(RANK)} IS NOT NULL AND {self._d.quote(COUNTED)} = 1"

    def new(self, rows: str) -> str:
        """The events of a SELECT of staged rows."""
        return self._select(self._numbered(f"({rows})"), {INFERRED: "0", IS_NEW: "1"})

    def around_rejects(self, staged: Table) -> str:
        """The events of the keys that have a rejected row, among which that row stands out as a delete would."""
        d, fault = self._d, self._d.quote(FAULT)
        key = d.listed(self._plan.key)
        rows = (
            f"SELECT * FROM {staged} a WHERE ({d.quote(RANK)} IS NOT NULL OR {fault} IS NOT NULL) "
            f"AND ({key}) IN (SELECT {key} FROM {staged} WHERE {fault} IS NOT NULL)"
        )
        stands_out = f"CASE WHEN e.{fault} IS NULL THEN e.{d.quote(IS_DELETE)} ELSE 1 END"
        return self._select(self._numbered(f"({rows})"), {INFERRED: "0", IS_DELETE: stands_out})

    def shown(self, rows: str, alone: str | None = None) -> str:
        """The events of a SELECT of versions. Under the condition `alone`, one stands for all its earlier events."""
        given = {IS_DELETE: "0", INFERRED: "0"}
        if alone:
            given[SINCE] = f"CASE WHEN {alone} THEN e.{self._d.quote(names.VALID_FROM)} END"
            given[TIME] = (
                f"CASE WHEN {alone} THEN {self.layout.seen('e')} ELSE e.{self._d.quote(self.layout.clock)} END"
            )
        return self._select(self._numbered(f"({rows})"), given)

    def stored(self, rows: str) -> str:
        """The events of a SELECT with the columns of <table>__superseded."""
        return self._select(self._numbered(f"({rows})"), {})

    def lacking(self, rows: str, among: str, identity: Sequence[str] | None = None) -> str:
        """A SELECT of those `rows` that are not `among` some others. By default a row is known by key and origin."""
        d, plan = self._d, self._plan
        if identity is None:  # a snapshot's events have its capture time in place of their own
            identity = [*plan.key, *(n for n in self.layout.origin if not (self.snapshots and n == names.INGESTED))]
        types = self.layout.superseded
        on = [
            same_key(d, [name], "v", "s")
            if name in plan.key or identity == [name]
            else f"NOT {d.differs(f'v.{d.quote(name)}', f's.{d.quote(name)}', types.get(name, TIMESTAMP))}"
            for name in identity
        ]
        others = f"SELECT DISTINCT {d.listed(identity)}, 1 AS {d.quote(_FOUND)} FROM ({among}) a"
        return (
            f"SELECT s.* FROM ({rows}) s LEFT JOIN ({others}) v ON {' AND '.join(on)} WHERE v.{d.quote(_FOUND)} IS NULL"
        )

    def absences(self, snapshots: Snapshots, events: Table, staged: Table) -> str:
        """After each of the `events` that leaves its key alive, a delete at the next snapshot that lacks the key.

        A snapshot that holds the key as a rejected row does not lack it.
        """
        d, q, key = self._d, self._d.quote, self._plan.key
        captured, number, next_capture, next_number = map(q, (CAPTURED, SNAPSHOT, _NEXT_CAPTURE, _NEXT_SNAPSHOT))
        window = f"OVER (PARTITION BY {d.listed(key)} ORDER BY {self.order()})"
        pairs = (
            f"SELECT {d.listed([*key, CAPTURED, SNAPSHOT, IS_DELETE])}, LEAD({captured}) {window} AS {next_capture}, "
            f"LEAD({number}) {window} AS {next_number} FROM {events} m"
        )
        gaps = (
            f"SELECT * FROM ({pairs}) p WHERE {q(IS_DELETE)} = 0 AND {number} < {snapshots.count} "
            f"AND ({next_number} IS NULL OR {next_number} = 0 OR {next_number} > {number} + 1)"
        )
        # An event of a snapshot that is not numbered has the number 0, so the capture time comes first.
        after = f"n.{captured} > g.{captured} OR (n.{captured} = g.{captured} AND n.{number} > g.{number})"
        before = (
            f"g.{next_capture} IS NULL OR n.{captured} < g.{next_capture} "
            f"OR (n.{captured} = g.{next_capture} AND n.{number} < g.{next_number})"
        )
        rejected = f"SELECT DISTINCT {d.listed([*key, SNAPSHOT])} FROM {staged} r WHERE {q(FAULT)} IS NOT NULL"
        first = (
            f"SELECT {d.listed(key, 'g')}, MIN(n.{number}) AS {number} FROM ({gaps}) g CROSS JOIN {snapshots.each} n "
            f"LEFT JOIN ({rejected}) h ON {same_key(d, key, 'h', 'g')} AND h.{number} = n.{number} "
            f"WHERE n.{q(INTACT)} = 1 AND ({after}) AND ({before}) AND h.{number} IS NULL "
            f"GROUP BY {d.listed([*key, CAPTURED, SNAPSHOT], 'g')}"
        )
        values = {name: d.cast("NULL", type) for name, type in self.layout.superseded.items()}
        values |= {name: f"f.{q(name)}" for name in key} | {IS_DELETE: "1", INFERRED: "1"}
        origin = {names.INGESTED: CAPTURED, names.UPDATED: LOADED, names.SOURCE_FILE: PATH}
        values |= {ours: f"s.{q(theirs)}" for ours, theirs in origin.items()}
        return self.stored(
            f"SELECT {select_list(d, values)} FROM ({first}) f JOIN {snapshots.each} s ON s.{number} = f.{number}"
        )
