"""Facts about a rule's condition. The condition is parsed here, and sent to the warehouse as it was written."""

from collections.abc import Iterable

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError


def fault(condition: str, dialect: str) -> str | None:
    """Return why a text is no condition on one row, or None if it is one."""
    example = "write one condition on a row, such as amount >= 0"
    try:
        trees = sqlglot.parse(condition, dialect=dialect)
    except SqlglotError as error:
        near = error.errors[0]["highlight"] if isinstance(error, ParseError) and error.errors else condition
        return f"{condition!r} does not parse as {dialect} SQL, near {near!r}; {example}"
    if len(trees) != 1 or not isinstance(trees[0], exp.Condition):
        return f"{condition!r} is not a condition; {example}"
    aggregates = trees[0].find_all(exp.AggFunc, exp.Window)
    if any(not node.find_ancestor(exp.Select) for node in aggregates):  # one in a subquery reads another table
        return f"{condition!r} looks at several rows, so its verdict would depend on how they are batched; {example}"
    return None


def columns_read(condition: str, dialect: str, among: Iterable[str]) -> list[str]:
    """Return the columns `among` a table's that a condition names."""
    named = {column.name.lower() for column in sqlglot.parse_one(condition, dialect=dialect).find_all(exp.Column)}
    return [name for name in among if name in named]
