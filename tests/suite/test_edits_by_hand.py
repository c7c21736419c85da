"""People truncate, drop and delete. A run repairs that or stops, and the remedy that it names works."""

import time

import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError, RunFailed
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
def test_rows_that_are_removed_from_silver_stop_it_until_a_rebuild(shop, edit):
    shop.sql(edit)
    left = shop.rows()
    shop.deliver("id,v,op", "4,d,", "1,,D")
    for _ in range(2):
        shop.fails(ConfirmationNeeded, "where the last run left 2.*`mode: rebuild`")
        assert shop.rows() == left
    assert shop.run(mode="rebuild").warnings == shop.run().warnings == ()
    assert shop.rows() == replayed(shop) == [(2, "b"), (4, "d")]


@pytest.mark.everywhere
def test_an_edit_can_be_accepted(shop):
    shop.sql("DELETE FROM {silver} WHERE id = 1")
    assert shop.confirmed("someone else has changed it").warnings == shop.run().warnings == ()
    assert shop.rows() == [(2, "b")]


def test_a_row_that_is_inserted_into_silver_stops_it(shop):
    shop.sql("INSERT INTO {silver} (id, v) VALUES (9, 'theirs')")
    shop.fails(ConfirmationNeeded, "has 3 rows where the last run left 2")
    shop.confirmed("no longer holds what 1 row ", mode="rebuild")
    assert shop.rows() == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(("suffix", "lost"), [("", "id = '2'"), ("__deleted", "op = 'D'")])
def test_a_dropped_table_is_not_made_again_unasked_from_a_bronze_that_has_lost_rows(shop, suffix, lost):
    shop.sql(f"DELETE FROM {{bronze}} WHERE {lost}")
    shop.sql("DROP TABLE {silver}", suffix)
    for _ in range(2):
        shop.fails(ConfirmationNeeded, "was dropped, and Bronze has lost rows that it was built from")
    shop.run(mode="backfill", since="2000-01-01", select="bronze/t")
    shop.run()
    assert shop.load("id,v,op", "3,late,", hour=11) == {"stale": 1}
    assert shop.rows() == [(1, "a"), (2, "b")]


def test_nor_from_an_external_one(site):
    table = site.create("rows", id="bigint", v="text", at="timestamp")
    site.declare(bronze={"external": {"table": table, "ingest_timestamp": "at", "update_timestamp": "at"}})
    site.insert(table, (1, "a"), (2, "b"))
    site.run()
    site.sql("DELETE FROM {bronze} WHERE id = 2")
    site.sql("DROP TABLE {silver}")
    assert site.confirmed("Bronze has lost rows that it was built from").row_count == 1


def test_a_purge_leaves_all_that_a_dropped_table_needs(shop):
    shop.config["bronze"]["t"]["retention"] = 0
    assert shop.pipeline.purge()["bronze/t"].purged_rows == 1
    shop.sql("DROP TABLE {silver}")
    shop.run()
    assert shop.rows() == [(1, "a"), (2, "b")]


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


def test_rejects_that_are_removed_are_made_again(shop):
    shop.sql("DELETE FROM {silver}", "__rejects")
    assert "__rejects has 0 rows" in shop.run().warnings[0]
    assert shop.run().warnings == ()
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
    site.confirmed("Bronze has lost rows of it")
    site.fails(ConfirmationNeeded, f"{second.name} is the newest snapshot that counts", mode="rebuild")
    assert len(site.rows()) == 6
    site.run(mode="rebuild", confirm=True)
    assert len(site.rows()) == 10


def test_a_snapshot_is_not_skipped_back_to_one_that_bronze_has_lost(site):
    site.declare(files={"snapshot": True})
    site.load("id,v", "1,a")
    bad = site.deliver("id,v", "1,bad")
    site.run()
    site.sql("DELETE FROM {bronze} WHERE v = 'a'")
    site.silver["skip_snapshots"] = bad.name
    site.fails(ConfirmationNeeded, "is the newest snapshot that counts, and Bronze has lost rows of it")
    site.load("id,v", "1,b")
    assert site.rows() == [(1, "b")]


@pytest.mark.parametrize("remedy", ["backfill", "confirm"])
def test_rows_that_leave_bronze_before_they_are_merged_stop_the_merge(site, remedy):
    site.load("id,v", "1,a")
    site.deliver("id,v", "2,b")
    site.run(select="bronze/t")
    site.sql("TRUNCATE TABLE {bronze}")
    for _ in range(2):
        site.fails(ConfirmationNeeded, "1 row was deleted or purged from Bronze before", select="silver/t")
    if remedy == "backfill":
        site.run(mode="backfill", since="2000-01-01", select="bronze/t")
    assert site.run(select="silver/t", confirm=remedy == "confirm").warnings == ()
    assert counts(site.run(select="silver/t")) == {}
    assert site.rows() == ([(1, "a"), (2, "b")] if remedy == "backfill" else [(1, "a")])


