"""A Bronze table of ours, as its last commit left it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from incremental_assets.bronze import staging
from incremental_assets.bronze.erasures import Admitted, Erasures, Matching
from incremental_assets.bronze.manifest import Entry, Manifest
from incremental_assets.bronze.protection import Protection
from incremental_assets.bronze.retyping import Retyped, retype
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema
from incremental_assets.core.wording import count
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Table
from incremental_assets.state.counts import Count, probes, recount
from incremental_assets.state.model import Details
from incremental_assets.state.notices import Notices
from incremental_assets.state.run import Run

if TYPE_CHECKING:
    import pyarrow as pa

AUDIT_COLUMNS: Schema = {
    names.INGESTED: TIMESTAMP,
    names.UPDATED: TIMESTAMP,
    names.BATCH: TEXT,
    names.SOURCE_FILE: TEXT,
    names.ROW_NUMBER: BIGINT,
}


@dataclass(frozen=True)
class Preview:
    """What a dry run would have appended, for Silver's dry run to read. It lasts as long as the connection."""

    table: Table  # a work table
    schema: Schema
    delivered: Schema  # the columns that the source gave
    loads: Sequence[Entry]  # the manifest's entries that would be added or amended
    replaces: bool  # the table would be made anew, so nothing counts but these rows


class GainedColumns(Details):
    """The columns that the table was given after its first rows, which those rows therefore lack."""

    lacked_until: dict[str, datetime] = {}  # by column, the update timestamp of the last rows from before it


class BronzeTable:
    """What a source may know of the table that its next batch goes to. The loader makes one for each commit.

    Making it checks that the table is as we left it, and forgets the progress of one that is gone.
    """

    def __init__(self, run: Run, matching: Matching | None = None) -> None:
        self._run = run
        self.key = run.key
        self.name = run.table
        self.batch_id = run.batch_id
        self.fields = run.db.find(run.table)  # None if the table is yet to be made
        self.size = Count(rows=0)
        self.newest = run.state.last_written_at  # the latest update timestamp
        self.warnings: list[str] = []
        self._retyped: dict[str, Retyped] = {}  # by the text of the new types
        if self.fields is None:
            self._start_over()
        elif not AUDIT_COLUMNS.keys() <= self.fields.keys():
            raise DeclarationError(
                f"{run.table.label} exists, and is not a Bronze table of ours. "
                "Set another `target_table`, or declare it as `external`."
            )
        elif not run.state.last_written_at:
            self._take_over_rows()
        else:
            self._recount()
        self.state = run.state
        self.manifest = Manifest(run.store, run.table, blank=self.fields is None)
        self.protection = Protection(run, self.columns)
        self.erasures = Erasures(run, matching)

    def _start_over(self) -> None:
        run = self._run
        # Snowflake and Oracle say the same of a table that is only hidden, which must not be loaded twice.
        if run.state.watermark:
            run.stop(
                "bronze is gone",
                f"{run.table.label} has been loaded before, but is gone or hidden from this user. Restore the "
                "table or its grant, or run with `confirm: true` to load what the source still has.",
            )
        run.write([f"DELETE FROM {run.store.loaded_files} WHERE {run.store.rows_of(run.table)}"])
        run.start_over()

    def _take_over_rows(self) -> None:
        """Stop at rows of which the state knows nothing, since they would be loaded a second time."""
        run = self._run
        rows, newest = run.db.row(f"SELECT COUNT(*), MAX({run.db.dialect.quote(names.UPDATED)}) FROM {run.table}")
        if rows:
            run.stop(
                "bronze is unknown",
                f"{run.table.label} holds {count(rows, 'row')}, but {run.store.job_state.label} has no record of "
                "loading them. Nothing was written. If `schemas.incremental` was changed, change it back. Or run "
                "with `confirm: true`, which keeps the rows and may load them a second time.",
                size=int(rows),
            )
        self.size = Count(rows=int(rows))
        self.newest = TIMESTAMPTZ.python(newest)

    def _recount(self) -> None:
        """Warn of an edit by hand. Removing merged rows is allowed, so that is said only once."""
        run = self._run
        (counted,) = recount(run.db, [probes(run.db, run.table, run.state)[""]])
        if counted.found:
            self.size = counted.found
        if counted.edited:
            # A Silver looks for new rows only if this time has moved.
            (newest,) = run.db.row(f"SELECT MAX({run.db.dialect.quote(names.UPDATED)}) FROM {run.table}")
            self.newest = max(time for time in (self.newest, TIMESTAMPTZ.python(newest)) if time)
            self.warnings.append(
                f"{counted}, so someone else has changed it. Silver keeps what it has merged, but a rebuild has only "
                "the rows that are there. If that was not meant, a backfill loads again what the source still has."
            )

    @property
    def edited(self) -> bool:
        """Whether someone else has added or removed rows since the last commit."""
        return self.size.rows != self.state.row_count

    @property
    def columns(self) -> list[str]:
        """The delivered columns."""
        return [name for name in self.fields or () if not name.startswith(names.AUDIT)]

    @property
    def notices(self) -> Notices:
        """The notices that the last commit left."""
        return self.state.load(Notices)

    def gaining(self, added: Sequence[str]) -> GainedColumns | None:
        """Return what to remember once some columns have been added, or None if that stays as it is."""
        if not added or self.newest is None:
            return None
        before = self.state.load(GainedColumns).lacked_until
        return GainedColumns(lacked_until=before | dict.fromkeys(added, self.newest))

    def stop(self, code: str, message: str, *, size: int = 1) -> None:
        """Stop before something is destroyed, as `Run.stop` does."""
        self._run.stop(code, message, size=size)

    def write_time(self) -> datetime:
        """Return an update timestamp for the rows of the next commit."""
        return self._run.write_time()

    def misfits(self, schema: Schema) -> Schema:
        """Return the columns of `schema` that the table has in a type which cannot take their every value."""
        dialect = self._run.db.dialect
        fields = self.fields or {}
        return {
            name: wanted
            for name, wanted in schema.items()
            if name in fields and not ddl.fits(dialect, fields[name], wanted)
        }

    def retyped(self, schema: Schema) -> Retyped | None:
        """Return the rows as they must be stored beside those of `schema`, or None if widening columns will do."""
        db = self._run.db
        fields = self.fields or {}
        new_types = {
            name: wanted
            for name, wanted in self.misfits(schema).items()
            if not ddl.can_widen(db.dialect, fields[name], wanted)
        }
        if not new_types:
            return None
        if str(new_types) not in self._retyped:
            self._retyped[str(new_types)] = retype(db, self.name, fields, new_types=new_types)
        return self._retyped[str(new_types)]

    def forget_work(self) -> None:
        """Take note that the work tables have been dropped, after a commit of other tables."""
        self._retyped.clear()

    def upload(self, schema: Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        """Put rows into a work table, for a source that must compare them with Bronze before it gives a batch.

        They must have been `masked` by the table's `protection`, and what is loaded of them must be `admitted`.
        """
        return staging.upload(self._run.db, "source", schema, batches=batches)

    def admitted(self, select: str) -> Admitted:
        """Return the rows of a SELECT without those that have been erased."""
        return self.erasures.admitted(select, bronze={name: field.type for name, field in (self.fields or {}).items()})
