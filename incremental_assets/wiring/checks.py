"""The asset checks. Each judges how its table stands, so it says the same whichever run or tick evaluates it.

`specs` declares them, but for `matches_source`, which has a step of its own in `reconcile`. `verdicts` judges a table.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import dagster as dg

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, ReconcileResult, Result, SilverResult
from incremental_assets.core.wording import count, duration
from incremental_assets.declaration import Rule, Silver
from incremental_assets.declaration.base import shown
from incremental_assets.pipeline.health import MUCH_RETAINED_LOG, RETAINED_LOG_REMEDY, is_overdue, retained_log
from incremental_assets.sources import Source
from incremental_assets.wiring import markdown
from incremental_assets.wiring.naming import Naming

READABLE_FILES = "readable_files"
REJECTED_ROWS = "rejected_rows"
OPEN_REJECTS = "open_rejects"
UNIQUE_KEYS = "unique_keys"
VALID_HISTORY = "valid_history"
NO_WARNINGS = "no_warnings"
LOG_RETENTION = "log_retention"
MATCHES_SOURCE = "matches_source"
SYNCED_IN_TIME = "synced_in_time"

_BLOCKING = (REJECTED_ROWS, UNIQUE_KEYS, VALID_HISTORY)
_DESCRIPTIONS = {
    READABLE_FILES: "Warns if the last load met malformed rows, and fails while a file is refused.",
    REJECTED_ROWS: "Warns if the last merge rejected rows, and fails the run when they are past max_reject_ratio.",
    OPEN_REJECTS: "Warns while any rejected row has been neither replaced, replayed nor dismissed.",
    UNIQUE_KEYS: "Fails the run when the table holds more than one row for a key that the run touched.",
    VALID_HISTORY: "Fails the run when a key's versions overlap, or its open version is not its row in this table.",
    LOG_RETENTION: "Warns when the source keeps more than 1 GiB of its log for this warehouse.",
    NO_WARNINGS: "Warns while this table or one of its sources has a warning, and fails if the last run of one failed.",
    SYNCED_IN_TIME: "Fails while the table is further behind its source than its freshness allows.",
}
_FATE_OF_A_FAILING_ROW = {"reject": "is rejected", "warn": "is merged with a warning", "fail": "stops the merge"}
_MOST_WARNINGS = 3  # in a check's description
_OF_A_COMPARISON = (
    "source_rows", "missing_keys", "different_keys", "vanished_keys", "pending_keys", "unrepaired_keys", "late_rows",
    "loaded_rows", "sample_keys", "duration_seconds",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What one check finds."""

    name: str
    fault: str  # empty if it passes
    all_clear: str  # the description if it passes
    entries: tuple[str, ...] = ()  # those of the table's metadata that go with it
    counts: Mapping[str, int] | None = None  # metadata of its own
    is_error: bool = False

    @property
    def severity(self) -> dg.AssetCheckSeverity:
        """How bad it is, if it fails."""
        return dg.AssetCheckSeverity.ERROR if self.is_error else dg.AssetCheckSeverity.WARN


# Declaring the checks


def names(naming: Naming, key: TableKey) -> list[str]:
    """Return the names of all of a table's checks."""
    own = list(_descriptions(naming, key))
    return [*own, MATCHES_SOURCE] if key in naming.compared else own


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
        descriptions = _bronze_descriptions(naming.sources[key])
    else:
        descriptions = _silver_descriptions(naming.pipeline.silver[key.name])
    if naming.pipeline.table(key).freshness and key not in naming.observed:
        descriptions[SYNCED_IN_TIME] = _DESCRIPTIONS[SYNCED_IN_TIME]
    return descriptions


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
        condition = markdown.text(" ".join(shown(rule.check).split()), markdown.SENTENCE_LENGTH)
        descriptions[name] = f"A row {_FATE_OF_A_FAILING_ROW[rule.on_fail]} unless {condition}"
    return descriptions


# Judging a table


