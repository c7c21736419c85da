"""With a database for a source, an asset's colour and checks still say how its table stands, whatever comes next."""

import time
from datetime import timedelta

import dagster as dg
import pytest

from incremental_assets.sensing import poller
from incremental_assets.state import protocol, session
from incremental_assets.wiring.sensor import CONNECTION_TAG
from tests.dagster_wiring.deployment import Shop, add_table, asset
from tests.dagster_wiring.test_standing import to_retry
from tests.site import intercepted

pytestmark = [pytest.mark.engines("duckdb"), pytest.mark.needs("postgres"), pytest.mark.usefixtures("clock")]

FAILED = {"no_warnings": "ERROR", "colour": "red"}
ALL = ("bronze/a", "bronze/b", "silver/a", "silver/b")


@pytest.fixture
def shop(site, servers, dagster, monkeypatch):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0,))
    monkeypatch.setattr(session, "OUTAGE_SECONDS", 0)
    with Shop.of(site, servers("postgres"), "a", "b") as shop:
        assert dagster.execute().success
        assert dagster.shown() == {}
        yield shop


def test_a_difference_shows_through_later_loads_until_it_is_repaired(site, dagster, shop, clock):
    site.config["replicate"]["shop"] |= {"cursor": "id", "reconcile": {"repair": False}, "max_delete_ratio": 1}
    dagster.execute()
    shop.change("DELETE FROM a")
    assert dagster.execute("reconcile").success
    differs = {"bronze/a": {"matches_source": "WARN"}}
    assert dagster.shown() == differs
    poll = dagster.launch(dagster.requested("bronze/a", "bronze/b"))
    assert "(gone: 1)" in poll.failing["bronze/a:matches_source"]
    assert dagster.shown() == differs
    assert dagster.tick().asset_events == []
    assert dagster.latest("silver/a")["synced_until"] < dagster.latest("silver/b")["synced_until"] - 0.01

    site.pipeline.reconcile(repair=True)  # outside Dagster
    clock.ahead += 300
    for request in dagster.tick().run_requests:
        dagster.launch(request)
    assert dagster.shown() == {}


def test_rows_that_are_kept_on_purpose_are_no_difference(site, dagster, shop):
    site.config["replicate"]["shop"] |= {"cursor": "id", "reconcile": {"deletes": False}}
    dagster.execute()
    shop.change("DELETE FROM a")
    run = dagster.execute("reconcile")
    assert run.success, run.error
    assert run.checks["bronze/a:matches_source"].metadata["vanished_keys"].value == 1
    assert dagster.shown() == {}


def test_an_outage_is_red_with_its_cause_and_no_run_hides_it(site, dagster, shop, clock):
    shop.line.state = "down"
    run = dagster.launch(dagster.requested("bronze/a", "bronze/b"))
    assert "shop cannot be reached" in run.failing["silver/b:no_warnings"]
    assert "shop cannot be reached" in dagster.latest("bronze/a")["error"]
    for _ in range(3):
        assert dagster.shown() == dict.fromkeys(ALL, FAILED)
        clock.ahead += 600
        assert "shop still cannot be reached" in dagster.skipped()
    assert dagster.latest("bronze/a")["lag_seconds"] >= 600
    assert dagster.latest("silver/a")["lag_seconds"] >= 600

    shop.line.state = "up"
    assert dagster.launch(dagster.requested("bronze/a", "bronze/b")).success
    assert dagster.shown() == {}
    assert "error" not in dagster.latest("bronze/a")


def test_a_source_that_hangs_does_not_hold_the_tick_and_a_run_tries_it_now_and_then(dagster, shop, clock, monkeypatch):
    monkeypatch.setattr(poller, "LONGEST_LOGIN", 0.1)
    monkeypatch.setattr("incremental_assets.sensing.deadline._GRACE", 0)
    shop.line.state = "down"
    dagster.launch(dagster.requested("bronze/a", "bronze/b"))
    shop.line.state = "hung"
    assert "shop still cannot be reached" in dagster.skipped()
    clock.ahead += 3600
    dagster.requested("bronze/a", "bronze/b")


def test_a_retry_that_is_terminated_before_it_starts_leaves_failed_tables_red(dagster, shop):
    shop.change("DROP TABLE a")
    assert not dagster.launch(dagster.requested("bronze/a", "bronze/b")).success
    failed = {"bronze/a": FAILED, "silver/a": FAILED}
    dagster.skipped()
    assert dagster.shown() == failed
    dagster.cancel_before_it_starts(*ALL)
    assert dagster.shown()["bronze/a"]["no_warnings"] == "SKIPPED"
    dagster.skipped()
    assert dagster.shown() == failed
    assert dagster.tick().asset_events == []


def test_an_interrupted_run_reports_the_tables_that_it_did_not_get_to(site, dagster, shop):
    shop.change("DROP TABLE a, b")
    dagster.execute()

    def hook(engine, sql, send):
        if engine.name == "postgres":
            raise KeyboardInterrupt("The run was interrupted.")
        return send()

    job = dagster.defs.resolve_implicit_global_asset_job_def()
    with intercepted(hook):
        run = dagster.run(job)
    assert dagster.shown() == dict.fromkeys(ALL, FAILED)
    assert "does not exist" in run.failing["bronze/a:no_warnings"]
    assert "does not exist" in run.failing["bronze/b:no_warnings"]


def test_a_silver_follows_the_failure_of_its_bronze_and_its_end_without_a_run(site, dagster, shop):
    shop.change("ALTER TABLE a RENAME TO gone")
    assert not dagster.execute(select=["bronze/a"]).success
    assert dagster.shown() == {"bronze/a": FAILED, "silver/a": FAILED}
    shop.change("ALTER TABLE gone RENAME TO a")
    assert list(dagster.execute(select=["bronze/a"]).materialized) == ["bronze/a"]
    assert dagster.shown() == {}


