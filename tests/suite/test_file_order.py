"""Where only modification times order a key's versions and the files' names disagree, the table stops."""

import os

import pytest

from incremental_assets import ConfirmationNeeded
from incremental_assets.silver.steps.names_order import families

STOP = "modification times of files such as orders_001.csv and orders_002.csv"


def declare(site, columns=None, *, files=None, **silver):
    site.declare(columns, bronze={"files": {"path": "landing", **(files or {})}}, **silver)


def drop(site, number, *lines, minute, header="id,v"):
    path = site.landing / f"orders_{number:03}.csv"
    path.write_text("\n".join([header, *lines, ""]))
    os.utime(path, (1_700_000_000 + 60 * minute,) * 2)


@pytest.mark.parametrize("merged_first", [None, 1, 2])
def test_a_copy_that_reverses_two_files_stops_the_table(site, merged_first):
    declare(site)
    files = {1: (["1,old", "2,same"], 9), 2: (["1,new", "2,same"], 5)}
    if merged_first:
        lines, minute = files.pop(merged_first)
        drop(site, merged_first, *lines, minute=minute)
        site.run()
    for number, (lines, minute) in files.items():
        drop(site, number, *lines, minute=minute)
    site.fails(ConfirmationNeeded, STOP, dry_run=True)
    site.fails(ConfirmationNeeded, f"{STOP}.* for 1 key\\. .*`captured_at`.*`order_by`")
    site.run(confirm=True)
    assert site.rows() == [(1, "old"), (2, "same")]
    drop(site, 3, "3,a", minute=10)
    assert site.run().inserted_rows == 1
    assert site.run(mode="rebuild").unchanged_rows == 3


def test_captured_at_settles_it(site):
    declare(site)
    drop(site, 20260101, "1,old", minute=9)
    drop(site, 20260102, "1,new", minute=5)
    site.fails(ConfirmationNeeded, "`captured_at`")
    declare(site, files={"captured_at": "orders_%Y%m%d.csv"})
    site.run()
    assert site.rows() == [(1, "new")]


def test_files_of_one_time_go_by_their_numbers_in_one_run_and_stop_the_table_in_two(site):
    declare(site)
    drop(site, 999, "1,old", minute=5)
    drop(site, 1000, "1,new", minute=5)
    site.run()
    assert site.rows() == [(1, "new")]
    drop(site, 998, "1,older", minute=5)
    site.fails(ConfirmationNeeded, "orders_1000.csv and orders_998.csv")


@pytest.mark.parametrize(("remedy", "winner"), [("deliver again", "new"), ("confirm", "old")])
def test_files_of_one_day_that_come_against_their_numbers_stop_the_table(site, remedy, winner):
    declare(site, files={"captured_at": "%Y%m%d_*"})
    for name, row in [("20260102_3", "1,new"), ("20260102_2", "2,other key"), ("20260101_9", "1,day before")]:
        (site.landing / f"{name}.csv").write_text(f"id,v\n{row}\n")
        site.run()
    (site.landing / "20260102_1.csv").write_text("id,v\n1,old\n")
    site.fails(ConfirmationNeeded, "20260102_1.csv and 20260102_3.csv have one capture time.* for 1 key")
    assert site.rows()[0] == (1, "new")
    if remedy == "deliver again":
        (site.landing / "20260102_4.csv").write_text("id,v\n1,new\n")
    site.run(confirm=remedy == "confirm")
    assert (site.rows()[0], site.run(mode="rebuild").affected_rows) == ((1, winner), 0)


def test_order_by_settles_it_unless_it_ties(site):
    declare(site, {"id": "bigint", "v": "text", "n": "integer"}, order_by="n")
    drop(site, 2, "1,new,2", minute=5, header="id,v,n")
    drop(site, 3, "2,a,1", minute=6, header="id,v,n")
    site.run()
    drop(site, 1, "1,old,1", minute=9, header="id,v,n")
    assert site.run().stale_rows == 1
    drop(site, 0, "2,b,1", minute=10, header="id,v,n")
    site.fails(ConfirmationNeeded, "orders_000.csv and orders_003.csv")


