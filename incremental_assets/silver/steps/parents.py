"""The snapshots of a child table: each record of a parent is the whole truth for that parent's children.

A record has its place in the order of rows, as a truncate has. A later merge may bring an older record, so
<table>__parents keeps the places that it would need: each parent's newest, and where that has rejected elements, those
before it, back to one that has none. A history needs them all. A merge reads only those of the parents that it meets.

In the SQL, `s` is a staged row, and `n` a record.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, TEXT, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver import absence
from incremental_assets.silver.columns import FAULT, SNAPSHOT, UNKNOWN_FLAG
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import MergeScope
from incremental_assets.silver.steps.snapshots import (
    CAN_DECIDE,
    CAPTURED,
    FRESH,
    INTACT,
    LOADED,
    RowSnapshots,
    place_columns,
    place_order,
    precedes,
    qualified,
)
from incremental_assets.silver.unnesting import NOT_A_LIST
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

PARENTS = "__parents"
_HAS_REJECTS = "audit__has_rejects"  # 1 if an element of the record is rejected
_IS_STORED = "audit__is_stored"
_IS_READ = "audit__is_read"  # 1 if the merge has staged it
_DECIDES = "audit__decides"  # 1 unless a later record of its parent has no rejected element
_IS_LATE = "audit__is_late"  # 1 if a later record of its parent has been merged before


def stored_columns(plan: Plan) -> Schema:
    """Return what is kept of a record."""
    return place_columns(plan) | {_HAS_REJECTS: INTEGER}


def is_of_record(plan: Plan) -> str:
    """Return the condition that a staged row's record has a parent, a place and a list, whatever its own fault."""
    silver = plan.silver
    fault = plan.dialect.quote(FAULT)
    of_record = ", ".join(map(plan.dialect.literal, [*silver.replace_by, *silver.order_by, UNKNOWN_FLAG, NOT_A_LIST]))
    has_list = f"{plan.dialect.quote(absence.LACKS_LIST)} <> '{absence.KEPT}'"
    return f"({has_list} AND ({fault} IS NULL OR {fault} NOT IN ({of_record})))"


def is_superseded_in_export(plan: Plan) -> str:
    """Return SQL that is 1 for a row whose export has a later record of the same parent."""
    dialect = plan.dialect
    terms = [flag(is_of_record(plan)), *order_terms(plan)]
    newest_first = ", ".join(f"{term} DESC NULLS LAST" for term in terms)
    parent = dialect.listed([SNAPSHOT, *plan.silver.replace_by])
    return flag(f"RANK() OVER (PARTITION BY {parent} ORDER BY {newest_first}) > 1")


def order_terms(plan: Plan) -> list[str]:
    """Return the terms that order a parent's records, from oldest to newest."""
    return [plan.dialect.ordered(plan.dialect.quote(name), kind) for name, kind in place_order(plan).items()]


def _origin(plan: Plan) -> Schema:
    """Return the columns that say which row of Bronze a record is, in the order of delivery."""
    return {name: kind for name, kind in place_order(plan).items() if name not in plan.silver.order_by}


def _same_record(plan: Plan, columns: Iterable[str], *, left: str, right: str) -> str:
    """Return the condition that two aliases agree in some columns of a record, any of which may be NULL."""
    quote = plan.dialect.quote
    types = place_columns(plan)
    differences = [plan.dialect.differs(f"{left}.{quote(n)}", f"{right}.{quote(n)}", types[n]) for n in columns]
    return f"NOT ({' OR '.join(differences)})"


