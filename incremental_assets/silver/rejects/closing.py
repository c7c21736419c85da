"""Finding which rejects are still open: those that no newer good version of their key has made moot.

`candidates` selects the rejects that were open or are new, and `judge` holds them against the `Evidence`. While a table
has no open reject, and a merge rejects no row, this costs no statement. Each reject meets at most a few versions of its
key, so that the cost grows only as the rows do.

In the SQL, `c` is a candidate, and `g` a good row of its key.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.types import TEXT
from incremental_assets.engines import Warehouse
from incremental_assets.silver import absence
from incremental_assets.silver.columns import FAULT, IS_DELETE, OUTRANKED, RANK, TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.rejects.new import ADDED_COLUMNS, REJECT_ID, sample_rejects
from incremental_assets.silver.rejects.stored import CLOSED_BY, CLOSURE, EVERY_ROW, StoredRejects
from incremental_assets.silver.steps.cast import fast_columns
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

IS_NEW = "audit__is_new"  # 1 for a reject that this merge inserts
_AGE = "audit__age"  # 1 for the newest of a key's rows
_LOCATED = 3  # rejects that a message names
# The stored values of CLOSED_BY
_SUPERSEDED = "a newer version"
_DISMISSED = "dismiss_rejects"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What may close a reject."""

    staged: Table | None  # the rows that the merge has read
    stored_versions: Sequence[str]  # SELECTs of Silver's rows and of its tombstones
    snapshots: Snapshots | None
    rejudged: StoredRejects | None  # the table, if the merge judges rows of it again. That must not reopen them.
    dismiss: bool  # the user closes all the stored ones
    now: datetime


@dataclass(frozen=True, kw_only=True)
class Verdicts:
    """The rejects that were open or are new. In `table`, those that are closed after this merge have a CLOSURE."""

    table: Table
    closed_by: str  # what closes the stored ones
    now: datetime
    open_new: Counter[str]  # by reason
    open_stored: Counter[str]
    closed_stored: int


@dataclass(frozen=True)
class OpenRejects:
    """The rejects that are open once a merge has committed."""

    by_reason: Counter[str]
    verdicts: Verdicts | None = None  # None if the merge had no reject to judge


def candidates(plan: Plan, *, stored: StoredRejects | None, rejudged: str | None, new: Table | None) -> str | None:
    """Return a SELECT of the `new` rejects and of the open `stored` ones, or None if there can be none.

    `rejudged` is the condition of the stored rows that the merge takes out.
    """
    selects = []
    if stored and stored.fields and rejudged != EVERY_ROW:
        still_stored = stored.select(f"{stored.is_open} AND NOT ({rejudged or '1 = 0'})")
        selects.append(_as_candidates(plan, f"({still_stored})", is_new=False))
    if new:
        selects.append(_as_candidates(plan, new, is_new=True))
    return " UNION ALL ".join(selects) or None


def _as_candidates(plan: Plan, rejects: Table | str, *, is_new: bool) -> str:
    quote = plan.dialect.quote
    columns = {plan.raw(name): f"r.{quote(name)}" for name in plan.fields}
    columns |= {name: f"r.{quote(name)}" for name in ADDED_COLUMNS}
    columns[IS_NEW] = "1" if is_new else "0"
    return f"SELECT {select_list(plan.dialect, columns)} FROM {rejects} r"


def judge(db: Warehouse, plan: Plan, rejects: str, *, evidence: Evidence, irregular: Sequence[str]) -> Verdicts:
    """Find which of a SELECT of `candidates` are open. The `irregular` columns need the whole cast."""
    dialect = plan.dialect
    kept = [*ADDED_COLUMNS, *TIMESTAMPS, *plan.position, IS_NEW]
    key_and_order = plan.values_to_cast([*plan.key_and_scope, *plan.order_by])
    if _has_patches(plan):
        rejects = f"SELECT r.*, {absence.lacks(plan)} AS {dialect.quote(absence.LACKS)} FROM ({rejects}) r"
        kept.append(absence.LACKS)
    typed, _ = casts.apply(
        dialect,
        f"({rejects})",
        kept=[dialect.quote(name) for name in kept],
        casts=key_and_order,
        fast=fast_columns(plan, irregular),
        inputs=plan.raw_identifiers,
    )
    typed_rejects = db.work("open", f"SELECT {dialect.listed([*kept, *key_and_order])} FROM {typed} c")
    table = db.work("verdicts", _with_closure(db, plan, typed_rejects, columns=kept, evidence=evidence))

    open_new: Counter[str] = Counter()
    open_stored: Counter[str] = Counter()
    closed_stored = 0
    group = dialect.listed([IS_NEW, names.REASON])
    counts = db.rows(f"SELECT {group}, COUNT(*), COUNT({dialect.quote(CLOSED_BY)}) FROM {table} GROUP BY {group}")
    for is_new, reason, rows, closed in counts:
        still_open = open_new if is_new else open_stored
        if rows > closed:
            still_open[reason] = int(rows - closed)
        if not is_new:
            closed_stored += int(closed)
    return Verdicts(
        table=table,
        closed_by=_DISMISSED if evidence.dismiss else _SUPERSEDED,
        now=evidence.now,
        open_new=open_new,
        open_stored=open_stored,
        closed_stored=closed_stored,
    )


