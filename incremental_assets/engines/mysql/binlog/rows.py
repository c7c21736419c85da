"""The layout of a table's rows in the binlog, and the splitting of rows into the bytes of their values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto

from incremental_assets.engines.mysql.binlog.statements import TableName
from incremental_assets.engines.mysql.binlog.stream import Event, inflated

Image = list[bytes | None]  # a row before or after a change


class Unreadable(Exception):
    """Some of a table's changes cannot be given exactly. The message is a clause without any value."""


class Code(IntEnum):
    """The types of columns, as the log numbers them."""

    TINYINT = 1
    SMALLINT = 2
    INT = 3
    FLOAT = 4
    DOUBLE = 5
    BIGINT = 8
    MEDIUMINT = 9
    DATE = 10
    YEAR = 13
    VARCHAR = 15
    BIT = 16
    TIMESTAMP = 17
    DATETIME = 18
    TIME = 19
    VECTOR = 242
    JSON = 245
    DECIMAL = 246
    ENUM = 247
    SET = 248
    BLOB = 252
    CHAR = 254
    GEOMETRY = 255


class Change(Enum):
    """What an event of rows does."""

    INSERT = auto()
    UPDATE = auto()
    DELETE = auto()


INTEGER_BYTES = {Code.TINYINT: 1, Code.SMALLINT: 2, Code.MEDIUMINT: 3, Code.INT: 4, Code.BIGINT: 8}
_PLAIN_BYTES = INTEGER_BYTES | {Code.DATE: 3, Code.YEAR: 1}
_WHOLE_SECONDS_BYTES = {Code.TIMESTAMP: 4, Code.DATETIME: 5, Code.TIME: 3}
_NUMBERS = {*INTEGER_BYTES, Code.FLOAT, Code.DOUBLE, Code.DECIMAL, Code.YEAR}
_STRINGS = {Code.VARCHAR, Code.CHAR, Code.BLOB, Code.VECTOR}
_DIGITS_BYTES = (0, 1, 1, 2, 2, 3, 3, 4, 4)  # for the digits of a decimal that fill no group of nine

# The types of events: MariaDB's, MySQL's, MariaDB's compressed ones, and MySQL's updates of a part of a JSON.
_MYSQL_EVENTS = (30, 31, 32)
_COMPRESSED_EVENTS = (166, 167, 168)
_PARTIAL_UPDATE = 39
CHANGES = {
    event_type: change
    for event_types in ((23, 24, 25), _MYSQL_EVENTS, _COMPRESSED_EVENTS)
    for event_type, change in zip(event_types, Change, strict=True)
} | {_PARTIAL_UPDATE: Change.UPDATE}

# The optional parts of a table map.
_SIGNS = 1
_USUAL_COLLATION = 2
_COLLATIONS = 3
_NAMES = 4
_SET_LABELS = 5
_ENUM_LABELS = 6
_USUAL_LABEL_COLLATION = 10
_LABEL_COLLATIONS = 11


@dataclass
class Column:
    """A column as it was when a change was logged."""

    code: Code
    size: int = 0  # the bytes of each value, or 0 if each has its length before it
    prefix: int = 0  # the bytes of that length
    length: int = 0  # a CHAR's most bytes, or a decimal's digits
    scale: int = 0  # the digits after the point
    name: str = ""
    unsigned: bool = False
    collation: int = 0
    labels: list[bytes] = field(default_factory=list)  # of an ENUM or a SET


class _Cursor:
    """Reads some bytes from their start."""

    def __init__(self, data: bytes, offset: int = 0) -> None:
        self.data = data
        self.offset = offset

    def __bool__(self) -> bool:
        return self.offset < len(self.data)

    def take(self, count: int) -> bytes:
        self.offset += count
        return self.data[self.offset - count : self.offset]

    def number(self) -> int:
        first = self.take(1)[0]
        return first if first < 251 else int.from_bytes(self.take({252: 2, 253: 3, 254: 8}[first]), "little")

    def string(self) -> bytes:
        return self.take(self.number())


def table_id(event: Event) -> bytes:
    """Return the number by which an event of rows refers to the table map before it."""
    return event.body[:6]


def mapped_table(table_map: bytes) -> TableName:
    """Return the table that a table map describes."""
    return _name(_Cursor(table_map, 8))


def _name(cursor: _Cursor) -> TableName:
    schema = cursor.string()
    cursor.take(1)
    name = cursor.string()
    cursor.take(1)
    return TableName(schema.decode(), name.decode())


def decimal_bytes(digits: int) -> int:
    """Return the bytes that the digits on one side of a decimal's point take."""
    return digits // 9 * 4 + _DIGITS_BYTES[digits % 9]


