"""Deletes by absence from a snapshot.

A snapshot is the whole truth for a scope, as of a place in the order of rows. So a row of that scope which is ordered
before it, and whose key it does not hold, is deleted. `Plan.snapshot_scope` names the scope's columns.

    Snapshot                    Its scope                         Its place
    an export                   the table                         that of its delivery
    a file, with `replace_by`   each value that it holds          that of its delivery
    a file, without a key       the file's earlier loads          that of its delivery
    a truncate                  the table. It holds no key.       that of its own row
    a reload                    the table. It holds no key.       just before its own rows
    a parent's record           that parent's children            that of its own row

One snapshot decides each row: the newest of its scope that does not hold its key as a rejected row. That needs no
memory of deletes, whatever the order of arrival. `Snapshots` is this rule, as SQL for Silver, its history, its rejects
and retention. `delivered`, `truncates` and `parents` only say which snapshots there are, and where they stand.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from incremental_assets.core import names
from incremental_assets.core.types import Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import SNAPSHOT
from incremental_assets.silver.plan import Plan
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.sql.expressions import same_key

# The columns of `Snapshots.each`, beside SNAPSHOT and those of its `order`
CAPTURED = "audit__captured_at"
LOADED = "audit__loaded_at"
PATH = "audit__path"
CAN_DECIDE = "audit__whole"  # 1 if the snapshot shows which keys are gone
FRESH = "audit__fresh"  # 1 if the snapshot has not been merged before
INTACT = "audit__intact"  # 1 if it can decide, and Bronze still shows which keys it holds

_DECIDER = "audit__decider"


class Decider(NamedTuple):
    """SQL for the snapshot that decides a row."""

    joins: str
    number: str  # 0 if there is none


@dataclass(frozen=True, kw_only=True)
class Snapshots(ABC):
    """The snapshots that bear on one merge, numbered from 1 in their order."""

    plan: Plan
    spared: Table | None = None  # the decider of each key that some snapshot holds as a rejected row, in each scope

    # What a kind of snapshot must say

    @property
    @abstractmethod
    def each(self) -> str:
        """A relation with one row for each snapshot."""

    @property
    def each_in_scope(self) -> str:
        """A relation with the columns of `each` and of the scope, and a row for each scope that a snapshot has."""
        return self.each

    @property
    @abstractmethod
    def order(self) -> Schema:
        """The columns by which the events of a history are placed among the snapshots."""

    @property
    @abstractmethod
    def newest_decider(self) -> int:
        """The number of the newest snapshot that can decide a key, or 0 if none can."""

    @property
    @abstractmethod
    def any_fresh(self) -> bool:
        """Whether a snapshot that can decide keys has not been merged before."""

    @abstractmethod
    def outdates(self, row: str, decider: Decider) -> str:
        """Return the condition that a staged row, given by its alias, is ordered before its decider."""

    @abstractmethod
    def follows(self, snapshot: str, stored: str) -> str:
        """Return the condition that a row of `each` is later than one of Silver. Both are given by their aliases."""

    @abstractmethod
    def placed(self, rejects: Table) -> str:
        """Return a SELECT of the typed rejects that have a place among the snapshots, as `outdates` takes them."""

    # The rule

    def in_scope(self, snapshot: str, row: str) -> str:
        """Return the condition that a row is in the scope of one of `each_in_scope`. Both are given as aliases."""
        return same_key(self.plan.dialect, self.plan.snapshot_scope, left=snapshot, right=row) or "1 = 1"

    def in_reach(self, rows: str) -> str:
        """Return a SELECT of some of Silver's rows, which may leave out those that are in no snapshot's scope."""
        return rows

    def decider(self, row: str, scope: Mapping[str, str] | None = None) -> Decider:
        """Return the decider of the row under an alias. `scope` is SQL for the values to go by in place of its own."""
        plan = self.plan
        dialect = plan.dialect
        quote = dialect.quote
        values = {name: f"{row}.{quote(name)}" for name in plan.key_and_scope} | dict(scope or {})

        def matches(alias: str, columns: Sequence[str]) -> str:
            return " AND ".join(f"{alias}.{quote(name)} = {values[name]}" for name in columns)

        joins = ""
        number = str(self.newest_decider)
        if plan.snapshot_scope:
            joins += f" LEFT JOIN ({self._select_newest()}) d ON {matches('d', plan.snapshot_scope)}"
            number = f"COALESCE(d.{quote(_DECIDER)}, 0)"
        if self.spared:
            joins += f" LEFT JOIN {self.spared} p ON {matches('p', plan.key_and_scope)}"
            number = f"COALESCE(p.{quote(_DECIDER)}, {number})"
        return Decider(joins, number)

    def _select_newest(self) -> str:
        """Return a SELECT of each scope, with the newest snapshot that can decide its keys."""
        dialect = self.plan.dialect
        quote = dialect.quote
        if not self.plan.snapshot_scope:
            return f"SELECT {self.newest_decider} AS {quote(_DECIDER)}{dialect.no_table}"
        scope = dialect.listed(self.plan.snapshot_scope)
        return (
            f"SELECT {scope}, MAX({quote(SNAPSHOT)}) AS {quote(_DECIDER)} FROM {self.each_in_scope} e "
            f"WHERE {quote(CAN_DECIDE)} = 1 GROUP BY {scope}"
        )

    def decides_any(self, row: str) -> tuple[str, str]:
        """Return a join, and the condition that a staged row came in a snapshot that decides some key of its scope."""
        dialect = self.plan.dialect
        decider = dialect.quote(_DECIDER)
        select = self._select_newest()
        if self.spared:
            select += f" UNION SELECT {dialect.listed([*self.plan.snapshot_scope, _DECIDER])} FROM {self.spared}"
        on = f"{self.in_scope('a', row)} AND a.{decider} = {row}.{dialect.quote(SNAPSHOT)}"
        return f" LEFT JOIN ({select}) a ON {on}", f"a.{decider} IS NOT NULL"

    def _sparing(self, db: Warehouse, rejects: str, *, rows: Sequence[str]) -> Self:
        """Return these snapshots, such that none decides a key which it holds as a rejected row.

        `rejects` is a relation of their keys and snapshots. `rows` are relations of all whose decider will be asked
        for, which show the scopes that those keys are in.
        """
        plan = self.plan
        dialect = plan.dialect
        quote = dialect.quote
        number = quote(SNAPSHOT)
        keys = f"SELECT DISTINCT {dialect.listed(plan.key)} FROM {rejects} r"
        if plan.key_and_scope != list(plan.key):
            on = same_key(dialect, plan.key, left="r", right="s")
            columns = dialect.listed(plan.key_and_scope, "s")
            in_scopes = " UNION ALL ".join(f"SELECT {columns} FROM {each} s JOIN ({keys}) r ON {on}" for each in rows)
            keys = f"SELECT DISTINCT * FROM ({in_scopes}) u"
        group = dialect.listed(plan.key_and_scope, "k")
        decider = f"MAX(CASE WHEN h.{number} IS NULL AND n.{quote(CAN_DECIDE)} = 1 THEN n.{number} ELSE 0 END)"
        spared = db.work(
            "spared",
            f"SELECT {group}, {decider} AS {quote(_DECIDER)} "
            f"FROM ({keys}) k JOIN {self.each_in_scope} n ON {self.in_scope('n', 'k')} "
            f"LEFT JOIN {rejects} h ON {same_key(dialect, plan.key, left='h', right='k')} AND h.{number} = n.{number} "
            f"GROUP BY {group}",
        )
        return replace(self, spared=spared)

    def select_passed_over(self, db: Warehouse, rejects: Table) -> str:
        """Return a SELECT of the typed rejects that a later snapshot does not repeat, and so has made moot."""
        decider = self.decider("c")
        return f"SELECT c.* FROM ({self.placed(rejects)}) c{decider.joins} WHERE {self.outdates('c', decider)}"


@dataclass(frozen=True, kw_only=True)
class RowSnapshots(Snapshots):
    """The snapshots that are rows of Bronze, and so have their places in the order of a key's versions."""

    table: Table  # `each`, which also has the `place_columns`
    fresh: int  # how many have not been merged before
    held: Table | None = None  # the keys that they hold as rejected rows, each with SNAPSHOT

    @property
    def each(self) -> str:
        return str(self.table)

    @property
    def order(self) -> Schema:
        return place_order(self.plan)

    @property
    def any_fresh(self) -> bool:
        return self.fresh > 0

    def decider(self, row: str, scope: Mapping[str, str] | None = None) -> Decider:
        joins, number = super().decider(row, scope)
        return Decider(f"{joins} LEFT JOIN {self.table} z ON z.{self.plan.dialect.quote(SNAPSHOT)} = {number}", number)

    def outdates(self, row: str, decider: Decider) -> str:
        return self._precedes(self.order, row, "z")

    def follows(self, snapshot: str, stored: str) -> str:
        # Silver keeps no position. But the rows of one load are merged together, which has settled any tie.
        return self._precedes(self.plan.order, stored, snapshot)

    def placed(self, rejects: Table) -> str:
        quote = self.plan.dialect.quote
        has_order = " AND ".join(f"{quote(name)} IS NOT NULL" for name in self.plan.order)
        return f"SELECT * FROM {rejects} r WHERE {has_order}"

    def _precedes(self, order: Schema, earlier: str, later: str) -> str:
        dialect = self.plan.dialect
        return precedes(
            dialect, order, earlier=qualified(dialect, earlier, order), later=qualified(dialect, later, order)
        )


