"""Deletes by flag and by absence from a snapshot, and the change feed."""

from itertools import permutations

import pytest

from incremental_assets import ConfirmationNeeded
from tests.site import counts, table_key


@pytest.fixture
def flagged(site):
    site.declare({"id": "bigint", "n": "integer"}, deleted_when={"column": "op", "values": ["D"]}, changes=True)
    return site


@pytest.fixture
def snapshots(site):
    site.declare({"id": "bigint", "n": "integer"}, files={"snapshot": True}, max_delete_ratio=1)
    return site


def test_a_late_row_does_not_revive_a_key_and_a_newer_one_does(flagged):
    flagged.load("id,n,op", "1,1,I", "2,2,I", hour=10)
    assert flagged.load("id,n,op", "1,junk,D", "3,,d", hour=12) == {"deleted": 1, "unchanged": 1}
    assert flagged.load("id,n,op", "1,5,U", "3,5,I", hour=11) == {"stale": 2}
    assert flagged.rows() == [(2, 2)]
    assert flagged.load("id,n,op", "1,7,U", hour=13) == {"inserted": 1}
    assert flagged.load("id,op", "1,D", hour=9) == {"stale": 1}  # a file of deletes needs no other column
    assert flagged.rows() == [(1, 7), (2, 2)]
    assert flagged.rows(table="silver/t__deleted") == [(3,)]


def test_the_feed_has_each_change_once_under_its_own_key(flagged):
    for row in ("1,1,I", "1,2,U", "1,2,U", "1,1,U", "1,,D", "1,1,I"):
        flagged.load("id,n,op", row)
    feed = flagged.rows("audit__changed_at", "audit__operation", "n", "idempotency_key", table="silver/t__changes")
    assert [row[1:3] for row in feed] == [("insert", 1), ("update", 2), ("update", 1), ("delete", 1), ("insert", 1)]
    assert len({row[3] for row in feed}) == 5

    assert flagged.run(mode="rebuild").affected_rows == 0
    flagged.sql("DROP TABLE {silver}")  # a replay from Bronze gives the live version the key that it had
    flagged.run()
    assert flagged.rows("audit__changed_at", "idempotency_key", table="silver/t__changes")[-1][1] == feed[-1][3]


def test_a_feed_that_is_switched_on_later_starts_with_the_rows_so_far(site):
    site.load("id,v", "1,a", "2,b")
    site.silver["changes"] = True
    site.load("id,v", "2,c")
    feed = site.rows("audit__changed_at", "id", "audit__operation", "v", table="silver/t__changes")
    assert [row[1:] for row in feed] == [(1, "insert", "a"), (2, "insert", "b"), (2, "update", "c")]


def test_a_key_that_returns_to_a_snapshot_is_live_again(snapshots):
    outcomes = [snapshots.load("id,n", *rows) for rows in (["5,1"], ["6,1"], ["5,1", "6,1"])]
    assert outcomes == [{"inserted": 1}, {"inserted": 1, "deleted": 1}, {"inserted": 1, "unchanged": 1}]
    assert snapshots.rows() == [(5, 1), (6, 1)]


@pytest.mark.parametrize("order", list(permutations((10, 11, 12))), ids=str)
@pytest.mark.engines("duckdb", "postgres")  # the state machine covers the stand-ins, which are slow
def test_snapshots_agree_in_any_order(snapshots, order):
    files = {
        10: ["1,1", "2,1", "3,1", "4,1", "5,1"],
        11: ["1,2", "3,2", "4,bad", "6,2"],
        12: ["1,1", "2,bad", "3,bad", "4,bad"],
    }
    for hour in order:
        snapshots.load("id,n", *files[hour], hour=hour)
    assert snapshots.rows() == [(1, 1), (3, 2), (4, 1)]
    assert snapshots.run(mode="rebuild").affected_rows == 0


