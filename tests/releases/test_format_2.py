"""Warehouses of format 2 go on as they would have in their release. 2/story.py says what they hold."""

import re
from functools import cache

import pytest

from incremental_assets import Pipeline, RunFailed
from incremental_assets.core.errors import RuleFailed
from incremental_assets.pipeline import health
from incremental_assets.state.session import Session
from tests.releases.projects import editing_declaration, recorded, restored_project, story_of
from tests.site import table_key

pytestmark = pytest.mark.engines("duckdb", "postgres")

VERSION = 2
story = story_of(VERSION)


@pytest.fixture
def version():
    return VERSION


@pytest.fixture(scope="module")
def later_period(servers, tmp_path_factory):
    """A function that returns an engine's report of the later period, which it runs only once."""

    @cache
    def report(engine):
        folder = tmp_path_factory.mktemp("later")
        with servers(engine).database() as warehouse, restored_project(VERSION, folder, warehouse) as pipeline:
            return story.later_period(pipeline)

    return report


# The release warned of these sources' tables at every run. Now each is mended by the first run, or stops.
WARNED_OF = ("suppliers", "customers", "payments", "tickets", "clicks")


def without_warned_tables(by_table):
    return {key: value for key, value in by_table.items() if key.split("/")[1] not in WARNED_OF}


def rows_after(last_step, data):
    """Return the rows of each table once a step of the later period has run."""
    rows = {}
    for step, report in data.items():
        rows |= report["changed"]
        # The release kept the column that this table's source had dropped, as NULL.
        rows["silver/payments"] = [row.replace(",,", ",") for row in rows.get("silver/payments", ())]
        if step == last_step:
            return rows
    raise KeyError(last_step)


def test_the_later_period_has_the_same_counts_rows_and_hashes(later_period, engine):
    found = later_period(engine)["data"]
    wanted = recorded(VERSION, engine)["data"]
    wanted["quiet"]["counts"]["bronze/web_orders"] += " kept_rows=10"  # the day's first run purges
    wanted["quiet"]["counts"]["silver/teams"] = "rows_read=3 unchanged_rows=3 row_count=3"  # it is no longer trimmed
    for report in (*found.values(), *wanted.values()):  # the rules are the same, and their messages now say more
        report["errors"] = {
            key: re.findall(r"(\d+) rows? fails? the rule (\w+)", error) or error
            for key, error in report["errors"].items()
        }
    assert list(found) == list(wanted)
    for step, report in wanted.items():
        for part, by_table in report.items():
            assert without_warned_tables(found[step][part]) == without_warned_tables(by_table), (step, part)


def test_the_tables_that_were_warned_of_end_as_the_releases_remedies_left_them(later_period, engine):
    found = later_period(engine)["data"]
    wanted = recorded(VERSION, engine)["data"]
    assert rows_after("after the remedies", found) == rows_after("after the remedies", wanted)
    assert (found["replay"], found["rebuild"]) == (wanted["replay"], wanted["rebuild"])


def test_a_rebuild_changes_nothing_that_the_release_stored(pipeline):
    before = story.read_tables(pipeline)
    reject_ids = set(pipeline.read("silver/orders__rejects")["audit__reject_id"])
    feed_keys = set(pipeline.read("silver/orders__changes")["idempotency_key"])
    # A rebuild is meant to change the others: it applies an edit, restores a row, fails a rule or drops a lost column.
    names = set(pipeline.silver) - {"tickets", "clicks", "stock", "payments"}
    pipeline.run([f"silver/{name}" for name in names], mode="rebuild")
    assert story.read_tables(pipeline) == before
    assert set(pipeline.read("silver/orders__rejects")["audit__reject_id"]) == reject_ids
    assert set(pipeline.read("silver/orders__changes")["idempotency_key"]) == feed_keys


def test_declaring_the_encoding_that_was_guessed_is_no_edit(pipeline):
    with editing_declaration(pipeline.root) as declaration:
        declaration["bronze"]["shop_orders"]["files"]["encoding"] = "cp1252"
    result = Pipeline.from_yaml(pipeline.root / "pipeline.yaml").run("bronze/shop_orders")["bronze/shop_orders"]
    assert (result.status, result.warnings) == ("NO_NEW_DATA", ())


