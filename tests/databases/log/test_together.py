"""A connection's tables commit together, one that fails holds up no other, and no kind of run loses a change."""

import threading
from unittest import mock

import pytest

from incremental_assets.core.errors import DatabaseError
from incremental_assets.sources.log import reading
from tests.databases.replica import sources
from tests.site import intercepted

BOTH = sources("postgres", slow=["mysql"])
WAREHOUSES = sources("postgres", "postgres>postgres", slow=["postgres>snowflake", "postgres>oracle", "mysql"])


@pytest.fixture
def orders(shop):
    """The shop, with the tables `orders` and `items` copied."""
    shop.table("orders")
    shop.table("items")
    shop.run()
    return shop


def place(shop, *numbers):
    for number in numbers:
        shop.commit(f"INSERT INTO orders VALUES ({number}, 'a')", f"INSERT INTO items VALUES ({number}, 'a')")


def ids(shop):
    return [[key for (key,) in shop.rows(name, "id")] for name in ("orders", "items")]


@WAREHOUSES
def test_all_the_silvers_are_written_in_one_transaction(orders):
    place(orders, 1, 2)
    transactions = [set()]

    def hook(engine, sql, send):
        if sql == "COMMIT":
            transactions.append(set())
        target = sql.lower().partition(" select ")[0].partition(" using ")[0]
        if target.startswith(("insert", "merge")) and "silver" in target and "(" in sql and "runs" not in target:
            transactions[-1].update(name for name in ("orders", "items") if name in target)
        return send()

    with intercepted(hook):
        orders.follow()
    assert list(filter(None, transactions)) == [{"orders", "items"}]


@BOTH
def test_running_one_table_brings_the_others_along(orders):
    place(orders, 1)
    assert orders.follow(select=["bronze/orders", "silver/orders"]) == {
        "orders": {"inserted": 1},
        "items": {"inserted": 1},
    }
    assert orders.results["bronze/items"].log_position == orders.results["bronze/orders"].log_position
    place(orders, 2)
    assert orders.follow(select="bronze/items") == {}
    assert ids(orders) == [[1], [1]]
    orders.follow(select="silver/orders")
    assert ids(orders) == [[1, 2], [1, 2]]
    orders.follow(select="bronze/orders")
    assert list(orders.results) == ["bronze/orders"]


@BOTH
def test_a_dry_run_shows_the_changes_and_leaves_them_in_the_log(orders):
    place(orders, 1, 2)
    orders.change("DELETE FROM orders WHERE id = 1")
    expected = {"orders": {"inserted": 1, "duplicate": 1, "unchanged": 1}, "items": {"inserted": 2}}
    assert orders.follow(dry_run=True) == expected
    assert ids(orders) == [[], []]
    assert orders.follow() == expected


@sources("postgres")
def test_a_first_dry_run_makes_nothing_in_the_source(shop):
    shop.table("t", "id int PRIMARY KEY", "1")
    assert (shop.run(dry_run=True), shop.warnings) == ({"t": {"inserted": 1}}, {})
    made = "SELECT 1 FROM pg_publication UNION SELECT 1 FROM pg_replication_slots WHERE database = current_database()"
    assert shop.source_rows(made) == []


@BOTH
def test_a_rebuild_or_a_backfill_of_one_table_is_an_ordinary_run_for_the_others(orders):
    place(orders, 1)
    orders.change("UPDATE orders SET v = 'b'")
    orders.follow()
    place(orders, 2)
    orders.follow(select=["bronze/orders", "silver/orders"], mode="rebuild")
    assert (orders.versions("orders"), orders.results["silver/items"].rows_read) == ({1: ["a", "b"], 2: ["a"]}, 1)
    place(orders, 3)
    orders.run(select=["bronze/orders", "silver/orders"], mode="backfill", since="2000-01-01")
    assert (orders.compared, ids(orders)) == (["orders"], [[1, 2, 3]] * 2)
    assert orders.versions("orders") == {1: ["a", "b"], 2: ["a"], 3: ["a"]}


