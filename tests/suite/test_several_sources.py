"""Several Bronze tables merge into one Silver as one Bronze would, each at its own pace."""

import random
from datetime import datetime
from decimal import Decimal

import dagster as dg
import pytest

from incremental_assets import DeclarationError, RunFailed, build_definitions
from incremental_assets.sensing.tick import sense
from tests.site import counts


def add_feed(site, name):
    """Declare a second folder, and return a function that delivers to it."""
    (folder := site.folder / name).mkdir()
    site.config["bronze"][name] = {"files": site.config["bronze"]["t"]["files"] | {"path": name}}
    site.silver["source"] = [*site.pipeline.silver["t"].sources, name]
    return lambda *lines, **options: (path := site.deliver(*lines, **options)).rename(folder / path.name)


def add_external(site, name, **columns):
    table = site.create(name, **columns, at="timestamp")
    site.config["bronze"][name] = {"external": {"table": table, "ingest_timestamp": "at", "update_timestamp": "at"}}
    site.silver["source"] = [*site.pipeline.silver["t"].sources, name]
    return table


@pytest.mark.everywhere
def test_a_source_is_added_and_removed(site):
    site.silver["deleted_when"] = {"column": "op", "values": "D", "optional": True}
    site.load("id,v", "1,us", "2,us", "3,us", hour=10)
    europe = add_feed(site, "eu")
    europe("V,ID,op", "older,1,", "eu,4,", "eu,x,", hour=9)
    europe("v,id,op", ",2,D", hour=11)
    assert counts(site.run()) == {"inserted": 1, "deleted": 1, "unchanged": 2, "duplicate": 2, "rejected": 1}
    assert site.load("id,v", "2,late", "4,us", hour=10) == {"stale": 1, "updated": 1}
    assert counts(site.run()) == {}
    assert site.rows() == [(1, "us"), (3, "us"), (4, "us")]
    assert site.rows("audit__bronze", "id", table="silver/t__rejects") == [("eu", "x")]
    assert counts(site.run(mode="replay_rejects")) == {"rejected": 1}

    site.silver["source"] = "t"
    site.confirmed("no longer holds what 1 row .*`source` changed")
    assert site.rows() == [(1, "us"), (2, "late"), (3, "us"), (4, "us")]


def test_any_order_of_runs_gives_what_one_bronze_would(site):
    generator = random.Random(1)
    feeds = [site.deliver, add_feed(site, "eu")]
    expected = {}
    for hour in generator.sample(range(24), 8):
        rows = [(generator.randrange(4), f"{hour}-{n}") for n in range(3)]
        generator.choice(feeds)("id,v", *(f"{id},{v}" for id, v in rows), hour=hour)
        expected |= {id: (hour, v) for id, v in rows if hour >= expected.get(id, (0,))[0]}
        # One source's load commits long before its merge, and behind the other's.
        site.run(select=generator.choice([["bronze/eu"], ["bronze/t", "silver/t"], ["bronze/eu", "silver/t"]]))
    preview = counts(site.run(dry_run=True))
    assert counts(site.run()) == preview
    assert site.rows() == sorted((id, v) for id, (_, v) in expected.items())
    assert site.run(mode="rebuild").affected_rows == 0


def test_files_and_external_tables_keep_their_own_types_and_progress(site):
    site.declare({"id": "bigint", "unit_price": "decimal(9,3)"}, decimal_separator=",", max_reject_ratio=1)
    first, second = (add_external(site, name, id="bigint", unitprice="decimal(9,4)") for name in ("a", "b"))
    site.insert(first, (1, Decimal("1.125"), datetime(2026, 1, 5)), (5, Decimal("0.0001"), datetime(2026, 1, 5)))
    assert site.load("id,Unit Price", "2,1.125") == {"inserted": 2, "rejected": 1}
    site.insert(second, (3, 3, datetime(2026, 1, 1)))  # behind every watermark
    assert counts(site.run()) == {"inserted": 1}
    assert site.load("id,Unit Price", '4,"0,5"') == {"inserted": 1}
    assert counts(site.run()) == {}
    assert site.rows() == [(1, Decimal("1.125")), (2, 1125), (3, 3), (4, Decimal("0.5"))]


