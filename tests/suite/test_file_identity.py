"""Which file is which: moves, growth, folder snapshots, and reading again after an edit."""

import gzip
import json
import os
import shutil
import sys
import time
from datetime import UTC, date, datetime, timedelta

import pyarrow.csv
import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError, IncrementalError
from incremental_assets.sensing.tick import sense
from incremental_assets.sources.files import discovery
from tests.site import counts

ALL_TIME = {"mode": "backfill", "since": "1970-01-01"}
SHEET = pytest.mark.engines("duckdb")  # for what is decided before any row reaches the warehouse


def day(number, hour=0):
    return datetime(2026, 1, number, hour, tzinfo=UTC).timestamp()


def put(site, name, content, modified=None, mode="wb"):
    path = site.landing / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    if modified:
        os.utime(path, (modified, modified))
    return path


def append(site, name, content, modified=None):
    return put(site, name, content, modified, "ab")


def move(site, name, to):
    (site.landing / to).parent.mkdir(parents=True, exist_ok=True)
    (site.landing / name).rename(site.landing / to)


def loaded(site, **options):
    """Run, and give the rows that Bronze took. No table may warn."""
    merged = site.run(**options)
    assert (site.loaded.warnings, merged.warnings) == ((), ())
    return site.loaded.loaded_rows


def warning(site, **options):
    merged = site.run(**options)
    return " ".join([*site.loaded.warnings, *merged.warnings])


def wanted(site):
    """The tables that the sensor asks a run for."""
    return list(map(str, sense(site.pipeline, None).wanted))


def edit_manifest(site, statement):
    with site.session() as session:
        session.db.execute(statement.format(manifest=session.store.loaded_files))


class Waits:
    """Stands in for a run's `time`. It notes each wait, and lets a writer go on `meanwhile`."""

    def __init__(self):
        self.seconds = []
        self.meanwhile = lambda: None
        self.time = time.time

    def sleep(self, seconds):
        self.seconds.append(seconds)
        self.meanwhile()


@pytest.fixture
def waits(monkeypatch):
    waits = Waits()
    monkeypatch.setattr(discovery, "time", waits)
    return waits


@pytest.fixture
def files(site):
    """The settings of a folder whose files are captured at their modification time."""
    site.declare(files={"captured_at": None})
    return site.config["bronze"]["t"]["files"]


# Moves


def test_a_moved_file_loads_nothing(site, files):
    files["captured_at"] = "%Y%m%d_*"
    put(site, "20260101_1.csv", "id,v\n1,old\n")
    put(site, "20260101_2.csv", "id,v\n1,new\n")
    site.run()
    for name, to in [("20260101_1.csv", "archive/20260101_1.csv"), ("archive/20260101_1.csv", "20260101_3.csv")]:
        move(site, name, to)
        assert (loaded(site, dry_run=True), loaded(site), loaded(site)) == (0, 0, 0)
    assert site.rows() == [(1, "new")]


@SHEET
def test_files_may_be_touched_and_then_trade_places(site, files):
    put(site, "a.csv", "id,v\n1,old\n", day(1))
    put(site, "b.csv", "id,v\n1,new\n", day(2))
    site.run()
    os.utime(site.landing / "a.csv", (day(3), day(3)))
    site.run()
    for _ in range(2):
        move(site, "a.csv", "x")
        move(site, "b.csv", "a.csv")
        move(site, "x", "b.csv")
        assert loaded(site) == 0
    assert site.rows() == [(1, "new")]


@SHEET
def test_a_path_that_a_file_has_left_takes_any_content_again(site, files):
    for number, value in enumerate("aba", 1):
        put(site, "current.csv", f"id,v\n1,{value}\n", day(number))
        assert loaded(site) == 1
        if value == "b":
            move(site, "current.csv", "archive/b.csv")
    assert site.rows() == [(1, "a")]


@SHEET
@pytest.mark.parametrize(("to", "modified"), [("region=eu/b.csv", day(2)), ("region=us/a.csv", day(1))])
def test_the_same_content_later_or_in_another_partition_is_a_new_delivery(site, files, to, modified):
    put(site, "region=eu/a.csv", "id,v\n1,a\n", day(1))
    site.run()
    (site.landing / "region=eu/a.csv").unlink()
    put(site, to, "id,v\n1,a\n", modified)
    assert loaded(site) == 1