def test_unchanged_rows_of_a_snapshot_are_not_written(snapshots):
    snapshots.load("id,n", "1,1", hour=10)
    before = snapshots.rows("audit__update_timestamp")
    assert snapshots.load("id,n", "1,1", hour=12) == {"unchanged": 1}
    assert snapshots.load("id,n", "1,2", "2,2", hour=11) == {"stale": 2}
    assert snapshots.rows("audit__update_timestamp") == before


@pytest.mark.parametrize("lines", [["id,n", "1,1"], []], ids=["truncated", "empty"])
def test_a_short_snapshot_stops_the_run_until_it_is_confirmed_or_skipped(snapshots, lines):
    del snapshots.silver["max_delete_ratio"]
    snapshots.load("id,n", "1,1", "2,2", "3,3")
    file = snapshots.deliver(*lines)
    error = snapshots.fails(ConfirmationNeeded, f"{file.name}.*skip_snapshots.*confirm")
    assert len(snapshots.rows()) == 3

    snapshots.silver["skip_snapshots"] = [str(error).split('"')[1]]
    assert snapshots.run().affected_rows == 0
    snapshots.deliver(*lines)
    assert snapshots.run(confirm=True).row_count == len(lines[1:])


def test_a_snapshot_with_a_malformed_row_deletes_nothing(snapshots):
    snapshots.load("id,n", "1,1", "2,2")
    snapshots.deliver("id,n", "1,5", "2,2,2")
    result = snapshots.run()
    assert counts(result) == {"updated": 1}
    assert "malformed" in result.warnings[0]
    assert snapshots.load("id,n", "1,5") == {"unchanged": 1, "deleted": 1}


def feed(site):
    rows = site.rows("audit__changed_at", "id", "audit__operation", "n", table="silver/t__changes")
    return [row[1:] for row in rows]


def test_a_feed_that_was_off_catches_up(flagged):
    flagged.load("id,n,op", "1,1,I", "2,2,I", "3,3,I")
    flagged.silver["changes"] = False
    flagged.load("id,n,op", "1,5,U", "2,,D", "4,4,I")
    flagged.silver["changes"] = True
    flagged.load("id,n,op", "4,6,U")
    assert feed(flagged)[3:] == [(1, "update", 5), (2, "delete", 2), (4, "insert", 4), (4, "update", 6)]


def test_a_feed_that_its_consumer_emptied_is_not_filled_again(flagged):
    flagged.load("id,n,op", "1,1,I")
    with flagged.session() as session:
        session.db.execute(
            f"DELETE FROM {session.db.dialect.companion(session.table(table_key('silver/t')), '__changes')}"
        )
    flagged.run(mode="rebuild")
    assert feed(flagged) == []


def test_a_delete_is_fed_though_silver_was_dropped(flagged):
    flagged.load("id,n,op", "1,1,I")
    flagged.sql("DROP TABLE {silver}")
    flagged.load("id,n,op", "1,,D")
    assert feed(flagged) == [(1, "insert", 1), (1, "delete", 1)]


def test_a_rebuild_remembers_a_delete_whose_bronze_is_gone(flagged):
    flagged.load("id,n,op", "1,,D", hour=12)
    flagged.sql("DELETE FROM {bronze}")
    flagged.run(mode="rebuild")
    assert flagged.load("id,n,op", "1,1,I", hour=11) == {"stale": 1}


def test_a_truncated_snapshot_in_the_first_run_is_named_and_can_still_be_skipped(snapshots):
    del snapshots.silver["max_delete_ratio"]
    snapshots.deliver("id,n", "1,1", "2,2", "3,3")
    snapshots.deliver("id,n", "1,1")
    (warning,) = snapshots.run().warnings
    snapshots.silver["skip_snapshots"] = [warning.split('"')[1]]
    assert snapshots.run().inserted_rows == 2
    assert snapshots.rows() == [(1, 1), (2, 2), (3, 3)]

    del snapshots.silver["skip_snapshots"]
    snapshots.fails(ConfirmationNeeded, "would delete 2 of the 3 rows")
