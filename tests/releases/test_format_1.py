"""Warehouses of format 1 go on as they would have in their release.

The folder 1/ declares every key that the release knew. 1/defaults/ is a second, small DuckDB warehouse, whose
declaration leaves nearly every setting out.
"""

import shutil

import pytest

from incremental_assets import Pipeline
from tests.releases.projects import HERE, execute, recorded, story_of
from tests.site import counts

pytestmark = pytest.mark.engines("duckdb", "postgres")


@pytest.fixture
def version():
    return 1


def test_the_later_period_has_the_same_counts_and_hashes(version, pipeline, engine):
    assert story_of(version).later_period(pipeline) == recorded(version, engine)


def test_a_rebuild_changes_nothing_that_the_release_stored(pipeline):
    def stored():
        tables = [f"silver/{name}" for name in ("orders", "shouted", "prices", "customers", "events")]
        tables += ["silver/orders__changes", "silver/prices__changes"]
        values = [pipeline.read(table).filter(regex="^(?!audit__(ingest|update)_)").to_csv() for table in tables]
        return values, pipeline.read("silver/orders__rejects")["audit__reject_id"].tolist()

    before = stored()
    pipeline.run([key for key in map(str, pipeline.tables) if key != "silver/names"], mode="rebuild")
    assert stored() == before


def test_a_dry_run_warns_of_nothing(pipeline):
    results = pipeline.run(dry_run=True)
    assert {key: result.warnings for key, result in results.items() if result.warnings} == {}


# The warehouse with default settings


@pytest.fixture
def defaults(tmp_path):
    shutil.copytree(HERE / "1" / "defaults", tmp_path, dirs_exist_ok=True)
    pipeline = Pipeline.from_yaml(tmp_path / "pipeline.yaml")
    execute(pipeline, (tmp_path / "warehouse.sql").read_text(encoding="utf-8"))
    return pipeline


def test_nothing_is_loaded_or_merged_again(defaults):
    results = defaults.run().values()
    assert {result.status for result in results} == {"NO_NEW_DATA", "NO_DATA_TO_MERGE"}
    assert not any(result.warnings for result in results)


def test_a_rebuild_gives_the_same_rows_hashes_and_feed(defaults):
    def stored():
        tables = ("silver/orders", "silver/orders__changes", "silver/extracted", "silver/theirs")
        reject_ids = defaults.read("silver/orders__rejects")["audit__reject_id"].tolist()
        return [defaults.read(table).to_csv() for table in tables], reject_ids

    before = stored()
    defaults.run(mode="rebuild")
    assert stored() == before


def test_new_rows_meet_the_stored_versions_and_deletes(defaults):
    lines = ["id,amount,note,day,op", "1,1.5,é,2026-01-04,", "2,9,late,2026-01-02,", "5,5,new,2026-01-04,"]
    (defaults.root / "orders" / "20260104.csv").write_text("\n".join(lines), encoding="utf-8")
    assert counts(defaults.run()["silver/orders"]) == {"unchanged": 1, "stale": 1, "inserted": 1}
    assert defaults.read("silver/orders")["id"].tolist() == [1, 5]
