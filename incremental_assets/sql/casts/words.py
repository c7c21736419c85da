"""Reading booleans, and binary from hex."""

from incremental_assets.sql.casts.model import Cast, Reading
from incremental_assets.sql.dialect import Dialect

_TRUE = ("TRUE", "T", "YES", "Y", "ON", "1")
_FALSE = ("FALSE", "F", "NO", "N", "OFF", "0")


def boolean(dialect: Dialect) -> Reading:
    """Return how a boolean is read from any of the usual words."""

    def convert(text: str) -> str:
        is_true = f"{text} IN ({', '.join(map(dialect.string, _TRUE))})"
        is_false = f"{text} IN ({', '.join(map(dialect.string, _FALSE))})"
        return f"CASE WHEN {is_true} THEN {dialect.literal(True)} WHEN {is_false} THEN {dialect.literal(False)} END"

    return Reading("", [convert])


def binary(dialect: Dialect, cast: Cast) -> Reading:
    """Return how binary is read from hex, with or without a prefix."""

    def remove_prefix(text: str) -> str:
        prefixes = ", ".join(map(dialect.string, ("0X", "\\X")))
        return f"CASE WHEN SUBSTR({text}, 1, 2) IN ({prefixes}) THEN SUBSTR({text}, 3) ELSE {text} END"

    def convert(text: str) -> str:
        return f"CASE WHEN {dialect.matches(text, '([0-9A-F]{2})+')} THEN {dialect.parse(text, cast.target)} END"

    return Reading("([0-9a-f]{2})+", [remove_prefix, convert])
