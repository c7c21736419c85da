"""Stopping a merge that would leave Silver wrong, or lose rows which the user may not have meant to lose.

Each function looks at one stage of the merge, and all of them come before its first write. `snapshot_guard` holds the
stops that are about one snapshot.
"""

from __future__ import annotations

from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TIMESTAMP
from incremental_assets.core.wording import count
from incremental_assets.silver.columns import FAULT, INFERRED, POSITION, RANK
from incremental_assets.silver.context import MergeContext
from incremental_assets.silver.history.check import count_rows_amid_purged
from incremental_assets.silver.history.layout import SUPERSEDED
from incremental_assets.silver.history.revision import Revision
from incremental_assets.silver.outputs.changes import ChangesOutput
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.steps.count import DecisionCounts, is_change
from incremental_assets.silver.steps.decide import Decision, count_unread_rows
from incremental_assets.silver.steps.stage import StagedRows
from incremental_assets.sources.loads import Extent
from incremental_assets.sql.expressions import same_key

RESTORE = "A backfill loads again the rows of the files that are still in the folder."
_REBUILD = "Run it with `mode: rebuild`, which makes it what Bronze gives."


# Before any row is read


def check_table(context: MergeContext) -> None:
    """Stop if the table is known to be other than Bronze gives, unless this merge puts that right."""
    run = context.run
    label = context.plan.table.label
    for notice in context.notices.notices:
        run.stop(notice.code, notice.message)
    if context.scope.rebuild:
        return

    counted = context.recounts.get("")
    if counted and counted.found and counted.edited:
        run.stop(
            "edited by hand",
            f"{counted}, so someone else has changed it. Nothing was written. {_REBUILD} To keep it as it is, run "
            "with `confirm: true`.",
            size=abs(counted.found.rows - (counted.expected or 0)),
        )
    if context.details.repeated_keys:
        raise DeclarationError(
            f"{label} has several rows for {count(context.details.repeated_keys, 'key')}, so someone else has changed "
            f"it. Nothing was written. {_REBUILD}"
        )
    if context.details.invalid_history_keys and context.plan.silver.history and not context.scope.full:
        raise DeclarationError(
            f"{label} disagrees with its history for {count(context.details.invalid_history_keys, 'key')}, so someone "
            f"else has changed one of the two. Nothing was written. {_REBUILD}"
        )


def check_unmerged_rows(context: MergeContext) -> None:
    """Stop if rows have left Bronze that the table has never merged."""
    progress = context.progress
    losses = context.losses
    label = context.plan.table.label
    if _was_dropped(context):  # it has merged them once, so `check_bronze` decides
        return
    remedy = f"Nothing was written. {RESTORE} To go on without them, run with `confirm: true`."
    merged_until = progress.merged_by_input
    if progress.news.lost_rows:
        lost_rows = 0
        for short in losses.short_loads:
            watermark = merged_until[short.bronze]
            if watermark is None or short.load.loaded_at > watermark:
                lost_rows += short.lost_rows
        if lost_rows:
            lost = count(lost_rows, "row was", "rows were")
            message = f"{lost} deleted or purged from Bronze before {label} merged them. {remedy}"
            context.run.stop("lost before merging", message, size=lost_rows)
    elif context.run.state.watermark is None and losses.have_retention and losses.any_lost:
        context.run.stop("lost before merging", f"Rows were purged from Bronze before {label} merged them. {remedy}")


def _was_dropped(context: MergeContext) -> bool:
    return "" in context.remade


# Once the rows are staged


def check_rows_are_ordered(context: MergeContext, staged: StagedRows) -> None:
    """Raise if only their places in a file could tell differing rows of one key apart, and `sql` has lost those."""
    plan = context.plan
    dialect = plan.dialect
    if staged.counts.duplicates and not plan.silver.key and not plan.keyed_by_source:
        raise DeclarationError(
            f"`sql` gives {staged.counts.duplicates} more rows than it reads, and without a key a row is known by its "
            "record. Nothing was written. Name the columns that tell them apart in `key`."
        )
    order_counts = any(each.bronze.source.traits.parsed_text for each in plan.inputs)
    if not order_counts or not staged.counts.duplicates or plan.position == list(POSITION):
        return
    tie = dialect.listed([*plan.key, *plan.order, *plan.position])
    tied = context.db.count(
        f"(SELECT {tie} FROM {staged.table} s WHERE {dialect.quote(RANK)} IS NOT NULL GROUP BY {tie} "
        f"HAVING COUNT(DISTINCT {plan.version_hash('s')}) > 1) t"
    )
    if tied:
        raise DeclarationError(
            f"{count(tied, 'key has', 'keys have')} differing rows in one delivery, and the last cannot be told, "
            f"since `sql` does not return {' and '.join(POSITION)}. Nothing was written. Select them."
        )


