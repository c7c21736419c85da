"""The soak: kill runs, race them, restart their server and fill their disk, and see that no row suffers.

Each round loads the same deliveries into two new warehouses, one undisturbed and one under fire, and
compares them. The seed fixes the deliveries and the plan of attack; the scheduler adds its own chance.
"""

import argparse
import logging
import multiprocessing
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from incremental_assets import Pipeline, RunFailed
from incremental_assets.state.session import Session
from tests.servers import postgres
from tests.site import OUTCOMES

KILLS_PER_ROUND = 15
PATIENCE = 120  # seconds of silence, after which a run has hung
TABLES = {
    "orders": {
        "order_by": ["updated_at"],
        "deleted_when": {"column": "op", "values": ["D"]},
        "columns": {"id": "bigint", "amount": "decimal(12,2)", "note": "text", "updated_at": "timestamp"},
    },
    "prices": {"columns": {"id": "bigint", "amount": "decimal(12,2)"}},  # delivered as snapshots
}
# What says when, and by which run, a row was written.
INCIDENTAL = {
    "audit__update_timestamp", "audit__batch_id", "audit__created_at", "audit__changed_at", "audit__rejected_at",
    "audit__reject_id", "loaded_at", "batch_id", "file_stamp",
}  # fmt: skip

# Runs are forked from a process that has imported everything, so no kill is wasted on an import.
FORK = multiprocessing.get_context("forkserver")
FORK.set_forkserver_preload(
    ["tests.site", "pandas", "pyarrow.csv", "pyarrow.dataset"]
    + [f"incremental_assets.{name}" for name in ("bronze.files", "engines.postgres", "silver.merge")]
)


class Damage(AssertionError):
    """The product broke a promise."""


def expect(found, wanted, what):
    if found != wanted:
        if isinstance(found, Counter):
            extra, lost = found - wanted, wanted - found
            raise Damage(f"{what}: {extra.total()} rows too many, {lost.total()} lost, as {next(iter(extra + lost))}")
        raise Damage(f"{what}: {found}, and not {wanted}")


# The deliveries


