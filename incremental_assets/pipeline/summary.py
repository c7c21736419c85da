"""A table's result in a few lines of plain text."""

from collections.abc import Iterator
from typing import Any

from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, PurgeResult, Result, SilverResult

_OUTCOMES = ("inserted", "updated", "deleted", "unchanged", "stale", "duplicate", "rejected")


def text(key: TableKey | str, result: Result, width: int = 0) -> str:
    """The counts on one line, which starts with the key in so many columns, and below them what needs a look."""
    counts, *details = _merged(result) if isinstance(result, SilverResult) else _loaded(result)
    if result.dismissed_rejects:
        details.append(f"{_count(result.dismissed_rejects, 'reject')} dismissed")
    if result.open_rejects:
        details.append(f"{_count(result.open_rejects, 'reject')} open, in {result.table_name}__rejects")
    head = f"{key!s:<{width}} {'would give: ' * result.dry_run}{counts}; {_count(result.row_count, 'row')} in all"
    # A value may hold what a terminal would take for a command.
    return "\n    ".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in (head, *details))


def _loaded(result: Result) -> Iterator[str]:
    assert isinstance(result, BronzeResult)
    if isinstance(result, PurgeResult):
        yield f"{_count(result.purged_rows, 'row')} purged, and {result.kept_rows:,} as old kept"
    elif result.loaded_files:
        yield f"{_count(result.loaded_rows, 'row')} from {_count(result.loaded_files, 'file')}"
    else:
        yield _count(result.loaded_rows, "new row") if result.loaded_rows else "nothing new"
    for reject in result.sample_open_rejects[: result.rejected_rows]:
        yield f"rejected {reject.origin}: {reject.reason}"


def _merged(result: SilverResult) -> Iterator[str]:
    counts = {outcome: getattr(result, f"{outcome}_rows") for outcome in _OUTCOMES}
    yield ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count) or "nothing to merge"
    first_load = result.inserted_rows == result.row_count and not result.dry_run  # of which the count says enough
    for change in () if first_load else result.sample_changes:
        moves = [f"{name} {before} -> {change.after[name]}" for name, before in change.before.items() if change.after]
        yield f"{change.action:<8} {_pairs(change.key)}" + (f": {', '.join(moves)}" if moves else "")
    for reject in result.sample_rejects:
        yield f"rejected {reject.origin}: {reject.column} {reject.value!r}: {reject.reason}"
    for rule, rows in (result.standing_rule_failures | result.rule_failures).items():
        yield f"rule     {rule}: {_count(rows, 'row')} failing"
    if result.added_versions:
        late = f", {result.late_versions:,} of them late" * bool(result.late_versions)
        yield f"history  {_count(result.added_versions, 'version')} added{late}; {result.history_rows:,} in all"


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
