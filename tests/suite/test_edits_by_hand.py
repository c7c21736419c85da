"""People truncate, drop and delete. A run notices it and says so, and the remedy that it names works."""

import time

import pytest

from incremental_assets import ConfirmationNeeded
from incremental_assets.sensing.tick import sense
from incremental_assets.state import counts as counting
from incremental_assets.state import protocol
from tests.site import counts, intercepted


def replayed(site):
    feed = site.rows("audit__changed_at", "id", "audit__operation", "v", table="silver/t__changes")
    last = {id: (operation, v) for _, id, operation, v in feed}
    return sorted((id, v) for id, (operation, v) in last.items() if operation != "delete")


def wanted(site):
    return list(map(str, sense(site.pipeline, None).wanted))


@pytest.fixture
def shop(site):
    site.declare(changes=True, deleted_when={"column": "op", "values": ["D"]})
    site.load("id,v,op", "1,a,", "2,b,", "3,c,", "x,bad,", hour=10)
    site.load("id,v,op", "3,,D", hour=12)
    return site


@pytest.mark.parametrize("edit", ["TRUNCATE TABLE {silver}", "DELETE FROM {silver} WHERE id = 1"])
def test_rows_that_are_removed_from_silver_are_missed_until_a_rebuild(shop, edit):
    shop.sql(edit)
    shop.deliver("id,v,op", "4,d,", "1,,D")
    for _ in range(2):
        result = shop.run()
        assert "where the last run left 2" in result.warnings[0]
        assert result.row_count == len(shop.rows())
    assert shop.run(mode="rebuild").warnings == shop.run().warnings == ()
    assert shop.rows() == replayed(shop) == [(2, "b"), (4, "d")]


@pytest.mark.everywhere
def test_an_edit_can_be_accepted(shop):
    shop.sql("DELETE FROM {silver} WHERE id = 1")
    assert shop.run(confirm=True).warnings == shop.run().warnings == ()
    assert shop.rows() == [(2, "b")]


@pytest.mark.parametrize("suffix", ["", "__changes", "__deleted", "__rejects"])
def test_a_dropped_table_wakes_the_sensor_and_is_made_again(shop, engine, suffix):
    assert wanted(shop) == []
    shop.sql("DROP TABLE {silver}", suffix)
    assert wanted(shop) == ["silver/t"] * (engine != "snowflake" or not suffix)
    assert "was dropped, and has been made again" in shop.run().warnings[0]
    assert shop.load("id,v,op", "3,late,", hour=11) == {"stale": 1}
    assert shop.rows() == replayed(shop) == [(1, "a"), (2, "b")]
    assert (len(shop.rows(table="silver/t__rejects")), shop.run().warnings, wanted(shop)) == (1, (), [])


def test_tombstones_are_made_again_before_a_late_row_can_revive_a_key(shop):
    shop.sql("DELETE FROM {silver}", "__deleted")
    shop.load("id,v,op", "3,late,", hour=11)
    assert shop.rows() == [(1, "a"), (2, "b")]


def test_rejects_that_are_removed_are_missed_until_a_rebuild(shop):
    shop.sql("DELETE FROM {silver}", "__rejects")
    assert "__rejects has 0 rows" in shop.run().warnings[0]
    assert shop.run(mode="rebuild").warnings == ()
    assert len(shop.rows(table="silver/t__rejects")) == 1


def test_a_late_snapshot_does_without_the_rejects_that_were_removed(site):
    site.declare({"id": "bigint", "v": "integer"}, files={"snapshot": True})
    site.load("id,v", "1,1", "2,bad", hour=12)
    site.sql("DELETE FROM {silver}", "__rejects")
    site.load("id,v", "1,0", "2,2", hour=10)
    assert site.rows() == [(1, 1), (2, 2)]


def test_a_snapshot_that_bronze_has_lost_deletes_nothing_in_a_rebuild(site):
    site.declare(files={"snapshot": True})
    site.load("id,v,n", *(f"{n},a,{n}" for n in range(10)))
    second = site.deliver("id,v,n", *(f"{n},a,{n}" for n in range(6)))
    site.run()
    site.sql(f"DELETE FROM {{bronze}} WHERE audit__source_file = '{second.name}'")
    site.silver["columns"]["n"] = "integer"  # merging again is no reason to take the other four back
    site.run()
    assert len(site.rows()) == 6
    assert f"Bronze has lost rows of {second.name}" in site.run(mode="rebuild").warnings[0]
    assert len(site.rows()) == 10


