"""What no window can get right is said at every run, until the remedy that is named has ended it."""

import time
from datetime import datetime, timedelta

import pytest

from incremental_assets import DatabaseError, RunFailed
from incremental_assets.sensing.tick import sense
from tests.site import intercepted
from tests.suite.routes import ACROSS, LOCAL, at, routes

FROM_POSTGRES = [("duckdb", "postgres")]


def told(site, **options):
    """A run's warnings, but for the one that every source inside Snowflake gets."""
    site.tick(**options)
    return " ".join(text for text in site.loaded.warnings if "ACCOUNTADMIN" not in text)


@routes(ACROSS)
def test_a_connection_is_known_by_where_it_leads(source, servers, monkeypatch):
    source.extract()
    source.add((1, "staging", at(9)))
    setting = "url" if source.engine == "postgres" else "dsn"
    monkeypatch.setenv("ERP", source.theirs[setting])
    assert told(source) == ""
    source.config["connections"] = {"renamed": source.theirs | {setting: {"env": "ERP"}}}
    source.database["connection"] = "renamed"
    assert told(source) == ""
    with servers(source.engine).database() as source.theirs:
        source.create("orders", id="bigint", v="text", updated_at="timestamp")
        source.add((1, "prod", at(9)))
        monkeypatch.setenv("ERP", source.theirs[setting])
        assert all("because `connection` changed" in told(source) for _ in range(2))
        source.reconcile(repair=True)
        assert (told(source), source.rows("v")) == ("", [("prod",)])


@routes([("duckdb", None)])
def test_an_edit_of_the_key_is_named(source):
    source.extract()
    source.tick()
    source.database["key"] = ["id", "v"]
    assert "because `key` changed" in told(source)


@routes(LOCAL + ACROSS)
def test_a_new_column_with_values_in_old_rows_asks_for_a_repair(source):
    def add(column):
        source.change(f"ALTER TABLE {source.table} ADD {f'({column})' if source.engine == 'oracle' else column}")

    source.extract()
    source.add((1, "a", at(9)))
    source.tick()
    add("empty DECIMAL(5)")
    source.add((2, "b", source.clock, 1))
    assert told(source) == ""
    add("tier DECIMAL(5) DEFAULT 7")
    assert all("gained `tier`" in told(source) for _ in range(2))
    source.reconcile(repair=True)
    assert (told(source), source.rows("tier")) == ("", [(7,), (7,)])


@routes([*FROM_POSTGRES, ("postgres", None)])
@pytest.mark.parametrize("type", ["citext", "text COLLATE nocase"])
def test_a_key_that_changes_only_in_case_is_one_row_or_named(source, type):
    source.extract({"updated_at": "timestamp"}, reconcile={"deletes": True})
    source.change(
        "CREATE EXTENSION citext; "
        "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false); "
        f"ALTER TABLE {source.table} ADD id {type}"
    )
    source.add((at(12), "Shop-A"), (at(12), "other"))
    assert told(source) == told(source) == ""
    source.change(f"UPDATE {source.table} SET id = 'shop-a', updated_at = '{source.clock}' WHERE id = 'SHOP-A'")
    if source.connection or type != "citext":  # in the warehouse it stays a citext
        assert all("only in case" in told(source) for _ in range(2))
        source.reconcile(repair=True)
    assert (told(source), len(source.rows())) == ("", 2)


@routes([("duckdb", None), *FROM_POSTGRES])
def test_a_cursor_that_is_the_time_of_reading_is_named(source, monkeypatch):
    monkeypatch.undo()  # the real clock
    source.extract()
    source.add((1, "a", at(9)), (2, "dated ahead", datetime(2062, 1, 1)))
    source.database |= {"table": None, "query": f"SELECT *, now() AS ts FROM {source.table}", "cursor": "ts"}
    assert all("`ts` moves each time it is read" in told(source) for _ in range(2))
    found = source.reconcile()
    assert (found.pending_keys, "`ts` moves" in found.warnings[0]) == (0, True)
    source.database["cursor"] = "updated_at"
    source.reconcile(repair=True)
    assert (told(source), source.rows("id")) == ("", [(1,), (2,)])


