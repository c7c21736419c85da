"""Turns a delivered file into a DuckDB SELECT."""

import errno
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import duckdb

from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.core.temporary import new_file
from incremental_assets.declaration.files import Files
from incremental_assets.engines.local import connect_locally
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.reading import growth, partitions
from incremental_assets.sources.files.reading.compression import unpack
from incremental_assets.sources.files.reading.csv import table as delimited
from incremental_assets.sources.files.reading.csv.header import declared_names
from incremental_assets.sources.files.reading.csv.structure import DELIMITERS, Structure, find_structure
from incremental_assets.sources.files.reading.encodings import Decoded, to_utf8, utf8_size
from incremental_assets.sources.files.reading.growth import LastLoad, Resumption
from incremental_assets.sources.files.reading.headers import NumberedHeaders
from incremental_assets.sources.files.reading.json import table as json_table
from incremental_assets.sources.files.reading.json.records import holds_lines
from incremental_assets.sources.files.reading.limits import Unreadable
from incremental_assets.sources.files.reading.lines import open_text
from incremental_assets.sources.files.reading.parquet import file as parquet
from incremental_assets.sources.files.reading.parsed import EMPTY, Parsed
from incremental_assets.sources.files.reading.scratch import rewriting
from incremental_assets.sources.files.reading.spans import WHOLE, Span, copy_bytes, excerpt, with_lines_of_the_file

# DuckDB would take these for a glob, or could not be given them at all.
_AWKWARD = re.compile(r"[*?[\ud800-\udfff]" + ("" if os.name == "nt" else r"|\\"))


