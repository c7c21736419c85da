"""To a snapshot that is older than a rewriting ALTER or a TRUNCATE, a PostgreSQL table looks empty."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest

from incremental_assets.sources.database import table_diff, transfer
from tests.databases.replica import sources

REWRITES = {
    "altered": ["ALTER TABLE t ALTER n TYPE bigint"],
    "refilled": ["CREATE TEMP TABLE kept AS TABLE t", "TRUNCATE t", "INSERT INTO t TABLE kept"],
}
SWAP = ["CREATE TABLE next AS TABLE t", "DROP TABLE t", "ALTER TABLE next RENAME TO t"]


@contextmanager
def rewritten_during(replica, module, name, statements):
    """The first call of a function finds the table locked, by a transaction that commits once it is waited for."""
    function = getattr(module, name)
    pending = [statements]
    with replica.application() as execute, ThreadPoolExecutor(1) as pool:

        def commit():
            waited = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            deadline = time.monotonic() + 20
            while not execute(waited).fetchall() and time.monotonic() < deadline:
                time.sleep(0.01)
            execute("COMMIT")

        def behind_the_lock(*arguments):
            if pending:
                execute("BEGIN", *pending.pop())
                pool.submit(commit)
            return function(*arguments)

        with mock.patch.object(module, name, behind_the_lock):
            yield
    assert not pending


@sources("postgres", ">postgres")
@pytest.mark.parametrize(("cursor", "rewrite"), [("at", "altered"), ("id", "refilled")])
def test_a_window_that_waits_for_a_rewrite_has_its_rows(replica, cursor, rewrite):
    replica.copy("id int, n int, at timestamp", "1, 1, '2025-01-01'", "2, 2, '2025-01-02'", cursor=cursor)
    replica.change("CREATE VIEW seen AS SELECT id, at FROM t")
    replica.database["table"] = "seen"
    with rewritten_during(replica, transfer, "stage", REWRITES[rewrite]):
        assert replica.sync() == {"inserted": 2}


@sources("postgres")
@pytest.mark.parametrize("statements", [*REWRITES.values(), SWAP], ids=[*REWRITES, "swapped"])
def test_a_query_that_waits_for_a_rewrite_has_lost_no_keys(replica, statements):
    replica.copy("id int, n int", "1, 1")
    replica.database |= {"table": None, "query": "SELECT id FROM t UNION ALL SELECT generate_series(2, 5)"}
    replica.sync()
    with rewritten_during(replica, table_diff, "source_fingerprints", statements):
        assert replica.sync() == {}
