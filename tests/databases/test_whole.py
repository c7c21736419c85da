"""A whole database equals its replica, value for value, by `init` and `run` alone and with nothing but SELECT."""

import json
from contextlib import ExitStack
from random import Random

import pytest
import yaml

from incremental_assets import Pipeline
from incremental_assets.cli import main
from incremental_assets.state.session import Session
from tests.databases.replica import sources
from tests.databases.shop import TABLES, Shop
from tests.kills import killer

STATEMENTS = 650  # fewer than a run of the shop takes


class Project:
    """What `init` writes for the shop, with its cursors added."""

    def __init__(self, replica, shop, url, capsys):
        self.shop = shop
        self.capsys = capsys
        self.path = replica.folder / "pipeline.yaml"
        main(["init", url])

        declared = Pipeline.from_yaml(self.path).bronze
        self.names = {bronze.database.table.partition(".")[2].strip('"'): name for name, bronze in declared.items()}
        assert self.names.keys() == {*TABLES, "keyless"}
        content = yaml.safe_load(self.path.read_text())
        (block,) = content["replicate"].values()
        for table in shop.tables:
            if table.cursor:
                block["tables"][self.names[table.name]].update(cursor="stamp", overlap=0)
        self.path.write_text(yaml.safe_dump(content))

    def run(self, *arguments):
        self.capsys.readouterr()
        main(["run", "--json", *arguments])
        results = json.loads(self.capsys.readouterr().out)["results"]
        assert [key for key, result in results.items() if result["warnings"] or result["open_rejects"]] == []

    def check(self, *tables):
        silver_of = {table: f'silver."{name}"' for table, name in self.names.items()}
        with Session(Pipeline.from_yaml(self.path)) as session:
            self.shop.check(session.db, silver_of, tables or self.shop.tables)
            assert sorted(session.db.rows("SELECT line FROM silver.keyless")) == sorted(self.shop.keyless_lines())

    def let_a_day_pass(self):
        with Session(Pipeline.from_yaml(self.path)) as session:
            long_ago = """json_merge_patch(details, '{"compared_at": "2025-01-01T00:00:00Z"}')"""
            session.db.execute(f"UPDATE {session.store.job_state} SET details = {long_ago}")


@sources(slow=["mysql", "postgres"])
@pytest.mark.closes_duckdb
@pytest.mark.parametrize("rounds", [1, 25])
def test_the_replica_follows_changes_ddl_long_transactions_and_kills(replica, rounds, monkeypatch, capsys):
    random = Random(rounds)
    monkeypatch.chdir(replica.folder)
    with replica.application() as execute, replica.application() as slow, ExitStack() as stack:
        shop = Shop(replica.engine, execute, random)
        replica.only_select()
        url = replica.config["connections"]["shop"]["url"]
        monkeypatch.setenv("SOURCE_URL", url)
        killed_at = stack.enter_context(killer())  # whose process needs that variable
        project = Project(replica, shop, url, capsys)
        project.run()
        project.check()

        for _ in range(rounds):
            table = random.choice([table for table in shop.tables if table.cursor])
            name = project.names[table.name]
            slow("BEGIN")
            shop.insert(table, execute=slow)
            shop.insert(table)
            project.run("--select", f"bronze/{name},silver/{name}")
            slow("COMMIT")
            project.run("--select", f"bronze/{name},silver/{name}")
            project.check(table)  # with no comparison due

            shop.stir()
            assert killed_at(project.path, random.randrange(1, STATEMENTS))
            shop.stir()
            project.let_a_day_pass()
            project.run()
            project.check()

        table = shop.tables[0]
        shop.insert(table, 100)
        project.run()
        shop.delete_most(table)
        project.let_a_day_pass()
        with pytest.raises(SystemExit):
            project.run()
        assert "keys are gone from the source" in capsys.readouterr().err
        project.run("--confirm")
        project.check()
