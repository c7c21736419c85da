"""Holding rows against the table's rules, and saying which rules a rejected row fails."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from incremental_assets.core.errors import DatabaseError, DeclarationError, RuleFailed, TransientError
from incremental_assets.core.types import TEXT
from incremental_assets.core.wording import count
from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver import absence
from incremental_assets.silver.columns import FAULT, IS_DELETE
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.cast import TypedRows
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import select_list

T = TypeVar("T")

_REASON = "fails the rule "  # a reject's stored reason, which the rules' names follow
_SHOWN_COLUMNS = 5  # of those that a rule reads
_VALUE_LENGTH = 200


def flag_columns(plan: Plan) -> dict[str, str]:
    """Return, by rule, the name of the staged column that is 1 where a row fails it."""
    return {name: f"audit__rule_{position}" for position, name in enumerate(plan.silver.rules)}


def rejecting_rules(silver: Silver) -> dict[str, str]:
    """Return the rules that keep a row out of Silver, each with its mark in FAULT, which no column's name can equal."""
    return {name: f"rule {name}" for name, rule in silver.rules.items() if rule.on_fail != "warn"}


def warning_rules(silver: Silver) -> list[str]:
    """Return the rules that let a failing row into Silver."""
    return [name for name, rule in silver.rules.items() if rule.on_fail == "warn"]


# Evaluating them


def apply(plan: Plan, typed: TypedRows) -> TypedRows:
    """Return the rows with a flag for each rule, and with a fault where one rejects them."""
    if not plan.silver.rules:
        return typed
    dialect = plan.dialect
    quote = dialect.quote
    flags = flag_columns(plan)
    exempt = dict.fromkeys(flags, _is_exempt(plan))
    for rule, lacks_a_column in _unanswerable(plan).items():
        exempt[rule] += f" OR {lacks_a_column}"
    failing = {column: _fails(plan.silver, rule, exempt=exempt[rule]) for rule, column in flags.items()}
    flagged = dialect.fence(f"SELECT r.*, {select_list(dialect, failing)} FROM {dialect.fence(typed.select)} r")
    columns = {name: quote(name) for name in (*typed.columns, *failing)}
    faults = [
        f"WHEN {quote(flags[rule])} = 1 THEN {dialect.literal(fault)}"
        for rule, fault in rejecting_rules(plan.silver).items()
    ]
    if faults:
        columns[FAULT] = f"CASE {' '.join(faults)} ELSE {quote(FAULT)} END"
    return TypedRows(f"SELECT {select_list(dialect, columns)} FROM {flagged} j", list(columns))


def _is_exempt(plan: Plan) -> str:
    """Return the condition of the staged rows that no rule is asked about: the rejects and the deletes."""
    return f"{plan.dialect.quote(FAULT)} IS NOT NULL OR {plan.dialect.quote(IS_DELETE)} = 1"


def _unanswerable(plan: Plan) -> dict[str, str]:
    """Return, by rule, the condition that a staged patch does not supply some column that the rule reads."""
    keeps = absence.marked(plan, absence.KEPT)
    if not keeps or not plan.silver.rules:
        return {}
    from incremental_assets.declaration import conditions

    read = {name: conditions.columns_read(rule.check, plan.engine, keeps) for name, rule in plan.silver.rules.items()}
    return {rule: " OR ".join(keeps[name] for name in columns) for rule, columns in read.items() if columns}


def failing_once_patched(plan: Plan) -> dict[str, str]:
    """Return, by rule, the condition that a row fails it which was not asked before its columns were filled in."""
    unanswerable = _unanswerable(plan)
    return {rule: f"{_fails(plan.silver, rule, exempt=f'NOT ({lacks})')} = 1" for rule, lacks in unanswerable.items()}


def _fails(silver: Silver, rule: str, *, exempt: str = "1 = 0") -> str:
    """Return SQL that is 1 for a row that fails a rule."""
    # The line break ends any comment.
    return f"CASE WHEN {exempt} THEN 0 WHEN NOT ({silver.rules[rule].check}\n) THEN 1 ELSE 0 END"


def count_failing_rows(db: Warehouse, silver: Silver, table: Table, *, rule: str) -> int:
    """Return how many of Silver's rows fail a rule."""
    (rows,) = evaluated(rule, lambda: db.row(f"SELECT SUM({_fails(silver, rule)}) FROM {table} r"))
    return int(rows or 0)


def evaluated(rule: str, query: Callable[[], T]) -> T:
    """Return the result of a query that evaluates a rule, or raise an error that quotes no value."""
    result = attempt(query)
    if isinstance(result, DatabaseError):
        raise _cannot_evaluate(rule)
    return result


# Finding the one that the warehouse refuses


def without_rules(plan: Plan) -> Plan:
    """Return the plan without its rules, to stage rows for `check_each`."""
    return replace(plan, silver=plan.silver.model_copy(update={"rules": {}}))


