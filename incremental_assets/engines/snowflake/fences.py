"""Cutting a long chain of subqueries into work tables.

Snowflake has no subquery that is sure to be computed once. Copied into one another, a cast's steps take megabytes.
So the dialect marks each such subquery, which is a fence, and the warehouse cuts the query at those marks.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

_OPEN = "(/* fence */ "
_CLOSE = " /* end of fence */)"
_MOST_NESTED = 3  # plainly spelled values take fewer, and so no further statement


def mark(select: str) -> str:
    """Return a subquery that `cut` can find."""
    return f"{_OPEN}{select}{_CLOSE}"


@dataclass
class _Query:
    """The whole query, or a fence within it, as far as it has been read."""

    text: str = ""
    height: int = 0  # of the longest chain of fences that is left inside it


def cut(select: str, store: Callable[[str], object]) -> str:
    """Return a query without marks, in which few fences are nested.

    `store` keeps a SELECT's rows, and returns their table.
    """
    stack = [_Query()]  # the query, and each fence that is open at this point
    for piece in re.split(f"({re.escape(_OPEN)}|{re.escape(_CLOSE)})", select):
        if piece == _OPEN:
            stack.append(_Query())
        elif piece == _CLOSE:
            inner = stack.pop()
            outer = stack[-1]
            height = inner.height + 1
            if height >= _MOST_NESTED and len(stack) > 1:
                outer.text += str(store(inner.text))
            else:
                outer.text += f"({inner.text})"
                outer.height = max(outer.height, height)
        else:
            stack[-1].text += piece
    return stack[0].text
