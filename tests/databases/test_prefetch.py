"""The next chunk is read while one is written."""

import threading
import time
from itertools import count

import pyarrow as pa
import pytest

from incremental_assets.bronze.loader import Loader
from incremental_assets.core.errors import DatabaseError
from incremental_assets.sources.database import chunks, prefetch
from tests.databases.replica import sources

BATCH = pa.record_batch({"n": range(1000)})


@pytest.fixture(autouse=True)
def any_chunk_is_prefetched(monkeypatch):
    monkeypatch.setattr(chunks, "PREFETCH_ROWS", 0)
    monkeypatch.setattr(prefetch, "HELD_BATCHES", 1)  # so the thread pauses with its statement open


def three_chunks(replica, value="v"):
    rows = (f"'k{n}', {n}, '2025-01-0{n}'" for n in (1, 2, 3))
    replica.copy("id text, v int, at timestamp", *rows, cursor="at", chunk_rows=1)
    replica.change(f"CREATE VIEW seen AS SELECT id, {value} AS v, at FROM t")
    replica.declare({}, bronze={"database": replica.database | {"table": "seen"}}, key="id")


def busy_sessions(replica):
    with replica.application() as execute:
        others = "datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        return execute(f"SELECT COUNT(*) FROM pg_stat_activity WHERE {others} AND state <> 'idle'").fetchone()[0]


def test_no_more_is_read_than_may_be_held(monkeypatch):
    monkeypatch.setattr(prefetch, "HELD_BATCHES", 2)  # and the thread has one more in hand
    made = count()
    ended = threading.Event()

    def endless():
        try:
            for _ in made:
                yield BATCH
        finally:
            ended.set()

    reading = prefetch.Prefetch(endless(), lambda: None)
    batches = iter(reading)
    assert [next(batches) for _ in range(5)] == [BATCH] * 5
    time.sleep(0.05)
    reading.close()
    assert ended.is_set()
    assert next(made) <= 5 + 3


def test_an_error_follows_the_batches_before_it():
    def failing():
        yield BATCH
        raise DatabaseError("halfway")

    batches = iter(prefetch.Prefetch(failing(), lambda: None))
    assert next(batches) == BATCH
    with pytest.raises(DatabaseError, match="halfway"):
        next(batches)


@sources("postgres", slow=["postgres>postgres"])
def test_each_chunk_has_its_own_rows_and_a_later_capture_time(replica, monkeypatch):
    commit = Loader.commit
    busy = []

    def watched(*arguments):
        busy.append(any(thread.name == "prefetch" for thread in threading.enumerate()))
        return commit(*arguments)

    monkeypatch.setattr(Loader, "commit", watched)
    three_chunks(replica)
    assert replica.sync() == {"inserted": 3}
    times = [time for _, time in replica.rows("id", "audit__ingest_timestamp", table="bronze/t")]
    assert (busy[:2], times) == ([True, True], sorted(set(times)))


@sources("postgres")
def test_a_failed_read_leaves_the_chunk_before_it_committed(replica):
    three_chunks(replica, "6 / (v - 2)")
    replica.fails(DatabaseError, "division by zero")
    assert replica.rows("id", table="bronze/t") == replica.rows("id") == [("k1",)]
    replica.change("UPDATE t SET v = 4 WHERE v = 2")
    assert replica.sync() == {"inserted": 2}


@sources("postgres")
def test_a_failed_write_stops_the_read_of_the_next_chunk(replica, monkeypatch):
    def full(*_):
        raise DatabaseError("no space left")

    three_chunks(replica)
    replica.change(
        "CREATE FUNCTION slow(v int) RETURNS int STABLE LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_sleep(60 * (v - 1)); RETURN v; END'",
        "CREATE OR REPLACE VIEW seen AS SELECT id, slow(v) AS v, at FROM t",
    )
    monkeypatch.setattr(Loader, "commit", full)
    replica.fails(DatabaseError, "no space left")
    assert busy_sessions(replica) == 0
