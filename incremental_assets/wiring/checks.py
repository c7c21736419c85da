"""The asset checks. Each judges how its table stands, so it says the same whichever run evaluates it.

`specs` declares them. `verdicts` judges a table's `Health`, and `result` hands a `Verdict` to Dagster. The check
`matches_source` has a step of its own, in `reconcile`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import dagster as dg
from dagster_shared.record import replace

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, Result, SilverResult
from incremental_assets.declaration import Rule, Silver
from incremental_assets.pipeline.health import MUCH_RETAINED_LOG, RETAINED_LOG_REMEDY, Health, retained_log
from incremental_assets.sources import Source
from incremental_assets.wiring import markdown
from incremental_assets.wiring.metadata import Metadata, pick
from incremental_assets.wiring.naming import Naming

READABLE_FILES = "readable_files"
REJECTED_ROWS = "rejected_rows"
OPEN_REJECTS = "open_rejects"
UNIQUE_KEYS = "unique_keys"
VALID_HISTORY = "valid_history"
NO_WARNINGS = "no_warnings"
LOG_RETENTION = "log_retention"

_BLOCKING = (REJECTED_ROWS, UNIQUE_KEYS, VALID_HISTORY)
_DESCRIPTIONS = {
    READABLE_FILES: "Warns if the last load met malformed rows, and fails while a file is refused.",
    REJECTED_ROWS: "Warns if the last merge rejected rows, and fails the run when they are past `max_reject_ratio`.",
    OPEN_REJECTS: "Warns while any rejected row has been neither replaced, replayed nor dismissed.",
    UNIQUE_KEYS: "Fails the run when the table holds more than one row for a key that the run touched.",
    VALID_HISTORY: "Fails the run when a key's versions overlap, or its open version is not its row in this table.",
    LOG_RETENTION: "Warns when the source keeps more than 1 GiB of its log for this warehouse.",
    NO_WARNINGS: "Warns while this table or one of its sources has a warning, and fails if its last run failed.",
}
_FATE_OF_A_FAILING_ROW = {"reject": "is rejected", "warn": "is merged with a warning", "fail": "stops the merge"}
_MOST_WARNINGS = 3  # in a check's description


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What one check finds."""

    name: str
    fault: str  # empty if it passes
    all_clear: str  # the description if it passes
    metadata: dict[str, Any]
    is_error: bool = False
    unfinished: bool = False  # work is left undone, though it is no error of this table


# Declaring the checks


def keys(naming: Naming, tables: Iterable[TableKey]) -> list[dg.AssetCheckKey]:
    """Return the keys of some tables' checks."""
    return [dg.AssetCheckKey(naming.asset(key), name) for key in tables for name in _descriptions(naming, key)]


def specs(naming: Naming) -> list[dg.AssetCheckSpec]:
    """Return the specs of all tables' checks."""
    _refuse_clashing_names(naming)
    return [
        dg.AssetCheckSpec(name, asset=naming.asset(key), description=description, blocking=name in _BLOCKING)
        for key in naming.pipeline.tables
        for name, description in _descriptions(naming, key).items()
    ]


def _refuse_clashing_names(naming: Naming) -> None:
    """Refuse names that Dagster would confuse. It names a check's output by its table, an underscore and its name."""
    taken = {(key.layer, key.name): str(key) for key in naming.pipeline.tables}
    for key in naming.pipeline.tables:
        for name in _descriptions(naming, key):
            output = (key.layer, f"{key.name}_{name}")
            check = f"the check {name} of {key}"
            if output in taken:
                raise DeclarationError(f"Dagster cannot tell {check} from {taken[output]}. Rename a rule or a table.")
            taken[output] = check


def _descriptions(naming: Naming, key: TableKey) -> dict[str, str]:
    """Return the description of each of a table's checks, by its name."""
    if key.layer == "bronze":
        return _bronze_descriptions(naming.sources[key])
    return _silver_descriptions(naming.pipeline.silver[key.name])


def _bronze_descriptions(source: Source) -> dict[str, str]:
    names = []
    if source.traits.refuses_deliveries:
        names.append(READABLE_FILES)
    if source.shared_log:
        names.append(LOG_RETENTION)
    if source.traits.materialized:
        names += [OPEN_REJECTS, NO_WARNINGS]
    return {name: _DESCRIPTIONS[name] for name in names}


