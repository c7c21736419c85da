"""A typed value keeps its meaning on its way through Bronze's text, and a wide table keeps working."""

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from incremental_assets import DeclarationError, IncrementalError
from incremental_assets.sources.files.paths import FORMATS
from tests.files.helpers import plain_workbook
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


def test_a_comma_that_is_declared_later_applies_to_the_text_of_all_files(site):
    site.declare(AMOUNTS)
    expected = deliver_numbers(site)
    site.run()
    assert "audit__numbers" not in site.pipeline.read("bronze/t")
    site.silver["decimal_separator"] = ","
    assert site.run().warnings == site.loaded.warnings == ()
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
    outcomes = site.load("id,v,gone", "2,,1.00", "3,b,0.0", "4,b,10", "5,b,1.5")
    assert outcomes == {"deleted": 2, "updated": 1, "rejected": 2}


def test_a_time_marks_a_delete_and_an_unknown_flag_is_rejected(site):
    deletes = ["2026-10-01 09:30:00", "2026-10-01T09:30:00.0000Z", "01/10/2026", "1 Oct 2026", "1767225600000", " Y "]
    kept = ["", '""', "FALSE", "n", "0", "NULL", "\\N", "NaT", "-", "0000-00-00 00:00:00", "31.12.9999", "1970-01-01"]
    unknown = ["maybe", "D", "2"]
    flags = [*deletes, *kept, *unknown]
    site.declare(deleted_when={"column": "deleted_at"}, null_values="-", on_bad_value="set_null")
    site.load("id,v,deleted_at", *(f"{key},old," for key in range(len(flags))))
    site.deliver("id,v,deleted_at", *(f"{key},new,{flag}" for key, flag in enumerate(flags)))
    result = site.run()
    assert site.rows() == [
        (key, "new" if flag in kept else "old") for key, flag in enumerate(flags) if flag not in deletes
    ]
    assert [(reject.column, reject.value) for reject in result.sample_rejects] == [
        ("deleted_at", flag) for flag in unknown
    ]
    assert "`deleted_when.values`" in result.sample_rejects[0].reason


def test_a_typed_time_marks_a_delete(site):
    table = site.create("users", id="bigint", deleted_at="timestamptz")
    site.insert(table, (1, None), (2, datetime(2026, 10, 1, 9)))
    site.declare({}, bronze={"database": {"table": table, "key": "id"}}, deleted_when={"column": "deleted_at"})
    site.run()
    assert site.rows("id") == [(1,)]


def test_the_time_of_a_delete_may_be_spelled_as_its_column_declares(site):
    columns = {"id": "bigint", "gone": {"type": "date", "format": "%b %d %y", "null_values": "never"}}
    site.declare(columns, deleted_when={"column": "gone"})
    site.load("id,gone", "1,never", "2,never")
    assert site.load("id,gone", "1,Oct 1 26") == {"deleted": 1}


def test_beside_declared_values_no_flag_is_unknown(site):
    site.declare(deleted_when={"column": "op", "values": ["D"]})
    lines = [f"{key},a,{op}" for key, op in enumerate(["I", "U", "c", "u", "r", "", "2026-10-01", "d"])]
    assert site.load("id,v,op", *lines) == {"inserted": 7, "unchanged": 1}


def test_only_the_text_of_csv_is_trimmed_in_a_folder_of_several_formats(site):
    site.declare({"id": "text", "v": "text", "n": "integer"})
    table = pa.table({"id": ["A", "A "], "v": ["x", " y"], "n": ["1", " 2 "]})
    pq.write_table(table, site.deliver(suffix=".parquet"))
    site.deliver('{"id": "B", "v": "  indented", "n": 3}', suffix=".csv.jsonl")
    site.deliver("id,v,n", "C , padded ,4", "D ,,bad", suffix=".CSV")
    assert site.run().open_rejects == 1
    assert site.rows() == [("A", "x", 1), ("A ", " y", 2), ("B", "  indented", 3), ("C", "padded", 4)]
    site.deliver('{"id": "D", "v": "", "n": 5}', suffix=".jsonl")
    assert site.run().open_rejects == 0


