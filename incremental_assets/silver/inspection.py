"""A Silver table as it stands, without a merge."""

from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.core.results import SilverResult
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import POSITION
from incremental_assets.silver.history import check
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.memory import SilverDetails
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.steps import count, reject, rules
from incremental_assets.state.last_run import LastRun
from incremental_assets.state.run import Run


def inspect(run: Run, silver: Silver, thorough: bool) -> SilverResult:
    """What the last merge left. If `thorough`, all the rows are checked afresh."""
    db, details, result = run.db, run.state.recall(SilverDetails), run.state.recall(LastRun).result(SilverResult)
    result, by_reason = _with_open_rejects(run, result)
    failing, invalid, built_from = details.failing_rows, details.invalid_history_keys, details.signature
    if thorough and built_from and db.find(run.table):
        result = replace(result, duplicate_keys=count.repeated_keys(db, built_from.identity.key, run.table, None))
        known = [name for name in rules.warning(silver) if name in built_from.rules]  # a new one may need a new column
        failing = {name: rules.failing_rows(db, silver, name, run.table) for name in known}
        if built_from.clock:
            kept = db.find(db.dialect.beside(run.table, HISTORY))
            invalid = check.invalid_keys(db, run.table, built_from) if kept else run.state.row_count
    by_rule = rules.among(silver, by_reason) | failing | rules.fatal_in(run.state.last_error)
    return replace(
        result,
        invalid_history_keys=invalid,
        standing_rule_failures={name: rows for name, rows in by_rule.items() if rows},
    )


def _with_open_rejects(run: Run, result: SilverResult) -> tuple[SilverResult, dict[str, int]]:
    db, d = run.db, run.db.dialect
    if not (fields := db.find(table := d.beside(run.table, Rejects.suffix))):
        return result, {}
    rows = f"{table} WHERE {d.quote(names.CLOSED)} IS NULL" if names.CLOSED in fields else str(table)
    reason = d.quote(names.REASON)
    by_reason = {text: int(n) for text, n in db.rows(f"SELECT {reason}, COUNT(*) FROM {rows} GROUP BY {reason}")}
    shown = by_reason and run.session.declaration.samples
    samples = reject.samples(db, [name for name in POSITION if name in fields], rows, reject.SAMPLES) if shown else ()
    return replace(result, open_rejects=sum(by_reason.values()), sample_open_rejects=samples), by_reason
