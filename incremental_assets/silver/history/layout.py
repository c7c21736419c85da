"""What a history stores, which depends on its source and on the column that dates its versions."""

from dataclasses import dataclass
from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.types import BOOLEAN, INTEGER, TIMESTAMP, Schema, Type
from incremental_assets.declaration.clocks import TIMES
from incremental_assets.silver.columns import INFERRED, IS_DELETE, NO_TIME, TIMESTAMPS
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
        if self.valid_from != names.INGESTED and self.plan.infers_deletes:
            return False  # such a delete is dated by its capture time, wherever its values place it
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
        quote = self.plan.dialect.quote
        own_time = f"{alias}.{quote(self.valid_from)}"
        if self.valid_from_leads:
            return own_time
        return f"COALESCE({alias}.{quote(SEEN)}, {own_time})"  # it has none from before its source marked deletes

    @property
    def falls_back_on_capture(self) -> bool:
        """Whether a change for which `valid_from` gives no time is dated by its capture time."""
        is_own_time = self.valid_from != names.INGESTED and self.valid_from_type.kind in TIMES
        return is_own_time and not self.valid_from_leads

    def is_missed(self, *, is_delete: str, inferred: str, valid_from: str) -> str:
        """Return the condition that an event only says that its key was found gone, given SQL for its columns."""
        if not self.plan.infers_deletes:
            return "1 = 0"
        if not self.plan.silver.deleted_when:  # then every delete is one, whatever values it carries
            return f"{is_delete} = 1"
        return f"({inferred} = 1 OR ({is_delete} = 1 AND {valid_from} IS NULL))"

    def time(self, alias: str, captured: str, *, is_missed: str | None = None) -> str:
        """Return SQL for an event's time. A key that `is_missed` ends at the time when that was `captured`.

        A row without a value has the earliest time, so that it holds from the start, or from its key's row before it.
        """
        dialect = self.plan.dialect
        if self.valid_from == names.INGESTED:
            return f"COALESCE({captured}, {self._earliest()})"
        time = f"{alias}.{dialect.quote(self.valid_from)}"
        if is_missed and self.plan.infers_deletes:
            time = f"CASE WHEN {is_missed} THEN {self.as_valid_from(captured)} ELSE {time} END"
        return f"COALESCE({time}, {self._earliest()})"

    def as_valid_from(self, timestamp: str) -> str:
        """Return SQL for an audit timestamp in the type of `valid_from`, which must be a date or a time."""
        dialect = self.plan.dialect
        if self.valid_from_type.kind == "date":  # by way of text, since Oracle's DATE would keep the time of day
            return dialect.parse(f"SUBSTR({dialect.to_text(timestamp, TIMESTAMP)}, 1, 10)", self.valid_from_type)
        if self.valid_from_type.kind == "timestamptz":
            return dialect.from_utc(timestamp)
        return timestamp

    def _earliest(self) -> str:
        """Return SQL for the value of `valid_from` that stands for none."""
        dialect = self.plan.dialect
        if self.valid_from_type.kind in TIMES:
            return self.as_valid_from(dialect.cast(dialect.literal(NO_TIME), TIMESTAMP))
        earliest = "0" if self.valid_from_type.is_number else dialect.literal(" ")  # on Oracle, empty text is NULL
        return dialect.cast(earliest, self.valid_from_type)
