"""Silver follows the source's columns and types, and Bronze and history keep what they were."""

from decimal import Decimal

import pytest

from incremental_assets.sensing.tick import sense
from tests.databases.replica import sources
from tests.site import table_key

EVERY_WAREHOUSE = ["postgres>postgres", "postgres>snowflake", "postgres>oracle", ">postgres"]
WITH_AND_WITHOUT_A_CURSOR = pytest.mark.parametrize("cursor", ["id", pytest.param([], marks=pytest.mark.exhaustive)])

# The old type and value, the new type and how PostgreSQL gets there, and the type and the value that Silver must have.
CHANGES = [
    ("timestamp", "'2025-01-02 3:00'", "timestamptz", "{} AT TIME ZONE 'CET'", "timestamptz", "2025-01-02 02:00:00+00"),
    ("timestamptz", "'2025-01-02 03:00Z'", "timestamp", "{}", "timestamp", "2025-01-02 03:00:00"),
    ("date", "'2025-01-02'", "timestamptz", "{}", "timestamptz", "2025-01-02 00:00:00+00"),
    ("numeric(10,2)", "1.25", "numeric(10,4)", "{} / 4", "decimal(10,4)", "0.3125"),
    ("bigint", "9007199254740993", "double precision", "{}", "double", "9007199254740992.0"),
    ("double precision", "0.126", "numeric(5,2)", "{}", "decimal(5,2)", "0.13"),
    ("text", "'007'", "integer", "{}::integer", "integer", "7"),
    ("text", "'2 Jan 2025'", "date", "{}::date", "date", "2025-01-02"),
    ("boolean", "true", "integer", "{}::integer", "integer", "1"),
    ("integer", "2", "boolean", "{} > 0", "boolean", "true"),
    ("double precision", "0.5", "text", "{}", "text", "0.5"),
    ("bytea", "'ab'", "text", "encode({}, 'escape')", "text", "ab"),
    ("timestamp", "'2025-01-02 03:00'", "date", "{}", "timestamp", "2025-01-02 00:00:00"),  # which holds every date
]  # fmt: skip


def columns(replica, table="silver/t"):
    return [name for name in replica.pipeline.read(table) if not name.startswith("audit__")]


@sources("postgres", slow=EVERY_WAREHOUSE)
@WITH_AND_WITHOUT_A_CURSOR
def test_silver_follows_every_change_of_type(replica, cursor):
    old_types, old_values, new_types, conversions, types, texts = zip(*CHANGES, strict=True)
    names = [f"c{number}" for number in range(len(CHANGES))]
    listed = ", ".join(f"{name} {old}" for name, old in zip(names, old_types, strict=True))
    replica.copy(f"id int, {listed}", f"1, {', '.join(old_values)}", cursor=cursor)
    replica.silver.update(history=True, changes=True)
    replica.sync()
    for name, new, conversion in zip(names, new_types, conversions, strict=True):
        replica.change(f"ALTER TABLE t ALTER {name} TYPE {new} USING {conversion.format(name)}")

    assert replica.sync(dry_run=True) == replica.sync() == {"updated": 1, "duplicate": 1}
    merged = replica.run()
    assert (merged.status, replica.loaded.loaded_rows, merged.history_rows) == ("NO_DATA_TO_MERGE", 0, 2)
    if replica.config["warehouse"]["type"] == "duckdb":
        assert tuple(merged.columns[name] for name in names) == types
        assert replica.texts(*names) == [texts]
    assert replica.rows("c3", "c6", "c10") == [(Decimal("0.3125"), 7, "0.5")]
    assert replica.rows("c3", table="silver/t__history") == [(Decimal("0.3125"),), (Decimal("1.25"),)]
    old_version = replica.rows("c5", "audit__former_c5", "c6", "audit__former_c6", table="bronze/t")[0]
    assert old_version == (None, 0.126, 7, "007")
    assert replica.run(mode="rebuild").affected_rows == 0


