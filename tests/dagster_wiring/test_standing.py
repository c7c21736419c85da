"""An asset's colour and checks say how its table stands, whatever the last run happened to do."""

import os
import threading
from functools import partial

import dagster as dg
import pytest
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run

from incremental_assets import DeclarationError, build_definitions
from incremental_assets.sensing import tick
from tests.dagster_wiring.deployment import add_table, asset, database, external, values
from tests.dagster_wiring.test_sensor import BOTH, NOON
from tests.site import intercepted

pytestmark = [pytest.mark.engines("duckdb"), pytest.mark.usefixtures("clock")]
ERROR = dg.AssetCheckSeverity.ERROR


def to_retry(dagster, run):
    """Return the assets that "From asset failure" selects."""
    stored = dagster.instance.get_run_by_id(run.run_id)
    plan = dagster.instance.get_execution_plan_snapshot(stored.execution_plan_snapshot_id)
    return {key.to_user_string() for key in dagster.instance.run_domain.get_keys_to_reexecute(run.run_id, plan)[0]}


def test_a_reject_shows_until_it_is_closed(site, dagster):
    site.config["samples"] = True
    site.deliver("id,v", "1,a", "x,b", "y,c", "4,d,extra")
    failed = dagster.execute()
    assert "silver/t: 2 of 3 rows were rejected, which is past max_reject_ratio" in failed.error
    assert "line 5: " in failed.failing["bronze/t:readable_files"]
    quiet = dagster.execute()
    assert (quiet.success, set(quiet.failing)) == (True, {"bronze/t:open_rejects", "silver/t:open_rejects"})
    assert "id: x — not a valid bigint" in values(quiet.checks["silver/t:open_rejects"].metadata)["sample_open_rejects"]
    assert dagster.execute(mode="replay_rejects").success
    assert dagster.execute(mode="dismiss_rejects").failing == {}


def test_retrying_from_asset_failure_takes_exactly_what_did_not_finish(site, dagster):
    (add_table(site, "warned") / "a.csv").write_text("id\n1\n2\nx\n3,extra\n")
    (add_table(site, "broken", key=["typo"], columns={}) / "a.csv").write_text("typo\n1\n")
    site.config["silver"]["broken"]["order_by"] = "absent"
    site.config["silver"]["fine"] = {"source": "broken", "key": "typo"}
    site.deliver("id,v", "1,a")
    site.deliver("id,renamed", "2,b")
    run = dagster.execute()
    assert to_retry(dagster, run) == {"bronze/t", "silver/t", "silver/broken"}
    assert "The last run failed: There is no column absent" in run.failing["silver/broken:no_warnings"]


def test_runs_that_load_nothing_keep_the_alarms(site, dagster):
    site.deliver("id,v", "1,a", "x,b", "y,c")
    bad = site.deliver("id,renamed", "2,b")
    real = dagster.execute()
    bad.unlink()
    before = dagster.statuses()
    preview = dagster.execute("preview")
    assert (preview.success, preview.materialized) == (True, {})
    assert dagster.statuses() == before
    mistaken = dagster.execute(mode="backfill")
    assert mistaken.failing.keys() >= real.failing.keys() >= {"bronze/t:readable_files", "silver/t:rejected_rows"}
    assert mistaken.checks["silver/t:rejected_rows"].severity == ERROR
    alone = dagster.check("silver/t", "open_rejects")
    assert (alone.success, alone.failing["silver/t:open_rejects"][:15]) == (True, "Open rejects: 2")


def test_a_check_alone_looks_at_every_row(site, dagster):
    site.declare(history=True, rules={"short": {"check": "LENGTH(v) < 3", "on_fail": "warn"}})
    site.load("id,v", "1,a", "2,b")
    names = "unique_keys", "valid_history", "short"
    assert dagster.check("silver/t", *names).failing == {}
    site.sql(
        "INSERT INTO {silver} BY NAME SELECT * EXCLUDE (audit__row_hash) REPLACE ('long' AS v) FROM {silver} "
        "WHERE id = 2"
    )
    run = dagster.check("silver/t", *names)
    assert (run.success, len(run.failing)) == (False, 3)
    mistaken = dagster.execute(mode="backfill")  # which loads nothing, and so reports what the warehouse remembers
    assert mistaken.failing.keys() == run.failing.keys()
    assert dagster.execute().failing.keys() >= {"silver/t:valid_history", "silver/t:short", "silver/t:no_warnings"}
    assert dagster.execute(mode="rebuild").failing == {}


