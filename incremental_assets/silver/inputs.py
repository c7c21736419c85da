"""The inputs of a merge: each source of a Silver as a relation, which is its Bronze or the user's `sql` on it.

`find_inputs` describes them. `align` gives several inputs the same columns, so that they merge as one Bronze would.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from incremental_assets.bronze.emptied import EmptiedScopes
from incremental_assets.bronze.table import Preview
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError, MissingObject
from incremental_assets.core.types import TEXT, TIMESTAMP, Schema, Type
from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import BRONZE, POSITION, RECORD_KEY, TIMESTAMPS
from incremental_assets.silver.needs import reads_decimal_comma
from incremental_assets.sources import Source
from incremental_assets.sources.traits import Layout
from incremental_assets.sql.dialect import Dialect, Field, Fields, Table
from incremental_assets.sql.expressions import in_utc, select_as, select_list

# The audit columns that a merge reads
AUDIT_INPUTS = (*TIMESTAMPS, *POSITION, names.DELETED, names.NUMBERS, names.NULLS, BRONZE, *RECORD_KEY)


@dataclass(frozen=True)
class Upstream:
    """A Bronze table that a Silver's declaration names."""

    source: Source
    table: Table
    preview: Preview | None = None  # in a dry run, the rows that the table would have been given
    layout: Layout | None = None  # of the source's own table, if it has one
    emptied: EmptiedScopes | None = None  # if the Silver has `replace_by`, and rows have been erased

    @property
    def name(self) -> str:
        """The Bronze table's name in the declaration."""
        return self.source.key.name


@dataclass(frozen=True, kw_only=True)
class Input:
    """One Bronze table's rows, as a merge reads them."""

    bronze: Upstream
    bronze_fields: dict[str, Field]
    relation: str  # Bronze, or the user's SELECT from it
    fields: dict[str, Field]  # the relation's delivered columns, and the audit columns that a merge reads

    @property
    def name(self) -> str:
        """The Bronze table's name in the declaration."""
        return self.bronze.name

    @property
    def is_delivered(self) -> bool:
        """Whether the Bronze table has had a delivery."""
        return has_delivered_columns(self.bronze_fields)

    @property
    def delivered_columns(self) -> list[str]:
        """The relation's columns, without the audit columns."""
        return [name for name in self.fields if name not in AUDIT_INPUTS]


def has_delivered_columns(bronze_fields: Fields) -> bool:
    """Return whether a Bronze table has any column but ours."""
    return any(not name.startswith(names.AUDIT) for name in bronze_fields)


def read_type(name: str, field: Field) -> Type:
    """Return the type in which a merge reads an input's column. Anyone's audit timestamps are read in UTC."""
    return TIMESTAMP if name in TIMESTAMPS else field.type


def find_inputs(
    db: Warehouse, silver: Silver, bronzes: Sequence[Upstream], *, tables: Mapping[str, Table], need_all: bool
) -> tuple[list[Input], list[str]]:
    """Return the inputs that can be read, and warnings. `tables` are the pipeline's Bronze tables, by name.

    A source that cannot be read is left out, unless the run will `need_all`, or Silver takes its columns from them.
    """
    inputs: list[Input] = []
    warnings: list[str] = []
    for bronze in bronzes:
        try:
            found = _bronze_input(db, bronze)
        except (DeclarationError, MissingObject) as error:
            if len(bronzes) == 1 or need_all or not silver.columns:
                raise
            warnings.append(f"The rows of {bronze.source.key} are held up: {error}")
            continue
        if found.fields:
            inputs.append(found)

    # Before its first delivery a table has no columns to learn from, or for `sql` to select.
    delivered = [each for each in inputs if each.is_delivered]
    if silver.sql and len(delivered) < len(bronzes):
        if delivered:
            ready = {each.name for each in delivered}
            waiting = ", ".join(f"bronze/{name}" for name in silver.sources if name not in ready)
            warnings.append(f"Nothing is merged until {waiting} has had a delivery, since `sql` reads it.")
        return [], warnings
    if delivered or not silver.columns or silver.unnest:
        inputs = delivered

    if silver.sql:
        _check_tables_read(db, silver.sql, sources=silver.sources, tables=tables)
        inputs = [_through_sql(db, silver, each, all_inputs=inputs) for each in inputs]
    return [replace(each, fields=_usable_fields(silver, each.fields)) for each in inputs], warnings


