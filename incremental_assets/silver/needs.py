"""The columns that Silver tables need in the deliveries to their Bronze, so that a source can refuse the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import DECLARABLE
from incremental_assets.sources.needs import Need, Needs


def needs(readers: Mapping[str, Silver], engine: str) -> Needs:
    """Return the needs of some Silver tables, which are given by name."""

    def columns(known: Sequence[str]) -> list[Need]:
        found = []
        for table, silver in readers.items():
            if silver.sql:
                found += _needs_of_sql(table, silver, engine=engine, known=known)
            else:
                found += _needs_of_columns(table, silver, known)
        return found

    return Needs(list(readers), columns, decimal_comma=any(map(reads_decimal_comma, readers.values())))


def reads_decimal_comma(silver: Silver) -> bool:
    """Return whether any of a table's numbers is read with a comma for its point."""
    numbers = [column for column in silver.columns.values() if column.reads_numbers]
    return any((column.decimal_separator or silver.decimal_separator) == "," for column in numbers)


def _needs_of_columns(table: str, silver: Silver, known: Sequence[str]) -> list[Need]:
    """Return the needs of a table that reads Bronze directly. `known` are the columns that Bronze has so far."""
    found = []
    for name, column in silver.columns.items():
        wanted = column.source_column or [name]
        optional = column.may_be_absent or any(source in (*DECLARABLE, names.INDEX) for source in wanted)
        if not silver.element_fields.keys().isdisjoint(wanted):  # the list stands for its fields
            continue
        found.append(_need(table, silver, name, wanted=wanted, optional=optional))
    if not silver.columns:
        deciding = [*silver.key, *silver.order_by, *silver.replace_by]
        for name in dict.fromkeys([*deciding, *known]):
            need = _need(table, silver, name, wanted=[name], optional=False)
            found.append(replace(need, inherited=name not in deciding))
    if silver.unnest:
        found.append(Need(table, [silver.unnest], optional=True))
    if silver.deleted_when and silver.deleted_when.column not in silver.element_fields:
        found.append(Need(table, [silver.deleted_when.column], optional=silver.deleted_when.optional))
    if silver.truncated_when:
        found.append(Need(table, [silver.truncated_when.column], optional=True))
    return found


def _needs_of_sql(table: str, silver: Silver, *, engine: str, known: Sequence[str]) -> list[Need]:
    """Return a need for each of the `known` columns of Bronze that a table's `sql` reads."""
    from incremental_assets.declaration import queries

    assert silver.sql
    kept: Sequence[str | None] = known
    if silver.columns:
        read = [source for name, column in silver.columns.items() for source in column.source_column or [name]]
        read += [marker.column for marker in (silver.deleted_when, silver.truncated_when) if marker]
        if silver.unnest:
            read.append(silver.unnest)
        kept = [names.find(name, known) for name in read]
    optional = {name for name, column in silver.columns.items() if column.may_be_absent}
    used = queries.used_columns(silver.sql, engine, known, kept=kept)
    return [_need(table, silver, name, wanted=[name], optional=name in optional) for name in used]


def _need(table: str, silver: Silver, name: str, *, wanted: Sequence[str], optional: bool) -> Need:
    in_key = name in (*silver.key, *silver.replace_by)
    deletes_need_it = in_key or (name in silver.order_by and not silver.sql)
    return Need(table, wanted, optional=optional, unless=None if deletes_need_it else silver.deleted_when, key=in_key)
