"""Fixtures of the suite: projects with a database source, and a DuckDB that is quick to open."""

from contextlib import ExitStack, suppress

import duckdb
import pytest

from incremental_assets.engines import Reader
from incremental_assets.engines.duckdb.warehouse import DuckDB
from tests.site import Site
from tests.suite.routes import Source, as_accountadmin


@pytest.fixture(autouse=True)
def duckdb_stays_open(request, monkeypatch):
    """Opening and closing the file is half of a small run's time. While it is open, sessions share that instance."""
    held = {}
    original = DuckDB._open

    def release():
        with suppress(KeyError, duckdb.Error):  # none is held, or its folder is gone
            held.popitem()[1].close()

    def open_and_hold(db, path, patience):
        connection = original(db, path, patience)
        if path not in held:
            release()
            held[path] = duckdb.connect(path)
        return connection

    if not request.node.get_closest_marker("closes_duckdb"):
        monkeypatch.setattr(DuckDB, "_open", open_and_hold)
    yield
    release()


@pytest.fixture
def source(request, servers, tmp_path, monkeypatch):
    warehouse, remote = request.param
    with ExitStack() as stack:
        site = Source(stack.enter_context(servers(warehouse).database()), tmp_path)
        site.engine = remote or warehouse
        if remote:
            site.theirs = stack.enter_context(servers(remote).database())
            site.connection = "erp"
            site.config["connections"] = {"erp": site.theirs}
        monkeypatch.setattr(Reader, "now", lambda engine: site.clock)
        if site.engine == "snowflake":
            as_accountadmin(monkeypatch)
        yield site


@pytest.fixture
def erp(engine, warehouse, servers, tmp_path):
    """A project on DuckDB whose source is the engine under test, with no overlap to hide behind."""
    with servers("duckdb").database() as block:
        site = Site(block, tmp_path)
        site.theirs = warehouse
        site.config["connections"] = {"erp": warehouse}
        site.table = site.create("orders", id="bigint", v="integer", updated_at="timestamptz")
        site.database = {"connection": "erp", "table": site.table, "key": "id", "cursor": "updated_at"}
        site.database |= {"overlap": 0, "granularity": "1ms"}
        site.declare({}, bronze={"database": site.database})
        yield site
