"""Patches: making whole rows of the staged records that leave some columns as they were.

Each such column takes the value of the newest record that supplied it since the key's last delete. That record is
among the staged ones, or else Silver's row has its value. But Silver does not say which record a value is from. So
where a record comes late, all of its key's records are read from Bronze again, and `retention` keeps the ones needed.
The later steps see only whole rows. `silver.absence` explains the marks that say what a record lacks.

In the SQL, `s` is a staged row, `t` Silver's row, `g` the key's tombstone and `z` a truncate.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import Schema
from incremental_assets.core.wording import count
from incremental_assets.silver import absence
from incremental_assets.silver.columns import COUNTED, IS_DELETE, OUTRANKED, RANK, REPLAYED, SNAPSHOT, TIMESTAMPS
from incremental_assets.silver.context import MergeContext
from incremental_assets.silver.outputs.history import HistoryOutput
from incremental_assets.silver.outputs.tombstones import TombstonesOutput
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps import rank, read, rules
from incremental_assets.silver.steps.snapshots import FRESH, precedes, qualified
from incremental_assets.silver.steps.stage import RowsToStage, StagedRows, cast_and_rank
from incremental_assets.silver.steps.truncates import Truncates
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_as, select_list

_LAST_TRUNCATE = "audit__last_truncate"  # the number of the newest truncate before a row


@dataclass(frozen=True, kw_only=True)
class Patched:
    """The staged rows, made whole."""

    staged: StagedRows
    has_patches: bool  # some record of this merge or an earlier one has left a column as it was
    reread: bool = False  # the rows include some that were merged before, for the keys that got a late one


def apply(context: MergeContext, staged: StagedRows, truncates: Truncates | None) -> Patched:
    """Fill in the columns that the staged records leave as they were. Raises if an absent field's meaning is open."""
    plan = context.plan
    # Under `keep`, any record becomes a patch once Bronze gains a column.
    had_patches = context.details.has_patches or plan.silver.when_absent == "keep"
    if not absence.open_columns(plan) or not (staged.counts.incomplete or had_patches):
        return Patched(staged=staged, has_patches=had_patches)
    current = None if context.change.rekeys else context.current
    kept: list[str] = []
    unsettled: list[str] = []
    if staged.counts.incomplete:
        kept, unsettled = _lacking_columns(context, staged.table)
    if kept and plan.unnesting:  # a new child has no earlier row to take the value from
        raise DeclarationError(
            f"Some records have Debezium's unavailable value for {', '.join(kept)}, which cannot be kept under "
            f"`unnest`. Nothing was written to {plan.table.label}. Remove that from `columns`, and join the parent."
        )
    has_patches = had_patches or bool(kept)

    reread = False
    if has_patches and current and not context.scope.full:
        late_keys = context.db.work("late", _late_keys(context, staged.table, current=current, truncates=truncates))
        reread = context.db.count(late_keys) > 0
        if reread:
            staged = _with_all_records(context, staged, late_keys)
            kept, _ = _lacking_columns(context, staged.table)

    if kept:
        base = None if context.scope.full else current
        select = _filled(plan, staged, kept, current=base, truncates=truncates)
        staged = replace(staged, table=context.db.work("patched", select))
        if current and (reread or context.scope.full):
            _check_suppliers_left(context, staged.table, kept, current=current)
        staged = _with_rules_checked(context, staged)
    if unsettled:
        _check_nothing_erased(context, staged.table, unsettled, current=current)
    return Patched(staged=staged, has_patches=has_patches, reread=reread)


def _is_before(plan: Plan, earlier: str, later: str, *, order: Schema | None = None) -> str:
    """Return the condition that the row under one alias comes strictly before that under another."""
    dialect = plan.dialect
    order = order or plan.order
    return precedes(dialect, order, earlier=qualified(dialect, earlier, order), later=qualified(dialect, later, order))


def _is_live(plan: Plan) -> str:
    """Return the condition that the staged row `s` takes part, and is no delete."""
    return f"s.{plan.dialect.quote(RANK)} IS NOT NULL AND s.{plan.dialect.quote(IS_DELETE)} = 0"


def _count_each(context: MergeContext, relation: str, conditions: Mapping[str, str]) -> dict[str, int]:
    """Return how many rows of a relation meet each of some named conditions, for those that any row meets."""
    sums = ", ".join(f"SUM({flag(condition)})" for condition in conditions.values())
    counts = context.db.row(f"SELECT {sums} FROM {relation}")
    return {name: int(rows) for name, rows in zip(conditions, counts, strict=True) if rows}


