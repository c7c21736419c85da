"""What holds for the warehouses of every released format."""

from collections import Counter

import pytest

from incremental_assets import RunFailed
from incremental_assets.state.tables import FORMAT_VERSION
from tests.releases.projects import HERE, RECORDED_FORMATS, query

pytestmark = pytest.mark.engines("duckdb", "postgres")

RECORDING = ("pipeline.yaml", "story.py", "duckdb.sql", "duckdb.json", "postgres.sql", "postgres.json")
# By format: the Silver that its release left failed, and the tables at which it only warned or looked away.
FAILED_TABLES = {1: {"bronze/names"}, 2: {"silver/stock", "bronze/tickets", "silver/clicks"}}
# By format: the tables that the first run has cause to read again. Its own tests check what becomes of them.
READ_AGAIN = {1: {"names"}, 2: {"suppliers", "customers", "payments", "tickets", "teams"}}


@pytest.fixture(params=RECORDED_FORMATS)
def version(request):
    return request.param


def run(pipeline, version, **options):
    """Run every table, and return the results of those that do not fail."""
    with pytest.raises(RunFailed) as caught:
        pipeline.run(**options)
    assert set(caught.value.errors) == FAILED_TABLES[version]
    return caught.value.results


def check_nothing_was_read(results, version):
    results = {key: result for key, result in results.items() if key.split("/")[1] not in READ_AGAIN[version]}
    for count in ("loaded_files", "loaded_rows", "rows_read"):
        assert [key for key, result in results.items() if getattr(result, count, 0)] == [], count


def test_every_released_format_has_a_recording():
    """Every format before the present one has been released. So record a format before raising FORMAT_VERSION."""
    wanted = [f"{version}/{name}" for version in range(1, FORMAT_VERSION) for name in RECORDING]
    assert [path for path in wanted if not (HERE / path).exists()] == []


def test_the_first_run_loads_nothing_twice_and_brings_the_present_format(version, pipeline):
    check_nothing_was_read(run(pipeline, version), version)
    assert query(pipeline, "SELECT MAX(version) FROM etl.format_version") == [(FORMAT_VERSION,)]


def test_a_dry_run_status_and_read_leave_a_warehouse_in_its_format(version, pipeline):
    def state():
        tables = ("job_state", "loaded_files", "runs")
        return [Counter(query(pipeline, f"SELECT * FROM etl.{table}")) for table in tables]

    before = state()
    check_nothing_was_read(run(pipeline, version, dry_run=True), version)
    assert pipeline.status()["row_count"].min() > 0
    assert set(pipeline.runs()["asset"]) == set(map(str, pipeline.tables))
    for key in map(str, pipeline.tables):
        assert not pipeline.read(key).empty
    assert query(pipeline, "SELECT version FROM etl.format_version") == [(version,)]
    assert state() == before
