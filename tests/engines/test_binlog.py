"""The binlog's transactions, and what it cannot show."""

import logging
import sys
import time

import pytest

from incremental_assets.core.errors import DeclarationError
from incremental_assets.engines.change_log import TRANSACTION
from tests.engines.binlog import NAMES, Logged, logged_on, on_mariadb, on_mysql, server_set
from tests.servers.mysql import MYSQLD, PASSWORD

pytestmark = pytest.mark.needs("mysql")


@pytest.fixture
def logged(servers):
    with logged_on(servers("mysql")) as logged:
        logged.create("id int PRIMARY KEY, a int")
        yield logged


def test_changes_come_in_order_with_their_transactions(logged):
    logged.create("a text", "keyless", key=[])
    logged.execute("CREATE TABLE other (a int)")
    logged.position = logged.log.end()
    started = int(time.time())
    logged.execute("BEGIN", "INSERT INTO t VALUES (1, 1), (2, 2)", "INSERT INTO keyless VALUES ('x')", "COMMIT")
    logged.execute("INSERT INTO other VALUES (1)", "UPDATE t JOIN keyless k SET t.a = 3, k.a = 'y' WHERE id = 1")
    logged.execute("UPDATE t SET id = 4 WHERE id = 2", "DELETE FROM t WHERE id = 1", "/* all */ TRUNCATE `t`")
    until = logged.log.end()
    logged.execute("INSERT INTO t VALUES (9, 9)")
    span = logged.read(until)
    assert (span.end, span.altered, span.unreadable, len(span.commit_times)) == (until, {}, {}, 6)
    assert all(started - 1 <= each / 1e6 <= time.time() for each in span.commit_times)
    assert logged.actions(TRANSACTION, "id", "a") == [
        ("WRITE", 0, 1, 1),
        ("WRITE", 0, 2, 2),
        ("WRITE", 2, 1, 3),
        ("DELETE", 3, 2, None),
        ("WRITE", 3, 4, 2),
        ("DELETE", 4, 1, None),
        ("TRUNCATE", 5, None, None),
    ]
    assert logged.actions("a", table="keyless") == [("WRITE", "x"), ("DELETE", "x"), ("WRITE", "y")]
    logged.read()
    assert logged.actions("id") == [("WRITE", 9)]
    assert (logged.read(until).end, logged.changes) == (until, {})


def test_a_span_can_be_read_again(logged):
    start = logged.position
    logged.execute("INSERT INTO t VALUES (1, 1)")
    logged.read()
    logged.position = start
    logged.read()
    assert logged.actions("id") == [("WRITE", 1)]


def test_a_key_that_changes_its_case_is_deleted_and_written(logged):
    logged.create("id varchar(9) PRIMARY KEY", "words")
    logged.execute("INSERT INTO words VALUES ('a')", "UPDATE words SET id = 'A'")
    logged.read()
    assert logged.actions("id", table="words") == [("WRITE", "a"), ("DELETE", "a"), ("WRITE", "A")]


def test_spans_end_between_transactions_and_batches_inside_them(logged, monkeypatch):
    monkeypatch.setattr("incremental_assets.engines.mysql.binlog.change_log.SPAN_CHANGES", 10)
    monkeypatch.setattr("incremental_assets.engines.mysql.binlog.changes._WAITING_VALUES", 100)
    start = logged.position
    logged.execute(f"INSERT INTO t VALUES {', '.join(f'({n}, 0)' for n in range(3000))}", "FLUSH BINARY LOGS")
    logged.execute("UPDATE t SET a = 1")
    until = logged.log.end()
    assert logged.read(until).end != until
    assert (sum(logged.batches), len(logged.batches) > 2, logged.log.reaches(logged.position)) == (3000, True, True)
    logged.log.close()
    assert (logged.read(until).end, set(logged.actions("a"))) == (until, {("WRITE", 1)})
    logged.position = start
    assert (logged.read(until, whole=True).end, sum(logged.batches)) == (until, 6000)


@pytest.mark.parametrize(
    "statements",
    [
        ["ALTER TABLE {schema}.t ADD b int DEFAULT 1"],
        ["/*!50000 ALTER TABLE \"t\" */ COMMENT 'x'"],
        ["CREATE TABLE new LIKE t", "RENAME TABLE t TO old, new TO t"],
        ["DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY)"],
        ["DROP DATABASE {schema}", "CREATE DATABASE {schema}", "USE {schema}", "CREATE TABLE t (id int PRIMARY KEY)"],
    ],
)
def test_ddl_alters_a_table(logged, statements):
    logged.execute("INSERT INTO t VALUES (1, 1)", *(each.format(schema=logged.schema) for each in statements))
    span = logged.read()
    assert (list(span.altered), span.unreadable, logged.actions("id")) == (["t"], {}, [("WRITE", 1)])


