"""A merge's one transaction: the outputs' scripts, a look at what they wrote, and the state."""

from __future__ import annotations

from dataclasses import replace

from incremental_assets.core.results import SilverResult
from incremental_assets.silver import sizes, verify
from incremental_assets.silver import state as memory
from incremental_assets.silver.history import check
from incremental_assets.silver.history.revision import Revision
from incremental_assets.silver.open_rejects import OpenRejects
from incremental_assets.silver.outputs import Judged, Output
from incremental_assets.silver.outputs.history import History
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.situation import Situation
from incremental_assets.silver.state import SilverDetails
from incremental_assets.silver.steps import rules
from incremental_assets.sql.script import Script
from incremental_assets.state.counts import Count, CountDetails
from incremental_assets.state.protocol import transaction


def commit(s: Situation, result: SilverResult, batch: Judged | None, rejects: OpenRejects) -> SilverResult:
    """Write what was judged. Without a batch, at most some rejects are closed."""
    run, change = s.run, s.change
    scripts: dict[Output, Script] = {s.output(Rejects): s.output(Rejects).only_close(rejects.verdicts)}
    if batch:
        scripts = {output: output.script(batch) for output in s.outputs if output.wanted}
    result = _with_versions(s, result, batch.revised if batch else None)
    progress = s.progress.script(batch.staged) if batch else Script()
    with transaction([run], sum(scripts.values(), progress).ddl):
        run.write(progress.statements)
        written = {output: run.write(script.statements) for output, script in scripts.items()}
        counts = {suffix: counted.found for suffix, counted in s.recounts.items() if counted.found}
        counts[""] = counts.get("", Count(rows=run.state.row_count)).after(result.inserted_rows, result.deleted_rows)
        failing = {name: rows for name, rows in s.details.failing_rows.items() if name in rules.warning(s.plan.silver)}
        if batch and not run.options.dry_run:
            result = verify.written(s.db, batch, result)
            if s.scope.reads is not Reads.NEW:  # increments trust the kept count
                counts[""] = Count(rows=s.db.count(run.table), removals=counts[""].removals)
            for output in (output for output in scripts if output.suffix):
                size = sizes.after(output, counts.get(output.suffix), scripts[output], written[output])
                counts |= {output.suffix: size} if size else {}
        if not run.options.dry_run:
            failing = verify.failing_rows(s.db, s.plan, change, batch, result, failing)
        invalid = max(result.invalid_history_keys, s.standing.invalid_history_keys) * bool(s.plan.silver.history)
        result = replace(
            result, standing_rule_failures=result.standing_rule_failures | failing, invalid_history_keys=invalid
        )
        reshaped = change.added or change.dropped or change.replaces
        return run.record(
            result,
            row_count=counts[""].rows,
            changed=bool(result.affected_rows or result.added_versions or reshaped),
            written_at=s.now if batch else None,
            details=[
                _details(s, rejects, failing, result),
                s.progress.details(result.watermark),
                CountDetails(counts=counts),
            ],
            window=(result.max_update_timestamp, result.watermark),
        )


def _with_versions(s: Situation, result: SilverResult, revised: Revision | None) -> SilverResult:
    counted = s.recounts.get(History.suffix)
    before = counted.found.rows if counted and counted.found else 0
    if not revised:
        return replace(result, history_rows=before)
    growth = check.count(s.db, revised)
    rows = growth.written + (before - growth.removed if revised.keys else 0)
    return replace(result, history_rows=rows, added_versions=growth.added, late_versions=growth.late)


def _details(s: Situation, rejects: OpenRejects, failing: dict[str, int], result: SilverResult) -> SilverDetails:
    return SilverDetails(
        signature=memory.signature(s.plan),
        irregular=s.irregular,
        adopted=s.change.foreign,
        standing=s.standing.by_topic,
        recast=s.standing.recast,
        incomplete=s.incomplete,
        open_reasons=rejects.by_reason,
        mixed=s.mixed and not s.scope.whole,
        history_outdated=not s.plan.silver.history and (s.scope.rebuild or s.details.history_outdated),
        failing_rows=failing,
        repeated_keys=max(result.duplicate_keys, s.standing.repeated_keys),
        invalid_history_keys=result.invalid_history_keys,
    )
