"""Finishing the tables that have no work in a few statements for all, so that many tables cost little."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from incremental_assets.bronze import loader
from incremental_assets.bronze.manifest import Summaries
from incremental_assets.bronze.table import AUDIT_COLUMNS
from incremental_assets.core.errors import DatabaseError, IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.engines.warehouse import INLINE_ROWS
from incremental_assets.pipeline.table import check_name
from incremental_assets.pipeline.work import Work
from incremental_assets.silver import work as silver_work
from incremental_assets.silver.inputs import Upstream
from incremental_assets.sources import source_of
from incremental_assets.sources.polling import PollState
from incremental_assets.sql.dialect import Fields
from incremental_assets.state.quiet import record_together
from incremental_assets.state.run import Record, Run
from incremental_assets.state.session import Session
from incremental_assets.state.tables import FORMAT_VERSION

FEWEST = 3  # for fewer tables, asking and finding work would cost more than asking and finding none saves


class QuietPass:
    """Finishes quiet tables, layer by layer. No table may be written while it is in use."""

    def __init__(self, session: Session, options: Options) -> None:
        self._session = session
        self._options = options
        self._bronze_fields: dict[TableKey, Fields | None] = {}  # each is described once, for itself and its Silvers

    def finish(self, keys: Sequence[TableKey]) -> Iterator[tuple[TableKey, Result]]:
        """Record the runs of the tables that have no work. The others are left to ordinary runs."""
        session = self._session
        keys = [key for key in keys if self._can_tell(key)]
        if self._options != Options() or len(keys) < FEWEST:  # a sensor asks only for tables that have work
            return
        try:
            if session.store.version != FORMAT_VERSION:
                return
            for start in range(0, len(keys), INLINE_ROWS):
                yield from self._finish_group(keys[start : start + INLINE_ROWS]).items()
        except DatabaseError:  # an ordinary run retries, or reports it
            session.close()

    def _can_tell(self, key: TableKey) -> bool:
        """Return whether it can be known, without reading a source, that a table has no work."""
        declaration = self._session.declaration
        if key.layer == "bronze":
            return source_of(declaration, key.name).traits.listed
        return all(source_of(declaration, bronze.name).traits.commits_in_order for bronze in declaration.upstream(key))

    def _finish_group(self, keys: Sequence[TableKey]) -> dict[TableKey, Result]:
        session = self._session
        store = session.store
        related = {session.table(each) for key in keys for each in (key, *session.declaration.upstream(key))}
        states = store.states(store.rows_of_all(related))
        read_at = time.monotonic()
        work = Work(session, states)

        ended_well = [key for key in keys if work.state(key).status == "IDLE" and work.state(key).last_written_at]
        summaries = Summaries(store, [session.table(key) for key in ended_well])
        idle = [key for key in ended_well if self._is_idle(work, key, summaries)]
        edited = work.edits_by_hand(idle)

        records: dict[Run, Record[Any]] = {}
        for key in idle:
            if key not in edited:
                run = Run(session, key, self._options)
                run.begin()
                source_states = [work.state(source) for source in session.declaration.upstream(key)]
                run.start_from(work.state(key), source_states, read_at=read_at)
                records[run] = run.quiet_record(self._idle_result(run))
        recorded = bool(records) and record_together(store, records)
        session.db.statements.clear()
        return {run.key: record.result for run, record in records.items()} if recorded else {}

    def _is_idle(self, work: Work, key: TableKey, summaries: Summaries) -> bool:
        try:
            check_name(self._session, key)
            if key.layer == "bronze":
                return self._is_idle_bronze(work, key, summaries)
            return self._is_idle_silver(work, key)
        except DatabaseError:
            raise
        except IncrementalError:  # such as a folder that cannot be listed, which its ordinary run reports
            return False

    def _is_idle_bronze(self, work: Work, key: TableKey, summaries: Summaries) -> bool:
        source = source_of(self._session.declaration, key.name)
        listing = source.listing(on_time=True)
        if not work.of_bronze(source, listing, now=time.time(), remembered=PollState(), summaries=summaries).idle:
            return False
        return AUDIT_COLUMNS.keys() <= (self._fields(key) or {}).keys()

    def _is_idle_silver(self, work: Work, key: TableKey) -> bool:
        session = self._session
        sources = [source_of(session.declaration, bronze.name) for bronze in session.declaration.upstream(key)]
        if any(work.of_silver(key, source, token=None) for source in sources):
            return False
        return silver_work.is_as_built(
            session.db,
            session.table(key),
            work.state(key),
            bronzes=[Upstream(source, session.table(source.key)) for source in sources],
            bronze_fields={source.key.name: self._fields(source.key) for source in sources},
        )

    def _idle_result(self, run: Run) -> Result:
        if run.key.layer == "bronze":
            return loader.idle_result(run, self._fields(run.key) or {})
        return silver_work.idle_result(run, self._session.declaration.silver[run.key.name])

    def _fields(self, bronze: TableKey) -> Fields | None:
        if bronze not in self._bronze_fields:
            source = source_of(self._session.declaration, bronze.name)
            self._bronze_fields[bronze] = source.columns(self._session.db, self._session.table(bronze))
        return self._bronze_fields[bronze]