# Once the keys are decided


class _Loss(NamedTuple):
    """Something that a merge cannot get right without rows that Bronze has lost."""

    code: str  # of its stop
    cause: str
    size: int


def check_bronze(
    context: MergeContext, decision: Decision, *, decided: str, counts: DecisionCounts, staged: StagedRows
) -> None:
    """Stop a merge of all of Bronze that needs rows which Bronze has lost. Only the first reason is told."""
    if not context.scope.full:
        return
    run = context.run
    label = context.plan.table.label
    if counts.missing_from_bronze:
        run.stop(
            "missing from Bronze",
            f"Bronze no longer holds what {count(counts.missing_from_bronze, 'row')} of {label} came from, so "
            f"{_merging_again(context)} would drop them or set them back. Nothing was written. {RESTORE} To go ahead "
            "without them, run with `confirm: true`.",
            size=counts.missing_from_bronze,
        )
    elif loss := _loss_that_matters(context, decision, decided=decided, counts=counts, staged=staged):
        remedy = f"{RESTORE} To go ahead with the rows that are left, run with `confirm: true`."
        run.stop(loss.code, f"{loss.cause} Nothing was written. {remedy}", size=loss.size)


def _loss_that_matters(
    context: MergeContext, decision: Decision, *, decided: str, counts: DecisionCounts, staged: StagedRows
) -> _Loss | None:
    """Return the first loss that bears on a merge of all of Bronze, if any does."""
    change = context.change
    losses = context.losses
    label = context.plan.table.label

    remade = [counted for suffix, counted in context.remade.items() if suffix != ChangesOutput.suffix]
    if remade:  # the feed is made from Silver, and the others from Bronze
        lost_rows = _rows_lost_to_remaking(context, decision, decided=decided, staged=staged)
        if lost_rows:
            cause = f"{remade[0]}, and Bronze has lost rows that it was built from."
            return _Loss(f"making again: {remade[0].table.label}", cause, lost_rows)
    if change.edits:
        edits = "; ".join(change.edits)
        unread = count_unread_rows(context.db, decision, decided)
        if unread:
            cause = (
                f"An edit ({edits}) cannot be applied to {count(unread, 'row')} of {label}, which would stay as they "
                "are, since Bronze no longer holds what they were built from."
            )
            return _Loss(f"unapplied: {edits}", cause, unread)
        if losses.any_lost and _edit_needs_older_rows(context, staged):
            lost_rows = sum(short.lost_rows for short in losses.short_loads)
            cause = f"An edit ({edits}) of {label} needs older rows, which Bronze no longer holds."
            return _Loss(f"older rows: {edits}", cause, lost_rows)
    if decision.withdrawn and context.progress.news.revised:
        doubtful = count_unread_rows(context.db, decision, decided, among=decision.withdrawn)
        if doubtful:
            cause = (
                f"{count(doubtful, 'row')} of {label} may come from the earlier reading of a file that has been read "
                "again, and Bronze no longer holds them to tell."
            )
            return _Loss("earlier reading", cause, doubtful)

    snapshots = decision.delivered
    skips_changed = change.before is not None and change.before.skipped != context.signature.skipped
    needs_newest = skips_changed or change.edits or (context.scope.rebuild and change.fields)
    if snapshots and snapshots.newest_if_short and needs_newest:
        cause = f"{snapshots.newest_if_short} is the newest snapshot that counts, and Bronze has lost rows of it."
        return _Loss(f"short snapshot: {snapshots.newest_if_short}", cause, 1)
    if counts.recovered and (doubtful := _changes_by_thinned_loads(context, decided)):
        cause = (
            f"{count(doubtful, 'row')} of {label} would change to rows of loads that Bronze has only a part of. A "
            "later row of the same key may be among those that are gone."
        )
        return _Loss("thinned loads", cause, doubtful)
    return None


def _changes_by_thinned_loads(context: MergeContext, decided: str) -> int:
    """Return how many changes come from merged loads that someone has deleted rows of.

    Silver knows a version by its load, so it cannot tell a key's newest row there from an earlier one that is left.
    """
    merged_until = context.merged_until
    if merged_until is None:
        return 0
    thinned = {short.load.loaded_at for short in context.losses.short_loads if not short.purged}
    times = [(time,) for time in sorted(thinned) if time <= merged_until]
    if not times:
        return 0
    quote = context.plan.dialect.quote
    loads = context.db.stage_rows("thinned", {names.UPDATED: TIMESTAMP}, times)
    is_thinned = f"{quote(names.UPDATED)} IN (SELECT {quote(names.UPDATED)} FROM {loads} l)"
    return context.db.count(f"{decided} x WHERE {is_change(context.plan)} AND {quote(INFERRED)} = 0 AND {is_thinned}")


