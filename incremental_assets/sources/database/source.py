"""The source `database`."""

from collections.abc import Callable
from datetime import UTC, datetime

from incremental_assets.core.errors import IncrementalError
from incremental_assets.declaration import Database
from incremental_assets.engines import Reader, Warehouse
from incremental_assets.sources.base import Batches, ReadContext, Source
from incremental_assets.sources.database import causes, purges, reconcile, slots, table_diff
from incremental_assets.sources.database.extract import Extract, TooNarrow
from incremental_assets.sources.database.integer_cursor import IntegerCursor
from incremental_assets.sources.database.state import DatabaseDetails
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sources.database.timestamp_cursor import LONGEST_REST, TimestampCursor
from incremental_assets.sources.polling import Finding, PollContext
from incremental_assets.sources.traits import Layout, Traits
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.state.model import State
from incremental_assets.state.session import Session


class DatabaseSource(Source):
    settings: Database
    traits = Traits(mirrors_a_table=True, companions=("__rejects", table_diff.SUFFIX), caches=(table_diff.SUFFIX,))

    def describe(self, text: Callable[[object], str]) -> str:
        what = self.settings.table or "a query"
        where = self.settings.connection or "the warehouse"
        return f"Every version of the rows of {text(what)} in {text(where)}."

    def origin(self) -> str:
        return f"{self.settings.table or 'the tables of a query'} in {self.settings.connection or 'the warehouse'}"

    @property
    def is_compared(self) -> bool:
        return True

    def compare_schedule(self) -> str | None:
        declared = self.settings.reconcile
        return declared.schedule if "schedule" in declared.model_fields_set else None  # loads keep the default one

    def has_work(self, poll: PollContext) -> Finding:
        found = super().has_work(poll)
        if found.due and self._can_rest(poll):
            return Finding(in_sync=True, seen=["the source is unchanged"])
        return found

    def _can_rest(self, poll: PollContext) -> bool:
        """Return whether a load may be left out. That is only asked where even a quiet run costs money."""
        db = poll.store.db
        state = poll.state
        if not (db.settings.bills_for_uptime and state.status == "IDLE" and state.last_finished_at):
            return False
        if poll.now - state.last_finished_at.timestamp() >= LONGEST_REST.total_seconds():
            return False
        now = datetime.fromtimestamp(poll.now, UTC)
        details = state.load(DatabaseDetails)
        if self.settings.cursor and causes.ends_rest(self.settings, details, now=now, rows=state.row_count):
            return False
        try:
            extract = self._extract(poll.session, details)
            return _strategy(extract).is_unchanged(state) and db.find(poll.table) is not None
        except IncrementalError:  # a run reports it on the asset
            return False

    def read(self, context: ReadContext) -> Batches:
        reader = self._reader(context.session)
        if reader is not context.db:
            reader.label(context.session.table(self.key).label, context.batch_id)
        details = context.state(self.key).load(DatabaseDetails)
        if details.log and self.settings.connection and not context.options.dry_run:
            slots.detach_if_abandoned(context.session, self.settings.connection, used=details.log.names)
        while True:  # each round makes a column wider, and text holds every value
            extract = self._extract(context.session, details)
            try:
                yield from self._batches(context, _strategy(extract))
                return
            except TooNarrow as error:
                details = details.model_copy(update={"wider_types": extract.wider_types(error.wider)})

    def _reader(self, session: Session) -> Reader:
        """Return the source. Rows are hashed in this process, so even those in the warehouse must then travel."""
        if self.settings.connection is None and self.bronze.needs_hash_key:
            return session.warehouse_reader()
        return session.reader(self.settings.connection)

    def _extract(self, session: Session, details: DatabaseDetails) -> Extract:
        return Extract(
            self._reader(session),
            session.db,
            self.settings,
            known_names=details.names,
            wider_types=details.wider_types,
            protect=self.bronze.protect,
            hash_key=session.declaration.hash_key_for(self.key.name),
        )

    def _batches(self, context: ReadContext, strategy: Strategy) -> Batches:
        if context.options.mode == "reconcile":
            return reconcile.compare(context, self.key, strategy)
        if self.settings.cursor:
            return reconcile.load(context, self.key, strategy)
        return strategy.read(context, self.key)

    def layout(self, state: State) -> Layout | None:
        details = state.load(DatabaseDetails)
        return Layout(details.columns, details.layout) if details.columns else None

    def needed_rows(self, db: Warehouse, table: Table, fields: Fields) -> str:
        return purges.needed_rows(db.dialect, table, fields, key=self.settings.key_in_bronze)


def _strategy(extract: Extract) -> Strategy:
    if extract.integer_cursor:
        return IntegerCursor(extract, extract.integer_cursor)
    if extract.time_cursors:
        return TimestampCursor(extract)
    return table_diff.NoCursor(extract)
