"""Stopping at a snapshot that may not be the whole truth for its scope, or that deletes too much.

Each fresh snapshot is held against the table as the ones before it leave it. So a snapshot is judged alike whether it
is merged alone or with later ones, and its stop stands until it is confirmed or skipped.

In the SQL, `h` says that a snapshot holds a key, and `n` is a snapshot in that row's scope.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from posixpath import basename, dirname

from incremental_assets.bronze.manifest import Load
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TIMESTAMPTZ
from incremental_assets.core.wording import count
from incremental_assets.silver.columns import FAULT, RANK, SNAPSHOT
from incremental_assets.silver.context import MergeContext
from incremental_assets.silver.guard import RESTORE
from incremental_assets.silver.losses import manifest_of
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.rejects.closing import IS_NEW
from incremental_assets.silver.rejects.new import VALUE, NewRejects
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.steps.count import DecisionCounts
from incremental_assets.silver.steps.delivered import DeliveredSnapshots
from incremental_assets.silver.steps.parents import ParentRecords
from incremental_assets.silver.steps.snapshots import CAN_DECIDE, LOADED, Snapshots
from incremental_assets.silver.steps.truncates import Truncates
from incremental_assets.sources.loads import Extent, Snapshot
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import any_null, flag, same_key

_SILVER = 0  # stands for Silver among the numbers of the snapshots
_NEXT = "audit__next_snapshot"
_IS_GOOD = "audit__is_good"
_PLACE = "audit__place"
_KEYS = "audit__keys"
_LACKED_BY = "audit__lacked_by"
_ONE_EXPORT = timedelta(minutes=1)  # files that share no key, and were captured this close, are taken for parts


@dataclass(frozen=True, kw_only=True)
class _Step:
    """What one snapshot does to the table as it stood before it."""

    snapshot: Snapshot
    previous: Snapshot | None
    absent_keys: int
    new_keys: int
    keys_before: int


def check(
    context: MergeContext, snapshots: Snapshots | None, *, staged: Table, rejected: NewRejects, outcomes: DecisionCounts
) -> int:
    """Stop at the first fresh snapshot that is in doubt. Return how many deletes the fresh ones answer for."""
    if isinstance(snapshots, Truncates):
        return _check_truncates(context, snapshots, outcomes)
    if isinstance(snapshots, ParentRecords):
        return _count_deleted_by_parents(context, snapshots, outcomes)
    if not isinstance(snapshots, DeliveredSnapshots):
        return 0
    plan = context.plan
    unjudged = _unjudged(context, snapshots)
    merged = set(map(snapshots.number, snapshots.deciders)) - set(map(snapshots.number, unjudged))
    newest_merged = max(merged, default=0)
    deleting = []
    for snapshot in unjudged:
        is_late = snapshots.number(snapshot) < newest_merged
        if plan.snapshot_scope or not is_late:  # a late export is outranked, and shows only in the history
            deleting.append(snapshot)
        if is_late and plan.silver.history:
            _check_late(context, snapshots, snapshot)

    steps = _steps(context, snapshots, deleting, staged=staged, outcomes=outcomes)
    for step in steps:
        if step.absent_keys:
            _check_step(context, snapshots, step, staged=staged, rejected=rejected)
    return sum(step.absent_keys for step in steps)


def _unjudged(context: MergeContext, snapshots: DeliveredSnapshots) -> list[Snapshot]:
    """Return the snapshots that can delete, and that no merge has taken yet, in this reading or an earlier one."""
    watermark = context.run.state.watermark  # which outlasts a table that someone has dropped
    if watermark is None:
        return list(snapshots.deciders)
    fresh = [each for each in snapshots.deciders if each.parts[-1].loaded_at > watermark]
    if not context.progress.news.revised:
        return fresh
    entries = manifest_of(context.run.store, context.plan.snapshot_source).entries
    merged_batches = {entry.batch_id for entry in entries if entry.loaded_at <= watermark}
    return [each for each in fresh if each.name.rpartition("@")[2] not in merged_batches]


def _is_too_many(context: MergeContext, deleted: int, *, of: int) -> bool:
    return deleted > context.plan.silver.max_delete_ratio * of


# The keys that each snapshot lacks


def _steps(
    context: MergeContext,
    snapshots: DeliveredSnapshots,
    deleting: Sequence[Snapshot],
    *,
    staged: Table,
    outcomes: DecisionCounts,
) -> list[_Step]:
    """Return the steps of some fresh snapshots."""
    if not deleting:
        return []
    plan = context.plan
    first = deleting[0]
    has_silver = _has_silver(context)
    is_alone = snapshots.count == 1 if plan.snapshot_scope else len(deleting) == 1
    if is_alone and not has_silver:
        return []
    if is_alone and context.scope.reads is Reads.NEW:  # then the merge's own counts tell
        step = _Step(
            snapshot=first,
            previous=snapshots.before(first),
            absent_keys=outcomes.inferred,
            new_keys=outcomes.actions["inserted"],
            keys_before=context.db.count(plan.table) if outcomes.inferred else 0,
        )
        return [step]

    held = _held_keys(context, snapshots, first, staged=staged)
    absent: Counter[int] = Counter()  # each by the number of a snapshot
    new: Counter[int] = Counter()
    for holder, successor, lacked_by, keys in context.db.rows(_select_successions(context, snapshots, held)):
        new[int(holder)] += int(keys)
        if lacked_by is not None and (successor is None or lacked_by < successor):
            absent[int(lacked_by)] += int(keys)
        elif successor is not None:
            new[int(successor)] -= int(keys)

    # Other scopes may have rows that are later than a snapshot, and those are a part of the table too.
    least_keys = context.db.count(plan.table) if has_silver and plan.snapshot_scope and absent else 0
    by_number = {snapshots.number(snapshot): snapshot for snapshot in deleting}
    steps = []
    keys_before = 0
    for number in range(_SILVER, snapshots.count + 1):
        if number in by_number:
            step = _Step(
                snapshot=by_number[number],
                previous=snapshots.before(by_number[number]),
                absent_keys=absent[number],
                new_keys=new[number],
                keys_before=max(keys_before, least_keys),
            )
            steps.append(step)
        keys_before += new[number] - absent[number]
    return steps


def _has_silver(context: MergeContext) -> bool:
    return context.current is not None and context.change.same_keys


def _held_keys(context: MergeContext, snapshots: DeliveredSnapshots, first: Snapshot, *, staged: Table) -> str:
    """Return a SELECT of the keys that each snapshot holds, be it as a rejected row, and the next one that does.

    Silver stands for all that came before the `first` fresh one.
    """
    plan = context.plan
    dialect = plan.dialect
    quote = dialect.quote
    key = dialect.listed(plan.key)
    columns = dialect.listed(plan.key_and_scope)
    number = quote(SNAPSHOT)
    rank = quote(RANK)
    is_held = f"({rank} IS NOT NULL OR {quote(FAULT)} IS NOT NULL) AND NOT ({any_null(dialect, plan.key)})"
    if not plan.silver.key:  # a rejected record stands for no other
        is_held = f"{rank} IS NOT NULL"
    least = 1 if plan.snapshot_scope else snapshots.number(first)
    rows = f"FROM {staged} WHERE {is_held} AND {number} >= {least}"
    is_good = flag(f"{rank} IS NOT NULL")
    held = f"SELECT {columns}, {number}, MAX({is_good}) AS {quote(_IS_GOOD)} {rows} GROUP BY {columns}, {number}"
    if plan.keys_can_move:  # within a snapshot too, where its last row counts
        place = f"ROW_NUMBER() OVER (PARTITION BY {key}, {number} ORDER BY {rank} NULLS LAST)"
        placed = f"SELECT {columns}, {number}, {is_good} AS {quote(_IS_GOOD)}, {place} AS {quote(_PLACE)} {rows}"
        held = f"SELECT {columns}, {number}, {quote(_IS_GOOD)} FROM ({placed}) r WHERE {quote(_PLACE)} = 1"
    if _has_silver(context):
        # Of an adopted table, or once Bronze has been loaded anew, some rows may be later than a snapshot.
        captured = quote(names.INGESTED)
        is_older = f"{captured} IS NULL OR {captured} <= {dialect.literal(first.captured_at)}"
        if plan.extent is Extent.FILE:
            is_older = "1 = 1"
        held += f" UNION ALL SELECT {columns}, {_SILVER}, 1 FROM ({context.current}) t WHERE {is_older}"
    return (
        f"SELECT {columns}, {number}, LEAD({number}) OVER (PARTITION BY {key} ORDER BY {number}) AS {quote(_NEXT)}, "
        f"MAX({quote(_IS_GOOD)}) OVER (PARTITION BY {key}) AS {quote(_IS_GOOD)} FROM ({held}) h"
    )


def _select_successions(context: MergeContext, snapshots: DeliveredSnapshots, held: str) -> str:
    """Return a SELECT that counts the `held` keys by their snapshot, their next, and their scope's next decider."""
    dialect = context.plan.dialect
    quote = dialect.quote
    number = quote(SNAPSHOT)
    keys = quote(_KEYS)
    group = [*context.plan.snapshot_scope, SNAPSHOT, _NEXT]
    counted = f"SELECT {dialect.listed(group)}, COUNT(*) AS {keys} FROM ({held}) k GROUP BY {dialect.listed(group)}"
    followed = (
        f"SELECT {dialect.listed([SNAPSHOT, _NEXT, _KEYS], 'h')}, MIN(n.{number}) AS {quote(_LACKED_BY)} "
        f"FROM ({counted}) h LEFT JOIN {snapshots.each_in_scope} n ON {snapshots.in_scope('n', 'h')} "
        f"AND n.{number} > h.{number} AND n.{quote(CAN_DECIDE)} = 1 GROUP BY {dialect.listed([*group, _KEYS], 'h')}"
    )
    succession = dialect.listed([SNAPSHOT, _NEXT, _LACKED_BY])
    return f"SELECT {succession}, SUM({keys}) FROM ({followed}) f GROUP BY {succession}"


