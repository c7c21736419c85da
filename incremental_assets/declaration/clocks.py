"""Which columns can date the versions in a history."""

from incremental_assets.core.types import Type

TIMES = ("date", "timestamp", "timestamptz")


def clock_fault(name: str, type: Type, infers_deletes: bool) -> str | None:
    """Why a column cannot be the clock. A delete that is inferred has no row, and so is dated by its capture time."""
    remedy = "name a date or timestamp in `history.valid_from`"
    if type.kind in TIMES:
        return None
    if infers_deletes:
        return f"history dates a delete by its capture time, which does not compare with the {type} of {name}; {remedy}"
    if type.is_number or (type.kind == "text" and not type.large):
        return None
    return f"history cannot be dated by {name}, which is {type}; {remedy}"
