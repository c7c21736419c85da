"""The one place where a result loses the values of rows, on its way to Dagster or to output that is no terminal."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from incremental_assets.core.keys import TableKey
from incremental_assets.core.redaction import without_literals
from incremental_assets.core.results import Reject, Result
from incremental_assets.declaration import Declaration
from incremental_assets.sources import source_of

R = TypeVar("R", bound=Result)

_UNNAMED_ROW = "a row of the source"


def publishable(declaration: Declaration, key: TableKey, result: R) -> R:
    """Return a table's result as others may store it: whole with `samples: true`, and otherwise without any value.

    Samples of rejects keep their file, row, column and reason. Other samples go, and so do the literals of the SQL.
    """
    if declaration.samples:
        return result
    # A source without deliveries can name a rejected row only by its key.
    origin_is_key = key.layer == "bronze" and not source_of(declaration, key.name).traits.refuses_deliveries
    changes: dict[str, Any] = {"sql": tuple(without_literals(statement) for statement in result.sql)}
    for field in fields(result):
        if not field.name.startswith("sample_"):
            continue
        samples = getattr(result, field.name)
        if field.name.endswith("_rejects"):
            changes[field.name] = tuple(_without_value(reject, origin_is_key=origin_is_key) for reject in samples)
        else:
            changes[field.name] = type(samples)()
    return replace(result, **changes)


def _without_value(reject: Reject, *, origin_is_key: bool) -> Reject:
    return reject._replace(value=None, origin=_UNNAMED_ROW if origin_is_key else reject.origin)
