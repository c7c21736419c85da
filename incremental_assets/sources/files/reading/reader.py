"""Parses a delivered file, once, into Arrow batches in which every value is text.

`FileReader` unpacks the file and hands it to its format's `table.read`, which sorts the records into rows and
malformed rows (`rows`). These wait in a `store` until they are uploaded. Last, the columns get their lasting names
(`headers`), and the file's folders add theirs (`partitions`). Each step counts what the file expands to (`limits`).

The parsers of JSON, Parquet and workbooks are imported on first use, since their libraries are slow to import.
"""

from __future__ import annotations

import errno
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.declaration.files import Files
from incremental_assets.engines.local import connect_locally
from incremental_assets.sources.batch_store import MEMORY_BUDGET, BatchStore
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.reading import growth, partitions
from incremental_assets.sources.files.reading.compression import deflated_size, unpacked
from incremental_assets.sources.files.reading.csv import table as csv_table
from incremental_assets.sources.files.reading.csv.structure import find_structure
from incremental_assets.sources.files.reading.encodings import NotText, TextFile
from incremental_assets.sources.files.reading.growth import LastLoad, Resumption
from incremental_assets.sources.files.reading.headers import NumberedHeaders
from incremental_assets.sources.files.reading.limits import Expansion, Unreadable
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.rows import FileRows
from incremental_assets.sources.files.reading.spans import WHOLE, Span, copy_bytes

if TYPE_CHECKING:
    import duckdb


class WrongEncoding(RefusedFile):
    """A file is refused because it is not text in the declared `encoding`."""


