"""The binlog of MySQL and MariaDB, as a ChangeLog.

A stream always starts at a file and an offset, and its transactions are chosen here by their GTIDs. MariaDB's error
log gets a note for each new stream, and a warning if one is left while it waits. So the first stream for a purpose
stops at the log's end, and a second one stays open for all later calls.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from incremental_assets.core.digests import digest
from incremental_assets.core.errors import AccessDenied, TransientError
from incremental_assets.engines.change_log import ChangeLog, Coverage, Keep, LoggedTable, Obstacle, Span, Subscription
from incremental_assets.engines.mysql.binlog import checks, snapshots
from incremental_assets.engines.mysql.binlog.catalogue import Catalogue
from incremental_assets.engines.mysql.binlog.changes import Changes
from incremental_assets.engines.mysql.binlog.effects import Effects
from incremental_assets.engines.mysql.binlog.positions import Gtids, Place, Position, file_number
from incremental_assets.engines.mysql.binlog.server import Rows, Server
from incremental_assets.engines.mysql.binlog.stream import FIRST_OFFSET, Stream, Transaction, started_by
from incremental_assets.engines.reader import Reader
from incremental_assets.sql.dialect import Table

SPAN_CHANGES = 200_000  # or transactions, after which a span ends
MUCH_BYTES = 16 << 20  # of log, which is not worth looking through
_COMMIT_SECONDS = 1  # of waiting for the commits that are under way
_LAST_OFFSET = 2**32 - 1  # at which a stream can start
_GAP = "the binlog lacks some changes, or has some without a GTID"


@dataclass
class _Follower:
    """A stream that stands between two transactions."""

    stream: Stream
    server: str
    passed: Gtids  # at least all that comes before it

    @property
    def place(self) -> Place:
        return Place(file=self.stream.file, offset=self.stream.offset, server=self.server, begun=self.stream.begun)

    def transactions(self, reached: Gtids, until: Gtids) -> Iterator[Transaction]:
        """Yield the transactions that `reached` lacks of `until`, and add them to it. Each must be read to its end."""
        while not reached.covers(until):
            transaction = self.stream.next_transaction()
            gtid = transaction.origin, transaction.number
            self.passed.add(*gtid)
            if until.has(*gtid) and not reached.has(*gtid):
                reached.add(*gtid)
                yield transaction
            else:
                for _ in self.stream.contents(transaction):
                    pass


@dataclass
class _Lookout:
    """How far `has_news` has looked for some tables, from one position."""

    question: tuple[str, frozenset[Table]]
    reached: Gtids
    has_found: bool = False


class Binlog(ChangeLog):
    """One server's binlog. `rows` runs a query on the reader's connection, and `log_in` opens another like it."""

    def __init__(self, reader: Reader, *, rows: Callable[[str], Rows], log_in: Callable[..., Any]) -> None:
        self._reader = reader
        self._log_in = log_in
        self._server = Server(reader, rows)
        self._catalogue = Catalogue(self._server)
        self._followers: dict[str, _Follower] = {}  # those that are idle, by their purpose
        self._served: set[str] = set()  # the purposes that have had a stream
        self._begun: dict[tuple[str, str], int] = {}  # by server and file
        self._lookout: _Lookout | None = None

    def close(self) -> None:
        """Close the streams. They open again when they are needed."""
        while self._followers:
            self._followers.popitem()[1].stream.close()
        self._begun.clear()

    def obstacles(self) -> list[Obstacle]:
        server = self._server
        settings = checks.settings_of(server)
        found: list[Obstacle | None] = [*checks.setting_obstacles(server, settings)]
        if settings["log_bin"] == "ON":
            try:
                status = server.status()
                if schema := self._reader.default_schema():
                    found.append(checks.filter_obstacle(status, schema))
                found.append(checks.replica_obstacle(server, settings))
                self._place(status.file, status.offset)  # which takes the grant that a stream takes
            except AccessDenied:
                found.append(checks.grant_obstacle(server))
        return [obstacle for obstacle in found if obstacle]

    def coverage(self, tables: Mapping[str, LoggedTable], *, once_attached: bool = False) -> dict[str, Coverage]:
        self._catalogue = Catalogue(self._server)
        try:
            status = self._server.status() if self._server.value("@@log_bin") else None
        except AccessDenied:  # `obstacles` reports it
            status = None
        found = {}
        for name, logged in tables.items():
            facts = self._catalogue.facts(self._server.name_of(logged.table))
            cascades = self._catalogue.cascades(facts.name)
            obstacles: list[Obstacle | None] = [*checks.table_obstacles(self._server, self._catalogue, logged)]
            if status:
                schemas = {facts.name.schema, *(cascade.table.schema for cascade in cascades)}
                obstacles += [checks.filter_obstacle(status, schema) for schema in sorted(schemas)]
            # A foreign key that has been dropped from another table may have cascaded to this one before that.
            causes = sorted((*cascade.table, sorted(cascade.columns or ())) for cascade in cascades)
            found[name] = Coverage(
                obstacle=next(filter(None, obstacles), None),
                identity=".".join(facts.name),
                definition=digest(f"{facts.definition} {causes}"),
            )
        return found

    def end(self) -> str:
        return str(self._end())

    def _end(self) -> Position:
        server = self._server
        status = server.status()  # first, so that the GTIDs have all that comes before the place
        is_settled = server.is_mariadb or self._wait_for_commits()
        gtids = server.logged()
        if server.is_mariadb:
            server.status()  # it waits for a commit that is being written, whose GTID is counted already
        return Position(gtids, self._place(status.file, status.offset) if is_settled else None)

    def _wait_for_commits(self) -> bool:
        """Wait until MySQL counts the transactions that it has written to the log, and return whether it does."""
        deadline = time.monotonic() + _COMMIT_SECONDS
        awaited = self._server.committing()
        while awaited and time.monotonic() < deadline:
            time.sleep(0.001)
            awaited &= self._server.committing()
        return not awaited

    def _place(self, file: str, offset: int) -> Place:
        """Return the place at the end of a file. Only a stream says when a file was begun."""
        server = self._server.identity()
        # While a stream is open, the log cannot be replaced without its failing.
        if not self._followers or (server, file) not in self._begun:
            with closing(self._stream(file, offset if offset <= _LAST_OFFSET else FIRST_OFFSET)) as stream:
                self._begun[server, file] = stream.begun
        return Place(file=file, offset=offset, server=server, begun=self._begun[server, file])

    def _stream(self, file: str, offset: int, *, waits: bool = False) -> Stream:
        return Stream(self._reader, self._log_in, file=file, offset=offset, waits=waits)

    def reaches(self, position: str) -> bool:
        try:
            parsed = Position.parse(position)
        except ValueError:  # it is another engine's
            return False
        gtids = parsed.gtids
        place = parsed.place
        files = self._server.files()
        purged = self._server.purged(next(iter(files)))
        if not (gtids.covers(purged) and self._server.logged().covers(gtids.latest())):
            return False
        if not place or place.server != self._server.identity():
            return bool(gtids)  # without any, nothing shows that this is a replica of that server
        if place.file in files:
            end = self._place(place.file, files[place.file])
            return place.begun == end.begun and place.offset <= end.offset
        # Its file may have been purged with nothing after it. Otherwise the log has started again.
        return file_number(place.file) < file_number(next(iter(files))) and purged.covers(gtids.latest())

    @contextmanager
    def snapshot(self) -> Iterator[str]:
        earlier = self._end()
        with snapshots.releasing_locks(self._server), self._reader.snapshot():
            if self._server.is_mariadb:
                position = self._position_at(*snapshots.begin_on_mariadb(self._server), earlier=earlier)
            else:
                position = Position(snapshots.begin_on_mysql(self._server), earlier.place)
            yield str(position)

    def _position_at(self, file: str, offset: int, *, earlier: Position) -> Position:
        """Return the position of an offset in MariaDB's log. Its BINLOG_GTID_POS would read the whole file."""
        start = earlier.place
        assert start  # only MySQL's may lack one
        if (start.file, start.offset) == (file, offset):
            return earlier
        gtids = earlier.gtids.copy()
        with closing(self._stream(start.file, start.offset)) as stream:
            while (file_number(stream.file), stream.offset) < (file_number(file), offset):
                if transaction := started_by(stream.event()):
                    gtids.add(transaction.origin, transaction.number)
            return Position(gtids, Place(file=file, offset=offset, server=start.server, begun=stream.begun))

    def read(
        self, subscriptions: Mapping[str, Subscription], *, after: str, until: str, keep: Keep, whole: bool = False
    ) -> Span:
        start = Position.parse(after)
        goal = Position.parse(until).gtids
        if start.gtids.covers(goal):
            return Span(end=until)
        changes = Changes(self._server, self._catalogue, subscriptions=subscriptions, keep=keep)
        reached = start.gtids.copy()
        with self._following("read", start) as follower:
            for transaction in follower.transactions(reached, goal):
                changes.add(transaction, follower.stream.contents(transaction))
                if not whole and max(changes.count, len(changes.commit_times)) >= SPAN_CHANGES:
                    break
            if follower.stream.has_gap:
                changes.effects.lose(subscriptions, _GAP)
            changes.flush()
        place = follower.place if reached.covers(follower.passed) else start.place
        return Span(
            end=until if reached.covers(goal) else str(Position(reached, place)),
            commit_times=changes.commit_times.tolist(),
            altered=changes.effects.altered,
            unreadable=changes.effects.unreadable,
        )

    def has_news(self, tables: Collection[Table], *, after: str) -> bool:
        start = Position.parse(after)
        question = after, frozenset(tables)
        if not self._lookout or self._lookout.question != question:
            self._lookout = _Lookout(question, start.gtids.copy())
        lookout = self._lookout
        if lookout.has_found:
            return True
        logged = self._server.logged()
        if logged == lookout.reached:
            return False
        status = self._server.status()
        if not _is_near(start.place, status.file, status.offset) or not self.reaches(after):
            return True
        self._lookout = None  # in case this fails half way through a transaction
        effects = Effects(self._server, self._catalogue, {str(table): self._server.name_of(table) for table in tables})
        with self._following("news", Position(lookout.reached.copy(), start.place)) as follower:
            for transaction in follower.transactions(lookout.reached, logged):
                rows = sum(1 for _ in effects.follow(transaction, follower.stream.contents(transaction)))
                if rows or effects.altered or effects.unreadable or follower.stream.has_gap:
                    lookout.has_found = True
                    break
        self._lookout = lookout
        return lookout.has_found

    @contextmanager
    def _following(self, purpose: str, start: Position) -> Iterator[_Follower]:
        """Lend a stream that has yet to pass any transaction after a position."""
        server = self._server.identity()
        follower = self._followers.pop(purpose, None)
        if follower and not _can_serve(follower, start, server):
            follower.stream.close()
            follower = None
        try:
            if not follower:
                stream = self._stream_from(start, server, waits=purpose in self._served)
                follower = _Follower(stream, server, start.gtids.copy())
            follower.stream.has_gap = False
            yield follower
        except BaseException:
            if follower:
                follower.stream.close()
            self.close()
            raise
        self._served.add(purpose)
        if follower.stream.waits:
            self._followers[purpose] = follower
        else:
            follower.stream.close()

    def _stream_from(self, start: Position, server: str, *, waits: bool) -> Stream:
        place = start.place
        files = self._server.files()
        if place and place.server == server and place.file in files and place.offset <= _LAST_OFFSET:
            stream = self._stream(place.file, place.offset, waits=waits)
            if stream.begun == place.begun:
                return stream
            stream.close()
        else:
            for file in reversed(files):
                if start.gtids.covers(self._server.before(file)):
                    return self._stream(file, FIRST_OFFSET, waits=waits)
        raise TransientError("mysql: the binlog was purged or reset during this run.")


def _can_serve(follower: _Follower, start: Position, server: str) -> bool:
    """Return whether a stream stands before all that follows a position, and not far before."""
    if follower.server != server or not start.gtids.covers(follower.passed):
        return False
    if follower.passed.covers(start.gtids):
        return True
    return bool(start.place and _is_near(follower.place, start.place.file, start.place.offset))


def _is_near(place: Place | None, file: str, offset: int) -> bool:
    return place is not None and place.file == file and offset - place.offset < MUCH_BYTES