def _silver_descriptions(silver: Silver) -> dict[str, str]:
    names = [REJECTED_ROWS, OPEN_REJECTS, UNIQUE_KEYS]
    if silver.history:
        names.append(VALID_HISTORY)
    names.append(NO_WARNINGS)
    descriptions = {name: _DESCRIPTIONS[name] for name in names}
    for name, rule in silver.rules.items():
        descriptions[name] = f"A row {_FATE_OF_A_FAILING_ROW[rule.on_fail]} unless {_sentence(rule.check)}"
    return descriptions


# Judging a table


def verdicts(naming: Naming, key: TableKey, health: Health, *, metadata: Metadata, held_up: bool) -> Iterator[Verdict]:
    """Yield what a table's checks find. The table is `held_up` if a source has rows that it could not load."""
    result = health.result
    if isinstance(result, SilverResult):
        yield _rejected_rows(result, metadata)
        yield _unique_keys(result)
        yield _valid_history(result)
        for name, rule in naming.pipeline.silver[key.name].rules.items():
            yield _rule(name, rule, result, stopped=bool(health.error))
    elif isinstance(result, BronzeResult):
        yield _readable_files(result, metadata)
        yield _log_retention(result, metadata)
    yield _open_rejects(result, metadata)
    yield _no_warnings(health, metadata, held_up=held_up)


def _readable_files(result: BronzeResult, metadata: Metadata) -> Verdict:
    faults = []
    shown = ["rejected_rows", "refused_files"]
    # Bronze is materialized from the other files, so only this shows a refused one in the lineage.
    if result.refused_files:
        faults.append(f"Refused files: {len(result.refused_files)}, which stay pending.")
    if result.rejected_rows:
        faults.append(f"Malformed rows: {result.rejected_rows}, kept in `{result.table_name}__rejects`.")
        shown.append("sample_open_rejects")
        if result.sample_open_rejects:
            reject = result.sample_open_rejects[0]
            faults.append(_sentence(f"{reject.origin}: {reject.reason}."))
    return Verdict(
        name=READABLE_FILES,
        fault=" ".join(faults),
        all_clear="No file was refused, and no row was malformed.",
        metadata=pick(metadata, *shown),
        is_error=bool(result.refused_files),
    )


def _log_retention(result: BronzeResult, metadata: Metadata) -> Verdict:
    retained = result.retained_log_bytes or 0
    return Verdict(
        name=LOG_RETENTION,
        fault=f"{retained_log(retained)} {RETAINED_LOG_REMEDY}" if retained > MUCH_RETAINED_LOG else "",
        all_clear=retained_log(retained),
        metadata=pick(metadata, "retained_log_bytes"),
    )


def _rejected_rows(result: SilverResult, metadata: Metadata) -> Verdict:
    fault = ""
    if result.rejected_rows:
        fault = f"Rejected rows: {result.rejected_rows} of {result.rows_read}, kept in `{result.table_name}__rejects`."
    if result.reject_reasons:
        commonest = max(result.reject_reasons, key=lambda reason: result.reject_reasons[reason])
        fault += f" The commonest reason is “{_sentence(commonest)}”."
    if result.too_many_rejects:
        fault += " Their share is past `max_reject_ratio`. The other rows are merged."
    return Verdict(
        name=REJECTED_ROWS,
        fault=fault,
        all_clear="The last merge rejected no row.",
        metadata=pick(metadata, "rejected_rows", "rows_read", "reject_reasons", "sample_rejects"),
        is_error=result.too_many_rejects,
    )


def _open_rejects(result: Result, metadata: Metadata) -> Verdict:
    faults = []
    if result.open_rejects:
        faults.append(f"Open rejects: {result.open_rejects}, in `{result.table_name}__rejects`.")
        if result.sample_open_rejects:
            reject = result.sample_open_rejects[0]
            example = _sentence(f"{reject.origin}: {reject.reason}")
            faults.append(f"One is {example}.")
        if isinstance(result, SilverResult):
            faults.append("Have the rows sent again, or mend the declaration and use mode replay_rejects.")
        else:
            faults.append("Have the rows sent again.")
        faults.append("Mode dismiss_rejects closes those that are left.")
    return Verdict(
        name=OPEN_REJECTS,
        fault=" ".join(faults),
        all_clear="No reject is open.",
        metadata=pick(metadata, "open_rejects", "sample_open_rejects"),
    )


