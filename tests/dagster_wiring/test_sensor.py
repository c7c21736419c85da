"""What the sensor asks for, and why it does not."""

import os
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from incremental_assets.sensing import pace
from tests.dagster_wiring.deployment import add_table, asset, database, external, values
from tests.site import intercepted, table_key

pytestmark = [pytest.mark.engines("duckdb"), pytest.mark.usefixtures("clock")]

BOTH = ("bronze/t", "silver/t")
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def statements_of(act):
    sent = []

    def record(db, sql, send):
        sent.append(sql)
        return send()

    with intercepted(record):
        act()
    return sent


def test_a_new_file_starts_bronze_and_silver_once(site, dagster):
    assert dagster.defs.sensors[0].default_status == dg.DefaultSensorStatus.RUNNING
    assert dagster.skipped() == "bronze/t: no new file among 0; Silver is up to date."
    site.deliver("id,v", "1,a")
    run = dagster.launch(dagster.requested(*BOTH))
    assert (run.materialized["silver/t"]["inserted_rows"], len(run.checks)) == (1, 7)
    assert dagster.skipped() == "bronze/t: no new file among 1; Silver is up to date."
    assert not any("loaded_files" in sql for sql in statements_of(dagster.skipped))

    dagster.cursor = "lost"
    assert "no new file among 1" in dagster.skipped()


def test_touching_and_deleting_a_file_reloads_nothing(site, dagster):
    first = site.deliver("id,v", "1,a")
    site.run()
    site.deliver("id,v", "2,b")
    os.utime(first, (1, 1))
    assert dagster.launch(dagster.requested(*BOTH)).materialized["bronze/t"]["loaded_files"] == 1
    first.unlink()
    dagster.skipped()


def test_a_file_that_keeps_changing_waits_whatever_its_modification_time(site, dagster, clock):
    site.declare(files={"settle": "1m"})
    growing = site.deliver("id,v")
    for number in range(3):
        with growing.open("a") as file:
            file.write(f"{number},a\n")
        os.utime(growing, (1, 1))
        clock.ahead += 120
        assert f"1 file still settling ({growing.name})" in dagster.skipped()
    clock.ahead += 61
    dagster.requested(*BOTH)


def test_a_run_leaves_the_files_that_had_not_settled(site, dagster, clock):
    site.deliver("id,v", "1,a")
    growing = site.deliver("id,v")

    def grow():
        growing.write_text("id,v\n2,hal")
        os.utime(growing, (1, 1))

    clock.while_asleep = grow
    request = dagster.requested(*BOTH)
    newcomer = site.deliver("id,v", "3,hal")
    os.utime(newcomer, (clock.time(), clock.time()))
    dagster.launch(request)
    assert site.rows() == [(1, "a")]


def test_a_bronze_that_is_ahead_starts_silver_whoever_loaded_it(site, dagster):
    site.deliver("id,v", "1,a")
    site.run(select="bronze/t")
    dagster.launch(dagster.requested("silver/t"))
    dagster.skipped()


def test_a_file_without_rows_does_not_keep_silver_behind(site, dagster):
    site.load("id,v", "1,a")
    site.load("id,v")
    assert "Silver is up to date" in dagster.skipped()


def test_an_edited_declaration_starts_silver(site, dagster):
    site.load("id,v,w", "1,a,b")
    site.silver["columns"]["w"] = "text"
    dagster.launch(dagster.requested("silver/t"))
    assert site.rows() == [(1, "a", "b")]
    dagster.skipped()


def test_failed_work_is_asked_for_again_with_back_off(site, dagster, clock):
    site.deliver("id,v", "1,a")
    site.sql("CREATE SCHEMA silver; CREATE TABLE {silver} (theirs INTEGER)")
    site.run(select="bronze/t")
    keys = set()
    for attempt, wait in enumerate([60, 120, 240], 1):
        request = dagster.requested("silver/t")
        keys.add(request.run_key)
        assert request.run_key.endswith(f"attempt-{attempt}")
        assert not dagster.launch(request).success
        clock.ahead += wait / 2
        assert f"silver/t is still due after attempt {attempt}" in dagster.skipped()
        clock.ahead += wait / 2
    site.sql("DROP TABLE {silver}")
    assert dagster.launch(dagster.requested("silver/t")).success
    assert len(keys) == 3
    assert pace.backoff_seconds(10_000) == 3600


