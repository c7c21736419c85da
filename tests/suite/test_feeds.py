"""Files that need a setting to become a table."""

import pytest

from incremental_assets import IncrementalError
from tests.files.helpers import archive, parquet, workbook
from tests.site import counts

only_duckdb = pytest.mark.engines("duckdb")


def put(site, name, content):
    (path := site.landing / name).parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def test_every_kind_of_file_reaches_one_silver(site):
    files = {"pattern": ["**", "**/*.zip", "**/*.xlsx"], "captured_at": ["*%Y%m%d*", "LOAD*"], "partitions": True}
    files |= {"column_names": ["id", "at_n"], "escape": "\\", "records": "data", "flatten": True, "sheet": "Orders"}
    site.declare({"id": "bigint", "at_n": "text", "region": "text"}, files=files)
    put(site, "region=eu/LOAD1.csv", '1,"12\\" pipe"\n2,old\n')
    put(site, "region=us/20261001.zip", archive({"a.json": '{"data": [{"id": 2, "at": {"n": 1.50}}, null]}'}))
    put(site, "region=jp/20261001.xlsx", workbook([3, "#N/A"]))
    put(site, "region=jp/20261001.parquet", parquet({"id": [4], "at": [{"n": "p"}]}))
    assert counts(site.run()) == {"inserted": 4, "duplicate": 1}
    expected = [(1, '12" pipe', "eu"), (2, "1.50", "us"), (3, "#N/A", "jp"), (4, "p", "jp")]
    assert (site.rows("id", "at_n", "region"), site.loaded.warnings) == (expected, ())
    assert counts(site.run()) == {}


@only_duckdb
@pytest.mark.parametrize(
    ("name", "content", "setting", "value"),
    [
        ("a.csv", "1,a\n", "column_names", ["id", "v"]),
        pytest.param(
            "a.xlsx", workbook(["id", "v"], [2, "b"], Data=[["id", "v"], [1, "a"]]), "sheet", "Data", id="sheet"
        ),
        ("v=a/a.csv", "id\n1\n", "partitions", True),
        ("a.json", '{"count": 1, "data": [{"id": 1, "v": "a"}]}', "records", "data"),
        ("a.jsonl", '{"i": {"d": 1}, "v": "a"}', "flatten", True),
    ],
)
def test_a_refusal_names_the_setting_that_loads_the_file(site, name, content, setting, value):
    files = {"captured_at": None, "pattern": ["**", "*.xlsx"], "partitions": False}
    site.declare(files=files)
    put(site, name, content)
    site.fails(IncrementalError, f"{name}: .*`{setting}")
    site.declare(files=files | {setting: value})
    site.run()
    assert site.rows() == [(1, "a")]


@only_duckdb
@pytest.mark.parametrize(
    ("name", "pieces", "settings"),
    [
        ("a.csv", ["1,'a\\'\n", "b'\n2,", "c\n"], {"column_names": ["id", "v"], "quote": "'", "escape": "\\"}),
        ("v=c/a.jsonl", ['{"r": [{"id": 1, "v": "a\'\\nb"}]}\n', 'null\n{"r": {"id"', ": 2}}\n"], {"records": "r"}),
    ],
)
def test_such_files_may_grow(site, name, pieces, settings):
    site.declare(files={"captured_at": None, "growing": True, "partitions": True, **settings})
    for piece in pieces:
        put(site, name, piece)
        site.run()
    assert site.rows(table="bronze/t") == [("1", "a'\nb"), ("2", "c")]


@only_duckdb
def test_a_member_is_read_again_under_a_new_setting(site):
    files = {"captured_at": "%Y%m%d.zip", "pattern": "*.zip", "quote": '"'}
    site.declare(files=files)
    put(site, "20261001.zip", archive({"a.csv": 'id,v\n1,"a\n2,b"\n'}))
    assert counts(site.run()) == {"inserted": 1}
    site.declare(files=files | {"quote": "none"})
    site.run()
    assert (site.rows(), site.loaded.warnings) == ([(1, '"a'), (2, 'b"')], ())


def test_a_key_that_json_lacks_is_null_and_one_that_it_never_had_is_told_of(site):
    for number in (1, 2):
        site.deliver(f'{{"id": {number}}}', suffix=".jsonl")
        assert counts(site.run()) == {"inserted": 1}
        assert site.loaded.warnings[0].startswith("No file has had v, which silver/t reads")
    site.deliver('{"id": 3, "v": "a"}', suffix=".jsonl")
    site.deliver('{"id": 4}', suffix=".jsonl")
    site.deliver('{"v": "b"}', suffix=".jsonl")
    assert counts(site.run()) == {"inserted": 2, "rejected": 1}
    assert (site.rows(), site.loaded.warnings) == ([(1, None), (2, None), (3, "a"), (4, None)], ())


@only_duckdb
def test_without_columns_a_key_that_was_seen_once_may_be_absent(site):
    site.declare({})
    for line in ('{"id": 1, "v": "a"}', '{"id": 2}'):
        site.deliver(line, suffix=".jsonl")
        site.run()
    assert site.rows() == [("1", "a"), ("2", None)]


@only_duckdb
def test_a_star_needs_only_the_columns_that_silver_keeps(site):
    site.declare(sql="SELECT * FROM bronze.t WHERE kind = 'x'")
    site.load("id,v,kind,unused", "1,a,x,u")
    assert site.load("id,v,kind", "2,b,x") == {"inserted": 1}
    site.deliver("id,unused", "3,u")
    site.fails(IncrementalError, "it lacks v, kind,")
