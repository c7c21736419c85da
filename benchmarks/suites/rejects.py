"""What rejects cost at ten times their number, on DuckDB and PostgreSQL."""

from contextlib import ExitStack
from itertools import count
from pathlib import Path

from benchmarks.measure import call
from benchmarks.report import Report
from tests.servers import postgres

MOST_GROWTH = 15  # sorting ten times the rows takes more than ten times as long


def run(folder: Path, report: Report, scale: int) -> None:
    cases = {
        "one_key": ("Versions of one key, good and bad in turn", scale // 100),
        "rebuild": ("Rebuild with one row in a hundred an open reject", scale // 50),
    }
    attempts = count()
    with ExitStack() as stack:
        cluster = stack.enter_context(postgres.start())

        def seconds(engine: str, function: str, rows: int) -> float:
            warehouse = stack.enter_context(cluster.database()) if engine == "PostgreSQL" else {"type": "duckdb"}
            place = folder / str(next(attempts))
            return float(call("ours_rejects", [function, place, warehouse, rows]).value)

        for engine in ("DuckDB", "PostgreSQL"):
            for function, (title, rows) in cases.items():
                large = seconds(engine, function, 10 * rows)
                small = seconds(engine, function, rows)
                report.ratio(f"{title}, on {engine}: {10 * rows:,} rows against {rows:,}", large, small, MOST_GROWTH)
