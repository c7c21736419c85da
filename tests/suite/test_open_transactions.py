"""A source's open transactions hold the watermark, so that what they commit late still loads."""

import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from incremental_assets.engines.postgres.reader import PostgresReader
from incremental_assets.engines.reader import OpenTransactions
from tests.site import counts
from tests.suite.routes import edit_details, last_compared


@pytest.mark.engines("postgres", "oracle")
def test_a_row_that_commits_behind_the_overlap_arrives(erp):
    erp.database["warn_held_after"] = 0
    insert = f"INSERT INTO {erp.table} VALUES ({{}}, 0, CURRENT_TIMESTAMP)"
    with erp.other_user() as slow, slow.db.transaction():
        slow.db.execute(insert.format(1))
        erp.change(insert.format(2))
        assert counts(erp.run()) == {"inserted": 1}
        assert "holds the watermark" in erp.loaded.warnings[0]
        assert erp.loaded.watermark < erp.loaded.window_to
    assert counts(erp.run()) == {"inserted": 1}
    assert erp.loaded.watermark == erp.loaded.window_to


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("prepared", [False, True], ids=["not written yet", "prepared"])
def test_transactions_that_are_easy_to_overlook(erp, prepared):
    erp.run()
    insert = f"INSERT INTO {erp.table} VALUES (1, 0, now())"
    before = "SELECT 1"
    after = f"{insert}; COMMIT"
    if prepared:
        before = f"{insert}; PREPARE TRANSACTION 'slow'"
        after = "COMMIT PREPARED 'slow'"
    with psycopg.connect(erp.theirs["url"], autocommit=True) as slow:
        slow.execute(f"BEGIN; {before}")
        erp.run()
        slow.execute(after)
    assert counts(erp.run()) == {"inserted": 1}


@pytest.mark.engines("postgres")
def test_a_reader_without_a_grant_waits_for_transactions_and_compares_only_for_one_of_unknown_age(erp, servers):
    def commit_late(key):
        with psycopg.connect(erp.theirs["url"]) as slow:
            slow.execute("SELECT now()")  # which takes no transaction number
            erp.run()
            erp.run()
            slow.execute(f"INSERT INTO {erp.table} VALUES ({key}, 0, now())")
        return counts(erp.run()), erp.loaded.warnings

    role = erp.theirs["url"].rsplit("/")[-1]
    erp.change(f"CREATE ROLE {role} LOGIN PASSWORD 'reader-pw'; GRANT pg_read_all_data TO {role}")
    erp.config["connections"] = {"erp": {"type": "postgres", "url": servers("postgres").url(role, role, "reader-pw")}}
    erp.database["warn_held_after"] = 0
    assert commit_late(1) == ({"inserted": 1}, ())
    compared_at = erp.loaded.compared_at
    assert commit_late(2) == ({"inserted": 1}, ())
    assert (erp.loaded.compared_at, erp.loaded.watermark) == (compared_at, erp.loaded.window_to)


@pytest.mark.engines("postgres")
def test_a_source_that_shows_no_transactions_is_compared_as_often_as_its_size_allows(erp, monkeypatch, caplog):
    def commit_late(key):
        with psycopg.connect(erp.theirs["url"]) as slow:
            slow.execute(f"INSERT INTO {erp.table} VALUES ({key}, 0, now())")
            erp.run()

    with monkeypatch.context() as patch:
        patch.setattr(PostgresReader, "open_transactions", lambda *_: OpenTransactions(blind="it is a standby"))
        commit_late(1)
        with caplog.at_level("INFO", "incremental_assets"):
            assert (counts(erp.run()), erp.loaded.warnings) == ({"inserted": 1}, ())
        assert "it is a standby" in caplog.text

        erp.database["reconcile"] = {"schedule": None}
        edit_details(erp, lambda details: details | {"source_rows": 2_000_000})
        commit_late(2)
        last_compared(erp, minutes=110)
        assert counts(erp.run()) == {}
        last_compared(erp, hours=2)
        assert counts(erp.run()) == {"inserted": 1}

    erp.run()  # which looks for what the last one could not see
    compared_at = erp.loaded.compared_at
    erp.run()
    assert erp.loaded.compared_at == compared_at


@pytest.mark.engines("postgres")
def test_a_session_that_hides_its_transactions_loses_no_row(erp):
    with psycopg.connect(erp.theirs["url"], options="-c track_activities=off") as writer:
        writer.execute(f"INSERT INTO {erp.table} VALUES (1, 0, now())")
        erp.run()
    assert (counts(erp.run()), erp.loaded.warnings) == ({"inserted": 1}, ())


@pytest.mark.engines("postgres")
@pytest.mark.closes_duckdb
@pytest.mark.exhaustive
def test_silver_equals_the_source_after_slow_writers_and_killed_loads(erp):
    erp.change(f"ALTER TABLE {erp.table} ADD PRIMARY KEY (id)")
    stop = threading.Event()

    def write(seed):
        rng = random.Random(seed)
        with psycopg.connect(erp.theirs["url"]) as connection:
            while not stop.is_set():
                connection.execute("SELECT now()")
                time.sleep(rng.uniform(0, 0.3))
                for _ in range(3):
                    connection.execute(
                        f"INSERT INTO {erp.table} VALUES (%s, %s, now()) "
                        "ON CONFLICT (id) DO UPDATE SET v = excluded.v, updated_at = now()",
                        (rng.randrange(60) * 4 + seed, rng.randrange(1000)),  # its own keys, so no deadlock
                    )
                time.sleep(rng.uniform(0, 0.6))
                connection.commit()

    loop = "import sys, incremental_assets as i\nwhile True: i.Pipeline.from_yaml(sys.argv[1]).run(); print(flush=True)"
    rng = random.Random(7)
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, seed) for seed in range(4)]
        try:
            for _ in range(4):
                with subprocess.Popen([sys.executable, "-c", loop, erp.path], stdout=subprocess.PIPE) as loader:
                    assert loader.stdout.readline()
                    time.sleep(rng.uniform(0, 1))
                    loader.kill()
        finally:
            stop.set()
    for writer in writers:
        writer.result()
    erp.run()
    with psycopg.connect(erp.theirs["url"]) as connection:
        expected = connection.execute(f"SELECT * FROM {erp.table} ORDER BY id").fetchall()
    assert len(expected) > 10
    assert erp.rows() == expected
