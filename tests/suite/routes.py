"""Projects that extract from a database, for each pair of warehouse and source."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.site import Site, counts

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


class Source(Site):
    """A project with a source table, whose clock the test sets."""

    connection = None
    clock = at(12)

    def extract(self, columns=None, silver=None, **database):
        self.table = self.create("orders", **columns or {"id": "bigint", "v": "text", "updated_at": "timestamp"})
        database = {"connection": self.connection, "table": self.table, "key": "id", "cursor": "updated_at", **database}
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
