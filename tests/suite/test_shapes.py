"""Tables without a key, `replace_by` and truncates: each source, each stop and its remedy, and what is refused."""

import os
import shutil
from datetime import datetime

import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError, RunFailed
from tests.site import counts

DAYS = {"day": "text", "id": "bigint", "n": "integer"}
CHANGES = {"id": "bigint", "lsn": "integer"}
TRUNCATES = {"order_by": ["lsn"], "truncated_when": {"column": "op", "values": ["t"]}}


def write(site, name, *lines, time=1e9):
    path = site.landing / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    os.utime(path, (time, time))
    return path


def values(site):
    return "".join(value for (value,) in site.rows("v"))


# Without a key


@pytest.fixture
def log(site):
    site.declare({"v": "text"}, files={"captured_at": None}, key=[])
    return site


@pytest.mark.everywhere
def test_a_rewritten_file_replaces_its_records_wherever_it_has_moved(log):
    write(log, "a.csv", "v", "a", "a", "b")
    write(log, "other.csv", "v", "a", "x")
    assert counts(log.run()) == {"inserted": 5}
    write(log, "a.csv", "v", "b", "a", time=1e9 + 1)
    assert counts(log.run()) == {"inserted": 2, "deleted": 3}
    (log.landing / "a.csv").rename(log.landing / "b.csv")
    write(log, "a.csv", "v", "n", time=1e9 + 2)
    assert counts(log.run()) == {"inserted": 1}
    assert log.run(mode="rebuild").affected_rows == 0
    write(log, "b.csv", "v", time=1e9 + 3)
    assert counts(log.run()) == {"deleted": 2}
    assert values(log) == "anx"


def test_a_file_that_is_overwritten_with_other_records_is_held(log):
    write(log, "earlier.csv", "v", "x", "y", "z", time=1e9 - 86400)
    write(log, "today.csv", "v", "a", "b")
    log.run()
    write(log, "today.csv", "v", "c", "d", time=1e9 + 86400)
    log.fails(ConfirmationNeeded, "has none of that file's rows.*audit__ingest_timestamp.*replace_by")
    log.silver["columns"]["captured"] = {"type": "timestamp", "source_column": "audit__ingest_timestamp"}
    log.silver["replace_by"] = ["captured"]
    log.run()
    assert values(log) == "abcdxyz"


def test_a_file_that_is_cut_short_is_held_until_it_is_skipped(log):
    write(log, "a.csv", "v", "a", "b", "c")
    log.run()
    write(log, "a.csv", "v", "a", time=1e9 + 1)
    error = log.fails(ConfirmationNeeded, "past `max_delete_ratio`")
    log.silver["skip_snapshots"] = [str(error).split('"')[1]]
    assert log.run().affected_rows == 0
    write(log, "a.csv", "v", "c", "b", "d", time=1e9 + 2)
    log.run()
    assert values(log) == "bcd"


def test_a_copy_of_a_file_never_counts_twice(log):
    original = write(log, "monday.csv", "v", "a")
    log.run()
    shutil.copy(original, log.landing / "monday copy.csv")
    assert log.run().affected_rows == 0
    shutil.copy(original, log.landing / "unnamed.csv")
    with pytest.raises(RunFailed, match="count its records twice"):
        log.run()
    assert values(log) == "a"


def test_records_that_are_read_or_loaded_again_do_not_count_twice(log):
    write(log, "a.csv", "v", "a", "a")
    log.run()
    log.sql("DELETE FROM {bronze}")
    log.run(mode="backfill", since="2001-01-01")
    assert values(log) == "aa"
    log.sql("DROP TABLE {bronze}")
    log.fails(ConfirmationNeeded, "is gone")
    log.fails(ConfirmationNeeded, "Bronze no longer holds", confirm=True)
    log.run(confirm=True)
    assert values(log) == "aa"


def test_a_rewritten_file_closes_its_rejects(site):
    site.declare({"n": "integer"}, files={"captured_at": None}, key=[])
    write(site, "a.csv", "n", "1", "2", "x")
    assert site.run().open_rejects == 1
    write(site, "a.csv", "n", "1", "2", "3", time=1e9 + 1)
    assert site.run().open_rejects == 0


