"""A program writes a file each day and loads it at once. With default settings nothing stops, warns or waits."""

import logging
import random
import time
from datetime import date, timedelta
from decimal import Decimal

import pytest

COLUMNS = {"id": "bigint", "customer": "text", "amount": "decimal(9,2)", "placed": "date"}
NAMES = ["Ann", "Dvořák", "O'Neil, Pat", "東京"]


def days(count):
    """Yield each day, with the orders that have changed and all that are open. On Sundays nothing happens."""
    chance = random.Random(1)
    orders = {}
    for number in range(count):
        today = date(2025, 12, 25) + timedelta(days=number)
        changed = []
        if today.weekday() != 6:
            for key in chance.sample(sorted(orders), min(len(orders) // 8, 2)):
                del orders[key]
            keys = [*chance.sample(sorted(orders), len(orders) // 4), *range(10 * number, 10 * number + 3)]
            changed = [(key, chance.choice(NAMES), Decimal(chance.randrange(500_000)) / 100, today) for key in keys]
            orders.update((row[0], row) for row in changed)
        yield today, changed, sorted(orders.values())


@pytest.mark.engines("duckdb")
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("count", [5, pytest.param(365, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("snapshot", [False, True], ids=["upserts", "snapshots with history"])
def test_daily_files_load_without_a_stop_a_warning_or_a_wait(site, monkeypatch, caplog, snapshot, count):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    site.declare(COLUMNS, bronze={"files": {"path": "landing", "snapshot": snapshot}}, history=snapshot)
    pipeline = site.pipeline
    latest = {}
    versions = []
    for today, changed, open_orders in days(count):
        rows = open_orders if snapshot else changed
        lines = [",".join(COLUMNS), *('{},"{}",{},{}'.format(*row) for row in rows), ""]
        (site.landing / f"orders_{today}.csv").write_text("\n".join(lines), encoding="utf-8")
        results = pipeline.run()
        assert results["bronze/t"].loaded_rows == len(rows), today
        for result in results.values():
            assert (result.warnings, result.rejected_rows) == ((), 0), today
        latest.update((row[0], row) for row in changed)
        versions += changed
        assert results["silver/t"].row_count == len(open_orders if snapshot else latest), today

    assert site.rows() == (open_orders if snapshot else sorted(latest.values()))
    if snapshot:
        assert site.rows(table="silver/t__history") == sorted(versions)
    assert site.run(mode="rebuild").affected_rows == 0
    assert waits == []
    assert [record.message for record in caplog.records if record.levelno >= logging.WARNING] == []
