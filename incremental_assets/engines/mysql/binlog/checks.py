"""What keeps the binlog from being read, or from serving a table, and how to change that."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from incremental_assets.engines.change_log import LoggedTable, Obstacle
from incremental_assets.engines.mysql.binlog.catalogue import Catalogue, TableFacts, column_name
from incremental_assets.engines.mysql.binlog.server import Server, Status


class _Setting(NamedTuple):
    needed: str
    otherwise: str  # what the log is like without it


_SETTINGS = {  # a server that lacks one of them behaves as is needed
    "binlog_format": _Setting("ROW", "the binlog may hold statements in place of rows"),
    "binlog_row_image": _Setting("FULL", "the binlog leaves columns out"),
    "binlog_row_metadata": _Setting("FULL", "the binlog lacks the names of columns"),
    "binlog_row_value_options": _Setting("", "the binlog holds only the changed parts of JSON values"),
    "binlog_transaction_compression": _Setting("OFF", "the binlog's transactions cannot be read"),
}
_REPLICA_UPDATES = ("log_replica_updates", "log_slave_updates")  # the second is the older name
_OTHER_SETTINGS = ("log_bin", "gtid_mode", *_REPLICA_UPDATES)
_TURN_GTIDS_ON = (
    "Run on each server of the replica set, one step at a time: SET PERSIST enforce_gtid_consistency = ON; "
    "SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE; SET PERSIST gtid_mode = ON;"
)


def settings_of(server: Server) -> dict[str, str]:
    """Return the server's settings that bear on its log."""
    # One at a time, since MySQL's SHOW cannot be freed from the server's sql_select_limit.
    shown = (server.rows(f"SHOW GLOBAL VARIABLES LIKE '{name}'") for name in (*_SETTINGS, *_OTHER_SETTINGS))
    return {name: value for rows in shown for name, value in rows}


def setting_obstacles(server: Server, settings: dict[str, str]) -> Iterator[Obstacle]:
    """Yield an obstacle for each setting that is not as the log needs it."""
    if settings["log_bin"] != "ON":
        yield Obstacle("The server writes no binlog.", _restart_with("log_bin = binlog"))
    for name, setting in _SETTINGS.items():
        found = settings.get(name, setting.needed)
        if found == setting.needed:
            continue
        assignment = f"{name} = '{setting.needed}'"
        remedy = f"Run: SET PERSIST {assignment};"
        if server.is_mariadb:
            remedy = f"Run: SET GLOBAL {assignment}; and put that setting in the server's option file."
        yield Obstacle(f"{name} is {found}, so {setting.otherwise}.", f"{remedy} Then have the writers reconnect.")
    if settings.get("gtid_mode", "ON") != "ON":
        yield Obstacle(f"gtid_mode is {settings['gtid_mode']}, so transactions may have no id.", _TURN_GTIDS_ON)


def replica_obstacle(server: Server, settings: dict[str, str]) -> Obstacle | None:
    """Return the obstacle of a replica that does not log what it applies."""
    name = next(name for name in _REPLICA_UPDATES if name in settings)
    if settings[name] == "ON" or not server.is_replica():
        return None
    return Obstacle(
        "The server is a replica, and its binlog lacks the primary's changes.", _restart_with(f"{name} = ON")
    )


def filter_obstacle(status: Status, schema: str) -> Obstacle | None:
    """Return the obstacle of a schema that the server does not log."""
    if not status.leaves_out(schema):
        return None
    remedy = f"Remove `binlog_ignore_db = {schema}` from the server's option file, and restart it."
    if status.only_schemas:
        remedy = _restart_with(f"binlog_do_db = {schema}")
    return Obstacle(f"A filter keeps the database {schema} out of the binlog.", remedy)


def grant_obstacle(server: Server) -> Obstacle:
    """Return the obstacle of a user who may not list the log's files, or not read them."""
    grant = f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {server.account()};"
    return Obstacle("This user may not read the binlog.", f"Run: {grant}")


def table_obstacles(server: Server, catalogue: Catalogue, logged: LoggedTable) -> Iterator[Obstacle]:
    """Yield why the log cannot serve a table, filters apart."""
    facts = catalogue.facts(server.name_of(logged.table))
    if facts.is_view:
        yield Obstacle("It is a view, and the binlog has only tables.", "Replicate its tables, or set `log: false`.")
        return
    if not facts.definition:
        yield Obstacle("It is missing, or this user may not see its definition.", _grant_select(server, facts))
        return
    if not facts.is_transactional:
        cause = f"Its engine, {facts.engine}, has no transactions, so no copy of it meets the binlog exactly."
        yield Obstacle(cause, f"Run: ALTER TABLE {facts.sql} ENGINE = InnoDB;")
    yield from _key_obstacles(facts, logged)
    yield from _column_obstacles(server, facts, logged)
    for name in sorted({cascade.table for cascade in catalogue.cascades(facts.name)}):
        parent = catalogue.facts(name)
        if not parent.definition:
            cause = f"Changes cascade to it from {parent.sql}, whose own foreign keys this user may not see."
            yield Obstacle(cause, _grant_select(server, parent))


def _key_obstacles(facts: TableFacts, logged: LoggedTable) -> Iterator[Obstacle]:
    key = [logged.columns[name].sql for name in logged.key]
    if key and not any(unique <= set(map(column_name, key)) for unique in facts.unique_keys):
        yield Obstacle(
            "No unique index on columns that are NOT NULL backs its key, so a change may be of any of several rows.",
            f"Declare another `key`, or make its columns NOT NULL and run: "
            f"ALTER TABLE {facts.sql} ADD UNIQUE ({', '.join(key)});",
        )


def _column_obstacles(server: Server, facts: TableFacts, logged: LoggedTable) -> Iterator[Obstacle]:
    if facts.row_end and facts.types.get(facts.row_end, "").startswith("bigint"):
        yield Obstacle("It is versioned by transaction, so its changes are logged as statements.", "Set `log: false`.")
    for name, declared in facts.types.items():  # a row cannot be split if any of its columns is unknown
        column = server.reader.dialect.quote(name)
        if declared.endswith("COMPRESSED*/"):
            plain = declared.partition(" /*")[0]
            remedy = f"Run, with the column's other attributes: ALTER TABLE {facts.sql} MODIFY {column} {plain};"
            yield Obstacle(f"Its column {column} is compressed.", remedy)
        elif declared.endswith("mariadb-5.3 */"):
            remedy = f"Run: SET GLOBAL mysql56_temporal_format = ON; ALTER TABLE {facts.sql} FORCE;"
            yield Obstacle(f"Its column {column} has an old format, which the binlog does not describe.", remedy)
    wanted = [facts.types.get(column_name(field.sql), "") for field in logged.columns.values()]
    if any(each.startswith("char(") for each in wanted) and "PAD_CHAR_TO_FULL_LENGTH" in server.value("@@sql_mode"):
        yield Obstacle(
            "The server's sql_mode pads its CHAR columns, and the binlog does not.",
            "Run: SET GLOBAL sql_mode = REPLACE(@@global.sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', '');",
        )


def _grant_select(server: Server, facts: TableFacts) -> str:
    return f"Run: GRANT SELECT ON {facts.sql} TO {server.account()};"


def _restart_with(setting: str) -> str:
    return f"Put `{setting}` in the server's option file, and restart it."
