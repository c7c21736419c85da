"""A workbook's sheets as rows of text, streamed from the XML parts of its zip file.

No library does this well enough. python-calamine gives an error cell as a blank, knows no number formats, and holds a
sheet as a dense grid. openpyxl builds a row whole however long it is, and opens no Strict Open XML.

Elements are known by their local names, so Strict and Transitional workbooks read alike. Parts are found by their
relationships, in any folder and any case.
"""

import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote
from xml.parsers import expat

from openpyxl.utils import column_index_from_string

from incremental_assets.sources.files.reading.limits import (
    ITEM_BYTES,
    MAX_COLUMNS,
    MAX_DEPTH,
    MAX_RECORD,
    MIB,
    Expansion,
    Unreadable,
    check_columns,
    record_too_long,
)
from incremental_assets.sources.files.reading.workbook.cells import CellTexts, Uncalculated, unescaped

_LAST_ROW = 1_048_576  # of any sheet
_LAST_COLUMN = 16_384
_CHUNK = MIB // 8
_TRUE = ("1", "true")
_LIBRARY_CALC_ID = "124519"  # what XlsxWriter, which calculates nothing, names as its calculation engine
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)

_Element: TypeAlias = tuple[str, str, Mapping[str, str], str]
"""An element's name, its parent's name, its attributes and its text. A named tuple would be slower."""


class Sheet(NamedTuple):
    """A sheet of cells."""

    title: str
    visible: bool
    part: str
    size: int  # of its XML, in bytes. The size that a sheet states for itself is often absent or wrong.


class _Relationship(NamedTuple):
    kind: str  # the last word of its type, such as `worksheet`
    part: str


@contextmanager
def open_book(path: Path, expansion: Expansion) -> Iterator["Book"]:
    """Give a workbook for the length of a block."""
    with _refusing():
        archive = zipfile.ZipFile(path)
    with archive:
        with _refusing():
            book = Book(archive, expansion)
        yield book


