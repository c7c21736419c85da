"""The output. Every finding passes through the mask here, and is printed nowhere else."""

import json
import logging
import os
import platform
import sys
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from importlib import metadata
from typing import Self

from incremental_assets.cli.doctor.checks import Finding, Outcome
from incremental_assets.cli.doctor.masking import Mask

_PACKAGES = ("dagster", "duckdb", "pyarrow", "psycopg", "oracledb", "snowflake-connector-python", "PyMySQL")
_COLOURS = {"PASS": 32, "WARN": 33, "FAIL": 31}
_NAME_WIDTH = 18
_DETAIL_INDENT = " " * (len("  PASS  ") + _NAME_WIDTH)
_LONGEST_JOINED_LINE = 90  # of a detail and its remedy
_LONGEST_DETAIL = 1500  # characters. A server's error may quote a whole statement.


class Report(ABC):
    """The outcomes of one examination, which lasts for a `with` block."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._finished = False
        self.outcomes: list[Outcome] = []

    def __enter__(self) -> Self:
        logging.disable()  # the log of a run or a driver would go past the mask
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        logging.disable(logging.NOTSET)
        self._finished = error_type is None
        self._end()

    @property
    def status(self) -> str:
        """The status of the worst finding, or INTERRUPTED."""
        if not self._finished:
            return "INTERRUPTED"
        found = {outcome.finding.status for outcome in self.outcomes}
        if "FAIL" in found:
            return "FAIL"
        if "WARN" in found:
            return "WARN"
        return "PASS"

    def add(self, outcome: Outcome) -> None:
        """Take an outcome, without its secrets."""
        detail = self._mask(outcome.finding.detail)
        remedy = self._mask(outcome.finding.remedy)
        if len(detail) > _LONGEST_DETAIL:  # only now, since half a secret would not be recognised
            detail = f"{detail[:_LONGEST_DETAIL]}..."
        finding = replace(outcome.finding, detail=detail, remedy=remedy)
        self.outcomes.append(replace(outcome, finding=finding))

    @abstractmethod
    def _end(self) -> None:
        """Print what is left to say."""


class JsonReport(Report):
    """Prints one JSON object, at the end."""

    def _end(self) -> None:
        checks = [
            {"subject": outcome.subject, "check": outcome.check, **asdict(outcome.finding)} for outcome in self.outcomes
        ]
        print(json.dumps({"status": self.status, "versions": versions(), "checks": checks}, indent=2))


class TextReport(Report):
    """Prints each check as it ends, under its subject. Lines are not wrapped, so that a GRANT can be copied."""

    def __enter__(self) -> Self:
        named = [f"{name} {version}" for name, version in versions().items()]
        _print(", ".join(named[:3]), ", ".join(named[3:]))
        return super().__enter__()

    def add(self, outcome: Outcome) -> None:
        if not self.outcomes or self.outcomes[-1].subject != outcome.subject:
            _print("", outcome.subject)
        super().add(outcome)
        finding = self.outcomes[-1].finding
        first, *rest = _finding_lines(finding)
        _print(f"  {_coloured(finding.status)}  {outcome.check:{_NAME_WIDTH}}{first}")
        for line in rest:
            _print(_DETAIL_INDENT + line)

    def _end(self) -> None:
        counts = Counter(outcome.finding.status for outcome in self.outcomes)
        summary = ", ".join(f"{counts[status]} {status}" for status in ("PASS", "WARN", "FAIL"))
        _print("", summary if self._finished else f"Interrupted after {summary}")


def versions() -> dict[str, str]:
    """Return the versions that a bug report needs. A server's is in the finding of its login."""
    found = {
        "incremental-assets": metadata.version("incremental-assets"),
        "Python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # an extra
            found[package] = metadata.version(package)
    return found


def _finding_lines(finding: Finding) -> list[str]:
    """Return the lines of a finding's detail and its remedy. There is at least one."""
    lines = [line.strip() for line in finding.detail.splitlines() if line.strip()]
    if not lines:
        lines = [""]
    is_short = len(lines) == 1 and len(lines[0] + finding.remedy) <= _LONGEST_JOINED_LINE
    if is_short and not finding.checked:  # one failure may leave a dozen of these
        return [f"{lines[0]} {finding.remedy}"]
    if finding.remedy:
        lines.append(f"Remedy: {finding.remedy}")
    return lines


def _coloured(status: str) -> str:
    if not sys.stdout.isatty() or os.getenv("NO_COLOR"):
        return status
    return f"\033[{_COLOURS[status]}m{status}\033[0m"


def _print(*lines: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # a console may lack the letters of a file's name
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)
