"""What a run reports: metadata, checks, failures and its log."""

import logging
import time
from datetime import UTC, datetime

import dagster as dg
import pytest

from incremental_assets.wiring import metadata
from tests.dagster_wiring.deployment import add_table, asset, external, values
from tests.site import OUTCOMES, intercepted

pytestmark = pytest.mark.engines("duckdb")

BOTH = {"status", "batch_id", "watermark", "rejected_rows", "synced_until", "lag_seconds", "duration_seconds"}
BOTH |= {"dagster/row_count", "dagster/table_name", "dagster/column_schema"}
WARN = dg.AssetCheckSeverity.WARN
ERROR = dg.AssetCheckSeverity.ERROR


def test_a_run_reports_its_counts_and_samples(site, dagster):
    site.config["samples"] = True
    site.load("id,v", "1,a", "2,b")
    site.deliver("id,v", "1,changed", "2,b", "3,c", "3,d", "x,e")
    run = dagster.execute()
    bronze = run.materialized["bronze/t"]
    silver = run.materialized["silver/t"]

    assert run.success
    assert bronze.keys() >= BOTH | {"window_from", "window_to"}
    assert (bronze["status"], bronze["loaded_files"], bronze["loaded_rows"]) == ("SUCCESS", 1, 5)
    assert silver.keys() >= BOTH | {"max_update_timestamp", "min_ingest_timestamp"}
    assert [silver[f"{outcome}_rows"] for outcome in OUTCOMES] == [1, 1, 0, 1, 1, 1, 0]
    assert (silver["rows_read"], silver["affected_rows"], silver["dagster/row_count"]) == (5, 2, 3)
    assert silver["watermark"] == site.state().watermark.timestamp()
    assert silver["dagster/table_name"] == "silver.t"
    assert silver["dagster/column_schema"].columns[0] == dg.TableColumn("id", "bigint")
    assert silver["dagster/column_lineage"].deps_by_column["v"] == [dg.TableColumnDep(asset("bronze/t"), "v")]
    assert "| v | 1 |" in silver["updates_per_column"]
    assert "| **updated** id: 1 | v: a → changed |" in silver["sample_changes"]
    assert "| id: x — not a valid bigint" in silver["sample_rejects"]


def test_a_quiet_run_materializes_zeros_under_the_same_data_version(site, dagster):
    site.deliver("id,v", "1,a")
    first = dagster.execute()
    quiet = dagster.execute()
    assert quiet.versions == first.versions
    assert quiet.materialized["bronze/t"].items() >= {"status": "NO_NEW_DATA", "loaded_rows": 0}.items()
    assert quiet.materialized["silver/t"].items() >= {"status": "NO_DATA_TO_MERGE", "affected_rows": 0}.items()
    assert len(quiet.checks) == 7
    assert all(check.passed for check in quiet.checks.values())

    site.deliver("id,v", "1,a")
    resent = dagster.execute()
    assert resent.versions["bronze/t"] != first.versions["bronze/t"]
    assert resent.versions["silver/t"] == first.versions["silver/t"]


def test_a_selection_runs_only_its_tables(site, dagster):
    site.deliver("id,v", "1,a")
    assert list(dagster.execute(select=["bronze/t"]).materialized) == ["bronze/t"]
    assert site.state().watermark is None
    assert dagster.execute(select=["silver/t"]).materialized["silver/t"]["inserted_rows"] == 1


def test_a_check_alone_loads_nothing_and_a_load_alone_brings_its_checks(site, dagster):
    site.deliver("id,v", "1,a")
    check = dg.AssetCheckKey(asset("silver/t"), "rejected_rows")
    alone = dagster.launch(dg.RunRequest(asset_selection=[], asset_check_keys=[check]))
    assert (alone.success, alone.materialized) == (True, {})
    assert list(alone.checks) == ["silver/t:rejected_rows"]
    assert site.state("bronze/t").watermark is None
    bare = dagster.launch(dg.RunRequest(asset_selection=[asset("bronze/t"), asset("silver/t")], asset_check_keys=[]))
    assert (bare.success, len(bare.materialized), len(bare.checks)) == (True, 2, 7)


