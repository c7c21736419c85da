"""gzip and zstd, known by a file's first bytes whatever its name says."""

import gzip
import zlib
from io import BufferedIOBase
from pathlib import Path

from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files.reading.limits import MIB, Unreadable, check_unpacked

_GZIP = b"\x1f\x8b"
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # the second is a skippable frame, as pzstd writes
_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def unpack(path: Path, scratch: Path, *, workbook: bool = False) -> Path:
    """The file itself, or its decompressed copy."""
    with path.open("rb", buffering=0) as file:
        magic = file.read(4)
    if magic in _ARCHIVES and not workbook:
        raise Unreadable(
            "it is a workbook or a zip archive, whatever its name says. Save it as CSV, set `format: xlsx`, "
            "or name it .zip and choose it with `pattern`."
        )
    if not magic.startswith((_GZIP, *_ZSTD)):
        return path

    copy, size = new_file(scratch), path.stat().st_size
    try:
        # Not pyarrow for gzip: it refuses a file that is padded with NULs, which gzip itself accepts.
        with gzip.open(path) if magic.startswith(_GZIP) else _open_zstd(path) as packed, copy.open("wb") as file:
            while chunk := _read(packed):
                file.write(chunk)
                check_unpacked(file.tell(), size)
    except Unreadable:
        copy.unlink()
        raise
    return copy


def _open_zstd(path: Path) -> BufferedIOBase:
    import pyarrow

    stream: BufferedIOBase = pyarrow.input_stream(path.open("rb"), compression="zstd")
    return stream


def _read(packed: BufferedIOBase) -> bytes:
    try:
        return packed.read(MIB)
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable(f"it is cut short or damaged ({error}). Deliver it again.") from None
