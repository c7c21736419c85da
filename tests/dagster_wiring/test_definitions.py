"""The definitions: their names, their company in a code location, the resource and its secrets."""

import sys
from datetime import timedelta

import dagster as dg
import pytest

from incremental_assets import LockError, Pipeline, build_definitions
from incremental_assets.state.session import Session
from incremental_assets.wiring import WarehouseResource
from tests.dagster_wiring.deployment import asset, command, external
from tests.site import Site

pytestmark = pytest.mark.engines("duckdb")

PRIVATE = """
warehouse: {type: snowflake, account: a, user: u, database: d, password: {env: UNSET_PASSWORD}}
connections:
  erp: {type: oracle, dsn: 127.0.0.1/erp, user: u, password: hunter2}
  shop: {type: postgres, url: "postgresql://u:hunter2@127.0.0.1/shop"}
bronze:
  a: {files: {path: "sftp://u:hunter2@127.0.0.1/a?token=hunter2", storage_options: {secret: hunter2}}}
  b: {database: {connection: erp, table: b, key: id, cursor: at}}
  c: {external: {table: raw.c}}
silver:
  c: {source: c, key: id}
"""


def test_specs(site, dagster):
    site.silver.update(description="Things.", freshness="2h")
    bronze, silver = (dagster.defs.resolve_asset_graph().get(asset(key)) for key in ("bronze/t", "silver/t"))
    assert (bronze.group_name, bronze.kinds) == ("bronze", {"bronze", "duckdb"})
    assert bronze.description == "Every row delivered to landing."
    assert (silver.group_name, silver.description, silver.parent_keys) == ("silver", "Things.", {bronze.key})
    assert silver.freshness_policy == dg.FreshnessPolicy.time_window(timedelta(hours=2))
    assert [job.name for job in dagster.defs.jobs] == ["incremental_load", "preview", "status", "erase"]


def test_two_named_pipelines_share_a_code_location_with_a_users_assets(site, dagster):
    other = Site({"type": "duckdb"}, site.folder / "other")
    for name, one in ("north", site), ("south", other):
        one.config["name"] = name
        one.silver["schedule"] = "@daily"
        source = {"table": "s", "key": "id", "cursor": "at", "reconcile": {"schedule": "@daily"}}
        one.config["bronze"]["s"] = {"database": source}
    site.deliver("id,v", "1,a", "2,b")

    @dg.asset(deps=[["north", "silver", "t"]])
    def report(north_incremental_warehouse: WarehouseResource) -> dg.MaterializeResult:
        with north_incremental_warehouse.get_connection() as connection:
            with pytest.raises(LockError, match="a Dagster asset"):
                Session(site.pipeline, lock_timeout=timedelta(0)).db.now()
            return dg.MaterializeResult(
                metadata={"n": connection.execute("FROM silver.t SELECT COUNT(*)").fetchone()[0]}
            )

    job = dg.define_asset_job("mine", ["north/bronze/t", "north/silver/t", "report"])
    mine = dg.Definitions(assets=[report], jobs=[job], executor=dg.multiprocess_executor)
    defs = dg.Definitions.merge(mine, build_definitions(site.pipeline), build_definitions(other.pipeline))
    dg.Definitions.validate_loadable(defs)

    south = build_definitions(other.pipeline)
    named = [*south.jobs, *south.sensors, *south.schedules, south.assets[0].op, south.asset_checks[0].op]
    names = [*(part.name for part in named), *south.resources, *south.assets[0].group_names_by_key.values()]
    assert all(name.startswith("south_") for name in names)
    assert dagster.run(defs.resolve_job_def("mine")).materialized["report"] == {"n": 2}
    assert not (other.folder / "warehouse.duckdb").exists()


def test_a_pipeline_that_only_observes_has_a_sensor_and_no_load_job(site, dagster):
    external(site)
    site.config["silver"] = {}
    dg.Definitions.validate_loadable(dagster.defs)
    assert [job.name for job in dagster.defs.jobs] == ["status"]
    assert [event.asset_key for event in dagster.tick().asset_events] == [asset("bronze/t")]


def test_freshness_on_an_external_table_is_not_ignored_in_silence(site):
    site.declare(bronze={"external": {"table": "raw.t"}, "freshness": "1h"})
    with pytest.warns(UserWarning, match="on its Silver instead"):
        build_definitions(site.pipeline)


def test_a_schedule_runs_its_table_and_what_depends_on_it(site, stored_dagster):
    dagster = stored_dagster
    site.config["bronze"]["t"]["schedule"] = "0 6 * * *"
    site.silver["schedule"] = "@hourly"
    site.deliver("id,v", "1,a")
    (request,) = dagster.scheduled("bronze_t_schedule").run_requests
    run = dagster.launch(request)
    assert (list(run.materialized), len(run.checks)) == (["bronze/t", "silver/t"], 7)
    assert dagster.scheduled("silver_t_schedule").run_requests[0].asset_selection == [asset("silver/t")]

    dagster.instance.add_run(dg.DagsterRun("incremental_load", status=dg.DagsterRunStatus.STARTED))
    assert "under way" in dagster.scheduled("bronze_t_schedule").skip_message


def test_definitions_load_without_secrets_or_drivers(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(PRIVATE)
    script = (
        "import sys, dagster; from incremental_assets.definitions import defs;"
        "dagster.Definitions.validate_loadable(defs); print(*sys.modules)"
    )
    done = command([sys.executable, "-c", script], tmp_path)
    assert done.returncode == 0, done.stderr
    heavy = {"duckdb", "pandas", "pyarrow", "psycopg", "oracledb", "snowflake.connector", "dagster_snowflake"}
    assert not heavy & set(done.stdout.split())
    assert not (tmp_path / "shop").exists()


@pytest.mark.parametrize("password", ["{env: UNSET_PASSWORD}", "hunter2"])
def test_definitions_show_no_secret(tmp_path, password):
    (tmp_path / "pipeline.yaml").write_text(PRIVATE.replace("{env: UNSET_PASSWORD}", password))
    defs = build_definitions(Pipeline.from_yaml(tmp_path / "pipeline.yaml"))
    shown = defs.resources["incremental_warehouse"].settings["password"]
    assert shown == ("**********" if password == "hunter2" else "env:UNSET_PASSWORD")
    snapshot = defs.resolve_job_def("incremental_load").get_job_snapshot()
    assert "hunter2" not in dg.serialize_value(snapshot) + repr(defs.resolve_all_asset_specs()) + repr(defs.resources)


@pytest.mark.engines("postgres")
def test_a_wrong_password_shows_in_no_log_or_error(site, dagster):
    from tests.servers.postgres import PASSWORD

    site.config["warehouse"] = {"type": "postgres", "url": site.config["warehouse"]["url"].replace(PASSWORD, "hunter2")}
    run = dagster.execute()
    assert "Check the user, the password" in run.error
    with pytest.raises(Exception, match="Check the user, the password") as caught:
        dagster.tick()
    assert "hunter2" not in str(run.events) + str(caught.getrepr(style="native"))


def test_settings_edited_in_the_launchpad_are_refused_rather_than_ignored(dagster):
    config = {"resources": {"incremental_warehouse": {"config": {"settings": {"path": "other.duckdb"}}}}}
    run = dagster.run(dagster.defs.resolve_job_def("incremental_load"), run_config=config)
    assert "the pipeline's `warehouse` block" in run.error
