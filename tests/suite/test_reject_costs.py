"""Rejects cost in proportion to their number. At these sizes, work that grows with its square takes many minutes."""

import time

import pytest

pytestmark = [pytest.mark.engines("duckdb", "postgres"), pytest.mark.exhaustive]

MOST_SECONDS = 45


def timed_run(site, **options):
    start = time.monotonic()
    result = site.run(**options)
    assert time.monotonic() - start < MOST_SECONDS
    return result


def test_many_versions_of_one_key_that_are_good_and_bad_in_turn(site, engine):
    if engine == "duckdb":
        site.config["warehouse"]["memory_limit"] = "500MB"
    site.declare({"id": "bigint", "n": "integer"})
    site.deliver("id,n", *(f"1,{'bad' if number % 2 else number}" for number in range(100_000)))
    result = timed_run(site)
    assert (result.rejected_rows, result.open_rejects, site.rows()) == (50_000, 1, [(1, 99_998)])


def test_a_rebuild_of_a_large_table_with_many_open_rejects(site):
    site.declare({"id": "bigint", "n": "integer"})
    site.deliver("id,n", *(f"{key},{1 if key % 100 else 'bad'}" for key in range(200_000)))
    assert timed_run(site).open_rejects == timed_run(site, mode="rebuild").open_rejects == 2000
