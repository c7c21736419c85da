"""Loading Bronze from a function: call it, stage what it gives, and commit that together with its state."""

import json
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path

from incremental_assets.bronze.table import Batch, BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import TEXT, Schema
from incremental_assets.declaration import Python
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.files.ledger import Entry, Ledger
from incremental_assets.sources.files.reading.headers import NumberedHeaders
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.python import calling, staging
from incremental_assets.sources.python import state as memory
from incremental_assets.sources.python.spool import Spooled, content_digest, spool
from incremental_assets.sources.python.state import PythonDetails
from incremental_assets.sources.python.values import Unstorable
from incremental_assets.sql.script import Script
from incremental_assets.state.run import Run


def load(run: Run, settings: Python, root: Path, needs: Needs) -> Loaded:
    """Call the function once. Each attempt starts from the committed state."""
    with temporary_folder() as scratch:
        return _Load(run, settings, scratch).perform(root, needs)


class _Load:
    def __init__(self, run: Run, settings: Python, scratch: Path) -> None:
        self.run, self.settings, self.scratch, self.bronze = run, settings, scratch, BronzeTable(run)
        self.name, before, options = settings.function_name, run.state.load(PythonDetails), run.options
        self.state = {} if options.mode == "backfill" and options.confirm else json.loads(before.function_state)
        accepted = options.mode == "incremental" and options.confirm
        self.owner = before.function if self.state and not accepted else self.name
        self.last_snapshot = None if options.mode == "backfill" else before.snapshot_digest
        self.before, self.known = before, [name for name in self.bronze.columns if name not in before.awaited]
        self.headers = NumberedHeaders(before.spellings)
        self.warnings = self._state_warnings()

    def perform(self, root: Path, needs: Needs) -> Loaded:
        run, db, captured_at = self.run, self.run.db, self.run.write_time()
        files = self._call(root)
        state = memory.dump(self.state, self.name)
        snapshot = content_digest(files) if self.settings.snapshot else None
        repeated = bool(snapshot) and snapshot == self.last_snapshot  # or every poll would add the table to Bronze
        pieces = staging.parse([] if repeated else files, self.name, self.scratch, db.max_field_bytes, self.headers)
        headers = staging.match(pieces, self.name, self.known, needs)
        loaded_at = run.write_time()
        audit = {
            names.INGESTED: captured_at,
            names.UPDATED: loaded_at,
            names.BATCH: run.batch_id,
            names.SOURCE_FILE: self.name,
        }
        schema, rows = staging.stage_rows(db, pieces, headers, audit)
        malformed = staging.stage_malformed(db, pieces, audit)
        gave_dicts = self.before.gave_dicts or any(file.shape.columns is None for file in files)
        awaited = self._await(needs, [*self.known, *schema]) if gave_dicts else {}
        rejected = sum(piece.parsed.malformed_rows for piece in pieces)
        delivered = bool(rows or malformed or (snapshot and not repeated))  # an empty one says that all keys are gone
        entries = [self._entry(captured_at, loaded_at, rejected)] if delivered else []
        result = BronzeResult(
            status="",
            loaded_files=len(entries),
            rejected_rows=rejected,
            watermark=loaded_at if delivered else run.state.watermark,
            window_from=captured_at if delivered else None,
            window_to=captured_at if delivered else None,
            warnings=tuple(dict.fromkeys([*self.warnings, *(text for p in pieces for text in p.parsed.warnings)])),
        )
        self.bronze.prepare({**schema, **awaited})
        self.bronze.keep_malformed(malformed)
        beside = Script(statements=Ledger(run.store, run.table).enter(entries))
        details = PythonDetails(
            function=self.owner,
            function_state=state,
            snapshot_digest=snapshot,
            gave_dicts=gave_dicts,
            awaited=sorted({*self.before.awaited, *awaited} - schema.keys()),
            spellings=self.headers.columns,
        )
        batch = Batch(rows, loaded_at, beside, entries, details)
        return Loaded(self.bronze.append(batch, lambda _: result), self.bronze.preview)

    def _call(self, root: Path) -> list[Spooled]:
        try:
            with closing(calling.call(self.settings, root, self.state)) as items:
                return spool(map(self._unless_cancelled, items), self.scratch)
        except Unstorable as error:
            raise IncrementalError(f"{self.name} gave {error} Neither rows nor state were stored.") from None

    def _unless_cancelled(self, item: object) -> object:
        """A function may go on for long before the next statement, at which a run in a thread would stop."""
        if self.run.session.cancelled:
            raise KeyboardInterrupt(INTERRUPTED)
        return item

    def _await(self, needs: Needs, delivered: Sequence[str]) -> Schema:
        """The columns that Silver reads and no dict has had. Bronze gets them, for Silver's sake, with a warning."""
        unmet = [need for need in needs.columns(self.known) if delivered and not (need.key or need.is_met(delivered))]
        self.warnings += [
            f"{self.name} has never given {' or '.join(need.names)}, which silver/{need.silver} reads, so it is NULL. "
            "Check the name. If it is only rare, mark the column `optional: true`."
            for need in unmet
        ]
        return {names.snake(need.names[0]): TEXT for need in unmet}

    def _entry(self, captured_at: datetime, loaded_at: datetime, rejected: int) -> Entry:
        batch = self.run.batch_id
        return Entry(
            path=self.name,
            loaded_at=loaded_at,
            captured_at=captured_at,
            batch_id=batch,
            sha256=batch,  # no file can be taken for it, should files fill this table one day
            file_stamp=batch,
            size_bytes=0,
            rejected_rows=rejected,
            loaded_rows=None,
        )

    def _state_warnings(self) -> list[str]:
        anew = "A backfill with `confirm: true` calls it with an empty state."
        warnings = []
        if self.owner != self.name:
            warnings.append(
                f"`function` changed from {self.owner} to {self.name}, which goes on from the former's state. "
                f"{anew} To keep the state, run with `confirm: true`."
            )
        if self.run.options.mode == "backfill" and self.state:
            warnings.append(f"{self.name} knows no range, so it was asked only for what is new. {anew}")
        return warnings
