"""Comparing a table with its source, which finds what no cursor can: NULL cursors, silent updates, deletes.

A load ends with a comparison whenever `causes` says that one is due. The job `reconcile` is a comparison alone.
"""

from contextlib import closing
from dataclasses import replace
from typing import Any

from incremental_assets.bronze.batch import Batch, SelectRows, TableBatch
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError, IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import ReconcileResult
from incremental_assets.core.types import INTEGER
from incremental_assets.declaration import Silver
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database import causes
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.invalid_rows import RejectChanges, reject_changes
from incremental_assets.sources.database.state import DatabaseDetails, capture_time, checkpoint
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sources.database.table_diff import ROWS, TableDiff, commit_and_hold, read_diff
from incremental_assets.sources.database.transfer import Sent
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, readable, same_key

_SAMPLES = 10
_FINDING = "audit__finding"
_PENDING = "audit__pending"  # the next run will take the row anyway
_WANTED = "audit__wanted"  # `start` lets the row in


def load(context: ReadContext, key: TableKey, strategy: Strategy) -> Batches:
    """Yield a cursor's batches, and then a comparison's if one is due. Each has the result of a load."""
    # A first load reads the whole source, and a backfill only its range.
    may_compare = context.table(key).fields is not None and context.options.mode != "backfill"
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
            result = replace(loaded, rejected_rows=given.result.rejected_rows, compared_at=given.result.compared_at)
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
    pending = strategy.pending_rows(table.state, capture_time(extract, table.state))
    yield from _compare(context, key, strategy, repair=repair, pending=pending)


def _compare(context: ReadContext, key: TableKey, strategy: Strategy, *, repair: bool, pending: str) -> Batches:
    """Yield a comparison's batch, without the rows that meet the condition `pending`.

    If its deletes are held, the other corrections are committed first.
    """
    extract = strategy.extract
    db = context.db
    table = context.table(key)
    versions = Versions(extract, table, context.needs[key])
    strategy.check_cursors()
    captured_at = capture_time(extract, table.state)
    written_at = table.write_time()

    flags = {_PENDING: Sent(flag(pending), INTEGER), _WANTED: Sent(flag(strategy.wanted_rows()), INTEGER)}
    diff = read_diff(context, extract, versions, flags=flags)
    assert diff
    judged = _judge(diff)
    finding = db.dialect.quote(_FINDING)
    keys = {name: f"{judged} WHERE {finding} = '{name}'" for name in ("missing", "different", "pending")}
    keys["vanished"] = str(diff.vanished)
    counts = {name: db.count(relation) for name, relation in keys.items()}
    invalid_keys = db.count(f"({diff.staged.invalid}) u") if diff.staged.invalid else 0

    corrections = None
    rows: list[SelectRows] = []
    rejects = RejectChanges()
    unrepaired = counts["missing"] + counts["different"] + counts["vanished"]
    hold: IncrementalError | None = diff.untraceable
    progress: dict[str, Any] = {"source_rows": diff.total.rows}
    if context.options.mode == "reconcile":  # a load has just stored the one that holds
        progress["fingerprint"] = None
    if repair:
        corrections = f"SELECT * FROM {judged} WHERE {finding} IN ('missing', 'different')"
        rows.append(versions.rows(corrections, captured_at, written_at))
        unrepaired = counts["vanished"]
        if counts["vanished"] and extract.settings.delete_key():
            try:
                _check_deletes_are_meant(context, extract, table, gone=counts["vanished"])
                rows += diff.deletes(captured_at, written_at, max_ratio=extract.settings.reconcile.max_delete_ratio)
                unrepaired = 0
            except ConfirmationNeeded as stop:
                hold = stop
        rejects = reject_changes(extract, table, diff.staged, written_at=written_at, complete=True)
        progress |= {
            "has_invalid_rows": invalid_keys > 0,
            "cleared_columns": versions.lost_columns,
            "compared_at": context.now(),
            "comparison_cause": None,
        }
        if not hold:
            progress["asks_before_deleting"] = False
    else:
        progress["comparison_cause"] = causes.find_cause(extract, versions)
    if hold:
        progress["comparison_cause"] = causes.HELD

    sampled = [name for name in keys if counts[name] and name != "pending"]
    result = ReconcileResult(
        status="",
        watermark=table.state.watermark,
        compared_at=progress.get("compared_at", table.state.load(DatabaseDetails).compared_at),
        rejected_rows=rejects.added_rows,
        source_rows=diff.total.rows,
        missing_keys=counts["missing"],
        different_keys=counts["different"] + invalid_keys,
        vanished_keys=counts["vanished"],
        pending_keys=counts["pending"],
        unrepaired_keys=unrepaired + invalid_keys,
        sample_keys={name: _sample_keys(extract, keys[name]) for name in sampled},
    )
    given = TableBatch(
        key=key,
        result=result,
        written_at=written_at,
        schema=versions.schema,
        indexed=extract.key,
        rows=rows,
        rejects=rejects.added,
        repaired_rejects=rejects.repaired,
        companions=diff.cache_script(corrections, written_at),
    )
    yield from commit_and_hold(Batch([given], checkpoint(extract, captured_at, **progress)), hold)


def _check_deletes_are_meant(context: ReadContext, extract: Extract, table: BronzeTable, *, gone: int) -> None:
    """Stop where deleting is the default, and may not be what the user wants.

    These stops are about the setting and have no size, since a busy source would outgrow each confirmation.
    """
    if not extract.settings.cursor:
        return
    found = f"{gone} keys of {table.name.label} are gone from the source"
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
        if not _has_same_key(silver, extract):
            table.stop(
                f"shared keys: {name}",
                f"{found}. silver/{name} has another key, so deleting them there could remove rows "
                f"that still exist. {remedy} set `deletes: true` there, or run with `confirm: true` for this once.",
            )


def _has_same_key(silver: Silver, extract: Extract) -> bool:
    """Return whether a Silver's key is taken from all the columns of the source's. Any `sql` is trusted."""
    if silver.sql or not silver.key:
        return True
    taken = set()
    for name in silver.key:
        column = silver.columns.get(name)
        source_names = column.source_column if column and column.source_column else (name,)
        taken |= {names.find(source, extract.schema) for source in source_names}
    return taken.issuperset(extract.key)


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
