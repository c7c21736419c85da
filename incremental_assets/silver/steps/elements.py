"""Stopping where a column reads a field that no element of the lists has, as after a typo.

Bronze's columns are known before a row is read, but an element's fields are not. So they are looked for when a table
gets its first rows, and when such a column is added or edited.
"""

from collections.abc import Collection

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.engines import Warehouse
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.unnesting import spellings_of
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag


def check_fields_exist(db: Warehouse, plan: Plan, rows: str, *, staged: Table, columns: Collection[str]) -> None:
    """Raise if a SELECT of `rows` has elements, and none has the field of one of some `columns`, even as null."""
    unnesting = plan.unnesting
    assert unnesting
    quote = plan.dialect.quote
    patterns = {}
    for name in columns:
        sources = plan.sources[name]
        only_in_elements = all(field in unnesting.members and field not in unnesting.record_fields for field in sources)
        if only_in_elements and not plan.silver.columns[name].may_be_absent:
            spellings = [spellings_of(unnesting.members[field]) for field in sources]
            if None not in spellings:
                patterns[name] = spellings
    if not patterns:
        return
    has_values = db.row(f"SELECT {', '.join(_any(f'{quote(name)} IS NOT NULL') for name in patterns)} FROM {staged}")
    empty = [name for name, has_value in zip(patterns, has_values, strict=True) if not has_value]
    if not empty:
        return

    element = quote(plan.raw(unnesting.list_field))
    searches = []
    for name in empty:
        shortened = [unnesting.lists.replace_all(element, str(pattern), r"\1") for pattern in patterns[name]]
        searches.append(_any(" OR ".join(f"LENGTH({text}) < LENGTH({element})" for text in shortened)))
    is_element = f"{quote(names.INDEX)} > 0 AND {element} IS NOT NULL"
    found = db.row(f"SELECT {', '.join(searches)} FROM ({rows}) r WHERE {is_element}")
    for name, is_found in zip(empty, found, strict=True):
        if is_found == 0:
            wanted = " or ".join(unnesting.members[field] for field in plan.sources[name])
            raise DeclarationError(
                f"No element of {unnesting.list_field} has the field {wanted}, which {name} reads. Nothing was "
                f"written to {plan.table.label}. Correct the name, or mark the column `optional: true`."
            )


def _any(condition: str) -> str:
    return f"MAX({flag(condition)})"
