"""Several Silver tables can be merged in one transaction: all of them commit, or none does."""

from itertools import count

import pytest

from incremental_assets import DatabaseError, RuleFailed
from incremental_assets.core.errors import TransientError
from incremental_assets.core.options import Options
from incremental_assets.pipeline import inputs
from incremental_assets.silver.merge import commit, prepare
from incremental_assets.state import protocol
from incremental_assets.state.run import Run
from tests.site import counts, intercepted, table_key

pytestmark = [pytest.mark.engines("duckdb", "postgres"), pytest.mark.everywhere]

SILVERS = ("silver/orders", "silver/lines")
TABLES = (*SILVERS, "silver/orders__changes", "silver/orders__rejects", "silver/lines__history")
COUNTS_OF_SECOND_DELIVERY = [{"inserted": 1, "updated": 1, "rejected": 1}, {"inserted": 1, "updated": 1}]


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0, 0))


@pytest.fixture
def shop(site):
    """Orders and their lines, with a first delivery merged and a second one waiting in Bronze."""
    columns = {"id": "bigint", "v": "text"}
    site.config["bronze"] = {name: {"files": {"path": name}} for name in ("orders", "lines")}
    site.config["silver"] = {
        "orders": {"source": "orders", "key": "id", "columns": columns, "changes": True},
        "lines": {"source": "lines", "key": "id", "columns": columns, "history": True},
    }
    deliver(site, "1.csv", orders="id,v\n1,a\n", lines="id,v\n1,a\n")
    site.pipeline.run()
    deliver(site, "2.csv", orders="id,v\n1,b\n2,b\nbad,b\n", lines="id,v\n1,b\n2,b\n")
    site.pipeline.run(["bronze/orders", "bronze/lines"])
    return site


def deliver(site, file, **texts):
    for name, text in texts.items():
        (site.folder / name).mkdir(exist_ok=True)
        (site.folder / name / file).write_text(text, encoding="utf-8")


def merge_together(site, **options):
    """Merge both Silvers in one transaction, and return their results."""
    with site.session() as session:
        runs = [Run(session, table_key(key), Options(**options)) for key in SILVERS]

        def prepared(run):
            return prepare(run, session.declaration.silver[run.key.name], inputs.of(session, run.key), tables={})

        protocol.perform(runs, lambda: commit([prepared(run) for run in runs]))
        assert [len(run.results) for run in runs] == [1, 1]
        return [run.results[0] for run in runs]


def committed(site):
    """Return all that a merge commits: the rows of every table, and each Silver's progress."""
    with site.session() as session:
        dialect = session.db.dialect
        tables = [dialect.table(*name.split("/")) for name in TABLES]
        rows = [sorted(map(str, session.db.rows(f"SELECT * FROM {table}"))) for table in tables]
        states = [session.store.state(session.table(table_key(key))) for key in SILVERS]
    return rows, [(state.watermark, state.row_count, state.revision, state.batch_id) for state in states]


def statuses(site):
    return [site.state(key).status for key in SILVERS]


def assert_merged_once(site):
    assert [site.rows(table=key) for key in SILVERS] == [[(1, "b"), (2, "b")], [(1, "b"), (2, "b")]]
    assert [len(site.rows(table=table)) for table in TABLES[2:]] == [3, 1, 3]
    runs = site.pipeline.runs()
    merges = runs[runs["asset"].isin(SILVERS) & (runs["status"] == "SUCCESS")]
    assert sorted(merges["rows_read"]) == [1, 1, 2, 3]
    assert statuses(site) == ["IDLE", "IDLE"]


def records_state(sql):
    return sql.startswith("UPDATE") and '"revision" = ' in sql


def test_one_transaction_writes_both_tables_and_then_records_both(shop):
    sent = []

    def note(engine, sql, send):
        sent.append(sql)
        return send()

    with intercepted(note):
        results = merge_together(shop)
    assert [counts(result) for result in results] == COUNTS_OF_SECOND_DELIVERY
    assert_merged_once(shop)

    assert (sent.count("BEGIN"), sent.count("COMMIT")) == (1, 1)
    transaction = sent[sent.index("BEGIN") + 1 : sent.index("COMMIT")]
    is_about_state = ['"incremental".' in sql for sql in transaction]
    assert is_about_state == sorted(is_about_state)
    assert len([sql for sql in transaction if records_state(sql)]) == 2
    outside = sent[: sent.index("BEGIN")] + sent[sent.index("COMMIT") :]
    writes_outside = [sql for sql in outside if sql.startswith(("INSERT", "UPDATE", "DELETE", "MERGE", "ALTER"))]
    assert [sql for sql in writes_outside if '"job_state"' not in sql] == []


def failing_in_transaction(number):
    """Return a hook that fails the nth statement from the first BEGIN to its COMMIT, and a list of what it failed."""
    seen = []
    failed = []

    def hook(engine, sql, send):
        is_inside = (sql == "BEGIN" or seen) and "COMMIT" not in seen and not failed
        if is_inside:
            seen.append(sql)
            if len(seen) == number:
                failed.append(sql)
                raise DatabaseError("injected")
        return send()

    return hook, failed


def test_a_failure_at_any_statement_of_the_transaction_commits_neither_table(shop):
    before = committed(shop)
    for number in count(1):
        hook, failed = failing_in_transaction(number)
        with intercepted(hook), pytest.raises(DatabaseError, match="injected"):
            merge_together(shop)
        assert committed(shop) == before, failed
        assert statuses(shop) == ["FAILED", "FAILED"]
        if failed == ["COMMIT"]:
            break
    assert number > 12
    assert [counts(result) for result in merge_together(shop)] == COUNTS_OF_SECOND_DELIVERY
    assert_merged_once(shop)


def test_a_table_that_must_stop_holds_the_other_back(shop):
    before = committed(shop)
    shop.config["silver"]["lines"]["rules"] = {"first_only": {"check": "id = 1", "on_fail": "fail"}}
    with pytest.raises(RuleFailed):
        merge_together(shop)
    assert committed(shop) == before


@pytest.mark.parametrize("went_through", [True, False])
def test_a_commit_whose_answer_is_lost_counts_once(shop, went_through):
    lost = []

    def lose_first_commit(engine, sql, send):
        if sql != "COMMIT" or lost:
            return send()
        lost.append(sql)
        if went_through:
            send()
        raise TransientError("the connection dropped")

    with intercepted(lose_first_commit):
        results = merge_together(shop)
    assert lost
    assert [counts(result) for result in results] == COUNTS_OF_SECOND_DELIVERY
    assert_merged_once(shop)


def test_a_dry_run_foretells_both_merges_and_writes_nothing(shop):
    before = committed(shop)
    results = merge_together(shop, dry_run=True)
    assert committed(shop) == before
    assert [counts(result) for result in results] == COUNTS_OF_SECOND_DELIVERY
    assert [(result.dry_run, result.row_count) for result in results] == [(True, 2), (True, 2)]
    assert any(sql.startswith('INSERT INTO "silver"."orders__changes"') for sql in results[0].sql)
    assert any(sql.startswith('INSERT INTO "silver"."lines__history"') for sql in results[1].sql)


def test_a_table_is_created_in_the_transaction_of_another_that_has_nothing_to_merge(shop):
    shop.pipeline.run("silver/orders")
    shop.config["silver"]["lines"]["target_table"] = "silver.new_lines"
    orders, lines = merge_together(shop)
    assert (orders.status, counts(lines)) == ("NO_DATA_TO_MERGE", {"inserted": 2, "duplicate": 1})
    assert shop.rows(table="silver/lines") == [(1, "b"), (2, "b")]
