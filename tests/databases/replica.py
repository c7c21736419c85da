"""A project that copies a table `t` of a real source database, by the source's own clock."""

from contextlib import contextmanager
from unittest import mock

import psycopg
import pytest

from incremental_assets.sources.database import transfer
from tests.site import Site, counts


def sources(*quick, slow=()):
    """Run a test for each source, into DuckDB, or for each `source>warehouse`. The `slow` ones only with --all."""

    def param(route, *marks):
        source, _, warehouse = route.partition(">")
        pair = source or None, warehouse or "duckdb"
        return pytest.param(pair, marks=[pytest.mark.needs(*filter(None, pair)), *marks], id=route)

    routes = [*map(param, quick), *(param(route, pytest.mark.exhaustive) for route in slow)]
    return pytest.mark.parametrize("replica", routes, indirect=True)


class Replica(Site):
    """Without a `source`, the table is in the warehouse."""

    def __init__(self, source, warehouse, folder, server):
        super().__init__(warehouse, folder)
        self.theirs = source or warehouse
        self.server = server
        self.engine = self.theirs["type"]
        self.config["connections"] = {"shop": source} if source else {}

    def copy(self, columns, *rows, table="t", **database):
        """Make the table with some rows, all given as SQL, and declare it."""
        if self.engine == "snowflake":
            self.change("CREATE SCHEMA IF NOT EXISTS shop")
            table = f"shop.{table}"
        self.table = table
        self.change(f"CREATE TABLE {table} ({columns})")
        self.add(*rows)
        self.database = {"connection": next(iter(self.config["connections"]), None), "table": table, "key": "id"}
        self.database |= database
        self.declare({}, bronze={"database": self.database}, key=self.database["key"])

    def add(self, *rows):
        if self.engine == "oracle":
            self.change(*(f"INSERT INTO {self.table} VALUES ({row})" for row in rows))
        elif rows:
            self.change(f"INSERT INTO {self.table} VALUES ({'), ('.join(rows)})")

    def fill(self, first, last, values):
        """Add a row for each number `n` of a range."""
        digits = " UNION ALL ".join(f"SELECT {n} AS d{' FROM dual' * (self.engine == 'oracle')}" for n in range(50))
        numbers = f"SELECT a.d * 50 + b.d AS n FROM ({digits}) a CROSS JOIN ({digits}) b"
        self.change(f"INSERT INTO {self.table} SELECT {values} FROM ({numbers}) x WHERE n BETWEEN {first} AND {last}")

    @contextmanager
    def application(self):
        """A function that runs statements in one session of the source's, and returns the last one's cursor."""
        if self.engine == "mysql":
            opened = self.server.connect(self.theirs["url"].rpartition("/")[2])
        elif self.engine == "postgres":
            opened = psycopg.connect(self.theirs["url"], autocommit=True, options="-c TimeZone=UTC")
        else:
            with self.other_user() as session:
                yield lambda *statements: [session.db.execute(statement) for statement in statements]
            return
        with opened as connection:

            def execute(*statements):
                cursor = connection.cursor()
                for statement in statements:
                    cursor.execute(statement)
                return cursor

            yield execute

    def change(self, *statements):
        with self.application() as execute:
            execute(*(statement.replace("{t}", getattr(self, "table", "")) for statement in statements))

    def only_select(self):
        """Have the pipeline read as a new user, who has no other grant. Returns its name."""
        name = self.theirs["url"].rpartition("/")[2]
        if self.engine == "mysql":
            user = f"{name}@'127.0.0.1'"
            self.change(f"CREATE USER {user} IDENTIFIED BY 'reader-pw'", f"GRANT SELECT ON {name}.* TO {user}")
        else:
            self.change(f"CREATE ROLE {name} LOGIN PASSWORD 'reader-pw'")
            self.change(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {name}")
        self.config["connections"]["shop"] = {"type": self.engine, "url": self.server.url(name, name, "reader-pw")}
        return name

    def sync(self, **options):
        """Run, and return the merge's counts. `read` is then how many rows left the source."""
        with self.counting():
            return counts(self.run(**options))

    def reconcile(self, **options):
        with self.counting():
            return self.pipeline.reconcile(**options)["bronze/t"]

    @contextmanager
    def counting(self):
        self.read = 0
        stage = transfer.stage

        def counted(extract, *arguments):
            staged = stage(extract, *arguments)
            self.read += extract.db.count(staged.all_rows)
            return staged

        with mock.patch.object(transfer, "stage", counted):
            yield

    def texts(self, *columns, table="silver.t"):
        """Some columns as DuckDB or PostgreSQL spells them, which shows what Python's types cannot hold."""
        with self.session() as session:
            listed = ", ".join(f'CAST("{name}" AS text)' for name in columns)
            return session.db.rows(f'SELECT {listed} FROM {table} s ORDER BY s."{columns[0]}"')
