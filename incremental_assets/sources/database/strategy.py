"""What every way of finding a source's changed rows must answer: by timestamp, by integer, or by comparison."""

from abc import ABC, abstractmethod
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from incremental_assets.core.digests import digest
from incremental_assets.core.keys import TableKey
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import DatabaseDetails, capture_time, selection
from incremental_assets.state.model import State

FEW_UNSTAMPED = 10_000  # rows that cost little to read at every run


class Unstamped(NamedTuple):
    """How a load deals with the rows whose cursors are all NULL, which no window reaches."""

    condition: str | None = None  # of those rows, if there are few, so that each load reads them
    blind: str | None = None  # if there are many, why only a comparison finds their changes


class Strategy(ABC):
    """A way to find the rows that Bronze lacks. Its conditions are SQL on the source's rows."""

    def __init__(self, extract: Extract) -> None:
        self.extract = extract

    @abstractmethod
    def read(self, context: ReadContext, key: TableKey) -> Batches:
        """Yield what is new since the last checkpoint, or a backfill's rows."""

    @abstractmethod
    def is_unchanged(self, state: State) -> bool:
        """Return whether a load would find nothing, without waking a warehouse that bills for its uptime."""

    def capture_time(self, state: State) -> datetime:
        """Return the capture time of the rows that a comparison reads next."""
        return capture_time(self.extract, state)

    def pending_rows(self, state: State, captured_at: datetime) -> str:
        """Return the condition of the rows that the next load takes anyway."""
        return "1 = 0"

    def wanted_rows(self) -> str:
        """Return the condition of the rows that `start` lets in."""
        return "1 = 1"

    @cached_property
    def unstamped(self) -> Unstamped:
        """What to do about the source's rows that have no cursor value. Finding out must not scan the table."""
        extract = self.extract
        dialect = extract.source.dialect
        if not dialect.indexes_nulls:
            return Unstamped()
        first_rows = dialect.limit(extract.select("1 AS one", extract.has_no_cursor), FEW_UNSTAMPED + 1)
        rows = extract.source.count(f"({first_rows}) u")
        if rows > FEW_UNSTAMPED:
            return Unstamped(blind="many rows have no cursor value: add a column that they do have to `cursor`")
        return Unstamped(condition=extract.has_no_cursor if rows else None)

    def check_cursors(self) -> None:
        """Raise if a cursor can never bring a row. That may cost a query."""
        return

    def stored_form(self, rows: str) -> str:
        """Return the `fingerprint` to store for some rows, which holds only under the same settings and types."""
        return digest(f"{rows} {selection(self.extract)} {self.extract.schema}", 32)

    def change_token(self) -> str | None:
        """Return the change token of a source inside the warehouse. It wakes none, but knows of no other table."""
        extract = self.extract
        if not extract.table or "select" in extract.where.lower():
            return None
        return extract.db.change_token(extract.table, extract.columns)

    def table_fingerprint(self) -> str | None:
        """Return the whole table's, where it lies in a warehouse that bills for uptime. Take it before a read."""
        if self.extract.remote or not self.extract.db.settings.bills_for_uptime:
            return None
        token = self.change_token()
        return self.stored_form(token) if token else None

    def has_same_table_fingerprint(self, state: State) -> bool:
        """Return whether such a table is as the last load read it."""
        stored = state.load(DatabaseDetails).fingerprint
        return stored is not None and stored == self.table_fingerprint()
