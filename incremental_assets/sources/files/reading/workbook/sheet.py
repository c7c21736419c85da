"""A workbook's sheet as rows of text.

openpyxl reads it, since the faster libraries give an error cell as a blank, or cut digits.
"""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.styles.numbers import is_datetime

from incremental_assets.sources.files.reading.limits import Unreadable, check_unpacked

_LAST_ROW = 1_048_576  # of any sheet


class NumberText(str):
    """The text of a cell that holds a number."""


class Sheet:
    """One sheet of a workbook: the one of that `name`, or else the first that is not hidden. `stack` closes it."""

    def __init__(self, path: Path, name: str | None, stack: ExitStack) -> None:
        self._path = path
        self._stack = stack
        self._formula_rows: Iterator[tuple[int, Any]] | None = None
        self._formula_row: tuple[int, Any] = (0, ())
        self.uncalculated: str | None = None
        """The first cell with a formula and no result."""
        self.others: list[str] = []
        """The sheets that might have been meant instead."""
        with _refusing():
            with zipfile.ZipFile(path) as archive:
                check_unpacked(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
            sheets = self._open(results=True).worksheets
            shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            candidates = _named(sheets, name) if name else shown
            if not candidates:
                titles = ", ".join(repr(sheet.title) for sheet in sheets)
                raise Unreadable(f"it has no sheet {repr(name) if name else 'to show'}, but {titles}. Set `sheet`.")
            self._sheet = candidates[0]
            self.title: str = self._sheet.title
            self.largest: str = max(shown or candidates, key=_stated_size).title
            if not name:
                self.others = [sheet.title for sheet in shown[1:] if _holds_something(sheet)]

    def rows(self) -> Iterator[tuple[int, list[str | None]]]:
        """Yield the rows that hold something, by number, each up to its last value."""
        rows = _numbered(self._sheet)
        while True:
            with _refusing():
                row = next(rows, None)
                if row is None:
                    return
                number, cells = row
                values = [self._text(cell) for cell in cells]
            while values and not (values[-1] or "").strip():
                values.pop()
            if values:
                yield number, values

    def _open(self, *, results: bool) -> Any:
        """Open the workbook, with either the results of its formulas or the formulas themselves."""
        file = self._stack.enter_context(self._path.open("rb"))  # given a path, openpyxl judges by its extension
        book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
        return self._stack.enter_context(closing(book))

    def _text(self, cell: Any) -> str | None:
        if cell.value is not None:
            return _as_text(cell.value, cell.number_format or "")
        if cell is EMPTY_CELL or cell.data_type != "n":
            return None
        return self._formula(cell)

    def _formula(self, blank: Any) -> str | None:
        """Return the formula of a cell that seems blank, if it has one.

        A program may write a formula without its result, which only a second reading tells from a blank.
        """
        if self._formula_rows is None:
            self._formula_rows = _numbered(self._open(results=False)[self.title])
        number, cells = self._formula_row
        while number < blank.row:
            number, cells = next(self._formula_rows)
        self._formula_row = (number, cells)
        cell = cells[blank.column - 1]
        if cell.data_type != "f":
            return None
        if self.uncalculated is None:
            self.uncalculated = cell.coordinate
        return str(getattr(cell.value, "text", cell.value))


def _named(sheets: list[Any], name: str) -> list[Any]:
    """Return the sheet of exactly this name, or else those whose names differ only in case and outer blanks."""
    exact = [sheet for sheet in sheets if sheet.title == name]
    if exact:
        return exact
    return [sheet for sheet in sheets if sheet.title.strip().casefold() == name.strip().casefold()]


def _stated_size(sheet: Any) -> int:
    return (sheet.max_row or 0) * (sheet.max_column or 0)


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    """Yield each row's number and cells."""
    sheet.reset_dimensions()  # some writers state too small a size, and the rest would be lost
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > _LAST_ROW:
            raise Unreadable(f"its sheet has more than {_LAST_ROW:,} rows, which is the limit. Deliver it as CSV.")
        yield number, row


def _holds_something(sheet: Any) -> bool:
    return any(cell.value is not None for _, row in _numbered(sheet) for cell in row)


def _as_text(value: object, style: str) -> str:
    """Return the text of a cell's value. `style` is the cell's number format."""
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            text = repr(value).removesuffix(".0")
            # A postal code is often a number that its style pads.
            if text.isdigit() and re.fullmatch("0+", style):
                text = text.zfill(len(style))
            return NumberText(text)
        case datetime() if value.time() == time() and is_datetime(style.lower()) == "date":
            return value.date().isoformat()
        case date() | time():
            return str(value)
        case timedelta():
            hours, rest = divmod(abs(value), timedelta(hours=1))
            sign = "-" if value < timedelta(0) else ""
            return f"{sign}{hours:02}{str(rest).removeprefix('0')}"
    # XML cannot hold a control character, so the format spells it out.
    return re.sub("_x(00[01][0-9A-Fa-f])_", lambda code: chr(int(code[1], 16)), str(value))


@contextmanager
def _refusing() -> Iterator[None]:
    """Turn whatever openpyxl raises into the refusal of the file."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions that it would not save
            yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise Unreadable(
            f"it cannot be read as a workbook ({str(error)[:200]}). "
            "Save it as .xlsx without a password, or set `format`."
        ) from None
