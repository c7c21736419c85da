"""The source `files`."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from posixpath import dirname

from incremental_assets.bronze.table import Preview
from incremental_assets.core import names
from incremental_assets.core.digests import mark
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import utc
from incremental_assets.declaration import Files
from incremental_assets.sources.base import Loaded, Source
from incremental_assets.sources.files import snapshots
from incremental_assets.sources.files.landing.folder import Landing, Listing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.ledger import FileDetails, Ledger
from incremental_assets.sources.loads import Load, News, Snapshot
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.polling import OFTEN, Due, Finding, Glance, Look, Pace
from incremental_assets.sources.traits import Traits
from incremental_assets.sql.dialect import Table
from incremental_assets.state.last_run import LastRun
from incremental_assets.state.run import Run
from incremental_assets.state.store import Store


class FileSource(Source):
    settings: Files
    traits = Traits(parsed_text=True, refuses_deliveries=True, companions=("__rejects",))

    def describe(self, text: Callable[[object], str]) -> str:
        folder = re.sub(r"(?<=://)[^/:]*:[^/]*@|\?.*", "", self.settings.path)  # a URL may carry a secret
        return f"Every row delivered to {text(folder)}."

    def news(self, store: Store, table: Table, after: datetime | None, preview: Preview | None) -> News:
        d, q, entries = store.db.dialect, store.db.dialect.quote, preview.loads if preview else ()
        newest_row, rows, newest_file, loaded, revisions = None, 0, None, 0, 0
        if store.exists and not (preview and preview.replaces):
            in_bronze, in_ledger = (
                f"{q(n)} > {d.literal(after)}" if after else "1 = 1" for n in (names.UPDATED, "loaded_at")
            )
            newest_row, rows, newest_file, loaded, revisions = store.db.row(
                f"SELECT * FROM (SELECT MAX({q(names.UPDATED)}) AS a, COUNT(*) AS b FROM {table} WHERE {in_bronze}) r "
                f"CROSS JOIN (SELECT MAX({q('loaded_at')}) AS c, SUM({q('loaded_rows')}) AS d, "
                f"COUNT({store.column('revises')}) AS e FROM {store.loaded_files} WHERE {store.rows_of(table)} AND "
                f"{in_ledger}) f"
            )
        previewed = [entry for entry in entries if entry.loaded_rows is None]
        revised, lost = (
            bool(revisions or any(entry.revises for entry in previewed)),
            max(int(loaded or 0) - int(rows), 0),
        )
        times = [newest_row, super().news(store, table, after, preview).newest if preview else None]
        if self.settings.snapshot or revised or lost:  # then a file without rows matters too
            times += [newest_file, *(entry.loaded_at for entry in previewed)]
        return News(max((utc(time) for time in times if time), default=None), revised, lost)

    def withdrawn(self, store: Store, table: Table, preview: Preview | None) -> list[Load]:
        entries = [*self._ledger(store, table, preview).entries, *(preview.loads if preview else ())]
        return [entry.load for entry in entries if entry.withdrawn_at]

    def snapshots(self, store: Store, table: Table, preview: Preview | None) -> list[Snapshot]:
        entries = self._ledger(store, table, preview).amended(preview.loads if preview else ())
        return snapshots.of(entries, by_folder=self.settings.snapshot == "folder")

    @staticmethod
    def _ledger(store: Store, table: Table, preview: Preview | None) -> Ledger:
        return Ledger(store, table, blank=bool(preview and preview.replaces))

    def load(self, run: Run, needs: Needs) -> Loaded:
        from incremental_assets.sources.files.load import load  # which imports DuckDB

        return load(run, self.settings, Landing(self.settings, self.root), needs)

    def pace(self, usual: float) -> Pace:
        # Listing a folder asks nothing of the warehouse, so by default it is done often.
        return Pace(self.poll_seconds(usual), self.poll_seconds(OFTEN))

    def glance(self, on_time: bool) -> Glance | None:
        if not on_time and self.bronze.poll_interval is not None:
            return None
        listing = Landing(self.settings, self.root).scan()
        return Glance(mark([(d.path, d.fingerprint) for d in listing.deliveries], *sorted(listing.markers)), listing)

    def due(self, look: Look) -> Finding:
        assert look.glance
        listing: Listing = look.glance.seen
        watch, found = look.watch, Finding()
        situation = mark(look.glance.mark, look.state.batch_id, self.settings.growing)
        pending: list[Delivery] = []
        if situation != watch.loaded and listing.deliveries:
            pending = Ledger(look.store, look.table).pending(listing.deliveries, self.settings.growing)
        watch.loaded = "" if pending else situation
        if not pending:
            found.seen.append(f"no new file among {len(listing.deliveries)}")
        if self.settings.snapshot == "folder":
            unmarked = snapshots.unmarked(
                listing, pending, bool(listing.markers) or look.state.load(FileDetails).markers
            )
            found.seen += [f"{folder or '.'} waits for its _SUCCESS" for folder in sorted(unmarked)[:3]]
            pending = [delivery for delivery in pending if dirname(delivery.path) not in unmarked]

        # A copy can keep an old modification time, so only a fingerprint that we saw stand still counts.
        paths = {mark(delivery.path, delivery.fingerprint): delivery.path for delivery in pending}
        watch.pending = {version: min(watch.pending.get(version, look.now), look.now) for version in paths}
        settle = 0 if self.settings.growing else self.settings.settle.total_seconds()  # a log may never stand still
        ready_at = {version: since + settle for version, since in watch.pending.items()}
        settled = [version for version, time in ready_at.items() if time <= look.now]
        changing = [version for version, time in ready_at.items() if time > look.now]
        if settled:
            declared = mark(self.bronze, look.silvers)  # an edit may be what lets a refused file in
            why = _some_files("pending", [paths[version] for version in settled])
            found.due.append(Due(self.key, why, [declared, *settled], with_silvers=True))
        elif not changing and look.state.status == "FAILED":  # as when a refused file has been taken away
            found.due.append(
                Due(self.key, "its last run failed", [mark(self.bronze, look.glance.mark)], with_silvers=True)
            )
        elif not changing and (news := _news_of_warnings(look, listing.warnings[:3])):
            found.due.append(Due(self.key, news, [mark(listing.warnings[:3])], with_silvers=True))
        if changing:
            found.seen.append(_some_files("still settling", [paths[version] for version in changing]))
            found.unsettled = [mark(self.key.name, paths[version]) for version in changing]
            found.settles_at = min(ready_at[version] for version in changing)
        found.seen += [warning.rstrip(".") for warning in listing.warnings[:3]]
        return found


def _news_of_warnings(look: Look, warnings: Sequence[str]) -> str | None:
    """Why a run should bring the assets' warnings about the folder up to date, as when it is missing."""
    shown = look.state.load(LastRun).result(BronzeResult).warnings
    ended = [warning for warning in look.watch.warned if warning in shown and warning not in warnings]
    look.watch.warned = [*warnings, *ended]
    if set(warnings) - set(shown):
        return "there is a new warning about its folder"
    return "a warning about its folder has ended" if ended else None


def _some_files(state: str, paths: list[str]) -> str:
    shown = ", ".join(paths[:3]) + (", ..." if paths[3:] else "")
    return f"{len(paths)} {'file' if len(paths) == 1 else 'files'} {state} ({shown})"
