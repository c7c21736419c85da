"""A reject is open until it is replayed, outdated or dismissed."""

import json

import pytest

COLUMNS = {"id": "bigint", "v": "integer", "n": "integer"}
HEADER = "id,v,n"


def left_open(site, *lines, hour=None, **options):
    """Deliver any lines and run. Return how many of Silver's rejects are open."""
    if lines:
        site.deliver(HEADER, *lines, hour=hour)
    return site.run(**options).open_rejects


def test_the_count_returns_to_zero_when_the_rows_are_sent_again(site):
    site.declare(COLUMNS, order_by="n", deleted_when={"column": "v", "values": ["gone"]})
    assert left_open(site, "1,bad,5", "2,1,bad", "3,bad,1", "4,bad,1", "4,1,1") == 3
    assert [reject.column for reject in site.run().sample_open_rejects] == ["v", "n", "v"]
    assert left_open(site, "1,1,4") == 3  # an older version
    site.deliver(HEADER, "1,1,5", "2,1,1", "3,gone,2")
    assert [left_open(site, **options) for options in ({"dry_run": True}, {}, {}, {"mode": "rebuild"})] == [0] * 4
    assert site.rows("audit__closed_by", table="silver/t__rejects") == [("a newer version",)] * 4


def test_a_late_reject_is_closed_by_what_silver_has(site):
    site.declare(COLUMNS, order_by="n", deleted_when={"column": "v", "values": ["gone"]})
    site.load(HEADER, "1,1,5", "2,gone,5", "3,1,1")
    assert left_open(site, "1,bad,4", "2,bad,4", "3,bad,4") == 1


def test_dismissed_rejects_stay_closed_and_new_ones_open(site):
    site.declare(COLUMNS)
    assert left_open(site, ",1,1", "2,bad,1", "3,1,1,extra") == 2
    assert (site.loaded.open_rejects, site.loaded.sample_open_rejects[0].origin[-6:]) == (1, "line 4")
    site.deliver(HEADER, "4,bad,1", "5,1,1,extra")
    for dry_run in (True, False):
        result = site.run(mode="dismiss_rejects", dry_run=dry_run)
        assert (result.dismissed_rejects, result.open_rejects) == (2, 1)
        assert (site.loaded.dismissed_rejects, site.loaded.open_rejects) == (1, 1)
    site.silver["changes"] = True
    for mode in ("incremental", "rebuild", "replay_rejects"):
        assert (left_open(site, mode=mode), site.loaded.open_rejects) == (1, 1)
    assert (left_open(site, mode="dismiss_rejects"), site.loaded.open_rejects) == (0, 0)
    assert (left_open(site, mode="rebuild"), site.loaded.open_rejects) == (0, 0)
    assert len(site.rows(table="silver/t__rejects")) == 3


@pytest.mark.parametrize("options", [{"mode": "replay_rejects"}, {"mode": "backfill", "since": "2026-01-01"}], ids=str)
def test_a_row_that_passes_at_last_is_no_longer_open(site, options):
    site.declare(COLUMNS)
    assert left_open(site, "1,-,1", "2,bad,1") == 2
    site.silver["null_values"] = "-"
    assert left_open(site, **options) == 1


def test_a_replay_of_rows_that_are_still_bad_is_no_failure(site):
    site.declare(COLUMNS)
    site.deliver(HEADER, "1,bad,1")
    assert site.run().too_many_rejects
    replayed = site.run(mode="replay_rejects")
    assert (replayed.too_many_rejects, replayed.rejected_rows, replayed.open_rejects) == (False, 1, 1)
    site.deliver(HEADER, "2,bad,1")
    assert site.run(mode="replay_rejects").too_many_rejects


def test_a_later_snapshot_closes_what_it_does_not_repeat(site):
    site.declare(COLUMNS, files={"snapshot": True})
    assert left_open(site, "1,bad,1", "2,bad,1", "3,bad,1", "total,1,1") == 4
    assert left_open(site, "1,1,1", "3,bad,1") == 2
    assert left_open(site, "1,1,1", "3,1,1") == 0


