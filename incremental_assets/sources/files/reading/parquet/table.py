"""Parquet, read in place, with every value as text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType

from incremental_assets.core.names import NUMBERS, REASON, letters, snake
from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.limits import MAX_RECORD, MIB, Unreadable
from incremental_assets.sources.files.reading.parquet.schema import WIDEST_DECIMAL, Node, read_columns
from incremental_assets.sources.files.reading.parquet.values import NESTED, as_text, parts
from incremental_assets.sources.files.reading.parsed import LINE, TEXT, Offer, Parsed, name_columns
from incremental_assets.sources.files.reading.scratch import HOLDS_NUL, too_wide

_FRACTIONS = ("float", "double", "decimal")
_SAMPLE_ROWS = 1000
_PRINTABLE = r"[\PC\t\r\n]+"


class _Column(NamedTuple):
    name: str
    value: str  # as SQL
    kind: DuckDBPyType
    node: Node

    def flattened(self) -> Iterator["_Column"]:
        """The column, or the fields of a struct as columns."""
        if self.kind.id not in ("struct", "tuple") or len(self.node.children) != len(parts(self.kind)):
            yield self
            return
        for at, (child, (_, kind)) in enumerate(zip(self.node.children, parts(self.kind), strict=True), 1):
            field = _Column(f"{self.name}.{child.name}", f"struct_extract_at({self.value}, {at})", kind, child)
            yield from field.flattened()


class ParquetFile:
    """A Parquet file whose schema has been read."""

    def __init__(
        self,
        path: Path,
        scratch: Path,
        connection: duckdb.DuckDBPyConnection,
        max_field_bytes: int | None,
        binary_as_text: bool,
        flatten: bool,
    ) -> None:
        self._connection = connection
        self._max_bytes = max_field_bytes
        nodes = read_columns(connection, path)
        file, stored = f"read_parquet({sql.file(path)}, int96_as = 'struct')", sql.positions(len(nodes))
        self._source = f"{file} AS t({', '.join(stored)})"
        types = connection.sql(f"FROM {file}").types
        top = [_Column(node.name, f"t.{at}", kind, node) for at, kind, node in zip(stored, types, nodes, strict=True)]
        flat = [field for column in top for field in column.flattened()]
        columns = flat if flatten else top
        nested = [column.name for column in flat] != [column.name for column in columns]
        self.offers = (Offer("flatten", True, tuple(snake(column.name) for column in flat)),) if nested else ()
        self._header = tuple(column.name for column in columns)
        self._columns = name_columns(self._header)
        self._values = sql.positions(len(columns))

        named = dict(zip(self._values, columns, strict=True))
        kinds = {v: column.kind for v, column in named.items()}
        texts = {v: as_text(c.value, c.kind, c.node, binary_as_text=binary_as_text) for v, c in named.items()}
        # DuckDB's file_row_number keeps the scan parallel, but a column of that name in the file hides it.
        hidden = "file_row_number" in (node.name.lower() for node in nodes)
        number = "row_number() OVER ()" if hidden else "t.file_row_number + 1"
        source = self._source
        if any(node.has_wide_decimal for node in nodes):
            copy, decimals = _wide_decimals_as_text(path, nodes, scratch)
            source += f" POSITIONAL JOIN read_parquet({sql.file(copy)}) AS wide"
            texts |= {v: f"wide.{at}" for v, column in named.items() for at in decimals if column.value == f"t.{at}"}
        self._rows = f"(SELECT {', '.join(f'{text} AS {v}' for v, text in texts.items())}, {number} AS n FROM {source})"

        self._fractions = [c for c, kind in zip(self._columns, kinds.values(), strict=True) if kind.id in _FRACTIONS]
        self._binary = {c.value: c.name for c in columns if c.node.is_bare_binary and c.kind.id == "blob"}
        self._decoded = {v: c.name for v, c in named.items() if binary_as_text and "BLOB" in str(c.kind)}
        strings = [v for v, kind in kinds.items() if kind.id == "varchar" or v in self._decoded]
        unbounded = [v for v, kind in kinds.items() if kind.id in {"varchar", "blob", *NESTED}]
        self._holds_nul = " OR ".join(f"contains({value}, chr(0))" for value in strings) or "false"
        self._too_wide = sql.longer_than(max_field_bytes, self._values) if max_field_bytes else "false"
        self._over_limit = sql.longer_than(MAX_RECORD, unbounded) if unbounded else "false"

    def binary_that_looks_like_text(self) -> list[str]:
        """The names of the bare binary columns whose first values are nearly all printable UTF-8."""
        found = []
        for value, name in self._binary.items():
            [(share,)] = self._connection.execute(
                f"SELECT avg(coalesce(regexp_full_match(try(decode(v)), '{_PRINTABLE}'), false)::INTEGER) "
                f"FROM (SELECT {value} AS v FROM {self._source} WHERE octet_length({value}) > 0 LIMIT {_SAMPLE_ROWS})"
            ).fetchall()
            if share and share >= 0.9:
                found.append(name)
        return found

    def with_numbers_marked(self, parsed: Parsed) -> Parsed:
        """The rows, with `audit__numbers`."""
        marks = sql.literal("".join(f",{letters(name)}" for name in self._fractions) + ",")
        return replace(parsed, select=f"SELECT *, {marks} AS {NUMBERS} FROM ({parsed.select})", marks_numbers=True)

    def in_place(self) -> Parsed:
        """A SELECT of every row. It fails on one that a warehouse could not store."""
        guard = sql.unless(f"{self._holds_nul} OR {self._too_wide} OR {self._over_limit}")
        return Parsed(self._columns, self._select(guard), header=self._header)

    def sorted_out(self) -> Parsed:
        """Scan the file, and set aside the rows that a warehouse could not store."""
        self._check_utf8()
        bad = f"coalesce({self._holds_nul} OR {self._too_wide}, false)"
        [(count, over_limit, *_)] = self._connection.execute(
            f"SELECT count(*) FILTER ({bad}), bool_or({self._over_limit}), max(strlen(COLUMNS('^c'))) FROM {self._rows}"
        ).fetchall()
        if over_limit:
            raise Unreadable(f"it has a field over the limit of {MAX_RECORD // MIB} MiB.")
        if not count:
            return self.in_place()
        text = f"to_json([{', '.join(self._values)}])::VARCHAR"
        reason = sql.literal(HOLDS_NUL)
        if self._max_bytes:
            text = f"left({text}, {self._max_bytes // 4})"  # a character takes up to four bytes
            reason = f"if({self._holds_nul}, {reason}, {sql.literal(too_wide(self._max_bytes))})"
        malformed = f"SELECT n AS {LINE}, {text} AS {TEXT}, {reason} AS {REASON} FROM {self._rows} WHERE {bad}"
        return Parsed(self._columns, self._select(f"NOT {bad}"), count, malformed, header=self._header)

    def _select(self, condition: str) -> str:
        return sql.select(self._values, self._columns, "n", f"{self._rows} WHERE {condition}")

    def _check_utf8(self) -> None:
        for value, name in self._decoded.items():
            try:
                self._connection.execute(f"SELECT max(strlen({value})) FROM {self._rows}").fetchall()
            except duckdb.ConversionException:
                raise Unreadable(
                    f"its column {name[:80]!r} holds binary that is not UTF-8 text. "
                    "Correct the value, or set `binary_as` to hex."
                ) from None


def _wide_decimals_as_text(path: Path, nodes: Sequence[Node], scratch: Path) -> tuple[Path, list[str]]:
    """A file of only the decimal columns that DuckDB would round, as text, and their positional names.

    The other columns are not copied, since pyarrow would change some, such as Spark's timestamps in the year 9999.
    """
    import pyarrow
    import pyarrow.parquet

    if any(node.children and node.has_wide_decimal for node in nodes):
        raise Unreadable(f"it has a nested decimal of more than {WIDEST_DECIMAL} digits. Deliver that as text.")
    copy, values = new_file(scratch), sql.positions(len(nodes))
    try:
        with pyarrow.parquet.ParquetFile(path) as source:
            wide = [at for at, field in enumerate(source.schema_arrow) if pyarrow.types.is_decimal256(field.type)]
            schema = pyarrow.schema((values[at], pyarrow.string()) for at in wide)
            with pyarrow.parquet.ParquetWriter(copy, schema) as writer:
                for batch in source.iter_batches():
                    writer.write_batch(batch.select(wide).rename_columns(schema.names).cast(schema))
    except pyarrow.ArrowException as error:
        raise Unreadable(f"it is not valid Parquet ({error}). Deliver it again.") from None
    return copy, schema.names
