"""`records`, `flatten` and `partitions`."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.files.helpers import parquet

PAGE = {"count": 2, "data": {"next": {"items": 0}, "items": [{"id": 1}, None, {"id": 2}]}, "end": [1]}


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (json.dumps(PAGE), "a.json"),
        (json.dumps(PAGE, indent=1), "a.json"),
        (json.dumps(PAGE), "a.jsonl"),
        ('{"data": {"items": {"id": 1}}}\nnull\n{"data": null}\n{"data": {"items": [{"id": 2}]}}\n', "a.json"),
        ('[{"data": [{"items": [{"id": 1}]}, {"items": []}]}, {"data": {"items": [{"id": 2}]}}]', "a.json"),
    ],
)
def test_records_are_found_where_they_are_said_to_be(bench, content, name):
    table = bench.read(content, name, records="data.items")
    assert (table.columns, table.rows, table.malformed) == (("id",), [("1",), ("2",)], [])


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_document_without_the_path_is_never_passed_over(bench, name):
    assert "has no key 'data', which `records` names, but ['error']" in bench.refusal(
        '{"error":1}', name, records="data"
    )
    table = bench.read('{\n"error":1}{"data": [{"id": 1}, 7]}', name, records="data")
    assert (table.rows, [text for _, text, _ in table.malformed]) == ([("1",)], ['{"error":1}', "7"])
    assert bench.read('{"data": []}', name, records="data").rows == []


@pytest.mark.parametrize("content", ['{"data": [{"id": 1}]', '{"data" [{"id": 1}]}', '{1: 2, "data": []}', '{"data":'])
def test_a_broken_wrapper_refuses_the_file(bench, content):
    assert "not valid JSON" in bench.refusal(content, "a.json", records="data")


def test_a_wrapper_may_be_larger_than_a_row(bench, monkeypatch):
    monkeypatch.setattr("incremental_assets.sources.files.reading.json.records.MAX_RECORD", 100)
    content = json.dumps({"data": [{"id": n} for n in range(100)]})
    assert "set `records`" in bench.refusal(content, "a.json")
    assert len(bench.read(content, "a.json", records="data").rows) == 100


def test_a_bare_null_is_an_empty_row(bench):
    table = bench.read('null\n{"id": 1}\nnull\n', "a.jsonl")
    assert (table.rows, table.malformed) == ([("1",)], [])
    assert bench.read("null\n", "a.jsonl").columns == ()


def test_nested_objects_become_columns_alike_in_json_and_parquet(bench):
    rows = [{"op": "d", "after": None}, {"op": "c", "after": {"id": 1, "geo": {"Lat": 1.5}, "tags": [{"a": 1}]}}]
    for name, content in (("a.json", json.dumps(rows)), ("a.parquet", parquet(pa.Table.from_pylist(rows)))):
        table = bench.read(content, name, flatten=True)
        assert table.columns == ("op", "after_id", "after_geo_lat", "after_tags")
        assert table.rows == [("d", None, None, None), ("c", "1", "1.5", '[{"a":1}]')]


def test_flattening_loses_no_value(bench):
    table = bench.read('{"a": {"b": 1}, "a_b": 2}\n{"a": 3}\n{"a": {"b": 4}, "a.b": 5}', "a.jsonl", flatten=True)
    assert (table.columns, table.rows) == (("a_b", "a_b_2", "a"), [("1", "2", None), (None, None, "3")])
    assert table.malformed[0][2] == "has the same key twice"
    assert "nested more than" in bench.refusal('{"a":' * 200 + "1" + "}" * 200, "a.json", flatten=True)


def test_a_wide_decimal_keeps_its_place_beside_a_flattened_struct(bench):
    content = parquet({"s": [{"a": 1, "b": b"x"}], "n": pa.array([Decimal("9" * 40)], pa.decimal256(40, 0))})
    assert bench.read(content, "a.parquet", flatten=True, binary_as="text").rows == [("1", "x", "9" * 40)]


def test_folders_give_columns_and_a_files_own_wins(bench):
    name = "x/Sales Region=it's%2Feu/id=9/day=__HIVE_DEFAULT_PARTITION__/off=50%de/a=b.csv"
    table = bench.read("ID\n1\n", name)
    assert (table.columns, table.rows) == (("id", "sales_region", "day", "off"), [("1", "it's/eu", None, "50%de")])
    assert bench.read("ID\n1\n", name, partitions=False).columns == ("id",)


@pytest.mark.parametrize("own", ["eu", "EU-West", None])
def test_a_column_in_both_the_file_and_its_folder_is_ordinary(bench, own):
    table = bench.read(parquet({"id": [1], "Region": pa.array([own], pa.string())}), "region=eu/part-0.parquet")
    assert (table.columns, table.rows) == (("id", "region"), [("1", own)])


def test_parquet_in_an_encoding_that_cannot_be_decoded_is_refused(bench):
    columns = {"h": pa.array([b"\xff\x01"], pa.binary(2)), "d": pa.array([Decimal("1.50")], pa.decimal128(20, 2))}
    content = parquet(columns, use_dictionary=False, column_encoding="BYTE_STREAM_SPLIT")
    assert "with the usual encodings" in bench.refusal(content, "a.parquet")


def test_a_map_without_values_is_refused(bench):
    keys = pa.array([[1, 2]], pa.list_(pa.field("key", pa.int32(), nullable=False)))
    content = parquet({"m": keys}, store_schema=False, use_compliant_nested_type=False)
    as_list = b"\x15\x06\x4c\x3c"  # the column's two annotations, in Thrift
    as_map = b"\x15\x02\x4c\x2c"
    assert content.count(as_list) == 1
    assert "cannot be read as Parquet" in bench.refusal(content.replace(as_list, as_map), "a.parquet")


def test_half_a_surrogate_pair_in_a_list_of_records_is_a_malformed_row(bench):
    table = bench.read('{"data": [{"a": "\\ud83d"}, {"a": 1}]}\n' * 2, "a.jsonl", records="data")
    assert table.rows == [("1",)] * 2
    assert table.malformed[0] == (1, '{"a":"\\ud83d"}', "holds half of a surrogate pair")
