"""Parquet, read in place, with every value as text."""

from pathlib import Path

import duckdb

from incremental_assets.core.names import REASON
from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.limits import MAX_RECORD, MIB, Unreadable
from incremental_assets.sources.files.reading.parsed import LINE, TEXT, Parsed, name_columns
from incremental_assets.sources.files.reading.scratch import HOLDS_NUL, new_file, too_wide

_NESTED = {"struct", "list", "array", "map", "union", "variant"}
# Spark's INT96 timestamps. As one value, DuckDB would lose either their nanoseconds or the year 9999.
_INT96 = 'STRUCT(date DATE, "time" TIME_NS)'
_WIDEST_DECIMAL = 38


class ParquetFile:
    """A Parquet file whose schema has been read."""

    def __init__(
        self, path: Path, scratch: Path, connection: duckdb.DuckDBPyConnection, max_field_bytes: int | None
    ) -> None:
        self._connection = connection
        self._max_bytes = max_field_bytes
        header, wide_decimals = self._schema(path)
        self._header = tuple(header)
        self._columns = name_columns(self._header)
        if wide_decimals:
            path = _with_decimals_as_text(path, scratch)
            if self._schema(path)[1]:
                raise Unreadable(
                    f"it has a nested decimal of more than {_WIDEST_DECIMAL} digits. Deliver that as text."
                )

        source = f"read_parquet({sql.file(path)}, int96_as = 'struct')"
        types = connection.sql(f"FROM {source}").types
        self._values = sql.positions(len(header))
        texts = ", ".join(f"{_as_text(v, t.id, str(t))} AS {v}" for v, t in zip(self._values, types, strict=True))
        # DuckDB's file_row_number keeps the scan parallel, but a column of that name in the file hides it.
        hidden = "file_row_number" in map(str.lower, header)
        number = "row_number() OVER ()" if hidden else "file_row_number + 1"
        self._rows = f"(SELECT {texts}, {number} AS n FROM {source} AS t({', '.join(self._values)}))"

        strings = [value for value, kind in zip(self._values, types, strict=True) if kind.id == "varchar"]
        unbounded = [
            value for value, kind in zip(self._values, types, strict=True) if kind.id in {"varchar", "blob", *_NESTED}
        ]
        self._holds_nul = " OR ".join(f"contains({value}, chr(0))" for value in strings) or "false"
        self._too_wide = sql.longer_than(max_field_bytes, self._values) if max_field_bytes else "false"
        self._over_limit = sql.longer_than(MAX_RECORD, unbounded) if unbounded else "false"

    def in_place(self) -> Parsed:
        """A SELECT of every row. It fails on one that a warehouse could not store."""
        guard = sql.unless(f"{self._holds_nul} OR {self._too_wide} OR {self._over_limit}")
        return Parsed(self._columns, self._select(guard), header=self._header)

    def sorted_out(self) -> Parsed:
        """Scan the file, and set aside the rows that a warehouse could not store."""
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

    def _schema(self, path: Path) -> tuple[list[str], bool]:
        """The names as they were written, and whether DuckDB would read some decimal as a double."""
        _, *nodes = self._connection.execute(
            f"SELECT name, num_children, precision FROM parquet_schema({sql.path(path)})"
        ).fetchall()
        header, nested = [], 0
        for name, children, _ in nodes:
            if nested:
                nested -= 1
            else:
                header.append(name)
            nested += children or 0
        return header, any((precision or 0) > _WIDEST_DECIMAL for *_, precision in nodes)


def _as_text(value: str, kind: str, declaration: str) -> str:
    if declaration == _INT96:
        return f"{value}.date::VARCHAR || ' ' || {value}.time::VARCHAR"
    if kind in _NESTED:
        return f"to_json({value})::VARCHAR"
    return f"hex({value})" if kind == "blob" else f"{value}::VARCHAR"


def _with_decimals_as_text(path: Path, scratch: Path) -> Path:
    import pyarrow
    import pyarrow.parquet

    copy = new_file(scratch)
    try:
        with pyarrow.parquet.ParquetFile(path) as source:
            schema = pyarrow.schema(
                field.with_type(pyarrow.string()) if pyarrow.types.is_decimal256(field.type) else field
                for field in source.schema_arrow
            )
            with pyarrow.parquet.ParquetWriter(copy, schema) as writer:
                for batch in source.iter_batches():
                    writer.write_batch(batch.cast(schema))
    except pyarrow.ArrowException as error:
        raise Unreadable(f"it is not valid Parquet ({error}). Deliver it again.") from None
    return copy
