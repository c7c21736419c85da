"""Which file is which: moves, growth, folder snapshots, and reading again after an edit."""

import gzip
import os
import shutil
from datetime import UTC, datetime

import pyarrow.csv
import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError, IncrementalError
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
def test_a_copy_that_undoes_a_later_file_is_named(site, files):
    old = put(site, "1.csv", "id,v\n1,old\n", day(1))
    new = put(site, "2.csv", "id,v\n1,new\n", day(1))
    site.run()
    shutil.copy2(old, site.landing / "1 - Copy.csv")
    assert "1 - Copy.csv has the content and the capture time of 1.csv" in warning(site)
    shutil.copy2(new, site.landing / "2_again.csv")
    site.run()
    assert site.rows() == [(1, "new")]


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


@pytest.mark.everywhere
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
def test_each_record_of_a_file_that_grows_loads_once(site, files, form, growing):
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
def test_a_line_that_waited_loads_once_growing_is_off(site, files):
    files["growing"] = True
    append(site, "a.csv", "id,v\n1,a\n2,b")
    site.run()
    files["growing"] = False
    assert (loaded(site), loaded(site), len(site.rows())) == (1, 0, 2)


def test_a_line_that_was_loaded_cut_short_is_named_until_a_backfill(site, files):
    append(site, "a.csv", "v,id\na,1\nb,5")
    site.run()
    append(site, "a.csv", "67\n")
    for _ in range(2):
        assert "`growing: true`" in warning(site)
    assert site.rows("id") == [(1,), (5,), (567,)]
    site.run(**ALL_TIME)
    assert (site.rows("id"), loaded(site)) == ([(1,), (567,)], 0)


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
def test_a_folder_that_is_written_anew_is_a_new_snapshot(site, files):
    files["snapshot"] = "folder"
    parts(site, "export", 1, 2, 3, modified=day(5))
    site.run()
    (site.landing / "export/part-3.csv").unlink()
    parts(site, "export", 2, modified=day(6), value="b")
    assert counts(site.run()) == {"unchanged": 1, "updated": 1, "deleted": 1}


@SHEET
@pytest.mark.parametrize("spacing", [0, 1], ids=["one capture time", "no shared key"])
def test_parts_that_are_taken_for_snapshots_are_named_until_that_is_mended(site, files, spacing):
    files["snapshot"] = True
    for key in (1, 2, 3):
        put(site, f"monday/{key}.csv", f"id,v\n{key},a\n", day(5) + key * spacing)
    for _ in range(2):
        assert "`snapshot: folder`" in warning(site)
    files["snapshot"] = "folder"
    site.fails(DeclarationError, "`snapshot` changed")
    assert (loaded(site, mode="rebuild"), len(site.rows())) == (0, 3)


def test_a_key_that_a_snapshot_spells_oddly_is_named_when_it_is_deleted(site, files):
    files["snapshot"] = True
    put(site, "1.csv", "id,v\n1,a\n2,b\n1000,c\nTotal,3\n", day(1))
    assert warning(site) == ""
    put(site, "2.csv", 'id,v\n1,a\n2,b\n"1,000",c\nTotal,3\n', day(2))
    assert "rejected for their key" in warning(site)
    assert site.rows("id") == [(1,), (2,)]
    site.silver["decimal_separator"] = "."
    site.run(mode="replay_rejects")
    assert site.rows("id") == [(1,), (2,), (1000,)]


# Reading again


def test_a_backfill_reads_a_file_again_in_the_right_encoding(site, files):
    site.declare({"id": "text", "v": "text"}, files={"captured_at": None, "encoding": "cp1252"}, changes=True)
    put(site, "a.csv", "id,v\nKočka,1\nPes,Kočka\nMysz,2\n".encode("cp1250"), day(1))
    put(site, "b.csv", "id,v\nMysz,3\n", day(2))
    site.run()
    site.config["bronze"]["t"]["files"]["encoding"] = "cp1250"
    assert "`encoding` changed after these files were read: a.csv." in warning(site)
    assert "`encoding` changed" in warning(site, mode="backfill", since="2026-01-02")
    foretold = counts(site.run(**ALL_TIME, dry_run=True))
    assert counts(site.run(**ALL_TIME)) == foretold
    assert site.rows() == [("Kočka", "1"), ("Mysz", "3"), ("Pes", "Kočka")]
    assert (loaded(site, **ALL_TIME), site.run(mode="rebuild").affected_rows) == (0, 0)


def test_rows_of_an_old_reading_that_bronze_has_lost_are_named_until_a_rebuild(site, files):
    site.declare({"id": "text", "v": "text"}, files={"captured_at": None, "encoding": "cp1252"})
    put(site, "a.csv", "id,v\nKočka,1\nPes,2\n".encode("cp1250"), day(1))
    site.run()
    site.sql("DELETE FROM {bronze}")
    site.config["bronze"]["t"]["files"]["encoding"] = "cp1250"
    site.run(**ALL_TIME)
    assert warning(site).startswith("1 rows may come from the earlier reading")
    assert warning(site, mode="rebuild", confirm=True) == ""
    assert site.rows() == [("Kočka", "1"), ("Pes", "2")]


def test_a_new_capture_time_outranks_a_later_old_one(site, files):
    put(site, "20260105.csv", "id,v\n1,monday\n", day(6, 10))
    site.run()
    files["captured_at"] = "%Y%m%d.csv"
    put(site, "20260106.csv", "id,v\n1,tuesday\n", day(6, 11))
    assert "`captured_at` changed" in warning(site)
    site.run(**ALL_TIME)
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
    site.run(**ALL_TIME)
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
def test_files_that_are_gone_are_named_until_that_is_accepted(site, files):
    path = put(site, "a.csv", "id,v\n1,a\n")
    site.run()
    path.unlink()
    files["delimiter"] = ";"
    assert "`delimiter` changed" in warning(site, **ALL_TIME)
    assert (loaded(site, confirm=True), loaded(site)) == (0, 0)


@SHEET
def test_a_reading_that_loses_most_keys_needs_confirming(site, files):
    put(site, "a.csv", "id,v\n1,a\nid,v\n2,b\n3,c\nid,v\n4,d\n")
    site.run()
    files["skip_rows"] = 5
    site.fails(ConfirmationNeeded, "would delete 3 of the 4 rows", **ALL_TIME)
    assert len(site.rows()) == 4
