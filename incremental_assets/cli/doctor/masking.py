"""Keeping secrets out of the output. Drivers, servers and file stores all quote their settings in their errors.

A `Mask` gathers the secrets of a pipeline file and of the environment, and hides them wherever they appear. It then
hides those of any other URL or connection string in the text, as `core.secrets` finds them.
"""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from incremental_assets.core.secrets import HIDDEN, secrets_in, without_secrets

_SECRET_NAME = re.compile(r"passw|passcode|token|secret|credential|(private|access|account|api)_key$", re.IGNORECASE)
_SECRET_BLOCKS = ("storage_options",)
_COLUMN_BLOCKS = ("columns", "column_types")  # a column may be named password, or env
_SHORTEST = 3  # of a text that is hidden only in case. A shorter one would garble every number.
_SHORTEST_INSIDE_A_WORD = 8

# The output is meant to be published, so it also hides the parts of a URL that `core.secrets` takes for harmless.
_HIDDEN_IN_CASE = [
    re.compile(r"""(://[^\s?]*\?)([^\s'"]*=[^\s'"]*[^\s'".,)])"""),  # a database's options
    re.compile(r"(://)([^\s:/@]{16,})(?=@)"),  # a user's name that is as long as a token
    re.compile(r"(key=)([^\s&;]+)", re.IGNORECASE),  # a folder such as api_key=...
]


class _Private(NamedTuple):
    text: str
    shown_as: str = HIDDEN


class Mask:
    """Hides the secrets of a pipeline file. It takes the file's content, since an invalid file holds secrets too."""

    def __init__(self, content: Any) -> None:
        self._shown_as: dict[str, str] = {}  # by the text in lower case, since databases change the case of names
        for private in (*_in_environment(), *_in_setting(content, is_secret=False)):
            text = private.text.lower()
            if text and self._shown_as.get(text) != HIDDEN:  # the plain mask wins over a variable's name
                self._shown_as[text] = private.shown_as
        longest_first = sorted(self._shown_as, key=len, reverse=True)  # since one may hold another
        self._pattern = re.compile("|".join(_pattern_of(text) for text in longest_first), re.IGNORECASE)

    def __call__(self, text: str) -> str:
        """Return `text` with `***` for each secret, and `$NAME` for any other value that came from a variable."""
        if self._shown_as:
            text = self._pattern.sub(lambda found: self._shown_as.get(found[0].lower(), HIDDEN), text)
        text = without_secrets(text)
        for pattern in _HIDDEN_IN_CASE:
            text = pattern.sub(rf"\1{HIDDEN}", text)
        return text


def _pattern_of(text: str) -> str:
    if len(text) >= _SHORTEST_INSIDE_A_WORD:
        return re.escape(text)
    return rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"  # only as a whole word


def _in_environment() -> Iterator[_Private]:
    """Yield the secrets that drivers read without being told, such as PGPASSWORD and AWS_SECRET_ACCESS_KEY."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST:
            yield _Private(value)


def _in_setting(value: Any, *, is_secret: bool) -> Iterator[_Private]:
    """Yield each text to hide in a part of the file. `is_secret` says that all of that part is."""
    if _is_variable(value):
        given = os.environ.get(value["env"], "")
        yield from _in_setting([given, value.get("default")], is_secret=is_secret)
        if len(given) >= _SHORTEST:
            yield _Private(given, shown_as=f"${value['env']}")
    elif isinstance(value, dict):
        for name, item in value.items():
            if name not in _COLUMN_BLOCKS:
                yield from _in_setting(item, is_secret=is_secret or _is_named_as_secret(name, item))
    elif isinstance(value, list):
        for item in value:
            yield from _in_setting(item, is_secret=is_secret)
    elif isinstance(value, str) or (type(value) is int and len(str(value)) >= _SHORTEST):
        for spelling in _spellings(str(value), is_secret=is_secret):
            yield _Private(spelling)


def _is_variable(value: Any) -> bool:
    """Return whether a value is written as `{env: NAME}`."""
    return isinstance(value, dict) and isinstance(value.get("env"), str) and set(value) <= {"env", "default"}


def _is_named_as_secret(name: object, value: Any) -> bool:
    if name in _SECRET_BLOCKS:
        return True
    # A table or a connection may have such a name too, so only a single value counts.
    is_single_value = not isinstance(value, dict) or "env" in value
    return is_single_value and bool(_SECRET_NAME.search(str(name)))


def _spellings(text: str, *, is_secret: bool) -> Iterator[str]:
    """Yield the secrets in a setting, in each form in which an error may quote them."""
    if is_secret:
        yield text
        yield repr(text)[1:-1]
        for line in text.splitlines():
            yield line.strip()
    yield from secrets_in(text)
    for pattern in _HIDDEN_IN_CASE:
        for _, part in pattern.findall(text):
            yield from secrets_in(f"password='{part}'")  # for the spellings that a password has
