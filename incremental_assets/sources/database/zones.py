"""The zone of a cursor that has none, where `timezone` does not say it.

The source's own defaults stamp such a column in the server's zone, and many applications stamp it in UTC. Nothing
shows which it was. So the column is read as UTC, and each window is widened to cover the server's zone too.
"""

from datetime import timedelta
from typing import NamedTuple

from incremental_assets.engines import Reader

# The server's wall time, and then UTC. Our sessions are pinned to UTC, so each asks for the configured zone.
_CLOCKS = {
    "postgres": "SELECT timezone(reset_val, now()), timezone('UTC', now()) FROM pg_settings WHERE name = 'TimeZone'",
    "mysql": "SELECT CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', @@global.time_zone), UTC_TIMESTAMP()",
    "oracle": "SELECT CAST(SYSTIMESTAMP AS TIMESTAMP), SYS_EXTRACT_UTC(SYSTIMESTAMP) FROM dual",
}

_NONE = timedelta(0)
_SUMMER_TIME = timedelta(hours=1)


class Margins(NamedTuple):
    """How far a stamp that was made just now may lie from UTC."""

    behind: timedelta = _NONE
    ahead: timedelta = _NONE


def margins(source: Reader) -> Margins:
    """Return the margins that cover the server's zone."""
    offset = _offset(source)
    if offset < _NONE:  # rows from before the clocks went forward are another hour behind
        return Margins(behind=_SUMMER_TIME - offset)
    return Margins(ahead=offset)


def _offset(source: Reader) -> timedelta:
    """Return the server's present offset from UTC, or none if it does not say."""
    if source.name not in _CLOCKS:
        return _NONE
    wall, utc = source.row(_CLOCKS[source.name])
    if wall is None:  # MySQL cannot convert to a named zone whose tables are not loaded
        return _NONE
    return timedelta(minutes=round((wall - utc) / timedelta(minutes=1)))
