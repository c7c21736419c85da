"""A MySQL database with a reader of its binlog, which is held against plain reads."""

from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from incremental_assets.declaration import Database
from incremental_assets.declaration.databases import MySQL
from incremental_assets.engines import connect_reader
from incremental_assets.engines.change_log import ACTION, Action, LoggedTable, LogNames, Subscription
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.transfer import SourceRead, sent_as
from tests.servers.mysql import MYSQLD

NAMES = LogNames(slot="test", publication="test", keeps_publication=True)
RESET = "RESET BINARY LOGS AND GTIDS" if MYSQLD else "RESET MASTER"
on_mariadb = pytest.mark.on_server("mariadb")
on_mysql = pytest.mark.on_server("mysql")
# All that an Extract asks of a warehouse. This one takes a binary key only as text, as Oracle does.
WAREHOUSE = SimpleNamespace(dialect=SimpleNamespace(has_number=False, matches_binary=False))


class Logged:
    def __init__(self, server, url):
        self.server = server
        self.url = url
        self.schema = urlsplit(url).path[1:]
        self.application = server.connect(self.schema)
        self.reader = connect_reader(MySQL(url=url), Path())
        self.log = self.reader.change_log(NAMES)
        self.keys = {}
        self.position = None

    def close(self):
        self.reader.close()
        self.application.close()

    def execute(self, *statements):
        """Run statements as the application, and return the last one's rows."""
        cursor = self.application.cursor()
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall())

    def is_at_least(self, *release):
        return tuple(map(int, self.application.server_version.split(".")[:2])) >= release

    def create(self, columns, table="t", key="id"):
        """Make a table, and follow it from now on."""
        self.execute(f"CREATE TABLE {table} ({columns})")
        self.follow(table, key)

    def follow(self, table, key="id"):
        self.keys[table] = key
        self.position = self.log.end()

    def extract(self, table):
        return Extract(self.reader, WAREHOUSE, Database(connection="shop", table=table, key=self.keys[table]))

    def subscription(self, table):
        extract = self.extract(table)
        return Subscription(
            logged=LoggedTable(table=extract.table, columns=extract.columns, key=extract.own_key),
            sent={name: sent_as(extract, name) for name in extract.columns},
            out_of_range=SourceRead(extract, "1 = 1").out_of_range,
        )

    def coverage(self, table="t"):
        return self.log.coverage({table: self.subscription(table).logged})[table]

    def read(self, until=None, **options):
        """Read the next span as a run does. `changes` then has each table's, and `batches` their sizes."""
        subscriptions = {table: self.subscription(table) for table in self.keys}
        self.log.coverage({table: each.logged for table, each in subscriptions.items()})
        self.changes = defaultdict(list)
        self.batches = []

        def keep(table, batch):
            schema = subscriptions[table].schema
            assert batch.schema.names == list(schema)
            assert batch.schema.types == [each.arrow() for each in schema.values()]
            self.changes[table] += batch.to_pylist()
            self.batches.append(len(batch))

        until = until or self.log.end()
        span = self.log.read(subscriptions, after=self.position, until=until, keep=keep, **options)
        self.position = span.end
        return span

    def actions(self, *columns, table="t"):
        """The changes that were read, each as its action's name and some of its values."""
        return [(Action(row[ACTION]).name, *(row[name] for name in columns)) for row in self.changes[table]]

    def plain(self, table="t"):
        """The table's rows, as a copy without the log gets them."""
        return [row for batch in SourceRead(self.extract(table), "1 = 1").batches for row in batch.to_pylist()]

    def written(self, table="t"):
        """The rows that were read as writes, with the columns of `plain`."""
        rows = [row for row in self.changes[table] if row[ACTION] == Action.WRITE]
        return [{name: row[name] for name in list(row)[:-3]} for row in rows]

    def has_news(self, *tables):
        return self.log.has_news([self.reader.dialect.parse_table(table) for table in tables], after=self.position)


@contextmanager
def logged_on(server):
    with server.database() as block, closing(Logged(server, block["url"])) as logged:
        yield logged


@contextmanager
def server_set(logged, **settings):
    before = {name: logged.execute(f"SELECT @@global.{name}")[0][0] for name in settings}
    logged.execute(*(f"SET GLOBAL {name} = {value!r}" for name, value in settings.items()))
    try:
        yield
    finally:
        logged.execute(*(f"SET GLOBAL {name} = {value!r}" for name, value in before.items()))
