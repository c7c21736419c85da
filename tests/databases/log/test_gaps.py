"""What the log cannot give is found by comparing, at a known position, and the versions that are lost are named."""

import shutil
import threading
from contextlib import contextmanager

import pytest

from tests.databases.replica import sources

BOTH = sources("postgres", slow=["mysql"])
SLOT = "(SELECT slot_name FROM pg_replication_slots WHERE database = current_database())"
PUBLICATION = "DO $$ BEGIN EXECUTE format('{}', (SELECT pubname FROM pg_publication)); END $$"


@contextmanager
def writing(shop, *statements):
    """Have two sessions commit some statements again and again."""
    done = threading.Event()

    def write():
        with shop.application() as execute:
            while not done.wait(0.001):
                execute("BEGIN", *statements, "COMMIT")

    writers = [threading.Thread(target=write) for _ in range(2)]
    for writer in writers:
        writer.start()
    try:
        yield
    finally:
        done.set()
        for writer in writers:
            writer.join()


@sources("postgres", slow=["mysql"])
def test_changes_in_flight_are_no_difference_and_the_first_copy_meets_the_log(shop):
    shop.table("t", "id int PRIMARY KEY, v int", "1, 0")
    shop.table("events", "v int", key=[])
    with writing(shop, "UPDATE t SET v = v + 1", "INSERT INTO events VALUES (1)"):
        shop.run()
        for _ in range(2):
            results = shop.pipeline.reconcile()
            assert [each.missing_keys + each.different_keys + each.vanished_keys for each in results.values()] == [0, 0]
            shop.let_a_day_pass()
            shop.run()
            assert shop.compared == ["t", "events"]
            assert shop.rows("t") == [(1, len(shop.rows("events")))]
    shop.follow()
    ((_, last),) = shop.source_rows("SELECT * FROM t")
    versions = shop.versions("t")[1]
    assert (versions, len(shop.rows("events"))) == (list(range(versions[0], last + 1)), last)


@sources("postgres")
def test_the_daily_comparison_finds_what_no_log_shows(shop):
    shop.table("t", "id int PRIMARY KEY, v text", "1, 'a'")
    shop.run()
    shop.sql("UPDATE {bronze} SET v = 'wrong'")
    shop.follow()
    shop.let_a_day_pass()
    shop.run(mode="rebuild")
    assert shop.compared == ["t"]
    shop.run(mode="backfill", since="2000-01-01")
    assert shop.rows("t") == [(1, "a")]


