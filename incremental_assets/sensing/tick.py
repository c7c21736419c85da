"""One tick of the sensor: which tables to look at, and which of the work that is due to ask for."""

import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from incremental_assets.core.digests import mark
from incremental_assets.core.errors import LockError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import Result
from incremental_assets.pipeline import Pipeline
from incremental_assets.sensing import pace
from incremental_assets.sensing.cursor import Asked, Cursor
from incremental_assets.sensing.deadline import Overdue, within
from incremental_assets.sensing.survey import Report, Survey
from incremental_assets.sources import source_of
from incremental_assets.sources.polling import SELDOM, Due, Listing, PollState
from incremental_assets.state.session import Session

PATIENCE = 5.0  # seconds that a tick waits for files to settle, rather than leave them to the next
BUDGET = 35.0  # seconds after which a tick starts no further look; Dagster allows it 60
LOOK = 12.0  # seconds that one look may take
REST = 3600.0  # seconds for which a table is left to runs, once a look at it has run out of time


@dataclass
class Tick:
    """What a tick decided."""

    cursor: str = ""
    wanted: dict[TableKey, str] = field(default_factory=dict)  # the tables to run, each with the reason
    run_key: str = ""
    attempt: int = 0
    unsettled: list[str] = field(default_factory=list)  # for the run's `Options.unsettled`
    observed: dict[TableKey, Result] = field(default_factory=dict)  # the external tables that changed
    seen: dict[str, str] = field(default_factory=dict)  # what was seen of each Bronze table
    broken: dict[str, str] = field(default_factory=dict)  # those that could not be looked at, each with the error


def sense(
    pipeline: Pipeline, cursor: str | None, busy: Collection[TableKey] = (), red: Collection[TableKey] = ()
) -> Tick:
    """Decide what to run. `busy` are the keys of the tables that have an unfinished run.

    `red` are those that show as failed, which only a run of them can end.
    """
    return _Sensing(pipeline, Cursor.read(cursor), busy, red).decide()