@SHEET
def test_files_with_one_time_go_by_their_numbers(site, files):
    for number in (9, 10, 11, 100):
        put(site, f"orders_{number}.csv", f"id,v\n1,{number}\n{number},a\n", day(1))
    site.run()
    assert site.rows()[0] == (1, "100")
    assert len(set(site.rows("audit__update_timestamp", table="bronze/t"))) == 3
    files["quote"] = "'"
    assert (loaded(site), site.rows()[0], site.run(mode="rebuild").affected_rows) == (8, (1, "100"), 0)


# Copies


def copy(site, name, to, how=shutil.copyfile):
    (site.landing / to).parent.mkdir(parents=True, exist_ok=True)
    how(site.landing / name, site.landing / to)


@SHEET
@pytest.mark.parametrize("snapshot", [False, True])
@pytest.mark.parametrize("at_once", [False, True], ids=["after a run", "before the first"])
def test_a_copy_loads_nothing(site, files, snapshot, at_once):
    files["snapshot"] = snapshot
    put(site, "a.csv", "id,v\n1,old\n", day(1))
    put(site, "b.csv", "id,v\n1,new\n", day(2))
    if not at_once:
        site.run()
    for to in ("backup/a.csv", "done/a.csv", "a - Copy.csv"):
        copy(site, "a.csv", to)
    copy(site, "a.csv", "z.csv", shutil.copy2)
    assert (loaded(site), loaded(site), wanted(site)) == (2 if at_once else 0, 0, [])
    assert (site.rows(), site.run(mode="rebuild").affected_rows) == ([(1, "new")], 0)


@SHEET
def test_a_copy_with_its_time_undoes_no_file_of_that_time(site, files):
    put(site, "1.csv", "id,v\n1,old\n", day(1))
    put(site, "2.csv", "id,v\n1,new\n", day(1))
    site.run()
    copy(site, "1.csv", "1_again.csv", shutil.copy2)
    assert (loaded(site), site.rows()) == (0, [(1, "new")])


@SHEET
def test_a_backup_that_is_kept_up_to_date_loads_nothing(site, files):
    for number in (1, 3):
        put(site, "a.csv", f"id,v\n1,a{number}\n", day(number))
        put(site, "b.csv", f"id,v\n1,b{number}\n", day(number + 1))
        site.run()
        copy(site, "a.csv", "backup/a.csv")
        assert (loaded(site), site.rows()) == (0, [(1, f"b{number}")])


@SHEET
def test_a_copy_stands_in_for_an_original_that_is_gone(site, files):
    path = put(site, "a.csv", "id,v\n1,'a'\n", day(1))
    copy(site, "a.csv", "backup/a.csv")
    site.run()
    path.unlink()
    files["quote"] = "'"
    assert (loaded(site), site.rows()) == (1, [(1, "a")])


@SHEET
def test_a_file_that_may_be_a_copy_is_refused_where_that_matters(site, files):
    put(site, "a.csv", "id,v\n1,old\n", day(1))
    put(site, "b.csv", "id,v\n1,new\n", day(2))
    site.run()
    copy(site, "a.csv", "c.csv")
    site.fails(IncrementalError, "c.csv: it has the same bytes as a.csv.*b.csv.*`exclude`.*`captured_at`")
    files["exclude"] = "c.csv"
    assert (loaded(site), site.rows()) == (0, [(1, "new")])


@SHEET
def test_a_copied_snapshot_folder_loads_nothing_but_an_equal_part_of_another_does(site, files):
    files["snapshot"] = "folder"
    parts(site, "first", 1, 2, modified=day(1))
    parts(site, "second", 1, 2, modified=day(2), value="b")
    site.run()
    shutil.copytree(site.landing / "first", site.landing / "backup/first")
    assert (loaded(site), site.rows()) == (0, [(1, "b"), (2, "b")])
    parts(site, "third", 1, modified=day(3))
    parts(site, "third", 2, modified=day(3), value="c")
    assert (loaded(site), site.rows()) == (2, [(1, "a"), (2, "c")])


