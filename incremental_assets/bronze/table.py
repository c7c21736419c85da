"""A Bronze table of ours, as one run appends to it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from incremental_assets.core import names
from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Schema
from incremental_assets.declaration import Silver
from incremental_assets.engines import Table
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run

AUDIT_COLUMNS: Schema = {
    names.INGESTED: TIMESTAMP,
    names.UPDATED: TIMESTAMP,
    names.BATCH: TEXT,
    names.SOURCE_FILE: TEXT,
    names.ROW_NUMBER: BIGINT,
}


@dataclass
class Preview:
    """The rows that a dry run would have appended, for Silver's dry run to read."""

    table: Table
    schema: Schema
    files: list[dict[str, Any]] = field(default_factory=list)  # as they would stand in loaded_files


@dataclass(frozen=True)
class Need:
    """A column without which a Silver table would blank values."""

    silver: str
    spellings: Sequence[str]
    optional: bool = False
    for_deletes: bool = False  # needed even by rows that only delete


class Target:
    """The table, with the DDL that its next rows need. In a dry run they go to a work table."""

    def __init__(self, run: Run) -> None:
        self.run, self.fields = run, run.db.find(run.table)
        if self.fields is None:
            # Snowflake and Oracle say the same of a table that is only hidden, which must not be loaded twice.
            if run.state.watermark and not run.options.confirm:
                raise ConfirmationNeeded(
                    f"{run.table.label} has been loaded before, but is gone or hidden from this user. Restore the "
                    "table or its grant, or run with `confirm: true` to load what the source still has."
                )
            run.start_over()
        elif not AUDIT_COLUMNS.keys() <= self.fields.keys():
            raise DeclarationError(
                f"{run.table.label} exists, and is not a Bronze table of ours. "
                "Set another `target_table`, or declare it as `external`."
            )
        self.schema: Schema = {name: field.type for name, field in (self.fields or {}).items()}
        self.table, self.ddl, self.added = run.table, list[str](), list[str]()

    @property
    def columns(self) -> list[str]:
        """The delivered columns."""
        return [name for name in self.schema if not name.startswith(names.AUDIT)]

    def prepare(self, schema: Schema, key: Sequence[str] = ()) -> None:
        """Plan for rows of `schema`. `key` is indexed when the table is made."""
        run, d, fields = self.run, self.run.db.dialect, self.fields or {}
        changed = {n: type for n, type in schema.items() if n in fields and not layout.fits(d, fields[n], type)}
        as_text = {n: type for n, type in changed.items() if type.kind == "text" and fields[n].type.exact}
        for name, type in changed.items():
            if name not in as_text and not layout.can_widen(d, fields[name], type):
                raise DeclarationError(
                    f"Column {name} is {type} in the source and {fields[name].type} in {run.table.label}. "
                    "Cast it back in `query`, or load it there under a new name."
                )
        added = {name: type for name, type in schema.items() if name not in fields}
        self.added = [name for name in added if not name.startswith(names.AUDIT)]
        self.schema = {n: field.type for n, field in fields.items()} | changed | added | AUDIT_COLUMNS
        if self.fields is None:
            self.ddl = layout.conform(run.db, run.table, None, self.schema, key)
            self.ddl += d.create_index(run.table, "watermark", [names.UPDATED])
            if not run.options.dry_run:
                run.db.ensure_schema(run.table)
        else:
            self.ddl = (d.widen(run.table, fields, changed) if changed else []) + layout.conform(
                run.db, run.table, fields, added
            )
        if run.options.dry_run:
            self.table = run.db.empty_work("preview", self.schema)
            run.session.previews[run.table] = Preview(self.table, self.schema)

    def record(self, result: BronzeResult, stamp: datetime, **others: Any) -> BronzeResult:
        """Record a load, as the last act of its transaction."""
        run = self.run
        loaded = bool(result.loaded_rows or result.loaded_files)
        recount = loaded and run.db.cheap_count and not run.options.dry_run  # it notices a purge
        result = replace(
            result,
            status="SUCCESS" if loaded else "NO_NEW_DATA",
            row_count=run.db.count(run.table) if recount else 0,
            columns={name: str(type) for name, type in self.schema.items()},
            added_columns=tuple(self.added) if len(self.added) < len(self.columns) else (),
            sql=tuple(self.ddl) if run.options.dry_run else (),
        )
        return run.record(
            result,
            added_rows=result.loaded_rows,
            changed=loaded,
            written_at=stamp if loaded else None,
            window=(result.window_from, result.window_to),
            **others,
        )


def needs(readers: Mapping[str, Silver], known: Collection[str], dialect: str) -> Iterator[Need]:
    """What the Silver tables that read a Bronze need of a delivery. `known` are Bronze's columns so far."""
    for table, silver in readers.items():
        if silver.sql:
            from incremental_assets.declaration import queries

            optional = {name for name, column in silver.columns.items() if column.optional}
            used = queries.used_columns(silver.sql, dialect, known)
            yield from (Need(table, [name], name in optional, name in silver.key) for name in used)
            continue
        telling = (*silver.key, *silver.order_by)
        for name, column in silver.columns.items():
            yield Need(table, column.source_column or [name], column.optional, name in telling)
        if not silver.columns:
            yield from (Need(table, [name], False, name in telling) for name in dict.fromkeys([*telling, *known]))
        if silver.deleted_when:
            yield Need(table, [silver.deleted_when.column], silver.deleted_when.optional, True)


def unmet(wanted: Sequence[Need], columns: Collection[str]) -> list[Need]:
    """The needs that a delivery with these columns does not meet."""
    return [n for n in wanted if not n.optional and not any(names.find(name, columns) for name in n.spellings)]


def explain(lacking: Sequence[Need], columns: Collection[str]) -> str:
    """Why a delivery is refused, and what to do about it."""
    wanted = ", ".join(dict.fromkeys(" or ".join(need.spellings) for need in lacking))
    return (
        f"it lacks {wanted}, which silver/{lacking[0].silver} needs (it has {', '.join(columns)}). In that table's "
        "`columns`, add a new name to `source_column`, or mark the column `optional: true`."
    )
