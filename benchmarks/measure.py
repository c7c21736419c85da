"""Timing a contender, each time in a new process."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

K = TypeVar("K")
ROOT = Path(__file__).parent.parent
PEERS_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
_PEERS = ("dlt_merge", "dlt_scd2", "dlt_nested", "dlt_extract", "dbt", "dbt_snapshot", "delta", "plot")
_ENVIRONMENT = {
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "PYTHONPATH": str(ROOT),
    "PYTHONDONTWRITEBYTECODE": "",  # an installed package is compiled, so ours must be too
}


@dataclass(frozen=True)
class Sample:
    """One call, or the medians of several."""

    seconds: float  # of the call alone
    whole_seconds: float  # of its process
    peak_mb: float
    value: Any = None


def timed(command: Sequence[object], folder: Path = ROOT, **environment: str) -> float:
    """The seconds that a command takes."""
    began = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | _ENVIRONMENT | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - began


def call(contender: str, *calls: Sequence[object]) -> Sample:
    """Measure the last of `calls`, each a function's name and its arguments. The others warm the process up."""
    python = PEERS_PYTHON if contender in _PEERS else sys.executable
    with NamedTemporaryFile() as report:
        whole = timed([python, "-m", "benchmarks.worker", contender, json.dumps(calls, default=str), report.name])
        return Sample(whole_seconds=whole, **json.load(report))


def interleave(
    rounds: int, rivals: Mapping[K, Callable[[], Sample]], before_round: Callable[[], object] = lambda: None
) -> dict[K, Sample]:
    """Each rival's medians. They take turns, and another goes first in each round, so that noise is shared."""
    order = list(rivals)
    samples = {name: list[Sample]() for name in rivals}
    for _ in range(rounds):
        before_round()
        for name in order:
            samples[name].append(rivals[name]())
        order.append(order.pop(0))
    return {
        name: Sample(
            median(sample.seconds for sample in taken),
            median(sample.whole_seconds for sample in taken),
            median(sample.peak_mb for sample in taken),
            taken[-1].value,
        )
        for name, taken in samples.items()
    }
