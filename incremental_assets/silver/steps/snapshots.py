"""Deletes by absence from a snapshot.

One snapshot decides each key: the newest that does not hold it as a rejected row. If the key is good there
it is live with that row, and otherwise it is deleted. That needs no memory of deletes, whatever the order
in which snapshots arrive. A snapshot with malformed rows decides nothing, since their keys are unknown.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from itertools import dropwhile

from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, TEXT, TIMESTAMP, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import (
    FAULT,
    SNAPSHOT,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.sources.base import Snapshot
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import same_key

CAPTURED, LOADED, FRESH = "audit__captured_at", "audit__loaded_at", "audit__fresh"
_PATH, _WHOLE, _DECIDER = "audit__path", "audit__whole", "audit__decider"
_SCHEMA: Schema = {
    SNAPSHOT: INTEGER,
    CAPTURED: TIMESTAMP,
    LOADED: TIMESTAMP,
    _PATH: TEXT,
    _WHOLE: INTEGER,
    FRESH: INTEGER,
}


class Snapshots:
    """The snapshots that bear on one merge, numbered from 1 in order of capture.

    Those that were loaded after the watermark `after` are fresh. Unless the merge goes `back` over rows that it
    has merged, any before the oldest fresh one are left out: they are outranked wherever it matters.
    """

    def __init__(
        self, db: Warehouse, plan: Plan, loaded: Iterable[Snapshot], after: datetime | None, back: bool
    ) -> None:
        self._db, self._plan, self._after = db, plan, after
        found = [snapshot for snapshot in loaded if not snapshot.is_among(plan.silver.skip_snapshots)]
        found.sort(key=lambda snapshot: (snapshot.captured_at, snapshot.loaded_at, snapshot.path))
        self._all = found if back else list(dropwhile(lambda snapshot: not self._is_fresh(snapshot), found))
        self._whole = [snapshot for snapshot in self._all if snapshot.whole]
        self._newest = max((number for number, s in enumerate(self._all, 1) if s.whole), default=0)
        self._spared: Table | None = None
        rows = [
            (number, s.captured_at, s.loaded_at, s.path, int(s.whole), int(self._is_fresh(s)))
            for number, s in enumerate(self._all, 1)
        ]
        self.relation = db.stage_rows("snapshots", _SCHEMA, rows)

    def _is_fresh(self, snapshot: Snapshot) -> bool:
        return self._after is None or snapshot.loaded_at > self._after

    @property
    def newest_fresh(self) -> str | None:
        """The name of the snapshot that answers for this merge's deletes."""
        return next((snapshot.name for snapshot in reversed(self._whole) if self._is_fresh(snapshot)), None)

    @property
    def any_merged(self) -> bool:
        """Whether some were merged before, so that their rejects are stored and not staged."""
        return not all(map(self._is_fresh, self._all))

    def warnings(self, silver_is_empty: bool) -> list[str]:
        """What the user should know of the fresh ones."""
        warnings = [
            f"{snapshot.path} has malformed rows, so no key is deleted for being absent from it."
            for snapshot in self._all
            if self._is_fresh(snapshot) and not snapshot.whole
        ]
        sizes = [snapshot.rows for snapshot in self._whole[-2:] if snapshot.rows is not None]
        # With no rows in Silver there are no deletes for `max_delete_ratio` to stop.
        if silver_is_empty and len(sizes) == 2 and sizes[0] - sizes[1] > self._plan.silver.max_delete_ratio * sizes[0]:
            warnings.append(
                f"The newest snapshot has {sizes[1]} rows, and the one before it {sizes[0]}. If it is truncated, pass "
                f'over it with `skip_snapshots: ["{self._whole[-1].name}"]`.'
            )
        return warnings

    def holds(self, row: str, snapshot: str) -> str:
        """The condition that a row came in a snapshot of `relation`."""
        q = self._plan.dialect.quote
        pairs = {LOADED: names.UPDATED, _PATH: names.SOURCE_FILE}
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
            typed, _ = casts.apply(d, f"({stored})", [q(names.UPDATED), q(names.SOURCE_FILE)], keys)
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
                f"FROM (SELECT DISTINCT {key} FROM {table}) k CROSS JOIN {self.relation} n "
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
