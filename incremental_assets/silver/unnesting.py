"""`unnest`: reading each record of Bronze as one row for each element of its list.

The rows have the record's columns, the element's fields that Silver reads, and INDEX. The list's own column holds the
element. A record without elements gives one row too, so that it is counted, and can say that its parent has no child:

    The record has          INDEX       The list's column
    elements                from 1      the element
    an empty list           NULL        NULL
    NULL                    NO_VALUE    NULL
    Debezium's placeholder  UNAVAILABLE NULL
    any other value         0           that value. The row is rejected.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from incremental_assets.core import names, unavailable
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import BIGINT, LARGE_TEXT, TEXT, Type
from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver.inputs import Input
from incremental_assets.silver.needs import reads_decimal_comma
from incremental_assets.sql.casts import WHITE_SPACE
from incremental_assets.sql.dialect import Dialect, Field
from incremental_assets.sql.expressions import is_any_of, select_list
from incremental_assets.sql.json_lists import NUMBER_MARK, JsonLists

NOT_A_LIST = "not a list"  # in FAULT. No column has such a name.
NO_VALUE = -1
UNAVAILABLE = -2
_PARSED = "audit__parsed"
_ELEMENT = "audit__element"
_OBJECT = "audit__object"
_PLAIN_NAME = re.compile("[ _.-]*([A-Za-z0-9][ _.-]*){1,55}")  # Oracle takes no pattern for a longer one
_BETWEEN_WORDS = "[ _.-]*"
_LONGEST_NULL = 200


@dataclass(frozen=True, kw_only=True)
class Unnesting:
    """How the records of one input become rows."""

    dialect: Dialect
    lists: JsonLists
    silver: Silver
    record_fields: dict[str, Field]  # the input's own
    list_field: str
    members: dict[str, str]  # by the field that it gives, the name of an element's field as it is declared

    @property
    def text_type(self) -> Type:
        """The type of the list as text, which therefore holds any part of it."""
        list_type = self.record_fields[self.list_field].type
        return self.dialect.stored(LARGE_TEXT) if list_type.large or list_type.kind == "other" else TEXT

    @property
    def fields(self) -> dict[str, Field]:
        """The columns of the rows."""
        types = dict.fromkeys([self.list_field, *self.members], self.text_type) | {names.INDEX: BIGINT}
        if reads_decimal_comma(self.silver):
            types[names.NUMBERS] = TEXT
        return self.record_fields | {name: Field(self.dialect.quote(name), kind) for name, kind in types.items()}

    def origins(self, field: str) -> list[str]:
        """Return the columns of a record that a field of its rows is made of."""
        if field not in (*self.members, names.INDEX):
            return [field]
        return [name for name in (self.list_field, field) if name in self.record_fields]

    def select(self, columns: Mapping[str, str], clauses: str, *, raw: Callable[[str], str]) -> str:
        """Return a SELECT of the rows of some records, which are given as the `columns` of a FROM and its `clauses`.

        `raw` gives a field's name among the columns.
        """
        dialect = self.dialect
        quote = dialect.quote
        lists = self.lists
        list_column = raw(self.list_field)
        as_text = lists.json_text(Field(columns[list_column], self.record_fields[self.list_field].type))
        records = f"SELECT {select_list(dialect, {**columns, list_column: as_text})} FROM {clauses}"
        parsed = f"SELECT r.*, {lists.parsed(quote(list_column))} AS {quote(_PARSED)} FROM ({records}) r"

        # A list is not copied to each of its elements: its text is kept only where it turns out to be none.
        in_place = self._index_without_list(quote(list_column))
        judged = f"SELECT r.*, {in_place} AS {quote(names.INDEX)} FROM {dialect.fence(parsed)} r"
        kept = {name: quote(name) for name in [*columns, names.INDEX]}
        kept[list_column] = f"CASE WHEN {quote(names.INDEX)} = 0 THEN {quote(list_column)} END"
        kept[_PARSED] = f"CASE WHEN {quote(names.INDEX)} IS NULL THEN {quote(_PARSED)} END"
        checked = dialect.fence(f"SELECT {select_list(dialect, kept)} FROM ({judged}) r")

        elements = lists.elements(checked, quote(_PARSED))
        found = {name: f"p.{quote(name)}" for name in columns}
        index = f"COALESCE(p.{quote(names.INDEX)}, {elements.position})"
        found |= {names.INDEX: dialect.cast(index, BIGINT), _ELEMENT: elements.text, _OBJECT: elements.json_object}
        rows = dialect.fence(f"SELECT {select_list(dialect, found)} FROM {elements.relation}")

        values = {name: quote(name) for name in columns} | self._values(raw)
        ordered = dict.fromkeys([*map(raw, self.fields), *columns])  # a UNION with the rejects goes by position
        select = f"SELECT {select_list(dialect, {name: values[name] for name in ordered})} FROM {rows} r"
        return f"SELECT * FROM {dialect.fence(select)} r"

    def _index_without_list(self, text: str) -> str:
        """Return SQL for the INDEX of a record whose text gives no list, and otherwise for NULL."""
        dialect = self.dialect
        start = f"SUBSTR({dialect.trim(text, WHITE_SPACE)}, 1, {_LONGEST_NULL})"
        short = dialect.convert(start, self.text_type, TEXT)
        spellings = [spelling for spelling in ("null", *self.silver.null_values) if spelling]
        is_null = f"COALESCE(LENGTH({short}), 0) = 0 OR {is_any_of(dialect, short, spellings)}"
        start = dialect.convert(f"SUBSTR({text}, 1, {_LONGEST_NULL})", self.text_type, TEXT)
        is_unavailable = " OR ".join(f"{start} = {dialect.literal(spelling)}" for spelling in unavailable.SPELLINGS)
        return (
            f"CASE WHEN {text} IS NULL THEN {NO_VALUE} WHEN {is_unavailable} THEN {UNAVAILABLE} "
            f"WHEN {dialect.quote(_PARSED)} IS NOT NULL OR {is_null} THEN NULL ELSE 0 END"
        )

    def _values(self, raw: Callable[[str], str]) -> dict[str, str]:
        """Return SQL for the fields that come from an element, by their `raw` names."""
        dialect = self.dialect
        quote = dialect.quote
        lists = self.lists
        marked = {name: self._member(member) for name, member in self.members.items()}
        marked[self.list_field] = quote(_ELEMENT)

        values = {names.INDEX: quote(names.INDEX)}
        for name, text in marked.items():
            value = lists.unmarked(text, self.text_type)
            if name in self.record_fields:  # a column of the record may have such a name too
                own_type = self.text_type if name == self.list_field else self.record_fields[name].type
                value = f"COALESCE({value}, {dialect.convert(quote(raw(name)), own_type, self.text_type)})"
            values[raw(name)] = value

        if reads_decimal_comma(self.silver):
            marks = [f"COALESCE({quote(names.NUMBERS)}, ',')" if names.NUMBERS in self.record_fields else "','"]
            for name, text in marked.items():
                mark = dialect.literal(f",{names.letters(name)},")
                marks.append(f"CASE WHEN {lists.starts_with(text, NUMBER_MARK)} THEN {mark} ELSE '' END")
            values[names.NUMBERS] = dialect.cast(" || ".join(marks), TEXT)
        return values

    def _member(self, name: str) -> str:
        """Return the marked text of an element's field: of the one with this very name, or else in any word style."""
        lists = self.lists
        json_object = self.dialect.quote(_OBJECT)
        exact = lists.member(json_object, name)
        pattern = spellings_of(name)
        if pattern is None:
            return exact
        respelled = lists.replace_all(json_object, pattern, rf'\1"{name}":')
        return f"COALESCE({exact}, {lists.member(respelled, name)})"


