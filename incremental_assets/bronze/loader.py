"""The loader: the only writer of Bronze. It commits a source's batch, with its checkpoint, in one transaction.

For each table of a batch it uploads the rows and the rejects, and plans the new columns. Then one transaction appends
to all the tables, and last records their counts and the checkpoint.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from incremental_assets.bronze import staging
from incremental_assets.bronze.batch import ArrowRows, Batch, Observation, Rows, SelectRows, TableBatch
from incremental_assets.bronze.erasures import Matching
from incremental_assets.bronze.rejects import CONTENT, REJECTS, RejectDetails, Rejects
from incremental_assets.bronze.retyping import Retyped
from incremental_assets.bronze.table import AUDIT_COLUMNS, BronzeTable, Preview
from incremental_assets.core import names
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.core.types import Schema
from incremental_assets.core.wording import count
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.sql.script import Script
from incremental_assets.state.counts import CountDetails
from incremental_assets.state.notices import Notices
from incremental_assets.state.protocol import blaming, transaction
from incremental_assets.state.run import Run


@dataclass(frozen=True, kw_only=True)
class _Append:
    """One table's part of a batch, staged and ready for the transaction."""

    run: Run
    table: BronzeTable
    given: TableBatch
    schema: Schema  # of the table, once it has been altered
    ddl: Sequence[str]
    into: Table  # the table, or a dry run's preview of it
    rows: Sequence[SelectRows]
    rejects: Rejects
    changes_rejects: bool
    after_rows: Script  # the indexes, the rejects, the manifest and the source's own tables


class Loader:
    """Writes the tables of some runs, which hold their claims. It serves one attempt."""

    def __init__(self, runs: Sequence[Run], matching: Matching | None = None) -> None:
        self._matching = matching
        self.runs = {run.key: run for run in runs}
        self.previews: dict[TableKey, Preview] = {}  # what a dry run would have appended
        self._tables: dict[TableKey, BronzeTable] = {}

    def table(self, key: TableKey) -> BronzeTable:
        """Return one of the tables, as the last commit left it."""
        if key not in self._tables:
            self._tables[key] = BronzeTable(self.runs[key], self._matching)
        return self._tables[key]

    def commit(self, batch: Batch) -> None:
        """Write a batch: all of it, or none. A dry run writes its rows to `previews`."""
        given = list(batch.tables)
        if batch.last:  # which ends every table's run
            named = {table.key for table in given}
            given += [self._nothing_new(key) for key in self.runs if key not in named]
        runs = [self.runs[table.key] for table in given]
        appends = []
        for table in given:
            if isinstance(table, TableBatch):
                with blaming(self.runs[table.key]):
                    appends.append(self._stage(table))

        with transaction(runs, {append.run: append.ddl for append in appends}):
            results = []
            for append in appends:
                with blaming(append.run):
                    results.append(_write(append, batch))
            for append, result in zip(appends, results, strict=True):
                _record(append, result, batch)
            for table in given:
                if isinstance(table, Observation):
                    window = (table.result.window_from, table.result.window_to)
                    self.runs[table.key].record(table.result, row_count=table.row_count, window=window, last=batch.last)

        for table in given:
            self._tables.pop(table.key, None)
        if not batch.last and not runs[0].options.dry_run:
            runs[0].db.drop_work()
            for unwritten in self._tables.values():
                unwritten.forget_work()

    def _nothing_new(self, key: TableKey) -> TableBatch:
        table = self.table(key)
        result = BronzeResult(status="", watermark=table.state.watermark)
        return TableBatch(key=key, result=result, written_at=table.write_time(), notices=table.notices)

    def _stage(self, given: TableBatch) -> _Append:
        """Do all that must come before the transaction, and write nothing that lasts."""
        run = self.runs[given.key]
        db = run.db
        table = self.table(given.key)
        given = _protected(given, table)
        fields = table.fields or {}
        misfits = table.misfits(given.schema)
        retyped = table.retyped(given.schema)
        added = {name: column_type for name, column_type in given.schema.items() if name not in fields}
        schema = {name: field.type for name, field in fields.items()} | misfits | added | AUDIT_COLUMNS
        if retyped:
            schema |= retyped.schema

        rows = [part for part in given.rows if isinstance(part, SelectRows)]
        outside = [part for part in _stamped(given.rows, run.batch_id) if isinstance(part, ArrowRows)]
        once = table.protection.reads_json(given.schema)  # which is slow, and may stop the run
        emptied = Script()
        for uploaded in staging.stage(db, "rows", given.schema | AUDIT_COLUMNS, rows=outside, once=once):
            admitted = table.admitted(uploaded.select)
            rows.append(replace(uploaded, select=admitted.select))
            emptied += Script(statements=admitted.statements)
            given = replace(given, result=replace(given.result, erased_rows=admitted.erased_rows))
        rejected = staging.stage(db, "malformed", REJECTS, rows=_stamped(given.rejects, run.batch_id))

        if table.fields is None:
            definition, indexes = _creation(run, schema, rows, indexed=given.indexed)
        elif retyped:
            definition = _replacement(run, schema, retyped, indexed=given.indexed)
            indexes = Script()
        else:
            definition = db.dialect.widen(run.table, fields, misfits) if misfits else []
            definition += ddl.conform(db.dialect, run.table, fields, schema=added)
            indexes = Script()
        rejects = Rejects(run)
        with_table = table.fields is None and given.expects_rejects
        for_rejects = rejects.script(rejected, repaired=given.repaired_rejects, create=with_table)
        manifest = Script(statements=table.manifest.statements(given.new_entries, given.amended_entries))
        after_rows = indexes + for_rejects + manifest + emptied + given.companions
        return _Append(
            run=run,
            table=table,
            given=given,
            schema=schema,
            ddl=[*definition, *after_rows.ddl],
            into=self._preview(table, given, schema) if run.options.dry_run else run.table,
            rows=rows,
            rejects=rejects,
            changes_rejects=bool(for_rejects.statements),
            after_rows=after_rows,
        )

    def _preview(self, table: BronzeTable, given: TableBatch, schema: Schema) -> Table:
        """Return the work table for a dry run's rows, which has those of its earlier batches."""
        db = self.runs[given.key].db
        entries = [*given.amended_entries, *given.new_entries]
        earlier = self.previews.get(given.key)
        if earlier and not (given.schema or entries):
            return earlier.table
        if earlier:
            schema = earlier.schema | schema
            entries = [*earlier.loads, *entries]
        work = db.empty_work("preview", schema)
        if earlier:
            db.execute(db.dialect.insert(work, earlier.schema, f"SELECT * FROM {earlier.table}"))
        replaces = table.fields is None
        retyped = table.retyped(given.schema)
        if retyped:
            replaces = True
            if not earlier:
                db.execute(db.dialect.insert(work, schema, retyped.select(db.dialect, schema)))
        self.previews[given.key] = Preview(work, schema, delivered=given.schema, loads=entries, replaces=replaces)
        return work