def test_private_data_shows_nowhere(site, dagster):
    site.deliver("id,v", "1,private-a", "2,private-b", "private-c,d")
    for run in dagster.execute("preview"), dagster.execute():
        assert run.success
        assert "private-" not in str(run.events)
    assert "| id: " in run.materialized["silver/t"]["reject_reasons"]
    assert "row 3 | id — not a valid bigint" in run.materialized["silver/t"]["sample_rejects"]


def test_a_preview_shows_every_stop_with_the_counts_past_it(site, dagster):
    site.declare(files={"snapshot": True})
    site.config["silver"]["other"] = dict(site.silver)
    site.load("id,v", *(f"{number},a" for number in range(100)))
    site.deliver("id,v", "1,a")
    run = dagster.execute("preview")
    assert not run.success
    assert run.log.count("would stop, and past that give: 99 deleted, 1 unchanged") == 2
    assert run.log.count("\n    stop     ") == 2


def test_metadata_that_cannot_be_converted_fails_no_run(site, dagster, monkeypatch):
    site.config["samples"] = True
    monkeypatch.setitem(metadata._FORMS, "sample_changes", lambda _: 1 / 0)
    site.deliver("id,v", "1,a")
    run = dagster.execute()
    assert run.success
    assert run.materialized["silver/t"]["inserted_rows"] == 1
    assert "sample_changes cannot be shown" in run.log


def test_a_few_bad_rows_warn(site, dagster):
    site.deliver("id,v", "1,a", "2,b", "x,c", "4,d,surplus")
    run = dagster.execute()
    assert run.success
    for name in "bronze/t:readable_files", "silver/t:rejected_rows":
        assert (run.checks[name].passed, run.checks[name].severity) == (False, WARN)
    assert "not a valid bigint" in values(run.checks["silver/t:rejected_rows"].metadata)["reject_reasons"]
    assert "id: not a valid bigint" in run.checks["silver/t:rejected_rows"].description


def test_too_many_rejects_fail_the_run_after_the_other_tables(site, dagster):
    (add_table(site, "u") / "a.csv").write_text("id\n1\n")
    site.deliver("id,v", "1,a", "x,b", "y,c")
    run = dagster.execute()
    assert not run.success
    assert run.checks["silver/t:rejected_rows"].severity == ERROR
    assert run.materialized["silver/u"]["inserted_rows"] == 1
    assert site.rows() == [(1, "a")]


def test_a_repeated_key_fails_the_run(site, dagster):
    site.load("id,v", "1,a", "2,a")
    site.sql("UPDATE {silver} SET id = 1")  # which no count of the rows shows
    site.deliver("id,v", "1,a")
    run = dagster.execute()
    assert not run.success
    assert values(run.checks["silver/t:unique_keys"].metadata) == {"duplicate_keys": 1}


def test_a_refused_file_fails_the_run_last_and_is_not_retried(site, dagster):
    site.deliver("id,v", "1,a")
    bad = site.deliver("id,renamed", "2,b")
    retrying = dg.define_asset_job("retrying", op_retry_policy=dg.RetryPolicy(3))
    run = dagster.run(dg.Definitions.merge(dagster.defs, dg.Definitions(jobs=[retrying])).resolve_job_def("retrying"))
    assert not run.success
    assert bad.name in run.error
    assert run.materialized["silver/t"]["inserted_rows"] == 1
    assert "it lacks v" in run.materialized["bronze/t"]["refused_files"]
    check = run.checks["bronze/t:readable_files"]
    assert (check.passed, check.severity) == (False, ERROR)
    assert len(site.pipeline.runs()) == 2


def test_a_failed_table_holds_up_only_its_silver(site, dagster):
    site.declare(bronze={"external": {"table": "landed.absent"}})
    add_table(site, "u")
    run = dagster.execute()
    assert not run.success
    assert "bronze/t: " in run.error
    assert set(run.materialized) == {"bronze/u", "silver/u"}


def test_the_launchpad_takes_the_options_of_run(site, dagster):
    site.silver["max_delete_ratio"] = 1  # so that the rebuild meets only one stop
    site.load("id,v", "1,a")
    assert "needs a range" in dagster.execute(mode="backfill").error
    assert dagster.execute(mode="backfill", since="2020-01-01").materialized["silver/t"]["unchanged_rows"] == 1
    site.sql("DELETE FROM {bronze}")
    assert "confirm" in dagster.execute(mode="rebuild").error
    assert dagster.execute(mode="rebuild", confirm=True).materialized["silver/t"]["deleted_rows"] == 1
    with pytest.raises(dg.DagsterInvalidConfigError, match="replay_rejects"):
        dagster.execute(mode="everything")


