"""A site under Dagster: in this process with a throwaway instance, or as a command."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import psycopg
from dagster._core.loader import LoadingContextForTest

from incremental_assets import build_definitions
from tests.servers.listeners import Line

DAGSTER = str(Path(sys.executable).with_name("dagster"))
EXECUTE = [DAGSTER, "job", "execute", "-m", "incremental_assets.definitions", "-j", "incremental_load"]


def asset(key):
    return dg.AssetKey.from_user_string(key)


def values(metadata):
    return {name: entry.value for name, entry in metadata.items()}


def home(folder):
    """Make a home for Dagster in `folder`."""
    path = folder / "home"
    path.mkdir(exist_ok=True)
    (path / "dagster.yaml").write_text("telemetry: {enabled: false}\nnux: {enabled: false}\n")
    return path


def environment(folder, **others):
    """Return the environment of a Dagster command, with its home in `folder`."""
    inherited = {name: value for name, value in os.environ.items() if name != "INCREMENTAL_ASSETS_PIPELINE"}
    return inherited | {"DAGSTER_HOME": str(home(folder)), **others}


def command(arguments, folder, **variables):
    return subprocess.run(
        arguments, cwd=folder, env=environment(folder, **variables), capture_output=True, text=True, timeout=300
    )


@contextmanager
def service(arguments, folder):
    """Keep a Dagster command running. Yields a `wait_for` that gives up as soon as the command ends."""
    log = folder / "service.log"
    with log.open("w") as file:
        # In a process group of its own, so that nothing that it starts outlives the test.
        process = subprocess.Popen(
            arguments, cwd=folder, env=environment(folder), stdout=file, stderr=file, start_new_session=True
        )

    def wait(condition, what):
        found = wait_for(lambda: condition() or process.poll() is not None, what)
        assert process.poll() is None, f"it ended before {what}"
        return found

    try:
        yield wait
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(log.read_text())  # shown if the test fails


def wait_for(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return found


class Clock:
    """Stands in for the sensor's `time`, so that waiting takes none."""

    def __init__(self):
        self.ahead = 0.0
        self.while_asleep = lambda: None

    def time(self):
        return time.time() + self.ahead

    def sleep(self, seconds):
        self.ahead += seconds
        self.while_asleep()


class Outcome:
    """What a run reported, by asset key."""

    def __init__(self, result, instance):
        self.success = result.success
        self.run_id = result.run_id
        self.materialized = {}
        self.versions = {}
        for event in result.get_asset_materialization_events():
            key = event.asset_key.to_user_string()
            self.materialized[key] = values(event.materialization.metadata)
            self.versions[key] = event.materialization.tags["dagster/data_version"]
        self.observed = {}
        for event in result.get_asset_observation_events():
            observation = event.asset_observation_data.asset_observation
            self.observed[observation.asset_key.to_user_string()] = values(observation.metadata)
        self.checks = {
            f"{check.asset_key.to_user_string()}:{check.check_name}": check
            for check in result.get_asset_check_evaluations()
        }
        self.failing = {name: check.description for name, check in self.checks.items() if not check.passed}
        self.error = "".join(event.step_failure_data.error.to_string() for event in result.get_step_failure_events())
        self.events = instance.all_logs(result.run_id)
        self.log = "\n".join(entry.user_message for entry in self.events)


