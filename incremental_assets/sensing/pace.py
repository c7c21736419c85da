"""How often to poll a table, and how long to wait before asking again."""

from incremental_assets.declaration import Declaration
from incremental_assets.sources import source_of
from incremental_assets.sources.polling import OFTEN, SELDOM, Pace

FIRST_BACKOFF = 60.0  # seconds
LONGEST_BACKOFF = 3600.0


def of(declaration: Declaration, bronze: str) -> Pace:
    """Return how often to poll a Bronze table and its Silvers."""
    usual = source_of(declaration, bronze).pace(SELDOM if declaration.warehouse.bills_for_uptime else OFTEN)
    limits = [freshness for key in declaration.with_readers(bronze) if (freshness := declaration.table(key).freshness)]
    if not limits or declaration.bronze[bronze].poll_interval is not None:
        return usual
    soon_enough = min(limits).total_seconds() / 4  # a run is due at half of it
    return Pace(min(usual.poll, soon_enough), min(usual.tick, soon_enough))


def tick_seconds(declaration: Declaration) -> int:
    """Return the time between two ticks: the shortest that any table needs."""
    return max(int(min(of(declaration, name).tick for name in declaration.bronze)), 1)


def backoff_seconds(attempts: int) -> float:
    """Return the wait after so many runs have left the same work undone."""
    return min(FIRST_BACKOFF * 2.0 ** min(attempts - 1, 20), LONGEST_BACKOFF)