# The stops


def _check_step(
    context: MergeContext, snapshots: DeliveredSnapshots, step: _Step, *, staged: Table, rejected: NewRejects
) -> None:
    """Stop if a snapshot deletes too much, looks like a part of the one before it, or may hold the keys it lacks."""
    plan = context.plan
    previous = step.previous
    lost_keys = step.absent_keys
    if plan.snapshot_scope or not plan.silver.key:  # it is meant to put its own rows in the place of others
        lost_keys -= step.new_keys
    too_many = _is_too_many(context, lost_keys, of=step.keys_before)

    def shares_nothing() -> bool:
        return step.snapshot.rows != 0 and not _repeats_any_row(context, snapshots, step, staged=staged)

    if previous and _may_be_part(context, step, previous, too_many=too_many) and shares_nothing():
        doubt = f"and shares no {'key' if plan.silver.key else 'row'} with {previous.path}"
        remedy = "If the two are parts of one snapshot, set `snapshot: folder`"
        if plan.extent is Extent.VALUES:
            remedy += ", or add a column that tells them apart to `replace_by`"
        remedy += ". If it is wrong"
    elif _may_be_other_file(context) and shares_nothing():
        doubt = "since it rewrites a file, and has none of that file's rows"
        remedy = (
            "If each such file adds to the table, declare a column with `source_column: audit__ingest_timestamp`, and "
            "name it in `replace_by`. If each replaces its own, set `max_delete_ratio: 1`. If it is wrong"
        )
    elif too_many:
        doubt = "which is past `max_delete_ratio`"
        remedy = "If it is truncated"
    elif keyless := _count_unusual_keyless(context, step, rejected):
        doubt = f"while {keyless} of its rows, which may be among those, were rejected for their key"
        remedy = f"Declare how {', '.join(plan.key)} is written, so that they can be read. If it is wrong"
    else:
        return
    _stop(context, step, doubt=doubt, remedy=remedy)


