"""Bringing an older warehouse to the present format, on every engine. tests/releases has real ones."""

import json
from contextlib import suppress
from itertools import count

import pytest

from incremental_assets import DatabaseError, LockError, RunFailed
from incremental_assets.core.types import TEXT
from incremental_assets.sql.script import Script
from incremental_assets.state import migrations
from incremental_assets.state.claim import Claim
from incremental_assets.state.tables import FORMAT_VERSION
from tests.kills import killer
from tests.site import counts, failing_at, table_key
from tests.suite.test_identity import spellings


@pytest.fixture
def old(site):
    """A site with a file loaded, whose Bronze is declared under its longest name."""
    site.load("id,v", "1,a")
    site.config["bronze"]["t"]["target_table"] = spellings(site, "bronze")[-1]
    return to_format_1(site)


def to_format_1(site):
    with site.session() as session:
        db = session.db
        d = session.db.dialect
        store = session.store
        bronze = session.table(table_key("bronze/t"))
        for table in (store.job_state, store.runs, store.loaded_files):
            db.execute(f"UPDATE {table} SET table_name = {d.literal(bronze.label)} WHERE {store.rows_of(bronze)}")
        db.execute(f"UPDATE {store.format} SET version = 1")
    return site


def version(site):
    with site.session() as session:
        return session.store.version


def assert_whole(site):
    assert counts(site.run()) == {}
    assert (site.loaded.row_count, site.loaded.loaded_files, version(site)) == (1, 0, FORMAT_VERSION)
    with site.session() as session:
        names = [session.db.dialect.identity(session.table(key)) for key in session.declaration.tables]
        assert set(session.store.states()) == set(names)


@pytest.mark.everywhere
def test_only_a_run_that_writes_migrates(old):
    assert counts(old.run(dry_run=True)) == {}
    assert old.pipeline.status()["row_count"].tolist() == [1, 1]
    assert len(old.pipeline.runs()) == 2
    assert (old.rows(), version(old)) == ([(1, "a")], 1)
    assert_whole(old)


def test_of_two_spellings_the_state_that_was_used_last_stays(old):
    with old.session() as session:
        d = session.db.dialect
        bronze = session.table(table_key("bronze/t"))
        abandoned = {"table_name": d.identity(bronze), "status": "FAILED", "row_count": 7, "revision": 9}
        session.db.execute(d.insert_row(session.store.job_state, abandoned | {"details": json.dumps({})}))
    assert old.pipeline.status()["row_count"].tolist() == [1, 1]
    assert_whole(old)


@pytest.mark.engines("duckdb", "postgres")  # a stand-in does not notice a dead client as the engine does
@pytest.mark.exhaustive
@pytest.mark.closes_duckdb
def test_a_kill_between_any_two_statements_is_taken_up_again(old):
    with killer() as killed_at:
        for number in count(1):
            assert killed_at(old.path, number)
            done = version(old) == FORMAT_VERSION
            assert_whole(old)
            if done:
                break
            to_format_1(old)
    assert number > 10


@pytest.mark.engines("snowflake", "oracle")
def test_so_is_a_failure_at_any_statement_where_ddl_commits(old):
    for number in count(1):
        with failing_at(number, DatabaseError("injected")), suppress(RunFailed):
            old.run(select="bronze/t")
        if version(old) == FORMAT_VERSION:
            break
    assert number > 10
    assert_whole(old)


def test_a_migration_waits_for_another(old):
    old.config["lock_timeout"] = 0
    with old.session() as session:
        Claim(session, session.store.format, session.owner, "").take(0)
        old.fails(LockError, "is held by .* pid")
    assert version(old) == 1


def test_steps_run_in_order_and_each_format_is_committed_after_its_own(old, monkeypatch):
    seen = []

    def add_column(name):
        def step(store):
            seen.append((name, store.version))
            there = name in store.db.describe(store.runs)
            return Script([] if there else store.db.dialect.add_columns(store.runs, {name: TEXT}))

        return step

    def fail_once(store):
        if len(seen) == 2:
            raise DatabaseError("injected")
        return Script()

    later = {FORMAT_VERSION + 1: [add_column("first")], FORMAT_VERSION + 2: [add_column("second"), fail_once]}
    monkeypatch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS | later)
    for module in ("upgrade", "store"):
        monkeypatch.setattr(f"incremental_assets.state.{module}.FORMAT_VERSION", FORMAT_VERSION + 2)
    old.fails(DatabaseError, "injected", select="bronze/t")
    assert version(old) == FORMAT_VERSION + 1
    assert counts(old.run()) == {}
    assert seen == [("first", FORMAT_VERSION), *[("second", FORMAT_VERSION + 1)] * 2]
    assert version(old) == FORMAT_VERSION + 2
