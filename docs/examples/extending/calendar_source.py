"""A source: the days of the calendar, up to today."""

from collections.abc import Callable
from datetime import date, timedelta

from incremental_assets.bronze.table import Batch, BronzeTable, Rows
from incremental_assets.core import names
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import BIGINT, DATE
from incremental_assets.declaration.source import SourceSettings
from incremental_assets.sources.base import Loaded, Source
from incremental_assets.sources.needs import Needs
from incremental_assets.state.model import Details
from incremental_assets.state.run import Run


class Calendar(SourceSettings):
    """A Bronze table with a row for each day."""

    start: date


class CalendarDetails(Details):
    next_day: date | None = None


class CalendarSource(Source):
    settings: Calendar

    def describe(self, text: Callable[[object], str]) -> str:
        return f"Every day since {text(self.settings.start)}."

    def load(self, run: Run, needs: Needs) -> Loaded:
        d, now, bronze = run.db.dialect, run.write_time(), BronzeTable(run)
        first = run.state.load(CalendarDetails).next_day or self.settings.start
        days = [(first + timedelta(n), n + 1) for n in range((now.date() - first).days + 1)]
        staged = run.db.stage_rows("days", {"day": DATE, names.ROW_NUMBER: BIGINT}, days)
        rows = Rows(
            ["day", names.ROW_NUMBER, names.INGESTED, names.UPDATED, names.BATCH],
            f"SELECT s.*, {d.literal(now)}, {d.literal(now)}, {d.literal(run.batch_id)} FROM {staged} s",
        )
        bronze.prepare({"day": DATE})
        batch = Batch([rows], now, details=CalendarDetails(next_day=first + timedelta(len(days))))
        return Loaded(bronze.append(batch, lambda _: BronzeResult(status="", watermark=now)), bronze.preview)
