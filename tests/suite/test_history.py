"""History: what it shows, and that it does not depend on when rows came."""

from datetime import UTC, date, datetime

import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError
from tests.site import counts
from tests.suite.routes import ACROSS, LOCAL, at, routes

COLUMNS = {"id": "bigint", "v": "text", "n": "integer"}
DELETES = {"column": "v", "values": ["gone"]}


def history(site, *columns):
    """Return each version as its key, its values in some columns, and its interval. By default the column is v."""
    shown = columns or ["v"]
    rows = site.rows("id", "audit__valid_from", *shown, "audit__valid_to", table="silver/t__history")
    return [(key, *values, start, end) for key, start, *values, end in rows]


def hour(number):
    return datetime(2026, 10, 1, number)


def growth(result):
    """Return the versions in all, the added ones and the late ones, once the history is seen to be valid."""
    assert result.invalid_history_keys == 0
    return result.history_rows, result.added_versions, result.late_versions


@pytest.fixture
def kept(site):
    """A site whose Silver keeps history, dated by the column n."""
    site.declare(dict(COLUMNS), order_by="n", history=True, deleted_when=DELETES)
    return site


def test_a_late_row_is_put_where_it_belongs(kept):
    kept.load("id,v,n", "1,A,1", "2,x,1", "2,y,2", "2,z,3")
    kept.load("id,v,n", "1,A,5")
    assert history(kept) == [(1, "A", 1, None), (2, "x", 1, 2), (2, "y", 2, 3), (2, "z", 3, None)]
    kept.deliver("id,v,n", "1,B,3", "2,gone,4", "2,z,6")
    foretold = kept.run(dry_run=True)
    result = kept.run()
    assert counts(result) == {"stale": 1, "duplicate": 1, "unchanged": 1}
    assert growth(foretold) == growth(result) == (7, 3, 1)
    expected = [
        (1, "A", 1, 3),
        (1, "B", 3, 5),
        (1, "A", 5, None),
        (2, "x", 1, 2),
        (2, "y", 2, 3),
        (2, "z", 3, 4),
        (2, "z", 6, None),
    ]
    assert history(kept) == expected
    assert [kept.pipeline.read("silver/t", as_of=n)["v"].tolist() for n in (0, 3, 4)] == [[], ["B", "z"], ["B"]]
    assert growth(kept.run()) == growth(kept.run(mode="rebuild")) == (7, 0, 0)
    assert history(kept) == expected
    assert kept.rows("audit__is_current", table="silver/t__history") == [(False,)] * 5 + [(True,)] * 2


def test_columns_that_start_no_version_show_its_newest_row(site):
    site.declare(COLUMNS | {"seen": "text"}, order_by="n", ignore_changes="seen", history=True)
    site.load("id,v,n,seen", "1,A,1,mon")
    site.load("id,v,n,seen", "1,A,2,tue", "1,A,3,wed")
    assert history(site, "n", "seen") == [(1, 3, "wed", 1, None)]
    site.load("id,v,n,seen", "1,B,3,thu")  # of the rows at one time, the last counts
    assert history(site, "n", "seen") == [(1, 2, "tue", 1, 3), (1, 3, "thu", 3, None)]


@pytest.mark.parametrize(
    ("column_type", "times", "values"),
    [
        ("date", ["2026-03-01", "2026-03-05"], [date(2026, 3, 1), date(2026, 3, 5)]),
        ("timestamptz", ["2026-03-01 01:00+01", "2026-03-05"], [datetime(2026, 3, n, tzinfo=UTC) for n in (1, 5)]),
        ("text", ["0A", "0b"], ["0A", "0b"]),
    ],
)
def test_valid_from_keeps_its_type_and_is_held_from_running_backwards(site, column_type, times, values):
    site.declare(COLUMNS | {"t": column_type}, order_by="n", history={"valid_from": "t"})
    site.load("id,v,n,t", f"1,A,1,{times[0]}", f"1,B,2,{times[1]}")
    assert site.load("id,v,n,t", f"1,C,3,{times[0]}", "2,D,4,") == {"updated": 1, "inserted": 1}
    assert history(site)[:2] == [(1, "A", values[0], values[1]), (1, "C", values[1], None)]
    assert site.pipeline.read("silver/t", as_of=values[0])["v"].tolist() == ["A", "D"]