def find_new(db: Warehouse, plan: Plan, verdicts: Verdicts, reasons: Sequence[str]) -> str:
    """Return where the first few new open rejects of some reasons are, without any of their values."""
    dialect = plan.dialect
    quote = dialect.quote
    is_wanted = f"{quote(names.REASON)} IN ({', '.join(map(dialect.literal, reasons))})"
    rejects = f"{verdicts.table} WHERE {quote(IS_NEW)} = 1 AND {quote(CLOSED_BY)} IS NULL AND {is_wanted}"
    samples = sample_rejects(db, rejects, position=plan.position, limit=_LOCATED)
    origins = "; ".join(dict.fromkeys(reject.origin for reject in samples))
    if names.SOURCE_FILE in plan.position:
        return origins
    return f"{origins} (Bronze's {' and '.join([names.UPDATED, *plan.position])})"


def _with_closure(db: Warehouse, plan: Plan, rejects: Table, *, columns: Sequence[str], evidence: Evidence) -> str:
    """Return a SELECT of some `columns` of the rejects, and of their CLOSURE."""
    dialect = plan.dialect
    quote = dialect.quote
    reject_id = quote(REJECT_ID)
    moot = [_outdated(plan, rejects, versions) for versions in _good_versions(plan, rejects, evidence)]
    if evidence.staged and _has_patches(plan):
        good_rows = f"SELECT * FROM {evidence.staged} s WHERE {quote(RANK)} IS NOT NULL"
        moot.append(f"{_outdated(plan, rejects, good_rows)} AND {_supplies_as_much(plan)}")
    if evidence.snapshots:
        moot.append(f"SELECT {reject_id} FROM ({evidence.snapshots.select_passed_over(db, rejects)}) o")
    is_moot = "1 = 0"
    relation = f"{rejects} c"
    if moot:  # a join, since PostgreSQL and Oracle may run an IN in a select list once for each row
        is_moot = f"m.{reject_id} IS NOT NULL"
        distinct = f"SELECT DISTINCT {reject_id} FROM ({' UNION ALL '.join(moot)}) u"
        relation += f" LEFT JOIN ({distinct}) m ON m.{reject_id} = c.{reject_id}"
    closed_by = f"CASE WHEN {is_moot} THEN {dialect.literal(_SUPERSEDED)} END"
    if evidence.dismiss:
        closed_by = f"CASE WHEN c.{quote(IS_NEW)} = 0 THEN {dialect.literal(_DISMISSED)} ELSE {closed_by} END"
    judged = (
        f"SELECT {dialect.listed(columns, 'c')}, {dialect.cast(closed_by, TEXT)} AS {quote(CLOSED_BY)} FROM {relation}"
    )

    closure = {
        names.CLOSED: f"CASE WHEN j.{quote(CLOSED_BY)} IS NOT NULL THEN {dialect.literal(evidence.now)} END",
        CLOSED_BY: f"j.{quote(CLOSED_BY)}",
    }
    join = ""
    if evidence.rejudged:
        closure = {
            name: f"COALESCE(CASE WHEN j.{quote(IS_NEW)} = 1 THEN k.{quote(name)} END, {sql})"
            for name, sql in closure.items()
        }
        join = f" LEFT JOIN ({_earlier_closures(plan, evidence.rejudged, evidence)}) k ON k.{reject_id} = j.{reject_id}"
    return f"SELECT {dialect.listed(columns, 'j')}, {select_list(dialect, closure)} FROM ({judged}) j{join}"


def _has_patches(plan: Plan) -> bool:
    return plan.silver.when_absent == "keep" and bool(absence.open_columns(plan))


def _supplies_as_much(plan: Plan) -> str:
    """Return the condition that a good row supplies every column that a rejected patch does, and so can replace it."""
    good_keeps = absence.marked(plan, absence.KEPT, "g")
    reject_keeps = absence.marked(plan, absence.KEPT, "c")
    each = " AND ".join(f"({reject_keeps[name]} OR NOT ({good_keeps[name]}))" for name in good_keeps)
    return f"(g.{plan.dialect.quote(IS_DELETE)} = 1 OR ({each}))"


