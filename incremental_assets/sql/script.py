"""What a run is about to write."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Script:
    """DDL, and statements for one transaction. They are kept apart since on Snowflake and Oracle DDL commits."""

    ddl: Sequence[str] = ()
    statements: Sequence[str] = ()

    def __add__(self, other: Script) -> Script:
        return Script([*self.ddl, *other.ddl], [*self.statements, *other.statements])