class Book:
    """An open workbook. All that is read of it counts towards `expansion`."""

    def __init__(self, archive: zipfile.ZipFile, expansion: Expansion) -> None:
        self._archive = archive
        self._expansion = expansion
        self._members = {_part_name(member.filename): member for member in archive.infolist()}
        self.sheets: list[Sheet] = []
        self._zero_is_placeholder = False

        main = _part_of("officeDocument", self._relationships(""), default="xl/workbook.xml")
        if main not in self._members:
            raise _damaged("it is a zip file of something else")
        related = self._relationships(main)
        from_1904 = False
        for name, _, attributes, _ in self._elements(main):
            if name == "sheet":
                self._add_sheet(attributes, related)
            elif name == "workbookPr" and attributes.get("date1904") in _TRUE:
                from_1904 = True
            elif name == "calcPr" and attributes.get("calcId") == _LIBRARY_CALC_ID:
                self._zero_is_placeholder = attributes.get("fullCalcOnLoad") in _TRUE

        strings = self._shared_strings(_part_of("sharedStrings", related, default="xl/sharedstrings.xml"))
        format_ids, custom_formats = self._styles(_part_of("styles", related, default="xl/styles.xml"))
        self._texts = CellTexts(strings, format_ids, custom_formats, from_1904=from_1904)

    def rows(self, sheet: Sheet) -> Generator[tuple[int, list[str | None]], None, None]:
        """Yield the rows that hold something, by number, each up to its last value."""
        number = 0
        column = 0
        cells: dict[int, str] = {}  # the row's texts by column, counted from 1
        stored = ""
        formula = None
        with _refusing():
            for name, parent, attributes, text in self._elements(sheet.part):
                if name == "c":
                    column = _column(attributes.get("r"), previous=column)
                    value = self._cell_text(attributes, stored, formula)
                    if value is not None:
                        cells[column] = value
                    stored = ""
                    formula = None
                elif name == "v" or (name == "t" and parent != "rPh"):
                    stored += text
                elif name == "f":
                    formula = text
                elif name == "row" and parent == "sheetData":
                    number = int(attributes.get("r") or number + 1)
                    values = self._row_values(number, cells)
                    if values:
                        yield number, values
                    column = 0
                    cells = {}

    def _cell_text(self, attributes: Mapping[str, str], stored: str, formula: str | None) -> str | None:
        kind = attributes.get("t") or "n"
        if formula is not None and kind == "n" and (not stored or (stored == "0" and self._zero_is_placeholder)):
            return Uncalculated(f"={formula}")
        if not stored:
            return None
        return self._texts.text(stored, kind, attributes.get("s"))

    def _row_values(self, number: int, cells: Mapping[int, str]) -> list[str | None]:
        """Return a row's cells as a list, which is empty if they hold only blanks."""
        if not 0 <= number <= _LAST_ROW:
            raise Unreadable(f"its sheet has more than {_LAST_ROW:,} rows, which is the limit. Deliver it as CSV.")
        size = sum(map(len, cells.values()))  # a shared string counts each time that it is used
        if size > MAX_RECORD:
            raise record_too_long(number, "Shorten its cells.")
        self._expansion.add_unpacked(size)
        filled = [column for column, text in cells.items() if text.strip()]
        if not filled:
            return []
        check_columns(max(filled))
        last = max(column for column in cells if column <= MAX_COLUMNS)
        self._expansion.add_unpacked(last)
        return [cells.get(column) for column in range(1, last + 1)]

    def _add_sheet(self, attributes: Mapping[str, str], related: Mapping[str, _Relationship]) -> None:
        """Note a sheet, unless it holds a chart or a macro."""
        for attribute, value in attributes.items():
            if attribute.endswith(":id") and value in related and related[value].kind == "worksheet":
                part = related[value].part
                if part not in self._members:
                    raise _damaged("one of its sheets is missing")
                visible = attributes.get("state") not in ("hidden", "veryHidden")
                title = unescaped(attributes["name"])
                self.sheets.append(Sheet(title, visible=visible, part=part, size=self._members[part].file_size))

    def _relationships(self, part: str) -> dict[str, _Relationship]:
        """Return the parts that a part refers to, by id. The package itself is the part without a name."""
        folder, file = posixpath.split(part)
        related = {}
        for name, _, attributes, _ in self._elements(posixpath.join(folder, "_rels", f"{file}.rels")):
            if name == "Relationship":
                target = posixpath.join(folder, attributes["Target"].replace("\\", "/"))
                related[attributes["Id"]] = _Relationship(posixpath.basename(attributes["Type"]), _part_name(target))
        return related

    def _shared_strings(self, part: str) -> list[str]:
        strings = []
        runs = []
        for name, parent, _, text in self._elements(part):
            if name == "t" and parent != "rPh":  # which holds the pronunciation of Japanese text
                runs.append(text)
            elif name == "si":
                strings.append(unescaped("".join(runs)))
                runs = []
        return strings

    def _styles(self, part: str) -> tuple[list[int], dict[int, str]]:
        """Return the id of each style's number format, and the workbook's own formats by id."""
        format_ids = []
        custom_formats = {}
        for name, parent, attributes, _ in self._elements(part):
            if name == "xf" and parent == "cellXfs":
                format_ids.append(int(attributes.get("numFmtId") or 0))
            elif name == "numFmt" and parent == "numFmts":
                custom_formats[int(attributes["numFmtId"])] = attributes.get("formatCode", "")
        return format_ids, custom_formats

    def _elements(self, part: str) -> Iterator[_Element]:
        """Yield a part's elements as they end, and so each after its children. A part that is absent has none."""
        if part not in self._members:
            return
        opened: list[tuple[str, Mapping[str, str]]] = [("", {})]
        texts: list[str] = []
        ended: list[_Element] = []

        def start(tag: str, attributes: Mapping[str, str]) -> None:
            opened.append((tag.rpartition(":")[2], attributes))
            texts.clear()

        def end(_: str) -> None:
            name, attributes = opened.pop()
            ended.append((name, opened[-1][0], attributes, "".join(texts)))
            texts.clear()

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = start
        parser.EndElementHandler = end
        parser.CharacterDataHandler = texts.append
        parser.StartDoctypeDeclHandler = _refuse_doctype
        unfinished = 0  # the bytes since an element last ended
        with self._archive.open(self._members[part]) as file:
            while chunk := file.read(_CHUNK):
                parser.Parse(chunk)
                self._expansion.add_unpacked(len(chunk) + ITEM_BYTES * len(ended))
                unfinished = 0 if ended else unfinished + len(chunk)
                if unfinished > MAX_RECORD or len(opened) > MAX_DEPTH:
                    raise _damaged("its XML has an element that is too long or too deep")
                yield from ended
                ended.clear()
        parser.Parse(b"", True)
        yield from ended


def _part_name(path: str) -> str:
    """Return the one spelling of a part's name, however a writer has put it."""
    return posixpath.normpath(unquote(path).replace("\\", "/")).lstrip("/").lower()


def _part_of(kind: str, related: Mapping[str, _Relationship], *, default: str) -> str:
    """Return the related part of some kind, or else its usual name."""
    for relationship in related.values():
        if relationship.kind == kind:
            return relationship.part
    return default


def _column(reference: str | None, *, previous: int) -> int:
    """Return a cell's column, counted from 1. A cell without a reference such as `B2` follows the previous one."""
    column = column_index_from_string(reference.rstrip("0123456789")) if reference else previous + 1
    if column > _LAST_COLUMN:
        check_columns(column)
    return column


def _refuse_doctype(*_: object) -> None:
    """Refuse a document type, which no workbook has, and whose entities could expand without bound."""
    raise _damaged("its XML declares a document type")


def _damaged(cause: str) -> Unreadable:
    return Unreadable(
        f"it cannot be read as a workbook ({cause}). Save it as .xlsx without a password, or set `format`."
    )


@contextmanager
def _refusing() -> Iterator[None]:
    """Turn a fault of the file into its refusal. Python's own messages may quote a cell, so they are left out."""
    try:
        yield
    except _ZIP_FAULTS:
        raise _damaged("it is cut short, encrypted or no zip file") from None
    except expat.ExpatError as error:
        raise _damaged(f"its XML is broken: {expat.ErrorString(error.code)}") from None
    except (ValueError, LookupError, OverflowError):
        raise _damaged("a cell or a part is not as the format requires") from None
