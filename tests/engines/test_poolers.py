"""Sessions that are not ours alone, on real PostgreSQL behind real PgBouncer."""

from contextlib import ExitStack

import psycopg
import pytest

from incremental_assets import DatabaseError, DeclarationError
from incremental_assets.cli import from_database
from incremental_assets.engines.postgres import sessions
from tests.servers import pgbouncer
from tests.site import counts

pytestmark = pytest.mark.engines("postgres")

CHANGED = "SELECT name, setting FROM pg_settings WHERE source = 'session' ORDER BY 1"


@pytest.fixture
def pool(site, servers):
    """Start a pooler with these settings, and return its URL."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            pgbouncer.before(servers("postgres"), site.theirs["url"], **settings)
        )


def read_from(site, url):
    site.change("CREATE TABLE orders AS SELECT 1 AS id, interval '1 day' AS wait, now() AS updated_at")
    site.config |= {"warehouse": {"type": "duckdb"}, "connections": {"erp": {"type": "postgres", "url": url}}}
    site.declare({}, bronze={"database": {"connection": "erp", "table": "orders", "key": "id", "cursor": "updated_at"}})
    return site.config["bronze"]["t"]["database"]


def test_a_source_leaves_a_shared_session_as_it_was(site, pool):
    url = pool(pool_mode="transaction", default_pool_size=1)
    read_from(site, url)
    with psycopg.connect(url, autocommit=True) as application:
        before = application.execute(CHANGED).fetchall()
        named = {"schema": None, "named": ["orders"], "key": [], "cursor": [], "connection": None, "prefix": None}
        from_database.propose(from_database.Request(url=url, log=False, **named))
        assert (counts(site.run()), site.loaded.warnings) == ({"inserted": 1}, ())
        application.execute("INSERT INTO orders VALUES (2, '2 days', now())")
        assert counts(site.run()) == {"inserted": 1}
        del site.config["bronze"]["t"]["database"]["cursor"]
        assert counts(site.run()) == counts(site.run()) == {}  # the second compares in a snapshot
        assert application.execute(CHANGED).fetchall() == before == []
    assert site.rows("wait") == [("P1D",), ("P2D",)]  # under our settings all the same


def test_a_source_cannot_write_and_holds_nothing_between_reads(site):
    database = read_from(site, site.theirs["url"])
    with site.session() as session, psycopg.connect(site.theirs["url"], autocommit=True) as other:
        reader = session.reader("erp")
        reader.label("bronze.t", "b1")
        assert reader.row("SHOW application_name") == ("incremental-assets b1 bronze.t",)
        assert reader.open_transactions().oldest is None
        pid = reader.connection.info.backend_pid
        assert other.execute(f"SELECT state FROM pg_stat_activity WHERE pid = {pid}").fetchall() == [("idle",)]
        other.execute(f"SELECT pg_terminate_backend({pid}, 5000); CREATE SEQUENCE numbers")  # as an idle timeout would
        assert reader.count("orders") == 1
    database |= {"table": None, "query": "SELECT nextval('numbers') AS id, updated_at FROM orders"}
    site.fails(DatabaseError, "read-only transaction")


@pytest.mark.parametrize(
    ("mode", "size", "in_turn"),
    [("transaction", 1, 0), ("transaction", 2, 0), ("transaction", 2, 1), ("statement", 1, 0)],
)
def test_a_warehouse_on_shared_sessions_is_refused_before_it_changes_one(site, pool, mode, size, in_turn):
    url = pool(pool_mode=mode, default_pool_size=size, server_round_robin=in_turn)

    def changed():
        with ExitStack() as stack:  # each holds one of the pool's sessions
            clients = [stack.enter_context(psycopg.connect(url, autocommit=size == 1)) for _ in range(size)]
            return [row for client in clients for row in client.execute(CHANGED)]

    assert changed() == []
    site.config["warehouse"] = {"type": "postgres", "url": url}
    site.fails(DeclarationError, "behind a pooler.*session mode")
    assert changed() == []


@pytest.mark.parametrize("size", [1, 5])
def test_a_warehouse_works_through_a_pool_in_session_mode(site, pool, size, monkeypatch):
    monkeypatch.setattr(sessions, "_WAIT_SECONDS", 0.1)
    site.config["warehouse"] = {"type": "postgres", "url": pool(pool_mode="session", default_pool_size=size)}
    assert site.load("id,v", "1,a") == {"inserted": 1}


def test_a_server_that_cannot_watch_its_clients_is_used_all_the_same(site, monkeypatch):
    execute = psycopg.Connection.execute

    def as_on_windows(connection, sql, *arguments):
        if "client_connection_check_interval" in str(sql):
            sql = sql.replace("'1s'", "'-1'")  # which the server refuses with the same SQLSTATE, 22023
        return execute(connection, sql, *arguments)

    monkeypatch.setattr(psycopg.Connection, "execute", as_on_windows)
    assert site.load("id,v", "1,a") == {"inserted": 1}
