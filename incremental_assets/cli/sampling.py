"""Some of a folder's files, read as a run would read them, under the settings that they turn out to want."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from incremental_assets.cli import folders
from incremental_assets.cli.proposal import Line
from incremental_assets.core import names
from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration import Files
from incremental_assets.engines import Warehouse
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.headers import match_headers
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader

MAX_FILES = 200
MAX_ROWS = 200_000  # of one table, shared among its files
_SUGGESTED = {
    "encoding": "a guess, so check the letters beyond ASCII",
    "binary_as": "the binary columns look like text",
    "escape": "a guess, since a quote has a backslash before it",
    "quote": "a guess, since the usual quotes split the rows wrongly",
    "sheet": "the first of several; --sheet chooses another",
}


@dataclass(frozen=True)
class SampledFile:
    path: str
    local: Path
    parsed: Parsed
    settings: Mapping[str, Line] = field(default_factory=dict)  # those that it is seen to need

    def read(self, settings: Files, scratch: Path) -> "SampledFile":
        """The file under other settings."""
        return replace(self, parsed=FileReader(settings, scratch).verify(self.local, self.path))


def read(
    families: Mapping[str, list[Delivery]], landing: Landing, reader: FileReader, scratch: Path
) -> tuple[dict[str, list[SampledFile]], list[str]]:
    """Some files of each family, and the refusals of others."""
    samples, refusals = defaultdict[str, list[SampledFile]](list), []
    globs = folders.spread(list(families), MAX_FILES)
    for glob in globs:
        for delivery in folders.spread(families[glob], MAX_FILES // len(globs)):
            try:
                local = landing.fetch(delivery, scratch)
                parsed = reader.verify(local, delivery.path)
            except RefusedFile as refusal:
                refusals.append(str(refusal))
                continue
            if parsed.columns:
                samples[glob].append(SampledFile(delivery.path, local, parsed))
    return samples, refusals


def changed(settings: Files, lines: Mapping[str, Line]) -> Files:
    """The settings with the active ones of some lines."""
    values: dict[str, Any] = {name: line.value for name, line in lines.items() if line.active}
    return Files(**dict(settings) | values)


def follow_suggestions(
    files: Sequence[SampledFile], settings: Files, scratch: Path
) -> tuple[dict[str, Line], Sequence[SampledFile]]:
    """The settings that the warnings of one table's files ask for, and the files as read with them.

    A setting that does not suit all of the files is commented out.
    """
    lines = {}
    for setting, comment in _SUGGESTED.items():
        values = sorted({file.parsed.suggestions[setting] for file in files if setting in file.parsed.suggestions})
        if not values:
            continue
        lines[setting] = Line(values[0], f"{' or '.join(values)} suits only some of the data", active=False)
        if len(values) == 1:
            with suppress(RefusedFile):
                tried = changed(settings, {setting: Line(values[0])})
                again = [file.read(tried, scratch) for file in files]
                if _malformed(again) <= _malformed(files):
                    files, settings, lines[setting] = again, tried, Line(values[0], comment)
    return lines, files


def table(db: Warehouse, files: Sequence[SampledFile]) -> tuple[str, dict[str, bool]]:
    """A table of the files' first rows, and for each of its columns whether all files have it."""
    q, counts, selects = db.dialect.quote, dict[str, int](), []
    files = [file for file in files if file.parsed.columns]
    for number, file in enumerate(files):
        columns = match_headers(file.parsed.columns, counts)
        counts |= {name: counts.get(name, 0) + 1 for name in columns}
        listed = ", ".join(f"{q(header)} AS {q(name)}" for name, header in columns.items())
        rows = MAX_ROWS // len(files)
        selects.append(f"(SELECT {number} AS {names.SOURCE_FILE}, {listed} FROM ({file.parsed.select}) LIMIT {rows})")
    sample = db.work("sample", " UNION ALL BY NAME ".join(selects))
    return str(sample), {name: count == len(files) for name, count in counts.items()}


def _malformed(files: Sequence[SampledFile]) -> int:
    return sum(file.parsed.malformed_rows for file in files)