@SHEET
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("orders_%Y-%m-%d.csv", {}),
        ("%Y/%b/%d/orders.csv", {"snapshot": True}),
        ("orders_%Y%m%d.csv", {"captured_at": "orders_%Y%m%d.csv", "snapshot": True}),
    ],
)
@pytest.mark.exhaustive
def test_a_year_of_daily_files_with_equal_ones_loads_without_a_word_or_a_wait(site, files, waits, name, settings):
    files |= settings
    total = 0
    for number in range(365):
        today = date(2025, 1, 1) + timedelta(days=number)
        content = "id,v\n1,a\n2,a\n3," + "xyz"[number % 3] * (3 - number % 3) + "\n"
        put(site, today.strftime(name), content, time.time() - (364 - number) / 100)
        if number % 90 == 0 or number > 361:
            total += loaded(site)
            assert site.rows()[-1] == (3, content.split(",")[-1].strip())
    assert (total, waits.seconds) == (3 * 365, [])


def test_a_moved_snapshot_stays_skipped(site, files):
    files["snapshot"] = True
    site.silver["skip_snapshots"] = ["2.csv"]
    put(site, "1.csv", "id,v\n1,a\n2,b\n", day(1))
    put(site, "2.csv", "id,v\n", day(2))
    site.run()
    move(site, "2.csv", "archive/2.csv")
    site.run(mode="rebuild")
    assert len(site.rows()) == 2


# Growth


def test_only_what_was_appended_loads(site, files):
    put(site, "web.csv", "id,v\n1,placed\n", day(1))
    put(site, "depot.csv", "id,v\n1,shipped\n", day(2))
    site.run()
    append(site, "web.csv", "2,placed\n3,too,long\n", day(3))
    assert (loaded(site, dry_run=True), loaded(site)) == (1, 1)
    assert site.rows() == [(1, "shipped"), (2, "placed")]
    assert site.rows("audit__line", table="bronze/t__rejects") == [(4,)]
    assert site.rows("id", "audit__row_number", table="bronze/t") == [("1", 1), ("1", 1), ("2", 2)]
    assert site.run(mode="rebuild").affected_rows == 0


def utf_16(text):
    return text.encode("utf-16-le")


GROWTH = {
    "csv": ("a.csv", ["id,v\n1,é\n", "2,b\n", '3,"c\nc"\n']),
    "crlf, parted": ("a.csv", ["id,v\r\n1,é\r", "\n2,b\r\n", '3,"c\nc"\r\n']),
    "line end first": ("a.csv", ["id,v\n1,é", "\n2,b", '\n3,"c\nc"']),
    "title": ("a.csv", ["Orders\n\nid,v\n1,é\n", "2,b\n", '3,"c\nc"\n']),
    "cut in a quoted field": ("a.csv", ["id,v\n1,é\n", '2,b\n3,"c\n', 'c"\n']),
    "utf-16": ("a.csv", ["id,v\n1,é\n".encode("utf-16"), utf_16("2,b\n"), utf_16('3,"c\nc"\n')]),
    "utf-16, big-endian": ("a.csv", [part.encode("utf-16-be") for part in ("\ufeffid,v\n1,é\n", '2,b\n3,"c\nc"\n')]),
    "cp1252": ("a.csv", ["id,v\n1,é\n".encode("cp1252"), "2,b\n", '3,"c\nc"\n']),
    "gzip": ("a.csv.gz", [gzip.compress(part.encode()) for part in ("id,v\n1,é\n", "2,b\n", '3,"c\nc"\n')]),
    "jsonl, cut": ("a.jsonl", ['{"id":1,"v":"é"}\n{"id":2,', '"v":"b"}\n', '{"id":3,"v":"c\\nc"}\n']),
}


@SHEET
@pytest.mark.parametrize("growing", [False, True])
@pytest.mark.parametrize("form", GROWTH)
def test_each_record_of_a_file_that_grows_loads_once(site, files, waits, form, growing):
    name, parts = GROWTH[form]
    files["growing"] = growing
    if form.startswith(("utf-16", "cp1252")):
        files["encoding"] = form.partition(",")[0]
    for part in [*parts, *(["\n"] if form == "line end first" else [])]:
        append(site, name, part)
        site.run()
    assert site.rows(table="bronze/t") == [("1", "é"), ("2", "b"), ("3", "c\nc")]


@SHEET
def test_appending_parses_and_stores_only_what_was_appended(site, files, monkeypatch):
    parsed_rows = []
    read_csv = pyarrow.csv.read_csv

    def counting(*arguments, **options):
        table = read_csv(*arguments, **options)
        parsed_rows.append(table.num_rows)
        return table

    monkeypatch.setattr(pyarrow.csv, "read_csv", counting)
    append(site, "log.csv", "id,v\n")
    for batch in range(10):
        append(site, "log.csv", "".join(f"{1000 + 100 * batch + n},a\n" for n in range(100)))
        site.run(select="bronze/t")
    assert (site.loaded.row_count, parsed_rows) == (1000, [100] * 10)


