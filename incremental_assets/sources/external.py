"""The source `external`: a Bronze table that something else appends to. It is only observed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from incremental_assets.bronze.batch import Batch, Observation
from incremental_assets.core import names
from incremental_assets.core.digests import digest
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import TIMESTAMPTZ, utc
from incremental_assets.declaration import External
from incremental_assets.engines import Warehouse
from incremental_assets.sources.base import Batches, ReadContext, Source, timestamp_field
from incremental_assets.sources.polling import Finding, Pace, PollContext
from incremental_assets.sources.traits import ChangeTracker, Traits
from incremental_assets.sql.dialect import Field, Fields, Table
from incremental_assets.sql.expressions import flag, in_utc
from incremental_assets.state.model import Details, State

_EPOCH_END = "/"


class ExternalDetails(Details):
    """What an external table remembers of its comparisons."""

    reconciled: str = ""  # the batch of the last run that found rows which a Silver had overlooked
    compared_at: datetime | None = None  # when such rows were last looked for


class ExternalSource(Source):
    settings: External
    traits = Traits(
        materialized=False, commits_in_order=False, numbers_rows=False, utc_timestamps=False, binary_collation=False
    )

    def describe(self, text: Callable[[object], str]) -> str:
        return f"{text(self.settings.table)}, which is filled outside this pipeline."

    def origin(self) -> str:
        return f"whatever writes {self.settings.table}, whose rows are merged if they come again"

    def deps(self) -> Sequence[str]:
        return self.settings.deps

    @property
    def is_compared(self) -> bool:
        return self.settings.late_within is not None

    def compare_schedule(self) -> str | None:
        return self.settings.reconcile.schedule

    def has_work(self, poll: PollContext) -> Finding:
        db = poll.store.db
        token = self.change_tracker.token(db, poll.table, self.columns(db, poll.table), state=poll.state)
        return Finding(token=token, in_sync=token == poll.state.data_version)

    def pace(self, usual: float) -> Pace:
        return Pace(self.poll_seconds(usual), self.poll_seconds(usual))

    def read(self, context: ReadContext) -> Batches:
        """Observe the table's size and watermark. Rows that are dated in the future do not move the watermark."""
        db = context.db
        table = context.session.table(self.key)
        state = context.state(self.key)
        fields = self.columns(db, table)
        token = self.change_tracker.token(db, table, fields, state=state)
        changed = token != state.data_version
        rows = state.row_count
        new_rows = 0
        newest = None
        if changed:
            updated = in_utc(db.dialect, fields[names.UPDATED], "b")
            is_new = f"{updated} <= {db.dialect.literal(context.now())}"
            if state.watermark:
                is_new += f" AND {updated} > {db.dialect.literal(state.watermark)}"
            rows, new_rows, newest = db.row(
                f"SELECT COUNT(*), SUM({flag(is_new)}), MAX(CASE WHEN {is_new} THEN {updated} END) FROM {table} b"
            )
        watermark = TIMESTAMPTZ.python(newest) or state.watermark
        result = BronzeResult(
            status="SUCCESS" if changed and rows else "NO_NEW_DATA",
            loaded_rows=max(int(new_rows or 0), int(rows) - state.row_count),  # late rows show only in the count
            watermark=watermark,
            window_from=state.watermark,
            window_to=watermark,
            data_version=token,
            compared_at=state.load(ExternalDetails).compared_at,
            columns={name: str(field.type) for name, field in fields.items()},
        )
        yield Batch([Observation(key=self.key, result=result, row_count=int(rows))])

    @property
    def change_tracker(self) -> ChangeTracker:
        return _TableToken(self.settings.late_within)

    def columns(self, db: Warehouse, table: Table) -> dict[str, Field]:
        return self.with_timestamps(db.describe(table), table.label)

    def with_timestamps(self, fields: Fields, where: str) -> dict[str, Field]:
        found = dict(fields)
        renamed = set()
        for setting, ours in (("ingest_timestamp", names.INGESTED), ("update_timestamp", names.UPDATED)):
            theirs = getattr(self.settings, setting)
            remedy = f"Add it, or name the right one in `external.{setting}`."
            found[ours] = timestamp_field(found, [theirs, ours], where=where, remedy=remedy)
            renamed.add(names.fold(theirs))
        renamed -= {names.INGESTED, names.UPDATED}
        return {name: field for name, field in found.items() if name not in renamed}


@dataclass(frozen=True)
class _TableToken(ChangeTracker):
    """The warehouse's own change token of the table.

    With `late_within` it covers only the recent rows. It then begins with an epoch, which an edit changes.
    """

    late_within: timedelta | None

    def token(self, db: Warehouse, table: Table, fields: Fields, state: State | None) -> str:
        if self.late_within is None:
            return db.change_token(table, fields)
        assert state
        epoch = digest(f"{self.late_within} {state.load(ExternalDetails).reconciled}")
        recent = ""
        if not db.settings.bills_for_uptime:  # where it does, the whole table's token is free, and a query is not
            newest = _newest(db, table, fields, since=state.watermark) or _newest(db, table, fields, since=None)
            oldest = self.oldest_expected(newest) if newest else None
            if oldest:
                updated = fields[names.UPDATED]
                recent = f" WHERE {updated.sql} >= {db.dialect.bound(oldest, updated)}"
        return f"{epoch}{_EPOCH_END}{db.change_token(table, fields, recent)}"

    def oldest_expected(self, newest: datetime) -> datetime | None:
        if self.late_within is None:
            return None
        return newest - min(self.late_within, newest - utc(datetime.min))

    def same_epoch(self, token: str | None, other: str | None) -> bool:
        return _epoch(token) == _epoch(other)

    def after_comparison(self, now: datetime, *, new_epoch: str | None) -> Details:
        if new_epoch:
            return ExternalDetails(compared_at=now, reconciled=new_epoch)
        return ExternalDetails(compared_at=now)


def _epoch(token: str | None) -> str:
    return (token or "").rpartition(_EPOCH_END)[0]


def _newest(db: Warehouse, table: Table, fields: Fields, *, since: datetime | None) -> datetime | None:
    """Return the latest update timestamp that is not in the future. One that is known, `since`, spares a scan."""
    dialect = db.dialect
    field = fields[names.UPDATED]
    updated = in_utc(dialect, field, "b")
    condition = f"{updated} BETWEEN {dialect.literal(datetime.min)} AND {dialect.clock}"
    if since:
        condition += f" AND b.{field.sql} >= {dialect.bound(since, field)}"
    (found,) = db.row(f"SELECT MAX({updated}) FROM {table} b WHERE {condition}")
    newest: datetime | None = TIMESTAMPTZ.python(found)
    return newest
