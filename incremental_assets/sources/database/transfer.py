"""Bringing a source's rows into a work table of the warehouse, with Bronze's types. No value is rounded or cut."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from incremental_assets.bronze.rejects import CONTENT
from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, NUMBER, TEXT, TIMESTAMP, Schema, Type
from incremental_assets.sources.database.ahead import Ahead
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.screen import FLAW, SHOWN, Screen
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Dialect, Field, Table
from incremental_assets.sql.expressions import select_list

Columns = Mapping[str, tuple[str, Type]]  # the source's SQL for each, and its type


@dataclass(frozen=True)
class Staged:
    """The rows of one read."""

    read: Table  # all of them
    fit: Table  # those that Bronze can take
    unfit: str | None = None  # a SELECT of the others, as their origin, content and reason


class _Fault(NamedTuple):
    """A way in which a column's value may not fit, as SQL."""

    column: str
    condition: str
    text: str
    reason: str


class Read:
    """One statement for the rows that meet a condition. `more` are further columns.

    With `ahead` it starts at once, and has the source to itself until it is staged or closed.
    """

    def __init__(self, extract: Extract, condition: str, more: Columns | None = None, ahead: bool = False) -> None:
        source, d = extract.source, extract.source.dialect
        sent = {name: _sent(extract, field, extract.schema[name]) for name, field in extract.columns.items()}
        self.odd: dict[str, str] = {}  # such values travel as text, in a column beside their own
        found = {}  # those of these columns that the reader fills, in place of the query
        for position, (name, field) in enumerate(extract.columns.items()):
            if extract.remote and (is_out_of_range := d.is_out_of_range(field)):
                column = self.odd[name] = f"audit__odd_{position}"
                if source.finds_out_of_range and sent[name][1].kind != "text":
                    found[name] = column
                else:
                    sent[name] = f"CASE WHEN {is_out_of_range} THEN NULL ELSE {sent[name][0]} END", sent[name][1]
                    sent[column] = f"CASE WHEN {is_out_of_range} THEN {d.out_of_range_text(field)} END", TEXT
        sent |= more or {}
        self.select = extract.select(select_list(d, {name: sql for name, (sql, _) in sent.items()}), condition)
        selected = {name: type for name, (_, type) in sent.items()}
        self.wire = selected | dict.fromkeys(found.values(), TEXT)
        batches = source.stream_with_out_of_range(
            self.select, selected, found
        )  # it sends nothing until it is asked for one
        self.batches = Ahead(batches, source.cancel) if ahead else batches


def stage(extract: Extract, read: Read) -> Staged:
    """A read's rows, in the warehouse."""
    db, wire, odd = extract.db, read.wire, read.odd
    if not extract.remote:
        return _typed(extract, db.work("source", read.select), wire, {}, [])
    screen = Screen(db, wire, odd.values())
    with closing(read.batches):  # or a failed upload would leave the source busy
        table = db.stage("source", wire | {FLAW: INTEGER}, screen.passed(read.batches))
    met = {name: column for name, column in odd.items() if column in screen.filled}
    q, remedy = db.dialect.quote, "mend it in the source, or in `query`"
    faults = [
        _Fault(name, f"{q(FLAW)} = {number}", db.dialect.convert(q(name), wire[name], TEXT), f"{flaw}: {remedy}")
        for number, (name, flaw) in enumerate(screen.flaws)
    ]
    return _typed(extract, table, {n: type for n, type in wire.items() if n not in odd.values()}, met, faults)


def origin(d: Dialect, key: Mapping[str, str]) -> str:
    """SQL for how a reject names its row, as in `id = 5`, from the SQL for the text of each part of the key."""
    parts = (f"{d.literal(f'{name} = ')} || COALESCE(SUBSTR({text}, 1, {SHOWN}), 'NULL')" for name, text in key.items())
    return " || ', ' || ".join(parts)


