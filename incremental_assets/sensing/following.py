"""What `run --follow` runs next: all that the sensor and the schedules would, and a log's changes as soon as they come.

A log is watched without the warehouse, so that a DuckDB file stays free while nothing happens.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.pipeline import Pipeline
from incremental_assets.sensing import pace
from incremental_assets.sensing.tick import sense
from incremental_assets.sources import Source, source_of
from incremental_assets.sources.polling import has_come_round
from incremental_assets.state.session import Session

PAUSE = 0.2  # seconds between two looks, in which others can take a DuckDB file
_LONGEST_REST = 30.0  # seconds after runs that failed


class NextRun(NamedTuple):
    """The tables that are due, if any."""

    keys: Sequence[TableKey]
    options: Options


class Following:
    """Decides, again and again, which of some tables to run. `session` is for its looks at the sources."""

    def __init__(self, session: Session, pipeline: Pipeline, keys: Sequence[TableKey]) -> None:
        self._session = session
        self._pipeline = pipeline
        self._keys = keys
        self._logs: dict[str, list[Source]] = {}
        for key in keys:
            if key.layer == "bronze" and (source := source_of(pipeline, key.name)).shared_log:
                self._logs.setdefault(source.shared_log, []).append(source)
        self._positions: dict[TableKey, str | None] = {}  # after each table's last load
        self._failing: set[TableKey] = set()
        self._rest = 0.0
        self._resting_until = 0.0
        self._cursor: str | None = None
        self._next_tick = 0.0
        self._last_tick = datetime.now(UTC)

    def next_run(self) -> NextRun:
        """Return what is due now."""
        due: set[TableKey] = set()
        unsettled: Sequence[str] = ()
        if time.monotonic() >= self._next_tick:
            due, unsettled = self._tick()
        if time.monotonic() >= self._resting_until:
            for sources in self._logs.values():
                due.update(self._due_by_log(sources))
        return NextRun([key for key in self._keys if key in due], Options(unsettled=frozenset(unsettled)))

    def note(self, results: Mapping[TableKey, Result], failed: Collection[TableKey]) -> None:
        """Hear how a run has ended."""
        self._failing = (self._failing - results.keys()) | set(failed)
        for key, result in results.items():
            if isinstance(result, BronzeResult):
                self._positions[key] = result.log_position
        if any(self._failing.issuperset(layer) for sources in self._logs.values() for layer in self._layers(sources)):
            self._rest = min(max(2 * self._rest, 1.0), _LONGEST_REST)
        else:
            self._rest = 0.0
        self._resting_until = time.monotonic() + self._rest

    def _tick(self) -> tuple[set[TableKey], Sequence[str]]:
        """Return what the sensor and the schedules would ask for, and the deliveries that are still changing."""
        pipeline = self._pipeline
        now = datetime.now(UTC)
        due: set[TableKey] = set()
        for key, table in pipeline.tables.items():
            if has_come_round(table.schedule, since=self._last_tick, now=now):
                due.update(pipeline.with_readers(key.name) if key.layer == "bronze" else [key])
        self._last_tick = now
        self._next_tick = time.monotonic() + pace.tick_seconds(pipeline)
        try:
            tick = sense(pipeline, self._cursor)
        except IncrementalError as error:  # such as a warehouse that is down, which the next tick tries again
            self._session.log.warning("%s", error)
            return due, ()
        self._cursor = tick.cursor
        for name, cause in tick.broken.items():
            self._session.log.warning("bronze/%s cannot be checked: %s", name, cause)
        return due | tick.wanted.keys(), tick.unsettled

    def _layers(self, sources: Sequence[Source]) -> list[list[TableKey]]:
        """Return the Bronze tables of a log, and the Silver tables that read them, if any do."""
        silvers = [key for source in sources for key in self._pipeline.with_readers(source.key.name)[1:]]
        return list(filter(None, [[source.key for source in sources], silvers]))

    def _due_by_log(self, sources: Sequence[Source]) -> list[TableKey]:
        """Return a log's tables if it has news. One that fails while others do not is left to the ticks."""
        healthy = [source for source in sources if source.key not in self._failing]
        positions = {self._positions.get(source.key) for source in healthy if not source.bronze.schedule}
        has_news = any(sources[0].has_news(self._session, after=position) for position in positions if position)
        if not (has_news or self._rest):
            return []
        due = []
        for layer in self._layers(sources):
            due += [key for key in layer if key not in self._failing] or layer
        return due
