"""JSON lists on DuckDB, whose parser reads a fraction as a double."""

from incremental_assets.sql.dialect import Field
from incremental_assets.sql.json_lists import Elements, JsonLists


class DuckDBJsonLists(JsonLists):
    """Parses a list into a LIST of JSON, and unnests that."""

    def json_text(self, field: Field) -> str:
        if field.type.native.endswith("]"):
            return f"CAST(to_json({field.sql}) AS VARCHAR)"
        return super().json_text(field)

    def parsed(self, column: str) -> str:
        is_list = self.starts_with(column, r"\s*\[") + f" AND json_valid({column})"
        return f"CASE WHEN {is_list} THEN json_extract({self.marked(column)}, '$[*]') END"

    def elements(self, rows: str, column: str) -> Elements:
        # Of two lists that are unnested side by side, the shorter is filled up with NULL.
        positions = f"CASE WHEN len({column}) > 0 THEN range(1, len({column}) + 1) ELSE [NULL] END"
        unnested = f"UNNEST({positions}) AS audit__position, UNNEST({column}) AS audit__json"
        return Elements(
            relation=f"(SELECT * EXCLUDE ({column}), {unnested} FROM {rows} l) p",
            position="p.audit__position",
            text="json_extract_string(p.audit__json, '$')",
            json_object="CASE WHEN prefix(p.audit__json, '{') THEN CAST(p.audit__json AS VARCHAR) END",
        )

    def member(self, json_object: str, name: str) -> str:
        pointer = "/" + name.replace("~", "~0").replace("/", "~1")
        return f"json_extract_string({json_object}, {self.dialect.literal(pointer)})"

    def replace_all(self, text: str, pattern: str, replacement: str) -> str:
        return f"regexp_replace({text}, {self.dialect.string(pattern)}, {self.dialect.string(replacement)}, 'gi')"

    def starts_with(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.dialect.string('^' + pattern)})"