def spellings_of(name: str) -> str | None:
    """Return a pattern for a field's name in a JSON object, in any word style, if it has only plain characters."""
    if not _PLAIN_NAME.fullmatch(name):
        return None
    letters = _BETWEEN_WORDS.join(["", *filter(str.isalnum, name), ""])
    return rf'([{{,]\s*)"{letters}"\s*:'


def unnest(db: Warehouse, silver: Silver, source: Input) -> tuple[Unnesting, Input]:
    """Return how an input's records become rows, and the input with the fields of those."""
    assert silver.unnest
    delivered = source.delivered_columns
    list_field = names.find(silver.unnest, delivered)
    if list_field is None and (silver.sql or not silver.when_absent):
        raise DeclarationError(
            f"`unnest` names {silver.unnest}, but its source has {', '.join(delivered)}. Correct the name, or set "
            "`when_absent` if no record has had the list yet."
        )
    if list_field is None:
        list_field = names.fold(silver.unnest)
        column = db.dialect.quote(list_field)
        relation = f"(SELECT a.*, {db.dialect.cast('NULL', TEXT)} AS {column} FROM {source.relation} a)"
        source = replace(source, relation=relation, fields=source.fields | {list_field: Field(column, TEXT)})
    unnesting = Unnesting(
        dialect=db.dialect,
        lists=db.json_lists(db.dialect),
        silver=silver,
        record_fields=source.fields,
        list_field=list_field,
        members=_members(silver, delivered, list_field=list_field),
    )
    return unnesting, replace(source, fields=unnesting.fields)


def _members(silver: Silver, delivered: Sequence[str], *, list_field: str) -> dict[str, str]:
    members: dict[str, str] = {}
    for source, member in silver.element_fields.items():
        field = names.find(source, delivered) or names.fold(source)
        if field == list_field or members.setdefault(field, member) != member:
            raise DeclarationError(f"{source!r} cannot be told from another name that gives {field}. Leave one out.")
    return members
