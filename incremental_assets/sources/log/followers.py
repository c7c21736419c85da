"""A table that follows the log, as one look finds it: where it stands, and whether it must be compared."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core.keys import TableKey
from incremental_assets.engines.change_log import Coverage, LoggedTable, Subscription
from incremental_assets.sources.base import ReadContext
from incremental_assets.sources.database import causes, transfer
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import DatabaseDetails, edited_settings
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sources.polling import SELDOM
from incremental_assets.state.session import Session


def extract_of(
    session: Session,
    key: TableKey,
    *,
    known_names: Mapping[str, str] | None = None,
    wider_types: Mapping[str, str] | None = None,
) -> Extract:
    """Describe a table that follows the log. A `cursor` that it has kept from before only chooses its column."""
    bronze = session.declaration.bronze[key.name]
    settings = bronze.database
    assert settings
    columns = (*settings.columns, *settings.cursor) if settings.columns else ()
    return Extract(
        session.reader(settings.connection),
        session.db,
        settings.model_copy(update={"cursor": (), "columns": columns}),
        known_names=known_names,
        wider_types=wider_types,
        protect=bronze.protect,
        hash_key=session.declaration.hash_key_for(key.name),
    )


def logged_table(extract: Extract) -> LoggedTable:
    """Return what the log must know of a table."""
    assert extract.table  # `log` and `query` exclude each other
    return LoggedTable(table=extract.table, columns=extract.columns, key=extract.own_key)


@dataclass(kw_only=True)
class Follower:
    """One table of a reading. Its `position` and its `cause` move on as the reading does."""

    key: TableKey
    context: ReadContext  # with this table's own options
    extract: Extract
    coverage: Coverage
    position: str | None  # None unless the log has all its changes from there on
    cause: str | None = None  # why it must be compared, in this run or else in the next
    loss: str | None = None  # why some of its versions cannot be had

    @property
    def details(self) -> DatabaseDetails:
        """What its last commit stored."""
        return self.context.table(self.key).state.load(DatabaseDetails)

    @property
    def is_new(self) -> bool:
        """Whether its first copy is yet to be made."""
        return self.context.table(self.key).fields is None

    @property
    def subscription(self) -> Subscription:
        """Its changes, as they are asked of the log."""
        sent = {name: transfer.sent_as(self.extract, name) for name in self.extract.columns}
        out_of_range = transfer.out_of_range_columns(self.extract)
        return Subscription(logged=logged_table(self.extract), sent=sent, out_of_range=out_of_range)

    def versions(self) -> Versions:
        """Return its Bronze table as the last commit left it. Raises if that does not fit the source."""
        return Versions(self.extract, self.context.table(self.key), self.context.needs[self.key])

    def examine(self) -> None:
        """Find what keeps the log from continuing the table, or from being enough."""
        table = self.context.table(self.key)
        versions = self.versions()
        causes.check_same_database(self.extract, table)
        stored = self.details.log
        self.cause = causes.find_cause(self.extract, versions)
        if table.edited:
            self.cause = "someone else has changed Bronze"
        if stored and stored.position is None and not self.coverage.obstacle:
            self.lose("the log did not serve it then")
        elif not (stored and stored.position):
            self.position = None
        elif self.coverage.obstacle:
            self.lose("the log no longer serves it")
        elif stored.identity != self.coverage.identity or "table" in edited_settings(self.extract, table.state):
            self.lose("the table, its publication or the server was replaced")
        elif not self.position:
            self.lose("the log no longer reaches back to where this table stood")
        elif not self.extract.own_key and self.details.layout != self.extract.layout:
            self.lose("its columns changed, and without a key its rows are known by those")
        elif stored.definition != self.coverage.definition:
            self.cause = self.cause or "the source's table was altered"

    def lose(self, why: str) -> None:
        """Give up the table's position. A comparison then takes the place of its changes."""
        self.position = None
        self.loss = why

    def why_compare(self, now: datetime) -> str | None:
        """Return why this run must compare the table with its source, or None if it need not."""
        options = self.context.options
        details = self.details
        if options.mode in ("backfill", "reconcile"):
            return "that was asked for"
        if self.coverage.obstacle and not (self.loss or self.cause or self.is_new):
            pause = self.context.session.declaration.bronze[self.key.name].poll_interval
            rested = (now - details.compared_at).total_seconds() if details.compared_at else None
            if options.is_polled and rested is not None and rested < (pause.total_seconds() if pause else SELDOM):
                return None
        if not self.position:
            return self.loss or "the log does not have its changes"
        return self.cause or causes.why_due(self.extract.settings, details, now=now, rows=0)
