"""A Bronze table that something else appends to. It is only observed."""

from collections.abc import Callable, Sequence

from incremental_assets.core import names
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import TIMESTAMPTZ
from incremental_assets.declaration import External
from incremental_assets.engines import Warehouse
from incremental_assets.sources.base import Loaded, Source, timestamp
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.watching import Finding, Look, Pace
from incremental_assets.sql.dialect import Field, Fields, Table
from incremental_assets.sql.expressions import flag, in_utc
from incremental_assets.state.run import Run


class ExternalSource(Source):
    settings: External
    managed = False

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
        token = db.change_token(run.table, fields)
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
        with run.transaction():
            return Loaded(run.record(result, row_count=int(rows), window=(before, watermark)))

    def pace(self, usual: float) -> Pace:
        return Pace(self.poll_seconds(usual), self.poll_seconds(usual))

    def due(self, look: Look) -> Finding:
        db = look.store.db
        return Finding(token=db.change_token(look.table, self.columns(db, look.table)))