def _stop(context: MergeContext, step: _Step, *, doubt: str, remedy: str) -> None:
    name = step.snapshot.name
    context.run.stop(
        f"deletes: {name}",
        f"{_title(context, step.snapshot)} would delete {step.absent_keys} of the {step.keys_before} rows of "
        f"{context.plan.table.label}, {doubt}. Nothing was written. {remedy}, pass over it with "
        f'`skip_snapshots: ["{name}"]`. If it is right, run with `confirm: true`.',
        size=step.absent_keys,
    )


def _title(context: MergeContext, snapshot: Snapshot) -> str:
    return f"The {'snapshot' if context.plan.extent is Extent.TABLE else 'delivery'} {snapshot.name}"


def _may_be_part(context: MergeContext, step: _Step, previous: Snapshot, *, too_many: bool) -> bool:
    """Return whether a snapshot's path and time suggest that it belongs with the one before it."""
    plan = context.plan
    snapshot = step.snapshot
    if plan.extent is Extent.FILE or plan.snapshot_source.source.bronze.source.gives_snapshots() == "folder":
        return False
    if previous.path == snapshot.path or dirname(previous.path) != dirname(snapshot.path):
        return False
    same_export = snapshot.captured_at - previous.captured_at < _ONE_EXPORT
    if plan.extent is Extent.TABLE:
        return too_many or same_export
    # A correction often has the date of its original, and then also its name, with something added.
    stem = basename(previous.path).partition(".")[0]
    return same_export and not re.match(rf"{re.escape(stem)}\D", basename(snapshot.path))


