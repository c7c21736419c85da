"""DuckDB's SQL."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from incremental_assets.core import types
from incremental_assets.core.types import Type
from incremental_assets.sql.dialect import Dialect, Table

TYPES = {
    "VARCHAR": types.TEXT,
    "INTEGER": types.INTEGER,
    "BIGINT": types.BIGINT,
    "DOUBLE": types.DOUBLE,
    "BOOLEAN": types.BOOLEAN,
    "DATE": types.DATE,
    "TIMESTAMP": types.TIMESTAMP,
    "TIMESTAMP WITH TIME ZONE": types.TIMESTAMPTZ,
    "BLOB": types.BINARY,
}


class DuckDBDialect(Dialect):
    """DuckDB's departures from the common SQL."""

    type_names = {known.kind: name for name, known in TYPES.items()} | {"decimal": "DECIMAL"}
    clock = "CAST(now() AS TIMESTAMP)"

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        super().__init__({"schema": "main", **(settings or {})})

    def table(self, schema: str, name: str) -> Table:
        # In the file bronze.duckdb, a bare "bronze" could mean the file or the schema.
        table = super().table(schema, name)
        return Table((schema, *table.parts)) if schema == self.settings.get("database") else table

    def parse(self, text: str, column_type: Type) -> str:
        return f"UNHEX({text})" if column_type.kind == "binary" else super().parse(text, column_type)

    def to_text(self, value: str, column_type: Type) -> str:
        if column_type.kind == "binary":
            return f"LOWER(HEX({value}))"
        if column_type.kind == "timestamptz":  # a computed column is also read by sessions that are not in UTC
            return self.to_text(f"timezone('UTC', {self.cast(value, column_type)})", types.TIMESTAMP)
        text = super().to_text(value, column_type)
        if not column_type.scale:
            return text
        # RTRIM is slow, and few decimals need it.
        plain = self.cast(value, types.TEXT)
        return f"CASE WHEN suffix({plain}, '0') THEN {text} ELSE {plain} END"

    def uncollated(self, text: str) -> str:
        return f"{text} COLLATE C"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_full_match({text}, {self.string(pattern)})"

    def trim(self, text: str, characters: str) -> str:
        return f"CASE WHEN {self._is_padded(text, characters)} THEN {super().trim(text, characters)} ELSE {text} END"

    def trim_where(self, text: str, text_type: Type, *, characters: str, condition: str) -> str:
        trimmed = f"CASE WHEN {condition} THEN {super().trim(text, characters)} ELSE {text} END"
        return f"CASE WHEN {self._is_padded(text, characters)} THEN {trimmed} ELSE {text} END"

    def _is_padded(self, text: str, characters: str) -> str:
        # TRIM with a set of characters is slow, and few values need it. An IN would become a join for each column,
        # and `list_contains` takes a time that grows as the square of their number.
        escapes = "".join(f"\\x{{{ord(character):x}}}" for character in characters)
        at_either_end = self.string(f"^[{escapes}]|[{escapes}]$")
        return f"regexp_matches({text}, {at_either_end})"

    def digest(self, texts: Sequence[str]) -> str:
        # One concat, which passes over NULL, builds no strings on the way.
        arguments = ", ".join(f"strlen({text}), ':', {text}" for text in texts) or "''"
        return self.sha256(f"concat({arguments})")

    def sha256(self, text: str) -> str:
        return f"sha256({text})"

    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        # Hashed again, since hash(a, b) combines its parts too plainly for a sum.
        return f"hash(hash({', '.join(value for value, _ in values)}))"

    def upsert(
        self, table: Table, key: Sequence[str], columns: Sequence[str], select: str, whole_rows: bool = True
    ) -> list[str]:
        if not whole_rows:
            return super().upsert(table, key, columns, select=select)
        # Five times as fast as MERGE on scattered keys.
        return [self.delete(table, key, select), self.insert(table, columns, f"{select} ORDER BY {self.listed(key)}")]
