"""What docs/dagster.md and docs/metadata.md show is true."""

import re
from dataclasses import fields
from pathlib import Path

import dagster as dg
import pytest
import yaml

from incremental_assets import Pipeline, PurgeResult, ReconcileResult, SilverResult, build_definitions, example

DOCS = Path(__file__).parents[2] / "docs"


def blocks(language, page="dagster.md"):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_every_field_of_a_result_is_documented():
    page = (DOCS / "metadata.md").read_text(encoding="utf-8")
    documented = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", page, re.MULTILINE)))
    declared = {field.name for field in fields(SilverResult) + fields(PurgeResult) + fields(ReconcileResult)}
    assert declared <= set(documented)


def test_the_schedules_and_the_launchpads_config_are_valid():
    declaration, config = map(yaml.safe_load, blocks("yaml"))
    defs = build_definitions(Pipeline(**declaration))
    assert {schedule.name for schedule in defs.schedules} == {"bronze_orders_schedule", "reconcile_orders_schedule"}
    for job in "incremental_load", "preview":
        valid = dg.validate_run_config(defs.resolve_job_def(job), config)
        assert valid["ops"]["load_tables"]["config"]["mode"] == "backfill"


@pytest.mark.filterwarnings("ignore::dagster.BetaWarning")
def test_a_users_asset_follows_silver_only_when_its_rows_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir(example.install().parent)
    (code,) = blocks("python")
    names = {}
    exec(code, names)
    defs = names["defs"]
    cursor = None

    def requested_after_a_load():
        nonlocal cursor
        defs.resolve_job_def("incremental_load").execute_in_process(instance=instance)
        verdict = dg.evaluate_automation_conditions(defs, instance, cursor=cursor)
        cursor = verdict.cursor
        return verdict.total_requested

    with dg.DagsterInstance.ephemeral() as instance:
        requested_after_a_load()
        assert requested_after_a_load() == 0
        with Path("landing/orders/orders_2026-03-02.csv").open("a") as file:
            file.write("2001,Ada,1,8.50,placed,2026-03-05 10:00:00\n")
        assert requested_after_a_load() == 1
        run = defs.resolve_implicit_global_asset_job_def().execute_in_process(instance=instance)
        assert run.output_for_node("order_count") == 6


@pytest.mark.engines("duckdb")
def test_the_alert_names_table_cause_and_remedy(site, dagster, capsys):
    names = {}
    exec(blocks("python", "recipes.md")[1], names)
    site.deliver("id,renamed", "1,a")
    result = dagster.defs.resolve_job_def("incremental_load").execute_in_process(
        instance=dagster.instance, raise_on_error=False
    )
    context = dg.build_run_status_sensor_context(
        "alert", result.get_run_failure_event(), dagster.instance, result.dagster_run
    )
    names["alert"](context.for_run_failure())
    assert re.search("bronze/t: Files were refused.*it lacks v.*source_column", capsys.readouterr().out, re.DOTALL)


@pytest.mark.engines("duckdb", "postgres")
def test_a_downstream_asset_reads_each_change_once(site, dagster):
    names = {}
    exec(blocks("python", "recipes.md")[2], names)
    site.config["silver"] = {
        "orders": {"source": "t", "key": "order_id", "columns": {"order_id": "bigint", "v": "text"}, "changes": True}
    }
    job = dg.Definitions.merge(
        dagster.defs, dg.Definitions(assets=[names["order_events"]])
    ).resolve_implicit_global_asset_job_def()
    for rows in (["1,a", "2,b"], ["1,a"], ["1,changed"]):
        site.deliver("order_id,v", *rows)
        assert dagster.run(job).success
    with site.session() as session:
        found = session.db.rows("SELECT order_id, operation FROM order_events ORDER BY changed_at, order_id")
    assert found == [(1, "insert"), (2, "insert"), (1, "update")]
