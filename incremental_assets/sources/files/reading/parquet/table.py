"""Reads a Parquet file in one scan, with every value as text.

A private DuckDB reads it, and not pyarrow, because Silver's hashes depend on DuckDB's text for floats, times,
intervals and nested values. The query calls a file's columns c0, c1 and so on, so that no name needs quoting.

A long string in a dictionary can be in every row, and would be copied for each row of a batch. So the scan stops at
the first long row, and goes on only once the strings of the whole file have been measured against the limit.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from incremental_assets.core import names
from incremental_assets.core.arrays import repeated_text
from incremental_assets.core.temporary import new_file
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.limits import MAX_PATH, MAX_RECORD, MIB, Unreadable, check_columns
from incremental_assets.sources.files.reading.parquet.schema import (
    WIDEST_DECIMAL,
    Node,
    literal,
    path_literal,
    read_footer,
)
from incremental_assets.sources.files.reading.parquet.values import NESTED, added, as_text, parts, size_of
from incremental_assets.sources.files.reading.parsed import Offer, Parsed
from incremental_assets.sources.files.reading.rows import HOLDS_NUL, FileRows, too_wide

_BATCH_ROWS = 16_384
_LONG_ROW = 4096  # bytes of strings. A batch of shorter rows takes at most 64 MiB.
_MET_LONG_ROW = "the scan has met a long row"
_FRACTIONS = ("float", "double", "decimal")
_SAMPLE_ROWS = 1000
_PRINTABLE = r"[\PC\t\r\n]+"
_OVER_LIMIT = f"it has a field over the limit of {MAX_RECORD // MIB} MiB."


def is_parquet(path: Path) -> bool:
    """Return whether a file starts as Parquet does."""
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def read(
    path: Path, rows: FileRows, connection: duckdb.DuckDBPyConnection, *, settings: Files, scratch: Path
) -> Parsed:
    """Sort a file's records into rows, and malformed rows that a warehouse could not store."""
    if not path.stat().st_size:
        return Parsed(rows)
    path = _nameable(path, scratch)
    try:
        footer = read_footer(connection, path)
        check_columns(len(footer.columns))
        rows.expansion.add_unpacked(footer.unpacked_size)
        file = _ParquetFile(path, footer.columns, connection, settings=settings, scratch=scratch)
        parsed = replace(Parsed.of(rows, file.header), offers=file.offers)
        file.scan(rows)
        like_text = [] if settings.binary_as else file.binary_that_looks_like_text()
    except RecursionError:
        raise Unreadable("its columns are nested too deeply. Deliver them as JSON text.") from None
    except duckdb.Error as error:
        # DuckDB copies the strings of a list, and those that share prefixes, before they can be measured.
        if "Out of Memory" in str(error):
            raise Unreadable(
                "its rows expand to more than the reader's memory. Deliver it with shorter lists or smaller row groups."
            ) from None
        # DuckDB puts a value or a path in quotes.
        cause = re.split(r"""["\n]|\s'""", str(error))[0].strip()[:200]
        raise Unreadable(
            f"it cannot be read as Parquet ({cause}). Deliver it again, with the usual encodings, or set `format`."
        ) from None
    if like_text:
        raise Unreadable(
            f"the binary in {', '.join(repr(column[:80]) for column in like_text)} looks like text. "
            "Set `binary_as` to text, or to hex if it is not.",
            suggestions={"binary_as": "text"},
        )
    return parsed


class _Column(NamedTuple):
    name: str
    value: str  # as SQL
    kind: DuckDBPyType
    node: Node

    def flattened(self) -> Iterator["_Column"]:
        """Yield the column, or the fields of a struct as columns."""
        if self.kind.id not in ("struct", "tuple") or len(self.node.children) != len(parts(self.kind)):
            yield self
            return
        if len(self.name) > MAX_PATH:
            raise Unreadable(f"the name of a struct is over {MAX_PATH:,} characters long. Shorten it.")
        for number, (child, (_, kind)) in enumerate(zip(self.node.children, parts(self.kind), strict=True), 1):
            value = f"struct_extract_at({self.value}, {number})"
            yield from _Column(f"{self.name}.{child.name}", value, kind=kind, node=child).flattened()


