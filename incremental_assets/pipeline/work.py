"""Is there work? The sensor asks before it requests a run, and a run before it claims many tables.

Asking writes nothing, and takes a few statements for all the tables together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Self

from incremental_assets.bronze.manifest import Manifest, Summaries
from incremental_assets.core.digests import mark
from incremental_assets.core.keys import TableKey
from incremental_assets.pipeline import inputs
from incremental_assets.silver import work as silver_work
from incremental_assets.silver.needs import reads_decimal_comma
from incremental_assets.sources import Source
from incremental_assets.sources.polling import Finding, Listing, PollContext, PollState
from incremental_assets.state.counts import Probe, probes, recount
from incremental_assets.state.model import State
from incremental_assets.state.session import Session


class Work:
    """Answers for a session's tables, from their `states` by identity, which were read once."""

    def __init__(self, session: Session, states: Mapping[str, State]) -> None:
        self._session = session
        self._states = dict(states)
        self._answers: dict[object, bool] = {}

    @classmethod
    def of(cls, session: Session, states: Mapping[TableKey, State]) -> Self:
        """Answer from some tables' states, which are given by key."""
        return cls(session, {session.db.dialect.identity(session.table(key)): state for key, state in states.items()})

    def state(self, key: TableKey) -> State:
        """Return a table's state, which is blank before its first run."""
        identity = self._session.db.dialect.identity(self._session.table(key))
        return self._states.get(identity) or State(identity)

    def note_synced(self, key: TableKey, time: datetime) -> None:
        """Answer from now on as if a table's state had this `synced_until`."""
        self._states[self._session.db.dialect.identity(self._session.table(key))] = replace(
            self.state(key), synced_until=time
        )

    def of_bronze(
        self,
        source: Source,
        listing: Listing | None,
        *,
        now: float,
        remembered: PollState,
        summaries: Summaries | None = None,
    ) -> Finding:
        """Return what a source has for its table. Tables that share `summaries` read their manifests together."""
        session = self._session
        table = session.table(source.key)
        poll = PollContext(
            store=session.store,
            table=table,
            state=self.state(source.key),
            manifest=Manifest(session.store, table, shared=summaries),
            remembered=remembered,
            listing=listing,
            now=now,
            silvers=mark(session.declaration.readers(source.key.name)),
            decimal_comma=any(map(reads_decimal_comma, session.declaration.readers(source.key.name).values())),
            session=session,
            shared_answers=self._answers,
        )
        return source.has_work(poll)

    def of_silver(self, key: TableKey, source: Source, *, token: str | None) -> str | None:
        """Return why a Silver needs a merge, as far as one of its sources shows. `token` is that of its `Finding`."""
        session = self._session
        return silver_work.has_work(
            session.store,
            session.declaration.silver[key.name],
            self.state(key),
            bronze=inputs.upstream(session, key, source, state=self.state(source.key)),
            bronze_state=self.state(source.key),
            token=token,
        )

    def edits_by_hand(self, keys: Sequence[TableKey]) -> dict[TableKey, str]:
        """Return what someone else has done to some tables or their companions, which a run must repair or report."""
        wanted = [(key, probe) for key in keys for probe in self._probes(key)]
        counted = recount(self._session.db, [probe for _, probe in wanted])
        edits: dict[TableKey, str] = {}
        for (key, _), size in zip(wanted, counted, strict=True):
            if size.edited:
                edits.setdefault(key, str(size))
        return edits

    def _probes(self, key: TableKey) -> list[Probe]:
        session = self._session
        table = session.table(key)
        state = self.state(key)
        if key.layer == "bronze":
            return list(probes(session.db, table, state).values())
        silver = session.declaration.silver[key.name]
        return list(silver_work.size_probes(session.db, session.declaration, silver, table=table, state=state).values())