@pytest.mark.engines("duckdb")
def test_a_value_that_another_writer_spells_otherwise_is_unchanged(site):
    for unit, count, expected in [("ns", 90 * 10**9, "inserted"), ("us", 90 * 10**6, "unchanged")]:
        table = pa.table({"id": [1], "v": pa.array([count], pa.duration(unit))})
        pq.write_table(table, site.deliver(suffix=".parquet"))
        assert counts(site.run()) == {expected: 1}
    for nested, expected in [('{"a": 1, "b": 2}', "inserted"), ('{"b":2,"a":1}', "unchanged")]:
        site.deliver(f'{{"id": 2, "v": {nested}}}', suffix=".jsonl")
        assert counts(site.run()) == {expected: 1}
    assert site.rows() == [(1, "P0DT0H1M30S"), (2, '{"a":1,"b":2}')]


@pytest.mark.engines("duckdb")
def test_the_result_of_a_formula_fits_the_decimal_that_excel_shows(site):
    site.declare({"id": "decimal(18,2)"}, files={"format": "xlsx"})
    rows = '<row><c t="str"><v>id</v></c></row><row><c><f>1.1+2.2</f><v>3.3000000000000003</v></c></row>'
    site.deliver(suffix=".xlsx").write_bytes(plain_workbook(rows))
    site.run()
    assert site.rows() == [(Decimal("3.30"),)]


@pytest.mark.engines("duckdb")
def test_each_extension_is_trimmed_as_its_format_is(site):
    site.load("id,v", "1,a")
    paths = [f"a.{extension}{packing}" for extension in FORMATS for packing in ("", ".gz", ".gzip", ".zst", ".zstd")]
    for key, path in enumerate(paths, 2):
        site.sql(
            f"INSERT INTO {{bronze}} SELECT * REPLACE ('{key}' AS id, ' {path}' AS v, '{path}' AS audit__source_file) "
            "FROM {bronze} WHERE id = '1'"
        )
    site.run(mode="rebuild")
    expected = [path if FORMATS[path.split(".")[1]] in ("csv", "xlsx") else f" {path}" for path in paths]
    assert [text for _, text in site.rows()] == ["a", *expected]


@pytest.mark.parametrize(
    ("files", "silver", "lines", "expected"),
    [
        ({"format": "csv"}, {}, ["id,v", "1, a"], "a"),
        ({"format": "jsonl"}, {}, ['{"id": 1, "v": " a"}'], " a"),
        ({"format": "jsonl"}, {"trim": True}, ['{"id": 1, "v": " a"}'], "a"),
    ],
)
def test_a_declared_format_or_trim_outranks_the_extension(site, files, silver, lines, expected):
    site.declare(files=files, **silver)
    site.deliver(*lines, suffix=".json" if files["format"] == "csv" else ".csv")
    site.run()
    assert site.rows() == [(1, expected)]


def test_a_database_beside_files_keeps_its_blanks(site):
    table = site.create("users", id="bigint", v="text")
    site.insert(table, (1, " a"))
    site.config["bronze"]["users"] = {"database": {"table": table, "key": "id"}}
    site.silver["source"] = ["t", "users"]
    site.load("id,v", "2, b")
    assert site.rows() == [(1, " a"), (2, "b")]


@pytest.mark.parametrize(
    "runs", [["1,1.250 2,2.345,60"], ["1,1.250", "2,2.345,60"], ["2,2.345,60", "1,1.250"]], ids=str
)
def test_a_point_beside_a_decimal_comma_stops_the_table(site, runs):
    site.declare({"id": "bigint", "amount": "decimal(9,2)"})
    for lines in runs:
        site.run()
        site.deliver("id;amount", *(line.replace(",", ";", 1) for line in lines.split()))
    for options in ({}, {"confirm": True}, {"mode": "rebuild"}):
        error = site.fails(DeclarationError, "numbers in amount have a decimal comma.*`decimal_separator`", **options)
    assert "250" not in str(error)
    assert len(site.rows()) == len(runs) - 1
    site.silver["decimal_separator"] = ","
    site.run()
    assert site.rows() == [(1, 1250), (2, Decimal("2345.60"))]


