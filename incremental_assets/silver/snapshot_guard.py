"""Stopping at a snapshot that may not be the whole table.

Each fresh snapshot is held against the one before it, and the first against Silver. So a snapshot is judged alike
whether it is merged alone or with later ones, and its stop stands until it is confirmed or skipped.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from posixpath import dirname

from incremental_assets.bronze.manifest import Load
from incremental_assets.core import names
from incremental_assets.core.types import TIMESTAMPTZ
from incremental_assets.silver.columns import FAULT, RANK, SNAPSHOT
from incremental_assets.silver.context import MergeContext
from incremental_assets.silver.guard import RESTORE
from incremental_assets.silver.losses import manifest_of
from incremental_assets.silver.rejects.new import VALUE, NewRejects
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sources.loads import Snapshot
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import any_null

_SILVER = 0  # stands for Silver among the numbers of the snapshots
_NEXT = "audit__next_snapshot"
_ONE_EXPORT = timedelta(minutes=1)  # files that share no key, and were captured this close, are taken for parts


@dataclass(frozen=True, kw_only=True)
class _Step:
    """What one snapshot does to the table as it stood before it."""

    snapshot: Snapshot
    previous: Snapshot | None
    absent_keys: int
    keys_before: int


def check_snapshots(
    context: MergeContext, snapshots: Snapshots, *, staged: Table, rejected: NewRejects, inferred: int
) -> int:
    """Stop at the first fresh snapshot that is in doubt. Return how many deletes the fresh ones answer for.

    `inferred` is the number of the merge's deletes that have no row.
    """
    unjudged = _unjudged(context, snapshots)
    merged = set(map(snapshots.number, snapshots.deciders)) - set(map(snapshots.number, unjudged))
    newest_merged = max(merged, default=0)
    following = []
    for snapshot in unjudged:
        if snapshots.number(snapshot) > newest_merged:
            following.append(snapshot)
        elif context.plan.silver.history:  # without it, a late snapshot is outranked
            _check_late(context, snapshots, snapshot)

    steps = _steps(context, snapshots, following, staged=staged, inferred=inferred)
    for step in steps:
        if step.absent_keys:
            _check_step(context, step, rejected)
    return sum(step.absent_keys for step in steps)


def _unjudged(context: MergeContext, snapshots: Snapshots) -> list[Snapshot]:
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


# The keys that each snapshot lacks


def _steps(
    context: MergeContext, snapshots: Snapshots, following: Sequence[Snapshot], *, staged: Table, inferred: int
) -> list[_Step]:
    """Return the steps of the snapshots that follow all that have been merged."""
    if not following:
        return []
    first = following[0]
    has_silver = context.current is not None and context.change.same_keys
    if len(following) == 1 and not has_silver:
        return []
    if len(following) == 1 and context.scope.reads is Reads.NEW:  # then the merge's own counts tell
        rows = context.db.count(context.plan.table) if inferred else 0
        return [_Step(snapshot=first, previous=snapshots.before(first), absent_keys=inferred, keys_before=rows)]

    successions = _count_successions(context, snapshots, following, staged=staged, with_silver=has_silver)
    numbers = [_SILVER, *map(snapshots.number, following)]
    steps = []
    for snapshot, (before, number) in zip(following, pairwise(numbers), strict=True):
        keys_before = successions[before].total()
        steps.append(
            _Step(
                snapshot=snapshot,
                previous=snapshots.before(snapshot),
                absent_keys=keys_before - successions[before][number],
                keys_before=keys_before,
            )
        )
    return steps


def _count_successions(
    context: MergeContext, snapshots: Snapshots, following: Sequence[Snapshot], *, staged: Table, with_silver: bool
) -> dict[int, Counter[int | None]]:
    """Count each snapshot's keys by the next snapshot that holds them, be it as a rejected row."""
    plan = context.plan
    dialect = plan.dialect
    quote = dialect.quote
    key = dialect.listed(plan.key)
    number = quote(SNAPSHOT)
    is_held = f"({quote(RANK)} IS NOT NULL OR {quote(FAULT)} IS NOT NULL) AND NOT ({any_null(dialect, plan.key)})"
    held = (
        f"SELECT DISTINCT {key}, {number} FROM {staged} WHERE {is_held} AND {number} >= "
        f"{snapshots.number(following[0])} AND {number} IN (SELECT {number} FROM {snapshots.each_that_can_decide} d)"
    )
    if with_silver:  # of an adopted table, or once Bronze has been loaded anew, some rows may be later than a snapshot
        captured = quote(names.INGESTED)
        is_older = f"{captured} IS NULL OR {captured} <= {dialect.literal(following[0].captured_at)}"
        held += f" UNION ALL SELECT {key}, {_SILVER} FROM ({context.current}) t WHERE {is_older}"
    pairs = f"SELECT {number}, LEAD({number}) OVER (PARTITION BY {key} ORDER BY {number}) AS {quote(_NEXT)}"
    group = dialect.listed([SNAPSHOT, _NEXT])
    successions: dict[int, Counter[int | None]] = defaultdict(Counter)
    for holder, successor, keys in context.db.rows(
        f"SELECT {group}, COUNT(*) FROM ({pairs} FROM ({held}) h) p GROUP BY {group}"
    ):
        successions[int(holder)][None if successor is None else int(successor)] = int(keys)
    return successions


