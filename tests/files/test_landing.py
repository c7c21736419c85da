import hashlib
import os
import sys
from datetime import UTC, datetime

import pytest

from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from tests.files.helpers import as_table

DELIVERIES = ["a.csv", "b [1].CSV", "c.csv.gz", "d.parquet", "sub/deep/f.jsonl", "sub/e.csv"]
PASSED_OVER = [".a.csv", "~$a.xlsx", "a.csv.part", "a.TMP", "_SUCCESS", ".git/a.csv", "sub/_temporary/0/a.csv"]


def landing(bench, *names, **settings):
    for name in names:
        bench.deliver("a\n1\n", f"in/{name}")
    return Landing(Files(path="in", **settings), bench.folder)


def paths(listing):
    return [delivery.path for delivery in listing.deliveries]


@pytest.mark.parametrize(
    ("pattern", "chosen"),
    [
        ((), DELIVERIES),
        ("*.csv", ["a.csv", "b [1].CSV", "c.csv.gz"]),
        ("**/*.CSV", ["a.csv", "b [1].CSV", "c.csv.gz", "sub/e.csv"]),
        ("sub/*", ["sub/e.csv"]),
        ("sub/**", ["sub/deep/f.jsonl", "sub/e.csv"]),
        (["a.*", "?.csv"], ["a.csv", "c.csv.gz"]),
        ("[a-b].csv", ["a.csv"]),
        ("[!a].csv", ["c.csv.gz"]),
        ("b [1].csv", ["b [1].CSV"]),
        ("A.csv", []),
    ],
)
def test_patterns_choose_files(bench, pattern, chosen):
    listing = landing(bench, *DELIVERIES, *PASSED_OVER, pattern=pattern).scan()
    assert (paths(listing), listing.warnings) == (chosen, [])


@pytest.mark.parametrize(
    ("settings", "chosen", "named"),
    [({}, [], ["a.XLSX", "b.txt"]), ({"pattern": "*.csv"}, [], ["a.XLSX"]), ({"format": "csv"}, ["b.txt"], ["a.XLSX"])],
)
def test_unsupported_files_are_named(bench, settings, chosen, named):
    listing = landing(bench, "a.XLSX", "b.txt", **settings).scan()
    assert (paths(listing), [warning.split()[0] for warning in listing.warnings]) == (chosen, named)


@pytest.mark.parametrize(
    ("exclude", "chosen"),
    [
        *((glob, ["a.csv", "old.csv", "sub/old/c.csv"]) for glob in ("old/**", "./old/**/*", "old", "old/")),
        ("**/old/**", ["a.csv", "old.csv"]),
        (["old/**", "*.CSV"], ["sub/old/c.csv"]),
    ],
)
def test_excluded_files_are_passed_over_without_a_warning(bench, exclude, chosen):
    names = "a.csv", "old.csv", "old/b.csv", "old/deep/b.xlsx", "old/b.txt", "sub/old/c.csv"
    listing = landing(bench, *names, exclude=exclude).scan()
    assert (paths(listing), listing.warnings) == (chosen, [])


def test_a_subfolder_that_cannot_be_listed_is_an_error_unless_it_is_excluded(bench, monkeypatch):
    def scandir(folder, real=os.scandir):
        if str(folder).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(folder))
        return real(folder)

    folder = landing(bench, "a.csv", "locked/b.csv")
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(IncrementalError, match=r"locked.*`exclude`"):
        folder.scan()
    assert paths(landing(bench, exclude="locked/**").scan()) == ["a.csv"]


def test_the_folders_with_a_success_marker_are_listed(bench):
    names = "_SUCCESS", "a/b/_SUCCESS", "a/b/1.csv", "c/_SUCCESS.crc", "old/_SUCCESS", "_temporary/_SUCCESS"
    listing = landing(bench, *names, pattern="**/*.csv", exclude=["old/**", "**/_*"]).scan()
    assert (listing.markers, paths(listing), listing.warnings) == ({"", "a/b"}, ["a/b/1.csv"], [])


