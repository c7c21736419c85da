"""Some of a folder's files, read as a run would read them, under the settings that they turn out to want."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from incremental_assets.cli import folders
from incremental_assets.cli.proposal import Line
from incremental_assets.core import arrays, names
from incremental_assets.core.errors import DeclarationError, RefusedFile
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.declaration import Files
from incremental_assets.engines import Warehouse
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.headers import match_headers
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader, WrongEncoding

MAX_FILES = 200
MAX_ROWS = 200_000  # of one table, shared among its files
_SUGGESTED = {
    "binary_as": "the binary columns look like text",
    "escape": "a guess, since a quote has a backslash before it",
    "quote": "a guess, since the usual quotes split the rows wrongly",
    "sheet": "the largest of several; --sheet chooses another",
}


@dataclass(frozen=True)
class SampledFile:
    """A file that has been read, with what has been learnt of it."""

    path: str
    local: Path
    parsed: Parsed
    settings: Mapping[str, Line] = field(default_factory=dict)  # those that it is seen to need
    logical_types: Mapping[str, str] = field(default_factory=dict)  # by column, where it carries a schema

    def read(self, settings: Files, scratch: Path) -> "SampledFile":
        """Return the file as it is read under other settings."""
        reader = FileReader(settings, scratch, memory_budget=0)  # the budgets of hundreds of readers would add up
        return replace(self, parsed=reader.read(self.local, self.path))

    def values(self, column: str) -> Iterator[str | None]:
        """Yield a column's values, from the first row on."""
        for batch in self.parsed.batches():
            yield from batch.column(column).to_pylist()

    def first_batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        """Yield at most this many rows, from the first on."""
        for batch in self.parsed.batches():
            yield batch.slice(0, rows)
            rows -= batch.num_rows
            if rows <= 0:
                return


def read(
    families: Mapping[str, list[Delivery]], landing: Landing, *, settings: Files, scratch: Path
) -> tuple[dict[str, list[SampledFile]], list[str]]:
    """Return some files of each family, and the refusals of others.

    Raises:
        DeclarationError: If a file does not decode, which only the user can settle.
    """
    reader = FileReader(settings, scratch)
    samples: dict[str, list[SampledFile]] = defaultdict(list)
    refusals = []
    globs = folders.spread(list(families), MAX_FILES)
    for glob in globs:
        for delivery in folders.spread(families[glob], MAX_FILES // len(globs)):
            try:
                local = landing.fetch(delivery, scratch)
                parsed = reader.read(local, delivery.path)
            except WrongEncoding as refusal:
                raise DeclarationError(
                    f"{refusal}\nGive the files' encoding with --encoding, or choose other files with --pattern."
                ) from None
            except RefusedFile as refusal:
                refusals.append(str(refusal))
                continue
            if parsed.columns:
                samples[glob].append(SampledFile(delivery.path, local, parsed))
    return samples, refusals


def changed(settings: Files, lines: Mapping[str, Line]) -> Files:
    """Return the settings with the active ones of some lines."""
    values: dict[str, Any] = {name: line.value for name, line in lines.items() if line.active}
    return Files(**dict(settings) | values)


def follow_suggestions(
    files: Sequence[SampledFile], settings: Files, scratch: Path
) -> tuple[dict[str, Line], Sequence[SampledFile]]:
    """Return the settings that the warnings of one table's files ask for, and the files as read with them.

    A setting that does not suit all of the files is commented out.
    """
    lines = {}
    for setting, comment in _SUGGESTED.items():
        values = sorted({file.parsed.suggestions[setting] for file in files if setting in file.parsed.suggestions})
        if not values:
            continue
        lines[setting] = Line(values[0], f"{' or '.join(values)} suits only some of the data", active=False)
        if len(values) > 1:
            continue
        line = Line(values[0], comment)
        tried = changed(settings, {setting: line})
        try:
            read_again = [file.read(tried, scratch) for file in files]
        except RefusedFile:
            continue
        if _malformed_rows(read_again) <= _malformed_rows(files):
            files = read_again
            settings = tried
            lines[setting] = line
    return lines, files


def _malformed_rows(files: Sequence[SampledFile]) -> int:
    return sum(file.parsed.malformed_rows for file in files)


def table(db: Warehouse, files: Sequence[SampledFile]) -> tuple[str, dict[str, bool]]:
    """Return a table of the files' first rows, and for each of its columns whether all files have it.

    In the table, `audit__source_file` is the file's place among `files`.
    """
    files = [file for file in files if file.parsed.columns]
    file_counts: Counter[str] = Counter()  # by column
    headers_of_files = []
    for file in files:
        headers = match_headers(file.parsed.columns, file_counts)
        file_counts.update(headers.keys())
        headers_of_files.append(headers)
    schema = {names.SOURCE_FILE: BIGINT, names.ROW_NUMBER: BIGINT} | dict.fromkeys(file_counts, TEXT)

    def batches() -> Iterator[pa.RecordBatch]:
        for number, (file, headers) in enumerate(zip(files, headers_of_files, strict=True)):
            for batch in file.first_batches(MAX_ROWS // len(files)):
                columns = dict.fromkeys(schema, arrays.repeated_text(None, batch.num_rows))
                columns[names.SOURCE_FILE] = arrays.integer_array([number] * batch.num_rows)
                columns[names.ROW_NUMBER] = batch.column(names.ROW_NUMBER)
                columns |= {name: batch.column(header) for name, header in headers.items()}
                yield arrays.record_batch(columns)

    sample = db.stage("sample", schema, batches())
    return str(sample), {name: count == len(files) for name, count in file_counts.items()}
