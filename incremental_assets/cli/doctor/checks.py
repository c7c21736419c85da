"""What a check is, and what it can find. A check is one function under `@check`, and one line in `plan`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

Status = Literal["PASS", "WARN", "FAIL"]

REPORT_IT = "Do not load data here until this passes. Please send us this output in a bug report."


@dataclass(frozen=True)
class Finding:
    """What a check saw, and unless it passed, what to do."""

    status: Status
    detail: str
    remedy: str = ""
    checked: bool = True

    @property
    def holds(self) -> bool:
        """Whether other checks can build on it."""
        return self.checked and self.status != "FAIL"


def passed(detail: str) -> Finding:
    """It was tried, and it works."""
    return Finding("PASS", detail)


def warned(detail: str, remedy: str) -> Finding:
    """Runs will work, but at a cost or a risk."""
    return Finding("WARN", detail, remedy)


def failed(detail: str, remedy: str) -> Finding:
    """Runs will fail, or give wrong data."""
    return Finding("FAIL", detail, remedy)


def unchecked(reason: str, remedy: str) -> Finding:
    """Nothing is known, which is never a PASS."""
    return Finding("WARN", f"Not checked: {reason}", remedy, checked=False)


@dataclass(frozen=True)
class Check:
    """`examine` returns None where the check does not apply. If it raises, `on_error` makes that a finding."""

    name: str
    examine: Callable[..., Finding | None]
    remedy: str
    on_error: Callable[[str, str], Finding]


@dataclass(frozen=True)
class Outcome:
    """A check's finding about a subject, such as the warehouse or a table."""

    subject: str
    check: str
    finding: Finding


def check(
    remedy: str, on_error: Callable[[str, str], Finding] = failed
) -> Callable[[Callable[..., Finding | None]], Check]:
    """Make a function a check of the same name. `remedy` is for an error that it raises.

    A check that only looks up a setting gives `on_error=unchecked`: a run would not have sent its query.
    """
    return lambda examine: Check(examine.__name__.replace("_", " "), examine, remedy, on_error)


def some(items: Iterable[str], separator: str = ", ") -> str:
    """The first few of a list that may be long."""
    listed = list(items)
    return separator.join([*listed[:3], *([f"and {len(listed) - 3} more"] if listed[3:] else [])])


def counted(number: int, noun: str) -> str:
    """Such as `1 file` and `2 files`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
