"""A whole database follows its log through writers, DDL, kills, restarts, a lost log and a restored warehouse.

The shop's 20 awkward tables must equal their model. Beside them a bank moves money, and a reader polls its accounts
and its ledger throughout. `--kills 300` gives the long run.
"""

import json
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from importlib import import_module
from itertools import count, cycle, islice, pairwise
from random import Random

import psycopg
import pymysql
import pytest
import yaml
from filelock import FileLock

from incremental_assets import Pipeline
from incremental_assets.cli import main
from incremental_assets.core.errors import MissingObject, TransientError
from incremental_assets.state.session import Session
from tests.databases.replica import Replica
from tests.databases.shop import Shop
from tests.kills import killer
from tests.servers import postgres
from tests.site import intercepted

ACCOUNTS = 10
FEWEST_KILLS = 3  # in a round, which has one restart and one mishap
MOST_ROUNDS = 15
BOOKS = (
    "SELECT SUM(balance), SUM(version) - 2 * (SELECT COUNT(*) FROM silver.ledger), SUM(version) FROM silver.accounts"
)


@contextmanager
def repeating(act, pause, times=None):
    """Call a function again and again in a thread, and raise at the end what it has raised."""
    done = threading.Event()
    errors = []

    def repeat():
        try:
            for _ in islice(count(), times):
                if done.wait(pause):
                    break
                act()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    if errors:
        raise errors[0]