@SHEET
def test_appended_json_need_not_have_every_key(site, files):
    append(site, "a.jsonl", '{"id": 1, "v": "a"}\n')
    site.run()
    for line in ('{"id": 2}\n', "not json\n"):
        append(site, "a.jsonl", line)
        site.run()
    assert site.rows() == [(1, "a"), (2, None)]
    assert site.rows("audit__line", table="bronze/t__rejects") == [(3,)]


def test_a_line_that_is_still_being_written_waits(site, files):
    files["growing"] = True
    append(site, "a.csv", "v,id\na,1\nb,5")
    assert loaded(site) == 1
    assert "without a line end" in warning(site)
    append(site, "a.csv", "67\nc,8\xe9".encode("latin-1")[:-1] + "é".encode()[:1])
    assert loaded(site) == 1
    assert site.rows() == [(1, "a"), (567, "b")]


@SHEET
def test_a_line_that_waited_loads_once_growing_is_off(site, files, waits):
    files["growing"] = True
    append(site, "a.csv", "id,v\n1,a\n2,b")
    site.run()
    files["growing"] = False
    assert (loaded(site), loaded(site), len(site.rows())) == (1, 0, 2)


def test_a_line_that_was_loaded_cut_short_is_withdrawn_when_its_rest_comes(site, files):
    append(site, "a.csv", "v,id\na,1\na,2\nb,5")
    site.run()
    append(site, "a.csv", "67\nc")
    site.run()
    assert (site.rows("id"), site.loaded.open_rejects) == ([(1,), (2,), (567,)], 1)
    append(site, "a.csv", ",8\n")
    assert (loaded(site), site.loaded.open_rejects, loaded(site)) == (1, 0, 0)
    assert (site.rows("id"), site.run(mode="rebuild").affected_rows) == ([(1,), (2,), (8,), (567,)], 0)


@SHEET
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who has a file open")
@pytest.mark.parametrize("snapshot", [False, True])
def test_a_file_that_is_open_for_writing_gives_only_what_is_finished(site, files, waits, snapshot):
    files["snapshot"] = snapshot
    before = put(site, "1.csv", "v,id\na,1\nb,567\n", day(1))
    with before.open():
        assert loaded(site) == 2
    with (site.landing / "2.csv").open("w") as file:
        print("v,id\nc,1\nc,5", end="", file=file, flush=True)
        assert ("still open for writing" in warning(site)) == snapshot
        assert site.rows() == [(1, "a" if snapshot else "c"), (567, "b")]
        file.write("67\n")
    assert (loaded(site), site.rows(), waits.seconds) == (2 if snapshot else 1, [(1, "c"), (567, "c")], [])


@SHEET
def test_a_new_file_that_ends_unlike_the_last_is_given_time_to_go_on(site, files, waits):
    put(site, "1.csv", "v,id\na,1\n", day(1))
    put(site, "2.csv", "v,id\nb,5")
    waits.meanwhile = lambda: append(site, "2.csv", "67\n")
    files["settle"] = "1m"
    assert ("2.csv changed while it was read" in warning(site), site.rows("id")) == (True, [(1,)])
    assert (loaded(site), site.rows("id"), waits.seconds) == (1, [(1,), (567,)], [discovery.PATIENCE])


@SHEET
def test_a_writer_that_never_ends_its_last_line_is_not_waited_for(site, files, waits):
    files["snapshot"] = True
    put(site, "1.csv", "id,v\n1,a\n2,a\n3,a")
    site.run()
    put(site, "2.csv", "id,v\n1,a\n2,a")
    assert (loaded(site), len(site.rows()), waits.seconds) == (2, 2, [])


@SHEET
def test_a_snapshot_that_ends_within_a_line_and_has_shrunk_is_refused(site, files):
    files["snapshot"] = True
    put(site, "1.csv", "id,v\n1,a\n2,long\n3,c\n", day(1))
    site.run()
    put(site, "2.csv", "id,v\n1,a\n2,lo", day(2))
    site.fails(IncrementalError, "2.csv: it seems to be cut short")
    assert site.rows() == [(1, "a"), (2, "long"), (3, "c")]
    append(site, "2.csv", "ng\n")
    assert (loaded(site), site.rows()) == (2, [(1, "a"), (2, "long")])