# The stops


def _check_step(context: MergeContext, step: _Step, rejected: NewRejects) -> None:
    """Stop if a snapshot deletes too much, looks like a part of the one before it, or may hold the keys it lacks."""
    plan = context.plan
    snapshot = step.snapshot
    previous = step.previous
    too_many = step.absent_keys > plan.silver.max_delete_ratio * step.keys_before
    may_be_part = previous is not None and _may_be_part(context, step, previous)
    same_export = previous is not None and snapshot.captured_at - previous.captured_at < _ONE_EXPORT

    if previous and may_be_part and (too_many or same_export):
        doubt = f"and shares no key with {previous.path}"
        remedy = "If the two are parts of one snapshot, set `snapshot: folder`. If it is wrong"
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
        f"The snapshot {name} would delete {step.absent_keys} of the {step.keys_before} rows of "
        f"{context.plan.table.label}, {doubt}. Nothing was written. {remedy}, pass over it with "
        f'`skip_snapshots: ["{name}"]`. If it is right, run with `confirm: true`.',
        size=step.absent_keys,
    )


def _may_be_part(context: MergeContext, step: _Step, previous: Snapshot) -> bool:
    """Return whether a snapshot has only other keys than the one before it, and lies in the same folder."""
    snapshot = step.snapshot
    if context.plan.snapshot_source.source.bronze.source.gives_snapshots() == "folder":
        return False
    are_neighbours = previous.path != snapshot.path and dirname(previous.path) == dirname(snapshot.path)
    return are_neighbours and snapshot.rows != 0 and step.absent_keys == step.keys_before


def _count_unusual_keyless(context: MergeContext, step: _Step, rejected: NewRejects) -> int:
    """Return how many of a snapshot's rows have no readable key, and had no counterpart in the one before it.

    A blank line or a row of totals comes with every export. It is known by the text in the place of its key, or, since
    that may hold a date or a count, by being the last row.
    """
    if not rejected.table or not rejected.of_columns(context.plan.key):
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
        f"WHERE {quote(FAULT)} IN ({', '.join(map(dialect.literal, plan.key))}) "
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


def _check_late(context: MergeContext, snapshots: Snapshots, late: Snapshot) -> None:
    """Stop at a late snapshot that would put false versions into the history. Its neighbours may not be staged."""
    previous = snapshots.before(late)
    if previous and previous.rows and late.rows is not None:
        step = _Step(snapshot=late, previous=previous, absent_keys=previous.rows - late.rows, keys_before=previous.rows)
        if step.absent_keys > context.plan.silver.max_delete_ratio * step.keys_before:
            _stop(context, step, doubt="in its history, which is past `max_delete_ratio`", remedy="If it is truncated")

    following = snapshots.after(late)
    if following and any(short.load in following.parts for short in context.losses.short_loads):
        context.run.stop(
            f"late: {late.name}",
            f"The snapshot {late.name} comes late, and Bronze has lost rows of {following.path}, which follows it, so "
            f"its versions in the history of {context.plan.table.label} may end too late. Nothing was written. "
            f'{RESTORE} Or pass over it with `skip_snapshots: ["{late.name}"]`. To place it among the rows that are '
            "left, run with `confirm: true`.",
        )
