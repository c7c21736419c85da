"""What a source is given when it is asked whether it has work, and what it answers. A sensor and a run both ask."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import BaseModel

from incremental_assets.bronze.manifest import Manifest
from incremental_assets.core.keys import TableKey
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import State
from incremental_assets.state.session import Session
from incremental_assets.state.store import Store

OFTEN = 30.0  # seconds
SELDOM = 300.0


def has_come_round(schedule: str | None, *, since: datetime | None, now: datetime) -> bool:
    """Return whether a cron schedule, in UTC, has had one of its times since a task was last done, if it ever was."""
    if schedule is None:
        return False
    if since is None:
        return True
    from croniter import croniter  # slow to import

    next_time: datetime = croniter(schedule, since.astimezone(UTC)).get_next(datetime)
    return next_time <= now


class Pace(NamedTuple):
    """How often a table is polled."""

    poll: float  # the seconds between two polls that ask the warehouse
    tick: float  # the most seconds between two ticks of the sensor


class Listing(NamedTuple):
    """What a source saw without the warehouse."""

    mark: str  # a new one brings the next poll forward
    seen: Any  # for the source's own use in `has_work`


class PollState(BaseModel):
    """What the sensor remembers of its last poll of a Bronze table."""

    looked_at: float = 0.0
    follow: bool = False  # poll again at the next tick, whatever the interval
    slow_at: float = 0.0  # when a poll last ran out of time
    listing: str = ""  # the mark of the last listing
    loaded: str = ""  # a mark of that and of Bronze's last commit, when nothing was pending
    pending: dict[str, float] = {}  # since when each pending delivery, or each set of older ones, has been as it is
    backlog_until: float = 0.0  # the time of the last delivery in the oldest set, while that is settling


@dataclass(frozen=True, kw_only=True)
class PollContext:
    """One poll of a Bronze table."""

    store: Store
    table: Table
    state: State
    manifest: Manifest
    remembered: PollState  # where the source may note what the next poll should know
    listing: Listing | None
    now: float
    silvers: str  # a mark of the declarations of the Silver tables that read it
    session: Session  # which connects to the source
    shared_answers: dict[object, bool]  # for all the tables of one look, so that a common question is asked once
    decimal_comma: bool = False  # as in the `Needs` of those Silver tables


@dataclass(frozen=True)
class Due:
    """Work that a table has waiting."""

    key: TableKey
    why: str
    causes: list[str]  # marks; while no new one appears, a run has tried this work already
    with_silvers: bool = False  # it is sure to bring rows, so the same run should merge them
    gap: float = 0.0  # the least time between two requests


@dataclass(kw_only=True)
class Finding:
    """What one poll found."""

    due: list[Due] = field(default_factory=list)
    idle: bool = False  # a load is sure to find nothing, and to repeat the stored notices
    in_sync: bool = False  # the table has all that its source has
    seen: list[str] = field(default_factory=list)  # for the sensor to say
    token: str | None = None  # of a table that someone else writes: it differs whenever the rows do
    unsettled: list[str] = field(default_factory=list)  # marks of the deliveries that may still be changing
    settles_at: float | None = None  # when the first of those will have stood still for long enough
