"""Deciding what each key's newest version does to Silver.

In the SQL, `w` is the winner among the staged rows, `t` Silver's row and `g` the key's tombstone.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.types import TEXT, TIMESTAMP
from incremental_assets.silver.change import Change
from incremental_assets.silver.columns import (
    ACTION,
    COUNTED,
    DELETE_HASH,
    DIFFERS,
    INFERRED,
    IS_DELETE,
    OUTRANKED,
    RANK,
    SNAPSHOT,
    UNBACKED,
    WRITE,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.progress.checksums import NO_TIME
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.steps import snapshots
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import concatenated, flag, same_key, select_list

_FOUND, _BACKED = "audit__found", "audit__backed"


def before(plan: Plan, name: str) -> str:
    """The name of the column that holds a hashed column's old value, where an update changes it."""
    return f"audit__before_{list(plan.hashed).index(name)}"


@dataclass(frozen=True)
class Decision:
    """The SELECT of one row per key that this run has something to say about."""

    plan: Plan
    change: Change
    scope: Scope
    staged: Table
    now: datetime
    watermark: datetime | None
    current: str | None  # SELECTs of Silver's rows and of the tombstones, if there are any
    tombstones: str | None
    # When all of Bronze is read, a SELECT of the versions that it has, and the timestamps that tell them apart.
    versions: tuple[str, tuple[str, ...]] | None
    snapshots: Snapshots | None

    def select(self) -> str:
        """Winners, then the deletes that have no row."""
        return " UNION ALL ".join(filter(None, (self._winners(), self._vanished())))

    def _stored(self, select: str, alias: str) -> str:
        """Silver's rows or its tombstones, each marked by whether Bronze still has the version."""
        d, q = self.plan.dialect, self.plan.dialect.quote
        join, backed = "", "0"
        if self.versions:
            select_versions, times = self.versions
            dated = {name: f"COALESCE({q(name)}, {d.literal(NO_TIME)})" for name in times}
            key = self.plan.key if self.change.same_keys else ()
            columns = select_list(d, {name: q(name) for name in key} | dated | {_FOUND: "1"})
            # In an adopted table, a row without timestamps did not come from Bronze.
            missing = "NULL" if self.change.foreign else d.literal(NO_TIME)
            on = [f"v.{q(name)} = s.{q(name)}" for name in key]
            on += [f"v.{q(name)} = COALESCE(s.{q(name)}, {missing})" for name in times]
            join = (
                f" LEFT JOIN (SELECT DISTINCT {columns} FROM ({select_versions}) a) v ON {' AND '.join(on) or '1 = 1'}"
            )
            backed = flag(f"v.{q(_FOUND)} = 1")
        return f"(SELECT s.*, 1 AS {q(_FOUND)}, {backed} AS {q(_BACKED)} FROM ({select}) s{join}) {alias}"

    def _age(self, alias: str) -> str:
        """-1, 0 or 1 as the winner is older than, the same as or newer than a stored version."""
        plan, d, q = self.plan, self.plan.dialect, self.plan.dialect.quote
        # Rows of one load are always merged together, so where they have positions the ranking has settled a tie.
        terms = plan.order | ({} if plan.position or self.scope.whole else {names.ROW_HASH: TEXT})
        cases = []
        for name, type in terms.items():
            new, old = plan.version_hash("w") if name == names.ROW_HASH else f"w.{q(name)}", f"{alias}.{q(name)}"
            older = f"{new} IS NULL OR {d.ordered(new, type)} < {d.ordered(old, type)}"
            cases.append(f"WHEN {d.differs(new, old, type)} THEN CASE WHEN {older} THEN -1 ELSE 1 END")
        return f"CASE {' '.join(cases)} ELSE 0 END"

    def _differs(self, columns: Iterable[str]) -> str:
        d, q, conditions = self.plan.dialect, self.plan.dialect.quote, []
        for name in columns:
            differs = d.differs(f"w.{q(name)}", f"t.{q(name)}", self.plan.schema[name])
            if name in self.change.added:  # filling a new column from old rows is no change
                ours, theirs = f"w.{q(names.UPDATED)}", f"t.{q(names.UPDATED)}"
                fresh = f" AND {ours} > {d.literal(self.watermark)}" if self.watermark else ""
                # A row dated in the future stays past the watermark once it is merged.
                differs = f"({differs}{fresh} AND {d.differs(ours, theirs, TIMESTAMP)})"
            conditions.append(differs)
        return f"({' OR '.join(conditions) or '1 = 0'})"

    def _winners(self) -> str:
        plan, d, q = self.plan, self.plan.dialect, self.plan.dialect.quote
        joins, older = "", []
        for alias, select in (("t", self.current), ("g", self.tombstones)):
            if select:
                joins += f" LEFT JOIN {self._stored(select, alias)} ON {same_key(d, plan.key, alias, 'w')}"
                # A version that Bronze still has is judged afresh: if it does not win now, it is no longer good.
                older.append(f"({alias}.{q(_BACKED)} = 0 AND {self._age(alias)} < 0)")
        behind = f"({' OR '.join(older) or '1 = 0'})"
        stale, settled, deleting = "1 = 0" if self.scope.rebuild else behind, "1 = 0", f"w.{q(IS_DELETE)} = 1"
        if self.scope.reads is Reads.REJECTS and self.current:
            # The later row that a replayed one lost to may be gone from Bronze, where the ranking would have met it.
            tied = f" AND {self._age('t')} = 0" if plan.silver.order_by else ""
            stale = f"{stale} OR (w.{q(OUTRANKED)} = 1{tied})"
        if self.snapshots:
            join, decider = self.snapshots.decider("w")
            joins, stale = joins + join, f"{stale} OR w.{q(SNAPSHOT)} < {decider}"
            # The deciding snapshot, not the row's own timestamps, keeps older ones out.
            settled = f"w.{q(SNAPSHOT)} = {decider}"

        columns = {name: f"w.{q(name)}" for name in [*plan.schema, names.INGESTED, names.UPDATED]}
        columns[names.ROW_HASH] = plan.version_hash("w")
        columns |= dict.fromkeys((names.CREATED, names.CHANGED), d.literal(self.now))
        columns |= {before(plan, name): d.cast("NULL", type) for name, type in plan.hashed.items()}
        columns[DIFFERS] = d.cast("NULL", TEXT)
        action, idle = f"WHEN {deleting} THEN 'unchanged' ELSE 'inserted'", "1 = 0"
        if self.current:
            # Values are compared rather than hashes, which a new column or a wider type could put out of date.
            live, changed = f"t.{q(_FOUND)} = 1", self._differs(plan.hashed)
            action = (
                f"WHEN {live} AND {deleting} THEN 'deleted' WHEN {live} AND {changed} THEN 'updated' "
                f"WHEN {live} THEN 'unchanged' {action}"
            )
            if not self.scope.whole:
                same = f"NOT {self._differs(plan.schema)} AND ({settled} OR {self._age('t')} = 0)"
                idle = f"{live} AND NOT {deleting} AND {same}"
            columns[names.CREATED] = f"COALESCE(t.{q(names.CREATED)}, {d.literal(self.now)})"
            columns[names.CHANGED] = (
                f"COALESCE(CASE WHEN NOT {changed} THEN t.{q(names.CHANGED)} END, {d.literal(self.now)})"
            )
            # Column by column: with the row's condition in each, the SQL would grow as the square of their number.
            each = {name: self._differs([name]) for name in plan.hashed}
            columns |= {before(plan, name): f"CASE WHEN {each[name]} THEN t.{q(name)} END" for name in each}
            if marks := concatenated([f"CASE WHEN {differs} THEN '1' ELSE '0' END" for differs in each.values()]):
                columns[DIFFERS] = d.cast(f"CASE WHEN {live} AND {changed} THEN {marks} END", TEXT)
            if plan.marks_deletes:  # the feed shows what was deleted
                gone = [name for name in plan.schema if name not in (*plan.key, *plan.order)]
                columns |= {name: f"CASE WHEN {deleting} THEN t.{q(name)} ELSE w.{q(name)} END" for name in gone}
        columns |= {
            ACTION: f"CASE WHEN {stale} THEN 'stale' {action} END",
            WRITE: f"CASE WHEN {stale} OR ({idle}) THEN 0 ELSE 1 END",
            IS_DELETE: f"w.{q(IS_DELETE)}",
            INFERRED: "0",
            UNBACKED: flag(behind) if self.scope.rebuild else "0",
        }
        return (
            f"SELECT {select_list(d, columns)} FROM {self.staged} w{joins} WHERE w.{q(RANK)} = 1 AND w.{q(COUNTED)} = 1"
        )

    def _vanished(self) -> str | None:
        """Silver's rows that no version supports: absent from a new snapshot, or not found by a re-merge."""
        plan, d, q = self.plan, self.plan.dialect, self.plan.dialect.quote
        if not self.current or not (self.versions or (self.snapshots and self.snapshots.newest_fresh)):
            return None
        winners = f"SELECT {d.listed([*plan.key, RANK, *([SNAPSHOT] if self.snapshots else [])])} FROM {self.staged}"
        joins = f" LEFT JOIN ({winners} WHERE {q(RANK)} = 1) w ON {same_key(d, plan.key, 'w', 't')}"
        unsupported, absent = f"w.{q(RANK)} IS NULL", "1 = 0"
        columns = {name: f"t.{q(name)}" for name in [*plan.schema, names.INGESTED, names.UPDATED]}
        if self.snapshots:
            join, decider = self.snapshots.decider("t")
            joins += f"{join} LEFT JOIN {self.snapshots.each} n ON n.{q(SNAPSHOT)} = {decider}"
            unsupported = f"({unsupported} OR w.{q(SNAPSHOT)} < {decider})"
            if purged := self.snapshots.purged:  # that a key is not among the rows that are left of it says nothing
                unsupported += f" AND {decider} NOT IN ({', '.join(map(str, purged))})"
            captured, loaded = f"n.{q(snapshots.CAPTURED)}", f"n.{q(snapshots.LOADED)}"
            ingested, updated = columns[names.INGESTED], columns[names.UPDATED]
            later = (
                f"{ingested} IS NULL OR {captured} > {ingested} OR ({captured} = {ingested} AND {loaded} > {updated})"
            )
            absent = f"n.{q(snapshots.FRESH)} = 1 AND ({later})"
            columns[names.INGESTED] = f"CASE WHEN {absent} THEN {captured} ELSE {ingested} END"
            columns[names.UPDATED] = f"CASE WHEN {absent} THEN {loaded} ELSE {updated} END"
        explained = f"(t.{q(_BACKED)} = 1 OR ({absent}))"
        columns |= {
            names.ROW_HASH: d.literal(DELETE_HASH),
            names.CREATED: f"t.{q(names.CREATED)}",
            names.CHANGED: d.cast(d.literal(self.now), TIMESTAMP),
            **{before(plan, name): d.cast("NULL", type) for name, type in plan.hashed.items()},
            DIFFERS: d.cast("NULL", TEXT),
            ACTION: "'deleted'",
            WRITE: "1",
            IS_DELETE: "1",
            INFERRED: "1",
            UNBACKED: f"1 - {flag(explained)}",
        }
        return (
            f"SELECT {select_list(d, columns)} FROM {self._stored(self.current, 't')}{joins} "
            f"WHERE {unsupported}{'' if self.scope.rebuild else f' AND {explained}'}"
        )

    def untouched_rows(self, current: str, decided: str) -> str:
        """A relation of Silver's rows that stay as they are, since Bronze no longer has their version to judge."""
        d, q = self.plan.dialect, self.plan.dialect.quote
        written = f"(SELECT {d.listed([*self.plan.key, WRITE])} FROM {decided} x WHERE {q(WRITE)} = 1) w"
        join = f"LEFT JOIN {written} ON {same_key(d, self.plan.key, 'w', 't')}"
        return f"{self._stored(current, 't')} {join} WHERE t.{q(_BACKED)} = 0 AND w.{q(WRITE)} IS NULL"

    def unbacked_rows(self, current: str) -> str:
        """A relation of Silver's rows whose version Bronze no longer has."""
        return f"{self._stored(current, 't')} WHERE t.{self.plan.dialect.quote(_BACKED)} = 0"