@SHEET
def test_a_whole_snapshot_takes_the_place_of_its_start_in_history(site, files):
    site.declare(files={"captured_at": None, "snapshot": True}, history=True)
    put(site, "1.csv", "id,v\n1,a\n2,long\n3,c", day(1))
    put(site, "2.csv", "id,v\n1,a\n2,lo", day(2))
    site.run()
    append(site, "2.csv", "ng\n3,c", day(2, 1))
    assert loaded(site) == 3
    assert site.rows("id", "v", table="silver/t__history") == site.rows() == [(1, "a"), (2, "long"), (3, "c")]


@SHEET
def test_a_file_that_was_appended_to_and_renamed_loads_only_its_new_lines(site, files):
    put(site, "a.csv", "id,v\n1,old\n", day(1))
    put(site, "b.csv", "id,v\n1,new\n", day(2))
    site.run()
    append(site, "a.csv", "2,b\n")
    move(site, "a.csv", "c.csv")
    assert (loaded(site), loaded(site), site.rows()) == (1, 0, [(1, "new"), (2, "b")])


@SHEET
def test_a_log_may_be_rotated_with_lines_that_are_not_loaded_yet(site, files):
    files["growing"] = True
    append(site, "log.csv", "id,v\n1,a\n")
    site.run()
    append(site, "log.csv", "2,b\n")
    move(site, "log.csv", "log.1.csv")
    append(site, "log.csv", "id,v\n3,c\n")
    assert (loaded(site), loaded(site), len(site.rows(table="bronze/t"))) == (2, 0, 3)


@SHEET
def test_a_snapshot_that_grew_loads_whole(site, files):
    files["snapshot"] = True
    append(site, "a.csv", "id,v\n1,a\n")
    site.run()
    append(site, "a.csv", "2,b\n")
    assert (loaded(site), len(site.rows())) == (2, 2)
    files["growing"] = True
    with pytest.raises(DeclarationError, match="remove `growing`"):
        site.run()


# Snapshots of several files


def parts(site, folder, *keys, modified, value="a"):
    for key in keys:
        put(site, f"{folder}/part-{key}.csv", f"id,v\n{key},{value}\n", modified + key)


def test_a_folder_is_one_snapshot_and_a_late_part_joins_it(site, files):
    files["snapshot"] = "folder"
    parts(site, "monday", 1, 2, 3, 4, modified=day(5))
    assert counts(site.run()) == {"inserted": 4}
    parts(site, "tuesday", 1, 2, 3, modified=day(6), value="b")
    assert counts(site.run(dry_run=True)) == counts(site.run()) == {"updated": 3, "deleted": 1}
    parts(site, "tuesday", 4, modified=day(7), value="b")
    parts(site, "monday", 5, modified=day(8))  # later than Tuesday's, but a part of Monday's
    assert loaded(site) == 2
    assert site.rows() == [(n, "b") for n in (1, 2, 3, 4)]
    assert site.run(mode="rebuild").affected_rows == 0


@SHEET
def test_a_folder_waits_for_its_marker_or_else_to_settle(site, files):
    files |= {"snapshot": "folder", "settle": "1h"}
    put(site, "monday/1.csv", "id,v\n1,a\n")
    assert "monday is not loaded until its files have stood still" in warning(site)
    put(site, "monday/_SUCCESS", "")
    assert loaded(site) == 1
    shutil.rmtree(site.landing / "monday")
    parts(site, "tuesday", 1, 2, modified=day(1))
    assert ("`_SUCCESS`" in warning(site), site.loaded.loaded_rows) == (True, 0)


@SHEET
def test_a_run_waits_a_moment_for_a_folder_to_settle(site, files):
    files |= {"snapshot": "folder", "settle": "300ms"}
    put(site, "monday/1.csv", "id,v\n1,a\n")
    assert loaded(site) == 1


@SHEET
def test_a_refused_part_holds_its_whole_snapshot(site, files):
    files["snapshot"] = "folder"
    parts(site, "monday", 1, 2, modified=day(5))
    site.run()
    parts(site, "tuesday", 1, modified=day(6))
    put(site, "tuesday/part-2.csv", "wrong\n2\n", day(6))
    site.fails(IncrementalError, "part-2.csv: it lacks")
    assert len(site.rows(table="bronze/t")) == len(site.rows()) == 2


