"""What the reader of the binlog must know of a table, above all the foreign keys whose cascades the log leaves out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from incremental_assets.core.errors import AccessDenied, MissingObject
from incremental_assets.engines.mysql.binlog.server import Server
from incremental_assets.engines.mysql.binlog.statements import TableName, Token, table_at, tokens
from incremental_assets.engines.mysql.dialect import MySQLTable

_TABLE = """SELECT t.table_type, t.engine, e.transactions FROM information_schema.tables t
LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE {where}"""
_COLUMNS = "SELECT column_name, column_type, generation_expression FROM information_schema.columns WHERE {where}"
_UNIQUE = """SELECT index_name, column_name, nullable FROM information_schema.statistics
WHERE {where} AND non_unique = 0"""


class ForeignKey(NamedTuple):
    """A foreign key. Each of its rules is CASCADE, SET (to NULL or the default), or another word for no change."""

    columns: frozenset[str]
    parent: TableName
    referenced: frozenset[str]
    on_delete: str
    on_update: str


class Cascade(NamedTuple):
    """A change of some table that may go on to another without a trace in the log."""

    table: TableName
    columns: frozenset[str] | None  # an update of any of these, or None for a delete


@dataclass(kw_only=True)
class TableFacts:
    """A table as it is at present. The names of its columns are in lower case."""

    name: TableName
    definition: str = ""  # its CREATE TABLE, or empty if this user may not see that
    is_view: bool = False
    engine: str = ""
    is_transactional: bool = False
    types: dict[str, str] = field(default_factory=dict)  # in SQL, by column
    unique_keys: list[set[str]] = field(default_factory=list)  # those without a column that may be NULL
    row_end: str | None = None  # the column that tells a system-versioned table's past rows from its current ones
    foreign_keys: list[ForeignKey] = field(default_factory=list)

    @property
    def sql(self) -> str:
        """The table's name in SQL."""
        return str(MySQLTable(self.name))


class Catalogue:
    """The tables of a server, each looked up once."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._known: dict[TableName, TableFacts] = {}

    def facts(self, name: TableName) -> TableFacts:
        """Return what is known of a table, which is nothing if it is missing or hidden."""
        if name not in self._known:
            self._known[name] = self._looked_up(name)
        return self._known[name]

    def cascades(self, name: TableName) -> set[Cascade]:
        """Return the changes that may cascade to a table, through any number of others."""
        found: set[Cascade] = set()
        waiting = [Cascade(name, None), Cascade(name, frozenset(self.facts(name).types))]
        while waiting:
            causes = set(self._causes(waiting.pop())) - found
            found |= causes
            waiting.extend(causes)
        return found

    def _causes(self, change: Cascade) -> Iterator[Cascade]:
        for key in self.facts(change.table).foreign_keys:
            if change.columns is None:
                if key.on_delete == "CASCADE":
                    yield Cascade(key.parent, None)
            elif change.columns & key.columns:
                if key.on_delete == "SET":
                    yield Cascade(key.parent, None)
                if key.on_update in ("CASCADE", "SET"):
                    yield Cascade(key.parent, key.referenced)

    def _looked_up(self, name: TableName) -> TableFacts:
        rows = self._server.rows
        string = self._server.reader.dialect.string
        where = f"table_schema = {string(name.schema)} AND table_name = {string(name.name)}"
        facts = TableFacts(name=name)
        found = rows(_TABLE.format(where=where))
        if not found:
            return facts
        table_type, facts.engine, transactions = found[0]
        facts.is_view = "VIEW" in table_type
        if facts.is_view:
            return facts
        facts.is_transactional = transactions == "YES"
        if table_type == "SYSTEM VERSIONED":
            facts.row_end = "row_end"  # unless it declares one
        for column, column_type, expression in rows(_COLUMNS.format(where=where)):
            facts.types[column.lower()] = column_type.decode() if isinstance(column_type, bytes) else column_type
            if expression == "ROW END":
                facts.row_end = column.lower()
        indexes: dict[str, set[str]] = {}
        unusable = set()
        for index, column, nullable in rows(_UNIQUE.format(where=where)):
            if column is None or nullable == "YES":  # the first is an expression
                unusable.add(index)
            elif column.lower() != facts.row_end:
                indexes.setdefault(index, set()).add(column.lower())
        facts.unique_keys = [columns for index, columns in indexes.items() if index not in unusable]
        try:
            # MariaDB's information_schema hides the rules of foreign keys from a user who may only SELECT.
            definition = rows(f"SHOW CREATE TABLE {facts.sql}")[0][1]
        except (AccessDenied, MissingObject):
            return facts
        facts.definition = re.sub(r" AUTO_INCREMENT=\d+", "", definition)
        facts.foreign_keys = list(self._foreign_keys(list(tokens(definition)), name.schema))
        return facts

    def _foreign_keys(self, definition: list[Token], schema: str) -> Iterator[ForeignKey]:
        words = [token.keyword for token in definition]

        def listed(start: int) -> frozenset[str]:
            inside = definition[words.index("(", start) + 1 : words.index(")", start)]
            return frozenset(token.name.lower() for token in inside if token.keyword != ",")

        for index in range(len(words)):
            if words[index : index + 2] != ["FOREIGN", "KEY"]:
                continue
            parent = words.index("REFERENCES", index) + 1
            rest = list(takewhile(lambda word: word not in (",", ")"), words[words.index(")", parent) + 1 :]))
            rules = {rest[at + 1]: rest[at + 2] for at, word in enumerate(rest) if word == "ON"}
            yield ForeignKey(
                columns=listed(index),
                parent=self._server.folded(table_at(definition, parent, schema)),
                referenced=listed(parent),
                on_delete=rules.get("DELETE", "RESTRICT"),
                on_update=rules.get("UPDATE", "RESTRICT"),
            )


def column_name(sql: str) -> str:
    """Return a column's name as `TableFacts` has it, from its name in backticks."""
    return sql[1:-1].replace("``", "`").lower()
