"""`parallel`: several tables at once."""

import threading
from contextlib import suppress

import pytest

from incremental_assets import RunFailed
from incremental_assets.core.options import Options
from incremental_assets.pipeline.selection import run_tables
from tests.site import intercepted

pytestmark = pytest.mark.closes_duckdb
ENDLESS = {"duckdb": "SUM(hash(i)) FROM range(1000000000000000) t(i)", "postgres": "1 FROM pg_sleep(3600)"}


def declare(site, *names, threads=3):
    site.config |= {"parallel": threads, "bronze": {}, "silver": {}}
    for name in names:
        site.config["bronze"][name] = {"files": {"path": name}}
        site.config["silver"][name] = {"source": name, "key": "id", "columns": {"id": "bigint"}, "history": True}
        (site.folder / name).mkdir()
        (site.folder / name / "a.csv").write_text("id\n1\n2\n")


def writes(sql, table):
    return sql.startswith("INSERT INTO") and table in sql.split()[2].lower().replace('"', "").replace("_", ".")


@pytest.mark.engines("duckdb", "postgres", "oracle")
@pytest.mark.everywhere
@pytest.mark.exhaustive("oracle")
def test_a_silver_starts_as_soon_as_its_own_source_is_done(site):
    declare(site, "slow", "quick", "bad", "other")
    (site.folder / "bad" / "a.csv").write_bytes(b"\0\1\2")
    merged = threading.Event()

    def hook(engine, sql, send):
        if writes(sql, "bronze.slow"):
            assert merged.wait(120)
        if writes(sql, "silver.quick"):
            merged.set()
        return send()

    with intercepted(hook), pytest.raises(RunFailed) as caught:
        site.run()
    assert list(caught.value.errors) == ["bronze/bad"]
    assert [site.rows(table=f"silver/{name}") for name in ("slow", "quick", "other")] == [[(1,), (2,)]] * 3
    assert "RUNNING" not in set(site.pipeline.status()["status"])


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.everywhere
def test_stopping_cancels_every_statement_and_rolls_back(site):
    declare(site, "a", "b", "c", "later")
    stalled = threading.Barrier(3)

    def hook(engine, sql, send):
        written = send()
        if writes(sql, "bronze.a") or writes(sql, "bronze.b"):
            stalled.wait(120)
            engine.rows(f"SELECT {ENDLESS[engine.name]}")
        elif writes(sql, "bronze.c"):
            stalled.wait(120)
        return written

    with intercepted(hook), site.session() as session:
        outcomes = run_tables(session, [key for key in site.pipeline.tables if key.layer == "bronze"][:3], Options())
        assert str(next(outcomes)[0]) == "bronze/c"
        with suppress(KeyboardInterrupt):
            outcomes.throw(KeyboardInterrupt)
    assert [site.state(f"bronze/{name}").last_error for name in "abc"] == ["The run was interrupted."] * 2 + [None]
    assert site.pipeline.run()["silver/a"].row_count == 2
    assert len(site.rows(table="bronze/a")) == 2


@pytest.mark.engines("duckdb")
def test_a_dry_run_gives_the_same_as_without(site):
    declare(site, "a", "b")
    assert [result.row_count for result in site.pipeline.run(dry_run=True).values()] == [2] * 4


@pytest.mark.engines("postgres")
def test_a_warehouse_that_refuses_the_login_fails_each_table(site):
    declare(site, "a", "b")
    site.config["warehouse"] = site.config["warehouse"] | {"password": "wrong"}
    with pytest.raises(RunFailed) as caught:
        site.run()
    assert sorted(caught.value.errors) == ["bronze/a", "bronze/b"]


@pytest.mark.engines("duckdb")
def test_sql_that_reads_another_bronze_fails_that_silver_alone(site):
    declare(site, "a", "lookup")
    site.config["silver"]["a"]["sql"] = "SELECT * FROM bronze.a UNION ALL SELECT * FROM bronze.lookup"
    with pytest.raises(RunFailed, match="also reads bronze/lookup") as caught:
        site.pipeline.run()
    assert list(caught.value.errors) == ["silver/a"]
