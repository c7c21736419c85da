"""Retention removes the old rows of Bronze that no table would miss."""

import itertools
import shutil
from datetime import timedelta

import pytest

from incremental_assets import ConfirmationNeeded, DatabaseError, DeclarationError, LockError, RunFailed
from incremental_assets.pipeline import retention
from incremental_assets.state.claim import Claim
from tests.kills import killer
from tests.site import Site, counts, intercepted, table_key
from tests.suite.routes import ACROSS, LOCAL, at, routes

COLUMNS = {"id": "bigint", "v": "text", "n": "integer"}
HEADER = "id,v,n"


def purge(site, period=0, **options):
    site.config["bronze"]["t"]["retention"] = period
    return site.pipeline.purge(**options)["bronze/t"]


def outcome(site):
    """Return all that a rebuild must give again: the rows, the history and the number of open rejects."""
    history = None
    if "history" in site.silver:
        history = site.rows("id", "v", "audit__valid_from", "audit__valid_to", table="silver/t__history")
    return site.rows(), history, site.run().open_rejects


def assert_rebuild_agrees(site, before):
    assert site.run().warnings == site.loaded.warnings == ()
    rebuilt = site.run(mode="rebuild")
    assert (rebuilt.affected_rows, rebuilt.warnings) == (0, ())
    assert outcome(site) == before


def test_only_what_no_table_would_miss_is_removed(site):
    site.declare(COLUMNS, order_by="n", deleted_when={"column": "v", "values": ["gone"]})
    site.load(HEADER, "1,a,1", "2,a,1", "3,a,9", "4,a,bad")
    site.load(HEADER, "1,b,2", "2,gone,2", "3,late,1")
    site.deliver(HEADER, "1,c,3", "1,d,4")
    site.run(select="bronze/t")
    assert purge(site, "1d").status == "NOTHING_TO_PURGE"
    unchanged = site.everything("bronze/t")
    foretold = purge(site, dry_run=True)
    assert site.everything("bronze/t") == unchanged
    result = purge(site)
    assert (foretold.purged_rows, result.purged_rows, result.kept_rows, result.row_count) == (3, 3, 6, 6)
    assert site.rows("id", "v", table="bronze/t") == [
        ("1", "b"),
        ("1", "c"),
        ("1", "d"),
        ("2", "gone"),
        ("3", "a"),
        ("4", "a"),
    ]
    assert site.state().status == "IDLE"
    assert counts(site.run()) == {"updated": 1, "duplicate": 1}
    assert_rebuild_agrees(site, outcome(site))


def test_snapshots_are_thinned_to_the_rows_that_start_and_end_a_version(site):
    site.declare(files={"snapshot": True}, history=True, max_delete_ratio=1)
    for rows in ["1,a 2,x", "1,a 2,x", "1,a 2,x", "1,a", "1,a 2,x", "1,b 2,x", "1,b 2,x"]:
        site.deliver("id,v", *rows.split())
    site.run()
    before = outcome(site)
    assert purge(site).purged_rows == 5
    assert_rebuild_agrees(site, before)
    site.load("id,v", "1,b")
    before = outcome(site)
    assert purge(site).purged_rows == 1
    site.silver["changes"] = True
    assert_rebuild_agrees(site, before)


def test_without_history_only_the_deciding_snapshots_stay(site):
    site.declare({"id": "bigint", "v": "integer"}, files={"snapshot": True}, max_delete_ratio=1)
    for rows in ["1,1 2,1 3,1", "1,1 2,2", "1,1 2,bad 3,bad", "1,1 2,bad 3,bad"]:
        site.deliver("id,v", *rows.split())
    site.run()
    before = outcome(site)
    assert purge(site).purged_rows == 4
    assert_rebuild_agrees(site, before)
    assert before[0] == [(1, 1), (2, 2)]


def test_a_reject_keeps_the_last_good_row_that_came_after_it_in_its_file(site):
    site.declare(COLUMNS, order_by="n")
    site.load(HEADER, "1,a,bad", "1,b,1", "1,c,2", "2,a,1", "2,b,bad")
    site.load(HEADER, "1,d,3", "2,d,3")
    before = outcome(site)
    assert purge(site).purged_rows == 2
    assert_rebuild_agrees(site, before)
    assert site.rows("id", "audit__outranked", table="silver/t__rejects") == [("1", 1), ("2", 0)]


def test_the_repeats_that_history_has_kept_go_too(site):
    site.declare(COLUMNS, order_by="n", history=True)
    site.load(HEADER, *(f"1,a,{n}" for n in range(1, 6)))
    before = outcome(site)
    assert purge(site).purged_rows == 3
    assert site.rows("n", table="silver/t__superseded") == [(1,)]
    assert_rebuild_agrees(site, before)


