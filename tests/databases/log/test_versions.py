"""Every committed version arrives, whole and in order, and the source is not scanned for it."""

from unittest import mock

import pytest

from incremental_assets.engines.postgres import copying, wal
from incremental_assets.sources.log import changes
from tests.databases.replica import sources

BOTH = sources("postgres", slow=["mysql"])
EVERYWHERE = sources("postgres", "mysql", slow=["postgres>postgres", "postgres>snowflake", "postgres>oracle"])
# Random digits, which the server cannot compress, and so stores outside the row
LARGE = "(SELECT string_agg(md5('{0}' || n), '') FROM generate_series(1, 200) n)"


@EVERYWHERE
def test_each_version_enters_history_and_the_last_change_of_a_transaction_counts(shop):
    shop.table("t", "id int PRIMARY KEY, v varchar(20)", "1, 'a'", "2, 'a'", "3, 'a'")
    assert shop.run() == {"t": {"inserted": 3}}
    shop.change("UPDATE t SET v = 'b' WHERE id = 1", "UPDATE t SET v = 'a' WHERE id = 1", "DELETE FROM t WHERE id = 2")
    shop.change("INSERT INTO t VALUES (2, 'again')", "INSERT INTO t VALUES (4, 'brief')", "DELETE FROM t WHERE id = 4")
    shop.commit("UPDATE t SET v = 'never seen' WHERE id = 3", "UPDATE t SET v = 'c' WHERE id = 3")
    shop.commit("INSERT INTO t VALUES (5, 'never seen')", "DELETE FROM t WHERE id = 5")
    shop.change("BEGIN", "UPDATE t SET v = 'rolled back'", "ROLLBACK", "UPDATE t SET id = 6 WHERE id = 3")
    shop.follow()
    assert shop.versions("t") == {
        1: ["a", "b", "a"],
        2: ["a", None, "again"],
        3: ["a", "c", None],
        4: ["brief", None],
        6: ["c"],
    }
    assert shop.results["bronze/t"].loaded_rows == 9
    assert shop.follow() == {}
    shop.check_comparison_finds_nothing()


@BOTH
def test_a_transaction_has_one_time_in_all_tables_which_is_that_of_its_commit(shop):
    shop.table("a")
    shop.table("b")
    shop.run()
    with shop.session() as session:
        before = session.reader("shop").now()
    for number in range(20):
        shop.commit(f"INSERT INTO a VALUES ({number}, 'x')", f"INSERT INTO b VALUES ({number}, 'x')")
        shop.change(f"INSERT INTO a VALUES ({100 + number}, 'alone')")
    with shop.session() as session:
        after = session.reader("shop").now()
    shop.follow()
    in_a, in_b = (shop.rows(name, "id", "audit__ingest_timestamp") for name in "ab")
    assert in_a[:20] == in_b
    times = [time for _, time in in_b]
    assert times == sorted(set(times))
    assert before.replace(tzinfo=None, microsecond=0) <= times[0] <= times[-1] <= after.replace(tzinfo=None)


def test_the_clock_moves_on_by_a_microsecond_where_it_would_tie_or_fall():
    clock = changes.Clock([5, 5, 4, 20, 20], after=changes._EPOCH + 5 * changes._MICROSECOND)
    assert [clock.of_one(number).microsecond for number in range(5)] == [6, 7, 8, 20, 21]


@EVERYWHERE
def test_a_truncate_deletes_what_was_there_at_its_place_among_the_changes(shop):
    shop.table("t", "id int PRIMARY KEY, v varchar(20)", "1, 'a'", "2, 'a'")
    shop.run()
    shop.change("INSERT INTO t VALUES (3, 'b')", "TRUNCATE t", "INSERT INTO t VALUES (1, 'c'), (4, 'c')")
    shop.change("TRUNCATE t", "TRUNCATE t", "INSERT INTO t VALUES (4, 'd')")
    shop.run()
    assert shop.versions("t") == {1: ["a", None, "c", None], 2: ["a", None], 3: ["b", None], 4: ["c", None, "d"]}
    shop.change("TRUNCATE t")
    assert shop.run() == {"t": {"deleted": 1}}


@sources("postgres")
def test_a_table_that_is_emptied_and_filled_in_one_transaction_is_never_seen_empty(shop):
    shop.table("t", "id int PRIMARY KEY, v text", "1, 'a'", "2, 'a'")
    shop.run()
    shop.commit("INSERT INTO t VALUES (3, 'never seen')", "TRUNCATE t", "INSERT INTO t VALUES (1, 'b')")
    shop.follow()
    assert shop.versions("t") == {1: ["a", "b"], 2: ["a", None]}


