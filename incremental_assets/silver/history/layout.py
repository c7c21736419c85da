"""What a history stores, which depends on its clock and its source."""

from dataclasses import dataclass
from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.types import BOOLEAN, INTEGER, TIMESTAMP, Schema, Type
from incremental_assets.silver.columns import INFERRED, IS_DELETE, TIMESTAMPS
from incremental_assets.silver.plan import Plan

HISTORY, SUPERSEDED = "__history", "__superseded"
SEEN = "audit__last_seen"  # the clock at a version's newest row, once it is held from running backwards


@dataclass(frozen=True)
class Layout:
    """The two tables of a plan that keeps history."""

    plan: Plan

    @property
    def clock(self) -> str:
        """The column that dates the versions."""
        return self.plan.silver.clock or ""

    @property
    def lead(self) -> str:
        """The first of the columns that order a key's rows."""
        return next(iter(self.plan.order))

    @property
    def clock_leads(self) -> bool:
        """Whether the clock never runs backwards, so that a row which lost to another of its time never counts."""
        return self.clock == self.lead

    @property
    def folds(self) -> bool:
        """Whether a version is stored as one event, with its first row's origin and its newest row's values.

        Snapshots repeat every row, and Bronze is read again for one that comes late, so the repeats need no storing.
        """
        return self.plan.from_snapshots and self.clock_leads

    @property
    def clock_type(self) -> Type:
        """The type of the intervals' ends."""
        return self.plan.schema.get(self.clock, TIMESTAMP)

    @cached_property
    def origin(self) -> Schema:
        """The columns that say which row of Bronze an event is."""
        return {name: self.plan.delivered[name] for name in (*TIMESTAMPS, *self.plan.position)}

    @cached_property
    def history(self) -> Schema:
        """The columns of <table>__history."""
        interval = {names.VALID_FROM: self.clock_type, names.VALID_TO: self.clock_type, names.IS_CURRENT: BOOLEAN}
        return self.plan.schema | interval | ({} if self.clock_leads else {SEEN: self.clock_type}) | self.origin

    @cached_property
    def superseded(self) -> Schema:
        """The columns of <table>__superseded, which are those of an event."""
        return self.plan.schema | self.origin | {IS_DELETE: INTEGER, INFERRED: INTEGER}

    def seen(self, alias: str) -> str:
        """SQL for the clock at the newest row of a stored version."""
        return self.plan.dialect.listed([self.clock if self.clock_leads else SEEN], alias)

    def time(self, alias: str, captured: str) -> str:
        """SQL for an event's clock value. A delete that has no row of its own has only its capture time."""
        d, kind = self.plan.dialect, self.clock_type.kind
        if self.clock == names.INGESTED:
            return captured
        if not self.plan.infers_deletes:
            return d.listed([self.clock], alias)
        if kind == "date":  # by way of text, since Oracle's DATE would keep the time of day
            captured = d.parse(f"SUBSTR({d.to_text(captured, TIMESTAMP)}, 1, 10)", self.clock_type)
        return (
            f"COALESCE({d.listed([self.clock], alias)}, {d.from_utc(captured) if kind == 'timestamptz' else captured})"
        )
