"""The source is never harmed: what is made in it, what it keeps for us, and what the commands say of that."""

import shutil

import pytest
from pydantic import ValidationError

from incremental_assets import DeclarationError, Pipeline, RunFailed
from incremental_assets.pipeline import health
from tests.databases.replica import sources
from tests.doctor.conftest import command, doctor  # noqa: F401
from tests.site import intercepted
from tests.test_cli import PIPELINE, cli, proposed  # noqa: F401

SLOTS = "SELECT slot_name, confirmed_flush_lsn FROM pg_replication_slots WHERE database = current_database()"
PUBLISHED = "SELECT tablename FROM pg_publication_tables"
POSTGRES = sources("postgres")


def statements_in(text):
    """Return the SQL that a remedy gives."""
    sql = text.replace("Run: ", "run: ").partition("run: ")[2]
    return sql[: sql.rindex(";")]


@POSTGRES
def test_the_slot_moves_to_the_committed_position_also_while_our_tables_are_quiet(shop):
    shop.table("t")
    shop.run()
    shop.change("CREATE TABLE others AS SELECT n FROM generate_series(1, 50000) n")
    ((_, before),) = shop.source_rows(SLOTS)
    shop.follow()
    loaded = shop.results["bronze/t"]
    assert shop.source_rows(SLOTS)[0][1] == loaded.log_position != before
    assert loaded.retained_log_bytes > 1_000_000


UNSERVED = {
    "no key": ("CREATE TABLE t (id int)", [], "REPLICA IDENTITY FULL"),
    "another key": ("CREATE TABLE t (id int NOT NULL UNIQUE, k serial PRIMARY KEY)", "id", "REPLICA IDENTITY FULL"),
    "no index": ("CREATE TABLE t (id int)", "id", "ADD PRIMARY KEY"),
    "unlogged": ("CREATE UNLOGGED TABLE t (id int PRIMARY KEY)", "id", "SET LOGGED"),
    "deferred": ("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE)", "id", None),
    "generated": ("CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id + 1) STORED)", "id", None),
    "inherited": ("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (t)", "id", None),
    "view": ("CREATE TABLE base (id int); CREATE VIEW t AS TABLE base", "id", None),
}


@POSTGRES
@pytest.mark.parametrize("case", UNSERVED)
def test_a_table_that_the_log_cannot_serve_is_compared_and_its_remedy_works(shop, case):
    create, key, remedy = UNSERVED[case]
    shop.table("served")
    shop.change(create, "INSERT INTO t VALUES (1), (2)")
    shop.lines["t"] = {"key": key}
    shop.run()
    shop.change("UPDATE t SET id = 3 WHERE id = 2")  # which the server would refuse, had we published the table
    shop.run()
    assert (shop.rows("t", "id"), shop.compared, shop.source_rows(PUBLISHED)) == ([(1,), (3,)], ["t"], [("served",)])
    assert "compared by checksums" in shop.warnings["bronze/t"]
    if remedy:
        assert remedy in shop.warnings["bronze/t"]
        shop.change(statements_in(shop.warnings["bronze/t"]))
        shop.run()
        assert len(shop.results["bronze/t"].log_gaps) == 1  # since the last comparison
        shop.change("DELETE FROM t WHERE id = 1")
        assert shop.follow() == {"t": {"deleted": 1}}


@POSTGRES
def test_a_column_that_is_added_just_after_a_snapshot_leaves_no_gap(shop):
    shop.table("t", "id int PRIMARY KEY, v text", "1, 'a'")
    shop.run()
    shop.let_a_day_pass()
    pending = ["ALTER TABLE t ADD note int"]

    def add_after_the_snapshot(_, sql, send):
        answer = send()
        if "CAST(pg_current_snapshot() AS text)" in sql and pending:
            shop.change(pending.pop())
        return answer

    with intercepted(add_after_the_snapshot):
        shop.run()
    assert (pending, shop.warnings) == ([], {})
    shop.change("UPDATE t SET v = 'b'", "UPDATE t SET v = 'c'")
    shop.run()
    assert (shop.versions("t")[1], shop.results["bronze/t"].log_gaps) == (["a", "b", "c"], ())


@POSTGRES
def test_a_table_leaves_the_publication_with_its_line_or_its_replica_identity(shop):
    for name in ("kept", "removed", "keyless", "broken"):
        shop.table(name)
    shop.run()
    del shop.lines["removed"]
    shop.change("ALTER TABLE keyless DROP CONSTRAINT keyless_pkey", "ALTER TABLE broken DROP id")
    assert list(shop.fails()) == ["bronze/broken"]
    assert shop.source_rows(PUBLISHED) == [("kept",)]


