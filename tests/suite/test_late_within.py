"""An external Bronze of which runs read only the recent rows, and `reconcile` the rest."""

from datetime import UTC, datetime, timedelta

import pytest

from incremental_assets.sensing.tick import sense
from tests.site import counts, table_key
from tests.suite.routes import last_compared

NOON = datetime(2025, 10, 20, 12, 30, tzinfo=UTC)


@pytest.fixture
def add(site):
    """Appends rows, each given as its key and how many hours before noon it is stamped."""
    name = site.create("orders", id="text", audit__ingest_timestamp="timestamp", audit__update_timestamp="timestamp")

    def declare(late_within):
        site.declare(bronze={"external": {"table": name, "late_within": late_within}}, columns={"id": "text"})

    def add(**ages):
        times = {key: None if age is None else NOON - timedelta(hours=age) for key, age in ages.items()}
        site.insert(name, *((key, time, time) for key, time in times.items()))

    add.declare = declare
    declare("1d")
    add(old=100, newest=0)
    site.run()
    return add


def keys(site):
    return sorted(key for (key,) in site.rows("id"))


def is_due(site):
    return table_key("silver/t") in sense(site.pipeline, None).wanted


def test_a_row_within_the_bound_arrives_even_beside_a_much_newer_one(site, add):
    assert not is_due(site)
    add(late=24)
    assert is_due(site)
    assert counts(site.run()) == {"inserted": 1}
    add(later=23, much_newer=-1000, future=-900_000)
    assert site.run().inserted_rows == 3
    assert (site.run().status, is_due(site)) == ("NO_DATA_TO_MERGE", False)
    assert site.pipeline.reconcile()["bronze/t"].late_rows == 0


@pytest.mark.engines("duckdb", "postgres", "oracle")  # on Snowflake any change moves the token
@pytest.mark.parametrize("age", [100, 50, 24.25, None], ids=["a merged hour", "a new hour", "just", "no time"])
def test_a_row_beyond_the_bound_is_left_to_reconcile_and_then_merged(site, add, age):
    add(missed=age)
    assert (site.run().status, is_due(site)) == ("NO_DATA_TO_MERGE", False)
    assert site.pipeline.reconcile(repair=False)["bronze/t"].late_rows == 1
    assert not is_due(site)
    assert site.pipeline.reconcile()["bronze/t"].late_rows == 1
    assert is_due(site)
    assert site.run().inserted_rows == 1
    assert keys(site) == ["missed", "newest", "old"]
    assert (site.pipeline.reconcile()["bronze/t"].late_rows, is_due(site)) == (0, False)


def test_any_run_looks_beyond_the_bound_when_that_is_due(site, add):
    first = site.loaded.compared_at
    add(missed=100)
    assert (counts(site.run()), site.loaded.compared_at) == ({}, first)
    last_compared(site, days=1)
    assert site.run().inserted_rows == 1
    assert site.loaded.compared_at > first


def test_reconcile_does_not_count_the_rows_that_the_next_run_will_read(site, add):
    add(missed=50, fresh=-1, late=2)
    assert site.pipeline.reconcile(repair=False)["bronze/t"].late_rows == 1
    site.run()
    assert keys(site) == ["fresh", "late", "newest", "old"]
    assert site.pipeline.reconcile()["bronze/t"].late_rows == 1
    assert site.run().inserted_rows == 1


@pytest.mark.parametrize("late_within", ["2d", None])
def test_an_edit_of_the_bound_reads_all_rows_once(site, add, late_within):
    add(missed=500)
    site.run()
    add.declare(late_within)
    assert site.run().inserted_rows == 1
