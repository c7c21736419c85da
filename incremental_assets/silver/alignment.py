"""Giving several feeds the same columns, so that they merge as one Bronze would."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.core.types import TEXT, TIMESTAMP, Schema, Type
from incremental_assets.silver.columns import BRONZE, TIMESTAMPS
from incremental_assets.silver.plan import Feed
from incremental_assets.sql.dialect import Dialect, Field
from incremental_assets.sql.expressions import in_utc, select_list


def align(d: Dialect, feeds: Sequence[Feed], decimal_comma: bool) -> list[Feed]:
    """The feeds, each with the columns of all. Names that differ only in word style are one column."""
    types: dict[str, list[Type]] = {}
    renamed = []
    for feed in feeds:
        fields: dict[str, Field] = {}
        for name, field in feed.fields.items():
            taken = {*feed.fields, *fields} - {name}
            alike = None if name.startswith(names.AUDIT) else names.find(name, types.keys() - taken)
            fields[alike or name] = field
            types.setdefault(alike or name, []).append(TIMESTAMP if name in TIMESTAMPS else field.type)
        renamed.append(fields)
    schema = {name: _common(found) for name, found in types.items()} | {BRONZE: TEXT}
    if decimal_comma:
        schema[names.NUMBERS] = TEXT
    common = {name: Field(d.quote(name), type) for name, type in schema.items()}
    return [
        replace(feed, relation=f"({_select(d, feed, fields, schema)})", fields=common)
        for feed, fields in zip(feeds, renamed, strict=True)
    ]


def _common(types: Sequence[Type]) -> Type:
    """One of the types that holds the others, or else text, which the casts read as strictly as a file's."""
    widest = next((type for type in types if all(type.holds(other) for other in types)), None)
    return widest or replace(TEXT, large=any(type.large for type in types))


def _select(d: Dialect, feed: Feed, fields: Mapping[str, Field], schema: Schema) -> str:
    managed = feed.bronze.source.traits.utc_timestamps

    def column(name: str, type: Type) -> str:
        if not (field := fields.get(name)):
            return d.cast("NULL", type)
        if name in TIMESTAMPS:  # ours stay bare, so that their index serves
            return d.value(field, "a") if managed else in_utc(d, field, "a")
        return d.convert(d.value(field, "a"), field.type, type)

    columns = {name: column(name, type) for name, type in schema.items()} | {BRONZE: d.cast(d.literal(feed.name), TEXT)}
    as_text = [names.letters(n) for n, field in fields.items() if field.type.is_number and schema[n].kind == "text"]
    if as_text and names.NUMBERS in schema:
        marks = d.literal(f"{','.join(as_text)},")
        columns[names.NUMBERS] = f"COALESCE({columns[names.NUMBERS]}, '') || ',' || {marks}"
    return f"SELECT {select_list(d, columns)} FROM {feed.relation} a"
