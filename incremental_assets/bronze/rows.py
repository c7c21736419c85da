"""Rows on their way into a table."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Rows:
    """A SELECT of rows to append, and the columns that it gives, audit columns included."""

    columns: Sequence[str]
    select: str
