"""Projects that extract from a database, for each pair of warehouse and source."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from incremental_assets.sources.database.state import DatabaseDetails
from tests.site import Site, counts, table_key

LOCAL = [(name, None) for name in ("duckdb", "postgres", "snowflake", "oracle")]
ACROSS = [("duckdb", "postgres"), ("duckdb", "oracle")]
EVERY_PAIR = [(warehouse, source) for warehouse, _ in LOCAL for source in ("postgres", "oracle")]


def routes(pairs):
    """Run a test for each warehouse and source. No source means a table in the warehouse."""
    pairs = [pytest.param(pair, marks=pytest.mark.needs(*filter(None, pair))) for pair in pairs]
    return pytest.mark.parametrize(
        "source", pairs, indirect=True, ids=lambda pair: f"{pair[1] or 'itself'}-to-{pair[0]}"
    )


def at(hour, minute=0, day=4):
    return datetime(2025, 3, day, hour, minute, tzinfo=UTC)


def as_accountadmin(monkeypatch):
    """Have Snowflake show all its open transactions, so that a cursor's loads are not followed by comparisons."""
    from incremental_assets.engines.snowflake.reader import SnowflakeReader

    original = SnowflakeReader.open_transactions
    monkeypatch.setattr(SnowflakeReader, "open_transactions", lambda *given: replace(original(*given), blind=None))


def blind(site):
    """Return why the last load of bronze/t could not rule out a late commit."""
    return site.state("bronze/t").load(DatabaseDetails).blind


def edit_details(site, edit):
    """Store what a function makes of the details of bronze/t."""
    details = json.dumps(edit(json.loads(site.state("bronze/t").details)))
    with site.session() as session:
        dialect = session.db.dialect
        ours = session.store.rows_of(session.table(table_key("bronze/t")))
        session.db.execute(
            f"UPDATE {session.store.job_state} SET {dialect.quote('details')} = {dialect.literal(details)} WHERE {ours}"
        )


def last_compared(site, **ago):
    """Move the last comparison of bronze/t into the past."""
    time = datetime.now(UTC) - timedelta(**ago)
    edit_details(site, lambda details: details | {"compared_at": time.isoformat()})


class Source(Site):
    """A project with a source table, whose clock the test sets."""

    connection = None
    clock = at(12)

    def extract(self, columns=None, silver=None, **database):
        self.table = self.create("orders", **columns or {"id": "bigint", "v": "text", "updated_at": "timestamp"})
        usual = {"connection": self.connection, "table": self.table, "key": "id", "cursor": "updated_at"}
        database = usual | {"timezone": "UTC"} | database
        self.declare({}, bronze={"database": database}, **silver or {})
        self.database = database

    def add(self, *rows):
        self.insert(self.table, *rows)

    def tick(self, clock=None, **options):
        """Run at a time, by default a minute later. Returns the rows loaded."""
        self.clock = clock or self.clock + timedelta(minutes=1)
        self.merged = counts(self.run(**options))
        return self.loaded.loaded_rows

    def reconcile(self, **options):
        self.clock += timedelta(minutes=1)
        return self.pipeline.reconcile(**options)["bronze/t"]