def verdicts(naming: Naming, key: TableKey, results: Mapping[TableKey, Result]) -> list[Verdict]:
    """Return what a table's checks find. `results` has how it stands, and how its sources do."""
    declared = names(naming, key)
    return [verdict for verdict in _all_verdicts(naming, key, results) if verdict.name in declared]


def _all_verdicts(naming: Naming, key: TableKey, results: Mapping[TableKey, Result]) -> Iterator[Verdict]:
    result = results[key]
    if isinstance(result, SilverResult):
        yield _rejected_rows(result)
        yield _unique_keys(result)
        yield _valid_history(result)
        for name, rule in naming.pipeline.silver[key.name].rules.items():
            yield _rule(name, rule, result)
    elif isinstance(result, BronzeResult):
        yield _readable_files(result)
        yield _log_retention(result)
        yield _matches_source(result)
    yield _open_rejects(result)
    yield _no_warnings(result, {source: results[source] for source in naming.pipeline.upstream(key)})
    yield _synced_in_time(result, overdue=is_overdue(naming.pipeline, key, result))


def _readable_files(result: BronzeResult) -> Verdict:
    faults = []
    entries = ["rejected_rows", "refused_files"]
    # Bronze is materialized from the other files, so only this shows a refused one in the lineage.
    if result.refused_files:
        faults.append(f"Refused files: {len(result.refused_files)}, which stay pending.")
    if result.rejected_rows:
        faults.append(f"Malformed rows: {result.rejected_rows}, kept in {_rejects_table(result)}.")
        entries.append("sample_open_rejects")
        if result.sample_open_rejects:
            reject = result.sample_open_rejects[0]
            faults.append(markdown.sentences(f"One is {reject.origin}: {reject.reason}"))
    return Verdict(
        name=READABLE_FILES,
        fault=" ".join(faults),
        all_clear="No file was refused, and no row was malformed.",
        entries=tuple(entries),
        is_error=bool(result.refused_files),
    )


def _log_retention(result: BronzeResult) -> Verdict:
    retained = result.retained_log_bytes or 0
    fault = ""
    if retained > MUCH_RETAINED_LOG:
        fault = markdown.sentences(f"{retained_log(retained)} {RETAINED_LOG_REMEDY}")
    return Verdict(name=LOG_RETENTION, fault=fault, all_clear=retained_log(retained), entries=("retained_log_bytes",))


def _matches_source(result: BronzeResult) -> Verdict:
    differences = dict(result.differences or {})
    late_rows = differences.pop("late", 0)
    fault = ""
    if late_rows:
        fault = (
            f"The last comparison found {count(late_rows, 'row')} later than late_within. Unless it only reported "
            "them, Silver's next run merges them. If this recurs, lengthen late_within."
        )
    elif differences:
        found = ", ".join(f"{finding}: {keys:,}" for finding, keys in differences.items())
        fault = f"The last comparison left keys unrepaired ({found}). Run the job reconcile with repair."
    all_clear = "No comparison has left a difference."
    entries: tuple[str, ...] = () if fault else ("compared_at",)
    if isinstance(result, ReconcileResult):
        all_clear = f"Rows compared: {result.source_rows:,}. Corrections appended to Bronze: {result.loaded_rows:,}."
        entries = _OF_A_COMPARISON
    return Verdict(name=MATCHES_SOURCE, fault=fault, all_clear=all_clear, entries=entries)


def _rejected_rows(result: SilverResult) -> Verdict:
    fault = ""
    if result.rejected_rows:
        fault = f"Rejected rows: {result.rejected_rows} of {result.rows_read}, kept in {_rejects_table(result)}."
    if result.reject_reasons:
        commonest = max(result.reject_reasons, key=lambda reason: result.reject_reasons[reason])
        fault += f" The commonest reason is “{markdown.text(commonest, markdown.SENTENCE_LENGTH)}”."
    if result.too_many_rejects:
        fault += " Their share is past max_reject_ratio. The other rows are merged."
    return Verdict(
        name=REJECTED_ROWS,
        fault=fault,
        all_clear="The last merge rejected no row.",
        entries=("rejected_rows", "rows_read", "reject_reasons", "sample_rejects"),
        is_error=result.too_many_rejects,
    )


