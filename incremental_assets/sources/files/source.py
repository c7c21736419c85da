"""The source `files`."""

import re
from collections.abc import Callable

from incremental_assets.bronze.table import Preview
from incremental_assets.core.digests import mark
from incremental_assets.declaration import Files
from incremental_assets.sources.base import Loaded, Snapshot, Source
from incremental_assets.sources.files import ledger
from incremental_assets.sources.files.landing.folder import Landing, Listing
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.watching import OFTEN, Due, Finding, Glance, Look, Pace
from incremental_assets.sql.dialect import Table
from incremental_assets.state.run import Run
from incremental_assets.state.store import Store


class FileSource(Source):
    settings: Files
    parses = True

    def describe(self, text: Callable[[object], str]) -> str:
        folder = re.sub(r"(?<=://)[^/:]*:[^/]*@|\?.*", "", self.settings.path)  # a URL may carry a secret
        return f"Every row delivered to {text(folder)}."

    def snapshots(self, store: Store, table: Table, preview: Preview | None) -> list[Snapshot]:
        files = [] if preview and preview.replaces else ledger.entries(store, table)
        return [
            Snapshot(
                f["path"], f["batch_id"], f["captured_at"], f["loaded_at"], not f["rejected_rows"], f.get("loaded_rows")
            )
            for f in [*files, *(preview.files if preview else ())]
        ]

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
        return Glance(mark([(delivery.path, delivery.fingerprint) for delivery in listing.deliveries]), listing)

    def due(self, look: Look) -> Finding:
        assert look.glance
        listing: Listing = look.glance.seen
        watch, found = look.watch, Finding()
        situation = mark(look.glance.mark, look.state.batch_id)
        pending = [] if situation == watch.loaded else ledger.unseen(look.store, look.table, listing.deliveries)
        watch.loaded = "" if pending else situation

        # A copy can keep an old modification time, so only a fingerprint that we saw stand still counts.
        paths = {mark(delivery.path, delivery.fingerprint): delivery.path for delivery, _ in pending}
        watch.pending = {version: min(watch.pending.get(version, look.now), look.now) for version in paths}
        ready_at = {version: since + self.settings.settle.total_seconds() for version, since in watch.pending.items()}
        settled = [version for version, time in ready_at.items() if time <= look.now]
        changing = [version for version, time in ready_at.items() if time > look.now]
        if settled:
            declared = mark(self.bronze, look.silvers)  # an edit may be what lets a refused file in
            why = _some_files("pending", [paths[version] for version in settled])
            found.due.append(Due(self.key, why, [declared, *settled], with_silvers=True))
        if changing:
            found.seen.append(_some_files("still settling", [paths[version] for version in changing]))
            found.unsettled = [mark(self.key.name, paths[version]) for version in changing]
            found.settles_at = min(ready_at[version] for version in changing)
        if not pending:
            found.seen.append(f"no new file among {len(listing.deliveries)}")
        found.seen += [warning.rstrip(".") for warning in listing.warnings[:3]]
        return found


def _some_files(state: str, paths: list[str]) -> str:
    shown = ", ".join(paths[:3]) + (", ..." if paths[3:] else "")
    return f"{len(paths)} {'file' if len(paths) == 1 else 'files'} {state} ({shown})"