def place_order(plan: Plan) -> Schema:
    """Return the columns that order the rows of Bronze."""
    return plan.order | {name: plan.delivered[name] for name in plan.position if name != names.INDEX}


def place_columns(plan: Plan) -> Schema:
    """Return what is kept of a snapshot that is a row: its scope, its place, and its time in the history."""
    columns = {name: plan.schema[name] for name in plan.snapshot_scope} | place_order(plan)
    if plan.silver.clock in plan.schema:
        columns[plan.silver.clock] = plan.schema[plan.silver.clock]
    return columns


def precedes(dialect: Dialect, order: Schema, earlier: Sequence[str], later: Sequence[str]) -> str:
    """Return the condition that some values come strictly before others, NULL first. Each is SQL, as `order` lists."""
    cases = []
    for column_type, left, right in zip(order.values(), earlier, later, strict=True):
        is_less = f"{left} IS NULL OR {dialect.ordered(left, column_type)} < {dialect.ordered(right, column_type)}"
        cases.append(f"WHEN {dialect.differs(left, right, column_type)} THEN CASE WHEN {is_less} THEN 1 ELSE 0 END")
    return f"CASE {' '.join(cases)} ELSE 0 END = 1"


def qualified(dialect: Dialect, alias: str, columns: Schema) -> list[str]:
    """Return some columns under an alias, for `precedes`."""
    return [f"{alias}.{dialect.quote(name)}" for name in columns]