def test_every_silver_has_its_say(site):
    site.declare(COLUMNS)
    site.config["silver"]["by_v"] = site.silver | {"key": "v"}
    site.load(HEADER, "1,a,1", "1,b,2", "1,b,3")
    assert purge(site).purged_rows == 1
    assert site.pipeline.run(mode="rebuild")["silver/by_v"].affected_rows == 0


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize(
    ("edit", "run", "reason"),
    [
        ({"key": "v"}, False, "was built from another declaration"),
        ({"null_values": "a"}, False, "was built from another declaration"),
        ({"target_table": "silver.new"}, False, "has merged none of them yet"),
        ({"target_table": "silver.new", "sql": "SELECT DISTINCT * FROM bronze.t"}, True, "uses an aggregate"),
    ],
)
def test_nothing_is_purged_while_it_is_not_known_what_a_table_needs(site, edit, run, reason):
    site.load("id,v", "1,a", "1,b")
    site.silver.update(edit)
    if run:
        site.run()
    result = purge(site)
    assert result.purged_rows == 0
    assert reason in result.warnings[0]


@routes([LOCAL[0], *ACROSS])
def test_a_database_is_compared_as_before(source):
    source.extract(reconcile={"deletes": True, "max_delete_ratio": 1})
    source.add((1, "a", at(9)), (2, "a", at(9)), (3, "a", at(9)))
    source.tick()
    source.change(f"DELETE FROM {source.table} WHERE id < 3")
    source.add((1, "b", source.clock))
    source.tick()
    source.reconcile(repair=True)
    source.tick()
    source.change(f"DELETE FROM {source.table} WHERE id = 3")
    assert purge(source).purged_rows == 2
    found = source.reconcile()
    assert (found.missing_keys, found.different_keys, found.vanished_keys, found.warnings) == (0, 0, 1, ())
    assert source.tick() == 0


@pytest.mark.engines("postgres", "snowflake", "oracle")
def test_a_purge_waits_for_a_merge_and_leaves_its_failure_standing(site):
    site.load("id,v", "1,a", "1,b")
    site.config["lock_timeout"] = 0
    with site.session() as session:
        claim = Claim(session, session.table(table_key("silver/t")), owner="a merge", title="")
        claim.take(0)
        with pytest.raises(RunFailed, match="is held by a merge") as caught:
            purge(site)
        claim.update({"status": "FAILED", "last_error": "it broke", "owner": None, "lease_until": None})
        claim.unlock()
    assert isinstance(caught.value.__cause__, LockError)
    assert purge(site).purged_rows == 1
    assert (site.state().status, site.state().last_error) == ("FAILED", "it broke")
    assert site.state("bronze/t").status == "IDLE"


@pytest.mark.closes_duckdb
@pytest.mark.exhaustive
def test_a_kill_at_any_statement_removes_all_or_nothing(tmp_path):
    original = Site({"type": "duckdb", "path": "warehouse.duckdb"}, tmp_path / "original")
    original.declare(COLUMNS, order_by="n", history=True)
    original.load(HEADER, *(f"1,a,{n}" for n in range(1, 6)))
    original.config["bronze"]["t"]["retention"] = 0
    with killer("purge") as killed_at:
        for statement in itertools.count(1):
            site = Site({}, tmp_path / str(statement))
            site.config = original.config
            shutil.copytree(original.folder, site.folder, dirs_exist_ok=True)
            killed = killed_at(site.path, statement)
            assert [len(site.rows(table=table)) for table in ("bronze/t", "silver/t__superseded")] in ([5, 4], [2, 1])
            assert site.run().warnings == site.loaded.warnings == ()
            if not killed:
                break
    assert statement > 20


@pytest.mark.engines("duckdb")
def test_an_external_table_is_never_purged(site):
    site.declare(bronze={"external": {"table": "raw.t"}})
    with pytest.raises(DeclarationError, match="never purged; remove `retention`"):
        purge(site)


@pytest.mark.engines("duckdb")
def test_the_absences_of_purged_snapshots_outlast_a_rebuild_or_need_confirm(site):
    site.declare(files={"snapshot": True}, history=True, max_delete_ratio=1)
    for rows in ["1,a 2,x", "1,a 2,x", "1,a", "1,a", "1,a 2,x", "1,a 2,x"]:
        site.deliver("id,v", *rows.split())
    site.run()
    before = outcome(site)
    assert purge(site).purged_rows == 4
    site.silver["sql"] = "SELECT * FROM bronze.t"
    site.confirmed("needs older rows", mode="rebuild")
    assert outcome(site) == before
    site.silver["key"] = "v"
    site.fails(ConfirmationNeeded, "needs older rows", mode="rebuild")
    site.fails(ConfirmationNeeded, "would drop their versions", mode="rebuild", confirm=True)


