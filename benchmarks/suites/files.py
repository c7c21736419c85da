"""The same orders in three kinds of file, and the memory that a small gzip of many rows takes."""

import gzip
import shutil
from functools import partial
from itertools import product
from pathlib import Path

import duckdb

from benchmarks import release
from benchmarks.entrant import Entrant, check_agreement
from benchmarks.measure import Sample, call, interleave
from benchmarks.release import RELEASE
from benchmarks.report import Report
from benchmarks.suites import CAP_MB, LONG_ROUNDS
from benchmarks.workload import Workload, orders

CLEAN = "clean CSV"
RAGGED = "CSV with one ragged row"
JSON_LINES = "JSON Lines"


def run(folder: Path, report: Report, scale: int) -> None:
    files = _files(folder / "files", scale)
    prefixes = ["", release.PREFIX] if release.export(folder / "release") else [""]
    for contender, what in (("ours", "Bronze and Silver"), ("ours_bronze", "Bronze alone")):
        rivals = list(product(prefixes, files))
        entrants = {
            (prefix, form): Entrant(prefix + contender, folder / f"{contender}-{number}")
            for number, (prefix, form) in enumerate(rivals)
        }
        loads = {rival: partial(_first_load, entrants[rival], files[rival[1]]) for rival in rivals}
        seconds = {rival: sample.seconds for rival, sample in interleave(LONG_ROUNDS, loads).items()}
        check_agreement({prefix + form: entrant for (prefix, form), entrant in entrants.items()})
        for form in (RAGGED, JSON_LINES):
            report.ratio(f"{what} from {form}, against {CLEAN}", seconds["", form], seconds["", CLEAN], 2)
        for prefix, form in rivals:
            if prefix:
                report.ratio(f"{what} from {form}, against {RELEASE}", seconds["", form], seconds[prefix, form], 1)

    rows = 20 * scale
    packed = folder / "tiny.csv.gz"
    packed.write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * rows))
    sample = call("ours_bronze", ["cap_memory", CAP_MB], ["load", folder / "tiny", packed, {}])
    if sample.value != rows:
        raise SystemExit(f"{sample.value} of {rows} rows were loaded")
    report.ratio(f"Peak memory for a gzip of {rows:,} tiny rows, against a cap", sample.peak_mb, CAP_MB, 1, "MB")


def _files(folder: Path, keys: int) -> dict[str, Path]:
    clean = Workload(folder, keys).first
    ragged = folder / "ragged.csv"
    json_lines = folder / "orders.jsonl"
    text = clean.read_bytes()
    middle = text.index(b"\n", len(text) // 2) + 1
    ragged.write_bytes(text[:middle] + b"1,2\n" + text[middle:])
    with duckdb.connect() as db:
        select = orders(f"SELECT range AS k, 0 AS v FROM range(1, {keys + 1})")
        db.execute(f"SET enable_progress_bar = false; COPY ({select}) TO '{json_lines}' (FORMAT json)")
    return {CLEAN: clean, RAGGED: ragged, JSON_LINES: json_lines}


def _first_load(entrant: Entrant, file: Path) -> Sample:
    shutil.rmtree(entrant.folder, ignore_errors=True)
    entrant.folder.mkdir()
    return entrant.load(file, warm=True)
