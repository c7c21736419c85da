"""Following a log into Silver: a backlog beside the bare readers, memory on ten times as much, and `--follow`'s lag."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import quantiles
from typing import Any

import psycopg
import yaml

from benchmarks.measure import Sample, call, interleave, timed
from benchmarks.report import Report, seconds
from benchmarks.suites import LONG_ROUNDS, OURS
from benchmarks.suites.extract import CAPPED
from tests.servers import mysql, postgres

TABLES = ("customers", "orders", "payments", "shipments")
TRANSACTIONS_A_SECOND = 200
FOLLOWED_SECONDS = 30
_COLUMNS = (
    "id bigint PRIMARY KEY, owner int, status varchar(20), amount decimal(12, 2), note varchar(80), due date, "
    "updated_at {timestamp}"
)


class Shop:
    """Four tables of seven columns. A step changes 100 rows: 20 are inserted, 60 updated and 20 deleted."""

    def __init__(self, execute: Callable[[str], object], engine: str, rows: int) -> None:
        self._execute = execute
        self._rows = rows
        self._steps = 0
        for table in TABLES:
            columns = _COLUMNS.format(timestamp="timestamptz" if engine == "postgres" else "datetime(6)")
            execute(f"CREATE TABLE {table} ({columns})")
            for first in range(0, rows, 1000):
                execute(_insert(table, range(first, first + 1000)))

    def change(self, changes: int, *, as_one_transaction: bool = False) -> None:
        """Make some steps, each in a transaction of its own unless all are to be one."""
        for number in range(changes // 100):
            if number == 0 or not as_one_transaction:
                self._execute("BEGIN")
            self.step()
            if not as_one_transaction:
                self._execute("COMMIT")
        if as_one_transaction:
            self._execute("COMMIT")

    def step(self) -> None:
        oldest = 5 * self._steps
        self._steps += 1
        spread = (self._rows - 5) // 15
        updated = ", ".join(str(oldest + 5 + part * spread + self._steps * 7919 % spread) for part in range(15))
        for table in TABLES:
            self._execute(_insert(table, range(oldest + self._rows, oldest + self._rows + 5)))
            self._execute(f"UPDATE {table} SET amount = amount + 1, updated_at = now() WHERE id IN ({updated})")
            self._execute(f"DELETE FROM {table} WHERE id BETWEEN {oldest} AND {oldest + 4}")


def _insert(table: str, ids: range) -> str:
    rows = (f"({n}, {n * 31 % 9973}, 'placed', {n % 997}.25, 'a note on row {n}', '2026-03-01', now())" for n in ids)
    return f"INSERT INTO {table} VALUES {', '.join(rows)}"


def _pipeline(source: dict[str, str], warehouse: dict[str, Any], **block: Any) -> dict[str, Any]:
    tables = {table: {"key": "id"} for table in TABLES}
    return {
        "warehouse": warehouse,
        "connections": {"shop": source},
        "replicate": {"shop": {"log": True, "tables": tables, **block}},
    }


def _duckdb(folder: Path, name: str, **settings: str) -> dict[str, str]:
    return {"type": "duckdb", "path": str(folder / f"{name}.duckdb"), **settings}


def _catch_up(pipeline: dict[str, Any], changes: int | None) -> Sample:
    sample = call("ours_log", ["run", pipeline])
    if changes and sample.value != changes:
        raise SystemExit(f"A run merged {sample.value} of {changes} changes")
    return sample


@contextmanager
def _postgres_shop(cluster: postgres.Cluster, rows: int) -> Iterator[tuple[dict[str, str], Shop, Any]]:
    with cluster.database() as source, psycopg.connect(source["url"], autocommit=True, prepare_threshold=None) as db:
        yield source, Shop(lambda sql: db.execute(sql.encode()), "postgres", rows), db


def run(folder: Path, report: Report, scale: int) -> None:
    changes = scale * 2 // 5
    rows = scale // 10
    with postgres.start() as cluster:
        _backlog_in_postgres(cluster, folder, report, changes=changes, rows=rows)
        _lag(cluster, folder, report, rows=rows)
        _memory(cluster, folder, report, changes=changes // 2, rows=rows)
    _backlog_in_mariadb(folder, report, changes=changes, rows=rows)


def _backlog_in_postgres(cluster: postgres.Cluster, folder: Path, report: Report, *, changes: int, rows: int) -> None:
    with _postgres_shop(cluster, rows) as (source, shop, db):
        plain = _pipeline(source, _duckdb(folder, "plain"))
        with_history = _pipeline(source, _duckdb(folder, "history"), history=True)
        for pipeline in (plain, with_history):
            _catch_up(pipeline, None)
        db.execute("CREATE PUBLICATION bare FOR ALL TABLES")
        db.execute("SELECT pg_create_logical_replication_slot('bare', 'pgoutput')")

        def receive() -> Sample:
            (end,) = db.execute("SELECT CAST(pg_current_wal_flush_lsn() AS text)").fetchone()
            options = ["-o", "proto_version=1", "-o", "publication_names=bare", "--fsync-interval=0", "--endpos", end]
            program = postgres.programs() / "pg_recvlogical"
            taken = timed([program, "-d", source["url"], "--slot=bare", "--start", *options, "-f", "/dev/null"])
            return Sample(taken, taken, 0)

        def write() -> None:
            shop.change(changes)
            db.execute("CHECKPOINT")

        historical = f"{OURS}, with `history`"
        rivals = {
            OURS: lambda: _catch_up(plain, changes),
            historical: lambda: _catch_up(with_history, changes),
            "pg_recvlogical": receive,
        }
        found = interleave(LONG_ROUNDS, rivals, write)
    _show(report, f"{changes:,} changes from PostgreSQL", found)
    bare = found["pg_recvlogical"].seconds
    report.ratio("A backlog into Silver, against pg_recvlogical into /dev/null", found[OURS].seconds, bare, 1.5)
    report.ratio("The same with history", found[historical].seconds, bare, None)


def _backlog_in_mariadb(folder: Path, report: Report, *, changes: int, rows: int) -> None:
    with mysql.start() as server, server.database() as source:
        database = source["url"].rpartition("/")[2]
        with server.connect(database) as connection, connection.cursor() as cursor:
            shop = Shop(cursor.execute, "mysql", rows)
            pipeline = _pipeline(source, _duckdb(folder, "mariadb"))
            _catch_up(pipeline, None)
            login = {"host": "127.0.0.1", "port": server.port, "user": "tester", "password": mysql.PASSWORD}
            start: list[object] = []

            def write() -> None:
                cursor.execute("SHOW MASTER STATUS")
                start[:] = cursor.fetchone()[:2]
                shop.change(changes)

            rivals = {
                OURS: lambda: _catch_up(pipeline, changes),
                "mysql-replication": lambda: call("binlog", ["count", login, *start]),
            }
            found = interleave(LONG_ROUNDS, rivals, write)
    if found["mysql-replication"].value != changes:
        raise SystemExit(f"The library read {found['mysql-replication'].value} of {changes} changes")
    _show(report, f"{changes:,} changes from MariaDB", found)
    bare = found["mysql-replication"].seconds
    report.ratio("A backlog of MariaDB into Silver, against its library alone", found[OURS].seconds, bare, None)


def _show(report: Report, title: str, found: dict[str, Sample]) -> None:
    rows = [(name, seconds(each.seconds), seconds(each.whole_seconds)) for name, each in found.items()]
    report.table(title, ["", "In process", "Whole process"], rows)


def _memory(cluster: postgres.Cluster, folder: Path, report: Report, *, changes: int, rows: int) -> None:
    with _postgres_shop(cluster, rows) as (source, shop, _):
        pipeline = _pipeline(source, _duckdb(folder, "capped", **CAPPED))
        _catch_up(pipeline, None)
        for what, as_one in (("a backlog", False), ("one transaction", True)):
            peaks = []
            for size in (10 * changes, changes):
                shop.change(size, as_one_transaction=as_one)
                peaks.append(_catch_up(pipeline, None if as_one else size).peak_mb)
            report.ratio(f"Peak memory for {what}: {10 * changes:,} changes against {changes:,}", *peaks, 1.5, "MB")


def _lag(cluster: postgres.Cluster, folder: Path, report: Report, *, rows: int) -> None:
    """The time from each commit until a reader of the warehouse, which is PostgreSQL too, sees it in Silver."""
    with _postgres_shop(cluster, rows) as (source, _, db), cluster.database() as warehouse:
        pipeline = _pipeline(source, warehouse, history=True)
        _catch_up(pipeline, None)
        path = folder / "pipeline.yaml"
        path.write_text(yaml.safe_dump(pipeline))
        committed: list[float] = []
        total = TRANSACTIONS_A_SECOND * FOLLOWED_SECONDS

        def write() -> None:
            began = time.perf_counter()
            for number in range(total):
                time.sleep(max(began + number / TRANSACTIONS_A_SECOND - time.perf_counter(), 0))
                new = range(rows + number, rows + number + 1)
                paid = f"UPDATE customers SET amount = amount + 1 WHERE id = {number * 7919 % rows}"
                db.execute("; ".join([*(_insert(table, new) for table in TABLES[1:]), paid]).encode())
                committed.append(time.perf_counter())

        command = [Path(sys.executable).with_name("incremental-assets"), "run", path, "--follow"]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL) as process,
            psycopg.connect(warehouse["url"]) as reader,
        ):
            time.sleep(5)  # for its start
            writer = threading.Thread(target=write)
            writer.start()
            seen: list[float] = []
            while len(seen) < total and process.poll() is None:
                time.sleep(0.02)
                (newest,) = reader.execute("SELECT MAX(id) FROM silver.orders").fetchall()[0]
                reader.rollback()
                seen += [time.perf_counter()] * (newest + 1 - rows - len(seen))
            writer.join()
            process.send_signal(signal.SIGTERM)
    percentiles = quantiles([end - start for start, end in zip(committed, seen, strict=True)], n=100)
    rate = total / (committed[-1] - committed[0])
    lags = [seconds(percentiles[number - 1]) for number in (50, 95, 99)]
    report.table(f"`--follow`, at {rate:.0f} transactions a second", ["Median lag", "95%", "99%"], [lags])
    report.ratio("95% of commits are in Silver within, against 2 s", percentiles[94], 2, 1)
