"""Projects with a database source."""

from contextlib import ExitStack

import pytest

from incremental_assets.engines import Reader
from tests.site import Site
from tests.suite.routes import Source


@pytest.fixture
def source(request, servers, tmp_path, monkeypatch):
    warehouse, remote = request.param
    with ExitStack() as stack:
        site = Source(stack.enter_context(servers(warehouse).database()), tmp_path)
        site.engine = remote or warehouse
        if remote:
            site.theirs, site.connection = stack.enter_context(servers(remote).database()), "erp"
            site.config["connections"] = {"erp": site.theirs}
        monkeypatch.setattr(Reader, "now", lambda engine: site.clock)
        yield site


@pytest.fixture
def erp(engine, warehouse, servers, tmp_path):
    """A project on DuckDB whose source is the engine under test, with no overlap to hide behind."""
    with servers("duckdb").database() as block:
        site = Site(block, tmp_path)
        site.theirs, site.config["connections"] = warehouse, {"erp": warehouse}
        site.table = site.create("orders", id="bigint", v="integer", updated_at="timestamptz")
        site.database = {"connection": "erp", "table": site.table, "key": "id", "cursor": "updated_at"}
        site.database |= {"overlap": 0, "granularity": "1ms"}
        site.declare({}, bronze={"database": site.database})
        yield site