@sources("postgres")
def test_a_change_of_type_that_changes_no_value_wakes_the_sensor(replica):
    replica.copy("id int, n numeric(10,2)", "1, 1.5")
    replica.sync()
    replica.change("ALTER TABLE t ALTER n TYPE numeric(10,4)")
    replica.pipeline.run(select="bronze/t")
    assert table_key("silver/t") in sense(replica.pipeline, None).wanted
    assert replica.run().columns["n"] == "decimal(10,4)"
    assert table_key("silver/t") not in sense(replica.pipeline, None).wanted


@sources("postgres", slow=["postgres>postgres"])
def test_a_value_that_is_cleared_as_its_column_becomes_text_arrives(replica):
    replica.copy("id int, n int, day date", "1, 1, NULL", "2, NULL, '2025-01-02'", "3, 3, '2025-01-03'")
    replica.sync()
    replica.change("ALTER TABLE t ALTER n TYPE text, ALTER day TYPE text")
    replica.change("UPDATE t SET n = NULL, day = NULL WHERE id < 3")
    replica.sync()
    assert replica.texts("id", "n", "day") == [("1", None, None), ("2", None, None), ("3", "3", "2025-01-03")]


@sources("postgres", slow=["postgres>postgres"])
def test_a_key_changes_its_type_and_stays_text_for_the_old_keys_sake(replica):
    replica.copy("id int", *"123")
    replica.sync()
    replica.change("ALTER TABLE t ALTER id TYPE text", "UPDATE t SET id = 'A-3' WHERE id = '3'")
    replica.sync()
    assert replica.rows("id") == [("1",), ("2",), ("A-3",)]
    replica.change("DELETE FROM t WHERE id = 'A-3'", "ALTER TABLE t ALTER id TYPE int USING id::int")
    assert (replica.sync(), replica.sync()) == ({"deleted": 1}, {})
    assert replica.rows("id") == [("1",), ("2",)]


@sources("postgres", slow=[*EVERY_WAREHOUSE, "mysql", "oracle"])
@WITH_AND_WITHOUT_A_CURSOR
def test_columns_come_and_go_and_history_keeps_them(replica, cursor):
    replica.copy("id int, email varchar(9), city varchar(9)", "1, 'a@b', 'Oslo'", cursor=cursor, overlap=0)
    replica.silver.update(history=True, changes=True)
    replica.sync()
    replica.change("ALTER TABLE t ADD tier varchar(9) DEFAULT 'free'", "ALTER TABLE t RENAME COLUMN city TO town")
    replica.sync()
    assert (columns(replica), replica.rows()) == (["id", "email", "town", "tier"], [(1, "a@b", "Oslo", "free")])

    replica.database["columns"] = ["town"]
    for mode in ("incremental", "rebuild"):
        assert replica.run(mode=mode).updated_rows == 0
        assert (columns(replica), replica.rows()) == (["id", "town"], [(1, "Oslo")])
        for table in ("bronze/t", "silver/t__history"):
            assert replica.rows("email", "city", table=table) == [(None, None), ("a@b", None), ("a@b", "Oslo")]

    del replica.database["columns"]
    replica.sync()
    assert replica.rows("id", "email", "town", "tier") == [(1, "a@b", "Oslo", "free")]
    assert (replica.sync(), replica.loaded.warnings) == ({}, ())


@sources("postgres")
@WITH_AND_WITHOUT_A_CURSOR
def test_a_column_keeps_its_name_for_good(replica, cursor):
    replica.copy('id int, "price $" int, "price €" int', "1, 10, 9", cursor=cursor)
    replica.sync()
    replica.change('ALTER TABLE t DROP "price $"')
    replica.sync()
    assert (columns(replica), replica.rows()) == (["id", "price_2"], [(1, 9)])


@sources("postgres")
def test_an_audit_column_does_not_displace_the_one_that_has_its_new_name(replica):
    replica.copy("id int, source_audit__n int, audit__n int", "1, 2, 3")
    replica.sync()
    assert replica.texts("source_audit__n", "source_audit__n_2") == [("3", "2")]


