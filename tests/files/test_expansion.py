"""A small file that expands without bound is refused, quickly and in little memory. An honest one is read."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from incremental_assets import Files
from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.files.reading.limits import MIB
from incremental_assets.sources.files.reading.reader import FileReader
from tests.files.helpers import parquet, plain_workbook

FREE_EXPANSION = "incremental_assets.sources.files.reading.limits.FREE_EXPANSION"
TOO_LARGE = "decompresses to more than"

# The libraries reserve address space that they never use, so the cap is set once each has read a small file.
UNDER_A_CAP = """
import re, resource, sys
from pathlib import Path
from incremental_assets.declaration.files import Files
from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.files.reading.reader import FileReader

folder = Path(sys.argv[1])
reader = FileReader(Files(path=".", flatten=True), folder / "scratch", memory_budget=0)
for path in folder.glob("small/*"):
    reader.read(path, path.name)
used = int(re.search(r"VmSize:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
resource.setrlimit(resource.RLIMIT_AS, (used + 500 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for name in sys.argv[2:]:
    try:
        print(name, "has", reader.read(folder / name, name).rows.count, "rows")
    except RefusedFile as refusal:
        print(refusal)
"""


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


def in_one_row(items):
    return pa.ListArray.from_arrays([0, len(items)], items)


def packed(columns):
    return parquet(columns, compression="zstd", store_schema=False, write_statistics=False)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.exhaustive
def test_files_that_expand_without_bound_are_refused_under_a_memory_cap(bench):
    long = "x" * MIB
    shared = f"<si><t>{long}</t></si>"
    uses = '<c t="s"><v>0</v></c>'
    every_key = json.dumps({f"k{n}": 1 for n in range(1000)}) + "\n"
    files = {
        "row.xlsx": (plain_workbook(f"<row>{'<c/>' * 12_000_000}</row>"), "more than 1,000 columns"),
        "cells.xlsx": (plain_workbook(f"<row>{'<c/>' * 16_000}</row>" * 200), TOO_LARGE),
        "string.xlsx": (plain_workbook(f"<row>{uses}</row>" * 20_000, strings=shared), TOO_LARGE),
        "strings.xlsx": (plain_workbook(f"<row>{uses * 1000}</row>", strings=shared), "over the limit of 16 MiB"),
        "styled.xlsx": (plain_workbook('<row><c><v>1</v></c><c r="XFD1" s="0"/></row>' * 5000), "has 4999 rows"),
        "deep.xlsx": (plain_workbook("<a>" * 4_000_000), "too long or too deep"),
        "string.parquet": (packed({"a": repeated(long, 20_000)}), TOO_LARGE),
        "short.parquet": (packed({"a": repeated("x" * 4000, 100_000)}), TOO_LARGE),
        "nulls.parquet": (packed({"a": in_one_row(pa.nulls(20_000_000))}), TOO_LARGE),
        "keys.jsonl": (json.dumps({long: dict.fromkeys(range(20_000), 1)}), "Remove `flatten`"),
        "sparse.jsonl.gz": (gzip.compress(("{}\n" * 200_000 + every_key).encode()), TOO_LARGE),
        "text.csv.zst": (pa.compress(b"1,2\n" * MIB, "zstd", asbytes=True) * 256, TOO_LARGE),
        # This one is last, since DuckDB keeps the address space that it has taken for it.
        "list.parquet": (packed({"a": in_one_row(repeated(long, 20_000))}), "more than the reader's memory"),
    }
    for name, (content, _) in files.items():
        bench.deliver(content, name)
    bench.deliver(packed({"a": repeated("x", 300_000)}), "small/a.parquet")
    bench.deliver(plain_workbook(""), "small/a.xlsx")
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP, bench.folder, *files], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for outcome, (name, (_, cause)) in zip(run.stdout.splitlines(), files.items(), strict=True):
        assert outcome.startswith(name)
        assert cause in outcome


def test_text_that_unpacks_within_the_limit_is_read_however_repetitive(bench, monkeypatch):
    monkeypatch.setattr(FREE_EXPANSION, 2 * MIB)  # which is to these rows as the real limit is to twenty million
    assert bench.parse(gzip.compress(b"a,b\n" + b"1,2\n" * 320_000), "a.csv.gz").rows.count == 320_000
    assert bench.parse(packed({"a": repeated("1", 320_000), "b": repeated("2", 320_000)}), "a.pq").rows.count == 320_000


def test_the_members_of_a_zip_file_share_one_limit_by_their_packed_size(bench, monkeypatch):
    monkeypatch.setattr(FREE_EXPANSION, 3 * MIB)
    member = bench.deliver(gzip.compress(b"1,2\n" * 1024) * 500, "a.csv.gz")  # 2 MB, from a few hundred bytes in a zip
    reader = bench.reader()
    for name in ("a.csv.gz", "b.csv.gz", "x.zip/a.csv.gz", "y.zip/a.csv.gz"):
        reader.read(member, name)
    with pytest.raises(RefusedFile, match=TOO_LARGE):
        reader.read(member, "x.zip/b.csv.gz")


def test_a_file_of_our_own_has_no_limit(bench, monkeypatch):
    monkeypatch.setattr(FREE_EXPANSION, MIB)
    content = packed({"a": repeated("x" * 1000, 2000)})
    assert TOO_LARGE in bench.refusal(content, "a.parquet")
    reader = FileReader(Files(path="."), bench.folder / "scratch", bounded=False)
    assert reader.read(bench.deliver(content, "a.parquet"), "a.parquet").rows.count == 2000
