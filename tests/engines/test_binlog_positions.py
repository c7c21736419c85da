"""Positions in the binlog: those of snapshots, and what becomes of them when a server changes."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from incremental_assets.core.errors import TransientError
from incremental_assets.engines.mysql.binlog.positions import Gtids, Position
from tests.engines.binlog import RESET, Logged, logged_on, on_mysql
from tests.servers.mysql import MYSQLD, PASSWORD, start

pytestmark = pytest.mark.needs("mysql")

UUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562"


@pytest.fixture
def logged(servers):
    with logged_on(servers("mysql")) as logged:
        logged.create("id int PRIMARY KEY, a text")
        yield logged


def private(server, schema="shop"):
    with server.connect() as admin:
        admin.query(f"CREATE DATABASE IF NOT EXISTS {schema}")
    return closing(Logged(server, server.url(schema)))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds


@pytest.mark.parametrize(
    "text",
    [
        "0-1-42,7-2-1 at binlog.000003:1234 of server 1, begun 2026-03-01T08:00:00Z",
        f"{UUID}:1-5:7,{UUID}:tag:3",
        "no transaction",
    ],
)
def test_a_position_is_spelled_as_it_was_read(text):
    assert str(Position.parse(text)) == text


def test_sets_of_gtids():
    gtids = Gtids(f"{UUID.upper()}:1-5:7:tag:2")
    assert (gtids.has(UUID, 6), gtids.has(f"{UUID}:tag", 2), gtids.covers(Gtids(f"{UUID}:5-7"))) == (False, True, False)
    gtids.add(UUID, 6)
    assert gtids == Gtids(f"{UUID}:1-7,\n{UUID}:tag:2")
    assert str(Gtids("[0-1-5,0-2-9,1-1-2]").latest()) == "0-2-9,1-1-2"


def test_a_snapshot_and_the_changes_after_it_are_the_table(logged):
    logged.create("a int", "keyless", key=[])
    stop = threading.Event()

    def write(writer):
        with logged.server.connect(logged.schema) as connection:
            for number in range(10**9):
                connection.query(f"INSERT INTO keyless VALUES ({writer})")
                if number % 3 == 0:
                    connection.query(f"UPDATE keyless SET a = a + 10 WHERE a = {writer} LIMIT 1")
                if stop.is_set():
                    return

    copies = []
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write, 1)
        try:
            for _ in range(8):
                with logged.log.snapshot() as position:
                    logged.read(position, whole=True)
                    with logged.reader.snapshot(logged.extract("keyless").table):
                        copies.append((position, Counter(row["a"] for row in logged.plain("keyless"))))
        finally:
            stop.set()
        writer.result()
    table = Counter(row["a"] for row in logged.plain("keyless"))
    assert len({position for position, _ in copies}) > 1
    for logged.position, rows in copies:
        logged.read(whole=True)
        for action, value in logged.actions("a", table="keyless"):
            rows[value] += 1 if action == "WRITE" else -1
        assert rows == table


@pytest.mark.parametrize("last", ["FLUSH BINARY LOGS", "CREATE TABLE other (a int)", "INSERT INTO t VALUES (9, '')"])
def test_a_snapshot_of_a_quiet_server_is_at_its_end(logged, last):
    logged.execute(last)
    with logged.log.snapshot() as position:
        assert Position.parse(position).gtids == Position.parse(logged.log.end()).gtids


def test_a_table_that_has_been_read_in_a_snapshot_is_free_for_ddl(logged):
    logged.execute("CREATE TABLE other (a int)", "SET lock_wait_timeout = 5")
    with logged.log.snapshot():
        with logged.reader.snapshot(logged.reader.dialect.parse_table("t")):
            assert logged.plain() == []
        logged.execute("ALTER TABLE t ADD b int", "INSERT INTO other VALUES (1)")
        assert logged.reader.count("other") == 0


def test_gtids_alone_find_their_place(logged):
    logged.execute("FLUSH BINARY LOGS", "INSERT INTO t VALUES (1, '')")
    logged.position = str(Position.parse(logged.log.end()).gtids)
    logged.execute("INSERT INTO t VALUES (2, '')", "FLUSH BINARY LOGS", "INSERT INTO t VALUES (3, '')")
    assert (logged.log.reaches(logged.position), logged.log.reaches("0/16B3748")) == (True, False)
    logged.read()
    assert logged.actions("id") == [("WRITE", 2), ("WRITE", 3)]


def streams(logged):
    listed = logged.execute("SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
    return {each for (each,) in listed}


def test_a_connection_that_is_lost_in_mid_read_is_not_the_logs_end(logged, monkeypatch):
    monkeypatch.setattr("incremental_assets.engines.mysql.binlog.changes._WAITING_BYTES", 1)
    logged.execute("ALTER TABLE t MODIFY a longtext")
    logged.execute(*(f"INSERT INTO t VALUES ({number}, REPEAT('x', 1000000))" for number in range(30)))
    killed = []

    def kill(*_):
        if not killed:
            killed.append(max(streams(logged)))
            logged.execute(f"KILL {killed[0]}")

    with pytest.raises(TransientError):
        logged.log.read({"t": logged.subscription("t")}, after=logged.position, until=logged.log.end(), keep=kill)
    logged.read()
    assert len(logged.actions()) == 30


@pytest.mark.exhaustive
def test_a_single_read_leaves_no_warning_and_a_closed_reader_no_stream(logged):
    def read(number):
        logged.execute(f"INSERT INTO t VALUES ({number}, '')")
        logged.read()

    assert eventually(lambda: not streams(logged))
    warnings = logged.server.error_log.read_text().count("[Warning]")
    read(1)
    assert eventually(lambda: not streams(logged))
    assert logged.server.error_log.read_text().count("[Warning]") == warnings
    read(2)
    assert streams(logged)
    logged.reader.close()
    assert eventually(lambda: not streams(logged))


@pytest.mark.exhaustive
def test_a_position_outlasts_a_crash_and_not_a_purge_or_a_reset():
    with start() as server, private(server) as logged:
        logged.create("id int PRIMARY KEY")
        first = logged.position
        logged.execute("INSERT INTO t VALUES (1)")
        logged.read()
        logged.execute("INSERT INTO t VALUES (2)")
        server.stop()
        with pytest.raises(TransientError):
            logged.read()
        server.start()
        logged.application = server.connect("shop")
        with logged.log.snapshot() as position:
            assert logged.log.reaches(position)
        logged.execute("SET GLOBAL binlog_checksum = NONE", "INSERT INTO t VALUES (3)")
        logged.read()
        assert logged.actions("id") == [("WRITE", 2), ("WRITE", 3)]
        logged.log.close()

        def purge():
            logged.execute(f"PURGE BINARY LOGS TO '{logged.execute('SHOW BINARY LOGS')[-1][0]}'")
            return len(logged.execute("SHOW BINARY LOGS")) == 1

        logged.execute("FLUSH BINARY LOGS")
        assert eventually(purge)
        assert (logged.log.reaches(first), logged.log.reaches(logged.position)) == (False, True)
        logged.execute("INSERT INTO t VALUES (4)")
        logged.read()
        assert logged.actions("id") == [("WRITE", 4)]
        logged.log.close()

        assert eventually(lambda: not streams(logged))
        logged.execute(RESET, *(f"INSERT INTO t VALUES ({number})" for number in range(10, 40)))
        assert (logged.log.reaches(first), logged.log.reaches(logged.position)) == (False, False)


@pytest.mark.exhaustive
def test_a_position_holds_on_a_replica_and_not_on_a_stranger(servers):
    with start() as primary, start(options=["--server-id=2", "--log-slave-updates"]) as replica:
        with private(primary) as logged, replica.connect() as admin:
            if MYSQLD:
                source = f"SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {primary.port}, SOURCE_USER = 'tester'"
                options = f"SOURCE_PASSWORD = '{PASSWORD}', SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1"
                admin.query(f"CHANGE REPLICATION SOURCE TO {source}, {options}")
            else:
                source = f"MASTER_HOST = '127.0.0.1', MASTER_PORT = {primary.port}, MASTER_USER = 'tester'"
                admin.query(f"CHANGE MASTER TO {source}, MASTER_PASSWORD = '{PASSWORD}', MASTER_USE_GTID = slave_pos")
            admin.query("START REPLICA")
            logged.create("id int PRIMARY KEY")
            logged.execute("INSERT INTO t VALUES (1)")
            logged.read()
            logged.execute("INSERT INTO t VALUES (2)", "CREATE DATABASE last")
            assert eventually(lambda: admin.query("SHOW DATABASES LIKE 'last'"))
            admin.query("STOP REPLICA")
            logged.execute("INSERT INTO t VALUES (99)")
            ahead = logged.log.end()
        with private(replica) as promoted:
            promoted.follow("t")
            promoted.position = logged.position
            promoted.execute("INSERT INTO t VALUES (3)")
            assert (promoted.log.reaches(logged.position), promoted.log.reaches(ahead)) == (True, False)
            promoted.read()
            assert promoted.actions("id") == [("WRITE", 2), ("WRITE", 3)]
    with logged_on(servers("mysql")) as stranger:
        stranger.execute(*(f"CREATE TABLE t{number} (a int)" for number in range(10)))
        assert not stranger.log.reaches(logged.position)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--skip-log-bin"], "log_bin = binlog"),
        (["--binlog-do-db=other"], "binlog_do_db = shop"),
        (["--binlog-ignore-db=shop"], "Remove `binlog_ignore_db = shop`"),
        pytest.param(["--gtid-mode=OFF"], "gtid_mode = ON", marks=on_mysql),
    ],
)
def test_a_server_that_does_not_log_the_database(options, remedy):
    with start(options=options) as server, private(server) as logged:
        (obstacle,) = logged.log.obstacles()
        assert remedy in obstacle.remedy


@pytest.mark.exhaustive
def test_a_replica_that_does_not_log_what_it_applies(servers):
    with start(options=["--server-id=2", "--log-slave-updates=OFF"]) as server, private(server) as logged:
        assert logged.log.obstacles() == []
        port = servers("mysql").port
        if MYSQLD:
            logged.execute(f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}")
        else:
            logged.execute("SET GLOBAL gtid_slave_pos = '5-1-1'", "SET GLOBAL read_only = 1")
        (obstacle,) = logged.log.obstacles()
        assert "_updates = ON" in obstacle.remedy


@pytest.mark.exhaustive
def test_the_stream_is_encrypted_as_the_reader_is():
    with start(certified_as="localhost") as server, private(server) as logged:
        logged.create("id int PRIMARY KEY")
        logged.execute("INSERT INTO t VALUES (1)", "SET GLOBAL require_secure_transport = ON")
        with closing(Logged(server, f"{logged.url}?ssl_mode=required")) as secure:
            secure.keys = logged.keys
            secure.position = logged.position
            secure.read()
            assert secure.actions("id") == [("WRITE", 1)]
