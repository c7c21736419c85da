"""Reading a function: call it once, and give its rows as one batch, with its state as the checkpoint.

The rows are spooled to disk as they come, and are then read as files are. So a value has one text in Bronze, whether
it came from a function or from a file.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incremental_assets.bronze.batch import Batch, TableBatch
from incremental_assets.bronze.manifest import Entry
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import TEXT
from incremental_assets.declaration import Files, Python
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.files.columns import has_only_deletes
from incremental_assets.sources.files.reading.headers import NumberedHeaders, match_headers
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.rows import Origin, rejects_of, rows_of
from incremental_assets.sources.needs import Need, explain
from incremental_assets.sources.python import calling
from incremental_assets.sources.python.spool import Spooled, content_digest, spool
from incremental_assets.sources.python.state import PythonDetails, dump_state
from incremental_assets.sources.python.values import Unstorable
from incremental_assets.state.notices import Notice, Notices

_MEMORY_BUDGET = 2 * 1024 * 1024  # a function may give any number of batches, so they wait on disk


@dataclass(frozen=True)
class _Piece:
    """A spooled file, parsed."""

    file: Spooled
    parsed: Parsed
    rows_before: int  # in the call


def read(context: ReadContext, table: BronzeTable, settings: Python, *, root: Path) -> Batches:
    """Yield the one batch of a run. Each attempt starts from the committed state."""
    with temporary_folder() as scratch:
        yield _Call(context, table, settings, scratch=scratch).batch(root)


class _Call:
    """One call of the function."""

    def __init__(self, context: ReadContext, table: BronzeTable, settings: Python, *, scratch: Path) -> None:
        self._context = context
        self._table = table
        self._settings = settings
        self._scratch = scratch
        self._name = settings.function_name
        self._needs = context.needs[table.key]
        self._before = table.state.load(PythonDetails)
        self._known = [name for name in table.columns if name not in self._before.awaited]
        self._numbered_headers = NumberedHeaders(self._before.spellings)

    def batch(self, root: Path) -> Batch:
        table = self._table
        backfill = self._context.options.mode == "backfill"
        # A function knows no range, so a backfill asks it for everything.
        state = {} if backfill else json.loads(self._before.function_state)
        if state and self._before.function != self._name:
            table.stop(
                f"state for {self._name}",
                f"`function` changed from {self._before.function} to {self._name}, which may take the former's state "
                "for its own, and so miss rows. Nothing was loaded. A backfill calls it with an empty state. Or run "
                "with `confirm: true`, which goes on from that state.",
            )

        captured_at = table.write_time()
        files = self._call(root, state)
        stored_state = dump_state(state, self._name)
        snapshot = content_digest(files) if self._settings.snapshot else None
        # Or every poll would add the whole table to Bronze.
        repeated = snapshot is not None and snapshot == self._before.snapshot_digest and not backfill
        pieces = [] if repeated else self._parse(files)
        matched = self._match(pieces)

        origin = Origin(
            delivery=self._name, source_file=self._name, captured_at=captured_at, loaded_at=table.write_time()
        )
        rows = [
            rows_of(piece.parsed, headers, origin, rows_before=piece.rows_before)
            for piece, headers in matched
            if headers and piece.file.rows
        ]
        rejects = [  # a reject's line is its position in the call
            rejects_of(piece.parsed, origin, lines_before=piece.rows_before)
            for piece in pieces
            if piece.parsed.malformed_rows
        ]
        schema = {name: TEXT for _, headers in matched for name in headers}
        if schema:
            schema[names.NUMBERS] = TEXT
        gave_dicts = self._before.gave_dicts or any(file.shape.columns is None for file in files)
        awaited = self._needs.awaited(self._known, [*self._known, *schema]) if gave_dicts else {}

        rejected = sum(piece.parsed.malformed_rows for piece in pieces)
        is_new_snapshot = snapshot is not None and not repeated  # even an empty one, which says that all keys are gone
        delivered = bool(rows or rejects) or is_new_snapshot
        entries = [self._entry(origin, rejected)] if delivered else []
        result = BronzeResult(
            status="",
            loaded_files=len(entries),
            rejected_rows=rejected,
            watermark=origin.loaded_at if delivered else table.state.watermark,
            window_from=captured_at if delivered else None,
            window_to=captured_at if delivered else None,
        )
        given = TableBatch(
            key=table.key,
            result=result,
            written_at=origin.loaded_at,
            schema=schema | dict.fromkeys(awaited, TEXT),
            rows=rows,
            rejects=rejects,
            expects_rejects=True,
            new_entries=entries,
            notices=self._notices(awaited),
        )
        checkpoint = PythonDetails(
            function=self._name,
            function_state=stored_state,
            snapshot_digest=snapshot,
            gave_dicts=gave_dicts,
            awaited=sorted({*self._before.awaited, *awaited} - schema.keys()),
            spellings=self._numbered_headers.columns,
        )
        return Batch([given], checkpoint)

    def _call(self, root: Path, state: dict[str, Any]) -> list[Spooled]:
        show_values = self._context.session.declaration.samples
        try:
            with closing(calling.call(self._settings, root, state, show_values=show_values)) as items:
                return spool(self._until_cancelled(items), self._scratch)
        except Unstorable as error:
            raise IncrementalError(f"{self._name} gave {error} Neither rows nor state were stored.") from None

    def _until_cancelled(self, items: Iterable[object]) -> Iterator[object]:
        """A function may go on for long before the next statement, at which a run in a thread would stop."""
        for item in items:
            if self._context.session.cancelled:
                raise KeyboardInterrupt(INTERRUPTED)
            yield item

    def _parse(self, files: Sequence[Spooled]) -> list[_Piece]:
        readers = {}
        for file_format in {file.shape.format for file in files}:
            # Numbers are always marked: unlike a file, a call cannot be read again once a Silver needs the marks.
            reader = FileReader(
                Files(path=".", format=file_format, encoding="utf-8", binary_as="hex"),
                self._scratch,
                max_field_bytes=self._context.db.max_field_bytes,
                mark_numbers=True,
                bounded=False,
                memory_budget=_MEMORY_BUDGET,
            )
            reader.numbered_headers = self._numbered_headers
            readers[file_format] = reader
        pieces = []
        rows_before = 0
        for file in files:
            pieces.append(_Piece(file, readers[file.shape.format].read(file.path, self._name), rows_before))
            rows_before += file.rows
        return pieces

    def _match(self, pieces: Sequence[_Piece]) -> list[tuple[_Piece, dict[str, str]]]:
        """Return each piece with its headers by Bronze's column. A table that lacks a needed one fails the call."""
        columns = dict.fromkeys([*self._known, *self._needs.wanted(self._known)])
        arriving = dict.fromkeys(header for piece in pieces for header in piece.parsed.columns)
        matched = []
        for piece in pieces:
            headers = match_headers(piece.parsed.columns, columns)
            columns |= dict.fromkeys(headers)
            matched.append((piece, headers))
            is_table = piece.file.shape.columns and piece.file.rows
            unmet = self._needs.unmet(headers, self._known, arriving) if is_table else []
            if unmet and not has_only_deletes(piece.parsed, unmet):
                raise RefusedFile(
                    f"{self._name}, from row {piece.rows_before + 1}",
                    f"{explain(unmet, headers)} Or give dicts, in which an absent key is NULL.",
                )
        return matched

    def _entry(self, origin: Origin, rejected: int) -> Entry:
        batch_id = self._table.batch_id
        return Entry(
            path=self._name,
            loaded_at=origin.loaded_at,
            captured_at=origin.captured_at,
            batch_id=batch_id,
            sha256=batch_id,  # no file can be taken for it, should files fill this table one day
            file_stamp=batch_id,
            size_bytes=0,
            rejected_rows=rejected,
        )

    def _notices(self, awaited: Mapping[str, Need]) -> Notices:
        notices = Notices()
        for column, need in awaited.items():
            message = (
                f"{self._name} has never given {' or '.join(need.names)}, which silver/{need.silver} reads, so it is "
                "NULL. Check the name. If it is only rare, mark the column `optional: true`."
            )
            notices = notices.add(Notice(code=f"awaited {column}", message=message, cleared_by=("load",)))
        return notices