def test_a_retry_from_asset_failure_evaluates_every_check(site, dagster):
    site.silver["rules"] = {"broken": "absent > 0"}
    site.deliver("id,v", "1,a", "x,b", "y,c")
    failed = dagster.execute()
    assert to_retry(dagster, failed) == {"silver/t"}
    del site.silver["rules"]
    retry = dagster.launch(dg.RunRequest(asset_selection=[asset("silver/t")], asset_check_keys=[]))
    assert "past max_reject_ratio" in retry.error
    assert dagster.shown() == {"silver/t": {"rejected_rows": "ERROR", "open_rejects": "WARN", "colour": "red"}}


def test_a_quiet_poll_moves_silvers_synced_until_too(site, dagster, shop):
    before = dagster.latest("silver/a")["synced_until"]
    poll = dagster.launch(dagster.requested("bronze/a", "bronze/b"))
    assert dagster.latest("silver/a")["synced_until"] == poll.materialized["bronze/a"]["synced_until"] > before

    dagster.skipped()
    shop.change("INSERT INTO a VALUES (2, 'b')")
    dagster.execute(select=["bronze/a"])
    status = site.pipeline.status().set_index("asset")["synced_until"]
    assert status["silver/a"].timestamp() == poll.materialized["bronze/a"]["synced_until"]
    assert status["bronze/a"] > status["silver/a"]


@pytest.mark.parametrize("source", ["database", "files"])
def test_a_quiet_table_runs_often_enough_for_its_freshness(site, dagster, shop, clock, source):
    if source == "files":
        del site.config["replicate"]
        (add_table(site, "u", freshness="4m") / "a.csv").write_text("id\n1\n")
    else:
        site.config["silver"]["u"] = {"source": "a", "key": "id", "freshness": "4m"}
    dagster.execute()
    for request in dagster.tick().run_requests:
        dagster.launch(request)
    clock.ahead += 100
    dagster.skipped()
    clock.ahead += 61
    (request,) = dagster.tick().run_requests
    assert "silver/u" in dagster.launch(request).materialized
    assert dagster.shown() == {}


def test_a_silver_that_runs_while_its_source_is_behind_is_not_fresh(site, dagster, shop):
    site.config["replicate"]["shop"] |= {"freshness": "1h", "schedule": "@daily"}
    dagster.execute()
    with site.session() as opened:
        earlier = opened.db.dialect.literal(opened.db.now() - timedelta(hours=3))
        opened.db.execute(f"UPDATE incremental.job_state SET synced_until = {earlier} WHERE table_name LIKE '%.b'")
    run = dagster.execute(select=["silver/b"])
    assert run.success
    assert run.materialized["silver/b"]["lag_seconds"] > 3 * 3600
    dagster.skipped()
    overdue = {"synced_in_time": "ERROR", "colour": "red"}
    assert dagster.shown() == {"bronze/b": overdue, "silver/b": overdue}


def test_the_job_status_shows_the_worst_first(site, dagster, shop):
    shop.change("DROP TABLE b")
    dagster.execute()
    run = dagster.run(dagster.defs.resolve_job_def("status"))
    (page,) = (
        event.dagster_event.step_output_data.metadata["tables"].value
        for event in run.events
        if event.dagster_event_type == dg.DagsterEventType.STEP_OUTPUT
    )
    assert page.splitlines()[2].startswith("| bronze/b | FAILED |")
    assert 'bronze/b: postgres: relation "b" does not exist' in page
    assert "bronze/b  FAILED" in run.log
    assert (run.success, run.materialized, run.observed, run.checks) == (True, {}, {}, {})


def test_a_table_that_a_run_has_finished_does_not_wait_for_that_runs_others(dagster, shop, clock):
    run = dagster.execute(select=["bronze/b"])
    waiting = dagster.instance.get_run_by_id(run.run_id)
    dagster.instance.run_storage.delete_run(run.run_id)
    both = {asset("bronze/a"), asset("bronze/b")}
    dagster.instance.add_run(waiting._replace(status=dg.DagsterRunStatus.STARTED, asset_selection=both))
    dagster.requested("bronze/b")


@pytest.mark.engines("duckdb", "postgres")
def test_the_sensor_asks_for_a_run_for_each_connection_unless_they_would_share_a_file(site, dagster, servers, engine):
    with Shop.of(site, servers("postgres"), "a", "b"), Shop.of(site, servers("postgres"), "c", name="erp"):
        (add_table(site, "u") / "a.csv").write_text("id\n1\n")
        site.config["silver"]["both"] = {"source": ["a", "c"], "key": "id", "columns": {"id": "bigint"}}

        def runs():
            requests = dagster.tick().run_requests
            assert all(dagster.launch(request).success for request in requests)
            return {each.tags.get(CONNECTION_TAG): {key.path[1] for key in each.asset_selection} for each in requests}

        if engine == "duckdb":
            assert runs() == {None: {"a", "b", "c", "u"}}
        else:
            assert runs() == {"shop": {"a", "b"}, "erp": {"c"}, None: {"u"}}
            assert runs() == {"shop": {"a", "b"}, "erp": {"c"}, None: {"both"}}


def test_a_slow_look_leaves_its_connections_tables_to_runs_but_not_a_scheduled_one(site, dagster, shop, monkeypatch):
    site.config["replicate"]["shop"]["tables"]["b"]["schedule"] = "@daily"
    monkeypatch.setattr("incremental_assets.sensing.tick.LONGEST_POLL", 0.05)
    monkeypatch.setattr(poller.Poller, "poll", lambda *_, **__: time.sleep(0.3))
    dagster.requested("bronze/a", "silver/a", "silver/b")
