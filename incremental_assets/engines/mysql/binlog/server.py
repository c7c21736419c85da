"""What a server says of its binlog in SQL: its files, its transactions and its settings."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from incremental_assets.engines.mysql.binlog.positions import Gtids
from incremental_assets.engines.mysql.binlog.rows import Unreadable
from incremental_assets.engines.mysql.binlog.statements import TableName
from incremental_assets.engines.reader import Reader
from incremental_assets.sql.dialect import Table

Rows = list[tuple[Any, ...]]

_RENAMED_STATUS = (8, 2)  # the MySQL that has SHOW BINARY LOG STATUS
_RENAMED_REPLICA = (8, 0, 22)
_COLLATIONS_BY_CHARACTER_SET = (10, 10)  # the MariaDB in which one collation has an id for each character set


class Status(NamedTuple):
    """Where the server writes, and which schemas it logs."""

    file: str
    offset: int
    only_schemas: list[str]
    ignored_schemas: list[str]

    def leaves_out(self, schema: str) -> bool:
        """Return whether a filter keeps a schema's changes out of the log."""
        return schema not in self.only_schemas if self.only_schemas else schema in self.ignored_schemas


class Server:
    """The server behind a reader. `rows` runs a query on the reader's connection, and keeps no record of it."""

    def __init__(self, reader: Reader, rows: Callable[[str], Rows]) -> None:
        self.reader = reader
        self.rows = rows
        self.is_mariadb = bool(reader.dialect.settings["is_mariadb"])

    def value(self, expression: str) -> Any:
        """Return the value of an expression."""
        return self.rows(f"SELECT {expression}")[0][0]

    def identity(self) -> str:
        """Return what tells this server from the others of its replica set."""
        return str(self.value("@@global.server_id" if self.is_mariadb else "@@global.server_uuid"))

    def status(self) -> Status:
        """Return where the log ends. The last transactions before that may still be committing."""
        is_renamed = not self.is_mariadb and self._release >= _RENAMED_STATUS
        file, offset, only, ignored, *_ = self.rows("SHOW BINARY LOG STATUS" if is_renamed else "SHOW MASTER STATUS")[0]
        return Status(
            file=file,
            offset=offset,
            only_schemas=re.findall("[^,]+", only),
            ignored_schemas=re.findall("[^,]+", ignored),
        )

    def files(self) -> dict[str, int]:
        """Return the size of each file of the log, the oldest first."""
        return {file: size for file, size, *_ in self.rows("SHOW BINARY LOGS")}

    def logged(self) -> Gtids:
        """Return all the transactions that the server has had."""
        return Gtids(self.value("@@global.gtid_binlog_state" if self.is_mariadb else "@@global.gtid_executed"))

    def committing(self) -> set[str]:
        """Return MySQL's transactions that have a GTID, and are not yet among the `logged` ones."""
        listed = self.value("@@global.gtid_owned")  # as in uuid:7#thread:8#thread
        parts = [re.split(r":(?=\d)", part) for part in re.findall(r"[^\s,]+", listed)]
        return {f"{origin}:{owned}" for origin, *each in parts for owned in each}

    def before(self, file: str) -> Gtids:
        """Return the transactions that came before a file."""
        events = self.rows(f"SHOW BINLOG EVENTS IN {self.reader.dialect.string(file)} LIMIT 3")
        return Gtids(next((row[5] for row in events if row[2] in ("Gtid_list", "Previous_gtids")), ""))

    def purged(self, oldest_file: str) -> Gtids:
        """Return the transactions that the server has had, and that are not in its log."""
        return self.before(oldest_file) if self.is_mariadb else Gtids(self.value("@@global.gtid_purged"))

    def is_replica(self) -> bool:
        """Return whether the server applies another's changes."""
        if not self.is_mariadb:
            return bool(self.rows("SHOW REPLICA STATUS" if self._release >= _RENAMED_REPLICA else "SHOW SLAVE STATUS"))
        # SHOW REPLICA STATUS would take another grant.
        running = self.rows("SHOW GLOBAL STATUS LIKE 'Slaves_running'")[0][1]
        return bool(int(running) or self.value("CONCAT(@@read_only) NOT IN ('0', 'OFF') AND @@gtid_slave_pos <> ''"))

    def account(self) -> str:
        """Return this user, as a GRANT names it."""
        name, _, host = self.value("CURRENT_USER()").rpartition("@")
        return f"'{name}'@'{host}'"

    def name_of(self, table: Table) -> TableName:
        """Return a declared table's name as the log has it."""
        *schema, name = table.parts
        return self.folded(TableName(schema[-1] if schema else self.reader.default_schema() or "", name))

    def folded(self, table: TableName) -> TableName:
        """Return a name in the form in which the server compares it."""
        return TableName(table.schema.lower(), table.name.lower()) if self._ignores_case else table

    def character_set(self, collation: int) -> str:
        """Return the character set of a collation, by its id."""
        if collation not in self._character_sets:
            raise Unreadable("it had a column of a collation that the source does not list")
        return self._character_sets[collation]

    @cached_property
    def largest_statement(self) -> int:
        """The most bytes that a statement may have."""
        return int(self.value("@@max_allowed_packet"))

    @cached_property
    def _character_sets(self) -> dict[int, str]:
        has_more = self.is_mariadb and self._release >= _COLLATIONS_BY_CHARACTER_SET
        view = "collation_character_set_applicability" if has_more else "collations"
        return dict(self.rows(f"SELECT id, character_set_name FROM information_schema.{view}"))

    @cached_property
    def _ignores_case(self) -> bool:
        return bool(self.value("@@lower_case_table_names"))

    @cached_property
    def _release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.value("VERSION()"))[:3]))
