"""Running a selection of tables: one after another, or several at once, each after those that it reads."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack

from incremental_assets.bronze.table import Preview
from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.pipeline import inputs, quiet
from incremental_assets.pipeline.table import run_table
from incremental_assets.state.session import Session
from incremental_assets.state.upgrade import make_current

Outcome = tuple[TableKey, Result | Exception]
_CANCEL_AGAIN = 0.5  # seconds; a request to cancel misses a statement that is only just being sent


def run_tables(session: Session, keys: Sequence[TableKey], options: Options) -> Generator[Outcome, None, None]:
    """Each table's result or error as it finishes. A table that fails holds up only its own rows.

    Close it on the way out: that stops the tables that are still running.
    """
    selection, threads = _Selection(session, keys, options), min(session.declaration.parallel, len(keys))
    yield from selection.finish_quiet()
    # A dry run's rows are in one session's work tables, and two purges may want one Silver.
    if threads > 1 and not (options.dry_run or options.mode == "retention") and _prepare(session):
        yield from selection.at_once(threads)
    for layer in ("bronze", "silver"):
        while key := selection.take(layer):
            yield from selection.report(key, selection.run(session, key))
        yield from selection.finish_quiet()


def _prepare(session: Session) -> bool:
    """Make the state's tables before any thread needs them. If that fails, so will each table, and say why."""
    try:
        make_current(session)
    except IncrementalError:
        session.close()
        return False
    return True


class _Selection:
    def __init__(self, session: Session, keys: Sequence[TableKey], options: Options) -> None:
        self._session, self._options = session, options
        self._waiting, self._unfinished = list(keys), set(keys)
        self._failed, self._previews = set[TableKey](), dict[TableKey, Preview]()
        self._also_reads: dict[TableKey, list[TableKey]] = {}
        self._tried = set[TableKey]()  # as quiet

    def take(self, layer: str) -> TableKey | None:
        """The next table of a layer that can start now."""
        for key in self._ready(layer):
            self._waiting.remove(key)
            sources = self._session.declaration.upstream(key)
            if not (sources and self._failed.issuperset(sources)):
                return key
            self._session.log.warning("%s: not run, because %s failed", key, " and ".join(map(str, sources)))
        return None

    def _ready(self, layer: str) -> Iterator[TableKey]:
        upstream = self._session.declaration.upstream
        for key in [key for key in self._waiting if key.layer == layer]:
            if self._unfinished.isdisjoint([*upstream(key), *self._also_reads.get(key, ())]):
                yield key

    def finish_quiet(self) -> Iterator[Outcome]:
        """Finish together those of the tables that can start now, and that have nothing to do."""
        upstream = self._session.declaration.upstream
        for layer in ("bronze", "silver"):
            ready = [k for k in self._ready(layer) if k not in self._tried and self._failed.isdisjoint(upstream(k))]
            self._tried.update(ready)
            for key, result in quiet.finish(self._session, ready, self._options):
                self._waiting.remove(key)
                yield from self.report(key, result)

    def run(self, session: Session, key: TableKey) -> Result | Exception:
        try:
            result, preview = run_table(session, key, self._options, self._previews)
        except Exception as error:
            return error
        if preview:
            self._previews[key] = preview
        return result

    def report(self, key: TableKey, outcome: Result | Exception) -> Iterator[Outcome]:
        self._unfinished.remove(key)
        if isinstance(outcome, Exception):
            self._failed.add(key)
        for warning in () if isinstance(outcome, Exception) else outcome.warnings:
            self._session.log.warning("%s: %s", key, warning)
        yield key, outcome
        if isinstance(outcome, BronzeResult) and outcome.refused_files:
            refused = "\n".join(outcome.refused_files)
            yield key, IncrementalError(f"Files were refused, and stay pending:\n{refused}")

    def at_once(self, threads: int) -> Iterator[Outcome]:
        """Run all the tables, each in a thread that has a session to itself."""
        running: dict[Future[Result | Exception], tuple[TableKey, Session]] = {}
        # One at a time, every Bronze comes first, and `sql` that joins one relies on that.
        self._also_reads = {
            key: inputs.read_by_sql(self._session, key) for key in self._waiting if key.layer == "silver"
        }
        with ExitStack() as stack:
            idle = [stack.enter_context(self._session.sibling()) for _ in range(threads)]
            pool = stack.enter_context(ThreadPoolExecutor(threads, "incremental-assets"))
            stack.callback(_stop, running)

            def start_more() -> None:
                while idle and (key := self.take("silver") or self.take("bronze")):
                    free = idle.pop()
                    running[pool.submit(self.run, free, key)] = key, free

            start_more()
            while running:
                outcomes = list[Outcome]()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    key, session = running.pop(future)
                    idle.append(session)
                    outcomes += self.report(key, future.result())
                start_more()  # before the caller takes its time over the outcomes
                yield from outcomes


def _stop(running: dict[Future[Result | Exception], tuple[TableKey, Session]]) -> None:
    """Cancel the tables that are running, and wait until each has rolled back."""
    asked = set[Session]()
    while unfinished := [future for future in running if not future.done()]:
        for _, session in map(running.__getitem__, unfinished):
            if session.cancelled or session not in asked:  # but not one that is recording its failure
                asked.add(session)
                session.cancel()
        wait(unfinished, _CANCEL_AGAIN)