def test_a_refused_file_holds_up_no_new_one_and_loads_once_the_declaration_fits(site, dagster):
    bad = site.deliver("id,renamed", "1,a")
    assert not dagster.launch(dagster.requested(*BOTH)).success
    assert bad.name in dagster.skipped()
    site.deliver("id,v", "2,b")
    assert dagster.launch(dagster.requested(*BOTH)).materialized["silver/t"]["inserted_rows"] == 1
    assert bad.name in dagster.skipped()
    site.silver["columns"]["v"] = {"type": "text", "source_column": ["v", "renamed"]}
    assert dagster.launch(dagster.requested(*BOTH)).success
    assert site.rows() == [(1, "a"), (2, "b")]


def test_only_the_tables_of_an_unfinished_run_wait_and_not_for_ever(site, dagster, monkeypatch):
    site.deliver("id,v", "1,a")
    (add_table(site, "u") / "a.csv").write_text("id\n1\n")
    killed = dg.DagsterRun("any", status=dg.DagsterRunStatus.STARTED, asset_selection={asset("silver/t")})
    dagster.instance.add_run(killed)
    dagster.launch(dagster.requested("bronze/u", "silver/u"))
    assert "bronze/t: a run is under way" in dagster.skipped()
    monkeypatch.setattr("incremental_assets.wiring.requests.PRESUMED_DEAD", timedelta(seconds=-1))
    dagster.requested(*BOTH)


def test_a_locked_file_skips_the_tick(site, dagster):
    site.deliver("id,v", "1,a")
    with site.session() as session:
        session.db.now()
        assert f"is held by {session.owner}." in dagster.skipped()
    dagster.requested(*BOTH)


@pytest.mark.engines("postgres")
def test_a_run_outside_dagster_is_waited_for_while_it_lives(site, dagster):
    site.run()
    site.deliver("id,v", "1,a")
    with site.session() as session:
        table = session.table(table_key("bronze/t"))
        assert session.db.locks.acquire(table.label, session.store.locks)
        session.store.update(table, {"status": "RUNNING", "owner": "a script"})
        assert "a run is under way (a script)" in dagster.skipped()
        session.db.locks.release(table.label)
    dagster.requested(*BOTH)


def test_a_broken_table_does_not_hide_the_others(site, dagster):
    site.deliver("id,v", "1,a")
    broken = {"absent": {"external": {"table": "landed.absent"}}, "unlisted": {"files": {"path": "pipeline.yaml"}}}
    site.config["bronze"] = broken | site.config["bronze"]
    run = dagster.launch(dagster.requested(*BOTH, "bronze/unlisted"))
    assert list(run.materialized) == list(BOTH)
    reason = dagster.skipped()
    assert "bronze/absent cannot be checked" in reason
    assert "bronze/unlisted cannot be checked" in reason


def test_each_table_is_looked_at_on_its_own_interval(site, dagster, clock):
    add_table(site, "u")
    site.config["bronze"]["t"]["poll_interval"] = "10m"
    assert dagster.defs.sensors[0].minimum_interval_seconds == 30
    dagster.skipped()
    site.deliver("id,v", "1,a")
    assert "bronze/t: next look in" in dagster.skipped()
    clock.ahead += 600
    dagster.requested(*BOTH)


def test_a_late_row_in_an_external_bronze_wakes_silver(site, dagster):
    table = external(site)
    site.insert(table, (1, "a", NOON, NOON))
    tick = dagster.tick()
    assert values(tick.asset_events[0].metadata)["watermark"] == NOON.timestamp()
    dagster.launch(tick.run_requests[0])
    quiet = dagster.tick()
    assert (quiet.asset_events, quiet.skip_message) == ([], "bronze/t: unchanged, at 1 row; Silver is up to date.")

    early = NOON - timedelta(days=1)
    site.insert(table, (2, "late", early, early))
    assert dagster.launch(dagster.requested("silver/t")).materialized["silver/t"]["recovered_rows"] == 1