def test_a_mistake_in_the_launchpad_leaves_healthy_tables_green(site, dagster):
    (add_table(site, "u") / "a.csv").write_text("id\n1\n")
    site.deliver("id,v", "1,a")
    first = dagster.execute()
    site.deliver("id,renamed", "2,b")
    run = dagster.execute(mode="backfill")
    assert (run.success, run.failing, len(run.checks)) == (False, {}, 14)
    assert run.versions == first.versions
    assert run.materialized["silver/u"]["status"] == "NOT_RUN"
    assert "inserted_rows" not in run.materialized["silver/u"]


def test_a_preview_that_fails_leaves_every_status_as_it_was(site, dagster):
    (add_table(site, "u") / "a.csv").write_text("id\n1\n")
    site.deliver("id,v", "1,a")
    dagster.execute()
    assets, checks = dagster.statuses()
    assert (len(assets), len(checks)) == (4, 14)
    bad = site.deliver("id,renamed", "2,b")
    run = dagster.execute("preview")
    assert not run.success
    assert bad.name in run.error
    assert dagster.statuses() == (assets, checks)


def test_a_preview_touches_no_asset(site, dagster):
    site.deliver("id,v", "1,a")
    run = dagster.execute("preview")
    assert (run.success, run.materialized, run.observed, run.checks) == (True, {}, {}, {})
    assert "bronze/t would give: 1 row from 1 file" in run.log
    assert "rows loaded" not in run.log
    assert "needs a range" in dagster.execute("preview", mode="backfill").error
    assert dagster.instance.get_asset_keys() == []


def test_the_alarm_clears_once_a_refused_file_is_removed(site, dagster):
    site.load("id,v", "1,a")
    bad = site.deliver("id,renamed", "2,b")
    assert not dagster.launch(dagster.requested(*BOTH)).success
    bad.unlink()
    run = dagster.launch(dagster.requested(*BOTH))
    assert (run.success, run.failing) == (True, {})
    dagster.skipped()


def test_a_file_that_is_not_loaded_warns_on_both_assets(site, dagster):
    (site.landing / "staf.xyz").write_text("id")
    for run in dagster.execute(), dagster.execute(select=["silver/t"]):
        assert "staf" in run.failing["silver/t:no_warnings"]
    assert "staf" in dagster.check("bronze/t", "no_warnings").failing["bronze/t:no_warnings"]


def test_the_sensor_brings_a_warning_about_the_folder_and_ends_it(site, dagster):
    (site.landing / "staf.xyz").write_text("id")
    assert "silver/t:no_warnings" in dagster.launch(dagster.requested(*BOTH)).failing
    dagster.skipped()
    (site.landing / "staf.xyz").unlink()
    assert dagster.launch(dagster.requested(*BOTH)).failing == {}
    dagster.skipped()


def test_the_sensor_restores_the_tables_that_a_run_could_not_reach(site, dagster):
    site.config["lock_timeout"] = 0
    site.load("id,v", "1,a", "2,b", "x,c")
    with site.session() as session:
        session.db.now()
        assert dagster.execute().checks == {}
    assert list(dagster.launch(dagster.requested(*BOTH)).failing) == ["silver/t:open_rejects"]
    dagster.skipped()


def test_materializing_keeps_the_verdict_of_the_last_comparison(site, dagster):
    table = database(site, reconcile={"repair": False})
    site.run()
    site.insert(table, (1, "a", None))
    assert "missing: 1" in dagster.execute("reconcile").failing["bronze/t:matches_source"]
    for _ in range(2):
        run = dagster.run(dagster.defs.resolve_implicit_global_asset_job_def())
        assert run.failing["bronze/t:matches_source"].startswith(
            "The last comparison left keys unrepaired (missing: 1)"
        )


def test_two_checks_that_dagster_would_confuse_are_named(site):
    site.declare(rules={"items_positive": "id > 0"})
    site.config["silver"]["t_items"] = site.silver | {"rules": {"positive": "id > 0"}}
    with pytest.raises(DeclarationError, match="the check positive of silver/t_items from the check items_positive"):
        build_definitions(site.pipeline)


def test_a_rule_is_a_check(site, dagster):
    site.declare(rules={"not_b": "v <> 'b'", "not_c": {"check": "v <> 'c'", "on_fail": "fail"}})
    site.load("id,v", "1,a", "2,b")
    assert set(dagster.execute().failing) == {"silver/t:not_b", "silver/t:open_rejects"}
    bad = site.deliver("id,v", "3,c")
    run = dagster.execute()
    assert f"silver/t: 1 row fails the rule not_c: see {bad.name}, row 1." in run.error
    assert (run.checks["silver/t:not_c"].passed, run.checks["silver/t:not_c"].severity) == (False, ERROR)


