"""`reconcile` on an external Bronze: looking for the rows that came later than its `late_within`."""

from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import ReconcileResult
from incremental_assets.pipeline import inputs
from incremental_assets.silver import feeds
from incremental_assets.silver.progress import position
from incremental_assets.silver.progress.checksums import HourlyChecksums
from incremental_assets.silver.resolve import resolve
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.sources.traits import ChangeTracker
from incremental_assets.state.protocol import transaction
from incremental_assets.state.run import Run


def compare(run: Run, tracker: ChangeTracker) -> ReconcileResult:
    """Hold the old rows against what each Silver has merged. If they differ, its next run reads them all."""
    found = [_overlooked(run, TableKey("silver", name)) for name in run.session.declaration.readers(run.key.name)]
    late_rows = max((sum(hours) for hours in found), default=0)
    repair = any(found) and run.options.repair is not False
    result = ReconcileResult(
        status="SUCCESS" if repair else "NO_NEW_DATA",
        watermark=run.state.watermark,
        source_rows=run.db.count(run.table),
        late_rows=late_rows,
    )
    with transaction([run]):
        details = tracker.new_epoch(run.batch_id) if repair else None
        return run.record(result, row_count=run.state.row_count, details=[details])


def _overlooked(run: Run, key: TableKey) -> list[int]:
    """For each hour that a Silver's runs no longer read, and that does not add up, the rows that it has gained."""
    session, silver = run.session, run.session.declaration.silver[key.name]
    table, bronzes = session.table(key), inputs.of(session, key)
    found, _ = feeds.find(run.db, silver, bronzes, inputs.named_in_sql(session, silver), need_all=True)
    if not found:
        return []
    plan = resolve(run.db, silver, table, bronzes, found)
    (feed,) = (feed for feed in plan.feeds if feed.name == run.key.name)
    merged = position(run.store.state(table), run.db.dialect.identity(run.table), plan.several)
    return HourlyChecksums(run.store, plan, feed, merged, Scope(Reads.REJECTS)).overlooked(merged)
