"""Running a selection of tables: one after another, or several at once, each after those that it reads."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from incremental_assets.bronze import loader
from incremental_assets.bronze.table import Preview
from incremental_assets.core.errors import ConfirmationNeeded, DatabaseError, IncrementalError, SourceLocked
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.redaction import message_of
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.pipeline import retention
from incremental_assets.pipeline.groups import Commits, Outcomes, groups, run_group
from incremental_assets.pipeline.postponing import Postponed
from incremental_assets.pipeline.quiet import QuietPass
from incremental_assets.pipeline.table import check_name, run_table
from incremental_assets.pipeline.work import Work
from incremental_assets.sources import source_of
from incremental_assets.state.session import Session
from incremental_assets.state.upgrade import make_current

Outcome = tuple[TableKey, Result | Exception]
_CANCEL_AGAIN = 0.5  # seconds; a request to cancel misses a statement that is only just being sent


def run_tables(session: Session, keys: Sequence[TableKey], options: Options) -> Generator[Outcome, None, None]:
    """Yield each table's result or error as it finishes. A table that fails holds up only its own rows.

    A load that fails or is interrupted after it has committed rows comes with their result, and then with its error.
    A Bronze table whose purge is due comes a second time, with a `PurgeResult` or an error. A table that was not
    selected comes if it has changed together with one that was. Close the generator on the way out: that stops the
    tables that are still running.
    """
    session.outages.clear()
    failed: set[TableKey] = set()
    with closing(_run_selection(session, keys, options)) as outcomes:
        for key, outcome in outcomes:
            if isinstance(outcome, Exception):
                failed.add(key)
            yield key, outcome
    if options.mode == "incremental" and not options.dry_run:
        due = _due_purges(session, selected=set(keys), failed=failed)
        if due:
            yield from _run_selection(session, due, Options("retention"))


def _due_purges(session: Session, *, selected: set[TableKey], failed: set[TableKey]) -> list[TableKey]:
    """Return the Bronze tables to purge at the end of a run. Each waits until its Silvers have merged."""
    declaration = session.declaration
    candidates = []
    for name, bronze in declaration.bronze.items():
        if bronze.retention is None:
            continue
        tables = declaration.with_readers(name)
        if selected.intersection(tables) and failed.isdisjoint(tables):
            candidates.append(source_of(declaration, name))
    if not candidates:
        return []

    due = []
    try:
        work = Work(session, session.store.states())
        for source in candidates:
            state = work.state(source.key)
            if not retention.is_due(state, source.bronze.retention, state.read_at):
                continue
            _, *silvers = declaration.with_readers(source.key.name)
            if not any(work.of_silver(key, source, token=None) for key in silvers if key not in selected):
                due.append(source.key)
    except DatabaseError as error:  # the loads have committed, and the purges stay due
        session.log.warning("Purges are left to the next run, after: %s", error)
        session.close()
        return []
    return due


def _run_selection(session: Session, keys: Sequence[TableKey], options: Options) -> Generator[Outcome, None, None]:
    selection = _Selection(session, keys, options)
    threads = min(session.declaration.parallel, len(keys))
    # A dry run's rows are in one session's work tables, and two purges may want one Silver.
    needs_one_session = options.dry_run or options.mode == "retention"
    try:
        yield from selection.finish_quiet()
        if threads > 1 and not needs_one_session and _prepare_state(session):
            yield from selection.run_in_threads(threads)
        yield from selection.run_in_turn()
        while selection.resume_postponed():
            yield from selection.run_in_turn()
    except KeyboardInterrupt:
        yield from selection.report_interrupted()
        raise


def _prepare_state(session: Session) -> bool:
    """Make the state's tables before any thread needs them. If that fails, so will each table, and say why."""
    try:
        make_current(session)
    except IncrementalError:
        session.close()
        return False
    return True


class _Running(NamedTuple):
    """The tables that a thread is running, on a session of its own."""

    keys: Sequence[TableKey]
    session: Session


