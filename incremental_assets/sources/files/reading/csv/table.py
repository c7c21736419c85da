"""CSV and its kin: read in place where the file is regular, and rewritten where it is not."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TextIO

from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.csv.doubts import Doubts
from incremental_assets.sources.files.reading.csv.header import passed_over, repeated
from incremental_assets.sources.files.reading.csv.records import RFC_4180, records
from incremental_assets.sources.files.reading.csv.regular import LONGEST_ROW, is_regular
from incremental_assets.sources.files.reading.csv.structure import DELIMITERS, Structure
from incremental_assets.sources.files.reading.limits import Unreadable, check_columns
from incremental_assets.sources.files.reading.lines import Lines, open_text, worth_sifting
from incremental_assets.sources.files.reading.parsed import Parsed, name_columns
from incremental_assets.sources.files.reading.scratch import Rewrite


def in_place(path: Path, structure: Structure, max_field_bytes: int | None) -> Parsed | None:
    """A SELECT over the file itself, if it is regular. It fails on a row or a field that is too long."""
    header, size = structure.header, path.stat().st_size
    first = header.text or structure.first_row.text
    line_end = "\r\n" if first.endswith("\r\n") else "\n"
    headers, warnings = _header(structure)
    columns = name_columns(headers)
    plain = header.line == 1 and len(header.fields) == structure.width and structure.delimiter in DELIMITERS
    # DuckDB takes the first line break for the file's line end, even inside quotes, and given
    # `new_line = '\r\n'` it silently reads no rows.
    one_line = len(first.splitlines()) == 1 and bool(header.text or structure.first_row.line == 1)
    if not (plain and one_line and structure.quoting == RFC_4180 and size):
        return None
    if not is_regular(path, size, structure.delimiter, structure.width, line_end):
        return None

    values = sql.positions(structure.width)
    source = sql.read_csv(
        path,
        dict.fromkeys(values, "VARCHAR"),
        size=size,
        longest_row=LONGEST_ROW,
        options=f"header = {bool(header.text)}, delim = '{structure.delimiter}'",
    )
    keep = f"coalesce({', '.join(values)}) IS NOT NULL"
    if max_field_bytes and size > max_field_bytes:
        keep = sql.unless(sql.longer_than(max_field_bytes, values), keep)
    select = sql.select(values, columns, "row_number() OVER ()", f"{source} WHERE {keep}")
    return Parsed(columns, select, warnings=warnings, header=headers)


def rewritten(path: Path, structure: Structure, rewrite: Rewrite, settings: Files) -> Parsed:
    """Copy the rows to a file that is regular, and set the malformed ones aside."""
    headers, warnings = _header(structure)
    width, doubts = structure.width, Doubts(structure, settings)
    with open_text(path) as file:
        lines = _lines(path, file, structure, rewrite)
        for record in records(lines, structure.delimiter, structure.quoting, skip=structure.header_lines, width=width):
            line, text, fields = record
            if structure.fits(fields):
                doubts.row(record)
                rewrite.add(line, text, fields[:width])
            else:
                doubts.misfit(record)
                rewrite.reject(line, text, _misfit(len(fields), structure))
    warnings += tuple(doubts.warnings.values())
    if rewrite.mostly_malformed and not doubts.suggestions:
        suspect = "`skip_rows`" if structure.header.text else "`column_names`"
        warnings += (f"Most of its rows are malformed. Check `delimiter` and {suspect}.",)
    return replace(rewrite.parsed(headers, warnings), suggestions=doubts.suggestions)


def _lines(path: Path, file: TextIO, structure: Structure, rewrite: Rewrite) -> Lines:
    """The lines that Python must read."""
    plain = structure.quoting == RFC_4180 and structure.row_width == structure.width
    if not (plain and structure.delimiter == rewrite.delimiter and worth_sifting(path)):
        return Lines(file)
    from incremental_assets.sources.files.reading.csv.sieve import sift
    from incremental_assets.sources.files.reading.stretches import SiftedLines

    return SiftedLines(file, partial(sift, structure.delimiter, structure.width), rewrite)


def _header(structure: Structure) -> tuple[tuple[str, ...], tuple[str, ...]]:
    header = structure.header
    if "\0" in header.text:
        raise Unreadable("its header holds NUL, so it is not text as it was read. Set `encoding` or `format`.")
    if not header.fields:
        raise Unreadable(
            f"the header at line {header.line} has a stray or unclosed quote. "
            "Correct it, or set `delimiter`, `skip_rows`, `quote` or `escape`."
        )
    check_columns(structure.width)
    warnings = passed_over(structure.titles, header) if header.text else repeated(header.fields, structure.first_row)
    return tuple(field or "" for field in header.fields[: structure.width]), warnings


def _misfit(count: int, structure: Structure) -> str:
    if not count:
        return "has a stray or unclosed quote"
    found = f"has {count} field{'s' * (count != 1)}"
    if structure.row_width > structure.width:
        return f"{found} where other rows have {structure.width} and a trailing separator"
    return f"{found} where {'the header' if structure.header.text else '`column_names`'} has {structure.width}"
