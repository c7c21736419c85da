"""Extracting a PostgreSQL table into DuckDB: memory on ten times the rows, and speed beside dlt."""

import shutil
from functools import partial
from pathlib import Path

import psycopg

from benchmarks import release
from benchmarks.measure import Sample, call, interleave
from benchmarks.release import RELEASE
from benchmarks.report import Report, seconds
from benchmarks.suites import LONG_ROUNDS, OURS
from benchmarks.workload import orders
from tests.servers import postgres

CAPPED = {"memory_limit": "256MB"}
BACKENDS = {
    "dlt, connectorx": {"backend": "connectorx"},
    "dlt, connectorx streaming": {"backend": "connectorx", "backend_kwargs": {"return_type": "arrow_stream"}},
    "dlt, pyarrow": {"backend": "pyarrow", "chunk_size": 100_000},
}


def run(folder: Path, report: Report, scale: int) -> None:
    few = scale // 2
    many = 5 * scale
    has_release = release.export(folder / "release")
    folder = folder / "warehouse"
    with postgres.start() as cluster:
        with psycopg.connect(cluster.url(), autocommit=True) as db:
            for rows in (few, many):
                # Spread over fifty days, with later keys changed later, as in a table that has grown.
                versions = f"SELECT k, k * 50 / {rows} AS v FROM generate_series(1, {rows}::BIGINT) k"
                db.execute(f"CREATE TABLE orders_{rows} AS {orders(versions)}".encode())
                db.execute(f"CREATE INDEX ON orders_{rows} (updated_at)".encode())
            db.execute("VACUUM ANALYZE")

        def extract(contender: str, rows: int, settings: object) -> Sample:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            sample = call(contender, ["extract", folder, cluster.url(), f"orders_{rows}", settings])
            if sample.value != rows:
                raise SystemExit(f"{contender} extracted {sample.value} of {rows} rows")
            return sample

        capped = f"{OURS}, `memory_limit: 256MB`"
        small = f"the same, {few:,} rows"
        earlier = {RELEASE: partial(extract, f"{release.PREFIX}ours", many, {})} if has_release else {}
        found = interleave(
            LONG_ROUNDS,
            {
                OURS: partial(extract, "ours", many, {}),
                **earlier,
                capped: partial(extract, "ours", many, CAPPED),
                small: partial(extract, "ours", few, CAPPED),
                **{name: partial(extract, "dlt_extract", many, settings) for name, settings in BACKENDS.items()},
            },
        )
    table = [(name, seconds(s.seconds), seconds(s.whole_seconds), f"{s.peak_mb:.0f} MB") for name, s in found.items()]
    report.table(f"Extracting {many:,} rows", ["", "In process", "Whole process", "Peak memory"], table)
    fastest = min(found[name].seconds for name in BACKENDS)
    report.ratio("Extraction, against dlt's fastest backend", found[OURS].seconds, fastest, 0.5)
    if has_release:
        report.ratio(f"Extraction, against {RELEASE}", found[OURS].seconds, found[RELEASE].seconds, 1)
    peaks = found[capped].peak_mb, found[small].peak_mb
    report.ratio(f"Peak memory of extraction: {many:,} rows against {few:,}", *peaks, 1.5, "MB")
