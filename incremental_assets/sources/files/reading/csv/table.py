"""CSV and its kin: read in place where the file is regular, and rewritten where it is not."""

from pathlib import Path

from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.csv.layout import DELIMITERS, Layout
from incremental_assets.sources.files.reading.csv.records import open_text, records
from incremental_assets.sources.files.reading.csv.regular import LONGEST_ROW, is_regular
from incremental_assets.sources.files.reading.limits import Unreadable, check_columns
from incremental_assets.sources.files.reading.parsed import Parsed, name_columns
from incremental_assets.sources.files.reading.scratch import Rewrite


def in_place(path: Path, layout: Layout, max_field_bytes: int | None) -> Parsed | None:
    """A SELECT over the file itself, if it is regular. It fails on a row or a field that is too long."""
    header, size = layout.header, path.stat().st_size
    line_end = "\r\n" if header.text.endswith("\r\n") else "\n"
    spellings, warnings = _header(layout)
    columns = name_columns(spellings)
    plain = header.line == 1 and len(header.fields) == layout.width and layout.delimiter in DELIMITERS
    # DuckDB takes the first line break for the file's line end, even inside quotes, and given
    # `new_line = '\r\n'` it silently reads no rows.
    one_line = len(header.text.splitlines()) == 1
    if not (plain and one_line) or not is_regular(path, size, layout.delimiter, layout.width, line_end):
        return None

    values = sql.positions(layout.width)
    source = sql.read_csv(
        path,
        dict.fromkeys(values, "VARCHAR"),
        size=size,
        longest_row=LONGEST_ROW,
        options=f"header = true, delim = '{layout.delimiter}'",
    )
    keep = f"coalesce({', '.join(values)}) IS NOT NULL"
    if max_field_bytes and size > max_field_bytes:
        keep = sql.unless(sql.longer_than(max_field_bytes, values), keep)
    select = sql.select(values, columns, "row_number() OVER ()", f"{source} WHERE {keep}")
    return Parsed(columns, select, warnings=warnings, header=spellings)


def rewritten(path: Path, layout: Layout, rewrite: Rewrite) -> Parsed:
    """Split every record in Python, and set the malformed ones aside."""
    spellings, warnings = _header(layout)
    width = layout.width
    with open_text(path) as file:
        rows = records(file, layout.delimiter, skip=layout.header.line - 1, width=width)
        next(rows)
        for line, text, fields in rows:
            if layout.fits(fields):
                rewrite.add(line, text, fields[:width])
            else:
                rewrite.reject(line, text, _misfit(len(fields), layout))
    if rewrite.mostly_malformed:
        warnings += ("Most of its rows are malformed. Check `delimiter` and `skip_rows`.",)
    return rewrite.parsed(spellings, warnings)


def _header(layout: Layout) -> tuple[tuple[str, ...], tuple[str, ...]]:
    header = layout.header
    if "\0" in header.text:
        raise Unreadable("its header holds NUL, so it is not text as it was read. Set `encoding` or `format`.")
    if not header.fields:
        raise Unreadable(
            f"the header at line {header.line} has a stray or unclosed quote. "
            "Correct it, or set `delimiter` or `skip_rows`."
        )
    check_columns(layout.width)
    warnings: tuple[str, ...] = ()
    if layout.titles:
        title = layout.titles[0].text.strip()[:80]
        warnings += (
            f"Its header is at line {header.line}. The title above it, which starts {title!r}, was passed "
            "over. Set `skip_rows` if that is wrong.",
        )
    return tuple(field or "" for field in header.fields[: layout.width]), warnings


def _misfit(count: int, layout: Layout) -> str:
    if not count:
        return "has a stray or unclosed quote"
    found = f"has {count} field{'s' * (count != 1)}"
    if layout.row_width > layout.width:
        return f"{found} where other rows have {layout.width} and a trailing separator"
    return f"{found} where the header has {layout.width}"
