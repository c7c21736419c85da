"""JSON lists on PostgreSQL, whose type `json` keeps a number's text, so that a mark is put on only as it comes out.

Before version 16, nothing says whether a text is JSON but a cast, which fails. So patterns check it first: each string
becomes "" and each other scalar 0, and then the innermost lists and objects become 0, level by level.
"""

from incremental_assets.sql.dialect import Field
from incremental_assets.sql.json_lists import NUMBER_MARK, Elements, JsonLists

_DEEPEST = 32  # a text with more levels is taken for no list
_HEX = "[0-9a-fA-F]"
# Text can hold neither U+0000 nor half of a surrogate pair.
_CODE_POINT = rf"(?!0000|[dD][89a-fA-F]){_HEX}{{4}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_STRING = rf'"(?:[^"\\\x01-\x1f]|\\["\\/bfnrt]|\\u(?:{_CODE_POINT}))*"'
_OTHER_SCALAR = "-?(?:0|[1-9][0-9]*)(?:[.][0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null"
_SPACE = r"[ \t\n\r]*"
_VALUE = f'{_SPACE}(?:""|0){_SPACE}'
_MEMBER = f'{_SPACE}""{_SPACE}:{_VALUE}'
_INNERMOST = rf"\[(?:{_SPACE}|{_VALUE}(?:,{_VALUE})*)\]|\{{(?:{_SPACE}|{_MEMBER}(?:,{_MEMBER})*)\}}"


class PostgresJsonLists(JsonLists):
    """Casts a list to `json` once it is known to be well formed."""

    def json_text(self, field: Field) -> str:
        if field.type.native.endswith("[]"):
            return self.dialect.exported(field)
        return super().json_text(field)

    def parsed(self, column: str) -> str:
        string = self.dialect.string
        reduced = f"""regexp_replace({column}, {string(_STRING)}, '""', 'g')"""
        reduced = f"regexp_replace({reduced}, {string(_OTHER_SCALAR)}, '0', 'g')"
        for _ in range(_DEEPEST):
            reduced = f"regexp_replace({reduced}, {string(_INNERMOST)}, '0', 'g')"
        is_list = self.starts_with(column, rf"{_SPACE}\[") + f" AND {reduced} ~ {string(f'^{_VALUE}$')}"
        return f"CASE WHEN {is_list} THEN CAST({column} AS json) END"

    def elements(self, rows: str, column: str) -> Elements:
        unnested = f"json_array_elements(p.{column}) WITH ORDINALITY e (element, place)"
        return Elements(
            relation=f"{rows} p LEFT JOIN LATERAL {unnested} ON TRUE",
            position="e.place",
            text=self._marked_text("e.element"),
            json_object="CASE WHEN json_typeof(e.element) = 'object' THEN CAST(e.element AS TEXT) END",
        )

    def member(self, json_object: str, name: str) -> str:
        return self._marked_text(f"(CAST({json_object} AS json) -> {self.dialect.literal(name)})")

    def _marked_text(self, value: str) -> str:
        mark = f"CASE json_typeof({value}) WHEN 'number' THEN '{NUMBER_MARK}' ELSE '' END"
        return f"({mark} || ({value} #>> '{{}}'))"

    def replace_all(self, text: str, pattern: str, replacement: str) -> str:
        return f"regexp_replace({text}, {self.dialect.string(pattern)}, {self.dialect.string(replacement)}, 'gi')"

    def starts_with(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.dialect.string('^' + pattern)}"