def test_a_reject_can_still_be_replayed_into_its_place(site):
    site.declare(COLUMNS, order_by="n", history=True, rules={"only_a": "v = 'a'"})
    site.load(HEADER, "1,a,1", "1,b,3", "1,a,4", "1,a,5", "1,a,9")
    assert purge(site).purged_rows == 1
    del site.silver["rules"]
    site.confirmed("needs older rows", mode="replay_rejects")
    assert outcome(site)[1] == [(1, "a", 1, 3), (1, "a", 4, None), (1, "b", 3, 4)]


def test_skipping_back_to_a_purged_snapshot_stops(site):
    site.declare(files={"snapshot": True})
    site.load("id,v", "1,a")
    bad = site.deliver("id,v", "1,bad")
    site.run()
    purge(site)
    site.silver["skip_snapshots"] = bad.name
    for _ in range(2):
        site.fails(ConfirmationNeeded, "Bronze has lost rows of it")
    site.deliver("id,v", "1,b")
    assert site.run().warnings == ()


def test_a_new_silver_stops_once_where_bronze_was_purged(site):
    site.load("id,v", "1,a", "1,b")
    purge(site)
    site.silver["target_table"] = "silver.new"
    assert site.confirmed("purged from Bronze before silver.new merged them").inserted_rows == 1
    assert site.run().warnings == ()


# Purges that are due


@pytest.fixture
def days_pass(monkeypatch):
    """Put forward the clock by which a purge is found due."""
    is_due = retention.is_due

    def forward(days):
        monkeypatch.setattr(
            retention, "is_due", lambda state, period, now: is_due(state, period, now + timedelta(days))
        )

    return forward


def purges(site):
    return list(site.pipeline.runs()["run_mode"]).count("retention")


def test_an_ordinary_run_purges_once_a_day_after_the_merge(site, days_pass):
    site.config["bronze"]["t"]["retention"] = 0
    assert site.load("id,v", "1,a", "1,b") == {"inserted": 1, "duplicate": 1}
    loaded = site.loaded
    assert (loaded.status, loaded.loaded_rows, loaded.purged_rows, loaded.row_count) == ("SUCCESS", 2, 1, 1)
    site.load("id,v", "1,c")
    assert (site.loaded.purged_rows, purges(site)) == (0, 1)
    days_pass(1)
    site.run(dry_run=True)
    site.run(mode="rebuild")
    assert purges(site) == 1
    site.run()
    assert (site.loaded.status, site.loaded.purged_rows) == ("NO_NEW_DATA", 1)
    assert site.rows("v", table="bronze/t") == site.rows("v") == [("c",)]


def test_no_purge_is_due_until_a_row_is_old_enough(site, days_pass):
    site.config["bronze"]["t"]["retention"] = "90d"
    site.load("id,v", "1,a", "1,b")
    days_pass(89)
    site.run()
    assert purges(site) == 1
    days_pass(0)
    site.config["bronze"]["t"]["retention"] = 0
    site.run()
    assert site.loaded.purged_rows == 1


@pytest.mark.parametrize("parallel", [1, 3])
def test_a_quiet_run_of_many_tables_purges(site, parallel):
    site.config["parallel"] = parallel
    for name in ("u", "v"):
        site.config["bronze"][name] = {"files": {"path": "landing"}}
        site.config["silver"][name] = site.silver | {"source": name}
    site.load("id,v", "1,a", "1,b")
    site.config["bronze"]["u"]["retention"] = 0
    results = site.pipeline.run()
    assert [results[f"bronze/{name}"].purged_rows for name in "tuv"] == [0, 1, 0]


def test_a_purge_waits_for_the_run_that_merges(site):
    site.config["bronze"]["t"]["retention"] = 0
    site.deliver("id,v", "1,a", "1,b")
    site.run(select="bronze/t")
    assert purges(site) == 0
    assert site.run(select="silver/t").inserted_rows == site.loaded.purged_rows == 1


def test_a_purge_that_fails_leaves_the_results_of_the_load_and_stays_due(site):
    def hook(engine, sql, send):
        if sql.startswith("DELETE") and "spare" in sql.lower():
            raise DatabaseError("no space left")
        return send()

    site.config["bronze"]["t"]["retention"] = 0
    site.deliver("id,v", "1,a", "1,b")
    with intercepted(hook):
        results = site.fails(DatabaseError, "bronze/t: no space left").results
    assert (results["bronze/t"].loaded_rows, results["silver/t"].inserted_rows) == (2, 1)
    site.run()
    assert (site.loaded.purged_rows, site.state("bronze/t").status) == (1, "IDLE")