class _Sensing:
    def __init__(
        self, pipeline: Pipeline, cursor: Cursor, busy: Collection[TableKey], red: Collection[TableKey]
    ) -> None:
        self.red = red
        self.pipeline, self.cursor, self.busy, self.tick = pipeline, cursor, busy, Tick()
        self.now, self.period = time.time(), pace.tick_seconds(pipeline)
        cursor.watches = {name: cursor.watches.get(name, PollState()) for name in pipeline.bronze}
        slots = [self._slot(key, name) for name in pipeline.bronze for key in pipeline.with_readers(name)]
        cursor.asked = {slot: cursor.asked[slot] for slot in slots if slot in cursor.asked}

    def decide(self) -> Tick:
        tick, cursor = self.tick, self.cursor
        # The longest unseen come first, so that every table has its turn even if time runs out.
        reports = self._look(sorted(cursor.watches, key=lambda name: cursor.watches[name].looked_at))
        settling = {name: report.finding.settles_at for name, report in reports.items()}
        soon = {name: at for name, at in settling.items() if at and at <= time.time() + PATIENCE}
        if soon:
            time.sleep(max(max(soon.values()) - time.time(), 0) + 0.01)
            for name in soon:
                cursor.watches[name].follow = True
            reports |= self._look(soon)
        for name, report in reports.items():
            self._weigh(name, report)
        if tick.wanted:
            cursor.requests += 1
            # A run key is spent even when its run fails, and stays spent when the cursor is reset.
            tick.run_key = f"{int(self.now * 1000)}-{cursor.requests}-{mark(tick.wanted)}-attempt-{tick.attempt}"
        tick.cursor = cursor.write()
        return tick

    def _look(self, names: Iterable[str]) -> dict[str, Report]:
        # What needs no warehouse is seen first, since a session on DuckDB keeps every run waiting.
        chosen: dict[str, Listing | None] = {}
        for name in names:
            try:
                chosen |= self._choose(name)
            except Exception as error:
                self._note_error(name, error)
        reports: dict[str, Report] = {}
        while chosen:
            self._survey(chosen, reports)
        return reports

    def _survey(self, chosen: dict[str, Listing | None], reports: dict[str, Report]) -> None:
        """Move tables from `chosen` to `reports` on one session, until a look that is overdue takes that with it."""
        with ExitStack() as stack:
            session = stack.enter_context(Session(self.pipeline, "Dagster sensor", lock_timeout=timedelta(0)))
            survey = Survey(session, self.red)
            try:
                _ = survey.states  # a warehouse that cannot be reached fails the tick, once for all tables
            except LockError as error:
                while chosen:
                    self._note_error(chosen.popitem()[0], error)
            for name in list(chosen):
                source, watch, glance = source_of(self.pipeline, name), self.cursor.watches[name], chosen.pop(name)
                poll = source.poll_seconds(SELDOM)
                try:
                    if self._is_slow(name):
                        reports[name] = survey.leave_to_a_run(source, poll)
                    elif reports and time.time() - self.now > BUDGET + PATIENCE:
                        self._postpone(name, "left for the next tick")
                    else:
                        instead = survey.leave_to_a_run(source, poll)  # while the session is ours to use
                        look = partial(survey.look, source, watch, glance, time.time())
                        reports[name] = within(LOOK, look, session.cancel, session.close)
                except Overdue:
                    reports[name], watch.slow_at = instead, self.now
                    stack.pop_all()
                    return
                except Exception as error:
                    self._note_error(name, error)

    def _choose(self, name: str) -> dict[str, Listing | None]:
        """The table with a glance at its source, if this is the time to look at it."""
        watch = self.cursor.watches[name]
        if any(key in self.busy for key in self.pipeline.with_readers(name)):
            self._postpone(name, "a run is under way")
            return {}
        if time.time() - self.now > BUDGET:
            self._postpone(name, "left for the next tick")
            return {}
        wait = self._until_next_look(name)
        on_time = watch.follow or not wait
        if self._is_slow(name) and on_time:
            return {name: None}
        try:
            glance = (
                None
                if self._is_slow(name)
                else within(LOOK, partial(source_of(self.pipeline, name).listing, on_time=on_time))
            )
        except Overdue:
            watch.slow_at = self.now
            return {name: None}
        if on_time or (glance and glance.mark != watch.listing):
            return {name: glance}
        self.tick.seen[name] = ("the folder is as it was; " if glance else "") + f"next look in {wait:.0f} s"
        return {}

    def _is_slow(self, name: str) -> bool:
        return bool(self._left(self.cursor.watches[name].slow_at, REST))

    def _until_next_look(self, name: str) -> float:
        interval = pace.of(self.pipeline, name).look
        return 0 if interval <= self.period else self._left(self.cursor.watches[name].looked_at, interval)

    def _left(self, since: float, wait: float) -> float:
        """What is left of a wait. Nothing, if the clock has stepped back."""
        return max(since + wait - self.now, 0) if since <= self.now else 0

    def _looked(self, name: str, follow: bool) -> None:
        watch = self.cursor.watches[name]
        if not self._until_next_look(name):  # a look out of turn does not put off the regular one
            watch.looked_at = self.now
        watch.follow = follow

    def _postpone(self, name: str, reason: str) -> None:
        self.tick.seen[name] = reason
        self.cursor.watches[name].follow = True

    def _note_error(self, name: str, error: Exception) -> None:
        if isinstance(error, LockError):
            self._postpone(name, str(error).partition(". Run again")[0])
        else:
            self.tick.broken[name] = " ".join(str(error).split()) or type(error).__name__
            self._looked(name, follow=False)

    def _weigh(self, name: str, report: Report) -> None:
        """Ask for what is due, unless the same was asked for too short a time ago."""
        tick, family, finding = self.tick, self.pipeline.with_readers(name), report.finding
        seen = finding.seen
        for due in finding.due:
            if waiting := self._ask(due, self._slot(due.key, name)):
                seen.append(waiting)
        if not report.busy:
            for key in set(family) - {due.key for due in finding.due}:
                self.cursor.asked.pop(self._slot(key, name), None)
        if report.observed:
            tick.observed[family[0]] = report.observed
        tick.unsettled += finding.unsettled
        tick.seen[name] = "; ".join(seen)
        self._looked(name, follow=report.busy or bool(finding.unsettled) or any(key in tick.wanted for key in family))

    def _slot(self, key: TableKey, bronze: str) -> str:
        """Where the cursor keeps a request. Those for each source of one Silver back off apart."""
        return f"{key} from {bronze}" if len(self.pipeline.upstream(key)) > 1 else str(key)

    def _ask(self, due: Due, slot: str) -> str | None:
        """Request a table, or else say why not yet."""
        last, attempt = self.cursor.asked.get(slot), 1
        if last and set(due.causes) <= set(last.causes):
            attempt = last.attempt + 1
            if wait := self._left(last.at, max(pace.backoff_seconds(last.attempt), due.gap)):
                return f"{due.key} is still due after attempt {last.attempt}: {due.why}; next attempt in {wait:.0f} s"
        elif last and (wait := self._left(last.at, due.gap)):
            return f"next poll in {wait:.0f} s"
        self.cursor.asked[slot] = Asked(causes=due.causes, at=self.now, attempt=attempt)
        followers = self.pipeline.with_readers(due.key.name)[1:] if due.with_silvers else []
        self.tick.wanted |= {due.key: due.why} | dict.fromkeys(followers, f"it reads {due.key}")
        self.tick.attempt = max(self.tick.attempt, attempt)
        return None
