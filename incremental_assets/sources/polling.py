"""What the sensor gives a source when it asks what is due, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from incremental_assets.core.keys import TableKey
from incremental_assets.engines import Reader
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import State
from incremental_assets.state.store import Store

OFTEN, SELDOM = 30.0, 300.0  # seconds


class Pace(NamedTuple):
    """The seconds between two looks in the warehouse, and the most between two ticks of the sensor."""

    look: float
    tick: float


class Glance(NamedTuple):
    """What a source saw without the warehouse. A new `mark` brings the next look forward."""

    mark: str
    seen: Any  # for the source's own use in `due`


class Watch(BaseModel):
    """What the sensor remembers of its last look at a Bronze table."""

    looked_at: float = 0.0
    follow: bool = False  # look again at the next tick, whatever the interval
    slow_at: float = 0.0  # when a look last ran out of time
    listing: str = ""  # the mark of the last glance
    loaded: str = ""  # a mark of that and of Bronze's last commit, when nothing was pending
    warned: list[str] = []  # what a glance has warned of, for as long as the asset may show it
    pending: dict[str, float] = {}  # since when each pending delivery has been as it is


@dataclass(frozen=True)
class Look:
    """One look at a Bronze table. The source may note in `watch` what the next one should know."""

    store: Store
    table: Table
    state: State
    watch: Watch
    glance: Glance | None
    now: float
    silvers: str  # a mark of the declarations of the Silver tables that read it
    reader: Callable[[str | None], Reader]  # connects to one of `connections`


@dataclass(frozen=True)
class Due:
    """Work that a table has waiting."""

    key: TableKey
    why: str
    causes: list[str]  # marks; while no new one appears, a run has tried this work already
    with_silvers: bool = False  # it is sure to bring rows, so the same run should merge them
    gap: float = 0.0  # the least time between two requests


@dataclass
class Finding:
    """What one look found."""

    due: list[Due] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    token: str | None = None  # of a table that someone else writes: it differs whenever the rows do
    unsettled: list[str] = field(default_factory=list)  # marks of the deliveries that may still be changing
    settles_at: float | None = None  # when the first of those will have stood still for long enough
