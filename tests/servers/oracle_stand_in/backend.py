"""A session of the stand-in, which runs Oracle's statements on a PostgreSQL connection."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import psycopg
from psycopg.types.composite import CompositeInfo, register_composite
from psycopg.types.string import ByteaLoader
from seerdb.server import BackendError, Result
from seerdb.server.backends import postgres as seerdb

from tests.servers.oracle_stand_in import sql as oracle_sql

logging.getLogger("seerdb").setLevel(logging.CRITICAL)  # it reports each client that the tests kill

_SETTINGS = {
    "search_path": "app,bridge,public,sys,oracle,pg_catalog",
    "TimeZone": "UTC",
    "jit": "off",
    "userenv.current_schema": "APP",
    "userenv.database_role": "PRIMARY",
    "userenv.language": "AMERICAN_AMERICA.AL32UTF8",
}
_CODES = {"42701": 1430, "42P07": 955, "42710": 955, "3F000": 942, "57P01": 3113, "40P01": 60, "22835": 22835}
_INDEX_KEY_BYTES = """
    SELECT SUM(CASE WHEN atttypid = 'varchar'::regtype THEN atttypmod - 4 ELSE 22 END) FROM pg_attribute
    WHERE attrelid = to_regclass($1) AND '"' || attname || '"' = ANY($2)
"""
_LOBS = """
    SELECT '"' || attname || '"' FROM pg_attribute
    WHERE attrelid = to_regclass($1) AND atttypid IN ('clob'::regtype, 'blob'::regtype)
"""
_COLUMNS = """
    SELECT quote_ident(attname), atttypid = 'invisible'::regtype FROM pg_attribute
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_ALL_COLUMNS = re.compile(r'SELECT (?P<star>\*|t\.\*)[^()]*? FROM (?P<table>[\w".]+) \w+(\) d)? WHERE 1 = 0$')
_types = {}  # the same in every copy of the template


def install(url):
    """Make a database the template of the stand-in's."""
    # Unpatched, this needs PostgreSQL 16, and seerdb then silently installs none of its functions.
    helpers = seerdb._HELPER_FUNCTIONS_DDL.replace("$1 IS JSON", "NULL::boolean")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION orafce")
        with mock.patch.object(seerdb, "_HELPER_FUNCTIONS_DDL", helpers):
            seerdb.PostgresBackend(url).close()
        for (trigger,) in connection.execute("SELECT evtname FROM pg_event_trigger").fetchall():
            connection.execute(f'DROP EVENT TRIGGER "{trigger}"')
        connection.execute(Path(__file__).with_name("catalog.sql").read_text())
        _types["zoned"] = CompositeInfo.fetch(connection, "ora_tstz")
        for lob in ("clob", "blob"):
            _types[lob] = connection.execute(f"SELECT '{lob}'::regtype::oid").fetchone()[0]
        connection.execute("VACUUM FREEZE")  # else each copy sets the same hint bits again


