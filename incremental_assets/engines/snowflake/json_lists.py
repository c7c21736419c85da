"""JSON lists on Snowflake, whose parser reads a number with an exponent, or of over 38 digits, as a double."""

from incremental_assets.sql.dialect import Field
from incremental_assets.sql.json_lists import Elements, JsonLists


class SnowflakeJsonLists(JsonLists):
    """Parses a list into a VARIANT, and flattens that."""

    def json_text(self, field: Field) -> str:
        if field.type.kind == "other":
            return self.dialect.exported(field)
        return super().json_text(field)

    def parsed(self, column: str) -> str:
        return f"CASE WHEN IS_ARRAY(TRY_PARSE_JSON({column})) THEN TRY_PARSE_JSON({self.marked(column)}) END"

    def elements(self, rows: str, column: str) -> Elements:
        return Elements(
            relation=f"{rows} p, LATERAL FLATTEN(INPUT => p.{column}, OUTER => TRUE) e",
            position="e.INDEX + 1",
            text=_text("e.VALUE"),
            json_object="CASE WHEN IS_OBJECT(e.VALUE) THEN TO_JSON(e.VALUE) END",
        )

    def member(self, json_object: str, name: str) -> str:
        return _text(f"GET(TRY_PARSE_JSON({json_object}), {self.dialect.literal(name)})")

    def replace_all(self, text: str, pattern: str, replacement: str) -> str:
        string = self.dialect.string
        return f"REGEXP_REPLACE({text}, {string(pattern)}, {string(replacement)}, 1, 0, 'i')"


def _text(variant: str) -> str:
    return f"COALESCE(AS_VARCHAR({variant}), NULLIF(TO_JSON({variant}), 'null'))"
