"""Following a PostgreSQL table that has no cursor: the bytes that a run moves, and memory on ten times the rows."""

from pathlib import Path
from typing import Any

import psycopg

from benchmarks.measure import call
from benchmarks.report import Report
from benchmarks.suites.extract import CAPPED
from benchmarks.wiretap import Wiretap, wiretap
from benchmarks.workload import orders
from tests.servers import postgres

CHANGES = 100
FIRST = "The first run"
QUIET = "A quiet run"
CHANGED = f"{CHANGES} scattered changes"


def run(folder: Path, report: Report, scale: int) -> None:
    with postgres.start() as cluster, wiretap(cluster.port) as tap:
        url = cluster.url().replace(f":{cluster.port}/", f":{tap.port}/")
        with psycopg.connect(url, autocommit=True) as db:
            (full, few), (_, many) = (_follow(db, tap, folder, url, rows) for rows in (scale, 10 * scale))
    table = [
        (name, f"{moved / 1e6:.2f} MB", f"{moved / full:.2%}", f"{peak:.0f} MB", f"{many[name][1]:.0f} MB")
        for name, (moved, peak) in few.items()
    ]
    header = ["", "Moved", "Of a full read", "Peak memory", f"The same, {10 * scale:,} rows"]
    report.table(f"{scale:,} rows without a cursor, `memory_limit: 256MB`", header, table)
    for name, target in ((QUIET, 0.01), (CHANGED, 0.05)):
        report.ratio(f"{name}: bytes, against a full read", few[name][0] / 1e3, full / 1e3, target, "kB")
    peaks = (max(peak for _, peak in runs.values()) for runs in (many, few))
    report.ratio(f"Peak memory without a cursor: {10 * scale:,} rows against {scale:,}", *peaks, 1.5, "MB")


def _follow(
    db: psycopg.Connection[Any], tap: Wiretap, folder: Path, url: str, rows: int
) -> tuple[int, dict[str, tuple[int, float]]]:
    """The bytes of a plain COPY of a new table, and the bytes and the peak memory of each run on it."""
    table = f"orders_{rows}"
    step = rows // CHANGES

    def measure(expected: int) -> tuple[int, float]:
        tap.take()
        sample = call("replica", ["run", folder, url, table, CAPPED])
        if sample.value != expected:
            raise SystemExit(f"A run loaded {sample.value} rows of {table}, not {expected}")
        return tap.take(), sample.peak_mb

    db.execute(
        f"CREATE TABLE {table} AS {orders(f'SELECT k, 0 AS v FROM generate_series(1, {rows}::BIGINT) k')}".encode()
    )
    tap.take()
    with db.cursor().copy(f"COPY {table} TO STDOUT (FORMAT csv)".encode()) as copy:
        for _ in copy:
            pass
    full = tap.take()
    runs = {FIRST: measure(rows), QUIET: measure(0)}
    # Every tenth change is a delete, and as many are inserts, which take their place under another key.
    db.execute(
        f"UPDATE {table} SET amount = amount + 1 WHERE order_id % {step} = 0 AND order_id / {step} % 5 > 0".encode()
    )
    db.execute(f"UPDATE {table} SET order_id = -order_id WHERE order_id % {10 * step} = 0".encode())
    return full, runs | {CHANGED: measure(CHANGES)}
