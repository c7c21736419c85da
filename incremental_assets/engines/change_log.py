"""A source database's log of committed changes: PostgreSQL's write-ahead log, or MySQL's binlog.

A position is a text that stands for all the transactions up to some point of the log. Only the engine reads it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from incremental_assets.core.types import BIGINT, INTEGER, TEXT, Schema, Type
from incremental_assets.sql.dialect import Fields, Table

if TYPE_CHECKING:
    import pyarrow as pa

ACTION = "audit__action"
TRANSACTION = "audit__transaction"  # an index into `Span.commit_times`
UNCHANGED = "audit__unchanged"  # the columns that the log left out of an update, as in ",body,notes,". Usually NULL.
CHANGE_COLUMNS: Schema = {ACTION: INTEGER, TRANSACTION: BIGINT, UNCHANGED: TEXT}


class Action(IntEnum):
    """What a change does. An update is a WRITE. If it changes the key, or there is none, a DELETE goes before it."""

    WRITE = 0
    DELETE = 1  # it has the old row's key, or all its values if the table has no key
    MOVE = 2  # a WRITE whose UNCHANGED values are those of the row that the DELETE just before it removes
    TRUNCATE = 3  # its values are all NULL


class Sent(NamedTuple):
    """A column as it travels from a source."""

    sql: str  # on the source
    type: Type


class Obstacle(NamedTuple):
    """Why the log cannot be read, or cannot serve a table."""

    cause: str  # a sentence
    remedy: str  # a sentence with the exact SQL or setting

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


@dataclass(frozen=True, kw_only=True)
class LogNames:
    """What one warehouse's reader is called in the source."""

    slot: str
    publication: str
    keeps_publication: bool  # it is ours to create, alter and drop, and not an administrator's


@dataclass(frozen=True, kw_only=True)
class LoggedTable:
    """A table whose changes are wanted."""

    table: Table  # as it is declared, so perhaps without its schema
    columns: Fields  # by their names in Bronze
    key: Sequence[str]  # of those names. It is empty if a row is known by all its values.


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """How the log serves a table."""

    obstacle: Obstacle | None = None  # if it does not
    is_unpublished: bool = False  # the obstacle is only that someone must name the table to the server
    identity: str = ""  # differs once the log may have missed changes, as when another table has taken this one's name
    definition: str = ""  # differs after DDL that may have changed rows without a trace in the log


@dataclass(frozen=True, kw_only=True)
class Subscription:
    """A table's changes, in the form in which a plain read gives its rows."""

    logged: LoggedTable
    sent: Mapping[str, Sent]  # for each of its columns
    out_of_range: Mapping[str, str]  # as for `Reader.stream_with_out_of_range`

    @property
    def schema(self) -> Schema:
        """The columns of a batch of changes."""
        columns = {name: sent.type for name, sent in self.sent.items()}
        return columns | dict.fromkeys(self.out_of_range.values(), TEXT) | CHANGE_COLUMNS


@dataclass(frozen=True, kw_only=True)
class Span:
    """A run of whole transactions that has been read. Tables go by the names of their subscriptions."""

    end: str  # the position after it
    commit_times: Sequence[int] = ()  # in microseconds since 1970, in the log's order
    altered: Mapping[str, str] = field(default_factory=dict)  # why a table may have changed more than the log shows
    unreadable: Mapping[str, str] = field(default_factory=dict)  # why some of a table's changes could not be given


Keep = Callable[[str, "pa.RecordBatch"], None]
"""Takes a subscription's name and its next changes, in the log's order and with its `schema`."""


class ChangeLog(ABC):
    """The log, through one reader's connection. Only `attach`, `release` and `detach` change anything in the source."""

    @abstractmethod
    def obstacles(self) -> list[Obstacle]:
        """Return the server's settings and this user's missing grants that keep the log from being read."""

    @abstractmethod
    def coverage(self, tables: Mapping[str, LoggedTable], *, once_attached: bool = False) -> dict[str, Coverage]:
        """Return how the log serves each table: at present, or as it will `once_attached`."""

    def attach(self, tables: Mapping[str, LoggedTable], *, others: Collection[Table]) -> None:
        """Have the log keep the changes of the tables that it can serve. Of any but the `others`, it may stop to."""
        return

    def detach(self) -> list[str]:
        """Remove what `attach` has made, and return a sentence on each thing that was found."""
        return []

    @abstractmethod
    def end(self) -> str:
        """Return the position after the transactions that have been committed."""

    @abstractmethod
    def reaches(self, position: str) -> bool:
        """Return whether the log has every transaction after a position."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[str]:
        """Have the reader's statements see one moment, and give that moment's position. The log can be read inside.

        A `Reader.snapshot` inside sees the same moment, and gives up its locks when it ends.
        """

    @abstractmethod
    def read(
        self, subscriptions: Mapping[str, Subscription], *, after: str, until: str, keep: Keep, whole: bool = False
    ) -> Span:
        """Give `keep` the changes of the next transactions, in batches of a bounded size.

        The span stops short of `until` if there is much to read, unless it is to be `whole`. Otherwise its end equals
        `until`. A change from before some DDL has the table's present columns, by name, and NULL in those that it
        lacks.
        """

    @abstractmethod
    def has_news(self, tables: Collection[Table], *, after: str) -> bool:
        """Return whether a position is worth moving: some tables have changed since, or the log has grown much."""

    def release(self, positions: Collection[str]) -> None:
        """Let the source drop what comes before the earliest of some positions, all of which the log `reaches`."""
        return

    def retained_bytes(self) -> int | None:
        """Return how much log the source keeps for our sake, or None if it does not wait for us."""
        return None

    def bytes_after(self, position: str) -> int:
        """Return how much log the source would keep for the sake of a position."""
        return 0
