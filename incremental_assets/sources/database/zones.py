"""The zone of a cursor that has none, where `timezone` does not say it.

The source's own defaults stamp such a column in the server's zone, and many applications stamp it in UTC. Nothing
shows which it was. So the column is read as UTC, and each window is widened to cover the server's zone too.
"""

from datetime import timedelta
from typing import NamedTuple

_NONE = timedelta(0)
_SUMMER_TIME = timedelta(hours=1)


class Margins(NamedTuple):
    """How far a stamp that was made just now may lie from UTC."""

    behind: timedelta = _NONE
    ahead: timedelta = _NONE


def margins(offset: timedelta) -> Margins:
    """Return the margins that cover a zone, given its present offset from UTC."""
    if offset < _NONE:  # rows from before the clocks went forward are another hour behind
        return Margins(behind=_SUMMER_TIME - offset)
    return Margins(ahead=offset)
