"""How SQL is written. The defaults are the common form; each engine overrides what differs there.

Everything here is a pure function from names and SQL text to SQL text. Values become literals through
`literal` alone: CREATE TABLE AS takes no bind variables on PostgreSQL or Oracle, and a dry run prints
statements that can be run as they stand.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, ClassVar

from incremental_assets.core import names
from incremental_assets.core.types import NUMBER, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema, Type

NAME_PART = r'"[^"]+"|[^.]+'  # one part of a table's name, as a user writes it
MOMENTS = ("date", "timestamp", "timestamptz")
_LONGEST_LIST = 1000  # the most items that Oracle takes in an IN list


def quoted(name: str) -> str:
    """Return the identifier of a name, exactly as it is spelled."""
    return '"' + name.replace('"', '""') + '"'


def _reversible_upper(letter: str) -> str:
    """Return a letter in upper case, unless it would not fold back from there, as ß would not."""
    return letter.upper() if letter.upper().lower() == letter else letter


@dataclass(frozen=True)
class Table:
    """A table's name as the engine spells it. `str` gives its SQL."""

    parts: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join(map(quoted, self.parts))

    @property
    def label(self) -> str:
        """The name as people write it, for messages. State goes by `Dialect.identity`."""
        return ".".join(self.parts).lower()


@dataclass(frozen=True)
class Field:
    """A column of a table or query, as the engine describes it."""

    sql: str  # quoted as the engine spells it
    type: Type
    whole_seconds: bool = False  # an Oracle DATE, which is compared with DATE literals only
    carried_as: Type | None = None  # for an `other`: the type that keeps its values in another system
    variant: bool = False  # not stored as we would store its type, as Oracle's NVARCHAR2 or TIMESTAMP(9)


Fields = Mapping[str, Field]  # by folded name


