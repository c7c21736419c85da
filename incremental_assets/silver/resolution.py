"""Making the plan of a merge: matching each declared column with the delivered ones, and choosing its cast."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import BIGINT, TEXT, Type
from incremental_assets.declaration import Column, Silver
from incremental_assets.declaration.clocks import clock_fault
from incremental_assets.declaration.silver import IDEMPOTENCY_KEY
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import (
    BRONZE,
    DECLARABLE,
    RECORD_KEY,
)
from incremental_assets.silver.inputs import Input, Upstream, align, read_type
from incremental_assets.silver.needs import reads_decimal_comma
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.unnesting import unnest
from incremental_assets.sql.casts import NO_TOTALS, UNPADDED, Cast
from incremental_assets.sql.dialect import Dialect, Field, Table

# The formats in which people pad text, and the paths that are read in them where no `format` is declared
_PADDED_FORMATS = ("csv", "xlsx")
_PADDED_PATH = ".*[.](csv|tsv|xlsx|xlsm)([.](gz|gzip|zst|zstd))?"


def resolve(
    db: Warehouse, silver: Silver, table: Table, *, bronzes: Sequence[Upstream], inputs: Sequence[Input]
) -> Plan:
    """Return the plan of a merge from its `inputs`. Raises if the declaration does not fit them."""
    if len(bronzes) > 1:
        deciding = dict.fromkeys((*silver.key, *silver.order_by), Column.model_construct(type=TEXT))
        for each in inputs:  # a column that one of them lacks must not pass for NULL
            _locate_columns(silver, silver.columns or deciding, [each])
        inputs = align(db.dialect, inputs, decimal_comma=reads_decimal_comma(silver))

    if not silver.key:
        inputs = [_with_row_numbers(db.dialect, each) for each in inputs]

    unnesting = None
    if silver.unnest:
        unnesting, unnested = unnest(db, silver, inputs[0])
        inputs = [unnested]

    first = inputs[0]
    columns = silver.columns
    if not columns:
        columns = {name: Column.model_construct(type=first.fields[name].type) for name in first.delivered_columns}
    _check_names(silver, columns, inputs)
    sources, markers = _locate_columns(silver, columns, inputs)
    for name in silver.key:
        if first.is_delivered and not sources[name] and not columns[name].optional:
            raise DeclarationError(
                f"{_no_such_column(silver, name, inputs)} It is a part of the key, so rows that only it tells apart "
                "would overwrite each other. Correct the name, or give it in `source_column`. If no delivery is to "
                "have it yet, mark it `optional: true`, and every row has its `default`."
            )

    trim = silver.trim
    trim_where = None
    if trim is None:
        trim, trim_where = _padded_rows(db.dialect, bronzes, first.fields)
    # In a file, an empty field has no value. A database tells the two apart, though Oracle could not store that.
    keeps_empty_keys = db.dialect.has_empty_text and all(each.source.traits.mirrors_a_table for each in bronzes)
    casts = {}
    for name, column in columns.items():
        source_types = {read_type(source, first.fields[source]) for source in sources[name]}
        cast = _choose_cast(silver, name, column, source_types=source_types)
        is_text_key = name in (*silver.key, *silver.replace_by) and cast.target.kind == "text"
        empty_is_null = is_text_key and (cast.default is not None or not keeps_empty_keys)
        if silver.guessed and trim and empty_is_null and cast.default is None:  # a report's key of text
            cast = replace(cast, formats=(NO_TOTALS,))
        casts[name] = replace(cast, trim=trim, trim_where=trim_where, empty_is_null=empty_is_null)
    if not silver.key:
        casts |= {name: Cast(column_type, column_type) for name, column_type in RECORD_KEY.items()}
        sources |= {name: [] for name in RECORD_KEY}

    plan = Plan(
        dialect=db.dialect,
        engine=db.name,
        silver=silver,
        table=table,
        bronzes=bronzes,
        inputs=inputs,
        sources=sources,
        casts=casts,
        marker=markers.get("deleted_when"),
        truncate_marker=markers.get("truncated_when"),
        unnesting=unnesting,
        retired=_retired_columns(silver, columns, inputs),
    )
    if (plan.from_snapshots or plan.full_load_paths) and names.SOURCE_FILE not in plan.fields:
        raise DeclarationError(f"Deliveries are known by {names.SOURCE_FILE}, which `sql` does not return. Select it.")
    if silver.clock and silver.clock in plan.schema:
        fault = clock_fault(silver.clock, plan.schema[silver.clock], plan.infers_deletes)
        if fault:
            raise DeclarationError(f"In {table.label}, {fault}.")
    return plan


def _retired_columns(silver: Silver, columns: Collection[str], inputs: Sequence[Input]) -> list[str]:
    """Return the columns that Silver has only because Bronze does, and that none of its sources has any longer."""
    if not (silver.follows_columns and any(each.bronze.layout for each in inputs)):
        return []
    present = {*silver.key, *silver.order_by, silver.clock}
    for each in inputs:
        theirs = each.bronze.layout.columns if each.bronze.layout else each.bronze_fields
        present.update(name if name in columns else names.find(name, columns) for name in theirs)
        if each.bronze.preview:  # whose new columns the layout has yet to learn of
            present.update(each.bronze.preview.delivered)
    return [name for name in columns if name not in present]


def _with_row_numbers(dialect: Dialect, source: Input) -> Input:
    """Return the input of a table without a key. If its rows have no numbers, `Plan.select_input` gives them some."""
    if not source.bronze.source.traits.numbers_rows:
        return replace(
            source, fields=source.fields | {names.ROW_NUMBER: Field(dialect.quote(names.ROW_NUMBER), BIGINT)}
        )
    known_by = list(RECORD_KEY) if source.bronze.source.traits.mirrors_a_table else [names.ROW_NUMBER]
    if not source.fields.keys() >= set(known_by):
        raise DeclarationError(f"Without a key, records are known by {' and '.join(known_by)}. Select that in `sql`.")
    return source


def _no_such_column(silver: Silver, name: str, inputs: Sequence[Input]) -> str:
    where = "the result of `sql`" if silver.sql else " or ".join(each.bronze.table.label for each in inputs)
    return f"There is no column {name} in {where}, which has {', '.join(inputs[0].delivered_columns)}."


def _check_names(silver: Silver, columns: Mapping[str, Column], inputs: Sequence[Input]) -> None:
    """Raise if a setting names no column, or a column's name is taken. Without `columns`, only a run can tell."""
    for name in (*silver.key, *silver.order_by, *silver.replace_by, *silver.ignore_changes, silver.clock):
        if name is not None and name not in (*columns, names.INGESTED):
            raise DeclarationError(f"{_no_such_column(silver, name, inputs)} Use one of those.")
    if silver.changes and IDEMPOTENCY_KEY in columns:
        raise DeclarationError(
            f"The change feed has its own {IDEMPOTENCY_KEY}. Declare `columns`, and rename the source's."
        )


