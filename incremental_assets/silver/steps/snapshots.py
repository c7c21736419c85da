"""Deletes by absence from a snapshot.

One snapshot decides each key: the newest that does not hold it as a rejected row. If the key is good there
it is live with that row, and otherwise it is deleted. That needs no memory of deletes, whatever the order
in which snapshots arrive. A snapshot with malformed rows decides nothing, since their keys are unknown.
"""

from __future__ import annotations

from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, TEXT, TIMESTAMP, Schema
from incremental_assets.engines import Table
from incremental_assets.silver.change import spellings
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.rank import FAULT, SNAPSHOT, from_snapshot
from incremental_assets.sql import casts
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run
from incremental_assets.state.store import LOADED_FILES

CAPTURED, LOADED, FRESH = "audit__captured_at", "audit__loaded_at", "audit__fresh"
_WHOLE, _DECIDER = "audit__whole", "audit__decider"
_SCHEMA: Schema = {
    SNAPSHOT: INTEGER,
    CAPTURED: TIMESTAMP,
    LOADED: TIMESTAMP,
    "audit__path": TEXT,
    _WHOLE: INTEGER,
    FRESH: INTEGER,
}


class Snapshots:
    """The snapshots that bear on one run, numbered from 1 in order of capture."""

    def __init__(self, run: Run, plan: Plan, until: datetime | None, everything: bool) -> None:
        self.run, self.plan, after = run, plan, run.state.watermark
        files = run.books.read(run.books.loaded_files, LOADED_FILES, run.books.of(plan.bronze_table))
        files = [
            file | {"fresh": after is None or file["loaded_at"] > after, "id": f"{file['path']}@{file['batch_id']}"}
            for file in files + (plan.preview.files if plan.preview else [])
            if until and file["loaded_at"] <= until
        ]
        files = [file for file in files if not spellings(file) & set(plan.silver.skip_snapshots)]
        files.sort(key=lambda file: (file["captured_at"], file["loaded_at"], file["path"]))
        if not everything:  # those before the oldest new one are outranked wherever it matters
            files = files[next((n for n, file in enumerate(files) if file["fresh"]), len(files)) :]
        rows = [
            (
                number,
                file["captured_at"],
                file["loaded_at"],
                file["path"],
                int(not file["rejected_rows"]),
                int(file["fresh"]),
            )
            for number, file in enumerate(files, 1)
        ]
        self.relation = run.db.stage_rows("snapshots", _SCHEMA, rows)
        self.warnings: tuple[str, ...] = tuple(
            f"{file['path']} has malformed rows, so no key is deleted for being absent from it."
            for file in files
            if file["fresh"] and file["rejected_rows"]
        )
        whole = {number: file for number, file in enumerate(files, 1) if not file["rejected_rows"]}
        self._newest = max(whole, default=0)
        sizes = [file["loaded_rows"] for file in list(whole.values())[-2:] if "loaded_rows" in file]  # not a preview
        # With no rows in Silver there are no deletes for `max_delete_ratio` to stop.
        if not run.state.row_count and len(sizes) == 2:
            before, last = sizes
            if before - last > plan.silver.max_delete_ratio * before:
                self.warnings += (
                    f"The newest snapshot has {last} rows, and the one before it {before}. If it is truncated, pass "
                    f'over it with `skip_snapshots: ["{whole[self._newest]["id"]}"]`.',
                )
        # The file to name if it deletes too much.
        self.newest_fresh: str | None = next((file["id"] for file in reversed(whole.values()) if file["fresh"]), None)
        self._any_merged = not all(file["fresh"] for file in files)
        self._spared: Table | None = None

    def spare(self, staged: Table, any_rejected: bool, rejects: Rejects) -> None:
        """Find the deciding snapshot of each key that some snapshot holds as a rejected row."""
        plan, d, q = self.plan, self.plan.dialect, self.plan.dialect.quote
        key, number = d.listed(plan.key), q(SNAPSHOT)
        held = [f"SELECT {key}, {number} FROM {staged} WHERE {q(FAULT)} IS NOT NULL"] if any_rejected else []
        if self._any_merged and (stored := rejects.stored()):
            keys = {name: (plan.value(name), plan.casts[name]) for name in plan.key}
            typed, _ = casts.apply(d, f"({stored})", [q(names.UPDATED), q(names.SOURCE_FILE)], keys)
            held.append(
                f"SELECT {d.listed(plan.key, 'r')}, n.{number} FROM {typed} r "
                f"JOIN {self.relation} n ON {from_snapshot(plan, 'r', 'n')}"
            )
        if held:
            table = self.run.db.work("held", " UNION ALL ".join(held))
            decider = f"MAX(CASE WHEN h.{number} IS NULL AND n.{q(_WHOLE)} = 1 THEN n.{number} ELSE 0 END)"
            self._spared = self.run.db.work(
                "spared",
                f"SELECT {d.listed(plan.key, 'k')}, {decider} AS {q(_DECIDER)} "
                f"FROM (SELECT DISTINCT {key} FROM {table}) k CROSS JOIN {self.relation} n "
                f"LEFT JOIN {table} h ON {layout.same_key(d, plan.key, 'h', 'k')} AND h.{number} = n.{number} "
                f"GROUP BY {d.listed(plan.key, 'k')}",
            )

    def decider(self, alias: str) -> tuple[str, str]:
        """The join and the expression that give the number of the snapshot that decides a row's key."""
        d = self.plan.dialect
        if not self._spared:
            return "", str(self._newest)
        on = layout.same_key(d, self.plan.key, "p", alias)
        return f" LEFT JOIN {self._spared} p ON {on}", f"COALESCE(p.{d.quote(_DECIDER)}, {self._newest})"
