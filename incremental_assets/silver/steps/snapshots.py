"""Deletes by absence from a snapshot.

One snapshot decides each key: the newest that does not hold it as a rejected row. If the key is good there
it is live with that row, and otherwise it is deleted. That needs no memory of deletes, whatever the order
in which snapshots arrive. A snapshot with malformed rows decides nothing, since their keys are unknown.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import dropwhile
from posixpath import dirname

from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, TEXT, TIMESTAMP, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import (
    FAULT,
    SNAPSHOT,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.sources.loads import Snapshot, count_rows
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import same_key
from incremental_assets.state.store import Store

CAPTURED, LOADED, FRESH = "audit__captured_at", "audit__loaded_at", "audit__fresh"
PATH, INTACT = "audit__path", "audit__intact"  # the latter: it is whole, and Bronze has all its rows
_WHOLE, _LAST, _DECIDER = "audit__whole", "audit__last", "audit__decider"
_SCHEMA: Schema = {
    SNAPSHOT: INTEGER,
    CAPTURED: TIMESTAMP,
    LOADED: TIMESTAMP,
    PATH: TEXT,
    _WHOLE: INTEGER,
    FRESH: INTEGER,
    _LAST: INTEGER,
    INTACT: INTEGER,
}


def loaded(store: Store, plan: Plan, until: datetime | None) -> list[Snapshot]:
    """The source's snapshots that were loaded by a time."""
    bronze = plan.snapshot_source
    found = bronze.source.snapshots(store, bronze.table, bronze.preview) if until else []
    return [snapshot for snapshot in found if until and snapshot.parts[0].loaded_at <= until]


def follow(snapshots: Sequence[Snapshot], after: datetime | None) -> bool:
    """Whether all that were loaded after a watermark were also captured after all that were loaded before it."""
    merged = [s.captured_at for s in snapshots if after and s.parts[0].loaded_at <= after]
    return not (merged and after) or all(
        s.captured_at > max(merged) for s in snapshots if s.parts[-1].loaded_at > after
    )