def _bronze_input(db: Warehouse, bronze: Upstream) -> Input:
    """Return a Bronze table as an input, with a dry run's rows. It has no fields if there is no table yet."""
    fields = bronze.source.columns(db, bronze.table) or {}
    relation = str(bronze.table)
    if bronze.preview:
        selects = []
        if fields and not bronze.preview.replaces:
            selects.append(select_as(db.dialect, bronze.table, fields=fields, schema=bronze.preview.schema))
        selects.append(f"SELECT * FROM {bronze.preview.table}")
        relation = f"({' UNION ALL '.join(selects)})"
        fields = db.describe(bronze.preview.table)
    return Input(bronze=bronze, bronze_fields=fields, relation=relation, fields=fields)


def _usable_fields(silver: Silver, fields: Fields) -> dict[str, Field]:
    """Return the delivered columns, and the audit columns that a merge reads."""
    usable = {name: field for name, field in fields.items() if name in AUDIT_INPUTS or not name.startswith(names.AUDIT)}
    wanted: set[str] = set()
    for name, column in silver.columns.items():
        wanted.update(names.fold(source) for source in column.source_column or (name,))
    # In someone else's table, a column that serves as an audit timestamp can be declared under its own name too.
    for timestamp in TIMESTAMPS:
        own_name = names.fold(fields[timestamp].sql.strip('"'))
        if own_name in wanted and own_name not in AUDIT_INPUTS:
            usable[own_name] = fields[timestamp]
    return usable


# The user's `sql`. Its parser is slow to import, so that is done only where there is one.


def _check_tables_read(db: Warehouse, sql: str, *, sources: Sequence[str], tables: Mapping[str, Table]) -> None:
    """Refuse a SELECT that leaves out a source, or that reads another Bronze."""
    from incremental_assets.declaration import queries

    read = queries.tables_read(sql, db.name, {name: table.parts for name, table in tables.items()})
    if (read or len(sources) > 1) and set(sources) - set(read):
        found = " and ".join(f"bronze/{name}" for name in read) or "no Bronze table by its name"
        raise DeclarationError(f"`sql` reads {found}, but `source` is {' and '.join(sources)}. Make them agree.")
    others = " and ".join(f"bronze/{name}" for name in read if name not in sources)
    if others:
        raise DeclarationError(
            f"`sql` also reads {others}, whose loads start no merge, so its rows and changes would be missing here. "
            "For a UNION ALL, list it in `source`. For a join, give it a Silver of its own, and join the two "
            "downstream."
        )


