"""JSON records as rows, with a column for every key. Records are taken in groups, and turned to text key by key."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter, methodcaller
from typing import TypeAlias

from incremental_assets.core import names
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.absence import Mask
from incremental_assets.sources.files.reading.encodings import Block, TextFile
from incremental_assets.sources.files.reading.json import debezium, flat, records
from incremental_assets.sources.files.reading.json.values import (
    OBJECTS,
    Malformed,
    Number,
    Object,
    RepeatedKeys,
    Value,
    as_texts,
    object_of,
)
from incremental_assets.sources.files.reading.limits import MAX_DEPTH, MAX_PATH, Unreadable, check_columns
from incremental_assets.sources.files.reading.parsed import Offer, Parsed
from incremental_assets.sources.files.reading.rows import FileRows, RecordGroup
from incremental_assets.sources.files.reading.spans import WHOLE, Span

_LOOKED_INTO = 20  # records, for what other settings would give

Row: TypeAlias = dict[str, Value]


def read(file: TextFile, span: Span, rows: FileRows, *, settings: Files, declared_lines: bool) -> Parsed:
    """Sort the records in a span of a file into rows and malformed rows."""
    table = _Table(rows, settings)
    try:
        if records.holds_lines(file, declared_lines=declared_lines):
            for block in records.line_blocks(file, span):
                table.add_lines(block)
        else:
            for group in records.document_records(file, span, path=settings.records):
                table.add(group)
    except RecursionError:
        raise Unreadable(f"its JSON is nested more than {MAX_DEPTH} deep, which is the limit.") from None

    positions = table.keys.columns(flattened=settings.flatten)
    if settings.flatten:
        rows.null_objects = table.keys.null_objects()
    if span == WHOLE and not positions and rows.mostly_malformed:
        if table.first_error == debezium.OTHER_TABLE.reason:
            raise Unreadable(f"each record {table.first_error}. Leave another table's files out with `exclude`.")
        if not settings.records:
            raise Unreadable("none of its records is a JSON object. Deliver one object per row, or set `format`.")
        cause = f"it {table.first_error}" if table.first_error else f"{settings.records} holds no JSON object"
        raise Unreadable(f"{cause}. Set `records` to where the records are, or leave the file out with `exclude`.")
    return replace(Parsed.of(rows, tuple(positions), list(positions.values())), offers=table.offers)


class _Table:
    """Adds the records of one file to its rows."""

    def __init__(self, rows: FileRows, settings: Files) -> None:
        self.keys = _Keys()
        self.offers: tuple[Offer, ...] = ()
        self.first_error: str | None = None
        self._rows = rows
        self._settings = settings

    def add_lines(self, block: Block) -> None:
        """Keep or reject the records in a block of JSON Lines."""
        columns = flat.columns(block.text, self.keys.distinct) if self._may_be_flat(block) else None
        if columns:
            values = {position: column.texts for position, column in enumerate(columns)}
            absent = {position: column.absent for position, column in enumerate(columns) if column.absent is not None}
            self._rows.add_arrays(values, self._rows.next_numbers(len(values[0])), absent=absent)
            return
        for group in records.line_records(block, path=self._settings.records):
            self.add(group)

    def _may_be_flat(self, block: Block) -> bool:
        """Return whether nothing is asked of a block's records but the texts of their values."""
        rows = self._rows
        may_be_too_wide = rows.max_field_bytes is not None and 4 * len(block.text) > rows.max_field_bytes
        needs_values = self._settings.records or self._settings.flatten or self._settings.debezium or rows.marks_numbers
        return bool(self.keys.distinct) and not (needs_values or may_be_too_wide)

    def add(self, group: RecordGroup) -> None:
        """Keep the records that are objects as rows, and reject the others."""
        if self._settings.debezium:
            group = group._replace(values=[debezium.event(value, self._settings.debezium) for value in group.values])
        self._look_for_offers(group.values)
        if self._settings.flatten:
            objects = [object_of(_flattened(value)) if isinstance(value, OBJECTS) else value for value in group.values]
            group = group._replace(values=objects)
        if set(map(type, group.values)) != {dict}:
            group = self._only_objects(group)

        columns = {}
        fractions = {}
        for position, values in self.keys.values_by_position(group.values).items():
            columns[position] = as_texts(values, sort_keys=True)
            if self._rows.marks_numbers and Number in set(map(type, values)):
                fractions[position] = [index for index, value in enumerate(values) if _is_fraction(value)]
        self._rows.add_texts(group, columns, fractions, absent=self.keys.absent(group.values, columns))
        self._rows.store_rejects()

    def _only_objects(self, group: RecordGroup) -> RecordGroup:
        """Return the records that are objects with no key twice, having rejected the others."""
        kept = []
        for index, (line, text, value) in enumerate(zip(*group, strict=True)):
            if isinstance(value, dict):
                kept.append(index)
            elif isinstance(value, Malformed):
                self.first_error = self.first_error or value.reason
                self._rows.reject(line, text, value.reason)
            elif isinstance(value, RepeatedKeys):
                self._rows.reject(line, text, "has the same key twice")
            elif value is not None:  # a bare null is an empty row, as Kafka's tombstones are
                self._rows.reject(line, text, "is not a JSON object")
        return group.subset(kept)

    def _look_for_offers(self, values: Sequence[object]) -> None:
        """Take the offers of the first record that has any, among the file's first."""
        objects = (value for value in values if isinstance(value, dict))
        still_to_see = max(_LOOKED_INTO - self._rows.count, 0)
        for record in islice(objects, still_to_see):
            if not self.offers:
                with suppress(Unreadable):  # what is beyond a limit is not offered
                    self.offers = _offers(record, self._settings)


