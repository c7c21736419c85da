"""What a check is, and what it can find. A check is one function under `@check`, and one line in `plan`.

A check's docstring states what is true if it passes.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

Status = Literal["PASS", "WARN", "FAIL"]

REPORT_IT = "Do not load data here until this passes. Please send us this output in a bug report."
_FEW = 3


@dataclass(frozen=True)
class Finding:
    """What a check saw, and unless it passed, what to do."""

    status: Status
    detail: str
    remedy: str = ""
    checked: bool = True

    @property
    def holds(self) -> bool:
        """Whether other checks can build on this finding."""
        return self.checked and self.status != "FAIL"


def passed(detail: str) -> Finding:
    """Return the finding for something that was tried, and works."""
    return Finding("PASS", detail)


def warned(detail: str, remedy: str) -> Finding:
    """Return the finding for something with which runs will work, but at a cost or a risk."""
    return Finding("WARN", detail, remedy)


def failed(detail: str, remedy: str) -> Finding:
    """Return the finding for something with which runs will fail, or give wrong data."""
    return Finding("FAIL", detail, remedy)


def unchecked(reason: str, remedy: str) -> Finding:
    """Return the finding for something of which nothing is known. That is never a PASS."""
    return Finding("WARN", f"Not checked: {reason}", remedy, checked=False)


@dataclass(frozen=True)
class Check:
    """A named function that examines one thing."""

    name: str
    examine: Callable[..., Finding | None]  # it returns None where the check does not apply
    remedy: str  # for an error that it raises
    on_error: Callable[[str, str], Finding]  # makes a finding of such an error and a remedy


@dataclass(frozen=True)
class Outcome:
    """A check's finding about a subject, such as the warehouse or a table."""

    subject: str
    check: str
    finding: Finding


def check(
    remedy: str, *, on_error: Callable[[str, str], Finding] = failed
) -> Callable[[Callable[..., Finding | None]], Check]:
    """Make a function a check of the same name. `remedy` is for an error that it raises.

    A check that only looks up a setting gives `on_error=unchecked`: a run would not have sent its query.
    """

    def decorate(examine: Callable[..., Finding | None]) -> Check:
        return Check(examine.__name__.replace("_", " "), examine, remedy=remedy, on_error=on_error)

    return decorate


def first_few(items: Iterable[str], separator: str = ", ") -> str:
    """Join the first few items of a list that may be long, and say how many more there are."""
    listed = list(items)
    shown = listed[:_FEW]
    if len(listed) > _FEW:
        shown.append(f"and {len(listed) - _FEW} more")
    return separator.join(shown)
