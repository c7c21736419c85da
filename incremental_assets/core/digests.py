"""Short digests, by which a change is seen without storing what changed."""

import hashlib


def digest(text: str, length: int = 12) -> str:
    """Return the start of a text's SHA-256. Some are stored, so this never changes."""
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def mark(*parts: object) -> str:
    """Return a digest of any values, by their `repr`. It suits the sensor's cursor, which may be lost, not state."""
    return digest(ascii(parts))