def test_the_load_job_refuses_a_dry_run_rather_than_loading(site, dagster):
    site.deliver("id,v", "1,a")
    with pytest.raises(dg.DagsterInvalidConfigError, match="dry_run"):
        dagster.execute(dry_run=True)
    assert site.state("bronze/t").watermark is None


def test_a_preview_is_only_logged(site, dagster):
    site.config["samples"] = True
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,b", "x,c", "y,d")
    before = site.everything("bronze/t", "silver/t")
    run = dagster.execute("preview")
    assert (run.success, run.materialized, run.observed) == (True, {}, {})  # so nothing is plotted
    for part in "silver/t would give: 1 updated, 2 rejected", "id 1: v a -> b", 'INSERT INTO "silver"."t"':
        assert part in run.log
    assert site.everything("bronze/t", "silver/t") == before


def test_a_run_logs_from_any_thread_and_takes_in_no_other_runs_log(site, dagster, monkeypatch, caplog):
    monkeypatch.setattr("incremental_assets.state.claim.HEARTBEAT_SECONDS", 0.01)
    logger = logging.getLogger("incremental_assets")
    owners = []
    before = list(logger.handlers), logger.level

    def hook(engine, sql, send):
        if sql == "COMMIT" and not owners:
            owners.append(engine.owner)
            assert (logger.handlers, logger.level) == before
            logger.warning("from another pipeline")
            deadline = time.monotonic() + 60
            while "still working" not in caplog.text and time.monotonic() < deadline:  # the heartbeat's thread logs it
                time.sleep(0.01)
        return send()

    with intercepted(hook):
        run = dagster.execute()
    assert "bronze/t: still working" in run.log
    assert "bronze/t: still working" in caplog.text
    assert "from another pipeline" not in run.log
    assert "\nSELECT" not in run.log
    assert f"Dagster run {run.run_id}" in owners[0]


def test_an_external_bronze_is_observed_after_the_asset_that_fills_it(site, dagster):
    table = external(site, deps=["raw/feed"])
    written = datetime(2026, 1, 1, tzinfo=UTC)

    @dg.asset(key=["raw", "feed"])
    def feed() -> None:
        site.insert(table, (1, "a", written, written))

    defs = dg.Definitions.merge(dagster.defs, dg.Definitions(assets=[feed]))
    graph = defs.resolve_asset_graph()
    assert not graph.get(asset("bronze/t")).is_executable
    assert graph.get(asset("bronze/t")).parent_keys == {feed.key}
    assert asset("bronze/t") in graph.get(asset("silver/t")).parent_keys

    run = dagster.run(defs.resolve_implicit_global_asset_job_def())
    assert list(run.materialized) == ["raw/feed", "silver/t"]
    assert run.materialized["silver/t"]["inserted_rows"] == 1
    assert run.observed["bronze/t"]["watermark"] == written.timestamp()


@pytest.mark.engines("duckdb")
def test_the_job_erase_reports_counts_and_a_file_keeps_the_people_out_of_dagster(site, dagster):
    site.load("id,v", "1,a", "2,PLANTED", "3,c")
    (site.folder / "people.csv").write_text("v\nPLANTED\n")

    def erase(**config):
        run_config = {"ops": {"erase_people": {"config": {"table": "silver/t", **config}}}}
        job = dagster.defs.resolve_job_def("erase")
        return job.execute_in_process(run_config, instance=dagster.instance, raise_on_error=False)

    assert erase(people=[{"id": [1, 3]}], dry_run=True).success
    assert "has no column who" in erase(people=[{"who": 1}]).failure_data_for_node("erase_people").error.message
    result = erase(file="people.csv")
    observed = {
        each.asset_key.to_user_string(): each.metadata for each in result.asset_observations_for_node("erase_people")
    }
    assert observed["silver/t"]["removed_rows"].value == {"silver/t": 1}
    assert site.rows() == [(1, "a"), (3, "c")]
    assert "PLANTED" not in str(dagster.instance.all_logs(result.run_id)) + str(result.dagster_run)
