"""Telling a footer, such as `1,204 rows selected.`, from malformed rows that may be rows of the table.

A footer is a file's last lines, each of which starts with words. One file cannot show that it is no row that was cut
short. So the manifest keeps a digest of its wording, and it counts as a footer once two files have ended that way.
"""

import re

from incremental_assets.core.digests import digest
from incremental_assets.sources.files.reading.parsed import LINE, TEXT, Parsed

_MOST_LINES = 5
_STARTS_WITH_WORDS = re.compile(r"[^,;|\t{]*[^\W\d_]{2}")
# What differs from one export to the next: a number, a word with a digit in it, a month or a weekday.
_VARYING = re.compile(
    r"\d+(,\d{3})+\b|\w*\d\w*|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)\w*"
)


def wording(parsed: Parsed) -> str | None:
    """Return a digest of a file's malformed rows without their counts and dates, or None if they are no footer."""
    if not 0 < parsed.malformed_rows <= _MOST_LINES:
        return None
    malformed = [row for batch in parsed.malformed_batches() for row in batch.to_pylist()]
    lines = [_VARYING.sub("#", (row[TEXT] or "").lower()) for row in malformed]
    is_at_end = all(row[LINE] > parsed.rows.count for row in malformed)
    if not is_at_end or not all(map(_STARTS_WITH_WORDS.match, lines)):
        return None
    return digest("\n".join(lines))
