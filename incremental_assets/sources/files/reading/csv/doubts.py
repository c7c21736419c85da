"""Signs that a delimited file is quoted otherwise than it was read."""

import re

from incremental_assets.declaration.files import NO_QUOTE, Files
from incremental_assets.sources.files.reading.csv.records import CsvRecord
from incremental_assets.sources.files.reading.csv.structure import Structure


class Doubts:
    """Collects a warning for each setting that some record speaks for. What is declared is not doubted."""

    def __init__(self, structure: Structure, settings: Files) -> None:
        self._structure, self._settings = structure, settings
        stop = re.escape(structure.delimiter)
        self._in_single_quotes = re.compile(f"(?:^|{stop})'[^']*{stop}[^']*'(?:{stop}|\\s*$)").search
        self.warnings: dict[str, str] = {}  # by setting
        self.suggestions: dict[str, str] = {}

    def row(self, record: CsvRecord) -> None:
        """Look at a record that fits."""
        text, delimiter, width = record.text.rstrip("\r\n"), self._structure.delimiter, self._structure.row_width
        if self._settings.quote or width == 1 or not ("\n" in text or "\r" in text):
            return
        lines = re.findall(r"[^\r\n]+", text)
        if all(line.count(delimiter) == width - 1 for line in lines):
            self._note(
                "quote",
                NO_QUOTE if delimiter == "\t" else None,  # elsewhere a real line break is as likely
                f"A quoted field at line {record.line} holds what looks like whole rows, so {len(lines)} lines were "
                "loaded as one row. If quotes are plain text in this file, set `quote: none`, or else `quote: '\"'`.",
            )

    def misfit(self, record: CsvRecord) -> None:
        """Look at a record that is malformed."""
        quote, line = self._structure.quoting.quote, record.line
        if not self._settings.escape and f"\\{quote or self._structure.delimiter}" in record.text:
            self._note("escape", "\\", f"Line {line} is malformed. If its backslash is an escape, set `escape: \\`.")
        elif self._settings.quote:
            return
        elif self._in_single_quotes(record.text):
            self._note("quote", "'", f'Line {line} is malformed. If it is in single quotes, set `quote: "\'"`.')
        elif quote in record.text and (not record.fields or "\n" in record.text.rstrip("\r\n")):
            self._note("quote", None, f"Line {line} has a stray quote. If quotes are plain text, set `quote: none`.")

    def _note(self, setting: str, value: str | None, warning: str) -> None:
        self.warnings.setdefault(setting, warning)
        if value:
            self.suggestions.setdefault(setting, value)
