"""Stopping where `unnest` looks for something that is not there: a field of the elements, or the list itself.

Bronze's columns are known before a row is read, but an element's fields are not. So they are looked for when a table
gets its first rows, when such a column is added or edited, and when rows that all have NULL in it would erase a value.
"""

from collections.abc import Sequence

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.wording import count
from incremental_assets.engines import Warehouse
from incremental_assets.silver import absence
from incremental_assets.silver.columns import COUNTED, IS_DELETE, IS_TRUNCATE, RANK
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.parents import is_of_record, order_terms
from incremental_assets.silver.steps.snapshots import place_order, precedes, qualified
from incremental_assets.silver.unnesting import spellings_of
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key

_LACKS = "audit__lacks"
_HAD_CHILDREN = "audit__had_children"  # NULL if no earlier record of the parent is staged


def required_members(plan: Plan) -> dict[str, list[str]]:
    """Return the columns that are not optional and come only from an element, with patterns for their fields' names."""
    unnesting = plan.unnesting
    if not unnesting:
        return {}
    patterns = {}
    for name, column in plan.silver.columns.items():
        sources = plan.sources[name]
        only_in_elements = all(field in unnesting.members and field not in unnesting.record_fields for field in sources)
        if sources and only_in_elements and not column.may_be_absent:
            spellings = [spellings_of(unnesting.members[field]) for field in sources]
            if None not in spellings:
                patterns[name] = [str(spelling) for spelling in spellings]
    return patterns


def columns_losing_values(
    db: Warehouse, plan: Plan, columns: Sequence[str], *, staged: Table, current: str
) -> list[str]:
    """Return those of some `columns` in which Silver has a value that a later staged row would replace."""
    if not columns or not plan.silver.key or plan.silver.when_absent == "clear":
        return []
    dialect = plan.dialect
    quote = dialect.quote
    earlier = qualified(dialect, "t", plan.order)
    is_older = precedes(dialect, plan.order, earlier=earlier, later=qualified(dialect, "s", plan.order))
    has_values = db.row(
        f"SELECT {', '.join(_any(f't.{quote(name)} IS NOT NULL') for name in columns)} FROM {staged} s "
        f"JOIN ({current}) t ON {same_key(dialect, plan.key, left='t', right='s')} "
        f"WHERE s.{quote(RANK)} = 1 AND s.{quote(IS_DELETE)} = 0 AND {is_older}"
    )
    return [name for name, has_value in zip(columns, has_values, strict=True) if has_value]


def check_fields_exist(db: Warehouse, plan: Plan, rows: str, *, columns: Sequence[str]) -> None:
    """Raise if a SELECT of `rows` has elements, and none has the field of one of some `columns`, even as null."""
    if not columns:
        return
    unnesting = plan.unnesting
    assert unnesting
    quote = plan.dialect.quote
    patterns = required_members(plan)
    element = quote(plan.raw(unnesting.list_field))
    searches = []
    for name in columns:
        shortened = [unnesting.lists.replace_all(element, pattern, r"\1") for pattern in patterns[name]]
        searches.append(_any(" OR ".join(f"LENGTH({text}) < LENGTH({element})" for text in shortened)))
    is_element = f"{quote(names.INDEX)} > 0 AND {element} IS NOT NULL"
    found = db.row(f"SELECT {', '.join(searches)} FROM ({rows}) r WHERE {is_element}")
    for name, is_found in zip(columns, found, strict=True):
        if is_found == 0:
            wanted = " or ".join(unnesting.members[field] for field in plan.sources[name])
            raise DeclarationError(
                f"No element of {unnesting.list_field} has the field {wanted}, which {name} reads. Nothing was "
                f"written to {plan.table.label}. Correct the name, or mark the column `optional: true`. If the field "
                "was renamed, add its new name to `source_column`."
            )


def check_no_children_erased(db: Warehouse, plan: Plan, staged: Table, *, current: str | None) -> None:
    """Raise if a record lacks the list, and its parent has children by the record before it or else in Silver."""
    dialect = plan.dialect
    quote = dialect.quote
    parent = plan.silver.replace_by
    place = dialect.listed([*parent, *place_order(plan)])
    lacks = f"{quote(absence.LACKS_LIST)} = '{absence.UNSETTLED}' AND {quote(COUNTED)} = 1"
    oldest_first = ", ".join(f"{term} NULLS FIRST" for term in order_terms(plan))
    records = (
        f"SELECT {place}, {_any(lacks)} AS {quote(_LACKS)}, LAG({_any(f'{quote(IS_TRUNCATE)} = 0')}) "
        f"OVER (PARTITION BY {dialect.listed(parent)} ORDER BY {oldest_first}) AS {quote(_HAD_CHILDREN)} "
        f"FROM {staged} WHERE {is_of_record(plan)} GROUP BY {place}"
    )
    had_children = f"n.{quote(_HAD_CHILDREN)} = 1"
    if current:
        earlier = qualified(dialect, "t", plan.order)
        is_older = precedes(dialect, plan.order, earlier=earlier, later=qualified(dialect, "n", plan.order))
        children = f"SELECT 1 FROM ({current}) t WHERE {same_key(dialect, parent, left='t', right='n')} AND {is_older}"
        had_children += f" OR (n.{quote(_HAD_CHILDREN)} IS NULL AND EXISTS ({children}))"
    erasing = db.count(f"({records}) n WHERE n.{quote(_LACKS)} = 1 AND ({had_children})")
    if erasing:
        if_patches = "" if plan.from_snapshots else "`when_absent: keep` if such a record is a patch, or "
        raise DeclarationError(
            f"{count(erasing, 'record lacks', 'records lack')} {plan.silver.unnest}, which would delete their "
            f"parents' rows from {plan.table.label}. Nothing was written, and the rows wait in Bronze. Set "
            f"{if_patches}`when_absent: clear` if an absent list is an empty one."
        )


def _any(condition: str) -> str:
    return f"MAX({flag(condition)})"