def test_a_column_of_one_separator_needs_no_setting(site):
    site.declare({"id": "bigint", "a": "decimal(9,3)", "b": "decimal(9,3)"})
    assert site.load("id;a;b", "1;1.250;1,5", "2;2,345.60;0.125", "3;n/a;") == {"inserted": 2, "rejected": 1}
    assert site.load("id;a;b", "4;7.125;2.345,60") == {"inserted": 1}
    assert site.rows()[0] == (1, Decimal("1.25"), Decimal("1.5"))


def test_a_guessed_key_with_differing_rows_in_one_file_stops_the_table(site):
    site.declare(guessed=True)
    assert site.load("id,v", "1,a", "1,a") == {"inserted": 1, "duplicate": 1}
    site.deliver("id,v", "1,b")
    assert site.load("id,v", "1,c") == {"updated": 1, "duplicate": 1}
    file = site.deliver("id,v", "2,tea", "3,a", "2,cups")
    for options in ({}, {"confirm": True}, {"mode": "rebuild"}):
        error = site.fails(DeclarationError, f"for 1 of its values .* rows 1 and 3 of {file.name}.*`key`", **options)
    assert "cups" not in str(error)
    assert site.rows() == [(1, "c")]
    del site.silver["guessed"]
    site.run()
    assert site.rows() == [(1, "c"), (2, "cups"), (3, "a")]


def test_a_row_of_totals_is_no_value_of_a_guessed_key(site):
    site.declare({"id": "text", "n": "integer"}, guessed=True, files={"snapshot": True})
    site.load("id,n", "Total Tea,1", "Assam,2", "Sencha,1", '"",0', " Grand Total,4")
    site.deliver("id,n", "Total Tea,1", "Assam,2", '"",0', " Grand Total,3")
    reasons = site.run().reject_reasons
    assert reasons == {
        "id: it looks like a row of totals: if it is data, remove `guessed`": 1,
        "id: the key is empty": 1,
    }
    assert site.rows() == [("Assam", 2), ("Total Tea", 1)]
    del site.silver["guessed"]
    site.run()
    assert ("Grand Total", 3) in site.rows()


def test_a_guessed_key_may_repeat_where_something_orders_its_rows(site):
    site.declare({"id": "bigint", "v": "text", "n": "integer"}, order_by="n", guessed=True)
    assert site.load("id,v,n", "1,a,2", "1,b,1") == {"inserted": 1, "duplicate": 1}
    site.deliver("id,v,n", "2,a,", "2,b,")
    site.fails(DeclarationError, "was guessed")


def test_a_guessed_key_may_repeat_in_a_log_of_changes(site):
    site.declare(deleted_when={"column": "op", "values": "D"}, guessed=True)
    assert site.load("id,v,op", "1,a,I", "1,b,U") == {"inserted": 1, "duplicate": 1}


def test_a_guessed_number_takes_no_code(site):
    site.declare({"id": "bigint", "zip": "integer", "rate": "double"}, guessed=True)
    site.load("id,zip,rate", "7,10115,0.5", "0,0,-0.05")
    site.deliver("id,zip,rate", "007,1,1", "8,02134,1", "9,+4930,1", "10,1e2, 0.25")
    result = site.run()
    reason = "a number would lose its leading zero or plus: make the column `text`, or remove `guessed`"
    assert result.reject_reasons == {f"zip: {reason}": 2, f"id: {reason}": 1}
    assert site.rows("id", "zip") == [(0, 0), (7, 10115), (10, 100)]
    del site.silver["guessed"]
    assert site.run().open_rejects == 0
    assert site.rows("id", "zip") == [(0, 0), (7, 1), (8, 2134), (9, 4930), (10, 100)]


def test_a_part_of_the_key_that_no_file_has_stops_the_table_unless_it_is_optional(site):
    region = {"type": "text", "default": "-"}
    site.declare({"regoin": region, "id": "bigint"}, key=["regoin", "id"])
    site.deliver("region,id", "eu,1", "us,1")
    site.fails(DeclarationError, "There is no column regoin .* `optional: true`")
    region["optional"] = True
    assert site.run().warnings == ()
    assert site.rows() == [("-", 1)]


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
    assert counts(site.run()) == {"unchanged": 2, "rejected": 1}
    assert site.load("id,n", "0,2", "1,1", "2,1") == {"inserted": 1, "updated": 1, "unchanged": 1}
    assert site.run(mode="replay_rejects").rejected_rows == 1
