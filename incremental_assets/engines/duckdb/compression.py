"""Choosing the text columns of a new Bronze table that zstd compresses.

DuckDB's own choice builds a dictionary of every column. Where few values repeat, that takes three times as long as
zstd, and saves only the four bytes that zstd spends on each value's length.
"""

from collections.abc import Sequence

from incremental_assets.engines.reader import Reader

_SAMPLE_ROWS = 50_000  # a smaller table is written quickly either way
_LONG_BYTES = 16  # from here on, zstd makes up for the lengths
_SHORT_COLUMNS = 4  # whose lengths make the file less than a quarter larger, given the hash that Silver has
_HAS_ZSTD = (
    "SELECT NOT regexp_matches(tags['storage_version'], '^v(0|1[.][01])[.]') FROM duckdb_databases() "
    "WHERE database_name = current_database()"
)


def for_zstd(db: Reader, texts: Sequence[str], columns: Sequence[str], select: str) -> list[str]:
    """Those of the `texts` among a SELECT's `columns` that gain by it."""
    d = db.dialect
    measures = "".join(f", [approx_count_distinct({d.quote(n)}), avg(strlen({d.quote(n)}))]" for n in texts)
    rows, *found = db.row(
        f"SELECT COUNT(*){measures} FROM (SELECT * FROM ({select}) s LIMIT {_SAMPLE_ROWS}) AS r({d.listed(columns)})"
    )
    if rows < _SAMPLE_ROWS or not db.row(_HAS_ZSTD)[0]:
        return []
    varied = {name: length for name, (distinct, length) in zip(texts, found, strict=True) if distinct > rows / 4}
    long = [name for name, length in varied.items() if length >= _LONG_BYTES]
    return long + [name for name in varied if name not in long][:_SHORT_COLUMNS]
