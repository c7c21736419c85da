"""The merge, for every engine and every mode.

All judging is done in work tables while the run holds Silver's claim, so the transaction only applies the
outcome, and a dry run is the same run without it. The modes differ in which rows they read.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from incremental_assets.core.results import SilverResult
from incremental_assets.declaration import Silver
from incremental_assets.silver import feeds
from incremental_assets.silver.batch import judge_rows
from incremental_assets.silver.commit import commit
from incremental_assets.silver.open_rejects import OpenRejects
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.plan import Input
from incremental_assets.silver.resolve import resolve
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.situation import Situation
from incremental_assets.silver.steps import read
from incremental_assets.sql.dialect import Table
from incremental_assets.state.protocol import transaction
from incremental_assets.state.run import Run


def merge(run: Run, silver: Silver, bronzes: list[Input], tables: Mapping[str, Table]) -> SilverResult:
    """Merge what is due into a Silver table. `tables` are all of the pipeline's Bronze tables, by name."""
    # Without one source, a rebuild would drop its rows, and a replay would read its rejects without its columns.
    need_all = run.options.mode in ("rebuild", "replay_rejects")
    found, warnings = feeds.find(run.db, silver, bronzes, tables, need_all)
    if found:
        plan = resolve(run.db, silver, run.table, bronzes, found)
        return _perform(Situation(run, replace(plan, warnings=(*warnings, *plan.warnings))))
    with transaction([run]):
        result = SilverResult(status="NO_DATA_TO_MERGE", watermark=run.state.watermark, warnings=tuple(warnings))
        return run.record(result, row_count=run.state.row_count)


def _perform(s: Situation) -> SilverResult:
    plan, options = s.plan, s.run.options
    result = SilverResult(
        status="NO_DATA_TO_MERGE",
        watermark=s.progress.watermark(None),
        max_update_timestamp=s.watermark,
        columns={name: str(type) for name, type in plan.stored.items()},
        column_lineage=plan.lineage(),
        lineage_by_source=plan.lineage_by_source(),
    )
    selects = read.due_rows(plan, s.progress)
    if s.scope.reads is Reads.REJECTS:
        selects += s.output(Rejects).replayed()
    result, batch = judge_rows(s, " UNION ALL ".join(selects), result) if selects else (result, None)

    rejects = OpenRejects(s)
    rejects.judge(batch)
    if options.confirm and options.mode == "incremental":
        s.standing.accept()
    result = replace(rejects.report(result), warnings=(*plan.warnings, *s.standing.warnings(), *result.warnings))
    return commit(s, result, batch and replace(batch, verdicts=rejects.verdicts), rejects)
