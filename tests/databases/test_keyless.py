"""A database table without a key equals its source, repeats included."""

from collections import Counter
from random import Random

import pytest

from incremental_assets import DeclarationError
from tests.databases.replica import sources
from tests.suite.routes import last_compared


@sources("postgres", slow=["mysql", "oracle", "snowflake", ">duckdb", "postgres>postgres", "postgres>snowflake",
                           "postgres>oracle"])  # fmt: skip
def test_silver_is_the_same_bag_of_rows_after_any_changes(replica):
    random = Random(1)
    replica.copy("n int, v varchar(9)", key=[])
    replica.silver.update(history=True, changes=True, max_delete_ratio=1)
    replica.config["bronze"]["t"]["retention"] = 0
    model = Counter()
    for _ in range(5):
        added = [(random.randrange(3), random.choice(["a", None])) for _ in range(5)]
        replica.add(*(f"{n}, {repr(v) if v else 'NULL'}" for n, v in added))
        gone = random.randrange(5)
        replica.change(f"DELETE FROM {{t}} WHERE n = {gone} AND v IS NULL")
        before = model
        model = Counter(row for row in [*model.elements(), *added] if row != (gone, None))
        expected = {"inserted": (model - before).total(), "deleted": (before - model).total()}
        assert replica.sync() == {outcome: rows for outcome, rows in expected.items() if rows}
        assert Counter(replica.rows()) == model
    replica.pipeline.purge()
    assert (replica.sync(), replica.run(mode="rebuild").affected_rows) == ({}, 0)


@sources("postgres")
def test_rows_that_are_equal_in_bronze_are_counted_however_the_source_spells_them(replica):
    replica.copy("n numeric", key=[])
    replica.fill(1, 2000, "n")
    replica.sync()
    replica.add("7.0", "7.00")
    assert (replica.sync(), replica.read < 1000) == ({"inserted": 2}, True)
    replica.change("DELETE FROM t WHERE scale(n) = 1")
    assert (replica.sync(), replica.sync(), replica.read) == ({"deleted": 1}, {}, 0)


@sources("postgres")
def test_updates_and_new_columns_are_no_mass_delete(replica):
    replica.copy("n int", *"1123", key=[])
    replica.sync()
    replica.change("UPDATE t SET n = n + 10", "ALTER TABLE t ADD v text DEFAULT 'a'")
    replica.sync()
    assert replica.rows() == [(11, "a"), (11, "a"), (12, "a"), (13, "a")]
    replica.change("ALTER TABLE t DROP v, ALTER n TYPE text USING 'n' || n")
    replica.sync()
    assert replica.rows() == [("n11",), ("n11",), ("n12",), ("n13",)]
    replica.change("DELETE FROM t WHERE n < 'n13'")
    assert replica.confirmed("3 of 4 keys are gone").deleted_rows == 3


@sources("postgres")
@pytest.mark.parametrize(("column", "stamp"), [("timestamptz", "now()"), ("int", "1")])
def test_a_cursor_loads_equal_rows_once_each(replica, column, stamp):
    replica.copy(f"v text, at {column}", f"'a', {stamp}", f"'a', {stamp}", f"'b', {stamp}", key=[], cursor="at")
    assert (replica.sync(), replica.sync()) == ({"inserted": 3}, {})
    replica.change("INSERT INTO t SELECT * FROM t WHERE v = 'a' LIMIT 1")
    assert replica.sync() == {"inserted": 1}
    replica.change("DELETE FROM t WHERE v = 'b'")
    last_compared(replica, days=1)
    assert (replica.sync(), replica.rows("v")) == ({"deleted": 1}, [("a",)] * 3)

    replica.database["reconcile"] = {"deletes": False}
    replica.change("ALTER TABLE t ADD n int")
    replica.fails(DeclarationError, "columns have changed.*`columns`")
    replica.database["columns"] = ["v"]
    assert replica.sync() == {}


@sources("postgres", slow=["postgres>postgres"])
def test_a_rejected_row_is_open_until_it_is_gone(replica):
    replica.copy("n int", *"1123", key=[])
    replica.silver["rules"] = {"small": {"check": "n < 3", "on_fail": "reject"}}
    assert replica.run().open_rejects == replica.run(mode="replay_rejects").open_rejects == 1
    replica.change("UPDATE t SET n = 2 WHERE n = 3")
    assert (replica.run().open_rejects, replica.rows()) == (0, [(1,), (1,), (2,), (2,)])


@sources("postgres")
def test_a_table_does_not_change_between_a_key_and_none(replica):
    replica.copy("id int", "1", key=[])
    replica.sync()
    replica.database["key"] = "id"
    with pytest.raises(DeclarationError, match="give both a `key`"):
        replica.sync()
    replica.silver["key"] = "id"
    replica.fails(DeclarationError, "another name")
