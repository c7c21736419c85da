"""fakesnow's server on loopback, with sessions that behave as the run protocol expects of Snowflake.

fakesnow speaks the connector's protocol, encodes results and takes uploads. Its sessions are replaced, to add
passwords, parameters, table locks, READ COMMITTED, the end of a dead client's transaction, COPY into a
temporary table and change tokens. DDL inside a transaction, which Snowflake would commit, is refused, and so is
a timestamp with a zone in place of one without, and a write of rows while everyone waits for the table of states.
All of this follows Snowflake's documentation; none of it has been compared with Snowflake itself.
"""

import gzip
import json
import re
import shutil
import threading
import time
import uuid
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import duckdb
import fakesnow.arrow
import fakesnow.server
import pyarrow as pa
import uvicorn
from fakesnow import statement_type
from fakesnow.rowtype import describe_as_rowtype
from fakesnow.transforms import stage
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.servers.snowflake import new_name
from tests.servers.snowflake_sql import DECFLOAT, MACROS, NOW, matched_queries, refuse, translate

PASSWORD = "test-Secret-7"
IDLE_SECONDS = 2  # Snowflake ends a transaction that blocks another once it has been idle for five minutes

_DML = {
    "INSERT": statement_type.INSERT,
    "UPDATE": statement_type.UPDATE,
    "DELETE": statement_type.DELETE,
    "MERGE": statement_type.MERGE,
}
_DDL = ("CREATE", "ALTER", "DROP", "TRUNCATE")
_DONE = pa.table({"status": ["Statement executed successfully."]})
_LITERAL = r"'((?:[^']|'')*)'"
_STATES = "INCREMENTAL.JOB_STATE"


class Database:
    def __init__(self, name):
        self.name = name
        self.sessions = []
        self.commits = Counter()  # by table
        self.has_zones = False
        self.with_policies = set()  # the tables that have a row access policy
        self.turn = threading.Condition()  # one statement runs at a time


