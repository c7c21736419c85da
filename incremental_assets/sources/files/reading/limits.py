"""The limits on a file, well above real use, and the error for a file that cannot be read."""

from collections.abc import Mapping

MIB = 1024 * 1024

MAX_COLUMNS = 1000
MAX_RECORD = 16 * MIB  # characters in a row, and so in a field
MAX_DEPTH = 100  # of JSON and XML
MAX_PATH = 1000  # characters in the keys that lead to a nested object, which flattening repeats for each member
MAX_UNPACKED = 64 * 1024 * MIB
MAX_EXPANSION = 500  # times the compressed size, once past FREE_EXPANSION
FREE_EXPANSION = 128 * MIB
ITEM_BYTES = 64  # what a thing that Python handles singly counts for: an element of XML, or a malformed row


class Unreadable(Exception):
    """The reason why a file is refused, and the settings that would settle it. `FileReader` adds the file's name."""

    def __init__(self, reason: str, *, suggestions: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        self.suggestions = suggestions or {}


class Expansion:
    """Counts what a delivery expands to, through all its layers, and refuses it once that is far beyond its size.

    Every reader reports here as it goes. There are two totals under one limit, since the same text is in both: what
    is unpacked, and the rows that are made of it. A `packed_size` of None stands for no limit.
    """

    def __init__(self, packed_size: int | None) -> None:
        self.packed_size = packed_size
        self._unpacked = 0
        self._in_rows = 0

    def add_unpacked(self, size: int) -> None:
        """Count bytes that come out of a container, or are about to."""
        self._unpacked += size
        self._check(self._unpacked)

    def add_rows(self, size: int) -> None:
        """Count rows, by the bytes that they would take as delimited text."""
        self._in_rows += size
        self._check(self._in_rows)

    def _check(self, size: int) -> None:
        if self.packed_size is not None:
            check_unpacked(size, self.packed_size)


def check_columns(count: int) -> None:
    """Refuse a file that has too many columns."""
    if count > MAX_COLUMNS:
        raise Unreadable(f"it has more than {MAX_COLUMNS:,} columns, which is the limit.")


def check_unpacked(size: int, packed_size: int) -> None:
    """Refuse a file that decompresses to far more than its own size."""
    ceiling = max(MAX_UNPACKED, 4 * packed_size)  # a plain file may have any size
    limit = min(max(packed_size * MAX_EXPANSION, FREE_EXPANSION), ceiling)
    if size > limit:
        raise Unreadable(
            f"it decompresses to more than {limit // MIB:,} MiB, the limit for a file of its size. "
            "Deliver it in parts, or as uncompressed CSV."
        )


def record_too_long(line: int, remedy: str) -> Unreadable:
    """Return the error for a record that is longer than MAX_RECORD."""
    return Unreadable(f"the row at line {line} is over the limit of {MAX_RECORD // MIB} MiB. {remedy}")
