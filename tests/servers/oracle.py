"""The real oracledb driver, against a stand-in or, with TEST_ORACLE_DSN set, against a real account."""

import os
import threading
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import oracledb
import psycopg
import pytest

from tests.servers import missing, postgres, settings_from_environment

USER = "APP"
PASSWORD = "test-Secret-8"
_SETTINGS = ("dsn", "user", "password", "config_dir", "wallet_location", "wallet_password")


class StandIn:
    """seerdb speaks Oracle's protocol, and PostgreSQL with orafce runs the statements."""

    real = False

    def __init__(self, cluster):
        from tests.servers.oracle_stand_in import backend

        self.cluster = cluster
        self.faults = []
        self._administer("CREATE DATABASE oracle_template")
        backend.install(cluster.url("oracle_template"))

    def fail(self, pattern, code, times=1):
        """Answer the next statements that match with an ORA error. The result's `times` counts down."""
        fault = SimpleNamespace(pattern=pattern, code=code, times=times, message="a fault")
        self.faults.append(fault)
        return fault

    def _administer(self, statement):
        with psycopg.connect(self.cluster.url(), autocommit=True) as admin:
            admin.execute(statement)

    @contextmanager
    def database(self):
        from seerdb.server import Server

        from tests.servers.oracle_stand_in.backend import Backend

        name = f"d{uuid.uuid4().hex[:12]}"
        self._administer(f"CREATE DATABASE {name} TEMPLATE oracle_template")
        url = self.cluster.url(name)
        server = Server("127.0.0.1", 0, backend_factory=lambda: Backend(url, {USER: PASSWORD}, self.faults))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"type": "oracle", "dsn": f"127.0.0.1:{server.port}/XE", "user": USER, "password": PASSWORD}
        finally:
            server.close()
            self.faults.clear()
            self._administer(f"DROP DATABASE {name} WITH (FORCE)")


class Account:
    """A real user who owns nothing, so that whatever it owns after a test is that test's."""

    real = True

    def __init__(self):
        self.login = settings_from_environment("TEST_ORACLE", _SETTINGS)
        for folder in self.login.keys() & {"config_dir", "wallet_location"}:
            self.login[folder] = os.path.realpath(self.login[folder])
        self.in_use = False
        with oracledb.connect(**self.login) as connection:
            if owned := self._owned(connection):
                pytest.exit(f"TEST_ORACLE_USER owns {len(owned)} tables or views; the tests need an empty user")

    def _owned(self, connection):
        query = (
            "SELECT 'VIEW', view_name FROM user_views UNION ALL "
            "SELECT 'TABLE', table_name FROM user_tables WHERE dropped = 'NO'"
        )
        return connection.cursor().execute(query).fetchall()

    @contextmanager
    def database(self):
        if self.in_use:
            pytest.skip("needs a second Oracle account")
        self.in_use = True
        try:
            yield {"type": "oracle", **self.login}
        finally:
            self.in_use = False
            with oracledb.connect(**self.login) as connection:
                for kind, name in self._owned(connection):
                    purge = " PURGE" if kind == "TABLE" else ""
                    connection.cursor().execute(f'DROP {kind} "{name}"{purge}')


@contextmanager
def start():
    if os.environ.get("TEST_ORACLE_DSN"):
        yield Account()
        return
    with postgres.start() as cluster:
        with psycopg.connect(cluster.url()) as admin:
            if not admin.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'orafce'").fetchone():
                missing("orafce: apt-get install postgresql-15-orafce")
        yield StandIn(cluster)