class Layout:
    """A table's columns, as a table map describes them."""

    def __init__(self, table_map: bytes, *, is_mariadb: bool) -> None:
        cursor = _Cursor(table_map, 8)
        _name(cursor)
        codes = cursor.string()
        details = _Cursor(cursor.string())
        self.columns = [_column(code, details) for code in codes]
        self._bitmap_bytes = (len(codes) + 7) // 8
        cursor.take(self._bitmap_bytes)  # which columns may be NULL
        parts = {}
        while cursor:
            part = cursor.number()
            parts[part] = _Cursor(cursor.string())
        if _NAMES not in parts:
            raise Unreadable("it was changed while binlog_row_metadata was not FULL")
        self._describe(parts, is_mariadb)
        self.indexes = {column.name.lower(): index for index, column in enumerate(self.columns)}
        self._shapes = [(column.size, column.prefix) for column in self.columns]

    def _describe(self, parts: dict[int, _Cursor], is_mariadb: bool) -> None:
        for column in self.columns:
            column.name = parts[_NAMES].string().decode()
            if column.code in (Code.ENUM, Code.SET):
                labels = parts[_ENUM_LABELS if column.code is Code.ENUM else _SET_LABELS]
                column.labels = [labels.string() for _ in range(labels.number())]
        for index, column in enumerate(self._having(_NUMBERS)):
            column.unsigned = bool(parts[_SIGNS].data[index // 8] & (0x80 >> index % 8))
        strings = self._having(_STRINGS | {Code.GEOMETRY} if is_mariadb else _STRINGS)
        _collate(strings, parts.get(_USUAL_COLLATION), parts.get(_COLLATIONS))
        _collate(self._having({Code.ENUM, Code.SET}), parts.get(_USUAL_LABEL_COLLATION), parts.get(_LABEL_COLLATIONS))

    def _having(self, codes: set[Code]) -> list[Column]:
        return [column for column in self.columns if column.code in codes]

    def images(self, data: bytes) -> Iterator[Image]:
        """Yield each of an event's `rows`. An update has each row twice: before, and after."""
        bitmap_bytes = self._bitmap_bytes
        offset = 0
        while offset < len(data):
            nulls = int.from_bytes(data[offset : offset + bitmap_bytes], "little")
            offset += bitmap_bytes
            image: Image = []
            for size, prefix in self._shapes:
                if nulls & 1:
                    image.append(None)
                else:
                    if prefix:
                        size = int.from_bytes(data[offset : offset + prefix], "little")
                        offset += prefix
                    image.append(data[offset : offset + size])
                    offset += size
                nulls >>= 1
            yield image
        if offset != len(data):
            raise Unreadable("its rows in the binlog do not fit their description")

    def rows(self, event: Event) -> bytes:
        """Return the part of an event that holds its rows, if they have every column in full."""
        if event.type == _PARTIAL_UPDATE:
            raise Unreadable("a session logged only the changed part of a JSON value")
        cursor = _Cursor(event.body, 8)
        if event.type in _MYSQL_EVENTS:
            cursor.take(int.from_bytes(cursor.take(2), "little") - 2)  # the partition
        every_column = (1 << cursor.number()) - 1
        for _ in range(2 if CHANGES[event.type] is Change.UPDATE else 1):
            if int.from_bytes(cursor.take(self._bitmap_bytes), "little") & every_column != every_column:
                raise Unreadable("a session logged only some of its columns")
        rows = event.body[cursor.offset :]
        return inflated(rows) if event.type in _COMPRESSED_EVENTS else rows


def _column(number: int, details: _Cursor) -> Column:
    try:
        code = Code(number)
    except ValueError:
        raise Unreadable("it had a column of a type that cannot be read from the binlog") from None
    if code in _PLAIN_BYTES:
        return Column(code, size=_PLAIN_BYTES[code])
    first = details.take(1)[0]
    if code in (Code.FLOAT, Code.DOUBLE):
        return Column(code, size=first)
    if code in _WHOLE_SECONDS_BYTES:
        return Column(code, size=_WHOLE_SECONDS_BYTES[code] + (first + 1) // 2, scale=first)
    if code in (Code.BLOB, Code.JSON, Code.GEOMETRY, Code.VECTOR):
        return Column(code, prefix=first)
    second = details.take(1)[0]
    if code is Code.BIT:
        return Column(code, size=second + bool(first))
    if code is Code.DECIMAL:
        return Column(code, size=decimal_bytes(first - second) + decimal_bytes(second), length=first, scale=second)
    if code is Code.VARCHAR:
        return Column(code, prefix=2 if second else 1)
    if first in (Code.ENUM, Code.SET):  # both are logged as kinds of CHAR
        return Column(Code(first), size=second)
    length = (~first & 0x30) << 4 | second  # its two high bits are kept, inverted, in the kind
    return Column(code, prefix=2 if length > 255 else 1, length=length)


def _collate(columns: list[Column], usual: _Cursor | None, each: _Cursor | None) -> None:
    """Give columns their collations, which are logged as the usual one and its exceptions, or else one by one."""
    if usual:
        collation = usual.number()
        for column in columns:
            column.collation = collation
        while usual:
            index = usual.number()
            columns[index].collation = usual.number()
    elif each:
        for column in columns:
            column.collation = each.number()
