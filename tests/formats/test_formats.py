"""What each released format stored still opens, whole. There is a folder here for each before the present one."""

import shutil
from pathlib import Path

import duckdb
import pytest

from incremental_assets import Pipeline
from incremental_assets.state.tables import FORMAT_VERSION
from tests.site import counts


@pytest.fixture(params=range(1, FORMAT_VERSION))
def pipeline(request, tmp_path):
    shutil.copytree(Path(__file__).parent / str(request.param), tmp_path, dirs_exist_ok=True)
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        db.execute((tmp_path / "warehouse.sql").read_text(encoding="utf-8"))
    return Pipeline.from_yaml(tmp_path / "pipeline.yaml")


def test_nothing_is_loaded_or_merged_again(pipeline):
    results = pipeline.run().values()
    assert {result.status for result in results} == {"NO_NEW_DATA", "NO_DATA_TO_MERGE"}
    assert not any(result.warnings for result in results)


def test_a_rebuild_gives_the_same_rows_hashes_and_feed(pipeline):
    def stored():
        tables = ("silver/orders", "silver/orders__changes", "silver/extracted", "silver/theirs")
        reject_ids = pipeline.read("silver/orders__rejects")["audit__reject_id"].tolist()
        return [pipeline.read(table).to_csv() for table in tables], reject_ids

    before = stored()
    pipeline.run(mode="rebuild")
    assert stored() == before


def test_new_rows_meet_the_stored_versions_and_deletes(pipeline):
    lines = ["id,amount,note,day,op", "1,1.5,é,2026-01-04,", "2,9,late,2026-01-02,", "5,5,new,2026-01-04,"]
    (pipeline.root / "orders" / "20260104.csv").write_text("\n".join(lines), encoding="utf-8")
    assert counts(pipeline.run()["silver/orders"]) == {"unchanged": 1, "stale": 1, "inserted": 1}
    assert pipeline.read("silver/orders")["id"].tolist() == [1, 5]