# The Silver that failed on its rules


def look(pipeline, key):
    with Session(pipeline) as session:
        return health.look(session, table_key(key))


def check_stock_shows_its_failure(pipeline):
    status = pipeline.status().set_index("asset")
    assert status.index[status["status"] != "IDLE"].tolist() == ["silver/stock"]
    stock = status.loc["silver/stock"]
    assert (stock["status"], stock["row_count"]) == ("FAILED", 2)
    assert re.match("2 rows fail the rule in_stock and 1 rows? fails? the rule shelved", stock["last_error"])

    found = look(pipeline, "silver/stock")
    assert found.error == stock["last_error"]
    assert found.standing_rule_failures == {"in_stock": 2, "shelved": 1, "plausible": 1}
    assert found.open_rejects == 1


def test_a_silver_that_failed_on_its_rules_shows_the_failing_rows_until_they_are_sent_again(pipeline):
    check_stock_shows_its_failure(pipeline)

    pipeline.run("bronze/stock")  # it migrates the warehouse, and leaves the Silver alone
    check_stock_shows_its_failure(pipeline)

    with pytest.raises(RunFailed) as caught:
        pipeline.run("silver/stock")
    error = caught.value.errors["silver/stock"]
    assert isinstance(error, RuleFailed)
    assert error.failures == {"in_stock": 2, "shelved": 1}
    check_stock_shows_its_failure(pipeline)

    story.deliver(pipeline, story.LATER_FILES, day=5)
    pipeline.run(["bronze/stock", "silver/stock"])
    assert set(pipeline.status()["status"]) == {"IDLE"}
    found = look(pipeline, "silver/stock")
    assert found.error is None
    assert found.standing_rule_failures == {"plausible": 1}


def test_a_table_is_synced_until_its_watermark_before_its_first_run(pipeline):
    for _ in range(2):
        status = pipeline.status().set_index("asset")
        assert status.loc["bronze/web_orders", "synced_until"] == status.loc["bronze/web_orders", "watermark"]
        pipeline.run("bronze/stock")  # which migrates the warehouse


def test_open_rejects_and_failed_rules_show_before_any_run(pipeline):
    assert look(pipeline, "bronze/web_orders").open_rejects == 1
    orders = look(pipeline, "silver/orders")
    assert orders.open_rejects == 2
    assert orders.standing_rule_failures == {"not_negative": 1, "modest": 1}


# The lasting warnings


def test_the_first_run_mends_what_the_release_only_warned_of(later_period, engine):
    found = later_period(engine)["data"]
    mended = rows_after("after the remedies", recorded(VERSION, engine)["data"])
    for table in ("silver/suppliers", "silver/customers", "silver/payments"):
        assert rows_after("increment", found)[table] == mended[table], table


def test_a_stored_warning_that_no_run_can_mend_is_a_stop_until_its_remedy(later_period, engine):
    found = later_period(engine)["data"]
    for step in ("quiet", "quiet again", "dry run", "increment"):
        assert "`function` changed" in found[step]["errors"]["bronze/tickets"], step
        assert "someone else has changed it" in found[step]["errors"]["silver/clicks"], step
    assert found["after the remedies"]["errors"] == {}


def test_no_stored_warning_is_repeated(later_period, engine):
    warned = {step: list(tables) for step, tables in later_period(engine)["warnings"].items() if tables}
    assert warned == {"quiet again": ["bronze/clicks"]}  # of the unfinished line in its growing file


def test_confirm_passes_those_stops_once_they_have_been_reported(pipeline):
    stopped = ["bronze/tickets", "silver/clicks"]
    with pytest.raises(RunFailed) as caught:
        pipeline.run(stopped, confirm=True)
    assert sorted(caught.value.errors) == stopped
    for confirm in (True, False):
        results = pipeline.run(stopped, confirm=confirm)
        assert [result.warnings for result in results.values()] == [(), ()]