def _rows_lost_to_remaking(context: MergeContext, decision: Decision, *, decided: str, staged: StagedRows) -> int:
    """Return a lower bound of the rows that Bronze lacks, to make a dropped or emptied table again.

    `retention` leaves all that this needs, but for the keys that the snapshots which it has thinned lacked.
    """
    purges_count = context.plan.from_snapshots and SUPERSEDED in context.remade
    lost_rows = sum(short.lost_rows for short in context.losses.short_loads if purges_count or not short.purged)
    # Where there is no manifest, or a purge hides a DELETE, Silver's own rows may still show the loss.
    if _was_dropped(context):
        return max(lost_rows, context.run.state.row_count - staged.counts.winners)
    if context.change.adopted:
        return lost_rows
    return max(lost_rows, count_unread_rows(context.db, decision, decided))


def _edit_needs_older_rows(context: MergeContext, staged: StagedRows) -> bool:
    """Return whether an edit bears on other rows than each key's newest, which is all that a purge need leave."""
    plan = context.plan
    dialect = plan.dialect
    change = context.change
    if plan.silver.history or change.redefined or change.rekeys or set(change.recast) & set(plan.silver.order_by):
        return True
    # A patch's values are from older rows. But those were not needed while no absent field erased a value.
    was_cleared = change.before is not None and change.before.when_absent == "clear"
    if plan.silver.when_absent == "keep" and (was_cleared or change.added or change.recast or change.edited_rules):
        return True
    if not staged.counts.rejected:
        return False
    # Where a row of Silver is rejected, the version before it takes its place.
    version = [*plan.key, names.INGESTED]
    if plan.extent is Extent.TABLE:  # a snapshot's unchanged rows keep the timestamps of an earlier one
        version = list(plan.key)
    on = same_key(dialect, version, left="t", right="s")
    rejected = f"{staged.table} s JOIN ({context.current}) t ON {on} WHERE s.{dialect.quote(FAULT)} IS NOT NULL"
    return context.db.count(rejected) > 0


def check_deletes(context: MergeContext, counts: DecisionCounts, *, by_snapshots: int) -> None:
    """Stop a merge that deletes more than `max_delete_ratio` allows. The deletes `by_snapshots` have been judged."""
    plan = context.plan
    is_judged_by_source = plan.keyed_by_source and not context.scope.rebuild
    if not plan.silver.key and not is_judged_by_source:  # a record that is read again is another row
        removed = counts.actions["deleted"] - counts.actions["inserted"]
    elif not context.scope.rebuild:  # a delete that has a row is what the source says, unless a rebuild reads it anew
        removed = counts.inferred
    elif context.change.same_keys:
        removed = counts.actions["deleted"]
    else:
        removed = counts.actions["deleted"] - counts.actions["inserted"]
    removed -= by_snapshots
    if removed <= 0:
        return
    rows = context.db.count(plan.table)
    if removed > plan.silver.max_delete_ratio * rows:
        context.run.stop(
            "deletes",
            f"As it is declared, {_merging_again(context)} would delete {removed} of the {rows} rows of "
            f"{plan.table.label}, which is past `max_delete_ratio`. Nothing was written. A dry run shows what would "
            "go. If it is right, run with `confirm: true`.",
            size=removed,
        )


def _merging_again(context: MergeContext) -> str:
    """Return what the merge does, with the edits that call for it."""
    action = "a rebuild" if context.scope.rebuild else "merging Bronze again"
    if not context.change.edits:
        return action
    return f"{action} ({'; '.join(context.change.edits)})"


# Once the history is revised


def check_late_rows(context: MergeContext, revision: Revision, *, late_versions: int, reread: bool) -> None:
    """Stop if a row falls where `retention` has thinned its key's history, so that its version's end is unknown."""
    losses = context.losses
    watermark = context.merged_until
    if context.plan.from_snapshots or watermark is None or not (losses.have_retention or late_versions):
        return
    purged_until = losses.purged_until
    if purged_until is None:
        return
    reads_only_new = context.scope.reads is Reads.NEW and not context.progress.revisits and not reread
    late = count_rows_amid_purged(
        context.db, revision, merged_until=None if reads_only_new else watermark, purged_until=purged_until
    )
    if late and losses.any_lost:
        context.run.stop(
            "late rows",
            f"{count(late, 'row belongs', 'rows belong')} in a part of the history of {context.plan.table.label} that "
            f"`retention` has thinned, so their versions may end too late. Nothing was written. {RESTORE} To place "
            "them among the rows that are left, run with `confirm: true`.",
            size=late,
        )
