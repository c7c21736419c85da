"""Dagster's own ways to configure: `EnvVar`, and dagster-snowflake's resource."""

from datetime import timedelta

import dagster as dg
import pytest

from incremental_assets import Bronze, DeclarationError, Files, Pipeline, Postgres, RunFailed, Silver, build_definitions
from tests.dagster_wiring.deployment import asset


def everything_shown(defs):
    snapshot = defs.resolve_job_def("incremental_load").get_job_snapshot()
    return (
        dg.serialize_value(snapshot)
        + repr(defs.resolve_all_asset_specs())
        + repr(defs.resources)
        + repr(defs.assets[0].check_specs)
    )


def test_a_variable_serves_in_any_setting_and_shows_only_its_name(monkeypatch):
    values = {"LANDING": "planted/folder", "KEY": "planted_id", "TYPE": "bigint", "WAIT": "90s", "THREADS": "3"}
    values["RULE"] = "planted_id > 0"
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    pipeline = Pipeline(
        warehouse=Postgres(url=dg.EnvVar("URL"), password=dg.EnvVar("PASSWORD")),
        hash_key=dg.EnvVar("HASH_KEY"),
        lock_timeout=dg.EnvVar("WAIT"),
        parallel=dg.EnvVar.int("THREADS"),
        bronze={"t": Bronze(files=Files(path=dg.EnvVar("LANDING"), storage_options={"secret": dg.EnvVar("SECRET")}))},
        silver={
            "t": Silver(
                source="t",
                key=(dg.EnvVar("KEY"),),
                columns={"planted_id": dg.EnvVar("TYPE")},
                rules={"r": dg.EnvVar("RULE")},
            )
        },
    )
    silver = pipeline.silver["t"]
    assert (pipeline.lock_timeout, pipeline.parallel) == (timedelta(seconds=90), 3)
    assert (silver.key, str(silver.columns["planted_id"].type)) == (("planted_id",), "bigint")
    assert pipeline.bronze["t"].files.storage_options["secret"].env == "SECRET"

    with pytest.raises(DeclarationError, match="HASH_KEY is not set"):
        pipeline.read_hash_key()
    monkeypatch.setenv("URL", "postgresql://planted@127.0.0.1/shop")
    monkeypatch.setenv("PASSWORD", "planted")
    assert pipeline.warehouse.resolved()["password"] == "planted"

    defs = build_definitions(pipeline)
    assert defs.resolve_asset_graph().get(asset("bronze/t")).description == "Every row delivered to env:LANDING."
    assert "planted" not in everything_shown(defs)


@pytest.mark.engines("snowflake")
@pytest.mark.exhaustive  # importing dagster-snowflake takes seconds
def test_one_snowflake_resource_serves_the_warehouse_a_connection_and_a_users_asset(site, dagster, monkeypatch):
    from dagster_snowflake import SnowflakeResource

    table = site.create("orders", id="bigint", v="text")
    site.insert(table, (1, "a"), (2, "b"))
    settings = {name: value for name, value in site.config["warehouse"].items() if name != "type"}
    password = settings.pop("password")
    snowflake = SnowflakeResource(**settings, password=dg.EnvVar("SF_PW"), timezone="Asia/Tokyo", paramstyle="qmark")
    pipeline = Pipeline(
        warehouse=snowflake,
        connections={"other": snowflake},
        replicate={"other": {"tables": {"t": {"table": table, "key": "id"}}}},
    )
    with pytest.raises(RunFailed, match="SF_PW is not set"):
        pipeline.run()
    monkeypatch.setenv("SF_PW", password)

    @dg.asset(deps=[["silver", "t"]])
    def report(snowflake: SnowflakeResource) -> dg.MaterializeResult:
        with snowflake.get_connection() as connection:
            (rows,) = connection.cursor().execute("SELECT COUNT(*) FROM silver.t").fetchone()
        return dg.MaterializeResult(metadata={"rows": rows})

    mine = dg.Definitions(assets=[report], resources={"snowflake": snowflake})
    defs = dg.Definitions.merge(mine, build_definitions(pipeline))
    run = dagster.run(defs.resolve_implicit_global_asset_job_def())
    assert run.success, run.error
    assert (run.materialized["silver/t"]["inserted_rows"], run.materialized["report"]) == (2, {"rows": 2})
    assert password not in everything_shown(defs) + str(run.events)
