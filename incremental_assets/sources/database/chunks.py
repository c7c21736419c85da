"""Appending what a cursor has found, one chunk to a commit."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from incremental_assets.bronze.table import Batch
from incremental_assets.core.results import BronzeResult
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.database import state as memory
from incremental_assets.sources.database import transfer, unfit
from incremental_assets.sources.database.doubts import Doubts
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sources.needs import Needs
from incremental_assets.state.run import TICK, Run

AHEAD_ROWS = 50_000  # a smaller chunk is read too soon for a thread to gain anything


class Chunks:
    """One run's commits. Making it looks at Bronze, which may reset the run's state."""

    def __init__(self, run: Run, extract: Extract, needs: Needs) -> None:
        self._run, self._extract, self._needs = run, extract, needs
        self._versions = Versions(run, extract, needs)
        self._doubts = Doubts.find(extract, self._versions)
        self._first_load, self._commits = self._versions.bronze.fields is None, 0
        self._warnings: dict[str, None] = {}
        self._ahead: tuple[datetime, transfer.Read] | None = None  # the next chunk's capture time, and its read

    def warn(self, warnings: Iterable[str]) -> None:
        """Add to the warnings of every later commit."""
        self._warnings.update(dict.fromkeys(warnings))

    def close(self) -> None:
        """Stop reading a chunk that will not be committed."""
        if self._ahead:
            self._ahead[1].batches.close()

    def commit(
        self,
        condition: str,
        result: BronzeResult,
        last: bool,
        caught_up: bool,
        following: tuple[str, int] | None = None,
        **progress: Any,
    ) -> Loaded:
        """Append the new rows among those that meet a condition, with `progress` as fields of `WindowDetails`.

        `caught_up` says that after this no edit of the settings has left a row out. `following` is the next
        commit's condition and about how many rows meet it. Whoever gives it must leave the source alone until then,
        and call `close` in the end.
        """
        run, extract = self._run, self._extract
        if self._commits:
            run.db.drop_work()
            self._versions = Versions(run, extract, self._needs)
        self._commits += 1
        versions, doubts = self._versions, self._doubts
        captured_at, read = self._ahead or (memory.capture_time(extract, run.state), transfer.Read(extract, condition))
        written_at = run.write_time()
        staged, self._ahead = transfer.stage(extract, read), None
        caseless = [] if run.options.confirm or doubts.respelled else extract.caseless_key  # it may ask the source
        if following and following[1] >= AHEAD_ROWS and extract.remote and extract.source.can_prefetch:
            next_capture = max(extract.source.now(), captured_at + TICK)  # the state has yet to learn of this one
            self._ahead = next_capture, transfer.Read(extract, following[0], ahead=True)
        unseen = versions.unseen(staged.fit, self._first_load)
        if run.options.confirm:
            doubts = replace(doubts, respelled=False)
        elif not doubts.respelled:
            doubts = replace(doubts, respelled=versions.respells(staged.fit, unseen, caseless))
        self._doubts = doubts = doubts.caught_up() if caught_up else doubts
        self.warn(versions.warnings)
        rejected = unfit.reject(versions.bronze, extract, staged, written_at, complete=False)
        result = replace(result, rejected_rows=rejected, warnings=(*self._warnings, *doubts.warnings()))
        details = doubts.details(extract, captured_at, **progress, **({"unfit": True} if staged.unfit else {}))
        rows = versions.rows(unseen, captured_at, written_at)
        result = versions.bronze.append(Batch([rows], written_at, details=details, last=last), lambda _: result)
        return Loaded(result, versions.bronze.preview)