@sources("postgres")
@pytest.mark.parametrize(
    "mishap",
    [
        f"SELECT pg_drop_replication_slot({SLOT})",
        f"SELECT pg_replication_slot_advance({SLOT}, pg_current_wal_flush_lsn())",
        PUBLICATION.format("DROP PUBLICATION %I"),
        PUBLICATION.format("ALTER PUBLICATION %I DROP TABLE t"),
        PUBLICATION.format("DROP PUBLICATION %I; UPDATE t SET v = v; CREATE PUBLICATION %1$I FOR TABLE t"),
        "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t; DROP TABLE t; ALTER TABLE u RENAME TO t",
    ],
    ids=["slot dropped", "slot moved", "publication dropped", "unpublished", "publication remade", "table swapped"],
)
def test_a_gap_mends_itself_and_is_named(shop, mishap):
    shop.table("t", "id int PRIMARY KEY, v text", "1, 'a'", "2, 'a'", "3, 'a'")
    shop.run()
    shop.change("SET synchronous_commit = on", "UPDATE t SET v = 'lost' WHERE id = 1", mishap)
    shop.change("UPDATE t SET v = 'b' WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert shop.run() == {"t": {"updated": 1, "deleted": 1}}
    (gap,) = shop.results["bronze/t"].log_gaps
    assert f"The versions from {gap} are lost" in shop.warnings["bronze/t"]
    shop.change("UPDATE t SET v = 'c' WHERE id = 1")
    shop.follow()
    assert (shop.versions("t")[1], shop.results["bronze/t"].log_gaps) == (["a", "b", "c"], (gap,))


@BOTH
@pytest.mark.closes_duckdb
def test_a_restored_warehouse_equals_its_source_again(shop):
    shop.table("t", "id int PRIMARY KEY, v varchar(9)", "1, 'a'")
    shop.run()
    warehouse = shop.pipeline.warehouse.place(shop.folder)
    backup = shutil.copy(warehouse, shop.folder / "backup")
    shop.change("UPDATE t SET v = 'b'", "UPDATE t SET v = 'c'")
    shop.follow()
    shutil.copy(backup, warehouse)
    shop.run()
    # The binlog does not wait for us, and so still has what a slot has let go of.
    assert shop.versions("t")[1] == (["a", "c"] if shop.engine == "postgres" else ["a", "b", "c"])
    assert bool(shop.warnings) == (shop.engine == "postgres")


@sources("postgres")
def test_a_value_that_a_column_s_new_type_does_not_take_is_a_gap(shop):
    shop.table("t", "id int PRIMARY KEY, v text", "1, '1'")
    shop.run()
    shop.change("UPDATE t SET v = 'two'", "UPDATE t SET v = '3'", "ALTER TABLE t ALTER v TYPE int USING CAST(v AS int)")
    shop.run()
    assert shop.rows("t") == [(1, 3)]
    assert "values of v that its present type does not take" in shop.warnings["bronze/t"]
    assert "two" not in shop.warnings["bronze/t"]


@BOTH
def test_a_table_without_a_key_follows_a_change_of_its_columns(shop):
    shop.table("t", "v int", "1", "1", key=[])
    shop.run()
    shop.change("INSERT INTO t VALUES (1)", "ALTER TABLE t ADD w int DEFAULT 2", "INSERT INTO t VALUES (1, 2)")
    shop.run()
    assert shop.rows("t") == [(1, 2)] * 4


@sources("postgres")
def test_a_gap_that_would_delete_most_rows_stops_that_table_alone(shop):
    for name in "tu":
        shop.table(name, "id int PRIMARY KEY", "1", "2", "3")
    shop.run()
    shop.change(f"SELECT pg_drop_replication_slot({SLOT})", "DELETE FROM t", "DELETE FROM u WHERE id = 1")
    assert "3 of 3 keys are gone" in shop.fails()["bronze/t"]
    assert (len(shop.rows("t")), len(shop.rows("u"))) == (3, 2)
    assert shop.run(confirm=True) == {"t": {"deleted": 3}}


@BOTH
@pytest.mark.parametrize("cursor", [None, "id"])
def test_a_pipeline_changes_to_the_log_and_back_and_keeps_its_history(shop, cursor):
    shop.table("t", "id int PRIMARY KEY, v varchar(9)", "1, 'a'", cursor=cursor)
    for log, values in [(False, ""), (True, "b"), (True, "cd"), (False, "e"), (True, "f"), (True, "gh")]:
        shop.block["log"] = log
        shop.change(*(f"UPDATE t SET v = '{value}'" for value in values))
        shop.run()
        assert shop.warnings == {}
        if shop.engine == "postgres":
            assert len(shop.source_rows(f"{SLOT} UNION ALL SELECT pubname FROM pg_publication")) == (2 if log else 0)
    assert shop.versions("t") == {1: list("abcdefgh")}


@sources("postgres")
def test_a_table_whose_column_was_retyped_is_compared_after_the_commits_of_others(shop):
    shop.table("a", "id int PRIMARY KEY, v int", "1, 1")
    shop.table("b", "id int, v int", "1, 1", key=[])
    shop.run()
    shop.change("UPDATE a SET v = 2", "ALTER TABLE b ALTER v TYPE text")
    shop.run()
    assert (shop.rows("a", "v"), shop.rows("b", "v")) == ([(2,)], [("1",)])
