"""A table is one table however it is spelled, and its rows and its state belong together."""

import pickle
from datetime import datetime
from pathlib import Path

import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError, IncrementalError
from tests.site import counts, table_key


def spellings(site, layer):
    """Other names of a layer's default table."""
    with site.session() as session:
        table = session.table(table_key(f"{layer}/t"))
        settings = site.config["warehouse"]
    place = {
        "duckdb": lambda: Path(settings["path"]).stem,
        "postgres": lambda: settings["url"].rpartition("/")[2],
        "snowflake": lambda: settings["database"],
        "oracle": lambda: settings["user"],
    }[settings["type"]]()
    return [str(table), table.label.upper(), f"{place}.{table.label}"]


@pytest.mark.everywhere
def test_respelling_a_table_loads_nothing_again(site):
    site.load("id,v", "1,a")
    for bronze, silver in zip(spellings(site, "bronze"), spellings(site, "silver"), strict=True):
        site.config["bronze"]["t"]["target_table"] = bronze
        site.silver["target_table"] = silver
        assert counts(site.run()) == {}
    assert site.load("id,v", "1,b") == {"updated": 1}
    assert site.loaded.row_count == 2
    assert len(site.pipeline.runs()) == 10


@pytest.mark.engines("duckdb", "postgres")
def test_a_table_can_be_created_under_its_full_name(site):
    site.config["bronze"]["t"]["target_table"] = spellings(site, "bronze")[-1]
    assert site.load("id,v", "1,a") == {"inserted": 1}


@pytest.mark.engines("duckdb", "postgres")
def test_a_bare_name_means_the_default_schema(site, engine):
    site.config["bronze"]["t"]["target_table"] = "bare"
    site.load("id,v", "1,a")
    full = {"duckdb": "main.bare", "postgres": "public.bare"}[engine]
    site.config["bronze"]["t"]["target_table"] = full
    assert counts(site.run()) == {}
    site.silver["target_table"] = "bare"
    with pytest.raises(IncrementalError, match=f"both the table {full}"):
        site.run(select="silver/t")


@pytest.mark.engines("duckdb")
@pytest.mark.closes_duckdb
def test_renaming_the_database_loads_nothing_again(site):
    site.load("id,v", "1,a")
    for name in ("bronze", "silver", "incremental", "other"):
        path = Path(site.config["warehouse"]["path"])
        site.config["warehouse"]["path"] = str(path.rename(path.with_stem(name)))
        assert counts(site.run()) == {}
        assert site.loaded.row_count == 1


def test_rows_without_state_need_confirming(site):
    site.load("id,v", "1,a")
    site.config["schemas"] = {"incremental": "elsewhere"}
    for dry_run in (True, False):
        site.fails(ConfirmationNeeded, "holds 1 row,.*no record.*`schemas.incremental`.*confirm", dry_run=dry_run)
    assert len(site.rows(table="bronze/t")) == 1

    next(site.landing.iterdir()).unlink()
    assert counts(site.run(confirm=True)) == {"unchanged": 1}
    assert site.load("id,v", "1,b") == {"updated": 1}
    assert site.loaded.row_count == 2


def test_a_bronze_that_was_dropped_with_its_state_loads_again(site):
    site.load("id,v", "1,a")
    site.sql("DROP TABLE {bronze}")
    with site.session() as session:
        store = session.store
        session.db.execute(f"DELETE FROM {store.job_state} WHERE {store.rows_of(session.table(table_key('bronze/t')))}")
    site.run(dry_run=True)
    assert site.loaded.loaded_rows == 1
    assert counts(site.run()) == {"unchanged": 1}
    assert site.rows(table="bronze/t") == [("1", "a")]


def test_sql_is_compared_by_what_it_means(site):
    with site.session() as session:
        bronze = session.table(table_key("bronze/t")).label
    select = f"SELECT id, v, audit__ingest_timestamp, audit__update_timestamp FROM {bronze}"
    site.silver["sql"] = f"{select} -- WHERE v <> 'b'"
    site.load("id,v", "1,a", "2,b")
    site.silver["sql"] = f"/* all of it */ {select.replace(' FROM', chr(10) + '  FROM')} -- for now"
    assert counts(site.run()) == {}
    site.silver["sql"] = f"{select} --\nWHERE v <> 'b'"
    assert counts(site.run()) == {"unchanged": 1, "deleted": 1}
    assert site.rows() == [(1, "a")]


@pytest.mark.engines("duckdb")
def test_a_sources_sql_is_compared_by_what_it_means_too(site):
    table = site.create("orders", id="bigint", at="timestamp")
    database = {"table": table, "key": "id", "cursor": "at", "where": "id > 0 -- OR id < 0"}
    site.declare({}, bronze={"database": database})
    site.insert(table, (1, datetime(2026, 1, 1)), (-1, datetime(2020, 1, 1)))
    site.run()
    site.insert(table, (2, datetime(2020, 1, 1)))  # which only a comparison finds
    database |= {"where": "id > 0 -- positive", "table": f"warehouse.{table}"}
    site.run()
    assert (site.loaded.warnings, site.rows("id")) == ((), [(1,)])
    database["where"] = "id > 0 --\nOR id < 0"
    site.run()
    assert site.rows("id") == [(-1,), (1,), (2,)]


@pytest.mark.parametrize("loaded_before", [True, False])
def test_a_typo_in_a_new_silver_fails_that_silver_alone(site, loaded_before):
    if loaded_before:
        site.load("id,v,city", "1,a,Oslo")
    site.config["silver"]["new"] = {"source": "t", "key": "id", "columns": {"id": "bigint", "citty": "text"}}
    site.deliver("id,v,city", "2,b,Rome")
    assert counts(site.run(select=["bronze/t", "silver/t"])) == {"inserted": 1}
    site.deliver("id,v,city", "3,c,Bern")
    error = site.fails(DeclarationError, "silver/new: There is no column citty")
    assert (list(error.errors), counts(error.results["silver/t"])) == (["silver/new"], {"inserted": 1})

    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.results, type(copy.errors["silver/new"])) == (str(error), error.results, DeclarationError)


def test_a_file_that_lacks_what_another_has_is_still_refused(site):
    site.config["silver"]["new"] = {"source": "t", "key": "id", "columns": {"id": "bigint", "city": "text"}}
    short = site.deliver("id,v", "1,a")
    site.deliver("id,v,city", "2,b,Rome")
    site.fails(IncrementalError, f"{short.name}: it lacks city")


@pytest.mark.parametrize(
    "typo",
    [{"columns": {"id": "bigint", "citty": "text"}}, {"columns": {"idd": "bigint", "city": "text"}, "key": "idd"}],
    ids=["column", "key"],
)
def test_a_table_that_never_held_a_row_follows_its_declaration(site, typo):
    site.silver.update(typo)
    site.deliver("id,city", "1,Oslo")
    site.fails(IncrementalError, "it lacks")
    site.declare({"id": "bigint", "city": "text"})
    assert counts(site.run()) == {"inserted": 1}
    assert site.rows("id", "city") == [(1, "Oslo")]