class Session:
    """A session, in the form that fakesnow's server takes for a connection."""

    def __init__(self, shared, duck, parameters):
        self.shared = shared
        self.duck = duck
        self.parameters = parameters
        self.database = shared.name
        self.schema = None
        self.statement_parameters = {}  # those that came with the statement in hand
        self.began = None
        self.seen = Counter()  # the commits that the open transaction's snapshot holds
        self.writes = []
        self.locks = set()
        self.aborted = False
        self.idle_since = time.monotonic()

    def cursor(self):
        return Cursor(self)

    def close(self):
        with self.shared.turn:
            self.end("ROLLBACK")
            self.shared.sessions.remove(self)
            self.duck.close()

    def run(self, sql):
        """Run a statement. Returns its result as an Arrow table."""
        verb = first_word(sql)
        if verb in ("COMMIT", "ROLLBACK"):
            return self.end(verb)
        if self.aborted:
            raise refuse("Transaction aborted. Roll it back.", errno=628, sqlstate="57014")
        if verb == "BEGIN":
            return self.begin()
        for pattern, answer in _COMMANDS.items():
            if found := re.fullmatch(pattern, sql, re.DOTALL):
                return answer(self, *found.groups())
        if self.began and verb in _DDL:
            raise refuse(f"Snowflake would commit the open transaction before: {sql[:200]}")
        statement = translate(sql)
        if _STATES in self.locks and verb in _DML and not statement.target.startswith("INCREMENTAL."):
            raise refuse(f"Snowflake would keep {_STATES} locked for every other run during: {sql[:200]}")
        if verb in ("UPDATE", "DELETE", "MERGE", *_DDL):
            self.lock(statement.target)
        if self.began and any(self.seen[name] != self.shared.commits[name] for name in statement.reads):
            self.catch_up()
        self.check_timestamps(sql)
        duck_sql = statement.sql.replace(NOW, f"TIMESTAMP '{datetime.now(UTC).replace(tzinfo=None)}'")
        result = self.duck.sql(duck_sql).to_arrow_table() if statement.target is None else self.write(duck_sql)
        if self.began and statement.target:
            self.writes.append((statement.target, duck_sql))
        elif statement.target:
            self.shared.commits[statement.target] += 1
        return result

    def check_timestamps(self, sql):
        if "TIMESTAMP_LTZ" in sql:
            self.shared.has_zones = True
        if not self.shared.has_zones:  # the check is slow, and few databases need it
            return
        for queries in matched_queries(sql):
            for pair in zip(*(self.duck.sql(query).types for query in queries), strict=False):
                if set(map(str, pair)) == {"TIMESTAMP", "TIMESTAMP WITH TIME ZONE"}:
                    raise refuse(
                        f"Expression type does not match column data type: {sql[:200]}", errno=2023, sqlstate="22000"
                    )

    def write(self, sql):
        counts = self.duck.execute(sql).fetchall()
        return pa.table({"number of rows updated": [counts[0][0]]}) if counts else _DONE

    # Transactions

    def begin(self):
        if not self.began:
            self.duck.begin()
            self.began = datetime.now(UTC)
            self.seen = self.shared.commits.copy()
        return _DONE

    def end(self, verb):
        aborted = self.aborted
        self.aborted = False
        if self.began:
            self.duck.execute(verb)
            if verb == "COMMIT":
                self.shared.commits.update(table for table, _ in self.writes)
            self.began = None
            self.writes = []
            self.locks = set()
            self.shared.turn.notify_all()
        if aborted and verb == "COMMIT":
            raise refuse("Transaction aborted.", errno=628, sqlstate="57014")
        return _DONE

    def catch_up(self):
        """See what others have committed. DuckDB reads from one snapshot, so redo the writes in a new one."""
        self.duck.rollback()
        self.duck.begin()
        self.seen = self.shared.commits.copy()
        for _, sql in self.writes:
            self.duck.execute(sql)

    def lock(self, table):
        deadline = time.monotonic() + self.parameters.get("LOCK_TIMEOUT", 43200)
        while holder := self.other_holder(table):
            if time.monotonic() >= deadline:
                raise refuse(
                    f"Statement has locked table '{table}', and this lock has not been released.",
                    errno=625,
                    sqlstate="57014",
                )
            if holder.idle_since and time.monotonic() - holder.idle_since > IDLE_SECONDS:
                holder.end("ROLLBACK")
                holder.aborted = True
            else:
                self.shared.turn.wait(0.1)
        if self.began:
            self.locks.add(table)

    def other_holder(self, table):
        """Return the other session that has locked a table, if there is one."""
        for session in self.shared.sessions:
            if session is not self and table in session.locks:
                return session
        return None

    # Commands that DuckDB lacks

    def set_parameter(self, name, value):
        self.parameters[name] = value.replace("''", "'")
        return _DONE

    def show_parameter(self, name):
        return pa.table({"key": [name], "value": [str((self.parameters | self.statement_parameters).get(name, ""))]})

    def show_account_zone(self):
        return pa.table({"key": ["TIMEZONE"], "value": ["America/Los_Angeles"]})  # Snowflake's default

    def add_policy(self, table):
        self.shared.with_policies.update(translate(f"SELECT 1 FROM {table}").reads)
        return _DONE

    def explain(self, table):
        [name] = translate(f"SELECT 1 FROM {table}").reads
        if name in self.shared.with_policies:
            return pa.table({"operation": ["DynamicSecureView"], "objects": [f'"{name} (+ RowAccessPolicy)"']})
        return pa.table({"operation": ["TableScan"], "objects": [name]})

    def use_schema(self, name):
        self.duck.execute(f"SET schema = '{self.database}.{name}'")
        self.schema = name
        return _DONE

    def create_schema(self, sql, name):
        self.duck.execute(sql)
        return self.use_schema(name.upper())

    def show_schemas(self):
        found = self.duck.sql(f"SELECT schema_name FROM duckdb_schemas() WHERE database_name = '{self.database}'")
        names = sorted(["INFORMATION_SCHEMA", *(name for (name,) in found.fetchall() if name != "main")])
        return pa.table({"created_on": [""] * len(names), "name": names})

    def show_tables(self, schema):
        return self.catalogue("'' AS created_on, table_name AS name FROM duckdb_tables()", schema)

    def show_keys(self, kind, schema):
        columns = "unnest(constraint_column_names) AS column_name, generate_subscripts(constraint_column_names, 1) AS n"
        keys = f"(SELECT * FROM duckdb_constraints() WHERE starts_with(constraint_type, '{kind}'))"
        return self.catalogue(
            f"'' AS created_on, database_name, schema_name, table_name, {columns}, constraint_name FROM {keys}", schema
        )

    def catalogue(self, select, schema):
        where = f"database_name = '{self.database}' AND upper(schema_name) = '{schema}'"
        return self.duck.sql(f"SELECT {select} WHERE {where}").to_arrow_table()

    def show_transactions(self):
        starts = [session.began for session in self.shared.sessions if session.began]
        blank = dict.fromkeys(["id", "user", "session", "name"], pa.nulls(len(starts), pa.string()))
        return pa.table(blank | {"started_on": pa.array(starts, pa.timestamp("us", "UTC"))})

    def last_change(self, table):
        statement = translate(f"SELECT 1 FROM {table} LIMIT 0")
        self.duck.execute(statement.sql)
        [name] = statement.reads
        views = self.duck.sql("SELECT schema_name || '.' || view_name FROM duckdb_views()").fetchall()
        commits = self.shared.commits
        return pa.table({"token": [commits.total() if (name,) in views else commits[name]]})

    def stage(self, table):
        return stage.internal_dir(f"{self.database}.{id(self)}.{table}")

    def copy(self, table):
        report = {"file": [], "status": [], "rows_parsed": [], "rows_loaded": []}
        for file in sorted(Path(self.stage(table)).glob("*")):
            [(rows,)] = self.duck.execute(f"INSERT INTO {table} BY NAME FROM read_parquet('{file}')").fetchall()
            for column, value in zip(report.values(), (file.name, "LOADED", rows, rows), strict=True):
                column.append(value)
        return pa.table(report if report["file"] else {"status": ["Copy executed with 0 files processed."]})


