"""The comparison of a Bronze that has a change tracker: looking for the rows that came later than its `late_within`."""

from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import ReconcileResult
from incremental_assets.pipeline import inputs
from incremental_assets.silver.hourly_checksums import HourlyChecksums
from incremental_assets.silver.inputs import find_inputs
from incremental_assets.silver.resolution import resolve
from incremental_assets.silver.state import SilverDetails
from incremental_assets.sources.traits import ChangeTracker
from incremental_assets.state.protocol import transaction
from incremental_assets.state.run import Run


def compare(run: Run, tracker: ChangeTracker) -> ReconcileResult:
    """Hold the old rows against what each Silver has merged. If they differ, its next run reads them all."""
    readers = run.session.declaration.readers(run.key.name)
    overlooked = [_overlooked_rows(run, TableKey("silver", name)) for name in readers]
    repairs = run.options.repair is not False
    new_epoch = run.batch_id if repairs and any(overlooked) else None
    late_rows = max((sum(by_hour) for by_hour in overlooked), default=0)
    now = run.now()
    result = ReconcileResult(
        status="SUCCESS" if new_epoch else "NO_NEW_DATA",
        watermark=run.state.watermark,
        compared_at=now if repairs else None,
        source_rows=run.db.count(run.table),
        late_rows=late_rows,
        differences={"late": late_rows} if late_rows else {},
    )
    with transaction([run]):
        details = tracker.after_comparison(now, new_epoch=new_epoch) if repairs else None
        return run.record(result, row_count=run.state.row_count, details=[details])


def _overlooked_rows(run: Run, key: TableKey) -> list[int]:
    """Return the rows gained by each hour that a Silver's runs no longer read, and that does not add up."""
    session = run.session
    silver = session.declaration.silver[key.name]
    table = session.table(key)
    bronzes = inputs.of(session, key)
    state = run.store.state(table)
    if state.watermark is None:  # its first merge reads all the rows
        return []
    readable, _ = find_inputs(run.db, silver, bronzes, tables=inputs.named_in_sql(session, silver), need_all=True)
    if not readable:
        return []
    plan = resolve(run.db, silver, table, bronzes=bronzes, inputs=readable)
    (compared,) = (each for each in plan.inputs if each.name == run.key.name)
    identity = run.db.dialect.identity(run.table)
    merged = state.load(SilverDetails).position(identity, watermark=state.watermark, several=plan.several)
    return HourlyChecksums(run.store, plan, compared, merged=merged).overlooked_rows()