@SHEET
@pytest.mark.parametrize("other", ["south.xlsx", "south.zip"])
def test_a_part_that_is_not_read_holds_its_whole_snapshot(site, files, other):
    files["snapshot"] = "folder"
    parts(site, "first", 1, 2, 3, modified=day(1))
    site.run()
    parts(site, "second", 1, 2, modified=day(2))
    put(site, f"second/{other}", "", day(2))
    site.fails(IncrementalError, f"also holds second/{other}.*`exclude`")
    assert len(site.rows()) == 3
    files["exclude"] = f"*/{other}"
    assert (loaded(site), len(site.rows())) == (2, 2)


@SHEET
def test_a_folder_that_is_written_anew_is_a_new_snapshot(site, files):
    files["snapshot"] = "folder"
    parts(site, "export", 1, 2, 3, modified=day(5))
    site.run()
    (site.landing / "export/part-3.csv").unlink()
    parts(site, "export", 2, modified=day(6), value="b")
    assert counts(site.run()) == {"unchanged": 1, "updated": 1, "deleted": 1}


@SHEET
def test_parts_that_may_replace_removed_ones_are_refused_until_the_folder_is_marked_whole(site, files):
    files |= {"snapshot": "folder", "captured_at": "%Y%m%d/*"}
    parts(site, "20260105", 1, 2, 3, modified=day(5))
    site.run()
    (site.landing / "20260105/part-3.csv").unlink()
    parts(site, "20260105", 4, modified=day(6))
    site.fails(IncrementalError, "late part or a replacement.*`_SUCCESS`")
    put(site, "20260105/_SUCCESS", "")
    assert (loaded(site), site.rows("id")) == (3, [(1,), (2,), (4,)])


@SHEET
@pytest.mark.parametrize("spacing", [0, 1], ids=["one capture time", "no shared key"])
def test_parts_that_are_taken_for_snapshots_stop_the_merge_until_that_is_mended(site, files, spacing):
    files["snapshot"] = True
    for key in (1, 2, 3):
        put(site, f"monday/{key}.csv", f"id,v\n{key},a\n", day(5) + key * spacing)
    for _ in range(2):
        site.fails(ConfirmationNeeded, "`snapshot: folder`")
    files["snapshot"] = "folder"
    assert (loaded(site), len(site.rows())) == (0, 3)


def test_a_key_that_a_snapshot_spells_oddly_is_not_deleted(site, files):
    files["snapshot"] = True
    put(site, "1.csv", "id,v\n1,a\n2,b\n1000,c\nTotal,3\n", day(1))
    assert warning(site) == ""
    put(site, "2.csv", 'id,v\n1,a\n2,b\n"1,000",c\nTotal,3\n', day(2))
    site.fails(ConfirmationNeeded, "rejected for their key")
    assert site.rows("id") == [(1,), (2,), (1000,)]
    site.silver["decimal_separator"] = "."
    site.run()
    assert site.rows("id") == [(1,), (2,), (1000,)]


# Reading again


def test_the_next_run_reads_a_file_again_in_the_right_encoding(site, files):
    site.declare({"id": "text", "v": "text"}, files={"captured_at": None, "encoding": "cp1252"}, changes=True)
    put(site, "a.csv", "id,v\nKočka,1\nPes,Kočka\nMysz,2\n".encode("cp1250"), day(1))
    put(site, "b.csv", "id,v\nMysz,3\n", day(2))
    site.run()
    site.config["bronze"]["t"]["files"]["encoding"] = "cp1250"
    assert wanted(site) == ["bronze/t", "silver/t"]
    foretold = counts(site.run(dry_run=True))
    assert (counts(site.run()), site.loaded.loaded_rows, wanted(site)) == (foretold, 3, [])
    assert site.rows() == [("Kočka", "1"), ("Mysz", "3"), ("Pes", "Kočka")]
    assert (loaded(site, **ALL_TIME), site.run(mode="rebuild").affected_rows) == (0, 0)


def test_rows_of_an_old_reading_that_bronze_has_lost_do_not_stay(site, files):
    site.declare({"id": "text", "v": "text"}, files={"captured_at": None, "encoding": "cp1252"})
    put(site, "a.csv", "id,v\nKočka,1\nPes,2\n".encode("cp1250"), day(1))
    site.run()
    site.sql("DELETE FROM {bronze}")
    site.config["bronze"]["t"]["files"]["encoding"] = "cp1250"
    site.run()
    assert site.rows() == [("Kočka", "1"), ("Pes", "2")]


