"""One reading of a connection's log, for all its tables.

It follows the log to its end, and commits each span of whole transactions with the position after it. If any table
must then be compared, it takes one snapshot of the source, follows the log to that very point, and compares. So a
change in flight is no difference, a first copy meets the log without a gap, and all the tables end at one position.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from incremental_assets.bronze.batch import Batch, TableBatch
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.engines.change_log import Span
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database import reconcile, slots
from incremental_assets.sources.database.extract import Extract, TooNarrow
from incremental_assets.sources.database.invalid_rows import reject_changes
from incremental_assets.sources.database.state import DatabaseDetails, LogPlace, checkpoint
from incremental_assets.sources.database.table_diff import NoCursor
from incremental_assets.sources.log import changes
from incremental_assets.sources.log.followers import Follower, extract_of, logged_table
from incremental_assets.sources.log.rows import LoggedRows
from incremental_assets.state.model import State
from incremental_assets.state.run import TICK

MOST_HELD_BYTES = 2 << 30  # of the log, for a table that is left behind. Past that it is mended by a comparison.
_GAPS_KEPT = 20


class _Restart(Exception):
    """A table needs wider types, so the reading starts again from its last commit."""


class _AtSnapshot(NoCursor):
    """A comparison whose rows all have the time of the snapshot, however long after it they are read."""

    def __init__(self, extract: Extract, captured_at: datetime) -> None:
        super().__init__(extract)
        self._captured_at = captured_at

    def capture_time(self, state: State) -> datetime:
        return self._captured_at


class LogReading:
    """Reads a connection's log for the tables of a context. It serves one attempt."""

    def __init__(self, context: ReadContext, connection: str) -> None:
        declaration = context.session.declaration
        self._context = context
        self._connection = connection
        self._declared = declaration.following(connection)
        self._reader = context.session.reader(connection)
        self._names = slots.log_names(declaration, connection)
        self._log = self._reader.change_log(self._names)
        self._dry_run = context.options.dry_run
        self._wider_types: dict[TableKey, dict[str, str]] = {}
        self._results: dict[TableKey, BronzeResult] = {}  # of the tables that have been compared
        self._held_positions: list[str] = []  # of the tables that are left behind
        self._losses: dict[TableKey, str] = {}  # why the changes of some tables could not be read

    def batches(self) -> Batches:
        """Yield the spans of the log, and then the comparisons that are called for."""
        self._reader.label(f"log of {self._connection}", self._context.batch_id)
        obstacles = self._log.obstacles()
        if obstacles:
            raise DeclarationError("\n".join([f"The log of {self._connection} cannot be read.", *map(str, obstacles)]))
        while True:  # each round makes a column wider, and text holds every value
            try:
                yield from self._to_the_end()
                return
            except _Restart:
                continue

    def _to_the_end(self) -> Batches:
        # The tables are described after the end is known, so that all the DDL before it is seen.
        now = self._reader.now()
        until = self._log.end()
        self._end = until
        extracts = self._describe()
        if not self._dry_run:
            self._attach(extracts)
        followers = self._examine(extracts)
        if self._dry_run:  # which commits nothing, so a comparison finds the changes too
            for follower in self._to_compare(followers):
                follower.position = None
        has_ended = yield from self._follow(followers, until, now=now, may_end=True)
        if has_ended:
            return

        captured_at = None
        if self._to_compare(followers):
            now = self._reader.now()
            with self._log.snapshot() as position:
                if not self._dry_run:
                    with self._reader.snapshot():  # so that its locks end here
                        followers = self._examine(self._describe())
                    yield from self._follow(followers, position, now=now)
                times = [follower.details.captured_at for follower in followers]
                captured_at = max([now, *(time + TICK for time in times if time)])
                yield from self._compare(followers, position, captured_at=captured_at)
        endings = [self._ending(follower, synced_until=now, captured_at=captured_at) for follower in followers]
        yield from self._commit(endings, followers, last=True)

    # Looking at the tables

    @contextmanager
    def _working_on(self, key: TableKey, extract: Extract | None = None) -> Iterator[None]:
        """Surround work for one table, so that an error in it leaves only that table behind."""
        try:
            with self._context.blaming(key):
                yield
        except TooNarrow as error:
            assert extract
            self._wider_types[key] = extract.wider_types(error.wider)
            raise _Restart from None

    def _describe(self) -> dict[TableKey, Extract]:
        extracts = {}
        for key in self._context.keys:
            with self._working_on(key):
                extracts[key] = self._extract(key)
        return extracts

    def _extract(self, key: TableKey) -> Extract:
        details = self._context.table(key).state.load(DatabaseDetails)
        wider_types = self._wider_types.get(key, details.wider_types)
        return extract_of(self._context.session, key, known_names=details.names, wider_types=wider_types)

    def _attach(self, extracts: dict[TableKey, Extract]) -> None:
        """Have the source keep the tables' changes, also for those that are left behind."""
        left_behind = [key for key in self._declared if key not in extracts]
        others = [self._reader.dialect.parse_table(self._declared[key].table or "") for key in left_behind]
        self._log.attach({key.name: logged_table(extract) for key, extract in extracts.items()}, others=others)
        session = self._context.session
        places = [session.store.state(session.table(key)).load(DatabaseDetails).log for key in left_behind]
        self._held_positions = [
            position
            for position in {place.position for place in places if place and place.position}
            if self._log.reaches(position) and self._log.bytes_after(position) <= MOST_HELD_BYTES
        ]

    def _examine(self, extracts: dict[TableKey, Extract]) -> list[Follower]:
        logged = {key.name: logged_table(extract) for key, extract in extracts.items()}
        coverage = self._log.coverage(logged, once_attached=self._dry_run)
        places = {key: self._context.table(key).state.load(DatabaseDetails).log for key in extracts}
        positions = {key: place.position for key, place in places.items() if place and place.position}
        reached = set(filter(self._log.reaches, set(positions.values())))
        followers = []
        for key, extract in extracts.items():
            position = positions.get(key)
            follower = Follower(
                key=key,
                context=self._context.of(key),
                extract=extract,
                coverage=coverage[key.name],
                position=position if position in reached else None,
            )
            with self._working_on(key, extract):
                follower.examine()
            if key in self._losses:
                follower.lose(self._losses[key])
            followers.append(follower)
        return followers

    def _to_compare(self, followers: Sequence[Follower]) -> list[Follower]:
        return [follower for follower in followers if follower.why_compare(self._context.now())]

    # Following

    def _follow(
        self, followers: Sequence[Follower], until: str, *, now: datetime, may_end: bool = False
    ) -> Generator[Batch, None, bool]:
        """Yield the spans that bring each table with a position to `until`. Return whether one has ended the run."""
        while behind := [follower for follower in followers if follower.position not in (None, until)]:
            together = [follower for follower in behind if follower.position == behind[0].position]
            with temporary_folder() as scratch:
                tables = self._read_span(together, until, now=now, scratch=scratch)
            is_last = may_end and len(tables) == len(followers) and together[0].position == until
            is_last = is_last and not self._to_compare(followers)
            yield from self._commit(tables, followers, last=is_last)
            if is_last:
                return True
        return False

    def _read_span(self, together: Sequence[Follower], until: str, *, now: datetime, scratch: Path) -> list[TableBatch]:
        """Read the next span for some tables that stand at one position, and move them on."""
        after = together[0].position
        assert after
        spool = changes.Spool(scratch)
        subscriptions = {follower.key.name: follower.subscription for follower in together}
        span = self._log.read(subscriptions, after=after, until=until, keep=spool.keep, whole=self._dry_run)
        tables = []
        for follower in together:
            if follower.key.name in span.unreadable:
                self._losses[follower.key] = span.unreadable[follower.key.name]
                follower.lose(self._losses[follower.key])
                continue
            follower.position = span.end
            follower.cause = follower.cause or span.altered.get(follower.key.name)
            with self._working_on(follower.key, follower.extract):
                held = spool.tables.get(follower.key.name)
                tables.append(self._logged(follower, held, span, synced_until=now if span.end == until else None))
        return tables

    def _logged(
        self, follower: Follower, held: changes.HeldChanges | None, span: Span, *, synced_until: datetime | None
    ) -> TableBatch:
        """Return what a span adds to a table."""
        extract = follower.extract
        versions = follower.versions()
        before = follower.details
        assert before.captured_at  # of the first copy, at the least
        clock = changes.Clock(span.commit_times, after=before.captured_at)
        written_at = versions.table.write_time()
        result = BronzeResult(status="", watermark=synced_until or clock.last, compared_at=before.compared_at)
        given = TableBatch(
            key=follower.key, result=result, written_at=written_at, schema=versions.schema, indexed=extract.key
        )
        has_invalid_rows = before.has_invalid_rows
        if held:
            staged = changes.stage(follower, held, clock)
            logged = LoggedRows(extract, versions, staged)
            rejects = reject_changes(extract, versions.table, staged.read, written_at=written_at, complete=False)
            has_invalid_rows = has_invalid_rows or staged.read.invalid is not None
            if logged.incomplete or (staged.left_out and has_invalid_rows):
                follower.cause = "the log left out values of a row that Bronze lacks"
            given = replace(
                given,
                result=replace(result, rejected_rows=rejects.added_rows, erased_rows=staged.read.erased_rows),
                rows=[logged.rows(written_at)],
                rejects=rejects.added,
                repaired_rejects=rejects.repaired,
            )
        details = checkpoint(
            extract,
            clock.last,
            log=self._place(follower),
            comparison_cause=follower.cause,
            has_invalid_rows=has_invalid_rows,
            fingerprint=None,
        )
        return replace(given, details=details)

    def _place(self, follower: Follower) -> LogPlace:
        coverage = follower.coverage
        return LogPlace(
            names=self._names, position=follower.position, identity=coverage.identity, definition=coverage.definition
        )

    # Comparing

    def _compare(self, followers: Sequence[Follower], position: str, *, captured_at: datetime) -> Batches:
        """Yield the comparisons with the open snapshot."""
        due = self._to_compare(followers)
        # These leap from where they stood, and no merge may find only some of them arrived.
        leaping = [follower for follower in due if not (follower.position or follower.is_new)]
        alone = [[follower] for follower in due if follower.position or follower.is_new]
        for together in filter(None, [leaping, *alone]):
            title = f"compared, since {together[0].why_compare(self._context.now())}"
            if together[0].is_new:
                title = "first copy"
            comparisons = [self._comparison(follower, position, captured_at=captured_at) for follower in together]
            yield from self._commit([next(each) for each in comparisons], followers, title=title)
            for comparison in comparisons:
                next(comparison, None)

    def _comparison(self, follower: Follower, position: str, *, captured_at: datetime) -> Iterator[TableBatch]:
        """Yield one table's corrections. Once they are committed, raise any error about what they leave undone."""
        context = follower.context
        key = follower.key
        with self._working_on(key), self._reader.snapshot(follower.extract.table):
            follower.extract = self._extract(key)  # under its lock, so that no DDL comes in between
            strategy = _AtSnapshot(follower.extract, captured_at)
            is_job = context.options.mode == "reconcile"
            batches = reconcile.compare(context, key, strategy) if is_job else strategy.read(context, key)
            with self._working_on(key, follower.extract):
                batch = next(batches)
        with closing(batches):
            (given,) = batch.tables
            assert isinstance(given, TableBatch) and isinstance(batch.checkpoint, DatabaseDetails)
            given = replace(given, details=batch.checkpoint)
            if batch.checkpoint.captured_at:  # which one that only reports lacks
                given = self._mended(follower, given, position)
            self._results[key] = replace(given.result, rejected_rows=0)
            yield given
            with self._working_on(key):
                next(batches, None)

    def _mended(self, follower: Follower, given: TableBatch, position: str) -> TableBatch:
        """Return a table's corrections with the position that they bring it to, and with the gap that they leave."""
        before = follower.details
        details = given.details
        assert isinstance(details, DatabaseDetails) and details.captured_at
        result = given.result
        follower.position = None if follower.coverage.obstacle else position
        follower.cause = details.comparison_cause
        update: dict[str, object] = {
            "log": self._place(follower),
            "compared_at": result.compared_at,
            "comparison_cause": follower.cause,
            "fingerprint": None,
            "blind": None,
        }
        warnings = []
        if follower.loss and before.captured_at:
            gap = f"{before.captured_at.isoformat()} to {details.captured_at.isoformat()}"
            update["log_gaps"] = [*before.log_gaps, gap][-_GAPS_KEPT:]
            warnings.append(
                f"The versions from {gap} are lost, since {follower.loss}. The table was compared with its source, "
                "and equals it again."
            )
            result = replace(result, window_from=before.captured_at, window_to=details.captured_at)
        if before.log and before.log.names.slot != self._names.slot and self._log.retained_bytes() is not None:
            warnings.append(slots.left_over(before.log.names))
        follower.loss = None
        self._losses.pop(follower.key, None)
        result = replace(result, warnings=(*result.warnings, *warnings))
        return replace(given, result=result, details=details.model_copy(update=update))

    # Committing

    def _ending(self, follower: Follower, *, synced_until: datetime, captured_at: datetime | None) -> TableBatch:
        """Return a table's part of a last batch that has no rows. `captured_at` is the time of the run's snapshot."""
        table = follower.context.table(follower.key)
        watermark = synced_until if follower.position else table.state.watermark
        quiet = BronzeResult(status="", watermark=watermark, compared_at=follower.details.compared_at)
        if not follower.position:  # so only a comparison has read it
            quiet = replace(quiet, synced_until=table.state.synced_until or follower.details.compared_at)
        # The clocks of all the tables go on from the same time, so that they agree on each transaction's.
        details = DatabaseDetails(captured_at=captured_at) if captured_at and follower.position else None
        result = self._results.get(follower.key, quiet)
        return TableBatch(key=follower.key, result=result, written_at=table.write_time(), details=details)

    def _commit(
        self, tables: Sequence[TableBatch], followers: Sequence[Follower], *, last: bool = False, title: str = ""
    ) -> Batches:
        """Yield a batch, and once it is committed let the source drop the log that no table needs any more."""
        if not tables:
            return
        by_key = {follower.key: follower for follower in followers}
        retained = self._log.retained_bytes()
        reported = []
        for given in tables:
            follower = by_key[given.key]
            obstacle = follower.coverage.obstacle
            warnings = given.result.warnings
            if obstacle:
                warnings += (f"It is compared by checksums, which misses the versions between two runs. {obstacle}",)
            gaps = getattr(given.details, "log_gaps", None) or follower.details.log_gaps
            result = replace(
                given.result,
                log_position=follower.position,
                retained_log_bytes=retained,
                log_gaps=tuple(gaps),
                warnings=warnings,
            )
            reported.append(replace(given, result=result))
        yield Batch(reported, last=last, title=title)
        if not self._dry_run:
            needed = [*self._held_positions, *(follower.position for follower in followers if follower.position)]
            self._log.release(needed or [self._end])
