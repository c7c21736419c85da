"""How a Silver table stands, without a merge: what its checks are evaluated on."""

from dataclasses import replace

from incremental_assets.core.results import Reject, SilverResult
from incremental_assets.declaration import Silver
from incremental_assets.silver.context import SAMPLES
from incremental_assets.silver.history import check
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.rejects.stored import REJECTS, count_open, sample_open
from incremental_assets.silver.state import SilverDetails
from incremental_assets.silver.steps import count, rules
from incremental_assets.state.claim import Claim
from incremental_assets.state.last_run import LastFailure, LastRun
from incremental_assets.state.model import State
from incremental_assets.state.run import Run
from incremental_assets.state.upgrade import make_current


def remembered(silver: Silver, state: State) -> SilverResult:
    """Return what the last merge left, from the table's state alone."""
    details = state.load(SilverDetails)
    return _as_result(silver, state, details, open_reasons=details.open_reasons or {})


def inspect(run: Run, silver: Silver, *, thorough: bool) -> SilverResult:
    """Return that with the open rejects as they are. If `thorough`, check all the rows, and store what is found."""
    details = run.state.load(SilverDetails)
    by_reason, samples = _open_rejects(run)
    if thorough and details.signature and run.db.find(run.table):
        details = _check_afresh(run, silver)
    return replace(_as_result(silver, run.state, details, open_reasons=by_reason), sample_open_rejects=samples)


def _as_result(silver: Silver, state: State, details: SilverDetails, *, open_reasons: dict[str, int]) -> SilverResult:
    by_rule = rules.rejects_by_rule(silver, open_reasons) | details.failing_rows
    if state.last_error:
        by_rule |= state.load(LastFailure).failed_rules
    return replace(
        state.load(LastRun).result(SilverResult),
        open_rejects=sum(open_reasons.values()),
        duplicate_keys=details.repeated_keys,
        invalid_history_keys=details.invalid_history_keys,
        standing_rule_failures=by_rule,
    )


def _open_rejects(run: Run) -> tuple[dict[str, int], tuple[Reject, ...]]:
    """Return the number of open rejects by reason, and samples of them."""
    table = run.db.dialect.companion(run.table, REJECTS)
    fields = run.db.find(table)
    if not fields:
        return {}, ()
    by_reason = count_open(run.db, table, fields)
    if not by_reason:
        return by_reason, ()
    return by_reason, sample_open(run.db, table, fields, limit=SAMPLES)


def _check_afresh(run: Run, silver: Silver) -> SilverDetails:
    """Count the rows that fail a rule, the repeated keys and the invalid histories, and tell later merges of them."""
    db = run.db
    session = run.session
    make_current(session)
    # Under a claim, since a merge in between two of these looks would pass for a fault.
    claim = Claim(session, run.table, owner=f"{session.owner} check {run.batch_id}", title=str(run.key))
    with claim.in_passing() as (_, state):
        built_from = state.load(SilverDetails).signature
        assert built_from
        failing = {
            rule: rules.count_failing_rows(db, silver, run.table, rule=rule)
            for rule in rules.warning_rules(silver)
            if rule in built_from.rules  # a new one may need a new column
        }
        if not built_from.clock:
            invalid_keys = 0
        elif db.find(db.dialect.companion(run.table, HISTORY)):
            invalid_keys = check.count_invalid_keys(db, run.table, built_from)
        else:
            invalid_keys = state.row_count
        found = SilverDetails(
            failing_rows={rule: rows for rule, rows in failing.items() if rows},
            repeated_keys=count.count_repeated_keys(db, run.table, built_from.identity.key),
            invalid_history_keys=invalid_keys,
        )
        claim.update({"details": found.over(state.details)})
    return found
