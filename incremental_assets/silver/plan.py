"""The plan of a merge: a Silver's declaration, resolved against the columns that its inputs really have.

`resolution` makes it. The `Plan` then gives the pieces of SQL that every step shares.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Schema
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import (
    AUDIT_COLUMNS,
    DELETE_HASH,
    IS_DELETE,
    POSITION,
    RECORD_KEY,
    RECORD_NUMBER,
    RECORD_ORIGIN,
    TIMESTAMPS,
)
from incremental_assets.silver.inputs import Input, Upstream, read_type
from incremental_assets.silver.unnesting import Unnesting
from incremental_assets.sources.loads import Extent, Snapshot
from incremental_assets.sql.casts import LONGEST_SPELLING, Cast
from incremental_assets.sql.dialect import Dialect, Field, Table
from incremental_assets.sql.expressions import in_utc, select_list
from incremental_assets.state.store import Store

_ORIGIN_DIGITS = 24  # of a digest, which need only differ from those of the same microsecond


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a merge reads, and which columns it makes of that."""

    dialect: Dialect
    engine: str  # sqlglot's name for the dialect
    silver: Silver
    table: Table
    bronzes: Sequence[Upstream]  # all that are declared
    inputs: Sequence[Input]  # the ones that can be read in this run. All have the same `fields`.
    sources: dict[str, list[str]]  # for each of Silver's columns, the fields that it is taken from
    casts: dict[str, Cast]
    marker: str | None  # the field of `deleted_when`
    truncate_marker: str | None  # the field of `truncated_when`
    unnesting: Unnesting | None = None
    retired: Collection[str] = ()  # columns that the sources have lost. History keeps them, and Silver does not.
    warnings: tuple[str, ...] = ()  # about the inputs
    lacked_until: Mapping[str, Mapping[str, datetime]] | None = None  # by input, from `absence.with_gained_columns`

    # What is read

    @property
    def fields(self) -> dict[str, Field]:
        """The columns of the rows that are read."""
        return self.inputs[0].fields

    @property
    def delivered(self) -> Schema:
        """The types of the `fields`, as the work tables and a rejected row keep them."""
        return {name: read_type(name, field) for name, field in self.fields.items()}

    @property
    def used_fields(self) -> set[str]:
        """The fields that any of Silver's columns is taken from."""
        return {name for sources in self.sources.values() for name in sources}

    @cached_property
    def computed_fields(self) -> set[str]:
        """The `used_fields` that `sql` makes, and does not select as they are."""
        if not self.silver.sql:
            return set()
        from incremental_assets.declaration import queries

        return {name for name in self.used_fields if queries.computes(self.silver.sql, self.engine, name)}

    @property
    def position(self) -> list[str]:
        """The columns that order the rows of one load, where the source has them."""
        return [name for name in (*POSITION, names.INDEX) if name in self.fields]

    @property
    def numbers_rows(self) -> bool:
        """Whether a row's origin and position tell it from every other row."""
        return names.ROW_NUMBER in self.fields and all(each.bronze.source.traits.numbers_rows for each in self.inputs)

    @property
    def several(self) -> bool:
        """Whether the table has more than one source."""
        return len(self.bronzes) > 1

    @property
    def marks_deletes(self) -> bool:
        """Whether a row of the source can be a delete."""
        return bool(self.silver.deleted_when) or names.DELETED in self.fields

    @property
    def infers_deletes(self) -> bool:
        """Whether a key can be deleted without a row from the source that says when."""
        return self.from_snapshots or names.DELETED in self.fields

    @property
    def extent(self) -> Extent | None:
        """What each delivery is the whole truth for, if for anything."""
        bronze = self.snapshot_source.source.bronze
        if self.silver.replace_by and not self.silver.unnest:
            return Extent.VALUES
        if bronze.snapshot:
            return Extent.TABLE
        if not self.silver.key and (bronze.files or bronze.python):
            return Extent.FILE
        return None

    @property
    def from_snapshots(self) -> bool:
        """Whether a key is deleted by being absent from a delivery."""
        return self.extent is not None

    @property
    def snapshot_scope(self) -> tuple[str, ...]:
        """The columns whose values say which rows a snapshot is the whole truth for. Without any, it is for all."""
        if self.extent is Extent.TABLE:
            return ()
        return (RECORD_ORIGIN,) if self.extent is Extent.FILE else self.silver.replace_by

    @property
    def full_load_paths(self) -> str | None:
        """The pattern of the paths of the files that replace all before them, if the source has such files."""
        files = self.snapshot_source.source.bronze.files
        return files.full_load_paths if files else None

    @property
    def snapshot_source(self) -> Upstream:
        """The source of a table that is merged from snapshots. Such a table has only one."""
        return self.bronzes[0]

    def loaded_snapshots(self, store: Store, until: datetime | None) -> list[Snapshot]:
        """Return the source's snapshots that were loaded by a time. Without a time there are none."""
        if until is None or self.extent is None:
            return []
        bronze = self.snapshot_source
        snapshots = bronze.source.snapshots(store, bronze.table, bronze.preview, extent=self.extent)
        return [snapshot for snapshot in snapshots if snapshot.parts[0].loaded_at <= until]

    @property
    def keyed_by_source(self) -> bool:
        """Whether the table declares no key, and its source says which record each row is."""
        return not self.silver.key and self.snapshot_source.source.traits.mirrors_a_table

    @property
    def record_fields(self) -> list[str]:
        """The fields whose values tell records apart, in a table that has no key and whose source numbers no rows."""
        if self.silver.key or self.from_snapshots or self.keyed_by_source:
            return []
        return sorted({*TIMESTAMPS, *self.used_fields})

    # What is stored

    @cached_property
    def schema(self) -> Schema:
        """The columns of a version, without the audit columns."""
        return {name: cast.target for name, cast in self.casts.items()}

    @cached_property
    def shown(self) -> Schema:
        """Silver's columns, without the audit columns."""
        return {name: column_type for name, column_type in self.schema.items() if name not in self.retired}

    @property
    def stored(self) -> Schema:
        """Silver's columns, with the audit columns."""
        return self.shown | AUDIT_COLUMNS

    @property
    def key(self) -> tuple[str, ...]:
        """Silver's key. In a table that declares none, it says which record of Bronze a row is."""
        return self.silver.key or tuple(RECORD_KEY)

    @property
    def key_and_scope(self) -> list[str]:
        """The columns without a value in which a row has no place in the table."""
        return list(dict.fromkeys([*self.key, *self.snapshot_scope]))

    @property
    def keys_can_move(self) -> bool:
        """Whether the versions of one key can be in different scopes of snapshots."""
        return bool(self.silver.key) and not set(self.snapshot_scope) <= set(self.key)

    @cached_property
    def order_by(self) -> tuple[str, ...]:
        """The declared columns that order a key's versions.

        A table that follows one source's rows and deletes needs none: its newest capture is what the source has.
        """
        source_key = self.snapshot_source.source.bronze.source.delete_key()
        if not source_key or self.several or self.silver.sql or self.silver.unnest:
            return self.silver.order_by
        has_same_key = len(self.silver.key) == len(source_key) and self.silver.is_keyed_by(source_key)
        return () if has_same_key else self.silver.order_by

    @property
    def order(self) -> Schema:
        """The columns that order a key's versions and that Silver keeps."""
        return {name: self.schema[name] for name in self.order_by} | dict.fromkeys(TIMESTAMPS, TIMESTAMP)

    @property
    def version(self) -> Schema:
        """The columns that tell one version of one key from any other."""
        return {name: self.schema[name] for name in self.key} | self.order | {names.ROW_HASH: TEXT}

    @cached_property
    def hashed(self) -> Schema:
        """The columns whose changes are updates. Sorted, so that their order in the declaration is free."""
        unhashed = {*self.key, *self.silver.order_by, *self.silver.ignore_changes}
        return {name: self.schema[name] for name in sorted(self.schema) if name not in unhashed}

    # SQL

    def raw(self, name: str) -> str:
        """Return the work tables' name for a field, which no column of Silver can have."""
        if name.startswith(names.AUDIT) and name not in RECORD_KEY:
            return name
        return f"audit__raw_{self._field_numbers[name]}"

    @cached_property
    def _field_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.fields)}

    def before(self, name: str) -> str:
        """Return the decisions' name for a hashed column's old value, which they hold where an update changes it."""
        return f"audit__before_{list(self.hashed).index(name)}"

    @property
    def raw_identifiers(self) -> list[str]:
        """The work tables' identifiers of all the fields."""
        return [self.dialect.quote(self.raw(name)) for name in self.fields]

    def select_input(self, chosen: Input, clauses: str, extra: Mapping[str, str]) -> str:
        """Return a SELECT of an input under the work tables' names, with some `extra` columns.

        `clauses` are its joins and its WHERE, in which the input is `b`.
        """
        dialect = self.dialect
        columns = {}
        for name, field in (self.unnesting.record_fields if self.unnesting else self.fields).items():
            value = in_utc(dialect, field, "b") if name in TIMESTAMPS else dialect.value(field, "b")
            # Under someone else's collation, two keys could pass for one.
            if field.type.kind == "text" and not chosen.bronze.source.traits.binary_collation:
                value = dialect.uncollated(value)
            columns[self.raw(name)] = value
        if self.record_fields:  # equal records have equal timestamps, and so are always read together
            record = self._record_digest({name: columns[self.raw(name)] for name in self.record_fields})
            number = f"ROW_NUMBER() OVER (PARTITION BY {record} ORDER BY {columns[names.UPDATED]})"
            columns[names.ROW_NUMBER] = dialect.cast(number, BIGINT)
        columns.update(extra)
        if self.unnesting:
            return self.unnesting.select(columns, f"{chosen.relation} b {clauses.strip()}", raw=self.raw)
        return f"SELECT {select_list(dialect, columns)} FROM {chosen.relation} b {clauses.strip()}"

    def select_all_inputs(self, clauses: str, extra: Mapping[str, str]) -> str:
        """Return `select_input` of every input, as one SELECT."""
        return " UNION ALL ".join(self.select_input(each, clauses, extra) for each in self.inputs)

    def value(self, name: str) -> str:
        """Return SQL for the delivered value of one of Silver's columns, in a work table."""
        if name in RECORD_KEY and self.keyed_by_source:
            return self.dialect.quote(self.raw(name))
        if name == RECORD_ORIGIN:
            return self._record_origin()
        if name == RECORD_NUMBER:
            return self.dialect.quote(names.ROW_NUMBER)
        cast = self.casts[name]
        values = [self._field_value(source, cast) for source in self.sources[name]]
        if not values:
            return self.dialect.cast("NULL", cast.source)
        if len(values) == 1:
            return values[0]
        return f"COALESCE({', '.join(values)})"

    def _record_origin(self) -> str:
        """Return SQL for RECORD_ORIGIN. It starts with the time of loading, so that new rows go to the table's end."""
        dialect = self.dialect
        if self.record_fields:
            digest = self._record_digest({name: dialect.quote(self.raw(name)) for name in self.record_fields})
        else:
            digest = dialect.sha256(dialect.quote(names.SOURCE_FILE))
        loaded = dialect.to_text(dialect.quote(names.UPDATED), TIMESTAMP)
        return dialect.cast(f"COALESCE({loaded}, '-') || ' ' || SUBSTR({digest}, 1, {_ORIGIN_DIGITS})", TEXT)

    def _record_digest(self, values: Mapping[str, str]) -> str:
        """Return SQL for the digest of some fields, given as SQL by their names."""
        delivered = self.delivered
        return self.dialect.digest([self.dialect.to_text(value, delivered[name]) for name, value in values.items()])

    def field_text(self, name: str) -> str:
        """Return SQL for the delivered value of a field as text, in a work table."""
        return self.dialect.to_text(self.dialect.quote(self.raw(name)), self.fields[name].type)

    def marker_text(self) -> str:
        """Return SQL for the delivered value of `deleted_when` as text, in a work table."""
        assert self.marker
        return self.field_text(self.marker)

    def values_to_cast(self, columns: Sequence[str]) -> dict[str, tuple[str, Cast]]:
        """Return the delivered value and the cast of some of Silver's columns, as `casts.apply` takes them."""
        return {name: (self.value(name), self.casts[name]) for name in columns}

    def _field_value(self, name: str, cast: Cast) -> str:
        dialect = self.dialect
        field_type = read_type(name, self.fields[name])
        value = dialect.quote(self.raw(name))
        if field_type.large and cast.target.kind not in ("text", "binary"):  # a whole LOB would fail the statement
            value = f"SUBSTR({value}, 1, {LONGEST_SPELLING})"
        value = dialect.convert(value, field_type, cast.source)
        if not (cast.decimal_separator == "," and cast.reads_numbers and cast.source.kind == "text"):
            return value
        # Where it was a number and not text, its point is a decimal point, whatever the separator of text is.
        with_comma = f"REPLACE({value}, '.', ',')"
        if field_type.is_number:
            return with_comma
        if names.NUMBERS not in self.fields:
            return value
        marks = [f"%,{names.letters(column)},%" for column in self._bronze_columns.get(name) or [name]]
        numbers = dialect.quote(names.NUMBERS)
        was_number = " OR ".join(f"{numbers} LIKE {dialect.literal(mark)}" for mark in marks)
        return f"CASE WHEN {was_number} THEN {with_comma} ELSE {value} END"

    def row_hash(self, alias: str = "") -> str:
        """Return SQL for the hash of a row of typed columns."""
        dialect = self.dialect
        texts = [dialect.to_text(dialect.listed([name], alias), self.schema[name]) for name in self.hashed]
        return dialect.digest(texts)

    def stored_row_hash(self) -> str:
        """Return SQL for the hash of a row of Silver, in which a retired column is NULL."""
        dialect = self.dialect
        texts = []
        for name, column_type in self.hashed.items():
            value = dialect.cast("NULL", column_type) if name in self.retired else dialect.quote(name)
            texts.append(dialect.to_text(value, column_type))
        return dialect.digest(texts)

    def version_hash(self, alias: str) -> str:
        """Return SQL for the hash of a staged row, which may be a delete."""
        row_hash = self.row_hash(alias)
        if not self.marks_deletes:
            return row_hash
        is_delete = f"{alias}.{self.dialect.quote(IS_DELETE)} = 1"
        return f"CASE WHEN {is_delete} THEN {self.dialect.literal(DELETE_HASH)} ELSE {row_hash} END"

    # Lineage

    @cached_property
    def _bronze_columns(self) -> dict[str, list[str]]:
        """For each field that Silver uses, the columns of Bronze that it is made of."""
        if not self.silver.sql:
            return {name: [name] for name in self.used_fields}
        from incremental_assets.declaration import queries

        return queries.column_sources(self.silver.sql, self.engine, set(self.record_columns(self.used_fields)))

    def lineage(self) -> dict[str, list[str]]:
        """Return, for each of Silver's columns, the columns of Bronze that it is made of."""
        read = {name: self.record_columns(sources) for name, sources in self.sources.items()}
        if not self.silver.sql:
            return {name: read[name] for name in self.shown}
        return {
            name: sorted({column for source in sources for column in self._bronze_columns.get(source, ())})
            for name, sources in read.items()
        }

    def record_columns(self, fields: Iterable[str]) -> list[str]:
        """Return the columns of the inputs' relations that some fields are made of."""
        if not self.unnesting:
            return list(fields)
        return list(dict.fromkeys(column for field in fields for column in self.unnesting.origins(field)))

    def lineage_by_source(self) -> dict[str, dict[str, list[str]]]:
        """Return the `lineage` for each input's name, in the columns that its Bronze table has."""
        lineage = self.lineage()
        if not self.several:
            return {self.inputs[0].name: lineage}
        by_source: dict[str, dict[str, list[str]]] = {}
        for each in self.inputs:
            by_source[each.name] = {}
            for name, columns in lineage.items():
                matches = [names.find(column, each.bronze_fields) for column in columns]
                by_source[each.name][name] = [match for match in matches if match]
        return by_source
