"""What is kept between two calls of a function."""

import json
import math
from typing import Any

from incremental_assets.state.model import Details

_MAX_DEPTH = 100


class InvalidState(Exception):
    """The state cannot be stored. The message says why, and the remedy."""


class PythonDetails(Details):
    """The checkpoint of the source `python`."""

    function: str | None = None  # the one that the state is known to belong to
    function_state: str = "{}"  # as JSON text, which gives back every string and number just as it was
    unfinished_run: str | None = None  # the owner of the run, if it stored this state at a `Checkpoint`
    snapshot_digest: str | None = None  # of the last call's rows, if they were a snapshot
    gave_dicts: bool = False
    awaited: list[str] = []  # the columns that Bronze has only because a Silver reads them
    spellings: dict[str, str] = {}  # the column of each header that had to be numbered


def dump_state(state: dict[str, Any]) -> str:
    """Return the state as JSON. What would not come back as it is, such as a tuple or a key 1, is refused."""
    fault = _fault(state, "state", _MAX_DEPTH)
    if fault:
        raise InvalidState(
            f"a state that is not JSON: {fault}. Keep only str, int, float, bool, None, lists, and "
            "dicts with str keys in it; a time as its `isoformat()`."
        )
    return json.dumps(state)


def _fault(value: object, place: str, depth: int) -> str | None:
    """Return what keeps a value, which is at `place` in the state, from being JSON."""
    if not depth:
        return f"it holds itself, or is nested more than {_MAX_DEPTH} deep"
    if isinstance(value, float):
        return None if math.isfinite(value) else f"{place} is {value}"
    if not isinstance(value, dict | list):
        return None if isinstance(value, str | int | None) else f"{place} is of type {type(value).__name__}"
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        if isinstance(value, dict) and not isinstance(key, str):
            return f"{place} has a key of type {type(key).__name__}"
        is_shown = depth == _MAX_DEPTH or isinstance(value, list)  # a nested key may be a row's value
        fault = _fault(item, f"{place}[{key!r}]" if is_shown else f"{place}[...]", depth - 1)
        if fault:
            return fault
    return None