class Project:
    """What `init --log` writes for the shop and the bank."""

    def __init__(self, replica, warehouse_server, random):
        self.replica = replica
        self.warehouse_server = warehouse_server
        self.random = random
        self.path = replica.folder / "pipeline.yaml"
        self.shop = Shop(replica.engine, replica.change, random)
        self.stirring = threading.Lock()  # the shop's model cannot tell whether a statement outlived a restart
        self.totals_seen = set()
        self.gaps = set()
        replica.change(
            "CREATE TABLE accounts (id int PRIMARY KEY, balance int, version int)",
            "CREATE TABLE ledger (amount int)",
            f"INSERT INTO accounts VALUES {', '.join(f'({number}, 0, 0)' for number in range(ACCOUNTS))}",
        )
        if replica.engine == "postgres":
            tables = ("ledger", "keyless", "unique_index")
            replica.change(*(f"ALTER TABLE {table} REPLICA IDENTITY FULL" for table in tables))
        main(["init", replica.theirs["url"], "--log"])
        content = yaml.safe_load(self.path.read_text())
        assert [line for line in content["replicate"]["source"]["tables"].values() if "log" in line] == []
        content["replicate"]["source"]["max_delete_ratio"] = 1  # a truncate may fall into a gap
        self.path.write_text(yaml.safe_dump(content | {"warehouse": replica.config["warehouse"]}))
        self.pipeline = Pipeline.from_yaml(self.path)
        declared = self.pipeline.bronze.items()
        self.names = {bronze.database.table.partition(".")[2].strip('"'): name for name, bronze in declared}

    def transfer(self):
        payer, payee = sorted(Random().sample(range(ACCOUNTS), 2))
        moving = "UPDATE accounts SET balance = balance + {}, version = version + 1 WHERE id = {}"
        with suppress(psycopg.OperationalError, pymysql.OperationalError):  # the server is down
            self.replica.change(
                "BEGIN", moving.format(-5, payer), "INSERT INTO ledger VALUES (5)", moving.format(5, payee), "COMMIT"
            )

    def stir(self):
        with self.stirring:
            self.shop.stir()
            self.replica.change("ALTER TABLE accounts ADD note int", "ALTER TABLE accounts DROP note")

    def audit(self):
        with suppress(MissingObject, TransientError), Session(self.pipeline, only_reads=True) as session:
            balance, unrecorded, total = session.db.row(BOOKS)
            assert (balance, unrecorded) == (0, 0)
            self.totals_seen.add(total)

    def run(self):
        """Run, and return how many statements that took."""
        statements = []
        with intercepted(lambda _, sql, send: statements.append(sql) or send()):
            results = self.pipeline.run()
        assert [key for key, result in results.items() if result.open_rejects] == []
        self.gaps.update(results["bronze/accounts"].log_gaps)
        return len(statements)

    def restart_source(self):
        with self.stirring:
            self.replica.server.stop()
            self.replica.server.start()

    def restart_warehouse(self):
        if self.warehouse_server:
            self.warehouse_server.stop()
            self.warehouse_server.start()

    def lose_the_log(self):
        if self.replica.engine == "postgres":
            with suppress(psycopg.errors.ObjectInUse):  # by a run that was killed
                self.replica.change("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
        else:
            self.transfer()
            with self.replica.application() as execute:
                while len(logs := execute("FLUSH BINARY LOGS", "SHOW BINARY LOGS").fetchall()) > 2:
                    execute(f"PURGE BINARY LOGS TO '{logs[-1][0]}'")

    def restore_the_warehouse(self):
        """Make a backup, run, and go back to the backup."""
        self._copy_warehouse("warehouse", "backup")
        self.run()
        self._copy_warehouse("backup", "warehouse")

    def _copy_warehouse(self, original, copy):
        if self.warehouse_server:
            data = {"warehouse": self.warehouse_server.folder / "data", "backup": self.replica.folder / "backup"}
            self.warehouse_server.stop()
            shutil.rmtree(data[copy], ignore_errors=True)
            subprocess.run(["cp", "-a", data[original], data[copy]], check=True)  # which keeps the owner
            self.warehouse_server.start()
            return
        self.run()  # which leaves no log beside the file
        path = self.replica.config["warehouse"]["path"]
        files = {"warehouse": path, "backup": f"{path}.backup"}
        with FileLock(f"{path}.lock"):
            shutil.copy(files[original], files[copy])

    def check_tables(self):
        with Session(self.pipeline) as session, self.replica.application() as execute:
            db = session.db
            if not self.warehouse_server:  # the model has the values as DuckDB spells them
                self.shop.check(db, {table: f'silver."{name}"' for table, name in self.names.items()}, self.shop.tables)
            for table, name in self.names.items():
                assert db.count(f'silver."{name}"') == execute(f'SELECT COUNT(*) FROM "{table}"').fetchone()[0], table
            for select in ("id, balance, version FROM {}accounts", "line FROM {}keyless"):
                theirs = execute(f"SELECT {select.format('')}").fetchall()
                assert Counter(db.rows(f"SELECT {select.format('silver.')}")) == Counter(theirs)
        read_again = self.pipeline.run(
            [f"bronze/{name}" for name in self.names.values()], mode="backfill", since="2000-01-01"
        )
        assert [key for key, result in read_again.items() if result.status == "SUCCESS"] == []

    def check_history(self):
        """See that each account has each of its versions once, but across a gap that was named. Return their number."""
        ends_of_gaps = {datetime.fromisoformat(gap.partition(" to ")[2]) for gap in self.gaps}
        with Session(self.pipeline) as session:
            versions = session.db.rows(
                "SELECT id, version, audit__valid_from FROM silver.accounts__history ORDER BY 1, 3"
            )
        for (account, version, _), (next_account, next_version, start) in pairwise(versions):
            if account == next_account and next_version != version + 1:
                assert next_version > version and start.replace(tzinfo=UTC) in ends_of_gaps
        return len(versions)


def route(source, warehouse):
    return pytest.param(source, warehouse, marks=pytest.mark.needs(source, warehouse))


@pytest.mark.exhaustive
@pytest.mark.closes_duckdb
@pytest.mark.parametrize(
    ("source", "warehouse"), [route("postgres", "duckdb"), route("postgres", "postgres"), route("mysql", "duckdb")]
)
def test_the_tables_equal_their_source_and_no_reader_sees_part_of_a_transaction(
    source, warehouse, servers, tmp_path, monkeypatch, request
):
    random = Random(24)
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        source_server = stack.enter_context(import_module(f"tests.servers.{source}").start(durable=True))
        warehouse_server = stack.enter_context(postgres.start(durable=True)) if warehouse == "postgres" else None
        blocks = [
            stack.enter_context(each.database()) for each in (source_server, warehouse_server or servers(warehouse))
        ]
        monkeypatch.setenv("SOURCE_URL", blocks[0]["url"])
        killed_at = stack.enter_context(killer())  # whose process needs that variable
        project = Project(Replica(*blocks, tmp_path, source_server), warehouse_server, random)
        restarts = cycle([project.restart_source, project.restart_warehouse])
        mishaps = cycle([project.lose_the_log, project.run, project.restore_the_warehouse, project.run, project.run])

        kills = 0
        statements = 1000
        wanted = request.config.getoption("kills")
        in_a_round = max(FEWEST_KILLS, wanted // MOST_ROUNDS)
        with repeating(project.audit, 0.5):
            while kills < wanted:
                # DDL must end some time: no comparison finishes while its tables keep being rewritten.
                stirring = repeating(project.stir, 3, times=3)
                with repeating(project.transfer, 0.05), repeating(project.transfer, 0.05), stirring:
                    restart = threading.Timer(random.uniform(0, 2), next(restarts))
                    restart.start()
                    kills += sum(killed_at(project.path, random.randrange(1, statements)) for _ in range(in_a_round))
                    restart.join()
                    statements = project.run()
                    next(mishaps)()
                print(f"{kills} kills so far", flush=True)
            project.run()
        project.check_tables()
        versions = project.check_history()
    summary = {"kills": kills, "versions": versions, "gaps": len(project.gaps), "states seen": len(project.totals_seen)}
    print(json.dumps(summary))
    assert min(summary.values()) >= 1