def test_rows_that_leave_bronze_before_they_are_merged_are_missed_until_a_backfill(site):
    site.load("id,v", "1,a")
    site.deliver("id,v", "2,b")
    site.run(select="bronze/t")
    site.sql("TRUNCATE TABLE {bronze}")
    assert "1 rows were deleted from Bronze before" in site.run().warnings[0]
    assert ("has 0 rows where the last run left 2" in site.loaded.warnings[0], site.loaded.row_count) == (True, 0)
    assert (len(site.run().warnings), site.loaded.warnings) == (1, ())
    assert site.run(mode="backfill", since="2000-01-01", confirm=True).warnings == ()
    assert site.rows() == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("edit", [{"deleted_when": {"column": "v", "values": "a"}}, {"key": ["v"]}], ids=str)
def test_no_rebuild_removes_most_of_a_table_unasked(site, edit):
    site.load("id,v", "1,a", "2,a", "3,a", "4,a", "5,b")
    site.silver.update(edit)
    site.fails(ConfirmationNeeded, "would delete [34] of the 5 rows", mode="rebuild")
    assert site.run(mode="rebuild", confirm=True).row_count < 3


@pytest.mark.parametrize("order_by", [[], ["day"]], ids=str)
def test_a_replay_after_a_purge_keeps_the_order_of_a_files_rows(site, order_by):
    site.declare({"id": "bigint", "v": "date", "day": "integer"}, order_by=order_by)
    site.load("id,v,day", "1,13/01/2026,1", "1,2026-02-02,1", "2,2026-02-02,1", "2,13/01/2026,1")
    site.sql("DELETE FROM {bronze}")
    site.silver["columns"]["v"] = {"type": "date", "format": "%d/%m/%Y"}
    assert counts(site.run(mode="replay_rejects")) == {"stale": 1, "updated": 1}
    assert [v.month for (v,) in site.rows("v")] == [1, 2]
    assert site.rows("id", "v")[0][1].month == 2


@pytest.mark.parametrize("name", ["runs", "locks", "format_version", "loaded_files", "job_state"])
def test_a_dropped_state_table_is_made_again(site, name, monkeypatch):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0, 0))
    site.load("id,v", "1,a")
    with site.session() as session:
        session.db.execute(f"DROP TABLE {session.db.dialect.table('incremental', name)}")
    if name == "job_state":
        site.fails(ConfirmationNeeded, "no record of loading them")
    site.run(confirm=name == "job_state")
    assert ("deleted from" in "".join(site.loaded.warnings)) == (name == "loaded_files")
    assert site.load("id,v", "1,b") == {"updated": 1}


@pytest.mark.engines("postgres", "oracle")  # the others count from metadata
def test_a_large_table_is_counted_only_on_suspicion(site, engine, monkeypatch):
    monkeypatch.setattr(counting, "SMALL", 3)
    site.load("id,v", *(f"{n},a" for n in range(6)))
    site.run()
    sent = []
    with intercepted(lambda engine, sql, send: sent.append(sql) or send()):
        assert site.run().warnings == ()
    assert [sql for sql in sent if sql.startswith("SELECT COUNT(*) FROM")] == []

    site.sql(f"DELETE FROM {{silver}} WHERE id < {1 if engine == 'postgres' else 4}")
    deadline = time.monotonic() + 30  # PostgreSQL publishes a session's statistics a moment after it ends
    while not (warnings := site.run().warnings) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert "where the last run left 6" in warnings[0]


@pytest.mark.engines("duckdb")
def test_merging_again_does_not_end_the_warning_about_rows_that_bronze_has_lost(site):
    site.load("id,v", "1,-")
    site.sql("DELETE FROM {bronze}")
    site.silver.update(null_values="-", changes=True)
    assert "The way to read id, v changed" in site.run().warnings[0]


@pytest.mark.engines("duckdb", "snowflake")
def test_a_repeated_key_is_warned_of_until_a_rebuild_removes_it(site):
    site.load("id,v", "1,a", "2,b", "3,c")
    site.sql("UPDATE {silver} SET id = 1 WHERE id = 2")
    site.deliver("id,v", "1,a", hour=0)
    assert site.run().duplicate_keys == 1
    assert "several rows" in site.run().warnings[0]
    rebuilt = site.run(mode="rebuild")
    assert (rebuilt.duplicate_keys, rebuilt.warnings, site.rows()) == (0, (), [(1, "a"), (2, "b"), (3, "c")])
