"""What the binlog's transactions do to some tables: the rows that they change, and what they may change unseen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from incremental_assets.engines.mysql.binlog import stream
from incremental_assets.engines.mysql.binlog.catalogue import Cascade, Catalogue
from incremental_assets.engines.mysql.binlog.rows import (
    CHANGES,
    Change,
    Layout,
    Unreadable,
    mapped_table,
    table_id,
)
from incremental_assets.engines.mysql.binlog.server import Server
from incremental_assets.engines.mysql.binlog.statements import Kind, Statement, TableName
from incremental_assets.engines.mysql.binlog.stream import Event, Transaction

_LOGGED_STATEMENTS = "a session logged statements in place of rows"
_XA = "an XA transaction may have changed it"
_MOST_LAYOUTS = 1000


class Effects:
    """Follows transactions for some tables, which go by the names of their subscriptions."""

    def __init__(self, server: Server, catalogue: Catalogue, tables: Mapping[str, TableName]) -> None:
        self.altered: dict[str, str] = {}
        self.unreadable: dict[str, str] = {}
        self._server = server
        self._catalogue = catalogue
        self._tables = tables
        self._names: dict[TableName, list[str]] = defaultdict(list)
        self._children: dict[TableName, list[tuple[Cascade, str]]] = defaultdict(list)
        for name, table in tables.items():
            self._names[table].append(name)
            for cascade in catalogue.cascades(table):
                self._children[cascade.table].append((cascade, name))
        self._layouts: dict[bytes, Layout] = {}  # by their table maps
        self._prepared: dict[str, set[str]] = {}  # the tables that each XA transaction will change if it commits

    def follow(
        self, transaction: Transaction, contents: Iterable[Event | Statement]
    ) -> Iterator[tuple[str, Event | None, bytes]]:
        """Yield a table's name with each event of its rows and that event's table map, or with None if truncated."""
        maps: dict[bytes, tuple[TableName, bytes]] = {}
        touched: set[str] = set()
        xid = transaction.prepared_xid
        for item in contents:
            if isinstance(item, Statement):
                if item.kind is Kind.XA_START:
                    xid = item.xid
                for name in self._statement(item, touched):
                    yield name, None, b""
            elif item.type == stream.TABLE_MAP:
                maps[table_id(item)] = self._server.folded(mapped_table(item.body)), item.body
            elif item.type in CHANGES:
                table, table_map = maps[table_id(item)]
                self._cascade(table, item, table_map)
                if xid is not None:  # its cascades take effect only when it commits
                    touched.update(name for _, name in self._children.get(table, ()))
                for name in self._names.get(table, ()):
                    touched.add(name)
                    if xid is None:
                        yield name, item, table_map
            elif item.type == stream.XA_PREPARE and xid is not None:
                if item.body[0]:  # it commits in one phase
                    self.lose(touched, _XA)
                else:
                    self._prepared[xid] = touched
            elif item.type == stream.LOAD_DATA:
                self.lose(self._tables, _LOGGED_STATEMENTS)
            elif item.type == stream.COMPRESSED_TRANSACTION:
                self.lose(self._tables, "a session compressed its transactions")

    def lose(self, names: Iterable[str], reason: str) -> None:
        """Note that some changes of some tables cannot be given."""
        for name in names:
            self.unreadable.setdefault(name, reason)

    def layout(self, table_map: bytes) -> Layout:
        """Return the layout that a table map describes. It is the same object while the description is the same."""
        description = table_map[8:]
        if description not in self._layouts:
            if len(self._layouts) == _MOST_LAYOUTS:
                self._layouts.clear()
            self._layouts[description] = Layout(table_map, is_mariadb=self._server.is_mariadb)
        return self._layouts[description]

    def _statement(self, statement: Statement, touched: set[str]) -> list[str]:
        """Note what a statement does, and return the tables that it truncates."""
        match statement.kind:
            case Kind.TRUNCATE:
                names = self._names.get(self._server.folded(statement.truncated()), [])
                if statement.uses_temporary_table:  # which may hide ours, under the same name
                    self._alter(names, "it may have been truncated")
                    return []
                self._alter(self._garbled(statement), "it may have been truncated")
                return names
            case Kind.TABLE_DDL:
                named = set(map(self._server.folded, statement.names()))
                self._alter((name for name, table in self._tables.items() if table in named), "it was altered")
                self._alter(self._garbled(statement), "it may have been altered")
            case Kind.SCHEMA_DDL:
                schemas = {self._server.folded(each).name for each in statement.names()}
                inside = (name for name, table in self._tables.items() if table.schema in schemas)
                self._alter(inside, "its database was altered")
            case Kind.WRITE:
                self.lose(self._tables, _LOGGED_STATEMENTS)
            case Kind.ROLLBACK | Kind.ROLLBACK_TO_SAVEPOINT:
                # Rows that were rolled back stay in the log only beside some that could not be, as MyISAM's.
                self.lose(touched, "the binlog has changes of it that may have been rolled back")
            case Kind.XA_COMMIT:
                # Its rows were logged when it was prepared. If that was before this span, they may be any table's.
                self.lose(self._prepared.pop(statement.xid, self._tables), _XA)
            case Kind.XA_ROLLBACK:
                self._prepared.pop(statement.xid, None)
        return []

    def _garbled(self, statement: Statement) -> list[str]:
        """Return the tables that a statement may name in a character set that we do not know."""
        if not statement.is_garbled:
            return []
        return [name for name, table in self._tables.items() if not "".join(table).isascii()]

    def _alter(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            self.altered.setdefault(name, reason)

    def _cascade(self, table: TableName, event: Event, table_map: bytes) -> None:
        for cascade, name in self._children.get(table, ()):
            if name not in self.altered and self._sets_off(cascade, event, table_map):
                self.altered[name] = f"a change of {table.name} may have cascaded to it"

    def _sets_off(self, cascade: Cascade, event: Event, table_map: bytes) -> bool:
        change = CHANGES[event.type]
        if change is not Change.UPDATE:
            return change is Change.DELETE and cascade.columns is None
        row_end = self._catalogue.facts(cascade.table).row_end  # a versioned row is deleted by an update of this
        columns = cascade.columns or ([row_end] if row_end else [])
        if not columns:
            return False
        try:
            layout = self.layout(table_map)
            indexes = [layout.indexes[column] for column in columns]
            images = layout.images(layout.rows(event))
            return any(old[index] != new[index] for old, new in zip(images, images, strict=True) for index in indexes)
        except (Unreadable, KeyError):  # the second, if a column has been renamed since
            return True
