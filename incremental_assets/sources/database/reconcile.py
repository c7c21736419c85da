"""The job `reconcile`, which finds what no cursor can: NULL cursors, silent updates, deletes."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from incremental_assets.bronze.table import Batch
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.results import ReconcileResult
from incremental_assets.core.types import INTEGER
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.database import state as memory
from incremental_assets.sources.database import unfit
from incremental_assets.sources.database.comparison import ROWS, Comparison
from incremental_assets.sources.database.doubts import Doubts
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import WindowDetails
from incremental_assets.sources.database.transfer import Columns
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sources.needs import Needs
from incremental_assets.sql.expressions import flag, readable, same_key
from incremental_assets.state.model import State
from incremental_assets.state.run import Run

SAMPLES = 10
FINDING, PENDING, WANTED = "audit__finding", "audit__pending", "audit__wanted"


def compare(run: Run, extract: Extract, needs: Needs) -> Loaded:
    """Name the keys that differ. With `repair`, append the corrections to Bronze."""
    db, d, q, settings = run.db, run.db.dialect, run.db.dialect.quote, extract.settings
    repair = settings.reconcile.repair if run.options.repair is None else run.options.repair
    versions = Versions(run, extract, needs)
    if versions.bronze.fields is None:
        raise DeclarationError(f"{run.table.label} has not been loaded yet. Run incremental_load first.")
    captured_at, written_at = memory.capture_time(extract, run.state), run.write_time()
    doubts, found = Doubts.find(extract, versions, thorough=True), Comparison(extract, versions)
    found.read(_flags(extract, run.state, doubts, captured_at))
    finding = (
        f"CASE WHEN u.{q(PENDING)} = 1 THEN 'pending' WHEN e.{q(ROWS)} > 0 THEN 'different' "
        f"WHEN u.{q(WANTED)} = 1 THEN 'missing' END"
    )
    judged = db.work(
        "judged",
        f"SELECT u.*, {finding} AS {q(FINDING)} FROM {found.differing} u "
        f"LEFT JOIN {found.expected} e ON {same_key(d, extract.key, 'u', 'e')}",
    )
    keys = {name: f"{judged} WHERE {q(FINDING)} = '{name}'" for name in ("missing", "different", "pending")}
    keys["vanished"] = str(found.vanished)
    counts = {name: db.count(relation) for name, relation in keys.items()}
    wrong_keys = counts["missing"] + counts["different"]
    unfit_keys = db.count(f"({found.staged.unfit}) u") if found.staged.unfit else 0

    wrong = f"SELECT * FROM {judged} WHERE {q(FINDING)} IN ('missing', 'different')" if repair else None
    repairs, deletes = [versions.rows(wrong, captured_at, written_at)] if wrong else [], []
    if repair and settings.delete_key():
        ratio = settings.reconcile.max_delete_ratio
        deletes = found.deletes(captured_at, written_at, ratio, "reconcile.max_delete_ratio")
    if repair or not wrong_keys:
        doubts = doubts.caught_up()
    if deletes or not counts["vanished"]:
        doubts = replace(doubts, respelled=False)
    shown = [name for name in keys if counts[name] and name != "pending" and run.session.declaration.samples]
    result = ReconcileResult(
        status="",
        watermark=run.state.watermark,
        rejected_rows=unfit.reject(versions.bronze, extract, found.staged, written_at, complete=True) if repair else 0,
        source_rows=found.total.rows,
        missing_keys=counts["missing"],
        different_keys=counts["different"] + unfit_keys,
        vanished_keys=counts["vanished"],
        pending_keys=counts["pending"],
        sample_keys={name: _samples(extract, keys[name]) for name in shown},
        warnings=(*found.warnings, *doubts.warnings()),
    )
    rejects = {"unfit": bool(unfit_keys)} if repair else {}
    details = doubts.details(extract, captured_at, source_rows=result.source_rows, fingerprint=None, **rejects)
    batch = Batch(repairs + deletes, written_at, found.remember(wrong, written_at), details=details)
    to_repair = wrong_keys + unfit_keys + counts["vanished"]
    return Loaded(versions.bronze.append(batch, lambda repaired: replace(result, unrepaired_keys=to_repair - repaired)))


def _flags(extract: Extract, state: State, doubts: Doubts, captured_at: datetime) -> Columns:
    """Whether the next run will take a row anyway, and whether `start` lets it in."""
    cursors, position = extract.cursors, state.load(WindowDetails).position
    pending, wanted = "", "1 = 1"
    if cursors.fields:
        # No run will take the rows of a cursor that moves, so none of them is left to one.
        named = zip(extract.settings.cursor, cursors.fields, strict=True)
        awaited = replace(cursors, fields=[field for name, field in named if name not in doubts.moving])
        pending = awaited.within(state.watermark, captured_at + extract.settings.overlap, floor=False)
        wanted = f"{cursors.within(extract.start, None)} OR ({cursors.all_null()})"
    elif extract.counter and position and position.top is not None:
        pending = f"{extract.counter.sql} > {position.top:f}"
    return {PENDING: (flag(pending or "1 = 0"), INTEGER), WANTED: (flag(wanted), INTEGER)}


def _samples(extract: Extract, relation: str) -> list[dict[str, Any]]:
    d, key = extract.db.dialect, {name: extract.schema[name] for name in extract.key}
    values = ", ".join(readable(d, d.quote(name), type) for name, type in key.items())
    rows = extract.db.rows(d.limit(f"SELECT {values} FROM {relation} ORDER BY {d.listed(key)}", SAMPLES))
    return [{name: type.python(value) for (name, type), value in zip(key.items(), row, strict=True)} for row in rows]