def test_a_table_can_lose_its_key_and_get_it_back(site):
    site.declare(changes=True, history=True)
    site.load("id,v", "1,a", "1,b")
    site.silver["key"] = []
    site.run()
    assert values(site) == "ab"
    site.silver["key"] = ["id"]
    site.run()
    assert values(site) == "b"


@pytest.mark.engines("duckdb", "postgres", "snowflake")  # where Bronze has that name
def test_sql_that_makes_several_rows_of_a_record_needs_a_key(log):
    log.silver["sql"] = "SELECT * FROM bronze.t UNION ALL SELECT * FROM bronze.t"
    write(log, "a.csv", "v", "a")
    with pytest.raises(RunFailed, match="tell them apart in `key`"):
        log.run()


@pytest.mark.parametrize(("replace_by", "expected"), [([], [1, 1, 1, 1, 2]), (["day"], [1, 1, 2])])
def test_the_calls_of_a_function(site, replace_by, expected):
    (site.folder / "calls.py").write_text(
        "def rows(state):\n"
        "    yield from [{'day': 'a', 'n': 1}] * 2\n"
        "    if not state:\n"
        "        yield {'day': 'b', 'n': 2}\n"
        "    state['called'] = True\n"
    )
    bronze = {"python": {"function": "calls:rows"}}
    site.declare({"day": "text", "n": "integer"}, bronze=bronze, key=[], replace_by=replace_by)
    site.run()
    site.run()
    assert site.rows("n") == [(n,) for n in expected]


def test_the_parts_of_a_call_never_replace_each_other_and_a_backfill_never_doubles_them(site):
    (site.folder / "pages.py").write_text(
        "from incremental_assets import Checkpoint\n"
        "def rows(state):\n"
        "    for page in range(state.get('page', 0), 2):\n"
        "        yield {'day': 'a', 'n': page}\n"
        "        state['page'] = page + 1\n"
        "        yield Checkpoint()\n"
    )
    site.declare({"day": "text", "n": "integer"}, bronze={"python": {"function": "pages:rows"}}, key=[])
    assert counts(site.run()) == {"inserted": 2}
    site.fails(ConfirmationNeeded, "each record twice", mode="backfill", since="2026-01-01")
    site.silver["replace_by"] = ["day"]
    site.run()
    assert site.rows("n") == [(0,), (1,)]
    with pytest.raises(RunFailed, match="under `replace_by` a call is committed whole"):
        site.run(mode="backfill", since="2026-01-01")


def test_an_external_table_keeps_equal_rows_however_late_they_come(site):
    table = site.create("events", v="text", n="text", landed="timestamp", other="text")
    external = {"table": table, "ingest_timestamp": "landed", "update_timestamp": "landed"}
    site.declare({"v": "text", "n": "integer"}, bronze={"external": external}, key=[], changes=True)
    early = datetime(2026, 1, 1, 9)
    late = datetime(2026, 1, 1, 9, 30)
    site.insert(table, ("b", "1", early), ("b", "1", early), ("c", "1", late), ("x", "bad", late))
    assert counts(site.run()) == {"inserted": 3, "rejected": 1}
    site.insert(table, ("b", "1", early), ("a", "1", early))
    result = site.run()
    assert (result.inserted_rows, result.affected_rows, result.open_rejects) == (2, 2, 1)
    for mode in ("replay_rejects", "rebuild"):
        assert site.run(mode=mode).affected_rows == 0
    site.silver["columns"]["other"] = "text"
    site.run()
    assert values(site) == "abbbc"


# replace_by


@pytest.fixture
def reports(site):
    site.declare(DAYS, key=["day", "id"], replace_by=["day"])
    return site


