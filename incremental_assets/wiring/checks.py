"""The asset checks. Each judges how its table stands, so it says the same whichever run evaluates it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import dagster as dg
from dagster_shared.record import replace

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, Result, SilverResult
from incremental_assets.declaration import Rule
from incremental_assets.pipeline.health import Health
from incremental_assets.wiring import markdown
from incremental_assets.wiring.metadata import Metadata, pick
from incremental_assets.wiring.naming import Naming

READABLE_FILES, REJECTED_ROWS, UNIQUE_KEYS = "readable_files", "rejected_rows", "unique_keys"
OPEN_REJECTS, VALID_HISTORY, NO_WARNINGS = "open_rejects", "valid_history", "no_warnings"
_BLOCKING = (REJECTED_ROWS, UNIQUE_KEYS, VALID_HISTORY)
_DESCRIPTIONS = {
    READABLE_FILES: "Warns if the last load met malformed rows, and fails while a file is refused.",
    REJECTED_ROWS: "Warns if the last merge rejected rows, and fails the run when they are past `max_reject_ratio`.",
    OPEN_REJECTS: "Warns while any rejected row has been neither replaced, replayed nor dismissed.",
    UNIQUE_KEYS: "Fails the run when the table holds more than one row for a key that the run touched.",
    VALID_HISTORY: "Fails the run when a key's versions overlap, or its open version is not its row in this table.",
    NO_WARNINGS: "Warns while this table or one of its sources has a warning, and fails if its last run failed.",
}


@dataclass(frozen=True)
class Verdict:
    """What one check finds."""

    name: str
    fault: str  # empty if it passes
    all_clear: str
    is_error: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    unfinished: bool = False  # work is left undone, though it is no error of this table


def _described(naming: Naming, key: TableKey) -> dict[str, str]:
    """A table's checks, each with its description."""
    if key.layer == "bronze":
        source = naming.sources[key]
        names = [READABLE_FILES] * source.traits.refuses_deliveries + [
            OPEN_REJECTS,
            NO_WARNINGS,
        ] * source.traits.materialized
        return {name: _DESCRIPTIONS[name] for name in names}
    silver = naming.pipeline.silver[key.name]
    names = [REJECTED_ROWS, OPEN_REJECTS, UNIQUE_KEYS, *[VALID_HISTORY] * bool(silver.history), NO_WARNINGS]
    does = {"reject": "is rejected", "warn": "is merged with a warning", "fail": "stops the merge"}
    return {name: _DESCRIPTIONS[name] for name in names} | {
        name: f"A row {does[rule.on_fail]} unless {_sentence(rule.check)}" for name, rule in silver.rules.items()
    }


def keys(naming: Naming, tables: Iterable[TableKey]) -> list[dg.AssetCheckKey]:
    """The checks of some tables."""
    return [dg.AssetCheckKey(naming.asset(key), name) for key in tables for name in _described(naming, key)]


def specs(naming: Naming) -> list[dg.AssetCheckSpec]:
    """The checks of all tables."""
    # Dagster names a check's output by its table and its own name, with an underscore between them.
    taken = {(key.layer, key.name): str(key) for key in naming.pipeline.tables}
    for key in naming.pipeline.tables:
        for name in _described(naming, key):
            ours = f"the check {name} of {key}"
            if (other := taken.setdefault((key.layer, f"{key.name}_{name}"), ours)) != ours:
                raise DeclarationError(f"Dagster cannot tell {ours} from {other}. Rename a rule or a table.")
    return [
        dg.AssetCheckSpec(name, asset=naming.asset(key), description=description, blocking=name in _BLOCKING)
        for key in naming.pipeline.tables
        for name, description in _described(naming, key).items()
    ]


def verdicts(naming: Naming, key: TableKey, health: Health, metadata: Metadata, held_up: bool) -> Iterator[Verdict]:
    """What a table's checks find. It is `held_up` if a source has rows that it could not load."""
    result = health.result
    if isinstance(result, SilverResult):
        yield from (_rejected_rows(result, metadata), _unique_keys(result), _valid_history(result))
        for name, rule in naming.pipeline.silver[key.name].rules.items():
            yield _rule(name, rule, result, stopped=bool(health.error))
    elif isinstance(result, BronzeResult):
        yield _readable_files(result, metadata)
    yield _open_rejects(result, metadata)
    said = [*filter(None, [health.error and f"The last run failed: {health.error}"]), *result.warnings]
    fault = " ".join(map(_sentence, said[:3])) + f" And {len(said) - 3} more." * (len(said) > 3)
    yield Verdict(NO_WARNINGS, fault, "No warning stands.", bool(health.error), pick(metadata, "warnings"), held_up)


class _Unfinished(dg.AssetCheckResult):
    """Dagster's "From asset failure" runs an asset again if a check of it has failed and says that it blocks."""

    def to_asset_check_evaluation(self, step_context: Any) -> Any:
        return replace(super().to_asset_check_evaluation(step_context), blocking=True)


