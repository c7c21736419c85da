"""Where the records of a JSON file are, and whether to flatten them."""

import re
from collections.abc import Collection

from incremental_assets.cli.proposal import Line
from incremental_assets.sources.files.reading.parsed import Parsed

_WRAPPERS = re.compile(r"(.*\.)?(data|results?|records|rows|values?|hits|features|elements)", re.IGNORECASE)
_DECODED = Line(True, "each value is decoded by the schema beside its event")
_FLATTEN = Line(True, "Debezium's events: after.id is the column after_id")


def settings(parsed: Parsed) -> dict[str, Line]:
    """Return the settings that a file needs for its rows to be those of the table."""
    flat_columns = [name for offer in parsed.offers if offer.setting == "flatten" for name in offer.columns]
    if _are_debezium_columns(flat_columns, prefix=""):
        return {"flatten": _FLATTEN}
    if _are_debezium_columns(flat_columns, prefix="payload_"):
        return {"debezium": _DECODED, "flatten": _FLATTEN}
    if {"schema_type", "schema_fields"} <= set(flat_columns) and set(parsed.own_columns) == {"schema", "payload"}:
        return {"debezium": _DECODED}
    path = _wrapped_list(parsed)
    if path:
        return {"records": Line(path, "a guess: the document only wraps this list")}
    return {}


def _are_debezium_columns(columns: Collection[str], prefix: str) -> bool:
    """Return whether flattened columns hold a change event: its operation, its source and an image of the row."""
    has_source = any(re.match(f"{prefix}source(_|$)", name) for name in columns)
    has_image = any(re.match(f"{prefix}(before|after)(_|$)", name) for name in columns)
    return f"{prefix}op" in columns and has_source and has_image


def _wrapped_list(parsed: Parsed) -> str | None:
    """Return the path of the list of records that a document only wraps, or None if it is a record itself.

    A record may hold a list too, as an order does its lines. But it has an id, and is one of many.
    """
    if any(name == "id" or (name.endswith("_id") and name != "request_id") for name in parsed.columns):
        return None
    paths = [str(offer.value) for offer in parsed.offers if offer.setting == "records" and offer.many]
    for path in paths:
        if _WRAPPERS.fullmatch(path):
            return path
    if paths and parsed.rows.count == 1:
        return paths[0]
    return None
