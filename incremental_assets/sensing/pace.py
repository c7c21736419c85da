"""How often to look at a table, and how long to wait before asking again."""

from incremental_assets.declaration import Declaration
from incremental_assets.sources import source_of
from incremental_assets.sources.polling import OFTEN, SELDOM, Pace

FIRST_BACKOFF, LONGEST_BACKOFF = 60.0, 3600.0  # seconds


def of(declaration: Declaration, bronze: str) -> Pace:
    """How often to look at a Bronze table and its Silvers."""
    return source_of(declaration, bronze).pace(SELDOM if declaration.warehouse.bills_for_uptime else OFTEN)


def tick_seconds(declaration: Declaration) -> int:
    """The time between two ticks: the shortest that any table needs."""
    return max(int(min(of(declaration, name).tick for name in declaration.bronze)), 1)


def backoff_seconds(attempts: int) -> float:
    """The wait after so many runs have left the same work undone."""
    return min(FIRST_BACKOFF * 2.0 ** min(attempts - 1, 20), LONGEST_BACKOFF)
