"""Rules: conditions on each row's typed values."""

import pytest

from incremental_assets import DeclarationError, RuleFailed
from tests.site import counts

COLUMNS = {"id": "bigint", "amount": "integer", "country": "text"}
HEADER = "id,amount,country"
KNOWN = {"check": "country IN ('DE', 'FR') -- our markets", "on_fail": "warn"}


@pytest.mark.everywhere
def test_a_row_is_rejected_or_warned_of_by_its_rule(site):
    rules = {"not_negative": "amount >= 0", "known": KNOWN, "modest": "amount < 100 OR country = 'DE'"}
    site.declare(COLUMNS, rules=rules, deleted_when={"column": "country", "values": ["gone"]})
    site.deliver(HEADER, "1,5,DE", "2,-1,DE", "3,,", "4,1,UK", "5,-9,gone", "6,x,UK", "7,100,FR")
    result = site.run()
    assert counts(result) == {"inserted": 3, "rejected": 3, "unchanged": 1}
    assert result.rule_failures == result.standing_rule_failures == {"not_negative": 1, "known": 1, "modest": 1}
    assert site.rows("id", "audit__column", "audit__value", "audit__reason", table="silver/t__rejects") == [
        ("2", "amount", "-1", "fails the rule not_negative"),
        ("6", "amount", "x", "not a valid integer"),
        ("7", "amount, country", "100, FR", "fails the rule modest"),
    ]
    quiet = site.run()
    assert (quiet.rule_failures, quiet.standing_rule_failures) == ({}, result.rule_failures)
    site.deliver(HEADER, "2,1,DE", "4,1,FR")
    assert site.run().standing_rule_failures == {"modest": 1}


def test_a_row_names_every_rule_that_rejects_it(site):
    site.declare(COLUMNS, rules={"a": "amount > 0", "b": "amount > 1", "c": "amount < 9"})
    site.deliver(HEADER, "1,0,DE")
    result = site.run()
    assert result.reject_reasons == {"amount: fails the rule a, b": 1}
    assert result.standing_rule_failures == {"a": 1, "b": 1}


def test_a_rule_that_fails_stops_the_merge_until_the_row_is_sent_again(site):
    site.declare(COLUMNS, rules={"not_negative": {"check": "amount >= 0", "on_fail": "fail"}})
    site.load(HEADER, "1,5,DE")
    site.deliver(HEADER, "1,6,DE", "2,-1,DE")
    for options in ({}, {"confirm": True}, {"dry_run": True}):
        error = site.fails(
            RuleFailed, r"1 row fails the rule not_negative: see .*csv, row \d. Nothing was written", **options
        )
        assert error.__cause__.failures == {"not_negative": 1}
    assert site.rows() == [(1, 5, "DE")]
    assert site.load(HEADER, "2,1,DE") == {"inserted": 1, "updated": 1, "rejected": 1}
    assert site.run(mode="rebuild").open_rejects == 0


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.parametrize("check", ["CAST(country AS INTEGER) > 0", "amuont > 0", "id IN (SELECT id FROM nowhere)"])
def test_a_rule_that_the_warehouse_refuses_fails_the_table_by_its_name(site, check, caplog):
    site.declare(COLUMNS, rules={"fine": "id > 0", "broken": check})
    site.deliver(HEADER, "1,5,S3CRET")
    error = site.fails(DeclarationError, "The rule broken cannot be evaluated. Nothing was written")
    assert ("The warehouse said" in str(error)) == ("CAST" not in check)
    assert error.__cause__.__context__ is None
    assert "S3CRET" not in f"{error} {site.state()} {site.pipeline.runs().to_csv()} {caplog.text}"
    site.silver["rules"]["broken"] = "amount > 0"
    assert counts(site.run()) == {"inserted": 1}


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_row_whose_reference_comes_late_is_an_open_reject_until_it_is_replayed(site):
    countries = site.create("countries", code="text")
    site.insert(countries, ("DE",))
    site.declare(COLUMNS, rules={"known": f"country IN (SELECT code FROM {countries})"})
    assert site.load(HEADER, "1,5,DE", "2,5,FR") == {"inserted": 1, "rejected": 1}
    site.insert(countries, ("FR",))
    assert site.run().open_rejects == 1
    assert site.run(mode="replay_rejects").open_rejects == 0
    assert (site.rows("id"), site.run(mode="rebuild").affected_rows) == ([(1,), (2,)], 0)