@sources("postgres", slow=["postgres>snowflake"])
@WITH_AND_WITHOUT_A_CURSOR
def test_a_number_of_any_size_widens_its_column(replica, cursor):
    def add(key, number):
        replica.add(f"{key}, {number}")
        replica.sync(dry_run=True)
        merged = replica.run()
        assert (replica.loaded.open_rejects, merged.open_rejects, replica.sync()) == (0, 0, {})
        return merged.columns["n"]

    replica.copy("id int, n numeric", cursor=cursor)
    assert add(1, "1.5") == "decimal(38,18)"
    assert add(2, "2 / 3.0") == "decimal(38,20)"
    assert replica.rows("n") == [(Decimal("0.66666666666666666667"),), (Decimal("1.5"),)]
    assert (add(3, "1e25"), add(4, "'NaN'")) == ("text", "text")
    assert [n for _, n in replica.rows()] == ["1.5", "0.66666666666666666667", "1" + "0" * 25, "NaN"]


@sources("postgres")
def test_a_column_is_not_given_decimals_at_the_cost_of_a_stored_value(replica):
    replica.copy("id int, n numeric", "1, 1e19", cursor="id", overlap=0)
    replica.sync()
    replica.add("2, 2 / 3.0")
    replica.sync()
    assert replica.rows() == [(1, "1" + "0" * 19), (2, "0.66666666666666666667")]


@sources("postgres", "mysql", slow=["postgres>postgres", "postgres>snowflake"])
def test_empty_text_is_a_key_like_any_other(replica):
    replica.copy("id int, part varchar(9), v int", "1, '', 1", "1, 'a', 2", "2, '', 3", key=["id", "part"])
    assert replica.sync() == {"inserted": 3}
    replica.change("UPDATE t SET v = 4 WHERE v = 1", "DELETE FROM t WHERE v = 3")
    assert replica.sync() == {"updated": 1, "deleted": 1}
    assert replica.rows() == [(1, "", 4), (1, "a", 2)]


@sources("mysql")
def test_a_zero_date_in_a_key_is_copied_and_deleted(replica):
    replica.copy("id date PRIMARY KEY, born date", "'2025-01-02', '0000-00-00'", "'2025-01-03', NULL")
    replica.sync()
    replica.add("'0000-00-00', NULL")
    replica.sync()
    assert replica.rows() == [("0000-00-00", None), ("2025-01-02", None), ("2025-01-03", None)]
    replica.change("DELETE FROM t WHERE id < '2000-01-01'")
    merged = replica.run()
    assert (merged.deleted_rows, merged.open_rejects, replica.loaded.open_rejects) == (1, 0, 0)


@sources("postgres")
def test_a_silver_that_keeps_its_own_types_takes_the_values_of_the_new_one(replica):
    replica.copy("id text, v text", "'007', '01'", "'008', '02'", "'009', '03'")
    replica.silver["columns"] = {"id": "text", "v": "text"}
    replica.sync()
    replica.change("ALTER TABLE t ALTER v TYPE int USING v::int")
    replica.sync()
    assert replica.rows() == [("007", "1"), ("008", "2"), ("009", "3")]
    replica.change("ALTER TABLE t ALTER id TYPE int USING id::int", "DELETE FROM t WHERE id = 8")
    replica.sync()
    assert replica.rows() == [("7", "1"), ("9", "3")]


@sources("postgres")
def test_neither_a_report_nor_a_backfill_nor_an_archived_row_loses_values_to_a_new_type(replica):
    replica.copy("id int, v text, at timestamp", "1, 'ja', '2025-01-01'", "2, 'ja', '2025-02-01'", cursor="at")
    replica.sync()
    replica.change("ALTER TABLE t ALTER v TYPE int USING length(v)")
    assert replica.reconcile(repair=False).different_keys == 2
    assert replica.rows("v", table="bronze/t") == [("ja",), ("ja",)]
    replica.sync(mode="backfill", since="2025-02-01")
    assert replica.rows("v") == [(2,), (2,)]

    replica.database["reconcile"] = {"deletes": False}
    replica.change("DELETE FROM t WHERE id = 1", "ALTER TABLE t ALTER v TYPE date USING DATE '2025-01-01' + v")
    replica.sync()
    assert replica.rows("id", "v") == [(1, "2"), (2, "2025-01-03")]