def find_parents(
    db: Warehouse,
    plan: Plan,
    staged: Table,
    *,
    scope: MergeScope,
    withdrawn: str | None,
    stored: str | None = None,
    stored_rejects: Callable[[], str | None] = lambda: None,
) -> ParentRecords:
    """Return the records among the `staged` rows, with those of the same parents in a SELECT of the `stored` ones.

    `withdrawn` is a relation of the loads that no longer count. `stored_rejects` selects those of earlier merges.
    """
    dialect = plan.dialect
    quote = dialect.quote
    number = quote(SNAPSHOT)
    oldest_first = ", ".join(f"{term} NULLS FIRST" for term in order_terms(plan))
    records = _select_records(plan, staged, scope=scope, stored=stored, withdrawn=withdrawn)
    numbered = f"SELECT m.*, ROW_NUMBER() OVER (ORDER BY {oldest_first}) AS {number} FROM ({records}) m"

    def newest_where(condition: str) -> str:
        parent = dialect.listed(plan.snapshot_scope)
        return f"MAX(CASE WHEN {condition} THEN {number} ELSE 0 END) OVER (PARTITION BY {parent})"

    columns = {
        CAPTURED: quote(names.INGESTED),
        LOADED: quote(names.UPDATED),
        CAN_DECIDE: "1",
        INTACT: "1",
        _DECIDES: flag(f"{number} >= {newest_where(f'{quote(_HAS_REJECTS)} = 0')}"),
        _IS_LATE: flag(f"{number} < {newest_where(f'{quote(FRESH)} = 0')}"),
    }
    table = db.work("parents", f"SELECT n.*, {select_list(dialect, columns)} FROM ({numbered}) n")
    has_rejects = quote(_HAS_REJECTS)
    fresh, any_rejects, any_stored_rejects = db.row(
        f"SELECT SUM({quote(FRESH)}), MAX({has_rejects}), MAX({has_rejects} * (1 - {quote(_IS_READ)})) FROM {table}"
    )
    parents = ParentRecords(plan=plan, table=table, fresh=int(fresh or 0))
    if not any_rejects:
        return parents
    return parents.sparing_rejects(db, staged, stored=stored_rejects() if any_stored_rejects else None)


def _select_records(plan: Plan, staged: Table, *, scope: MergeScope, stored: str | None, withdrawn: str | None) -> str:
    """Return a SELECT of each record that counts, once."""
    dialect = plan.dialect
    quote = dialect.quote
    place = dialect.listed(place_columns(plan))
    has_rejects = quote(_HAS_REJECTS)
    is_stored = quote(_IS_STORED)
    loaded = quote(names.UPDATED)

    is_rejected = flag(f"{quote(FAULT)} IS NOT NULL")
    rows = f"SELECT {place}, {is_rejected} AS {has_rejects}, 0 AS {is_stored} FROM {staged} WHERE {is_of_record(plan)}"
    if stored:
        rows += f" UNION ALL SELECT {dialect.listed(stored_columns(plan), 'n')}, 1 FROM ({stored}) n"
        if not scope.full:
            rows += _join_parents(plan, staged, alias="n")
    if withdrawn:
        on = same_key(dialect, [names.SOURCE_FILE, names.UPDATED], left="x", right="r")
        rows = f"SELECT r.* FROM ({rows}) r LEFT JOIN {withdrawn} x ON {on} WHERE x.{loaded} IS NULL"
    columns = {
        _HAS_REJECTS: f"COALESCE(MAX(CASE WHEN {is_stored} = 0 THEN {has_rejects} END), MAX({has_rejects}))",
        FRESH: f"1 - MAX({is_stored})",
        _IS_READ: f"1 - MIN({is_stored})",
    }
    records = f"SELECT {place}, {select_list(dialect, columns)} FROM ({rows}) u GROUP BY {place}"
    if not stored or not scope.full:
        return records

    is_read = f"n.{quote(_IS_READ)} = 1"
    if scope.rebuild:
        return f"SELECT n.* FROM ({records}) n WHERE {is_read}"
    # A record that is read again may have another place, or none. One that Bronze has lost keeps its own.
    origin = _origin(plan)
    on = " AND ".join(
        f"{_never_null(plan, 's', name)} = {_never_null(plan, 'n', name)}" for name in origin if name != names.INGESTED
    )
    origins = f"SELECT DISTINCT {dialect.listed(origin)}, 1 AS {quote(_IS_READ)} FROM {staged}"
    lost = (
        f"SELECT n.* FROM (SELECT * FROM ({records}) n WHERE NOT {is_read}) n LEFT JOIN ({origins}) s ON {on} "
        f"WHERE s.{quote(_IS_READ)} IS NULL"
    )
    return f"SELECT n.* FROM ({records}) n WHERE {is_read} UNION ALL {lost}"