def test_ddl_of_partitions_alters_a_table_and_of_anything_else_does_not(logged):
    logged.execute("CREATE TABLE p (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2")
    logged.follow("p")
    logged.execute("INSERT INTO p VALUES (1)", "UPDATE p SET id = 2", "ALTER TABLE p TRUNCATE PARTITION p0")
    logged.execute("CREATE TABLE tt (a int) COMMENT 't'", "TRUNCATE tt", "ANALYZE TABLE t", "FLUSH TABLES")
    logged.execute("CREATE TABLE copied AS SELECT * FROM p", "CREATE VIEW v AS SELECT * FROM t")
    logged.execute("CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.a = 7", "INSERT INTO t VALUES (1, 1)")
    with logged_on(logged.server) as elsewhere:
        elsewhere.execute("CREATE TABLE t (id int)", "INSERT INTO t VALUES (5)", "TRUNCATE t")
    span = logged.read()
    assert (list(span.altered), span.unreadable, logged.actions("a")) == (["p"], {}, [("WRITE", 7)])
    assert logged.actions("id", table="p") == [("WRITE", 1), ("DELETE", 1), ("WRITE", 2)]


def test_only_changes_that_can_cascade_alter_a_child(logged):
    logged.execute(
        "CREATE TABLE top (id int PRIMARY KEY, a int)",
        "CREATE TABLE middle (id int PRIMARY KEY, top int, FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE)",
    )
    rules = {"nulled": "ON DELETE SET NULL", "moved": "ON UPDATE CASCADE", "held": ""}
    for table, rule in rules.items():
        logged.create(f"id int PRIMARY KEY, m int, FOREIGN KEY (m) REFERENCES middle (id) {rule}", table)
    logged.execute("INSERT INTO top VALUES (1, 1)", "INSERT INTO middle VALUES (1, 1)")
    logged.execute("UPDATE top SET a = 2", "UPDATE middle SET top = NULL")
    assert (logged.has_news(*rules), logged.read().altered) == (False, {})
    logged.execute("UPDATE middle SET id = 2")
    assert logged.read().altered == {"moved": "a change of middle may have cascaded to it"}
    logged.execute("DELETE FROM top")
    assert (logged.has_news(*rules), list(logged.read().altered)) == (True, ["nulled"])
    definition = logged.coverage("nulled").definition
    logged.execute("ALTER TABLE middle DROP FOREIGN KEY middle_ibfk_1")
    assert logged.coverage("nulled").definition != definition


def test_a_session_that_logs_less_makes_tables_unreadable(logged):
    logged.create("id int PRIMARY KEY", "other")
    logged.execute("INSERT INTO t VALUES (1, 1)", "SET binlog_row_image = MINIMAL", "UPDATE t SET a = 2")
    assert logged.read().unreadable == {"t": "a session logged only some of its columns"}
    logged.execute("SET binlog_row_image = FULL")
    with server_set(logged, binlog_row_metadata="MINIMAL"):
        logged.execute("UPDATE t SET a = 3")
    assert list(logged.read().unreadable) == ["t"]
    logged.execute("SET binlog_format = STATEMENT", "UPDATE t SET a = 4")
    assert list(logged.read().unreadable) == ["t", "other"]


def test_a_temporary_tables_truncate_is_not_taken_for_the_tables(logged):
    logged.execute("SET binlog_format = STATEMENT", "CREATE TEMPORARY TABLE t (a int)", "TRUNCATE t")
    logged.read()
    assert logged.actions() == []


@on_mysql
def test_partial_json_and_compressed_transactions_are_unreadable(logged):
    logged.create("id int PRIMARY KEY, j json", "documents")
    logged.execute("INSERT INTO documents VALUES (1, JSON_ARRAY(1, REPEAT('x', 900)))")
    logged.execute("SET binlog_row_value_options = PARTIAL_JSON", "UPDATE documents SET j = JSON_SET(j, '$[0]', 2)")
    assert list(logged.read().unreadable) == ["documents"]
    logged.execute("SET binlog_transaction_compression = ON", "DELETE FROM documents")
    assert list(logged.read().unreadable) == ["t", "documents"]


