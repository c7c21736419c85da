"""The snapshots that are deliveries: exports, the files and calls under `replace_by`, and files that are rewritten.

The manifest lists them, and they go by capture time. Each staged row gets the number of the one that it came in. A
snapshot with malformed rows decides nothing until it is confirmed, since their keys are unknown.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import dropwhile

from incremental_assets.bronze.manifest import Load
from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, TEXT, TIMESTAMP, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import COUNTED, FAULT, RECORD_ORIGIN, SNAPSHOT
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.silver.steps.snapshots import (
    CAN_DECIDE,
    CAPTURED,
    FRESH,
    INTACT,
    LOADED,
    PATH,
    Decider,
    Snapshots,
)
from incremental_assets.sources.loads import Extent, Snapshot, count_rows
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import any_null, compared_text, flag, select_list
from incremental_assets.state.store import Store

_LAST = "audit__last"  # 1 for a snapshot's last part
_PARTS: Schema = {
    SNAPSHOT: INTEGER,
    CAPTURED: TIMESTAMP,
    LOADED: TIMESTAMP,
    PATH: TEXT,
    CAN_DECIDE: INTEGER,
    FRESH: INTEGER,
    _LAST: INTEGER,
    INTACT: INTEGER,
}
_REPLACED_LOADS: Schema = {SNAPSHOT: INTEGER, names.SOURCE_FILE: TEXT, names.UPDATED: TIMESTAMP}


def find_snapshots(
    store: Store,
    plan: Plan,
    scope: MergeScope,
    *,
    merged_until: datetime | None,
    loaded_until: datetime | None,
    incomplete: Collection[str] = (),
    confirmed: Collection[str],
) -> DeliveredSnapshots | None:
    """Return the snapshots that a merge must consider, or None if no delivery is one.

    Args:
        store: The warehouse's state.
        plan: The merge's plan.
        scope: What the merge reads.
        merged_until: The watermark before the merge. Snapshots that were loaded later are fresh.
        loaded_until: The watermark after the merge. Snapshots that were loaded later are left for the next one.
        incomplete: The names of the snapshots that Bronze had lost rows of when they were last judged.
        confirmed: The names of the snapshots that decide in spite of their malformed rows.
    """
    if not plan.from_snapshots:
        return None
    loaded = plan.loaded_snapshots(store, loaded_until)
    unskipped = [snapshot for snapshot in loaded if not snapshot.is_among(plan.silver.skip_snapshots)]
    if plan.extent is Extent.FILE:  # only the loads of one file bear on each other
        unskipped.sort(key=lambda snapshot: (snapshot.loaded_at, snapshot.path))
    else:
        unskipped.sort(key=lambda snapshot: (snapshot.captured_at, snapshot.loaded_at, snapshot.path))
    considered = unskipped
    if scope.reads is Reads.NEW:  # any before the oldest fresh one are outranked wherever it matters
        considered = list(dropwhile(lambda snapshot: not _is_fresh(snapshot, merged_until), unskipped))

    fresh = [snapshot for snapshot in considered if _is_fresh(snapshot, merged_until)]
    short: set[str] = set()
    if scope.full or not plan.snapshot_scope:
        short = _short_of_rows(store.db, plan, considered if scope.full else fresh)
    # One that was merged while it had its rows still keeps older ones out, unless this is a rebuild.
    newly_incomplete = short if scope.rebuild else short & {snapshot.name for snapshot in fresh}
    still_incomplete = short & set(incomplete) if scope.full else set(incomplete)
    if plan.snapshot_scope:  # `retention` thins a snapshot in some scopes while it still decides others
        newly_incomplete = set()

    in_order = plan.extent is Extent.FILE or _arrived_in_order(unskipped, merged_until)
    source = plan.snapshot_source
    unstaged = DeliveredSnapshots(
        plan=plan,
        scope=scope,
        merged_until=merged_until,
        considered=considered,
        unskipped=unskipped,
        short=short,
        incomplete=sorted(newly_incomplete | still_incomplete),
        confirmed=sorted(confirmed),
        first_loaded=min((snapshot.parts[0].loaded_at for snapshot in loaded), default=None),
        last_merged_capture=_last_merged_capture(unskipped, merged_until),
        only_follow=scope.reads is Reads.NEW and in_order,
        relation="",
        emptied=source.emptied.read(store, source.table) if source.emptied else {},
    )
    return unstaged.with_relation(store.db)


def least_reads(
    store: Store, plan: Plan, scope: MergeScope, *, merged_until: datetime, loaded_until: datetime
) -> Reads:
    """Return what a merge of some scope must read at the least, for the sake of its snapshots."""
    if plan.extent is None or (plan.extent is Extent.TABLE and plan.silver.key):
        return Reads.NEW
    if scope.reads is Reads.NEW and loaded_until <= merged_until:
        return Reads.NEW
    loaded = plan.loaded_snapshots(store, loaded_until)
    is_loaded_anew = all(snapshot.parts[0].loaded_at > merged_until for snapshot in loaded)
    if not plan.silver.key and loaded and is_loaded_anew:  # the same records would come under other origins
        return Reads.REBUILD
    if plan.extent is not Extent.VALUES:
        return Reads.NEW
    # Only rows show which values a delivery holds. And a file that has grown has moved on in the order, with its rows.
    has_grown = any(
        snapshot.parts[0].loaded_at < snapshot.loaded_at and _is_fresh(snapshot, merged_until) for snapshot in loaded
    )
    return Reads.ALL if has_grown or scope.reads is not Reads.NEW else Reads.NEW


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
class DeliveredSnapshots(Snapshots):
    """The deliveries that bear on one merge."""

    scope: MergeScope
    merged_until: datetime | None
    considered: Sequence[Snapshot]
    unskipped: Sequence[Snapshot]  # in their order. The considered ones are the last of these.
    short: Collection[str]  # the names of the snapshots that this merge reads, and that Bronze has lost rows of
    incomplete: list[str]  # the names of the snapshots that decide nothing, since Bronze had lost rows of them
    confirmed: list[str]  # the names of the snapshots that decide in spite of their malformed rows
    first_loaded: datetime | None  # of all that Bronze knows of
    last_merged_capture: datetime | None
    only_follow: bool  # the merge reads only snapshots that come after all that it has merged before
    relation: str  # with a row for each part of each snapshot
    emptied: Mapping[Load, Collection[str]]  # as `EmptiedScopes` reads them
    scopes: str | None = None  # a relation of each snapshot's number with each of its scopes, once rows are staged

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

    @cached_property
    def _replaced_loads(self) -> dict[str, list[Load]]:
        """By the name of each snapshot that rewrites a file, that file's loads since it was last written whole."""
        replaced = {}
        loads: dict[str, list[Load]] = defaultdict(list)  # by file
        for snapshot in self.unskipped:
            if loads[snapshot.file] and not snapshot.partial:
                replaced[snapshot.name] = loads.pop(snapshot.file)
            loads[snapshot.file] += snapshot.parts
        return replaced

    def _hides_keys(self, snapshot: Snapshot) -> bool:
        """Return whether a snapshot's malformed rows may hold keys. Without a key, they are simply its records."""
        return bool(snapshot.malformed_rows and self.plan.silver.key) and snapshot.name not in self.confirmed

    def _is_whole(self, snapshot: Snapshot) -> bool:
        if self.plan.extent is Extent.FILE:
            return snapshot.name in self._replaced_loads
        return not snapshot.partial and not self._hides_keys(snapshot)

    def _can_decide(self, snapshot: Snapshot) -> bool:
        return self._is_whole(snapshot) and snapshot.name not in self.incomplete

    @cached_property
    def deciders(self) -> list[Snapshot]:
        """The considered snapshots that show which keys are gone."""
        return [snapshot for snapshot in self.considered if self._can_decide(snapshot)]

    @property
    def fresh_with_hidden_keys(self) -> list[Snapshot]:
        """The snapshots that have not been merged before, and that would decide but for their malformed rows."""
        fresh = [snapshot for snapshot in self.considered if _is_fresh(snapshot, self.merged_until)]
        return [snapshot for snapshot in fresh if self._hides_keys(snapshot) and not snapshot.partial]

    def before(self, snapshot: Snapshot) -> Snapshot | None:
        """Return the last snapshot before a considered one that can decide keys, be it considered or not."""
        earlier = self.unskipped[: len(self.unskipped) - self.count + self.number(snapshot) - 1]
        return next((each for each in reversed(earlier) if self._can_decide(each)), None)

    def after(self, snapshot: Snapshot) -> Sequence[Snapshot]:
        """Return the snapshots that follow a considered one."""
        return self.considered[self.number(snapshot) :]

    @property
    def newest_decider(self) -> int:
        return self.number(self.deciders[-1]) if self.deciders else 0

    @property
    def any_fresh(self) -> bool:
        if any(_is_fresh(snapshot, self.merged_until) for snapshot in self.deciders):
            return True
        return self.plan.extent is Extent.VALUES and bool(self.deciders)  # a late row may move its key to one's scope

    @property
    def purged(self) -> list[int]:
        """The numbers of the exports that were merged with all their rows, and that Bronze has lost rows of since."""
        if self.plan.snapshot_scope:
            return []
        return [number for name, number in self._numbers.items() if name in self.short and name not in self.incomplete]

    @property
    def newest_if_short(self) -> str | None:
        """The path of the newest export without malformed rows, if Bronze has lost rows of it."""
        whole = [snapshot for snapshot in self.considered if self._is_whole(snapshot)]
        if self.plan.snapshot_scope or not whole or whole[-1].name not in self.short:
            return None
        return whole[-1].path

    @property
    def _merged(self) -> list[Snapshot]:
        """The considered snapshots that were merged before."""
        return [snapshot for snapshot in self.considered if not _is_fresh(snapshot, self.merged_until)]

    @property
    def any_merged(self) -> bool:
        """Whether some snapshots were merged before, so that their rejects are stored and not staged."""
        return bool(self._merged)

    # Their relations

    def with_relation(self, db: Warehouse) -> DeliveredSnapshots:
        """Return these snapshots, with a `relation` that says what they are."""
        rows = [
            (
                self._numbers[snapshot.name],
                snapshot.captured_at,
                part.loaded_at,
                part.path,
                _as_flag(self._can_decide(snapshot)),
                _as_flag(_is_fresh(snapshot, self.merged_until)),
                _as_flag(part == snapshot.parts[-1]),
                _as_flag(self._is_whole(snapshot) and snapshot.name not in self.short),
            )
            for snapshot in self.considered
            for part in snapshot.parts
        ]
        return replace(self, relation=db.stage_rows("snapshots", _PARTS, rows))

    def confirming(self, db: Warehouse, snapshots: Sequence[Snapshot]) -> DeliveredSnapshots:
        """Return these snapshots, of which some now decide in spite of their malformed rows."""
        if not snapshots:
            return self
        confirmed = sorted([*self.confirmed, *(snapshot.name for snapshot in snapshots)])
        return replace(self, confirmed=confirmed).with_relation(db)

    def rows_to_rank_against(self) -> list[str]:
        """Return SELECTs of the merged rows that come after a late delivery, if only rows show the scopes."""
        plan = self.plan
        if plan.extent is not Extent.VALUES or self.scope.full or not self._merged:
            return []
        assert self.merged_until
        updated = plan.fields[names.UPDATED]
        first = plan.dialect.bound(min(snapshot.parts[0].loaded_at for snapshot in self._merged), updated)
        last = plan.dialect.bound(self.merged_until, updated)
        return [plan.select_all_inputs(f"WHERE b.{updated.sql} BETWEEN {first} AND {last}", {COUNTED: "0"})]

    def with_scopes(self, db: Warehouse, staged: Table, *, current: str | None = None) -> DeliveredSnapshots:
        """Return these snapshots with their `scopes`. `current` selects Silver's rows, unless all are staged."""
        plan = self.plan
        dialect = plan.dialect
        number = dialect.quote(SNAPSHOT)
        if plan.extent is Extent.VALUES:
            columns = [*plan.snapshot_scope, SNAPSHOT]
            held = f"SELECT DISTINCT {dialect.listed(columns)} FROM {staged} WHERE NOT ({any_null(dialect, columns)})"
            emptied = self._emptied_scopes(db, [str(staged), f"({current})"] if current else [str(staged)])
            return replace(self, scopes=str(db.work("scopes", f"{held} UNION {emptied}" if emptied else held)))
        if plan.extent is Extent.FILE:
            loads = [(self.number(each), *load) for each in self.deciders for load in self._replaced_loads[each.name]]
            origin = f"{plan.value(RECORD_ORIGIN)} AS {dialect.quote(RECORD_ORIGIN)}"
            if loads:
                replaced = db.stage_rows("replaced_loads", _REPLACED_LOADS, loads)
                return replace(self, scopes=f"(SELECT {origin}, {number} FROM {replaced} l)")
            return replace(
                self, scopes=f"(SELECT {dialect.listed([RECORD_ORIGIN, SNAPSHOT])} FROM {staged} WHERE 1 = 0)"
            )
        return self

    def _emptied_scopes(self, db: Warehouse, rows: Sequence[str]) -> str | None:
        """Return a SELECT of the scopes of some relations' rows for which a snapshot has only erased rows, if any."""
        numbers: dict[str, set[int]] = defaultdict(set)  # by hash
        for snapshot in self.considered:
            for digest in (digest for part in snapshot.parts for digest in self.emptied.get(part, ())):
                numbers[digest].add(self.number(snapshot))
        plan = self.plan
        if not (numbers and plan.snapshot_source.emptied):
            return None
        dialect = plan.dialect
        scope = plan.snapshot_scope
        every = " UNION ".join(f"SELECT {dialect.listed(scope)} FROM {each} r" for each in rows)
        known = db.work("known", f"SELECT DISTINCT * FROM ({every}) u WHERE NOT ({any_null(dialect, scope)})")
        texts = {name: compared_text(dialect, f"k.{dialect.quote(name)}", plan.schema[name]) for name in scope}
        values = db.rows(f"SELECT {', '.join(texts.values())} FROM {known} k")
        hashes = plan.snapshot_source.emptied.hashes(values)
        found = [
            (*value, number) for value, each in zip(values, hashes, strict=True) for number in numbers.get(each, ())
        ]
        if not found:
            return None
        emptied = db.stage_rows("emptied", dict.fromkeys(scope, TEXT) | {SNAPSHOT: INTEGER}, found)
        on = " AND ".join(f"e.{dialect.quote(name)} = {text}" for name, text in texts.items())
        return (
            f"SELECT {dialect.listed(scope, 'k')}, e.{dialect.quote(SNAPSHOT)} FROM {known} k JOIN {emptied} e ON {on}"
        )

    @property
    def each(self) -> str:
        return f"(SELECT * FROM {self.relation} e WHERE {self.plan.dialect.quote(_LAST)} = 1)"

    @property
    def each_in_scope(self) -> str:
        plan = self.plan
        if not plan.snapshot_scope:
            return self.each
        assert self.scopes
        quote = plan.dialect.quote
        number = quote(SNAPSHOT)
        columns = {name: f"e.{quote(name)}" for name in _PARTS}
        columns |= {name: f"o.{quote(name)}" for name in plan.snapshot_scope}
        if plan.snapshot_source.source.bronze.retention is not None:  # which leaves a scope's decider all its rows
            deciding = f"CASE WHEN {columns[CAN_DECIDE]} = 1 THEN e.{number} END"
            newest = f"MAX({deciding}) OVER (PARTITION BY {plan.dialect.listed(plan.snapshot_scope, 'o')})"
            columns[INTACT] = flag(f"{columns[INTACT]} = 1 OR e.{number} = {newest}")
        return (
            f"(SELECT {select_list(plan.dialect, columns)} FROM {self.scopes} o "
            f"JOIN {self.each} e ON e.{number} = o.{number})"
        )

    # Placing rows among them

    @property
    def order(self) -> Schema:
        # An event of a snapshot that is not numbered has the number 0, so the capture time comes first.
        return {CAPTURED: TIMESTAMP, SNAPSHOT: INTEGER}

    def holds(self, row: str, part: str) -> str:
        """Return the condition that a row came in a part of `relation`. Both are given by their aliases."""
        quote = self.plan.dialect.quote
        return (
            f"{part}.{quote(LOADED)} = {row}.{quote(names.UPDATED)} "
            f"AND {part}.{quote(PATH)} = {row}.{quote(names.SOURCE_FILE)}"
        )

    def outdates(self, row: str, decider: Decider) -> str:
        return f"{row}.{self.plan.dialect.quote(SNAPSHOT)} < {decider.number}"

    def follows(self, snapshot: str, stored: str) -> str:
        quote = self.plan.dialect.quote
        if self.plan.extent is Extent.FILE:  # its scope has only earlier loads
            return f"{snapshot}.{quote(SNAPSHOT)} IS NOT NULL"
        captured = f"{snapshot}.{quote(CAPTURED)}"
        ingested = f"{stored}.{quote(names.INGESTED)}"
        is_loaded_later = f"{snapshot}.{quote(LOADED)} > {stored}.{quote(names.UPDATED)}"
        return f"{ingested} IS NULL OR {captured} > {ingested} OR ({captured} = {ingested} AND {is_loaded_later})"

    def placed(self, rejects: Table) -> str:
        number = self.plan.dialect.quote(SNAPSHOT)
        return (
            f"SELECT r.*, COALESCE(s.{number}, 0) AS {number} "
            f"FROM {rejects} r LEFT JOIN {self.relation} s ON {self.holds('r', 's')}"
        )

    # A snapshot does not lack the keys of its rejected rows

    def sparing_rejects(
        self, db: Warehouse, staged: Table, *, any_rejected: bool, stored: str | None, current: str | None
    ) -> DeliveredSnapshots:
        """Return these snapshots, such that none decides a key which it holds as a rejected row.

        The rejects are among the `staged` rows, and in a SELECT of the `stored` ones. `current` selects Silver's rows.
        """
        plan = self.plan
        dialect = plan.dialect
        quote = dialect.quote
        number = quote(SNAPSHOT)
        selects = []
        if any_rejected:
            selects.append(
                f"SELECT {dialect.listed(plan.key)}, {number} FROM {staged} WHERE {quote(FAULT)} IS NOT NULL"
            )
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
        if not selects or not plan.silver.key:  # a record is in one delivery only
            return self
        rows = [str(staged), f"({current})"] if current else [str(staged)]
        return self._sparing(db, str(db.work("held", " UNION ALL ".join(selects))), rows=rows)

    def select_passed_over(self, db: Warehouse, rejects: Table) -> str:
        placed = f"({self.placed(rejects)})"
        return Snapshots.select_passed_over(self._sparing(db, placed, rows=[placed]), db, rejects)
