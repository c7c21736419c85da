"""The SQL that turns a Parquet value into text.

Silver's hashes depend on this text. So it is DuckDB's own, by a cast or by `to_json`, wherever that is right, and
JSON is put together here only around the parts that DuckDB would get wrong. The keys of structs and maps are sorted,
as those of JSON's objects are.
"""

import json
from operator import itemgetter
from typing import cast

from duckdb.sqltypes import DuckDBPyType

from incremental_assets.sources.files.reading.parquet.schema import Node, literal

NESTED = frozenset({"struct", "tuple", "list", "map", "variant"})

# DuckDB takes the two ends of the nanosecond range, which are pandas' Timestamp.min and max, for infinities.
_NANOSECOND_ENDS = {"-infinity": "1677-09-21 00:12:43.145224193", "infinity": "2262-04-11 23:47:16.854775807"}
_NANOSECOND_ZONES = {"timestamp_ns": "", "timestamptz_ns": "+00"}
_STRING_OR_NON_FINITE = r'("(?:[^"\\]|\\.)*")|((?i)-?(?:nan|inf(?:inity)?))'
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_text(value: str, kind: DuckDBPyType, node: Node, *, binary_as_text: bool) -> str:
    """Return the SQL for a column's text. `value` is its SQL, `kind` its type in DuckDB, and `node` its schema."""
    texts = _Texts(binary_as_text=binary_as_text)
    text = texts.scalar(value, kind, node)
    if text:
        return text
    if kind.id not in NESTED:
        return f"hex({value})" if kind.id == "blob" else f"{value}::VARCHAR"
    text = texts.nested(value, kind, node) or _to_json(value)
    may_be_non_finite = any(name in str(kind) for name in ("FLOAT", "DOUBLE", "JSON", "VARIANT"))
    return _quote_non_finite(text) if may_be_non_finite else text


def size_of(value: str, kind: DuckDBPyType) -> str | None:
    """Return the SQL for the bytes of a value's strings and keys, or None if it has none. No text is made for it."""
    if kind.id in ("varchar", "blob"):
        length = "octet_length" if kind.id == "blob" else "strlen"
        return f"coalesce({length}({value}), 0)"
    if kind.id == "list":
        [(_, item_kind)] = parts(kind)
        return _total(value, size_of("item", item_kind))
    if kind.id == "map":
        return _total(f"map_entries({value})", _size_of_fields("item", kind))
    if kind.id in ("struct", "tuple"):
        return _size_of_fields(value, kind)
    return None


def added(sizes: list[str]) -> str:
    """Return the SQL for the sum of some sizes, at least one. A chain of a thousand would be too deep for DuckDB."""
    if len(sizes) == 1:
        return sizes[0]
    half = len(sizes) // 2
    return f"({added(sizes[:half])} + {added(sizes[half:])})"


def _size_of_fields(value: str, kind: DuckDBPyType) -> str:
    sizes = [str(sum(len(name) for name, _ in parts(kind)))]
    for number, (_, part) in enumerate(parts(kind), 1):
        size = size_of(f"struct_extract_at({value}, {number})", part)
        if size:
            sizes.append(size)
    return added(sizes)


def _total(items: str, size: str | None) -> str | None:
    if not size:
        return None
    return f"coalesce(list_sum(list_transform({items}, lambda item: {size})), 0)"