@pytest.mark.parametrize("snapshot", [False, True])
def test_rejects_that_no_merge_has_judged_are_judged_at_the_next_run(site, snapshot):
    site.declare(COLUMNS, files={"snapshot": snapshot})
    site.load(HEADER, "1,1,1")
    site.load(HEADER, "1,bad,1", "2,bad,1", "3,1,1,extra")
    site.load(HEADER, "1,1,1", "2,bad,1")
    for column in ("audit__closed_at", "audit__closed_by"):
        site.sql(f"ALTER TABLE {{silver}} DROP COLUMN {column}", "__rejects")
    site.sql("ALTER TABLE {bronze} DROP COLUMN audit__closed_at", "__rejects")
    with site.session() as session:
        for table in map(session.table, site.pipeline.tables):
            details = json.loads(session.store.state(table).details)
            without_counts = {name: value for name, value in details.items() if not name.startswith("open_")}
            session.store.update(table, {"details": json.dumps(without_counts)})
    assert [left_open(site, dry_run=True), left_open(site), left_open(site)] == [2, 2, 2]
    assert site.loaded.open_rejects == 1
    assert (left_open(site, mode="dismiss_rejects"), site.loaded.open_rejects) == (0, 0)


def test_rejects_that_were_deleted_by_hand_are_made_again_and_counted_once(site):
    site.declare(COLUMNS)
    assert left_open(site, "1,bad,1") == 1
    site.sql("DELETE FROM {silver}", "__rejects")
    assert left_open(site) == len(site.rows(table="silver/t__rejects")) == 1


@pytest.mark.engines("duckdb")
def test_the_value_of_an_open_reject_is_only_in_its_sample(site):
    site.config["samples"] = False
    site.deliver("id,v", "secret,a", "1,a,extra")
    result = site.run()
    (sample,) = result.sample_open_rejects
    assert (result.open_rejects, sample.value) == (1, "secret")
    assert "secret" not in f"{sample.origin} {sample.column} {sample.reason}"


def test_the_same_row_of_an_earlier_file_closes_nothing(site):
    site.declare(COLUMNS)
    site.deliver(HEADER, "1,1,1", hour=1)
    assert left_open(site, "1,bad,1", hour=1) == 1


def test_a_reject_whose_order_is_at_fault_is_closed_by_a_later_delivery(site):
    site.declare(COLUMNS, order_by="n", rules={"plausible": "n < 30"})
    assert [left_open(site, "1,1,62"), left_open(site, "1,1,26")] == [1, 0]


def test_an_edited_rule_neither_reopens_nor_repeats_a_reject(site):
    site.declare(COLUMNS, rules={"positive": "v > 0"})
    site.load(HEADER, "1,-1,1")
    site.run(mode="dismiss_rejects")
    site.silver["rules"]["positive"] = "v > 0 OR n = 9"
    assert [left_open(site, mode="backfill", since="2026-01-01"), left_open(site, mode="replay_rejects")] == [0, 0]


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.parametrize("order_by", [[], ["n"]], ids=str)
def test_of_many_versions_of_one_key_only_the_rejects_after_the_last_good_one_stay_open(site, order_by):
    site.declare(COLUMNS, order_by=order_by)
    lines = [f"1,{'bad' if number % 2 else number},{number}" for number in range(10_000)]
    assert left_open(site, *lines, "1,bad,10000") == 2
    assert site.rows() == [(1, 9998, 9998)]


@pytest.mark.engines("duckdb", "postgres")
def test_a_rebuild_keeps_many_rejects_open_and_once(site):
    site.declare(COLUMNS)
    assert left_open(site, *(f"{key},{1 if key % 100 else 'bad'},1" for key in range(20_000))) == 200
    assert left_open(site, mode="rebuild") == len(site.rows(table="silver/t__rejects")) == 200


def test_a_reject_without_an_order_is_closed_by_a_later_delivery_that_does_not_win(site):
    site.declare(COLUMNS, order_by="n")
    for line in ("1,1,9", "1,1,bad", "1,1,2", "2,1,9", "2,1,bad"):
        site.deliver(HEADER, line)
    assert left_open(site) == 1


def test_snapshots_that_come_together_close_the_rejects_before_a_gap(site):
    site.declare(COLUMNS, files={"snapshot": True})
    for keys in ("12", "2", "12", "123"):
        site.deliver(HEADER, *(f"{key},bad,1" for key in keys))
    assert [left_open(site), left_open(site, mode="rebuild")] == [7, 7]
    assert left_open(site, "2,bad,1") == 5


def test_rows_that_pass_at_last_are_closed_though_a_later_one_of_their_file_wins(site):
    site.declare(COLUMNS)
    assert left_open(site, "1,-,1", "1,-,2") == 2
    site.silver["null_values"] = "-"
    assert left_open(site, mode="backfill", since="2026-01-01") == 0