def _earlier_closures(plan: Plan, stored: StoredRejects, evidence: Evidence) -> str:
    """Return a SELECT of the CLOSURE that each REJECT_ID had before its row was judged again."""
    dialect = plan.dialect
    reject_id = dialect.quote(REJECT_ID)
    closure = {name: f"MAX(r.{dialect.quote(name)})" for name in CLOSURE}
    if evidence.dismiss:
        closure[names.CLOSED] = f"COALESCE({closure[names.CLOSED]}, {dialect.literal(evidence.now)})"
        closure[CLOSED_BY] = f"COALESCE({closure[CLOSED_BY]}, {dialect.literal(_DISMISSED)})"
    return f"SELECT {reject_id}, {select_list(dialect, closure)} FROM ({stored.select()}) r GROUP BY {reject_id}"


def _good_versions(plan: Plan, rejects: Table, evidence: Evidence) -> list[str]:
    """Return SELECTs of good rows and deletes, with the key, the order and a position. None has a key twice."""
    dialect = plan.dialect
    versions = []
    if evidence.staged and not _has_patches(plan):
        versions.append(f"SELECT * FROM {evidence.staged} s WHERE {dialect.quote(RANK)} = 1")
        if plan.order_by:
            versions.append(_last_delivered(plan, rejects, evidence.staged))
    no_position = [f"{dialect.cast('NULL', plan.delivered[name])} AS {dialect.quote(name)}" for name in plan.position]
    versions += [f"SELECT {', '.join(['t.*', *no_position])} FROM ({rows}) t" for rows in evidence.stored_versions]
    return versions


def _last_delivered(plan: Plan, rejects: Table, staged: Table) -> str:
    """Return a SELECT of the good row of each rejected key that came last, whatever its `order_by`."""
    dialect = plan.dialect
    quote = dialect.quote
    delivery = [dialect.ordered(f"s.{quote(name)}", plan.delivered[name]) for name in (*TIMESTAMPS, *plan.position)]
    last_first = ", ".join(f"{term} DESC NULLS LAST" for term in delivery)
    numbered = (
        f"SELECT {dialect.listed([*plan.key, *plan.order, *plan.position], 's')}, "
        f"ROW_NUMBER() OVER (PARTITION BY {dialect.listed(plan.key, 's')} ORDER BY {last_first}) AS {quote(_AGE)} "
        f"FROM {staged} s JOIN (SELECT DISTINCT {dialect.listed(plan.key)} FROM {rejects}) k "
        f"ON {same_key(dialect, plan.key, left='k', right='s')} WHERE s.{quote(RANK)} IS NOT NULL"
    )
    return f"SELECT * FROM ({numbered}) d WHERE {quote(_AGE)} = 1"


def _outdated(plan: Plan, rejects: Table, versions: str) -> str:
    """Return a SELECT of the rejects that one of some `versions` comes after, or whose own row is among those."""
    dialect = plan.dialect
    quote = dialect.quote
    # A reject whose order cannot be read, or is what a rule faults, goes by its time of delivery.
    blamed = f"', ' || c.{quote(FAULT)} || ','"
    has_order = " AND ".join(
        f"c.{quote(name)} IS NOT NULL AND {blamed} NOT LIKE {dialect.literal(f'%, {name},%')}" for name in plan.order_by
    )
    cases = []
    for name, column_type in plan.order.items():
        good = f"g.{quote(name)}"
        bad = f"c.{quote(name)}"
        decides = dialect.differs(good, bad, column_type)
        if name in plan.order_by:
            decides += f" AND {has_order}"
        is_newer = f"{dialect.ordered(good, column_type)} > {dialect.ordered(bad, column_type)}"
        cases.append(f"WHEN {decides} THEN {flag(is_newer)}")

    cases.append(f"WHEN c.{quote(OUTRANKED)} = 1 THEN 1")
    is_own_row = "0"
    if names.ROW_NUMBER in plan.position:
        is_own_row = "1"
        for name in plan.position:
            good = f"g.{quote(name)}"
            bad = f"c.{quote(name)}"
            column_type = plan.delivered[name]
            is_later = f"{dialect.ordered(good, column_type)} > {dialect.ordered(bad, column_type)}"
            cases.append(f"WHEN {dialect.differs(good, bad, column_type)} THEN {flag(is_later)}")
    return (
        f"SELECT c.{quote(REJECT_ID)} FROM {rejects} c "
        f"JOIN ({versions}) g ON {same_key(dialect, plan.key, left='g', right='c')} "
        f"WHERE CASE {' '.join(cases)} ELSE {is_own_row} END = 1"
    )
