"""A Silver's progress through all its sources, each of which has its own."""

from __future__ import annotations

from datetime import datetime

from incremental_assets.silver.plan import Plan
from incremental_assets.silver.progress.base import Progress
from incremental_assets.silver.progress.checksums import HourlyChecksums
from incremental_assets.silver.progress.watermark import Watermark
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.state import Position, SilverDetails
from incremental_assets.sources import Source
from incremental_assets.sources.loads import News
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.script import Script
from incremental_assets.state.model import State
from incremental_assets.state.store import Store


def progress_of(source: Source) -> type[Progress]:
    """How progress through a source's Bronze is kept."""
    return HourlyChecksums if source.change_tracker else Watermark


def position(state: State, bronze: str, several: bool) -> Position:
    """How far a Silver with this `state` has merged a Bronze table, which is given by its identity."""
    details = state.load(SilverDetails)
    alone = Position(watermark=state.watermark, token=details.token)
    was_alone = details.signature and details.signature.identity.source == bronze
    return details.positions.get(bronze) or (alone if was_alone or not several else Position())


class Overall:
    """The rows that are due from every feed. `each` has their progress, in the order of the plan's feeds."""

    def __init__(self, store: Store, plan: Plan, state: State, scope: Scope) -> None:
        self._plan, self._known = plan, state.load(SilverDetails).positions
        self._identities = [plan.dialect.identity(feed.bronze.table) for feed in plan.feeds]
        merged = [position(state, identity, plan.several) for identity in self._identities]
        # A new feed can change the columns that all are read into, and so what tells one reject from another.
        if plan.several and set(self._identities) - set(self._known):
            scope = scope.at_least(Reads.ALL)

        def find(scope: Scope) -> list[Progress]:
            pairs = zip(plan.feeds, merged, strict=True)
            return [progress_of(feed.bronze.source)(store, plan, feed, at, scope) for feed, at in pairs]

        self.each = find(scope)
        self.scope = next((progress.scope for progress in self.each if progress.scope != scope), scope)
        if any(progress.scope != self.scope for progress in self.each):
            self.each = find(self.scope)
        news = [progress.news for progress in self.each]
        self.news = News(revised=any(n.revised for n in news), lost_rows=sum(n.lost_rows for n in news))
        self.revisits = any(progress.revisits for progress in self.each)
        self._merged = merged

    @property
    def all_merged_until(self) -> datetime | None:
        """The time up to which the rows of every feed were merged before this run."""
        times = [merged.watermark for merged in self._merged]
        return min(filter(None, times)) if all(times) else None

    def watermark(self, newest: datetime | None) -> datetime | None:
        """The latest of the feeds' next watermarks."""
        return max(filter(None, (progress.watermark(newest) for progress in self.each)), default=None)

    def script(self, staged: Table) -> Script:
        """What notes the staged rows as merged."""
        return sum((progress.script(staged) for progress in self.each), Script())

    def _positions(self, newest: datetime | None) -> list[Position]:
        """Where each feed stands after this merge."""
        return [
            Position(watermark=progress.watermark(newest), token=progress.token or merged.token)
            for progress, merged in zip(self.each, self._merged, strict=True)
        ]

    def details(self, newest: datetime | None) -> SilverDetails:
        """What to remember. A feed that is held up keeps its position, unless all was to be read."""
        if not self._plan.several:
            return SilverDetails(token=self._positions(newest)[0].token, positions={})
        now = dict(zip(self._identities, self._positions(newest), strict=True))
        return SilverDetails(positions=({} if self.scope.whole else self._known) | now)