@EVERYWHERE
def test_a_table_without_a_key_equals_its_source_with_its_repeats(shop):
    shop.table("t", "v varchar(20), n int", "'a', 1", "'a', 1", "'b', NULL", key=[])
    shop.run()
    steps = [
        ["INSERT INTO t VALUES ('a', 1), ('c', 2), ('c', 2)", "UPDATE t SET n = 3 WHERE v = 'b'"],
        ["BEGIN", "DELETE FROM t WHERE v = 'a'", "INSERT INTO t VALUES ('a', 1)", "COMMIT", "UPDATE t SET n = n"],
        ["UPDATE t SET v = 'c', n = 2 WHERE v = 'a'", "DELETE FROM t WHERE v = 'b'", "INSERT INTO t VALUES ('c', 2)"],
    ]
    for statements in steps:
        shop.change(*statements)
        shop.follow()
        assert shop.rows("t") == shop.source_rows("SELECT * FROM t")
    shop.change("INSERT INTO t VALUES ('c', 2)", "TRUNCATE t", "INSERT INTO t VALUES ('c', 2), ('c', 2)")
    shop.run()
    assert shop.rows("t") == [("c", 2)] * 2
    shop.check_comparison_finds_nothing()


@sources("postgres", slow=["postgres>postgres", "postgres>snowflake", "postgres>oracle"])
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_a_large_value_that_an_update_leaves_out_is_kept_also_under_another_key(shop, identity):
    first, second = LARGE.format("a"), LARGE.format("b")
    shop.table(
        "t", "id int PRIMARY KEY, v int, body text, a_b text", f"1, 0, {first}, {second}", f"2, 0, {first}, NULL"
    )
    shop.change(f"ALTER TABLE t REPLICA IDENTITY {identity}")
    shop.run()
    shop.change(*["UPDATE t SET v = v + 1"] * 6, f"UPDATE t SET body = {second} WHERE id = 2", "UPDATE t SET v = 7")
    shop.change("UPDATE t SET id = id + 10", "INSERT INTO t VALUES (1, 0, 'new', 'new')", "UPDATE t SET v = 8")
    shop.commit(*["UPDATE t SET id = id + 10 WHERE id > 1"] * 5)
    shop.change(f"INSERT INTO t VALUES (3, 0, {second}, {first})", "UPDATE t SET v = 9")
    shop.follow()
    assert shop.rows("t") == shop.source_rows("SELECT * FROM t")
    assert [len(set(shop.versions("t", "body")[key]) - {None}) for key in (1, 2, 11, 12)] == [2, 2, 1, 1]
    shop.check_comparison_finds_nothing()


@sources("postgres")
def test_a_left_out_value_that_bronze_lacks_is_fetched_and_never_taken_for_null(shop):
    shop.table("t", "id int PRIMARY KEY, v int, body text, day numeric(5)", f"1, 0, {LARGE.format('a')}, 'NaN'")
    shop.run()
    assert shop.results["bronze/t"].open_rejects == 1
    shop.change("UPDATE t SET day = 1")
    shop.run()
    assert shop.rows("t") == shop.source_rows("SELECT * FROM t")
    assert (len(shop.versions("t", "body")[1]), shop.results["bronze/t"].open_rejects) == (1, 0)


@sources("postgres")
def test_types_whose_printed_form_is_not_what_a_read_gives_arrive_as_in_a_plain_copy(shop):
    shop.change("CREATE DOMAIN tags AS text[]", "CREATE DOMAIN price AS numeric(8, 2)")
    values = {
        "inet": "10.0.0.1", "cidr": "10.0.0.0/8", "char(5)": "ab", '"char"': "x", "name": "n", "tags": "{a,NULL}",
        "price": "1.5", "xml": '<?xml version="1.0"?><a/>', "numeric": "100.500", "timetz": "10:00+02",
        "timestamptz[]": '{"2026-01-01 10:00+02"}', "tstzrange": "[2026-01-01,)", "money": "1234.5", "oid": "7",
        "timestamptz": "0044-03-15 10:00+00 BC", "bytea": r"\x00ff", "boolean[]": "{t,f}", "real": "1e-7",
    }  # fmt: skip
    columns = ", ".join(f"c{number} {name}" for number, name in enumerate(values))
    row = ", ".join(f"'{value}'" for value in values.values())
    shop.table("t", f"id int PRIMARY KEY, {columns}", f"1, {row}")
    shop.run()
    shop.change(f"INSERT INTO t VALUES (2, {row})", "INSERT INTO t VALUES (3)")
    shop.follow()
    copied, logged, empty = (row[1:] for row in shop.texts("id", *(f"c{number}" for number in range(len(values)))))
    assert (logged, set(empty)) == (copied, {None})


@BOTH
def test_a_number_that_needs_a_wider_column_gets_one(shop):
    shop.table("t", f"id int PRIMARY KEY, v {'numeric' if shop.engine == 'postgres' else 'decimal(65, 0)'}", "1, 5")
    shop.run()
    shop.change(f"INSERT INTO t VALUES (2, {10**50})", "UPDATE t SET v = 6 WHERE id = 1")
    shop.run()
    assert (shop.versions("t"), shop.warnings) == ({1: ["5", "6"], 2: [str(10**50)]}, {})


