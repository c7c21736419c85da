"""What a cursor does not see by itself, and what a source does not show."""

import time

import pytest

from incremental_assets import DeclarationError
from incremental_assets.sources.database import strategy
from tests.databases.replica import sources
from tests.suite.routes import blind, last_compared


@sources("postgres", "mysql", slow=["snowflake"])
@pytest.mark.parametrize(("column", "stamp"), [("timestamp NULL", "CURRENT_TIMESTAMP"), ("int", "1")])
def test_a_row_whose_cursor_is_null_arrives_with_the_next_run(replica, column, stamp, monkeypatch):
    replica.copy(f"id int, v int, stamp {column}", f"1, 0, {stamp}", cursor="stamp")
    replica.sync()
    first_compared = replica.loaded.compared_at
    replica.add("2, 0, NULL")
    assert replica.sync() == {"inserted": 1}
    replica.change("UPDATE {t} SET v = 1 WHERE id = 2")
    assert (replica.sync(), replica.sync(), replica.loaded.compared_at) == ({"updated": 1}, {}, first_compared)

    monkeypatch.setattr(strategy, "FEW_UNSTAMPED", 1)
    replica.add("3, 0, NULL")
    assert replica.sync() == {"inserted": 1}
    assert "no cursor value" in blind(replica)
    assert replica.loaded.compared_at > first_compared


@sources("postgres")
def test_a_refreshed_view_and_a_refilled_table_are_put_right(replica):
    replica.copy("id serial, v text", "DEFAULT, 'old'", "DEFAULT, 'old'", cursor="id", overlap=0)
    replica.change("CREATE MATERIALIZED VIEW m AS SELECT * FROM t")
    replica.config["replicate"] = {"shop": {"tables": {"m": {"key": "id", "cursor": "id"}}}}
    replica.sync()
    replica.change("TRUNCATE t RESTART IDENTITY", "INSERT INTO t (v) VALUES ('new'), ('new'), ('new')")
    replica.change("REFRESH MATERIALIZED VIEW m")
    last_compared(replica, days=1)
    replica.sync()
    assert replica.rows() == replica.rows(table="silver/m") == [(1, "new"), (2, "new"), (3, "new")]


@pytest.mark.parametrize(
    ("replica", "collation", "spellings"),
    [
        pytest.param(("mysql", "duckdb"), "varchar(9) COLLATE utf8mb4_unicode_ci", ["straße", "STRASSE", "strasse "]),
        pytest.param(("mysql", "duckdb"), "varchar(9) COLLATE utf8mb4_general_ci", ["cafe", "café"]),
        pytest.param(("mysql", "duckdb"), "varchar(9) COLLATE utf8mb4_bin", ["a", "a "]),
        pytest.param(("postgres", "duckdb"), "citext", ["Ann", "ANN"]),
        pytest.param(("postgres", "duckdb"), "text COLLATE loose", ["かな", "カナ"]),
    ],
    indirect=["replica"],
)
@pytest.mark.needs("postgres", "mysql", "duckdb")
def test_a_key_that_is_spelled_anew_stays_one_row(replica, collation, spellings):
    if replica.engine == "postgres":
        loose = "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        replica.change("CREATE EXTENSION citext", loose)
    first, *others = spellings
    replica.copy(f"id {collation} PRIMARY KEY, n int", "'x', 1", "'y', 2", f"'{first}', 3", cursor="n", overlap=0)
    replica.sync()
    for spelling in others:
        replica.change(f"UPDATE t SET id = '{spelling}', n = n + 1 WHERE n > 2")
        assert replica.sync() == {"inserted": 1, "deleted": 1}
    compared_at = replica.loaded.compared_at
    replica.add("'z', 9")
    assert (replica.sync(), replica.loaded.compared_at) == ({"inserted": 1}, compared_at)


@sources("postgres", slow=["mysql", "oracle"])
def test_a_guessed_key_that_repeats_stops_before_a_row_is_overwritten(replica):
    replica.copy("id int, n int", "1, 1", cursor="n", overlap=0)
    replica.silver["guessed"] = True
    replica.sync()
    replica.add("1, 2")
    replica.fails(DeclarationError, "several rows for one key")
    assert replica.rows() == [(1, 1)]