def test_a_new_capture_time_outranks_a_later_old_one(site, files):
    put(site, "20260105.csv", "id,v\n1,monday\n", day(6, 10))
    site.run()
    files["captured_at"] = "%Y%m%d.csv"
    put(site, "20260106.csv", "id,v\n1,tuesday\n", day(6, 11))
    assert loaded(site) == 2
    assert (site.rows(), site.run(mode="rebuild").affected_rows) == ([(1, "tuesday")], 0)


@pytest.mark.parametrize("spacing", [0, 1], ids=["one capture time", "three"])
def test_reading_again_keeps_the_order_of_what_was_appended(site, files, spacing):
    files["encoding"] = "cp1252"
    for number, (name, text) in enumerate(
        [
            ("web.csv", "id,v\n1,placed\n2,é\n"),
            ("depot.jsonl", '{"id":1,"v":"shipped"}\n{"id":3,"v":"?"}\n'),
            ("web.csv", "3,é\n"),
        ]
    ):
        append(site, name, text.encode("cp1252"), day(1) + number * spacing)
        site.run()
    move(site, "web.csv", "archive/web.csv")
    files["encoding"] = "cp1251"
    site.run()
    assert site.rows() == [(1, "shipped"), (2, "й"), (3, "й")]
    append(site, "archive/web.csv", "4,d\n")
    assert loaded(site) == 1


@SHEET
def test_declaring_what_was_detected_is_no_edit(site, files):
    put(site, "a.csv", "id;v\n1;Müller\n")
    site.run()
    files |= {"encoding": "utf-8", "delimiter": ";", "skip_rows": 0, "format": "csv", "binary_as": "text"}
    assert loaded(site) == 0


@SHEET
def test_a_file_that_does_not_decode_stays_pending_until_its_encoding_is_set(site, files):
    put(site, "a.csv", "id,v\n1,plain\n", day(1))
    put(site, "b.csv", "id,v\n2,Müller\n".encode("cp1252"), day(2))
    site.fails(IncrementalError, "b.csv: line 2 is not valid utf-8. Set `encoding`")
    assert site.rows() == [(1, "plain")]
    files["encoding"] = "cp1252"
    assert loaded(site) == 1
    assert site.rows() == [(1, "plain"), (2, "Müller")]


@SHEET
def test_an_edit_stops_for_files_that_are_gone_and_its_confirmation_keeps_their_rows(site, files):
    path = put(site, "a.csv", "id,v\n1,'a'\n", day(1))
    put(site, "b.csv", "id,v\n2,'b'\n", day(2))
    site.run()
    path.unlink()
    files["quote"] = "'"
    site.fails(ConfirmationNeeded, "`quote` changed", dry_run=True)
    site.confirmed("`quote` changed.*no longer in the folder: a.csv")
    assert (site.rows(), loaded(site), wanted(site)) == ([(1, "'a'"), (2, "b")], 0, [])


@SHEET
@pytest.mark.parametrize(("before", "after"), [("cp1252", "utf-8"), ("utf-8", "cp1252")])
def test_a_folder_may_change_its_encoding(site, files, before, after):
    files["encoding"] = before
    put(site, "a.csv", "id,v\n1,'é'\n".encode(before), day(1))
    site.run()
    files["encoding"] = after
    put(site, "b.csv", "id,v\n2,'é'\n".encode(after), day(2))
    if before == "cp1252":
        site.confirmed("`encoding` changed.*a.csv: line 2 is not valid utf-8")
    site.run()
    assert site.rows() == [(1, "'é'"), (2, "'é'")]
    files["quote"] = "'"
    assert (loaded(site), site.rows()) == (2, [(1, "é"), (2, "é")])


@SHEET
def test_reading_again_stops_where_it_would_outrank_a_file_that_is_gone(site, files):
    files["encoding"] = "cp1252"
    put(site, "1.csv", "id,v\n1,é\n".encode("cp1252"), day(1))
    later = put(site, "2.csv", "id,v\n1,new\n", day(1))
    site.run()
    later.unlink()
    files["encoding"] = "cp1251"
    site.fails(ConfirmationNeeded, "2.csv cannot be read again")
    put(site, "2.csv", "id,v\n1,new\n")
    assert (loaded(site), site.rows()) == (2, [(1, "new")])