def test_a_database_is_polled_and_a_quiet_poll_wakes_no_silver(site, dagster, clock):
    site.insert(database(site), (1, "a", NOON))
    dagster.launch(dagster.requested("bronze/t"))
    dagster.launch(dagster.requested("silver/t"))
    assert "next poll in" in dagster.skipped()
    assert statements_of(dagster.skipped) == []
    clock.ahead += 300
    assert dagster.launch(dagster.requested("bronze/t")).materialized["bronze/t"]["status"] == "NO_NEW_DATA"
    assert "Silver is up to date" in dagster.skipped()


def test_a_failing_poll_is_backed_off(site, dagster, clock):
    site.declare(bronze={"database": {"table": "absent", "key": "id", "cursor": "at"}, "poll_interval": "10s"})
    assert not dagster.launch(dagster.requested("bronze/t")).success
    clock.ahead += 20
    assert "still due after attempt 1" in dagster.skipped()
    clock.ahead += 40
    dagster.requested("bronze/t")


def test_a_database_with_a_schedule_is_not_polled(site, dagster):
    database(site)
    site.config["bronze"]["t"]["schedule"] = "@daily"
    assert "extracted on its schedule" in dagster.skipped()


@pytest.mark.engines("snowflake")
def test_a_quiet_tick_on_snowflake_reads_only_metadata_and_cached_results(site, dagster, clock):
    site.insert(external(site), (1, "a", NOON, NOON))
    folder = add_table(site, "u")
    site.run()
    dagster.skipped()
    assert statements_of(dagster.skipped) == []

    rounds = []
    for _ in range(2):
        clock.ahead += 300
        rounds.append(statements_of(dagster.skipped))
    assert rounds[0] == rounds[1]  # the result cache needs the very same text
    with site.session() as session:
        assert not any(session.db.dialect.clock in sql for sql in rounds[0])
    cheap = ("FORMAT_VERSION", "JOB_STATE", "WHERE 1 = 0", "SYSTEM$LAST_CHANGE_COMMIT_TIME")
    assert rounds[0]
    assert [sql for sql in rounds[0] if not any(part in sql for part in cheap)] == []

    (folder / "a.csv").write_text("id\n1\n")
    dagster.requested("bronze/u", "silver/u")


def test_a_quiet_look_at_a_folder_moves_synced_until_and_a_refused_file_holds_it(site, dagster):
    def synced():
        return list(site.pipeline.status()["synced_until"])

    site.load("id,v", "1,a")
    loaded = synced()
    dagster.skipped()
    looked = synced()
    assert looked[0] == looked[1] > loaded[1]
    site.deliver("id,renamed", "2,b")
    dagster.launch(dagster.requested(*BOTH))
    dagster.skipped()
    assert synced() == looked


def test_thousands_of_pending_files_leave_a_small_cursor_and_settle_while_more_arrive(site, dagster, clock):
    site.declare(files={"settle": "1m"})
    for number in range(2000):
        (site.landing / f"{number}.csv").write_text("id,v\n")
    for _ in range(3):
        assert "still settling" in dagster.skipped()
        assert len(dagster.cursor) < 1000
        clock.ahead += 21
        for _ in range(40):
            site.deliver("id,v")
    dagster.requested(*BOTH)
    assert len(dagster.cursor) < 1000


def test_an_old_file_that_changes_among_many_is_not_taken_for_settled(site, dagster, clock):
    site.declare(files={"settle": "1m"})
    first, *_ = [site.deliver("id,v") for _ in range(30)]
    dagster.skipped()
    first.write_text("id,v\n1,hal")
    os.utime(first, (1, 1))
    clock.ahead += 61
    dagster.launch(dagster.requested(*BOTH))
    assert site.rows(table="bronze/t") == []


def test_the_back_off_counts_from_the_end_of_a_long_run(site, dagster, clock):
    site.deliver("id,renamed", "1,a")
    request = dagster.requested(*BOTH)
    run = dagster.instance.add_run(dg.DagsterRun("incremental_load", status=dg.DagsterRunStatus.STARTED))
    clock.ahead += 300
    assert "a run is under way" in dagster.skipped()
    dagster.launch(request)
    dagster.instance.report_run_failed(run)
    assert "still due after attempt 1" in dagster.skipped()
