"""Running a pipeline in a process that is killed just before its nth statement."""

import json
import subprocess
import sys
from contextlib import contextmanager

# It forks for each run, so that the imports are paid for once.
_KILLER = """
import itertools, json, os, signal, sys
import duckdb, psycopg, pyarrow.csv
import incremental_assets.sources.files.batching
import incremental_assets.engines.duckdb.warehouse, incremental_assets.engines.postgres.warehouse
from incremental_assets import ConfirmationNeeded, Pipeline, RunFailed
from incremental_assets.engines import Reader

original = Reader.run
for line in sys.stdin:
    path, statement = line.rsplit(maxsplit=1)
    if os.fork() == 0:
        numbers = itertools.count(1)
        def run(*arguments):
            if next(numbers) == int(statement):
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*arguments)
        Reader.run = run
        try:
            getattr(Pipeline.from_yaml(path), sys.argv[1])(*json.loads(sys.argv[2]))
        except RunFailed as failure:  # a stop is left to the caller's next run
            assert all(isinstance(error, ConfirmationNeeded) for error in failure.errors.values())
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@contextmanager
def killer(method="run", *arguments):
    """Yields a function of a pipeline's file and a statement's number, which says whether the run got that far."""
    command = [sys.executable, "-c", _KILLER, method, json.dumps(arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def killed_at(path, statement):
            print(path, statement, file=process.stdin, flush=True)
            code = int(process.stdout.readline())
            assert code in (0, -9)
            return code == -9

        yield killed_at
