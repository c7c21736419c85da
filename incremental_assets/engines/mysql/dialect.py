"""MySQL's and MariaDB's SQL, as far as a source needs it. It means the same under any `sql_mode`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from incremental_assets.core import dates
from incremental_assets.core.types import TEXT, Type
from incremental_assets.sql.dialect import MOMENTS, NAME_PART, Dialect, Field, Table

_ZERO_DATE = "0000-00-00"


def backticked(name: str) -> str:
    """Return the identifier of a name. Double quotes would make it a text."""
    return "`" + name.replace("`", "``") + "`"


class MySQLTable(Table):
    """A table whose name is written in backticks."""

    def __str__(self) -> str:
        return ".".join(map(backticked, self.parts))


class MySQLDialect(Dialect):
    """MySQL's departures from the common SQL. The setting `is_mariadb` says which of the two the server is."""

    type_names = {
        "text": "CHAR CHARACTER SET utf8mb4",
        "integer": "SIGNED",
        "bigint": "SIGNED",
        "decimal": "DECIMAL",
        "double": "DOUBLE",
        "date": "DATE",
        "timestamp": "DATETIME(6)",
        "timestamptz": "DATETIME(6)",  # each statement runs in UTC
        "binary": "BINARY",
    }
    clock = "UTC_TIMESTAMP(6)"

    def quote(self, name: str) -> str:
        return backticked(name)

    def parse_table(self, text: str) -> Table:
        return MySQLTable(tuple(part.strip('"') for part in re.findall(NAME_PART, text)))  # it folds no name

    def string(self, text: str) -> str:
        # What a backslash means depends on NO_BACKSLASH_ESCAPES.
        return f"_utf8mb4 x'{text.encode().hex()}'" if "\\" in text else super().string(text)

    def to_text(self, value: str, column_type: Type) -> str:
        match column_type.native or column_type.kind:
            case "binary":
                return f"LOWER(HEX({value}))"
            case "geometry":  # as PostGIS spells it
                system = f"CASE ST_SRID({value}) WHEN 0 THEN '' ELSE CONCAT('SRID=', ST_SRID({value}), ';') END"
                # MySQL would put the latitude first in a geographic system. MariaDB never does, and takes no option.
                options = "" if self.settings.get("is_mariadb") else ", 'axis-order=long-lat'"
                return f"CONCAT({system}, ST_AsText({value}{options}))"
            case "decimal":
                text = self.cast(value, TEXT)
                bare = f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text}))"
                return f"CASE WHEN LOCATE('.', {text}) THEN {bare} ELSE {text} END"
        return self.cast(_in_full(value, column_type), TEXT)

    def exported(self, field: Field) -> str:
        if field.type.kind in MOMENTS:  # the zero date stands for no date
            text = self.to_text(field.sql, field.type)
            return f"CASE WHEN LEFT({text}, 10) <> '{_ZERO_DATE}' THEN {text} END"
        if field.type.kind == "text":  # a CAST of more than max_allowed_packet would give NULL
            return field.sql
        return _in_full(super().exported(field), field.type)

    def is_out_of_range(self, field: Field) -> str | None:
        if field.type.kind not in ("date", "timestamp"):
            return None
        day = f"LEFT({self.to_text(field.sql, field.type)}, 10)"
        return f"NOT {self.matches(day, f'{_ZERO_DATE}|{dates.REAL_DATE}')}"  # as 2026-00-00 or 2026-02-30

    def is_zero_date(self, field: Field) -> str | None:
        if field.type.kind not in MOMENTS:
            return None
        return f"LEFT({self.to_text(field.sql, field.type)}, 10) = '{_ZERO_DATE}'"

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} REGEXP {self.string(f'^({pattern})$')})"

    def hour(self, timestamp: str) -> str:
        return f"CAST(DATE_FORMAT({timestamp}, '%Y-%m-%d %H:00:00') AS DATETIME)"

    def sha256(self, text: str) -> str:
        return f"SHA2({text}, 256)"

    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        parts = ", ".join(self._checksum_part(value, column_type) for value, column_type in values)
        row = f"CONCAT_WS(',', {parts})"
        return f"CAST(CONV(LEFT({self.sha256(row)}, 15), 16, 10) AS SIGNED)"

    def _checksum_part(self, value: str, column_type: Type) -> str:
        """Return a value as a short text that holds no comma."""
        if column_type.kind == "text":  # hashed by its bytes, so that no collation hides an edit
            value = self.sha256(f"CONVERT({value} USING utf8mb4)")
        elif column_type.native == "geometry":  # by the text that is copied, so that one in another order differs
            value = self.sha256(self.to_text(value, column_type))
        elif column_type.kind == "binary" or column_type.native == "json":
            value = self.sha256(value)
        return f"COALESCE({self.cast(_in_full(value, column_type), TEXT)}, '-')"


def _in_full(value: str, column_type: Type) -> str:
    """Return a value that prints in full. The server would print a FLOAT with six digits, and bits as bytes."""
    if column_type.native == "bit":
        return f"CAST({value} AS UNSIGNED)"
    return f"({value} + 0e0)" if column_type.kind == "double" else value
