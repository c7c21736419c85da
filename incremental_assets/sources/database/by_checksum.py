"""Loading a table that has no cursor. One commit brings every insert, update and delete of one consistent read."""

from incremental_assets.bronze.table import Batch
from incremental_assets.core.results import BronzeResult
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.database import checksums, probe, unfit
from incremental_assets.sources.database import state as memory
from incremental_assets.sources.database.checksums import Ranges, Total
from incremental_assets.sources.database.comparison import Comparison
from incremental_assets.sources.database.doubts import Doubts
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import WindowDetails
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sources.needs import Needs
from incremental_assets.state.model import State
from incremental_assets.state.run import Run


def load(run: Run, extract: Extract, needs: Needs) -> Loaded:
    """Append what differs from Bronze. A backfill trusts no checksum, and so compares every row."""
    versions = Versions(run, extract, needs)
    bronze, doubts = versions.bronze, Doubts.find(extract, versions).caught_up()
    captured_at, written_at = memory.capture_time(extract, run.state), run.write_time()
    token, found = probe.table_token(extract), Comparison(extract, versions)
    unchanged = None if bronze.edited else run.state.load(WindowDetails).fingerprint
    batch, rejected = Batch([], written_at, details=doubts.details(extract, captured_at)), 0
    if found.read(unless=unchanged, trusting=run.options.mode != "backfill"):
        new = f"SELECT * FROM {found.differing}"
        deletes = found.deletes(captured_at, written_at, _max_delete_ratio(run, extract), "max_delete_ratio")
        rejected = unfit.reject(bronze, extract, found.staged, written_at, complete=True)
        details = doubts.details(
            extract,
            captured_at,
            source_rows=found.total.rows,
            unfit=bool(found.staged.unfit),
            fingerprint=None if found.warnings else found.fingerprint or token,  # each run must give them again
        )
        rows = [versions.rows(new, captured_at, written_at), *deletes]
        batch = Batch(rows, written_at, found.remember(new, written_at), details=details)
    warnings = (*found.warnings, *doubts.warnings())
    result = BronzeResult(status="", watermark=captured_at, rejected_rows=rejected, warnings=warnings)
    return Loaded(bronze.append(batch, lambda _: result), bronze.preview)


def is_unchanged(extract: Extract, state: State) -> bool:
    """Whether a load would find nothing."""
    if not (hashes := checksums.columns(extract)):
        return probe.has_same_token(extract, state)
    total = Total.of(checksums.source_totals(extract, hashes, Ranges(1)).values())
    return total.fingerprint == state.load(WindowDetails).fingerprint


def _max_delete_ratio(run: Run, extract: Extract) -> float:
    """The strictest Silver's. It is applied here, since a Silver takes a marker for what the source says."""
    silvers = run.session.declaration.readers(run.key.name).values()
    return min((silver.max_delete_ratio for silver in silvers), default=extract.settings.reconcile.max_delete_ratio)
