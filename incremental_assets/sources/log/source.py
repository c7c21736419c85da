"""The source `database` with `log`."""

from collections.abc import Callable

from incremental_assets.core.digests import mark
from incremental_assets.core.errors import IncrementalError
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database import slots
from incremental_assets.sources.database.source import DatabaseSource
from incremental_assets.sources.database.state import DatabaseDetails
from incremental_assets.sources.database.timestamp_cursor import LONGEST_REST
from incremental_assets.sources.log.reading import LogReading
from incremental_assets.sources.polling import SELDOM, Due, Finding, Pace, PollContext
from incremental_assets.state.session import Session

_POLL_SECONDS = 10.0


class LogSource(DatabaseSource):
    def describe(self, text: Callable[[object], str]) -> str:
        return f"Every version of the rows of {text(self.settings.table)}, from the log of {text(self._connection)}."

    @property
    def _connection(self) -> str:
        assert self.settings.connection  # the declaration has seen to it
        return self.settings.connection

    @property
    def shared_log(self) -> str:
        return self._connection

    def pace(self, usual: float) -> Pace:
        poll = self.poll_seconds(usual if usual >= SELDOM else _POLL_SECONDS)
        return Pace(poll, min(poll, _POLL_SECONDS))

    def has_work(self, poll: PollContext) -> Finding:
        if self.bronze.schedule:
            return Finding(seen=["extracted on its schedule"])
        state = poll.state
        if state.status == "FAILED":  # the same cause each time, so that it is backed off
            return Finding(due=[Due(self.key, "its last run failed", [mark(self.bronze)], with_silvers=True)])
        causes = [mark(self.bronze, state.batch_id)]
        place = state.load(DatabaseDetails).log
        if not place:
            return Finding(due=[Due(self.key, "it is yet to follow the log", causes, with_silvers=True)])
        if place.position:
            question = (self._connection, place.position)
            if question not in poll.shared_answers:
                poll.shared_answers[question] = self.has_news(poll.session, after=place.position)
            if poll.shared_answers[question]:
                return Finding(due=[Due(self.key, "the log has changes", causes, with_silvers=True)])

        # Only a run moves the slot, sees DDL, and compares.
        rest = self.poll_seconds(SELDOM) if not place.position else SELDOM
        if place.position and poll.store.db.settings.bills_for_uptime:
            rest = LONGEST_REST.total_seconds()
        if state.last_finished_at and poll.now - state.last_finished_at.timestamp() < rest:
            return Finding(in_sync=bool(place.position), seen=["the log has no change for it"])
        return Finding(due=[Due(self.key, "a look at the source", causes, with_silvers=True)])

    def has_news(self, session: Session, *, after: str) -> bool:
        try:
            dialect = session.reader(self._connection).dialect
            following = session.declaration.following(self._connection).values()
            tables = [dialect.parse_table(settings.table) for settings in following if settings.table]
            return slots.change_log(session, self._connection).has_news(tables, after=after)
        except IncrementalError:  # a run reports it on the asset
            return True

    def read(self, context: ReadContext) -> Batches:
        return LogReading(context, self._connection).batches()