def _may_be_other_file(context: MergeContext) -> bool:
    """Return whether a rewritten file may be a new one under an old name, which a time in that name would rule out."""
    plan = context.plan
    files = plan.snapshot_source.source.bronze.files
    has_undated_files = files is not None and files.captured_at is None
    return plan.extent is Extent.FILE and has_undated_files and plan.silver.max_delete_ratio < 1


def _repeats_any_row(context: MergeContext, snapshots: DeliveredSnapshots, step: _Step, *, staged: Table) -> bool:
    """Return whether a snapshot has the key, or without one the values, of any row that it replaces."""
    plan = context.plan
    if plan.silver.key and not plan.snapshot_scope:
        return step.absent_keys < step.keys_before
    dialect = plan.dialect
    quote = dialect.quote
    number = quote(SNAPSHOT)
    own_number = snapshots.number(step.snapshot)
    columns = dialect.listed(plan.key_and_scope)
    row_hash = f"{plan.row_hash()} AS {quote(names.ROW_HASH)}"
    rows = f"SELECT {columns}, {row_hash} FROM {staged} WHERE {quote(RANK)} IS NOT NULL AND {number}"
    earlier = f"{rows} < {own_number}"
    if _has_silver(context):
        earlier += f" UNION ALL SELECT {columns}, {row_hash} FROM ({context.current}) t"
    on = same_key(dialect, plan.silver.key or [names.ROW_HASH], left="s", right="h")
    return bool(
        context.db.count(
            f"({earlier}) h JOIN {snapshots.each_in_scope} n ON {snapshots.in_scope('n', 'h')} "
            f"AND n.{number} = {own_number} JOIN ({rows} = {own_number}) s ON {on}"
        )
    )


def _count_unusual_keyless(context: MergeContext, step: _Step, rejected: NewRejects) -> int:
    """Return how many of a snapshot's rows have no readable key, and had no counterpart in the one before it.

    A blank line or a row of totals comes with every export. It is known by the text in the place of its key, or, since
    that may hold a date or a count, by being the last row.
    """
    if not rejected.table or not rejected.of_columns(_hiding_keys(context.plan)):
        return 0
    texts, last_text = _keyless_rows(context, step.snapshot, rejected.table)
    if not step.previous:
        return texts.total()
    usual, usual_last_text = _keyless_rows(context, step.previous, rejected.table)
    if not usual and context.rejects.fields:
        usual, usual_last_text = _keyless_rows(context, step.previous, context.rejects.table)
    if last_text and usual_last_text:
        texts -= last_text
        usual -= usual_last_text
    return (texts - usual).total()


def _hiding_keys(plan: Plan) -> list[str]:
    """Return the columns in which a fault leaves a row's keys unknown."""
    return [*plan.key, plan.unnesting.list_field] if plan.unnesting else list(plan.key)


