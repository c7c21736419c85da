"""Reading a call's spooled rows as files are read, and putting them into the warehouse's work tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from incremental_assets.bronze.rejects import REJECTS
from incremental_assets.bronze.rows import Rows
from incremental_assets.bronze.table import AUDIT_COLUMNS
from incremental_assets.core import names
from incremental_assets.core.errors import RefusedFile
from incremental_assets.core.types import TEXT, Schema
from incremental_assets.declaration import Files
from incremental_assets.engines import Warehouse
from incremental_assets.engines.duckdb.dialect import DuckDBDialect
from incremental_assets.sources.files.lacking import only_deletes
from incremental_assets.sources.files.reading.headers import NumberedHeaders, match_headers
from incremental_assets.sources.files.reading.parsed import LINE, Parsed
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.staging import FILES_PER_STATEMENT, wanted_columns
from incremental_assets.sources.needs import Needs, explain
from incremental_assets.sources.python.spool import FILE_BYTES, Spooled
from incremental_assets.sql.expressions import select_list

_READER = DuckDBDialect()


@dataclass(frozen=True)
class Piece:
    """A spooled file, parsed."""

    file: Spooled
    parsed: Parsed
    rows_before: int  # in the call


def parse(
    files: Sequence[Spooled], name: str, scratch: Path, max_field_bytes: int | None, headers: NumberedHeaders
) -> list[Piece]:
    """The files as SELECTs, with their malformed rows set apart."""
    readers = {}
    for format in {file.shape.format for file in files}:
        settings = Files(path=".", format=format, encoding="utf-8", binary_as="hex")
        # Numbers are always marked: unlike a file, a call cannot be read again once a Silver needs the marks.
        readers[format] = FileReader(settings, scratch, max_field_bytes=max_field_bytes, mark_numbers=True)
        readers[format].numbered_headers = headers
    return [
        Piece(file, readers[file.shape.format].verify(file.path, name), before)
        for file, before in zip(files, accumulate((file.rows for file in files), initial=0), strict=False)
    ]


def match(pieces: Sequence[Piece], name: str, known: Sequence[str], needs: Needs) -> list[dict[str, str]]:
    """Each piece's headers by Bronze column. A table that lacks a column which Silver needs fails the call."""
    names_so_far, matched = dict.fromkeys([*known, *wanted_columns(needs, known)]), []
    arriving = dict.fromkeys(header for piece in pieces for header in piece.parsed.columns)
    for piece in pieces:
        matched.append(columns := match_headers(piece.parsed.columns, names_so_far))
        names_so_far |= dict.fromkeys(columns)
        lacking = needs.unmet(columns, known, arriving) if piece.file.shape.columns and piece.file.rows else []
        if lacking and not only_deletes(piece.parsed, lacking):
            raise RefusedFile(
                f"{name}, from row {piece.rows_before + 1}",
                f"{explain(lacking, columns)} Or give dicts, in which an absent key is NULL.",
            )
    return matched


def stage_rows(
    db: Warehouse, pieces: Sequence[Piece], headers: Sequence[dict[str, str]], audit: Mapping[str, object]
) -> tuple[Schema, list[Rows]]:
    """The columns and the rows. `audit` has the values that all rows share."""
    schema = {name: TEXT for columns in headers for name in columns}
    schema |= {names.NUMBERS: TEXT} if schema else {}
    shared = dict.fromkeys(schema, _READER.cast("NULL", TEXT)) | {n: _READER.literal(v) for n, v in audit.items()}
    selects = []
    for piece, columns in zip(pieces, headers, strict=True):
        values = shared | {name: _READER.quote(header) for name, header in columns.items()}
        values |= {names.NUMBERS: names.NUMBERS, names.ROW_NUMBER: f"{names.ROW_NUMBER} + {piece.rows_before}"}
        if columns and piece.file.rows:
            selects.append((piece, _select(schema | AUDIT_COLUMNS, values, piece.parsed.select)))
    return schema, _upload(db, "call", schema | AUDIT_COLUMNS, selects)


def stage_malformed(db: Warehouse, pieces: Sequence[Piece], audit: Mapping[str, object]) -> list[Rows]:
    """The rows for Bronze's rejects. A row's line is its position in the call."""
    shared = {name: _READER.literal(audit[name]) if name in audit else _READER.quote(name) for name in REJECTS}
    selects = [
        (piece, _select(REJECTS, shared | {LINE: f"{LINE} + {piece.rows_before}"}, piece.parsed.malformed))
        for piece in pieces
        if piece.parsed.malformed
    ]
    return _upload(db, "malformed", REJECTS, selects)


def _select(schema: Schema, values: Mapping[str, str], source: str) -> str:
    return f"SELECT {select_list(_READER, {name: values[name] for name in schema})} FROM ({source})"


def _upload(db: Warehouse, role: str, schema: Schema, selects: Sequence[tuple[Piece, str]]) -> list[Rows]:
    """Small files share a statement."""
    groups, size = defaultdict[tuple[int, int], list[str]](list), 0
    for number, (piece, select) in enumerate(selects):
        groups[number // FILES_PER_STATEMENT, size // FILE_BYTES].append(select)
        size += piece.file.path.stat().st_size
    unions = [" UNION ALL ".join(group) for group in groups.values()]
    relations = db.stage_files(role, schema, unions) if unions else []
    return [Rows(list(schema), f"SELECT * FROM {relation} f") for relation in relations]
