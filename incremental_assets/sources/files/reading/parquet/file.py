"""Reading one Parquet file: with DuckDB, and through pyarrow where it uses what DuckDB lacks."""

from dataclasses import replace
from pathlib import Path

import duckdb

from incremental_assets.core.temporary import new_file
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.limits import Unreadable
from incremental_assets.sources.files.reading.parquet.table import ParquetFile
from incremental_assets.sources.files.reading.parsed import EMPTY, Parsed


def read(
    path: Path,
    settings: Files,
    scratch: Path,
    database: duckdb.DuckDBPyConnection,
    *,
    max_field_bytes: int | None,
    mark_numbers: bool,
    verify: bool,
) -> Parsed:
    """The file's rows. Only with `verify` is it scanned."""

    def attempt(source: Path) -> Parsed:
        with database.cursor() as connection:
            as_text = settings.binary_as == "text"
            file = ParquetFile(source, scratch, connection, max_field_bytes, as_text, settings.flatten)
            parsed = replace(file.sorted_out() if verify else file.in_place(), offers=file.offers)
            parsed = file.with_numbers_marked(parsed) if mark_numbers else parsed
            like_text = [] if settings.binary_as else file.binary_that_looks_like_text()
        if not like_text:
            return parsed
        warning = (
            f"The binary in {', '.join(repr(column[:80]) for column in like_text)} looks like text, but was loaded as "
            "hex, in which 42 is 3432. Set `binary_as` to text, or to hex if that is right."
        )
        return replace(parsed, warnings=(warning,), suggestions={"binary_as": "text"})

    if not path.stat().st_size:
        return EMPTY
    try:
        try:
            return attempt(path)
        except duckdb.Error as error:
            if not (copy := _plain_copy(path, scratch, _cause(error, path))):
                raise
            path = copy
            return attempt(path)
    except RecursionError:
        raise Unreadable("its columns are nested too deeply. Deliver them as JSON text.") from None
    except duckdb.Error as error:
        cause = _cause(error, path)
        raise Unreadable(f"it cannot be read as Parquet ({cause}). Deliver it again, or set `format`.") from None


def _cause(error: duckdb.Error, path: Path) -> str:
    return str(error).splitlines()[0].replace(str(path.absolute()), "")[:200]


def _plain_copy(path: Path, scratch: Path, cause: str) -> Path | None:
    """The file in the usual encodings, or None if pyarrow cannot read it either."""
    import pyarrow
    import pyarrow.parquet

    copy = new_file(scratch)
    try:
        with pyarrow.parquet.ParquetFile(path, page_checksum_verification=True) as source:
            if any(column.physical_type == "INT96" for column in source.schema):  # pyarrow would change some
                raise Unreadable(
                    f"it is damaged, or uses a part of Parquet that cannot be read beside INT96 timestamps ({cause}). "
                    "Write it again, with plain encodings or other timestamps."
                )
            rows = 0
            with pyarrow.parquet.ParquetWriter(copy, source.schema_arrow) as writer:
                for batch in source.iter_batches():
                    writer.write_batch(batch)
                    rows += batch.num_rows
            return copy if rows == source.metadata.num_rows else None
    except (pyarrow.ArrowException, OSError, UnicodeError):
        return None