@BOTH
def test_a_partitioned_table_is_one_table_and_a_dropped_partition_s_rows_go(shop):
    shop.lines["t"] = {"key": "id"}
    table = "CREATE TABLE t (id int PRIMARY KEY, v varchar(9)) PARTITION BY RANGE (id)"
    if shop.engine == "postgres":
        shop.change(table, "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)")
        shop.change("CREATE TABLE high (v varchar(9), id int NOT NULL)", "ALTER TABLE t ATTACH PARTITION high DEFAULT")
    else:
        shop.change(f"{table} (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE)")
    shop.change("INSERT INTO t VALUES (1, 'a'), (2, 'a'), (11, 'a')")
    shop.run()
    shop.change("UPDATE t SET id = 12 WHERE id = 2", "UPDATE t SET v = 'b' WHERE id = 11")
    shop.follow()
    assert shop.rows("t") == [(1, "a"), (11, "b"), (12, "a")]
    shop.change("TRUNCATE low" if shop.engine == "postgres" else "ALTER TABLE t TRUNCATE PARTITION low")
    assert shop.run() == {"t": {"deleted": 1}}
    shop.change("INSERT INTO t VALUES (3, 'c')")
    shop.change("DROP TABLE low" if shop.engine == "postgres" else "ALTER TABLE t DROP PARTITION low")
    shop.run()
    assert (shop.versions("t")[3], shop.rows("t")) == (["c", None], [(11, "b"), (12, "a")])


@EVERYWHERE
def test_versions_on_both_sides_of_ddl_arrive_and_rows_that_it_changed_unlogged_are_mended(shop):
    shop.table("t", "id int PRIMARY KEY, v varchar(20), gone int, n int", "1, 'a', 0, 1", "2, 'a', 0, 2")
    shop.run()
    retype = "ALTER n TYPE bigint" if shop.engine == "postgres" else "MODIFY n bigint"
    shop.change("UPDATE t SET v = 'b' WHERE id = 1", "ALTER TABLE t ADD added int DEFAULT 5, DROP gone")
    shop.change(
        "UPDATE t SET v = 'c' WHERE id = 1", f"ALTER TABLE t {retype}", f"UPDATE t SET n = {2**40} WHERE id = 1"
    )
    shop.run()
    assert (shop.compared, shop.warnings) == (["t"], {})
    assert shop.rows("t") == [(1, "c", 2**40, 5), (2, "a", 2, 5)]
    assert shop.versions("t")[1] == ["a", "b", "c", "c"]
    assert shop.follow() == {}


@sources("postgres")
@pytest.mark.parametrize(
    "ddl",
    [
        "ALTER TABLE t ALTER v TYPE text USING upper(v)",
        "ALTER TABLE t DROP v, ADD v text DEFAULT 'A'",
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
    ],
)
def test_ddl_that_changes_rows_and_leaves_the_columns_as_they_were_is_noticed(shop, ddl):
    shop.change("CREATE TYPE mood AS ENUM ('sad')")
    shop.table("t", "id int PRIMARY KEY, m mood, v text", "1, 'sad', 'a'")
    shop.run()
    shop.change(ddl)
    assert shop.run() == {"t": {"updated": 1}}
    assert shop.rows("t") == shop.source_rows("SELECT * FROM t")


@sources("postgres")
def test_a_long_log_comes_in_spans_of_whole_transactions_and_a_large_one_in_pieces(shop):
    shop.table("t", "id int PRIMARY KEY, v int")
    shop.run()
    shop.change("INSERT INTO t SELECT n, 0 FROM generate_series(1, 5000) n", *["UPDATE t SET v = v + 1"] * 3)
    with (
        mock.patch.object(wal, "SPAN_BYTES", 300_001),
        mock.patch.object(copying, "_COPY_BYTES", 1),
        mock.patch.object(changes, "MEMORY_BUDGET", 0),
    ):
        shop.follow()
    assert shop.versions("t") == {key: [0, 1, 2, 3] for key in range(1, 5001)}
    runs = shop.pipeline.runs()
    assert set(runs[runs.table_name.str.endswith("bronze.t")].loaded_rows) == {0, 5000}


@BOTH
def test_with_deletes_switched_off_what_the_source_archives_stays(shop):
    shop.table("t", "id int PRIMARY KEY, v varchar(20)", "1, 'a'", reconcile={"deletes": False})
    shop.run()
    shop.change("INSERT INTO t VALUES (2, 'a')", "DELETE FROM t")
    shop.follow()
    shop.check_comparison_finds_nothing()
    assert shop.rows("t") == [(1, "a"), (2, "a")]


@sources("postgres")
def test_a_delete_has_the_values_of_its_version_so_it_passes_order_by(shop):
    shop.table("t", "id int PRIMARY KEY, v int", "1, 5", "2, 5", "3, 5", order_by="v", history=False)
    shop.run()
    shop.change("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 6 WHERE id = 2", "DELETE FROM t WHERE id = 2")
    shop.follow()
    assert shop.rows("t") == [(3, 5)]