_COMMANDS = {
    rf"ALTER SESSION SET (\w+) = {_LITERAL}": Session.set_parameter,
    rf"SHOW PARAMETERS LIKE {_LITERAL}": Session.show_parameter,
    "SHOW PARAMETERS LIKE 'TIMEZONE' IN ACCOUNT": Session.show_account_zone,
    r"ALTER TABLE (\S+) ADD ROW ACCESS POLICY .*": Session.add_policy,
    r"EXPLAIN USING TABULAR SELECT \* FROM (.*)": Session.explain,
    r'USE SCHEMA "(\w+)"': Session.use_schema,
    r'(CREATE SCHEMA (?:IF NOT EXISTS )?"?(\w+)"?)': Session.create_schema,
    r'COPY INTO "(\w+)" FROM @%\1 .*': Session.copy,
    "SHOW TERSE SCHEMAS": Session.show_schemas,
    r'SHOW TERSE TABLES IN SCHEMA "\w+"[.]"(\w+)"': Session.show_tables,
    r'SHOW (PRIMARY|UNIQUE) KEYS IN SCHEMA "\w+"[.]"(\w+)"': Session.show_keys,
    "SHOW TRANSACTIONS": Session.show_transactions,
    rf"SELECT SYSTEM\$LAST_CHANGE_COMMIT_TIME\({_LITERAL}\)": Session.last_change,
}