def _unique_keys(result: SilverResult) -> Verdict:
    fault = ""
    if result.duplicate_keys:
        fault = f"Keys held more than once: {result.duplicate_keys}. Something else writes to this table."
    return Verdict(
        name=UNIQUE_KEYS,
        fault=fault,
        all_clear="Each key that was checked has one row at most.",
        metadata={"duplicate_keys": result.duplicate_keys},
        is_error=True,
    )


def _valid_history(result: SilverResult) -> Verdict:
    invalid = result.invalid_history_keys
    fault = ""
    if invalid:
        fault = f"Keys whose versions overlap, or whose open version is not their row: {invalid}. A rebuild mends them."
    return Verdict(
        name=VALID_HISTORY,
        fault=fault,
        all_clear="No versions overlap, and the open ones are this table's rows.",
        metadata={"invalid_history_keys": invalid},
        is_error=True,
    )


def _rule(name: str, rule: Rule, result: SilverResult, *, stopped: bool) -> Verdict:
    failing_rows = result.standing_rule_failures.get(name, 0)
    is_error = stopped and rule.on_fail == "fail"
    if is_error:
        where = "wait in Bronze"
    elif rule.on_fail == "warn":
        where = "are in this table"
    else:
        where = "are open rejects"
    return Verdict(
        name=name,
        fault=f"Rows that fail this rule, and {where}: {failing_rows}." if failing_rows else "",
        all_clear="No row that counts fails this rule.",
        metadata={"failing_rows": failing_rows, "rule_failures": result.rule_failures.get(name, 0)},
        is_error=is_error,
    )


def _no_warnings(health: Health, metadata: Metadata, *, held_up: bool) -> Verdict:
    warnings = list(health.result.warnings)
    if health.error:
        warnings.insert(0, f"The last run failed: {health.error}")
    fault = " ".join(_sentence(warning) for warning in warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        fault += f" And {len(warnings) - _MOST_WARNINGS} more."
    return Verdict(
        name=NO_WARNINGS,
        fault=fault,
        all_clear="No warning stands.",
        metadata=pick(metadata, "warnings"),
        is_error=bool(health.error),
        unfinished=held_up,
    )


def _sentence(text: str) -> str:
    """Return a text as Markdown on one line."""
    return markdown.text(" ".join(text.split()), markdown.SENTENCE_LENGTH)


# Telling Dagster


class _BlockingFailure(dg.AssetCheckResult):
    """A failure that calls for another run: "From asset failure" takes the assets whose failed checks block."""

    def to_asset_check_evaluation(self, step_context: Any) -> Any:
        return replace(super().to_asset_check_evaluation(step_context), blocking=True)


class _HarmlessFailure(dg.AssetCheckResult):
    """A failure that neither fails this run nor calls for another, such as a warning."""

    def to_asset_check_evaluation(self, step_context: Any) -> Any:
        return replace(super().to_asset_check_evaluation(step_context), blocking=False)


def result(asset: dg.AssetKey, verdict: Verdict, *, of_this_run: bool) -> dg.AssetCheckResult:
    """Convert a verdict for Dagster. One that is not `of_this_run` only keeps a status, and blocks nothing."""
    result_class: type[dg.AssetCheckResult]
    if not verdict.fault:
        result_class = dg.AssetCheckResult
    elif of_this_run and (verdict.is_error or verdict.unfinished):
        result_class = _BlockingFailure
    else:
        result_class = _HarmlessFailure
    return result_class(
        asset_key=asset,
        check_name=verdict.name,
        passed=not verdict.fault,
        severity=dg.AssetCheckSeverity.ERROR if verdict.is_error else dg.AssetCheckSeverity.WARN,
        description=verdict.fault or verdict.all_clear,
        metadata=verdict.metadata,
    )
