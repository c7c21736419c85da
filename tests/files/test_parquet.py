import gzip
import json
import uuid
from datetime import date, datetime
from decimal import Decimal
from math import inf, nan

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from tests.files.helpers import parquet

NANOSECONDS = 1_790_000_000_123_456_789
EXACT = "1234567890123456789012345678.0123456789"


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (2**64 - 1, pa.uint64(), "18446744073709551615"),
        (0.1 + 0.2, pa.float64(), "0.30000000000000004"),
        (Decimal(EXACT), pa.decimal128(38, 10), EXACT),
        (Decimal("9" * 20 + EXACT), pa.decimal256(60, 10), "9" * 20 + EXACT),
        (True, pa.bool_(), "true"),
        (" x ", pa.string(), " x "),
        ("", pa.string(), ""),
        (None, pa.null(), None),
        (b"\0\xff", pa.binary(), "00FF"),
        (date(2026, 10, 1), pa.date32(), "2026-10-01"),
        (NANOSECONDS, pa.timestamp("ns"), "2026-09-21 14:13:20.123456789"),
        (NANOSECONDS, pa.timestamp("ns", "Asia/Tokyo"), "2026-09-21 14:13:20.123456789+00"),
        (0, pa.timestamp("us", "Asia/Tokyo"), "1970-01-01 00:00:00+00"),
        ({"a": [Decimal(EXACT)], "b": "\0"}, None, f'{{"a":[{EXACT}],"b":"\\u0000"}}'),
        ([("k", 1)], pa.map_(pa.string(), pa.int8()), '{"k":1}'),
    ],
)
def test_values_keep_every_digit(bench, value, kind, text):
    table = bench.read(parquet({"Value": pa.array([value, None], kind), "n": [1, 2]}), "a.parquet")
    assert (table.columns, table.rows) == (("value", "n"), [(text, "1"), (None, "2")])


def test_spark_timestamps_keep_their_range_and_precision(bench):
    columns = {"a": pa.array([NANOSECONDS], pa.timestamp("ns")), "b": [datetime(9999, 12, 31)]}
    table = bench.read(parquet(columns, use_deprecated_int96_timestamps=True), "a.parquet")
    assert table.rows == [("2026-09-21 14:13:20.123456789", "9999-12-31 00:00:00")]


def test_names_and_paths_add_and_lose_no_column(bench):
    content = parquet({"c1": [1], "C1": [2], "file_row_number": [7], 'a"; --': [4]})
    table = bench.read(content, "c1=9/a.PARQUET")
    assert (table.columns, table.rows) == (("c1", "c1_2", "file_row_number", "a"), [("1", "2", "7", "4")])


@pytest.mark.parametrize("name", ["a[1].parquet", "a*.parquet", "a?.parquet", "o'{x} 注文.parquet", "a\\1.parquet"])
def test_a_path_is_only_a_path(bench, name):
    bench.deliver(parquet({"a": ["decoy"]}), "a1.parquet")
    assert bench.read(parquet({"a": ["x"]}), name).rows == [("x",)]


def test_a_compression_suffix_may_speak_of_the_file_or_of_its_pages(bench):
    content = parquet({"a": ["x"]}, compression="gzip")
    assert bench.read(content, "a.parquet.gzip").rows == [("x",)]
    assert bench.read(gzip.compress(content), "a.parquet.gz").rows == [("x",)]


def test_rows_that_cannot_be_stored_are_malformed(bench):
    table = bench.read(parquet({"a": ["x\0", "ok", None, "y" * 101]}), "a.parquet", max_field_bytes=100)
    assert table.rows == [("ok",), (None,)]
    assert table.malformed[0] == (1, '["x\\u0000"]', "holds a NUL character")
    assert table.malformed[1][::2] == (4, "has a field of more than 100 bytes, the warehouse's limit")


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:4] + b"\xff" * 40 + data[44:]])
def test_a_damaged_file_is_refused(bench, damage):
    assert "Parquet" in bench.refusal(damage(parquet({"a": list(range(100))})), "a.parquet")


def listed(array):
    return pa.ListArray.from_arrays([0, len(array)], array)