def _lacking_columns(context: MergeContext, staged: Table) -> tuple[list[str], list[str]]:
    """Return the columns that some staged row keeps, and those that some lacks with no setting for that."""
    plan = context.plan
    conditions: dict[str, str] = {}
    for mark in (absence.KEPT, absence.UNSETTLED):
        conditions |= {mark + name: condition for name, condition in absence.marked(plan, mark, "s").items()}
    found = _count_each(context, f"{staged} s WHERE {_is_live(plan)}", conditions)
    columns = absence.open_columns(plan)
    kept = [name for name in columns if absence.KEPT + name in found]
    unsettled = [name for name in columns if absence.UNSETTLED + name in found]
    return kept, unsettled


# Late records


def _late_keys(context: MergeContext, staged: Table, *, current: str, truncates: Truncates | None) -> str:
    """Return a SELECT of the keys for which something that was merged before is not older than all that is staged."""
    plan = context.plan
    dialect = plan.dialect
    quote = dialect.quote
    joins = ""
    reasons = []
    for alias, stored in (("t", current), ("g", context.output(TombstonesOutput).stored())):
        if stored:
            joins += f" LEFT JOIN ({stored}) {alias} ON {same_key(dialect, plan.key, left=alias, right='s')}"
            reasons.append(f"({alias}.{quote(plan.key[0])} IS NOT NULL AND NOT ({_is_before(plan, alias, 's')}))")
    if truncates and truncates.count > truncates.fresh:
        newest = f"SELECT MAX({quote(SNAPSHOT)}) FROM {truncates.table} x WHERE {quote(FRESH)} = 0"
        joins += f" CROSS JOIN (SELECT * FROM {truncates.table} y WHERE {quote(SNAPSHOT)} = ({newest})) z"
        reasons.append(f"NOT ({_is_before(plan, 'z', 's')})")
    select = (
        f"SELECT DISTINCT {dialect.listed(plan.key, 's')} FROM {staged} s{joins} "
        f"WHERE s.{quote(RANK)} IS NOT NULL AND s.{quote(COUNTED)} = 1 AND ({' OR '.join(reasons)})"
    )
    if not truncates or not truncates.any_fresh:
        return select
    # The versions after a late truncate may have values from before it.
    versions = current
    history = context.output(HistoryOutput)
    if history.wanted and history.fields:
        versions = select_as(dialect, history.table, fields=history.fields, schema=plan.version)
    return (
        f"{select} UNION SELECT {dialect.listed(plan.key, 't')} FROM ({versions}) t CROSS JOIN {truncates.table} z "
        f"WHERE z.{quote(FRESH)} = 1 AND NOT ({_is_before(plan, 't', 'z')})"
    )


def _with_all_records(context: MergeContext, staged: StagedRows, keys: Table) -> StagedRows:
    """Return the staged rows together with the other good records that Bronze has of some keys, ranked anew."""
    plan = context.plan
    dialect = plan.dialect
    quote = dialect.quote
    carried = read.carried_columns(context.progress)
    rows = RowsToStage(
        select=_records_of(context, keys), snapshots=None, withdrawn=read.withdrawn_loads(context.run.store, plan)
    )
    records = cast_and_rank(context.run, plan, rows, irregular=staged.irregular).table

    # A replay has also staged its rejects' neighbours, which come again with the records.
    own = (
        f"SELECT {dialect.listed([*staged.columns, RANK], 's')} FROM {staged.table} s "
        f"LEFT JOIN {keys} k ON {same_key(dialect, plan.key, left='k', right='s')} "
        f"WHERE s.{quote(COUNTED)} = 1 OR k.{quote(plan.key[0])} IS NULL"
    )
    is_same = [same_key(dialect, plan.key, left="s", right="r"), f"s.{quote(COUNTED)} = 1"]
    for name in (*TIMESTAMPS, *plan.position):
        is_same.append(f"NOT {dialect.differs(f's.{quote(name)}', f'r.{quote(name)}', plan.delivered[name])}")
    columns = {name: f"r.{quote(name)}" for name in (*staged.columns, RANK)}
    columns |= {name: "0" if name in (OUTRANKED, REPLAYED) else "NULL" for name in carried}
    others = (
        f"SELECT {select_list(dialect, columns)} FROM {records} r LEFT JOIN {staged.table} s "
        f"ON {' AND '.join(is_same)} WHERE r.{quote(RANK)} IS NOT NULL AND s.{quote(COUNTED)} IS NULL"
    )
    together = context.db.work("together", f"{own} UNION ALL {others}")
    table = context.db.work("reranked", rank.rank_repeats(plan, together, columns=staged.columns, keys=keys))
    # Each key counts once, as its winner does. The records that were only read again do not count.
    winners = context.db.count(f"{table} WHERE {quote(RANK)} = 1 AND {quote(COUNTED)} = 1")
    return replace(staged, table=table, counts=replace(staged.counts, winners=winners))


