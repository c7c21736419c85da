"""Comparing a table with its source, which finds what no cursor can: NULL cursors, silent updates, deletes.

A load ends with a comparison whenever `causes` says that one is due. The job `reconcile` is a comparison alone.
"""

from contextlib import closing
from dataclasses import replace
from datetime import datetime
from typing import Any

from incremental_assets.bronze.batch import Batch, TableBatch
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError, IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import ReconcileResult
from incremental_assets.core.types import INTEGER
from incremental_assets.core.wording import count
from incremental_assets.engines.change_log import Sent
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database import causes
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.invalid_rows import reject_changes
from incremental_assets.sources.database.state import DatabaseDetails, checkpoint
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sources.database.table_diff import ROWS, TableDiff, commit_and_hold, read_diff
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, readable, same_key
from incremental_assets.sql.script import Script

_SAMPLES = 10
_FINDING = "audit__finding"
_PENDING = "audit__pending"  # the next run will take the row anyway
_WANTED = "audit__wanted"  # `start` lets the row in


def load(context: ReadContext, key: TableKey, strategy: Strategy) -> Batches:
    """Yield a cursor's batches, and then a comparison's if one is due. Each has the result of a load."""
    table = context.table(key)
    # A first load reads the whole source, and a backfill only its range. But a new type can blank values outside that.
    is_backfill = context.options.mode == "backfill" and not table.retyped(strategy.extract.schema)
    may_compare = table.fields is not None and not is_backfill
    reason = None
    with closing(strategy.read(context, key)) as batches:
        for batch in batches:
            if batch.last and may_compare:
                reason = _why_due(context, key, strategy, batch=batch)
            if not reason:
                yield batch
            elif not context.options.dry_run:  # which commits nothing, so the comparison finds these rows too
                yield replace(batch, last=False)
    if not reason:
        return

    loaded = batch.tables[0].result
    assert isinstance(batch.checkpoint, DatabaseDetails)
    # A transaction that this load could not see may still be open. But inside a warehouse that sleeps, its commit
    # moves the table's change token, so nothing need wake the warehouse to look for it.
    has_token = not strategy.extract.remote and context.db.settings.bills_for_uptime
    blind = None if has_token else batch.checkpoint.blind
    with closing(_compare(context, key, strategy, repair=True, pending="1 = 0")) as batches:
        for batch in batches:
            (given,) = batch.tables
            found = given.result
            result = replace(
                loaded,
                rejected_rows=found.rejected_rows,
                erased_rows=found.erased_rows,
                compared_at=found.compared_at,
                differences=found.differences,
            )
            assert batch.checkpoint
            details = batch.checkpoint.model_copy(update={"blind": blind})
            yield Batch([replace(given, result=result)], details, last=batch.last, title=f"compared, since {reason}")


def _why_due(context: ReadContext, key: TableKey, strategy: Strategy, *, batch: Batch) -> str | None:
    """Return why a comparison must follow the last batch of a load, if one must."""
    assert batch.checkpoint
    state = context.state(key)
    details = DatabaseDetails.model_validate_json(batch.checkpoint.over(state.details))
    return causes.why_due(strategy.extract.settings, details, now=context.now(), rows=state.row_count)


def compare(context: ReadContext, key: TableKey, strategy: Strategy) -> Batches:
    """Yield the job's batch, which names the keys that differ. With `repair`, it has the corrections as its rows."""
    extract = strategy.extract
    repair = extract.settings.reconcile.repair if context.options.repair is None else context.options.repair
    table = context.table(key)
    if table.fields is None:
        raise DeclarationError(f"{table.name.label} has not been loaded yet. Run incremental_load first.")
    causes.check_same_database(extract, table)
    pending = "1 = 0"  # without a key, a changed row's delete must come together with its insert
    if extract.own_key:
        pending = strategy.pending_rows(table.state, strategy.capture_time(table.state))
    yield from _compare(context, key, strategy, repair=repair, pending=pending)