def _is_fraction(value: Value) -> bool:
    return isinstance(value, Number) and b"." in bytes(value)


class _Keys:
    """A file's keys in order of appearance. Keys that fold to one name share a column, unless a record has both."""

    def __init__(self) -> None:
        self._positions: dict[str, int] = {}
        self._folded: dict[str, str] = {}
        self._with_value: set[str] = set()  # the keys that have had more than null
        self._clashing = {""}  # the folded names whose keys each get a column of their own

    @property
    def distinct(self) -> tuple[str, ...]:
        """The keys by position, or none if some fold to one name."""
        return tuple(self._positions) if len(set(self._folded.values())) == len(self._positions) else ()

    def values_by_position(self, objects: Sequence[Row]) -> dict[int, list[Value]]:
        """Note the keys of some objects, and return each key's values under that key's position."""
        keys: set[str] = set()
        keys.update(*objects)
        if not keys.issubset(self._positions):
            self._number_new_keys(objects)
        spellings = defaultdict(list)
        for key in keys:
            spellings[self._folded[key]].append(key)
        for name, alike in spellings.items():
            if len(alike) > 1 and _any_has_several(objects, alike):
                self._clashing.add(name)

        columns = {}
        all_have_every_key = sum(map(len, objects)) == len(keys) * len(objects)
        for key in keys:
            value_of = itemgetter(key) if all_have_every_key else methodcaller("get", key)  # the first is faster
            values = list(map(value_of, objects))
            if key not in self._with_value and any(value is not None for value in values):
                self._with_value.add(key)
            columns[self._positions[key]] = values
        return columns

    def absent(self, objects: Sequence[Row], positions: Collection[int]) -> dict[int, Mask]:
        """Return, for the keys at some positions that not all of the objects have, which objects lack them."""
        import numpy as np

        if sum(map(len, objects)) == len(positions) * len(objects):
            return {}
        keys = list(self._positions)
        masks = {position: np.array([keys[position] not in row for row in objects]) for position in positions}
        return {position: mask for position, mask in masks.items() if mask.any()}

    def null_objects(self) -> dict[str, list[int]]:
        """Return, by name, the positions of the keys that have no column since they are flattened unless null."""
        found: dict[str, list[int]] = {}
        for key, name in self._folded.items():
            if self._is_absent_object(key):
                found.setdefault(name, []).append(self._positions[key])
        return found

    def _number_new_keys(self, objects: Sequence[Row]) -> None:
        for key in chain.from_iterable(objects):
            if key not in self._positions:
                self._positions[key] = len(self._positions)
                self._folded[key] = names.snake(key)
                check_columns(len(self._positions))

    def columns(self, *, flattened: bool) -> dict[str, list[int]]:
        """Return the positions of each column's keys, by the column's header."""
        first_keys: dict[str, str] = {}
        columns: dict[str, list[int]] = {}
        for key, name in self._folded.items():
            if flattened and self._is_absent_object(key):
                continue
            header = key if name in self._clashing else first_keys.setdefault(name, key)
            columns.setdefault(header, []).append(self._positions[key])
        return columns

    def _is_absent_object(self, key: str) -> bool:
        """Return whether a key is only ever null, where other records have an object that was flattened."""
        return key not in self._with_value and any(other.startswith(f"{key}.") for other in self._folded)


def _any_has_several(objects: Sequence[Row], keys: Collection[str]) -> bool:
    return any(len(row.keys() & keys) > 1 for row in objects)


def _flattened(record: Object, prefix: str = "", depth: int = 1) -> list[tuple[str, Value]]:
    """Return a record's members, with those of nested objects under keys such as `after.id`."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if len(prefix) > MAX_PATH:
        raise Unreadable(f"the keys of a nested object are over {MAX_PATH:,} characters long. Remove `flatten`.")
    members = []
    for key, value in record.items():
        if isinstance(value, OBJECTS):
            members += _flattened(value, f"{prefix}{key}.", depth + 1)
        else:
            members.append((prefix + key, value))
        check_columns(len(members))
    return members


def _offers(record: Object, settings: Files) -> tuple[Offer, ...]:
    """Return what `records` and `flatten` would make of a record. Longer lists of objects come first."""
    prefix = f"{settings.records}." if settings.records else ""
    lists = [(key, value) for key, value in _flattened(record) if isinstance(value, list) and value]
    objects = [(key, value) for key, value in record.items() if isinstance(value, OBJECTS)]
    offers = []
    for key, items in sorted(lists, key=lambda member: -len(member[1])):
        if isinstance(items[0], OBJECTS):
            columns = _column_names(items[0], flatten=settings.flatten)
            offers.append(Offer("records", prefix + key, columns, many=True))
    if objects and not settings.flatten:
        offers.append(Offer("flatten", value=True, columns=_column_names(record, flatten=True)))
    for key, value in objects:
        offers.append(Offer("records", prefix + key, _column_names(value, flatten=settings.flatten)))
    return tuple(offers)


def _column_names(record: Object, *, flatten: bool) -> tuple[str, ...]:
    members = _flattened(record) if flatten else record.items()
    return tuple(names.snake(key) for key, _ in members)