class Deployment:
    """The definitions are built anew for each act, as after a reload."""

    def __init__(self, site, instance):
        self.site = site
        self.instance = instance
        self.cursor = None
        self._frozen = None

    @property
    def defs(self):
        return self._frozen or build_definitions(self.site.pipeline)

    def freeze(self):
        """Stop writing the pipeline's file anew, since another process is going to read it."""
        self._frozen = self.defs

    def execute(self, job="incremental_load", *, select=None, **config):
        """Run a job with the launchpad's config."""
        op = {"reconcile": "compare_sources", "retention": "purge_tables"}.get(job, "load_tables")
        return self.run(
            self.defs.resolve_job_def(job),
            run_config={"ops": {op: {"config": config}}},
            asset_selection=[asset(key) for key in select] if select else None,
        )

    def run(self, job, **arguments):
        return Outcome(job.execute_in_process(instance=self.instance, raise_on_error=False, **arguments), self.instance)

    def launch(self, request, job="incremental_load"):
        """Run what a sensor or schedule asked for."""
        subset = self.defs.resolve_job_def(job).get_subset(
            asset_selection=set(request.asset_selection), asset_check_selection=set(request.asset_check_keys)
        )
        return self.run(subset, tags=request.tags)

    def cancel_before_it_starts(self, *keys):
        """Press Materialize, which plans the checks too, and then Terminate."""
        job = self.defs.resolve_implicit_global_asset_job_def()
        run = self.instance.create_run_for_job(job, asset_selection={asset(key) for key in keys})
        self.instance.report_run_canceled(run)

    def check(self, key, *names):
        """Execute some checks of an asset, alone."""
        checks = [dg.AssetCheckKey(asset(key), name) for name in names]
        return self.launch(dg.RunRequest(asset_selection=[], asset_check_keys=checks))

    def statuses(self):
        """Return what the UI shows of each asset and check: its latest run, its materialization and its verdict."""
        assets = {}
        for record in self.instance.get_asset_records():
            entry = record.asset_entry
            assets[entry.asset_key.to_user_string()] = (entry.last_run_id, entry.last_materialization)
        check_keys = list(self.defs.resolve_asset_graph().asset_check_keys)
        return assets, self.instance.event_log_storage.get_latest_asset_check_execution_by_key(check_keys)

    def shown(self):
        """Return what the UI shows of each asset that is not plainly green: "red", and each check that does not pass.

        It asks what the UI asks, and decides as the UI's own code does.
        """
        defs = self.defs
        graph = defs.resolve_asset_graph()
        latest = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(list(graph.asset_check_keys))
        found = defaultdict(dict)
        for check in graph.asset_check_keys:
            record = latest.get(check)
            status = "NOT_EVALUATED"
            if record and asyncio.run(record.targets_latest_materialization(LoadingContextForTest(self.instance))):
                status = asyncio.run(record.resolve_status(LoadingContextForTest(self.instance))).value
            if status == "FAILED":
                status = record.evaluation.severity.value
            if status != "SUCCEEDED":
                found[check.asset_key.to_user_string()][check.name] = status
            if status in ("ERROR", "EXECUTION_FAILED"):
                found[check.asset_key.to_user_string()]["colour"] = "red"
        for key in graph.materializable_asset_keys:
            planned = self.instance.get_latest_planned_materialization_info(key)
            event = self.instance.get_latest_materialization_event(key)
            run = planned and self.instance.get_run_by_id(planned.run_id)
            if run and run.is_failure and not (event and event.run_id == run.run_id):
                found[key.to_user_string()]["colour"] = "red"
        return dict(found)

    def latest(self, key):
        """Return the metadata of an asset's last materialization, under that of any later observation."""
        materialization = self.instance.fetch_materializations(asset(key), limit=1).records
        after = materialization[0].storage_id if materialization else None
        later = self.instance.fetch_observations(dg.AssetRecordsFilter(asset(key), after_storage_id=after), limit=1)
        events = [
            *(each.asset_materialization for each in materialization),
            *(each.asset_observation for each in later.records),
        ]
        return {name: value for event in events for name, value in values(event.metadata).items()}

    def tick(self):
        defs = self.defs
        with dg.build_sensor_context(self.instance, cursor=self.cursor, definitions=defs) as context:
            tick = defs.resolve_sensor_def("incremental_sensor").evaluate_tick(context)
        self.cursor = tick.cursor
        for event in tick.asset_events:  # as the daemon does
            self.instance.report_runless_asset_event(event)
        return tick

    def requested(self, *keys):
        """Tick, expecting a run of these tables."""
        tick = self.tick()
        assert tick.run_requests, tick.skip_message
        (request,) = tick.run_requests
        assert {key.to_user_string() for key in request.asset_selection} == set(keys)
        return request

    def skipped(self):
        """Tick, expecting no run. Returns the reason."""
        tick = self.tick()
        assert not tick.run_requests
        return tick.skip_message

    def scheduled(self, name):
        defs = self.defs
        with dg.build_schedule_context(self.instance, repository_def=defs.get_repository_def()) as context:
            return defs.resolve_schedule_def(name).evaluate_tick(context)


def external(site, **settings):
    """Declare a Bronze that someone else fills, and return its table."""
    timestamps = dict.fromkeys(["audit__ingest_timestamp", "audit__update_timestamp"], "timestamp")
    table = site.create("feed", id="bigint", v="text", **timestamps)
    site.declare(bronze={"external": {"table": table, **settings}})
    return table


def database(site, **settings):
    """Declare a Bronze that is extracted from the warehouse itself, and return the source table."""
    table = site.create("source", id="bigint", v="text", updated_at="timestamp")
    site.declare(bronze={"database": {"table": table, "key": ["id"], "cursor": ["updated_at"], **settings}})
    return table


class Shop:
    """A PostgreSQL source behind a `line` that a test can cut. Each of its tables is replicated, under its name."""

    def __init__(self, site, url, line, *, name):
        self.site = site
        self.url = url
        self.line = line
        self.name = name

    @classmethod
    @contextmanager
    def of(cls, site, server, *tables, name="shop", **settings):
        line = Line(server.port)
        with server.database() as block, line.opened() as port:
            shop = cls(site, block["url"], line, name=name)
            for table in tables:
                shop.change(f"CREATE TABLE {table} (id int PRIMARY KEY, v text); INSERT INTO {table} VALUES (1, 'a')")
            url = block["url"].replace(f":{server.port}/", f":{port}/")
            site.config.setdefault("connections", {})[name] = {"type": "postgres", "url": url}
            site.config.setdefault("replicate", {})[name] = {
                "tables": {table: {"key": "id"} for table in tables},
                **settings,
            }
            site.config |= {"bronze": {}, "silver": {}}
            try:
                yield shop
            finally:
                line.state = "down"

    def change(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def locking(self, table):
        with psycopg.connect(self.url) as connection:
            connection.execute(f"LOCK TABLE {table}")
            yield connection


def add_table(site, name, **silver):
    """Declare another landing folder with its Silver, and return the folder."""
    site.config["bronze"][name] = {"files": {"path": name}}
    site.config["silver"][name] = {"source": name, "key": ["id"], "columns": {"id": "bigint"}, **silver}
    (site.folder / name).mkdir()
    return site.folder / name
