"""Is there work for a Silver table? These functions answer for the sensor and for a quiet run, and write nothing.

An ordinary merge has nothing to do if `has_work` gives no reason for any source, no table of `size_probes` has been
edited, and the table `is_as_built`. `idle_result` is then what that merge would return.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from incremental_assets.core.results import Reject, SilverResult
from incremental_assets.declaration import Declaration, Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import AUDIT_COLUMNS
from incremental_assets.silver.context import SAMPLES
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.inputs import Upstream
from incremental_assets.silver.outputs import declared_suffixes, output_probes
from incremental_assets.silver.outputs.tombstones import TombstonesOutput
from incremental_assets.silver.progress import progress_of
from incremental_assets.silver.rejects.stored import REJECTS, sample_open
from incremental_assets.silver.schema_evolution import can_take
from incremental_assets.silver.state import SilverDetails, declaration_digest, inputs_digest
from incremental_assets.silver.steps import rules
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.state.counts import CountDetails, Probe
from incremental_assets.state.model import State
from incremental_assets.state.notices import Notices
from incremental_assets.state.run import Run
from incremental_assets.state.store import Store


def size_probes(
    db: Warehouse, declaration: Declaration, silver: Silver, *, table: Table, state: State
) -> dict[str, Probe]:
    """Return, by suffix, what to count of a Silver and its companion tables to notice an edit by hand."""
    # Tombstones are kept for as long as Bronze holds markers of deletes, which may no longer be declared.
    suffixes = [*declared_suffixes(declaration, silver), TombstonesOutput.suffix]
    return output_probes(db, table, state, suffixes=suffixes)


def has_work(
    store: Store, silver: Silver, state: State, *, bronze: Upstream, bronze_state: State, token: str | None
) -> str | None:
    """Return why a Silver needs a merge, as far as one of its sources and its own state show, or None.

    `token` is the change token of a source that has a change tracker. Without it such a source is taken to have
    changed. A statement is sent only if Bronze has been written since the last merge's watermark.
    """
    details = state.load(SilverDetails)
    identity = store.db.dialect.identity(bronze.table)
    merged = details.position(identity, watermark=state.watermark, several=len(silver.sources) > 1)
    if progress_of(bronze.source).is_behind(store, bronze, bronze_state=bronze_state, token=token, merged=merged):
        return f"{bronze.source.key} has changed since the last merge"
    if details.signature and details.signature.declared != declaration_digest(silver):
        return "its declaration was edited"
    if state.status == "FAILED":  # in another mode, or with rows that have been taken away since
        return "its last run failed"
    if details.lacks_keys:
        return "an erasure has left some keys to be merged again"
    if details.repeated_keys or details.invalid_history_keys or state.load(Notices).notices:
        return "it is known to be wrong"
    if details.signature and (details.last_plan is None or details.open_reasons is None):
        return "its state does not say that it is up to date"
    layout = bronze.layout
    if layout and details.last_plan and layout.mark != details.last_plan.layouts.get(bronze.name, layout.mark):
        return f"the columns of {bronze.source.key} have changed"
    return None


def is_as_built(
    db: Warehouse,
    table: Table,
    state: State,
    *,
    bronzes: Sequence[Upstream],
    bronze_fields: Mapping[str, Fields | None],
) -> bool:
    """Return whether a Silver and its sources have the columns that the last merge planned with.

    `bronze_fields` are what `Source.columns` gives for each of the `bronzes`, by name. Only Silver is described here.
    A table that has never been merged is not as built.
    """
    details = state.load(SilverDetails)
    if details.signature is None or details.last_plan is None:
        return False
    if details.last_plan.inputs != inputs_digest(db.dialect, bronzes, bronze_fields):
        return False
    fields = db.find(table) or {}
    return all(
        name in fields and can_take(db.dialect, fields[name], column_type)
        for name, column_type in details.signature.types.items()
    )


def idle_result(run: Run, silver: Silver) -> SilverResult:
    """Return the result of a merge with nothing to do, from the run's state, for `Run.quiet_record` to complete.

    The table must be as built and have no work. Statements are sent only to sample open rejects.
    """
    state = run.state
    details = state.load(SilverDetails)
    last_plan = details.last_plan
    open_reasons = details.open_reasons
    assert details.signature and last_plan and open_reasons is not None
    history = (state.load(CountDetails).counts or {}).get(HISTORY)
    return SilverResult(
        status="NO_DATA_TO_MERGE",
        watermark=state.watermark,
        max_update_timestamp=last_plan.merged_until,
        columns={name: str(column_type) for name, column_type in (details.signature.types | AUDIT_COLUMNS).items()},
        column_lineage=last_plan.lineage,
        lineage_by_source=last_plan.lineage_by_source or {silver.sources[0]: last_plan.lineage},
        warnings=last_plan.warnings,
        open_rejects=sum(open_reasons.values()),
        sample_open_rejects=_sample_open_rejects(run) if open_reasons else (),
        standing_rule_failures=rules.rejects_by_rule(silver, open_reasons) | details.failing_rows,
        history_rows=history.rows if history else 0,
    )


def _sample_open_rejects(run: Run) -> tuple[Reject, ...]:
    table = run.db.dialect.companion(run.table, REJECTS)
    return sample_open(run.db, table, run.db.describe(table), limit=SAMPLES)