class Snapshots:
    """The snapshots that bear on one merge, numbered from 1 in order of capture.

    Those that were loaded after the watermark `after` are fresh. Unless the merge goes back over rows that it has
    merged, any before the oldest fresh one are left out: they are outranked wherever it matters. `incomplete` names
    those that Bronze had lost rows of when they were last judged.
    """

    def __init__(
        self,
        db: Warehouse,
        plan: Plan,
        loaded: Sequence[Snapshot],
        after: datetime | None,
        scope: Scope,
        incomplete: Collection[str],
    ) -> None:
        self._db, self._plan, self._after = db, plan, after
        found = [snapshot for snapshot in loaded if not snapshot.is_among(plan.silver.skip_snapshots)]
        found.sort(key=lambda snapshot: (snapshot.captured_at, snapshot.parts[0].loaded_at, snapshot.path))
        self._last_two = found[-2:]
        self._all = (
            list(dropwhile(lambda snapshot: not self._is_fresh(snapshot), found)) if scope.reads is Reads.NEW else found
        )
        short = self._short_of_rows([s for s in self._all if scope.whole or self._is_fresh(s)])
        self._short = {snapshot.name for snapshot in short}
        self._reads_all = scope.whole
        self.count = len(self._all)
        self.first_loaded = min((snapshot.parts[0].loaded_at for snapshot in loaded), default=None)
        merged = [snapshot.captured_at for snapshot in found if after and snapshot.parts[0].loaded_at <= after]
        self.last_merged_capture = max(merged, default=None)
        self.only_follow = scope.reads is Reads.NEW and follow(found, after)
        # One that was merged while it had its rows still keeps older ones out, unless this is a rebuild.
        self.incomplete = sorted(
            {s.name for s in short if scope.rebuild or self._is_fresh(s)}
            | ({*incomplete} if not scope.whole else {s.name for s in short} & {*incomplete})
        )
        self._whole = [snapshot for snapshot in self._all if snapshot.whole and snapshot.name not in self.incomplete]
        numbers = {snapshot.name: number for number, snapshot in enumerate(self._all, 1)}
        self.purged = [numbers[snapshot.name] for snapshot in short if snapshot.name not in self.incomplete]
        self._newest = numbers[self._whole[-1].name] if self._whole else 0
        self._spared: Table | None = None
        whole = {snapshot.name for snapshot in self._whole}
        rows = [
            (
                numbers[s.name],
                s.captured_at,
                part.loaded_at,
                part.path,
                int(s.name in whole),
                int(self._is_fresh(s)),
                int(part == s.parts[-1]),
                int(s.whole and s.name not in self._short),
            )
            for s in self._all
            for part in s.parts
        ]
        self.relation = db.stage_rows("snapshots", _SCHEMA, rows)  # a row for each part
        self.each = f"(SELECT * FROM {self.relation} e WHERE {db.dialect.quote(_LAST)} = 1)"

    def _short_of_rows(self, snapshots: Sequence[Snapshot]) -> list[Snapshot]:
        """Those of which Bronze has fewer rows than were loaded."""
        filled = [snapshot for snapshot in snapshots if snapshot.rows]
        since = min((snapshot.parts[0].loaded_at for snapshot in filled), default=None)
        rows = count_rows(self._db, self._plan.snapshot_source.table, since) if since else {}
        return [s for s in filled if sum(rows.get(part, 0) for part in s.parts) < (s.rows or 0)]

    def _is_fresh(self, snapshot: Snapshot) -> bool:
        return self._after is None or snapshot.parts[-1].loaded_at > self._after

    @property
    def newest_fresh(self) -> str | None:
        """The name of the snapshot that answers for this merge's deletes."""
        return next((snapshot.name for snapshot in reversed(self._whole) if self._is_fresh(snapshot)), None)

    @property
    def purged_decider(self) -> str | None:
        """The path of the newest whole one, if Bronze has lost rows of it."""
        return self._whole[-1].path if self._newest in self.purged else None

    @property
    def any_merged(self) -> bool:
        """Whether some were merged before, so that their rejects are stored and not staged."""
        return not all(map(self._is_fresh, self._all))

    def warnings(self, silver_is_empty: bool, purged_until: datetime | None) -> list[str]:
        """What the user should know of the fresh ones. Up to `purged_until`, it is `retention` that took rows."""
        warnings = [
            f"{snapshot.path} has malformed rows, so no key is deleted for being absent from it."
            for snapshot in self._all
            if self._is_fresh(snapshot) and not snapshot.whole
        ]
        warnings += [
            f"Bronze has lost rows of {snapshot.path}, so no key is deleted for being absent from it."
            for snapshot in self._all
            if snapshot.name in self.incomplete and not (purged_until and snapshot.parts[0].loaded_at <= purged_until)
        ][-3:]
        sizes = [snapshot.rows for snapshot in self._whole[-2:] if snapshot.rows is not None]
        # With no rows in Silver there are no deletes for `max_delete_ratio` to stop.
        if silver_is_empty and len(sizes) == 2 and sizes[0] - sizes[1] > self._plan.silver.max_delete_ratio * sizes[0]:
            warnings.append(
                f"The newest snapshot has {sizes[1]} rows, and the one before it {sizes[0]}. If it is truncated, pass "
                f'over it with `skip_snapshots: ["{self._whole[-1].name}"]`.'
            )
        return warnings

    def look_like_parts(self, no_key_twice: bool) -> str | None:
        """A warning if the newest snapshots seem to be parts of one. `no_key_twice` is said of the staged rows."""
        if len(self._last_two) < 2 or self._plan.snapshot_source.source.bronze.source.gives_snapshots() == "folder":
            return None
        before, last = self._last_two
        same_place = before.path != last.path and dirname(before.path) == dirname(last.path)
        together = before.parts[0].loaded_at == last.parts[0].loaded_at
        disjoint = no_key_twice and together and before.rows and last.rows and before in self._all
        disjoint = disjoint and before.name not in self._short and (self._reads_all or self._is_fresh(before))
        if not (same_place and (before.captured_at == last.captured_at or disjoint)):
            return None
        return (
            f"{before.path} and {last.path} {'share no key' if disjoint else 'have one capture time'}, and only the "
            "latter counts as the whole table. If they are parts of one snapshot, set `snapshot: folder` and rebuild. "
            "If not, run with `confirm: true`."
        )

    def holds(self, row: str, snapshot: str) -> str:
        """The condition that a row came in a snapshot of `relation`."""
        q = self._plan.dialect.quote
        pairs = {LOADED: names.UPDATED, PATH: names.SOURCE_FILE}
        return " AND ".join(f"{snapshot}.{q(ours)} = {row}.{q(theirs)}" for ours, theirs in pairs.items())

    def spare(self, staged: Table | None, stored: str | None) -> None:
        """Find the deciding snapshot of each key that some snapshot holds as a rejected row.

        Those are among the `staged` rows, and the `stored` rejects.
        """
        plan, d, q = self._plan, self._plan.dialect, self._plan.dialect.quote
        key, number = d.listed(plan.key), q(SNAPSHOT)
        held = [f"SELECT {key}, {number} FROM {staged} WHERE {q(FAULT)} IS NOT NULL"] if staged else []
        if stored:
            keys = {name: (plan.value(name), plan.casts[name]) for name in plan.key}
            typed, _ = casts.apply(d, f"({stored})", [q(names.UPDATED), q(names.SOURCE_FILE)], keys, inputs=plan.inputs)
            held.append(
                f"SELECT {d.listed(plan.key, 'r')}, n.{number} FROM {typed} r "
                f"JOIN {self.relation} n ON {self.holds('r', 'n')}"
            )
        if held:
            table = self._db.work("held", " UNION ALL ".join(held))
            decider = f"MAX(CASE WHEN h.{number} IS NULL AND n.{q(_WHOLE)} = 1 THEN n.{number} ELSE 0 END)"
            self._spared = self._db.work(
                "spared",
                f"SELECT {d.listed(plan.key, 'k')}, {decider} AS {q(_DECIDER)} "
                f"FROM (SELECT DISTINCT {key} FROM {table}) k CROSS JOIN {self.each} n "
                f"LEFT JOIN {table} h ON {same_key(d, plan.key, 'h', 'k')} AND h.{number} = n.{number} "
                f"GROUP BY {d.listed(plan.key, 'k')}",
            )

    def decider(self, alias: str) -> tuple[str, str]:
        """The join and the expression that give the number of the snapshot that decides a row's key."""
        d = self._plan.dialect
        if not self._spared:
            return "", str(self._newest)
        on = same_key(d, self._plan.key, "p", alias)
        return f" LEFT JOIN {self._spared} p ON {on}", f"COALESCE(p.{d.quote(_DECIDER)}, {self._newest})"

    def deciding(self) -> str:
        """A SELECT of the numbers of the snapshots that decide some key."""
        d = self._plan.dialect
        spared = f" UNION SELECT {d.quote(_DECIDER)} FROM {self._spared}" if self._spared else ""
        return f"SELECT {self._newest} AS {d.quote(SNAPSHOT)}{d.no_table}{spared}"

    def whole_ones(self) -> str:
        """A relation of those that show which keys are gone."""
        return f"(SELECT * FROM {self.each} w WHERE {self._plan.dialect.quote(_WHOLE)} = 1)"
