"""What is done to a project's runs."""

import signal
import subprocess
import time
from contextlib import ExitStack, suppress

from tests.soak.disk import filled
from tests.soak.runner import Runner
from tests.soak.verdict import Damage, expect

PARALLEL = (1, 1, 3)  # a run's `parallel` is one of these
RIVALS_EVERY = 6  # kills


class Attacks:
    def __init__(self, arena, project):
        self.arena = arena
        self.project = project
        self.rng = arena.rng
        self.figures = arena.figures

    def plan(self, kills):
        """So many kills, a full disk and a crash of the server if there is one, in any order."""
        attacks = [self.kill if number % RIVALS_EVERY else self.kill_among_rivals for number in range(kills)]
        attacks += [self.fill_disk, self.restart] if self.arena.cluster else [self.fill_disk]
        self.rng.shuffle(attacks)
        return attacks

    def start(self, job="run", file_limit=None):
        return Runner(self.project, job, self.rng.choice(PARALLEL), file_limit)

    def finish(self):
        """Two runs that compete, and are left alone."""
        for run in [self.start(), self.start()]:
            run.succeed()

    def _pause(self, longest):
        time.sleep(longest * 10 ** self.rng.uniform(-3, 0))

    def _await_moment(self, run):
        """Any statement, and then up to 30 ms more. By the clock alone, short ones such as COMMIT would be spared.

        Most statements only fill work tables, so some kills wait on for the next transaction, or its end.
        """
        if (run.kind, run.job) not in self.arena.lengths:  # the first of its kind is measured
            run.follow()
        step = 1 + self.rng.random() * self.arena.lengths[run.kind, run.job]
        word = self.rng.choice([None, None, None, "BEGIN", "COMMIT"])
        run.follow(until=lambda steps: len(steps) >= step and word in (None, steps[-1]))
        self._pause(0.003 if word == "COMMIT" else 0.03)

    def _shoot(self, run):
        """Kill a run. True if it was at work, not done or perhaps waiting for its turn."""
        run.process.kill()
        last = run.end()
        if last.startswith("FAILED") or run.process.exitcode not in (0, -signal.SIGKILL):
            raise Damage(f"a run failed by itself, with exit code {run.process.exitcode}: {last}")
        if last in ("", "CONNECTING", "DONE") or run.since("WAITING", "UPDATE"):
            return False
        if run.since("MIGRATING", "MIGRATED"):
            what = "of a migration"
        else:
            what = {"purge": "of a purge", "erase": "of an erasure"}.get(run.job, f"of a load or merge of {run.kind}")
        self.figures["kills"] += 1
        self.figures[f"kills {what}"] += 1
        self.figures["kills inside a transaction"] += run.since("BEGIN", "COMMIT", "ROLLBACK")
        self.figures["kills at COMMIT"] += run.at("COMMIT")
        self.figures["kills with tables in parallel"] += run.threads > 1
        return True

    def kill(self, job="run"):
        self._await_moment(run := self.start(job))
        self._shoot(run)
        lengths = self.arena.lengths
        if "DONE" in run.steps or (run.kind, job) in lengths:
            lengths[run.kind, job] = max(lengths[run.kind, job], len(run.steps))

    def kill_among_rivals(self, job="run"):
        """The others must take the dead run's tables over, and finish."""
        victim, *rivals = self.start(job), self.start(), self.start(job)
        self._await_moment(victim)
        self.figures["kills among competing runs"] += self._shoot(victim)
        for run in rivals:
            run.succeed()

    def kill_migration(self, step):
        """Kill a run at that step of its migration. Returns whether there may be more to migrate."""
        run = self.start()
        run.follow(until=lambda steps: "MIGRATING" in steps[: len(steps) - step])
        self._pause(0.002)
        self._shoot(run)
        return run.since("MIGRATING", "MIGRATED")

    def restart(self, job="run"):
        """Stop the server as a crash would. The runs must finish by themselves once it is back."""
        runs = [self.start(job), self.start()]
        self._await_moment(runs[0])
        self.arena.cluster.stop()
        self.arena.cluster.start()
        for run in runs:
            run.succeed()
        self.figures["restarts under a run"] += any("RETRYING" in run.steps for run in runs)

    def fill_disk(self, job="run"):
        """A run may fail, but must not crash. Without a disk of our own, it may not write a file past a size."""
        room = self.rng.choice([0, 4, 16, 64, 256]) << 10
        mounted = self.arena.mounted
        cluster = self.arena.cluster
        with filled(self.arena.disk, room) if mounted else ExitStack():
            run = self.start(job, None if mounted else room)
            run.follow(until=lambda steps: "RETRYING" in steps)
        if cluster and "RETRYING" in run.steps:  # with no room for its log, the server went down
            with suppress(subprocess.CalledProcessError):
                cluster.stop()
            cluster.start()
        last = run.end()
        expect(run.process.exitcode, 0, "the exit code of a run on a full disk")
        stand_in = "" if mounted else " (stand-in: a file size limit on the run)"
        self.figures[f"runs stopped by a full disk{stand_in}"] += last != "DONE" or "RETRYING" in run.steps
