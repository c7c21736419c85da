"""Bringing a source's rows into a work table of the warehouse, with Bronze's types. No value is rounded or cut.

A value that is out of range, such as `infinity` or a year before Christ, travels as text in a column of its own, and
is put back if the warehouse can hold it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from incremental_assets.bronze.rejects import CONTENT
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, INTEGER, NUMBER, TEXT, TIMESTAMP, Schema
from incremental_assets.engines.change_log import Sent
from incremental_assets.sources.database.extract import Extract, TooNarrow, check_no_rows_hidden
from incremental_assets.sources.database.invalid_rows import FLAW, Fault, StagedRead, TextScreen, reject_columns
from incremental_assets.sources.database.prefetch import Prefetch
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import select_list

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_DECIMALS = 37  # that every warehouse takes
_DIGEST_DIGITS = 32


class SourceRead:
    """One statement for the rows that meet a condition. `extra` are further columns.

    With `prefetch` it starts at once, and has the source to itself until it is staged or closed.
    """

    def __init__(
        self, extract: Extract, condition: str, *, extra: Mapping[str, Sent] | None = None, prefetch: bool = False
    ) -> None:
        source = extract.source
        dialect = source.dialect
        sent = {name: sent_as(extract, name) for name in extract.columns}
        self.out_of_range = out_of_range_columns(extract)
        found_by_reader = {}  # those of these columns that the reader fills, in place of the query
        for name, column in self.out_of_range.items():
            field = extract.columns[name]
            is_out = _is_out_of_range(extract, name)
            if source.finds_out_of_range and sent[name].type.kind != "text":
                found_by_reader[name] = column
            else:
                sent[name] = Sent(f"CASE WHEN {is_out} THEN NULL ELSE {sent[name].sql} END", sent[name].type)
                sent[column] = Sent(f"CASE WHEN {is_out} THEN {dialect.out_of_range_text(field)} END", TEXT)
        if extract.key_class:
            sent[names.KEY_CLASS] = Sent(extract.key_class, BIGINT)
        sent |= extra or {}
        self.select = extract.select(select_list(dialect, {name: each.sql for name, each in sent.items()}), condition)
        selected = {name: each.type for name, each in sent.items()}
        self.schema = selected | dict.fromkeys(found_by_reader.values(), TEXT)
        batches = source.stream_with_out_of_range(self.select, selected, found_by_reader)  # it sends nothing yet
        self.batches = Prefetch(batches, source.cancel) if prefetch else batches


def stage(extract: Extract, read: SourceRead, table: BronzeTable) -> StagedRead:
    """Bring a read's rows into the warehouse, on their way to a Bronze table."""
    staged = _brought(extract, read, table)
    if extract.own_key:
        return staged
    return replace(staged, valid=_with_keys(extract, staged.valid))


def _with_keys(extract: Extract, rows: Table) -> Table:
    """Return the rows of a table without a key, each with the key that it has in Bronze.

    Equal rows are in the same window and in the same range of checksums, so a read has all of them or none.
    """
    dialect = extract.db.dialect
    origin = dialect.quote(names.RECORD_ORIGIN)
    number = dialect.cast(f"ROW_NUMBER() OVER (PARTITION BY {origin} ORDER BY {origin})", BIGINT)
    digested = f"SELECT r.*, {origin_of(extract)} AS {origin} FROM {rows} r"
    return extract.db.work("keyed", f"SELECT d.*, {number} AS {dialect.quote(names.RECORD_NUMBER)} FROM ({digested}) d")


def origin_of(extract: Extract) -> str:
    """Return SQL for the digest by which a staged row of a table without a key is known."""
    dialect = extract.db.dialect
    values = [dialect.to_text(dialect.quote(name), extract.schema[name]) for name in sorted(extract.columns)]
    return dialect.cast(f"SUBSTR({dialect.digest(values)}, 1, {_DIGEST_DIGITS})", TEXT)


def _brought(extract: Extract, read: SourceRead, table: BronzeTable) -> StagedRead:
    db = extract.db
    if not extract.remote:
        copied = db.work("source", read.select)
        _check_read_was_whole(extract)
        return _sorted_out(extract, table, _typed(extract, copied, read.schema, out_of_range={}, flaws=[]))
    with closing(read.batches):  # or a failed upload would leave the source busy
        staged = receive(extract, table, schema=read.schema, out_of_range=read.out_of_range, batches=read.batches)
    _check_read_was_whole(extract)
    return staged


