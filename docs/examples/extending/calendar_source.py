"""A source: the days of the calendar, up to today."""

from collections.abc import Callable
from datetime import date, timedelta

import pyarrow as pa

from incremental_assets.bronze.batch import ArrowRows, Batch, TableBatch
from incremental_assets.core import names
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import DATE
from incremental_assets.declaration.source import SourceSettings
from incremental_assets.sources.base import Batches, ReadContext, Source
from incremental_assets.state.model import Details


class Calendar(SourceSettings):
    """A Bronze table with a row for each day."""

    start: date


class CalendarCheckpoint(Details):
    """Where the next run goes on."""

    next_day: date | None = None


class CalendarSource(Source):
    settings: Calendar

    def describe(self, text: Callable[[object], str]) -> str:
        return f"Every day since {text(self.settings.start)}."

    def read(self, context: ReadContext) -> Batches:
        table = context.table(self.key)
        now = table.write_time()
        first = table.state.load(CalendarCheckpoint).next_day or self.settings.start
        count = max((now.date() - first).days + 1, 0)
        days = pa.record_batch(
            {
                "day": pa.array([first + timedelta(days=offset) for offset in range(count)], pa.date32()),
                names.ROW_NUMBER: pa.array(range(1, count + 1), pa.int64()),
            }
        )
        rows = ArrowRows(
            batches=lambda: [days], constants={names.INGESTED: now, names.UPDATED: now}, delivery="the calendar"
        )
        result = BronzeResult(status="", watermark=now)
        given = TableBatch(key=self.key, result=result, written_at=now, schema={"day": DATE}, rows=[rows])
        yield Batch([given], CalendarCheckpoint(next_day=first + timedelta(days=count)))
