"""Proves which lines of a delimited file are rows as they stand."""

import numpy as np

from incremental_assets.sources.files.reading import arrays
from incremental_assets.sources.files.reading.arrays import Positions, Texts
from incremental_assets.sources.files.reading.csv.records import BLANKS


def sift(delimiter: str, width: int, lines: Texts) -> tuple[Positions, Texts]:
    """The lines that are a whole row of RFC 4180, with `width` fields, no NUL, and more than blanks."""
    field = rf'(?:(?:"[^"\r\n\x00]*")+|[^{delimiter}"\r\n\x00]*)'
    whole = arrays.matching(lines, rf"^{field}(?:[{delimiter}]{field}){{{width - 1}}}\r?\n$")
    places = np.flatnonzero(whole & arrays.matching(lines, rf"[^{BLANKS}{delimiter}\r\n]"))
    return places, arrays.without_line_ends(arrays.take(lines, places))
