"""A whole database equals its replica, value for value, after `init` and after every run."""

from random import Random

import pytest

from incremental_assets import Pipeline
from incremental_assets.cli import main
from incremental_assets.state.session import Session
from tests.databases.replica import sources
from tests.databases.shop import TABLES, Shop
from tests.kills import killer

STATEMENTS = 650  # fewer than a run of the shop takes


@sources("mysql", slow=["postgres"])
@pytest.mark.closes_duckdb
@pytest.mark.parametrize("rounds", [1, pytest.param(50, marks=pytest.mark.exhaustive)])
def test_the_replica_follows_changes_ddl_and_kills(replica, rounds, monkeypatch):
    def run_and_check():
        results = pipeline.run()
        assert {result.open_rejects for result in results.values()} == {0}
        with Session(pipeline) as session:
            shop.check(session.db, silver_of)

    monkeypatch.chdir(replica.folder)
    monkeypatch.setenv("SOURCE_URL", replica.theirs["url"])
    with replica.application() as execute, killer() as killed_at:
        shop = Shop(replica.engine, execute, random := Random(rounds))
        main(["init", replica.theirs["url"]])
        pipeline = Pipeline.from_yaml(path := replica.folder / "pipeline.yaml")
        named = {name: bronze.database.table.partition(".")[2] for name, bronze in pipeline.bronze.items()}
        silver_of = {table.strip('"'): f'silver."{name}"' for name, table in named.items()}
        assert silver_of.keys() == TABLES.keys()
        assert "# keyless: {key: []}" in path.read_text()
        run_and_check()
        for _ in range(rounds):
            shop.stir()
            assert killed_at(path, random.randrange(1, STATEMENTS))
            shop.stir()
            run_and_check()
