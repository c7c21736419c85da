"""One tick of the sensor: which tables to poll, and which of the work that is due to ask for."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from incremental_assets.core.digests import mark
from incremental_assets.core.errors import Held
from incremental_assets.core.keys import TableKey
from incremental_assets.core.redaction import message_of
from incremental_assets.core.results import Result
from incremental_assets.declaration import DuckDB
from incremental_assets.pipeline import Pipeline
from incremental_assets.sensing import pace
from incremental_assets.sensing.cursor import Asked, Cursor
from incremental_assets.sensing.deadline import OutOfTime, within
from incremental_assets.sensing.poller import Polled, Poller
from incremental_assets.sensing.shown import Shown
from incremental_assets.sources import source_of
from incremental_assets.sources.polling import SELDOM, Due, Listing, PollState
from incremental_assets.state.session import Session

PATIENCE = 5.0  # seconds that a tick waits for files to settle, rather than leave them to the next
BUDGET = 35.0  # seconds after which a tick starts no further poll; Dagster allows it 60
LONGEST_POLL = 12.0  # seconds
REST = 3600.0  # seconds for which a table is left to runs, once a poll of it has run out of time


class Request(NamedTuple):
    """One run to ask for."""

    connection: str | None  # from which all its tables come
    keys: list[TableKey]
    run_key: str
    attempt: int


@dataclass
class Tick:
    """What a tick decided."""

    cursor: str = ""
    wanted: dict[TableKey, str] = field(default_factory=dict)  # the tables to run, each with the reason
    requests: list[Request] = field(default_factory=list)  # those tables, as runs
    unsettled: list[str] = field(default_factory=list)  # for the run's `Options.unsettled`
    observed: dict[TableKey, Result] = field(default_factory=dict)  # the external tables that changed
    standings: dict[TableKey, Result] = field(default_factory=dict)  # of the polled tables, and of their sources
    idle: set[TableKey] = field(default_factory=set)  # the polled tables that no run is about to report on
    seen: dict[str, str] = field(default_factory=dict)  # what was seen of each Bronze table
    broken: dict[str, str] = field(default_factory=dict)  # those that could not be polled, each with the error


def sense(pipeline: Pipeline, cursor: str | None, shown: Shown | None = None) -> Tick:
    """Decide what to run. `cursor` is what the last tick left."""
    return _Sensing(pipeline, Cursor.read(cursor), shown or Shown()).decide()


class _Sensing:
    """One tick in progress. Tables go by their Bronze's name."""

    def __init__(self, pipeline: Pipeline, cursor: Cursor, shown: Shown) -> None:
        self._pipeline = pipeline
        self._cursor = cursor
        self._shown = shown
        self._attempts: dict[TableKey, int] = {}  # of the tables that are wanted
        self._tick = Tick()
        self._now = time.time()
        self._period = pace.tick_seconds(pipeline)
        # Forget the tables that are no longer declared.
        cursor.watches = {name: cursor.watches.get(name, PollState()) for name in pipeline.bronze}
        slots = [self._slot(key, name) for name in pipeline.bronze for key in pipeline.with_readers(name)]
        cursor.asked = {slot: cursor.asked[slot] for slot in slots if slot in cursor.asked}

    def decide(self) -> Tick:
        tick = self._tick
        remembered = self._cursor.watches
        # The longest unseen come first, so that every table has its turn even if time runs out.
        polled = self._poll(sorted(remembered, key=lambda name: remembered[name].looked_at))
        polled |= self._poll_again_once_settled(polled)
        for name, found in polled.items():
            self._request_due(name, found)
        tick.idle -= tick.wanted.keys()
        tick.requests = self._as_runs()
        tick.cursor = self._cursor.write()
        return tick

    # Polling

    def _poll_again_once_settled(self, polled: dict[str, Polled]) -> dict[str, Polled]:
        """Wait for the files that settle within PATIENCE, and poll their tables again."""
        soon = {}
        for name, found in polled.items():
            settles_at = found.finding.settles_at
            if settles_at and settles_at <= time.time() + PATIENCE:
                soon[name] = settles_at
        if not soon:
            return {}
        time.sleep(max(max(soon.values()) - time.time(), 0) + 0.01)
        for name in soon:
            self._cursor.watches[name].follow = True
        return self._poll(soon)

    def _poll(self, names: Iterable[str]) -> dict[str, Polled]:
        # What needs no warehouse is seen first, since a session on DuckDB keeps every run waiting.
        chosen: dict[str, Listing | None] = {}
        for name in names:
            try:
                chosen |= self._choose(name)
            except Exception as error:
                self._note_error(name, error)
                chosen[name] = None
        polled: dict[str, Polled] = {}
        while chosen:
            self._poll_on_one_session(chosen, polled)
        return polled

    def _choose(self, name: str) -> dict[str, Listing | None]:
        """Return the table with a listing of its source if this is the time to poll it, and else nothing."""
        remembered = self._cursor.watches[name]
        tables = self._pipeline.with_readers(name)
        if any(key in self._shown.busy for key in tables):
            self._postpone(name, "a run is under way")
            for asked in filter(None, (self._cursor.asked.get(self._slot(key, name)) for key in tables)):
                asked.busy_at = self._now
            return {}
        if time.time() - self._now > BUDGET:
            self._postpone(name, "left for the next tick")
            return {}
        wait = self._until_next_poll(name)
        on_time = remembered.follow or not wait or any(key in self._shown.unchecked for key in tables)
        listing = None
        if not self._is_slow(name):
            try:
                listing = within(LONGEST_POLL, partial(source_of(self._pipeline, name).listing, on_time=on_time))
            except OutOfTime:
                remembered.slow_at = self._now
                return {name: None}
        if on_time or (listing and listing.mark != remembered.listing):
            return {name: listing}
        next_poll = f"next look in {wait:.0f} s"
        self._tick.seen[name] = f"the folder is as it was; {next_poll}" if listing else next_poll
        return {}

    def _poll_on_one_session(self, chosen: dict[str, Listing | None], polled: dict[str, Polled]) -> None:
        """Move tables from `chosen` to `polled`, until a poll that runs out of time takes the session with it."""
        with ExitStack() as stack:
            session = stack.enter_context(Session(self._pipeline, "Dagster sensor", lock_timeout=timedelta(0)))
            try:
                # A warehouse that cannot be reached fails the tick, once for all.
                poller = Poller(session, self._shown, started=self._now)
            except Held as error:
                while chosen:
                    name, _ = chosen.popitem()
                    self._note_error(name, error)
                return
            for name in list(chosen):
                listing = chosen.pop(name)
                source = source_of(self._pipeline, name)
                remembered = self._cursor.watches[name]
                try:
                    instead = poller.leave_to_a_run(source, source.poll_seconds(SELDOM))  # while the session is ours
                    if poller.is_cut_off(source):  # which is why it was slow, if it was
                        remembered.slow_at = 0
                    if name in self._tick.broken:
                        polled[name] = poller.report_by_a_run(source, now=time.time())
                    elif self._is_slow(name):
                        polled[name] = instead
                    elif polled and time.time() - self._now > BUDGET + PATIENCE:
                        self._postpone(name, "left for the next tick")
                    else:
                        poll = partial(poller.poll, source, listing, remembered=remembered, now=time.time())
                        polled[name] = within(LONGEST_POLL, poll, cancel=session.cancel, clean_up=session.close)
                except OutOfTime:
                    polled[name] = instead
                    self._note_slow(name)
                    stack.pop_all()
                    return
                except Exception as error:
                    self._note_error(name, error)
                    if name in self._tick.broken:
                        polled[name] = poller.report_by_a_run(source, now=time.time())
            poller.store_synced()

    def _note_slow(self, name: str) -> None:
        """Leave a table to runs, and with it the others of its connection, which would take as long."""
        connections = {each: self._pipeline.connection_of(TableKey("bronze", each)) for each in self._pipeline.bronze}
        for each, connection in connections.items():
            if each == name or (connection and connection == connections[name]):
                self._cursor.watches[each].slow_at = self._now

    def _is_slow(self, name: str) -> bool:
        return self._left(self._cursor.watches[name].slow_at, REST) > 0

    def _until_next_poll(self, name: str) -> float:
        interval = pace.of(self._pipeline, name).poll
        if interval <= self._period:
            return 0
        return self._left(self._cursor.watches[name].looked_at, interval)

    def _left(self, since: float, wait: float) -> float:
        """Return what is left of a wait. Nothing is, if the clock has stepped back."""
        return max(since + wait - self._now, 0) if since <= self._now else 0

    def _note_polled(self, name: str, *, follow: bool) -> None:
        remembered = self._cursor.watches[name]
        if not self._until_next_poll(name):  # a poll out of turn does not put off the regular one
            remembered.looked_at = self._now
        remembered.follow = follow

    def _postpone(self, name: str, reason: str) -> None:
        self._tick.seen[name] = reason
        self._cursor.watches[name].follow = True

    def _note_error(self, name: str, error: Exception) -> None:
        if isinstance(error, Held):
            self._postpone(name, error.cause)
        else:
            self._tick.broken[name] = " ".join(message_of(error).split())

    # Requesting

    def _request_due(self, name: str, polled: Polled) -> None:
        """Ask for what is due, unless the same was asked for too short a time ago."""
        tick = self._tick
        finding = polled.finding
        tables = self._pipeline.with_readers(name)
        seen = list(finding.seen)
        for due in finding.due:
            why_not = self._request(due, self._slot(due.key, name))
            if why_not:
                seen.append(why_not)
        if not polled.busy:
            for key in set(tables) - {due.key for due in finding.due}:
                self._cursor.asked.pop(self._slot(key, name), None)
        if polled.observed:
            tick.observed[TableKey("bronze", name)] = polled.observed
        if polled.standings:
            tick.standings |= polled.standings
            tick.idle.update(tables)
        tick.unsettled += finding.unsettled
        tick.seen[name] = "; ".join(seen)
        requested = any(key in tick.wanted for key in tables)
        self._note_polled(name, follow=polled.busy or polled.cut_off or bool(finding.unsettled) or requested)

    def _slot(self, key: TableKey, bronze: str) -> str:
        """Return where the cursor keeps a request. Those for each source of one Silver back off apart."""
        return f"{key} from {bronze}" if len(self._pipeline.upstream(key)) > 1 else str(key)

    def _request(self, due: Due, slot: str) -> str | None:
        """Request a table, or else return why not yet."""
        last = self._cursor.asked.get(slot)
        attempt = 1
        if last and set(due.causes) <= set(last.causes):
            attempt = last.attempt + 1
            backoff = self._left(max(last.at, last.busy_at), pace.backoff_seconds(last.attempt))
            wait = max(backoff, self._left(last.at, due.gap))
            if wait:
                return f"{due.key} is still due after attempt {last.attempt}: {due.why}; next attempt in {wait:.0f} s"
        elif last:
            wait = self._left(last.at, due.gap)
            if wait:
                return f"next poll in {wait:.0f} s"
        self._cursor.asked[slot] = Asked(causes=due.causes, at=self._now, attempt=attempt)
        self._tick.wanted[due.key] = due.why
        if due.with_silvers:
            for name in self._pipeline.readers(due.key.name):
                self._tick.wanted[TableKey("silver", name)] = f"it reads {due.key}"
        self._attempts[due.key] = attempt
        return None

    def _as_runs(self) -> list[Request]:
        """Return a run for each connection, and one for the rest. On DuckDB runs would only wait for each other."""
        by_connection: dict[str | None, list[TableKey]] = {}
        for key in self._tick.wanted:
            connection = None if isinstance(self._pipeline.warehouse, DuckDB) else self._pipeline.connection_of(key)
            by_connection.setdefault(connection, []).append(key)
        requests = []
        for connection, keys in by_connection.items():
            self._cursor.requests += 1
            attempt = max(self._attempts.get(key, 1) for key in keys)
            # A run key is spent even when its run fails, and stays spent when the cursor is reset.
            run_key = f"{int(self._now * 1000)}-{self._cursor.requests}-{mark(keys)}-attempt-{attempt}"
            requests.append(Request(connection=connection, keys=keys, run_key=run_key, attempt=attempt))
        return requests
