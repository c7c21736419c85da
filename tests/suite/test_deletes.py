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
    assert snapshots.confirmed("would delete").row_count == len(lines[1:])


@pytest.mark.parametrize("remedy", ["deliver again", "skip", "confirm"])
@pytest.mark.parametrize("replace_by", [[], ["day"]], ids=["export", "replace_by"])
def test_a_snapshot_whose_malformed_rows_may_hold_the_keys_that_it_lacks_is_held(site, remedy, replace_by):
    site.declare({"id": "bigint", "day": "text", "n": "integer"}, files={"snapshot": not replace_by}, history=True)
    site.silver["replace_by"] = replace_by
    site.load("id,day,n", "1,a,1", "2,a,2", "3,a,3")
    file = site.deliver("id,day,n", "1,a,5", "2,a,2,2", "3,a,3")
    for _ in range(2):
        site.fails(ConfirmationNeeded, f"{file.name}.* lacks 1 key .* 1 malformed row")
    assert site.rows("id", "n") == [(1, 1), (2, 2), (3, 3)]

    if remedy == "deliver again":
        site.deliver("id,day,n", "1,a,5", "2,a,2", "3,a,3")
    elif remedy == "skip":
        site.silver["skip_snapshots"] = [file.name]
    assert site.run(confirm=remedy == "confirm").warnings == ()
    expected = {
        "deliver again": [(1, 5), (2, 2), (3, 3)],
        "skip": [(1, 1), (2, 2), (3, 3)],
        "confirm": [(1, 5), (3, 3)],
    }
    assert site.rows("id", "n") == expected[remedy]
    versions = site.rows("id", "n", "audit__valid_to", table="silver/t__history")
    assert site.run(mode="rebuild").affected_rows == 0
    assert site.rows("id", "n", "audit__valid_to", table="silver/t__history") == versions


def test_a_malformed_row_holds_nothing_if_the_snapshot_lacks_no_key(snapshots):
    snapshots.load("id,n", "1,1", "2,2")
    snapshots.deliver("id,n", "1,5", "3,3,3", "2,2")
    result = snapshots.run()
    assert (counts(result), result.warnings) == ({"updated": 1, "unchanged": 1}, ())


def test_a_footer_that_comes_with_every_snapshot_keeps_no_deleted_key(snapshots):
    snapshots.load("id,n", "1,1", "2,2", "3,3", "3 rows exported on Mon 2 March")
    snapshots.deliver("id,n", "1,1", "2,2", "2 rows exported on Tue 3 March")
    assert counts(snapshots.run(dry_run=True)) == counts(snapshots.run()) == {"unchanged": 2, "deleted": 1}
    assert snapshots.run(mode="rebuild").affected_rows == 0
    snapshots.deliver("id,n", "2,2,2", "1,1", "2 rows exported on Wed 4 March")
    snapshots.fails(ConfirmationNeeded, "lacks 1 key")


def test_a_malformed_last_row_is_no_footer_though_it_comes_twice(snapshots):
    snapshots.load("id,n", "1,1", "2,2", "3,many,more")
    snapshots.deliver("id,n", "1,1", "2,many,more")
    snapshots.fails(ConfirmationNeeded, "lacks 1 key")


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


def deliver_keys(site, keys, *more, hour=None):
    return site.deliver("id,n", *(f"{key},1" for key in keys), *more, hour=hour)


def intervals(site):
    return site.rows("id", "audit__valid_to", table="silver/t__history")


def test_a_truncated_snapshot_in_the_first_run_stops_it_until_it_is_skipped(snapshots):
    del snapshots.silver["max_delete_ratio"]
    deliver_keys(snapshots, [1, 2, 3])
    deliver_keys(snapshots, [1])
    error = snapshots.fails(ConfirmationNeeded, "would delete 2 of the 3 rows")
    snapshots.silver["skip_snapshots"] = [str(error).split('"')[1]]
    assert snapshots.run().inserted_rows == 3
    assert snapshots.rows() == [(1, 1), (2, 1), (3, 1)]

    del snapshots.silver["skip_snapshots"]
    snapshots.fails(ConfirmationNeeded, "would delete 2 of the 3 rows")