def _records_of(context: MergeContext, keys: Table) -> str:
    """Return a SELECT of Bronze's rows that have some keys. Only the key is cast to find them."""
    plan = context.plan
    dialect = plan.dialect
    selects = [
        plan.select_input(each, f"WHERE {progress.visible}", {COUNTED: "1"})
        for each, progress in zip(plan.inputs, context.progress.by_input, strict=True)
    ]
    columns = [*map(plan.raw, plan.fields), COUNTED]
    with_key, _ = casts.apply(
        dialect,
        f"({' UNION ALL '.join(selects)})",
        kept=[dialect.quote(name) for name in columns],
        casts=plan.values_to_cast(plan.key),
        inputs=plan.raw_identifiers,
    )
    on = same_key(dialect, plan.key, left="k", right="r")
    records = context.db.work(
        "records", f"SELECT {dialect.listed(columns, 'r')} FROM {with_key} r JOIN {keys} k ON {on}"
    )
    return f"SELECT * FROM {records}"


# Filling


def _filled(
    plan: Plan, staged: StagedRows, kept: Sequence[str], *, current: str | None, truncates: Truncates | None
) -> str:
    """Return a SELECT of the staged rows with values in the `kept` columns. Without a supplier, a row keeps its own.

    A supplier is found by its rank and then joined, since not every engine's windows skip NULLs or carry a LOB.
    """
    dialect = plan.dialect
    quote = dialect.quote
    rank_column = quote(RANK)
    keeps = absence.marked(plan, absence.KEPT, "s")
    rows = f"SELECT * FROM {staged.table}"
    life = list(plan.key)
    if truncates:
        rows = _with_last_truncate(plan, staged.table, truncates)
        life.append(_LAST_TRUNCATE)
    window = (
        f"PARTITION BY {dialect.listed(life, 's')} ORDER BY s.{rank_column} DESC NULLS LAST "
        "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
    )
    # A delete supplies every column, with nothing.
    supplier = {name: f"audit__supplier_{number}" for number, name in enumerate(kept)}
    ranks = {
        supplier[name]: f"MIN(CASE WHEN {keeps[name]} AND {_is_live(plan)} THEN NULL ELSE s.{rank_column} END) "
        f"OVER ({window})"
        for name in kept
    }

    joins = ""
    has_base = ""
    if current:
        joins += f" LEFT JOIN ({current}) t ON {same_key(dialect, plan.key, left='t', right='s')}"
        has_base = f"t.{quote(plan.key[0])} IS NOT NULL AND {_is_before(plan, 't', 's')}"
        if truncates:
            joins += f" LEFT JOIN {truncates.table} z ON z.{quote(SNAPSHOT)} = s.{quote(_LAST_TRUNCATE)}"
            has_base += f" AND (z.{quote(SNAPSHOT)} IS NULL OR NOT ({_is_before(plan, 't', 'z')}))"
    columns = {name: f"s.{quote(name)}" for name in (*staged.columns, RANK)}
    for number, name in enumerate(kept):
        column = quote(name)
        its_rank = f"s.{quote(supplier[name])}"
        alias = f"p{number}"
        joins += (
            f" LEFT JOIN (SELECT {dialect.listed([*plan.key, RANK, name])} FROM {staged.table} "
            f"WHERE {rank_column} > 1 AND {quote(IS_DELETE)} = 0) {alias} "
            f"ON {same_key(dialect, plan.key, left=alias, right='s')} AND {alias}.{rank_column} = {its_rank}"
        )
        cases = f"WHEN {alias}.{rank_column} IS NOT NULL THEN {alias}.{column}"
        if has_base:
            cases += f" WHEN {its_rank} IS NULL AND {has_base} THEN t.{column}"
        columns[name] = f"CASE WHEN s.{rank_column} IS NULL THEN s.{column} {cases} ELSE s.{column} END"
    with_suppliers = f"SELECT s.*, {select_list(dialect, ranks)} FROM ({rows}) s"
    return f"SELECT {select_list(dialect, columns)} FROM ({with_suppliers}) s{joins}"


def _with_last_truncate(plan: Plan, staged: Table, truncates: Truncates) -> str:
    """Return a SELECT of the staged rows with _LAST_TRUNCATE."""
    dialect = plan.dialect
    row = [*plan.key, RANK]
    last = dialect.quote(_LAST_TRUNCATE)
    after = (
        f"SELECT {dialect.listed(row, 's')}, MAX(z.{dialect.quote(SNAPSHOT)}) AS {last} "
        f"FROM {staged} s CROSS JOIN {truncates.table} z WHERE {_is_before(plan, 'z', 's', order=truncates.order)} "
        f"GROUP BY {dialect.listed(row, 's')}"
    )
    return (
        f"SELECT r.*, a.{last} FROM {staged} r LEFT JOIN ({after}) a ON {same_key(dialect, row, left='a', right='r')}"
    )