@sources("postgres")
@pytest.mark.parametrize("cursor", ["id", []])
@pytest.mark.parametrize("policy", [None, "id < 3"])
def test_row_security_stops_the_table_and_a_query_reads_what_it_shows(replica, cursor, policy):
    replica.copy("id int", *"123", cursor=cursor)
    role = replica.only_select()
    replica.sync()
    replica.change("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    if policy:
        replica.change(f"CREATE POLICY p ON t USING ({policy})")
    for confirm in (False, True):
        replica.fails(DeclarationError, "only some rows of t.*BYPASSRLS.*`query`", confirm=confirm)
    assert len(replica.rows()) == 3

    replica.change(f"ALTER ROLE {role} BYPASSRLS")
    assert replica.sync() == {}
    replica.change(f"ALTER ROLE {role} NOBYPASSRLS")
    if policy:
        replica.database |= {"table": None, "query": "SELECT * FROM t"}
        assert replica.sync() == {"deleted": 1}


@sources("oracle", "snowflake")
def test_a_vendors_policy_stops_the_table(replica):
    replica.copy("id int", "1")
    if replica.engine == "oracle":
        replica.change("INSERT INTO all_policies VALUES ('APP', 'T', 'BY_REGION', 'YES', 'YES')")
    else:
        replica.change("ALTER TABLE {t} ADD ROW ACCESS POLICY by_region ON (id)")
    replica.fails(DeclarationError, "only some rows.*policy")


@sources("postgres")
@pytest.mark.parametrize("cursor", ["stamp", "id"])
def test_an_ordinary_run_with_only_select_scans_no_source_table(replica, cursor):
    def scans():
        with replica.application() as execute:
            while execute("SELECT 1 FROM pg_stat_activity WHERE application_name LIKE 'incremental%'").fetchall():
                time.sleep(0.02)  # a session reports its statistics as it ends
            return execute("SELECT seq_scan, idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 't'").fetchone()

    replica.copy("id serial PRIMARY KEY, stamp timestamp DEFAULT timezone('America/Denver', now())", cursor=cursor)
    replica.database["overlap"] = 0
    replica.change("INSERT INTO t (stamp) SELECT '2025-01-01' FROM generate_series(1, 20000)")
    replica.change("CREATE INDEX ON t (stamp)", "ANALYZE t", "SELECT pg_stat_force_next_flush()")
    replica.only_select()
    replica.sync()
    scanned, fetched = scans()

    with replica.application() as slow:
        slow("BEGIN", "INSERT INTO t DEFAULT VALUES")
        replica.change("INSERT INTO t DEFAULT VALUES")
        assert [replica.sync(), replica.sync()] == [{"inserted": 1}, {}]
        slow("COMMIT")
    assert [replica.sync(), replica.sync()] == [{"inserted": 1}, {}]
    assert scans()[0] == scanned
    assert scans()[1] - fetched < 100

    last_compared(replica, days=1)
    replica.sync()
    assert scans()[0] > scanned


@sources("postgres", slow=["postgres>postgres"])
@pytest.mark.parametrize("history", [False, True])
def test_a_copy_follows_its_source_where_order_by_falls(replica, history):
    replica.copy("id int, v text, at date", *(f"{key}, 'a', '2025-01-05'" for key in (1, 2, 3)))
    replica.silver.update(order_by="at", history=history)
    replica.sync()
    replica.change("UPDATE t SET v = 'b', at = at - 1 WHERE id < 3")
    assert replica.sync() == {"updated": 2}
    replica.change("DELETE FROM t WHERE id = 1")
    assert replica.sync() == {"deleted": 1}
    replica.add("1, 'restored', '2025-01-01'")
    assert replica.sync() == {"inserted": 1}
    rebuilt = replica.run(mode="rebuild")
    assert (rebuilt.affected_rows, rebuilt.added_versions, rebuilt.invalid_history_keys) == (0, 0, 0)


@sources("postgres")
def test_a_row_of_another_source_outlives_a_delete_and_a_purge_however_its_key_is_spelled(replica):
    replica.copy("id int, v text", "2, 'b'", "3, 'c'")
    replica.config["bronze"]["archive"] = {"files": {"path": "landing"}, "retention": 0}
    replica.silver.update(source=["t", "archive"], columns={"id": "bigint", "v": "text"})
    replica.load("id,v", "001,archived")
    replica.add("1, 'live'")
    replica.sync()
    replica.pipeline.purge()
    replica.change("DELETE FROM t WHERE id = 1")
    assert replica.sync() == {"updated": 1}
    replica.pipeline.purge()
    assert (replica.run(mode="rebuild").affected_rows, replica.rows()[0]) == (0, (1, "archived"))
