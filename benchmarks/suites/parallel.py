"""Many small tables from one PostgreSQL into another, over a slow network: one at a time, and four at once."""

from functools import partial
from pathlib import Path

import psycopg

from benchmarks.latency import delayed
from benchmarks.measure import Sample, call, interleave
from benchmarks.report import Report
from benchmarks.workload import orders
from tests.servers import postgres

TABLES = 20
LATENCY = 0.02


def run(folder: Path, report: Report, scale: int) -> None:
    rows = scale // 500
    names = [f"orders_{number}" for number in range(TABLES)]
    select = orders(f"SELECT k, 0 AS v FROM generate_series(1, {rows}::BIGINT) k")
    with postgres.start() as cluster, delayed(cluster.port, LATENCY) as port:
        with psycopg.connect(cluster.url(), autocommit=True) as db:
            for name in names:
                db.execute(f"CREATE TABLE {name} AS {select}".encode())

        def copy(threads: int) -> Sample:
            with cluster.database() as warehouse:
                source, target = (
                    url.replace(f":{cluster.port}/", f":{port}/") for url in (cluster.url(), warehouse["url"])
                )
                sample = call("ours", ["copy_tables", source, target, names, threads])
            if sample.value != rows * TABLES:
                raise SystemExit(f"{sample.value} of {rows * TABLES} rows were merged")
            return sample

        one, four = interleave(1, {threads: partial(copy, threads) for threads in (1, 4)}).values()
    report.ratio(
        f"{TABLES} tables over a slow network with `parallel: 4`, against one at a time", four.seconds, one.seconds, 0.4
    )