SCALARS = [
    # value, type, its text alone, and within JSON
    (255, pa.uint8(), "255", "255"),
    (2**64 - 1, pa.uint64(), "18446744073709551615", "18446744073709551615"),
    (1.5, pa.float16(), "1.5", "1.5"),
    (0.1, pa.float32(), "0.1", "0.10000000149011612"),
    (nan, pa.float32(), "nan", '"NaN"'),
    (-inf, pa.float64(), "-inf", '"-Infinity"'),
    (1e-7, pa.float64(), "1e-07", "1e-7"),
    (Decimal("4.500"), pa.decimal128(9, 3), "4.500", "4.5"),
    (Decimal("1234567890123456.70"), pa.decimal128(18, 2), "1234567890123456.70", "1234567890123456.70"),
    (True, pa.bool_(), "true", "true"),
    ('NaN "inf" \\\x01é', pa.string(), 'NaN "inf" \\\x01é', r'"NaN \"inf\" \\\u0001é"'),
    (b"\xff\\a", pa.binary(), "FF5C61", r'"\\xFF\\x5Ca"'),
    (uuid.UUID(int=5).bytes, pa.uuid(), str(uuid.UUID(int=5)), f'"{uuid.UUID(int=5)}"'),
    (date(9999, 12, 31), pa.date32(), "9999-12-31", '"9999-12-31"'),
    (1500, pa.time32("ms"), "00:00:01.5", '"00:00:01.5"'),
    (1, pa.time64("ns"), "00:00:00.000000001", '"00:00:00.000000001"'),
    (90, pa.duration("s"), "P0DT0H1M30S", '"P0DT0H1M30S"'),
    (90 * 10**6, pa.duration("us"), "P0DT0H1M30S", '"P0DT0H1M30S"'),
    (90 * 10**9, pa.duration("ns"), "P0DT0H1M30S", '"P0DT0H1M30S"'),
    (1, pa.timestamp("us", "Asia/Tokyo"), "1970-01-01 00:00:00.000001+00", '"1970-01-01 00:00:00.000001+00"'),
    (-1, pa.timestamp("ns"), "1969-12-31 23:59:59.999999999", '"1969-12-31 23:59:59.999999999"'),
    (2**63 - 1, pa.timestamp("ns"), "2262-04-11 23:47:16.854775807", '"2262-04-11 23:47:16.854775807"'),
    (1 - 2**63, pa.timestamp("ns", "UTC"), "1677-09-21 00:12:43.145224193+00", '"1677-09-21 00:12:43.145224193+00"'),
    (None, pa.int8(), None, "null"),
]


@pytest.mark.parametrize(("value", "kind", "alone", "nested"), SCALARS, ids=lambda value: ascii(str(value)))
def test_a_value_means_the_same_at_any_depth(bench, value, kind, alone, nested):
    array = pa.array([value], kind)
    struct = pa.StructArray.from_arrays([array, listed(array), pa.array([inf])], ["e", "E", "e_1"])
    columns = {"a": array, "b": listed(array), "c": listed(pa.MapArray.from_arrays([0, 1], ["k"], struct))}
    [row] = bench.read(parquet(columns), "a.parquet").rows
    assert row == (alone, f"[{nested}]", f'[{{"k":{{"E":[{nested}],"e":{nested},"e_1":"Infinity"}}}}]')
    json.loads(row[2], parse_constant=pytest.fail)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_duration_has_the_text_that_a_python_source_gives_it(bench, unit):
    counts = [0, 1, -1, 10, 1500, 86_400, -86_400, 987_654_321]
    columns = {"n": counts, "d": pa.array(counts, pa.duration(unit))}
    expected = [(str(count), pd.Timedelta(count, unit).isoformat()) for count in counts]
    assert bench.read(parquet(columns), "a.parquet").rows == expected


def test_the_order_of_the_keys_of_a_struct_or_a_map_changes_no_text(bench):
    members = [("é", 1), ("a b", 2), ("a", 3), ("B", 4)]
    columns = {"s": [dict(members)], "m": pa.array([members], pa.map_(pa.string(), pa.int8()))}
    assert bench.read(parquet(columns), "a.parquet").rows == [('{"B":4,"a":3,"a b":2,"é":1}',) * 2]


@pytest.mark.parametrize("name", ["n", "file_row_number"])
def test_a_long_row_far_into_a_file_loses_and_repeats_no_row(bench, name):
    texts = ["\0", *["x"] * 150_000, "y" * 5000, "z"]
    table = bench.read(parquet({name: range(len(texts)), "v": texts}, row_group_size=20_000), "a.parquet")
    assert table.rows == [(str(number), text) for number, text in enumerate(texts)][1:]
    assert len(table.malformed) == 1


