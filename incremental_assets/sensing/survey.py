"""One look at a Bronze table and the Silvers that read it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.declaration import External, Files
from incremental_assets.pipeline import Pipeline
from incremental_assets.sensing import pace
from incremental_assets.sensing.cursor import Watch, mark
from incremental_assets.silver.change import declared
from incremental_assets.sources import external
from incremental_assets.sources.files import Delivery, Listing
from incremental_assets.sources.files import ledger as file_ledger
from incremental_assets.state.session import Session
from incremental_assets.state.store import State


@dataclass(frozen=True)
class Due:
    """Work that a table has waiting."""

    key: str
    why: str
    causes: list[str]  # marks; while no new one appears, a run has tried this work already
    followers: tuple[str, ...] = ()  # tables to run after it
    gap: float = 0.0  # the least time between two requests


@dataclass
class Finding:
    """What one look found."""

    due: list[Due] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    observed: Result | None = None  # an external Bronze that changed
    unsettled: list[str] = field(default_factory=list)  # marks of the paths of files that may still be changing
    settles_at: float | None = None  # when the first of those will have stood still for long enough
    busy: bool = False


def listing_mark(listing: Listing) -> str:
    """A mark that changes whenever a file in the folder may have."""
    return mark([(delivery.path, delivery.fingerprint) for delivery in listing.deliveries])


class Survey:
    """Looks at tables through one session. While nothing changes, no query needs a running Snowflake warehouse."""

    def __init__(self, pipeline: Pipeline, session: Session) -> None:
        self.pipeline, self.session = pipeline, session

    @cached_property
    def states(self) -> dict[str, State]:
        """Every table's state, read once."""
        return self.session.books.states(clock=False)

    def look(self, name: str, watch: Watch, listing: Listing | None, now: float) -> Finding:
        """Find what is due in a Bronze table and its Silvers. `listing` is its landing folder, if it has one."""
        bronze, key, found = self.pipeline.bronze[name], f"bronze/{name}", Finding()
        if holder := next(filter(None, map(self._holder, self.pipeline.family(name))), None):
            return Finding(seen=[f"a run is under way ({holder})"], busy=True)
        token = None
        if bronze.files and listing:
            self._files(name, bronze.files, listing, watch, now, found)
        elif bronze.external:
            token = self._external(key, bronze.external, found)
        elif bronze.schedule:
            found.seen.append("extracted on its schedule")
        else:
            # Any commit, even a quiet one, makes a new cause. So only a poll that failed is backed off.
            cause = mark(bronze, self._state(key).batch_id)
            found.due.append(Due(key, "a poll of the source", [cause], gap=pace.poll_seconds(self.pipeline, bronze)))
        silvers = list(self._silvers(name, token))
        if self.pipeline.readers(name) and not silvers:
            found.seen.append("Silver is up to date")
        found.due += silvers
        return found

    def _state(self, key: str) -> State:
        label = self.session.table(key).label
        return self.states.get(label) or State(label)

    def _holder(self, key: str) -> str | None:
        """The live run that holds a table, whoever started it. A killed one leaves RUNNING, but not its lock."""
        state = self._state(key)
        if state.status != "RUNNING":
            return None
        if state.lease_until:
            return state.owner if state.lease_until > datetime.now(UTC) else None
        if not self.session.db.try_lock(state.table_name, self.session.books.locks):
            return state.owner
        self.session.db.unlock(state.table_name)
        return None

    def _files(self, name: str, settings: Files, listing: Listing, watch: Watch, now: float, found: Finding) -> None:
        key, *readers = self.pipeline.family(name)
        watch.listing = listing_mark(listing)
        situation = mark(watch.listing, self._state(key).batch_id)
        pending: list[Delivery] = []
        if situation != watch.loaded:
            unseen = file_ledger.unseen(self.session.books, self.session.table(key), listing.deliveries)
            pending = [delivery for delivery, _ in unseen]
        watch.loaded = "" if pending else situation

        # A copy can keep an old modification time, so only a fingerprint that we saw stand still counts.
        paths = {mark(delivery.path, delivery.fingerprint): delivery.path for delivery in pending}
        watch.pending = {version: min(watch.pending.get(version, now), now) for version in paths}
        ready_at = {version: since + settings.settle.total_seconds() for version, since in watch.pending.items()}
        settled = [version for version, time in ready_at.items() if time <= now]
        changing = [version for version, time in ready_at.items() if time > now]
        if settled:
            # An edited declaration may be what lets a refused file in.
            declaration = mark(self.pipeline.bronze[name], self.pipeline.readers(name))
            why = _files("pending", [paths[version] for version in settled])
            found.due.append(Due(key, why, [declaration, *settled], tuple(readers)))
        if changing:
            found.seen.append(_files("still settling", [paths[version] for version in changing]))
            found.unsettled = [mark(name, paths[version]) for version in changing]
            found.settles_at = min(ready_at[version] for version in changing)
        if not pending:
            found.seen.append(f"no new file among {len(listing.deliveries)}")
        found.seen += [warning.rstrip(".") for warning in listing.warnings[:3]]

    def _external(self, key: str, settings: External, found: Finding) -> str:
        """The table's change token. A table that changed is observed, too."""
        db, table, state = self.session.db, self.session.table(key), self._state(key)
        token = db.change_token(table, external.describe(db, table, settings))
        if token == state.data_version:
            found.seen.append(f"unchanged, at {state.row_count} rows")
            return token
        for _, outcome in self.pipeline.stream(self.session, key, Options()):
            if isinstance(outcome, Exception):
                raise outcome
            found.observed = outcome
            found.seen.append(f"changed, to {outcome.row_count} rows")
        return token

    def _silvers(self, name: str, token: str | None) -> Iterator[Due]:
        source = f"bronze/{name}"
        for reader, silver in self.pipeline.readers(name).items():
            key, declaration = f"silver/{reader}", declared(silver)
            state = self._state(key)
            causes = [mark(declaration, token or self._state(source).last_written_at)]
            behind = token != state.details.get("token") if token else self._ahead(name, state.watermark)
            if behind:
                yield Due(key, f"{source} has changed since the last merge", causes)
            elif state.details.get("signature", {}).get("declared", declaration) != declaration:
                yield Due(key, "its declaration was edited", causes)

    def _ahead(self, name: str, watermark: datetime | None) -> bool:
        """Whether a Bronze of ours holds anything past a Silver's watermark."""
        key, db, d = f"bronze/{name}", self.session.db, self.session.db.dialect
        written = self._state(key).last_written_at
        if not written or (watermark and written <= watermark):
            return False
        if self.pipeline.bronze[name].snapshot:
            return True
        # A file without rows is a load too, but leaves nothing that could move Silver's watermark.
        newer = f"{d.quote(names.UPDATED)} > {d.literal(watermark)}" if watermark else "1 = 1"
        return bool(db.rows(d.limit(f"SELECT 1 FROM {self.session.table(key)} WHERE {newer}", 1)))


def _files(state: str, paths: list[str]) -> str:
    shown = ", ".join(paths[:3]) + (", ..." if paths[3:] else "")
    return f"{len(paths)} {'file' if len(paths) == 1 else 'files'} {state} ({shown})"