def test_rows_without_a_clock_value_stay_when_history_is_switched_on(site):
    site.declare({"id": "bigint", "v": "text", "t": "timestamp"}, order_by="t")
    site.load("id,v,t", "1,never updated,", "2,A,")
    site.silver["history"] = True
    assert site.load("id,v,t", "2,B,2026-10-01 05:00:00") == {"unchanged": 1, "updated": 1, "duplicate": 1}
    assert site.rows("id", "v") == [(1, "never updated"), (2, "B")]
    beginning = datetime(1900, 1, 1)
    assert history(site) == [
        (1, "never updated", beginning, None),
        (2, "A", beginning, hour(5)),
        (2, "B", hour(5), None),
    ]


def test_a_change_without_a_clock_value_is_dated_by_its_capture(site):
    site.declare(COLUMNS | {"t": "timestamp"}, order_by="n", deleted_when=DELETES)
    site.load("id,v,n,t", "1,A,1,2026-10-01 01:00:00", "1,B,2,", hour=3)
    site.load("id,v,n,t", "1,gone,3,", hour=5)
    site.silver["history"] = {"valid_from": "t"}
    site.run()
    assert (site.rows(), history(site)) == ([], [(1, "A", hour(1), hour(3)), (1, "B", hour(3), hour(5))])


def test_a_late_snapshot_is_put_where_it_belongs(site):
    site.declare(files={"snapshot": True}, history=True, max_delete_ratio=1)
    site.load("id,v", "1,A", "2,x", hour=1)
    site.load("id,v", "1,A", "2,x", hour=5)
    site.load("id,v", "1,A", hour=7)
    assert site.load("id,v", "1,B", "3,new", hour=3) == {"stale": 2}
    assert history(site) == [
        (1, "A", hour(1), hour(3)),
        (1, "B", hour(3), hour(5)),
        (1, "A", hour(5), None),
        (2, "x", hour(1), hour(3)),
        (2, "x", hour(5), hour(7)),
        (3, "new", hour(3), hour(5)),
    ]
    assert site.pipeline.read("silver/t", as_of="2026-10-01T06:00+02:00").to_numpy().tolist() == [[1, "B"], [3, "new"]]


@pytest.mark.parametrize("setting", [True, {"valid_from": "day"}], ids=["capture", "column"])
def test_a_snapshot_that_changes_nothing_stores_nothing(site, setting):
    columns = {"id": "bigint", "day": "date", "seen": "text"}
    site.declare(columns, files={"snapshot": True}, history=setting, ignore_changes="seen")
    for seen in "aab":
        site.load("id,day,seen", f"1,2026-01-01,{seen}", f"2,2026-01-01,{seen}")
        assert history(site, "seen")[0][1] == seen
        assert [len(site.pipeline.read(f"silver/t__{name}")) for name in ("history", "superseded")] == [2, 0]


@pytest.mark.parametrize("together", [True, False])
def test_a_key_that_is_absent_and_returns_unchanged_has_a_gap(site, together):
    site.declare({"id": "bigint", "t": "timestamp"}, files={"snapshot": True}, history={"valid_from": "t"})
    for captured, keys in enumerate(["12", "1", "12", "12"], 1):
        site.deliver("id,t", *(f"{key},2026-01-01" for key in keys), hour=captured)
        if not together or captured == 4:
            site.run()
    since = datetime(2026, 1, 1)
    expected = [(1, since, since, None), (2, since, since, hour(2)), (2, since, hour(3), None)]
    assert history(site, "t") == expected
    assert site.pipeline.read("silver/t", as_of=hour(2))["id"].tolist() == [1]
    assert growth(site.run(mode="rebuild")) == (3, 0, 0)
    assert history(site, "t") == expected