class FileReader:
    """Reads the files of one landing folder.

    Args:
        settings: The folder's declaration.
        scratch: A folder for temporary files. The caller removes it once the batches have been read.
        expected: The folded names that Silver wants, as a hint for finding the header and the delimiter.
        max_field_bytes: The warehouse's limit on a field. A row with a longer one is malformed.
        numbered_headers: What `numbered_headers.columns` held after the folder's earlier files.
        mark_numbers: Say of each row of JSON, Parquet and workbooks which of its values were numbers.
        memory_budget: How many bytes of rows, of all files together, may wait in memory. The rest go to `scratch`.
        bounded: Refuse a file that expands to far more than its size. False is for files that we wrote ourselves.
    """

    def __init__(
        self,
        settings: Files,
        scratch: Path,
        expected: Collection[str] = (),
        *,
        max_field_bytes: int | None = None,
        numbered_headers: Mapping[str, str] | None = None,
        mark_numbers: bool = False,
        memory_budget: int = MEMORY_BUDGET,
        bounded: bool = True,
    ) -> None:
        self.numbered_headers = NumberedHeaders(numbered_headers or {})
        self._settings = settings
        self._scratch = scratch
        self._expected = expected
        self._max_field_bytes = max_field_bytes
        self._mark_numbers = mark_numbers
        self._store = BatchStore(scratch, memory_budget)
        self._bounded = bounded
        self._archives: dict[str, Expansion] = {}  # by the path of a zip file

    def read(self, local: Path, name: str, span: Span = WHOLE) -> Parsed:
        """Parse a file, or a span of its lines, to the end. `name` is its path in the landing folder.

        Raises:
            RefusedFile: If the file is damaged, ambiguous or beyond a limit.
        """
        with self._refusing(name):
            file_format = paths.format_of(name, self._settings.format)
            rows = FileRows(
                self._store,
                self._max_field_bytes,
                expansion=self._expansion(local, name),
                marks_numbers=self._mark_numbers and file_format != "csv",  # which does not tell numbers from text
            )
            match file_format:
                case "csv":
                    parsed = self._read_csv(local, name, rows, span=span)
                case "json" | "jsonl":
                    parsed = self._read_json(local, name, rows, span=span)
                case "parquet":
                    parsed = self._read_parquet(local, name, rows)
                case "xlsx":
                    parsed = self._read_workbook(local, name, rows)
                case _:
                    raise Unreadable("its extension names no supported format. Set `format`.")
            parsed = self.numbered_headers.apply(parsed)
            return partitions.apply(parsed, name, wanted=self._settings.partitions)

    def resume(self, local: Path, name: str, loaded: LastLoad) -> Resumption:
        """Return where to go on in a file that starts with the bytes that were `loaded`."""
        file_format = paths.format_of(name, self._settings.format)
        if file_format in ("parquet", "xlsx"):
            return Resumption(1)
        with self._refusing(name), self._as_text(local, name, self._expansion(local, name)) as file:
            structure = None
            if file_format == "csv":
                structure = find_structure(file, name, settings=self._settings, expected=self._expected)
            start = copy_bytes(local, self._scratch, (0, loaded.size))
            # It is the start of what has just been unpacked within the limit.
            with unpacked(start, name, self._scratch, expansion=Expansion(None)) as path:
                before = TextFile(path, self._settings.encoding, errors="ignore")  # it may end within a character
                resumption = growth.resume(file, before, loaded=loaded, structure=structure)
            start.unlink()
        return resumption

    def _expansion(self, local: Path, name: str) -> Expansion:
        """Return the count of what a file expands to. The members of a zip file share one, by their packed sizes."""
        if not self._bounded:
            return Expansion(None)
        archive, within, _ = name.lower().partition(".zip/")
        if not within:
            return Expansion(local.stat().st_size)
        expansion = self._archives.setdefault(archive, Expansion(0))
        expansion.packed_size = (expansion.packed_size or 0) + deflated_size(local)
        return expansion

    def _read_csv(self, local: Path, name: str, rows: FileRows, *, span: Span) -> Parsed:
        with self._as_text(local, name, rows.expansion) as file:
            structure = find_structure(file, name, settings=self._settings, expected=self._expected)
            if structure is None:
                parsed = Parsed(rows)
            else:
                parsed = csv_table.read(file, span, rows, structure=structure, settings=self._settings)
        return replace(parsed, found={"encoding": file.found_encoding, **parsed.found})

    def _read_json(self, local: Path, name: str, rows: FileRows, *, span: Span) -> Parsed:
        from incremental_assets.sources.files.reading.json import table

        declared_lines = paths.format_of(name, self._settings.format) == "jsonl"
        with self._as_text(local, name, rows.expansion) as file:
            parsed = table.read(file, span, rows, settings=self._settings, declared_lines=declared_lines)
        return replace(parsed, found={"encoding": file.found_encoding})

    def _read_parquet(self, local: Path, name: str, rows: FileRows) -> Parsed:
        from incremental_assets.sources.files.reading.parquet import table

        if table.is_parquet(local):  # in a name such as `df.parquet.gzip`, the suffix speaks of the pages within
            name = ""
        with unpacked(local, name, self._scratch, expansion=rows.expansion) as path, self._duckdb.cursor() as cursor:
            return table.read(path, rows, cursor, settings=self._settings, scratch=self._scratch)

    def _read_workbook(self, local: Path, name: str, rows: FileRows) -> Parsed:
        from incremental_assets.sources.files.reading.workbook import table

        with unpacked(local, name, self._scratch, expansion=rows.expansion) as path:
            return table.read(path, name, rows, settings=self._settings, expected=self._expected)

    @contextmanager
    def _as_text(self, local: Path, name: str, expansion: Expansion) -> Iterator[TextFile]:
        """Give a file as text, and refuse it if the block meets bytes that do not decode."""
        with unpacked(local, name, self._scratch, expansion=expansion) as path:
            file = TextFile(path, self._settings.encoding)
            try:
                yield file
            except UnicodeError:
                raise file.undecodable() from None

    @contextmanager
    def _refusing(self, name: str) -> Iterator[None]:
        """Turn whatever is wrong with a file into its refusal."""
        try:
            yield
        except NotText as error:
            raise WrongEncoding(name, str(error)) from None
        except Unreadable as error:
            raise RefusedFile(name, str(error), suggestions=error.suggestions) from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise IncrementalError(f"{self._scratch} has no room for a copy of {name}.") from None
            raise RefusedFile(name, f"it cannot be read ({error.strerror or error}).") from None

    @cached_property
    def _duckdb(self) -> duckdb.DuckDBPyConnection:
        # Not `local_duckdb`: that lasts for one block, and opening it for each Parquet file would slow a load down.
        return connect_locally(self._scratch / "spill")
