"""Debezium writes dates and times as numbers. Its schema says which, and otherwise a column's name and values may."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from incremental_assets.cli.column_types import Guess
from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, DATE, TEXT, TIMESTAMP
from incremental_assets.engines import Warehouse
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sql.casts import Cast

_FORMATS = {"Date": "epoch_days", "Timestamp": "epoch_ms", "MicroTimestamp": "epoch_us"}
_BASE64 = "a decimal in Base64: set the connector's decimal.handling.mode to string"
_MOMENT = re.compile("(.*_)?(at|date|time|timestamp|ts|created|updated|modified)|date_.*|.*_on")
_DAY = re.compile("(.*_)?date|date_.*|.*_on")
# From 1973 to 2100 the units do not overlap. Days go from 1900, and must not all be as small as a count is.
_RANGES = {"epoch_ms": (10**11, 41 * 10**11), "epoch_us": (10**14, 41 * 10**14), "epoch_days": (-25_567, 47_482)}


def logical_types(db: Warehouse, parsed: Parsed) -> dict[str, str]:
    """By column, the last word of its type's name, from events that still have their `schema`. It may be empty."""
    if "schema" not in parsed.columns:
        return {}
    with suppress(LookupError, TypeError, ValueError, AttributeError):  # it is no schema of Kafka Connect's
        [(text,)] = db.rows(f'SELECT "schema" FROM ({parsed.select}) WHERE "schema" IS NOT NULL LIMIT 1')
        [row] = [part for part in json.loads(text)["fields"] if part["field"] == "after"]
        return {names.snake(field["field"]): field.get("name", "").rpartition(".")[2] for field in row["fields"]}
    return {}


def refine(db: Warehouse, rows: str, guesses: Mapping[str, Guess], logical: Mapping[str, str]) -> dict[str, Guess]:
    """The guesses, with numbers that stand for dates and times read as such."""

    def refined(name: str, guess: Guess) -> Guess:
        if logical.get(name) == "Decimal":
            return Guess(Cast(TEXT, TEXT, trim=True), _BASE64)
        if name in logical:
            return _moment(_FORMATS[logical[name]]) if logical[name] in _FORMATS else guess
        if guess.cast.target != BIGINT or not _MOMENT.fullmatch(name):
            return guess
        value = f"TRY_CAST({db.dialect.quote(name)} AS BIGINT)"
        low, high = db.row(f"SELECT MIN({value}), MAX({value}) FROM {rows}")
        for format, (first, last) in _RANGES.items() if low is not None else ():
            if first <= low <= high <= last and (format != "epoch_days" or (_DAY.fullmatch(name) and high > 3000)):
                return replace(_moment(format), comment="a guess from its name and its values")
        return guess

    return {name: refined(name, guess) for name, guess in guesses.items()}


def _moment(format: str) -> Guess:
    return Guess(Cast(TEXT, DATE if format == "epoch_days" else TIMESTAMP, [format]))
