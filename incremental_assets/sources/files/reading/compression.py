"""gzip and zstd, known by a file's name. A compressed file is read from an unpacked copy."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.reading.limits import MIB, Expansion, Unreadable


@contextmanager
def unpacked(path: Path, name: str, scratch: Path, *, expansion: Expansion) -> Iterator[Path]:
    """Give the file itself or, if its `name` says that it is compressed, a copy that lasts for the block."""
    if not paths.is_compressed(name):
        yield path
        return
    copy = new_file(scratch)
    try:
        with _open(path, name) as packed, copy.open("wb") as file:
            while chunk := _read(packed):
                expansion.add_unpacked(len(chunk))
                file.write(chunk)
        yield copy
    finally:
        copy.unlink()


def deflated_size(path: Path) -> int:
    """Return about how many bytes a file takes in a zip file."""
    compressor = zlib.compressobj(level=1)
    size = 0
    with path.open("rb") as file:
        while chunk := file.read(MIB):
            size += len(compressor.compress(chunk))
    return size + len(compressor.flush())


def _open(path: Path, name: str) -> BufferedIOBase:
    if name.lower().endswith((".gz", ".gzip")):
        return gzip.open(path)  # not pyarrow: it refuses a file that is padded with NULs, which gzip itself accepts
    import pyarrow

    stream: BufferedIOBase = pyarrow.input_stream(path.open("rb"), compression="zstd")
    return stream


def _read(packed: BufferedIOBase) -> bytes:
    try:
        return packed.read(MIB)
    except (OSError, EOFError, zlib.error):  # whose message may quote the file's first bytes
        raise Unreadable("it is cut short or damaged, or not compressed as its name says. Deliver it again.") from None
