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

from incremental_assets.cli.doctor.checks import Outcome
from incremental_assets.cli.doctor.masking import Mask

_PACKAGES = ("dagster", "duckdb", "pyarrow", "psycopg", "oracledb", "snowflake-connector-python", "PyMySQL")
_COLOURS = {"PASS": 32, "WARN": 33, "FAIL": 31}
_NAME_WIDTH = 18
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

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        logging.disable(logging.NOTSET)
        self._finished = kind is None
        self._end()

    @property
    def status(self) -> str:
        """The worst finding's, or INTERRUPTED."""
        found = {outcome.finding.status for outcome in self.outcomes}
        return next((s for s in ("FAIL", "WARN") if s in found), "PASS") if self._finished else "INTERRUPTED"

    def add(self, outcome: Outcome) -> None:
        """Take an outcome, without its secrets."""
        detail, remedy = self._mask(outcome.finding.detail), self._mask(outcome.finding.remedy)
        if len(detail) > _LONGEST_DETAIL:  # only now, since half a secret would not be recognised
            detail = f"{detail[:_LONGEST_DETAIL]}..."
        self.outcomes.append(replace(outcome, finding=replace(outcome.finding, detail=detail, remedy=remedy)))

    @abstractmethod
    def _end(self) -> None:
        """Print what is left to say."""


class JsonReport(Report):
    """One object, at the end."""

    def _end(self) -> None:
        checks = [{"subject": o.subject, "check": o.check, **asdict(o.finding)} for o in self.outcomes]
        print(json.dumps({"status": self.status, "versions": versions(), "checks": checks}, indent=2))


class TextReport(Report):
    """A line for each check as it ends, under its subject. Lines are not wrapped, so that a GRANT can be copied."""

    def __enter__(self) -> Self:
        named = [f"{name} {version}" for name, version in versions().items()]
        _print(", ".join(named[:3]), ", ".join(named[3:]))
        return super().__enter__()

    def add(self, outcome: Outcome) -> None:
        if not self.outcomes or self.outcomes[-1].subject != outcome.subject:
            _print("", outcome.subject)
        super().add(outcome)
        finding = self.outcomes[-1].finding
        first, *rest = [line.strip() for line in finding.detail.splitlines() if line.strip()] or [""]
        if finding.checked or rest or len(first + finding.remedy) > 90:
            rest += [f"Remedy: {finding.remedy}"] if finding.remedy else []
        else:  # one failure may leave a dozen of these
            first += f" {finding.remedy}"
        indent = " " * len(f"  PASS  {'':{_NAME_WIDTH}}")
        _print(f"  {_coloured(finding.status)}  {outcome.check:{_NAME_WIDTH}}{first}", *(indent + s for s in rest))

    def _end(self) -> None:
        counts = Counter(outcome.finding.status for outcome in self.outcomes)
        summary = ", ".join(f"{counts[status]} {status}" for status in ("PASS", "WARN", "FAIL"))
        _print("", summary if self._finished else f"Interrupted after {summary}")


def versions() -> dict[str, str]:
    """Of what a bug report needs. A server's is in the finding of its login."""
    found = {
        "incremental-assets": metadata.version("incremental-assets"),
        "Python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # an extra
            found[package] = metadata.version(package)
    return found


def _coloured(status: str) -> str:
    return f"\033[{_COLOURS[status]}m{status}\033[0m" if sys.stdout.isatty() and not os.getenv("NO_COLOR") else status


def _print(*lines: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # a console may lack the letters of a file's name
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)
