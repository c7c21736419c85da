"""A run in a process of its own, as seen from outside."""

import multiprocessing
import os
from collections import defaultdict
from contextlib import suppress
from functools import partial

from tests.soak import worker
from tests.soak.verdict import Damage, expect

PATIENCE = 120  # seconds of silence, after which a run has hung

FORK = multiprocessing.get_context("forkserver")
FORK.set_forkserver_preload([worker.__name__])


class Runner:
    """A run, a purge or an erasure, and the steps that it has told of."""

    def __init__(self, project, job="run", parallel=1, file_limit=None):
        self.kind = project.kind
        self.job = job
        self.parallel = parallel
        self.steps = []
        self._by_thread = defaultdict(list)
        self.pipe, theirs = FORK.Pipe(duplex=False)
        pipeline = project.pipeline.model_copy(update={"parallel": parallel})
        call = partial(getattr(pipeline, job), *(project.erasing if job == "erase" else ()))
        arguments = (call, dict(os.environ), project.place.scratch, file_limit, theirs)
        self.process = FORK.Process(target=worker.work, args=arguments, daemon=True)
        self.process.start()
        theirs.close()

    def follow(self, until=lambda steps: False):
        """Listen until a condition holds, or the process ends."""
        with suppress(EOFError):
            while not until(self.steps):
                if not self.pipe.poll(PATIENCE):
                    self.process.kill()
                    raise Damage(f"a run hung, after {self.steps[-5:]}")
                step, thread = self.pipe.recv()
                self.steps.append(step)
                self._by_thread[thread].append(step)

    def end(self):
        """Wait for the process, and return its last step."""
        self.follow()
        self.process.join()
        self.pipe.close()
        return self.steps[-1] if self.steps else ""

    def succeed(self):
        expect(self.end(), "DONE", "a run's end")

    @property
    def threads(self):
        """How many have told of a step."""
        return len(self._by_thread)

    def at(self, step):
        """Whether that is the last step of some thread."""
        return any(steps[-1] == step for steps in self._by_thread.values())

    def since(self, start, *ends):
        """Whether in some thread a `start` step has come, and none of `ends` after it."""
        return any(
            next((step == start for step in reversed(steps) if step in (start, *ends)), False)
            for steps in self._by_thread.values()
        )
