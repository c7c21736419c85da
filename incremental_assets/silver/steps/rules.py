"""Holding the typed rows against the table's rules."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from incremental_assets.core.errors import DatabaseError, DeclarationError, RuleFailed, TransientError
from incremental_assets.core.types import TEXT
from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import FAULT, IS_DELETE
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.cast import Typed
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import select_list

REASON = "fails the rule "  # it is stored, followed by the rules' names


def flags(plan: Plan) -> dict[str, str]:
    """By rule, the name of the staged column that is 1 where a row fails it."""
    return {name: f"audit__rule_{position}" for position, name in enumerate(plan.silver.rules)}


def rejecting(silver: Silver) -> dict[str, str]:
    """The rules that keep a row out of Silver, each with its mark in FAULT, which no column's name can equal."""
    return {name: f"rule {name}" for name, rule in silver.rules.items() if rule.on_fail != "warn"}


def warning(silver: Silver) -> list[str]:
    """The rules that let a failing row into Silver."""
    return [name for name, rule in silver.rules.items() if rule.on_fail == "warn"]


def apply(plan: Plan, typed: Typed) -> Typed:
    """The rows with a flag for each rule, and with a fault where one rejects them."""
    if not plan.silver.rules:
        return typed
    d, q, marks = plan.dialect, plan.dialect.quote, flags(plan)
    failing = {mark: _fails(plan.silver, name, _unchecked(plan)) for name, mark in marks.items()}
    judged = d.fence(f"SELECT r.*, {select_list(d, failing)} FROM {d.fence(typed.select)} r")
    columns = {name: q(name) for name in (*typed.columns, *failing)}
    if cases := [
        f"WHEN {q(marks[name])} = 1 THEN {d.literal(fault)}" for name, fault in rejecting(plan.silver).items()
    ]:
        columns[FAULT] = f"CASE {' '.join(cases)} ELSE {q(FAULT)} END"
    return Typed(f"SELECT {select_list(d, columns)} FROM {judged} j", list(columns))


def _unchecked(plan: Plan) -> str:
    return f"{plan.dialect.quote(FAULT)} IS NOT NULL OR {plan.dialect.quote(IS_DELETE)} = 1"


def _fails(silver: Silver, rule: str, unchecked: str = "1 = 0") -> str:
    # The line break ends any comment.
    return f"CASE WHEN {unchecked} THEN 0 WHEN NOT ({silver.rules[rule].check}\n) THEN 1 ELSE 0 END"


def without_rules(plan: Plan) -> Plan:
    """The same plan, to stage rows for `blame`."""
    return replace(plan, silver=plan.silver.model_copy(update={"rules": {}}))


def blame(db: Warehouse, plan: Plan, staged: Table) -> None:
    """Try each rule alone on rows that were staged without any, and raise for the first that the warehouse refuses."""
    for name in plan.silver.rules:
        with _named(name):
            db.row(f"SELECT SUM({_fails(plan.silver, name, _unchecked(plan))}) FROM {staged} r")


def failing_rows(db: Warehouse, silver: Silver, rule: str, table: Table) -> int:
    """How many of Silver's rows fail a rule."""
    with _named(rule):
        return int(db.row(f"SELECT SUM({_fails(silver, rule)}) FROM {table} r")[0] or 0)


@contextmanager
def _named(rule: str) -> Iterator[None]:
    try:
        yield
    except TransientError:
        raise
    except DatabaseError as error:
        raise DeclarationError(
            f"The rule {rule} cannot be evaluated. Nothing was written, and the rows wait in Bronze. Mend its `check` "
            f"so that it gives true, false or NULL for every row. The warehouse said: {error}"
        ) from None


def explain(plan: Plan) -> tuple[dict[str, str], dict[str, str], str]:
    """SQL for the column and the value of a rejected row, by its fault, and for its reason."""
    d, marks, columns, values = plan.dialect, flags(plan), {}, {}
    for name, fault in rejecting(plan.silver).items():
        from incremental_assets.declaration import conditions

        read = conditions.columns_read(plan.silver.rules[name].check, plan.engine, plan.schema)
        texts = [
            d.cast(f"SUBSTR({d.to_text(d.quote(column), plan.schema[column])}, 1, 200)", TEXT) for column in read[:5]
        ]
        columns[fault] = d.literal(", ".join(read[:5]) or name)
        values[fault] = " || ', ' || ".join(f"COALESCE({text}, 'NULL')" for text in texts) or d.cast("NULL", TEXT)
    listed = [
        f"CASE WHEN {d.quote(marks[name])} = 1 THEN {d.literal(f', {name}')} ELSE '' END"
        for name in rejecting(plan.silver)
    ]
    return columns, values, f"{d.literal(REASON)} || SUBSTR({' || '.join(listed)}, 3)"


def among(silver: Silver, reasons: Mapping[str, int]) -> dict[str, int]:
    """By rule, how many rejects name it. `reasons` count them by their reason."""
    named = [(reason.removeprefix(REASON).split(", "), n) for reason, n in reasons.items() if reason.startswith(REASON)]
    counts = {rule: sum(n for rules, n in named if rule in rules) for rule in rejecting(silver)}
    return {rule: count for rule, count in counts.items() if count}


def check_fatal(plan: Plan, reasons: Mapping[str, int]) -> None:
    """Raise if any of a merge's open rejects has failed a rule that stops it."""
    fatal = {name: n for name, n in among(plan.silver, reasons).items() if plan.silver.rules[name].on_fail == "fail"}
    if fatal:
        found = " and ".join(f"{count} rows fail the rule {name}" for name, count in fatal.items())
        raise RuleFailed(
            f"{found}. Nothing was written to {plan.table.label}, and the rows wait in Bronze. Have them sent again "
            "correctly, mend the rule, or set its `on_fail` to reject, which sets them apart.",
            fatal,
        )


def fatal_in(error: str | None) -> dict[str, int]:
    """What `check_fatal` has counted, if that is what an error says."""
    return {rule: int(count) for count, rule in re.findall(r"(\d+) rows fail the rule (\w+)", error or "")}
