"""Real faults of a real PostgreSQL: grants, poolers, encodings and settings."""

import re
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from incremental_assets.cli.doctor import connections, grants, sessions, values
from incremental_assets.cli.doctor.engines import postgres
from tests.doctor.test_command import TRIALS, objects
from tests.servers import pgbouncer

pytestmark = pytest.mark.engines("postgres")

MANUAL = (Path(__file__).parents[2] / "docs" / "postgres.md").read_text(encoding="utf-8")


@pytest.fixture
def loader(site, servers):
    """The warehouse's user has the least grants of the manual. Returns its name, which is also the database's."""
    name = site.theirs["url"].rpartition("/")[2]
    least = "".join(re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL))
    site.change(f"REVOKE ALL ON DATABASE {name} FROM PUBLIC; CREATE ROLE {name} LOGIN PASSWORD 'least-7'")
    site.change("CREATE SCHEMA sales; CREATE TABLE sales.orders AS SELECT 1 AS id, now() AS updated_at")
    site.change(least.replace("analytics", name).replace("loader", name))
    site.config["warehouse"] = {"type": "postgres", "url": servers("postgres").url(name, name, "least-7")}
    site.declare({}, bronze={"database": {"table": "sales.orders", "key": "id", "cursor": "updated_at"}})
    return name


@contextmanager
def database(cluster, encoding):
    with psycopg.connect(cluster.url(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE encoded ENCODING '{encoding}' TEMPLATE template0")
        try:
            yield {"type": "postgres", "url": cluster.url("encoded")}
        finally:
            admin.execute("DROP DATABASE encoded WITH (FORCE)")


def test_the_least_grants_pass_everything(site, doctor, loader):
    before = objects(site)
    found = doctor(site)
    assert found.having("PASS") == set(found) > TRIALS | {"warehouse as a source: late commits", "bronze/t: columns"}
    assert objects(site) == before


def test_a_pipeline_needs_no_grant_on_a_schema_that_it_does_not_write(site, doctor, loader):
    site.change("DROP SCHEMA bronze")
    site.config["bronze"]["t"]["target_table"] = "silver.t_bronze"
    assert doctor(site).having("PASS") > TRIALS


def test_each_missing_grant_is_named_and_the_rest_goes_on(site, doctor, loader):
    site.change(f"DROP SCHEMA bronze; ALTER SCHEMA silver OWNER TO tester; REVOKE SELECT ON sales.orders FROM {loader}")
    found = doctor(site)
    assert (found.code, found.having("FAIL")) == (1, {"grants", "bronze/t: table"})
    assert re.match(
        "FAIL bronze does not exist, and cannot be made: .*denied for database.*\nCannot keep tables in silver: .*",
        found.says("grants"),
    )
    assert found.having("PASS") > {"warehouse as a source: late commits", "bulk load", "casts", "hashes", "cleanup"}
    assert found.says("load") == "WARN Not checked: it needs `grants`. See to that first."


def test_the_schema_of_a_target_table_is_tried_too(site, alone, scratch, loader):
    site.silver["target_table"] = "sales.clean"
    assert alone(grants.grants, scratch()).startswith("FAIL Cannot keep tables in sales: postgres: permission denied")


def test_work_tables_take_a_grant(site, alone, scratch, loader):
    site.change(f"REVOKE TEMPORARY ON DATABASE {loader} FROM {loader}")
    assert re.match("FAIL .*permission denied to create temporary tables", alone(grants.work_tables, scratch()))


def test_a_limit_of_one_session_fails_the_checks_that_need_two(site, alone, scratch, loader):
    site.change(f"ALTER ROLE {loader} CONNECTION LIMIT 1")
    assert re.match("FAIL .*too many connections", alone(sessions.lock, scratch()))


def test_a_pooler_that_shares_sessions_fails_the_warehouse_but_not_a_source(site, doctor, servers):
    with pgbouncer.before(servers("postgres"), site.theirs["url"], pool_mode="transaction") as url:
        pooled = {"type": "postgres", "url": url}
        site.config |= {"warehouse": pooled, "connections": {"erp": pooled}}
        found = doctor(site)
    assert found.having("FAIL") == {"login"}
    assert re.search("behind a pooler.*session mode", found.says("login"))
    assert "connections.erp: login" in found.having("PASS")


def test_a_pooler_that_allows_no_transaction_fails_a_source(site, alone, servers):
    with pgbouncer.before(servers("postgres"), site.theirs["url"], pool_mode="statement") as url:
        site.config["connections"] = {"erp": {"type": "postgres", "url": url}}
        with site.session() as session:
            assert re.match("FAIL .*statement pooling", alone(connections.login, session, "erp"))


def test_a_latin1_warehouse_fails(site, alone, scratch, servers):
    with database(servers("postgres"), "LATIN1") as site.config["warehouse"]:
        assert alone(postgres.character_set).startswith("FAIL The database stores text as LATIN1")
        assert re.match('FAIL .*has no equivalent in encoding "LATIN1"', alone(values.bulk_load, scratch()))


def test_a_source_without_an_encoding_warns(site, alone, servers):
    with database(servers("postgres"), "SQL_ASCII") as block:
        site.config["connections"] = {"erp": block}
        with site.session() as session:
            assert alone(postgres.source_encoding, session, "erp").startswith("WARN The database is SQL_ASCII")


def test_a_statement_timeout_warns(site, alone, loader):
    site.change(f"ALTER ROLE {loader} SET statement_timeout = '90s'")
    assert alone(postgres.timeouts).startswith("WARN statement_timeout is 90s.")


def test_a_server_that_cannot_watch_its_clients_warns(site, alone):
    with site.session() as session:
        session.db.execute("RESET client_connection_check_interval")  # as it stays on Windows
        assert alone(postgres.killed_runs, session).startswith("WARN The server cannot watch its clients")
