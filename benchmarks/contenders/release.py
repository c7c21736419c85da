"""An earlier release of ours, from the folder that BENCHMARK_RELEASE names."""

import os
import sys
from importlib import import_module

sys.path.insert(0, os.environ["BENCHMARK_RELEASE"])


def __getattr__(name: str) -> object:
    return getattr(import_module("benchmarks.contenders.ours"), name)
