"""A program that uses every public name of the release of format 1. Never edit it."""

import contextlib
import dataclasses
import io
import re
from datetime import date, datetime, timedelta
from importlib.metadata import entry_points
from pathlib import Path

import dagster as dg

from incremental_assets import (
    Bronze,
    BronzeResult,
    Column,
    ConfirmationNeeded,
    Database,
    DatabaseError,
    DeclarationError,
    DeletedWhen,
    DuckDB,
    Env,
    External,
    Files,
    IncrementalError,
    LockError,
    Oracle,
    Pipeline,
    Postgres,
    Reconcile,
    ReconcileResult,
    RunFailed,
    Schemas,
    Silver,
    SilverResult,
    Snowflake,
    build_definitions,
)
from incremental_assets.wiring import WarehouseResource

SNOWFLAKE = Snowflake(
    account="account",
    user="user",
    database="database",
    schema="schema",
    warehouse="warehouse",
    role="role",
    password=Env("PASSWORD"),
    private_key=Env(env="KEY"),
    private_key_path="key.p8",
    private_key_password="secret",
    authenticator="snowflake",
    autocommit=True,
    timezone="UTC",
    client_prefetch_threads=2,
    client_session_keep_alive=True,
    login_timeout=5,
    network_timeout=5,
    ocsp_response_cache_filename="cache",
    validate_default_parameters=True,
    additional_snowflake_connection_args={"port": 443},
    lease="1m",
)


def declare(warehouse):
    return Pipeline(
        warehouse=warehouse,
        connections={"crm": Postgres(url=Env("URL")), "erp": Oracle(dsn="erp", user="reader", password="secret")},
        schemas=Schemas(bronze="raw"),
        lock_timeout=timedelta(minutes=1),
        bronze={
            "orders": Bronze(files=Files(path=Path("landing")), schedule="@hourly"),
            "customers": Bronze(
                database=Database(table="customers", key="id", cursor="at", reconcile=Reconcile(schedule="@daily"))
            ),
            "events": Bronze(external=External(table="customers", ingest_timestamp="at", update_timestamp="at")),
        },
        silver={
            "orders": Silver(
                source="orders",
                key=["id"],
                columns={"id": "bigint", "note": Column(type="text", optional=True)},
                deleted_when=DeletedWhen(column="gone"),
                schedule="@daily",
            ),
            "events": Silver(source="events", key="id"),
        },
    )


def deliver(name, *rows):
    Path("landing").mkdir(exist_ok=True)
    Path("landing", name).write_text("\n".join(rows))


def command(*arguments):
    (script,) = entry_points(group="console_scripts", name="incremental-assets")
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        script.load()(arguments)
    return printed.getvalue()


def main():
    """Run in an empty folder. Yields a line for each name that it meets, and for each result."""
    pipeline = declare(DuckDB(path="warehouse.duckdb"))
    definitions = build_definitions(pipeline)
    resource = definitions.resources["incremental_warehouse"]
    assert isinstance(resource, WarehouseResource)
    with resource.get_connection() as connection:
        connection.execute("""CREATE TABLE customers AS SELECT 1 AS id, TIMESTAMP '2026-01-01' AS "at" """)
    yield from in_python(pipeline)
    with resource.get_connection() as connection:
        connection.execute("INSERT INTO customers VALUES (2, '2026-01-02')")
    yield from in_dagster(definitions)
    yield from (
        f"on Snowflake {key.to_user_string()}" for key in build_definitions(declare(SNOWFLAKE)).resolve_all_asset_keys()
    )
    named = build_definitions(Pipeline.from_yaml(Path(__file__).with_name("pipeline.yaml")))
    yield from (f"named {line}" for line in defined(named))
    for name in ("init", "status", "schema"):
        yield from (f"flag {name} {flag}" for flag in re.findall(r"--[a-z-]+", command(name, "--help")))
    command("init", "landing", "--key", "id", "--format", "csv", "--skip-rows", "0")
    yield f"status {command('status').split()[:3]}"


