"""Integer cursors."""

import pytest

from incremental_assets import DatabaseError, DeclarationError
from incremental_assets.sources.database.state import DatabaseDetails
from tests.databases.replica import sources
from tests.site import intercepted


def settled(replica):
    return replica.state("bronze/t").load(DatabaseDetails).position.settled


@sources("postgres", "mysql", slow=["oracle"])
def test_a_lower_value_that_commits_late_still_arrives(replica):
    replica.copy("id int", "4", cursor="id", overlap=0)
    replica.sync()
    with replica.other_user() if replica.engine == "oracle" else replica.application() as slow:
        begin, execute = (
            (slow.db.begin, slow.db.execute) if replica.engine == "oracle" else (lambda: slow("BEGIN"), slow)
        )
        begin()
        execute("INSERT INTO t VALUES (5)")
        replica.add("6")
        assert (replica.sync(), replica.read) == ({"inserted": 1}, 1)
        assert (replica.sync(), replica.read, settled(replica)) == ({}, 0, 4)
        execute("COMMIT")
    assert (replica.sync(), replica.read, settled(replica)) == ({"inserted": 1}, 2, 6)
    assert replica.loaded.warnings == ()


@sources("postgres", ">duckdb", slow=["mysql", "oracle", "snowflake", ">postgres", ">snowflake", ">oracle"])
def test_the_overlap_guards_without_reading_rows_again(replica):
    replica.copy("id int, version int", "1, 10", "2, 30", "3, NULL", cursor="version")
    unstamped = 0 if replica.engine == "oracle" else 1  # elsewhere, each run reads the row that has no version
    assert (replica.sync(), replica.sync(), replica.read) == ({"inserted": 3}, {}, unstamped)
    replica.change("UPDATE {t} SET version = 20 WHERE id = 1")
    replica.add("4, 40")
    assert replica.sync(dry_run=True) == replica.sync() == {"inserted": 1, "updated": 1}
    replica.add("5, 50")
    assert (replica.sync(), replica.read) == ({"inserted": 1}, 1 + unstamped)


@sources("postgres")
def test_a_row_that_commits_at_any_point_of_a_run_is_not_lost(replica):
    replica.copy("id int", "1000", cursor="id", chunk_rows=1)
    replica.sync()
    added = []

    def commit_a_lower_value(engine, sql, send):
        if engine.name == "postgres" and "hashtext" in sql and len(seen) == wait:
            replica.add(str(wait))
            added.append(wait)
        seen.extend([sql] * ("hashtext" in sql))
        return send()

    for wait in range(3):
        seen = []
        replica.add(str(2000 + 2 * wait), str(2001 + 2 * wait))
        with intercepted(commit_a_lower_value):
            replica.run(select="bronze/t")
        replica.run(select="bronze/t")
        assert (wait,) in replica.rows(table="bronze/t")
    assert added == [0, 1, 2]


@sources("postgres", slow=["mysql"])
def test_an_interrupted_load_resumes_and_misses_no_late_row(replica):
    def fail_the_third_commit(engine, sql, send):
        if sql.startswith("UPDATE") and "revision" in sql and commits.append(sql) is None and len(commits) == 3:
            raise DatabaseError("no space left")
        return send()

    replica.copy("id bigint", "1", "3", "5", "7", "9", "11", "9000000000000000000", cursor="id", chunk_rows=2)
    commits = []
    with intercepted(fail_the_third_commit):
        replica.fails(DatabaseError, "no space left")
    assert (len(replica.rows()), replica.sync(dry_run=True), replica.read) == (4, {"inserted": 3}, 3)
    replica.add("2")
    assert replica.sync() == {"inserted": 4}


@sources("postgres")
def test_new_numbering_an_edit_and_a_backfill_start_from_the_bottom(replica):
    replica.copy("id int, n int", "7, 0", "8, 0", "9, 0", cursor="id", overlap=0, where="id > 7")
    assert (replica.sync(), settled(replica)) == ({"inserted": 2}, 9)
    del replica.database["where"]
    assert (replica.sync(), replica.loaded.warnings) == ({"inserted": 1}, ())
    replica.change("ALTER TABLE {t} ADD tier int DEFAULT 1")
    assert (replica.sync()["updated"], replica.loaded.warnings) == (3, ())
    replica.change("UPDATE {t} SET tier = 2")
    assert replica.sync(mode="backfill", since="2020-01-01")["updated"] == 3
    replica.change("TRUNCATE {t}")
    replica.add("1, 0")
    assert replica.sync() == {"inserted": 1}


@sources(">duckdb")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cursor": "amount"}, "amount is decimal.*one integer alone"),
        ({"cursor": ["id", "day"]}, "id is integer.*one integer alone"),
        ({"cursor": "id", "start": "2026-01-01T00:00:00"}, "`start` is a time"),
    ],
)
def test_what_is_no_cursor_is_named(replica, settings, message):
    replica.copy("id int, amount decimal(9,2), day date", **settings)
    replica.fails(DeclarationError, message)
