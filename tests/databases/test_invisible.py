"""Columns that `SELECT *` leaves out, and MariaDB's system-versioned tables."""

from contextlib import closing

import pytest

from incremental_assets import MySQL
from incremental_assets.engines import connect_reader
from tests.databases.replica import sources
from tests.servers.mysql import MYSQLD

NUMBER = {"mysql": "int", "oracle": "NUMBER"}
PERIOD = (
    "since timestamp(6) GENERATED ALWAYS AS ROW START {0}, until timestamp(6) GENERATED ALWAYS AS ROW END {0}, "
    "PERIOD FOR SYSTEM_TIME (since, until)"
)


@sources("mysql", "oracle", slow=[">oracle"])
@pytest.mark.parametrize("cursor", [[], pytest.param("version", marks=pytest.mark.exhaustive)])
def test_invisible_columns_are_copied_and_can_be_the_key_and_the_cursor(replica, cursor):
    hidden = f"{NUMBER[replica.engine]} INVISIBLE"
    replica.copy(f"id {hidden}, v varchar(9), version {hidden}", cursor=cursor)
    replica.change("INSERT INTO t (id, v, version) VALUES (1, 'a', 1)")
    assert replica.sync() == {"inserted": 1}
    replica.change("UPDATE t SET version = 2")
    assert replica.sync() == {"updated": 1}
    assert replica.rows("v", "id", "version") == [("a", 1, 2)]


@sources("mysql")
@pytest.mark.parametrize("cursor", [[], "id"])
def test_a_copy_that_lacks_an_invisible_column_gains_it_for_all_rows(replica, cursor):
    replica.copy("id int, v text", "1, 'a'", "2, 'b'", cursor=cursor)
    replica.sync()
    replica.change("ALTER TABLE t ADD `Shelf No` int DEFAULT 7 INVISIBLE")
    assert replica.sync()["updated"] == 2
    assert replica.rows() == [(1, "a", 7), (2, "b", 7)]


@sources("mysql")
def test_a_user_with_grants_on_columns_gets_the_invisible_ones_among_them(replica):
    withheld = "salary int INVISIBLE, " if MYSQLD else ""  # MariaDB would refuse the whole table
    replica.copy(f"id int, {withheld}shelf int DEFAULT 7 INVISIBLE", "1")
    name = replica.theirs["url"].rpartition("/")[2]
    user = f"{name}@'127.0.0.1'"
    replica.change(f"CREATE USER {user} IDENTIFIED BY 'p'", f"GRANT SELECT (id, shelf), INSERT ON t TO {user}")
    replica.config["connections"]["shop"] = {"type": "mysql", "url": replica.server.url(name, name, "p")}
    replica.database["table"] = f"{name}.t"
    replica.sync()
    assert replica.rows() == [(1, 7)]


@sources("mysql")
@pytest.mark.skipif(bool(MYSQLD), reason="only MariaDB has them")
@pytest.mark.parametrize("period", ["", f", {PERIOD.format('')}", f", {PERIOD.format('INVISIBLE')}"], ids=len)
def test_a_system_versioned_table_has_its_own_key_and_its_current_rows(replica, period):
    replica.copy("id int")
    replica.change(
        f"CREATE OR REPLACE TABLE t (id int PRIMARY KEY, v text{period}) WITH SYSTEM VERSIONING",
        "INSERT INTO t (id, v) VALUES (1, 'a'), (2, 'a'), (3, 'a')",
    )
    with closing(connect_reader(MySQL(url=replica.theirs["url"]), replica.folder)) as reader:
        (table,) = reader.tables(reader.default_schema())
    assert [key.columns for key in table.keys] == [("id",)]
    assert replica.sync() == {"inserted": 3}
    replica.change("UPDATE t SET v = 'b' WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert replica.sync() == {"updated": 1, "deleted": 1}
    assert replica.rows("id", "v") == [(1, "b"), (3, "a")]
