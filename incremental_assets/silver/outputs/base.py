"""What an output is, and what it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import ClassVar

from incremental_assets.declaration import Bronze, Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver.change import Change
from incremental_assets.silver.columns import (
    IS_DELETE,
    WRITE,
)
from incremental_assets.silver.history.revision import Revision
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import Scope
from incremental_assets.silver.steps.close import Verdicts
from incremental_assets.silver.steps.count import Decided
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.sql.script import Script


@dataclass(frozen=True)
class Judged:
    """One merge's rows, once the fate of each is known. `silver.columns` explains their columns."""

    plan: Plan
    change: Change
    scope: Scope
    staged: Table  # every row that was read, typed and ranked
    rejected: Table | None  # the new rejects, with their reasons
    decided: str  # a relation with one row for each key that the merge has something to say about
    counts: Decided
    current: str | None  # a SELECT of Silver's rows as they were, if there was a table
    now: datetime
    batch_id: str
    revision: int  # how many commits the table has had
    edited: bool  # someone else has changed Silver since it was last merged whole
    snapshots: Snapshots | None = None  # those that bear on it, if the source gives any
    repeated: int = 0  # the rows by which Silver repeats the keys that were decided
    revised: Revision | None = None  # what becomes of the history, if the table keeps one
    verdicts: Verdicts | None = None  # which rejects are open

    def select(self, columns: Iterable[str], condition: str) -> str:
        """A SELECT of some of the decisions."""
        return f"SELECT {self.plan.dialect.listed(columns)} FROM {self.decided} x WHERE {condition}"

    def written(self, *, deletes: bool) -> str:
        """The condition of the versions that are to be stored: the deletes, or the others."""
        q = self.plan.dialect.quote
        return f"{q(WRITE)} = 1 AND {q(IS_DELETE)} = {int(deletes)}"


class Output(ABC):
    """One table, for the length of one merge. It may read, and make work tables, but leaves writing to the merge."""

    suffix: ClassVar[str]  # what its table's name adds to Silver's
    # Only the merge may remove its rows, so a change in their number is reported. Its script then has only INSERTs
    # and DELETEs, all on its own table.
    counted: ClassVar[bool] = False

    def __init__(self, db: Warehouse, plan: Plan) -> None:
        self.db, self.plan = db, plan
        self.table = plan.dialect.companion(plan.table, self.suffix) if self.suffix else plan.table

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        """Whether a declaration asks for the table, so that no other may take its name."""
        return True

    @property
    def wanted(self) -> bool:
        """Whether this merge writes it."""
        return any(self.is_declared(self.plan.silver, bronze.source.bronze) for bronze in self.plan.bronzes)

    @property
    def consulted(self) -> bool:
        """Whether later merges decide by its rows, so that it must be mended at once if some are removed."""
        return False

    @cached_property
    def fields(self) -> Fields | None:
        """The table's columns, if it exists."""
        return self.db.find(self.table)

    @abstractmethod
    def script(self, batch: Judged) -> Script:
        """What brings the table up to date, in the merge's transaction."""
