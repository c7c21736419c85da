"""The text of a workbook's cell, from what it stores and from its number format, which alone tells a date."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_datetime, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601, to_excel

_SHOWN_DIGITS = 15  # Excel shows no more. Beyond them lies the error of binary arithmetic: 1.1 + 2.2 is not 3.3.
_MAX_FORMAT = 255  # characters, as in Excel
_SECONDS_PER_DAY = 86_400
# The formats that Chinese, Japanese and Korean versions have built in.
_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_FRACTION = re.compile(r"\.\d+")


class NumberText(str):
    """The text of a cell that holds a number."""


class Uncalculated(str):
    """The formula of a cell that has no result, as a program may write it."""


class _Style(NamedTuple):
    shows: str | None  # `date`, `time`, `datetime`, `duration`, or None for a number
    padded_to: int = 0  # a postal code is often a number that its style pads with zeros


class CellTexts:
    """Gives the text of one workbook's cells.

    Args:
        strings: The shared strings.
        format_ids: The id of each style's number format.
        custom_formats: The workbook's own number formats, by id.
        from_1904: Whether dates count from 1904, as on old Macs.
    """

    def __init__(
        self, strings: Sequence[str], format_ids: Sequence[int], custom_formats: Mapping[int, str], *, from_1904: bool
    ) -> None:
        self._strings = strings
        self._epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
        formats = {**BUILTIN_FORMATS, **_EAST_ASIAN_DATES, **custom_formats}
        self._formats = {str(style): formats.get(format_id, "") for style, format_id in enumerate(format_ids)}

    def text(self, stored: str, kind: str, style_id: str | None) -> str:
        """Return a cell's text. `kind` and `style_id` are its attributes `t` and `s`."""
        if kind == "s":
            return self._strings[int(stored)]
        if kind == "b":
            return "false" if stored.strip() in ("0", "false") else "true"
        if kind not in ("n", "d"):
            return unescaped(stored)
        style = _style(self._formats.get(style_id or "0", "")[:_MAX_FORMAT])
        if kind == "d":
            return self._iso_text(stored, style)
        if style.shows:
            return self._time_text(float(stored), style.shows)
        return _number_text(stored, style)

    def _iso_text(self, stored: str, style: _Style) -> str:
        """Return the text of a date or time in ISO 8601, as Strict workbooks have it, rounded as any other is."""
        whole = from_ISO8601(_FRACTION.sub("", stored))
        fraction = _FRACTION.search(stored)
        days = to_excel(whole, self._epoch)  # type: ignore[no-untyped-call]
        if fraction:
            days += float(fraction[0]) / _SECONDS_PER_DAY
        if isinstance(whole, timedelta):
            return self._time_text(days, "duration")
        return self._time_text(days, style.shows or "date")

    def _time_text(self, days: float, shows: str) -> str:
        try:
            value = from_excel(days, self._epoch, timedelta=shows == "duration")
        except (OverflowError, ValueError):
            return "#VALUE!"
        if isinstance(value, timedelta):
            hours, rest = divmod(abs(value), timedelta(hours=1))
            sign = "-" if value < timedelta(0) else ""
            return f"{sign}{hours:02}{str(rest).removeprefix('0')}"
        if isinstance(value, datetime) and value.time() == time() and shows == "date":
            return value.date().isoformat()
        return str(value)


def unescaped(text: str) -> str:
    """Return a text with the characters that the format spells out, as `_x000D_`, since XML cannot hold them all."""
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text)
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")  # which joins the pairs


@lru_cache(maxsize=1024)
def _style(number_format: str) -> _Style:
    if re.fullmatch("0+", number_format):
        return _Style(None, padded_to=len(number_format))
    shows = is_datetime(number_format.lower())
    if shows and is_timedelta_format(number_format):
        return _Style("duration")
    return _Style(shows)


def _number_text(stored: str, style: _Style) -> NumberText:
    """Return a whole number with every digit, and a fraction with those that Excel shows."""
    if stored.lstrip("-").isdigit():
        text = str(int(stored))
    else:
        number = float(stored)
        if not number.is_integer():
            number = float(f"{number:.{_SHOWN_DIGITS}g}")
        text = repr(number).removesuffix(".0")
    if text.isdigit():
        text = text.zfill(style.padded_to)
    return NumberText(text)