def test_a_refusal_quotes_no_value(bench):
    content = parquet({"a": ["S3CRET!"]}, compression="none", write_statistics=False)
    refusal = bench.refusal(content.replace(b"S3CRET!", b"S3CRET\xff"), "a.parquet")
    assert "cannot be read as Parquet" in refusal
    assert "S3CRET" not in refusal


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        ({"": 1}, None, '{"":1}'),
        ({"o'\"": {"x": {"e": 1, "E": None}}}, None, '{"o\'\\"":{"x":{"E":null,"e":1}}}'),
        ([[{"e": 1, "E": 2}, None], [], None], None, '[[{"E":2,"e":1},null],[],null]'),
        ([({"x": 1}, 2)], pa.map_(pa.struct({"x": pa.int8()}), pa.int8()), r'{"{\"x\":1}":2}'),
        ([(1, 0), (2, None)], pa.map_(pa.int8(), pa.timestamp("ns")), '{"1":"1970-01-01 00:00:00","2":null}'),
        ([], pa.map_(pa.int8(), pa.timestamp("ns")), "{}"),
        (
            {"date": 0, "time": 0},
            pa.struct({"date": pa.date32(), "time": pa.time64("ns")}),
            '{"date":"1970-01-01","time":"00:00:00"}',
        ),
    ],
)
def test_nested_values_keep_their_shape_and_names(bench, value, kind, text):
    assert bench.read(parquet({"a": pa.array([value, None], kind)}), "a.parquet").rows == [(text,), (None,)]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("INTERVAL '14 months 3 days 1.5 seconds'", "1 year 2 months 3 days 00:00:01.5"),
        ("[INTERVAL '3 days']", '["3 days"]'),
        ("['[1.10, NaN]'::JSON, NULL, '0.12345678901234567891']", '[[1.1,"NaN"],null,0.12345678901234567891]'),
        ("TIMETZ '10:00:00+02'", "08:00:00+00"),
        ("{'a': 'nan'::DOUBLE}::VARIANT", '{"a":"NaN"}'),
        ("'{\"a\": 1.10}'::JSON", '{"a": 1.10}'),
    ],
)
def test_types_that_arrow_does_not_write(bench, value, text):
    path = bench.folder / "written.parquet"
    with duckdb.connect() as connection:
        connection.execute(f"COPY (SELECT {value} AS a) TO '{path}'")
    assert bench.read(path.read_bytes(), "a.parquet").rows == [(text,)]


def test_spark_timestamps_are_timestamps_when_nested_or_beside_a_wide_decimal(bench):
    last = datetime(9999, 12, 31)
    columns = {"a": [last, None], "b": [[{"at": last}], None], "c": pa.array([None, 7], pa.decimal256(60, 1))}
    table = bench.read(parquet(columns, use_deprecated_int96_timestamps=True, row_group_size=1), "a.parquet")
    assert table.rows == [("9999-12-31 00:00:00", '[{"at":"9999-12-31 00:00:00"}]', None), (None, None, "7.0")]


def test_binary_that_looks_like_text_is_refused_until_the_setting_decides(bench):
    content = parquet({"n": [b"42", b"", None], "names": [["é".encode()], [], None]})
    assert "`binary_as`" in bench.refusal(content, "a.parquet", suggests={"binary_as": "text"})
    as_hex = bench.read(content, "a.parquet", binary_as="hex")
    assert (as_hex.rows) == ([("3432", r'["\\xC3\\xA9"]'), ("", "[]"), (None, None)])
    as_text = bench.read(content, "a.parquet", binary_as="text")
    assert (as_text.rows) == ([("42", '["é"]'), ("", "[]"), (None, None)])


@pytest.mark.parametrize("values", [[b"\xff\xd8\xff", b"ab"], [b"\0\0\0\x01"], [b"", None]])
def test_true_binary_is_read_as_hex(bench, values):
    texts = [None if value is None else value.hex().upper() for value in values]
    assert bench.read(parquet({"a": values}), "a.parquet").rows == list(zip(texts))


@pytest.mark.parametrize("values", [[b"ok", b"\xff"], [[b"\xff"]]])
def test_binary_that_is_not_the_text_it_was_declared_is_refused(bench, values):
    refusal = bench.refusal(parquet({"Photo": values}), "a.parquet", binary_as="text")
    assert "'Photo' holds binary that is not UTF-8" in refusal


def test_binary_as_text_with_nul_is_a_malformed_row(bench):
    table = bench.read(parquet({"a": [b"x\0", b"ok"]}), "a.parquet", binary_as="text")
    assert (table.rows, table.malformed[0][2]) == ([("ok",)], "holds a NUL character")