def deliveries(rng, days, rows):
    """For each day, the files' text by path."""
    sent, prices = [], dict.fromkeys(range(rows // 4), "1.00")

    def amount():
        return f"{rng.randrange(500) / 4:.2f}"

    def order(now):
        key, moment = rng.randrange(rows * 2), now + timedelta(seconds=rng.randrange(86400))
        forms = {
            f'{key},{amount()},"茶, {rng.randrange(3)}",{moment},U': 60,  # new, or an update
            rng.choice(sent or [f"{key},0,,{moment},U"]): 15,  # sent again
            f"{key},{amount()},late,{moment - timedelta(days=3)},U": 10,
            f"{key},,,{moment},D": 9,
            f"{key},n/a,bad,{moment},U": 3,
            f",{amount()},keyless,{moment},U": 1,
            f"{key},{amount()},one,too many,{moment},U": 2,
        }
        return rng.choices(list(forms), list(forms.values()))[0]

    for day in range(days):
        now = datetime(2026, 3, 1) + timedelta(days=day)
        orders = [order(now) for _ in range(rows)]
        sent += orders
        prices |= {key: amount() for key in rng.sample(sorted(prices), len(prices) // 5)}
        listed = [f"{key},{price}" for key, price in prices.items() if rng.random() < 0.9]
        yield {
            f"orders/{now:%Y%m%d}.csv": "\n".join(["id,amount,note,updated_at,op", *orders]),
            f"prices/{now:%Y%m%d}.csv": "\n".join(["id,amount", *listed]),
        }


class Project:
    """A pipeline, with its landing folders under `folder`."""

    def __init__(self, warehouse, folder):
        self.folder = folder
        files = {name: {"path": folder / name, "snapshot": name == "prices"} for name in TABLES}
        self.pipeline = Pipeline(
            warehouse=warehouse,
            bronze={name: {"files": files[name] | {"captured_at": "%Y%m%d.csv"}} for name in TABLES},
            silver={name: {"source": name, "key": "id", "changes": True, **TABLES[name]} for name in TABLES},
        )

    def deliver(self, files):
        for path, text in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text, encoding="utf-8")

    def tables(self):
        """The rows of every table, as dictionaries."""
        labels = [f"{layer}.{name}" for layer in ("bronze", "silver") for name in TABLES]
        labels += [f"{label}__rejects" for label in labels] + [f"silver.{name}__changes" for name in TABLES]
        labels += ["silver.orders__deleted", "incremental.loaded_files", "incremental.runs", "incremental.job_state"]
        with Session(self.pipeline) as session:
            columns = {label: session.db.describe(label) for label in labels}
            return {
                label: [dict(zip(names, row, strict=True)) for row in session.db.rows(f"SELECT * FROM {label}")]
                for label, names in columns.items()
            }


# The verdict


def bag(rows, without=()):
    return Counter(tuple(row[name] for name in sorted(row) if name not in without) for row in rows)


def check(tables, undisturbed):
    """Raise Damage unless the tables are as after an undisturbed run, and their books agree with them."""
    for label, rows in tables.items():
        # The feed and the runs tell how the deliveries were batched, which a kill does change.
        if not label.endswith(("__changes", ".runs", ".job_state")):
            # So does the time on a row that a snapshot only repeated.
            without = INCIDENTAL | ({"audit__ingest_timestamp"} if label == "silver.prices" else set())
            expect(bag(rows, without), bag(undisturbed[label], without), label)
    for state in tables["incremental.job_state"]:
        label = state["table_name"]
        expect((state["status"], state["owner"], state["row_count"]), ("IDLE", None, len(tables[label])), label)
    for name in TABLES:
        check_counts(tables, name)
        check_feed(tables[f"silver.{name}__changes"], tables[f"silver.{name}"], f"the feed of {name}")


def check_counts(tables, name):
    def total(label, count):
        return sum(run[count] or 0 for run in tables["incremental.runs"] if run["table_name"] == label)

    bronze, silver = f"bronze.{name}", f"silver.{name}"
    feed = Counter(change["audit__operation"] for change in tables[f"{silver}__changes"])
    wanted = [
        (bronze, "loaded_files", len({row["audit__source_file"] for row in tables[bronze]})),
        (bronze, "loaded_rows", len(tables[bronze])),
        (bronze, "rejected_rows", len(tables[f"{bronze}__rejects"])),
        (silver, "rejected_rows", len(tables[f"{silver}__rejects"])),
        (silver, "rows_read", sum(total(silver, f"{outcome}_rows") for outcome in OUTCOMES)),
        (silver, "rows_read", len(tables[bronze]) + feed["delete"] * (name == "prices")),  # inferred deletes count
        (silver, "inserted_rows", feed["insert"]),
        (silver, "updated_rows", feed["update"]),
        (silver, "deleted_rows", feed["delete"]),
    ]
    for label, count, rows in wanted:
        expect(total(label, count), rows, f"the sum of {count} for {label}")


def check_feed(feed, silver, what):
    def content(row):
        return {name: row.get(name) for name in ("id", "amount", "note", "audit__row_hash")}

    replayed = {}
    for change in sorted(feed, key=lambda change: change["audit__changed_at"]):
        key, operation = change["id"], change["audit__operation"]
        expect(replayed.pop(key, None) is None, operation == "insert", f"{what}: key {key} is new at its {operation}")
        if operation != "delete":
            replayed[key] = change
    expect(bag(map(content, replayed.values())), bag(map(content, silver)), what)
    expect(len({change["idempotency_key"] for change in feed}), len(feed), f"{what}: distinct idempotency keys")


# A run in a process of its own


def work(pipeline, scratch, file_limit, pipe):
    """Run the pipeline, and tell of each step: a statement's first word, or a state such as WAITING."""

    class Telling(logging.Handler):
        def emit(self, record):
            if record.levelno == logging.DEBUG:
                pipe.send(record.getMessage().split()[0])
            elif "waiting for" in record.msg or "trying again" in record.msg:
                pipe.send("WAITING" if "waiting for" in record.msg else "RETRYING")

    log = logging.getLogger("incremental_assets")
    log.setLevel(logging.DEBUG)
    log.addHandler(Telling())
    tempfile.tempdir = scratch
    if file_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    try:
        pipe.send("CONNECTING")
        pipeline.run()
    except RunFailed as error:
        pipe.send(f"FAILED {error}")
    else:
        pipe.send("DONE")


class Runner:
    """A run, and the steps that it has told of."""

    def __init__(self, pipeline, scratch, file_limit=None):
        self.pipe, theirs = FORK.Pipe(duplex=False)
        self.process = FORK.Process(target=work, args=(pipeline, scratch, file_limit, theirs), daemon=True)
        self.process.start()
        theirs.close()
        self.steps = []

    def follow(self, until=lambda steps: False):
        """Listen until a condition holds, or the process ends."""
        with suppress(EOFError):
            while not until(self.steps):
                if not self.pipe.poll(PATIENCE):
                    self.process.kill()
                    raise Damage(f"a run hung, after {self.steps[-5:]}")
                self.steps.append(self.pipe.recv())

    def end(self):
        """Wait for the process, and return its last step."""
        self.follow()
        self.process.join()
        self.pipe.close()
        return self.steps[-1] if self.steps else ""

    def succeed(self):
        expect(self.end(), "DONE", "a run's end")

    def since(self, start, *ends):
        """Whether a `start` step has come, and none of `ends` after it."""
        return next((step == start for step in reversed(self.steps) if step in (start, *ends)), False)


# The disk


@contextmanager
def small_disk(folder, mount):
    """Put a tmpfs on `folder` if that is wanted and allowed. Yields whether it is there."""
    command = ["mount", "-t", "tmpfs", "-o", "size=320m", "soak", folder]
    mounted = mount and subprocess.run(command, capture_output=True, check=False).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk, room):
    """Leave only `room` bytes free."""
    with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
        with suppress(OSError):
            while True:
                ballast.write(bytes(1 << 20))
        ballast.truncate(ballast.tell() - room)
        yield


# The attacks


class Soak:
    """One engine under fire. The warehouse and the runs' scratch files are on `disk`."""

    def __init__(self, rng, disk, mounted, cluster):
        self.rng, self.disk, self.mounted, self.cluster = rng, disk, mounted, cluster
        self.figures = Counter()
        self.steps = 0  # of a whole run

    @contextmanager
    def project(self):
        with tempfile.TemporaryDirectory() as landing, tempfile.TemporaryDirectory(dir=self.disk) as self.scratch:
            if self.cluster:
                with self.cluster.database() as warehouse:
                    yield Project(warehouse, Path(landing))
            else:
                yield Project({"type": "duckdb", "path": f"{self.scratch}/warehouse.duckdb"}, Path(landing))

    def round(self, rows, kills):
        """Attack once after each day's delivery, so that every run has rows to write."""
        attacks = [self.kill if number % 3 else self.kill_among_rivals for number in range(kills)]
        attacks += [self.fill_disk, self.restart] if self.cluster else [self.fill_disk]
        days = list(deliveries(self.rng, len(attacks), rows))
        with self.project() as project:
            for files in days:
                project.deliver(files)
            (run := self.start(project)).succeed()
            self.steps, undisturbed = len(run.steps), project.tables()

        self.rng.shuffle(attacks)
        self.rng.shuffle(days)  # so whole files come late too
        with self.project() as project:
            for files, attack in zip(days, attacks, strict=True):
                project.deliver(files)
                attack(project)
            for run in [self.start(project), self.start(project)]:
                run.succeed()
            check(tables := project.tables(), undisturbed)
        self.figures["rounds"] += 1
        self.figures["Bronze rows compared"] += sum(len(tables[f"bronze.{name}"]) for name in TABLES)

    def start(self, project, file_limit=None):
        return Runner(project.pipeline, self.scratch, file_limit)

    def await_moment(self, run):
        """Any statement, and then up to 30 ms more. By the clock alone, short ones such as COMMIT would be spared."""
        step, delay = self.rng.randint(1, self.steps), 30 * 10 ** self.rng.uniform(-6, -3)
        run.follow(until=lambda steps: len(steps) >= step)
        time.sleep(delay)

    def shoot(self, run):
        """Kill a run. True if it was at work, not done or perhaps waiting for its turn."""
        self.await_moment(run)
        run.process.kill()
        last = run.end()
        if last.startswith("FAILED") or run.process.exitcode not in (0, -signal.SIGKILL):
            raise Damage(f"a run failed by itself, with exit code {run.process.exitcode}: {last}")
        if last in ("CONNECTING", "DONE") or run.since("WAITING", "UPDATE"):
            return False
        self.figures["kills"] += 1
        self.figures["kills inside a transaction"] += run.since("BEGIN", "COMMIT", "ROLLBACK")
        self.figures["kills at COMMIT"] += last == "COMMIT"
        return True

    def kill(self, project):
        self.shoot(self.start(project))

    def kill_among_rivals(self, project):
        """The others must take the dead run's tables over, and finish."""
        victim, *rivals = (self.start(project) for _ in range(3))
        self.figures["kills among competing runs"] += self.shoot(victim)
        for run in rivals:
            run.succeed()

    def restart(self, project):
        """Stop the server as a crash would. The runs must finish by themselves once it is back."""
        runs = [self.start(project), self.start(project)]
        self.await_moment(runs[0])
        self.cluster.stop()
        self.cluster.start()
        for run in runs:
            run.succeed()
        self.figures["restarts under a run"] += any("RETRYING" in run.steps for run in runs)

    def fill_disk(self, project):
        """A run may fail, but must not crash. Without a disk of our own, it may not write a file past a size."""
        room = self.rng.choice([0, 4, 16, 64, 256]) << 10
        with filled(self.disk, room) if self.mounted else ExitStack():
            run = self.start(project, None if self.mounted else room)
            run.follow(until=lambda steps: "RETRYING" in steps)
        if self.cluster and "RETRYING" in run.steps:  # with no room for its log, the server went down
            with suppress(subprocess.CalledProcessError):
                self.cluster.stop()
            self.cluster.start()
        last = run.end()
        expect(run.process.exitcode, 0, "the exit code of a run on a full disk")
        stand_in = "" if self.mounted else " (stand-in: a file size limit on the run)"
        self.figures[f"runs stopped by a full disk{stand_in}"] += last != "DONE" or "RETRYING" in run.steps


def soak(engine, *, kills, seed, rows=2000, mount=True, progress=lambda figures: None):
    """Go on until `kills` kills have hit a run at work. Returns the figures, or raises Damage."""
    with ExitStack() as stack:
        disk = stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-"))
        Path(disk).chmod(0o755)  # the server may run as another user
        mounted = stack.enter_context(small_disk(disk, mount))
        cluster = stack.enter_context(postgres.start(durable=True, parent=disk)) if engine == "postgres" else None
        trial = Soak(random.Random(seed), disk, mounted, cluster)
        while (left := kills - trial.figures["kills"]) > 0:
            trial.round(rows, min(left + 2, KILLS_PER_ROUND))  # some will miss
            progress(trial.figures)
        return trial.figures


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--engine", action="append", choices=["duckdb", "postgres"], help="default: both")
    parser.add_argument("--kills", type=int, default=200, help="on each engine; default: 200")
    parser.add_argument("--rows", type=int, default=2000, help="orders in a delivery; default: 2000")
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)), help="default: a new one")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server and the mount go too

    def progress(figures):
        print(f"  round {figures['rounds']}: intact after {figures['kills']} kills", flush=True)

    for engine in options.engine or ["duckdb", "postgres"]:
        print(f"{engine}, seed {options.seed}", flush=True)
        began = time.monotonic()
        try:
            figures = soak(engine, kills=options.kills, seed=options.seed, rows=options.rows, progress=progress)
        except Damage as damage:
            sys.exit(f"DAMAGED: {damage}")
        for name, count in [*sorted(figures.items()), ("seconds", round(time.monotonic() - began))]:
            print(f"{count:>10,}  {name}")


if __name__ == "__main__":
    main()
