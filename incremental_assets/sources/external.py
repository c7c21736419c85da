"""Observing a Bronze table that something else appends to."""

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import TIMESTAMP, TIMESTAMPTZ
from incremental_assets.declaration import External
from incremental_assets.engines import Dialect, Engine, Field, Table
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run


def describe(db: Engine, table: Table, settings: External) -> dict[str, Field]:
    """The table's columns, with its two audit timestamps under our names."""
    return with_timestamps(db.describe(table), settings, table.label)


def with_timestamps(fields: dict[str, Field], settings: External | None, where: str) -> dict[str, Field]:
    """`fields`, with the two audit timestamps checked and under our names."""
    fields = dict(fields)
    for setting, ours in (("ingest_timestamp", names.INGESTED), ("update_timestamp", names.UPDATED)):
        theirs = getattr(settings, setting, ours)
        found = names.find(theirs, fields) or (ours if ours in fields else None)
        if found is None:
            raise DeclarationError(
                f"{where} has no column {theirs} (it has {', '.join(fields)}). "
                + (f"Add it, or name the right one in `external.{setting}`." if settings else "Select it.")
            )
        if fields[found].type.kind not in ("timestamp", "timestamptz", "date"):
            raise DeclarationError(
                f"{where}: {theirs} is {fields[found].type}. Make it a timestamp, in a view if need be."
            )
        fields[ours] = fields[found]
    theirs = (
        {names.fold(name) for name in (settings.ingest_timestamp, settings.update_timestamp)} if settings else set()
    )
    return {name: field for name, field in fields.items() if name not in theirs - {names.INGESTED, names.UPDATED}}


def in_utc(d: Dialect, field: Field, alias: str) -> str:
    """An audit column as a timestamp in UTC, to the microsecond."""
    value = d.value(field, alias)
    return d.cast(d.to_utc(value) if field.type.kind == "timestamptz" else value, TIMESTAMP)


def observe(run: Run, settings: External) -> BronzeResult:
    """Note the table's size and watermark. Rows dated in the future do not move the watermark."""
    db, d, before = run.db, run.db.dialect, run.state.watermark
    fields = describe(db, run.table, settings)
    token = db.change_token(run.table, fields)
    rows, new, newest = run.state.row_count, 0, None
    changed = token != run.state.data_version
    if changed:
        updated = in_utc(d, fields[names.UPDATED], "b")
        past = f"{updated} <= {d.literal(run.now())}"
        fresh = f"{past} AND {updated} > {d.literal(before)}" if before else past
        rows, new, newest = db.row(
            f"SELECT COUNT(*), SUM({layout.flag(fresh)}), MAX(CASE WHEN {fresh} THEN {updated} END) FROM {run.table} b"
        )
    watermark = TIMESTAMPTZ.python(newest) or before
    added = int(rows) - run.state.row_count
    result = BronzeResult(
        status="SUCCESS" if changed and rows else "NO_NEW_DATA",
        loaded_rows=max(int(new or 0), added),  # late rows show only in the count
        watermark=watermark,
        window_from=before,
        window_to=watermark,
        data_version=token,
        columns={name: str(field.type) for name, field in fields.items()},
    )
    with run.transaction():
        return run.record(result, added_rows=added, window=(before, watermark))
