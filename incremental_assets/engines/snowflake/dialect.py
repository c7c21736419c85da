"""Snowflake's SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from incremental_assets.core import types
from incremental_assets.core.types import Schema, Type
from incremental_assets.engines.snowflake import fences
from incremental_assets.sql.dialect import MOMENTS, Dialect, Field, Fields, Table

_SPATIAL = ("GEOGRAPHY", "GEOMETRY")  # which CAST, HASH and comparisons refuse
_NESTED = ("ARRAY", "OBJECT")  # a column of these may be a VECTOR, a MAP or structured, until it is cast


class WithOffset(Field):
    """A TIMESTAMP_TZ column. Our own zoned columns are TIMESTAMP_LTZ."""


class SnowflakeDialect(Dialect):
    """Snowflake's departures from the common SQL."""

    upper_case = True
    type_names: ClassVar = {
        "text": "VARCHAR",
        "decimal": "NUMBER",
        "integer": "NUMBER(10,0)",
        "bigint": "NUMBER(19,0)",
        "double": "FLOAT",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP_NTZ(6)",
        "timestamptz": "TIMESTAMP_LTZ(6)",
        "binary": "BINARY",
    }
    holds_any_year = False
    clock = "SYSDATE()"

    def is_own_database(self, name: str) -> bool:
        return name.lower() == str(self.settings.get("database")).lower()

    def stored(self, column_type: Type) -> Type:
        # Someone else's NUMBER(19,0) can exceed 64 bits, so none is taken for a bigint.
        if column_type.kind in ("integer", "bigint"):
            return Type("decimal", column_type.whole_digits)
        return super().stored(column_type)

    def string(self, text: str) -> str:
        return super().string(text.replace("\\", "\\\\"))

    def value(self, field: Field, alias: str = "") -> str:
        value = super().value(field, alias)
        return self.cast(value, field.type) if field.variant else value

    def assigned(self, value: str, field: Field) -> str:
        # MERGE, INSERT and UNION refuse one kind of timestamp in place of another.
        if isinstance(field, WithOffset):
            return f"CAST({value} AS TIMESTAMP_TZ(6))"
        return self.cast(value, field.type) if field.type.kind == "timestamptz" else value

    def cast(self, value: str, column_type: Type) -> str:
        if column_type.native in _SPATIAL:
            return f"TO_{column_type.native}({value})"
        return super().cast(value, column_type)

    def parse(self, text: str, column_type: Type) -> str:
        # Snowflake may compute a CASE's branch for rows that do not take it.
        if column_type.kind == "binary":
            return f"TRY_HEX_DECODE_BINARY({text})"
        return f"TRY_CAST({text} AS {self.type_name(column_type)})"

    def narrow(self, number: str, column_type: Type) -> str:
        return self.parse(self.cast(number, types.TEXT), column_type)  # TRY_CAST takes only text

    def convert(self, value: str, old: Type, new: Type) -> str:
        if old.kind == new.kind and new.kind in ("timestamp", "timestamptz"):
            return self.cast(value, new)  # others' columns hold nanoseconds, which ours could not compare
        return super().convert(value, old, new)

    def to_text(self, value: str, column_type: Type) -> str:
        match column_type.native or column_type.kind:
            case "double":
                return _double_text(value)
            case "date":
                return f"TO_VARCHAR({value}, 'YYYY-MM-DD')"
            case "timestamp":
                return f"RTRIM(RTRIM(TO_VARCHAR({value}, 'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.')"
            case "TIME":
                return f"RTRIM(RTRIM(TO_VARCHAR({value}, 'HH24:MI:SS.FF9'), '0'), '.')"
            case "binary":
                return f"LOWER(HEX_ENCODE({value}))"
            case "GEOGRAPHY" | "GEOMETRY":
                return f"ST_ASEWKT({value})"
            case "ARRAY" | "OBJECT":
                value = self.cast(value, column_type)
        return super().to_text(value, column_type)

    def to_utc(self, zoned: str) -> str:
        # Cast alone, a TIMESTAMP_TZ would drop its offset rather than apply it.
        return super().to_utc(f"CONVERT_TIMEZONE('UTC', {zoned})")

    def exported(self, field: Field) -> str:
        if field.type.native in ("VARIANT", *_NESTED):  # cast to text, a VARIANT's text would lose its quotes
            return f"TO_JSON({self.value(field)})"
        return super().exported(field)

    def is_out_of_range(self, field: Field) -> str | None:
        # By the year, since the calendar's last nanoseconds are past the last value that a literal of ours has.
        return f"YEAR({self.exported(field)}) NOT BETWEEN 1 AND 9999" if field.type.kind in MOMENTS else None

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_LIKE({text}, {self.string(pattern)})"

    def add_seconds(self, timestamp: str, seconds: str) -> str:
        return f"DATEADD(SECOND, {seconds}, {timestamp})"

    def add_days(self, timestamp: str, days: str) -> str:
        return f"DATEADD(DAY, {days}, {timestamp})"

    def differs(self, left: str, right: str, column_type: Type) -> str:
        return super().differs(self._comparable(left, column_type), self._comparable(right, column_type), column_type)

    def _comparable(self, value: str, column_type: Type) -> str:
        """Return a value in a form that can be compared and hashed."""
        if column_type.native in _SPATIAL:
            return self.to_text(value, column_type)
        return self.cast(value, column_type) if column_type.native in _NESTED else value

    def sha256(self, text: str) -> str:
        return f"SHA2({text}, 256)"

    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        return f"HASH({', '.join(self._comparable(value, column_type) for value, column_type in values)})"

    def fence(self, select: str) -> str:
        return fences.mark(select)

    def widen(self, table: Table, fields: Fields, wider: Schema) -> list[str]:
        # ALTER adds whole digits to a number and no more. Any other change takes a copy of the table.
        if all(_differs_in_whole_digits(fields[name].type, new) for name, new in wider.items()):
            return [
                f"ALTER TABLE {table} ALTER COLUMN {fields[name].sql} SET DATA TYPE {self.type_name(new)}"
                for name, new in wider.items()
            ]
        columns = []
        for name, field in fields.items():
            if name in wider:
                converted = self.convert(field.sql, field.type, wider[name])
                columns.append(f"{self.cast(converted, wider[name])} AS {field.sql}")
            else:
                columns.append(field.sql)
        return [f"CREATE OR REPLACE TABLE {table} COPY GRANTS AS SELECT {', '.join(columns)} FROM {table}"]


def _differs_in_whole_digits(old: Type, new: Type) -> bool:
    """Return whether two types are exact numbers that differ at most in their digits before the point."""
    return old.exact and new.exact and old.scale == new.scale


def _double_text(double: str) -> str:
    """Return a double as the first text that reads back as the same number. The plain one has about ten digits."""

    def with_decimals(count: int) -> str:
        return f"TO_VARCHAR({double}, 'FM9.{'9' * count}EE')"

    tries = (f"TO_VARCHAR({double})", with_decimals(14), with_decimals(15))
    cases = " ".join(f"WHEN TRY_TO_DOUBLE({text}) = {double} THEN {text}" for text in tries)
    return f"CASE {cases} ELSE {with_decimals(16)} END"
