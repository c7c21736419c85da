"""Dagster's own services, running: the UI in a browser, and the daemon."""

import re
import shutil
import socket
from contextlib import closing

import dagster as dg
import pytest
from playwright.sync_api import expect, sync_playwright

from incremental_assets.wiring.sensor import CONNECTION_TAG
from tests.dagster_wiring.deployment import DAGSTER, Deployment, Shop, add_table, asset, home, service, values
from tests.servers import missing
from tests.servers.postgres import free_port

pytestmark = pytest.mark.engines("duckdb")

DEFINITIONS = ["-m", "incremental_assets.definitions"]
PATIENCE_MS = 90_000
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
]


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or missing("Chromium: apt-get install chromium")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium, args=OFFLINE)) as browser,
    ):
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(PATIENCE_MS)
        yield page


@pytest.fixture
def instance(site):
    """The storage of the services, made here so that they do not race to create it."""
    with dg.DagsterInstance.from_config(str(home(site.folder))) as instance:
        yield instance


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def finished(instance):
    return [run for run in instance.get_runs() if run.is_finished]


@pytest.mark.exhaustive
def test_materializing_in_the_ui_shows_the_counts_on_the_asset_page(site, instance, page):
    site.config["samples"] = True
    site.declare(files={"settle": "1d"})  # so that the sensor leaves the file to the button
    site.load("id,v", "1,a", "2,b", "3,c")
    site.deliver("id,v", "1,<b>*new*|</b>", "2,b", "3,c", "4,d", "5,e", "6,f", "x,g")
    port = free_port()
    with service([DAGSTER, "dev", *DEFINITIONS, "-h", "127.0.0.1", "-p", str(port)], site.folder) as wait_for:
        wait_for(lambda: listens(port), "the UI")
        page.goto(f"http://127.0.0.1:{port}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        (run,) = wait_for(lambda: finished(instance), "the run")
        assert run.is_success

        def shown(key):
            row = page.get_by_role("row").filter(has=page.get_by_role("cell", name=key, exact=True))
            return expect(row.locator("> td").last)

        page.goto(f"http://127.0.0.1:{port}/assets/silver/t")
        counts = {"rows_read": 7, "inserted_rows": 3, "updated_rows": 1, "unchanged_rows": 2, "rejected_rows": 1}
        for key, count in counts.items():
            shown(key).to_have_text(str(count), timeout=PATIENCE_MS)
        shown("sample_changes").to_contain_text("v: a → <b>*new*|</b>", timeout=PATIENCE_MS)


@pytest.mark.engines("postgres")
@pytest.mark.exhaustive
def test_an_operator_retries_a_refused_file_and_checks_the_open_rejects(site, instance, page):
    site.declare(files={"settle": "1d"})
    add_table(site, "u")
    site.run()
    site.deliver("id,v", "1,a", "2,b", "x,c")
    bad = site.deliver("id,renamed", "3,d")
    port = free_port()
    with service([DAGSTER, "dev", *DEFINITIONS, "-h", "127.0.0.1", "-p", str(port)], site.folder) as wait_for:

        def run_number(number):
            wait_for(lambda: len(finished(instance)) >= number, "the run")
            return finished(instance)[-number]  # the newest is first

        wait_for(lambda: listens(port), "the UI")
        page.goto(f"http://127.0.0.1:{port}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        failed = run_number(1)
        assert failed.is_failure

        bad.write_text("id,v\n3,d\n")
        page.goto(f"http://127.0.0.1:{port}/runs/{failed.run_id}")
        page.get_by_role("button", name=re.compile("^Re-execute")).locator("xpath=following::button[1]").click()
        page.get_by_text("From asset failure").click()
        retry = run_number(2)
        assert (retry.is_success, retry.asset_selection) == (True, {asset("bronze/t"), asset("silver/t")})
        assert site.rows("id") == [(1,), (2,), (3,)]

        page.goto(f"http://127.0.0.1:{port}/assets/silver/t?view=checks&checkDetail=open_rejects")
        page.get_by_role("button", name="Execute", exact=False).filter(has_not_text="all").first.click()
        assert run_number(3).is_success
        page.reload()
        expect(page.get_by_text("Open rejects: 1").first).to_contain_text("not a valid bigint", timeout=PATIENCE_MS)


@pytest.mark.exhaustive
def test_a_running_daemon_clears_the_alarm_of_a_file_that_is_taken_away(site, instance):
    site.declare(files={"settle": "1s"})
    site.config["bronze"]["t"]["poll_interval"] = "1s"
    site.load("id,v", "1,a")
    bad = site.deliver("id,renamed", "2,b")
    with service([f"{DAGSTER}-daemon", "run", *DEFINITIONS], site.folder) as wait_for:
        assert wait_for(lambda: finished(instance), "the run")[0].is_failure
        bad.unlink()
        wait_for(lambda: any(run.is_success for run in finished(instance)), "another run")
    assert site.state("bronze/t").status == "IDLE"


@pytest.mark.engines("postgres")
@pytest.mark.exhaustive
def test_a_daemon_spreads_three_connections_and_shows_an_outage_until_it_ends(site, instance, servers):
    dagster = Deployment(site, instance)
    server = servers("postgres")
    with (
        Shop.of(site, server, "a", "b", name="erp", poll_interval="2s") as erp,
        Shop.of(site, server, "c", name="crm", poll_interval="2s") as crm,
        Shop.of(site, server, "d", name="shop", log=True, poll_interval="2s") as shop,
    ):
        pipeline = site.pipeline
        dagster.freeze()
        assert dagster.execute().success
        erp.line.state = "hung"

        def runs_of(connection):
            return instance.get_runs(dg.RunsFilter(tags={CONNECTION_TAG: connection}))

        with service([f"{DAGSTER}-daemon", "run", *DEFINITIONS], site.folder) as wait_for:
            wait_for(lambda: erp.line.calls > 1, "the run that hangs")
            crm.change("INSERT INTO c VALUES (2, 'b')")
            shop.change("INSERT INTO d VALUES (2, 'b')")
            wait_for(lambda: len(pipeline.read("silver/c")) == len(pipeline.read("silver/d")) == 2, "the other runs")
            (hung,) = runs_of("erp")
            assert not hung.is_finished

            erp.line.state = "down"
            wait_for(lambda: runs_of("erp")[0].is_failure, "the failure")
            later = len(runs_of("crm")) + 2
            wait_for(lambda: len(runs_of("crm")) >= later, "later runs of other tables")
            failed = {"no_warnings": "ERROR", "colour": "red"}
            red = {f"{layer}/{name}": failed for layer in ("bronze", "silver") for name in "ab"}
            wait_for(lambda: dagster.shown() == red, "the outage to show")
            assert len(runs_of("erp")) == 1

            erp.line.state = "up"
            wait_for(lambda: dagster.shown() == {}, "its end")


@pytest.mark.needs("postgres")
@pytest.mark.exhaustive
def test_a_daemon_keeps_a_difference_and_a_failure_on_show_through_a_poll_and_a_cancelled_retry(
    site, instance, servers
):
    dagster = Deployment(site, instance)
    settings = {"cursor": "id", "reconcile": {"repair": False}, "poll_interval": "2s"}
    with Shop.of(site, servers("postgres"), "a", "b", **settings) as shop:
        dagster.freeze()
        dagster.execute()
        shop.change("DELETE FROM a; DROP TABLE b")
        dagster.execute("reconcile")
        dagster.cancel_before_it_starts("bronze/a", "bronze/b", "silver/b")
        failed = {"no_warnings": "ERROR", "colour": "red"}
        wanted = {"bronze/a": {"matches_source": "WARN"}, "bronze/b": failed, "silver/b": failed}
        assert dagster.shown() != wanted
        before = len(finished(instance))
        with service([f"{DAGSTER}-daemon", "run", *DEFINITIONS], site.folder) as wait_for:
            wait_for(lambda: len(finished(instance)) >= before + 2, "two polls")
            wait_for(lambda: dagster.shown() == wanted, "the standing to show")


def test_a_running_daemon_picks_up_a_dropped_file(site, instance):
    site.declare(files={"settle": "1s"})
    site.config["bronze"]["t"]["poll_interval"] = "1s"
    site.load("id,v", "1,a")
    with service([f"{DAGSTER}-daemon", "run", *DEFINITIONS], site.folder) as wait_for:
        wait_for(lambda: "no new file among 1" in (site.folder / "service.log").read_text(), "a quiet tick")
        assert not instance.get_runs()
        site.deliver("id,v", "1,b", "2,c")
        (run,) = wait_for(lambda: finished(instance), "the run")
    assert (run.is_success, run.tags["dagster/sensor_name"]) == (True, "incremental_sensor")
    merged = values(instance.get_latest_materialization_event(asset("silver/t")).asset_materialization.metadata)
    assert (merged["inserted_rows"], merged["updated_rows"]) == (1, 1)
    assert site.rows() == [(1, "b"), (2, "c")]
