"""The events of a history as SELECTs with the same columns: staged rows, stored ones, and absences from snapshots.

In the SQL, `e` is the row that becomes an event, and `n` its snapshot.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.core.types import TIMESTAMP
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import COUNTED, FAULT, INFERRED, IS_DELETE, RANK, SNAPSHOT
from incremental_assets.silver.history.layout import HistoryLayout
from incremental_assets.silver.steps import rank
from incremental_assets.silver.steps.delivered import DeliveredSnapshots
from incremental_assets.silver.steps.snapshots import (
    CAPTURED,
    FRESH,
    INTACT,
    LOADED,
    PATH,
    RowSnapshots,
    Snapshots,
    place_columns,
    precedes,
    qualified,
)
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.sql.expressions import flag, same_key, select_list

TIME = "audit__time"  # from when the event holds
SINCE = "audit__since"  # of the only event that was fetched of its version: when that version began
IS_STAGED = "audit__is_new"  # 1 for an event that this merge has read from Bronze
IS_TRUNCATED = "audit__is_truncated"  # 1 for a delete by a snapshot that is a row. Only the snapshot is stored.
_HAS_NEXT = "audit__has_next"
_ABSENT_FROM = "audit__absent_from"
_FOUND = "audit__found"


@dataclass(frozen=True)
class Events:
    """Builds the SELECTs. The `snapshots` end the versions of the keys that they lack."""

    layout: HistoryLayout
    snapshots: Snapshots | None

    @property
    def _dialect(self) -> Dialect:
        return self.layout.plan.dialect

    @property
    def delivered(self) -> DeliveredSnapshots | None:
        """The snapshots, if they are deliveries. Those number the events."""
        return self.snapshots if isinstance(self.snapshots, DeliveredSnapshots) else None

    @property
    def columns(self) -> list[str]:
        """The columns of an event."""
        of_snapshot = []
        if self.snapshots:
            of_snapshot = [CAPTURED, SNAPSHOT] if self.delivered else [IS_TRUNCATED]
        return [*self.layout.superseded, IS_STAGED, *of_snapshot, TIME, SINCE]

    def order(self) -> str:
        """Return the ORDER BY of a key's events, under the alias `m`. It is the merge's order."""
        quote = self._dialect.quote
        terms = [*rank.version_order(self.layout.plan), quote(IS_STAGED)]
        if self.delivered:
            terms = [quote(CAPTURED), quote(SNAPSHOT), *terms]
        return ", ".join(f"{term} NULLS FIRST" for term in terms)

    # Choosing rows

    def accepted(self, staged: Table) -> str:
        """Return a SELECT of the staged rows that take part, be they winners, duplicates or stale."""
        quote = self._dialect.quote
        return f"SELECT * FROM {staged} a WHERE {quote(RANK)} IS NOT NULL AND {quote(COUNTED)} = 1"

    def not_among(self, rows: str, others: str, identity: Sequence[str] | None = None) -> str:
        """Return a SELECT of the `rows` that are not among some `others`.

        A row is known by the columns of `identity`, and by default by its key and origin.
        """
        dialect = self._dialect
        key = self.layout.plan.key
        if identity is None:
            identity = [*key, *self.layout.origin]
            if self.delivered:  # a snapshot's events have its capture time in place of their own
                identity.remove(names.INGESTED)
        on = []
        for name in identity:
            theirs = f"v.{dialect.quote(name)}"
            ours = f"s.{dialect.quote(name)}"
            if name in key or len(identity) == 1:  # a join needs one plain equality to be fast
                on.append(f"{theirs} = {ours}")
            else:
                on.append(f"NOT {dialect.differs(theirs, ours, self.layout.superseded.get(name, TIMESTAMP))}")
        found = dialect.quote(_FOUND)
        distinct = f"SELECT DISTINCT {dialect.listed(identity)}, 1 AS {found} FROM ({others}) a"
        return f"SELECT s.* FROM ({rows}) s LEFT JOIN ({distinct}) v ON {' AND '.join(on)} WHERE v.{found} IS NULL"

    # Making events of them

    def of_staged(self, rows: str) -> str:
        """Return the events of a SELECT of staged rows."""
        dialect = self._dialect
        inferred = "0"
        if names.DELETED in self.layout.plan.fields:  # the marker of a key that a comparison has found gone
            inferred = flag(f"e.{dialect.quote(names.DELETED)} = {dialect.literal(True)}")
        return self._select(rows, {INFERRED: inferred, IS_STAGED: "1"})

    def of_stored(self, rows: str) -> str:
        """Return the events of a SELECT with the columns of <table>__superseded."""
        return self._select(rows, {})

    def of_versions(self, rows: str, *, alone: str) -> str:
        """Return the events of a SELECT of versions. Under the condition `alone`, one stands for its earlier events."""
        quote = self._dialect.quote
        own_time = self.layout.time("e", f"e.{quote(names.INGESTED)}")
        given = {
            IS_DELETE: "0",
            INFERRED: "0",
            SINCE: f"CASE WHEN {alone} THEN e.{quote(names.VALID_FROM)} END",
            TIME: f"CASE WHEN {alone} THEN {self.layout.seen('e')} ELSE {own_time} END",
        }
        return self._select(rows, given)

    def around_rejects(self, staged: Table) -> str:
        """Return the events of the keys that have a rejected row, among which that row stands out as a delete would."""
        dialect = self._dialect
        fault = dialect.quote(FAULT)
        key = dialect.listed(self.layout.plan.key)
        rows = (
            f"SELECT * FROM {staged} a WHERE ({dialect.quote(RANK)} IS NOT NULL OR {fault} IS NOT NULL) "
            f"AND ({key}) IN (SELECT {key} FROM {staged} WHERE {fault} IS NOT NULL)"
        )
        stands_out = f"CASE WHEN e.{fault} IS NULL THEN e.{dialect.quote(IS_DELETE)} ELSE 1 END"
        return self._select(rows, {INFERRED: "0", IS_DELETE: stands_out})

    def _select(self, rows: str, given: Mapping[str, str]) -> str:
        """Return the events of a SELECT of rows. The columns that are `given` are not taken from those."""
        dialect = self._dialect
        columns = {name: f"e.{dialect.quote(name)}" for name in self.layout.superseded}
        columns[IS_STAGED] = "0"
        relation = f"({rows}) e"
        captured = columns[names.INGESTED]
        if self.delivered:
            relation += f" LEFT JOIN {self.delivered.relation} n ON {self.delivered.holds('e', 'n')}"
            captured = f"COALESCE(n.{dialect.quote(CAPTURED)}, {captured})"
            columns[CAPTURED] = captured
            columns[SNAPSHOT] = f"COALESCE(n.{dialect.quote(SNAPSHOT)}, 0)"
        elif self.snapshots:
            columns[IS_TRUNCATED] = "0"
        values = columns | dict(given)
        is_missed = self.layout.is_missed(
            is_delete=values[IS_DELETE], inferred=values[INFERRED], valid_from=values[self.layout.valid_from]
        )
        columns[TIME] = self.layout.time("e", captured, is_missed=is_missed)
        columns[SINCE] = dialect.cast("NULL", self.layout.valid_from_type)
        columns.update(given)
        return f"SELECT {select_list(dialect, columns)} FROM {relation}"

    # Absences from snapshots

    def with_absences(self, db: Warehouse, selects: Sequence[str], staged: Table) -> str:
        """Return one SELECT of some events, and of the absences from snapshots that follow from them."""
        rows = " UNION ALL ".join(selects)
        if not self.snapshots:
            return rows
        present = db.work("events", rows)
        return f"SELECT * FROM {present} UNION ALL {self._absences(self.snapshots, present, staged)}"

    def _absences(self, snapshots: Snapshots, events: Table, staged: Table) -> str:
        """Return a delete after each of the `events` that leaves its key alive, at the next snapshot that lacks it."""
        dialect = self._dialect
        quote = dialect.quote
        values = {name: dialect.cast("NULL", column_type) for name, column_type in self.layout.superseded.items()}
        values |= {name: f"f.{quote(name)}" for name in self.layout.plan.key}
        values[IS_DELETE] = "1"
        if self.delivered:
            values |= {
                INFERRED: "1",
                names.INGESTED: f"s.{quote(CAPTURED)}",
                names.UPDATED: f"s.{quote(LOADED)}",
                names.SOURCE_FILE: f"s.{quote(PATH)}",
            }
            given = {}
        else:  # the snapshot is a row, and is dated as a delete's would be
            values |= {name: f"s.{quote(name)}" for name in place_columns(self.layout.plan)}
            values |= {INFERRED: "0", FRESH: f"s.{quote(FRESH)}"}
            given = {IS_STAGED: f"e.{quote(FRESH)}", IS_TRUNCATED: "1"}
        absences = (
            f"SELECT {select_list(dialect, values)} FROM ({self._first_absences(snapshots, events, staged)}) f "
            f"JOIN {snapshots.each} s ON s.{quote(SNAPSHOT)} = f.{quote(_ABSENT_FROM)}"
        )
        return self._select(absences, given)

    def _first_absences(self, snapshots: Snapshots, events: Table, staged: Table) -> str:
        """Return a SELECT of the key and of the first snapshot that lacks it, for each gap between its `events`.

        A snapshot that holds the key as a rejected row does not lack it.
        """
        plan = self.layout.plan
        dialect = self._dialect
        quote = dialect.quote
        order = snapshots.order
        number = quote(SNAPSHOT)
        has_next = quote(_HAS_NEXT)
        next_names = {name: f"audit__next_{position}" for position, name in enumerate(order)}
        window = f"OVER (PARTITION BY {dialect.listed(plan.key)} ORDER BY {self.order()})"
        columns = {name: quote(name) for name in (*plan.key_and_scope, *order, IS_DELETE)}
        columns |= {next_names[name]: f"LEAD({quote(name)}) {window}" for name in order}
        columns[_HAS_NEXT] = f"LEAD(1) {window}"
        gaps = f"SELECT * FROM (SELECT {select_list(dialect, columns)} FROM {events} m) p WHERE {quote(IS_DELETE)} = 0"

        place = qualified(dialect, "n", order)
        is_after = precedes(dialect, order, earlier=qualified(dialect, "g", order), later=place)
        is_before = precedes(dialect, order, earlier=place, later=[f"g.{quote(next_names[name])}" for name in order])
        joins = f"JOIN {snapshots.each_in_scope} n ON {snapshots.in_scope('n', 'g')}"
        lacks_key = f"n.{quote(INTACT)} = 1 AND {is_after} AND (g.{has_next} IS NULL OR {is_before})"
        held = snapshots.held if isinstance(snapshots, RowSnapshots) else None
        rejected = f"SELECT * FROM {held}" if held else None
        if self.delivered:
            next_number = quote(next_names[SNAPSHOT])
            gaps += (
                f" AND {number} < {self.delivered.count} "
                f"AND ({has_next} IS NULL OR {next_number} = 0 OR {next_number} > {number} + 1)"
            )
            key_and_number = dialect.listed([*plan.key, SNAPSHOT])
            rejected = f"SELECT DISTINCT {key_and_number} FROM {staged} r WHERE {quote(FAULT)} IS NOT NULL"
        if rejected:
            on = same_key(dialect, plan.key, left="h", right="g")
            joins += f" LEFT JOIN ({rejected}) h ON {on} AND h.{number} = n.{number}"
            lacks_key += f" AND h.{number} IS NULL"
        return (
            f"SELECT {dialect.listed(plan.key, 'g')}, MIN(n.{number}) AS {quote(_ABSENT_FROM)} "
            f"FROM ({gaps}) g {joins} WHERE {lacks_key} GROUP BY {dialect.listed([*plan.key, *order], 'g')}"
        )
