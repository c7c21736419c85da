"""Comparing a source with its Bronze, which finds what no window can: NULL cursors, silent updates, deletes."""

from dataclasses import replace
from typing import Any

from incremental_assets.bronze.table import Batch
from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError
from incremental_assets.core.results import ReconcileResult
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.database import memory, purges
from incremental_assets.sources.database.doubts import Doubts
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.versions import RANK, Versions
from incremental_assets.sources.needs import Needs
from incremental_assets.sql.expressions import same_key
from incremental_assets.state.run import Run

SAMPLES = 10
FINDING, PENDING, WANTED = "audit__finding", "audit__pending", "audit__wanted"


def compare(run: Run, extract: Extract, needs: Needs) -> Loaded:
    """Compare by key and by values, in the warehouse. With `repair`, append the corrections to Bronze."""
    db, d, q, settings = run.db, run.db.dialect, run.db.dialect.quote, extract.settings
    repair = settings.reconcile.repair if run.options.repair is None else run.options.repair
    versions, cursors, key = Versions(run, extract, needs), extract.cursors, extract.key
    if versions.bronze.fields is None:
        raise DeclarationError(f"{run.table.label} has not been loaded yet. Run incremental_load first.")
    captured_at, written_at = memory.capture_time(extract, run.state), run.write_time()
    doubts = Doubts.find(extract, run.state, versions.known, thorough=True)
    # No run will take the rows of a cursor that moves, so none of them is left to one.
    awaited = replace(
        cursors, fields=[f for n, f in zip(settings.cursor, cursors.fields, strict=True) if n not in doubts.moving]
    )
    flags = {
        PENDING: awaited.within(run.state.watermark, captured_at + settings.overlap, floor=False) or "1 = 0",
        WANTED: f"{cursors.within(extract.start, None)} OR ({cursors.all_null()})",
    }
    staged = extract.stage("1 = 1", flags)
    forgotten, warnings = purges.forgotten_keys(run, extract, versions.bronze.fields)
    selects = [f"SELECT DISTINCT {d.listed([*key, RANK])} FROM ({versions.newest()}) n"]
    selects += [f"SELECT f.*, 0 FROM ({select}) f" for select in forgotten]
    live = db.work("live", " UNION ".join(selects))
    finding = (
        f"CASE WHEN u.{q(PENDING)} = 1 THEN 'pending' WHEN l.{q(RANK)} = 1 THEN 'different' "
        f"WHEN u.{q(WANTED)} = 1 THEN 'missing' END"
    )
    differing = db.work(
        "differing",
        f"SELECT u.*, {finding} AS {q(FINDING)} FROM ({versions.unseen(staged)}) u "
        f"LEFT JOIN {live} l ON {same_key(d, key, 'u', 'l')}",
    )
    keyed = " AND ".join(f"l.{q(name)} IS NOT NULL" for name in key)
    vanished = db.work(
        "vanished",
        f"SELECT l.* FROM {live} l LEFT JOIN {staged} s ON {same_key(d, key, 'l', 's')} "
        f"WHERE s.{q(WANTED)} IS NULL AND {keyed}",
    )
    found = {name: f"{differing} WHERE {q(FINDING)} = '{name}'" for name in ("missing", "different", "pending")}
    found["vanished"] = str(vanished)
    counts = {name: db.count(relation) for name, relation in found.items()}

    deletes = repair and settings.reconcile.deletes and counts["vanished"]
    if deletes and not run.options.confirm and deletes > settings.reconcile.max_delete_ratio * (keys := db.count(live)):
        raise ConfirmationNeeded(
            f"{deletes} of {keys} keys are gone from the source, which is past `reconcile.max_delete_ratio`. "
            "Nothing was written. If the source is whole, run again with `confirm: true`."
        )
    repairs = []
    if repair:
        wrong = f"SELECT * FROM {differing} WHERE {q(FINDING)} IN ('missing', 'different')"
        repairs.append(versions.rows(wrong, captured_at, written_at))
    if deletes:
        repairs.append(versions.rows(f"SELECT * FROM {vanished}", captured_at, written_at, deletes=True))

    def samples(relation: str) -> list[dict[str, Any]]:
        rows = db.rows(d.limit(f"SELECT {d.listed(key)} FROM {relation} ORDER BY {d.listed(key)}", SAMPLES))
        return [{n: extract.schema[n].python(value) for n, value in zip(key, row, strict=True)} for row in rows]

    shown = [name for name in found if counts[name] and name != "pending" and run.session.declaration.samples]
    wrong_keys = counts["missing"] + counts["different"]
    if repair or not wrong_keys:
        doubts = doubts.caught_up()
    if deletes or not counts["vanished"]:
        doubts = replace(doubts, respelled=False)
    result = ReconcileResult(
        status="",
        watermark=run.state.watermark,
        source_rows=db.count(staged),
        missing_keys=counts["missing"],
        different_keys=counts["different"],
        vanished_keys=counts["vanished"],
        pending_keys=counts["pending"],
        sample_keys={name: samples(found[name]) for name in shown},
        warnings=(*versions.warnings, *warnings, *doubts.warnings()),
    )
    return Loaded(
        versions.bronze.append(
            Batch(repairs, written_at, details=doubts.details(extract, captured_at)),
            lambda repaired: replace(result, unrepaired_keys=wrong_keys + counts["vanished"] - repaired),
        )
    )
