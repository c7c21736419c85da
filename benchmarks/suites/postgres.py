"""An increment in a PostgreSQL warehouse, beside a hand-written COPY and MERGE."""

import time
from contextlib import ExitStack
from pathlib import Path

import psycopg

from benchmarks.entrant import Entrant, check_agreement, increments
from benchmarks.report import Report
from benchmarks.suites import OURS, ROUNDS, SQL
from benchmarks.workload import Workload
from tests.servers import postgres


def run(folder: Path, report: Report, scale: int) -> None:
    workload = Workload(folder / "files", scale)
    with ExitStack() as stack:
        cluster = stack.enter_context(postgres.start(durable=True))

        def database() -> dict[str, str]:
            return {"url": stack.enter_context(cluster.database())["url"]}

        entrants = {
            name: Entrant(module, folder / module, database(), database)
            for name, module in ((OURS, "ours"), (SQL, "postgres_sql"))
        }
        first = [entrant.first_load(workload, warm=False).seconds for entrant in entrants.values()]
        report.ratio("First load on PostgreSQL, against COPY and MERGE", *first, 1.2)
        for entrant in entrants.values():
            with psycopg.connect(entrant.settings["url"], autocommit=True) as db:
                db.execute("VACUUM ANALYZE")  # or autovacuum would, in the middle of someone's turn
                db.execute("CHECKPOINT")

        scanned = _scanned_rows(entrants[OURS])
        ours, sql = increments(ROUNDS, {name: (entrant, workload) for name, entrant in entrants.items()}).values()
        scanned = _scanned_rows(entrants[OURS]) - scanned
        check_agreement(entrants)
    report.ratio("Increment on PostgreSQL, against COPY and MERGE", ours.seconds, sql.seconds, 1.2)
    report.table("Increments on PostgreSQL", ["Rows of Bronze and Silver read by sequential scans"], [[scanned]])


def _scanned_rows(entrant: Entrant) -> int:
    time.sleep(1)  # a backend reports its counts as it ends
    with psycopg.connect(entrant.settings["url"]) as db:
        ((rows,),) = db.execute("SELECT SUM(seq_tup_read) FROM pg_stat_user_tables WHERE relname = 'orders'")
        return int(rows)
