"""What we need to know about a rule's condition. It is parsed here, and sent to the warehouse as it was written."""

from collections.abc import Iterable

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError


def fault(condition: str, dialect: str) -> str | None:
    """Why some text is no condition on one row."""
    example = "write one condition on a row, such as amount >= 0"
    try:
        trees = sqlglot.parse(condition, dialect=dialect)
    except SqlglotError as error:
        near = error.errors[0]["highlight"] if isinstance(error, ParseError) and error.errors else condition
        return f"{condition!r} does not parse as {dialect} SQL, near {near!r}; {example}"
    if len(trees) != 1 or not isinstance(tree := trees[0], exp.Condition):
        return f"{condition!r} is not a condition; {example}"
    if any(not node.find_ancestor(exp.Select) for node in tree.find_all(exp.AggFunc, exp.Window)):
        return f"{condition!r} looks at several rows, so its verdict would depend on how they are batched; {example}"
    return None


def reads_tables(condition: str, dialect: str) -> bool:
    """Whether a condition has a subquery on some table."""
    return sqlglot.parse_one(condition, dialect=dialect).find(exp.Table) is not None


def columns_read(condition: str, dialect: str, among: Iterable[str]) -> list[str]:
    """Those of some columns that a condition names."""
    named = {column.name.lower() for column in sqlglot.parse_one(condition, dialect=dialect).find_all(exp.Column)}
    return [name for name in among if name in named]
