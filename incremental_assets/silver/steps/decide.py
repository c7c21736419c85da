"""Deciding what each key's newest version does to Silver. `silver.columns` explains the columns of a decision.

In the SQL, `w` is the winner among the staged rows, `t` Silver's row and `g` the key's tombstone.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.core.types import TEXT, TIMESTAMP
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import (
    ACTION,
    COUNTED,
    DELETE_HASH,
    DIFFERS,
    INFERRED,
    IS_DELETE,
    MISSING_FROM_BRONZE,
    NO_TIME,
    OUTRANKED,
    RANK,
    SNAPSHOT,
    TIMESTAMPS,
    WRITE,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.schema_evolution import Alteration, SchemaChange
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.silver.steps import count, read
from incremental_assets.silver.steps.delivered import DeliveredSnapshots
from incremental_assets.silver.steps.snapshots import CAPTURED, FRESH, LOADED, Snapshots
from incremental_assets.sources.loads import Extent
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import concatenated, flag, same_key, select_list

_FOUND = "audit__found"  # 1, and so NULL where an outer join finds no row
_IN_BRONZE = "audit__backed"  # of a stored version: 1 if this merge has read all of Bronze, and found it there
_COPY = "audit__copy"


class BronzeVersions(NamedTuple):
    """The versions that Bronze still has."""

    select: str
    timestamps: tuple[str, ...]  # the columns that tell a key's versions apart


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Builds the SELECT of one row for each key that this merge has something to say about."""

    plan: Plan
    change: SchemaChange
    scope: MergeScope
    staged: Table
    now: datetime
    watermark: datetime | None
    current: str | None  # a SELECT of Silver's rows, if there are any to compare with
    tombstones: str | None  # a SELECT of the tombstones, likewise
    snapshots: Snapshots | None
    withdrawn: str | None  # a relation of the loads whose files have been read again
    reread: str | None  # a relation of the update timestamps of which Bronze lacks only withdrawn rows
    reranked: bool = False  # a key's staged rows are all newer than what is stored, or are all that Bronze has
    computes_hash: bool = False  # Silver stays in place, and computes its rows' hashes when they are read

    @property
    def delivered(self) -> DeliveredSnapshots | None:
        """The snapshots, if they are deliveries."""
        return self.snapshots if isinstance(self.snapshots, DeliveredSnapshots) else None

    def select(self) -> str:
        """Return the SELECT of the winners, and then of the deletes that have no row."""
        if self.current and self.bronze_versions:
            return f"{self._winners()} UNION ALL {self._vanished(self.current)}"
        if self.current and self.snapshots and self.snapshots.any_fresh:
            return f"{self._winners()} UNION ALL {self._vanished(self.snapshots.in_reach(self.current))}"
        return self._winners()

    # The stored versions

    @cached_property
    def bronze_versions(self) -> BronzeVersions | None:
        """What Bronze still has, if all of it is read and there is a table to hold against that."""
        change = self.change
        if not self.scope.full or not change.fields:
            return None
        if change.alteration is Alteration.ADOPT and not self.scope.rebuild:
            return None  # an adopted table's rows are not Bronze's, so only a rebuild looks for them there
        if change.same_keys:
            versions = BronzeVersions(f"SELECT * FROM {self.staged}", TIMESTAMPS)
        else:
            versions = BronzeVersions(*read.load_times(self.plan))
        if "timestamps" in change.redefined:  # Silver's rows have the values of other columns
            return BronzeVersions(versions.select, ())
        return versions

    def _stored(self, select: str, alias: str) -> str:
        """Return Silver's rows or its tombstones under an alias, each marked by whether Bronze still has it."""
        quote = self.plan.dialect.quote
        join = ""
        in_bronze = "0"
        if self.bronze_versions:
            join = self._join_bronze(self.bronze_versions)
            is_found = f"v.{quote(_FOUND)} = 1"
            if self.reread:  # Bronze has such a row in its file's later reading, if that gives it at all
                join += f" LEFT JOIN {self.reread} a ON a.{quote(names.UPDATED)} = s.{quote(names.UPDATED)}"
                is_found += f" OR a.{quote(names.UPDATED)} IS NOT NULL"
            in_bronze = flag(is_found)
        return f"(SELECT s.*, 1 AS {quote(_FOUND)}, {in_bronze} AS {quote(_IN_BRONZE)} FROM ({select}) s{join}) {alias}"

    def _join_bronze(self, versions: BronzeVersions) -> str:
        """Return the join of a stored version `s` with the same version in Bronze, `v`."""
        dialect = self.plan.dialect
        quote = dialect.quote
        no_time = dialect.literal(NO_TIME)
        # In an adopted table, a row without timestamps did not come from Bronze.
        stored_no_time = "NULL" if self.change.adopted else no_time
        columns = {}
        on = []
        if self.change.same_keys:
            for name in self.plan.key:
                columns[name] = quote(name)
                on.append(f"v.{quote(name)} = s.{quote(name)}")
        for name in versions.timestamps:
            columns[name] = f"COALESCE({quote(name)}, {no_time})"
            on.append(f"v.{quote(name)} = COALESCE(s.{quote(name)}, {stored_no_time})")
        columns[_FOUND] = "1"
        distinct = f"SELECT DISTINCT {select_list(dialect, columns)} FROM ({versions.select}) a"
        return f" LEFT JOIN ({distinct}) v ON {' AND '.join(on) or '1 = 1'}"

    def rows_missing_from_bronze(self, current: str) -> str:
        """Return a relation of Silver's rows whose version Bronze no longer has."""
        return f"{self._stored(current, 't')} WHERE t.{self.plan.dialect.quote(_IN_BRONZE)} = 0"

    def unread_rows(self, current: str, decided: str) -> str:
        """Return a relation of Silver's rows that stay as they are, since Bronze has lost their version."""
        dialect = self.plan.dialect
        write = dialect.quote(WRITE)
        written = f"(SELECT {dialect.listed([*self.plan.key, WRITE])} FROM {decided} x WHERE {write} = 1) w"
        on = same_key(dialect, self.plan.key, left="w", right="t")
        return (
            f"{self._stored(current, 't')} LEFT JOIN {written} ON {on} "
            f"WHERE t.{dialect.quote(_IN_BRONZE)} = 0 AND w.{write} IS NULL"
        )

    # Comparing a winner with them

    def _age(self, alias: str) -> str:
        """Return SQL for -1, 0 or 1, as the winner is older than, the same as or newer than a stored version."""
        plan = self.plan
        dialect = plan.dialect
        terms = dict(plan.order)
        # Rows of one load are always merged together, so where they have positions the ranking has settled a tie.
        if not plan.position and not self.scope.full and not self.reranked:
            terms[names.ROW_HASH] = TEXT
        cases = []
        for name, column_type in terms.items():
            new = plan.version_hash("w") if name == names.ROW_HASH else f"w.{dialect.quote(name)}"
            old = f"{alias}.{dialect.quote(name)}"
            is_older = f"{new} IS NULL OR {dialect.ordered(new, column_type)} < {dialect.ordered(old, column_type)}"
            cases.append(f"WHEN {dialect.differs(new, old, column_type)} THEN CASE WHEN {is_older} THEN -1 ELSE 1 END")
        return f"CASE {' '.join(cases)} ELSE 0 END"

    def _differs(self, columns: Iterable[str]) -> str:
        """Return the condition that the winner differs from Silver's row in any of some columns.

        Values are compared rather than hashes, which a new column or a wider type could put out of date.
        """
        dialect = self.plan.dialect
        quote = dialect.quote
        conditions = []
        for name in columns:
            if name in self.plan.retired:
                continue
            differs = dialect.differs(f"w.{quote(name)}", f"t.{quote(name)}", self.plan.schema[name])
            if name in self.change.added:  # filling a new column from old rows is no change
                differs = f"({differs} AND {self._is_unmerged()})"
            conditions.append(differs)
        return f"({' OR '.join(conditions) or '1 = 0'})"

    def _is_unmerged(self) -> str:
        """Return the condition that the winner has not been merged before."""
        dialect = self.plan.dialect
        updated = dialect.quote(names.UPDATED)
        # A row dated in the future stays past the watermark once it is merged.
        is_other_row = dialect.differs(f"w.{updated}", f"t.{updated}", TIMESTAMP)
        if self.watermark is None:
            return is_other_row
        return f"w.{updated} > {dialect.literal(self.watermark)} AND {is_other_row}"

    # The decisions

    def _winners(self) -> str:
        """Return a SELECT of what each key's newest staged row does."""
        plan = self.plan
        dialect = plan.dialect
        quote = dialect.quote

        joins = ""
        newer_versions = []
        for alias, select in (("t", self.current), ("g", self.tombstones)):
            if select:
                on = same_key(dialect, plan.key, left=alias, right="w")
                joins += f" LEFT JOIN {self._stored(select, alias)} ON {on}"
                # A version that Bronze still has is judged afresh: if it does not win, it is no longer good.
                newer_versions.append(f"({alias}.{quote(_IN_BRONZE)} = 0 AND {self._age(alias)} < 0)")
        is_behind = f"({' OR '.join(newer_versions) or '1 = 0'})"

        is_stale = "1 = 0" if self.scope.rebuild else is_behind
        if self.scope.reads is Reads.REJECTS and self.current:
            # The later row that a replayed one lost to may be gone from Bronze, where the ranking would have met it.
            tied = f" AND {self._age('t')} = 0" if plan.order_by else ""
            is_stale += f" OR (w.{quote(OUTRANKED)} = 1{tied})"
        is_settled = "1 = 0"
        if self.snapshots:
            decider = self.snapshots.decider("w")
            joins += decider.joins
            is_stale += f" OR {self.snapshots.outdates('w', decider)}"
            if plan.extent is Extent.TABLE:  # the deciding snapshot, not the row's own timestamps, keeps older ones out
                is_settled = f"w.{quote(SNAPSHOT)} = {decider.number}"

        is_delete = f"w.{quote(IS_DELETE)} = 1"
        is_live = f"t.{quote(_FOUND)} = 1"
        actions = [f"WHEN {is_stale} THEN 'stale'"]
        if self.current:
            actions.append(f"WHEN {is_live} AND {is_delete} THEN 'deleted'")
            actions.append(f"WHEN {is_live} AND {self._differs(plan.hashed)} THEN 'updated'")
            actions.append(f"WHEN {is_live} THEN 'unchanged'")
        actions.append(f"WHEN {is_delete} THEN 'unchanged' ELSE 'inserted'")
        is_stored_already = "1 = 0"
        if self.current and not self.scope.full:
            is_same = f"NOT {self._differs(plan.schema)} AND ({is_settled} OR {self._age('t')} = 0)"
            is_stored_already = f"{is_live} AND NOT {is_delete} AND {is_same}"

        columns = self._values_of_new_key()
        if self.current:
            columns |= self._values_against_silver(is_live=is_live, is_delete=is_delete)
        columns[ACTION] = f"CASE {' '.join(actions)} END"
        columns[WRITE] = f"CASE WHEN {is_stale} OR ({is_stored_already}) THEN 0 ELSE 1 END"
        columns[IS_DELETE] = f"w.{quote(IS_DELETE)}"
        columns[INFERRED] = "0"
        columns[MISSING_FROM_BRONZE] = flag(is_behind) if self.scope.rebuild else "0"
        return (
            f"SELECT {select_list(dialect, columns)} FROM {self.staged} w{joins} "
            f"WHERE w.{quote(RANK)} = 1 AND w.{quote(COUNTED)} = 1"
        )

    def _values_of_new_key(self) -> dict[str, str]:
        """Return a winner's values, by column, where there is no row of Silver to compare with."""
        plan = self.plan
        columns = {name: f"w.{plan.dialect.quote(name)}" for name in [*plan.schema, *TIMESTAMPS]}
        columns[names.ROW_HASH] = self._hash_to_store()
        columns[names.CREATED] = plan.dialect.literal(self.now)
        columns[names.CHANGED] = plan.dialect.literal(self.now)
        return columns | self._no_old_values()

    def _hash_to_store(self) -> str:
        """Return SQL for a winner's hash, which is slow to compute, and so NULL where no table stores it."""
        plan = self.plan
        dialect = plan.dialect
        if plan.silver.changes or not self.computes_hash:
            return plan.version_hash("w")
        return f"CASE WHEN w.{dialect.quote(IS_DELETE)} = 1 THEN {dialect.literal(DELETE_HASH)} END"

    def _no_old_values(self) -> dict[str, str]:
        dialect = self.plan.dialect
        columns = {self.plan.before(name): dialect.cast("NULL", self.plan.schema[name]) for name in self.plan.hashed}
        columns[DIFFERS] = dialect.cast("NULL", TEXT)
        return columns

    def _values_against_silver(self, *, is_live: str, is_delete: str) -> dict[str, str]:
        """Return the values of a winner that depend on Silver's row."""
        plan = self.plan
        dialect = plan.dialect
        quote = dialect.quote
        now = dialect.literal(self.now)
        is_changed = self._differs(plan.hashed)
        columns = {
            names.CREATED: f"COALESCE(t.{quote(names.CREATED)}, {now})",
            names.CHANGED: f"COALESCE(CASE WHEN NOT {is_changed} THEN t.{quote(names.CHANGED)} END, {now})",
        }
        # Column by column: with the row's condition in each, the SQL would grow as the square of their number.
        marks = []
        for name in plan.hashed:
            differs = self._differs([name])
            columns[plan.before(name)] = f"CASE WHEN {differs} THEN t.{quote(name)} END"
            marks.append(f"CASE WHEN {differs} THEN '1' ELSE '0' END")
        if marks:
            columns[DIFFERS] = dialect.cast(
                f"CASE WHEN {is_live} AND {is_changed} THEN {concatenated(marks)} END", TEXT
            )
        if plan.marks_deletes:  # the change feed shows what was deleted
            key_and_order = {*plan.key, *plan.order}
            for name in plan.schema:
                if name not in key_and_order:
                    columns[name] = f"CASE WHEN {is_delete} THEN t.{quote(name)} ELSE w.{quote(name)} END"
        return columns

    def _placing_columns(self) -> list[str]:
        """Return the columns of a winner that say whether its key is gone."""
        if self.delivered:
            return [*self.plan.key_and_scope, RANK, SNAPSHOT]
        return [*self.plan.key, RANK, *(self.snapshots.order if self.snapshots else ())]

    def _vanished(self, current: str) -> str:
        """Return a SELECT of the deletes of rows that are absent from a new snapshot, or that a full merge lacks."""
        plan = self.plan
        dialect = plan.dialect
        quote = dialect.quote
        columns = {name: f"t.{quote(name)}" for name in [*plan.schema, *TIMESTAMPS]}
        winners = f"SELECT {dialect.listed(self._placing_columns())} FROM {self.staged} WHERE {quote(RANK)} = 1"
        joins = f" LEFT JOIN ({winners}) w ON {same_key(dialect, plan.key, left='w', right='t')}"
        is_gone = f"w.{quote(RANK)} IS NULL"
        is_absent = "1 = 0"  # from a fresh snapshot that is later than the row

        if self.snapshots:
            # A key that has moved is in the scope of its newest row.
            movable = [name for name in plan.snapshot_scope if name not in plan.key]
            scope = {name: f"COALESCE(w.{quote(name)}, t.{quote(name)})" for name in movable}
            decider = self.snapshots.decider("t", scope)
            joins += f"{decider.joins} LEFT JOIN {self.snapshots.each} n ON n.{quote(SNAPSHOT)} = {decider.number}"
            is_gone = f"({is_gone} OR {self.snapshots.outdates('w', decider)})"
            if self.delivered and self.delivered.purged:  # that a key is not among the rows that are left says nothing
                is_gone += f" AND {decider.number} NOT IN ({', '.join(map(str, self.delivered.purged))})"
            is_news = f"n.{quote(FRESH)} = 1"
            if movable:
                is_news = f"({is_news} OR (n.{quote(FRESH)} = 0 AND w.{quote(RANK)} = 1))"
            is_absent = f"{is_news} AND ({self.snapshots.follows('n', 't')})"
            for name, of_snapshot in ((names.INGESTED, CAPTURED), (names.UPDATED, LOADED)):
                columns[name] = f"CASE WHEN {is_absent} THEN n.{quote(of_snapshot)} ELSE {columns[name]} END"

        is_explained = f"(t.{quote(_IN_BRONZE)} = 1 OR ({is_absent}))"
        if not self.scope.rebuild:  # only a rebuild drops a row because Bronze has lost it
            is_gone += f" AND {is_explained}"
        columns[names.ROW_HASH] = dialect.literal(DELETE_HASH)
        columns[names.CREATED] = f"t.{quote(names.CREATED)}"
        columns[names.CHANGED] = dialect.cast(dialect.literal(self.now), TIMESTAMP)
        columns |= self._no_old_values()
        columns |= {ACTION: "'deleted'", WRITE: "1", IS_DELETE: "1", INFERRED: "1"}
        columns[MISSING_FROM_BRONZE] = f"1 - {flag(is_explained)}"
        return f"SELECT {select_list(dialect, columns)} FROM {self._stored(current, 't')}{joins} WHERE {is_gone}"


