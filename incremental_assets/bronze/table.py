"""A Bronze table of ours, as one run appends to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar

from incremental_assets.bronze.rejects import RejectDetails, Rejects
from incremental_assets.bronze.rows import Rows as Rows
from incremental_assets.core import names
from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import MOMENTS, Table
from incremental_assets.sql.script import Script
from incremental_assets.state.counts import Count, CountDetails, probes, recount
from incremental_assets.state.model import Details
from incremental_assets.state.protocol import transaction
from incremental_assets.state.run import Run

R = TypeVar("R", bound=BronzeResult)

AUDIT_COLUMNS: Schema = {
    names.INGESTED: TIMESTAMP,
    names.UPDATED: TIMESTAMP,
    names.BATCH: TEXT,
    names.SOURCE_FILE: TEXT,
    names.ROW_NUMBER: BIGINT,
}


@dataclass(frozen=True)
class Batch:
    """What one commit adds to a Bronze table."""

    rows: Sequence[Rows]
    written_at: datetime  # the update timestamp of its rows, or the latest of them
    beside: Script = field(default_factory=Script)  # for other tables, such as `loaded_files`
    loads: Sequence[Any] = ()  # the source's own record of what `beside` enters or changes, for a dry run
    details: Details | None = None
    error: str | None = None  # why some of the input was left out
    last: bool = True  # false if the run has more batches


@dataclass(frozen=True)
class Preview:
    """What a dry run would have appended, for Silver's dry run to read. It lasts as long as the connection."""

    table: Table  # a work table
    schema: Schema
    loads: Sequence[Any]
    replaces: bool  # the table would be made anew, so nothing that was loaded before counts


