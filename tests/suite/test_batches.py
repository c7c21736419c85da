"""A source that feeds several tables: each batch commits whole, together with its checkpoint."""

from contextlib import suppress

import pyarrow as pa
import pytest

from incremental_assets import DatabaseError
from incremental_assets.bronze import loader
from incremental_assets.bronze.batch import ArrowRows, Batch, TableBatch
from incremental_assets.core import names
from incremental_assets.core.errors import TransientError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import TEXT
from incremental_assets.pipeline.table import load
from incremental_assets.sources import Source
from incremental_assets.state import protocol
from incremental_assets.state.model import Details
from incremental_assets.state.run import Run
from incremental_assets.state.upgrade import make_current
from tests.site import failing_at, intercepted

ORDERS = TableKey("bronze", "orders")
LINES = TableKey("bronze", "lines")
TRANSACTIONS = [{ORDERS: ["o1"], LINES: ["l1", "l2"]}, {LINES: ["l3"]}, {ORDERS: ["o2"]}]


class Position(Details):
    transactions: int = 0


class Log(Source):
    """Gives each of TRANSACTIONS as a batch."""

    def __init__(self, bronze):
        super().__init__("orders", bronze, None)

    def describe(self, text):
        return "A log."

    def read(self, context):
        done = max(context.state(key).load(Position).transactions for key in (ORDERS, LINES))
        for number in range(done, len(TRANSACTIONS)):
            tables = [self.rows(context.table(key), ids) for key, ids in TRANSACTIONS[number].items()]
            yield Batch(tables, Position(transactions=number + 1), last=False)
        yield Batch([])

    def rows(self, table, ids):
        now = table.write_time()
        batch = pa.record_batch({"id": ids, names.ROW_NUMBER: range(1, len(ids) + 1)})
        rows = ArrowRows(batches=lambda: [batch], constants={names.INGESTED: now, names.UPDATED: now}, delivery="log")
        result = BronzeResult(status="", watermark=now)
        return TableBatch(key=table.key, result=result, written_at=now, schema={"id": TEXT}, rows=[rows])


class Shop:
    def __init__(self, site):
        self.site = site
        site.config["bronze"] = {key.name: {"files": {"path": "landing"}} for key in (ORDERS, LINES)}
        site.config["silver"] = {}
        self.source = Log(site.pipeline.bronze["orders"])

    def load(self, **options):
        """Return each table's loaded rows and its size."""
        with self.site.session() as session:
            runs = [Run(session, key, Options(**options)) for key in (ORDERS, LINES)]
            previews = load(self.source, runs)
            self.previewed = {key: session.db.count(preview.table) for key, preview in previews.items()}
            return [(loader.total(run.results).loaded_rows, loader.total(run.results).row_count) for run in runs]

    def stored(self):
        """Return the checkpoint, and the ids in both tables."""
        with self.site.session() as session:
            tables = [session.table(key) for key in (ORDERS, LINES)]
            done = max(session.store.state(table).load(Position).transactions for table in tables)
            found = [table for table in tables if session.db.find(table)]
            select = f"SELECT {session.db.dialect.quote('id')} FROM"
            return done, sorted(value for table in found for (value,) in session.db.rows(f"{select} {table}"))


def ids_of(transactions):
    return sorted(value for tables in transactions for ids in tables.values() for value in ids)


@pytest.fixture
def shop(site):
    return Shop(site)


@pytest.mark.everywhere
def test_every_table_gets_its_rows_with_the_checkpoint(shop):
    assert shop.load() == [(2, 2), (3, 3)]
    assert shop.stored() == (3, ids_of(TRANSACTIONS))
    assert shop.load() == [(0, 2), (0, 3)]
    assert set(shop.site.pipeline.status().status) == {"IDLE"}


def test_a_dry_run_previews_all_the_batches_and_stores_none(shop):
    assert shop.load(dry_run=True) == [(2, 2), (3, 3)]
    assert shop.previewed == {ORDERS: 2, LINES: 3}
    assert shop.stored() == (0, [])


@pytest.mark.engines("duckdb", "postgres")
def test_after_a_failure_at_any_statement_the_rows_are_those_of_the_checkpoint(shop):
    with shop.site.session() as session:
        make_current(session)  # whose last step may fail without harm, and would let the whole load through
    seen = {0}
    statement = 1
    fired = True
    while fired:
        with failing_at(statement, DatabaseError("injected")) as fired, suppress(DatabaseError):
            shop.load()
        done, ids = shop.stored()
        assert ids == ids_of(TRANSACTIONS[:done])
        statement = statement + 1 if done in seen else 1  # the next batch's statements come earlier in a run
        seen.add(done)
    assert seen == {0, 1, 2, 3}


@pytest.mark.everywhere
def test_a_commit_whose_answer_is_lost_counts_once(shop, monkeypatch):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0,) * 5)
    shop.site.pipeline.run()  # which makes the state's tables
    recorded = []

    def lose_answers(engine, sql, send):
        answer = send()
        if sql.startswith("INSERT") and "runs" in sql.lower():
            recorded.append(sql)
        if sql == "COMMIT" and recorded:
            recorded.clear()
            raise TransientError("the connection dropped")
        return answer

    with intercepted(lose_answers):
        assert shop.load() == [(2, 2), (3, 3)]
    assert shop.stored() == (3, ids_of(TRANSACTIONS))
    assert set(shop.site.pipeline.status().status) == {"IDLE"}
