"""JSON lists on Oracle, whose parser may respell a number. All is done in CLOBs, since the marks lengthen a text."""

import json

from incremental_assets.sql.json_lists import Elements, JsonLists

_COLUMNS = "place FOR ORDINALITY, plain CLOB PATH '$', composite CLOB FORMAT JSON PATH '$'"


class OracleJsonLists(JsonLists):
    """Reads a list with JSON_TABLE."""

    def parsed(self, column: str) -> str:
        is_list = self.starts_with(column, r"\s*\[") + f" AND {column} IS JSON (STRICT)"
        return f"CASE WHEN {is_list} THEN {self.marked(column)} END"

    def elements(self, rows: str, column: str) -> Elements:
        return Elements(
            relation=f"{rows} p LEFT OUTER JOIN JSON_TABLE(p.{column}, '$[*]' COLUMNS ({_COLUMNS})) e ON 1 = 1",
            position="e.place",
            text=self._text("e.plain", "e.composite"),
            json_object=f"CASE WHEN {self.starts_with('e.composite', '[{]')} THEN e.composite END",
        )

    def member(self, json_object: str, name: str) -> str:
        path = self.dialect.literal(f"$.{json.dumps(name, ensure_ascii=False)}")
        arguments = f"{json_object}, {path} RETURNING CLOB"
        return self._text(f"JSON_VALUE({arguments})", f"JSON_QUERY({arguments})")

    def _text(self, plain: str, composite: str) -> str:
        # From 21c on, what gives a list or an object also gives a scalar, such as null.
        return f"COALESCE({plain}, CASE WHEN {self.starts_with(composite, '[[{]')} THEN {composite} END)"

    def replace_all(self, text: str, pattern: str, replacement: str) -> str:
        string = self.dialect.string
        return f"REGEXP_REPLACE({text}, {string(pattern)}, {string(replacement)}, 1, 0, 'i')"