class Cursor:
    """A cursor, in the form that fakesnow's server takes, private names included."""

    def __init__(self, session):
        self.session = session
        self.sfqid = str(uuid.uuid4())
        self._arrow_table = _DONE
        self._last_transformed = SimpleNamespace(args={})

    def execute(self, sql, **_):
        session = self.session
        if put := re.fullmatch(r"PUT 'file://(.*)' @%(\w+) AUTO_COMPRESS = FALSE", sql):
            upload = {
                "command": "UPLOAD",
                "src_locations": [put[1]],
                "stageInfo": {"location": session.stage(put[2])},
                "parallel": 1,
                "autoCompress": False,
                "sourceCompression": "auto_detect",
                "overwrite": False,
            }
            self._last_transformed.args = {"put_stage_name": put[2], "put_stage_data": upload}
            return
        with session.shared.turn:
            session.idle_since = None
            try:
                self._arrow_table = session.run(sql)
            except duckdb.Error as error:
                if session.began:
                    session.catch_up()  # in Snowflake a failed statement undoes only itself
                raise as_snowflake(error) from None
            finally:
                session.idle_since = time.monotonic()

    def _describe_last_sql(self):
        return self._arrow_table


def row_type(result):
    """Describe a result's columns. fakesnow encodes only nanoseconds and offsets, so only an empty one shows ours."""
    described = [(field.name, duckdb_name(field.type), None, None, None, None) for field in result.schema]
    columns = describe_as_rowtype(described)
    for column, arrow_type in zip(columns, result.schema.types, strict=True):
        if not result.num_rows and pa.types.is_timestamp(arrow_type) and arrow_type.unit == "us":
            column |= {"scale": 6, "type": "timestamp_ltz" if arrow_type.tz else "timestamp_ntz"}
        elif not result.num_rows and pa.types.is_nested(arrow_type):
            column |= {"length": None, "type": nested_name(arrow_type)}
        elif duckdb_name(arrow_type) == DECFLOAT and not result.num_rows:
            column |= {"precision": 38, "scale": None}
    return columns


def nested_name(arrow_type):
    """Return Snowflake's name for a nested type. It is the same for a structured type as for a plain one."""
    if pa.types.is_fixed_size_list(arrow_type):
        return "vector"
    if pa.types.is_map(arrow_type):
        return "map"
    if pa.types.is_list(arrow_type):
        return "array"
    first_field = arrow_type.field(0).name
    return first_field.removeprefix("plain_") if first_field.startswith("plain_") else "object"


def duckdb_name(arrow_type):
    if pa.types.is_decimal(arrow_type):
        return f"DECIMAL({arrow_type.precision},{arrow_type.scale})"
    if pa.types.is_timestamp(arrow_type):
        return "TIMESTAMP WITH TIME ZONE" if arrow_type.tz else "TIMESTAMP"
    if pa.types.is_integer(arrow_type):
        return "BIGINT"
    names = {
        "bool": "BOOLEAN",
        "double": "DOUBLE",
        "date32[day]": "DATE",
        "time64[us]": "TIME",
        "binary": "BLOB",
    }
    return names.get(str(arrow_type), "VARCHAR")


def with_nulls(timestamps, encode=fakesnow.arrow.timestamp_to_sf_struct):
    """Encode timestamps with their NULLs, which fakesnow sends as the first moment of 1970."""
    struct = encode(timestamps)
    nulls = timestamps.combine_chunks().is_null()
    return pa.StructArray.from_arrays(struct.flatten(), fields=list(struct.type), mask=nulls)


def first_word(sql):
    return re.match(r"[\s(]*(\w*)", sql)[1].upper()


def as_snowflake(error):
    message = str(error).partition("\n")[0]
    if isinstance(error, duckdb.CatalogException) and "already exists" in message:
        return refuse(message, errno=2002, sqlstate="42710")
    if isinstance(error, duckdb.CatalogException) and "Function" not in message:
        return refuse(message, errno=2003, sqlstate="42S02")
    return refuse(message)


