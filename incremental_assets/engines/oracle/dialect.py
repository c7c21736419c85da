"""Oracle 19c's SQL. It has no boolean, takes '' for NULL, and can neither compare nor hash a LOB as it is."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

from incremental_assets.core import names, types
from incremental_assets.core.types import Schema, Type, utc
from incremental_assets.sql.dialect import MOMENTS, Dialect, Field, Fields, Table

MAX_TEXT_BYTES = 4000  # of a VARCHAR2, a literal or a concatenation
RAW = "RAW(2000)"

# Types that can be neither compared nor cast, with the SQL that gives their text.
_SERIALIZERS = {
    "JSON": "JSON_SERIALIZE({} RETURNING CLOB)",
    "VECTOR": "VECTOR_SERIALIZE({} RETURNING CLOB)",
    "XMLTYPE": "XMLSERIALIZE(CONTENT {} AS CLOB)",
    "OBJECT": "JSON_QUERY(JSON_OBJECT('v' VALUE {} RETURNING CLOB), '$.v' RETURNING CLOB ERROR ON ERROR)",
}
_DAY = "YYYY-MM-DD"
_SECOND = f"{_DAY} HH24:MI:SS"
_HASHES_PER_TEXT = MAX_TEXT_BYTES // 64
_DESCRIBED_AS = {
    "integer": Type("decimal", 10),
    "bigint": Type("decimal", 19),
    "boolean": Type("decimal", 1),
    "date": types.TIMESTAMP,
}


class OracleDialect(Dialect):
    upper_case = True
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
        own = str(self.settings.get("user")).rpartition("[")[2].strip(']"')  # a proxy logs in as proxy[owner]
        return table.label.removeprefix(f"{own.lower()}.")

    def table(self, schema: str, name: str) -> Table:
        if self.settings.get("schemas_are_users"):
            return super().table(schema, name)
        return Table((self.cased(names.shorten(f"{schema}_{name}".lower())),))

    # Types and values

    def type_name(self, type: Type) -> str:
        return "CLOB" if type.large else super().type_name(type)

    def stored(self, type: Type) -> Type:
        return _DESCRIBED_AS.get(type.kind, type)

    def literal(self, value: object) -> str:
        if isinstance(value, float):
            return f"TO_BINARY_DOUBLE('{value!r}')"  # a bare literal is a NUMBER, which ends at 1e126
        return super().literal(int(value) if isinstance(value, bool) else value)

    def string(self, text: str) -> str:
        plain = super().string
        if len(text.encode()) <= MAX_TEXT_BYTES:
            return plain(text)
        size = MAX_TEXT_BYTES // 4
        return " || ".join(f"TO_CLOB({plain(text[i : i + size])})" for i in range(0, len(text), size))

    def bound(self, moment: datetime, field: Field) -> str:
        if not field.whole_seconds:
            return super().bound(moment, field)
        # Rounded up, a bound admits the same whole seconds under >= and <.
        second = utc(moment).replace(tzinfo=None) + timedelta(microseconds=-moment.microsecond % 10**6)
        return f"TO_DATE('{second.isoformat(' ')}', '{_SECOND}')"

    def value(self, field: Field, alias: str = "") -> str:
        value, type = super().value(field, alias), field.type
        if not field.variant:
            return value
        if type.kind == "timestamptz":  # the driver drops an offset, and refuses a named zone
            return self.cast(self.from_utc(self._to_microseconds(self.to_utc(value))), type)
        if type.kind == "timestamp" and not field.whole_seconds:
            return self._to_microseconds(value)
        return f"TO_CHAR({value})" if type == types.TEXT else self.cast(value, type)

    def _to_microseconds(self, timestamp: str) -> str:
        """Cut as the driver cuts it. A CAST alone would round."""
        return self.cast(self.parse(f"TO_CHAR({timestamp}, '{_SECOND}.FF6')", types.TIMESTAMP), types.TIMESTAMP)

    def convert(self, value: str, old: Type, new: Type) -> str:
        if old.large and new == types.TEXT:
            return f"TO_CHAR({value})"  # which fails if it is too long, where a CAST would cut it
        return super().convert(value, old, new)

    def cast(self, value: str, type: Type) -> str:
        return f"TO_{self.type_name(type)}({value})" if is_lob(type) else super().cast(value, type)

    def parse(self, text: str, type: Type) -> str:
        if type.kind == "binary":
            return self.cast(f"HEXTORAW({text})", type)
        if type.kind == "date":
            return f"TO_DATE({text}, '{_DAY}')"
        if type.kind == "timestamp":
            return f"TO_TIMESTAMP({text}, '{_SECOND}.FF')"
        return super().parse(text, type)

    def to_text(self, value: str, type: Type) -> str:
        match type.kind:
            case "text" if type.large:
                return self.cast(value, type)
            case "decimal" if type.scale or not type.precision:
                return _number_text(value)
            case "integer" | "bigint" | "decimal":
                return f"TO_CHAR({value})"
            case "double":
                return _double_text(value)
            case "boolean":  # 23ai's own is converted to a number by =, but not by a simple CASE
                return f"CASE WHEN {value} = 1 THEN 'true' WHEN {value} = 0 THEN 'false' END"
            case "date":
                return f"TO_CHAR({value}, '{_DAY}')"
            case "timestamp":  # perhaps a DATE, which refuses FF
                text = f"TO_CHAR(CAST({value} AS TIMESTAMP(9)), '{_SECOND}.FF6')"
                return f"RTRIM(RTRIM({text}, '0'), '.')"
            case "other" if type.native == RAW:
                return f"LOWER(RAWTOHEX({value}))"
            case "other" if type.native in _SERIALIZERS:
                return self.cast(_SERIALIZERS[type.native].format(value), types.LARGE_TEXT)
            case "binary":  # the hex of more would not fit a text, so its hash stands for it
                size = MAX_TEXT_BYTES // 2
                return (
                    f"CASE WHEN DBMS_LOB.GETLENGTH({value}) > {size} THEN 'sha256:' || LOWER({_lob_hash(value)}) "
                    f"ELSE LOWER(RAWTOHEX(DBMS_LOB.SUBSTR({value}, {size}, 1))) END"
                )
        return super().to_text(value, type)

    def to_utc(self, zoned: str) -> str:
        return f"SYS_EXTRACT_UTC({zoned})"

    def from_utc(self, timestamp: str) -> str:
        return f"FROM_TZ({timestamp}, '+00:00')"

    # Between systems

    def exported(self, field: Field) -> str:
        if field.type.native == "BFILE":
            return self.cast(field.sql, types.BINARY)
        return field.sql if field.type.native == "LONG" else super().exported(field)  # no function takes a LONG

    def is_out_of_range(self, field: Field) -> str | None:
        return f"{field.sql} < {self.bound(datetime.min, field)}" if field.type.kind in MOMENTS else None

    def out_of_range_text(self, field: Field) -> str:
        return f"{super().out_of_range_text(field)} || ' BC'"

    # Expressions

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_LIKE({text}, {self._whole(f'({pattern})')}, 'cn')"

    def rewrite(self, text: str, pattern: str, replacement: str) -> str:
        return f"REGEXP_REPLACE({text}, {self._whole(pattern)}, {self.string(replacement)}, 1, 1, 'cn')"

    def _whole(self, pattern: str) -> str:
        return self.string(rf"^{pattern}\z")  # $ would also match before a final newline

    def trim(self, text: str, characters: str) -> str:
        return f"LTRIM(RTRIM({text}, {self.string(characters)}), {self.string(characters)})"

    def add_seconds(self, timestamp: str, seconds: str) -> str:
        return f"({timestamp} + NUMTODSINTERVAL({seconds}, 'SECOND'))"

    def add_days(self, timestamp: str, days: str) -> str:
        return f"({timestamp} + NUMTODSINTERVAL({days}, 'DAY'))"

    def hour(self, timestamp: str) -> str:
        return self.cast(f"TRUNC({timestamp}, 'HH24')", types.TIMESTAMP)

    def differs(self, left: str, right: str, type: Type) -> str:
        if type.native in _SERIALIZERS:
            return self.differs(self.to_text(left, type), self.to_text(right, type), types.LARGE_TEXT)
        if is_lob(type):
            one_is_null = f"CASE WHEN {left} IS NULL AND {right} IS NULL THEN 0 ELSE 1 END"
            return f"(COALESCE(DBMS_LOB.COMPARE({left}, {right}), {one_is_null}) <> 0)"
        return f"(DECODE({left}, {right}, 0, 1) = 1)"

    def sha256(self, text: str) -> str:
        return f"LOWER({_hash(text)})"

    def digest(self, texts: Sequence[str]) -> str:
        # The texts themselves may be too long to concatenate, and so may their hashes.
        parts = [f"CASE WHEN LENGTH({text}) > 0 THEN {_hash(text)} ELSE '-' END" for text in texts] or ["'-'"]
        while len(parts) > _HASHES_PER_TEXT:
            starts = range(0, len(parts), _HASHES_PER_TEXT)
            parts = [_hash(" || ".join(parts[i : i + _HASHES_PER_TEXT])) for i in starts]
        return self.sha256(" || ".join(parts))

    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        digest = self.digest([self.to_text(value, type) for value, type in values])  # ORA_HASH has 32 bits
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
        return [f"CREATE {'UNIQUE ' * unique}INDEX {index} ON {table} ({self.listed(columns)})"]

    def drop_index(self, table: Table, role: str) -> list[str]:
        return [f"DROP INDEX {self.companion(table, f'__{role}')}"]

    def add_columns(self, table: Table, schema: Schema) -> list[str]:
        return [f"ALTER TABLE {table} ADD ({self.definitions(schema)})"] if schema else []

    def widen(self, table: Table, fields: Fields, wider: Schema) -> list[str]:
        statements = []
        for name, new in wider.items():
            column, old = fields[name].sql, fields[name].type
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
        """DDL as one call, which the server finishes even if we die. `undo` runs if any but the first fails."""
        first, *rest = (f"EXECUTE IMMEDIATE {self.string(statement)};" for statement in ddl)
        if undo:
            rest = ["BEGIN", *rest, f"EXCEPTION WHEN OTHERS THEN EXECUTE IMMEDIATE {self.string(undo)};"]
            rest.append("RAISE; END;")
        return " ".join(["BEGIN", first, *rest, "END;"])

    def create_work(self, table: Table, select: str) -> list[str]:
        # A private temporary table cannot hold LOBs, and a global one outlives a dead run just the same.
        return [f"CREATE TABLE {table} NOLOGGING AS {select}"]

    def drop_work(self, table: Table) -> str:
        return f"DROP TABLE {table} PURGE"


def is_lob(type: Type) -> bool:
    """Whether a type is stored as a CLOB or a BLOB."""
    return type.large or type.kind == "binary"


def _hash(text: str) -> str:
    """SHA-256 in upper-case hex. `to_text` and `string` spell every large text as TO_CLOB(...)."""
    return _lob_hash(text) if text.startswith("TO_CLOB(") else f"RAWTOHEX(STANDARD_HASH({text}, 'SHA256'))"


def _lob_hash(lob: str) -> str:
    return f"RAWTOHEX(DBMS_CRYPTO.HASH({lob}, 4))"  # SQL cannot name the constant HASH_SH256


def _number_text(number: str) -> str:
    shortest = f"TO_CHAR({number}, 'TM9', 'NLS_NUMERIC_CHARACTERS=''.,''')"
    return rf"REGEXP_REPLACE({shortest}, '^(-?)[.]', '\10.')"  # TM9 writes 0.5 as .5


def _double_text(double: str) -> str:
    """The fewest digits that read back as the same double. Oracle writes 0.1 as 1.0000000000000001E-001."""
    *short, full = (f"TO_CHAR({double}, '9.{'9' * decimals}EEEE')" for decimals in (14, 15, 16))
    tries = " ".join(f"WHEN TO_BINARY_DOUBLE({text}) THEN {text}" for text in short)
    plain = _number_text(f"TO_NUMBER(CASE {double} {tries} ELSE {full} END)")
    return (
        f"CASE WHEN {double} = 0 THEN '0' WHEN ABS({double}) BETWEEN 1e-40 AND 1e40 THEN {plain} "
        f"ELSE TO_CHAR({double}) END"
    )