def purge(site):
    site.config["bronze"]["t"]["retention"] = 0
    return site.pipeline.purge()["bronze/t"].purged_rows


@pytest.mark.parametrize("late", ["1,B,2", "1,gone,2"])
def test_a_late_row_stops_where_a_purge_has_taken_the_rows_that_end_its_version(kept, late):
    kept.load("id,v,n", "1,A,1", "1,A,3", "1,A,5", "2,x,1", "2,y,5")
    assert purge(kept) == 1
    assert kept.load("id,v,n", "1,A,4", "1,A,7", "1,A,9", "2,z,3")  # none of these depends on what is gone
    kept.deliver("id,v,n", late)
    before = history(kept)
    kept.fails(ConfirmationNeeded, "1 row belongs in a part of the history .* that `retention` has thinned")
    assert history(kept) == before
    kept.run(mode="backfill", since="2000-01-01", select="bronze/t")
    kept.run()
    assert [version for version in history(kept) if version[1] == "A"] == [(1, "A", 1, 2), (1, "A", 3, None)]


def test_a_late_snapshot_stops_where_a_purge_has_thinned_the_next(site):
    site.declare(files={"snapshot": True}, history=True)
    for captured in (1, 3, 5):
        site.load("id,v", "1,A", hour=captured)
    assert purge(site) == 1
    site.deliver("id,v", "1,B", hour=2)
    site.confirmed("comes late, and Bronze has lost rows of 20261001T0300")
    assert site.load("id,v", "1,B", hour=4) == {"stale": 1}


def test_a_new_column_stops_where_a_purge_has_taken_rows_that_may_start_versions(kept):
    kept.load("id,v,n,w", "1,A,1,p", "1,A,3,q", "1,A,5,p")
    assert purge(kept) == 1
    kept.silver["columns"]["w"] = "text"
    kept.fails(ConfirmationNeeded, r"\(w was added\) .* needs older rows")
    kept.run(mode="backfill", since="2000-01-01", select="bronze/t")
    kept.run()
    assert history(kept, "w") == [(1, "p", 1, 3), (1, "q", 3, 5), (1, "p", 5, None)]


def test_a_reject_that_an_edit_lets_in_takes_its_place(kept):
    kept.load("id,v,n", "1,A,1", '1,B,"3,000"', "1,A,5")
    kept.silver["decimal_separator"] = ","
    assert growth(kept.run()) == (3, 2, 1)
    assert history(kept) == [(1, "A", 1, 3), (1, "B", 3, 5), (1, "A", 5, None)]


def test_new_wider_and_dropped_columns_reach_the_old_versions(kept):
    kept.load("id,v,n,w", "1,A,1,p", "1,A,2,q", "1,B,3,q")
    kept.silver["columns"] |= {"w": "text", "n": "bigint"}
    assert growth(kept.run())[0] == 3
    assert history(kept, "v", "w") == [(1, "A", "p", 1, 2), (1, "A", "q", 2, 3), (1, "B", "q", 3, None)]
    kept.sql("DELETE FROM {bronze}")
    del kept.silver["columns"]["w"]
    assert growth(kept.run())[0] == 2
    assert kept.rows() == [(1, "B", 3)]
    assert kept.rows(table="silver/t__history") == [(1, "A", 2), (1, "B", 3)]
    assert history(kept) == [(1, "A", 1, 3), (1, "B", 3, None)]


def test_history_is_built_from_bronze_when_switched_on_and_follows_another_valid_from(kept):
    kept.silver["history"] = False
    kept.load("id,v,n", "1,A,1", hour=1)
    kept.load("id,v,n", "1,B,2", hour=2)
    kept.silver["history"] = True
    assert growth(kept.run()) == (2, 2, 0)
    kept.silver["history"] = False
    kept.load("id,v,n", "1,C,3", hour=3)
    kept.silver["history"] = {"valid_from": "audit__ingest_timestamp"}
    assert growth(kept.run())[0] == 3
    assert history(kept) == [(1, "A", hour(1), hour(2)), (1, "B", hour(2), hour(3)), (1, "C", hour(3), None)]


