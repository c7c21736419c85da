"""Makes a contender's calls in a process of its own, and reports on the last. Runs in either environment."""

import json
import os
import re
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks import release


def main(contender: str, calls: str, report: str) -> None:
    if contender.startswith(release.PREFIX):
        sys.path.insert(0, os.environ[release.VARIABLE])
    module = import_module(f"benchmarks.contenders.{contender.removeprefix(release.PREFIX)}")
    for function, *arguments in json.loads(calls):
        began = time.perf_counter()
        value = getattr(module, function)(*arguments)
        seconds = time.perf_counter() - began
    # Unlike getrusage's, this peak leaves out the parent's memory.
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    Path(report).write_text(json.dumps({"seconds": seconds, "peak_mb": int(peak) / 1024, "value": value}))


if __name__ == "__main__":
    main(*sys.argv[1:])