@WAREHOUSES
def test_a_silver_that_fails_is_left_behind_and_catches_up(orders):
    orders.lines["items"]["rules"] = {"small": {"check": "id < 2", "on_fail": "fail"}}
    place(orders, 1, 2)
    assert list(orders.fails()) == ["silver/items"]
    assert ids(orders) == [[1, 2], []]
    assert list(orders.pipeline.status().status) == ["IDLE", "IDLE", "IDLE", "FAILED"]
    del orders.lines["items"]["rules"]
    orders.follow()
    assert ids(orders) == [[1, 2], [1, 2]]


@sources("postgres>postgres")
def test_a_table_whose_write_or_ddl_the_warehouse_refuses_holds_up_no_other(orders):
    with orders.session() as session:
        session.db.execute("ALTER TABLE bronze.items ADD CONSTRAINT small CHECK (id < 2)")
        session.db.execute("CREATE VIEW report AS SELECT id FROM silver.orders")
    orders.table("other")
    place(orders, 1, 2)
    orders.change("ALTER TABLE orders ALTER id TYPE bigint", "INSERT INTO other VALUES (1, 'a')")
    assert list(orders.fails()) == ["bronze/items", "silver/orders"]
    assert orders.rows("other") == [(1, "a")]
    with orders.session() as session:
        session.db.execute("ALTER TABLE bronze.items DROP CONSTRAINT small; DROP VIEW report")
    orders.follow()
    assert ids(orders) == [[1, 2], [1, 2]]


def refusing(table):
    """Have the source refuse to describe a table, as after a revoked grant."""

    def hook(engine, sql, send):
        if sql.startswith("SELECT * FROM") and sql.split()[3].strip('"`') == table:
            raise DatabaseError("refused")
        return send()

    return intercepted(hook)


@BOTH
def test_a_bronze_that_fails_catches_up_with_every_version(orders):
    with refusing("items"):
        for value in "bc":
            place(orders, ord(value))
            orders.change(f"UPDATE items SET v = '{value}'")
            assert orders.fails() == {"bronze/items": "refused"}
    assert ids(orders) == [[98, 99], []]
    place(orders, 1)
    orders.follow()
    assert orders.versions("items") == {1: ["a"], 98: ["a", "b", "c"], 99: ["a", "c"]}
    assert orders.versions("orders") == {1: ["a"], 98: ["a"], 99: ["a"]}


@sources("postgres")
def test_a_table_that_stays_behind_does_not_keep_the_log_for_ever(orders):
    place(orders, 1)
    with refusing("items"), mock.patch.object(reading, "MOST_HELD_BYTES", 0):
        orders.fails()
    orders.run()
    assert (orders.compared, ids(orders)) == (["items"], [[1], [1]])
    assert "are lost, since the log no longer reaches back" in orders.warnings["bronze/items"]


@BOTH
def test_a_table_is_added_at_any_time(orders):
    orders.table("late", "id int PRIMARY KEY, v varchar(20)", "1, 'a'")
    place(orders, 1)
    orders.run()
    assert (orders.compared, orders.warnings) == (["late"], {})
    orders.change("UPDATE late SET v = 'b'")
    orders.follow()
    assert (orders.versions("late"), ids(orders)) == ({1: ["a", "b"]}, [[1], [1]])


@sources("postgres>postgres")
def test_a_load_that_commits_while_the_silvers_are_judged_makes_them_start_again(orders):
    place(orders, 1)
    orders.follow(select="bronze/orders")
    pipeline = orders.pipeline
    loads = [threading.Thread(target=pipeline.run, args=["bronze/orders"])]

    def hook(engine, sql, send):
        if loads and sql.startswith("SELECT * FROM") and '"bronze"."items"' in sql:
            place(orders, 2)
            load = loads.pop()
            load.start()
            load.join()
        return send()

    with intercepted(hook):
        pipeline.run(["silver/orders", "silver/items"])
    assert (loads, ids(orders)) == ([], [[1, 2], [1, 2]])


@BOTH
def test_with_threads_the_group_runs_beside_other_tables(orders):
    orders.config["parallel"] = 3
    orders.table("polled", log=False)
    place(orders, 1)
    orders.change("INSERT INTO polled VALUES (1, 'a')")
    assert orders.run() == {name: {"inserted": 1} for name in ("orders", "items", "polled")}