def _through_sql(db: Warehouse, silver: Silver, plain: Input, *, all_inputs: Sequence[Input]) -> Input:
    """Return the user's SELECT of one input's rows, as it would be if the other inputs had none."""
    from incremental_assets.declaration import queries

    assert silver.sql
    sql = silver.sql
    table = plain.bronze.table
    source = plain.bronze.source
    bronze_fields = plain.bronze_fields

    def as_relation(text: str) -> str:
        if plain.bronze.preview:
            text = queries.replace_table(text, db.name, table.parts, select=f"SELECT * FROM {plain.relation} p")
        for other in all_inputs:
            if other is not plain:
                empty = f"SELECT * FROM {other.relation} p WHERE 1 = 0"
                text = queries.replace_table(text, db.name, other.bronze.table.parts, select=empty)
        return f"({text}\n)"  # the line break ends any comment

    fields = db.describe(as_relation(sql))
    if source.traits.commits_in_order and queries.computes(sql, db.name, names.UPDATED):
        raise DeclarationError(
            f"`sql` computes {names.UPDATED}, by which new rows are found, so some would be missed. Select it as "
            "it is, and order the versions with `order_by`."
        )

    # Without its position, the later of two rows in one file would not win.
    passed_on = (*POSITION, names.DELETED, names.NUMBERS, names.NULLS, *RECORD_KEY)
    lacking = [bronze_fields[name].sql for name in passed_on if name in bronze_fields and name not in fields]
    if lacking:
        sql = queries.also_select(sql, db.name, table.parts, columns=", ".join(lacking))
        fields = db.describe(as_relation(sql))

    infers_deletes = {names.SOURCE_FILE: source.bronze.snapshot, names.DELETED: names.DELETED in bronze_fields}
    for name, needed in infers_deletes.items():
        if needed and name not in fields:
            raise DeclarationError(f"Deletes are inferred by {name}, which `sql` does not return. Select it.")
    if names.NUMBERS in bronze_fields and names.NUMBERS not in fields and reads_decimal_comma(silver):
        raise DeclarationError(f"`decimal_separator` tells numbers from text by {names.NUMBERS}. Select it in `sql`.")
    return replace(plain, relation=as_relation(sql), fields=source.with_timestamps(fields, "The result of `sql`"))


# Several sources


def align(dialect: Dialect, inputs: Sequence[Input], *, decimal_comma: bool) -> list[Input]:
    """Return the inputs, each with the columns of all. Names that differ only in word style are one column."""
    types: dict[str, list[Type]] = {}  # that the inputs have, by the common name
    renamed: list[dict[str, Field]] = []  # each input's fields, by the common name
    for each in inputs:
        fields: dict[str, Field] = {}
        for name, field in each.fields.items():
            common_name = name
            if not name.startswith(names.AUDIT):
                taken = {*each.fields, *fields} - {name}
                common_name = names.find(name, types.keys() - taken) or name
            fields[common_name] = field
            types.setdefault(common_name, []).append(read_type(name, field))
        renamed.append(fields)

    schema = {name: _common_type(found) for name, found in types.items()}
    schema[BRONZE] = TEXT
    if decimal_comma:
        schema[names.NUMBERS] = TEXT
    common_fields = {name: Field(dialect.quote(name), column_type) for name, column_type in schema.items()}
    return [
        replace(each, relation=_aligned_relation(dialect, each, fields=fields, schema=schema), fields=common_fields)
        for each, fields in zip(inputs, renamed, strict=True)
    ]


def _common_type(types: Sequence[Type]) -> Type:
    """Return one of the types that holds the others, or else text, which the casts read as strictly as a file's."""
    for candidate in types:
        if all(candidate.holds(other) for other in types):
            return candidate
    return replace(TEXT, large=any(other.large for other in types))


def _aligned_relation(dialect: Dialect, unaligned: Input, *, fields: Fields, schema: Schema) -> str:
    """Return an input's relation with the columns of `schema`. `fields` are its own, by their names in `schema`."""
    columns = {}
    for name, column_type in schema.items():
        field = fields.get(name)
        if field is None:
            columns[name] = dialect.cast("NULL", column_type)
        elif name not in TIMESTAMPS:
            columns[name] = dialect.convert(dialect.value(field, "a"), field.type, column_type)
        elif unaligned.bronze.source.traits.utc_timestamps:
            columns[name] = dialect.value(field, "a")  # bare, so that its index serves
        else:
            columns[name] = in_utc(dialect, field, "a")
    columns[BRONZE] = dialect.cast(dialect.literal(unaligned.name), TEXT)

    numbers_as_text = [name for name, field in fields.items() if field.type.is_number and schema[name].kind == "text"]
    if numbers_as_text and names.NUMBERS in schema:
        marks = dialect.literal(",".join(map(names.letters, numbers_as_text)) + ",")
        columns[names.NUMBERS] = f"COALESCE({columns[names.NUMBERS]}, '') || ',' || {marks}"
    return f"(SELECT {select_list(dialect, columns)} FROM {unaligned.relation} a)"
