"""A Silver declaration, resolved against the columns that its source really has."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from incremental_assets.bronze.table import Preview
from incremental_assets.core import names
from incremental_assets.core.types import TEXT, TIMESTAMP, Schema
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import AUDIT_COLUMNS, DELETE_HASH, IS_DELETE, POSITION, TIMESTAMPS
from incremental_assets.sources import Source
from incremental_assets.sql.casts import Cast
from incremental_assets.sql.dialect import Dialect, Field, Table


@dataclass(frozen=True)
class Input:
    """A Bronze table that a Silver reads."""

    source: Source
    table: Table
    preview: Preview | None = None  # in a dry run, the rows that it would have been given


@dataclass(frozen=True)
class Feed:
    """One Bronze table's rows, as a merge reads them."""

    bronze: Input
    bronze_fields: dict[str, Field]
    relation: str  # Bronze, or the user's SELECT from it
    fields: dict[str, Field]  # the relation's: delivered columns, and those audit columns that we use

    @property
    def name(self) -> str:
        """The Bronze table's name in the declaration."""
        return self.bronze.source.key.name


@dataclass(frozen=True)
class Plan:
    """What to read, and which columns to make of it."""

    dialect: Dialect
    engine: str  # sqlglot's name for the dialect
    silver: Silver
    table: Table
    bronzes: list[Input]  # all that are declared
    feeds: list[Feed]  # of those that can be read now. All have the same `fields`.
    sources: dict[str, list[str]]  # for each of Silver's columns, the fields that it is taken from
    casts: dict[str, Cast]
    marker: str | None  # the field of `deleted_when`
    warnings: tuple[str, ...] = ()  # about the declaration

    @property
    def fields(self) -> dict[str, Field]:
        """The columns of the rows that are read."""
        return self.feeds[0].fields

    @property
    def several(self) -> bool:
        """Whether it has more than one source."""
        return len(self.bronzes) > 1

    @property
    def snapshot_source(self) -> Input:
        """The source, of a table that is merged from snapshots. Such a table has only one."""
        return self.bronzes[0]

    @cached_property
    def schema(self) -> Schema:
        """Silver's columns, without the audit columns."""
        return {name: cast.target for name, cast in self.casts.items()}

    @property
    def key(self) -> tuple[str, ...]:
        """Silver's key."""
        return self.silver.key

    @property
    def order(self) -> Schema:
        """The columns that order a key's versions and that Silver keeps."""
        return {name: self.schema[name] for name in self.silver.order_by} | dict.fromkeys(TIMESTAMPS, TIMESTAMP)

    @property
    def position(self) -> list[str]:
        """The columns that order the rows of one load, where the source has them."""
        return [name for name in POSITION if name in self.fields]

    @cached_property
    def hashed(self) -> Schema:
        """The columns whose changes are updates. Sorted, so that their order in the declaration is free."""
        apart = {*self.key, *self.silver.order_by, *self.silver.ignore_changes}
        return {name: type for name, type in sorted(self.schema.items()) if name not in apart}

    @property
    def marks_deletes(self) -> bool:
        """Whether a row of the source can be a delete."""
        return bool(self.silver.deleted_when or names.DELETED in self.fields)

    @property
    def infers_deletes(self) -> bool:
        """Whether a key can be deleted without a row from the source that says when."""
        return self.from_snapshots or names.DELETED in self.fields

    @property
    def delivered(self) -> Schema:
        """The source's columns as a rejected row keeps them."""
        return {name: TIMESTAMP if name in TIMESTAMPS else field.type for name, field in self.fields.items()}

    def raw(self, name: str) -> str:
        """The work tables' name for a source column, which no column of Silver can have."""
        return name if name.startswith(names.AUDIT) else f"audit__raw_{self._positions[name]}"

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.fields)}

    def value(self, name: str) -> str:
        """SQL for the delivered value of one of Silver's columns, in a work table."""
        d, cast = self.dialect, self.casts[name]
        values = [self._source_value(source, cast) for source in self.sources[name]]
        return (
            f"COALESCE({', '.join(values)})"
            if len(values) > 1
            else values[0]
            if values
            else d.cast("NULL", cast.source)
        )

    def _source_value(self, source: str, cast: Cast) -> str:
        d, type = self.dialect, TIMESTAMP if source in TIMESTAMPS else self.fields[source].type
        value = d.convert(d.quote(self.raw(source)), type, cast.source)
        if not (cast.decimal_separator == "," and cast.reads_numbers and cast.source.kind == "text"):
            return value
        # Where it was a number and not text, its point is a decimal point, whatever the separator of text is.
        with_comma = f"REPLACE({value}, '.', ',')"
        if type.is_number:
            return with_comma
        if names.NUMBERS not in self.fields:
            return value
        marks = [f"%,{names.letters(column)},%" for column in self._made_of.get(source) or [source]]
        was_number = " OR ".join(f"{d.quote(names.NUMBERS)} LIKE {d.literal(mark)}" for mark in marks)
        return f"CASE WHEN {was_number} THEN {with_comma} ELSE {value} END"

    @cached_property
    def _made_of(self) -> dict[str, list[str]]:
        """For each field that Silver uses, Bronze's columns."""
        used = {name for sources in self.sources.values() for name in sources}
        if not self.silver.sql:
            return {name: [name] for name in used}
        from incremental_assets.declaration import queries

        return queries.column_sources(self.silver.sql, self.engine, used)

    @property
    def inputs(self) -> list[str]:
        """The work tables' identifiers of all the source's columns."""
        return [self.dialect.quote(self.raw(name)) for name in self.fields]

    def row_hash(self, alias: str = "") -> str:
        """SQL for the hash of a row of typed columns."""
        d = self.dialect
        return d.digest([d.to_text(d.listed([name], alias), type) for name, type in self.hashed.items()])

    def version_hash(self, alias: str) -> str:
        """SQL for the hash of a staged row, which may be a delete."""
        d, row_hash = self.dialect, self.row_hash(alias)
        if self.marks_deletes:
            return f"CASE WHEN {alias}.{d.quote(IS_DELETE)} = 1 THEN {d.literal(DELETE_HASH)} ELSE {row_hash} END"
        return row_hash

    @property
    def stored(self) -> Schema:
        """Silver's columns, with the audit columns."""
        return self.schema | AUDIT_COLUMNS

    @property
    def version(self) -> Schema:
        """The columns that tell one version of one key from any other."""
        return {name: self.schema[name] for name in self.key} | self.order | {names.ROW_HASH: TEXT}

    @property
    def from_snapshots(self) -> bool:
        """Whether a key is deleted by being absent from a delivery."""
        return self.snapshot_source.source.bronze.snapshot

    def lineage(self) -> dict[str, list[str]]:
        """For each of Silver's columns, the Bronze columns that it is made of."""
        if not self.silver.sql:
            return self.sources
        return {
            name: sorted({column for source in sources for column in self._made_of.get(source, ())})
            for name, sources in self.sources.items()
        }

    def lineage_by_source(self) -> dict[str, dict[str, list[str]]]:
        """`lineage`, in the columns that each Bronze table has."""
        lineage = self.lineage()
        return {
            feed.name: {
                name: list(filter(None, (names.find(column, feed.bronze_fields) for column in columns)))
                for name, columns in lineage.items()
            }
            if self.several
            else lineage
            for feed in self.feeds
        }