def test_reexecuting_a_sensors_run_takes_a_file_that_was_just_mended(site, dagster, clock):
    bad = site.deliver("id,renamed", "1,a")
    request = dagster.requested(*BOTH)
    first = dagster.launch(request)
    bad.write_text("id,v\n1,a\n")
    os.utime(bad, (clock.time(), clock.time()))
    job = dagster.defs.resolve_job_def("incremental_load")
    again = dagster.instance.create_run_for_job(
        job, tags=request.tags, parent_run_id=first.run_id, root_run_id=first.run_id
    )
    assert execute_run(InMemoryJob(job), again, dagster.instance).success
    assert site.rows() == [(1, "a")]


def test_run_keys_do_not_repeat_when_the_cursor_is_reset(site, dagster):
    site.deliver("id,v", "1,a")
    first = dagster.requested(*BOTH).run_key
    dagster.cursor = None
    assert dagster.requested(*BOTH).run_key != first


@pytest.mark.engines("duckdb", "postgres")
def test_a_look_that_takes_too_long_is_left_to_a_run(site, dagster, clock, monkeypatch):
    site.insert(external(site), (1, "a", NOON, NOON))
    (add_table(site, "u") / "a.csv").write_text("id\n1\n")
    monkeypatch.setattr(tick, "LONGEST_POLL", 2)
    endless = {"duckdb": "SUM(hash(i)) FROM range(1000000000000000) t(i)", "postgres": "1 FROM pg_sleep(3600)"}
    stalls = []

    def hook(engine, sql, send):
        if sql.startswith("SELECT COUNT(*), SUM(") and threading.current_thread() is not threading.main_thread():
            stalls.append(sql)
            engine.rows(f"SELECT {endless[engine.name]}")
        return send()

    with intercepted(hook):
        assert dagster.launch(dagster.requested("silver/t", "bronze/u", "silver/u")).success
        assert "a look takes too long" in dagster.skipped()
        clock.ahead += 300
        dagster.requested("silver/t")
    assert (len(stalls), site.rows()) == (1, [(1, "a")])


def test_the_sensor_asks_for_a_purge_that_is_due_and_the_load_job_does_it(site, dagster, clock):
    site.load("id,v", "1,a", "1,b")
    site.config["bronze"]["t"]["retention"] = 0
    assert not dagster.defs.schedules
    run = dagster.launch(dagster.requested("bronze/t", "silver/t"))
    assert (run.success, run.failing) == (True, {})
    assert (run.observed["bronze/t"]["purged_rows"], run.materialized["bronze/t"]["status"]) == (1, "NO_NEW_DATA")
    assert "no new file" in dagster.skipped()
    clock.ahead += 86400
    dagster.requested("bronze/t", "silver/t")


def test_the_job_retention_purges_at_once(site, dagster):
    site.load("id,v", "1,a", "1,b")
    site.config["bronze"]["t"]["retention"] = 0
    assert "would give: 1 row purged" in dagster.execute("retention", dry_run=True).log
    run = dagster.execute("retention")
    assert (run.observed["bronze/t"]["purged_rows"], run.materialized) == (1, {})
    assert dagster.instance.get_asset_keys() == [asset("bronze/t")]


@pytest.mark.parametrize("source", ["files", "external"])
def test_a_source_that_cannot_be_polled_turns_its_tables_red_until_it_is_back(site, dagster, clock, source):
    if source == "files":
        site.deliver("id,v", "1,a")
        take_away = partial(site.landing.rename, site.folder / "away")
        put_back = partial((site.folder / "away").rename, site.landing)
    else:
        site.insert(external(site), (1, "a", NOON, NOON))
        take_away = partial(site.change, "ALTER TABLE landed.feed RENAME TO away")
        put_back = partial(site.change, "ALTER TABLE landed.away RENAME TO feed")
    dagster.execute()
    take_away()
    assert not dagster.launch(dagster.tick().run_requests[0]).success
    assert "cannot be checked" in dagster.skipped()
    assert dagster.shown()["silver/t"] == {"no_warnings": "ERROR", "colour": "red"}
    put_back()
    for _ in range(2):
        clock.ahead += 60
        for request in dagster.tick().run_requests:
            assert dagster.launch(request).success
    assert dagster.shown() == {}


def test_a_delivery_that_waits_holds_synced_until(site, dagster):
    site.declare(files={"snapshot": "folder", "captured_at": "%Y%m%d/*"})
    for day in "20260101", "20260102":
        (site.landing / day).mkdir()
        (site.landing / day / "a.csv").write_text(f"id,v\n1,{day}\n")
    (site.landing / "20260101/_SUCCESS").touch()
    arrived = pytest.approx((site.landing / "20260102/a.csv").stat().st_ctime, abs=1e-3, rel=0)
    for _ in range(2):
        assert dagster.execute().materialized["silver/t"]["synced_until"] == arrived
        dagster.skipped()
    assert site.rows() == [(1, "20260101")]