def test_what_bronze_has_lost_stays_until_a_rebuild_is_confirmed(kept):
    kept.load("id,v,n", "1,A,1", "1,A,5", "2,x,1", "2,gone,2")
    kept.sql("DELETE FROM {bronze}")
    kept.load("id,v,n", "1,B,3", "1,A,6", "2,y,3")
    kept.silver["changes"] = True  # which merges all of Bronze again
    kept.run()
    assert history(kept) == [(1, "A", 1, 3), (1, "B", 3, 5), (1, "A", 5, None), (2, "x", 1, 2), (2, "y", 3, None)]
    kept.fails(ConfirmationNeeded, "no longer holds 4 of the rows that the history", mode="rebuild")
    assert growth(kept.run(mode="rebuild", confirm=True))[0] == 3


def test_history_starts_from_silver_where_bronze_has_lost_the_rows(kept):
    kept.silver["history"] = False
    kept.load("id,v,n", "1,A,5", "2,gone,5", "3,undated,")
    kept.sql("DELETE FROM {bronze}")
    kept.silver["history"] = True
    kept.confirmed(r"\(`history` changed\) cannot be applied to 2 rows")
    kept.load("id,v,n", "1,B,3", "2,x,3")
    assert history(kept) == [(1, "B", 3, 5), (1, "A", 5, None), (2, "x", 3, 5), (3, "undated", 0, None)]


@pytest.mark.parametrize("suffix", ["__history", "__superseded"])
@pytest.mark.parametrize("edit", ["DROP TABLE {silver}", "DELETE FROM {silver}"])
def test_a_table_that_was_emptied_by_hand_is_made_again(kept, suffix, edit):
    kept.load("id,v,n", "1,A,1", "1,A,5")
    kept.sql(edit, suffix)
    kept.deliver("id,v,n", "1,B,3")
    assert "has been made again" in kept.run().warnings[0]
    assert history(kept) == [(1, "A", 1, 3), (1, "B", 3, 5), (1, "A", 5, None)]


@pytest.mark.parametrize(
    ("edit", "suffix", "row"),
    [
        ("UPDATE {silver} SET audit__valid_to = 4 WHERE n = 1", "__history", "1,C,9"),
        ("UPDATE {silver} SET v = 'other' WHERE n = 3", "__history", "1,A,2"),
        ("UPDATE {silver} SET v = 'other'", "", "1,A,2"),
    ],
    ids=["overlap", "open version", "silver"],
)
def test_an_invalid_history_stops_the_table_until_a_rebuild(kept, edit, suffix, row):
    kept.load("id,v,n", "1,A,1", "1,B,3")
    kept.sql(edit, suffix)
    kept.deliver("id,v,n", row)
    assert kept.run().invalid_history_keys == 1
    kept.fails(DeclarationError, "disagrees with its history for 1 key.*`mode: rebuild`")
    assert kept.run(mode="rebuild").invalid_history_keys == kept.run().invalid_history_keys == 0


def test_a_new_key_gives_a_new_history(kept):
    kept.load("id,v,n", "1,A,1", "1,B,2")
    kept.silver["key"] = ["id", "v"]
    assert growth(kept.run(mode="rebuild"))[0] == 2
    assert history(kept) == [(1, "A", 1, None), (1, "B", 2, None)]


def test_rows_of_an_external_table_that_are_read_again_count_once(site):
    table = site.create("rows", id="bigint", v="text", n="integer", t="timestamp")
    external = {"table": table, "ingest_timestamp": "t", "update_timestamp": "t"}
    site.declare(COLUMNS, bronze={"external": external}, history={"valid_from": "n"}, ignore_changes="n")
    site.insert(table, (1, "A", 1, datetime(2026, 1, 1, 0, 1)), (1, "A", 5, datetime(2026, 1, 1, 0, 5)))
    site.run()
    site.insert(table, (1, "B", 3, datetime(2026, 1, 1, 0, 3)))
    assert growth(site.run()) == (3, 2, 1)
    assert history(site) == [(1, "A", 1, 3), (1, "B", 3, 5), (1, "A", 5, None)]
    assert len(site.pipeline.read("silver/t__superseded")) == 0