def receive(
    extract: Extract,
    table: BronzeTable,
    *,
    schema: Schema,
    out_of_range: Mapping[str, str],
    batches: Iterable[pa.RecordBatch],
) -> StagedRead:
    """Upload rows from another system, which have the columns of `schema`, and give them Bronze's types."""
    db = extract.db
    batches = table.protection.masked(batches, schema, spilled=out_of_range)
    schema = table.protection.schema(schema)
    screen = TextScreen(db, schema, out_of_range.values())
    uploaded = table.upload(schema | {FLAW: INTEGER}, screen.passed(batches))
    quote = db.dialect.quote
    flaws = [
        Fault(
            column=name,
            condition=f"{quote(FLAW)} = {number}",
            text=db.dialect.convert(quote(name), schema[name], TEXT),
            reason=f"{flaw}: mend it in the source, or in `query`",
        )
        for number, (name, flaw) in enumerate(screen.flaws)
    ]
    in_range = {name: sent for name, sent in schema.items() if name not in out_of_range.values()}
    met = {name: column for name, column in out_of_range.items() if column in screen.filled}
    return _sorted_out(extract, table, _typed(extract, uploaded, in_range, out_of_range=met, flaws=flaws))


def _check_read_was_whole(extract: Extract) -> None:
    """Raise if rows were hidden from a read. This follows it, since a policy may come at any time."""
    if extract.settings.table:
        check_no_rows_hidden(extract.source, extract.settings.table)


def out_of_range_columns(extract: Extract) -> dict[str, str]:
    """Return the column in which each one's values out of range travel, for those that can have any."""
    return {
        name: f"audit__out_of_range_{position}"
        for position, name in enumerate(extract.columns)
        if extract.remote and _is_out_of_range(extract, name)
    }


def _is_out_of_range(extract: Extract, name: str) -> str | None:
    """Return the condition that a column's value cannot travel in its type, or None if every value can."""
    dialect = extract.source.dialect
    field = extract.columns[name]
    conditions = [dialect.is_out_of_range(field)]
    if name in extract.key:  # where it would be NULL, the row would have no key
        conditions.append(dialect.is_zero_date(field))
    return " OR ".join(condition for condition in conditions if condition) or None


def sent_as(extract: Extract, name: str) -> Sent:
    """Return how a column travels."""
    field = extract.columns[name]
    in_bronze = extract.clear_schema[name]
    dialect = extract.source.dialect
    if not extract.remote:
        if field.type.large and not in_bronze.large:
            return Sent(dialect.convert(field.sql, field.type, TEXT), TEXT)
        value = dialect.value(field)
        return Sent(dialect.uncollated(value) if field.type.kind == "text" else value, field.type)
    carried = field.carried_as or field.type
    if carried == NUMBER or carried.kind == "text":
        return Sent(dialect.exported(field), in_bronze if in_bronze.kind == "text" else TEXT)
    if carried.kind == "binary" and in_bronze.kind == "text":
        return Sent(dialect.to_text(field.sql, field.type), in_bronze)
    return Sent(dialect.exported(field), TIMESTAMP if carried.kind == "timestamptz" else carried)


class _Typed(NamedTuple):
    """Rows with Bronze's types."""

    table: Table
    may_be_invalid: bool = False  # they have the columns of a reject
    misfits: Sequence[Fault] = ()