def _protected(given: TableBatch, table: BronzeTable) -> TableBatch:
    """Return a table's batch as `protect` has it. No field can be told in a malformed row, so it may lose its text."""
    rejects = list(given.rejects)
    has_lines = any(isinstance(part, ArrowRows) for part in rejects)
    if has_lines and (table.protection.declared or table.erasures.any):
        rejects = [_without_text(part) if isinstance(part, ArrowRows) else part for part in rejects]
    rows = table.protection.rows(given.rows, given.schema)
    return replace(given, schema=table.protection.schema(given.schema), rows=rows, rejects=rejects)


def _without_text(rejects: ArrowRows) -> ArrowRows:
    return replace(rejects, batches=lambda: (batch.drop_columns(CONTENT) for batch in rejects.batches()))


def _stamped(rows: Sequence[Rows], batch_id: str) -> list[Rows]:
    """Give the batch's id to the rows that are to be uploaded. A SELECT has it already."""
    return [
        replace(part, constants={**part.constants, names.BATCH: batch_id}) if isinstance(part, ArrowRows) else part
        for part in rows
    ]


def _creation(
    run: Run, schema: Schema, rows: Sequence[SelectRows], *, indexed: Sequence[str]
) -> tuple[list[str], Script]:
    """Return the DDL of a new table, and its indexes."""
    db = run.db
    if rows:
        definition = db.create_table_for(run.table, schema, columns=rows[0].columns, select=rows[0].select)
    else:
        definition = db.dialect.create_table(run.table, schema)
    return definition, db.indexing(_indexes(run, indexed))