@dataclass(frozen=True)
class Decided:
    """The decisions of one merge."""

    relation: str
    counts: count.DecisionCounts
    repeated: int  # the rows by which Silver repeats the keys that were decided


def decide(db: Warehouse, decision: Decision, winners: int) -> Decided:
    """Make and count the decisions. `winners` is the number of keys among the staged rows."""
    dialect = db.dialect

    def evaluate(select: str) -> tuple[str, count.DecisionCounts]:
        # With nothing to compare with, the decisions cost less to repeat than to store.
        relation = str(db.work("decided", select)) if decision.current else f"({select})"
        return relation, count.count_decisions(db, decision.plan, relation, watermark=decision.watermark)

    relation, counts = evaluate(decision.select())
    repeated = sum(counts.actions.values()) - counts.inferred - winners
    if repeated:  # someone else wrote to Silver, and the join has multiplied those keys
        group = dialect.listed([*decision.plan.key, INFERRED])
        number = f"ROW_NUMBER() OVER (PARTITION BY {group} ORDER BY {dialect.quote(WRITE)} DESC)"
        copy = dialect.quote(_COPY)
        numbered = f"SELECT x.*, {number} AS {copy} FROM {relation} x"
        relation, counts = evaluate(f"SELECT * FROM ({numbered}) y WHERE {copy} = 1")
    return Decided(relation, counts, repeated)


def count_unread_rows(db: Warehouse, decision: Decision, decided: str, *, among: str | None = None) -> int:
    """Return how many of Silver's rows a full merge cannot read anew: of all, or of those `among` some loads."""
    if decision.scope.rebuild or not decision.current or not decision.bronze_versions:
        return 0
    rows = decision.unread_rows(decision.current, decided)
    if among:
        loaded = db.dialect.quote(names.UPDATED)
        rows += f" AND t.{loaded} IN (SELECT {loaded} FROM {among} x)"
    return db.count(rows)
