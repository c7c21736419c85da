"""The settings and the types of value that Bronze and Silver declarations share."""

from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, PlainSerializer, PlainValidator, WithJsonSchema

from incremental_assets.core import names
from incremental_assets.core.types import Type
from incremental_assets.declaration.base import Cron, Duration, Model, Strings, TableName


def _column_name(name: str) -> str:
    folded = names.fold(name)
    if not folded:
        raise ValueError(f"{name!r} cannot be a column's name; use letters or digits")
    return folded


def _column_names(given: tuple[str, ...]) -> tuple[str, ...]:
    folded = tuple(map(_column_name, given))
    if len(set(folded)) < len(folded):
        raise ValueError(f"{list(given)} names a column twice; name each once")
    return folded


ColumnName = Annotated[str, AfterValidator(_column_name)]
ColumnNames = Annotated[Strings, AfterValidator(_column_names)]
DeclaredType = Annotated[
    Type,
    PlainValidator(lambda value: Type.parse(str(value))),
    PlainSerializer(str),
    WithJsonSchema({"type": "string", "examples": ["text", "bigint", "decimal(18,2)", "date", "timestamp"]}),
]


class TableOptions(Model):
    """The settings of any table."""

    description: str | None = None
    """A text that Dagster shows with the asset."""
    target_table: TableName | None = None
    """The table's name in the warehouse, such as `sales.orders`, with double quotes where the case matters. Default:
    `bronze.<name>` or `silver.<name>`."""
    schedule: Cron | None = None
    """A cron schedule, in UTC, that runs this table and what depends on it."""
    freshness: Duration | None = None
    """How far behind its source the table may be, at least a minute. Past that, it is overdue."""

    def named_table(self) -> str | None:
        """Return the table's name in the warehouse, unless it has the default one."""
        return self.target_table

    def _check_freshness(self) -> None:
        if self.freshness and self.freshness < timedelta(minutes=1):
            raise ValueError("`freshness` is under a minute, which Dagster cannot track; make it 1m or more")