def test_rows_that_were_rolled_back_never_pass_for_changes(logged):
    logged.execute("CREATE TABLE plain (a int) ENGINE = MyISAM")
    logged.execute("BEGIN", "INSERT INTO t VALUES (1, 1)", "SAVEPOINT s", "INSERT INTO t VALUES (2, 2)")
    logged.execute("ROLLBACK TO s", "COMMIT", "BEGIN", "INSERT INTO t VALUES (3, 3)", "ROLLBACK")
    assert (logged.read().unreadable, logged.actions("id")) == ({}, [("WRITE", 1)])
    if not MYSQLD:  # whose GTIDs forbid the mixture
        logged.execute("BEGIN", "INSERT INTO t VALUES (4, 4)", "SAVEPOINT s", "INSERT INTO t VALUES (5, 5)")
        logged.execute("INSERT INTO plain VALUES (1)", "ROLLBACK TO s", "COMMIT")
        assert list(logged.read().unreadable) == ["t"]


def test_an_xa_transaction_makes_tables_unreadable_once_it_commits(logged):
    logged.create("id int PRIMARY KEY", "other")

    def prepare(number):
        logged.execute(
            "XA START 'x', 'y'", f"INSERT INTO t VALUES ({number}, 1)", "XA END 'x', 'y'", "XA PREPARE 'x', 'y'"
        )

    prepare(1)
    logged.execute("XA ROLLBACK 'x', 'y'")
    prepare(2)
    assert (logged.read().unreadable, logged.actions()) == ({}, [])
    logged.execute("XA COMMIT 'x', 'y'")
    assert list(logged.read().unreadable) == ["t", "other"]
    prepare(3)
    logged.execute("XA COMMIT 'x', 'y'")
    assert list(logged.read().unreadable) == ["t"]
    logged.execute("XA START 'z'", "INSERT INTO t VALUES (4, 1)", "XA END 'z'", "XA COMMIT 'z' ONE PHASE")
    assert list(logged.read().unreadable) == ["t"] or logged.actions("id") == [("WRITE", 4)]


def test_gtids_of_several_origins(logged):
    if MYSQLD and not logged.is_at_least(8, 3):
        pytest.skip("its GTIDs have no tags")
    if MYSQLD:
        changes = ["SET gtid_next = 'AUTOMATIC:tagged'", "SET gtid_next = 'AUTOMATIC'"]
    else:  # the numbers of the second writer are lower than the first's
        changes = ["SET gtid_domain_id = 7, gtid_seq_no = 500", "SET server_id = 9, gtid_seq_no = 3"]
    for number, change in enumerate(changes):
        logged.execute(change, f"INSERT INTO t VALUES ({number}, 1)")
        (commit_time,) = logged.read().commit_times
        assert (logged.actions("id"), logged.log.reaches(logged.position)) == ([("WRITE", number)], True)
        assert 0 <= time.time() - commit_time / 1e6 < 3600


def test_news_is_a_change_of_the_tables_or_a_log_that_has_grown(logged, monkeypatch):
    assert not logged.has_news("t")
    logged.execute("CREATE TABLE other (a text)", "INSERT INTO other VALUES ('x')")
    assert (logged.has_news("t"), logged.has_news("other")) == (False, True)
    logged.execute("INSERT INTO t VALUES (1, 1)")
    assert (logged.has_news("t"), logged.has_news("t")) == (True, True)
    logged.read()
    assert not logged.has_news("t")
    monkeypatch.setattr("incremental_assets.engines.mysql.binlog.change_log.MUCH_BYTES", 1000)
    logged.execute("INSERT INTO other VALUES (REPEAT('x', 1000))")
    assert logged.has_news("t")


def test_following_opens_no_further_connections_and_no_further_streams(logged):
    def follow(number):
        logged.execute(f"INSERT INTO t VALUES ({number}, 1)")
        assert (logged.has_news("t"), logged.log.obstacles(), logged.log.reaches(logged.position)) == (True, [], True)
        logged.read()
        assert logged.actions("id") == [("WRITE", number)]
        return logged.execute("SHOW GLOBAL STATUS LIKE 'Connections'"), logged.server.error_log.read_text().count(
            "Start"
        )

    seen = [follow(number) for number in range(6)]
    assert seen[1] == seen[-1]


def test_nothing_of_a_row_or_the_password_is_logged(logged, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "pymysqlreplication")
    logged.create("id int PRIMARY KEY, word text CHARACTER SET cp1251", "words")
    logged.execute("INSERT INTO words VALUES (1, 'private')")
    logged.read()
    said = caplog.text + "".join(logged.reader.statements)
    assert logged.actions("word", table="words") == [("WRITE", "private")]
    assert [secret for secret in ("private", b"private".hex(), PASSWORD) if secret in said] == []


