"""The keyed hash that stands for a protected or an erased value."""

import hashlib
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal

from incremental_assets.core.types import utc

_BLOCK_BYTES = 64  # of SHA-256
_LABEL_DIGITS = 32


class HashKey:
    """The HMAC-SHA256 under one secret."""

    def __init__(self, secret: str) -> None:
        key = secret.encode()
        if len(key) > _BLOCK_BYTES:
            key = hashlib.sha256(key).digest()
        block = key.ljust(_BLOCK_BYTES, b"\0")
        # As RFC 2104 suggests, both pads are hashed once. `hmac` does that for each value, and takes twice as long.
        self._inner = hashlib.sha256(bytes(byte ^ 0x36 for byte in block))
        self._outer = hashlib.sha256(bytes(byte ^ 0x5C for byte in block))

    def hash_each(self, contents: Iterable[bytes]) -> list[str]:
        """Return the hash of each content, in lower-case hex."""
        new_inner = self._inner.copy
        new_outer = self._outer.copy
        hashes = []
        for content in contents:
            inner = new_inner()
            inner.update(content)
            outer = new_outer()
            outer.update(inner.digest())
            hashes.append(outer.hexdigest())
        return hashes

    def hash(self, text: str) -> str:
        """Return the hash of a text's UTF-8."""
        return self.hash_each([text.encode(errors="surrogatepass")])[0]

    @property
    def check(self) -> str:
        """A text that is stored with the hashes, so that another key is noticed."""
        return self._label("check")

    @property
    def salt(self) -> str:
        """A secret for SQL, which must never see the key. It is not stored."""
        return self._label("salt")

    def _label(self, purpose: str) -> str:
        return self.hash_each([b"\xff" + purpose.encode()])[0][:_LABEL_DIGITS]  # no UTF-8 has that byte


def text_of(value: object) -> str:
    """Return the text that is hashed for a typed value, which is that of `Dialect.to_text`."""
    match value:
        case bool():
            return str(value).lower()
        case Decimal():
            return _without_trailing_zeros(f"{value:f}")
        case float():
            return repr(value).removesuffix(".0")
        case datetime():
            return _without_trailing_zeros(utc(value).replace(tzinfo=None).isoformat(" "))
        case date():
            return value.isoformat()
        case bytes():
            return value.hex()
    return str(value)


def _without_trailing_zeros(text: str) -> str:
    return text.rstrip("0").removesuffix(".") if "." in text else text
