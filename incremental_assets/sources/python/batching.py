"""Reading a function: call it once, and give a batch at each `Checkpoint` and at its end, with its rows and its state.

The rows are spooled to disk as they come, and are then read as files are. So a value has one text in Bronze, whether
it came from a function or from a file. While a batch is being committed, the function waits at its `yield`.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from incremental_assets.bronze.batch import Batch, TableBatch
from incremental_assets.bronze.manifest import Entry
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import TEXT
from incremental_assets.declaration import Files, Python
from incremental_assets.declaration.python import Checkpoint
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.files.columns import has_only_deletes
from incremental_assets.sources.files.reading.headers import NumberedHeaders, match_headers
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.rows import Origin, lacks_fields, rejects_of, rows_of
from incremental_assets.sources.needs import Need, explain
from incremental_assets.sources.python import calling
from incremental_assets.sources.python.spool import Spooled, content_digest, spool
from incremental_assets.sources.python.state import InvalidState, PythonDetails, dump_state
from incremental_assets.sources.python.values import Unstorable
from incremental_assets.state.notices import Notice, Notices

_MEMORY_BUDGET = 2 * 1024 * 1024  # a function may give any number of batches, so they wait on disk


@dataclass(frozen=True)
class _Piece:
    """A spooled file, parsed."""

    file: Spooled
    parsed: Parsed
    rows_before: int  # in the call


@dataclass(frozen=True, kw_only=True)
class _Part:
    """What a call has given since its last commit."""

    files: Sequence[Spooled]
    state: str  # as JSON
    last: bool  # the function has returned
    captured_at: datetime  # the start of the call
    rows_before: int  # in the call


def read(context: ReadContext, key: TableKey, settings: Python, *, root: Path) -> Batches:
    """Yield the batches of a run. Each attempt calls the function with the committed state."""
    with closing(_Call(context, key, settings, root=root)) as call:
        while not call.has_returned:
            with temporary_folder() as scratch:
                part = call.next_part(scratch)
                yield _Delivery(context, context.table(key), settings, scratch=scratch).batch(part)


class _Call:
    """One call of the function, which is read in parts."""

    def __init__(self, context: ReadContext, key: TableKey, settings: Python, *, root: Path) -> None:
        self.has_returned = False
        self._context = context
        self._key = key
        self._settings = settings
        self._name = settings.function_name
        self._silvers = context.session.declaration.readers(key.name)
        table = context.table(key)
        self._state = self._starting_state(table)
        self._captured_at = table.write_time()
        self._rows = 0
        show_values = context.session.declaration.samples and not table.protection.declared
        self._items = calling.call(settings, root, self._state, show_values=show_values, outcome=self._outcome)

    def close(self) -> None:
        """End the function, if it is waiting at a `yield`."""
        self._items.close()

    def next_part(self, scratch: Path) -> _Part:
        """Let the function go on until there is something to commit."""
        try:
            files = spool(self._until_commit(), scratch)
            state = dump_state(self._state)
        except (Unstorable, InvalidState) as error:
            raise IncrementalError(f"{self._name} gave {error} {self._outcome()}") from None
        part = _Part(
            files=files, state=state, last=self.has_returned, captured_at=self._captured_at, rows_before=self._rows
        )
        self._rows += sum(file.rows for file in files)
        return part

    def _starting_state(self, table: BronzeTable) -> dict[str, Any]:
        # A function knows no range, so a backfill asks it for everything. Its retry goes on from its own Checkpoint.
        if self._context.options.mode == "backfill" and not self._has_committed():
            self._check_repeats_are_harmless(table)
            return {}
        before = table.state.load(PythonDetails)
        state: dict[str, Any] = json.loads(before.function_state)
        if state and before.function != self._name:
            table.stop(
                f"state for {self._name}",
                f"`function` changed from {before.function} to {self._name}, which may take the former's state "
                "for its own, and so miss rows. Nothing was loaded. A backfill calls it with an empty state. Or run "
                "with `confirm: true`, which goes on from that state.",
            )
        return state

    def _check_repeats_are_harmless(self, table: BronzeTable) -> None:
        """Stop a backfill whose records a Silver without a key would keep a second time."""
        keyless = [name for name, silver in self._silvers.items() if silver.adds_up]
        if keyless and table.fields and table.state.row_count and not self._settings.snapshot:
            table.stop(
                "records a second time",
                f"A backfill asks {self._name} for everything, and silver/{keyless[0]} has no key, so it would keep "
                f"each record twice. Nothing was loaded. To start afresh, drop {table.name.label}. If the function "
                "will give only new records, run with `confirm: true`.",
            )

    def _until_commit(self) -> Iterator[object]:
        """Yield the rows up to the next Checkpoint that is to be committed, or to the end."""
        has_rows = False
        for item in self._items:
            # A function may go on for long before the next statement, at which a run in a thread would stop.
            if self._context.session.cancelled:
                raise KeyboardInterrupt(INTERRUPTED)
            if not isinstance(item, Checkpoint):
                has_rows = True
                yield item
            elif self._commits_at_checkpoint(has_rows=has_rows):
                return
        self.has_returned = True

    def _commits_at_checkpoint(self, *, has_rows: bool) -> bool:
        """Return whether a Checkpoint ends a part. A dry run checks it as any run does, and then reads on."""
        if self._settings.snapshot:
            raise IncrementalError(
                f"{self._name} yielded a Checkpoint, but a snapshot is committed whole: a part of it would delete the "
                f"other keys. Remove the Checkpoint, or `snapshot: true`. {self._outcome()}"
            )
        if any(silver.replace_by and not silver.is_child for silver in self._silvers.values()):
            raise IncrementalError(
                f"{self._name} yielded a Checkpoint, but under `replace_by` a call is committed whole: one part of it "
                f"would replace the rows of another. Remove the Checkpoint, or `replace_by`. {self._outcome()}"
            )
        state = dump_state(self._state)
        if self._context.options.dry_run:
            return False
        return has_rows or state != self._context.state(self._key).load(PythonDetails).function_state

    def _has_committed(self) -> bool:
        """Return whether this run has committed at a Checkpoint, in this attempt or an earlier one."""
        if self._context.options.dry_run:  # which claims nothing, so any owner is another run
            return False
        state = self._context.state(self._key)
        return state.load(PythonDetails).unfinished_run == state.owner

    def _outcome(self) -> str:
        """Return what a failure at this point leaves stored, as a sentence."""
        if self._has_committed():
            return "What it gave up to its last Checkpoint is stored, and the next run goes on from there."
        return calling.NOTHING_STORED


class _Delivery:
    """Makes the batch of one part, for the table as the last commit left it."""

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

    def batch(self, part: _Part) -> Batch:
        table = self._table
        files = part.files
        captured_at = part.captured_at
        backfill = self._context.options.mode == "backfill"
        snapshot = content_digest(files) if self._settings.snapshot else None
        # Or every poll would add the whole table to Bronze.
        repeated = snapshot is not None and snapshot == self._before.snapshot_digest and not backfill
        pieces = [] if repeated else self._parse(files, rows_before=part.rows_before)
        matched = self._match(pieces)

        origin = Origin(
            delivery=self._name, source_file=self._name, captured_at=captured_at, loaded_at=table.write_time()
        )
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
        bronze_columns = {*self._known, *schema, *awaited}
        marks = {}
        if any(lacks_fields(piece.parsed, headers, bronze_columns) for piece, headers in matched):
            marks[names.NULLS] = TEXT
        rows = [
            rows_of(piece.parsed, headers, origin, rows_before=piece.rows_before, bronze_columns=bronze_columns)
            for piece, headers in matched
            if headers and piece.file.rows
        ]

        rejected = sum(piece.parsed.malformed_rows for piece in pieces)
        is_new_snapshot = snapshot is not None and not repeated  # even an empty one, which says that all keys are gone
        delivered = bool(rows or rejects) or is_new_snapshot
        entries = [self._entry(origin, rejected)] if delivered else []
        has_window = delivered or part.rows_before > 0  # a run reports the window of its last batch
        result = BronzeResult(
            status="",
            loaded_files=len(entries),
            rejected_rows=rejected,
            watermark=origin.loaded_at if delivered else table.state.watermark,
            window_from=captured_at if has_window else None,
            window_to=captured_at if has_window else None,
        )
        given = TableBatch(
            key=table.key,
            result=result,
            written_at=origin.loaded_at,
            schema=schema | dict.fromkeys(awaited, TEXT) | marks,
            rows=rows,
            rejects=rejects,
            expects_rejects=True,
            new_entries=entries,
            notices=self._notices(awaited) if part.last else Notices(),  # a later part may bring the column
        )
        checkpoint = PythonDetails(
            function=self._name,
            function_state=part.state,
            unfinished_run=None if part.last else table.state.owner,
            snapshot_digest=snapshot,
            gave_dicts=gave_dicts,
            awaited=sorted({*self._before.awaited, *awaited} - schema.keys()),
            spellings=self._numbered_headers.columns,
        )
        return Batch([given], checkpoint, last=part.last)

    def _parse(self, files: Sequence[Spooled], *, rows_before: int) -> list[_Piece]:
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