class StandIn:
    def __init__(self):
        self.duck = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.duck.execute(f"SET GLOBAL TimeZone = 'UTC'; {MACROS}")
        self.databases = {}
        self.port = None

    @contextmanager
    def database(self):
        name = new_name()
        self.duck.execute(f"ATTACH ':memory:' AS {name}; CREATE SCHEMA {name}.PUBLIC")
        database = Database(name)
        self.databases[name] = database
        try:
            yield {
                "type": "snowflake",
                "account": "test",
                "user": "tester",
                "password": PASSWORD,
                "database": name,
                "additional_snowflake_connection_args": {
                    "host": "127.0.0.1",
                    "port": self.port,
                    "protocol": "http",
                    "platform_detection_timeout_seconds": 0.0,  # no probes of cloud metadata addresses
                    "disable_ocsp_checks": True,
                    "session_parameters": {
                        "CLIENT_TELEMETRY_ENABLED": False,
                        "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False,
                    },
                },
            }
        finally:
            for token, session in list(fakesnow.server.sessions.items()):
                if session.shared is database:
                    fakesnow.server.sessions.pop(token).close()
            del self.databases[name]
            self.duck.execute(f"DETACH {name}")

    async def login(self, request):
        login = json.loads(gzip.decompress(await request.body()))["data"]
        if login.get("AUTHENTICATOR") != "SNOWFLAKE_JWT" and login.get("PASSWORD") != PASSWORD:
            message = "Incorrect username or password was specified."
            return JSONResponse({"success": False, "code": "390100", "message": message, "data": {}})
        token = uuid.uuid4().hex
        info = {"databaseName": None, "schemaName": None}
        if database := self.databases.get(request.query_params["databaseName"]):
            session = Session(database, self.duck.cursor(), login["SESSION_PARAMETERS"])
            try:
                session.use_schema(request.query_params.get("schemaName", "PUBLIC").upper())
            except duckdb.CatalogException:  # as in Snowflake, the session then has no current schema
                session.duck.execute(f"USE {database.name}")
            database.sessions.append(session)
            fakesnow.server.sessions[token] = session
            info = {"databaseName": session.database, "schemaName": session.schema}
        parameters = [{"name": "AUTOCOMMIT", "value": True}]
        data = {"token": token, "masterToken": token, "parameters": parameters, "sessionInfo": info}
        return JSONResponse({"success": True, "data": data})

    async def query(self, request):
        if session := fakesnow.server.sessions.get(fakesnow.server.to_token(request)):
            session.statement_parameters = json.loads(gzip.decompress(await request.body())).get("parameters") or {}
        return await fakesnow.server.query_request(request)

    def logout(self, request):
        if session := fakesnow.server.sessions.pop(fakesnow.server.to_token(request), None):
            session.close()
        return JSONResponse({"success": True})


@contextmanager
def serve():
    standin = StandIn()
    routes = [
        Route("/session/v1/login-request", standin.login, methods=["POST"]),
        Route("/queries/v1/query-request", standin.query, methods=["POST"]),
        Route("/session", standin.logout, methods=["POST"]),
        *fakesnow.server.routes,
    ]
    config = uvicorn.Config(
        Starlette(routes=routes),
        host="127.0.0.1",
        port=0,
        lifespan="off",
        log_config=None,
        access_log=False,
        timeout_keep_alive=600,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    with (
        mock.patch("fakesnow.arrow.timestamp_to_sf_struct", with_nulls),
        mock.patch("fakesnow.server.describe_as_rowtype", row_type),
        # The connector would search the environment for a proxy at each request.
        mock.patch("snowflake.connector.vendored.requests.sessions.get_environ_proxies", lambda *_, **__: {}),
        # The server would parse each statement once more, only to learn its kind.
        mock.patch("fakesnow.server.parse_one", first_word),
        mock.patch("fakesnow.server.statement_type_id", lambda verb: _DML.get(verb, statement_type.UNKNOWN)),
    ):
        thread.start()
        while not server.started:
            assert thread.is_alive(), "the stand-in did not start"
            time.sleep(0.01)
        standin.port = server.servers[0].sockets[0].getsockname()[1]
        try:
            yield standin
        finally:
            server.should_exit = True
            server.force_exit = True
            thread.join()
            shutil.rmtree(stage.LOCAL_BUCKET_PATH, ignore_errors=True)
