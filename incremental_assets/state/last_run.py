"""What the last load or merge had to say, so that a table's checks can be evaluated without another."""

from typing import Any, TypeVar

from incremental_assets.core.results import Result
from incremental_assets.state.model import Details

R = TypeVar("R", bound=Result)
_SAID = (
    "warnings",
    "refused_files",
    "rejected_rows",
    "rows_read",
    "reject_reasons",
    "too_many_rejects",
)
_MOST = 50  # warnings, and refused files


class LastRun(Details):
    last_run: dict[str, Any] = {}  # those fields of its result that are not empty

    @classmethod
    def of(cls, result: Result) -> "LastRun":
        """What is kept of a result."""
        said = {name: value for name in _SAID if (value := getattr(result, name, None))}
        return cls(
            last_run={name: value[:_MOST] if isinstance(value, tuple) else value for name, value in said.items()}
        )

    def result(self, kind: type[R]) -> R:
        """A result that says it again."""
        said: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in self.last_run.items()
        }
        return kind(
            status="NOT_RUN", **{name: value for name, value in said.items() if name in kind.__dataclass_fields__}
        )