@pytest.mark.parametrize("first_load", [False, True])
@pytest.mark.parametrize("doubtful", [[0], range(20, 30)], ids=["truncated", "other keys"])
@pytest.mark.parametrize("remedy", ["skip", "confirm"])
def test_the_stop_at_a_snapshot_stands_when_the_next_arrives(snapshots, first_load, doubtful, remedy):
    snapshots.silver.update(history=True, max_delete_ratio=0.5)
    deliver_keys(snapshots, range(10))
    if not first_load:
        snapshots.run()
    file = deliver_keys(snapshots, doubtful)
    stop = f"{file.name}@.* would delete (9|10) of the 10 rows"
    snapshots.fails(ConfirmationNeeded, stop)
    deliver_keys(snapshots, {*range(10), *doubtful})
    snapshots.fails(ConfirmationNeeded, stop)
    if remedy == "skip":
        snapshots.silver["skip_snapshots"] = file.name
    assert snapshots.run(confirm=remedy == "confirm").warnings == ()
    ended = [key for key, end in intervals(snapshots) if end]
    assert ended == ([] if remedy == "skip" else [key for key in range(10) if key not in doubtful])
    assert snapshots.run(mode="rebuild").affected_rows == 0


def test_snapshots_that_pass_one_by_one_pass_together(snapshots):
    del snapshots.silver["max_delete_ratio"]
    deliver_keys(snapshots, range(4))
    snapshots.run()
    for first in range(1, 5):
        deliver_keys(snapshots, range(first, first + 4))
    assert snapshots.run().deleted_rows == 4


def test_a_late_truncated_snapshot_is_kept_out_of_the_history(snapshots):
    snapshots.silver.update(history=True, max_delete_ratio=0.5)
    deliver_keys(snapshots, range(10), hour=1)
    deliver_keys(snapshots, range(10), hour=3)
    snapshots.run()
    late = deliver_keys(snapshots, [0], hour=2)
    snapshots.fails(ConfirmationNeeded, f"{late.name}@.* would delete 9 of the 10 rows")
    snapshots.silver["skip_snapshots"] = late.name
    snapshots.run()
    assert intervals(snapshots) == [(key, None) for key in range(10)]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("ratio", [0.5, 1])
def test_parts_of_one_export_are_not_taken_for_two_snapshots(site, together, ratio):
    site.declare(files={"snapshot": True, "captured_at": None}, max_delete_ratio=ratio)
    (site.landing / "part-0.csv").write_text("id,v\n1,a\n2,a\n")
    if not together:
        site.run()
    (site.landing / "part-1.csv").write_text("id,v\n3,a\n4,a\n")
    site.fails(ConfirmationNeeded, "shares no key with part-0.csv.*`snapshot: folder`")
    site.config["bronze"]["t"]["files"]["snapshot"] = "folder"
    site.run()
    assert site.rows("id") == [(1,), (2,), (3,), (4,)]


@pytest.mark.parametrize("together", [True, False])
def test_no_key_is_deleted_while_its_row_may_be_rejected_for_the_key(snapshots, together):
    deliver_keys(snapshots, [1, 2, 1000], "Total,3")
    if not together:
        snapshots.run()
    deliver_keys(snapshots, [1, 2], '"1,000",1', "Total,3")
    snapshots.fails(ConfirmationNeeded, "would delete 1 of the 3 rows.* 1 of its rows.*rejected for their key")
    deliver_keys(snapshots, [1, 2], '"1,000",1', "Total,3")
    snapshots.fails(ConfirmationNeeded, "rejected for their key")
    snapshots.silver["decimal_separator"] = "."
    snapshots.run()
    assert snapshots.rows("id") == [(1,), (2,), (1000,)]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("footer", [[",", "Total,3"], ["{} rows,"]], ids=["totals", "count"])
def test_the_footer_of_every_export_holds_no_delete(snapshots, together, footer):
    for keys in (5, 4, 3):
        deliver_keys(snapshots, range(keys), *(line.format(keys) for line in footer))
        if not together or keys == 3:
            assert snapshots.run().warnings == ()
    assert snapshots.rows("id") == [(0,), (1,), (2,)]
