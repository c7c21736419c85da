"""Turns a delivered file into a DuckDB SELECT."""

import errno
import os
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import duckdb

from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.core.temporary import new_file
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.landing import paths
from incremental_assets.sources.files.reading.compression import unpack
from incremental_assets.sources.files.reading.csv import table as delimited
from incremental_assets.sources.files.reading.csv.structure import find_structure
from incremental_assets.sources.files.reading.encodings import to_utf8
from incremental_assets.sources.files.reading.headers import NumberedHeaders
from incremental_assets.sources.files.reading.json import table as json_table
from incremental_assets.sources.files.reading.limits import Unreadable
from incremental_assets.sources.files.reading.lines import open_text
from incremental_assets.sources.files.reading.parquet.table import ParquetFile
from incremental_assets.sources.files.reading.parsed import EMPTY, Parsed
from incremental_assets.sources.files.reading.scratch import rewriting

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
    """

    def __init__(
        self,
        settings: Files,
        scratch: Path,
        expected: Collection[str] = (),
        max_field_bytes: int | None = None,
        numbered_headers: Mapping[str, str] | None = None,
    ) -> None:
        self.numbered_headers = NumberedHeaders(numbered_headers or {})
        self.suggestions: dict[str, dict[str, str]] = {}
        """By file name, the settings that its warnings ask for, with their likely values."""
        self._settings = settings
        self._scratch = scratch
        self._expected = expected
        self._max_bytes = max_field_bytes

    def open(self, local: Path, name: str) -> Parsed:
        """Read optimistically: the SELECT gives the rows that `verify` would, or raises a duckdb.Error."""
        return self._read(local, name, verify=False)

    def verify(self, local: Path, name: str) -> Parsed:
        """Read so that the SELECT is known to run."""
        return self._read(local, name, verify=True)

    def _read(self, local: Path, name: str, *, verify: bool) -> Parsed:
        extension = paths.extension(name)
        kind = self._settings.format or paths.FORMATS.get(extension)
        try:
            if kind is None:
                raise Unreadable("its extension names no supported format. Set `format`.")
            path = self._nameable(unpack(local, self._scratch))
            parsed = self._parquet(path, name, verify) if kind == "parquet" else self._text(path, kind, name, verify)
        except Unreadable as error:
            raise RefusedFile(name, str(error)) from None
        except UnicodeDecodeError:  # it was checked to be UTF-8 just before
            raise RefusedFile(name, "it changed while it was being read.") from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise IncrementalError(f"{self._scratch} has no room for a copy of {name}.") from None
            raise RefusedFile(name, f"it cannot be read ({error.strerror or error}).") from None
        parsed = self.numbered_headers.apply(parsed)
        if not parsed.warnings:
            return parsed
        return replace(parsed, warnings=tuple(f"{name}: {warning}" for warning in parsed.warnings))

    def _text(self, path: Path, kind: str, name: str, verify: bool) -> Parsed:
        path, warnings, guessed = to_utf8(path, self._settings.encoding, self._scratch)
        if guessed:
            self.suggestions[name] = {"encoding": guessed}
        if kind == "csv":
            parsed = self._delimited(path, "\t" if paths.extension(name) == "tsv" else ",", verify)
        else:
            with rewriting(self._scratch, self._max_bytes) as rewrite:
                parsed = json_table.rewritten(path, rewrite, declared_lines=kind == "jsonl")
        return replace(parsed, warnings=warnings + parsed.warnings)

    def _delimited(self, path: Path, usual_delimiter: str, verify: bool) -> Parsed:
        with open_text(path) as file:
            structure = find_structure(file, self._settings, self._expected, usual_delimiter)
        if structure is None:
            return EMPTY
        parsed = delimited.in_place(path, structure, self._max_bytes)
        if parsed and (not verify or self._runs(parsed.select)):
            return parsed
        with rewriting(self._scratch, self._max_bytes) as rewrite:
            return delimited.rewritten(path, structure, rewrite)

    def _parquet(self, path: Path, name: str, verify: bool) -> Parsed:
        if not path.stat().st_size:
            return EMPTY
        binary_as = self._settings.binary_as
        try:
            with self._database.cursor() as connection:
                file = ParquetFile(path, self._scratch, connection, self._max_bytes, binary_as == "text")
                parsed = file.sorted_out() if verify else file.in_place()
                like_text = [] if binary_as else file.binary_that_looks_like_text()
        except RecursionError:
            raise Unreadable("its columns are nested too deeply. Deliver them as JSON text.") from None
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(str(path.absolute()), "")[:200]
            raise Unreadable(f"it cannot be read as Parquet ({cause}). Deliver it again, or set `format`.") from None
        if not like_text:
            return parsed
        self.suggestions[name] = {"binary_as": "text"}
        warning = (
            f"The binary in {', '.join(repr(column[:80]) for column in like_text)} looks like text, but was loaded as "
            "hex, in which 42 is 3432. Set `binary_as` to text, or to hex if that is right."
        )
        return replace(parsed, warnings=(warning,))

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
        spill = str(self._scratch / "spill")
        database = duckdb.connect(config={"temp_directory": spill, "autoinstall_known_extensions": False})
        database.execute("SET GLOBAL TimeZone = 'UTC'")
        return database
