"""What a history stores, which depends on its source and on the column that dates its versions."""

from dataclasses import dataclass
from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.types import BOOLEAN, INTEGER, TIMESTAMP, Schema, Type
from incremental_assets.silver.columns import INFERRED, IS_DELETE, TIMESTAMPS
from incremental_assets.silver.plan import Plan

HISTORY = "__history"
SUPERSEDED = "__superseded"
SEEN = "audit__last_seen"  # `valid_from` at a version's newest row, once it is held from running backwards


@dataclass(frozen=True)
class HistoryLayout:
    """The two tables of a plan that keeps history."""

    plan: Plan

    @property
    def valid_from(self) -> str:
        """The column that says from when a row holds, and so dates the versions."""
        assert self.plan.silver.clock
        return self.plan.silver.clock

    @property
    def valid_from_type(self) -> Type:
        """The type of the intervals' ends."""
        return self.plan.schema.get(self.valid_from, TIMESTAMP)

    @property
    def lead(self) -> str:
        """The first of the columns that order a key's rows."""
        return next(iter(self.plan.order))

    @property
    def valid_from_leads(self) -> bool:
        """Whether `valid_from` never runs backwards, so that a row which lost to another of its time never counts."""
        return self.valid_from == self.lead

    @property
    def folds(self) -> bool:
        """Whether a version is stored as one event, with its first row's origin and its newest row's values.

        Snapshots repeat every row, and Bronze is read again for one that comes late, so the repeats need no storing.
        """
        return self.plan.from_snapshots and self.valid_from_leads

    @cached_property
    def origin(self) -> Schema:
        """The columns that say which row of Bronze an event is."""
        return {name: self.plan.delivered[name] for name in (*TIMESTAMPS, *self.plan.position)}

    @cached_property
    def history(self) -> Schema:
        """The columns of <table>__history."""
        interval = {
            names.VALID_FROM: self.valid_from_type,
            names.VALID_TO: self.valid_from_type,
            names.IS_CURRENT: BOOLEAN,
        }
        if not self.valid_from_leads:
            interval[SEEN] = self.valid_from_type
        return self.plan.schema | interval | self.origin

    @cached_property
    def superseded(self) -> Schema:
        """The columns of <table>__superseded, which are those of an event."""
        return self.plan.schema | self.origin | {IS_DELETE: INTEGER, INFERRED: INTEGER}

    def seen(self, alias: str) -> str:
        """Return SQL for the time of the newest row of a stored version."""
        column = self.valid_from if self.valid_from_leads else SEEN
        return f"{alias}.{self.plan.dialect.quote(column)}"

    def time(self, alias: str, captured: str) -> str:
        """Return SQL for an event's time. A delete that has no row of its own has only the time it was `captured`."""
        dialect = self.plan.dialect
        if self.valid_from == names.INGESTED:
            return captured
        own_time = f"{alias}.{dialect.quote(self.valid_from)}"
        if not self.plan.infers_deletes:
            return own_time
        if self.valid_from_type.kind == "date":  # by way of text, since Oracle's DATE would keep the time of day
            captured = dialect.parse(f"SUBSTR({dialect.to_text(captured, TIMESTAMP)}, 1, 10)", self.valid_from_type)
        elif self.valid_from_type.kind == "timestamptz":
            captured = dialect.from_utc(captured)
        return f"COALESCE({own_time}, {captured})"