def _sent(extract: Extract, field: Field, kept: Type) -> tuple[str, Type]:
    """How a column travels."""
    d, type = extract.source.dialect, field.carried_as or field.type
    if not extract.remote and field.type.large and not kept.large:
        return d.convert(field.sql, field.type, TEXT), TEXT
    if not extract.remote:
        return d.uncollated(d.value(field)) if field.type.kind == "text" else d.value(field), field.type
    if type == NUMBER or type.kind == "text":
        return d.exported(field), kept if kept.kind == "text" else TEXT
    if type.kind == "binary" and kept.kind == "text":
        return d.to_text(field.sql, field.type), kept
    return d.exported(field), TIMESTAMP if type.kind == "timestamptz" else type


def _typed(extract: Extract, table: Table, wire: Schema, odd: Mapping[str, str], faults: list[_Fault]) -> Staged:
    """Cast what has not travelled in Bronze's type, put the `odd` values back, and set apart the rows that fail."""
    db, d, q, schema = extract.db, extract.db.dialect, extract.db.dialect.quote, extract.schema
    pending = {n: (q(n), casts.Cast(wire[n], t, decimal_separator=".")) for n, t in schema.items() if wire[n] != t}
    if not (pending or odd or faults):
        return Staged(table, table)
    # A cast gives NULL where it fails, so the value is kept beside it.
    risky = [name for name, (value, cast) in pending.items() if casts.to_sql(d, value, cast).steps]
    raw = {name: f"audit__raw_{position}" for position, name in enumerate(risky)}
    relation, failed = str(table), dict[str, str]()
    if raw:
        texts = select_list(d, {column: d.to_text(q(name), wire[name]) for name, column in raw.items()})
        relation = f"(SELECT t.*, {texts} FROM {table} t)"
    if pending:
        kept = [*(n for n in wire if n not in pending), *odd.values(), *raw.values(), *[FLAW] * bool(faults)]
        relation, failed = casts.apply(d, relation, list(map(q, kept)), pending)

    def unheld(name: str, condition: str, text: str) -> _Fault:
        remedy = f"mend it in the source, or set `column_types: {{{name}: text}}`"
        return _Fault(name, condition, q(text), f"a value that {schema[name]} cannot hold exactly: {remedy}")

    values = {name: q(name) for name in wire}
    faults = faults + [unheld(name, condition, raw[name]) for name, condition in failed.items()]
    for name, column in odd.items():
        values[name] = f"COALESCE({q(name)}, {d.parse_out_of_range(q(column), schema[name])})"
        faults.append(unheld(name, f"{q(column)} IS NOT NULL AND {values[name]} IS NULL", column))
    if not faults:
        return Staged(typed := db.work("typed", f"SELECT * FROM {relation} c"), typed)
    typed = db.work("typed", f"SELECT {select_list(d, values | _verdict(extract, values, faults))} FROM {relation} c")
    unfit = f"{typed} WHERE {q(names.REASON)} IS NOT NULL"
    if not db.count(unfit):
        return Staged(typed, typed)
    fit = db.work("fit", f"SELECT * FROM {typed} WHERE {q(names.REASON)} IS NULL")
    return Staged(typed, fit, f"SELECT {d.listed([names.SOURCE_FILE, CONTENT, names.REASON])} FROM {unfit}")


def _verdict(extract: Extract, values: Mapping[str, str], faults: list[_Fault]) -> dict[str, str]:
    """A reject's columns, which are NULL for a row that fits."""
    d = extract.db.dialect

    def first(cases: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
        whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in cases)
        return f"CASE {whens} ELSE {otherwise} END" if whens else otherwise

    key = {
        name: first(
            ((fault.condition, fault.text) for fault in faults if fault.column == name),
            d.to_text(values[name], extract.schema[name]),
        )
        for name in extract.key
    }
    return {
        names.SOURCE_FILE: first([(" OR ".join(f"({fault.condition})" for fault in faults), origin(d, key))]),
        CONTENT: first((fault.condition, fault.text) for fault in faults),
        names.REASON: first((fault.condition, d.literal(f"{fault.column} has {fault.reason}")) for fault in faults),
    }
