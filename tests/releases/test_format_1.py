"""Warehouses of format 1 go on as they would have in their release.

The folder 1/ declares every key that the release knew. 1/defaults/ is a second, small DuckDB warehouse, whose
declaration leaves nearly every setting out.
"""

import re
import shutil

import pytest

from incremental_assets import Pipeline, RunFailed
from tests.releases.projects import HERE, editing_declaration, execute, recorded, story_of
from tests.site import counts

pytestmark = pytest.mark.engines("duckdb", "postgres")


@pytest.fixture
def version():
    return 1


@pytest.fixture
def upgraded(pipeline):
    """The pipeline after the changelog's step for a table that is not to be compared with its source each day."""
    with editing_declaration(pipeline.root) as declaration:
        declaration["bronze"]["names"]["database"]["reconcile"] = {"schedule": None}
    return Pipeline.from_yaml(pipeline.root / "pipeline.yaml")


def test_a_table_that_never_took_deletes_stops_before_its_first(pipeline):
    with pytest.raises(RunFailed, match=r"bronze/names: 1 key is in raw\.names, but gone from the source"):
        pipeline.run()
    assert sorted(pipeline.read("silver/names")["id"]) == [1, 2, 3, 9]
    pipeline.run(confirm=True)
    assert sorted(pipeline.read("silver/names")["id"]) == [1, 2, 9]


def test_the_later_period_has_the_same_counts_and_hashes(version, upgraded, engine):
    found = story_of(version).later_period(upgraded)
    wanted = recorded(version, engine)
    # A database's text is no longer trimmed, so the first run merges it again.
    for table in ("silver/customers", "silver/names"):
        assert not re.search("inserted|updated|deleted", found["quiet"]["counts"].pop(table))
        del wanted["quiet"]["counts"][table]
    assert found == wanted


def test_a_rebuild_changes_nothing_that_the_release_stored(upgraded):
    pipeline = upgraded

    def stored():
        tables = [f"silver/{name}" for name in ("orders", "shouted", "prices", "customers", "events")]
        tables += ["silver/orders__changes", "silver/prices__changes"]
        values = [pipeline.read(table).filter(regex="^(?!audit__(ingest|update)_)").to_csv() for table in tables]
        return values, pipeline.read("silver/orders__rejects")["audit__reject_id"].tolist()

    before = stored()
    pipeline.run([key for key in map(str, pipeline.tables) if key != "silver/names"], mode="rebuild")
    assert stored() == before


def test_a_dry_run_warns_of_nothing(upgraded):
    results = upgraded.run(dry_run=True)
    assert {key: result.warnings for key, result in results.items() if result.warnings} == {}


# The warehouse with default settings


@pytest.fixture
def defaults(tmp_path):
    shutil.copytree(HERE / "1" / "defaults", tmp_path, dirs_exist_ok=True)
    pipeline = Pipeline.from_yaml(tmp_path / "pipeline.yaml")
    execute(pipeline, (tmp_path / "warehouse.sql").read_text(encoding="utf-8"))
    return pipeline


def test_nothing_is_loaded_again_or_changed(defaults):
    first = defaults.run()
    assert {first[f"bronze/{name}"].status for name in defaults.bronze} == {"NO_NEW_DATA"}
    changed = {key: counts(result) for key, result in first.items() if key.startswith("silver/")}
    assert changed == {"silver/orders": {}, "silver/extracted": {"unchanged": 1}, "silver/theirs": {}}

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