@routes(LOCAL)
def test_only_a_load_ends_the_failure_of_a_load(source):
    def full(engine, sql, send):
        if sql.startswith("INSERT") and "bronze" in sql.split()[2].lower():
            raise DatabaseError("no space left")
        return send()

    def status():
        state = source.state("bronze/t")
        return state.status, state.last_error

    def fail_to_reconcile():
        with intercepted(full), pytest.raises(RunFailed):
            source.reconcile(repair=True)

    source.extract()
    source.tick()
    fail_to_reconcile()
    source.reconcile()
    assert status() == ("IDLE", None)
    with intercepted(full):
        source.fails(DatabaseError, "no space")
    fail_to_reconcile()
    source.reconcile()
    source.tick(mode="backfill", until=at(1))
    assert status() == ("FAILED", "no space left")
    source.tick()
    source.reconcile()
    assert status() == ("IDLE", None)


@routes(LOCAL + FROM_POSTGRES)
@pytest.mark.parametrize("purged", ["1 = 1", "id = 2"])
def test_a_delete_reaches_silver_after_bronze_was_purged(source, purged):
    source.extract(reconcile={"deletes": True})
    source.silver.update(key="number", columns={"number": {"type": "integer", "source_column": "id"}})
    source.add(*((n, "a", at(9)) for n in (1, 2, 3)))
    source.tick()
    source.sql(f"DELETE FROM {{bronze}} WHERE {purged}")
    source.change(f"DELETE FROM {source.table} WHERE id = 2")
    assert source.reconcile().sample_keys["vanished"] == [{"id": 2}]
    assert source.reconcile(repair=True).unrepaired_keys == 0
    assert source.reconcile().sample_keys == {}
    assert (told(source), source.rows()) == ("", [(1,), (3,)])


@routes([("duckdb", None)])
def test_a_purge_is_named_where_silvers_keys_cannot_be_traced(source):
    source.extract(reconcile={"deletes": True})
    source.silver["columns"] = {"id": "text"}
    source.add(*((n, "a", at(9)) for n in (1, 2)))
    source.tick()
    source.sql("DELETE FROM {bronze}")
    source.change(f"DELETE FROM {source.table} WHERE id = 2")
    assert "rebuild silver/t with `confirm: true`" in source.reconcile(repair=True).warnings[-1]
    source.run(mode="rebuild", confirm=True)
    assert (source.reconcile().warnings, source.rows()) == ((), [("1",)])


@routes([("snowflake", None), ("snowflake", "postgres"), ("snowflake", "oracle")])
def test_a_quiet_poll_lets_snowflake_sleep_and_misses_nothing(source, monkeypatch):
    def polls():
        sent = []
        with intercepted(lambda engine, sql, send: sent.append((engine.name, sql)) or send()):
            wanted = sense(source.pipeline, None).wanted
        for sql in (sql for name, sql in sent if name == "snowflake"):
            assert any(free in sql for free in ('"INCREMENTAL".', "WHERE 1 = 0", "SYSTEM$")) and sql.startswith(
                "SELECT"
            )
        return bool(wanted)

    source.extract()
    source.add((1, "a", at(11, 59)))
    source.tick(at(12))
    source.clock = at(14)
    assert not polls()
    source.add((2, "committed two hours late", at(12, 1)))
    assert polls()
    source.add((3, "a", at(13, 59)), (4, "dated ahead", at(15)))
    assert source.tick(at(14)) == 2
    source.clock = at(16)
    assert polls()
    source.add((5, "a", at(15, 59)))
    assert (source.tick(at(16)), polls()) == (2, False)
    source.change(f"UPDATE {source.table} SET v = 'under the same stamp' WHERE id = 5")
    assert (polls(), source.tick(), polls()) == (True, 1, False)

    source.config["bronze"]["t"]["freshness"] = "1h"
    later = time.time() + timedelta(minutes=31).total_seconds()
    monkeypatch.setattr("incremental_assets.sensing.tick.time", type("Clock", (), {"time": lambda: later}))
    assert polls()