def _compare(context: ReadContext, key: TableKey, strategy: Strategy, *, repair: bool, pending: str) -> Batches:
    """Yield a comparison's batch, without the rows that meet the condition `pending`.

    If its deletes are held, the other corrections are committed first.
    """
    extract = strategy.extract
    table = context.table(key)
    versions = Versions(extract, table, context.needs[key])
    strategy.check_cursors()
    captured_at = strategy.capture_time(table.state)
    flags = {_PENDING: Sent(flag(pending), INTEGER), _WANTED: Sent(flag(strategy.wanted_rows()), INTEGER)}
    diff = read_diff(context, extract, versions, flags=flags)
    assert diff
    judged = _judge(diff)
    found = _findings(diff, judged)
    if repair:
        yield from _repair(diff, judged, found, captured_at=captured_at)
        return

    # Bronze and what is known of the source's columns stay as they are, so the next load still has its cause.
    written_at = table.write_time()
    checksums = Script() if versions.changes_types else diff.cache_script(None, written_at)
    given = TableBatch(key=key, result=found, written_at=written_at, companions=checksums)
    details = DatabaseDetails(source_rows=found.source_rows, fingerprint=None)
    yield from commit_and_hold(Batch([given], details), diff.untraceable)


def _findings(diff: TableDiff, judged: Table) -> ReconcileResult:
    """Return the result of a comparison that repairs nothing."""
    db = diff.extract.db
    state = diff.versions.table.state
    keys = {name: f"{judged} WHERE {db.dialect.quote(_FINDING)} = '{name}'" for name in ("missing", "different")}
    keys["vanished"] = str(diff.vanished)
    counts = {name: db.count(relation) for name, relation in keys.items()}
    invalid_keys = db.count(f"({diff.staged.invalid}) u") if diff.staged.invalid else 0
    return ReconcileResult(
        status="",
        watermark=state.watermark,
        compared_at=state.load(DatabaseDetails).compared_at,
        source_rows=diff.total.rows,
        erased_rows=diff.staged.erased_rows,
        missing_keys=counts["missing"],
        different_keys=counts["different"] + invalid_keys,
        vanished_keys=counts["vanished"],
        pending_keys=db.count(f"{judged} WHERE {db.dialect.quote(_FINDING)} = 'pending'"),
        unrepaired_keys=sum(counts.values()) + invalid_keys,
        differences=_differences(
            diff.extract,
            missing=counts["missing"],
            different=counts["different"],
            gone=counts["vanished"],
            rejected=invalid_keys,
        ),
        sample_keys={name: _sample_keys(diff.extract, keys[name]) for name in keys if counts[name]},
    )


def _differences(extract: Extract, **counts: int) -> dict[str, int]:
    """Return the keys that are left unrepaired, by finding. Those that `deletes: false` keeps are no fault."""
    if not extract.settings.delete_key():
        del counts["gone"]
    return {finding: keys for finding, keys in counts.items() if keys}


