"""Many rejects, at sizes where work that grows with their square runs out of memory. The benchmarks have the times."""

import pytest

pytestmark = [pytest.mark.engines("duckdb", "postgres"), pytest.mark.exhaustive]


def test_many_versions_of_one_key_that_are_good_and_bad_in_turn(site, engine):
    if engine == "duckdb":
        site.config["warehouse"]["memory_limit"] = "500MB"
    site.declare({"id": "bigint", "n": "integer"})
    site.deliver("id,n", *(f"1,{'bad' if number % 2 else number}" for number in range(100_000)))
    result = site.run()
    assert (result.rejected_rows, result.open_rejects, site.rows()) == (50_000, 1, [(1, 99_998)])


def test_a_rebuild_of_a_large_table_with_many_open_rejects(site):
    site.declare({"id": "bigint", "n": "integer"})
    site.deliver("id,n", *(f"{key},{1 if key % 100 else 'bad'}" for key in range(200_000)))
    assert site.run().open_rejects == site.run(mode="rebuild").open_rejects == 2000
