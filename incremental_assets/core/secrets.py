"""Finding the secrets in a URL or a connection string, and hiding them.

A password is often not escaped as it should be, so no URL parser would find it. Patterns do, also within a message.
Where they cannot tell, they take too much rather than too little.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

HIDDEN = "***"

# The options of a database's URL are known, and most are harmless. Any other query may be what grants access.
_DATABASES = "postgres|postgresql|mysql|mariadb"
# After these schemes, a lone word before the @ is the name of a user or of a container.
_NAMING_A_USER = f"{_DATABASES}|ftp|sftp|ssh|smb|hdfs|webhdfs|az|abfss?|wasbs?|oci"
_SCHEME = r"(?<!\w)\w+://"
_QUERY = r"""[^\s'"]*=[^\s'"]*[^\s'".,)]"""  # without the punctuation of a sentence that quotes it

# The one group of each pattern is the secret.
_SECRET_PARTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"://[^\n:]*:(\S.*)@",  # scheme://user:password@host
        rf"(?!(?:{_NAMING_A_USER})://){_SCHEME}([^\s:/@]+)@",  # scheme://token@host
        rf"\A(?!(?:{_DATABASES})://)\S+://[^?\n]*\?([^\s=]*=.*)\Z",  # the query of a lone URL, which may have spaces
        rf"(?!(?:{_DATABASES})://){_SCHEME}[^\s?]*\?({_QUERY})",  # the query of a URL within a message
        rf"""://[^\s?]*\?(?=[^\s'"]*(?:pass|secret|token|key|sig))({_QUERY})""",  # a query that names a credential
        r"^\w+/([^\s/]\S*)@",  # Oracle's user/password@host
        r"password *= *('[^']*'|[^\s&]+)",  # libpq's connection string
        r"(?:pwd|token|secret|sig|signature|(?<![\w/])\w*key)=('[^']*'|[^\s&;]+)",  # but not a folder such as day_key=1
    )
]


def secrets_in(text: str, *, shortest_piece: int = 3) -> Iterator[str]:
    """Yield the secrets in a URL or a connection string, in each form in which an error may quote them.

    A driver that misreads an unescaped password quotes pieces of it, so those are yielded too. By default the very
    short ones are not, since hiding them would garble every number in a report.
    """
    for pattern in _SECRET_PARTS:
        for found in pattern.findall(text):
            secret = found.strip("'")
            if not secret:
                continue
            yield secret
            yield unquote(secret)
            for piece in re.split(r"[@/?#:&; ]", secret):
                if len(piece) >= shortest_piece:
                    yield piece


def without_secrets(text: str) -> str:
    """Return a text with `***` in place of the secrets of any URL or connection string in it."""
    for pattern in _SECRET_PARTS:
        text = pattern.sub(_hide_group, text)
    return text


def _hide_group(found: re.Match[str]) -> str:
    before = found.string[found.start() : found.start(1)]
    after = found.string[found.end(1) : found.end()]
    return before + HIDDEN + after