def test_a_correction_replaces_its_day_and_closes_its_rejects(reports):
    reports.load("day,id,n", "a,1,1", "a,2,bad", "a,3,1", "b,1,bad", "b,2,1", hour=10)
    assert reports.load("day,id,n", "a,1,1", "a,4,1", hour=12) == {"unchanged": 1, "inserted": 1, "deleted": 1}
    assert reports.load("day,id,n", "a,5,1", "c,1,1", hour=11) == {"stale": 1, "inserted": 1}
    assert reports.rows("day", "id") == [("a", 1), ("a", 4), ("b", 2), ("c", 1)]
    assert reports.run().open_rejects == 1


@pytest.mark.parametrize("ending", ["-corrected", " (1)", ".v2", "_v2"])
def test_a_correction_wins_over_its_original_in_one_run(reports, ending):
    original = reports.deliver("day,id,n", "a,1,1", "a,2,1")
    original.with_stem(original.stem + ending).write_text("day,id,n\na,1,2\na,3,2\n")
    reports.run()
    assert reports.rows("id") == [(1,), (3,)]


@pytest.mark.parametrize("alone", [True, False])
def test_a_delivery_that_shrinks_the_table_too_much_is_held(reports, alone):
    reports.deliver("day,id,n", *(f"a,{key},1" for key in range(9)), "b,1,1")
    if alone:
        reports.run()
    short = reports.deliver("day,id,n", "a,1,1")
    assert reports.confirmed(f"{short.name}.* 8 of the 10 rows").row_count == 2


def test_the_parts_of_a_day_are_held_until_they_are_declared_so(site):
    site.declare(DAYS, files={"captured_at": None}, key=[], replace_by=["day"])
    write(site, "1/part-0.csv", "day,id,n", "a,1,1")
    write(site, "1/part-1.csv", "day,id,n", "a,2,1")
    site.fails(ConfirmationNeeded, "shares no row with 1/part-0.csv.*`snapshot: folder`")
    site.config["bronze"]["t"]["files"].update(snapshot="folder", settle=0)
    write(site, "2/part-0.csv", "day,id,n", "b,3,1", time=1e9 + 3600)
    site.run()
    assert site.rows("id") == [(1,), (2,), (3,)]


def test_another_shops_file_of_the_same_date_is_held_until_replace_by_tells_them_apart(reports):
    reports.load("day,id,n", "a,1,1", hour=10)
    reports.deliver("day,id,n", "a,2,1", hour=10)
    reports.fails(ConfirmationNeeded, "shares no key .* tells them apart to `replace_by`")
    reports.silver["replace_by"] = ["day", "id"]
    assert reports.run().row_count == 2


def test_times_that_contradict_the_names_matter_only_where_files_share_a_value(site):
    site.declare(DAYS, files={"captured_at": None}, key=[], replace_by=["day"])
    write(site, "report_1.csv", "day,id,n", "a,1,1", time=1e9)
    write(site, "report_2.csv", "day,id,n", "b,1,1", time=1e9 - 3600)
    assert counts(site.run()) == {"inserted": 2}
    write(site, "report_3.csv", "day,id,n", "a,2,1", time=1e9 - 7200)
    site.fails(ConfirmationNeeded, "report_1.csv and report_3.csv.*which replaces the other")


def test_a_row_without_a_value_to_replace_by_is_rejected(site):
    site.declare(DAYS, replace_by=["day"])
    site.deliver("day,id,n", "a,1,1", ",2,1")
    assert site.run().reject_reasons == {"day: it is empty, and `replace_by` needs it": 1}


def test_a_purge_takes_the_replaced_days_of_a_rolling_report(reports):
    reports.load("day,id,n", "a,1,1", "b,1,1", "b,2,1")
    reports.load("day,id,n", "b,1,2", "c,1,1")
    reports.config["bronze"]["t"]["retention"] = 0
    assert reports.pipeline.purge()["bronze/t"].purged_rows == 2
    assert reports.load("day,id,n", "a,2,1", "b,3,1", hour=8) == {"stale": 2}
    reports.sql("DROP TABLE {silver}")
    reports.run()
    assert reports.rows() == [("a", 1, 1), ("b", 1, 2), ("c", 1, 1)]


# truncated_when


