"""Deletes by absence from a snapshot.

One snapshot decides each key: the newest that does not hold it as a rejected row. If the key is good there
it is live with that row, and otherwise it is deleted. That needs no memory of deletes, whatever the order
in which snapshots arrive. A snapshot with malformed rows decides nothing, since their keys are unknown.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import dropwhile

from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, TEXT, TIMESTAMP, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import FAULT, SNAPSHOT
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.sources.loads import Snapshot, count_rows
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import same_key
from incremental_assets.state.store import Store

# The columns of `Snapshots.relation`, which has a row for each part of a snapshot
CAPTURED = "audit__captured_at"
LOADED = "audit__loaded_at"
PATH = "audit__path"
_CAN_DECIDE = "audit__whole"  # 1 if the snapshot shows which keys are gone
FRESH = "audit__fresh"  # 1 if the snapshot has not been merged before
_LAST = "audit__last"  # 1 for its last part
INTACT = "audit__intact"  # 1 if none of its rows was malformed, and Bronze has them all
_SCHEMA: Schema = {
    SNAPSHOT: INTEGER,
    CAPTURED: TIMESTAMP,
    LOADED: TIMESTAMP,
    PATH: TEXT,
    _CAN_DECIDE: INTEGER,
    FRESH: INTEGER,
    _LAST: INTEGER,
    INTACT: INTEGER,
}
_DECIDER = "audit__decider"


def find_snapshots(
    store: Store,
    plan: Plan,
    scope: MergeScope,
    *,
    merged_until: datetime | None,
    loaded_until: datetime | None,
    incomplete: Collection[str] = (),
) -> Snapshots | None:
    """Return the snapshots that a merge must consider, or None if the source is not a snapshot source.

    Args:
        store: The warehouse's state.
        plan: The merge's plan.
        scope: What the merge reads.
        merged_until: The watermark before the merge. Snapshots that were loaded later are fresh.
        loaded_until: The watermark after the merge. Snapshots that were loaded later are left for the next one.
        incomplete: The names of the snapshots that Bronze had lost rows of when they were last judged.
    """
    if not plan.from_snapshots:
        return None
    loaded = plan.loaded_snapshots(store, loaded_until)
    unskipped = [snapshot for snapshot in loaded if not snapshot.is_among(plan.silver.skip_snapshots)]
    unskipped.sort(key=lambda snapshot: (snapshot.captured_at, snapshot.parts[0].loaded_at, snapshot.path))
    considered = unskipped
    if scope.reads is Reads.NEW:  # any before the oldest fresh one are outranked wherever it matters
        considered = list(dropwhile(lambda snapshot: not _is_fresh(snapshot, merged_until), unskipped))

    fresh = [snapshot for snapshot in considered if _is_fresh(snapshot, merged_until)]
    short = _short_of_rows(store.db, plan, considered if scope.full else fresh)
    # One that was merged while it had its rows still keeps older ones out, unless this is a rebuild.
    newly_incomplete = short if scope.rebuild else short & {snapshot.name for snapshot in fresh}
    still_incomplete = short & set(incomplete) if scope.full else set(incomplete)

    unstaged = Snapshots(
        plan=plan,
        scope=scope,
        merged_until=merged_until,
        considered=considered,
        unskipped=unskipped,
        short=short,
        incomplete=sorted(newly_incomplete | still_incomplete),
        first_loaded=min((snapshot.parts[0].loaded_at for snapshot in loaded), default=None),
        last_merged_capture=_last_merged_capture(unskipped, merged_until),
        only_follow=scope.reads is Reads.NEW and _arrived_in_order(unskipped, merged_until),
        relation="",
    )
    return replace(unstaged, relation=store.db.stage_rows("snapshots", _SCHEMA, unstaged.rows_of_parts()))


def _arrived_in_order(snapshots: Sequence[Snapshot], merged_until: datetime | None) -> bool:
    """Return whether every snapshot that is fresh was captured after all that have been merged."""
    last_merged = _last_merged_capture(snapshots, merged_until)
    if last_merged is None:
        return True
    return all(snapshot.captured_at > last_merged for snapshot in snapshots if _is_fresh(snapshot, merged_until))


def _is_fresh(snapshot: Snapshot, merged_until: datetime | None) -> bool:
    return merged_until is None or snapshot.parts[-1].loaded_at > merged_until


def _last_merged_capture(snapshots: Sequence[Snapshot], merged_until: datetime | None) -> datetime | None:
    if merged_until is None:
        return None
    merged = [snapshot for snapshot in snapshots if snapshot.parts[0].loaded_at <= merged_until]
    return max((snapshot.captured_at for snapshot in merged), default=None)


def _short_of_rows(db: Warehouse, plan: Plan, snapshots: Sequence[Snapshot]) -> set[str]:
    """Return the names of the snapshots of which Bronze has fewer rows than were loaded."""
    filled = [snapshot for snapshot in snapshots if snapshot.rows]
    if not filled:
        return set()
    since = min(snapshot.parts[0].loaded_at for snapshot in filled)
    present = count_rows(db, plan.snapshot_source.table, since)
    return {
        snapshot.name
        for snapshot in filled
        if sum(present.get(part, 0) for part in snapshot.parts) < (snapshot.rows or 0)
    }


def _as_flag(holds: bool) -> int:
    return 1 if holds else 0


@dataclass(frozen=True, kw_only=True)
class Snapshots:
    """The snapshots that bear on one merge, numbered from 1 in order of capture."""

    plan: Plan
    scope: MergeScope
    merged_until: datetime | None
    considered: Sequence[Snapshot]
    unskipped: Sequence[Snapshot]  # in order of capture. The considered ones are the last of these.
    short: Collection[str]  # the names of the snapshots that this merge reads, and that Bronze has lost rows of
    incomplete: list[str]  # the names of the snapshots that decide nothing, since Bronze had lost rows of them
    first_loaded: datetime | None  # of all that Bronze knows of
    last_merged_capture: datetime | None
    only_follow: bool  # the merge reads only snapshots that were captured after all that it has merged before
    relation: str  # of `rows_of_parts`
    spared: Table | None = None  # the deciding snapshot of each key that some snapshot holds as a rejected row

    @property
    def count(self) -> int:
        """The number of snapshots, and so that of the newest."""
        return len(self.considered)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {snapshot.name: number for number, snapshot in enumerate(self.considered, 1)}

    def number(self, snapshot: Snapshot) -> int:
        """Return the number of a considered snapshot."""
        return self._numbers[snapshot.name]

    def _can_decide(self, snapshot: Snapshot) -> bool:
        return snapshot.whole and snapshot.name not in self.incomplete

    @cached_property
    def deciders(self) -> list[Snapshot]:
        """The considered snapshots that show which keys are gone."""
        return [snapshot for snapshot in self.considered if self._can_decide(snapshot)]

    def before(self, snapshot: Snapshot) -> Snapshot | None:
        """Return the last snapshot before a considered one that can decide keys, be it considered or not."""
        earlier = self.unskipped[: len(self.unskipped) - self.count + self.number(snapshot) - 1]
        return next((each for each in reversed(earlier) if self._can_decide(each)), None)

    def after(self, snapshot: Snapshot) -> Snapshot | None:
        """Return the snapshot that follows a considered one."""
        return next(iter(self.considered[self.number(snapshot) :]), None)

    @property
    def _newest_decider(self) -> int:
        """The number of the newest snapshot that can decide a key, or 0 if none can."""
        return self.number(self.deciders[-1]) if self.deciders else 0

    @property
    def purged(self) -> list[int]:
        """The numbers of the snapshots that were merged with all their rows, and that Bronze has lost rows of since."""
        return [number for name, number in self._numbers.items() if name in self.short and name not in self.incomplete]

    @property
    def newest_if_short(self) -> str | None:
        """The path of the newest snapshot without malformed rows, if Bronze has lost rows of it."""
        whole = [snapshot for snapshot in self.considered if snapshot.whole]
        return whole[-1].path if whole and whole[-1].name in self.short else None

    @property
    def newest_fresh(self) -> str | None:
        """The name of the newest snapshot that can decide keys, and has not been merged before."""
        fresh = [snapshot for snapshot in self.deciders if _is_fresh(snapshot, self.merged_until)]
        return fresh[-1].name if fresh else None

    @property
    def any_merged(self) -> bool:
        """Whether some snapshots were merged before, so that their rejects are stored and not staged."""
        return not all(_is_fresh(snapshot, self.merged_until) for snapshot in self.considered)

    # SQL

    def rows_of_parts(self) -> list[tuple[object, ...]]:
        """Return a row for each part of each snapshot."""
        return [
            (
                self._numbers[snapshot.name],
                snapshot.captured_at,
                part.loaded_at,
                part.path,
                _as_flag(self._can_decide(snapshot)),
                _as_flag(_is_fresh(snapshot, self.merged_until)),
                _as_flag(part == snapshot.parts[-1]),
                _as_flag(snapshot.whole and snapshot.name not in self.short),
            )
            for snapshot in self.considered
            for part in snapshot.parts
        ]

    @property
    def each(self) -> str:
        """A relation with one row for each snapshot, which is that of its last part."""
        return f"(SELECT * FROM {self.relation} e WHERE {self.plan.dialect.quote(_LAST)} = 1)"

    @property
    def each_that_can_decide(self) -> str:
        """A relation of the snapshots that show which keys are gone."""
        return f"(SELECT * FROM {self.each} w WHERE {self.plan.dialect.quote(_CAN_DECIDE)} = 1)"

    def holds(self, row: str, part: str) -> str:
        """Return the condition that a row came in a part of `relation`. Both are given by their aliases."""
        quote = self.plan.dialect.quote
        return (
            f"{part}.{quote(LOADED)} = {row}.{quote(names.UPDATED)} "
            f"AND {part}.{quote(PATH)} = {row}.{quote(names.SOURCE_FILE)}"
        )

    def sparing_rejects(self, db: Warehouse, *, staged: Table | None, stored: str | None) -> Snapshots:
        """Return these snapshots, such that none decides a key which it holds as a rejected row.

        The rejects are among the `staged` rows, and in a SELECT of the `stored` ones.
        """
        plan = self.plan
        dialect = plan.dialect
        quote = dialect.quote
        key = dialect.listed(plan.key)
        number = quote(SNAPSHOT)
        selects = []
        if staged:
            selects.append(f"SELECT {key}, {number} FROM {staged} WHERE {quote(FAULT)} IS NOT NULL")
        if stored:
            typed, _ = casts.apply(
                dialect,
                f"({stored})",
                kept=[quote(names.UPDATED), quote(names.SOURCE_FILE)],
                casts=plan.values_to_cast(plan.key),
                inputs=plan.raw_identifiers,
            )
            selects.append(
                f"SELECT {dialect.listed(plan.key, 'r')}, n.{number} FROM {typed} r "
                f"JOIN {self.relation} n ON {self.holds('r', 'n')}"
            )
        if not selects:
            return self

        held = db.work("held", " UNION ALL ".join(selects))
        decider = f"MAX(CASE WHEN h.{number} IS NULL AND n.{quote(_CAN_DECIDE)} = 1 THEN n.{number} ELSE 0 END)"
        spared = db.work(
            "spared",
            f"SELECT {dialect.listed(plan.key, 'k')}, {decider} AS {quote(_DECIDER)} "
            f"FROM (SELECT DISTINCT {key} FROM {held}) k CROSS JOIN {self.each} n "
            f"LEFT JOIN {held} h ON {same_key(dialect, plan.key, left='h', right='k')} AND h.{number} = n.{number} "
            f"GROUP BY {dialect.listed(plan.key, 'k')}",
        )
        return replace(self, spared=spared)

    def decider(self, alias: str) -> tuple[str, str]:
        """Return the join and the expression that give the number of the snapshot that decides a row's key."""
        dialect = self.plan.dialect
        if not self.spared:
            return "", str(self._newest_decider)
        join = f" LEFT JOIN {self.spared} p ON {same_key(dialect, self.plan.key, left='p', right=alias)}"
        return join, f"COALESCE(p.{dialect.quote(_DECIDER)}, {self._newest_decider})"

    def select_deciders(self) -> str:
        """Return a SELECT of the numbers of the snapshots that decide some key."""
        dialect = self.plan.dialect
        select = f"SELECT {self._newest_decider} AS {dialect.quote(SNAPSHOT)}{dialect.no_table}"
        if self.spared:
            select += f" UNION SELECT {dialect.quote(_DECIDER)} FROM {self.spared}"
        return select

    def warnings(self) -> tuple[str, ...]:
        """Return word of the deletes that are held back: those of fresh, malformed snapshots that none has followed."""
        return tuple(
            f"{snapshot.path} has malformed rows, whose keys are unknown, so no key is deleted for being absent from "
            "it. Deliver it again without them."
            for snapshot in self.considered[self._newest_decider :]
            if _is_fresh(snapshot, self.merged_until) and not snapshot.whole
        )
