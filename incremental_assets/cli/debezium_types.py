"""The types of the columns in Debezium's events, which writes dates and times as numbers, and decimals in Base64.

The events' schema gives each type, and Bronze decodes the values by it.
Without one, only a column's name and values may show that it is a time.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from incremental_assets.cli.change_feeds import Feed
from incremental_assets.cli.column_types import Guess
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, BOOLEAN, DATE, DOUBLE, INTEGER, TEXT, TIMESTAMP, TIMESTAMPTZ, Type
from incremental_assets.engines import Warehouse
from incremental_assets.sql.casts import Cast


def _guess(target: Type, *formats: str, comment: str = "") -> Guess:
    return Guess(Cast(TEXT, target, formats), comment)


# By the last word of a field's logical name, or else by its type
_STATED = {
    "Date": _guess(DATE),
    "Timestamp": _guess(TIMESTAMP),
    "MicroTimestamp": _guess(TIMESTAMP),
    "NanoTimestamp": _guess(BIGINT, comment="nanoseconds since 1970, which no timestamp holds"),
    "ZonedTimestamp": _guess(TIMESTAMPTZ),
    "IsoTimestamp": _guess(TIMESTAMP),
    "Time": _guess(BIGINT, comment="microseconds since midnight"),
    "MicroTime": _guess(BIGINT, comment="microseconds since midnight"),
    "NanoTime": _guess(Type("decimal", 18, 3), comment="microseconds since midnight"),
    "MicroDuration": _guess(BIGINT, comment="microseconds"),
    "int8": _guess(INTEGER),
    "int16": _guess(INTEGER),
    "int32": _guess(INTEGER),
    "int64": _guess(BIGINT),
    "float": _guess(DOUBLE),
    "double": _guess(DOUBLE),
    "boolean": _guess(BOOLEAN),
    "string": _guess(TEXT),
    "bytes": _guess(TEXT, comment="binary, as the connector spells it"),
}
_MOST_DIGITS = 38
_MOMENT = re.compile("(.*_)?(at|date|time|timestamp|ts|created|updated|modified|changed)|date_.*|.*_on")
_DAY = re.compile("(.*_)?date|date_.*|.*_on")
# From 1973 to 2100 the units do not overlap. Days go from 1900, and must not all be as small as a count is.
_RANGES = {"epoch_ms": (10**11, 41 * 10**11), "epoch_us": (10**14, 41 * 10**14), "epoch_days": (-25_567, 47_482)}


def stated_types(files: Iterable[SampledFile]) -> dict[str, Guess]:
    """Return by column the type that the `schema` beside each event states. Of several, the last counts."""
    stated: dict[str, Guess] = {}
    for file in files:
        if "schema" not in file.parsed.columns:
            continue
        for schema in dict.fromkeys(text for text in file.values("schema") if text):
            for name, guess in _types_in(schema).items():
                stated[name] = _widened(guess, stated.get(name, guess))
    return stated


def _widened(guess: Guess, earlier: Guess) -> Guess:
    """Return a guess, which if it is a decimal also holds the values of an earlier decimal."""
    types = [guess.cast.target, earlier.cast.target]
    if guess == earlier or any(each.kind != "decimal" for each in types):
        return guess
    scale = max(each.scale or 0 for each in types)
    whole_digits = max((each.precision or 0) - (each.scale or 0) for each in types)
    return _guess(Type("decimal", min(whole_digits + scale, _MOST_DIGITS), scale))


def _types_in(schema: str) -> dict[str, Guess]:
    """Return the types of the row's columns in one schema: that of an envelope, or of a row that was unwrapped."""
    types = {}
    try:
        fields = json.loads(schema)["fields"]
        row = next((field["fields"] for field in fields if field["field"] == "after" and "fields" in field), fields)
        for field in row:
            name = names.snake(field["field"])
            logical_type = field.get("name", "").rpartition(".")[2]
            if logical_type == "Decimal":
                types[name] = _decimal(field["parameters"])
            elif guess := _STATED.get(logical_type) or _STATED.get(field.get("type")):
                types[name] = guess
    except (LookupError, TypeError, ValueError, AttributeError):  # it is no schema of Kafka Connect's
        return {}
    return types


def _decimal(parameters: Mapping[str, Any]) -> Guess:
    scale = int(parameters["scale"])
    if not 0 <= scale <= _MOST_DIGITS:
        return _guess(TEXT, comment="a number, at a scale that no decimal has")
    precision = min(int(parameters.get("connect.decimal.precision", _MOST_DIGITS)), _MOST_DIGITS)
    return _guess(Type("decimal", max(precision, scale), scale))


def refine(db: Warehouse, feed: Feed, guesses: Mapping[str, Guess]) -> dict[str, Guess]:
    """Return the types that a feed states, and for other columns the guesses, as Debezium's habits bear on them."""
    rows = feed.rows
    stated = feed.stated_types
    refined = dict(guesses)
    for name, guess in guesses.items():
        if name in stated:
            refined[name] = stated[name]
        elif name in feed.fractions and guess.cast.target.scale and guess.cast.target.precision != _MOST_DIGITS:
            refined[name] = _guess(DOUBLE)  # a decimal would have come as a string
        elif guess.cast.target == BIGINT and _MOMENT.fullmatch(name):
            epoch_format = _format_by_values(db, rows, name)
            if epoch_format:
                target = DATE if epoch_format == "epoch_days" else TIMESTAMP
                refined[name] = _guess(target, epoch_format, comment="a guess from its name and its values")
        elif guess.cast.target == TEXT and _looks_like_decimals(db, rows, name):
            comment = "if a decimal in Base64, give it the source's type and `format: base64_decimal`"
            refined[name] = replace(guess, comment=comment)
    return refined


def _looks_like_decimals(db: Warehouse, rows: str, name: str) -> bool:
    """Return whether all of a column's values could be short Base64, and some have its padding."""
    column = db.dialect.quote(name)
    is_base64 = db.dialect.matches(column, "[A-Za-z0-9+/]{2,22}={0,2}")
    return bool(db.row(f"SELECT bool_and({is_base64}) AND bool_or({column} LIKE '%=') FROM {rows}")[0])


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