def test_the_earlier_reading_of_a_file_goes_though_bronze_has_lost_it(site):
    site.declare({"id": "text", "v": "text"}, files={"encoding": "cp1252"}, history=True)
    site.deliver().write_bytes(b"id,v\n\xe8,a\n1,a\n")
    site.run()
    site.sql("DELETE FROM {bronze}")
    site.config["bronze"]["t"]["files"]["encoding"] = "cp1250"
    assert site.run(mode="backfill", since="2000-01-01").warnings == ()
    assert site.rows() == site.rows(table="silver/t__history") == [("1", "a"), ("č", "a")]


def test_unless_its_rows_cannot_be_told_from_those_of_a_file_that_is_gone(site):
    site.declare({"id": "text", "v": "text"}, files={"encoding": "cp1252"})
    site.deliver().write_bytes(b"id,v\n\xe8,a\n")
    gone = site.deliver("id,v", "1,a")
    site.run()
    gone.unlink()
    site.sql("DELETE FROM {bronze}")
    site.config["bronze"]["t"]["files"]["encoding"] = "cp1250"
    site.run(mode="backfill", since="2000-01-01", select="bronze/t")
    site.fails(ConfirmationNeeded, "2 rows of .* may come from the earlier reading", select="silver/t")


@pytest.mark.parametrize("edit", [{"deleted_when": {"column": "v", "values": "a"}}, {"key": ["v"]}], ids=str)
def test_no_rebuild_removes_most_of_a_table_unasked(site, edit):
    site.load("id,v", "1,a", "2,a", "3,a", "4,a", "5,b")
    site.silver.update(edit)
    assert site.confirmed("changed.* would delete [34] of the 5 rows").row_count < 3


@pytest.mark.parametrize("order_by", [[], ["day"]], ids=str)
def test_a_replay_after_a_purge_keeps_the_order_of_a_files_rows(site, order_by):
    site.declare({"id": "bigint", "v": "date", "day": "integer"}, order_by=order_by)
    site.load("id,v,day", "1,13/01/2026,1", "1,2026-02-02,1", "2,2026-02-02,1", "2,13/01/2026,1")
    site.sql("DELETE FROM {bronze}")
    site.silver["columns"]["v"] = {"type": "date", "format": "%d/%m/%Y"}
    site.confirmed("the way to read v changed")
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
    with pytest.raises(RunFailed, match="where the last run left 6"):
        while time.monotonic() < deadline:
            site.run()
            time.sleep(0.05)


@pytest.mark.engines("duckdb")
def test_an_edit_stops_at_the_rows_that_bronze_has_lost_until_it_has_them_again(site):
    site.load("id,v", "1,-")
    site.sql("DELETE FROM {bronze}")
    site.silver.update(null_values="-", changes=True)
    site.fails(ConfirmationNeeded, r"\(the way to read id, v changed\) cannot be applied to 1 row ")
    site.run(mode="backfill", since="2000-01-01", select="bronze/t")
    assert site.run().warnings == ()
    assert site.rows() == [(1, None)]


@pytest.mark.engines("duckdb", "snowflake")
def test_a_repeated_key_stops_the_table_until_a_rebuild_removes_it(site):
    site.load("id,v", "1,a", "2,b", "3,c")
    site.sql("UPDATE {silver} SET id = 1 WHERE id = 2")
    site.deliver("id,v", "1,a", hour=0)
    assert site.run().duplicate_keys == 1
    site.fails(DeclarationError, "several rows.*`mode: rebuild`")
    rebuilt = site.run(mode="rebuild")
    assert (rebuilt.duplicate_keys, rebuilt.warnings, site.rows()) == (0, (), [(1, "a"), (2, "b"), (3, "c")])


def test_an_earlier_row_of_a_file_does_not_take_the_place_of_a_deleted_one(site):
    site.load("id,v", "1,old", "1,new", "2,a")
    site.sql("DELETE FROM {bronze} WHERE v = 'new'")
    site.silver["changes"] = True  # which merges all of Bronze again
    site.fails(ConfirmationNeeded, "has only a part of.*A backfill loads again")
    site.run(mode="backfill", since="2000-01-01")
    assert (site.run().affected_rows, site.rows()) == (0, [(1, "new"), (2, "a")])
