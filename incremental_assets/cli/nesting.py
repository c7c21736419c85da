"""Where the records of a JSON file are, and whether to flatten them."""

import re

from incremental_assets.cli.proposal import Line
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.engines import Warehouse

_WRAPPERS = re.compile(r"(.*\.)?(data|results?|records|rows|values?|hits|features|elements)", re.IGNORECASE)
_FLATTEN = Line(True, "Debezium's events: after.id is the column after_id")


def settings(db: Warehouse, file: SampledFile) -> dict[str, Line]:
    """The settings that a file needs for its rows to be those of the table."""
    parsed = file.parsed
    flat = next((set(offer.columns) for offer in parsed.offers if offer.setting == "flatten"), set())
    for prefix, found in (("", {}), ("payload_", {"records": Line("payload", "beside each event is its schema")})):
        if f"{prefix}op" in flat and all(
            any(re.match(f"{prefix}({part})(_|$)", name) for name in flat) for part in ("source", "before|after")
        ):
            return found | {"flatten": _FLATTEN}

    # A record may hold a list too, as an order does its lines. But it has an id, and is one of many.
    lists = [offer for offer in parsed.offers if offer.setting == "records" and offer.many]
    if not lists or "id" in parsed.columns:
        return {}
    named = next((offer for offer in lists if _WRAPPERS.fullmatch(str(offer.value))), None)
    ids = [name for name in parsed.columns if name.endswith("_id") and name != "request_id"]
    if ids or not (named or db.count(f"({parsed.select})") == 1):
        return {}
    return {"records": Line((named or lists[0]).value, "a guess: the document only wraps this list")}
