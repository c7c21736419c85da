"""What is particular to MySQL and MariaDB as sources."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from incremental_assets import DatabaseError, DeclarationError
from incremental_assets.core.errors import AccessDenied, MissingObject
from incremental_assets.core.types import BIGINT, Type
from incremental_assets.declaration import MySQL
from incremental_assets.engines import connect_reader
from incremental_assets.engines.mysql.dialect import MySQLDialect
from tests.databases.replica import sources
from tests.servers.mysql import MYSQLD, PASSWORD, start
from tests.suite.routes import blind

pytestmark = sources("mysql")


def reader(replica, url=None):
    return closing(connect_reader(MySQL(url=url or replica.theirs["url"]), replica.folder))


@contextmanager
def server_set(replica, **settings):
    replica.change(*(f"SET GLOBAL {name} = {value}" for name, value in settings.items()))
    try:
        yield
    finally:
        replica.change(*(f"SET GLOBAL {name} = DEFAULT" for name in settings))


def test_a_late_commit_arrives_by_a_timestamp_whatever_the_servers_settings(replica):
    replica.copy("id int, `a``b` text, at timestamp(6) NULL", cursor="at", overlap=0, granularity="1ms")
    replica.add("0, 'never stamped', '0000-00-00'")
    modes = "'ANSI,NO_BACKSLASH_ESCAPES,TRADITIONAL'"
    with replica.application() as slow, server_set(replica, sql_mode=modes, time_zone="'+09:00'", sql_select_limit=1):
        slow("BEGIN", "INSERT INTO t VALUES (1, 'late', NOW(6))")
        replica.add("2, 'b', NOW(6)")
        assert replica.sync() == {"inserted": 2}
        slow("COMMIT")
        assert (replica.sync(), replica.loaded.warnings) == ({"inserted": 1}, ())
        assert abs(replica.rows("at")[-1][0] - replica.loaded.watermark).total_seconds() < 600


def test_a_datetime_is_in_the_declared_zone_and_a_caseless_key_stays_one_row(replica):
    now = "UTC_TIMESTAMP(6) + INTERVAL 9 HOUR"
    replica.copy("id varchar(9) COLLATE utf8mb4_general_ci, at datetime(6)", f"'Shop', {now}", "'x', '2026-00-00'")
    replica.database |= {"cursor": "at", "timezone": "Asia/Tokyo"}
    assert (replica.sync(), replica.loaded.rejected_rows) == ({"inserted": 1}, 1)
    replica.change(f"UPDATE {{t}} SET id = 'shop', at = {now} WHERE id = 'SHOP'")
    assert (replica.sync(), replica.rows("id")) == ({"inserted": 1, "deleted": 1}, [("shop",)])


def test_a_datetime_in_the_servers_zone_arrives(replica):
    replica.copy("id int, at datetime(6)", cursor="at")
    with server_set(replica, time_zone="'-05:00'"):
        replica.sync()
        replica.add("1, UTC_TIMESTAMP(6) - INTERVAL 5 HOUR", "2, UTC_TIMESTAMP(6)")
        assert replica.sync() == {"inserted": 2}


def test_select_is_all_that_it_needs_and_process_shows_open_transactions(replica):
    replica.copy("id int", "1")
    name = replica.theirs["url"].rpartition("/")[2]
    user = f"{name}@'127.0.0.1'"
    replica.change(f"CREATE USER {user} IDENTIFIED BY 'p@ß'", f"GRANT SELECT ON t TO {user}")
    replica.config["connections"]["shop"] = {"type": "mysql", "url": replica.server.url(name, name, "p%40ß")}
    assert (replica.sync(), replica.sync(), replica.loaded.warnings) == ({"inserted": 1}, {}, ())
    replica.database["cursor"] = "id"
    replica.sync()
    replica.change(blind(replica).rpartition("; ")[2])
    assert (replica.sync(), blind(replica)) == ({}, None)
    with server_set(replica, read_only=1):
        assert (replica.sync(), "replica" in blind(replica)) == ({}, True)


def test_it_only_reads_and_leaves_nothing_on_its_session(replica):
    replica.copy("id int", "1")
    replica.change("CREATE FUNCTION wipe() RETURNS int DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END")
    with reader(replica) as db:
        with pytest.raises(DatabaseError, match="READ ONLY"):
            db.rows("SELECT wipe()")
        assert [batch.num_rows for batch in db.stream("SELECT id FROM t", {"id": BIGINT})] == [1]
        cursor = db.connection.cursor()
        cursor.execute("SELECT @@time_zone, @@autocommit, wipe()")
        assert cursor.fetchone() == ("SYSTEM", 1, 1)


def test_a_geometry_has_its_longitude_first(replica):
    replica.copy("id int, place geometry", "1, ST_GeomFromWKB(ST_AsWKB(POINT(0, 0)), 4326)")
    order = ", 'axis-order=long-lat'" if MYSQLD else ""
    replica.sync()
    replica.change(f"UPDATE t SET place = ST_GeomFromText('POINT(139 35)', 4326{order})")
    assert (replica.sync(), replica.rows()) == ({"updated": 1}, [(1, "SRID=4326;POINT(139 35)")])
    assert "'axis-order=long-lat'" in MySQLDialect().to_text("place", Type("other", native="geometry"))


@pytest.mark.parametrize("as_mysql", [False, True])
def test_the_server_waits_for_a_slow_warehouse_and_the_session_is_left_as_it_was(replica, as_mysql):
    with server_set(replica, net_write_timeout=1), reader(replica) as db:
        if as_mysql:
            db._is_mariadb = False  # MariaDB takes MySQL's hints for comments
        (batch,) = db.stream("SELECT @@net_write_timeout", {"seconds": BIGINT})
        assert batch.to_pydict() == {"seconds": [3600]}
        cursor = db.connection.cursor()
        cursor.execute("SELECT @@net_write_timeout")
        assert cursor.fetchone() == (1,)


@pytest.mark.exhaustive
@pytest.mark.skipif(bool(MYSQLD), reason="MySQL cannot make the tests' user then")
def test_a_server_whose_innodb_only_reads_is_a_copy_as_an_aurora_reader_is(replica):
    with start(options=["--innodb-read-only"]) as server, reader(replica, server.url("mysql")) as db:
        assert db.row("SELECT @@read_only") == (0,)
        assert db.open_transactions().is_copy


def test_a_statement_is_cancelled_and_a_lost_session_is_replaced(replica):
    with reader(replica) as db, replica.application() as execute, ThreadPoolExecutor() as pool:
        slow = pool.submit(db.rows, "SELECT COUNT(*) FROM information_schema.schemata WHERE SLEEP(60) = 0")
        while not execute("SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'").fetchall():
            time.sleep(0.01)
        db.cancel()
        with pytest.raises(DatabaseError, match="interrupted"):
            slow.result()
        execute(f"KILL {db.connection.thread_id()}")
        assert db.row("SELECT 1") == (1,)


def test_a_bad_url_is_named_without_its_password(replica):
    url = replica.theirs["url"]
    for bad, kind, message in [
        (url.replace(PASSWORD, f"not-{PASSWORD}"), AccessDenied, "Check the user, the password"),
        (f"{url}x", MissingObject, "Unknown database"),
        (url.replace("mysql:", "postgresql:"), DeclarationError, "write `url` as"),
        (f"{url}?sslmode=require", DeclarationError, "unknown option.*ssl_mode"),
        (f"{url}?ssl_mode=on", DeclarationError, "is no `ssl_mode`"),
        (f"{url}?ssl_ca=none.pem", DeclarationError, "cannot read `ssl_ca`"),
        (f"{url}?ssl_mode=verify_identity", AccessDenied, "TLS|CERTIFICATE|SSL"),
    ]:
        with pytest.raises(kind, match=message) as caught:
            reader(replica, bad)
        assert PASSWORD not in str(caught.value)
