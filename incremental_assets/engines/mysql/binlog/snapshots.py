"""Starting a transaction whose view of the tables is at a known point of the binlog. Nothing is locked."""

from __future__ import annotations

import random
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pymysql
from pymysql.constants import COMMAND

from incremental_assets.core.errors import AccessDenied, TransientError
from incremental_assets.engines.mysql.binlog.positions import Gtids, file_number
from incremental_assets.engines.mysql.binlog.server import Server

_SECONDS = 30  # of trying
_LONGEST_PAUSE = 0.002
_BEGIN = (
    "ROLLBACK",
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT",
)
# A transaction is owned from before the tables show it until it is executed. So if none is owned after the view is
# made, and no more are executed after that than before, then the view has exactly those.
_BEGIN_BETWEEN_COMMITS = "; ".join(
    [
        *_BEGIN[:-1],
        "SELECT @@global.gtid_executed LIMIT 1",
        _BEGIN[-1],
        "SELECT @@global.gtid_owned LIMIT 1",
        "SELECT @@global.gtid_executed LIMIT 1",
    ]
)


@contextmanager
def releasing_locks(server: Server) -> Iterator[None]:
    """Have a rollback to a savepoint give up metadata locks, in a transaction that starts inside.

    MariaDB keeps them in a session that would log its writes. To turn that off takes BINLOG ADMIN, which is optional.
    """
    connection = server.reader.connection
    is_off = False
    if server.is_mariadb:
        with suppress(AccessDenied), server.reader.translated():
            connection.query("SET SESSION sql_log_bin = 0")
            is_off = True
    try:
        yield
    finally:
        if is_off:
            with suppress(pymysql.Error):  # the session has ended
                connection.query("SET SESSION sql_log_bin = 1")


def begin_on_mariadb(server: Server) -> tuple[str, int]:
    """Start the reader's transaction anew, seeing all that is logged. Return the file and offset of its view."""
    status = server.status()
    for _ in _tries():
        with server.reader.translated():
            for statement in _BEGIN:
                server.reader.connection.query(statement)
        file, offset = _place_of_view(server)
        has_all = (file_number(file), offset) >= (file_number(status.file), status.offset)
        # Another session's SHOW STATUS can overwrite the answer, so it is asked for twice.
        if has_all and _place_of_view(server) == (file, offset):
            return file, offset
    raise TransientError(f"mysql: a transaction that is in the binlog has not committed within {_SECONDS} seconds.")


def _place_of_view(server: Server) -> tuple[str, int]:
    status = {name.lower(): value for name, value in server.rows("SHOW STATUS LIKE 'binlog_snapshot_%'")}
    return status["binlog_snapshot_file"], int(status["binlog_snapshot_position"])


def begin_on_mysql(server: Server) -> Gtids:
    """Start the reader's transaction anew, between two commits. Return the transactions that it sees.

    MySQL does not say where a view is. The statements of a try go together, so it needs a pause in the commits of a
    fraction of a millisecond, however far away the server is.
    """
    connection = server.reader.connection
    with server.reader.translated(), _several_statements(connection), connection.cursor() as cursor:
        for _ in _tries():
            cursor.execute(_BEGIN_BETWEEN_COMMITS)
            answers = []
            while cursor.nextset():
                answers += [value for (value,) in cursor.fetchall()]
            before, owned, after = answers
            if before == after and not owned:
                return Gtids(before)
    raise TransientError(
        f"mysql: the server was committing at every moment for {_SECONDS} seconds, so no copy could be matched with "
        "its binlog without a lock. Run at a quieter time, or read from a replica."
    )


@contextmanager
def _several_statements(connection: Any) -> Iterator[None]:
    """Have the server take several statements in one query, which it otherwise refuses for safety."""

    def allow(allowed: bool) -> None:
        connection._execute_command(COMMAND.COM_SET_OPTION, struct.pack("<H", not allowed))
        connection._read_packet()

    allow(True)
    try:
        yield
    finally:
        with suppress(pymysql.Error):  # the session has ended
            allow(False)


def _tries() -> Iterator[None]:
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(random.uniform(0, _LONGEST_PAUSE))  # out of step with any writer