class Backend:
    capabilities = frozenset()
    field_version, server_identity = seerdb._PRESENTABLE["12.1"]

    def __init__(self, url, passwords, faults):
        self.passwords = passwords
        self.faults = faults
        self.connection = psycopg.connect(
            url,
            autocommit=True,
            prepare_threshold=None,
            cursor_factory=psycopg.RawCursor,
            options=" ".join(f"-c {name}={value}" for name, value in _SETTINGS.items()),
        )
        register_composite(_types["zoned"], self.connection)
        self.connection.adapters.register_loader(_types["blob"], ByteaLoader)

    def authenticate(self, username):
        return self.passwords.get(username.upper())

    def set_end_to_end(self, attributes):
        for name, limit in {"module": 48, "action": 32}.items():
            if value := attributes.get(name):
                assert len(value.encode()) <= limit
                self._send("SELECT set_config($1, $2, false)", [f"userenv.{name}", value])

    def execute(self, sql, binds=()):
        return self.execute_many(sql, [binds] if binds else [])

    def execute_many(self, sql, rows):
        for fault in self.faults:
            if fault.times > 0 and re.search(fault.pattern, sql):
                fault.times -= 1
                raise BackendError(fault.message, ora_code=fault.code)
        if refused := oracle_sql.refusals(sql):
            raise BackendError(f"Oracle 19c lacks {', '.join(refused)}: {sql[:2000]}")
        verb = sql.split(None, 1)[0].upper()
        if verb in ("COMMIT", "ROLLBACK"):
            self._end(verb)
        elif verb == "BEGIN":
            self._block(sql)
        elif verb in ("CREATE", "ALTER", "DROP", "GRANT", "REVOKE", "TRUNCATE"):
            self._define(oracle_sql.translate(sql))
        elif sql == "SET TRANSACTION READ ONLY":
            self._send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        elif named := re.fullmatch("SET TRANSACTION NAME (.*)", sql):
            self._write(f"SET LOCAL application_name = {named[1]}")
        elif verb in ("SELECT", "WITH") and "FOR UPDATE" not in sql and not self._in_transaction:
            query = self._without_invisible(oracle_sql.translate(sql))
            return _result(self._send(query))  # only a write starts a transaction
        else:
            self._check_binds(oracle_sql.translate(sql), rows)
            return self._write(oracle_sql.translate(sql), rows)
        return Result()

    def commit(self):
        self._end("COMMIT")

    def rollback(self):
        self._end("ROLLBACK")

    def close(self):
        self.connection.close()

    @property
    def _in_transaction(self):
        return self.connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE

    def _end(self, verb):
        if self._in_transaction:
            self._send(verb)

    def _send(self, sql, *rows):
        cursor = self.connection.cursor()
        try:
            if len(rows) > 1:
                cursor.executemany(sql, rows)
                return cursor
            return cursor.execute(sql, *rows)
        except psycopg.Error as error:
            raise BackendError(str(error)[:1000], ora_code=self._ora_code(error, sql)) from None

    def _without_invisible(self, query):
        """Return a query that describes a table, with only the visible columns in place of its `*`."""
        found = _ALL_COLUMNS.search(query)
        columns = self._send(_COLUMNS, [found["table"]]).fetchall() if found else []
        visible = [name for name, is_invisible in columns if not is_invisible]
        if len(visible) == len(columns):
            return query
        return query[: found.start("star")] + ", ".join(visible) + query[found.end("star") :]

    def _ora_code(self, error, sql):
        """Return the number that Oracle would give to an error of PostgreSQL's."""
        if error.sqlstate == "42704" and sql.startswith("DROP INDEX"):
            return 1418
        if self.connection.closed:
            return 3113
        return _CODES.get(error.sqlstate) or seerdb._ora_code_for(error)

    def _write(self, sql, rows=()):
        """Run a statement that writes. If it fails it is undone alone, and its transaction goes on."""
        first = not self._in_transaction
        self._send("BEGIN" if first else "SAVEPOINT statement")
        binds = [[_bound(value) for value in row] for row in rows]
        try:
            return _result(self._send(sql, *binds))
        except BackendError:
            with suppress(BackendError):
                self._send("ROLLBACK" if first else "ROLLBACK TO statement")
            raise

    def _check_binds(self, sql, rows):
        """Refuse a text that may pass 4,000 bytes, at four to a character, and is bound after a LOB."""
        insert = re.match(r"INSERT INTO (\S+) \((.*?)\) VALUES", sql)
        if not (insert and rows):
            return
        lobs = {name for (name,) in self._send(_LOBS, [insert[1]])}
        after_a_lob = False
        for name, values in zip(insert[2].split(", "), zip(*rows, strict=True), strict=False):
            if name in lobs:
                after_a_lob = True
            elif after_a_lob and any(isinstance(value, str) and len(value) > 1000 for value in values):
                raise BackendError(
                    "Expanded non LONG bind data supplied after actual LONG or LOB column", ora_code=24816
                )

    def _define(self, ddl):
        if ddl.startswith("ALTER SESSION"):
            return
        self.commit()
        if index := re.fullmatch(r"CREATE .*INDEX \S+ ON (\S+) \((.*)\)", ddl):
            (size,) = self._send(_INDEX_KEY_BYTES, [index[1], index[2].split(", ")]).fetchone()
            if (size or 0) > 6398:
                raise BackendError("maximum key length (6398) exceeded", ora_code=1450)
        if owner := re.match(r'CREATE (?:TABLE|VIEW) ("?\w+"?)[.]', ddl):  # every user exists
            self._send(f"CREATE SCHEMA IF NOT EXISTS {owner[1]}")
        self._send(ddl)

    def _block(self, block):
        """Run the one form of PL/SQL that the engine writes: see `OracleDialect.together`."""
        before_handler, _, in_handler = block.partition("EXCEPTION WHEN OTHERS")
        body = _immediate_statements(before_handler)
        handler = _immediate_statements(in_handler)
        self.execute(body[0])
        try:
            for statement in body[1:]:
                self.execute(statement)
        except BackendError:
            for statement in handler:
                self.execute(statement)
            raise


def _immediate_statements(block):
    literals = re.findall("EXECUTE IMMEDIATE '((?:[^']|'')*)';", block)
    return [literal.replace("''", "'") for literal in literals]


def _bound(value):
    value = getattr(value, "value", value)  # a NULL comes wrapped with its type
    return None if value in ("", b"") else value


def _result(cursor):
    if cursor.description is None:
        return Result(rowcount=max(cursor.rowcount, 0))
    zoned = _types["zoned"].oid
    columns = []
    rows = [list(row) for row in cursor.fetchall()]
    for position, column in enumerate(cursor.description):
        oid = column.type_code
        if oid == psycopg.postgres.types["bool"].oid:
            raise BackendError("Oracle 19c lacks conditions in a select list", ora_code=923)
        if oid in (zoned, psycopg.postgres.types["timestamptz"].oid):
            for row in rows:
                row[position] = seerdb._wire_cell(row[position], oid, zoned)
        if oid in (_types["clob"], _types["blob"]):
            lob = seerdb.TNS_TYPE_CLOB if oid == _types["clob"] else seerdb.TNS_TYPE_BLOB
            meta = seerdb._lob_column_meta(column.name, lob)
        elif oid == psycopg.postgres.types["json"].oid and not rows:  # it can be described, and not fetched
            meta = seerdb._lob_column_meta(column.name, seerdb.TNS_TYPE_JSON)
        elif oid == psycopg.postgres.types["timestamp"].oid and column.precision == 0:
            meta = seerdb._date_column_meta(column.name)
        else:
            meta = seerdb._column_meta(column, [row[position] for row in rows], zoned)
        columns.append(replace(meta, name=oracle_sql.swap_case(column.name).encode()))
    return Result(columns=columns, rows=[tuple(row) for row in rows])