def in_python(pipeline):
    yield f"tables {pipeline.keys} {pipeline.family('orders')} {list(pipeline.readers('orders'))}"
    yield f"deletes {pipeline.bronze['orders'].snapshot} {pipeline.bronze['orders'].marks_deletes}"
    deliver("1.csv", "id,note,gone", "1,a,", "2,b,", "x,c,")
    pipeline.run(select=["bronze/orders", "bronze/customers"])
    preview = pipeline.run("silver/orders", dry_run=True)["silver/orders"]
    yield f"preview {preview.dry_run} {preview.affected_rows} {bool(preview.sql)} {preview.sample_rejects}"
    results = pipeline.run(mode="backfill", since=date(2026, 1, 1), until=datetime(2026, 1, 2), confirm=True)
    yield f"changes {results['silver/orders'].sample_changes} {results['bronze/customers'].chunks[0]._fields}"
    results |= {"compared": pipeline.reconcile("bronze/customers", repair=False, confirm=False)["bronze/customers"]}
    yield from (
        f"result {key} {type(key).__name__} {type(r).__name__} {r.status} {r.table_name}" for key, r in results.items()
    )
    for kind in (BronzeResult, SilverResult, ReconcileResult):
        yield from (f"field {kind.__name__} {field.name}" for field in dataclasses.fields(kind))
    frames = {"status": pipeline.status(), "runs": pipeline.runs()}
    frames |= {key: pipeline.read(key) for key in ("bronze/orders", "bronze/orders__rejects", "silver/orders")}
    frames |= {
        key: pipeline.read(key) for key in ("silver/orders__rejects", "silver/orders__deleted", "silver/events__merged")
    }
    yield from (f"column {name} {column}" for name, frame in frames.items() for column in frame)
    deliver("2.csv", "wrong", "1")
    try:
        pipeline.run()
    except RunFailed as failure:
        yield f"failed {list(failure.errors)} {list(failure.results)}"
    for kind in (ConfirmationNeeded, DatabaseError, DeclarationError, LockError, RunFailed):
        yield f"error {kind.__name__} {issubclass(kind, IncrementalError)}"
    deliver("2.csv", "id,note,gone,extra", "1,A,,", "2,,yes,", "y,d,,", "3,c,,", "too,short")


def defined(definitions):
    repository = definitions.get_repository_def()
    yield from (f"asset {key.to_user_string()}" for key in definitions.resolve_all_asset_keys())
    yield from (f"check {key.to_user_string()}" for key in repository.asset_graph.asset_check_keys)
    yield from (f"job {job.name}" for job in definitions.jobs)
    yield from (f"trigger {trigger.name}" for trigger in (*definitions.sensors, *definitions.schedules))
    yield from (f"resource {name}" for name in definitions.resources)


def in_dagster(definitions):
    yield from defined(definitions)
    load = {"mode": "incremental", "since": None, "until": None, "dry_run": False, "confirm": False}
    for job, step, config in (
        ("incremental_load", "load_tables", load | {"dry_run": True}),
        ("incremental_load", "load_tables", load),
        ("reconcile", "compare_sources", {"repair": True, "confirm": True}),
    ):
        run = definitions.resolve_job_def(job).execute_in_process(
            {"ops": {step: {"config": config}}}, instance=dg.DagsterInstance.ephemeral()
        )
        events = [event.materialization for event in run.get_asset_materialization_events()]
        events += [event.asset_observation_data.asset_observation for event in run.get_asset_observation_events()]
        for event in events:
            yield from (f"metadata {event.asset_key.to_user_string()} {name}" for name in event.metadata)
        for check in run.get_asset_check_evaluations():
            yield from (
                f"metadata {check.asset_key.to_user_string()} {check.check_name} {name}" for name in check.metadata
            )