def _open_rejects(result: Result) -> Verdict:
    faults = []
    if result.open_rejects:
        faults.append(f"Open rejects: {result.open_rejects}, in {_rejects_table(result)}.")
        if result.sample_open_rejects:
            reject = result.sample_open_rejects[0]
            faults.append(markdown.sentences(f"One is {reject.origin}: {reject.reason}"))
        if isinstance(result, SilverResult):
            faults.append("Have the rows sent again, or mend the declaration and use mode replay_rejects.")
        else:
            faults.append("Have the rows sent again.")
        faults.append("Mode dismiss_rejects closes those that are left.")
    return Verdict(
        name=OPEN_REJECTS,
        fault=" ".join(faults),
        all_clear="No reject is open.",
        entries=("open_rejects", "sample_open_rejects"),
    )


def _unique_keys(result: SilverResult) -> Verdict:
    fault = ""
    if result.duplicate_keys:
        fault = f"Keys held more than once: {result.duplicate_keys}. Something else writes to this table."
    return Verdict(
        name=UNIQUE_KEYS,
        fault=fault,
        all_clear="Each key that was checked has one row at most.",
        counts={"duplicate_keys": result.duplicate_keys},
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
        counts={"invalid_history_keys": invalid},
        is_error=True,
    )


def _rule(name: str, rule: Rule, result: SilverResult) -> Verdict:
    failing_rows = result.standing_rule_failures.get(name, 0)
    is_error = bool(result.error) and rule.on_fail == "fail"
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
        counts={"failing_rows": failing_rows, "rule_failures": result.rule_failures.get(name, 0)},
        is_error=is_error,
    )


def _no_warnings(result: Result, sources: Mapping[TableKey, Result]) -> Verdict:
    failures = [f"The last run failed: {result.error}"] if has_failed(result) else []
    warnings = list(result.warnings)
    for key, source in sources.items():
        if has_failed(source):
            failures.append(f"The last run of {key} failed: {source.error}")
        elif source.error:
            warnings.append(f"Rows may be missing, since {key} could not load all that was delivered.")
        warnings += [f"{key}: {warning}" for warning in source.warnings]
    messages = [*failures, *warnings]
    fault = " ".join(map(markdown.sentences, messages[:_MOST_WARNINGS]))
    if len(messages) > _MOST_WARNINGS:
        fault += f" And {len(messages) - _MOST_WARNINGS} more."
    if failures:
        fault += f" {_last_in_sync(result)}"
    return Verdict(
        name=NO_WARNINGS,
        fault=fault,
        all_clear="No warning stands.",
        entries=("warnings", "synced_until", "lag_seconds") if failures else ("warnings",),
        is_error=bool(failures),
    )


def _last_in_sync(result: Result) -> str:
    if result.synced_until is None:
        return "It has yet to agree with its source."
    return f"It was last known to agree with its source at {result.synced_until:%Y-%m-%d %H:%M:%S} UTC."


def _synced_in_time(result: Result, *, overdue: bool) -> Verdict:
    return Verdict(
        name=SYNCED_IN_TIME,
        fault=_last_in_sync(result) if overdue else "",
        all_clear=f"It was {duration(result.lag_seconds)} behind its source at most.",
        entries=("synced_until", "lag_seconds"),
        is_error=True,
    )


def has_failed(result: Result) -> bool:
    """Return whether a table's last run failed. A refused file does not count, since a check of its own shows that."""
    has_refused_files = isinstance(result, BronzeResult) and bool(result.refused_files)
    return bool(result.error) and not has_refused_files


def _rejects_table(result: Result) -> str:
    return f"{markdown.text(result.table_name)}__rejects"
