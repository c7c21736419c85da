"""What no window can get right is repaired by a comparison, or held."""

from datetime import datetime

import pytest

from incremental_assets import ConfirmationNeeded, DatabaseError, DeclarationError, IncrementalError, RunFailed
from incremental_assets.core.keys import TableKey
from incremental_assets.sensing.shown import Shown
from incremental_assets.sensing.tick import sense
from tests.site import intercepted
from tests.suite.routes import ACROSS, LOCAL, at, last_compared, routes

FROM_POSTGRES = [("duckdb", "postgres")]


def told(site, **options):
    """Run, and return the warnings."""
    site.tick(**options)
    return " ".join(site.loaded.warnings)


@routes(ACROSS)
@pytest.mark.parametrize("cursor", ["updated_at", []])
def test_a_connection_is_known_by_where_it_leads(source, servers, monkeypatch, cursor):
    source.extract(cursor=cursor)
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
        source.fails(ConfirmationNeeded, "another database", confirm=True)
        with pytest.raises(RunFailed, match="another database"):
            source.reconcile()
        assert source.rows("v") == [("staging",)]
        assert (told(source, confirm=True), source.rows("v")) == ("", [("prod",)])
        assert source.tick() == 0


@routes([("duckdb", None)])
def test_an_edit_of_the_key_is_a_cause_to_compare(source):
    source.extract()
    source.add((1, "a", at(9)))
    source.tick()
    source.add((1, "b", at(10)))
    source.database["key"] = source.silver["key"] = ["id", "v"]
    assert (told(source, mode="rebuild"), source.rows("v")) == ("", [("a",), ("b",)])


@routes(LOCAL + ACROSS)
def test_a_new_column_is_filled_in_old_rows_and_a_dropped_one_goes(source):
    def add(column):
        source.change(f"ALTER TABLE {source.table} ADD {f'({column})' if source.engine == 'oracle' else column}")

    source.extract()
    source.add((1, "a", at(9)))
    source.tick()
    add("empty DECIMAL(5)")
    source.add((2, "b", source.clock, 1))
    assert told(source) == ""
    add("tier DECIMAL(5) DEFAULT 7")
    assert (told(source), source.rows("tier")) == ("", [(7,), (7,)])
    source.change(f"ALTER TABLE {source.table} DROP COLUMN tier")
    assert (told(source), "tier" in source.pipeline.read("silver/t")) == ("", False)
    assert (7,) in source.rows("tier", table="bronze/t")
    assert source.tick() == 0


@routes([*FROM_POSTGRES, ("postgres", None)])
@pytest.mark.parametrize("type", ["citext", "text COLLATE nocase"])
def test_a_key_that_changes_only_in_case_is_one_row(source, type):
    source.extract({"updated_at": "timestamp"})
    source.change(
        "CREATE EXTENSION citext; "
        "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false); "
        f"ALTER TABLE {source.table} ADD id {type}"
    )
    source.add((at(12), "Shop-A"), (at(12), "other"))
    assert told(source) == told(source) == ""
    source.change(f"UPDATE {source.table} SET id = 'shop-a', updated_at = '{source.clock}' WHERE id = 'SHOP-A'")
    assert (told(source), len(source.rows())) == ("", 2)


@routes([("duckdb", None), *FROM_POSTGRES])
def test_a_cursor_that_is_the_time_of_reading_is_refused(source, monkeypatch):
    monkeypatch.undo()  # the real clock
    source.extract()
    source.add((1, "a", at(9)), (2, "dated ahead", datetime(2062, 1, 1)))
    source.database |= {"table": None, "query": f"SELECT *, now() AS ts FROM {source.table}", "cursor": "ts"}
    for confirm in (False, True):
        source.fails(DeclarationError, "ts moves each time it is read.*`cursor`", confirm=confirm)
    source.database |= {"query": f"SELECT * FROM {source.table}", "cursor": "updated_at"}
    assert (told(source), source.rows("id")) == ("", [(1,)])
    source.database["query"] = f"SELECT id, v, now()::timestamp AS updated_at FROM {source.table}"
    source.fails(DeclarationError, "updated_at moves each time it is read")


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
    source.extract(reconcile={"repair": False})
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
@pytest.mark.parametrize(("silver", "cursor"), [({}, "updated_at"), ({"sql": "SELECT * FROM bronze.t"}, [])])
def test_a_purge_holds_the_table_where_no_delete_could_reach_silver(source, silver, cursor):
    source.extract(silver=silver, cursor=cursor)
    source.silver["columns"] = {"id": "bigint" if silver else "text", "updated_at": "timestamp"}
    source.add(*((n, "a", at(9)) for n in (1, 2)))
    source.tick()
    source.sql("DELETE FROM {bronze}")
    source.change(f"DELETE FROM {source.table} WHERE id = 2")
    last_compared(source, days=1)
    for confirm in (False, True):
        source.fails(IncrementalError, "Rebuild silver/t", confirm=confirm)
    source.confirmed("Bronze no longer holds", mode="rebuild")
    assert (told(source), [str(key) for (key,) in source.rows("id")]) == ("", ["1"])


@routes([("snowflake", None), ("snowflake", "postgres"), ("snowflake", "oracle")])
def test_a_quiet_poll_lets_snowflake_sleep_and_misses_nothing(source):
    def polls(shown=None):
        sent = []
        with intercepted(lambda engine, sql, send: sent.append((engine.name, sql)) or send()):
            wanted = sense(source.pipeline, None, shown).wanted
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
    last_compared(source, days=1)
    assert (polls(), source.tick(), polls()) == (True, 0, False)

    source.config["bronze"]["t"]["freshness"] = "1h"
    assert not polls()
    assert polls(Shown(aging=[TableKey("bronze", "t")]))


@routes([("snowflake", None)])
def test_a_snowflake_source_that_hides_transactions_loses_no_row_and_still_sleeps(source, monkeypatch):
    monkeypatch.undo()  # the real clock, and a role that does not see other users
    source.extract(timezone=None)
    source.add((1, "a", at(9)))
    source.tick()
    source.add((2, "committed late", at(9)))
    assert (told(source), source.rows("id")) == ("", [(1,), (2,)])
    source.database["reconcile"] = {"schedule": None}
    last_compared(source, hours=2)
    assert not sense(source.pipeline, None).wanted
