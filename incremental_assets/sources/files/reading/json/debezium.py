"""Reading Debezium's events, for the setting `debezium`.

The scale of a decimal and the unit of a time stand only in the schema beside each event, and change with the source's
table. So each value is decoded by its own event's schema, before Bronze stores it. One that cannot be decoded stays as
it is, for Silver to judge. An event of another table is malformed, so that not even its delete or truncate is applied.
"""

import base64
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from incremental_assets.sources.files.reading.json.values import Malformed, Value

TABLE_FIELDS = ("db", "schema", "table")  # of an event's `source`

OTHER_TABLE = Malformed(
    "is an event of a table that `debezium` does not name; give that table a Bronze of its own, "
    "or if it is this one under another name, list that name too"
)
_EPOCH = datetime(1970, 1, 1)
_LARGEST_SCALE = 16383  # PostgreSQL's


def _decimal(text: Value, scale: int) -> Value:
    """Return the number whose unscaled value is given as Base64, in two's complement."""
    if not isinstance(text, str):  # the converter has written a number, whose digits could pass for Base64
        return text
    content = base64.b64decode(text, validate=True)
    if not content or abs(scale) > _LARGEST_SCALE:
        return text
    return f"{Decimal(f'{int.from_bytes(content, signed=True)}E{-scale}'):f}"


# By the last word of a field's logical name. Each takes the value and the field. Times of day become microseconds.
_DECODERS: dict[str, Callable[[Any, Any], Value]] = {
    "Decimal": lambda text, field: _decimal(text, int(field["parameters"]["scale"])),
    "VariableScaleDecimal": lambda number, _: _decimal(number["value"], int(number["scale"])),
    "Date": lambda days, _: str(date(1970, 1, 1) + timedelta(days=int(days))),
    "Timestamp": lambda count, _: str(_EPOCH + timedelta(milliseconds=int(count))),
    "MicroTimestamp": lambda count, _: str(_EPOCH + timedelta(microseconds=int(count))),
    "Time": lambda count, _: int(count) * 1000,
    "NanoTime": lambda count, _: f"{Decimal(int(count)).scaleb(-3):f}",
}


def event(record: "Value | Malformed", tables: Collection[str] | bool) -> "Value | Malformed":
    """Return the event in a record, decoded if it has a schema, or Malformed if it is of none of the `tables` named."""
    if isinstance(record, dict) and record.keys() == {"schema", "payload"}:
        record = _decoded(record["payload"], record["schema"])
    if isinstance(record, dict) and not isinstance(tables, bool):
        table = _table_of(record)
        if table and table not in tables:
            return OTHER_TABLE
    return record


def _decoded(value: Any, field: Any) -> Any:
    """Return a value as its field of the schema says to read it. An object is changed in place."""
    if value is None:
        return None
    with suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
        if decoder := _DECODERS.get(field.get("name", "").rpartition(".")[2]):
            return decoder(value, field)
        for member in field.get("fields", ()):
            name = member["field"]
            if name in value and ("name" in member or "fields" in member):
                value[name] = _decoded(value[name], member)
    return value


def _table_of(record: Mapping[str, Value]) -> str | None:
    """Return the name of the table that an envelope or an unwrapped row is of. A message or a heartbeat has none."""
    source = record.get("source")
    if "op" in record and isinstance(source, dict):
        parts = [source.get(name) for name in TABLE_FIELDS]
    else:
        parts = [record.get(f"__{name}") or record.get(f"__source_{name}") for name in TABLE_FIELDS]
    if not parts[-1]:
        return None
    return ".".join(str(part) for part in parts if part)
