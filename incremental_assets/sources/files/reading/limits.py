"""The limits on a file, well above real use, and the error for a file that cannot be read."""

MIB = 1024 * 1024

MAX_COLUMNS = 1000
MAX_RECORD = 16 * MIB  # characters in a row, and so in a field
MAX_DEPTH = 100  # of JSON
MAX_UNPACKED = 64 * 1024 * MIB
MAX_EXPANSION = 500  # times the compressed size, once past FREE_EXPANSION
FREE_EXPANSION = 128 * MIB


class Unreadable(Exception):
    """The reason why a file is refused. `FileReader` adds the file's name."""


def check_columns(count: int) -> None:
    """Refuse a file that has too many columns."""
    if count > MAX_COLUMNS:
        raise Unreadable(f"it has more than {MAX_COLUMNS:,} columns, which is the limit.")


def check_unpacked(size: int, packed_size: int) -> None:
    """Refuse a file that decompresses to far more than its own size."""
    limit = min(max(packed_size * MAX_EXPANSION, FREE_EXPANSION), MAX_UNPACKED)
    if size > limit:
        raise Unreadable(
            f"it decompresses to more than {limit // MIB:,} MiB, the limit for a file of its size. "
            "Deliver it uncompressed or in parts."
        )


def record_too_long(line: int, remedy: str) -> Unreadable:
    """Return the error for a record that is longer than MAX_RECORD."""
    return Unreadable(f"the row at line {line} is over the limit of {MAX_RECORD // MIB} MiB. {remedy}")
