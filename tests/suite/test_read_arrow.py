"""`read_arrow` gives a table's exact types and values, the same on every warehouse."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from incremental_assets import DeclarationError

AMOUNT = "1234567890123456789012345678.0123456789"
COLUMNS = {  # the declared type, the text in a file, the type in Arrow and the value
    "big": ("bigint", str(2**63 - 1), pa.int64(), 2**63 - 1),
    "small": ("integer", "-7", pa.int32(), -7),
    "amount": ("decimal(38,10)", AMOUNT, pa.decimal128(38, 10), Decimal(AMOUNT)),
    "whole": ("decimal(5,0)", "12", pa.decimal128(5, 0), Decimal(12)),
    "ratio": ("double", "0.1", pa.float64(), 0.1),
    "flag": ("boolean", "false", pa.bool_(), False),
    "born": ("date", "9999-12-31", pa.date32(), date(9999, 12, 31)),
    "seen": ("timestamp", "2026-10-01 09:30:00.000001", pa.timestamp("us"), datetime(2026, 10, 1, 9, 30, 0, 1)),
    "paid": ("timestamptz", "2026-10-01T09:00+09:00", pa.timestamp("us", "UTC"), datetime(2026, 10, 1, tzinfo=UTC)),
    "bytes": ("binary", "ff00", pa.binary(), b"\xff\x00"),
    "note": ("text", "é", pa.string(), "é"),
}


@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_silver_its_companions_and_its_past_have_the_declared_types(site):
    declared, texts, types, values = zip(*COLUMNS.values(), strict=True)
    columns = {"id": "bigint", "version": "integer"} | dict(zip(COLUMNS, declared, strict=True))
    schema = pa.schema(zip(columns, [pa.int64(), pa.int32(), *types], strict=True))
    full = dict(zip(COLUMNS, values, strict=True))
    nulls = dict.fromkeys(COLUMNS)
    site.declare(columns, order_by="version", history=True, changes=True)
    empty = "," * len(COLUMNS)
    site.load(",".join(columns), f"2,1{empty}", f"1,1{empty}", f"1,2,{','.join(texts)}", f"x,1{empty}")
    pipeline = site.pipeline

    silver = pipeline.read_arrow("silver/t").select(list(columns))
    assert silver.schema == schema
    assert silver.to_pylist() == [{"id": 1, "version": 2} | full, {"id": 2, "version": 1} | nulls]
    assert pipeline.read_arrow("silver/t", as_of=2) == silver
    frame = pipeline.read("silver/t")[list(COLUMNS)]
    assert frame.iloc[0].to_dict() == full
    assert frame.iloc[1][["amount", "born", "bytes", "note"]].tolist() == [None] * 4
    assert frame.dtypes[["big", "flag", "paid"]].astype(str).tolist() == ["Int64", "boolean", "datetime64[us, UTC]"]
    assert pipeline.read_arrow("silver/t", as_of=1) == pa.Table.from_pylist(
        [{"id": 1, "version": 1} | nulls, {"id": 2, "version": 1} | nulls], schema
    )
    assert pipeline.read_arrow("silver/t", as_of=0) == schema.empty_table()
    for key in ("silver/t__history", "silver/t__changes"):
        assert pipeline.read_arrow(key).select(list(columns)).schema == schema
    for key, rows in (("silver/t__rejects", 1), ("bronze/t", 4)):
        table = pipeline.read_arrow(key)
        assert (table.num_rows, table.column_names) == (rows, list(pipeline.read(key)))
    with pytest.raises(DeclarationError, match="`as_of` is for a Silver"):
        pipeline.read_arrow("bronze/t", as_of=1)


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("sql", "arrow_type", "value"),
    [
        ("CAST(12.345 AS numeric)", pa.decimal128(5, 3), Decimal("12.345")),
        ("CAST(NULL AS numeric)", pa.decimal128(38, 0), None),
        ("CAST(1e80 AS numeric)", pa.string(), "1" + "0" * 80),
        ("CAST('NaN' AS numeric(5,2))", pa.string(), "NaN"),
        ("""CAST('{"a": 1.10}' AS jsonb)""", pa.string(), '{"a": 1.10}'),
        ("INTERVAL '1 month'", pa.string(), "P1M"),
    ],
)
def test_a_type_that_cannot_be_declared_loses_nothing(site, sql, arrow_type, value):
    site.change(f"CREATE TABLE public.theirs AS SELECT {sql} AS v")
    site.config["bronze"] = {"t": {"external": {"table": "public.theirs"}}}
    site.config["silver"] = {}
    assert site.pipeline.read_arrow("bronze/t") == pa.table({"v": pa.array([value], arrow_type)})