def _keyless_rows(
    context: MergeContext, snapshot: Snapshot, rejects: Table
) -> tuple[Counter[str | None], Counter[str | None]]:
    """Count a snapshot's rejects for their key by its text: all of them, and the one that is its last row, if any."""
    plan = context.plan
    dialect = plan.dialect
    quote = dialect.quote
    group = dialect.listed([names.SOURCE_FILE, names.UPDATED, VALUE])
    row_number = quote(names.ROW_NUMBER) if names.ROW_NUMBER in plan.position else "0"
    found = context.db.rows(
        f"SELECT {group}, COUNT(*), MAX({row_number}) FROM {rejects} "
        f"WHERE {quote(FAULT)} IN ({', '.join(map(dialect.literal, _hiding_keys(plan)))}) "
        f"AND {quote(names.UPDATED)} >= {dialect.literal(snapshot.parts[0].loaded_at)} "
        f"AND {quote(names.UPDATED)} <= {dialect.literal(snapshot.parts[-1].loaded_at)} GROUP BY {group}"
    )
    texts: Counter[str | None] = Counter()
    last_text: Counter[str | None] = Counter()
    for path, loaded_at, text, rows, last_number in found:
        if Load(path, TIMESTAMPTZ.python(loaded_at)) in snapshot.parts:
            texts[text] += int(rows)
            if snapshot.rows is not None and last_number == snapshot.rows:
                last_text[text] = 1
    return texts, last_text


def _check_late(context: MergeContext, snapshots: DeliveredSnapshots, late: Snapshot) -> None:
    """Stop at a late snapshot that would put false versions into the history. Its neighbours may not be staged."""
    scoped = bool(context.plan.snapshot_scope)
    previous = snapshots.before(late)
    if not scoped and previous and previous.rows and late.rows is not None:
        absent_keys = previous.rows - late.rows
        step = _Step(snapshot=late, previous=previous, absent_keys=absent_keys, new_keys=0, keys_before=previous.rows)
        if _is_too_many(context, step.absent_keys, of=step.keys_before):
            _stop(context, step, doubt="in its history, which is past `max_delete_ratio`", remedy="If it is truncated")

    later = snapshots.after(late) if scoped else snapshots.after(late)[:1]  # the next of each scope may be any
    short_loads = {short.load for short in context.losses.short_loads}
    following = next((snapshot for snapshot in later if short_loads.intersection(snapshot.parts)), None)
    if following:
        context.run.stop(
            f"late: {late.name}",
            f"{_title(context, late)} comes late, and Bronze has lost rows of {following.path}, which follows it, so "
            f"its versions in the history of {context.plan.table.label} may end too late. Nothing was written. "
            f'{RESTORE} Or pass over it with `skip_snapshots: ["{late.name}"]`. To place it among the rows that are '
            "left, run with `confirm: true`.",
        )


def check_malformed(context: MergeContext, snapshots: DeliveredSnapshots, *, staged: Table) -> list[Snapshot]:
    """Stop at a fresh snapshot that lacks keys which its malformed rows may hold, and which no later one settles.

    Returns the snapshots for which that stop has been confirmed.
    """
    doubtful = snapshots.fresh_with_hidden_keys
    if not doubtful:
        return []
    plan = context.plan
    dialect = plan.dialect
    quote = dialect.quote
    number = quote(SNAPSHOT)
    is_doubtful = f"n.{number} IN ({', '.join(str(snapshots.number(snapshot)) for snapshot in doubtful)})"
    held = _held_keys(
        context, snapshots, snapshots.considered[0] if plan.snapshot_scope else doubtful[0], staged=staged
    )
    lacked = (
        f"SELECT MAX(CASE WHEN {is_doubtful} THEN n.{number} END) AS {number} FROM ({held}) h "
        f"JOIN {snapshots.each_in_scope} n ON {snapshots.in_scope('n', 'h')} AND n.{number} > h.{number} "
        f"WHERE h.{quote(_NEXT)} IS NULL AND h.{quote(_IS_GOOD)} = 1 "
        f"GROUP BY {dialect.listed(plan.key, 'h')} HAVING MAX(n.{quote(CAN_DECIDE)}) = 0"
    )
    counts = context.db.rows(
        f"SELECT {number}, COUNT(*) FROM ({lacked}) l WHERE {number} IS NOT NULL GROUP BY {number}"
    )
    absent = {int(its_number): int(keys) for its_number, keys in counts}
    confirmed = [snapshot for snapshot in doubtful if snapshots.number(snapshot) in absent]
    for snapshot in confirmed:
        keys = absent[snapshots.number(snapshot)]
        context.run.stop(
            f"malformed: {snapshot.name}",
            f"{_title(context, snapshot)} lacks {count(keys, 'key')} of {plan.table.label}, and has "
            f"{count(snapshot.malformed_rows, 'malformed row')}, which may hold them. Nothing was written. Bronze's "
            "rejects show those rows. Deliver it "
            f'again with them put right, or pass over it with `skip_snapshots: ["{snapshot.name}"]`. If the keys are '
            "gone, run with `confirm: true`, which deletes them.",
            size=keys,
        )
    return confirmed