class _Selection:
    """The tables of one run, and which of them can start."""

    def __init__(self, session: Session, keys: Sequence[TableKey], options: Options) -> None:
        self._session = session
        self._options = options
        self._upstream = session.declaration.upstream
        self._groups = {} if options.mode == "retention" else groups(session.declaration)
        self._waiting = list(keys)
        self._unfinished = set(keys)
        self._failed: set[TableKey] = set()
        self._partly_loaded: set[TableKey] = set()  # those of them that committed rows before they failed
        self._asked_for_work: set[TableKey] = set()
        self._previews: dict[TableKey, Preview] = {}
        self._commits: Commits = defaultdict(list)
        self._postponed = Postponed(session)

    def run_in_turn(self) -> Iterator[Outcome]:
        """Run the tables that can start, one after another."""
        for layer in ("bronze", "silver"):
            while taken := self.take(layer):
                yield from self.report_all(taken, self.run(self._session, taken))
            yield from self.finish_quiet()

    def resume_postponed(self) -> bool:
        """Wait a little, and let the postponed tables start again. Return False if there are none."""
        keys = self._postponed.after_a_pause(may_disconnect=not self._previews)
        self._waiting += keys
        return bool(keys)

    def take(self, layer: str) -> list[TableKey]:
        """Return the next table of a layer that can start, with those that are waiting to commit together with it."""
        for key in self._ready(layer):
            together = [each for each in self._groups.get(key, [key]) if each in self._waiting]
            if not all(self._unfinished.isdisjoint(self._upstream(each)) for each in together):
                continue
            self._waiting = [each for each in self._waiting if each not in together]
            if taken := list(filter(self._has_input, together)):
                return taken
        return []

    def _has_input(self, key: TableKey) -> bool:
        """Return False, and say so, if all that a table reads has failed without loading anything."""
        sources = self._upstream(key)
        if sources and self._failed.issuperset(sources) and self._partly_loaded.isdisjoint(sources):
            self._session.log.warning("%s: not run, because %s failed", key, " and ".join(map(str, sources)))
            return False
        return True

    def _ready(self, layer: str) -> Iterator[TableKey]:
        for key in [key for key in self._waiting if key.layer == layer]:
            if self._unfinished.isdisjoint(self._upstream(key)):
                yield key

    def finish_quiet(self) -> Iterator[Outcome]:
        """Finish together the tables that can start, and that have nothing to do."""
        quiet = QuietPass(self._session, self._options)
        for layer in ("bronze", "silver"):
            candidates = [
                key
                for key in self._ready(layer)
                if key not in self._asked_for_work and self._failed.isdisjoint(self._upstream(key))
            ]
            self._asked_for_work.update(candidates)
            for key, result in quiet.finish(candidates):
                self._waiting.remove(key)
                yield from self.report(key, result)

    def run(self, session: Session, keys: Sequence[TableKey]) -> Outcomes:
        """Run the tables that were taken together. Return the result or the error of each that is not postponed."""
        key = keys[0]
        session.may_postpone = self._postponed.has_time(key, in_group=key in self._groups)
        try:
            for each in keys:
                check_name(session, each)
            if key in self._groups:
                selected = dict.fromkeys(keys, self._options)
                outcomes = run_group(
                    session, self._groups[key], selected, previews=self._previews, commits=self._commits
                )
            else:
                outcomes = {key: self._run_alone(session, key)}
        except Exception as error:
            outcomes = dict.fromkeys(keys, error)
        if session.may_postpone:
            locked = [each for each, outcome in outcomes.items() if isinstance(outcome, SourceLocked)]
            self._postponed.add([each for each in locked if each in keys], in_group=key in self._groups)
            outcomes = {each: outcome for each, outcome in outcomes.items() if each not in locked}
        return outcomes

    def _run_alone(self, session: Session, key: TableKey) -> Result:
        result, preview = run_table(session, key, self._options, previews=self._previews, commits=self._commits[key])
        if preview:
            self._previews[key] = preview
        return result

    def report_all(self, taken: Sequence[TableKey], outcomes: Outcomes) -> Iterator[Outcome]:
        """Yield how the tables that were taken together have finished, and what has changed in their group."""
        for key, outcome in outcomes.items():
            if key in taken:
                yield from self.report(key, outcome)
            elif isinstance(outcome, Exception):
                self._session.log.warning("%s: left behind: %s", key, message_of(outcome))
            elif outcome.status == "SUCCESS" or outcome.warnings:
                yield from self.report(key, outcome)
            self._commits.pop(key, None)

    def report_interrupted(self) -> Iterator[Outcome]:
        """Yield what the loads in hand had committed when the run was interrupted."""
        for key in list(self._commits):
            if self._incomplete_load(key, INTERRUPTED):
                yield from self.report(key, IncrementalError(INTERRUPTED))

    def _incomplete_load(self, key: TableKey, error: str) -> Result | None:
        """Return the result of the rows that a table committed before it failed, if there are any."""
        commits = self._commits.get(key)
        if not commits or key.layer != "bronze" or self._options.dry_run:
            return None
        total = loader.total(commits)
        return replace(total, status="INCOMPLETE", error=error) if total.loaded_rows else None

    def report(self, key: TableKey, outcome: Result | Exception) -> Iterator[Outcome]:
        """Note that a table has finished, and yield how. Refused files and a dry run's stops follow as an error."""
        self._unfinished.discard(key)
        if isinstance(outcome, Exception):
            self._failed.add(key)
            incomplete = self._incomplete_load(key, message_of(outcome))
            if incomplete:
                self._partly_loaded.add(key)
                yield key, incomplete
        else:
            for warning in outcome.warnings:
                self._session.log.warning("%s: %s", key, warning)
        self._commits.pop(key, None)
        yield key, outcome
        refusals: list[str] = []
        if isinstance(outcome, BronzeResult) and outcome.refused_files:
            refusals = ["Files were refused, and stay pending:", *outcome.refused_files]
        if isinstance(outcome, Result) and outcome.stops:
            yield key, ConfirmationNeeded("\n".join([*outcome.stops, *refusals]))
        elif refusals:
            yield key, IncrementalError("\n".join(refusals))

    def run_in_threads(self, threads: int) -> Iterator[Outcome]:
        """Run all the tables, each in a thread that has a session to itself."""
        running: dict[Future[Outcomes], _Running] = {}
        with ExitStack() as stack:
            idle = [stack.enter_context(self._session.sibling()) for _ in range(threads)]
            pool = stack.enter_context(ThreadPoolExecutor(threads, "incremental-assets"))
            stack.callback(_stop, running)

            def start_more() -> None:
                while idle:
                    keys = self.take("silver") or self.take("bronze")
                    if not keys:
                        return
                    session = idle.pop()
                    running[pool.submit(self.run, session, keys)] = _Running(keys, session)

            start_more()
            while running:
                outcomes: list[Outcome] = []
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    finished = running.pop(future)
                    idle.append(finished.session)
                    outcomes += self.report_all(finished.keys, future.result())
                start_more()  # before the caller takes its time over the outcomes
                yield from outcomes


def _stop(running: dict[Future[Outcomes], _Running]) -> None:
    """Cancel the tables that are running, and wait until each has rolled back."""
    asked: set[Session] = set()
    while unfinished := [future for future in running if not future.done()]:
        for future in unfinished:
            session = running[future].session
            if session.cancelled or session not in asked:  # but not one that is recording its failure
                asked.add(session)
                session.cancel()
        wait(unfinished, _CANCEL_AGAIN)