@SHEET
def test_a_file_is_read_again_though_it_is_older_than_a_column(site, files):
    site.declare({}, files={"captured_at": None})
    put(site, "a.csv", "id,v\n1,'a'\n", day(1))
    site.run()
    put(site, "b.csv", "id,v,w\n2,b,c\n", day(2))
    site.run()
    site.config["bronze"]["t"]["files"]["quote"] = "'"
    site.run()
    assert site.rows() == [("1", "a", None), ("2", "b", "c")]


@SHEET
def test_a_default_that_a_reading_did_not_have_stops_for_no_file_that_is_gone(site, files):
    files["partitions"] = False
    gone = put(site, "region=eu/a.csv", "id,v\n1,a\n", day(1))
    put(site, "region=us/b.csv", "id,v\n2,b\n", day(2))
    site.run()
    reading = json.dumps({"declared": {}, "found": {}, "numbers": False})
    edit_manifest(site, f"UPDATE {{manifest}} SET reading = '{reading.replace('{', '{{').replace('}', '}}')}'")
    gone.unlink()
    del files["partitions"]
    assert (loaded(site), loaded(site)) == (1, 0)
    assert site.rows("id", "region", table="bronze/t") == [("1", None), ("2", None), ("2", "us")]


@SHEET
def test_a_reading_that_loses_most_keys_needs_confirming(site, files):
    put(site, "a.csv", "id,v\n1,a\nid,v\n2,b\n3,c\nid,v\n4,d\n")
    site.run()
    files["skip_rows"] = 5
    site.fails(ConfirmationNeeded, "would delete 3 of the 4 rows")
    assert len(site.rows()) == 4


# Rows that someone has deleted


def test_rows_that_leave_bronze_unmerged_are_loaded_again_and_merged_ones_only_by_a_backfill(site):
    site.load("id,v", "1,a")
    site.deliver("id,v", "2,b")
    site.run(select="bronze/t")
    site.sql("DELETE FROM {bronze}")
    assert site.run().warnings == ()
    assert (site.rows(), site.rows(table="bronze/t")) == ([(1, "a"), (2, "b")], [("2", "b")])
    assert (loaded(site), loaded(site, mode="backfill", until="2020-01-01"), loaded(site, **ALL_TIME)) == (0, 0, 1)
    assert site.rows(table="bronze/t") == [("1", "a"), ("2", "b")]


@SHEET
def test_unmerged_rows_are_loaded_again_once_their_file_is_back(site):
    path = site.deliver("id,v", "1,a")
    site.run(select="bronze/t")
    site.sql("DELETE FROM {bronze}")
    away = path.rename(site.folder / path.name)
    site.run(select="bronze/t")
    away.rename(path)
    site.run()
    assert site.rows() == [(1, "a")]


@SHEET
def test_only_a_backfill_restores_what_retention_has_purged(site):
    site.config["bronze"]["t"]["retention"] = "1ms"
    site.load("id,v", "1,a")
    site.load("id,v", "1,b")
    site.pipeline.purge()
    assert (loaded(site), site.rows(table="bronze/t")) == (0, [("1", "b")])
    assert (loaded(site, **ALL_TIME), site.rows(table="bronze/t")) == (1, [("1", "a"), ("1", "b")])
    assert site.rows() == [(1, "b")]


@pytest.mark.parametrize("snapshot", [False, True])
def test_rows_that_are_deleted_from_the_manifest_are_restored(site, files, snapshot):
    files["snapshot"] = snapshot
    put(site, "1.csv", "id,v\n1,old\n", day(1))
    later = put(site, "2.csv", "id,v\n1,new\n", day(2 if snapshot else 1))
    site.run()
    later.unlink()
    edit_manifest(site, "DELETE FROM {manifest}")
    assert ("restored from Bronze" in warning(site), site.loaded.loaded_rows, loaded(site)) == (True, 0, 0)
    assert (site.rows(), site.run(mode="rebuild").affected_rows) == ([(1, "new")], 0)


@SHEET
def test_a_file_that_the_manifest_has_lost_and_that_has_changed_stops_the_table(site, files):
    put(site, "a.csv", "id,v\n1,old\n", day(1))
    put(site, "b.csv", "id,v\n1,new\n", day(2))
    site.run()
    edit_manifest(site, "DELETE FROM {manifest}")
    append(site, "a.csv", "2,b\n")
    site.fails(ConfirmationNeeded, "not known whether these files have been loaded: a.csv")
    assert site.rows() == [(1, "new")]
    site.run(confirm=True)
    assert (site.loaded.loaded_rows, loaded(site)) == (2, 0)