def _repair(diff: TableDiff, judged: Table, found: ReconcileResult, *, captured_at: datetime) -> Batches:
    """Yield the batch that appends the rows which Bronze lacks, and a delete for each key that is gone."""
    context = diff.context
    extract = diff.extract
    versions = diff.versions
    table = versions.table
    written_at = table.write_time()
    corrections = f"SELECT * FROM {judged} WHERE {extract.db.dialect.quote(_FINDING)} IN ('missing', 'different')"
    rows = [versions.rows(corrections, captured_at, written_at)]
    unrepaired = context.db.count(f"({diff.staged.invalid}) u") if diff.staged.invalid else 0
    undeleted = found.vanished_keys
    hold: IncrementalError | None = diff.untraceable
    if undeleted and extract.settings.delete_key():
        try:
            _check_deletes_are_meant(context, extract, table, gone=undeleted)
            rows += diff.deletes(captured_at, written_at, max_ratio=extract.settings.reconcile.max_delete_ratio)
            undeleted = 0
        except ConfirmationNeeded as stop:
            hold = stop

    now = context.now()
    rejects = reject_changes(extract, table, diff.staged, written_at=written_at, complete=True)
    given = TableBatch(
        key=table.key,
        result=replace(
            found,
            compared_at=now,
            rejected_rows=rejects.added_rows,
            unrepaired_keys=unrepaired + undeleted,
            differences=_differences(extract, gone=undeleted, rejected=unrepaired),
        ),
        written_at=written_at,
        schema=versions.schema,
        indexed=extract.key,
        rows=rows,
        rejects=rejects.added,
        repaired_rejects=rejects.repaired,
        companions=diff.cache_script(corrections, written_at),
    )
    details = checkpoint(
        extract,
        captured_at,
        source_rows=found.source_rows,
        has_invalid_rows=diff.staged.invalid is not None,
        cleared_columns=versions.lost_columns,
        compared_at=now,
        comparison_cause=causes.HELD if hold else None,
        asks_before_deleting=bool(hold) and table.state.load(DatabaseDetails).asks_before_deleting,
    )
    if context.options.mode == "reconcile":  # a load has just stored the one that holds
        details = details.model_copy(update={"fingerprint": None})
    yield from commit_and_hold(Batch([given], details), hold)


def _check_deletes_are_meant(context: ReadContext, extract: Extract, table: BronzeTable, *, gone: int) -> None:
    """Stop where deleting is the default, and may not be what the user wants.

    These stops are about the setting and have no size, since a busy source would outgrow each confirmation.
    """
    if not extract.settings.cursor:
        return
    found = f"{count(gone, 'key is', 'keys are')} in {table.name.label}, but gone from the source"
    remedy = "Nothing was deleted. To keep such rows, set `reconcile: {deletes: false}`. To delete them,"
    if table.state.load(DatabaseDetails).asks_before_deleting:
        table.stop(
            "first deletes",
            f"{found}, and this is its first comparison that would delete any. {remedy} now and from now on, run with "
            "`confirm: true`.",
        )
    if "deletes" in extract.settings.reconcile.model_fields_set:
        return
    for name, silver in context.session.declaration.readers(table.key.name).items():
        if not (silver.sql or silver.is_keyed_by(extract.own_key)):
            table.stop(
                f"shared keys: {name}",
                f"{found}. silver/{name} has another key, so deleting them there could remove rows "
                f"that still exist. {remedy} set `deletes: true` there, or run with `confirm: true` for this once.",
            )


def _judge(diff: TableDiff) -> Table:
    """Return a work table of the rows that Bronze lacks, each with its finding. One before `start` has none."""
    db = diff.extract.db
    quote = db.dialect.quote
    finding = (
        f"CASE WHEN u.{quote(_PENDING)} = 1 THEN 'pending' WHEN e.{quote(ROWS)} > 0 THEN 'different' "
        f"WHEN u.{quote(_WANTED)} = 1 THEN 'missing' END"
    )
    return db.work(
        "judged",
        f"SELECT u.*, {finding} AS {quote(_FINDING)} FROM {diff.differing} u "
        f"LEFT JOIN {diff.expected} e ON {same_key(db.dialect, diff.extract.key, left='u', right='e')}",
    )


def _sample_keys(extract: Extract, relation: str) -> list[dict[str, Any]]:
    dialect = extract.db.dialect
    key = extract.key
    values = ", ".join(readable(dialect, dialect.quote(name), extract.schema[name]) for name in key)
    rows = extract.db.rows(dialect.limit(f"SELECT {values} FROM {relation} ORDER BY {dialect.listed(key)}", _SAMPLES))
    return [{name: extract.schema[name].python(value) for name, value in zip(key, row, strict=True)} for row in rows]
