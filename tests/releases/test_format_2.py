"""Warehouses of format 2 go on as they would have in their release. 2/story.py says what they hold."""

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


def test_the_later_period_has_the_same_counts_rows_and_hashes(later_period, engine):
    found = later_period(engine)["data"]
    wanted = recorded(VERSION, engine)["data"]
    assert list(found) == list(wanted)
    for step in wanted:
        assert found[step] == wanted[step], step


def test_a_rebuild_changes_nothing_that_the_release_stored(pipeline):
    before = story.read_tables(pipeline)
    reject_ids = set(pipeline.read("silver/orders__rejects")["audit__reject_id"])
    feed_keys = set(pipeline.read("silver/orders__changes")["idempotency_key"])
    # A rebuild is meant to change the other three, which have an edit to apply, a row to restore or a rule to fail.
    names = set(pipeline.silver) - {"tickets", "clicks", "stock"}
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
    assert "2 rows fail the rule in_stock and 1 rows fail the rule shelved" in stock["last_error"]

    found = look(pipeline, "silver/stock")
    assert found.error == stock["last_error"]
    assert found.result.standing_rule_failures == {"in_stock": 2, "shelved": 1, "plausible": 1}
    assert found.result.open_rejects == 1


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
    assert found.result.standing_rule_failures == {"plausible": 1}


def test_open_rejects_and_failed_rules_show_before_any_run(pipeline):
    assert look(pipeline, "bronze/web_orders").result.open_rejects == 1
    orders = look(pipeline, "silver/orders").result
    assert orders.open_rejects == 2
    assert orders.standing_rule_failures == {"not_negative": 1, "modest": 1}


# The lasting warnings

# By table, some words of each lasting warning that the release stored.
LASTING_WARNINGS = {
    "bronze/suppliers": ["`quote` changed"],
    "bronze/customers": ["`where` changed"],
    "bronze/payments": ["gained `currency`", "no longer has `memo`"],
    "bronze/tickets": ["`function` changed"],
    "silver/clicks": ["someone else has changed it"],
    "silver/tickets": ["The way to read owner changed", "The rule has_subject changed"],
}


def test_the_later_period_has_the_same_warnings(later_period, engine):
    found = later_period(engine)["warnings"]
    wanted = recorded(VERSION, engine)["warnings"]
    assert list(found) == list(wanted)
    for step in wanted:
        assert found[step] == wanted[step], step


def test_each_stored_warning_lasts_until_its_remedy(later_period, engine):
    warnings = later_period(engine)["warnings"]
    for step in ("quiet", "quiet again", "dry run", "increment"):
        for key, phrases in LASTING_WARNINGS.items():
            for phrase in phrases:
                assert phrase in " ".join(warnings[step][key]), step
    assert warnings["after the remedies"] == {}


def test_confirm_as_the_first_run_ends_every_stored_warning(pipeline):
    for confirm in (True, False):
        results = pipeline.run(list(LASTING_WARNINGS), confirm=confirm)
        assert {key: result.warnings for key, result in results.items() if result.warnings} == {}