def test_several_sources_share_one_history(kept):
    kept.config["bronze"]["u"] = {"files": {"path": "other"}}
    kept.silver["source"] = ["t", "u"]
    other = kept.folder / "other"
    other.mkdir()
    kept.load("id,v,n", "1,A,1", "1,A,5")
    (other / "a.csv").write_text("id,v,n\n1,B,3\n")
    kept.run()
    assert history(kept) == [(1, "A", 1, 3), (1, "B", 3, 5), (1, "A", 5, None)]


@routes([LOCAL[0], *ACROSS])
def test_a_key_that_is_gone_from_a_database_ends_when_that_is_seen(source):
    source.extract(silver={"history": {"valid_from": "updated_at"}}, reconcile={"deletes": True, "max_delete_ratio": 1})
    source.add((1, "A", at(9)))
    source.tick()
    source.change(f"DELETE FROM {source.table}")
    source.reconcile(repair=True)
    seen = source.clock
    source.tick()
    ended = (1, "A", at(9).replace(tzinfo=None), seen.replace(tzinfo=None))
    assert history(source) == [ended]

    source.add((1, "A", at(9)))
    source.reconcile(repair=True)
    seen_again = source.clock
    source.tick()
    assert history(source) == [ended, (1, "A", seen_again.replace(tzinfo=None), None)]


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"history": {"valid_from": "day"}}, "`valid_from` names 'day', which is not in `columns`"),
        ({"history": {"valid_from": "id"}}, "a part of the key"),
        ({"history": {"valid_from": "b"}}, "cannot be dated by b, which is boolean"),
        ({"history": {"valid_from": "n"}, "files": {"snapshot": True}}, "does not compare with the integer of n"),
    ],
)
def test_a_valid_from_that_cannot_work_is_refused_at_load(site, settings, message):
    site.declare(COLUMNS | {"b": "boolean"}, **settings)
    with pytest.raises(DeclarationError, match=message):
        site.run()


@pytest.mark.engines("duckdb")
def test_as_of_says_what_it_needs(kept):
    kept.load("id,v,n", "1,A,1")
    with pytest.raises(DeclarationError, match="'yesterday' is no integer, as n is"):
        kept.pipeline.read("silver/t", as_of="yesterday")
    with pytest.raises(DeclarationError, match="is for a Silver table that has `history`"):
        kept.pipeline.read("bronze/t", as_of=1)


def test_a_late_snapshot_after_an_edit_leaves_silver_and_history_agreeing(site):
    site.declare(files={"snapshot": True}, history=True)
    site.load("id,v", "1,NA", hour=5)
    site.silver["null_values"] = "NA"
    site.deliver("id,v", "1,old", hour=1)
    assert growth(site.run())[0] == 2
    assert (site.rows(), history(site)[-1]) == ([(1, None)], (1, None, hour(5), None))


@pytest.mark.engines("duckdb")
def test_a_history_that_missed_a_rebuild_starts_afresh(kept):
    kept.load("id,v,n", "1,A,1", "2,x,1")
    kept.silver.update(history=False, sql="SELECT * FROM bronze.t WHERE id = '1'")
    kept.run()
    kept.silver["history"] = True
    assert growth(kept.run())[0] == 1


def test_a_late_snapshot_does_not_make_two_earlier_ones_look_like_parts(site):
    site.declare(files={"snapshot": True})
    site.deliver("id,v", "1,a", hour=5)
    site.load("id,v", "1,a", hour=6)
    site.deliver("id,v", "1,a", hour=1)
    assert site.run().warnings == ()