class FileReader:
    """Reads the files of one landing folder.

    Args:
        settings: The folder's declaration.
        scratch: A folder for rewritten files. The caller removes it once the SELECTs have run.
        expected: The folded names that Silver wants, as a hint for finding the header and the delimiter.
        max_field_bytes: The warehouse's limit on a field. A row with a longer one is malformed.
        numbered_headers: What `numbered_headers.columns` held after the folder's earlier files.
        mark_numbers: Say of each row of JSON, Parquet and workbooks which of its values were numbers.
    """

    def __init__(
        self,
        settings: Files,
        scratch: Path,
        expected: Collection[str] = (),
        max_field_bytes: int | None = None,
        numbered_headers: Mapping[str, str] | None = None,
        mark_numbers: bool = False,
    ) -> None:
        self.numbered_headers = NumberedHeaders(numbered_headers or {})
        self.suggestions: dict[str, dict[str, str]] = {}
        """By file name, the settings that its warnings ask for, with their likely values."""
        self._settings = settings
        self._scratch = scratch
        self._expected = expected
        self._max_bytes = max_field_bytes
        self._mark_numbers = mark_numbers
        self._decoded: tuple[Path, Decoded] | None = None  # the last file, since its parts are read one after another

    def open(self, local: Path, name: str, span: Span = WHOLE) -> Parsed:
        """Read optimistically: the SELECT gives the rows that `verify` would, or raises a duckdb.Error."""
        return self._read(local, name, span, verify=False)

    def verify(self, local: Path, name: str, span: Span = WHOLE) -> Parsed:
        """Read so that the SELECT is known to run."""
        return self._read(local, name, span, verify=True)

    def read(self, local: Path, name: str, span: Span = WHOLE) -> Parsed:
        """Parse a file, or a span of its lines. Raises RefusedFile."""
        return self._read(local, name, span, verify=True)

    def resume(self, local: Path, name: str, loaded: LastLoad) -> Resumption:
        """Where to go on in a file that starts with the bytes that were `loaded`."""
        kind = paths.format_of(name, self._settings.format)
        if kind in ("parquet", "xlsx"):
            return Resumption(1)
        with self._refusing(name):
            decoded = self._decode(local)
            if decoded.path != local:
                start = unpack(copy_bytes(local, self._scratch, (0, loaded.size)), self._scratch)
                loaded = loaded._replace(size=utf8_size(start, decoded.encoding))
            structure = self._structure(decoded.path, name) if kind == "csv" else None
            return growth.resume(decoded.path, loaded, structure, self._scratch)

    def _read(self, local: Path, name: str, span: Span, *, verify: bool) -> Parsed:
        kind = paths.format_of(name, self._settings.format)
        with self._refusing(name):
            if kind is None:
                raise Unreadable("its extension names no supported format. Set `format`.")
            if kind == "parquet":
                parsed = self._parquet(local, verify)
            elif kind == "xlsx":
                parsed = self._workbook(local, name)
            else:
                parsed = self._text(self._decode(local), kind, name, span, verify)
            parsed = partitions.apply(self.numbered_headers.apply(parsed), name, self._settings.partitions)
        if parsed.suggestions:
            self.suggestions[name] = dict(parsed.suggestions)
        if not parsed.warnings:
            return parsed
        return replace(parsed, warnings=tuple(f"{name}: {warning}" for warning in parsed.warnings))

    @contextmanager
    def _refusing(self, name: str) -> Iterator[None]:
        """Turn whatever is wrong with a file into its refusal."""
        try:
            yield
        except Unreadable as error:
            raise RefusedFile(name, str(error)) from None
        except UnicodeDecodeError:  # it was checked to be UTF-8 just before
            raise RefusedFile(name, "it changed while it was being read.") from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise IncrementalError(f"{self._scratch} has no room for a copy of {name}.") from None
            raise RefusedFile(name, f"it cannot be read ({error.strerror or error}).") from None

    def _decode(self, local: Path) -> Decoded:
        if not self._decoded or self._decoded[0] != local:
            self._decoded = (
                local,
                to_utf8(self._nameable(unpack(local, self._scratch)), self._settings.encoding, self._scratch),
            )
        return self._decoded[1]

    def _text(self, decoded: Decoded, kind: str, name: str, span: Span, verify: bool) -> Parsed:
        parsed = (
            self._delimited(decoded.path, name, span, verify) if kind == "csv" else self._json(decoded.path, kind, span)
        )
        found = {"encoding": decoded.encoding, **parsed.found}
        suggestions = {"encoding": decoded.guessed, **parsed.suggestions} if decoded.guessed else parsed.suggestions
        return replace(parsed, warnings=decoded.warnings + parsed.warnings, found=found, suggestions=suggestions)

    def _json(self, path: Path, kind: str, span: Span) -> Parsed:
        with open_text(path) as file:
            by_line = holds_lines(file, declared_lines=kind == "jsonl")
        with rewriting(self._scratch, self._max_bytes, self._mark_numbers) as rewrite:
            path = excerpt(path, 0, span, self._scratch)
            parsed = json_table.rewritten(path, rewrite, self._settings, by_line=by_line, whole=span == WHOLE)
        return with_lines_of_the_file(parsed, 0, span)

    def _structure(self, path: Path, name: str) -> Structure | None:
        usual = "\t" if paths.extension(name) == "tsv" else ","
        with open_text(path) as file:
            return find_structure(file, self._settings, self._expected, usual, declared_names(self._settings, name))

    def _delimited(self, path: Path, name: str, span: Span, verify: bool) -> Parsed:
        if (structure := self._structure(path, name)) is None:
            return EMPTY
        path = excerpt(path, structure.header_lines, span, self._scratch)
        parsed = delimited.in_place(path, structure, self._max_bytes)
        if not parsed or (verify and not self._runs(parsed.select)):
            delimiter = structure.delimiter if structure.delimiter in DELIMITERS else ","
            with rewriting(self._scratch, self._max_bytes, delimiter=delimiter) as rewrite:
                parsed = delimited.rewritten(path, structure, rewrite, self._settings)
        found = {"delimiter": structure.delimiter, "skip_rows": structure.header.line - 1}
        return replace(with_lines_of_the_file(parsed, structure.header_lines, span), found=found)

    def _parquet(self, local: Path, verify: bool) -> Parsed:
        return parquet.read(
            self._nameable(unpack(local, self._scratch)),
            self._settings,
            self._scratch,
            self._database,
            max_field_bytes=self._max_bytes,
            mark_numbers=self._mark_numbers,
            verify=verify,
        )

    def _workbook(self, local: Path, name: str) -> Parsed:
        from incremental_assets.sources.files.reading.workbook import table  # openpyxl is slow to import

        path, declared = unpack(local, self._scratch, workbook=True), declared_names(self._settings, name)
        if not path.stat().st_size:
            return EMPTY
        with rewriting(self._scratch, self._max_bytes, self._mark_numbers) as rewrite:
            return table.rewritten(path, rewrite, self._settings, self._expected, declared)

    def _runs(self, select: str) -> bool:
        try:
            with self._database.cursor() as connection:
                connection.execute(f"SELECT count(COLUMNS(*)) FROM ({select})").fetchall()
        except duckdb.Error:
            return False
        return True

    def _nameable(self, path: Path) -> Path:
        """The file under a name that DuckDB takes literally."""
        if not _AWKWARD.search(str(path.absolute())):
            return path
        alias = new_file(self._scratch).with_suffix(".link")
        try:
            alias.symlink_to(path.absolute())
        except OSError:  # on Windows, making a link needs a privilege
            shutil.copyfile(path, alias)
        return alias

    @cached_property
    def _database(self) -> duckdb.DuckDBPyConnection:
        # Not `local_duckdb`: that lasts for one block, and opening it for each Parquet file would slow a load down.
        return connect_locally(self._scratch / "spill")
