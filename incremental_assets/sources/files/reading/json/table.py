"""JSON records as rows, with a column for every key."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TextIO

from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.json import nesting
from incremental_assets.sources.files.reading.json.keys import Keys
from incremental_assets.sources.files.reading.json.records import in_document, in_lines
from incremental_assets.sources.files.reading.json.values import Object, as_text
from incremental_assets.sources.files.reading.limits import MAX_DEPTH, Unreadable
from incremental_assets.sources.files.reading.lines import Lines, open_text, worth_sifting
from incremental_assets.sources.files.reading.parsed import Offer, Parsed
from incremental_assets.sources.files.reading.scratch import Rewrite

_LOOKED_INTO = 20  # records, for what other settings would give


def rewritten(path: Path, rewrite: Rewrite, settings: Files, *, by_line: bool, whole: bool) -> Parsed:
    """Sort a file's records into rows and malformed rows. It is not `whole` if it is an excerpt of a longer one."""
    keys, offers, first_error = Keys(), tuple[Offer, ...](), None
    try:
        with open_text(path) as file:
            records = (
                in_lines(_lines(path, file, keys, rewrite, settings), settings.records)
                if by_line
                else in_document(file, settings.records)
            )
            for line, text, value, error in records:
                if value is None and not error:
                    continue  # an empty row, as Kafka's tombstones are
                if not isinstance(value, Object):
                    first_error = first_error or error
                    rewrite.reject(line, text, error or "is not a JSON object")
                    continue
                pairs = list(nesting.flattened(value)) if settings.flatten else value
                if len(members := dict(pairs)) < len(pairs):
                    rewrite.reject(line, text, "has the same key twice")
                    continue
                if not offers and rewrite.rows < _LOOKED_INTO:
                    offers = nesting.offers(value, settings.records, settings.flatten)
                keys.see(members)
                rewrite.add(line, text, [as_text(members.get(key)) for key in keys.folded])
    except RecursionError:
        raise Unreadable(f"its JSON is nested more than {MAX_DEPTH} deep, which is the limit.") from None
    header, groups = keys.columns(settings.flatten)
    if whole and not header and rewrite.mostly_malformed:
        if settings.records:
            cause = f"it {first_error}" if first_error else f"{settings.records} holds no JSON object"
            raise Unreadable(f"{cause}. Set `records` to where the records are, or leave the file out with `exclude`.")
        raise Unreadable("none of its records is a JSON object. Deliver one object per row, or set `format`.")
    warnings = ("Its objects have no keys, so it gives no rows.",) if rewrite.rows and not header else ()
    return replace(rewrite.parsed(tuple(header), warnings, groups, len(keys.folded)), offers=offers)


def _lines(path: Path, file: TextIO, keys: Keys, rewrite: Rewrite, settings: Files) -> Lines:
    """The lines that Python must read."""
    if not worth_sifting(path):
        return Lines(file)
    from incremental_assets.sources.files.reading.json.sieve import sift
    from incremental_assets.sources.files.reading.stretches import SiftedLines

    sieve = partial(sift, keys, settings, rewrite.marks_numbers)
    return SiftedLines(file, sieve, rewrite, after_rows=_LOOKED_INTO)
