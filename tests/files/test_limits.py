import gzip
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from incremental_assets.sources.files.reading.limits import MAX_COLUMNS, MAX_DEPTH, MAX_RECORD, MIB
from tests.files.helpers import parquet

UNDER_A_CAP = """
import re, resource, sys
from pathlib import Path
from incremental_assets.declaration.files import Files
from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.files.reading.reader import FileReader

folder = Path(sys.argv[1])
used = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 200 * 2**20,) * 2)
for path in sorted(folder.glob("*.*")):
    try:
        FileReader(Files(path="."), folder / "scratch").read(path, path.name)
    except RefusedFile as refusal:
        print(refusal)
assert not {"dagster", "fsspec", "pandas"} & set(sys.modules)
"""


IMPORTS = """
import sys
from pathlib import Path
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.reader import FileReader

folder = Path(sys.argv[1])
reader = FileReader(Files(path=".", partitions=True), folder / "scratch", mark_numbers=True, memory_budget=0)
assert not {"duckdb", "msgspec", "numpy", "pyarrow"} & set(sys.modules)
for path in sorted(folder.glob("*.*")):
    parsed = reader.read(path, f"region=eu/{path.name}")
    assert len(list(parsed.batches())) == len(list(parsed.malformed_batches())) == 1
assert not {"dagster", "fsspec", "openpyxl", "pandas"} & set(sys.modules)
"""


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_files_beyond_the_limits_are_refused_under_a_memory_cap(bench):
    too_long = "x" * (MAX_RECORD + 1)
    files = {
        "bomb.csv.gz": (gzip.compress(b"1,2\n" * MIB) * 256, "decompresses to more than"),
        "columns.csv": ("a," * MIB + "a\n", "more than 1,000 columns"),
        "columns.jsonl": ("".join(f'{{"k{n}": 1}}\n' for n in range(2000)), "more than 1,000 columns"),
        "deep.json": ("[" * MIB, "nested more than 100 deep"),
        "deep.jsonl": (nested(MAX_DEPTH + 1), "nested more than 100 deep"),
        "field.csv": (f"a,b\n1,{too_long}\n", "line 2 is over the limit of 16 MiB"),
        "field.json": (f'[{{"a": "{too_long}"}}]', "line 1 is over the limit of 16 MiB"),
        "quote.csv": ('a,b\n1,"2\n' + f"3,{'4' * 1022}\n" * 17_000 + '"\n', "quotes are closed"),
    }
    for name, (content, _) in files.items():
        bench.deliver(content, name)
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP, bench.folder], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for refusal, (name, (_, cause)) in zip(run.stdout.splitlines(), files.items(), strict=True):
        assert refusal.startswith(name)
        assert cause in refusal


@pytest.mark.parametrize("last", ["z", '"z"'])
def test_an_unclosed_quote_in_a_large_file_is_one_malformed_row(bench, last):
    filler = "x" * 1022
    table = bench.read('a,b\n1,"open\n' + f"2,{filler}\n" * 18_000 + f"3,{last}\n")
    assert table.malformed == [(2, '1,"open', "has a stray or unclosed quote")]
    assert table.rows == [("2", filler)] * 18_000 + [("3", "z")]


def test_many_unclosed_quotes_take_linear_time(bench, monkeypatch):
    monkeypatch.setattr("incremental_assets.sources.files.reading.csv.records.MAX_RECORD", 100)
    table = bench.read("a,b\n" + ('1,"open\n' + '2,""\n' * 30) * 3000)  # minutes, if each quote read to the end
    assert (len(table.rows), len(table.malformed)) == (90_000, 3000)


def test_rows_whose_quotes_all_run_into_the_next_line_take_linear_time(bench):
    table = bench.read("a,b\n" + 'x","y\n' * 30_000, delimiter=",", skip_rows=0)
    assert (len(table.rows), len(table.malformed)) == (0, 30_000)


def test_a_parquet_field_has_the_same_limit(bench):
    file = pa.BufferOutputStream()
    pq.write_table(pa.table({"a": ["x" * (MAX_RECORD + 1)]}), file)
    assert "16 MiB" in bench.refusal(file.getvalue().to_pybytes(), "a.parquet")


def test_files_at_the_limits_are_read(bench):
    row = tuple(f"c{n}" for n in range(MAX_COLUMNS))
    wide = f"{','.join(row)}\n" * 2
    assert bench.read(wide).rows == bench.read(wide.replace("\n", "\r")).rows == [row]
    assert bench.read(nested(MAX_DEPTH), "a.json").rows == [(nested(MAX_DEPTH - 1),)]
    field = "x" * (MAX_RECORD - 3)
    assert bench.read(f"a,b\n1,{field}\n").rows == [("1", field)]


def test_a_large_wide_file_is_read(bench):
    row = tuple(f"語{n}" for n in range(MAX_COLUMNS))
    assert bench.read((",".join(row) + "\n") * 300).rows == [row] * 299


def test_a_wide_parquet_file_is_read(bench):
    file = pa.BufferOutputStream()
    pq.write_table(pa.table({f"k{n}": ["x"] for n in range(MAX_COLUMNS)}), file)
    assert bench.read(file.getvalue().to_pybytes(), "a.parquet").rows == [("x",) * MAX_COLUMNS]


def test_reading_imports_no_slow_library_that_it_does_not_need(bench):
    bench.deliver('a,b\n1,"x"\n2\n', "a.csv")
    bench.deliver('{"a": 1.5}\n{"A": null}\n7\n', "a.jsonl")
    bench.deliver(parquet({"a": ["x", "\0"]}), "a.parquet")
    run = subprocess.run([sys.executable, "-c", IMPORTS, bench.folder], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