def _never_null(plan: Plan, alias: str, name: str) -> str:
    text = plan.dialect.to_text(plan.dialect.listed([name], alias), plan.delivered[name])
    return f"COALESCE({plan.dialect.cast(text, TEXT)}, '-')"


def _join_parents(plan: Plan, rows: Table, *, alias: str) -> str:
    """Return a join that keeps an alias to the parents which some `rows` have."""
    parent = plan.snapshot_scope
    on = same_key(plan.dialect, parent, left="k", right=alias)
    return f" JOIN (SELECT DISTINCT {plan.dialect.listed(parent)} FROM {rows}) k ON {on}"


@dataclass(frozen=True, kw_only=True)
class ParentRecords(RowSnapshots):
    """The records of the parents that a merge meets."""

    @property
    def newest_decider(self) -> int:
        return 0  # each parent has its own

    @property
    def deciding(self) -> str:
        """A relation of the records that decide any child, or that could once an older record comes."""
        return f"(SELECT * FROM {self.table} n WHERE {self.plan.dialect.quote(_DECIDES)} = 1)"

    def in_reach(self, rows: str) -> str:
        return f"SELECT c.* FROM ({rows}) c{_join_parents(self.plan, self.table, alias='c')}"

    def select_touched(self, versions: str, columns: Iterable[str]) -> str:
        """Return a SELECT of the key of each of some `versions` that a fresh record bears on, with its `columns`."""
        dialect = self.plan.dialect
        quote = dialect.quote
        return (
            f"SELECT {dialect.listed(self.plan.key, 'v')}, {dialect.listed(columns, 'n')} "
            f"FROM ({versions}) v JOIN {self.table} n ON {self.in_scope('n', 'v')} "
            f"WHERE n.{quote(FRESH)} = 1 AND (n.{quote(_IS_LATE)} = 1 OR v.{quote(names.VALID_TO)} IS NULL)"
        )

    def sparing_rejects(self, db: Warehouse, staged: Table, *, stored: str | None) -> ParentRecords:
        """Return these records, such that none decides a key which it holds as a rejected element.

        The rejects are among the `staged` rows, and in a SELECT of the `stored` ones.
        """
        plan = self.plan
        dialect = plan.dialect
        columns = [*plan.key, *_origin(plan)]
        rejects = f"SELECT {dialect.listed(columns)} FROM {staged} WHERE {dialect.quote(FAULT)} IS NOT NULL"
        if stored:
            typed, _ = casts.apply(
                dialect,
                f"({stored})",
                kept=[dialect.quote(name) for name in _origin(plan)],
                casts=plan.values_to_cast(plan.key),
                inputs=plan.raw_identifiers,
            )
            rejects += f" UNION ALL SELECT {dialect.listed(columns)} FROM {typed} c"
        held = db.work(
            "held",
            f"SELECT DISTINCT {dialect.listed(plan.key, 'r')}, n.{dialect.quote(SNAPSHOT)} FROM ({rejects}) r "
            f"JOIN {self.table} n ON {self.in_scope('n', 'r')} "
            f"AND {_same_record(plan, _origin(plan), left='n', right='r')}",
        )
        return replace(self._sparing(db, str(held), rows=()), held=held)

    def select_passed_over(self, db: Warehouse, rejects: Table) -> str:
        """Return a SELECT of the typed rejects whose parent has a later record, with or without the same fault.

        A reject whose order cannot be read goes by its time of delivery.
        """
        plan = self.plan
        dialect = plan.dialect
        origin = _origin(plan)
        is_earlier = self._precedes(self.order, "c", "n")
        if plan.silver.order_by:
            came_earlier = precedes(
                dialect, origin, earlier=qualified(dialect, "c", origin), later=qualified(dialect, "n", origin)
            )
            has_order = " AND ".join(f"c.{dialect.quote(name)} IS NOT NULL" for name in plan.silver.order_by)
            is_earlier = f"CASE WHEN {has_order} THEN {flag(is_earlier)} ELSE {flag(came_earlier)} END = 1"
        return f"SELECT c.* FROM {rejects} c JOIN {self.table} n ON {self.in_scope('n', 'c')} WHERE {is_earlier}"
