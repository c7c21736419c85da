"""Proposing a child table for each column of a sample that holds lists of objects.

A child has its parent's key, order and deletes, the element's position, and a column for each field that was seen.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from incremental_assets.cli import column_types
from incremental_assets.cli.change_feeds import Feed
from incremental_assets.cli.proposal import Line, Proposal, table_name
from incremental_assets.core import names
from incremental_assets.core.types import TEXT
from incremental_assets.engines import Warehouse

Element = dict[str, Any]

_MOST_LISTS = 2000  # that are read of one column
_MOST_FIELDS = 100  # with more, the names are likely data, as in a map
_POSITION = Line({"type": "integer", "source_column": names.INDEX}, "in the list, from 1")


def add(db: Warehouse, proposal: Proposal, name: str, *, feed: Feed) -> None:
    """Add the children of the proposal's Silver `name`, whose sample is a `feed`."""
    parent = proposal.silver[name]
    # Only a key says whose children they are, and only where its newest record decides alone.
    is_truncated = "truncated_when" in parent or "full_load" in proposal.bronze[name]["files"]
    if not parent["key"].value or is_truncated or _is_active(parent.get("replace_by")):
        return
    for column in feed.required:
        elements = _elements(db, feed.rows, column) if _settings(parent["columns"][column])["type"] == "text" else []
        fields = _fields(elements)
        if 0 < len(fields) <= _MOST_FIELDS:
            source = feed.sources.get(column, [column])[0]
            child = _child(parent, source)
            child["columns"] |= _field_lines(db, elements, fields, source=source, taken=list(child["columns"]))
            proposal.silver[table_name(f"{name}_{column}", [*proposal.silver, *proposal.bronze])] = child


def _is_active(line: Line | None) -> bool:
    return line is not None and line.active


def _settings(line: Line) -> dict[str, Any]:
    """Return a column's declaration in its long form."""
    return dict(line.value) if isinstance(line.value, dict) else {"type": line.value}


def _elements(db: Warehouse, rows: str, column: str) -> list[Element]:
    """Return the elements of a column's lists, with their numbers as text, or none unless all are objects."""
    value = db.dialect.quote(column)
    has_value = f"{value} NOT IN ('', 'null', '[]')"
    elements = []
    for (text,) in db.rows(f"SELECT {value} FROM {rows} WHERE {has_value} LIMIT {_MOST_LISTS}"):
        try:
            found = json.loads(text, parse_float=str, parse_int=str)
        except (ValueError, RecursionError):
            return []
        if not isinstance(found, list) or not all(isinstance(element, dict) for element in found):
            return []
        elements += found
    return elements


def _fields(elements: Sequence[Element]) -> list[str]:
    """Return the names of the elements' fields. Those that differ only in word style are one."""
    fields: dict[str, str] = {}
    for element in elements:
        for field in element:
            fields.setdefault(names.letters(names.snake(field)), field)
    return [field for letters, field in fields.items() if letters]


def _child(parent: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Return the block of the child table that unnests a column of Bronze, without the columns of its fields."""
    key = parent["key"].value
    order_by = parent["order_by"].value if "order_by" in parent else []
    columns = {name: parent["columns"][name] for name in (*key, *order_by)}
    position = names.distinct([*columns, "position"])[-1]
    child = {
        "source": parent["source"],
        "unnest": Line(source, "one row for each element of this list"),
        "replace_by": Line(key, "the newest record of a parent has all its children"),
        "key": Line([*key, position], "the parent's, and the position in its list"),
    }
    child |= {setting: parent[setting] for setting in ("order_by", "deleted_when", "when_absent") if setting in parent}
    child["guessed"] = Line(True, "the types are from a sample; remove once checked")
    child["columns"] = columns | {position: _POSITION}
    return child


def _field_lines(
    db: Warehouse, elements: Sequence[Element], fields: Sequence[str], *, source: str, taken: Sequence[str]
) -> dict[str, Line]:
    """Return a column for each field, under a name that is not `taken`."""
    wanted = [names.snake(f"{source}_{field}" if names.snake(field) in taken else field) for field in fields]
    columns = names.distinct([*taken, *wanted])[len(taken) :]
    rows = [tuple(_text(element.get(field)) for field in fields) for element in elements]
    sample = db.stage_rows("elements", dict.fromkeys(columns, TEXT), rows)
    guesses = column_types.propose(db, sample, columns)
    lines = {}
    for column, field in zip(columns, fields, strict=True):
        line = guesses[column].line(optional=False, sources=[f"{source}_{field}"])
        if not all(field in element for element in elements):
            line = Line(_settings(line) | {"optional": True}, line.comment or "some elements lack it")
        lines[column] = line
    return lines


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
