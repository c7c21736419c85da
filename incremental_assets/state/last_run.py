"""What a table's last run reported, so that its checks can be evaluated without another run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from incremental_assets.core.results import Result
from incremental_assets.state.model import Details

R = TypeVar("R", bound=Result)

_KEPT_FIELDS = (
    "warnings", "refused_files", "rejected_rows", "rows_read", "reject_reasons", "too_many_rejects",
    "retained_log_bytes",
)  # fmt: skip
_LONGEST_LIST = 50  # of warnings, and of refused files


class LastRun(Details):
    """The last load or merge that committed."""

    last_run: dict[str, Any] = {}  # the kept fields of its result that are not empty

    @classmethod
    def of(cls, commits: Sequence[Result]) -> LastRun:
        """Return what is kept of a run, from the results of its commits."""
        values = {name: getattr(commits[-1], name, None) for name in _KEPT_FIELDS}
        values["rejected_rows"] = sum(result.rejected_rows for result in commits)
        values["warnings"] = tuple(dict.fromkeys(warning for result in commits for warning in result.warnings))
        kept = {name: value[:_LONGEST_LIST] if isinstance(value, tuple) else value for name, value in values.items()}
        return cls(last_run={name: value for name, value in kept.items() if value})

    def result(self, kind: type[R]) -> R:
        """Return a result that has the kept fields, and the status NOT_RUN."""
        fields: dict[str, Any] = {}
        for name, value in self.last_run.items():
            if name in kind.__dataclass_fields__:
                fields[name] = tuple(value) if isinstance(value, list) else value
        return kind(status="NOT_RUN", **fields)


class LastComparison(Details):
    """The last comparison of a Bronze table with its source."""

    differences: dict[str, int] = {}  # as in `BronzeResult`

    @property
    def shows_disagreement(self) -> bool:
        """Whether keys wait for a repair. Rejected rows are accounted for, and late ones are in the table."""
        return bool(self.differences.keys() - {"rejected", "late"})


class LastFailure(Details):
    """The last run that failed. It means nothing once the state has no `last_error`."""

    failed_rules: dict[str, int] = {}  # the rows that stopped the merge, by the rule that they fail
    left_behind: bool = False  # the fault was its own, and the tables that commit with it went on
    unreachable: bool = False  # a database did not answer
