"""Oracle 19c's SQL. It has no boolean, takes '' for NULL, and can neither compare nor hash a LOB as it is."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

from incremental_assets.core import names, types
from incremental_assets.core.types import Schema, Type, utc
from incremental_assets.engines.oracle.texts import (
    MAX_TEXT_BYTES,
    blob_text,
    double_text,
    joined_hashes,
    number_text,
    upper_sha256,
)
from incremental_assets.sql.dialect import MOMENTS, Dialect, Field, Fields, Table

RAW = "RAW(2000)"

# Types that can be neither compared nor cast, with the SQL that gives their text.
_SERIALIZERS = {
    "JSON": "JSON_SERIALIZE({} RETURNING CLOB)",
    "VECTOR": "VECTOR_SERIALIZE({} RETURNING CLOB)",
    "XMLTYPE": "XMLSERIALIZE(CONTENT {} AS CLOB)",
}
_OBJECT_SERIALIZER = "JSON_QUERY(JSON_OBJECT('v' VALUE {} RETURNING CLOB), '$.v' RETURNING CLOB ERROR ON ERROR)"
_DAY = "YYYY-MM-DD"
_SECOND = f"{_DAY} HH24:MI:SS"
_DESCRIBED_AS = {  # the types that Oracle lacks, and what it reports in their place
    "integer": Type("decimal", 10),
    "bigint": Type("decimal", 19),
    "boolean": Type("decimal", 1),
    "date": types.TIMESTAMP,
}


class OracleDialect(Dialect):
    """Oracle's departures from the common SQL."""

    upper_case = True
    indexes_nulls = False
    has_empty_text = False
    type_names = {
        "text": f"VARCHAR2({MAX_TEXT_BYTES})",
        "integer": "NUMBER(10)",
        "bigint": "NUMBER(19)",
        "decimal": "NUMBER",
        "double": "BINARY_DOUBLE",
        "boolean": "NUMBER(1)",
        "date": "DATE",
        "timestamp": "TIMESTAMP(6)",
        "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
        "binary": "BLOB",
    }
    has_number = True
    holds_any_year = False
    matches_binary = False
    clock = "SYS_EXTRACT_UTC(SYSTIMESTAMP)"
    no_table = " FROM dual"
    system_columns = ("rowid",)
    spare_suffixes = ("__new", "__old")

    def identity(self, table: Table) -> str:
        # Our tables are in the user's own schema unless `schemas_are_users`, so that one goes without saying.
        user = str(self.settings.get("user"))
        owner = user.rpartition("[")[2].strip(']"')  # a proxy logs in as proxy[owner]
        return table.label.removeprefix(f"{owner.lower()}.")

    def table(self, schema: str, name: str) -> Table:
        if self.settings.get("schemas_are_users"):
            return super().table(schema, name)
        return Table((self.cased(names.shorten(f"{schema}_{name}".lower())),))

    # Types and values

    def type_name(self, column_type: Type) -> str:
        return "CLOB" if column_type.large else super().type_name(column_type)

    def stored(self, column_type: Type) -> Type:
        return _DESCRIBED_AS.get(column_type.kind, column_type)

    def literal(self, value: object) -> str:
        if isinstance(value, float):
            return f"TO_BINARY_DOUBLE('{value!r}')"  # a bare literal is a NUMBER, which ends at 1e126
        if isinstance(value, bool):
            return "1" if value else "0"
        return super().literal(value)

    def string(self, text: str) -> str:
        plain = super().string
        if len(text.encode()) <= MAX_TEXT_BYTES:
            return plain(text)
        size = MAX_TEXT_BYTES // 4  # a character takes at most four bytes
        pieces = [text[start : start + size] for start in range(0, len(text), size)]
        return " || ".join(f"TO_CLOB({plain(piece)})" for piece in pieces)

    def bound(self, moment: datetime, field: Field) -> str:
        if not field.whole_seconds:
            return super().bound(moment, field)
        # Rounded up, a bound admits the same whole seconds under >= and <.
        second = utc(moment).replace(tzinfo=None) + timedelta(microseconds=-moment.microsecond % 10**6)
        return f"TO_DATE('{second.isoformat(' ')}', '{_SECOND}')"

    def value(self, field: Field, alias: str = "") -> str:
        value = super().value(field, alias)
        if not field.variant:
            return value
        if field.type.kind == "timestamptz":  # the driver drops an offset, and refuses a named zone
            in_utc = self._to_microseconds(self.to_utc(value))
            return self.cast(self.from_utc(in_utc), field.type)
        if field.type.kind == "timestamp" and not field.whole_seconds:
            return self._to_microseconds(value)
        if field.type == types.TEXT:
            return f"TO_CHAR({value})"
        return self.cast(value, field.type)

    def _to_microseconds(self, timestamp: str) -> str:
        """Cut a timestamp to microseconds, as the driver cuts it. A CAST alone would round."""
        text = f"TO_CHAR({timestamp}, '{_SECOND}.FF6')"
        return self.cast(self.parse(text, types.TIMESTAMP), types.TIMESTAMP)

    def convert(self, value: str, old: Type, new: Type) -> str:
        if old.large and new == types.TEXT:
            return f"TO_CHAR({value})"  # which fails if it is too long, where a CAST would cut it
        return super().convert(value, old, new)

    def cast(self, value: str, column_type: Type) -> str:
        return f"TO_{self.type_name(column_type)}({value})" if is_lob(column_type) else super().cast(value, column_type)

    def parse(self, text: str, column_type: Type) -> str:
        if column_type.kind == "binary":
            return self.cast(f"HEXTORAW({text})", column_type)
        if column_type.kind == "date":
            return f"TO_DATE({text}, '{_DAY}')"
        if column_type.kind == "timestamp":
            return f"TO_TIMESTAMP({text}, '{_SECOND}.FF')"
        return super().parse(text, column_type)

    def to_text(self, value: str, column_type: Type) -> str:
        match column_type.kind:
            case "text" if column_type.large:
                return self.cast(value, column_type)
            case "decimal" if column_type.scale or not column_type.precision:
                return number_text(value)
            case "integer" | "bigint" | "decimal":
                return f"TO_CHAR({value})"
            case "double":
                return double_text(value)
            case "boolean":  # 23ai's own is converted to a number by =, but not by a simple CASE
                return f"CASE WHEN {value} = 1 THEN 'true' WHEN {value} = 0 THEN 'false' END"
            case "date":
                return f"TO_CHAR({value}, '{_DAY}')"
            case "timestamp":  # perhaps a DATE, which refuses FF
                text = f"TO_CHAR(CAST({value} AS TIMESTAMP(9)), '{_SECOND}.FF6')"
                return f"RTRIM(RTRIM({text}, '0'), '.')"
            case "other" if column_type.native == RAW:
                return f"LOWER(RAWTOHEX({value}))"
            case "other" if serializer := _serializer(column_type):
                return self.cast(serializer.format(value), types.LARGE_TEXT)
            case "binary":
                return blob_text(value)
        return super().to_text(value, column_type)

    def to_utc(self, zoned: str) -> str:
        return f"SYS_EXTRACT_UTC({zoned})"

    def from_utc(self, timestamp: str) -> str:
        return f"FROM_TZ({timestamp}, '+00:00')"

    # Between systems

    def exported(self, field: Field) -> str:
        if field.type.native == "BFILE":
            return self.cast(field.sql, types.BINARY)
        if field.type.native == "LONG":  # no function takes one
            return field.sql
        return super().exported(field)

    def is_out_of_range(self, field: Field) -> str | None:
        return f"{field.sql} < {self.bound(datetime.min, field)}" if field.type.kind in MOMENTS else None

    def out_of_range_text(self, field: Field) -> str:
        return f"{super().out_of_range_text(field)} || ' BC'"

    # Expressions

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_LIKE({text}, {self._anchored(f'({pattern})')}, 'cn')"

    def rewrite(self, text: str, pattern: str, replacement: str) -> str:
        return f"REGEXP_REPLACE({text}, {self._anchored(pattern)}, {self.string(replacement)}, 1, 1, 'cn')"

    def _anchored(self, pattern: str) -> str:
        return self.string(rf"^{pattern}\z")  # $ would also match before a final newline

    def trim(self, text: str, characters: str) -> str:
        return f"LTRIM(RTRIM({text}, {self.string(characters)}), {self.string(characters)})"

    def add_seconds(self, timestamp: str, seconds: str) -> str:
        return f"({timestamp} + NUMTODSINTERVAL({seconds}, 'SECOND'))"

    def add_days(self, timestamp: str, days: str) -> str:
        return f"({timestamp} + NUMTODSINTERVAL({days}, 'DAY'))"

    def hour(self, timestamp: str) -> str:
        return self.cast(f"TRUNC({timestamp}, 'HH24')", types.TIMESTAMP)

    def differs(self, left: str, right: str, column_type: Type) -> str:
        if _serializer(column_type):
            return self.differs(self.to_text(left, column_type), self.to_text(right, column_type), types.LARGE_TEXT)
        if is_lob(column_type):
            one_is_null = f"CASE WHEN {left} IS NULL AND {right} IS NULL THEN 0 ELSE 1 END"
            return f"(COALESCE(DBMS_LOB.COMPARE({left}, {right}), {one_is_null}) <> 0)"
        return f"(DECODE({left}, {right}, 0, 1) = 1)"

    def sha256(self, text: str) -> str:
        return f"LOWER({upper_sha256(text)})"

    def digest(self, texts: Sequence[str]) -> str:
        return self.sha256(joined_hashes(texts))

    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        digest = self.digest(
            [self.to_text(value, column_type) for value, column_type in values]
        )  # ORA_HASH has 32 bits
        return f"TO_NUMBER(SUBSTR({digest}, 1, 15), '{'x' * 15}')"

    # Queries

    def fence(self, select: str) -> str:
        # ROWNUM keeps out predicates too, which the NO_MERGE hint would let in.
        return f"(SELECT * FROM ({select}) f WHERE ROWNUM >= 1)"

    def limit(self, select: str, rows: int) -> str:
        return f"{select} FETCH FIRST {rows} ROWS ONLY"

    # Statements

    def create_schema(self, table: Table) -> list[str]:
        return []  # a schema is a user, whom a DBA creates

    def create_index(self, table: Table, role: str, columns: Sequence[str], unique: bool = False) -> list[str]:
        index = self.companion(table, f"__{role}")
        kind = "UNIQUE INDEX" if unique else "INDEX"
        return [f"CREATE {kind} {index} ON {table} ({self.listed(columns)})"]

    def drop_index(self, table: Table, role: str) -> list[str]:
        return [f"DROP INDEX {self.companion(table, f'__{role}')}"]

    def add_columns(self, table: Table, schema: Schema) -> list[str]:
        return [f"ALTER TABLE {table} ADD ({self.definitions(schema)})"] if schema else []

    def widen(self, table: Table, fields: Fields, wider: Schema) -> list[str]:
        statements = []
        for name, new in wider.items():
            column = fields[name].sql
            old = fields[name].type
            if (old.exact and new.exact) or old.kind == new.kind == "timestamp":
                statements.append(f"ALTER TABLE {table} MODIFY ({column} {self.type_name(new)})")
                continue
            # Only an empty column can change its kind, so the values move to a new one.
            spare = names.shorten(f"{names.AUDIT}wider_{name}")
            statements += [
                *self.add_columns(table, {spare: new}),
                f"UPDATE {table} SET {self.quote(spare)} = {self.convert(column, old, new)}",
                self.together(
                    f"ALTER TABLE {table} DROP COLUMN {column}",
                    f"ALTER TABLE {table} RENAME COLUMN {self.quote(spare)} TO {column}",
                ),
            ]
        return statements

    def together(self, *ddl: str, undo: str = "") -> str:
        """Return DDL as one call, which the server finishes even if we die. `undo` runs if any but the first fails."""
        first, *rest = map(self._execute_immediate, ddl)
        if undo:
            handler = f"EXCEPTION WHEN OTHERS THEN {self._execute_immediate(undo)} RAISE;"
            rest = ["BEGIN", *rest, handler, "END;"]
        return " ".join(["BEGIN", first, *rest, "END;"])

    def _execute_immediate(self, statement: str) -> str:
        return f"EXECUTE IMMEDIATE {self.string(statement)};"

    def create_work(self, table: Table, select: str) -> list[str]:
        # A private temporary table cannot hold LOBs, and a global one outlives a dead run just the same.
        return [f"CREATE TABLE {table} NOLOGGING AS {select}"]

    def drop_work(self, table: Table) -> str:
        return f"DROP TABLE {table} PURGE"


def _serializer(column_type: Type) -> str | None:
    """Return the SQL that gives the text of a type which can be neither compared nor cast, or None for any other."""
    is_object_type = column_type.native.startswith('"')  # only those have a quoted name
    return _OBJECT_SERIALIZER if is_object_type else _SERIALIZERS.get(column_type.native)


def is_lob(column_type: Type) -> bool:
    """Return whether a type is stored as a CLOB or a BLOB."""
    return column_type.large or column_type.kind == "binary"