def _typed(
    extract: Extract, table: Table, sent: Schema, *, out_of_range: Mapping[str, str], flaws: Sequence[Fault]
) -> _Typed:
    """Cast what has not travelled in Bronze's type, put back the values out of range, and mark the invalid rows."""
    db = extract.db
    dialect = db.dialect
    quote = dialect.quote
    schema = {name: extract.schema[name] for name in extract.columns}
    to_cast = {
        name: (quote(name), casts.Cast(sent[name], wanted, decimal_separator="."))
        for name, wanted in schema.items()
        if sent[name] != wanted
    }
    if not (to_cast or out_of_range or flaws):
        return _Typed(table)

    # A cast gives NULL where it fails, so the value's text is kept with it.
    may_fail = [name for name, (value, cast) in to_cast.items() if casts.to_sql(dialect, value, cast).steps]
    raw = {name: f"audit__raw_{position}" for position, name in enumerate(may_fail)}
    relation = str(table)
    if raw:
        texts = select_list(dialect, {column: dialect.to_text(quote(name), sent[name]) for name, column in raw.items()})
        relation = f"(SELECT t.*, {texts} FROM {table} t)"
    failed: dict[str, str] = {}
    if to_cast:
        kept = [*(name for name in sent if name not in to_cast), *out_of_range.values(), *raw.values()]
        if flaws:
            kept.append(FLAW)
        relation, failed = casts.apply(dialect, relation, kept=list(map(quote, kept)), casts=to_cast)

    def cannot_hold(name: str, condition: str, text_column: str) -> Fault:
        remedy = f"mend it in the source, or set `column_types: {{{name}: text}}`"
        reason = f"a value that {schema[name]} cannot hold exactly: {remedy}"
        return Fault(column=name, condition=condition, text=quote(text_column), reason=reason)

    values = {name: quote(name) for name in sent}
    misfits = [cannot_hold(name, condition, raw[name]) for name, condition in failed.items()]
    for name, column in out_of_range.items():
        values[name] = f"COALESCE({quote(name)}, {dialect.parse_out_of_range(quote(column), schema[name])})"
        misfits.append(cannot_hold(name, f"{quote(column)} IS NOT NULL AND {values[name]} IS NULL", column))
    faults = [*flaws, *misfits]
    if not faults:
        return _Typed(db.work("typed", f"SELECT * FROM {relation} c"))
    columns = select_list(dialect, values | reject_columns(extract, values, faults))
    return _Typed(db.work("typed", f"SELECT {columns} FROM {relation} c"), may_be_invalid=True, misfits=misfits)


def _sorted_out(extract: Extract, table: BronzeTable, typed: _Typed) -> StagedRead:
    """Leave out the rows that have been erased, and set the invalid ones apart."""
    db = extract.db
    reason = db.dialect.quote(names.REASON)
    admitted = table.admitted(f"SELECT * FROM {typed.table}")
    rows = db.work("admitted", admitted.select) if admitted.erased_rows else typed.table
    staged = StagedRead(with_erased=typed.table, all_rows=rows, valid=rows, erased_rows=admitted.erased_rows)
    invalid = f"{rows} WHERE {reason} IS NOT NULL"
    if not (typed.may_be_invalid and db.count(invalid)):
        return staged
    wider = _wider_types(extract, rows, typed.misfits)
    if wider:
        raise TooNarrow(wider)
    return replace(
        staged,
        valid=db.work("valid", f"SELECT * FROM {rows} WHERE {reason} IS NULL"),
        invalid=f"SELECT {db.dialect.listed([names.SOURCE_FILE, CONTENT, names.REASON])} FROM {invalid}",
    )


def _wider_types(extract: Extract, typed: Table, misfits: Sequence[Fault]) -> Schema:
    """Return types for the keys and the numbers of any size that do not fit, unless their type is declared.

    Any other value rejects its row, since one stray value must not turn a column of dates or prices into text.
    """
    dialect = extract.db.dialect
    decimals = dialect.rewrite(dialect.quote(CONTENT), "-?[0-9]*[.]?([0-9]*)", r"\1")
    wider = {}
    for fault in misfits:
        name = fault.column
        present = extract.schema[name]
        field = extract.columns[name]
        is_any_number = (field.carried_as or field.type) == NUMBER
        if name in extract.declared_types or not (is_any_number or name in extract.key):
            continue
        has_fault = f"{dialect.quote(names.REASON)} = {dialect.literal(fault.message)}"
        rows, scale = extract.db.row(f"SELECT COUNT(*), MAX(LENGTH({decimals})) FROM {typed} WHERE {has_fault}")
        if not rows:
            continue
        if is_any_number and present.precision and present.scale < (scale or 0) <= _MOST_DECIMALS:
            wider[name] = replace(present, scale=int(scale))
        else:
            wider[name] = TEXT
    return wider