class _Finished(dg.AssetCheckResult):
    """A failure that neither fails this run nor calls for another, such as a warning."""

    def to_asset_check_evaluation(self, step_context: Any) -> Any:
        return replace(super().to_asset_check_evaluation(step_context), blocking=False)


def result(asset: dg.AssetKey, verdict: Verdict, of_this_run: bool) -> dg.AssetCheckResult:
    """A verdict for Dagster. One that is not `of_this_run` only keeps the table's status, and blocks nothing."""
    blocks = of_this_run and (verdict.is_error or verdict.unfinished)
    kind = dg.AssetCheckResult if not verdict.fault else _Unfinished if blocks else _Finished
    return kind(
        asset_key=asset,
        check_name=verdict.name,
        passed=not verdict.fault,
        severity=dg.AssetCheckSeverity.ERROR if verdict.is_error else dg.AssetCheckSeverity.WARN,
        description=verdict.fault or verdict.all_clear,
        metadata=verdict.metadata,
    )


def _sentence(text: str) -> str:
    return markdown.text(" ".join(text.split()), markdown.SENTENCE_LENGTH)


def _readable_files(result: BronzeResult, metadata: Metadata) -> Verdict:
    # Bronze is materialized from the other files, so only this shows a refused one in the lineage.
    faults = []
    if result.refused_files:
        faults.append(f"Refused files: {len(result.refused_files)}, which stay pending.")
    if result.rejected_rows:
        faults.append(f"Malformed rows: {result.rejected_rows}, kept in `{result.table_name}__rejects`.")
        faults += [_sentence(f"{reject.origin}: {reject.reason}.") for reject in result.sample_open_rejects[:1]]
    shown = pick(metadata, "rejected_rows", "refused_files", *["sample_open_rejects"] * bool(result.rejected_rows))
    all_clear = "No file was refused, and no row was malformed."
    return Verdict(READABLE_FILES, " ".join(faults), all_clear, bool(result.refused_files), shown)


def _rejected_rows(result: SilverResult, metadata: Metadata) -> Verdict:
    fault = ""
    if result.rejected_rows:
        fault = f"Rejected rows: {result.rejected_rows} of {result.rows_read}, kept in `{result.table_name}__rejects`."
    if reasons := result.reject_reasons:
        fault += f" The commonest reason is “{_sentence(max(reasons, key=reasons.__getitem__))}”."
    if result.too_many_rejects:
        fault += " Their share is past `max_reject_ratio`. The other rows are merged."
    shown = pick(metadata, "rejected_rows", "rows_read", "reject_reasons", "sample_rejects")
    return Verdict(REJECTED_ROWS, fault, "The last merge rejected no row.", result.too_many_rejects, shown)


def _open_rejects(result: Result, metadata: Metadata) -> Verdict:
    replay = ", or mend the declaration and use mode replay_rejects" * isinstance(result, SilverResult)
    sample = "".join(f"One is {_sentence(f'{r.origin}: {r.reason}')}. " for r in result.sample_open_rejects[:1])
    fault = (
        f"Open rejects: {result.open_rejects}, in `{result.table_name}__rejects`. {sample}Have the rows sent "
        f"again{replay}. Mode dismiss_rejects closes those that are left."
    )
    shown = pick(metadata, "open_rejects", "sample_open_rejects")
    return Verdict(OPEN_REJECTS, fault * bool(result.open_rejects), "No reject is open.", metadata=shown)


def _unique_keys(result: SilverResult) -> Verdict:
    keys = result.duplicate_keys
    fault = f"Keys held more than once: {keys}. Something else writes to this table." * bool(keys)
    return Verdict(UNIQUE_KEYS, fault, "Each key that was checked has one row at most.", True, {"duplicate_keys": keys})


def _valid_history(result: SilverResult) -> Verdict:
    keys = result.invalid_history_keys
    fault = f"Keys whose versions overlap, or whose open version is not their row: {keys}. A rebuild mends them."
    all_clear = "No versions overlap, and the open ones are this table's rows."
    return Verdict(VALID_HISTORY, fault * bool(keys), all_clear, True, {"invalid_history_keys": keys})


def _rule(name: str, rule: Rule, result: SilverResult, stopped: bool) -> Verdict:
    standing, is_error = result.standing_rule_failures.get(name, 0), stopped and rule.on_fail == "fail"
    where = "wait in Bronze" if is_error else "are in this table" if rule.on_fail == "warn" else "are open rejects"
    fault = f"Rows that fail this rule, and {where}: {standing}." * bool(standing)
    counts = {"failing_rows": standing, "rule_failures": result.rule_failures.get(name, 0)}
    return Verdict(name, fault, "No row that counts fails this rule.", is_error, counts)