# Stops


def _check_suppliers_left(context: MergeContext, patched: Table, kept: Sequence[str], *, current: str) -> None:
    """Stop if a value of Silver's would go, where the record that supplied it may only be missing from Bronze."""
    plan = context.plan
    quote = plan.dialect.quote
    if not context.change.adopted and all(short.purged for short in context.losses.short_loads):
        return
    keeps = absence.marked(plan, absence.KEPT, "s")
    loses = [f"({keeps[name]} AND s.{quote(name)} IS NULL AND t.{quote(name)} IS NOT NULL)" for name in kept]
    rows = context.db.count(
        f"{patched} s JOIN ({current}) t ON {same_key(plan.dialect, plan.key, left='t', right='s')} "
        f"WHERE s.{quote(RANK)} = 1 AND {_is_live(plan)} AND ({' OR '.join(loses)})"
    )
    if rows:
        context.run.stop(
            "patched from missing rows",
            f"{count(rows, 'row')} of {plan.table.label} would lose values that their patches kept, and Bronze does "
            "not hold all the records that the table was built from. Nothing was written. A backfill loads again the "
            "rows of the files that are still in the folder. To go ahead without them, run with `confirm: true`.",
            size=rows,
        )


def _with_rules_checked(context: MergeContext, staged: StagedRows) -> StagedRows:
    """Hold the rows that patches make against the rules that the patches alone could not answer.

    No one record is at fault for such a row, so a rule that would reject it stops the merge.
    """
    plan = context.plan
    quote = plan.dialect.quote
    conditions = rules.failing_once_patched(plan)
    if not conditions:
        return staged
    winners = f"{staged.table} s WHERE s.{quote(RANK)} = 1 AND s.{quote(COUNTED)} = 1 AND {_is_live(plan)}"
    failing = rules.evaluated(", ".join(conditions), lambda: _count_each(context, winners, conditions))
    failures = dict(staged.counts.rule_failures)
    for rule, rows in failing.items():
        failures[rule] = failures.get(rule, 0) + rows
        if rule in rules.rejecting_rules(plan.silver):
            context.run.stop(
                f"patched rows fail {rule}",
                f"With the values that their patches keep, {count(rows, 'row')} of {plan.table.label} would fail the "
                f"rule {rule}. Nothing was written, and the rows wait in Bronze. Have those keys sent again "
                "correctly, or set the rule's `on_fail` to warn. To take the rows as they are, run with `confirm: "
                "true`.",
                size=rows,
            )
    return replace(staged, counts=replace(staged.counts, rule_failures=failures))


def _check_nothing_erased(
    context: MergeContext, staged: Table, unsettled: Sequence[str], *, current: str | None
) -> None:
    """Raise if a record lacks a column in which its key's version before it, `p` or `t`, has a value."""
    plan = context.plan
    dialect = plan.dialect
    quote = dialect.quote
    joins = (
        f"LEFT JOIN {staged} p ON {same_key(dialect, plan.key, left='p', right='s')} "
        f"AND p.{quote(RANK)} = s.{quote(RANK)} + 1"
    )
    if current:
        joins += (
            f" LEFT JOIN ({current}) t ON {same_key(dialect, plan.key, left='t', right='s')} "
            f"AND {_is_before(plan, 't', 's')}"
        )
    lacks = absence.marked(plan, absence.UNSETTLED, "s")
    erases = {}
    for name in unsettled:
        had_value = f"(p.{quote(IS_DELETE)} = 0 AND p.{quote(name)} IS NOT NULL)"
        if current:
            follows_silver = f"p.{quote(RANK)} IS NULL OR {_is_before(plan, 'p', 't')}"
            had_value += f" OR (t.{quote(name)} IS NOT NULL AND ({follows_silver}))"
        erases[name] = f"{lacks[name]} AND ({had_value})"
    erased = _count_each(context, f"{staged} s {joins} WHERE {_is_live(plan)} AND s.{quote(COUNTED)} = 1", erases)
    if not erased:
        return
    found = ", ".join(f"{rows} lack {name}" for name, rows in erased.items())
    if_patches = "" if plan.from_snapshots else "`when_absent: keep` if such a record is a patch, or "
    raise DeclarationError(
        f"Some records lack a field in which their key has a value ({found}), which would erase it from "
        f"{plan.table.label}. Nothing was written, and the rows wait in Bronze. Set {if_patches}`when_absent: clear` "
        "if an absent field means NULL. If the field was renamed, add its new name to `source_column`."
    )