@POSTGRES
def test_a_transaction_that_wrote_before_its_table_was_published_is_not_lost(shop, monkeypatch):
    monkeypatch.setattr("incremental_assets.engines.postgres.publication._PATIENCE", 0)
    shop.table("first")
    shop.run()
    shop.table("t")
    with shop.application() as slow:
        slow("BEGIN", "INSERT INTO t VALUES (1, 'slow')")
        shop.run()
        assert "is still open" in shop.warnings["bronze/t"]
        slow("COMMIT")
    assert shop.run() == {"t": {"inserted": 1}}
    assert "since the log did not serve it then" in shop.warnings["bronze/t"]
    assert shop.follow() == {}


@POSTGRES
def test_a_user_who_may_make_nothing_is_given_the_sql(shop):
    shop.table("t", "id int PRIMARY KEY", "1")
    shop.only_select()
    for wanted in ("ALTER ROLE", "CREATE PUBLICATION"):
        error = shop.fails()["bronze/t"]
        assert (wanted in error, shop.source_rows(SLOTS)) == (True, [])
        shop.change(statements_in(error))
    assert shop.run() == {"t": {"inserted": 1}}

    shop.table("late", "id int PRIMARY KEY", "1")
    shop.change("GRANT SELECT ON late TO PUBLIC")
    assert shop.run() == {"late": {"inserted": 1}}
    shop.change(statements_in(shop.warnings["bronze/late"]))
    shop.run()
    shop.change("INSERT INTO late VALUES (2)")
    assert shop.follow() == {"late": {"inserted": 1}}


@POSTGRES
def test_an_administrator_s_slot_and_publication_are_used_as_they_are(shop, cli):  # noqa: F811
    shop.table("t")
    shop.change("CREATE TABLE others (id int PRIMARY KEY)", "CREATE PUBLICATION theirs FOR TABLE t, others")
    slot = shop.theirs["url"].rpartition("/")[2]
    shop.change(f"SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')")
    shop.block["log"] = {"slot": slot, "publication": "theirs"}
    shop.run()
    shop.change("INSERT INTO others VALUES (1)", "INSERT INTO t VALUES (1, 'a')")
    shop.block["log"]["publication"] = "misspelt"
    assert "CREATE PUBLICATION misspelt" in shop.fails()["bronze/t"]
    shop.block["log"]["publication"] = "theirs"
    assert shop.follow() == {"t": {"inserted": 1}}
    assert [name for name, _ in shop.source_rows(SLOTS)] == [slot]

    shop.change("ALTER PUBLICATION theirs SET (publish = 'insert')", "DELETE FROM t", "INSERT INTO t VALUES (1, 'b')")
    shop.run()
    assert ("leaves out some kinds of change" in shop.warnings["bronze/t"], shop.rows("t")) == (True, [(1, "b")])
    assert "DROP PUBLICATION theirs" in cli("detach", "shop", shop.path)
    assert (shop.source_rows(SLOTS), len(shop.source_rows(PUBLISHED))) == ([], 2)


@POSTGRES
@pytest.mark.closes_duckdb
def test_a_copy_of_the_warehouse_takes_nothing_from_the_original(shop, doctor):  # noqa: F811
    shop.table("t")
    shop.run()
    original = shop.config["warehouse"]
    (shop.folder / "copy").mkdir()
    shop.change("INSERT INTO t VALUES (1, 'a')", "UPDATE t SET v = 'b'")
    for log in (False, True):
        shop.config["warehouse"] = {"type": "duckdb", "path": shutil.copy(original["path"], shop.folder / "copy")}
        shop.block["log"] = log
        shop.run()
    assert "is no longer read" in shop.warnings["bronze/t"]
    assert "pg_drop_replication_slot" in doctor(shop, trials=False).says("connections.shop: other slots")
    shop.config["warehouse"] = original
    shop.follow()
    assert shop.versions("t") == {1: ["a", "b"]}


@POSTGRES
def test_detach_removes_both_and_a_later_run_mends_the_gap(shop, cli):  # noqa: F811
    shop.table("t")
    shop.run()
    said = cli("detach", "shop", shop.path)
    assert ("Dropped the slot" in said, "Dropped the publication" in said, "Remove `log`" in said) == (True,) * 3
    assert shop.source_rows(SLOTS) == shop.source_rows("SELECT 1 FROM pg_publication") == []
    assert "holds no slot" in cli("detach", "shop", shop.path)
    with pytest.raises(SystemExit, match="No connection is named 'sohp'"):
        cli("detach", "sohp", shop.path)
    shop.change("INSERT INTO t VALUES (1, 'a')")
    assert shop.run() == {"t": {"inserted": 1}}