class BronzeTable:
    """The table as a run finds it. A source calls `prepare` and then `append`, for each of its batches."""

    def __init__(self, run: Run) -> None:
        self.run, self.fields = run, run.db.find(run.table)
        self.preview: Preview | None = None
        self._count, self._newest, self._warnings = Count(rows=0), run.state.last_written_at, list[str]()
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
            self._notice_edits()
        self.schema: Schema = {name: column.type for name, column in (self.fields or {}).items()}
        self._ddl, self._indexes, self._added = list[str](), Script(), list[str]()
        self._rejects = Rejects(run)

    def _start_over(self) -> None:
        run = self.run
        # Snowflake and Oracle say the same of a table that is only hidden, which must not be loaded twice.
        if run.state.watermark and not run.options.confirm:
            raise ConfirmationNeeded(
                f"{run.table.label} has been loaded before, but is gone or hidden from this user. Restore the "
                "table or its grant, or run with `confirm: true` to load what the source still has."
            )
        run.write([f"DELETE FROM {run.store.loaded_files} WHERE {run.store.rows_of(run.table)}"])
        run.start_over()

    def _take_over_rows(self) -> None:
        """Rows of which the state knows nothing would be loaded a second time."""
        run = self.run
        rows, newest = run.db.row(f"SELECT COUNT(*), MAX({run.db.dialect.quote(names.UPDATED)}) FROM {run.table}")
        if rows and not run.options.confirm:
            raise ConfirmationNeeded(
                f"{run.table.label} holds {rows} rows, but {run.store.job_state.label} has no record of loading them. "
                "Nothing was written. If `schemas.incremental` was changed, change it back. Or run with "
                "`confirm: true`, which keeps the rows and may load them a second time."
            )
        self._count, self._newest = Count(rows=int(rows)), TIMESTAMPTZ.python(newest)

    def _notice_edits(self) -> None:
        """Purging merged rows is allowed, so this is said once."""
        counted = recount(self.run.db, [probes(self.run.db, self.run.table, self.run.state)[""]])[0]
        self._count = counted.found or self._count
        if counted.edited:
            self._warnings.append(
                f"{counted}, so someone else has changed it. Silver keeps what it has merged, but a rebuild has only "
                "the rows that are there. If that was not meant, a backfill with `confirm: true` loads again what "
                "the source still has."
            )

    @property
    def edited(self) -> bool:
        """Whether someone else has added or removed rows since the last run."""
        return self._count.rows != self.run.state.row_count

    @property
    def columns(self) -> list[str]:
        """The delivered columns."""
        return [name for name in self.schema if not name.startswith(names.AUDIT)]

    def prepare(self, schema: Schema, key: Sequence[str] = ()) -> None:
        """Plan the DDL that rows of `schema` need. `key` is indexed when the table is made."""
        table, d, fields = self.run.table, self.run.db.dialect, self.fields or {}
        changed = {n: type for n, type in schema.items() if n in fields and not ddl.fits(d, fields[n], type)}
        for name, type in changed.items():
            as_text = type.kind == "text" and (fields[name].type.exact or fields[name].type.kind in MOMENTS)
            if not (as_text or ddl.can_widen(d, fields[name], type)):
                raise DeclarationError(
                    f"Column {name} is {type} in the source and {fields[name].type} in {table.label}. "
                    "Cast it back in `query`, or load it there under a new name."
                )
        added = {name: type for name, type in schema.items() if name not in fields}
        self._added = [name for name in added if not name.startswith(names.AUDIT)]
        self.schema = {n: column.type for n, column in fields.items()} | changed | added | AUDIT_COLUMNS
        if self.fields is None:
            by_key = d.create_index(table, "key", key) if key else []
            self._indexes = self.run.db.indexing(by_key + d.create_index(table, "watermark", [names.UPDATED]))
        else:
            self._ddl = (d.widen(table, fields, changed) if changed else []) + ddl.conform(d, table, fields, added)

    def keep_malformed(self, malformed: Sequence[Rows]) -> None:
        """Have the next commit add rows to <table>__rejects, which is made together with the table."""
        if malformed or not self.fields:
            self._rejects.keep(malformed)

    def close_mended(self, condition: str) -> None:
        """Have the next commit close the rejects that meet a condition, since their rows have come again or gone."""
        self._rejects.close_mended(condition)

    def _creation(self, batch: Batch) -> list[str]:
        db, table = self.run.db, self.run.table
        if self.fields is not None:
            return []
        if not batch.rows:
            return db.dialect.create_table(table, self.schema)
        return db.create_table_for(table, self.schema, batch.rows[0].columns, batch.rows[0].select)

    def append(self, batch: Batch, report: Callable[[int], R]) -> R:
        """Commit a batch with its counts and watermark. In a dry run its rows go to `preview`.

        `report` is told how many rows were appended, just before the commit, and gives the result. If it raises,
        nothing is written.
        """
        run, db, into = self.run, self.run.db, self.run.table
        if run.options.dry_run:
            into = db.empty_work("preview", self.schema)
            self.preview = Preview(into, self.schema, batch.loads, replaces=self.fields is None)
        beside = self._indexes + self._rejects.script() + batch.beside
        with transaction([run], [*self._creation(batch), *self._ddl, *beside.ddl]):
            appended = 0
            for number, rows in enumerate(batch.rows, 1):
                appended += db.execute(db.dialect.insert(into, rows.columns, rows.select))
                run.log.info(
                    "%s: %d rows %s, part %d of %d",
                    run.key,
                    appended,
                    "would be loaded" if run.options.dry_run else "loaded",
                    number,
                    len(batch.rows),
                )
            run.write(beside.statements)
            result = self._rejects.report(report(appended))
            loaded = bool(appended or result.loaded_files)
            count = self._count.after(appended, 0)
            return run.record(
                replace(
                    result,
                    status="SUCCESS" if loaded else "NO_NEW_DATA",
                    loaded_rows=appended,
                    warnings=(*self._warnings, *result.warnings),
                    columns={name: str(type) for name, type in self.schema.items()},
                    added_columns=tuple(self._added) if len(self._added) < len(self.columns) else (),
                ),
                row_count=count.rows,
                changed=loaded,
                written_at=batch.written_at if loaded else self._newest,
                details=[
                    batch.details,
                    RejectDetails(open_rejects=result.open_rejects),
                    CountDetails(counts={"": count}),
                ],
                window=(result.window_from, result.window_to),
                error=batch.error,
                last=batch.last,
                partial=run.options.mode == "backfill" and bool(result.chunks),
            )


def total(results: Sequence[R]) -> R:
    """The results of a run's batches as one."""
    loaded = sum(result.loaded_rows for result in results)
    return replace(
        results[-1],
        status="SUCCESS" if loaded else results[-1].status,
        loaded_rows=loaded,
        rejected_rows=sum(result.rejected_rows for result in results),
        dismissed_rejects=results[0].dismissed_rejects,
        window_from=results[0].window_from,
        warnings=tuple(dict.fromkeys(warning for result in results for warning in result.warnings)),
        added_columns=tuple(name for result in results for name in result.added_columns),
    )
