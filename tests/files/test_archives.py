"""Which workbooks and members of zip files are deliveries, and how a member is fetched."""

import zipfile
from datetime import UTC, datetime

import fsspec
import pytest

from incremental_assets import Files
from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.files.landing.folder import Landing
from tests.files.helpers import archive

MEMBERS = {"a.csv": "id\n1\n", "../sub\\b.json": "{}", "__MACOSX/._a.csv": "", "sub/": "", "README.md": ""}


def landing(bench, files, **settings):
    for name, content in files.items():
        bench.deliver(content, f"in/{name}")
    return Landing(Files(path="in", **settings), bench.folder)


@pytest.mark.parametrize(
    ("settings", "chosen", "warned"),
    [
        ({}, [], ["w.xlsx", "x.ZIP"]),
        ({"pattern": "*", "format": "csv"}, [], ["w.xlsx", "x.ZIP"]),
        ({"pattern": "*.xlsx"}, ["w.xlsx"], []),
        ({"format": "xlsx"}, ["w.xlsx"], ["x.ZIP"]),
        ({"pattern": "*.zip"}, ["x.ZIP/a.csv", "x.ZIP/sub/b.json"], ["x.ZIP/README.md"]),
        ({"pattern": "**/*.zip/*.csv"}, ["x.ZIP/a.csv"], []),
        ({"pattern": "*.zip", "exclude": ["*/sub", "**/*.md"]}, ["x.ZIP/a.csv"], []),
    ],
)
def test_only_what_is_named_is_chosen(bench, settings, chosen, warned):
    files = {"x.ZIP": archive(MEMBERS), "w.xlsx": "", "_metadata": "", "_common_metadata": ""}
    listing = landing(bench, files, **settings).scan()
    assert [delivery.path for delivery in listing.deliveries] == chosen
    assert [warning.split()[0] for warning in listing.warnings] == warned


@pytest.mark.parametrize("remote", [False, True])
def test_a_member_is_fetched_and_dated_by_its_archive(bench, remote):
    place = f"memory://{bench.folder.name}" if remote else str(bench.folder)
    with fsspec.open(f"{place}/x_20261001.zip", "wb") as file:
        file.write(archive(MEMBERS))
    folder = Landing(Files(path=place, pattern="*.zip/*.csv", captured_at="x_%Y%m%d.zip"), bench.folder)
    [member] = folder.scan().deliveries
    assert folder.fetch(member, bench.folder / "scratch").read_text() == "id\n1\n"
    assert (folder.captured_at(member), folder.changed(member)) == (datetime(2026, 10, 1, tzinfo=UTC), False)


STORED = archive({"a.csv": "id\n1\n"}, zipfile.ZIP_STORED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (STORED[:-30], "x.zip: it is cut short"),
        (STORED.replace(b"id\n1", b"id\n2"), "x.zip/a.csv: it is cut short or damaged .Bad CRC"),
        (STORED.replace(b"\x14\x00\x00\x00\x00\x00", b"\x14\x00\x01\x00\x00\x00"), "encrypted"),
        (archive({"a.csv": "", "./a.csv": ""}), "one name"),
        (archive({"a.csv": "1" * 600, "b.csv": "1" * 600}), "decompresses to more than"),
    ],
    ids=["cut", "damaged", "encrypted", "twice", "large"],
)
def test_a_bad_archive_is_refused(bench, monkeypatch, content, cause):
    monkeypatch.setattr("incremental_assets.sources.files.reading.limits.MAX_UNPACKED", 1000)
    folder = landing(bench, {"x.zip": content}, pattern="*.zip")
    [delivery] = folder.scan().deliveries
    with pytest.raises(RefusedFile, match=cause):
        folder.fetch(delivery, bench.folder / "scratch")
