"""A Bronze table that something else appends to. It is only observed."""

from collections.abc import Callable, Sequence
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.digests import digest
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import TIMESTAMPTZ, utc
from incremental_assets.declaration import External
from incremental_assets.engines import Warehouse
from incremental_assets.sources.base import Loaded, Source, timestamp
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.polling import Finding, Look, Pace
from incremental_assets.sources.traits import ChangeTracker, Traits
from incremental_assets.sql.dialect import Field, Fields, Table
from incremental_assets.sql.expressions import flag, in_utc
from incremental_assets.state.model import Details, State
from incremental_assets.state.protocol import transaction
from incremental_assets.state.run import Run

_EPOCH_END = "/"


class ExternalDetails(Details):
    reconciled: str = ""  # the batch of the last `reconcile` that found rows which a Silver had overlooked


class ExternalSource(Source, ChangeTracker):
    settings: External
    traits = Traits(
        materialized=False, commits_in_order=False, numbers_rows=False, utc_timestamps=False, binary_collation=False
    )

    @property
    def change_tracker(self) -> ChangeTracker:
        return self

    def describe(self, text: Callable[[object], str]) -> str:
        return f"{text(self.settings.table)}, which is filled outside this pipeline."

    def deps(self) -> Sequence[str]:
        return self.settings.deps

    def columns(self, db: Warehouse, table: Table) -> dict[str, Field]:
        return self.with_timestamps(db.describe(table), table.label)

    def with_timestamps(self, fields: Fields, where: str) -> dict[str, Field]:
        found, renamed = dict(fields), set()
        for setting, ours in (("ingest_timestamp", names.INGESTED), ("update_timestamp", names.UPDATED)):
            theirs = getattr(self.settings, setting)
            found[ours] = timestamp(
                found, [theirs, ours], where, f"Add it, or name the right one in `external.{setting}`."
            )
            renamed.add(names.fold(theirs))
        return {name: field for name, field in found.items() if name not in renamed - {names.INGESTED, names.UPDATED}}

    def load(self, run: Run, needs: Needs) -> Loaded:
        """Note the table's size and watermark. Rows dated in the future do not move the watermark."""
        db, d, before = run.db, run.db.dialect, run.state.watermark
        fields = self.columns(db, run.table)
        token = self.token(db, run.table, fields, run.state)
        rows, new, newest = run.state.row_count, 0, None
        changed = token != run.state.data_version
        if changed:
            updated = in_utc(d, fields[names.UPDATED], "b")
            past = f"{updated} <= {d.literal(run.now())}"
            fresh = f"{past} AND {updated} > {d.literal(before)}" if before else past
            rows, new, newest = db.row(
                f"SELECT COUNT(*), SUM({flag(fresh)}), MAX(CASE WHEN {fresh} THEN {updated} END) FROM {run.table} b"
            )
        watermark = TIMESTAMPTZ.python(newest) or before
        result = BronzeResult(
            status="SUCCESS" if changed and rows else "NO_NEW_DATA",
            loaded_rows=max(int(new or 0), int(rows) - run.state.row_count),  # late rows show only in the count
            watermark=watermark,
            window_from=before,
            window_to=watermark,
            data_version=token,
            columns={name: str(field.type) for name, field in fields.items()},
        )
        with transaction([run]):
            return Loaded(run.record(result, row_count=int(rows), window=(before, watermark)))

    def pace(self, usual: float) -> Pace:
        return Pace(self.poll_seconds(usual), self.poll_seconds(usual))

    def due(self, look: Look) -> Finding:
        db = look.store.db
        return Finding(token=self.token(db, look.table, self.columns(db, look.table), look.state))

    @property
    def is_compared(self) -> bool:
        return self.settings.late_within is not None

    def compare_schedule(self) -> str | None:
        return self.settings.reconcile.schedule

    def token(self, db: Warehouse, table: Table, fields: Fields, state: State | None) -> str:
        """With `late_within` it covers only the recent rows. It then begins with an epoch, which an edit changes."""
        if (late_within := self.settings.late_within) is None:
            return db.change_token(table, fields)
        assert state
        epoch = digest(f"{late_within} {state.load(ExternalDetails).reconciled}")
        if db.settings.bills_for_uptime:  # where the whole table's token is free, and a query is not
            return f"{epoch}{_EPOCH_END}{db.change_token(table, fields)}"
        newest = _newest(db, table, fields, state.watermark) or _newest(db, table, fields, None)
        updated, oldest = fields[names.UPDATED], newest and self.oldest_expected(newest)
        recent = f" WHERE {updated.sql} >= {db.dialect.bound(oldest, updated)}" if oldest else ""
        return f"{epoch}{_EPOCH_END}{db.change_token(table, fields, recent)}"

    def oldest_expected(self, newest: datetime) -> datetime | None:
        late_within = self.settings.late_within
        return None if late_within is None else newest - min(late_within, newest - utc(datetime.min))

    def same_epoch(self, token: str | None, other: str | None) -> bool:
        return (token or "").rpartition(_EPOCH_END)[0] == (other or "").rpartition(_EPOCH_END)[0]

    def new_epoch(self, batch_id: str) -> Details:
        return ExternalDetails(reconciled=batch_id)


def _newest(db: Warehouse, table: Table, fields: Fields, since: datetime | None) -> datetime | None:
    """The latest update timestamp that is not in the future. One that is known to be there, `since`, spares a scan."""
    d, field = db.dialect, fields[names.UPDATED]
    recent = f" AND b.{field.sql} >= {d.bound(since, field)}" if since else ""
    past = f"{in_utc(d, field, 'b')} BETWEEN {d.literal(datetime.min)} AND {d.clock}"
    (found,) = db.row(f"SELECT MAX({in_utc(d, field, 'b')}) FROM {table} b WHERE {past}{recent}")
    newest: datetime | None = TIMESTAMPTZ.python(found)
    return newest
