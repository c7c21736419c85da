from contextlib import ExitStack

import pytest

from tests.databases.replica import Replica
from tests.suite.conftest import duckdb_stays_open  # noqa: F401
from tests.suite.routes import as_accountadmin


@pytest.fixture
def replica(request, servers, tmp_path, monkeypatch):
    source, warehouse = request.param
    if (source or warehouse) == "snowflake":
        as_accountadmin(monkeypatch)
    with ExitStack() as stack:
        blocks = [name and stack.enter_context(servers(name).database()) for name in (source, warehouse)]
        yield Replica(*blocks, tmp_path, source and servers(source))
