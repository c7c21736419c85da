"""Taking the values of rows out of what is logged or stored: statements, and the errors of drivers and libraries.

Nothing marks a value in such a text, so these functions go by its form. Where they cannot tell, they take too much
rather than too little. `secrets` does the same for passwords.
"""

import re

from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.secrets import HIDDEN, without_secrets

_SIZED_TYPE = r"\b(?:DECIMAL|NUMERIC|NUMBER|(?:VAR)?CHAR2?|TIMESTAMP\w*)\([\d, ]+\)"
_NUMBER = r"(?<![\w$#])\d[\w.]*"

# Comments and quoted names are matched too, since an apostrophe in one starts no literal.
_SQL_TOKEN = re.compile(
    rf"""(?P<kept>--[^\n]*|/\*.*?\*/|"[^"]*"|`[^`]*`|{_SIZED_TYPE})|'(?:[^']|'')*'?|\$\$.*?\$\$|{_NUMBER}""",
    re.DOTALL | re.IGNORECASE,
)
_NUMBER_IN_MESSAGE = re.compile(rf"(?P<kept>{_SIZED_TYPE})|{_NUMBER}", re.IGNORECASE)
# A value follows a quote, though not the apostrophe of a word, or a colon or a bracket.
_VALUE_START = re.compile(r"""(?P<name>"[^"\n]+")|(?<!\w)b?'|"|(?<=: )(?!['"])|[\[{]""")
_ENCODING = re.compile(r'(?:(?<= in encoding )|(?<= for encoding ))"[A-Z0-9_]+"')  # as PostgreSQL names one


def without_literals(sql: str) -> str:
    """Return a statement with `?` in place of each text and number."""
    return _SQL_TOKEN.sub(lambda token: token["kept"] or "?", sql)


def without_values(message: str, statement: str = "") -> str:
    """Return the first line of an error's message, with `***` in place of whatever may be a value.

    A name in double quotes stays if the `statement` that failed has it too.
    """
    line, more_lines, _ = message.strip().partition("\n")
    line = _hide_texts(line, statement, is_whole=not more_lines)
    return _NUMBER_IN_MESSAGE.sub(lambda number: number["kept"] or HIDDEN, line)


def _hide_texts(line: str, statement: str, *, is_whole: bool) -> str:
    """Hide the values in a line. Unless the line `is_whole` message, a value may go on in the next."""
    for start in _VALUE_START.finditer(line):
        if start["name"] and start["name"] in statement:
            continue
        if _ENCODING.match(line, start.start()):
            continue
        shown = line[: start.start()] + HIDDEN
        if is_whole and start[0].endswith(("'", '"')):
            # A value may hold quotes, so it ends at the last one.
            _, closing_quote, rest = line[start.start() + 1 :].rpartition(start[0][-1])
            if closing_quote:
                shown += _hide_texts(rest, statement, is_whole=True)
        return shown
    return line


def message_of(error: BaseException) -> str:
    """Return what may be logged and stored of any error. Only our own are written to hold no value."""
    name = type(error).__name__
    if isinstance(error, IncrementalError | KeyboardInterrupt):
        return str(error) or name
    text = without_secrets(str(error))
    if not isinstance(error, OSError):  # whose message names a path
        text = without_values(text)
    return f"{name}: {text}" if text else name
