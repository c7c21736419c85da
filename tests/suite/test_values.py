"""A typed value keeps its meaning on its way through Bronze's text, and a wide table keeps working."""

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from incremental_assets import IncrementalError
from tests.site import counts, table_key

AMOUNTS = {"id": "bigint", "unit_price": "decimal(9,3)", "note": {"type": "text", "optional": True}}


def deliver_numbers(site):
    site.deliver('{"id": 1, "unitPrice": 1.125, "note": 1.5}', '{"id": 2, "unitPrice": "1.125"}', suffix=".jsonl")
    site.deliver('{"id": 3, "UNITPRICE": 1.5e1}', suffix=".jsonl")
    pq.write_table(pa.table({"id": [4], "unit_price": [Decimal("4.500")]}), site.deliver(suffix=".parquet"))
    pq.write_table(pa.table({"id": [5], "unit_price": ["4.500"]}), site.deliver(suffix=".parquet"))
    site.deliver("id;unit_price", "6;1.125", "7;1,125")
    return list(enumerate(map(Decimal, ["1.125", "1125", "15", "4.5", "4500", "1125", "1.125"]), 1))


@pytest.mark.parametrize("through_sql", [False, True])
def test_a_decimal_comma_is_for_text_and_not_for_numbers(site, through_sql):
    site.declare(AMOUNTS | {}, decimal_separator=",")
    if through_sql:
        with site.session() as session:
            bronze = session.table(table_key("bronze/t")).label
        site.silver["sql"] = (
            f"SELECT id, unit_price AS price, audit__ingest_timestamp, audit__update_timestamp FROM {bronze}"
        )
        site.silver["columns"]["unit_price"] = {"type": "decimal(9,3)", "source_column": "price"}
    site.deliver("id,unit_price")
    site.run()
    expected = deliver_numbers(site)
    assert counts(site.run()) == {"inserted": 7}
    assert site.rows("id", "unit_price") == expected
    assert through_sql or site.rows("note")[-1] == ("1.5",)


def test_a_comma_that_is_declared_later_is_named_until_a_backfill(site):
    site.declare(AMOUNTS)
    expected = deliver_numbers(site)
    site.run()
    assert "audit__numbers" not in site.pipeline.read("bronze/t")
    site.silver["decimal_separator"] = ","
    site.run()
    assert "`decimal_separator` changed" in site.loaded.warnings[0]
    assert site.run(mode="backfill", since="2000-01-01").warnings == site.loaded.warnings == ()
    assert site.rows("id", "unit_price") == expected


def test_nor_is_it_for_a_number_in_a_database(site):
    table = site.create("prices", id="bigint", a="decimal(9,3)", b="text", at="timestamp")
    site.insert(table, (1, Decimal("1.125"), None, None), (2, None, "1.125", None))
    columns = {"id": "bigint", "v": {"type": "double", "source_column": ["a", "b"]}}
    site.declare(columns, bronze={"database": {"table": table, "key": "id", "cursor": "at"}}, decimal_separator=",")
    site.run()
    assert site.rows() == [(1, 1.125), (2, 1125)]


def test_a_delete_flag_may_be_written_as_a_fraction(site):
    site.declare(deleted_when={"column": "gone"})
    site.load("id,v,gone", *(f"{n},a," for n in range(1, 7)))
    site.deliver("id,gone", "1,1.0")
    assert site.load("id,v,gone", "2,,1.00", "3,b,0.0", "4,b,10", "5,b,1.5") == {"deleted": 2, "updated": 3}


@pytest.mark.engines("postgres")
@pytest.mark.exhaustive
def test_five_hundred_columns_survive_a_row_that_fits_none(site):
    columns = ["id", *(f"c{n}" for n in range(499))]
    site.declare(dict.fromkeys(columns, "integer"))
    site.load(",".join(columns), ",".join(["1"] * 500))
    assert site.load(",".join(columns), ",".join(["n/a"] * 500), ",".join(["2"] * 500)) == {
        "inserted": 1,
        "rejected": 1,
    }
    assert site.load(",".join(columns), ",".join(["1"] + ["3"] * 499)) == {"updated": 1}


@pytest.mark.engines("postgres")
def test_a_file_with_a_row_that_is_too_wide_is_refused_by_name(site):
    extra = [f"c{n}" for n in range(500)]
    wide = site.deliver(",".join(["id", "v", *extra]), ",".join(["1", "a", *["twenty-two characters."] * 500]))
    site.deliver("id,v", "2,b")
    error = site.fails(IncrementalError, f"{wide.name}: the warehouse does not take its rows .*too big")
    assert counts(error.results["silver/t"]) == {"inserted": 1}


def test_a_default_fills_a_part_of_the_key_and_a_column_that_a_file_lacks(site):
    columns = {"province": {"type": "text", "default": "-"}, "id": "text", "n": {"type": "integer", "default": 0}}
    site.declare(columns, key=["province", "id"])
    assert site.load("province,id,n", ",Japan,12", '"",Peru,', "Hubei,China,x") == {"inserted": 2, "rejected": 1}
    assert site.load("id", "Japan") == {"updated": 1}
    assert site.rows() == [("-", "Japan", 0), ("-", "Peru", 0)]


def test_the_capture_time_and_the_path_are_columns_beside_epochs_and_binary(site):
    origin = {"seen": {"type": "timestamp", "source_column": "audit__ingest_timestamp"}}
    origin |= {"path": {"type": "text", "source_column": "audit__source_file"}}
    columns = {"id": "bigint", "at": {"type": "timestamp", "format": "epoch_ms"}, "hash": "binary", **origin}
    site.declare(columns, ignore_changes=list(origin))
    site.load("id,at,hash", "1,1767225600000,00ff", hour=9)
    again = site.deliver("id,at,hash", "1,1767225600000,0x00FF", hour=10)
    assert site.run().unchanged_rows == 1
    assert site.rows() == [(1, datetime(2026, 1, 1), b"\0\xff", datetime(2026, 10, 1, 10), again.name)]


@pytest.mark.engines("duckdb")
def test_a_key_may_take_the_longest_cast(site):
    """DuckDB's planner can need memory without end for some queries on its many steps."""
    site.declare({"id": {"type": "timestamp", "format": "epoch_s"}, "n": "integer"}, files={"snapshot": True})
    site.load("id,n", "0,1", "1,bad", "2,1")
    site.silver["null_values"] = "-"
    assert site.load("id,n", "0,2", "1,1", "2,1") == {"inserted": 1, "updated": 1, "unchanged": 1}
    assert site.run(mode="replay_rejects").rejected_rows == 1
