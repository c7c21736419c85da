"""Numbers and spans of time, as a sentence has them."""

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def count(number: int, singular: str, plural: str = "") -> str:
    """Return a number with the words that agree with it, as in 1 row and 1,200 rows. The plural defaults to an s."""
    return f"1 {singular}" if number == 1 else f"{number:,} {plural or singular + 's'}"


def duration(seconds: float) -> str:
    """Return a span of time in the largest unit of which it has two or more, as in 90 s and 26 h."""
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"
