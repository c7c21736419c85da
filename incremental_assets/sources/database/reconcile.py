"""The job `reconcile`, which finds what no cursor can: NULL cursors, silent updates, deletes."""

from typing import Any

from incremental_assets.bronze.batch import Batch, SelectRows, TableBatch
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import ReconcileResult
from incremental_assets.core.types import INTEGER
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database import notices
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.invalid_rows import RejectChanges, reject_changes
from incremental_assets.sources.database.state import capture_time, checkpoint
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sources.database.table_diff import ROWS, TableDiff, read_diff
from incremental_assets.sources.database.transfer import Sent
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, readable, same_key

_SAMPLES = 10
_FINDING = "audit__finding"
_PENDING = "audit__pending"  # the next run will take the row anyway
_WANTED = "audit__wanted"  # `start` lets the row in


def compare(context: ReadContext, key: TableKey, strategy: Strategy) -> Batches:
    """Yield a batch that names the keys which differ. With `repair`, it has the corrections as its rows."""
    extract = strategy.extract
    db = context.db
    settings = extract.settings.reconcile
    repair = settings.repair if context.options.repair is None else context.options.repair
    table = context.table(key)
    versions = Versions(extract, table, context.needs[key])
    if table.fields is None:
        raise DeclarationError(f"{table.name.label} has not been loaded yet. Run incremental_load first.")
    captured_at = capture_time(extract, table.state)
    written_at = table.write_time()
    standing = notices.find(strategy, versions, confirm=context.options.confirm, thorough=True)

    pending = strategy.pending_rows(table.state, captured_at, moving=standing.subjects(notices.MOVING))
    flags = {_PENDING: Sent(flag(pending), INTEGER), _WANTED: Sent(flag(strategy.wanted_rows()), INTEGER)}
    diff = read_diff(context, extract, versions, flags=flags)
    assert diff
    judged = _judge(diff)
    finding = db.dialect.quote(_FINDING)
    keys = {name: f"{judged} WHERE {finding} = '{name}'" for name in ("missing", "different", "pending")}
    keys["vanished"] = str(diff.vanished)
    counts = {name: db.count(relation) for name, relation in keys.items()}
    wrong_keys = counts["missing"] + counts["different"]
    invalid_keys = db.count(f"({diff.staged.invalid}) u") if diff.staged.invalid else 0

    corrections = None
    rows: list[SelectRows] = []
    rejects = RejectChanges()
    progress: dict[str, Any] = {"source_rows": diff.total.rows, "fingerprint": None}
    left_wrong = wrong_keys
    left_vanished = counts["vanished"]
    if repair:
        corrections = f"SELECT * FROM {judged} WHERE {finding} IN ('missing', 'different')"
        rows.append(versions.rows(corrections, captured_at, written_at))
        left_wrong = 0
        if extract.settings.delete_key():
            ratio = settings.max_delete_ratio
            rows += diff.deletes(captured_at, written_at, max_ratio=ratio, setting="reconcile.max_delete_ratio")
            left_vanished = 0
        rejects = reject_changes(extract, table, diff.staged, written_at=written_at, complete=True)
        progress["has_invalid_rows"] = invalid_keys > 0
    if not left_wrong:
        standing = standing.after("catch_up")
    if not left_vanished:
        standing = standing.without(notices.RESPELLED)

    sampled = [name for name in keys if counts[name] and name != "pending"]
    result = ReconcileResult(
        status="",
        watermark=table.state.watermark,
        rejected_rows=rejects.added_rows,
        source_rows=diff.total.rows,
        missing_keys=counts["missing"],
        different_keys=counts["different"] + invalid_keys,
        vanished_keys=counts["vanished"],
        pending_keys=counts["pending"],
        unrepaired_keys=left_wrong + left_vanished + invalid_keys,
        sample_keys={name: _sample_keys(extract, keys[name]) for name in sampled},
        warnings=tuple(diff.warnings),
    )
    given = TableBatch(
        key=key,
        result=result,
        written_at=written_at,
        schema=versions.schema,
        rows=rows,
        rejects=rejects.added,
        repaired_rejects=rejects.repaired,
        companions=diff.cache_script(corrections, written_at),
        notices=standing,
    )
    yield Batch([given], checkpoint(extract, captured_at, **progress))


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
        f"SELECT u.*, {finding} AS {quote(_FINDING)} FROM {diff.differing.table} u "
        f"LEFT JOIN {diff.expected.table} e ON {same_key(db.dialect, diff.extract.key, left='u', right='e')}",
    )


def _sample_keys(extract: Extract, relation: str) -> list[dict[str, Any]]:
    dialect = extract.db.dialect
    key = extract.key
    values = ", ".join(readable(dialect, dialect.quote(name), extract.schema[name]) for name in key)
    rows = extract.db.rows(dialect.limit(f"SELECT {values} FROM {relation} ORDER BY {dialect.listed(key)}", _SAMPLES))
    return [{name: extract.schema[name].python(value) for name, value in zip(key, row, strict=True)} for row in rows]
