"""A Silver table as it stands, without a merge."""

from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.core.results import SilverResult
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import POSITION
from incremental_assets.silver.history import check
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.standing import REPEATED
from incremental_assets.silver.state import SilverDetails
from incremental_assets.silver.steps import count, reject, rules
from incremental_assets.state.claim import Claim
from incremental_assets.state.last_run import LastRun
from incremental_assets.state.run import Run
from incremental_assets.state.upgrade import make_current


def inspect(run: Run, silver: Silver, thorough: bool) -> SilverResult:
    """What the last merge left. If `thorough`, all the rows are checked afresh, and later merges told what is found."""
    details, result = run.state.load(SilverDetails), run.state.load(LastRun).result(SilverResult)
    result, by_reason = _with_open_rejects(run, result)
    if thorough and details.signature and run.db.find(run.table):
        details = _check_afresh(run, silver)
    by_rule = rules.among(silver, by_reason) | details.failing_rows | rules.fatal_in(run.state.last_error)
    others = (warning for warning in result.warnings if warning != REPEATED)
    return replace(
        result,
        duplicate_keys=details.repeated_keys,
        invalid_history_keys=details.invalid_history_keys,
        standing_rule_failures=by_rule,
        warnings=(*others, *[REPEATED] * bool(details.repeated_keys)),
    )


def _check_afresh(run: Run, silver: Silver) -> SilverDetails:
    db, session = run.db, run.session
    make_current(session)
    # Under a claim, since a merge in between two of these looks would pass for a fault.
    with Claim(session, run.table, f"{session.owner} check {run.batch_id}", str(run.key)).in_passing() as (
        claim,
        state,
    ):
        built_from, invalid = state.load(SilverDetails).signature, 0
        assert built_from
        known = [name for name in rules.warning(silver) if name in built_from.rules]  # a new one may need a new column
        failing = {name: rules.failing_rows(db, silver, name, run.table) for name in known}
        if built_from.clock:
            kept = db.find(db.dialect.companion(run.table, HISTORY))
            invalid = check.invalid_keys(db, run.table, built_from) if kept else state.row_count
        found = SilverDetails(
            failing_rows={name: rows for name, rows in failing.items() if rows},
            repeated_keys=count.repeated_keys(db, built_from.identity.key, run.table, None),
            invalid_history_keys=invalid,
        )
        claim.update({"details": found.over(state.details)})
    return found


def _with_open_rejects(run: Run, result: SilverResult) -> tuple[SilverResult, dict[str, int]]:
    db, d = run.db, run.db.dialect
    if not (fields := db.find(table := d.companion(run.table, Rejects.suffix))):
        return result, {}
    rows = f"{table} WHERE {d.quote(names.CLOSED)} IS NULL" if names.CLOSED in fields else str(table)
    reason = d.quote(names.REASON)
    by_reason = {text: int(n) for text, n in db.rows(f"SELECT {reason}, COUNT(*) FROM {rows} GROUP BY {reason}")}
    shown = by_reason and run.session.declaration.samples
    samples = reject.samples(db, [name for name in POSITION if name in fields], rows, reject.SAMPLES) if shown else ()
    return replace(result, open_rejects=sum(by_reason.values()), sample_open_rejects=samples), by_reason
