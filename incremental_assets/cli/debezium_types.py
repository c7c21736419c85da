"""Debezium writes dates and times as numbers. Its schema says which, and otherwise a column's name and values may."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from incremental_assets.cli.column_types import Guess
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, DATE, TEXT, TIMESTAMP
from incremental_assets.engines import Warehouse
from incremental_assets.sql.casts import Cast

_FORMATS = {"Date": "epoch_days", "Timestamp": "epoch_ms", "MicroTimestamp": "epoch_us"}
_BASE64 = "a decimal in Base64: set the connector's decimal.handling.mode to string"
_MOMENT = re.compile("(.*_)?(at|date|time|timestamp|ts|created|updated|modified)|date_.*|.*_on")
_DAY = re.compile("(.*_)?date|date_.*|.*_on")
# From 1973 to 2100 the units do not overlap. Days go from 1900, and must not all be as small as a count is.
_RANGES = {"epoch_ms": (10**11, 41 * 10**11), "epoch_us": (10**14, 41 * 10**14), "epoch_days": (-25_567, 47_482)}


def logical_types(file: SampledFile) -> dict[str, str]:
    """Return by column the last word of its type's name, which may be empty. Only events with a `schema` have any."""
    if "schema" not in file.parsed.columns:
        return {}
    schemas = (text for text in file.values("schema") if text is not None)
    try:
        [row] = [part for part in json.loads(next(schemas, ""))["fields"] if part["field"] == "after"]
        return {names.snake(field["field"]): field.get("name", "").rpartition(".")[2] for field in row["fields"]}
    except (LookupError, TypeError, ValueError, AttributeError):  # it is no schema of Kafka Connect's
        return {}


def refine(db: Warehouse, rows: str, guesses: Mapping[str, Guess], logical: Mapping[str, str]) -> dict[str, Guess]:
    """Return the guesses, with numbers that stand for dates and times read as such."""
    refined = dict(guesses)
    for name, guess in guesses.items():
        logical_type = logical.get(name)
        if logical_type == "Decimal":
            refined[name] = Guess(Cast(TEXT, TEXT, trim=True), _BASE64)
        elif logical_type in _FORMATS:
            refined[name] = _moment(_FORMATS[logical_type])
        elif logical_type is None and guess.cast.target == BIGINT and _MOMENT.fullmatch(name):
            epoch_format = _format_by_values(db, rows, name)
            if epoch_format:
                refined[name] = replace(_moment(epoch_format), comment="a guess from its name and its values")
    return refined


def _format_by_values(db: Warehouse, rows: str, name: str) -> str | None:
    """Return the format in whose range all of a column's integers lie, if there is one."""
    value = f"TRY_CAST({db.dialect.quote(name)} AS BIGINT)"
    low, high = db.row(f"SELECT MIN({value}), MAX({value}) FROM {rows}")
    if low is None:
        return None
    may_be_days = _DAY.fullmatch(name) and high > 3000
    for epoch_format, (first, last) in _RANGES.items():
        if first <= low <= high <= last and (epoch_format != "epoch_days" or may_be_days):
            return epoch_format
    return None


def _moment(epoch_format: str) -> Guess:
    target = DATE if epoch_format == "epoch_days" else TIMESTAMP
    return Guess(Cast(TEXT, target, [epoch_format]))
