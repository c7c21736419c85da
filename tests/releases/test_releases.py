"""What was written against a release keeps working, and what it stored goes on as it would have there.

There is a folder for each release. Its .sql, .json and .txt files were written by that release, through record.py.
"""

import json
import os
import shutil
from importlib import import_module
from pathlib import Path
from unittest import mock

import duckdb
import psycopg
import pytest

HERE = Path(__file__).parent


@pytest.fixture(params=["1"])
def release(request):
    with mock.patch.dict(os.environ):
        yield request.param


@pytest.fixture
def story(release):
    return import_module(f"tests.releases.{release}.story")


@pytest.fixture
def pipeline(release, story, engine, warehouse, tmp_path):
    """The release's pipeline, on the warehouse that the release filled."""
    shutil.copy(HERE / release / "pipeline.yaml", tmp_path)
    dump = (HERE / release / f"{engine}.sql").read_text(encoding="utf-8")
    with (
        psycopg.connect(warehouse["url"]) if "url" in warehouse else duckdb.connect(tmp_path / "warehouse.duckdb") as db
    ):
        db.execute(dump)
    pipeline = story.declare(tmp_path, warehouse)
    story.deliver(pipeline, story.FIRST_FILES)
    return pipeline


def test_a_released_program_meets_every_name_that_it_did(release, story, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    story.set_variables()
    found = set(import_module(f"tests.releases.{release}.program").main())
    assert set((HERE / release / "program.txt").read_text(encoding="utf-8").splitlines()) - found == set()


@pytest.mark.engines("duckdb", "postgres")
def test_a_released_warehouse_goes_on_with_the_same_counts_and_hashes(release, story, pipeline, engine):
    assert story.later_period(pipeline) == json.loads((HERE / release / f"{engine}.json").read_text(encoding="utf-8"))


@pytest.mark.engines("duckdb", "postgres")
def test_a_rebuild_changes_nothing_that_a_release_stored(pipeline):
    def stored():
        tables = [f"silver/{name}" for name in ("orders", "shouted", "prices", "customers", "events")]
        tables += ["silver/orders__changes", "silver/prices__changes"]
        values = [pipeline.read(table).filter(regex="^(?!audit__(ingest|update)_)").to_csv() for table in tables]
        return values, pipeline.read("silver/orders__rejects")["audit__reject_id"].tolist()

    before = stored()
    pipeline.run([key for key in pipeline.keys if key != "silver/names"], mode="rebuild")
    assert stored() == before


@pytest.mark.engines("duckdb", "postgres")
def test_a_dry_run_and_status_leave_a_released_warehouse_in_its_format(release, story, pipeline):
    results = pipeline.run(dry_run=True).values()
    assert [(r.table_name, r.warnings) for r in results if r.warnings or getattr(r, "loaded_files", 0)] == []
    assert sum(getattr(result, "rows_read", 0) for result in results) == 0
    assert pipeline.status()["row_count"].min() > 0
    assert set(pipeline.runs()["asset"]) == set(pipeline.keys)
    assert story.execute(pipeline, "SELECT version FROM etl.format_version", fetch=True) == [(int(release),)]