class _Texts:
    """Each method returns the SQL for a value's text, or None where DuckDB's own text is right."""

    def __init__(self, *, binary_as_text: bool) -> None:
        self._binary_as_text = binary_as_text

    def scalar(self, value: str, kind: DuckDBPyType, node: Node) -> str | None:
        """Return the SQL for the text of a value that has no parts."""
        leaf = node.unwrapped()
        if kind.id == "blob" and leaf.is_bare_binary and self._binary_as_text:
            return f"decode({value})"
        # Spark's timestamps are read as a date and a time: as one value they would lose nanoseconds or the year 9999.
        if kind.id == "struct" and leaf.physical_type == "INT96" and len(kind.children) == 2:
            return f"(struct_extract_at({value}, 1)::VARCHAR || ' ' || struct_extract_at({value}, 2)::VARCHAR)"
        if kind.id == "bigint" and leaf.duration_unit:
            return _duration(value, _PER_SECOND[leaf.duration_unit])
        if kind.id in _NANOSECOND_ZONES:
            zone = _NANOSECOND_ZONES[kind.id]
            ends = " ".join(f"WHEN {value} = '{end}' THEN '{time}{zone}'" for end, time in _NANOSECOND_ENDS.items())
            return f"CASE {ends} ELSE {value}::VARCHAR END"
        return None

    def nested(self, value: str, kind: DuckDBPyType, node: Node) -> str | None:
        """Return the SQL for a value as JSON."""
        text = self.scalar(value, kind, node)
        if text:
            return _to_json(text)
        if str(kind) == "JSON":
            return _embedded_json(value)
        if kind.id == "list":
            return self._list(value, kind, node)
        if kind.id == "map":
            return self._map(value, kind, node)
        if kind.id in ("struct", "tuple"):
            return self._struct(value, kind, node)
        return None

    def _list(self, value: str, kind: DuckDBPyType, node: Node) -> str | None:
        [(_, item_kind)] = parts(kind)
        item = self.nested("item", item_kind, node)
        if not item:
            return None
        return f"('[' || {_joined(value, _or_null(item))} || ']')"

    def _map(self, value: str, kind: DuckDBPyType, node: Node) -> str | None:
        (_, key_kind), (_, item_kind) = parts(kind)
        nodes = node.unwrapped().children
        if len(nodes) != 2:
            return None
        key = "struct_extract_at(item, 1)"
        item = "struct_extract_at(item, 2)"
        key_text = self.scalar(key, key_kind, nodes[0])
        if not key_text and key_kind.id in NESTED:
            key_text = as_text(key, key_kind, nodes[0], binary_as_text=self._binary_as_text)
        key_text = key_text or f"{key}::VARCHAR"
        item_json = self.nested(item, item_kind, nodes[1]) or _to_json(item)
        members = f"list_sort(list_transform(map_entries({value}), lambda item: ({key_text}, {_or_null(item_json)})))"
        member = f"{_to_json(key)} || ':' || {item}"
        return f"('{{' || {_joined(members, member)} || '}}')"

    def _struct(self, value: str, kind: DuckDBPyType, node: Node) -> str | None:
        inner = parts(kind)
        if len(inner) == 1:
            [(name, _)] = inner
            nodes = [node]
            names = [name]
        else:  # DuckDB numbers the names that differ only in case
            nodes = list(node.unwrapped().children)
            names = [child.name for child in nodes]
        if len(nodes) != len(inner):
            return None
        fields = [f"struct_extract_at({value}, {position + 1})" for position in range(len(inner))]
        texts = [self.nested(field, part, child) for field, (_, part), child in zip(fields, inner, nodes, strict=True)]
        if kind.id == "struct" and not any(texts) and sorted(names) == names == [name for name, _ in inner]:
            return None
        members = ", ',', ".join(
            f"{literal(json.dumps(name, ensure_ascii=False) + ':')}, {_or_null(text or _to_json(field))}"
            for name, field, text in sorted(zip(names, fields, texts, strict=True), key=itemgetter(0))
        )
        return f"CASE WHEN {value} IS NOT NULL THEN concat('{{', {members}, '}}') END"


def parts(kind: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    """Return the names and types within a nested type."""
    return cast(list[tuple[str, DuckDBPyType]], kind.children)


def _duration(value: str, per_second: int) -> str:
    """Return the SQL for a duration in ISO 8601, as a Python source gives it: only the days can be negative."""
    per_day = 86_400 * per_second
    days = f"{value} // {per_day} - if({value} % {per_day} < 0, 1, 0)"
    rest = f"(({value} % {per_day} + {per_day}) % {per_day})"
    hours = f"{rest} // {3600 * per_second}"
    minutes = f"{rest} // {60 * per_second} % 60"
    seconds = f"{rest} // {per_second} % 60"
    nanoseconds = f"{rest} % {per_second} * {10**9 // per_second}"
    padded = f"printf('P%dDT%dH%dM%d.%09d', {days}, {hours}, {minutes}, {seconds}, {nanoseconds})"
    return f"(rtrim(rtrim({padded}, '0'), '.') || 'S')"


def _to_json(value: str) -> str:
    return f"to_json({value})::VARCHAR"


def _or_null(text: str) -> str:
    return f"coalesce({text}, 'null')"


def _joined(items: str, text: str) -> str:
    """Return the SQL for the texts of a list's items, with commas between them. `text` refers to each as `item`."""
    return f"array_to_string(list_transform({items}, lambda item: {text}), ',')"


def _embedded_json(value: str) -> str:
    """Return the SQL for a value that is JSON already. It stays as written if `to_json` would round a number."""
    fractions = rf"regexp_extract_all({value}::VARCHAR, '\d+\.\d*[1-9]')"
    rounded = f"list_filter({fractions}, lambda digits: len(digits) > 16 AND NOT contains({_to_json(value)}, digits))"
    return f"if(len({rounded}) > 0, {value}::VARCHAR, {_to_json(value)})"


def _quote_non_finite(text: str) -> str:
    """Return the SQL that makes strings of NaN and Infinity, which JSON lacks."""
    # A replacement cannot depend on which group matched. So group 2 is put between two control characters, which JSON
    # never holds unescaped; empty pairs are dropped, and the rest become quotes.
    marked = rf"regexp_replace(doc, '{_STRING_OR_NON_FINITE}', '\1' || chr(1) || '\2' || chr(2), 'g')"
    quoted = f"translate(replace({marked}, chr(1) || chr(2), ''), chr(1) || chr(2), '\"\"')"
    # The list of one item only gives the text a name, so that it is computed once.
    return f"list_transform([{text}], lambda doc: if(regexp_matches(doc, '(?i)nan|inf'), {quoted}, doc))[1]"
