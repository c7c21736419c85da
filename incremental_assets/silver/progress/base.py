"""What the merge and the sensor ask of a Silver's progress through one Bronze table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from datetime import datetime

from incremental_assets.declaration import Silver
from incremental_assets.silver.plan import Feed, Input, Plan
from incremental_assets.silver.scope import Scope
from incremental_assets.silver.state import Position
from incremental_assets.sources.loads import News
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.script import Script
from incremental_assets.state.model import State
from incremental_assets.state.store import Store


class Progress(ABC):
    """The rows that are due, and how to remember that they were merged.

    A condition here is SQL on the feed's relation, under the alias `b`.
    """

    scope: Scope  # as it was given, or wider if Bronze's new loads call for that
    news = News()
    due: str | None = None  # None if no row is
    visible = "1 = 1"  # the rows that this run may read at all
    joins = ""  # that `due` needs
    columns: dict[str, str] = {}  # to stage with each row
    revisits = False  # `due` may hold rows that were merged before
    token: str | None = None  # for `is_behind`

    @abstractmethod
    def __init__(self, store: Store, plan: Plan, feed: Feed, merged: Position, scope: Scope) -> None:
        """Find the rows that are due, after those that have been `merged`."""

    @staticmethod
    def suffix(silver: Silver, source: str) -> str | None:
        """That of the table beside Silver in which it is kept, if it needs one."""
        return None

    @staticmethod
    @abstractmethod
    def is_behind(store: Store, bronze: Input, bronze_state: State, token: str | None, merged: Position) -> bool:
        """Whether a merge would find rows, at less cost than finding them. `token` is Bronze's change token."""

    @abstractmethod
    def watermark(self, newest: datetime | None) -> datetime | None:
        """The next watermark. `newest` is the latest update timestamp read that is not in the future."""

    def script(self, staged: Table) -> Script:
        """What notes the staged rows as merged, beside the watermark."""
        return Script()