@pytest.fixture
def changes(site):
    site.declare(CHANGES, **TRUNCATES)
    site.load("op,id,lsn", "c,1,1", "c,2,2", "c,bad,3")
    return site


def test_a_truncate_waits_for_confirm_and_then_keeps_late_rows_out(changes):
    file = changes.deliver("op,id,lsn", "t,,5", "c,3,6")
    result = changes.confirmed(f"A truncate in {file.name} would delete 2 of the 2 rows")
    assert (counts(result), result.open_rejects) == ({"unchanged": 1, "inserted": 1, "deleted": 2}, 0)
    assert changes.load("op,id,lsn", "c,4,4", "u,3,4") == {"stale": 2}
    changes.sql("DROP TABLE {silver}", "__truncates")
    changes.load("op,id,lsn", "c,5,4")
    assert changes.rows() == [(3, 6)]


def test_a_truncate_that_has_no_place_in_the_order_is_held(changes):
    changes.deliver("op,id,lsn", "t,,")
    assert changes.confirmed("has no value for lsn").row_count == 2


def test_a_truncate_outlasts_its_row_in_bronze(changes):
    changes.silver["max_delete_ratio"] = 1
    changes.load("op,id,lsn", "t,,5")
    changes.sql("DELETE FROM {bronze} WHERE op = 't'")
    assert changes.run(mode="rebuild").row_count == 0


def test_a_truncate_in_an_external_table(site):
    table = site.create("events", op="text", id="bigint", lsn="integer", landed="timestamp")
    external = {"table": table, "ingest_timestamp": "landed", "update_timestamp": "landed"}
    site.declare(CHANGES, bronze={"external": external}, history=True, max_delete_ratio=1, **TRUNCATES)
    landed = datetime(2026, 1, 1, 9)
    for row in [("c", 1, 1), ("t", None, 3), ("c", 2, 2), ("c", 1, 4)]:
        site.insert(table, (*row, landed))
        site.run()
    assert site.rows() == [(1, 4)]
    versions = site.rows("id", "audit__valid_from", "audit__valid_to", table="silver/t__history")
    assert versions == [(1, 1, 3), (1, 4, None), (2, 2, 3)]


# What cannot work is refused when the pipeline loads

DATABASE = {"database": {"table": "shop.orders", "key": "id"}}
EXTERNAL = {"external": {"table": "landed.orders"}}


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key": [], "bronze": DATABASE}, "give both a `key`"),
        ({"bronze": {"database": {"table": "shop.orders", "key": []}}, "key": ["id"]}, "give both a `key`"),
        ({"key": [], "order_by": "n"}, "`order_by` needs a key"),
        ({"key": [], "deleted_when": {"column": "op"}}, "`deleted_when` needs a key"),
        ({"key": [], "source": ["t", "u"]}, "take one source"),
        ({"replace_by": "day", "order_by": "n"}, "the newest delivery decides"),
        ({"replace_by": "week"}, "not in `columns`"),
        ({"replace_by": "day", "ignore_changes": "day"}, "keep it in one"),
        ({"replace_by": "day", "bronze": EXTERNAL}, "goes by files or a function's calls"),
        ({"truncated_when": TRUNCATES["truncated_when"], "files": {"snapshot": True}}, "no truncates"),
    ],
)
def test_what_cannot_work_is_refused(site, settings, message):
    site.declare(DAYS, **settings)
    with pytest.raises(DeclarationError, match=message):
        site.run()


def test_a_field_that_a_corrected_day_has_renamed_is_not_erased(site):
    site.declare({"day": "text", "id": "bigint", "n": "integer"}, key=["day", "id"], replace_by=["day"])
    site.deliver('{"day": "a", "id": 1, "n": 5}', suffix=".jsonl")
    site.run()
    site.deliver('{"day": "a", "id": 1, "count": 6}', suffix=".jsonl")
    site.fails(DeclarationError, "when_absent")
    site.silver["columns"]["n"] = {"type": "integer", "source_column": ["n", "count"]}
    site.run()
    assert site.rows() == [("a", 1, 6)]
