"""What Silver tables need of the deliveries to their Bronze."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import ORIGIN
from incremental_assets.sources.needs import Need, Needs


def needs(readers: Mapping[str, Silver], engine: str) -> Needs:
    """The needs of some Silver tables."""

    def columns(known: Sequence[str]) -> list[Need]:
        return [need for name, silver in readers.items() for need in _needs(name, silver, engine, known)]

    return Needs(list(readers), columns, decimal_comma=any(map(reads_decimal_comma, readers.values())))


def reads_decimal_comma(silver: Silver) -> bool:
    """Whether any of a table's numbers is read with a comma for its point."""
    numbers = [column for column in silver.columns.values() if column.reads_numbers]
    return any((column.decimal_separator or silver.decimal_separator) == "," for column in numbers)


def _needs(table: str, silver: Silver, engine: str, known: Sequence[str]) -> Iterator[Need]:
    def need(name: str, wanted: Sequence[str], optional: bool) -> Need:
        even_to_delete = name in silver.key or (name in silver.order_by and not silver.sql)
        return Need(
            table, wanted, optional, unless=None if even_to_delete else silver.deleted_when, key=name in silver.key
        )

    if silver.sql:
        from incremental_assets.declaration import queries

        optional = {name for name, column in silver.columns.items() if column.may_be_absent}
        read = [source for name, column in silver.columns.items() for source in column.source_column or [name]]
        read += [silver.deleted_when.column] if silver.deleted_when else []
        kept = [names.find(name, known) for name in read] if silver.columns else known
        used = queries.used_columns(silver.sql, engine, known, kept)
        yield from (need(name, [name], name in optional) for name in used)
        return
    for name, column in silver.columns.items():
        wanted = column.source_column or [name]
        yield need(name, wanted, column.may_be_absent or any(source in ORIGIN for source in wanted))
    if not silver.columns:
        deciding = [*silver.key, *silver.order_by]
        for name in dict.fromkeys([*deciding, *known]):
            yield replace(need(name, [name], False), inherited=name not in deciding)
    if silver.deleted_when:
        yield Need(table, [silver.deleted_when.column], silver.deleted_when.optional)
