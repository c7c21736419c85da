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
    """PostgreSQL's departures from the common SQL."""

    type_names = {known.kind: name.upper() for name, known in TYPES.items()} | {
        "text": "TEXT",
        "decimal": "NUMERIC",
    }
    has_number = True
    holds_nul = False
    clock = "(clock_timestamp() AT TIME ZONE 'UTC')"
    system_columns = ("tableoid", "ctid", "xmin", "xmax", "cmin", "cmax")

    def uncollated(self, text: str) -> str:
        return f'{text} COLLATE "default"'

    def parse(self, text: str, column_type: Type) -> str:
        return f"decode({text}, 'hex')" if column_type.kind == "binary" else super().parse(text, column_type)

    def to_text(self, value: str, column_type: Type) -> str:
        if column_type.kind == "decimal":
            return f"CAST(trim_scale({value}) AS TEXT)"
        if column_type.kind == "binary":
            return f"encode({value}, 'hex')"
        return super().to_text(value, column_type)

    def exported(self, field: Field) -> str:
        if field.type.native.endswith("[]"):
            return f"CAST(to_json({field.sql}) AS TEXT)"
        if field.type.native == "money":
            return f"CAST({field.sql} AS NUMERIC)"
        if field.type.native == "xml":  # as the server prints it, which is all that its log has. A cast keeps <?xml?>.
            return f"CASE WHEN {field.sql} IS NOT NULL THEN format('%s', {field.sql}) END"
        return super().exported(field)

    def is_out_of_range(self, field: Field) -> str | None:
        if field.type.kind == "decimal":
            return f"{field.sql} IN ('NaN', 'Infinity', '-Infinity')"
        return super().is_out_of_range(field)

    def parse_out_of_range(self, text: str, column_type: Type) -> str:
        if column_type.kind == "decimal":
            held = "'NaN'" if column_type.precision else "'NaN', 'Infinity', '-Infinity'"
            return self.cast(f"CASE WHEN {text} IN ({held}) THEN {text} END", column_type)
        return super().parse_out_of_range(text, column_type)

    def matches(self, text: str, pattern: str) -> str:
        exact = self._matches_whole(text, pattern)
        bounds = _MANY_DIGITS.findall(pattern)
        if not bounds:
            return exact
        # A long counted repeat triples the time of every match, and no short text can go past its bound.
        unbounded = self._matches_whole(text, _MANY_DIGITS.sub("[0-9]+", pattern))
        longest = min(map(int, bounds))
        return f"CASE WHEN octet_length({text}) <= {longest} THEN {unbounded} ELSE {exact} END"

    def _matches_whole(self, text: str, pattern: str) -> str:
        anchored = self.string(f"^(?:{pattern})$")
        return f"({text} ~ {anchored})"

    def trim(self, text: str, characters: str) -> str:
        return f"btrim({text}, {self.string(characters)})"

    def differs(self, left: str, right: str, column_type: Type) -> str:
        if column_type.kind == "other":  # json, xml and others have no equality
            left = self.to_text(left, column_type)
            right = self.to_text(right, column_type)
        return super().differs(left, right, column_type)

    def ordered(self, value: str, column_type: Type) -> str:
        return f'{value} COLLATE "C"' if column_type.kind == "text" else value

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
        kind = "UNIQUE INDEX" if unique else "INDEX"
        return [f"CREATE {kind} IF NOT EXISTS {name} ON {table} ({self.listed(columns)})"]

    def drop_index(self, table: Table, role: str) -> list[str]:
        return [f"DROP INDEX IF EXISTS {self.companion(table, f'__{role}')}"]

    def create_work(self, table: Table, select: str) -> list[str]:
        # Without statistics the planner scans Silver rather than looking up a few keys.
        return [*super().create_work(table, select), f"ANALYZE {table}"]
