"""Parsing the files that have arrived, and putting their rows into the warehouse's work tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import duckdb

from incremental_assets.bronze.rejects import REJECTS
from incremental_assets.bronze.rows import Rows
from incremental_assets.bronze.table import AUDIT_COLUMNS
from incremental_assets.core import names
from incremental_assets.core.errors import DatabaseError, RefusedFile
from incremental_assets.core.types import TEXT, Schema
from incremental_assets.declaration import Files
from incremental_assets.engines import Warehouse
from incremental_assets.engines.duckdb.dialect import DuckDBDialect
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.lacking import advice, refuses
from incremental_assets.sources.files.parts import Arrival, Part
from incremental_assets.sources.files.reading.headers import match_headers
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.reading.spans import WHOLE
from incremental_assets.sources.needs import Need, Needs, explain
from incremental_assets.sql.expressions import select_list
from incremental_assets.state.run import TICK

FILES_PER_STATEMENT = 200


_READER = DuckDBDialect()


@dataclass(frozen=True)
class Piece:
    """A part of a file, parsed."""

    arrival: Arrival
    part: Part
    parsed: Parsed
    loaded_at: datetime

    @property
    def path(self) -> str:
        """Its `audit__source_file`. Lines that are read again keep the one that they had."""
        return self.part.replaces.path if self.part.replaces else self.arrival.content.path


@dataclass(frozen=True)
class Staged:
    """Files whose rows are in work tables."""

    pieces: Sequence[Piece]
    columns: Schema
    rows: Sequence[Rows]
    malformed: Sequence[Rows]


class Staging:
    """Stages one run's files. A file that cannot be loaded is noted in `refused`, and the others go on."""

    def __init__(
        self, db: Warehouse, settings: Files, reader: FileReader, needs: Needs, known: Sequence[str], batch_id: str
    ) -> None:
        self._db, self._settings, self._reader = db, settings, reader
        self._needs, self._known, self._batch_id = needs, known, batch_id
        self.refused: dict[str, str] = {}  # the message, by path

    def stage(
        self, arrivals: Sequence[Arrival], start: datetime, loadable: Callable[[Sequence[Arrival]], Sequence[Arrival]]
    ) -> Staged:
        """Stage the files, with update timestamps from `start` on.

        `loadable` gives those of some files that may still be loaded: not refused, and not changed meanwhile.
        """
        times = _load_times(arrivals, start)
        pieces = [piece for arrival in arrivals for piece in self._parse(arrival, times, verify=False)]
        # Files are first read on trust, which is fast. Each failure has them looked at more closely.
        closer_looks = [lambda: self._verified(pieces, times), lambda: self._tried_alone(pieces)]
        while True:
            staged, failure = self._try(pieces)
            going_on = {arrival.content.path for arrival in loadable(_files(pieces))}
            if any(piece.arrival.content.path not in going_on for piece in pieces):
                pieces = [piece for piece in pieces if piece.arrival.content.path in going_on]
            elif staged:
                return staged
            elif pieces and closer_looks:
                pieces = closer_looks.pop(0)()
            elif failure:
                raise failure

    def _parse(self, arrival: Arrival, times: dict[datetime | None, datetime], verify: bool) -> list[Piece]:
        read, file = self._reader.verify if verify else self._reader.open, arrival.content
        try:
            return [
                Piece(
                    arrival,
                    part,
                    read(file.local, file.path, part.span),
                    times[part.replaces.loaded_at if part.replaces else None],
                )
                for part in arrival.parts
            ]
        except RefusedFile as refusal:
            self.refused[file.path] = str(refusal)
            return []

    def _verified(self, pieces: Sequence[Piece], times: dict[datetime | None, datetime]) -> list[Piece]:
        return [piece for arrival in _files(pieces) for piece in self._parse(arrival, times, verify=True)]

    def _tried_alone(self, pieces: list[Piece]) -> list[Piece]:
        """Refuse the files that the warehouse does not take, such as one with a row that is too wide for it."""
        for piece in pieces:
            _, failure = self._try([piece], check_needs=False)
            if failure:
                path, cause = piece.arrival.content.path, str(failure).partition("\n")[0]
                self.refused[path] = (
                    f"{path}: the warehouse does not take its rows ({cause}). Mend that, or remove the file."
                )
        return pieces

    def _try(self, pieces: Sequence[Piece], check_needs: bool = True) -> tuple[Staged | None, Exception | None]:
        """The staged files, or else an error that one of them may have caused."""
        try:
            headers = self._match(pieces, check_needs)
            if any(piece.arrival.content.path in self.refused for piece in pieces):
                return None, None
            return self._upload_all(pieces, headers), None
        except (DatabaseError, duckdb.Error) as error:
            if type(error) in DatabaseError.__subclasses__():  # a lost connection or a missing grant is no file's fault
                raise
            return None, error

    def _match(self, pieces: Sequence[Piece], check_needs: bool) -> list[dict[str, str]]:
        """Each piece's headers by Bronze column. A file that lacks a column which Silver needs is refused."""
        known, matched = list(self._known), []
        wanted = wanted_columns(self._needs, known)
        arriving = dict.fromkeys(name for piece in pieces for name in piece.parsed.columns)
        verdicts: dict[tuple[tuple[str, ...], int], tuple[dict[str, str], list[Need]]] = {}
        for piece in pieces:
            headers, path = piece.parsed.columns, piece.arrival.content.path
            if (memo := (headers, len(known))) not in verdicts:
                columns = match_headers(headers, [*known, *wanted])
                verdicts[memo] = columns, self._needs.unmet(columns, known, arriving) if headers and check_needs else []
            columns, lacking = verdicts[memo]
            matched.append(columns)
            format = paths.format_of(path, self._settings.format)
            # Some lines of JSON need not have every key that the file has.
            has_all_columns = piece.part.span == WHOLE or format == "csv"
            if lacking and has_all_columns and refuses(lacking, piece.parsed, format, [*known, *arriving]):
                self.refused[path] = f"{path}: {explain(lacking, columns, advice(lacking, piece.parsed, format))}"
            else:
                known += [name for name in columns if name not in known]
        return matched

    def _upload_all(self, pieces: Sequence[Piece], headers: Sequence[dict[str, str]]) -> Staged:
        schema = {name: TEXT for columns in headers for name in columns}
        if schema and any(piece.parsed.marks_numbers for piece in pieces):
            schema[names.NUMBERS] = TEXT
        rows = [self._rows(piece, columns, schema) for piece, columns in zip(pieces, headers, strict=True) if columns]
        malformed = [self._malformed(piece) for piece in pieces if piece.parsed.malformed_rows]
        return Staged(
            pieces,
            schema,
            self._upload("files", schema | AUDIT_COLUMNS, rows),
            self._upload("malformed", REJECTS, malformed),
        )

    def _rows(self, piece: Piece, headers: dict[str, str], schema: Schema) -> str:
        headers = headers | ({names.NUMBERS: names.NUMBERS} if piece.parsed.marks_numbers else {})
        columns = {n: _READER.quote(headers[n]) if n in headers else _READER.cast("NULL", TEXT) for n in schema}
        audit = map(_READER.literal, [piece.part.captured_at, piece.loaded_at, self._batch_id, piece.path])
        number = f"{names.ROW_NUMBER} + {piece.part.rows_before}" if piece.part.rows_before else names.ROW_NUMBER
        columns |= zip(AUDIT_COLUMNS, [*audit, number], strict=True)
        return f"SELECT {select_list(_READER, columns)} FROM ({piece.parsed.select})"

    def _malformed(self, piece: Piece) -> str:
        origin = {names.SOURCE_FILE: piece.path, names.BATCH: self._batch_id, names.UPDATED: piece.loaded_at}
        columns = {name: _READER.literal(origin[name]) if name in origin else _READER.quote(name) for name in REJECTS}
        return f"SELECT {select_list(_READER, columns)} FROM ({piece.parsed.malformed})"

    def _upload(self, role: str, schema: Schema, selects: Sequence[str]) -> list[Rows]:
        """Put what DuckDB reads from the files into work tables."""
        starts = range(0, len(selects), FILES_PER_STATEMENT)
        unions = [" UNION ALL ".join(selects[start : start + FILES_PER_STATEMENT]) for start in starts]
        relations = self._db.stage_files(role, schema, unions) if unions else []
        return [Rows(list(schema), f"SELECT * FROM {relation} f") for relation in relations]


def wanted_columns(needs: Needs, known: Sequence[str]) -> list[str]:
    """The names that Silver looks for, as headers fold to them."""
    return [names.snake(name) for need in needs.columns(known) for name in need.names]


def _files(pieces: Sequence[Piece]) -> list[Arrival]:
    return list({piece.arrival.content.path: piece.arrival for piece in pieces}.values())


def _load_times(arrivals: Sequence[Arrival], start: datetime) -> dict[datetime | None, datetime]:
    """An update timestamp for each earlier load that is read again, in their order, and then one for the rest."""
    earlier = sorted({part.replaces.loaded_at for arrival in arrivals for part in arrival.parts if part.replaces})
    return {loaded_at: start + number * TICK for number, loaded_at in enumerate([*earlier, None])}
