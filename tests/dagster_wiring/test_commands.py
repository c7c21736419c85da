"""Whole processes: exit codes, signals, a shared DuckDB file and the example."""

import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from incremental_assets import DeclarationError, Pipeline, example
from incremental_assets.example.__main__ import main
from tests.dagster_wiring.deployment import EXECUTE, command, environment, wait_for

pytestmark = pytest.mark.engines("duckdb")

# The definitions, with a query that never ends just before Silver's first transaction would commit.
STALLING = """
from pathlib import Path

from incremental_assets.definitions import defs
from incremental_assets.engines import Reader

run = Reader.run
ENDLESS = {"duckdb": "SUM(hash(i)) FROM range(1000000000000000) t(i)", "postgres": "1 FROM pg_sleep(3600)"}

def stalling(engine, sql, read):
    result = run(engine, sql, read)
    if sql.startswith(('INSERT INTO "silver"."t" ', 'MERGE INTO "silver"."t" ')):
        Path("stalled").touch()
        engine.execute(f"CREATE TEMP TABLE endless AS SELECT {ENDLESS[engine.name]}")
    return result

Reader.run = stalling
"""

RUN_IN_PROCESS = (
    "from incremental_assets.definitions import defs; defs.resolve_job_def('incremental_load').execute_in_process()"
)


def test_a_job_without_a_pipelines_file_fails_though_the_example_is_near(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example.install()
    done = command(EXECUTE, tmp_path)
    assert done.returncode == 1
    assert re.search("There is no pipeline.yaml in .*INCREMENTAL_ASSETS_PIPELINE.*init", done.stderr)
    assert not list(tmp_path.rglob("*.duckdb"))


@pytest.mark.exhaustive
def test_the_example_runs_in_the_root_of_a_clone_and_writes_only_to_its_shop(tmp_path):
    def bundled():
        return {path for path in Path(example.__file__).parent.rglob("*") if "__pycache__" not in path.parts}

    project = Path(__file__).parents[2]
    shutil.copy(project / "workspace.yaml", tmp_path)
    (tmp_path / "incremental_assets").symlink_to(project / "incremental_assets")
    before = bundled()
    done = command(EXECUTE, tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(Pipeline.from_yaml(tmp_path / "shop/pipeline.yaml").read("silver/orders")) == 5
    assert bundled() == before


def test_a_quiet_run_imports_no_library_that_it_does_not_use(site):
    site.load("id,v", "1,a")
    done = command([sys.executable, "-c", f"{RUN_IN_PROCESS}; import sys; print(*sys.modules)"], site.folder)
    assert done.returncode == 0, done.stderr
    assert {"duckdb", "numpy", "pandas", "pyarrow", "sqlglot"} & set(done.stdout.split()) == {"duckdb"}


def test_a_failure_exits_non_zero(site):
    bad = site.deliver("id,renamed", "1,a")
    elsewhere = site.folder / "elsewhere"
    elsewhere.mkdir()
    done = command(EXECUTE, elsewhere, INCREMENTAL_ASSETS_PIPELINE=str(site.path))
    assert done.returncode == 1
    assert f"{bad.name}: it lacks v" in done.stderr


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.exhaustive("postgres")
def test_sigterm_stops_a_query_and_rolls_back(site):
    site.config["silver"]["later"] = dict(site.silver)
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,b", "2,c")
    (site.folder / "stalling.py").write_text(STALLING)
    arguments = [argument.replace("incremental_assets.definitions", "stalling") for argument in EXECUTE]
    log = site.folder / "log"
    with log.open("w") as file:
        process = subprocess.Popen(arguments, cwd=site.folder, env=environment(site.folder), stderr=file)
    try:
        wait_for(lambda: (site.folder / "stalled").exists() or process.poll() is not None, "the stall")
        time.sleep(0.3)  # into the query; a signal just before it must have the same effect
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 1
    finally:
        process.kill()
    assert "DagsterExecutionInterruptedError" in log.read_text()
    assert site.rows() == site.rows(table="silver/later") == [(1, "a")]
    assert (site.state().status, site.state().last_error) == ("FAILED", "The run was interrupted.")
    assert site.run().affected_rows == 2


@pytest.mark.exhaustive
def test_four_runs_and_a_sensor_share_one_duckdb_file(site, dagster, clock):
    for number in range(3):
        site.deliver("id,v", f"{number},a")
    # Elsewhere, because each tick writes the site's pipeline.yaml anew.
    path = site.folder / "copy.yaml"
    path.write_text(site.path.read_text())
    env = environment(site.folder, INCREMENTAL_ASSETS_PIPELINE=str(path))
    runs = [subprocess.Popen([sys.executable, "-c", RUN_IN_PROCESS], cwd=site.folder, env=env) for _ in range(4)]
    try:
        wait_for(lambda: dagster.tick() and all(run.poll() is not None for run in runs), "the runs")
    finally:
        for run in runs:
            run.kill()
    assert [run.returncode for run in runs] == [0] * 4
    assert len(site.rows(table="bronze/t")) == len(site.rows()) == 3
    assert "no new file among 3" in dagster.skipped()


def test_the_shop_tells_its_story(tmp_path, monkeypatch, capsys):
    def shop(*arguments):
        monkeypatch.setattr(sys, "argv", ["example", *arguments])
        main()
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    assert "5 inserted; 5 rows in all" in shop()
    assert "nothing to merge" in shop()
    assert "comes late" in shop("next")
    second = shop()
    assert "1 inserted, 1 updated, 1 unchanged, 1 stale, 1 rejected" in second
    assert "order_id 1002: status placed -> shipped" in second
    assert "rule     usual_size: 1 row failing" in second
    assert re.search(
        r"1001 +placed 2026-03-02 09:00:00 2026-03-02 15:40:00\n +1001 shipped 2026-03-02 15:40:00", second
    )
    shop("next")
    assert "1 inserted, 1 deleted" in shop()
    assert "last batch" in shop("next")


def test_a_users_own_folder_named_shop_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop").mkdir()
    with pytest.raises(DeclarationError, match="is not the example"):
        example.install()
    assert not list((tmp_path / "shop").iterdir())
