"""The sensor, the metadata and the checks of tables that follow a log."""

import pytest
from dagster import DagsterInstance

from incremental_assets.sensing import tick
from incremental_assets.wiring import checks
from tests.dagster_wiring.deployment import Clock, Deployment
from tests.databases.replica import sources

ALL = ("bronze/orders", "bronze/items", "silver/orders", "silver/items")
pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(tick, "time", Clock())
    return tick.time


@pytest.fixture
def dagster(shop):
    """The definitions of the tables `orders` and `items`, which the sensor has had copied."""
    shop.table("orders")
    shop.table("items")
    with DagsterInstance.ephemeral() as instance:
        deployment = Deployment(shop, instance)
        assert deployment.launch(deployment.requested(*ALL)).failing == {}
        yield deployment


def place(shop):
    shop.change(
        "SET synchronous_commit = on" if shop.engine == "postgres" else "DO 0", "INSERT INTO orders VALUES (1, 'a')"
    )
    shop.commit("INSERT INTO items VALUES (1, 'a'), (2, 'a')")


@sources("postgres", "mysql")
def test_the_sensor_asks_for_a_run_only_when_the_log_has_changes_for_our_tables(shop, dagster, clock):
    shop.change("CREATE TABLE others (id int PRIMARY KEY)", "INSERT INTO others VALUES (1)")
    assert "the log has no change for it" in dagster.skipped()
    place(shop)
    shown = dagster.launch(dagster.requested(*ALL)).materialized
    assert [shown[f"bronze/{name}"]["loaded_rows"] for name in ("orders", "items")] == [1, 2]
    assert shown["bronze/orders"]["log_position"] == shown["bronze/items"]["log_position"]
    assert ("retained_log_bytes" in shown["bronze/orders"]) == (shop.engine == "postgres")
    dagster.skipped()
    clock.ahead = 301  # only a run moves the slot past others' changes
    dagster.requested(*ALL)


@sources("postgres")
def test_materializing_one_table_shows_on_the_others_that_came_along(shop, dagster):
    place(shop)
    run = dagster.execute(select=["bronze/orders", "silver/orders"])
    assert (run.success, set(run.materialized), run.materialized["silver/items"]["inserted_rows"]) == (
        True,
        set(ALL),
        2,
    )
    assert run.versions["silver/items"] == shop.state("silver/items").data_version
    dagster.skipped()

    shop.change("INSERT INTO items VALUES (3, 'a')")
    run = dagster.execute("reconcile")
    assert (run.success, run.failing) == (True, {})


@sources("postgres")
def test_a_table_that_fails_is_red_and_backed_off_while_the_others_go_on(shop, dagster, clock):
    shop.lines["items"]["columns"] = ["v", "due"]
    shop.change("SET synchronous_commit = on", "INSERT INTO orders VALUES (1, 'a')")
    run = dagster.launch(dagster.requested(*ALL))
    assert (run.success, set(run.materialized)) == (False, {"bronze/orders", "silver/orders"})
    assert not dagster.launch(dagster.requested("bronze/items", "silver/items")).success

    shop.change(
        "SET synchronous_commit = on", "INSERT INTO orders VALUES (2, 'a')", "INSERT INTO items VALUES (2, 'a')"
    )
    assert dagster.launch(dagster.requested("bronze/orders", "silver/orders")).success
    shop.change("ALTER TABLE items ADD due date")
    clock.ahead = 61
    run = dagster.launch(dagster.requested("bronze/items", "silver/items"))
    assert (run.failing, shop.rows("items")) == ({}, [(2, "a", None)])


@sources("postgres")
def test_log_retention_warns_when_the_source_keeps_much_and_says_so_without_a_run_too(shop, dagster, monkeypatch):
    shop.change("CREATE TABLE others AS SELECT n FROM generate_series(1, 50000) n")
    monkeypatch.setattr(checks, "MUCH_RETAINED_LOG", 1_000_000)
    run = dagster.execute()
    assert (run.success, set(run.failing)) == (True, {"bronze/orders:log_retention", "bronze/items:log_retention"})
    assert "detach" in dagster.check("bronze/orders", "log_retention").failing["bronze/orders:log_retention"]
