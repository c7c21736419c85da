"""Logging in to PostgreSQL, and pinning the settings that our SQL depends on.

A source's session may be shared through a pooler, so it is never changed. A warehouse's must be ours alone.
"""

from __future__ import annotations

import selectors
import time
from contextlib import closing, suppress
from typing import Any

import psycopg

from incremental_assets.core.errors import DeclarationError
from incremental_assets.engines.reader import LOCK_SECONDS

PROGRAM = "incremental-assets"

_PINNED = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "iso_8601",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "jit": "off",  # compiling the casts takes longer than running them
    "random_page_cost": "1.1",  # at the default, 10,000 keys are found by scanning a million rows
}
_OWN_SESSION = _PINNED | {
    "application_name": PROGRAM,
    "default_transaction_isolation": "read committed",
    "default_statistics_target": "5",  # enough for work tables, which are all that we analyze
    "idle_session_timeout": "0",
    "parallel_tuple_cost": "0",  # the planner takes the casts for cheap, and would do a large load's on one core
}
_WAIT_SECONDS = 1.0  # for a pooler to serve a second client


def connect(conninfo: str) -> psycopg.Connection[Any]:
    """Log in. A pooler would SET any further start-up parameter, such as application_name, on a shared session."""
    return psycopg.connect(conninfo, autocommit=True, prepare_threshold=None, client_encoding="UTF8")


def begin_reading(connection: psycopg.Connection[Any], name: str, isolation: str) -> None:
    """Open a read-only transaction that has seen no data yet, with settings that end with it."""
    # The last rows of a COPY are stored before its transaction ends.
    settings = _PINNED | {"application_name": name, "idle_in_transaction_session_timeout": "0"}
    settings["lock_timeout"] = f"{LOCK_SECONDS}s"
    local = (f"SET LOCAL {setting} = {psycopg.sql.quote(value, connection)}" for setting, value in settings.items())
    connection.execute(f"BEGIN ISOLATION LEVEL {isolation} READ ONLY; {'; '.join(local)}".encode())


def take_over(connection: psycopg.Connection[Any], conninfo: str) -> None:
    """Pin a session's settings for good, once it is seen to be ours alone."""
    pid = _backend(connection)
    # A pooler makes up the process id that it gives at login.
    shared = pid != connection.info.backend_pid and _is_shared(connection, conninfo, pid)
    pin = f"SELECT {_set_for_session(connection, _OWN_SESSION)} WHERE pg_backend_pid() = {pid}"
    if shared or not connection.execute(pin).fetchall():
        connection.close()
        raise DeclarationError(
            "postgres: the warehouse is behind a pooler that shares its sessions, as PgBouncer does in transaction "
            "mode. A run needs temporary tables and a session lock. Nothing was changed. Connect directly, or "
            "through a pool in session mode."
        )
    # A killed run's statement then ends, which frees its lock. A server on Windows cannot do that.
    with suppress(psycopg.errors.InvalidParameterValue):
        connection.execute("SET client_connection_check_interval = '1s'")


def _set_for_session(connection: psycopg.Connection[Any], settings: dict[str, str]) -> str:
    """Return a select list that changes settings for the rest of the session."""
    return ", ".join(
        f"set_config('{name}', {psycopg.sql.quote(value, connection)}, false)" for name, value in settings.items()
    )


def _backend(connection: psycopg.Connection[Any]) -> int:
    """Return the process id of the server's session that answers a connection."""
    return int(connection.execute("SELECT pg_backend_pid()").fetchall()[0][0])


def _is_shared(connection: psycopg.Connection[Any], conninfo: str, pid: int) -> bool:
    """Return whether we are ever given another session, or a second client is given ours.

    A pool that takes its sessions in turn shows the first. One that reuses the last shows the second.
    """

    def has_moved() -> bool:
        return any(_backend(connection) != pid for _ in range(2))

    with suppress(psycopg.OperationalError, TimeoutError), closing(connect(conninfo)) as other:  # the pool may be full
        for _ in range(3):
            if has_moved() or _backend_in_time(other.pgconn) == pid:
                return True
    return has_moved()


def _backend_in_time(connection: psycopg.pq.abc.PGconn) -> int | None:
    """Return the process id of a connection's session, or raise TimeoutError if it gets none soon.

    A full pool in session mode would keep this client waiting for as long as we hold our own session.
    """
    connection.send_query(b"SELECT pg_backend_pid()")
    deadline = time.monotonic() + _WAIT_SECONDS
    with selectors.DefaultSelector() as waiting:
        waiting.register(connection.socket, selectors.EVENT_READ)
        while connection.is_busy():
            if not waiting.select(deadline - time.monotonic()):
                raise TimeoutError
            connection.consume_input()
    first, *_ = iter(connection.get_result, None)
    if not first.ntuples:
        return None
    return int(first.get_value(0, 0) or 0)