def _count_deleted_by_parents(context: MergeContext, parents: ParentRecords, outcomes: DecisionCounts) -> int:
    """Return how many deletes the newly loaded records answer for. Like a delete's row, they are the source's word."""
    if not context.scope.full or not outcomes.inferred:
        return outcomes.inferred
    if context.change.rekeys or not context.merged_until:
        return 0
    dialect = context.plan.dialect
    is_new = f"n.{dialect.quote(LOADED)} > {dialect.literal(context.merged_until)}"
    has_new_record = f"EXISTS (SELECT 1 FROM {parents.each} n WHERE {parents.in_scope('n', 't')} AND {is_new})"
    return min(outcomes.inferred, context.db.count(f"({context.current}) t WHERE {has_new_record}"))


def _check_truncates(context: MergeContext, truncates: Truncates, outcomes: DecisionCounts) -> int:
    """Stop at a truncate that has no place, or that deletes too much. Return how many deletes they answer for."""
    plan = context.plan
    kind = "full load" if plan.full_load_paths else "truncate"
    title = f"A {kind} in {truncates.path}" if truncates.path else f"A {kind}"
    if truncates.unordered:
        context.run.stop(
            "truncate without a place",
            f"{title} has no value for {next(iter(plan.order))}, so it is not known which rows of {plan.table.label} "
            "came before it. Nothing was written. Name columns in `order_by` that a truncate has too, such as its "
            "position in the log. To keep the rows that have a value, run with `confirm: true`.",
            size=truncates.unordered,
        )
    if context.scope.full or not outcomes.inferred:  # a full merge has other deletes, and is judged as a whole
        return 0
    rows = context.db.count(plan.table)
    if _is_too_many(context, outcomes.inferred, of=rows):
        context.run.stop(
            f"deletes: truncate {truncates.count}",
            f"{title} would delete {outcomes.inferred} of the {rows} rows of {plan.table.label}, which is past "
            f"`max_delete_ratio`. Nothing was written. If it is right, run with `confirm: true`. To let every {kind} "
            "pass, set `max_delete_ratio: 1`.",
            size=outcomes.inferred,
        )
    return outcomes.inferred


def check_no_truncate_rejected(context: MergeContext, rejects: str, *, dismiss: bool) -> None:
    """Raise if a SELECT of open rejects has one of Debezium's truncates, which the table does not declare."""
    plan = context.plan
    dialect = plan.dialect
    operation = _debezium_operation(plan)
    if plan.silver.truncated_when or operation is None:
        return
    key = ", ".join(map(dialect.literal, plan.key))
    is_truncate = f"{dialect.quote(FAULT)} IN ({key}) AND {plan.field_text(operation)} LIKE 't'"
    if dismiss:
        is_truncate += f" AND {dialect.quote(IS_NEW)} = 1"
    if context.db.count(f"({rejects}) r WHERE {is_truncate}"):
        raise DeclarationError(
            f"Its source has a truncate, and {plan.table.label} would keep the rows that this removed. Nothing was "
            f"written. Set `truncated_when: {{column: {operation}, values: [t]}}`."
        )


def _debezium_operation(plan: Plan) -> str | None:
    """Return the field that says what kind of change a row is, if the rows look like Debezium's events."""
    deleted_when = plan.silver.deleted_when
    if deleted_when and "d" in deleted_when.values:
        return plan.marker
    if "op" in plan.fields and any(name.startswith("source_") for name in plan.fields):
        return "op"
    return None
