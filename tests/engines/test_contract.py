"""The contract that every engine keeps, on which the rest of the package relies."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from incremental_assets.core import types
from incremental_assets.core.errors import MissingObject
from incremental_assets.core.types import BIGINT, TEXT, Type

AWKWARD = [
    "it's", '"quoted"', "C:\\new\\", "\\'", "\\N", "100% %s %(a)s", "$1", "$name", "$$", ":x", "{a} {{b}}",
    "?", "-- /* ;", "a\nb\tc", " padded ", "東京都　😀",
]  # fmt: skip
VALUES = {
    "text": AWKWARD,
    "integer": [-(2**31), 2**31 - 1],
    "bigint": [-(2**63), 2**63 - 1, 2**53 + 1],
    "decimal(38,10)": [Decimal("9" * 28 + "." + "9" * 10), Decimal("-0.0000000001")],
    "double": [0.1 + 0.2, -1.5e300, 1e-7],
    "boolean": [True, False],
    "date": [date(1582, 1, 1), date(9999, 12, 31)],
    "timestamp": [datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(9999, 12, 31, 23, 59, 59)],
    "timestamptz": [datetime(2026, 11, 1, 7, 30, 0, 1, UTC)],
    "binary": [b"\x00\xff'\\", b"text"],
}
PAIR = {"id": BIGINT, "name": TEXT}


def select(db, schema, rows):
    return f"SELECT * FROM {db.stage_rows('rows', schema, rows)} r"


def create(db, schema, rows):
    table = db.dialect.table("silver", "things")
    db.ensure_schema(table)
    db.ensure(db.dialect.create_table(table, schema))
    db.execute(db.dialect.insert(table, schema, select(db, schema, rows)))
    return table


def read(db, table, schema):
    rows = db.rows(f"SELECT {db.dialect.listed(schema)} FROM {table} t ORDER BY 1")
    return [
        tuple(column_type.python(value) for column_type, value in zip(schema.values(), row, strict=True))
        for row in rows
    ]


def assert_described_as(db, table, schema):
    described = {name: field.type for name, field in db.describe(table).items()}
    assert described == {name: db.dialect.stored(column_type) for name, column_type in schema.items()}


def test_literals_come_back_as_they_were(db):
    dialect = db.dialect
    assert list(db.row(f"SELECT {', '.join(map(dialect.literal, AWKWARD))}{dialect.no_table}")) == AWKWARD


@pytest.mark.parametrize("name", VALUES)
def test_a_type_survives_staging(db, name):
    column_type = Type.parse(name)
    values = [*VALUES[name], None]
    schema = {"id": BIGINT, "値": column_type}
    batch = pa.record_batch([pa.array(range(len(values))), pa.array(values, column_type.arrow())], names=["a", "b"])
    table = db.stage("values", schema, [batch.slice(0, 1), batch.slice(0, 0), batch.slice(1)])
    assert read(db, table, schema) == list(enumerate(values))
    assert_described_as(db, table, schema)


def test_nothing_can_be_staged(db):
    assert db.count(db.stage("nothing", PAIR, [])) == 0


@pytest.mark.parametrize("whole_rows", [True, False])
def test_upsert_updates_and_inserts(db, whole_rows):
    table = create(db, PAIR, [(1, "kept"), (2, "old")])
    changes = select(db, PAIR, [(2, None), (3, "new")])
    for statement in db.dialect.upsert(table, ["id"], list(PAIR), select=changes, whole_rows=whole_rows):
        db.execute(statement)
    assert read(db, table, PAIR) == [(1, "kept"), (2, None), (3, "new")]


def test_delete_matches_the_whole_key_and_counts(db):
    table = create(db, PAIR, [(1, "a"), (1, "b"), (2, "a")])
    assert db.execute(db.dialect.delete(table, list(PAIR), select(db, PAIR, [(1, "a"), (2, "b")]))) == 1
    assert read(db, table, PAIR) == [(1, "b"), (2, "a")]


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("integer", "bigint", 7, 7),
        ("decimal(5,2)", "decimal(12,4)", Decimal("1.25"), Decimal("1.25")),
        ("decimal(5,2)", "text", Decimal("1.50"), "1.5"),
        ("date", "timestamp", date(2026, 10, 1), datetime(2026, 10, 1)),
    ],
)
def test_widening_keeps_the_values(db, old, new, before, after):
    table = create(db, {"id": BIGINT, "v": Type.parse(old), "name": TEXT}, [(1, before, "a")])
    with db.transaction(db.dialect.widen(table, db.describe(table), {"v": Type.parse(new)})):
        pass
    schema = {"id": BIGINT, "v": Type.parse(new), "name": TEXT}
    assert read(db, table, schema) == [(1, after, "a")]
    assert_described_as(db, table, schema)


def test_a_table_is_replaced_with_new_columns_and_rows(db):
    table = create(db, PAIR, [(1, "old")])
    schema = {"id": TEXT, "day": types.DATE}
    rows = db.work("new", select(db, schema, [("x", date(2026, 10, 1))]))
    with db.transaction(db.replace_table(table, schema, f"SELECT {db.dialect.listed(schema)} FROM {rows}")):
        pass
    assert read(db, table, schema) == [("x", date(2026, 10, 1))]
    assert_described_as(db, table, schema)


def test_a_failed_transaction_leaves_nothing(db):
    table = create(db, PAIR, [(1, "old")])
    statements = db.dialect.upsert(table, ["id"], list(PAIR), select=select(db, PAIR, [(1, "new"), (2, "new")]))
    with pytest.raises(MissingObject), db.transaction():
        for statement in statements:
            db.execute(statement)
        db.count(db.dialect.table("silver", "absent"))
    assert read(db, table, PAIR) == [(1, "old")]


def test_different_texts_have_different_digests(db):
    dialect = db.dialect
    pairs = [("p|q", "r"), ("p", "q|r"), ("1:a", None), (None, "1:a"), ("a", "-"), ("a", None), (None, None)]
    rows = db.stage_rows("pairs", {"a": TEXT, "b": TEXT}, pairs)
    digests = {
        digest
        for (digest,) in db.rows(f"SELECT {dialect.digest([dialect.quote('a'), dialect.quote('b')])} FROM {rows} r")
    }
    assert len(digests) == len(pairs)
    assert {len(digest) for digest in digests} == {64}


def test_text_keeps_every_digit_of_a_double(db):
    dialect = db.dialect
    values = [1e-7, 0.1, 0.3, 0.1 + 0.2, 1234.56789012345, 2.0**53 + 2]
    table = db.stage("doubles", {"v": types.DOUBLE}, [pa.record_batch([pa.array(values)], names=["v"])])
    texts = db.rows(f"SELECT {dialect.to_text(dialect.quote('v'), types.DOUBLE)} FROM {table}")
    assert sorted(float(text) for (text,) in texts) == values


def test_neighbouring_doubles_differ(db):
    dialect = db.dialect
    schema = {"a": types.DOUBLE, "b": types.DOUBLE}
    table = db.stage("doubles", schema, [pa.record_batch({"a": [0.3, 0.3], "b": [0.3, 0.1 + 0.2]})])
    assert db.count(f"{table} WHERE {dialect.differs(dialect.quote('a'), dialect.quote('b'), types.DOUBLE)}") == 1


def test_a_change_token_moves_only_with_the_rows(db):
    table = create(db, PAIR, [(1, "a")])
    fields = db.describe(table)
    token = db.change_token(table, fields)
    assert db.change_token(table, fields) == token
    db.execute(db.dialect.insert_row(table, {"id": 2, "name": "b"}))
    assert db.change_token(table, fields) != token


@pytest.mark.engines("duckdb", "postgres")
def test_a_change_token_has_the_text_that_is_stored(db):
    table = create(db, PAIR, [(1, "a"), (2, None)])
    fields = db.describe(table)
    checksums = {"duckdb": "hash(hash(id, name))", "postgres": "hashint8extended(xmin::text::int8, 0)"}
    (total,) = db.row(f"SELECT CAST(SUM({checksums[db.name]}) AS TEXT) FROM {table}")
    assert db.change_token(table, fields) == f"2:{total}"
    assert db.change_token(table, fields, " WHERE id > 2") == "0:None"


def test_a_missing_table_is_named_with_a_remedy(db):
    table = db.dialect.table("nowhere", "absent")
    assert db.find(table) is None
    with pytest.raises(MissingObject, match="Check the name"):
        db.count(table)
