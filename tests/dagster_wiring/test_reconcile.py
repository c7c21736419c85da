"""The job `reconcile` and its check."""

from datetime import UTC, datetime

import pytest

from tests.dagster_wiring.deployment import asset, database, values

pytestmark = pytest.mark.engines("duckdb")

CHECK = "bronze/t:matches_source"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def source(site):
    table = database(site, reconcile={"repair": False, "schedule": "@daily"})
    site.insert(table, (1, "a", LONG_AGO), (2, "b", LONG_AGO))
    site.run()
    return table


def test_the_check_reports_and_repairs(site, dagster, source):
    site.config["samples"] = True
    site.sql(f"UPDATE {source} SET v = 'silently' WHERE id = 1")
    site.insert(source, (3, "undated", None))
    run = dagster.execute("reconcile")
    found = values(run.checks[CHECK].metadata)
    assert (run.success, run.checks[CHECK].passed, run.materialized) == (True, False, {})
    assert (found["missing_keys"], found["different_keys"], found["vanished_keys"]) == (1, 1, 0)
    assert "| missing | id: 3 |" in found["sample_keys"]

    repair = dagster.execute("reconcile", repair=True)
    assert repair.checks[CHECK].passed
    assert repair.observed["bronze/t"]["loaded_rows"] == 2
    assert dagster.execute().materialized["silver/t"]["affected_rows"] == 2


def test_a_repair_that_deletes_most_keys_needs_confirm(site, dagster, source):
    site.sql(f"DELETE FROM {source}")
    assert "confirm: true" in dagster.execute("reconcile", repair=True).error
    assert dagster.execute("reconcile", repair=True, confirm=True).checks[CHECK].passed


def test_loading_never_compares(site, dagster, source):
    implicit = dagster.defs.resolve_implicit_global_asset_job_def()
    runs = [
        dagster.execute(),
        dagster.launch(dagster.requested("bronze/t")),
        dagster.run(implicit),
        dagster.run(implicit, asset_selection=[asset("bronze/t")]),
    ]
    assert all(run.success and "bronze/t" in run.materialized and run.checks[CHECK].passed for run in runs)
    assert set(site.pipeline.runs()["run_mode"]) == {"incremental"}
    assert "| From | To | Rows |" in runs[0].materialized["bronze/t"]["chunks"]


def test_a_schedule_compares_its_own_source_only(site, dagster, source):
    site.config["bronze"]["other"] = {"database": {"table": "absent", "key": "id", "cursor": "at"}}
    (request,) = dagster.scheduled("reconcile_t_schedule").run_requests
    run = dagster.launch(request, "reconcile")
    assert (run.success, [name for name in run.checks if "matches_source" in name]) == (True, [CHECK])


def test_the_check_finds_the_rows_of_an_external_bronze_that_came_too_late(site, dagster):
    name = site.create("orders", id="text", audit__ingest_timestamp="timestamp", audit__update_timestamp="timestamp")
    site.declare({"id": "text"}, bronze={"external": {"table": name, "late_within": "1d"}})
    site.insert(name, ("punctual", *[LONG_AGO.replace(month=2)] * 2))
    site.run()
    site.insert(name, ("late", LONG_AGO, LONG_AGO))
    check = dagster.execute("reconcile").checks[CHECK]
    assert (check.passed, values(check.metadata)["late_rows"]) == (False, 1)
    assert dagster.execute("incremental_load").success
    assert sorted(site.rows("id")) == [("late",), ("punctual",)]
    assert dagster.execute("reconcile").checks[CHECK].passed