def test_files_out_of_order_load_if_no_key_depends_on_that(site):
    declare(site)
    drop(site, 1, "1,a", "2,same", "4,old", minute=9)
    drop(site, 2, "2,first", "2,same", "3,a", "4,newer", minute=5)
    drop(site, 3, "4,newest", minute=10)
    site.run()
    assert site.rows("v") == [("a",), ("a",), ("newest",), ("same",)]


def test_history_depends_on_the_order_of_older_versions_too(site):
    declare(site, history=True)
    drop(site, 2, "1,b", minute=5)
    drop(site, 3, "1,c", minute=10)
    site.run()
    drop(site, 1, "1,a", minute=9)
    site.fails(ConfirmationNeeded, STOP)


def test_a_delete_is_a_version(site):
    declare(site, deleted_when={"column": "v", "values": "gone"})
    drop(site, 2, "1,gone", minute=5)
    site.run()
    drop(site, 1, "1,a", minute=9)
    site.fails(ConfirmationNeeded, STOP)


@pytest.mark.parametrize("lines", [["1,corrected"], ["1,a", "1,corrected"]], ids=["rewritten", "appended to"])
def test_a_file_that_changes_under_its_own_name_wins(site, lines):
    declare(site)
    drop(site, 1, "1,a", minute=1)
    drop(site, 2, "1,b", minute=2)
    site.run()
    drop(site, 1, *lines, minute=3)
    site.run()
    assert site.rows() == [(1, "corrected")]


def test_a_snapshot_that_would_pass_for_the_newest_stops_the_table(site):
    declare(site, files={"snapshot": True})
    drop(site, 2, "1,a", "2,a", "3,a", minute=5)
    site.run()
    drop(site, 1, "1,a", "2,a", minute=9)
    site.fails(ConfirmationNeeded, f"{STOP}.*which snapshot is the later")
    drop(site, 3, "1,a", "2,a", "3,b", minute=10)
    site.run()
    assert site.rows("v") == [("a",), ("a",), ("b",)]


def test_a_late_snapshot_of_the_same_day_with_a_lower_number_stops_the_table(site):
    declare(site, files={"snapshot": True, "captured_at": "%Y%m%d_*"})
    (site.landing / "20260102_2.csv").write_text("id,v\n1,new\n")
    site.run()
    (site.landing / "20260102_1.csv").write_text("id,v\n1,old\n")
    site.fails(ConfirmationNeeded, "have one capture time.*which snapshot is the later")
    assert site.rows() == [(1, "new")]


def disagree(names):
    return any(list(ranks.values()) != sorted(ranks.values()) for ranks in families(names.split()))


@pytest.mark.parametrize(
    "names",
    [
        "orders_9.csv orders_10.CSV.gz",
        "orders_2026-01-31.csv orders_2026-02-01.csv",
        "orders_20260101093000.csv orders_20260101100000.csv",
        "orders_20260101_5.csv orders_20260102_1.csv",
        "orders_31-12-2025.csv orders_01-01-2026.csv",
        "orders_12312025.csv orders_01012026.csv",
        "31.01.26.csv 01.02.26.csv",
        "week_52_2025.csv week_1_2026.csv",
        "2025/12/31/orders.csv 2026/1/1/orders.csv",
        "store_2_20260101.csv store_1_20260102.csv",
        "batch_1_9.csv batch_2_1.csv",
        "20260101_ffab12cd.csv 20260102_00cd34ef.csv",
    ],
)
def test_names_carry_an_order(names):
    assert not disagree(names)
    if "31.01.26" not in names:  # which the other way round could be 2001 and 2031
        assert disagree(" ".join(reversed(names.split())))


@pytest.mark.parametrize(
    "names",
    [
        "orders_2.csv returns_1.csv",
        "9a1b2c3d.csv 1a2b3c4d.csv 48213907.csv 10293847.csv",
        "part-1-f47ac10b-58cc-4372-a567-0e02b2c3d479.parquet part-0-047ac10b-58cc-4372-a567-0e02b2c3d479.parquet",
        "store_2_20260101.csv store_1_20260101.csv",
        " ".join(f"store_{store}_{number}.csv" for number in range(5) for store in (1, 2)),
    ],
)
def test_names_carry_no_order(names):
    assert not disagree(names)
