"""The declaration of a Bronze table."""

from datetime import datetime, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationInfo, field_validator, model_validator

from incremental_assets.core.names import INGESTED, RECORD_NUMBER, RECORD_ORIGIN, UPDATED
from incremental_assets.declaration.base import Cron, Duration, Model, Select, Strings, TableName
from incremental_assets.declaration.files import Files
from incremental_assets.declaration.protection import Protect, places, with_both_images
from incremental_assets.declaration.python import Python
from incremental_assets.declaration.source import SourceSettings
from incremental_assets.declaration.table import ColumnNames, DeclaredType, TableOptions


class ExternalReconcile(Model):
    """When a run looks for the rows that came later than `late_within`."""

    schedule: Cron | None = "0 3 * * *"
    """A cron schedule, in UTC. The first run after each of its times looks."""


class Reconcile(Model):
    """How a table with a cursor or `log` is compared with its source, by the runs that find it due and by the job."""

    schedule: Cron | None = "0 3 * * *"
    """A cron schedule, in UTC. The first run after each of its times compares. With `null`, only a cause does."""
    repair: bool = True
    """Append to Bronze the rows that are missing or different. Without it, `schedule` only has the job report them."""
    deletes: bool = True
    """A repair also deletes the keys that are gone from the source. Switch it off to keep what the source archives."""
    max_delete_ratio: float | None = Field(default=None, ge=0, le=1)
    """A repair that would delete a larger share of the keys stops. Default: that of the strictest Silver."""


_SlotName = Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_]{0,62}$")]


class Log(Model):
    """What an administrator has made in PostgreSQL for a connection's log, and so for all the tables that follow it."""

    slot: _SlotName | None = None
    """The replication slot, of the plugin `pgoutput`. Default: one that is named after the warehouse."""
    publication: _SlotName | None = None
    """The publication, which is then never altered or dropped. Default: one that is named after the warehouse."""


