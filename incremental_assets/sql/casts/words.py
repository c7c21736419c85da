"""Reading booleans, and binary from hex."""

from incremental_assets.sql.casts.model import Cast, Rule
from incremental_assets.sql.dialect import Dialect

_TRUE = ("TRUE", "T", "YES", "Y", "ON", "1")
_FALSE = ("FALSE", "F", "NO", "N", "OFF", "0")


def boolean(d: Dialect, cast: Cast) -> Rule:
    """Any of the usual words."""

    def read(text: str) -> str:
        true, false = (", ".join(map(d.string, words)) for words in (_TRUE, _FALSE))
        return (
            f"CASE WHEN {text} IN ({true}) THEN {d.literal(True)} WHEN {text} IN ({false}) THEN {d.literal(False)} END"
        )

    return "", [read]


def binary(d: Dialect, cast: Cast) -> Rule:
    """Hex, with or without a prefix."""

    def bare(text: str) -> str:
        prefixes = ", ".join(map(d.string, ("0X", "\\X")))
        return f"CASE WHEN SUBSTR({text}, 1, 2) IN ({prefixes}) THEN SUBSTR({text}, 3) ELSE {text} END"

    def convert(text: str) -> str:
        return f"CASE WHEN {d.matches(text, '([0-9A-F]{2})+')} THEN {d.parse(text, cast.target)} END"

    return "([0-9a-f]{2})+", [bare, convert]