def _replacement(run: Run, schema: Schema, retyped: Retyped, *, indexed: Sequence[str]) -> list[str]:
    """Return the DDL that gives a table its `retyped` rows, at one stroke."""
    dialect = run.db.dialect
    return [
        *dialect.drop_index(run.table, "key"),
        *dialect.drop_index(run.table, "watermark"),
        *run.db.replace_table(run.table, schema, retyped.select(dialect, schema)),
        *_indexes(run, indexed),
    ]


def _indexes(run: Run, indexed: Sequence[str]) -> list[str]:
    dialect = run.db.dialect
    by_key = dialect.create_index(run.table, "key", indexed) if indexed else []
    return [*by_key, *dialect.create_index(run.table, "watermark", [names.UPDATED])]


def _write(append: _Append, batch: Batch) -> BronzeResult:
    """Append one table's rows inside the transaction, and return its result."""
    run = append.run
    table = append.table
    given = append.given
    appended = sum(
        run.db.execute(run.db.dialect.insert(append.into, rows.columns, rows.select)) for rows in append.rows
    )
    run.write(append.after_rows.statements)
    if append.rows:
        text = f"{count(appended, 'row')} {'would be loaded' if run.options.dry_run else 'loaded'}"
        if batch.title:
            text = f"{batch.title}: {text}"
        run.report_progress(text, done=batch.number, total=batch.total)

    added = [name for name in append.schema if name not in table.columns and not name.startswith(names.AUDIT)]
    result = replace(
        given.result,
        status="SUCCESS" if appended or given.result.loaded_files else "NO_NEW_DATA",
        loaded_rows=appended,
        warnings=tuple(dict.fromkeys([*table.warnings, *given.result.warnings, *given.notices.messages])),
        columns={name: str(column_type) for name, column_type in append.schema.items()},
        added_columns=tuple(added) if table.columns else (),  # a table's first columns are no news
    )
    return append.rejects.report(result, changed=append.changes_rejects)


def _record(append: _Append, result: BronzeResult, batch: Batch) -> None:
    """Store one table's counts, watermark and checkpoint."""
    given = append.given
    loaded = result.status == "SUCCESS"
    size = append.table.size.after(result.loaded_rows, 0)
    # A dry run has not stored the rows of its earlier batches.
    unstored = sum(earlier.loaded_rows for earlier in _loads(append.run.results) if earlier.dry_run)
    append.run.record(
        result,
        row_count=size.rows + unstored,
        changed=loaded,
        written_at=given.written_at if loaded else append.table.newest,
        details=[
            batch.checkpoint,
            given.details,
            append.table.gaining(result.added_columns),
            append.table.protection.details(append.schema),
            append.table.erasures.details,
            Notices(notices=given.notices.notices),
            RejectDetails(open_rejects=result.open_rejects),
            CountDetails(counts={"": size}),
        ],
        window=(result.window_from, result.window_to),
        error=given.error,
        last=batch.last,
        partial=batch.partial,
    )


def _loads(results: Sequence[Result]) -> list[BronzeResult]:
    return [result for result in results if isinstance(result, BronzeResult)]


def total(commits: Sequence[Result]) -> BronzeResult:
    """Return the results of a run's batches as one."""
    results = _loads(commits)
    last = results[-1]
    loaded = sum(result.loaded_rows for result in results)
    return replace(
        last,
        status="SUCCESS" if loaded else last.status,
        loaded_rows=loaded,
        loaded_files=sum(result.loaded_files for result in results),
        erased_rows=sum(result.erased_rows for result in results),
        rejected_rows=sum(result.rejected_rows for result in results),
        dismissed_rejects=results[0].dismissed_rejects,
        window_from=results[0].window_from,
        warnings=tuple(dict.fromkeys(warning for result in results for warning in result.warnings)),
        added_columns=tuple(dict.fromkeys(name for result in results for name in result.added_columns)),
    )


def idle_result(run: Run, fields: Fields) -> BronzeResult:
    """Return the result of a load that finds nothing, from the state and the `fields` that the table has."""
    schema = {name: field.type for name, field in fields.items()} | AUDIT_COLUMNS
    result = BronzeResult(
        status="NO_NEW_DATA",
        watermark=run.state.watermark,
        warnings=run.state.load(Notices).messages,
        columns={name: str(column_type) for name, column_type in schema.items()},
    )
    return Rejects(run).report(result)
