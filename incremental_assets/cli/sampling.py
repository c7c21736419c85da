"""Some of a folder's files, read as a run would read them, under the settings that they turn out to want.

The refusal of a file may suggest a setting. That is taken if it suits all the files of the kind, and else the user is
asked. Which of several sheets to read is always asked.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pydantic import ValidationError

from incremental_assets.cli.column_types import Guess
from incremental_assets.cli.proposal import Line, one_or_list
from incremental_assets.cli.questions import Question, Questions
from incremental_assets.core import arrays, names
from incremental_assets.core.errors import DeclarationError, RefusedFile
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.declaration import Files
from incremental_assets.declaration.files import PARSING
from incremental_assets.engines import Warehouse
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.headers import match_headers
from incremental_assets.sources.files.reading.limits import Expansion, Unreadable
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader, WrongEncoding
from incremental_assets.sources.files.reading.workbook.book import open_book

MAX_FILES = 200
MAX_ROWS = 200_000  # of one table, shared among its files
_SHEET = "sheet"
_BETWEEN_SHEETS = "/"  # in an answer. No sheet's title may hold it.


class _Suggestible(NamedTuple):
    """A setting that the refusal of a file may suggest."""

    comment: str  # on the suggested value
    default: str  # the value that reads a file as it is read without the setting


_SUGGESTIBLE = {
    "binary_as": _Suggestible("the binary columns look like text", default="hex"),
    "escape": _Suggestible("a quote has a backslash before it", default='"'),
    "quote": _Suggestible("the usual quotes split the rows wrongly", default='"'),
}


@dataclass(frozen=True)
class SampledFile:
    """A file that has been read, with what has been learnt of it."""

    path: str
    local: Path
    parsed: Parsed
    settings: Mapping[str, Line] = field(default_factory=dict)  # those that it is seen to need
    stated_types: Mapping[str, Guess] = field(default_factory=dict)  # by column, where it carries a schema

    def read(self, settings: Files, scratch: Path) -> "SampledFile":
        """Return the file as it is read under other settings."""
        # Without memory of its own, since the budgets of hundreds of readers would add up.
        reader = FileReader(settings, scratch, memory_budget=0, mark_numbers=settings.flatten)
        return replace(self, parsed=reader.read(self.local, self.path))

    def values(self, column: str) -> Iterator[str | None]:
        """Yield a column's values, from the first row on."""
        for batch in self.parsed.batches():
            yield from batch.column(column).to_pylist()

    def first_batches(self, rows: int, *, marks_nulls: bool = False) -> Iterator[pa.RecordBatch]:
        """Yield at most this many rows, from the first on."""
        for batch in self.parsed.batches(marks_nulls=marks_nulls):
            yield batch.slice(0, rows)
            rows -= batch.num_rows
            if rows <= 0:
                return


@dataclass(frozen=True)
class Reading:
    """What became of some files under one set of settings."""

    files: list[SampledFile]
    refusals: list[RefusedFile]

    @property
    def malformed_rows(self) -> dict[str, int]:
        return {file.path: file.parsed.malformed_rows for file in self.files}

    def suggested(self, setting: str) -> dict[str, str]:
        """Return the values that the refusals suggest for a setting, by path."""
        return {each.path: each.suggestions[setting] for each in self.refusals if setting in each.suggestions}

    def settles(self, setting: str, earlier: "Reading") -> bool:
        """Return whether the files that wanted a setting are now read, and the others no worse than before."""
        malformed = self.malformed_rows
        if not malformed.keys() >= {*earlier.malformed_rows, *earlier.suggested(setting)}:
            return False
        return all(malformed[path] <= count for path, count in earlier.malformed_rows.items())


