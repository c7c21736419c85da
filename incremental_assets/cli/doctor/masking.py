"""Keeping secrets out of the output. Drivers, servers and file stores all quote their settings in their errors."""

import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

_HIDDEN = "***"
_SECRET_NAME = re.compile(r"passw|passcode|token|secret|credential|(private|access|account|api)_key$", re.IGNORECASE)
_SECRET_BLOCKS = ("storage_options",)
_SHORTEST = 3  # of a text that is hidden only in case. A shorter one would garble every number.
_SECRET_PARTS = [  # of any text, whoever wrote it
    re.compile(r"://[^\s:/@]*:(\S+)@"),  # scheme://user:password@host
    re.compile(r"://([^\s:/@]{16,})@"),  # scheme://token@host
    re.compile(r"://[^\s?]*\?([^\s'\"]*=[^\s'\"]*[^\s'\".,)])"),  # a signed URL's query
    re.compile(r"^\w+/([^\s/]\S*)@"),  # Oracle's user/password@host
    re.compile(r"(?:password *= *|(?:pwd|token|secret|key|sig|signature)=)('[^']*'|[^\s&;]+)", re.IGNORECASE),
]


class Mask:
    """Hides the secrets of a pipeline file. It takes the file's content, since an invalid file holds secrets too."""

    def __init__(self, content: Any) -> None:
        found = [*_of_environment(), *_of_setting(content, is_secret=False)]
        # Where a text is found twice, the plain mask wins over a variable's name.
        self._masks = {text.lower(): mask for text, mask in sorted(found, key=lambda p: p[1] == _HIDDEN) if text}
        texts = sorted(self._masks, key=len, reverse=True)  # since one may hold another
        # A short text is hidden only as a whole word. Databases change the case of names.
        patterns = (re.escape(text) if len(text) >= 8 else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])" for text in texts)
        self._pattern = re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        """`text` with `***` for each secret, and `$NAME` for any other value that came from a variable."""
        text = self._pattern.sub(lambda found: self._masks.get(found[0].lower(), _HIDDEN), text)
        for pattern in _SECRET_PARTS:
            text = pattern.sub(lambda found: _HIDDEN.join(found[0].rsplit(found[1], 1)), text)
        return text


def _of_environment() -> Iterator[tuple[str, str]]:
    """What drivers read without being told, such as PGPASSWORD and AWS_SECRET_ACCESS_KEY."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST:
            yield value, _HIDDEN


def _of_setting(value: Any, is_secret: bool) -> Iterator[tuple[str, str]]:
    """Each text to hide in a part of the file, with what to show in its place."""
    if isinstance(value, dict) and isinstance(name := value.get("env"), str) and set(value) <= {"env", "default"}:
        given = os.environ.get(name, "")
        yield from _of_setting([given, value.get("default")], is_secret)
        if len(given) >= _SHORTEST:
            yield given, f"${name}"
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in ("columns", "column_types"):  # a column may be named password, or env
                # A table or a connection may have such a name too, so only a single value counts.
                single = not isinstance(item, dict) or "env" in item
                named = key in _SECRET_BLOCKS or (single and bool(_SECRET_NAME.search(str(key))))
                yield from _of_setting(item, is_secret or named)
    elif isinstance(value, list):
        for item in value:
            yield from _of_setting(item, is_secret)
    elif isinstance(value, str) or (type(value) is int and len(str(value)) >= _SHORTEST):
        for text in _spellings(str(value), is_secret):
            yield text, _HIDDEN


def _spellings(text: str, is_secret: bool) -> Iterator[str]:
    """The secrets in a setting, in each form in which an error may quote them."""
    if is_secret:
        yield from (text, repr(text)[1:-1], *(line.strip() for line in text.splitlines()))
    for part in (part.strip("'") for pattern in _SECRET_PARTS for part in pattern.findall(text)):
        yield from (part, unquote(part))
        # A driver that misreads an unescaped password quotes pieces of it.
        yield from (piece for piece in re.split(r"[@/?#:& ]", part) if len(piece) >= _SHORTEST)