def test_settings_are_obstacles_whose_remedies_work(logged):
    assert logged.log.obstacles() == []
    with server_set(logged, binlog_format="MIXED", binlog_row_image="MINIMAL", binlog_row_metadata="MINIMAL"):
        obstacles = logged.log.obstacles()
        assert [each.cause.split()[0] for each in obstacles] == [
            "binlog_format",
            "binlog_row_image",
            "binlog_row_metadata",
        ]
        logged.execute(*map(sql_of, obstacles))
        assert logged.log.obstacles() == []


def test_the_servers_limit_on_rows_hides_nothing(logged):
    logged.execute("FLUSH BINARY LOGS")
    logged.position = logged.log.end()
    with server_set(logged, sql_select_limit=1):
        limited = Logged(logged.server, logged.url)
    with limited.log.snapshot() as position:
        assert (limited.log.obstacles(), limited.log.reaches(position)) == ([], True)
    limited.close()


def sql_of(obstacle):
    return obstacle.remedy.partition("un: ")[2].partition(";")[0]


@pytest.mark.parametrize("granted", ["USAGE", "REPLICATION CLIENT", "REPLICATION SLAVE"])
def test_the_least_grants_are_named_and_suffice(logged, granted):
    user = f"{logged.schema}@'127.0.0.1'"
    logged.execute("CREATE TABLE parent (id int PRIMARY KEY)")
    logged.execute("ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES parent (id) ON DELETE CASCADE")
    logged.execute(f"CREATE USER {user} IDENTIFIED BY 'pw'", f"GRANT SELECT ON t TO {user}")
    logged.execute(f"GRANT {granted} ON *.* TO {user}")
    url = logged.server.url(logged.schema, logged.schema, "pw")
    lacking = Logged(logged.server, url)
    lacking.keys = logged.keys
    logged.execute(*map(sql_of, [*lacking.log.obstacles(), lacking.coverage().obstacle]))
    lacking.close()

    least = Logged(logged.server, url)
    least.follow("t")
    assert (least.log.obstacles(), least.coverage().obstacle) == ([], None)
    logged.execute("INSERT INTO parent VALUES (1)", "INSERT INTO t VALUES (1, 1)", "DELETE FROM parent")
    with least.log.snapshot() as position:
        assert (least.log.reaches(position), list(least.read(position).altered)) == (True, ["t"])
    least.close()


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        ("VIEW x AS SELECT * FROM t", "It is a view"),
        ("TABLE x (id int PRIMARY KEY) ENGINE = MyISAM", "Its engine, MyISAM"),
        ("TABLE x (id int NOT NULL)", "No unique index"),
        ("TABLE x (id int UNIQUE)", "No unique index"),
        ("TABLE x (id int, a int, PRIMARY KEY (id, a))", "No unique index"),
        pytest.param("TABLE x (id int PRIMARY KEY, a text COMPRESSED)", "is compressed", marks=on_mariadb),
    ],
)
def test_tables_that_the_log_cannot_serve(logged, create, cause):
    logged.execute(f"CREATE {create}")
    logged.follow("x")
    assert cause in logged.coverage("x").obstacle.cause


@on_mariadb
def test_columns_whose_values_the_log_cannot_give_are_obstacles(logged):
    with server_set(logged, mysql56_temporal_format=0):
        logged.create("id int PRIMARY KEY, old datetime(3), code char(3)", "x")
    assert "old format" in logged.coverage("x").obstacle.cause
    logged.execute("ALTER TABLE x FORCE")
    assert logged.coverage("x").obstacle is None
    logged.reader.connection.query("SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'")
    assert "pads its CHAR columns" in logged.coverage("x").obstacle.cause


def test_a_definition_changes_with_ddl_and_not_with_rows(logged):
    logged.create("id int NOT NULL AUTO_INCREMENT, UNIQUE (id)", "x")
    before = logged.coverage("x")
    logged.execute("INSERT INTO x VALUES (), ()")
    assert (before.obstacle, logged.coverage("x")) == (None, before)
    logged.execute("SET sql_log_bin = 0", "ALTER TABLE x ADD a int DEFAULT 1")
    assert logged.coverage("x").definition != before.definition


def test_a_missing_library_names_the_extra(logged, monkeypatch):
    assert logged.reader.change_log(NAMES) is logged.log
    monkeypatch.setitem(sys.modules, "pymysqlreplication", None)
    for module in ("change_log", "stream"):
        monkeypatch.delitem(sys.modules, f"incremental_assets.engines.mysql.binlog.{module}")
    monkeypatch.setattr(logged.reader, "_binlog", None)
    with pytest.raises(DeclarationError, match=r"incremental-assets\[mysql\]"):
        logged.reader.change_log(NAMES)
