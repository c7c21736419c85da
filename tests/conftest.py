import gc
import os
from collections import Counter
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}

pytest.register_assert_rewrite("tests.site")

ALL_ENGINES = ("duckdb", "postgres", "snowflake", "oracle")
SOURCES_ONLY = ("mysql",)
ENGINES = os.environ.get("TEST_ENGINES", ",".join(ALL_ENGINES + SOURCES_ONLY)).split(",")
MYSQL_SERVER = "mysql" if os.environ.get("TEST_MYSQLD") else "mariadb"
WHOLE_RUNS = ("suite", "databases")  # the folders in which each case of a test runs pipelines
FIRST_CASES = 3  # of each such test, are all that fits into the time of `make test`


def pytest_addoption(parser):
    parser.addoption("--histories", type=int, help="how many histories the state machine tries on each engine")
    parser.addoption("--kills", type=int, default=9, help="how many runs of a whole database's log are killed")
    parser.addoption("--all", action="store_true", help="run every test on every engine")


def pytest_configure(config):
    config.addinivalue_line("markers", "engines(*names): run on these engines only")
    config.addinivalue_line("markers", "needs(*names): left out unless TEST_ENGINES names all of these")
    config.addinivalue_line("markers", "everywhere: a test of the suite that runs on every engine even without --all")
    config.addinivalue_line("markers", "exhaustive(*engines): run only with --all; if engines are named, on those")
    config.addinivalue_line("markers", "on_server(name): only on mariadb, or on the mysql that TEST_MYSQLD names")
    config.addinivalue_line("markers", "closes_duckdb: the file is closed after each run, as other processes need")


def pytest_generate_tests(metafunc):
    """A test that needs an engine runs on each."""
    if "engine" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("engines")
        metafunc.parametrize("engine", [name for name in ALL_ENGINES if not only or name in only.args])


def pytest_collection_modifyitems(config, items):
    """Leave out the engines that TEST_ENGINES does not name, and without --all the slow tests and most repeats."""
    everything = config.getoption("all") or "duckdb" not in ENGINES  # whoever names a server alone means it

    def engines_of(item):
        engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
        return {engine, *(name for mark in item.iter_markers("needs") for name in mark.args)} - {None}

    on_duckdb = {(item.path, item.originalname) for item in items if engines_of(item) == {"duckdb"}}

    def wanted(item):
        engines = engines_of(item)
        if not engines <= set(ENGINES):
            return False
        if any(mark.args != (MYSQL_SERVER,) for mark in item.iter_markers("on_server")):
            return False
        if everything:
            return True
        if any(not mark.args or engines & set(mark.args) for mark in item.iter_markers("exhaustive")):
            return False
        if item.path.parent.name != "suite" or engines <= {"duckdb"} or item.get_closest_marker("everywhere"):
            return True
        return engines <= {"duckdb", "postgres"} and (item.path, item.originalname) not in on_duckdb

    cases = Counter()

    def is_among_first_cases(item):
        if item.path.relative_to(Path(__file__).parent).parts[0] not in WHOLE_RUNS:
            return True
        test = (item.path, item.originalname, *sorted(engines_of(item)))
        cases[test] += 1
        return cases[test] <= FIRST_CASES

    items[:] = filter(wanted, items)
    if not everything and config.args_source == pytest.Config.ArgsSource.TESTPATHS:  # a named file runs whole
        items[:] = filter(is_among_first_cases, items)
    gc.freeze()  # or each full collection searches all that the tests have imported


@pytest.fixture(scope="session")
def servers():
    """The server of an engine, started at first use."""
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(import_module(f"tests.servers.{name}").start()))


@pytest.fixture
def warehouse(engine, servers):
    """The `warehouse:` block of an empty warehouse."""
    with servers(engine).database() as block:
        yield block


@pytest.fixture
def db(warehouse, tmp_path):
    """A session on an empty warehouse."""
    from pydantic import TypeAdapter

    from incremental_assets.declaration.databases import WarehouseSettings
    from incremental_assets.engines import connect

    settings = TypeAdapter(WarehouseSettings).validate_python(warehouse)
    with closing(connect(settings, tmp_path, timedelta(seconds=5), "a test")) as session:
        yield session


@pytest.fixture
def site(warehouse, tmp_path):
    """A project on an empty warehouse."""
    from tests.site import Site

    return Site(warehouse, tmp_path)