class Family:
    """Some files with like names, which questions call `subject`. `settings` are those that the user gave."""

    def __init__(self, subject: str, settings: Files, *, scratch: Path, questions: Questions) -> None:
        self._subject = subject
        self._settings = settings
        self._scratch = scratch
        self._questions = questions
        self._fetched: dict[str, Path] = {}

    def read(self, landing: Landing, deliveries: Sequence[Delivery]) -> Reading:
        """Read the files, with each setting that they need.

        Raises:
            DeclarationError: If a file does not decode, or a question has no answer.
        """
        unfetched = []
        for delivery in deliveries:
            try:
                self._fetched[delivery.path] = landing.fetch(delivery, self._scratch)
            except RefusedFile as refusal:
                unfetched.append(refusal)
        file_format = paths.format_of(deliveries[0].path, self._settings.format)
        lines = self._given_lines(file_format)
        reading = self._read(lines, self._fetched)
        while wanted := [setting for setting in _SUGGESTIBLE if setting not in lines and reading.suggested(setting)]:
            lines[wanted[0]] = self._choose_value(wanted[0], lines, reading)
            reading = self._read(lines, self._fetched)
        if file_format == "xlsx" and _SHEET not in lines and (question := self._sheet_question(reading.refusals)):
            lines[_SHEET] = _sheet_line(self._questions.ask(question))
            reading = self._read(lines, self._fetched)
        return replace(reading, refusals=[*unfetched, *reading.refusals])

    def _given_lines(self, file_format: str | None) -> dict[str, Line]:
        lines = {}
        for setting in (*_SUGGESTIBLE, _SHEET):
            if file_format in PARSING[setting] and (answer := self._questions.given(_option(setting), self._subject)):
                lines[setting] = _sheet_line(answer) if setting == _SHEET else Line(answer)
        return lines

    def _read(self, lines: Mapping[str, Line], chosen: Iterable[str]) -> Reading:
        # Without memory of its own, since the budgets of hundreds of readers would add up.
        reader = FileReader(changed(self._settings, lines), self._scratch, memory_budget=0)
        reading = Reading([], [])
        for path in chosen:
            local = self._fetched[path]
            try:
                parsed = reader.read(local, path)
            except WrongEncoding as refusal:
                raise DeclarationError(
                    f"{refusal}\nGive the files' encoding with --encoding, or choose other files with --pattern."
                ) from None
            except RefusedFile as refusal:
                reading.refusals.append(refusal)
                continue
            if parsed.columns:
                reading.files.append(SampledFile(path, local, parsed, settings=dict(lines)))
        return reading

    def _choose_value(self, setting: str, lines: Mapping[str, Line], reading: Reading) -> Line:
        """Return the value that the refusals suggest if it suits all the files, and else the user's."""
        by_path = reading.suggested(setting)
        values = sorted(set(by_path.values()))
        suggested = Line(values[0], _SUGGESTIBLE[setting].comment)
        if len(values) == 1 and self._read({**lines, setting: suggested}, self._fetched).settles(setting, reading):
            return suggested
        choices = dict.fromkeys(values, "suits only some of the data")
        choices[_SUGGESTIBLE[setting].default] = "as files are usually read"
        text = f"Which `{setting}` is right for {paths.some(list(by_path))}?"
        question = Question(option=_option(setting), subject=self._subject, text=text, choices=choices, is_open=True)
        return Line(self._questions.ask(question))

    def _sheet_question(self, refusals: Sequence[RefusedFile]) -> Question | None:
        """Return the question about the first workbook that is refused only for want of `sheet`, if there is one."""
        for refusal in refusals:
            path = refusal.path
            titles = _sheet_titles(self._fetched[path])
            parsed = {title: self._read_sheets(path, title) for title in titles}
            widest = max((len(sheet.own_columns) for sheet in parsed.values() if sheet), default=0)
            parts = [title for title, sheet in parsed.items() if sheet and len(sheet.own_columns) == widest]
            if len(parts) > 1:  # one table may go on through them
                together = _BETWEEN_SHEETS.join(parts)
                parsed[together] = self._read_sheets(path, together)
            choices = {
                answer: f"{sheet.rows.count:,} rows of {len(sheet.own_columns)} columns"
                for answer, sheet in parsed.items()
                if sheet
            }
            if choices:
                text = f"Which sheet of {path} holds the table? Write A{_BETWEEN_SHEETS}B if it goes on in another."
                return Question(option=_option(_SHEET), subject=self._subject, text=text, choices=choices, is_open=True)
        return None

    def _read_sheets(self, path: str, answer: str) -> Parsed | None:
        """Return a workbook as it is read with an answer, or None if it then gives no table."""
        files = self._read({_SHEET: _sheet_line(answer)}, [path]).files
        return files[0].parsed if files else None


def _sheet_line(answer: str) -> Line:
    return Line(one_or_list(answer.split(_BETWEEN_SHEETS)))


def _sheet_titles(workbook: Path) -> list[str]:
    """Return the titles of a workbook's visible sheets. A damaged one has none."""
    try:
        with open_book(workbook, Expansion(workbook.stat().st_size)) as book:
            return [sheet.title for sheet in book.sheets if sheet.visible]
    except Unreadable:
        return []


def settings_of(values: Mapping[str, Any]) -> Files:
    """Return the values of options as settings. An error names the option at fault."""
    try:
        return Files(**values)
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        if first["loc"]:
            message = f"{_option(str(first['loc'][0]))}: {message}"
        raise DeclarationError(message) from None


def changed(settings: Files, lines: Mapping[str, Line]) -> Files:
    """Return the settings with the active ones of some lines."""
    return settings_of(dict(settings) | {name: line.value for name, line in lines.items() if line.active})


def _option(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def table(
    db: Warehouse, deliveries: Sequence[Sequence[SampledFile]], *, max_rows: int | None, marks_nulls: bool = False
) -> tuple[str, dict[str, bool]]:
    """Return a table of the files' first rows, and for each of its columns whether all files have it.

    In the table, `audit__source_file` is the place of the file's delivery among `deliveries`.
    """
    files = [(number, file) for number, delivery in enumerate(deliveries) for file in delivery if file.parsed.columns]
    file_counts: Counter[str] = Counter()  # by column
    headers_of_files = []
    for _, file in files:
        headers = match_headers(file.parsed.columns, file_counts)
        file_counts.update(headers.keys())
        headers_of_files.append(headers)
    schema = {names.SOURCE_FILE: BIGINT, names.ROW_NUMBER: BIGINT} | dict.fromkeys(file_counts, TEXT)
    marks = {names.NULLS: names.NULLS} if marks_nulls else {}
    schema |= dict.fromkeys(marks, TEXT)

    def batches() -> Iterator[pa.RecordBatch]:
        for (number, file), headers in zip(files, headers_of_files, strict=True):
            rows = file.parsed.rows.count if max_rows is None else max_rows // len(files)
            for batch in file.first_batches(rows, marks_nulls=marks_nulls):
                columns = dict.fromkeys(schema, arrays.repeated_text(None, batch.num_rows))
                columns[names.SOURCE_FILE] = arrays.integer_array([number] * batch.num_rows)
                columns[names.ROW_NUMBER] = batch.column(names.ROW_NUMBER)
                columns |= {name: batch.column(header) for name, header in (headers | marks).items()}
                yield arrays.record_batch(columns)

    sample = db.stage("sample", schema, batches())
    return str(sample), {name: count == len(files) for name, count in file_counts.items()}