class _ParquetFile:
    """A Parquet file whose schema has been read."""

    def __init__(
        self,
        path: Path,
        nodes: Sequence[Node],
        connection: duckdb.DuckDBPyConnection,
        *,
        settings: Files,
        scratch: Path,
    ) -> None:
        self._connection = connection
        self._binary_as_text = settings.binary_as == "text"
        file = f"read_parquet({path_literal(path)}, hive_partitioning = false, int96_as = 'struct')"
        self._source = f"{file} AS t({', '.join(_aliases(len(nodes)))})"

        kinds = connection.sql(f"FROM {file}").types
        stored = [
            _Column(node.name, f"t.{alias}", kind=kind, node=node)
            for alias, kind, node in zip(_aliases(len(nodes)), kinds, nodes, strict=True)
        ]
        flat = [field for column in stored for field in column.flattened()]
        chosen = flat if settings.flatten else stored
        self._columns = dict(zip(_aliases(len(chosen)), chosen, strict=True))
        self.header = tuple(column.name for column in chosen)
        self.offers: tuple[Offer, ...] = ()
        flat_header = tuple(column.name for column in flat)
        if flat_header != self.header:
            self.offers = (Offer("flatten", value=True, columns=tuple(map(names.snake, flat_header))),)
        sizes = [size_of(column.value, column.kind) for column in chosen]
        self._row_size = added(["0", *filter(None, sizes)])
        self._all_texts = self._texts_query(path, nodes, scratch)
        self._is_measured = False

    @property
    def _texts(self) -> str:
        """The subquery of the rows' texts. Until the file has been measured, it fails before it makes a long one."""
        if self._is_measured:
            return f"({self._all_texts})"
        return f"({self._all_texts} WHERE if({self._row_size} > {_LONG_ROW}, error('{_MET_LONG_ROW}'), true))"

    def _texts_query(self, path: Path, nodes: Sequence[Node], scratch: Path) -> str:
        """Return a query of each column's text, and of the row's number as `n`."""
        source = self._source
        wide_decimals = {}
        if any(node.has_wide_decimal for node in nodes):
            copy, aliases = _wide_decimals_as_text(path, nodes, scratch)
            source += f" POSITIONAL JOIN read_parquet({path_literal(copy)}, hive_partitioning = false) AS wide"
            wide_decimals = {f"t.{alias}": f"wide.{alias}" for alias in aliases}
        texts = []
        for alias, column in self._columns.items():
            text = wide_decimals.get(column.value)
            if text is None:
                text = as_text(column.value, column.kind, column.node, binary_as_text=self._binary_as_text)
            texts.append(f"{text} AS {alias}")
        # DuckDB's file_row_number keeps the scan parallel, but a column of that name in the file hides it.
        hidden = any(node.name.lower() == "file_row_number" for node in nodes)
        number = "row_number() OVER ()" if hidden else "t.file_row_number + 1"
        return f"SELECT {', '.join(texts)}, {number} AS n FROM {source}"

    def scan(self, rows: FileRows) -> None:
        """Add the file's records to `rows`. A malformed row's line is its number in the file."""
        try:
            self._scan_rest(rows)
        except duckdb.Error as error:
            if _MET_LONG_ROW not in str(error):
                raise
            [(size,)] = self._connection.execute(f"SELECT sum({self._row_size}) FROM {self._source}").fetchall()
            rows.expansion.add_unpacked(size)
            self._is_measured = True
            self._scan_rest(rows)

    def _scan_rest(self, rows: FileRows) -> None:
        """Add the records that `rows` does not have yet."""
        fractions = [position for position, column in enumerate(self._columns.values()) if column.kind.id in _FRACTIONS]
        mark = " ".join(map(str, fractions))
        for batch in self._batches(rows.max_field_bytes, skip=rows.count + rows.malformed_count):
            reasons = batch.column("reason")
            if reasons.null_count < batch.num_rows:
                for row in batch.select(["n", "text", "reason"]).filter(reasons.is_valid()).to_pylist():
                    if row["reason"] == _OVER_LIMIT:
                        raise Unreadable(_OVER_LIMIT)
                    rows.reject(row["n"], row["text"], row["reason"])
                rows.store_rejects()
                batch = batch.filter(reasons.is_null())
            values = dict(enumerate(batch.columns[: len(self._columns)]))
            marks = repeated_text(mark, batch.num_rows) if rows.marks_numbers else None
            rows.add_arrays(values, batch.column("n"), marks)

    def _batches(self, max_field_bytes: int | None, *, skip: int) -> Iterator[pa.RecordBatch]:
        """Yield the texts and `n`, with a `reason` and a `text` in each row that cannot be stored."""
        text = f"to_json([{', '.join(self._columns)}])::VARCHAR"
        if max_field_bytes:
            text = f"left({text}, {max_field_bytes // 4})"  # a character takes up to four bytes
        judged = f"SELECT *, {self._reason(max_field_bytes)} AS reason FROM {self._texts}"
        if skip:
            judged += f" WHERE n > {skip}"
        query = f"SELECT *, CASE WHEN reason IS NOT NULL THEN {text} END AS text FROM ({judged})"
        try:
            yield from self._connection.sql(query).to_arrow_reader(_BATCH_ROWS)
        except (duckdb.Error, OSError, pa.ArrowException) as error:  # the last two are how Arrow passes on DuckDB's
            if _MET_LONG_ROW not in str(error):
                self._check_decoded_binary()
            raise duckdb.Error(str(error)) from None

    def _reason(self, max_field_bytes: int | None) -> str:
        """Return the SQL for the reason why a row cannot be stored, which is NULL if it can."""
        kinds = {alias: column.kind.id for alias, column in self._columns.items()}
        unbounded = [alias for alias, kind in kinds.items() if kind in {"varchar", "blob", *NESTED}]
        strings = [alias for alias, kind in kinds.items() if kind == "varchar"] + list(self._decoded_binary())
        cases = []
        if unbounded:
            cases.append(f"WHEN {_longer_than(MAX_RECORD, unbounded)} THEN {literal(_OVER_LIMIT)}")
        if strings:
            holds_nul = " OR ".join(f"contains({alias}, chr(0))" for alias in strings)
            cases.append(f"WHEN {holds_nul} THEN {literal(HOLDS_NUL)}")
        if max_field_bytes:
            cases.append(f"WHEN {_longer_than(max_field_bytes, kinds)} THEN {literal(too_wide(max_field_bytes))}")
        if not cases:
            return "NULL::VARCHAR"
        return f"CASE {' '.join(cases)} END"

    def _decoded_binary(self) -> dict[str, _Column]:
        """Return the columns that hold binary which is read as UTF-8, by alias."""
        if not self._binary_as_text:
            return {}
        return {alias: column for alias, column in self._columns.items() if "BLOB" in str(column.kind)}

    def _check_decoded_binary(self) -> None:
        """Refuse the file, naming the column, if binary that is read as UTF-8 is none."""
        for alias, column in self._decoded_binary().items():
            try:
                self._connection.execute(f"SELECT max(strlen({alias})) FROM {self._texts}").fetchall()
            except duckdb.ConversionException:
                raise Unreadable(
                    f"its column {column.name[:80]!r} holds binary that is not UTF-8 text. "
                    "Correct the value, or set `binary_as` to hex."
                ) from None

    def binary_that_looks_like_text(self) -> list[str]:
        """Return the names of the bare binary columns whose first values are nearly all printable UTF-8."""
        found = []
        for name, value, kind, node in self._columns.values():
            if kind.id != "blob" or not node.is_bare_binary:
                continue
            [(share,)] = self._connection.execute(
                f"SELECT avg(coalesce(regexp_full_match(try(decode(v)), '{_PRINTABLE}'), false)::INTEGER) "
                f"FROM (SELECT {value} AS v FROM {self._source} WHERE octet_length({value}) > 0 LIMIT {_SAMPLE_ROWS})"
            ).fetchall()
            if share and share >= 0.9:
                found.append(name)
        return found


