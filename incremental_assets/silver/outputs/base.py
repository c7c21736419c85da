"""What an output is, and what it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import ClassVar

from incremental_assets.declaration import Bronze, Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import IS_DELETE, WRITE
from incremental_assets.silver.history.revision import Revision
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.rejects.closing import Verdicts
from incremental_assets.silver.schema_evolution import SchemaChange
from incremental_assets.silver.scope import MergeScope
from incremental_assets.silver.steps.count import DecisionCounts
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.sql.script import Script
from incremental_assets.state.counts import Count


@dataclass(frozen=True, kw_only=True)
class Judged:
    """One merge's rows, once the fate of each is known. `silver.columns` explains their columns."""

    plan: Plan
    change: SchemaChange
    scope: MergeScope
    now: datetime
    batch_id: str
    revision: int  # how many commits the table has had
    current: str | None  # a SELECT of Silver's rows as they were, if there was a table
    computes_hash: bool  # Silver does so when it is read, and `decided` may lack the hashes of its rows
    edited: bool  # someone else has added or removed rows of Silver, or may have
    reranked: bool  # for the sake of a late patch, some rows were read that had been merged before
    staged: Table  # every row that was read, typed and ranked
    decided: str  # a relation with one row for each key that the merge has something to say about
    counts: DecisionCounts
    repeated: int  # the rows by which Silver repeats the keys that were decided
    snapshots: Snapshots | None  # that the merge has gone by
    rejected: Table | None  # the new rejects, with their reasons
    verdicts: Verdicts | None  # which rejects are open
    revised: Revision | None  # what becomes of the history, if the table keeps one

    def select(self, columns: Iterable[str], condition: str) -> str:
        """Return a SELECT of some of the decisions."""
        return f"SELECT {self.plan.dialect.listed(columns)} FROM {self.decided} x WHERE {condition}"

    def written(self, *, deletes: bool) -> str:
        """Return the condition of the versions that are to be stored: the deletes, or the others."""
        quote = self.plan.dialect.quote
        is_delete = "1" if deletes else "0"
        return f"{quote(WRITE)} = 1 AND {quote(IS_DELETE)} = {is_delete}"


class Output(ABC):
    """One table, for the length of one merge. It may read, and make work tables, but leaves writing to the merge."""

    suffix: ClassVar[str]  # what its table's name adds to Silver's
    # Only the merge may remove its rows, so if their number changes, all of Bronze is merged again. Its script must
    # then add rows by `Script.inserting` alone, and remove them by `Script.deleting`.
    counted: ClassVar[bool] = False

    def __init__(self, db: Warehouse, plan: Plan) -> None:
        self.db = db
        self.plan = plan
        self.table = plan.dialect.companion(plan.table, self.suffix) if self.suffix else plan.table

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        """Return whether a declaration asks for the table, so that no other may take its name."""
        return True

    @property
    def wanted(self) -> bool:
        """Whether this merge writes the table."""
        return any(self.is_declared(self.plan.silver, bronze.source.bronze) for bronze in self.plan.bronzes)

    @cached_property
    def fields(self) -> Fields | None:
        """The table's columns, if it exists."""
        return self.db.find(self.table)

    @abstractmethod
    def script(self, batch: Judged) -> Script:
        """Return the script that brings the table up to date, in the merge's transaction."""

    def size_after(self, script: Script, written: Sequence[int], *, before: Count | None) -> Count | None:
        """Return a companion table's size once each statement of its script has `written` so many rows.

        That is None for a table that has never been written, and 0 for one that is not `counted`.
        """
        if before is None and not script.ddl and not script.statements:
            return None
        if not self.counted:
            return Count(rows=0)
        if before is None:
            return Count(rows=self.db.count(self.table))
        inserted, deleted = script.inserted_and_deleted(written)
        return before.after(inserted, deleted)