@pytest.mark.engines("duckdb", "postgres")
def test_sql_that_adds_up_the_rows_of_one_load_equals_a_rebuild(site):
    origin = "audit__source_file, audit__ingest_timestamp, audit__update_timestamp"
    sql = f"SELECT id, SUM(CAST(n AS INTEGER)) AS n, {origin} FROM bronze.t GROUP BY id, {origin}"
    site.declare({"id": "bigint", "n": "integer"}, sql=sql, history=True, rules={"small": "n < 100"})
    site.load("id,n", "1,1", "1,2", "2,5", hour=5)
    site.load("id,n", "1,10", "1,20", hour=1)
    site.load("id,n", "2,60", "2,60", hour=9)
    for mode in ("incremental", "rebuild"):
        site.run(mode=mode)
        assert site.rows() == [(1, 3), (2, 5)]
        assert site.rows(table="silver/t__history") == [(1, 3), (1, 30), (2, 5)]


def test_an_edited_rule_applies_to_the_whole_table(site):
    site.declare(COLUMNS, rules={"big": "amount > 5"})
    site.load(HEADER, "1,3,DE", "2,9,DE")
    site.silver["rules"]["big"] = "amount  >  5 /* as agreed */"
    assert site.run().status == "NO_DATA_TO_MERGE"
    site.silver["rules"]["big"] = "amount BETWEEN 1 AND 8"
    site.silver["max_delete_ratio"] = 1
    site.deliver(HEADER, "3,9,DE")
    edited = site.run()
    assert (site.rows("id"), edited.warnings, edited.standing_rule_failures) == ([(1,)], (), {"big": 2})
    assert site.run(mode="rebuild").affected_rows == 0


def test_a_new_warning_rule_counts_the_rows_that_are_there(site):
    site.declare(COLUMNS)
    site.load(HEADER, "1,3,UK")
    site.silver["rules"] = {"known": KNOWN}
    assert site.run().standing_rule_failures == {"known": 1}


def test_a_key_that_a_rule_rejects_in_a_snapshot_is_not_deleted(site):
    site.declare(COLUMNS, files={"snapshot": True}, rules={"not_negative": "amount >= 0"})
    site.load(HEADER, "1,3,DE", "2,3,DE")
    assert site.load(HEADER, "1,-3,DE", "2,3,DE") == {"rejected": 1, "unchanged": 1}
    assert site.rows("id", "amount") == [(1, 3), (2, 3)]


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"r": "amount >="}, r"silver.t.rules.r: 'amount >=' does not parse"),
        ({"r": "amount > 0) OR (1 = 1"}, "does not parse"),
        ({"r": "amount > 0; DROP TABLE t"}, "is not a condition"),
        ({"r": "SELECT 1"}, "is not a condition"),
        ({"r": ""}, "is not a condition"),
        ({"r": "amount > AVG(amount)"}, "looks at several rows"),
        ({"r": "id NOT IN (SELECT id FROM silver.t)"}, "reads its own table.*`on_fail: warn`"),
        ({"r": {"check": "id > 0", "on_fail": "drop"}}, "on_fail"),
        ({"unique_keys": "id > 0"}, "the name of a built-in check"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_at_load(site, rules, message):
    site.declare(COLUMNS, rules=rules)
    with pytest.raises(DeclarationError, match=message):
        site.run()
