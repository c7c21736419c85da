"""Date formats as regular expressions, so that every engine reads a date by the same rules.

The engines' own parsers disagree, guess, or fail the whole statement. These patterns keep to what all
four share: POSIX syntax without escapes, at most nine groups and 512 bytes. They apply to upper case.
"""

import re
from typing import NamedTuple

MONTHS = (
    "JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE",
    "JULY", "AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER",
)  # fmt: skip

_YEAR = "([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_LEAP_YEAR = "([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)"
_DAY = "((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
REAL_DATE = f"({_YEAR}-{_DAY}|{_LEAP_YEAR}-02-29)"
REAL_TIME = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]"

_MONTH_NAME = "(" + "|".join([*MONTHS, "SEPT", *(month[:3] for month in MONTHS)]) + ")"
_WEEKDAY = "[A-Z]{3,9}"
_FIELDS = {  # by strptime's letter: the part of a moment, and its pattern
    "Y": ("year", "([0-9]{4})"),
    "y": ("year", "([0-9]{2})"),
    "m": ("month", "([0-9]{1,2})"),
    "b": ("month", _MONTH_NAME),
    "B": ("month", _MONTH_NAME),
    "d": ("day", "([0-9]{1,2})"),
    "H": ("hour", "([0-9]{1,2})"),
    "I": ("hour", "([0-9]{1,2})"),
    "M": ("minute", "([0-9]{2})"),
    "S": ("second", "([0-9]{2})"),
    "f": ("fraction", "([0-9]+)"),
    "p": ("half", "(AM|PM)"),
    "z": ("zone", "(Z|UTC|[+-][0-9:]{2,5})"),
}


class Form(NamedTuple):
    """A way to write a date: what it matches, and its rewriting to `year|month|day|time`."""

    pattern: str
    replacement: str


_TIME = "([ T].*)?"
_DAY_NAME = "((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?"  # not any word: "before 1 Oct 2026" is no date
# The forms that can be read only one way. A comma may follow the day or a weekday.
UNAMBIGUOUS = (
    Form(f"([0-9]{{4}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}}){_TIME}", r"\1|\2|\3|\4"),
    Form("([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)", r"\1|\2|\3|\4"),
    Form("([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?", r"\1|\2|\3|\4:\5:\6\7"),
    Form(f"([0-9]{{4}})([0-9]{{2}})([0-9]{{2}}){_TIME}", r"\1|\2|\3|\4"),
    Form(f"{_DAY_NAME}([0-9]{{1,2}})[-/ .]+{_MONTH_NAME}[-/ .,]+([0-9]{{4}}),?{_TIME}", r"\5|\4|\3|\6"),
    Form(f"{_DAY_NAME}{_MONTH_NAME}[-/ .]+([0-9]{{1,2}})[-/ ,]+([0-9]{{4}}),?{_TIME}", r"\5|\3|\4|\6"),
)
AMBIGUOUS = "[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}([ T,].*)?"

# The formats in which a date is a number, each with its unit in microseconds.
BASE64_DECIMAL = "base64_decimal"  # this and the next are formats of numbers, not of dates
TRAILING_NUMBER = "trailing_number"
NUMBER_FORMATS = (BASE64_DECIMAL, TRAILING_NUMBER)
SERIALS = {"epoch_s": 10**6, "epoch_ms": 1000, "epoch_us": 1, "epoch_days": 86_400 * 10**6, "excel": 86_400 * 10**6}


def compile_format(text: str) -> Form:
    """Return the form of a strptime format. Raises ValueError if it is not one that we can read."""
    pattern = ""
    groups: dict[str, str] = {}  # the back-reference to each field
    tokens = re.findall(r"%-?.|.", text, flags=re.DOTALL)
    for position, token in enumerate(tokens):
        letter = token[-1]
        if token in ("%a", "%A"):
            pattern += _WEEKDAY
        elif not token.startswith("%") or token == "%%":
            pattern += _escape(letter.upper())
        elif letter in _FIELDS and _FIELDS[letter][0] not in groups:
            field, group = _FIELDS[letter]
            if _touches_a_number(tokens, position):  # or 1122026 could be 11 February or 1 December
                group = group.replace("{1,2}", "{2}")
            pattern += group
            groups[field] = f"\\{len(groups) + 1}"
        else:
            known = " ".join(f"%{directive}" for directive in [*_FIELDS, "a", "A"])
            raise ValueError(f"{text!r} has an unknown or repeated {token}; use each of {known} at most once")
    if not {"year", "month", "day"} <= set(groups):
        serials = ", ".join(SERIALS)
        raise ValueError(f"{text!r} needs a year, a month and a day, such as %d/%m/%Y, or one of {serials}")
    if ("%I" in tokens) != ("%p" in tokens):
        raise ValueError(f"{text!r} needs %I and %p together, or %H alone")
    parts = {"hour": "0", "minute": "00", "second": "00", "fraction": "0", "half": "", "zone": ""} | groups
    return Form(pattern, "{year}|{month}|{day}|{hour}:{minute}:{second}.{fraction} {half} {zone}".format(**parts))


def _touches_a_number(tokens: list[str], position: int) -> bool:
    """Return whether a token has a numeric field beside it, with no separator between them."""
    before = tokens[max(position - 1, 0) : position]
    after = tokens[position + 1 : position + 2]
    return any(token.startswith("%") and token[-1] in "YymdHIMS" for token in before + after)


def _escape(character: str) -> str:
    """Return the pattern that matches just one character."""
    if character in "\\^":
        return "\\" + character
    return f"[{character}]" if character in ".[]{}()*+?|$" else character