def check_each(db: Warehouse, plan: Plan, staged: Table) -> None:
    """Try each rule alone on rows that were staged without any, and raise for the first that the warehouse refuses."""
    for rule in plan.silver.rules:
        select = f"SELECT SUM({_fails(plan.silver, rule, exempt=_is_exempt(plan))}) FROM {staged} r"
        # What the warehouse says of a row may quote its value. With no row to read, it speaks of the rule alone.
        without_rows = attempt(partial(db.row, f"{select} WHERE 1 = 0"))
        if isinstance(without_rows, DatabaseError):
            raise _cannot_evaluate(rule, f"The warehouse said: {without_rows}")
        if isinstance(attempt(partial(db.row, select)), DatabaseError):
            raise _cannot_evaluate(rule, "It fails on the value of some row, as a cast or a division can.")


def attempt(query: Callable[[], T]) -> T | DatabaseError:
    """Return a query's result, or the warehouse's refusal.

    An error that is raised while the refusal is being handled would carry it along, and any value that it quotes.
    """
    try:
        return query()
    except TransientError:
        raise
    except DatabaseError as error:
        return error


def _cannot_evaluate(rule: str, cause: str = "") -> DeclarationError:
    message = (
        f"The rule {rule} cannot be evaluated. Nothing was written, and the rows wait in Bronze. Mend its `check` "
        f"so that it gives true, false or NULL for every row. {cause}"
    )
    return DeclarationError(message.strip())


# The rows that they reject


@dataclass(frozen=True, kw_only=True)
class RuleExplanation:
    """SQL for what the table of rejects says of a row that a rule has rejected."""

    columns: dict[str, str]  # by the rule's mark in FAULT, the names of the columns that it reads
    values: dict[str, str]  # by the same marks, the values of those columns
    reason: str  # which names every rule that rejects the row


def explain(plan: Plan) -> RuleExplanation | None:
    """Return the SQL that explains a staged row which a rule has rejected, or None if no rule rejects any."""
    rejecting = rejecting_rules(plan.silver)
    if not rejecting:
        return None
    from incremental_assets.declaration import conditions

    dialect = plan.dialect
    flags = flag_columns(plan)
    columns = {}
    values = {}
    failed_names = []
    for rule, fault in rejecting.items():
        read = conditions.columns_read(plan.silver.rules[rule].check, plan.engine, plan.schema)[:_SHOWN_COLUMNS]
        columns[fault] = dialect.literal(", ".join(read) or rule)
        texts = [f"COALESCE({_short_text(plan, column)}, 'NULL')" for column in read]
        values[fault] = " || ', ' || ".join(texts) or dialect.cast("NULL", TEXT)
        failed_names.append(
            f"CASE WHEN {dialect.quote(flags[rule])} = 1 THEN {dialect.literal(f', {rule}')} ELSE '' END"
        )
    reason = f"{dialect.literal(_REASON)} || SUBSTR({' || '.join(failed_names)}, 3)"  # without the first comma
    return RuleExplanation(columns=columns, values=values, reason=reason)


def _short_text(plan: Plan, column: str) -> str:
    dialect = plan.dialect
    text = dialect.to_text(dialect.quote(column), plan.schema[column])
    return dialect.cast(f"SUBSTR({text}, 1, {_VALUE_LENGTH})", TEXT)


def rejects_by_rule(silver: Silver, by_reason: Mapping[str, int]) -> dict[str, int]:
    """Return, by rule, how many rejects name it in their stored reason."""
    counts = dict.fromkeys(rejecting_rules(silver), 0)
    for reason, rows in by_reason.items():
        if reason.startswith(_REASON):
            for rule in counts.keys() & reason.removeprefix(_REASON).split(", "):
                counts[rule] += rows
    return {rule: rows for rule, rows in counts.items() if rows}


def check_none_fatal(plan: Plan, by_reason: Mapping[str, int], *, find_rows: Callable[[list[str]], str]) -> None:
    """Raise if any of a merge's open rejects has failed a rule that stops the merge.

    `find_rows` is given the reasons of those rejects, and says where some of them are.
    """
    by_rule = rejects_by_rule(plan.silver, by_reason)
    fatal = {rule: rows for rule, rows in by_rule.items() if plan.silver.rules[rule].on_fail == "fail"}
    if not fatal:
        return
    reasons = [reason for reason in by_reason if fatal.keys() & rejects_by_rule(plan.silver, {reason: 1}).keys()]
    found = " and ".join(f"{count(rows, 'row fails', 'rows fail')} the rule {rule}" for rule, rows in fatal.items())
    raise RuleFailed(
        f"{found}: see {find_rows(reasons)}. Nothing was written to {plan.table.label}, and the rows wait in Bronze. "
        "Have them sent again correctly, mend the rule, or set its `on_fail` to reject, which sets them apart.",
        fatal,
        table=plan.table.label,
    )
