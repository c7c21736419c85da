"""What DuckDB does differently for a load of many rows: how it compresses Bronze, and how much memory it takes."""

import subprocess
import sys

import duckdb
import pytest

from incremental_assets.engines.duckdb import memory

pytestmark = [pytest.mark.engines("duckdb"), pytest.mark.closes_duckdb]

ROWS = 130_000


def deliver_many(site):
    site.deliver("id,v", *(f"{key},kind {key % 3}" for key in range(ROWS)))


def compressed_by_zstd(site):
    with site.session() as session:
        return session.db.rows(
            "SELECT DISTINCT column_name FROM pragma_storage_info('bronze.t') WHERE compression = 'ZSTD'"
        )


def test_only_varied_text_is_compressed_by_zstd_and_it_can_be_purged_and_read_again(site):
    site.config["bronze"]["t"]["retention"] = 0
    deliver_many(site)
    site.run()
    assert compressed_by_zstd(site) == [("id",)]
    site.deliver("id,v", "7,new")
    site.run()
    assert site.pipeline.purge()["bronze/t"].purged_rows == 1
    assert site.run(mode="rebuild").unchanged_rows == ROWS


def test_a_file_of_a_duckdb_that_has_no_zstd_is_loaded_too(site, tmp_path):
    path = tmp_path / "old.duckdb"
    duckdb.connect().execute(f"ATTACH '{path}' AS old (STORAGE_VERSION 'v1.0.0'); DETACH old")
    site.config["warehouse"] = {"type": "duckdb", "path": str(path)}
    deliver_many(site)
    assert site.run().inserted_rows == ROWS
    assert compressed_by_zstd(site) == []


@pytest.mark.parametrize("parallel", [1, 2])
def test_a_run_that_needs_more_memory_than_it_started_with_gets_it(site, monkeypatch, caplog, parallel):
    monkeypatch.setattr(memory, "budget", lambda *_: 6 << 20)
    site.config["parallel"] = parallel
    deliver_many(site)
    assert site.run().inserted_rows == ROWS
    assert "trying again" in caplog.text and "Out of Memory" in caplog.text


@pytest.mark.parametrize("parallel", [1, 2])
def test_runs_leave_the_limit_of_a_connection_that_stays_open_as_it_was(site, parallel):
    site.config["parallel"] = parallel
    with duckdb.connect(site.config["warehouse"]["path"]) as own:
        own.execute("SET memory_limit = '3GB'")
        for number in range(3):
            site.load("id,v", f"{number},a")
            assert own.execute("SELECT current_setting('memory_limit')").fetchall() == [("2.7 GiB",)]


@pytest.mark.parametrize(("cause", "too_low"), [("(3.6 MiB/3.6 MiB used)", True), ("(bad allocation)", False)])
def test_the_limit_is_not_blamed_for_memory_that_the_system_refuses(tmp_path, cause, too_low):
    limit = memory.Memory(tmp_path, fixed=False)
    with duckdb.connect() as connection:
        limit.lower(connection)
    assert limit.was_too_low(duckdb.Error(f"Out of Memory Error: Failed to allocate block {cause}")) == too_low


def test_a_limit_that_the_user_has_set_is_never_raised(site):
    site.config["warehouse"] = site.config["warehouse"] | {"memory_limit": "6MB"}
    deliver_many(site)
    with pytest.raises(Exception, match="Out of Memory"):
        site.run()


@pytest.mark.parametrize(
    ("threads", "default", "wanted"), [(1, "18.6 GiB", 10**9), (8, "18.6 GiB", 4 * 10**9), (8, "1.0 GiB", 1 << 29)]
)
def test_the_budget_grows_with_the_threads_and_fits_a_container(threads, default, wanted):
    assert memory.budget(threads, default) == wanted


def test_under_a_cap_on_addresses_arrow_does_not_reserve_a_gigabyte_of_them(site):
    site.deliver("id,v", "1,a")
    program = """
import resource, sys
from incremental_assets import Pipeline
resource.setrlimit(resource.RLIMIT_AS, (10**11, 10**11))
Pipeline.from_yaml(sys.argv[1]).run()
print(sys.modules["pyarrow"].default_memory_pool().backend_name)"""
    assert subprocess.check_output([sys.executable, "-c", program, site.path], text=True) == "system\n"
