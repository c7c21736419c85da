"""The columns that can be a history's `valid_from`, by which its versions are dated."""

from incremental_assets.core.types import Type

TIMES = ("date", "timestamp", "timestamptz")


def clock_fault(name: str, column_type: Type, infers_deletes: bool) -> str | None:
    """Return why a column cannot be `valid_from`, or None if it can.

    A delete that is inferred has no row, and so is dated by its capture time.
    """
    remedy = "name a date or timestamp in `history.valid_from`"
    if column_type.kind in TIMES:
        return None
    if infers_deletes:
        return (
            f"history dates a delete by its capture time, which does not compare with the {column_type} of {name}; "
            f"{remedy}"
        )
    if column_type.is_number or (column_type.kind == "text" and not column_type.large):
        return None
    return f"history cannot be dated by {name}, which is {column_type}; {remedy}"