def test_a_missing_or_unreadable_folder_is_an_error_and_an_empty_one_is_not(bench):
    with pytest.raises(IncrementalError, match=r"in does not exist\. Correct `path`"):
        landing(bench).scan()
    (bench.folder / "in").mkdir()
    listing = landing(bench).scan()
    assert (listing.deliveries, listing.warnings) == ([], [])
    (bench.folder / "in").rmdir()
    bench.deliver("", "in")
    with pytest.raises(IncrementalError, match="cannot be listed"):
        landing(bench).scan()


def test_links_are_followed_but_not_in_circles(bench):
    folder = landing(bench, "a.csv")
    (bench.folder / "in/linked").symlink_to(bench.deliver("", "elsewhere/b.csv").parent)
    (bench.folder / "in/circle").symlink_to(bench.folder / "in")
    (bench.folder / "in/broken.csv").symlink_to("nowhere")
    (bench.folder / "in/self.csv").symlink_to("self.csv")
    assert paths(folder.scan()) == ["a.csv", "linked/b.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf8_is_loaded(bench):
    folder = landing(bench, os.fsdecode(b"caf\xe9.csv"))
    [delivery] = folder.scan().deliveries
    local = folder.fetch(delivery, bench.folder)
    assert (delivery.path, folder.changed(delivery)) == ("caf\\xe9.csv", False)
    assert as_table(bench.reader().read(local, delivery.path)).rows == [("1",)]


def test_a_rewrite_that_keeps_size_and_time_is_seen(bench):
    folder = landing(bench, "a.csv")
    path = bench.folder / "in/a.csv"
    [delivery] = folder.scan().deliveries
    before = path.stat()
    assert (folder.fetch(delivery, bench.folder), folder.sha256(delivery, path)) == (
        path,
        hashlib.sha256(b"a\n1\n").hexdigest(),
    )
    assert not folder.changed(delivery)
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # file times move in ticks
        path.write_text("a\n2\n")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert folder.changed(delivery)


def test_a_file_that_vanished_is_refused(bench):
    folder = landing(bench, "a.csv")
    [delivery] = folder.scan().deliveries
    (bench.folder / "in/a.csv").unlink()
    assert folder.changed(delivery)
    with pytest.raises(RefusedFile, match=r"a\.csv: it vanished"):
        folder.sha256(delivery, folder.fetch(delivery, bench.folder))


@pytest.mark.parametrize(
    ("pattern", "path", "time"),
    [
        (None, "a.csv", "2020-01-01"),
        ("o_%Y%m%dT%H%M%S.csv", "sub/o_20261001T123005.CSV.gz", "2026-10-01 12:30:05"),
        ("%Y/%m/%d/*.csv", "x/2026/10/01/a (1).csv", "2026-10-01"),
        ("%Y/o_%Y%m%d.csv", "2026/o_20261001.csv", "2026-10-01"),
        ("*%Y%m%d*", "shop7_20261001_v2.csv", "2026-10-01"),
        ("in/%d %b %Y.csv", "1 Oct 2026.csv", "2026-10-01"),
        ("%Y%m%d%H%z.csv", "2026100109+0900.csv", "2026-10-01"),
        ("o_%Y%m%d.csv", "o_20261301.csv", None),
        ("o_%Y%m%d.csv", "o_2026111.csv", None),
        ("o_%Y%m%d.csv", "also_20261001.csv", None),
    ],
)
def test_the_capture_time_is_read_from_the_path(bench, pattern, path, time):
    folder = landing(bench, captured_at=pattern)
    delivery = Delivery(path, 0, datetime(2020, 1, 1, tzinfo=UTC), "")
    if time:
        assert folder.captured_at(delivery) == datetime.fromisoformat(time).replace(tzinfo=UTC)
    else:
        with pytest.raises(RefusedFile, match="`captured_at`"):
            folder.captured_at(delivery)
