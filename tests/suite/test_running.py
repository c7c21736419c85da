"""The run protocol: claims, failures, retries and the bookkeeping."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count
from unittest import mock

import pytest

from incremental_assets import DatabaseError, IncrementalError, LockError, RunFailed
from incremental_assets.core.errors import TransientError
from incremental_assets.core.options import Options
from incremental_assets.pipeline.table import run_table
from incremental_assets.state import protocol
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session
from tests.kills import killer
from tests.site import counts, intercepted

RACE = """
import os, sys, threading
from incremental_assets import Pipeline

pipeline = Pipeline.from_yaml(sys.argv[1])
if pipeline.warehouse.type == "snowflake":
    import snowflake.connector  # which is slow, so the racers share one import
    for thread in threading.enumerate()[1:]:  # it starts one, whose locks a forked process would wait for
        thread.join()
for _ in range(4):
    if os.fork() == 0:
        pipeline.run()
        os._exit(0)
print(*(os.waitstatus_to_exitcode(os.wait()[1]) for _ in range(4)))
"""


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0, 0))


def writes_state(sql):
    return sql.startswith("UPDATE") and "revision" in sql.lower()


def test_status_and_runs(site):
    assert site.pipeline.status()["status"].tolist() == ["IDLE", "IDLE"]
    assert site.pipeline.runs().empty
    site.load("id,v", "1,a", "x,b")
    silver = site.pipeline.status().set_index("asset").loc["silver/t"]
    assert (silver.status, silver.row_count, silver.inserted_rows, silver.rejected_rows) == ("IDLE", 1, 1, 1)
    assert silver.watermark == site.loaded.watermark
    assert silver.lag_seconds >= 0
    site.run()
    assert site.pipeline.runs()["status"].tolist() == ["SUCCESS", "SUCCESS", "NO_NEW_DATA", "NO_DATA_TO_MERGE"]


@pytest.mark.everywhere
def test_a_failure_rolls_back_and_is_recorded(site):
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,b", "x,c")
    site.run(select="bronze/t")
    watermark = site.state().watermark

    def refuse_the_watermark(engine, sql, send):
        if writes_state(sql):
            raise DatabaseError("no space left")
        return send()

    with intercepted(refuse_the_watermark):
        site.fails(DatabaseError, "no space left", select="silver/t")
    state = site.state()
    assert (state.status, state.last_error, state.owner, state.watermark) == (
        "FAILED",
        "no space left",
        None,
        watermark,
    )
    assert (site.rows(), site.rows(table="silver/t__rejects")) == ([(1, "a")], [])
    assert site.pipeline.runs()["status"].tolist()[-1] == "FAILED"
    assert counts(site.run()) == {"updated": 1, "rejected": 1}
    assert site.state().last_error is None


@pytest.mark.parametrize("went_through", [True, False])
@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_connection_lost_at_commit_applies_nothing_twice(site, went_through):
    site.silver["changes"] = True
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,b", "x,c")
    dropped = set()
    armed = []

    def drop(engine, sql, send):
        if writes_state(sql) and (table := "silver" in sql.lower().split("where")[-1]) not in dropped:
            dropped.add(table)
            armed.append(True)
        if sql == "COMMIT" and armed and armed.pop():
            if went_through:
                send()
            raise TransientError("the connection dropped")
        return send()

    with intercepted(drop):
        assert counts(site.run()) == {"updated": 1, "rejected": 1}
    assert len(dropped) == 2
    assert site.loaded.loaded_rows == 2
    sizes = [len(site.rows(table=table)) for table in ("bronze/t", "silver/t__rejects", "silver/t__changes")]
    assert sizes == [3, 1, 2]
    assert site.pipeline.status()["status"].tolist() == ["IDLE", "IDLE"]


def test_retries_are_bounded(site):
    site.run()
    attempts = []

    def always_drop(engine, sql, send):
        if writes_state(sql):
            attempts.append(sql)
            raise TransientError("deadlock")
        return send()

    with intercepted(always_drop):
        site.fails(TransientError, "deadlock")
    assert len(attempts) == 3
    assert site.state("bronze/t").status == "FAILED"


@pytest.mark.everywhere
def test_a_second_run_is_told_who_holds_the_table(site, engine):
    site.run()
    site.config["lock_timeout"] = 0
    second = site.pipeline
    seen = []

    def run_another(session, sql, send):
        if sql.startswith("INSERT") and "run_mode" in sql.lower() and not seen:
            seen.append(None)
            with pytest.raises(RunFailed, match=r"held by \S+ pid \d+.*lock_timeout") as caught:
                second.run("bronze/t")
            seen.append(caught.value.__cause__)
            if engine != "duckdb":  # where nobody else can open the file to look
                assert site.state("bronze/t").status == "RUNNING"
        return send()

    with intercepted(run_another):
        site.run()
    assert isinstance(seen[1], LockError)
    assert site.state("bronze/t").status == "IDLE"


@pytest.mark.closes_duckdb
def test_processes_that_start_together_on_an_empty_warehouse_all_finish(site):
    for number in range(3):
        site.deliver("id,v", f"{number},a", "9,b")
    race = subprocess.run([sys.executable, "-c", RACE, site.path], capture_output=True, text=True, check=False)
    assert (race.stderr, race.stdout) == ("", "0 0 0 0\n")
    assert len(site.rows(table="bronze/t")) == 6
    assert site.rows() == [(0, "a"), (1, "a"), (2, "a"), (9, "b")]


@pytest.mark.engines("duckdb", "postgres")  # a stand-in does not notice a dead client as the engine does
@pytest.mark.closes_duckdb
@pytest.mark.exhaustive("duckdb")
@pytest.mark.everywhere
def test_a_kill_between_any_two_statements_needs_no_repair(site):
    site.silver["changes"] = True
    site.load("id,v", "0,v0")
    with killer() as killed_at:
        for number in count(1):
            site.deliver("id,v", f"0,v{number}", f"{number},new", "x,bad")
            killed = killed_at(site.path, number)
            site.run()
            if not killed:
                break
    assert number > 25
    assert site.rows() == [(0, f"v{number}"), *((n, "new") for n in range(1, number + 1))]
    sizes = [len(site.rows(table=table)) for table in ("bronze/t", "silver/t__rejects", "silver/t__changes")]
    assert sizes == [1 + 3 * number, number, 1 + 2 * number]


def test_a_clock_that_steps_back_hides_no_load(site):
    with mock.patch.object(Run, "now", lambda run: datetime(2062, 1, 1, tzinfo=UTC)):
        site.load("id,v", "1,a", hour=10)
    assert site.load("id,v", "1,b", hour=10) == {"updated": 1}


def test_the_tables_that_can_finish_do(site):
    site.config["silver"] = {
        "broken": site.silver | {"target_table": site.create("taken", id="text")},
        "t": site.silver,
    }
    site.deliver("id,v", "1,a")
    error = site.fails(IncrementalError, "silver/broken: .*adopt")
    assert list(error.results) == ["bronze/t", "silver/t"]


def test_a_newer_format_is_left_alone(site):
    site.run()
    with site.session() as session:
        session.db.execute(session.db.dialect.insert_row(session.store.format, {"version": 99}))
    site.fails(IncrementalError, "format 99.*Upgrade")


def test_schemas_and_targets_can_be_renamed(site):
    site.config["schemas"] = {"bronze": "landing", "silver": "clean", "incremental": "etl"}
    site.load("id,v", "1,a")
    assert [name.replace("_", ".") for name in site.pipeline.status()["table_name"]] == ["landing.t", "clean.t"]
    assert site.rows() == [(1, "a")]


@pytest.mark.engines("postgres")  # a DuckDB file admits one session at a time
def test_tables_run_side_by_side_on_sessions_of_their_own(site):
    site.config["bronze"]["u"] = site.config["bronze"]["t"]
    site.config["silver"]["u"] = site.silver | {"source": "u"}
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,b", "2,c")
    pipeline = site.pipeline
    both_at_commit = threading.Barrier(2, timeout=60)

    def in_step(engine, sql, send):
        if sql == "COMMIT":
            both_at_commit.wait()
        return send()

    def run(name):
        with Session(pipeline) as session:
            return [run_table(session, key, Options())[0] for key in pipeline.with_readers(name)]

    with intercepted(in_step), ThreadPoolExecutor() as threads:
        results = list(threads.map(run, "tu"))
    assert [(b.loaded_rows, counts(s)) for b, s in results] == [(2, {"inserted": 1, "updated": 1})] * 2