class Dialect(ABC):
    """One engine's SQL: its names, types and values, expressions, queries and statements, in that order.

    `settings` are those of the connection, as far as they are known.
    """

    upper_case: ClassVar[bool] = False  # what unquoted names fold to
    type_names: ClassVar[Mapping[str, str]]  # by Type.kind
    has_number: ClassVar[bool] = False  # a decimal without a precision keeps every digit
    holds_nul: ClassVar[bool] = True  # text may have the character U+0000
    holds_any_year: ClassVar[bool] = True  # dates go on before the year 1 and after 9999, up to infinity
    matches_binary: ClassVar[bool] = True  # a binary column can be a key
    indexes_nulls: ClassVar[bool] = True  # an index finds the rows in which its column is NULL
    has_empty_text: ClassVar[bool] = True  # '' is not NULL
    clock: ClassVar[str]  # the time now in UTC, without a zone, not frozen by a transaction
    no_table: ClassVar[str] = ""  # the FROM clause of a SELECT that needs none
    system_columns: ClassVar[tuple[str, ...]] = ()  # names that no table's column can have, even in quotes
    spare_suffixes: ClassVar[tuple[str, ...]] = ()  # of the tables that replacing a table makes and then drops

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        self.settings = settings or {}

    # Names

    def identity(self, table: Table) -> str:
        """Return a table's one name however it is spelled: in lower case, with its schema, without our database."""
        default_schema = self.settings.get("schema") or ""
        parts = table.parts if len(table.parts) > 1 else (default_schema, *table.parts)
        *database, schema, name = parts
        other_database = [part for part in database if not self.is_own_database(part)]
        return ".".join(part for part in (*other_database, schema, name) if part).lower()

    def is_own_database(self, name: str) -> bool:
        """Return whether a name is that of the database that we are connected to. Most engines can reach no other."""
        return True

    def cased(self, name: str) -> str:
        """Return a name in the engine's case, so that people can query it unquoted."""
        if not self.upper_case:
            return name.lower()
        return "".join(map(_reversible_upper, name.lower()))

    def quote(self, name: str) -> str:
        """Return the identifier of a column of ours. A system column's name takes the other case, which folds back."""
        if name in self.system_columns:
            return quoted(self.cased(name).swapcase())
        return quoted(self.cased(name))

    def listed(self, columns: Iterable[str], alias: str = "") -> str:
        """Return the identifiers of some columns of ours, separated by commas."""
        prefix = f"{alias}." if alias else ""
        return ", ".join(prefix + self.quote(name) for name in columns)

    def table(self, schema: str, name: str) -> Table:
        """Return a table in one of our three schemas."""
        return Table((self.cased(schema), self.cased(name)))

    def parse_table(self, text: str) -> Table:
        """Return the table that a user's text names."""
        parts = re.findall(NAME_PART, text)
        return Table(tuple(part.strip('"') if part.startswith('"') else self.cased(part) for part in parts))

    def companion(self, table: Table, suffix: str) -> Table:
        """Return a companion table, such as <table>__rejects."""
        *schema, name = table.parts
        return Table((*schema, names.shorten(name + self.cased(suffix))))

    # Types and values

    def type_name(self, column_type: Type) -> str:
        """Return the type's name in DDL and casts."""
        name = column_type.native or self.type_names[column_type.kind]
        return f"{name}({column_type.precision},{column_type.scale})" if column_type.precision else name

    def stored(self, column_type: Type) -> Type:
        """Return the type that `Reader.describe` reports for a column that was created as `type`."""
        return replace(column_type, large=False)

    def literal(self, value: object) -> str:
        """Return a Python value as SQL. A datetime with a zone becomes UTC without one."""
        match value:
            case None:
                return "NULL"
            case bool():
                return str(value).upper()
            case int() | float() | Decimal():
                return str(value)
            case datetime():
                moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
                return f"TIMESTAMP '{moment.isoformat(' ', 'microseconds')}'"
            case date():
                return f"DATE '{value.isoformat()}'"
            case str():
                return self.string(value.replace("\0", "\ufffd").encode(errors="replace").decode())
        raise TypeError(f"no SQL literal for {type(value).__name__}")

    def string(self, text: str) -> str:
        """Return a text literal."""
        return "'" + text.replace("'", "''") + "'"

    def bound(self, moment: datetime, field: Field) -> str:
        """Return a literal of the field's own type, so that comparing the two can use an index."""
        if field.type.kind == "date":
            return self.literal(moment.date())
        if field.type.kind == "timestamptz":
            return self.from_utc(self.literal(moment))
        return self.literal(moment)

    def value(self, field: Field, alias: str = "") -> str:
        """Return a column of anyone's table, in a type that can be compared and mixed with ours."""
        return f"{alias}.{field.sql}" if alias else field.sql

    def uncollated(self, text: str) -> str:
        """Return text without its column's collation, under which a change of case could pass for no change."""
        return text

    def assigned(self, value: str, field: Field) -> str:
        """Return a value of ours, in a type that a column of anyone's table accepts."""
        return value

    def cast(self, value: str, column_type: Type) -> str:
        """Convert a value in a way that cannot fail or lose anything, as from NULL or to a wider type."""
        return f"CAST({value} AS {self.type_name(column_type)})"

    def parse(self, text: str, column_type: Type) -> str:
        """Return the value of a text that a surrounding CASE has found valid.

        Numbers may have a sign, a point and an exponent; dates are YYYY-MM-DD[ HH:MM:SS[.ffffff]], and binary is hex.
        """
        return self.cast(text, column_type)

    def narrow(self, number: str, column_type: Type) -> str:
        """Return an exact number in a smaller type, which a surrounding CASE has found to hold it."""
        return self.cast(number, column_type)

    def to_text(self, value: str, column_type: Type) -> str:
        """Return a value as text with every digit, whatever the session's settings.

        Exact numbers have no trailing zeros, so that widening a column changes no hash. Booleans are
        true and false, and zoned timestamps are in UTC.
        """
        if column_type.kind == "text":
            return value
        if column_type.kind == "timestamptz":
            return self.to_text(self.to_utc(value), TIMESTAMP)
        text = self.cast(value, TEXT)
        return f"RTRIM(RTRIM({text}, '0'), '.')" if column_type.scale else text

    def to_utc(self, zoned: str) -> str:
        """Return a timestamptz as a timestamp in UTC. Sessions run in UTC."""
        return self.cast(zoned, TIMESTAMP)

    def from_utc(self, timestamp: str) -> str:
        """Return a timestamp in UTC as a timestamptz."""
        return self.cast(timestamp, TIMESTAMPTZ)

    # Between systems

    def exported(self, field: Field) -> str:
        """Return a column in a form that neither the driver nor Arrow can round or relabel. Zoned times are in UTC."""
        carried = field.carried_as or field.type
        if carried.kind == "timestamptz":
            return self.to_utc(field.sql)
        if carried == NUMBER or carried.kind == "text":
            return self.to_text(field.sql, field.type)
        return field.sql

    def is_out_of_range(self, field: Field) -> str | None:
        """Return the condition that a value is one that not every system has, such as infinity, or None if none is."""
        if field.type.kind not in MOMENTS:
            return None
        return f"{field.sql} NOT BETWEEN {self.bound(datetime.min, field)} AND {self.bound(datetime.max, field)}"

    def is_zero_date(self, field: Field) -> str | None:
        """Return the condition that a value is MySQL's 0000-00-00, which is exported as NULL, or None if none is."""
        return None

    def out_of_range_text(self, field: Field) -> str:
        """Return an out-of-range value as text, in which it travels. A year before 1 has BC at the end."""
        return self.to_text(field.sql, field.type)

    def parse_out_of_range(self, text: str, column_type: Type) -> str:
        """Return the value of an `out_of_range_text`, or NULL if this engine has no such value."""
        if column_type.kind == "text":
            return text
        if column_type.kind not in MOMENTS or not self.holds_any_year:
            return self.cast("NULL", column_type)
        # Timestamps end in the 2900th century. Calendars disagree on the leap days before the year 1.
        far = self.matches(text, "-?infinity|([12][0-8]|1?[0-9])[0-9]{4}-[0-9 :.-]*")
        early = f"{self.matches(text, '[0-9]{4}-[0-9 :.-]* BC')} AND SUBSTR({text}, 6, 5) <> '02-29'"
        respelled = self.rewrite(text, "([0-9-]+)(.*) BC", r"\1 (BC)\2")
        return self.cast(f"CASE WHEN {far} THEN {text} WHEN {early} THEN {respelled} END", column_type)

    # Expressions

    def among(self, value: str, numbers: Sequence[int]) -> str:
        """Return the condition that a value is one of any number of integers."""
        if not numbers:
            return "(1 = 0)"
        conditions = []
        for start in range(0, len(numbers), _LONGEST_LIST):
            listed = ", ".join(map(str, numbers[start : start + _LONGEST_LIST]))
            conditions.append(f"{value} IN ({listed})")
        return f"({' OR '.join(conditions)})"

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Return the condition that all of `text` matches a POSIX pattern."""

    def rewrite(self, text: str, pattern: str, replacement: str) -> str:
        """Return `text`, rewritten if all of it matches `pattern`, which has no `|` outside its groups."""
        return f"REGEXP_REPLACE({text}, {self.string(f'^{pattern}$')}, {self.string(replacement)})"

    def trim(self, text: str, characters: str) -> str:
        """Return `text` without any of `characters` at either end."""
        return f"TRIM({text}, {self.string(characters)})"

    def trim_where(self, text: str, text_type: Type, *, characters: str, condition: str) -> str:
        """Return `trim` of a text in the rows that meet a condition. That is computed only for a padded text."""
        trimmed = self.trim(text, characters)
        is_padded = self.differs(trimmed, text, text_type)
        return f"CASE WHEN NOT {is_padded} THEN {text} WHEN {condition} THEN {trimmed} ELSE {text} END"

    def add_seconds(self, timestamp: str, seconds: str) -> str:
        """Return a timestamp moved by a whole number of seconds."""
        return f"({timestamp} + ({seconds}) * INTERVAL '1 second')"

    def add_days(self, timestamp: str, days: str) -> str:
        """Return a timestamp moved by a whole number of days. An interval holds no more than 2**31 seconds."""
        return f"({timestamp} + ({days}) * INTERVAL '1 day')"

    def hour(self, timestamp: str) -> str:
        """Return the start of a timestamp's hour."""
        return f"DATE_TRUNC('hour', {timestamp})"

    def differs(self, left: str, right: str, column_type: Type) -> str:
        """Return the condition that two values differ, NULL being a value like any other. It is never NULL itself."""
        return f"({left} IS DISTINCT FROM {right})"

    def ordered(self, value: str, column_type: Type) -> str:
        """Return a value that sorts alike on every engine: text by code point."""
        return value

    @abstractmethod
    def sha256(self, text: str) -> str:
        """Return the SHA-256 of UTF-8 text, in lower-case hex."""

    def digest(self, texts: Sequence[str]) -> str:
        """Return one SHA-256 of several texts. A length before each keeps NULL, '' and separators apart."""
        parts = []
        for text in texts:
            length = self.cast(f"LENGTH({text})", TEXT)
            parts.append(f"COALESCE({length} || ':' || {text}, '-')")
        return self.sha256(" || ".join(parts) or "''")

    @abstractmethod
    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        """Return a cheap whole-number hash of a row, of about 60 bits, whose SUM does not overflow."""

    # Queries

    def fence(self, select: str) -> str:
        """Return a subquery whose columns are computed once, not copied into each place that uses them."""
        return f"({select})"

    def limit(self, select: str, rows: int) -> str:
        """Return a query that stops after its first rows."""
        return f"{select} LIMIT {rows}"

    # Statements

    def create_schema(self, table: Table) -> list[str]:
        """Return the DDL that creates a table's schema unless it exists."""
        schema = table.parts[:-1]
        return [f"CREATE SCHEMA IF NOT EXISTS {Table(schema)}"] if schema else []

    def create_table(self, table: Table, schema: Schema) -> list[str]:
        """Return the DDL that creates a table."""
        return [f"CREATE TABLE {table} ({self.definitions(schema)})"]

    def definitions(self, schema: Schema) -> str:
        """Return the column list of a CREATE TABLE."""
        return ", ".join(f"{self.quote(name)} {self.type_name(column_type)}" for name, column_type in schema.items())

    def create_index(self, table: Table, role: str, columns: Sequence[str], unique: bool = False) -> list[str]:
        """Return the DDL of an index, on engines that gain by one. `role` names it among the table's indexes."""
        return []

    def drop_index(self, table: Table, role: str) -> list[str]:
        """Return the DDL that drops what `create_index` made."""
        return []

    def add_columns(self, table: Table, schema: Schema) -> list[str]:
        """Return the DDL that adds columns to a table."""
        return [f"ALTER TABLE {table} ADD COLUMN {self.definitions({name: schema[name]})}" for name in schema]

    def rename_column(self, table: Table, old: str, new: str) -> list[str]:
        """Return the DDL that renames a column."""
        return [f"ALTER TABLE {table} RENAME COLUMN {self.quote(old)} TO {self.quote(new)}"]

    def widen(self, table: Table, fields: Fields, wider: Schema) -> list[str]:
        """Return the DDL that gives some of a table's `fields` types that hold all their values. Grants survive."""
        return [
            f"ALTER TABLE {table} ALTER COLUMN {fields[name].sql} TYPE {self.type_name(column_type)} "
            f"USING {self.convert(fields[name].sql, fields[name].type, column_type)}"
            for name, column_type in wider.items()
        ]

    def convert(self, value: str, old: Type, new: Type) -> str:
        """Return a value in a type that holds it, or as text."""
        if self.stored(old) == self.stored(new):
            return value
        if new.kind == "text" and old.kind != "text":
            return self.to_text(value, old)
        return self.cast(value, new)

    def create_work(self, table: Table, select: str) -> list[str]:
        """Return the DDL that keeps a query's result for the rest of the run."""
        return [f"CREATE TEMPORARY TABLE {table} AS {select}"]

    def drop_work(self, table: Table) -> str:
        """Return the DDL that drops what `create_work` made."""
        return f"DROP TABLE IF EXISTS {table}"

    def insert(self, table: Table, columns: Iterable[str], select: str) -> str:
        """Return the statement that appends a query's rows."""
        return f"INSERT INTO {table} ({self.listed(columns)}) {select}"

    def insert_row(self, table: Table, row: Mapping[str, object]) -> str:
        """Return the statement that appends one row."""
        return self.insert(table, row, f"VALUES ({', '.join(map(self.literal, row.values()))})")

    def delete(self, table: Table, key: Sequence[str], select: str) -> str:
        """Return the statement that deletes the rows whose key a query returns."""
        keys = f"SELECT {self.listed(key)} FROM ({select}) s"
        return f"DELETE FROM {table} WHERE ({self.listed(key)}) IN ({keys})"

    def upsert(
        self, table: Table, key: Sequence[str], columns: Sequence[str], select: str, whole_rows: bool = True
    ) -> list[str]:
        """Return the statements that write a query's rows, one per key, over the table's rows of the same key.

        `columns` include the key. `whole_rows` says that the table has no other columns, whose values would have to
        be kept.
        """
        on = " AND ".join(f"t.{name} = s.{name}" for name in map(self.quote, key))
        sets = ", ".join(f"{self.quote(name)} = s.{self.quote(name)}" for name in columns if name not in key)
        return [
            f"MERGE INTO {table} t USING ({select}) s ON ({on}) WHEN MATCHED THEN UPDATE SET {sets} "
            f"WHEN NOT MATCHED THEN INSERT ({self.listed(columns)}) VALUES ({self.listed(columns, 's')})"
        ]
