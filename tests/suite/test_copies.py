"""A source that follows other tables lags behind its own clock: subscribers, standbys and materialized views."""

import time

import psycopg
import pytest

from tests.servers.postgres import PASSWORD
from tests.site import counts, intercepted
from tests.suite.routes import blind

pytestmark = pytest.mark.engines("postgres")


@pytest.fixture
def shop(erp):
    erp.add = lambda key: erp.change(f"INSERT INTO {erp.table} VALUES ({key}, 0, now())")
    erp.add(1)
    return erp


def read_from(site, url):
    site.config["connections"] = {"erp": {"type": "postgres", "url": url}}


def wait_for(connection, condition):
    deadline = time.monotonic() + 30
    while not connection.execute(f"SELECT {condition}").fetchone()[0]:
        assert time.monotonic() < deadline, condition
        time.sleep(0.02)


def test_a_subscriber_that_is_paused_or_stuck_holds_the_watermark(shop, servers):
    shop.change(f"CREATE PUBLICATION everything FOR TABLE {shop.table}")
    shop.change(
        "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')"
    )  # one cluster cannot do that for itself
    with servers("postgres").database() as block, psycopg.connect(block["url"], autocommit=True) as copy:
        copy.execute(f"CREATE SCHEMA landed; CREATE TABLE {shop.table} (id bigint, v int, updated_at timestamptz)")
        copy.execute(f"CREATE VIEW seen AS SELECT * FROM {shop.table}; CREATE TABLE own (LIKE {shop.table})")
        copy.execute(
            f"CREATE SUBSCRIPTION copy CONNECTION '{shop.theirs['url']}' PUBLICATION everything "
            "WITH (create_slot = false, copy_data = false)"
        )
        try:
            read_from(shop, block["url"])
            shop.database["table"] = "seen"
            shop.add(2)
            wait_for(copy, "COUNT(*) = 1 FROM seen")
            assert counts(shop.run()) == {"inserted": 1}
            assert shop.loaded.watermark <= copy.execute("SELECT MAX(updated_at) FROM seen").fetchone()[0]
            assert "read from the publisher" in blind(shop)

            copy.execute("ALTER SUBSCRIPTION copy DISABLE")
            wait_for(copy, "bool_and(pid IS NULL) FROM pg_stat_subscription")
            shop.add(3)
            shop.run()
            assert "subscription copy is not applying" in shop.loaded.warnings[0]
            copy.execute("ALTER SUBSCRIPTION copy ENABLE")
            wait_for(copy, "COUNT(*) = 2 FROM seen")
            assert (counts(shop.run()), shop.loaded.warnings) == ({"inserted": 1}, ())

            shop.database["table"] = "own"  # which no subscription fills
            shop.confirmed("2 of 2 keys are gone")
            assert (shop.loaded.warnings, blind(shop)) == ((), None)
        finally:
            copy.execute("DROP SUBSCRIPTION copy")


def test_a_standby_that_has_replayed_nothing_holds_the_watermark(shop, servers):
    with servers("postgres").standby() as standby:
        url = standby.url(shop.theirs["url"].rsplit("/")[-1])
        read_from(shop, url)
        with psycopg.connect(url, autocommit=True) as copy:
            copy.execute("SELECT pg_wal_replay_pause()")
            wait_for(copy, "pg_get_wal_replay_pause_state() = 'paused'")
            replayed = copy.execute("SELECT pg_last_xact_replay_timestamp()").fetchone()[0]  # autovacuum's, rarely
            shop.add(2)
            assert counts(shop.run()) == {"inserted": 1}
            assert replayed or "replayed no transaction" in shop.loaded.warnings[0]
            copy.execute("SELECT pg_wal_replay_resume()")
            wait_for(copy, f"COUNT(*) = 2 FROM {shop.table}")
        assert (counts(shop.run()), shop.loaded.warnings) == ({"inserted": 1}, ())

        def as_on_aurora(engine, sql, send):
            return engine.rows("SELECT COUNT(*) FROM pg_class FOR UPDATE") if "replay" in sql else send()  # 0A000

        held = shop.loaded.watermark
        with intercepted(as_on_aurora):
            shop.run()
        assert ("standby" in blind(shop), shop.loaded.watermark) == (True, held)


def test_a_refresh_of_a_materialized_view_loses_no_row_however_old(shop):
    shop.change(f"CREATE MATERIALIZED VIEW nightly AS SELECT * FROM {shop.table}")
    shop.database |= {"table": None, "query": "SELECT * FROM nightly"}
    shop.add(2)
    assert counts(shop.run()) == {"inserted": 1}
    shop.change("REFRESH MATERIALIZED VIEW nightly")
    assert counts(shop.run()) == {"inserted": 1}
    shop.change(f"INSERT INTO {shop.table} VALUES (3, 0, '2020-01-01'); REFRESH MATERIALIZED VIEW nightly")
    assert (counts(shop.run()), shop.loaded.warnings) == ({"inserted": 1}, ())


def test_a_foreign_table_is_compared(shop, servers):
    shop.change(
        "CREATE EXTENSION postgres_fdw; CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS "
        f"(host '127.0.0.1', port '{servers('postgres').port}', dbname '{shop.theirs['url'].rsplit('/')[-1]}');"
        f"CREATE USER MAPPING FOR tester SERVER here OPTIONS (user 'tester', password '{PASSWORD}');"
        "IMPORT FOREIGN SCHEMA landed FROM SERVER here INTO public"
    )
    shop.database["table"] = "public.orders"
    shop.run()
    shop.change(f"INSERT INTO {shop.table} VALUES (2, 0, '2020-01-01')")
    assert (counts(shop.run()), shop.loaded.warnings) == ({"inserted": 1}, ())
