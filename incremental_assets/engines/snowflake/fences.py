"""Snowflake has no subquery that is sure to be computed once. Copied into one another, a cast's steps take megabytes.

So the dialect marks each such subquery, and a long chain of them is cut into work tables.
"""

import re
from collections.abc import Callable

_OPEN, _CLOSE = "(/* fence */ ", " /* end of fence */)"
_MOST_NESTED = 3  # plainly spelled values take fewer, and so no further statement


def mark(select: str) -> str:
    """A subquery that `cut` can find."""
    return f"{_OPEN}{select}{_CLOSE}"


def cut(select: str, store: Callable[[str], object]) -> str:
    """A query without marks, in which few fences are nested. `store` keeps a SELECT's rows, and returns their table."""
    texts, heights = [""], [0]  # of the query, and of each fence that is open at this point
    for piece in re.split(f"({re.escape(_OPEN)}|{re.escape(_CLOSE)})", select):
        if piece == _OPEN:
            texts.append("")
            heights.append(0)
        elif piece == _CLOSE:
            inner, height = texts.pop(), heights.pop() + 1
            stored = height >= _MOST_NESTED and len(texts) > 1
            texts[-1] += str(store(inner)) if stored else f"({inner})"
            heights[-1] = max(heights[-1], 0 if stored else height)
        else:
            texts[-1] += piece
    return texts[0]
