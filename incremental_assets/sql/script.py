"""Scripts: what a run is about to write."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Script:
    """DDL, and statements for one transaction. They are kept apart since on Snowflake and Oracle DDL commits.

    A script that is put together from `inserting` and `deleting` can also tell how its table's size has changed.
    """

    ddl: Sequence[str] = ()
    statements: Sequence[str] = ()
    inserts: frozenset[str] = field(default=frozenset(), kw_only=True)  # the statements that only add rows
    deletes: frozenset[str] = field(default=frozenset(), kw_only=True)  # the statements that only remove rows

    @classmethod
    def inserting(cls, statement: str) -> Script:
        """Return the script of one statement that adds rows."""
        return cls(statements=[statement], inserts=frozenset([statement]))

    @classmethod
    def deleting(cls, statement: str) -> Script:
        """Return the script of one statement that removes rows."""
        return cls(statements=[statement], deletes=frozenset([statement]))

    def __add__(self, other: Script) -> Script:
        return Script(
            [*self.ddl, *other.ddl],
            [*self.statements, *other.statements],
            inserts=self.inserts | other.inserts,
            deletes=self.deletes | other.deletes,
        )

    def inserted_and_deleted(self, written: Sequence[int]) -> tuple[int, int]:
        """Return the rows added and the rows removed, given how many each statement has `written`."""
        inserted = 0
        deleted = 0
        for statement, rows in zip(self.statements, written, strict=True):
            if statement in self.inserts:
                inserted += rows
            elif statement in self.deletes:
                deleted += rows
        return inserted, deleted
