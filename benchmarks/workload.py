"""The orders that every contender loads. The same arguments always give the same file."""

from pathlib import Path

import duckdb

CHANGED = 4000
NEW = 4000
RESENT = 1500
REPEATED = 500
RECENT = 20_000  # the newest keys, among which a "recent" increment changes rows
_STRIDE = 618_033_989  # a prime, so that multiples of it visit each key once, far apart


def orders(versions: str) -> str:
    """A SELECT of orders, from one of keys `k` and version numbers `v`. DuckDB and PostgreSQL both run it."""
    return f"""
        SELECT k AS order_id,
               k * 7919 % 100003 AS customer_id,
               'Customer ' || CAST(k * 7919 % 100003 AS TEXT) AS customer_name,
               (ARRAY['placed', 'paid', 'packed', 'shipped', 'delivered'])[(k + v) % 5 + 1] AS status,
               CAST((k * 104729 + v * 37) % 999983 * 0.01 AS DECIMAL(18,2)) AS amount,
               DATE '2025-01-01' + CAST(k % 365 AS INTEGER) AS order_date,
               TIMESTAMP '2026-01-01' + (k % 86400 + v * 86400) * INTERVAL '1 second' AS updated_at
        FROM ({versions}) versions"""


class Workload:
    """A first file of `keys` orders, and increments of 10,000 rows."""

    def __init__(self, folder: Path, keys: int) -> None:
        self.folder = folder
        self.keys = keys
        self.increments = 0
        folder.mkdir(parents=True)
        self.first = self._write(f"SELECT range AS k, 0 AS v FROM range(1, {keys + 1})")

    def increment(self, recent: bool = False) -> Path:
        """The next file: changed, new and re-sent rows, and later versions of some in the same file."""
        last = self.keys + self.increments * NEW
        old = f"(range + {self.increments * (CHANGED + RESENT)}) * {_STRIDE}"
        old = f"{last} - {old} % {RECENT}" if recent else f"1 + {old} % {self.keys}"
        self.increments += 1
        version = 2 * self.increments
        return self._write(
            f"""SELECT * FROM (
                SELECT {old} AS k, {version} AS v FROM range({CHANGED})
                UNION ALL SELECT {last} + 1 + range, 0 FROM range({NEW})
                UNION ALL SELECT {old}, 0 FROM range({CHANGED}, {CHANGED + RESENT})
                UNION ALL SELECT {old}, {version + 1} FROM range({REPEATED})
            ) ORDER BY hash(k, v)"""
        )

    def _write(self, versions: str) -> Path:
        path = self.folder / f"orders_{self.increments:05}.csv"
        with duckdb.connect() as db:
            db.execute("SET enable_progress_bar = false")
            db.sql(orders(versions)).write_csv(str(path))
        return path

    def _write_lines(self, select: str) -> Path:
        path = self.folder / f"orders_{self.increments:05}.jsonl"
        with duckdb.connect() as db:
            db.execute("SET enable_progress_bar = false")
            db.execute(f"COPY ({select}) TO '{path}' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')")
        return path


class Patches(Workload):
    """JSON Lines, in which a later version of an order has only its key, its time, its status and its amount."""

    def _write(self, versions: str) -> Path:
        patch = "json_object('order_id', order_id, 'status', status, 'amount', amount, 'updated_at', updated_at)"
        record = f"CASE WHEN updated_at < TIMESTAMP '2026-01-02' THEN to_json(o) ELSE {patch} END"
        return self._write_lines(f"SELECT {record} FROM ({orders(versions)}) o")


class WithLines(Workload):
    """JSON Lines, in which each order has a list of three lines."""

    def _write(self, versions: str) -> Path:
        line = "{'sku': 'SKU-' || (order_id + n) % 5000, 'qty': 1 + (day(updated_at) + n) % 9}"
        with_lines = f"SELECT *, list_transform([1, 2, 3], lambda n: {line}) AS lines FROM ({orders(versions)})"
        return self._write_lines(f"SELECT to_json(o) FROM ({with_lines}) o")