@POSTGRES
def test_doctor_gives_the_sql_for_all_that_is_amiss_and_makes_nothing(shop, doctor, monkeypatch):  # noqa: F811
    shop.table("t")
    shop.table("unlogged")
    shop.change("ALTER TABLE unlogged SET UNLOGGED")
    shop.only_select()
    found = doctor(shop, trials=False)
    assert found.having("FAIL") == {"connections.shop: log", "connections.shop: logged tables"}
    assert "max_slot_wal_keep_size" in found.says("connections.shop: slot limit")
    assert shop.source_rows(SLOTS) == shop.source_rows(PUBLISHED) == []
    for name in found.having("FAIL"):
        shop.change(*map(statements_in, found[name]["remedy"].splitlines()))
    shop.change(statements_in(doctor(shop, trials=False)["connections.shop: logged tables"]["remedy"]))
    shop.run()
    assert doctor(shop, trials=False).having("PASS") >= {
        f"connections.shop: {name}" for name in ("log", "logged tables", "log retention")
    }
    monkeypatch.setattr(health, "MUCH_RETAINED_LOG", -1)
    assert "WARN The source keeps" in doctor(shop, trials=False).says("connections.shop: log retention")


@sources("postgres", "mysql")
def test_init_writes_the_log_and_says_how_a_table_can_follow_it(shop, cli, monkeypatch):  # noqa: F811
    hindered = "(id int)" if shop.engine == "postgres" else "(id int) ENGINE = MyISAM"
    shop.change("CREATE TABLE t (id int PRIMARY KEY)", f"CREATE TABLE audit {hindered}")
    monkeypatch.setenv("SOURCE_URL", shop.theirs["url"])
    said = cli("init", shop.theirs["url"], "--log")
    block = proposed()["replicate"]["source"]
    assert (block["log"], block["history"]) == (True, True)
    assert block["tables"] == {"audit": {"key": [], "log": False}, "t": {"key": "id"}}
    assert ("ALTER TABLE" in said, "run --follow" in said, "Before it runs" in said) == (True, True, False)
    cli("run")

    shop.change("CREATE TABLE late (id int PRIMARY KEY)", f"CREATE TABLE lines_read {hindered}")
    cli("init", "--update")
    tables = proposed()["replicate"]["source"]["tables"]
    assert (tables["late"], tables["lines_read"]) == ({"key": "id"}, {"key": [], "log": False})
    assert Pipeline.from_yaml(PIPELINE).run()["bronze/late"].log_position


@POSTGRES
def test_init_as_a_mere_reader_prints_all_that_an_administrator_must_run(shop, cli, monkeypatch):  # noqa: F811
    shop.change('CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE "Order; Lines" (id int PRIMARY KEY)')
    shop.only_select()
    url = shop.config["connections"]["shop"]["url"]
    monkeypatch.setenv("SOURCE_URL", url)
    needed = [line for line in cli("init", url, "--log").splitlines() if "Before it runs" in line]
    assert (len(needed), proposed()["replicate"]["source"]["log"]) == (2, {"publication": "incremental_assets"})
    shop.change(*map(statements_in, needed))
    results = Pipeline.from_yaml(PIPELINE).run()
    assert [bool(results[f"bronze/{name}"].log_position) for name in ("t", "order_lines")] == [True, True]


POSTGRES_URL = {"type": "postgres", "url": "postgresql://localhost/shop"}


@pytest.mark.parametrize(
    ("connection", "line", "message"),
    [
        ({"type": "oracle", "dsn": "d", "user": "u", "password": "p"}, {}, "Oracle's log is not read; use a `cursor`"),
        ({"type": "snowflake", "account": "a", "user": "u", "database": "d"}, {}, "no log to read; use a `cursor`"),
        ({"type": "mysql", "url": "mysql://localhost/shop"}, {"log": {"slot": "s"}}, "only PostgreSQL has slots"),
        (POSTGRES_URL, {"where": "id > 1"}, "`where` cannot apply; give it `log: false`"),
        (POSTGRES_URL, {"query": "SELECT 1 AS id"}, "`query` cannot apply"),
        (POSTGRES_URL, {"key": [], "reconcile": {"deletes": False}}, "remove `deletes: false`"),
        (POSTGRES_URL, {"log": {"slot": "it's"}}, "log"),
    ],
)
def test_what_cannot_work_is_refused_as_the_pipeline_loads(connection, line, message):
    with pytest.raises((DeclarationError, ValidationError), match=message):
        Pipeline(
            connections={"shop": connection}, replicate={"shop": {"log": True, "tables": {"t": {"key": "id", **line}}}}
        )


@POSTGRES
def test_an_error_that_all_the_tables_share_is_said_once(shop):
    for name in "abcde":
        shop.table(name)
    shop.only_select()
    with pytest.raises(RunFailed, match=r"^bronze/a and 4 more: The log of shop cannot be read") as caught:
        shop.run()
    assert (str(caught.value).count("ALTER ROLE"), len(caught.value.errors)) == (1, 5)
