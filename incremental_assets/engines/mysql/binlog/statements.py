"""What the statements in the binlog do. Even a log of rows has DDL, and the bounds of transactions, as SQL."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

_TOKEN = re.compile(
    r"""/\*M?!\d* | \*/  # the server runs what such a comment holds
    | /\*.*?\*/ | (?:--\s|\#)[^\n]*
    | (?P<text>'(?:[^'\\]|\\.|'')*+')
    | (?P<quoted>`(?:[^`]|``)*+` | "(?:[^"]|"")*+")
    | (?P<word>[0-9A-Za-z_$\x80-\U0010ffff]+ | \S)""",
    re.VERBOSE | re.DOTALL,
)
_HEAD_TOKENS = 60  # enough to tell a statement's kind, after any settings and definer

_DDL = {"ALTER", "CREATE", "DROP", "RENAME", "REPAIR"}
_HARMLESS = {"ANALYZE", "FLUSH", "GRANT", "INSTALL", "OPTIMIZE", "RELEASE", "REVOKE", "SAVEPOINT", "SET", "UNINSTALL"}
_WITHOUT_ROWS = {"EVENT", "FUNCTION", "PACKAGE", "PROCEDURE", "ROLE", "SERVER", "TEMPORARY", "TRIGGER", "USER", "VIEW"}
_SCHEMA = {"DATABASE", "SCHEMA"}
_OBJECTS = {"TABLE", "TABLES", "INDEX"} | _SCHEMA | _WITHOUT_ROWS


class Token(NamedTuple):
    """A word, a sign, a quoted name or a text."""

    name: str  # without its quotes, and empty for a text
    keyword: str  # in upper case, and empty if it is quoted


class TableName(NamedTuple):
    """A table's name with its schema."""

    schema: str
    name: str


class Kind(Enum):
    """What a statement is, as far as a reader of the log cares."""

    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    ROLLBACK_TO_SAVEPOINT = auto()
    XA_START = auto()
    XA_COMMIT = auto()
    XA_ROLLBACK = auto()
    TRUNCATE = auto()
    TABLE_DDL = auto()
    SCHEMA_DDL = auto()
    HARMLESS = auto()
    WRITE = auto()  # through views, triggers and functions it may have changed any table


_BY_FIRST_WORDS = {
    ("ROLLBACK", "TO"): Kind.ROLLBACK_TO_SAVEPOINT,
    ("XA", "START"): Kind.XA_START,
    ("XA", "END"): Kind.HARMLESS,
    ("XA", "COMMIT"): Kind.XA_COMMIT,
    ("XA", "ROLLBACK"): Kind.XA_ROLLBACK,
    ("BEGIN",): Kind.BEGIN,
    ("COMMIT",): Kind.COMMIT,
    ("ROLLBACK",): Kind.ROLLBACK,
}


def tokens(sql: str) -> Iterator[Token]:
    """Yield a statement's tokens, without its comments."""
    for found in _TOKEN.finditer(sql):
        if word := found["word"]:
            yield Token(word, word.upper())
        elif quoted := found["quoted"]:
            yield Token(quoted[1:-1].replace(quoted[0] * 2, quoted[0]), "")
        elif found["text"]:
            yield Token("", "")


def table_at(statement: Sequence[Token], index: int, default_schema: str) -> TableName:
    """Return the table whose name starts at a token."""
    if index + 2 < len(statement) and statement[index + 1].keyword == ".":
        return TableName(statement[index].name, statement[index + 2].name)
    return TableName(default_schema, statement[index].name)


class Statement:
    """A statement of the log. Its text may hold values, so it goes into no message."""

    def __init__(self, sql: bytes, schema: str, *, uses_temporary_table: bool = False) -> None:
        self._sql = sql.decode(errors="replace")
        self._schema = schema
        self.uses_temporary_table = uses_temporary_table
        self._head = _without_settings(list(islice(tokens(self._sql), _HEAD_TOKENS)))
        self.kind = self._kind()

    def _kind(self) -> Kind:
        words = tuple(token.keyword for token in self._head)
        if known := _BY_FIRST_WORDS.get(words[:2]):
            return known
        if not words or words[0] in _HARMLESS:
            return Kind.HARMLESS
        if words[0] == "TRUNCATE":
            return Kind.TRUNCATE
        if words[:4] == ("INSERT", "INTO", "MYSQL", "."):  # as the heartbeat of a hosted server
            return Kind.HARMLESS
        if words[0] not in _DDL:
            return Kind.WRITE
        target = next((word for word in words if word in _OBJECTS), None)
        if target in _WITHOUT_ROWS:
            return Kind.HARMLESS
        return Kind.SCHEMA_DDL if target in _SCHEMA else Kind.TABLE_DDL

    @property
    def is_garbled(self) -> bool:
        """Whether it came in another character set than UTF-8, so that names beyond ASCII cannot be told."""
        return "\ufffd" in self._sql

    @property
    def opens_transaction(self) -> bool:
        """Whether more of its transaction follows, as after MySQL's form of CREATE TABLE ... SELECT."""
        if self.kind is Kind.TABLE_DDL:
            return self._sql.endswith(" START TRANSACTION")
        return self.kind in (Kind.BEGIN, Kind.XA_START)

    @property
    def xid(self) -> str:
        """The id of the transaction that an XA statement is about, which the server spells in one way."""
        return self._sql.split()[2]

    def truncated(self) -> TableName:
        """Return the table of a TRUNCATE."""
        return table_at(self._head, 2 if self._head[1].keyword == "TABLE" else 1, self._schema)

    def names(self) -> set[TableName]:
        """Return all that may be a table's name in the statement. Most of it is keywords and columns."""
        statement = list(tokens(self._sql))
        starts = (index for index in range(1, len(statement)) if statement[index - 1].keyword != ".")
        return {table_at(statement, index, self._schema) for index in starts}


def _without_settings(head: list[Token]) -> list[Token]:
    """Return the start of a statement without MariaDB's `SET STATEMENT ... FOR`."""
    words = [token.keyword for token in head]
    if words[:2] != ["SET", "STATEMENT"]:
        return head
    return head[words.index("FOR") + 1 :] if "FOR" in words else head[1:]  # which then passes for a write
