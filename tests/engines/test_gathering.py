"""Batches on their way into DuckDB."""

import pyarrow as pa

from incremental_assets.engines.duckdb.loading import gathered


def test_batches_are_joined_up_to_a_number_of_rows_or_bytes():
    narrow = pa.record_batch({"v": ["a"] * 100_000})
    wide = pa.record_batch({"v": ["a" * (20 << 20)]})
    assert [len(table) for table in gathered([narrow] * 4 + [wide] * 3)] == [300_000, 100_002, 1]


def test_batches_of_different_types_are_not_joined():
    batches = [pa.record_batch({"v": [value]}) for value in (None, 1, 2)]
    assert [table["v"].to_pylist() for table in gathered(batches)] == [[None], [1, 2]]
