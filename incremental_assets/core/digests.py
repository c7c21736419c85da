"""Short digests, by which a change is seen without storing what changed."""

import hashlib


def digest(text: str, length: int = 12) -> str:
    """The start of a text's SHA-256. Some are stored, so this never changes."""
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def mark(*parts: object) -> str:
    """A digest of any values, by their `repr`. For the sensor's cursor, which may be lost, and not for state."""
    return digest(ascii(parts))
