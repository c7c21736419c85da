"""A table's result in a few lines of plain text."""

from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import (
    BronzeResult,
    Change,
    ErasureResult,
    PurgeResult,
    ReconcileResult,
    Reject,
    Result,
    SilverResult,
)
from incremental_assets.core.wording import count
from incremental_assets.pipeline import health

_OUTCOMES = ("inserted", "updated", "deleted", "unchanged", "stale", "duplicate", "rejected")


def text(key: TableKey | str, result: Result, width: int = 0) -> str:
    """Return the counts on one line, which starts with the key in `width` columns, and below them what needs a look."""
    if isinstance(result, SilverResult):
        details = _merge_details(result)
    else:
        assert isinstance(result, BronzeResult)
        new_rejects = result.sample_open_rejects[: result.rejected_rows]
        details = [_describe_reject(reject) for reject in new_rejects]
        if result.erased_rows:
            details.append(f"{count(result.erased_rows, 'erased row')} left out")
        if result.purged_rows and not isinstance(result, PurgeResult):
            details.append(_purge_counts(result))
        if result.retained_log_bytes and result.retained_log_bytes > health.MUCH_RETAINED_LOG:
            details.append(f"{health.retained_log(result.retained_log_bytes)} {health.RETAINED_LOG_REMEDY}")
    if result.dismissed_rejects:
        details.append(f"{count(result.dismissed_rejects, 'reject')} dismissed")
    if result.open_rejects:
        details.append(f"{count(result.open_rejects, 'reject')} open, in {result.table_name}__rejects")
    details += [f"stop     {line}" for stop in result.stops for line in stop.splitlines()]
    return "\n    ".join(_printable(line) for line in (headline(key, result, width), *details))


def headline(key: TableKey | str, result: Result, width: int = 0) -> str:
    """Return the first line of `text`, which has only counts."""
    if isinstance(result, SilverResult):
        counts = _merge_counts(result)
    else:
        assert isinstance(result, BronzeResult)
        counts = _load_counts(result)
    if result.stops:
        counts = f"would stop, and past that give: {counts}"
    elif result.dry_run:
        counts = f"would give: {counts}"
    return f"{key!s:<{width}} {counts}; {count(result.row_count, 'row')} in all"


def of_erasure(result: ErasureResult) -> str:
    """Return what an erasure has removed from each table, and where the same data may still be."""
    verb = "was" if result.erased_keys == 1 else "were"
    if result.dry_run:
        verb = "would be"
    lines = [f"{count(result.erased_keys, 'key')} {verb} erased."]
    width = max(map(len, result.removed_rows), default=0)
    lines += [f"    {table:<{width}}  {count(rows, 'row')}" for table, rows in result.removed_rows.items()]
    lines += ["Beyond reach:", *(f"    {place}" for place in result.beyond_reach), *result.warnings]
    return "\n".join(map(_printable, lines))


def _load_counts(result: BronzeResult) -> str:
    if isinstance(result, PurgeResult):
        return _purge_counts(result)
    if isinstance(result, ReconcileResult):
        return _comparison_counts(result)
    parts = []
    if result.loaded_files:
        parts.append(f"{count(result.loaded_rows, 'row')} from {count(result.loaded_files, 'file')}")
    elif result.loaded_rows:
        parts.append(count(result.loaded_rows, "new row"))
    if result.refused_files:
        parts.append(f"{count(len(result.refused_files), 'file')} refused")
    if result.status == "INCOMPLETE":
        parts.append("before it failed")
    return ", ".join(parts) or "nothing new"


def _comparison_counts(result: ReconcileResult) -> str:
    counts = {
        "missing": result.missing_keys,
        "different": result.different_keys,
        "gone from the source": result.vanished_keys,
        "late": result.late_rows,
        "left to the next load": result.pending_keys,
        "not repaired": result.unrepaired_keys,
    }
    found = ", ".join(f"{keys:,} {finding}" for finding, keys in counts.items() if keys)
    return f"{count(result.source_rows, 'row')} compared: {found or 'no difference'}"


def _purge_counts(result: BronzeResult) -> str:
    return f"{count(result.purged_rows, 'row')} purged, and {result.kept_rows:,} as old kept"


def _merge_counts(result: SilverResult) -> str:
    counts = {outcome: getattr(result, f"{outcome}_rows") for outcome in _OUTCOMES}
    return ", ".join(f"{rows:,} {outcome}" for outcome, rows in counts.items() if rows) or "nothing to merge"


def _merge_details(result: SilverResult) -> list[str]:
    lines = []
    is_first_load = result.inserted_rows == result.row_count and not result.dry_run
    if not is_first_load:  # of which the count says enough
        lines += [_describe_change(change) for change in result.sample_changes]
    lines += [_describe_reject(reject) for reject in result.sample_rejects]
    for rule, rows in (result.standing_rule_failures | result.rule_failures).items():
        lines.append(f"rule     {rule}: {count(rows, 'row')} failing")
    if result.added_versions:
        added = f"{count(result.added_versions, 'version')} added"
        if result.late_versions:
            added += f", {result.late_versions:,} of them late"
        lines.append(f"history  {added}; {result.history_rows:,} in all")
    return lines


def _describe_change(change: Change) -> str:
    key = ", ".join(f"{name} {value}" for name, value in change.key.items())
    line = f"{change.action:<8} {key}"
    if change.before and change.after:
        line += ": " + ", ".join(f"{name} {before} -> {change.after[name]}" for name, before in change.before.items())
    return line


def _describe_reject(reject: Reject) -> str:
    if not reject.column:
        return f"rejected {reject.origin}: {reject.reason}"
    value = "" if reject.value is None else f" {reject.value!r}"
    return f"rejected {reject.origin}: {reject.column}{value}: {reject.reason}"


def _printable(line: str) -> str:
    """Escape the characters of a line that a terminal could take for a command, since a value may hold any."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