def _aliases(count: int) -> list[str]:
    return [f"c{position}" for position in range(count)]


def _longer_than(limit: int, values: Iterable[str]) -> str:
    return f"greatest({', '.join(f'strlen({value})' for value in values)}) > {limit}"


def _nameable(path: Path, scratch: Path) -> Path:
    """Return the file under a name that DuckDB can be given, and does not take for a glob."""
    name = str(path.absolute())
    has_backslash = "\\" in name and os.name != "nt"
    if not has_backslash and not re.search(r"[*?[\ud800-\udfff]", name):
        return path
    alias = new_file(scratch).with_suffix(".link")
    try:
        alias.symlink_to(path.absolute())
    except OSError:  # on Windows, making a link needs a privilege
        shutil.copyfile(path, alias)
    return alias


def _wide_decimals_as_text(path: Path, nodes: Sequence[Node], scratch: Path) -> tuple[Path, list[str]]:
    """Return a file of only the decimal columns that DuckDB would round, as text, and those columns' aliases.

    The other columns are not copied, since pyarrow would change some, such as Spark's timestamps in the year 9999.
    """
    import pyarrow.parquet

    if any(node.children and node.has_wide_decimal for node in nodes):
        raise Unreadable(f"it has a nested decimal of more than {WIDEST_DECIMAL} digits. Deliver that as text.")
    copy = new_file(scratch)
    aliases = _aliases(len(nodes))
    try:
        with pyarrow.parquet.ParquetFile(path) as source:
            wide = [
                position for position, field in enumerate(source.schema_arrow) if pa.types.is_decimal256(field.type)
            ]
            schema = pa.schema((aliases[position], pa.string()) for position in wide)
            with pyarrow.parquet.ParquetWriter(copy, schema) as writer:
                for batch in source.iter_batches(columns=[nodes[position].name for position in wide]):
                    # Another column may have the name of one of these.
                    decimals = [column for column in batch.columns if pa.types.is_decimal256(column.type)]
                    writer.write_batch(pa.record_batch(decimals, names=schema.names).cast(schema))
    except pa.ArrowException:
        raise Unreadable("its wide decimals are not valid Parquet. Deliver it again.") from None
    return copy, schema.names
