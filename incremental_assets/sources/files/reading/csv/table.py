"""CSV and its kin: read in place where the file is regular, and rewritten where it is not."""

from pathlib import Path

from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.csv.records import records
from incremental_assets.sources.files.reading.csv.regular import LONGEST_ROW, is_regular
from incremental_assets.sources.files.reading.csv.structure import DELIMITERS, Structure
from incremental_assets.sources.files.reading.limits import Unreadable, check_columns
from incremental_assets.sources.files.reading.lines import open_text
from incremental_assets.sources.files.reading.parsed import Parsed, name_columns
from incremental_assets.sources.files.reading.scratch import Rewrite


def in_place(path: Path, structure: Structure, max_field_bytes: int | None) -> Parsed | None:
    """A SELECT over the file itself, if it is regular. It fails on a row or a field that is too long."""
    header, size = structure.header, path.stat().st_size
    line_end = "\r\n" if header.text.endswith("\r\n") else "\n"
    headers, warnings = _header(structure)
    columns = name_columns(headers)
    plain = header.line == 1 and len(header.fields) == structure.width and structure.delimiter in DELIMITERS
    # DuckDB takes the first line break for the file's line end, even inside quotes, and given
    # `new_line = '\r\n'` it silently reads no rows.
    one_line = len(header.text.splitlines()) == 1
    if not (plain and one_line) or not is_regular(path, size, structure.delimiter, structure.width, line_end):
        return None

    values = sql.positions(structure.width)
    source = sql.read_csv(
        path,
        dict.fromkeys(values, "VARCHAR"),
        size=size,
        longest_row=LONGEST_ROW,
        options=f"header = true, delim = '{structure.delimiter}'",
    )
    keep = f"coalesce({', '.join(values)}) IS NOT NULL"
    if max_field_bytes and size > max_field_bytes:
        keep = sql.unless(sql.longer_than(max_field_bytes, values), keep)
    select = sql.select(values, columns, "row_number() OVER ()", f"{source} WHERE {keep}")
    return Parsed(columns, select, warnings=warnings, header=headers)


def rewritten(path: Path, structure: Structure, rewrite: Rewrite) -> Parsed:
    """Split every record in Python, and set the malformed ones aside."""
    headers, warnings = _header(structure)
    width = structure.width
    with open_text(path) as file:
        rows = records(file, structure.delimiter, skip=structure.header.line - 1, width=width)
        next(rows)
        for line, text, fields in rows:
            if structure.fits(fields):
                rewrite.add(line, text, fields[:width])
            else:
                rewrite.reject(line, text, _misfit(len(fields), structure))
    if rewrite.mostly_malformed:
        warnings += ("Most of its rows are malformed. Check `delimiter` and `skip_rows`.",)
    return rewrite.parsed(headers, warnings)


def _header(structure: Structure) -> tuple[tuple[str, ...], tuple[str, ...]]:
    header = structure.header
    if "\0" in header.text:
        raise Unreadable("its header holds NUL, so it is not text as it was read. Set `encoding` or `format`.")
    if not header.fields:
        raise Unreadable(
            f"the header at line {header.line} has a stray or unclosed quote. "
            "Correct it, or set `delimiter` or `skip_rows`."
        )
    check_columns(structure.width)
    warnings: tuple[str, ...] = ()
    if structure.titles:
        title = structure.titles[0].text.strip()[:80]
        warnings += (
            f"Its header is at line {header.line}. The title above it, which starts {title!r}, was passed "
            "over. Set `skip_rows` if that is wrong.",
        )
    return tuple(field or "" for field in header.fields[: structure.width]), warnings


def _misfit(count: int, structure: Structure) -> str:
    if not count:
        return "has a stray or unclosed quote"
    found = f"has {count} field{'s' * (count != 1)}"
    if structure.row_width > structure.width:
        return f"{found} where other rows have {structure.width} and a trailing separator"
    return f"{found} where the header has {structure.width}"