def _locate_columns(
    silver: Silver, columns: Mapping[str, Column], inputs: Sequence[Input]
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Return the fields that each column is taken from, and by setting those that mark rows. All `inputs` have them."""
    first = inputs[0]
    delivered = first.delivered_columns

    def locate(wanted: Sequence[str], *, optional: bool) -> list[str]:
        matches: list[str] = []
        for name in wanted:
            match = names.find(name, delivered)
            if not match and name in DECLARABLE and name in first.fields:
                match = name
            if match and match not in matches:
                matches.append(match)
        if first.is_delivered and not matches and not optional:
            remedy = "Select it, correct" if silver.sql else "Correct"
            raise DeclarationError(
                f"{_no_such_column(silver, ' or '.join(wanted), inputs)} "
                f"{remedy} the name, give it in `source_column`, or mark the column `optional: true`."
            )
        return matches

    sources = {
        name: locate(column.source_column or (name,), optional=column.may_be_absent) for name, column in columns.items()
    }
    markers = {}
    if silver.deleted_when:
        markers["deleted_when"] = locate([silver.deleted_when.column], optional=silver.deleted_when.optional)
    if silver.truncated_when:
        markers["truncated_when"] = locate([silver.truncated_when.column], optional=False)
    return sources, {setting: found[0] for setting, found in markers.items() if found}


def _padded_rows(dialect: Dialect, bronzes: Sequence[Upstream], fields: Mapping[str, Field]) -> tuple[bool, str | None]:
    """Return whether any rows can be from CSV or a workbook, and the condition of those unless all are."""
    by_source: dict[str, str | None] = {}
    for bronze in bronzes:
        files = bronze.source.bronze.files
        if files is None or files.format not in (None, *_PADDED_FORMATS):
            continue
        by_source[bronze.name] = None
        if files.format is None and names.SOURCE_FILE in fields:
            by_source[bronze.name] = dialect.matches(f"LOWER({dialect.quote(names.SOURCE_FILE)})", _PADDED_PATH)
    if not by_source:
        return False, None
    conditions = set(by_source.values())
    if len(by_source) == len(bronzes) and len(conditions) == 1:
        return True, conditions.pop()
    of_each = [
        f"({dialect.quote(BRONZE)} = {dialect.literal(name)} AND {condition or '1 = 1'})"
        for name, condition in by_source.items()
    ]
    return True, " OR ".join(of_each)


def _choose_cast(silver: Silver, name: str, column: Column, *, source_types: set[Type]) -> Cast:
    """Return how a column is made of fields that have the `source_types`."""
    source = next(iter(source_types)) if len(source_types) == 1 else TEXT
    target = column.type
    if source.large:  # a LOB stays one, unless it must be parsed, matched or sorted
        if target.kind == "text" and name not in (*silver.key, *silver.order_by, *silver.replace_by, silver.clock):
            target = source
        else:
            source = TEXT
            target = replace(target, large=False)
    formats = column.format
    # The sample would have shown a number with a leading zero to be a code.
    if silver.guessed and source.kind == "text" and target.is_number and not formats:
        formats = (UNPADDED,)
    return Cast(
        source=source,
        target=target,
        formats=formats,
        null_values=silver.null_values if column.null_values is None else column.null_values,
        decimal_separator=column.decimal_separator or silver.decimal_separator,
        default=column.default,
    )