class Database(SourceSettings):
    """A Bronze table that is extracted from a database."""

    connection: str | None = None
    """The entry of `connections` to read through. Default: the warehouse itself."""
    table: TableName | None = None
    """The table or view to read, such as `sales.orders`. Give this or `query`."""
    query: Select | None = None
    """A SELECT in the source's SQL, to read in place of a table."""
    columns: ColumnNames = ()
    """The columns to take, beside the key and the cursors. Default: all."""
    column_types: dict[str, DeclaredType] = {}
    """Bronze's type for a column, as for a number that has no precision in the source. Default: the source's types."""
    where: str | None = None
    """A condition in the source's SQL that chooses the rows."""
    key: ColumnNames
    """The columns that identify a row in the source. With `[]`, a row is known by all its values."""
    log: bool | Log = False
    """Follow the log of PostgreSQL, MySQL or MariaDB, which gives every version and scans nothing. It takes the place
    of a `cursor`."""
    cursor: ColumnNames = ()
    """The columns that show that a row is new: dates or timestamps, any of which brings it into the window, or one
    integer. Without a cursor, the table is compared by checksums."""
    overlap: Duration = timedelta(minutes=5)
    """How far each window reaches behind the watermark."""
    granularity: Duration | None = None
    """The step in which cursor values move, such as `1d`. Default: by the column's type and values."""
    timezone: str | None = None
    """The zone of cursor columns that have none, and of `start`. Default: windows cover both the source's own zone and
    UTC, and `start` is UTC."""
    start: datetime | None = None
    """The lower bound of the first window. Without it, the first run takes everything."""
    chunk_rows: int = Field(default=500_000, gt=0)
    """About how many rows to commit at a time."""
    warn_held_after: Duration = timedelta(hours=1)
    """Warn when an open transaction has held the watermark for this long."""
    reconcile: Reconcile = Reconcile()
    """When the source is compared with Bronze, and what is done about differences."""

    def connection_name(self) -> str | None:
        return self.connection

    def delete_key(self) -> tuple[str, ...]:
        finds_deletes = self.reconcile.deletes or not (self.cursor or self.log)  # comparing by checksums always does
        return self.key_in_bronze if finds_deletes else ()

    @property
    def key_in_bronze(self) -> tuple[str, ...]:
        """The key, or for a table without one a digest of a row's values and its number among the equal rows."""
        return self.key or (RECORD_ORIGIN, RECORD_NUMBER)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone; use an IANA name such as Asia/Tokyo") from None
        return name

    @model_validator(mode="after")
    def _one_relation(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either `table` or `query`")
        if self.start and not self.cursor:
            raise ValueError("`start` is a time of the `cursor`, and there is none; choose rows with `where`")
        return self

    @model_validator(mode="after")
    def _log_can_serve_it(self) -> Self:
        if not self.log:
            return self
        if not self.connection:
            raise ValueError("`log` reads another database than the warehouse; give its `connection`")
        for name in ("query", "where", "start"):
            if getattr(self, name):
                raise ValueError(f"the log has all of a table's rows, so `{name}` cannot apply; give it `log: false`")
        if not (self.key or self.reconcile.deletes):
            raise ValueError("without a key, an update is a delete and an insert; remove `deletes: false`")
        return self


class External(SourceSettings):
    """A Bronze table that something else appends to."""

    table: TableName
    deps: Strings = ()
    """The keys of the Dagster assets that fill the table, such as raw/orders."""
    ingest_timestamp: str = INGESTED
    """The column that says when a row was captured."""
    update_timestamp: str = UPDATED
    """The column that says when a row was written."""
    late_within: Duration | None = None
    """How far behind the newest row another may arrive. Runs read no older rows, but as `reconcile` says."""
    reconcile: ExternalReconcile = ExternalReconcile()
    """When the rows that came later than `late_within` are looked for."""

    def own_table(self) -> str | None:
        return self.table


class Bronze(TableOptions):
    """An append-only table of rows as they were delivered."""

    files: Files | None = None
    """Load the files in a folder. Give exactly one of `files`, `database`, `external` and `python`."""
    database: Database | None = None
    """Extract the rows from a database."""
    external: External | None = None
    """Read a table that something else appends to."""
    python: Python | None = None
    """Load what a Python function gives."""
    poll_interval: Duration | None = None
    """How often the sensor looks. Default: `30s`, but `10s` for a log, and `5m` for any other database, a function and
    a table on Snowflake."""
    retention: Duration | None = None
    """Once a day, a run removes the rows that were loaded longer ago than this, and that no table would miss."""
    protect: Protect = {}
    """The values that never reach the warehouse as they are: `hash` or `drop`, under the name of a column, or a path
    into its JSON such as `contact.email`."""

    @field_validator("protect")
    @classmethod
    def _covers_whole_events(cls, protect: Protect, info: ValidationInfo) -> Protect:
        files = info.data.get("files")
        return with_both_images(protect) if files and files.debezium else protect

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self._source_blocks()) != 1:
            raise ValueError("give exactly one of `files`, `database`, `external` and `python`")
        if not self.source.own_table():
            self._check_freshness()
        elif self.target_table:
            raise ValueError("an external Bronze is named by `external.table`; remove `target_table`")
        elif self.retention is not None:
            raise ValueError("an external Bronze is someone else's, so it is never purged; remove `retention`")
        elif self.protect:
            raise ValueError(
                "an external Bronze is in the warehouse before any run sees it, so `protect` would come too late; "
                "protect the values in what writes it"
            )
        return self

    @model_validator(mode="after")
    def _protects_no_column_that_is_needed(self) -> Self:
        if not self.database:
            return self
        for place in places(self.protect, self.database.cursor):
            raise ValueError(f"the watermark would show the cursor {place.column!r}, so `protect` cannot name it")
        for place in places(self.protect, self.database.key):
            if place.action == "drop" or place.path:
                raise ValueError(f"{place.column!r} is a part of the key, so `protect` can only `hash` it, whole")
        return self

    @property
    def needs_hash_key(self) -> bool:
        """Whether values are hashed, or are read by a source's checksums, which must not give them away."""
        has_fields = any("." in entry for entry in self.protect)
        return "hash" in self.protect.values() or (has_fields and self.database is not None)

    @property
    def source(self) -> SourceSettings:
        """The block that says where this table's rows come from."""
        return self._source_blocks()[0]

    def _source_blocks(self) -> list[SourceSettings]:
        return [value for _, value in self if isinstance(value, SourceSettings)]

    def named_table(self) -> str | None:
        return self.source.own_table() or self.target_table

    @property
    def snapshot(self) -> bool:
        """Whether each delivery is the whole table."""
        return bool(self.source.gives_snapshots())

    @property
    def marks_deletes(self) -> bool:
        """Whether this table gets a marker row for each key that is gone."""
        return bool(self.source.delete_key())
