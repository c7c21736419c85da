"""PostgreSQL's SQL."""

from __future__ import annotations

import re
from collections.abc import Sequence

from incremental_assets.core import types
from incremental_assets.core.types import Type
from incremental_assets.sql.dialect import Dialect, Field, Table, quoted

TYPES = {
    "text": types.TEXT,
    "varchar": types.TEXT,
    "bpchar": types.TEXT,
    "int2": types.INTEGER,
    "int4": types.INTEGER,
    "int8": types.BIGINT,
    "float8": types.DOUBLE,
    "bool": types.BOOLEAN,
    "date": types.DATE,
    "timestamp": types.TIMESTAMP,
    "timestamptz": types.TIMESTAMPTZ,
    "bytea": types.BINARY,
}
_MANY_DIGITS = re.compile(r"\[0-9\]\{1,([0-9]{2})\}")


class PostgresDialect(Dialect):
    type_names = {type.kind: name.upper() for name, type in TYPES.items()} | {
        "text": "TEXT",
        "decimal": "NUMERIC",
    }
    has_number = True
    holds_nul = False
    clock = "(clock_timestamp() AT TIME ZONE 'UTC')"
    system_columns = ("tableoid", "ctid", "xmin", "xmax", "cmin", "cmax")

    def uncollated(self, text: str) -> str:
        return f'{text} COLLATE "default"'

    def parse(self, text: str, type: Type) -> str:
        return f"decode({text}, 'hex')" if type.kind == "binary" else super().parse(text, type)

    def to_text(self, value: str, type: Type) -> str:
        if type.kind == "decimal":
            return f"CAST(trim_scale({value}) AS TEXT)"
        return f"encode({value}, 'hex')" if type.kind == "binary" else super().to_text(value, type)

    def exported(self, field: Field) -> str:
        if field.type.native.endswith("[]"):
            return f"CAST(to_json({field.sql}) AS TEXT)"
        return f"CAST({field.sql} AS NUMERIC)" if field.type.native == "money" else super().exported(field)

    def is_out_of_range(self, field: Field) -> str | None:
        if field.type.kind == "decimal":
            return f"{field.sql} IN ('NaN', 'Infinity', '-Infinity')"
        return super().is_out_of_range(field)

    def parse_out_of_range(self, text: str, type: Type) -> str:
        if type.kind == "decimal":
            held = "'NaN'" if type.precision else "'NaN', 'Infinity', '-Infinity'"
            return self.cast(f"CASE WHEN {text} IN ({held}) THEN {text} END", type)
        return super().parse_out_of_range(text, type)

    def matches(self, text: str, pattern: str) -> str:
        def test(pattern: str) -> str:
            return f"({text} ~ {self.string(f'^(?:{pattern})$')})"

        if not (bounds := _MANY_DIGITS.findall(pattern)):
            return test(pattern)
        # A long counted repeat triples the time of every match, and no short text can go past its bound.
        unbounded, longest = test(_MANY_DIGITS.sub("[0-9]+", pattern)), min(map(int, bounds))
        return f"CASE WHEN octet_length({text}) <= {longest} THEN {unbounded} ELSE {test(pattern)} END"

    def trim(self, text: str, characters: str) -> str:
        return f"btrim({text}, {self.string(characters)})"

    def differs(self, left: str, right: str, type: Type) -> str:
        if type.kind == "other":  # json, xml and others have no equality
            left, right = self.to_text(left, type), self.to_text(right, type)
        return super().differs(left, right, type)

    def ordered(self, value: str, type: Type) -> str:
        return f'{value} COLLATE "C"' if type.kind == "text" else value

    def sha256(self, text: str) -> str:
        return f"encode(sha256(convert_to({text}, 'UTF8')), 'hex')"

    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        return f"hashtextextended(CAST(ROW({', '.join(value for value, _ in values)}) AS TEXT), 0)"

    def fence(self, select: str) -> str:
        return f"({select} OFFSET 0)"

    def create_schema(self, table: Table) -> list[str]:
        return super().create_schema(Table(table.parts[-2:]))  # CREATE SCHEMA takes no database's name

    def create_index(self, table: Table, role: str, columns: Sequence[str], unique: bool = False) -> list[str]:
        name = quoted(self.companion(table, f"__{role}").parts[-1])
        return [f"CREATE {'UNIQUE ' * unique}INDEX IF NOT EXISTS {name} ON {table} ({self.listed(columns)})"]

    def drop_index(self, table: Table, role: str) -> list[str]:
        return [f"DROP INDEX IF EXISTS {self.companion(table, f'__{role}')}"]

    def create_work(self, table: Table, select: str) -> list[str]:
        # Without statistics the planner scans Silver rather than looking up a few keys.
        return [*super().create_work(table, select), f"ANALYZE {table}"]
