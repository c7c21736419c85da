"""What a source states about its Bronze table, so that nothing else has to know which kind of source it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.state.model import Details, State


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Facts about a Bronze table. The defaults hold for typed rows that go through the loader."""

    materialized: bool = True  # a run writes the table; otherwise a run only observes it
    commits_in_order: bool = True  # each commit has a later update timestamp than all before it
    numbers_rows: bool = True  # no two rows have the same origin and `audit__row_number`
    utc_timestamps: bool = True  # the audit timestamps are stored in UTC, without a zone
    binary_collation: bool = True  # the columns compare text byte for byte
    parsed_text: bool = False  # values come from text that people wrote: they may be padded, and their order counts
    refuses_deliveries: bool = False  # a delivery can be refused whole, while the others load
    mirrors_a_table: bool = False  # the rows are those of a table, with its exact keys and its `Source.layout`
    listed: bool = False  # the source has a `listing`, which can show that a load would find nothing
    companions: tuple[str, ...] = ()  # the suffixes of the tables that are kept with it
    caches: tuple[str, ...] = ()  # those of them that only save work, and know a row by its load and its number


class Layout(NamedTuple):
    """The columns of a source's own table, as the last load found them."""

    columns: Sequence[str]  # Bronze keeps those that the source has lost too
    mark: str | None  # differs once a column is added, dropped or retyped


class ChangeTracker(ABC):
    """Shows that a table has gained rows, where a row can be committed with any timestamp at any time."""

    @abstractmethod
    def token(self, db: Warehouse, table: Table, fields: Fields, state: State | None) -> str:
        """Return text that differs once the table has gained rows. A source that `is_compared` needs the `state`."""

    @abstractmethod
    def oldest_expected(self, newest: datetime) -> datetime | None:
        """Return how old a row may be that arrives after one of the `newest` time, or None if there is no bound."""

    @abstractmethod
    def same_epoch(self, token: str | None, other: str | None) -> bool:
        """Return False if the older rows must be read too, on the way from one token to the other."""

    @abstractmethod
    def after_comparison(self, now: datetime, *, new_epoch: str | None) -> Details:
        """Return what to store in the table's state. With a `new_epoch`, each Silver then reads all the rows once."""