def test_a_source_that_fails_holds_up_only_its_own_rows(site):
    table = add_external(site, "theirs", id="bigint", v="text")
    site.insert(table, (1, "theirs", datetime(2026, 1, 1)))
    site.load("id,v", "2,ours")
    site.config["bronze"]["theirs"]["external"]["update_timestamp"] = "missing"
    site.insert(table, (3, "theirs", datetime(2026, 1, 1)))
    site.deliver("id,v", "4,ours")
    with pytest.raises(RunFailed) as caught:
        site.run()
    assert list(caught.value.errors) == ["bronze/theirs"]
    assert "bronze/theirs are held up" in caught.value.results["silver/t"].warnings[0]
    for mode in ("rebuild", "replay_rejects"):
        site.fails(DeclarationError, "no column missing", select="silver/t", mode=mode, confirm=True)
    site.silver["order_by"] = "v"  # nor is an edit applied without it
    site.fails(DeclarationError, "no column missing", select="silver/t")
    del site.silver["order_by"]
    assert site.rows("id") == [(1,), (2,), (4,)]
    site.config["bronze"]["theirs"]["external"]["update_timestamp"] = "at"
    assert (site.run().inserted_rows, len(site.rows())) == (1, 4)


@pytest.mark.engines("duckdb", "postgres")
def test_sql_may_unite_them(site):
    europe = add_feed(site, "eu")
    audit = "audit__ingest_timestamp, audit__update_timestamp"
    site.silver["sql"] = f"SELECT id, v, {audit} FROM bronze.t UNION ALL SELECT nr, wert, {audit} FROM bronze.eu"
    site.deliver("id,v", "1,a")
    assert "until bronze/eu has had a delivery" in site.run().warnings[0]
    europe("nr,wert", "2,b")
    assert counts(site.run(dry_run=True)) == counts(site.run()) == {"inserted": 2}
    europe("nr,wert", "3,c")
    site.run(select="bronze/eu")
    assert site.load("id,v", "4,d") == {"inserted": 2}


@pytest.mark.engines("duckdb")
def test_a_column_that_one_source_lacks_does_not_pass_for_null(site):
    add_external(site, "theirs", id="bigint")
    site.deliver("id,v", "1,a")
    site.fails(DeclarationError, "no column v in landed.theirs")
    site.silver.update(columns={}, order_by="v")
    site.fails(DeclarationError, "no column v in landed.theirs")


@pytest.mark.engines("duckdb")
def test_a_reject_is_not_replayed_without_its_value_once_the_sources_trade_places(site):
    site.declare({"id": "bigint", "unit_price": "integer"})
    add_external(site, "theirs", id="bigint", unitprice="text")
    site.load("id,unit_price", "1,x")
    site.silver["source"].reverse()
    site.fails(DeclarationError, "has values in unit_price.*rebuild", mode="replay_rejects")
    site.run(mode="rebuild")
    assert (counts(site.run(mode="replay_rejects")), site.rows()) == ({"rejected": 1}, [])


@pytest.mark.engines("duckdb")
def test_what_cannot_work_is_refused_at_load(site):
    add_feed(site, "eu")
    site.silver["sql"] = "SELECT * FROM bronze.t JOIN bronze.eu USING (id)"
    with pytest.raises(DeclarationError, match=r"uses a join.*downstream of Silver"):
        site.run()
    del site.silver["sql"]
    site.config["bronze"]["eu"]["files"]["snapshot"] = True
    with pytest.raises(DeclarationError, match="would delete the other sources' keys"):
        site.run()


@pytest.mark.engines("duckdb")
def test_dagster_shows_each_source_and_the_sensor_follows_each(site):
    europe = add_feed(site, "eu")
    site.silver["columns"]["v"] = {"type": "text", "source_column": ["v", "wert"]}
    site.deliver("id,v", "1,a")
    europe("id,wert", "2,b")
    run = build_definitions(site.pipeline).resolve_job_def("incremental_load").execute_in_process()
    [silver] = [m for m in run.asset_materializations_for_node("load_tables") if m.asset_key.path[0] == "silver"]
    assert set(silver.metadata["dagster/column_lineage"].value.deps_by_column["v"]) == {
        dg.TableColumnDep(dg.AssetKey(["bronze", "t"]), "v"),
        dg.TableColumnDep(dg.AssetKey(["bronze", "eu"]), "wert"),
    }

    assert not sense(site.pipeline, None).wanted
    europe("id,wert", "3,c")
    site.run(select="bronze/eu")
    tick = sense(site.pipeline, None)
    assert list(map(str, tick.wanted)) == ["silver/t"]
    assert not sense(site.pipeline, tick.cursor).wanted  # it backs off, though bronze/t has nothing due
