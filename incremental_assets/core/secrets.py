"""Finding the secrets in a URL or a connection string, and hiding them."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

HIDDEN = "***"

# The group of each is the secret. A password is often not escaped as it should be, so no URL parser would find it.
_SECRET_PARTS = [
    re.compile(r"://[^\s:/@]*:([^\n]+)@"),  # scheme://user:password@host
    re.compile(r"://([^\s:/@]{16,})@"),  # scheme://token@host
    re.compile(  # a query that holds a credential, as a signed URL's does
        r"://[^\s?]*\?((?=[^\s'\"]*(?:pass|secret|token|key|sig))[^\s'\"]*=[^\s'\"]*[^\s'\".,)])", re.IGNORECASE
    ),
    re.compile(r"^\w+/([^\s/]\S*)@"),  # Oracle's user/password@host
    re.compile(r"(?:password *= *|(?:pwd|token|secret|key|sig|signature)=)('[^']*'|[^\s&;]+)", re.IGNORECASE),
]
_SHORTEST_PIECE = 3  # hiding a shorter one would garble every number


def secrets_in(text: str) -> Iterator[str]:
    """Yield the secrets in a URL or a connection string, in each form in which an error may quote them."""
    for pattern in _SECRET_PARTS:
        for found in pattern.findall(text):
            secret = found.strip("'")
            yield secret
            yield unquote(secret)
            # A driver that misreads an unescaped password quotes pieces of it.
            yield from (piece for piece in re.split(r"[@/?#:& ]", secret) if len(piece) >= _SHORTEST_PIECE)


def without_secrets(text: str) -> str:
    """Return a text with `***` in place of the secrets of any URL or connection string in it."""
    for pattern in _SECRET_PARTS:
        text = pattern.sub(lambda found: HIDDEN.join(found[0].rsplit(found[1], 1)), text)
    return text
