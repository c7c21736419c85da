"""Records that lack fields: `when_absent`, its stop, and Debezium's unavailable value."""

import json

import pytest

from incremental_assets import DeclarationError
from incremental_assets.core import unavailable
from tests.site import counts

COLUMNS = {"id": "bigint", "name": "text", "plan": {"type": "text", "optional": True}}
ORDERED = COLUMNS | {"at": "integer"}
ERASES = "lack a field in which their key has a value"
FUNCTION = """
def rows(state):
    state["calls"] = state.get("calls", 0) + 1
    return [[{"id": 1, "name": "Ann", "plan": "free"}], [{"id": 1, "plan": None}]][min(state["calls"], 2) - 1]
"""


def send(site, *records):
    site.deliver(*map(json.dumps, records), suffix=".jsonl")


def load(site, *records):
    send(site, *records)
    return site.run()


@pytest.mark.parametrize(("setting", "name"), [("keep", "Ann"), ("clear", None)])
@pytest.mark.parametrize("one_run", [True, False])
@pytest.mark.everywhere
@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_an_absent_field_stops_the_table_until_its_meaning_is_set(site, setting, name, one_run):
    site.declare(COLUMNS)
    send(site, {"id": 1, "name": "Ann"})
    if not one_run:
        site.run()
    send(site, {"id": 1, "plan": "pro"})
    assert "Ann" not in str(site.fails(DeclarationError, rf"{ERASES} \(1 lack name\)"))
    site.fails(DeclarationError, ERASES, confirm=True)
    site.silver["when_absent"] = setting
    site.run()
    assert site.rows() == [(1, name, "pro")]


def test_sparse_records_that_erase_nothing_and_explicit_nulls_do_not_stop(site):
    site.declare(COLUMNS)
    load(site, {"id": 1, "name": "Ann"}, {"id": 2, "name": "Bo", "plan": "pro"})
    load(site, {"id": 1, "name": "Anna"}, {"id": 2, "name": "Bo", "plan": None}, {"id": 2, "name": "Bob"})
    assert site.rows() == [(1, "Anna", None), (2, "Bob", None)]


def test_whole_records_get_no_mark(site):
    site.declare(COLUMNS)
    load(site, {"id": 1, "name": "Ann", "plan": None})
    assert "audit__nulls" not in site.pipeline.read("bronze/t")


def test_a_file_that_lacks_an_optional_column(site):
    site.declare(COLUMNS)
    site.load("id,name,plan", "1,Ann,pro")
    site.deliver("id,name,tier", "1,,gold")
    site.fails(DeclarationError, "1 lack plan")
    site.silver["when_absent"] = "keep"
    site.run()
    assert site.rows() == [(1, None, "pro")]
    site.silver["when_absent"] = None
    site.silver["columns"] = COLUMNS | {"plan": {"type": "text", "source_column": ["plan", "tier"]}}
    site.run()
    assert site.rows() == [(1, None, "gold")]


def test_a_default_settles_it(site):
    site.declare(COLUMNS | {"plan": {"type": "text", "default": "free"}})
    load(site, {"id": 1, "name": "Ann", "plan": "pro"}, {"id": 1, "name": "Ann"})
    assert site.rows() == [(1, "Ann", "free")]


def test_a_functions_dicts_are_patches_too(site):
    (site.folder / "patch_feed.py").write_text(FUNCTION)
    site.declare(COLUMNS, bronze={"python": {"function": "patch_feed:rows"}}, when_absent="keep")
    site.run()
    site.run()
    assert site.rows() == [(1, "Ann", None)]


def test_flat_lines_that_take_the_quick_way_tell_absent_from_null(site):
    site.declare(COLUMNS, when_absent="keep")
    whole = [{"id": number, "name": "Ann", "plan": "free", "pad": "x" * 500} for number in range(5000)]
    load(site, *whole, {"id": 1, "plan": None}, {"id": 2, "name": None}, {"id": 3, "plan": "n"})
    assert site.rows()[1:4] == [(1, "Ann", None), (2, None, "free"), (3, "Ann", "n")]


def test_a_late_record_gives_a_column_that_bronze_did_not_have(site):
    site.declare(ORDERED, when_absent="keep", order_by=["at"])
    load(site, {"id": 1, "at": 2, "name": "Ann"})
    send(site, {"id": 1, "at": 1, "name": "An", "plan": "pro"})
    assert counts(site.run(dry_run=True)) == counts(site.run()) == {"updated": 1}
    assert site.rows() == [(1, "Ann", "pro", 2)]


def test_a_null_object_clears_its_fields_and_an_empty_one_does_not(site):
    site.declare({"id": "bigint", "home_city": "text"}, files={"flatten": True}, when_absent="keep")
    load(site, *({"id": number, "home": {"city": "Oslo"}} for number in (1, 2, 3, 4)))
    load(site, {"id": 1, "home": None}, {"id": 2, "home": {}}, {"id": 3, "home": {"zip": 1}})
    load(site, {"id": 4, "home": None})
    assert site.rows() == [(1, None), (2, "Oslo"), (3, "Oslo"), (4, None)]


def test_a_purge_leaves_each_columns_supplier_for_a_late_patch(site):
    site.declare(ORDERED, when_absent="keep", order_by=["at"])
    load(site, {"id": 1, "at": 1, "name": "A"}, {"id": 1, "at": 2, "plan": "a"}, {"id": 1, "at": 5, "name": "B"})
    site.config["bronze"]["t"]["retention"] = 0
    site.pipeline.purge()
    assert site.rows("at", table="bronze/t") == [("2",), ("5",)]
    load(site, {"id": 1, "at": 3, "name": "late", "plan": "late"})
    assert site.rows() == [(1, "B", "late", 5)]


def test_a_value_whose_record_was_deleted_by_hand_is_not_lost_unasked(site):
    site.declare(ORDERED, when_absent="keep", order_by=["at"])
    load(site, {"id": 1, "at": 1, "name": "Ann"})
    load(site, {"id": 1, "at": 3, "plan": "pro"})
    site.sql("DELETE FROM {bronze} WHERE name IS NOT NULL")
    send(site, {"id": 1, "at": 2, "plan": "free"})
    site.confirmed("would lose values that their patches kept")
    assert site.rows() == [(1, None, "pro", 3)]


@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_a_rule_judges_what_a_patch_supplies_and_then_the_patched_row(site):
    rules = {"named": "name IS NOT NULL", "differ": "name <> plan"}
    site.declare(COLUMNS, when_absent="keep", rules=rules, max_reject_ratio=1)
    load(site, {"id": 1, "name": "Ann"})
    assert counts(load(site, {"id": 1, "plan": "pro"}, {"id": 1, "name": None})) == {"updated": 1, "rejected": 1}
    send(site, {"id": 1, "plan": "Ann"})
    site.fails(Exception, "1 row of .* would fail the rule differ")
    load(site, {"id": 1, "plan": "max"})
    assert site.rows() == [(1, "Ann", "max")]


def test_a_rejected_patch_stays_open_until_its_fields_are_sent_again(site):
    site.declare(COLUMNS | {"n": "integer"}, when_absent="keep", max_reject_ratio=1)
    load(site, {"id": 1, "name": "Ann", "n": 1}, {"id": 1, "n": "x"})
    assert load(site, {"id": 1, "plan": "pro"}).open_rejects == 1
    assert load(site, {"id": 1, "n": 2}).open_rejects == 0


@pytest.mark.engines("duckdb", "postgres", "snowflake")  # where Bronze has that name
def test_patches_through_sql(site):
    sql = "SELECT id, name, {} AS plan, audit__ingest_timestamp, audit__update_timestamp FROM bronze.t"
    site.declare(COLUMNS, when_absent="keep", sql=sql.format("plan"))
    load(site, {"id": 1, "name": "Ann"}, {"id": 1, "plan": "pro"})
    assert site.rows() == [(1, "Ann", "pro")]
    site.silver["sql"] = sql.format("NULLIF(plan, 'pro')")
    site.fails(DeclarationError, "`sql` computes plan")


def test_a_source_that_lacks_a_column_leaves_it_to_the_other(site):
    (site.folder / "plans").mkdir()
    site.declare({**COLUMNS, "name": {"type": "text", "optional": True}}, when_absent="keep", source=["t", "plans"])
    site.config["bronze"]["plans"] = {"files": {"path": "plans", "captured_at": "%Y%m%d.csv"}}
    (site.folder / "plans" / "20261001.csv").write_text("id,plan\n1,pro\n")
    site.load("id,name", "1,Ann")
    assert site.rows() == [(1, "Ann", "pro")]


@pytest.mark.parametrize("settings", [{"key": []}, {"replace_by": ["name"]}, {"files": {"snapshot": True}}])
def test_keep_is_refused_where_a_delivery_is_the_whole_truth(site, settings):
    site.declare(COLUMNS, when_absent="keep", **settings)
    with pytest.raises(DeclarationError, match="when_absent"):
        site.run()


@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_the_unavailable_value_keeps_in_each_spelling_with_no_setting(site):
    site.declare({"id": "bigint", "v": "text"})
    values = [json.loads(text) if text[0] in "[{" else text for text in unavailable.SPELLINGS]
    load(site, *({"id": number, "v": "real"} for number in range(len(values))))
    result = load(site, *({"id": number, "v": value} for number, value in enumerate(values)))
    assert counts(result) == {"unchanged": len(values)}
    assert set(site.rows("v")) == {("real",)}


def test_the_unavailable_value_in_csv_waits_for_a_late_supplier(site):
    site.declare({"id": "bigint", "v": "binary", "at": "integer"}, order_by=["at"])
    site.load("id,v,at", f"1,{b'__debezium_unavailable_value'.hex()},2")
    assert site.rows() == [(1, None, 2)]
    site.load("id,v,at", "1,CAFE,1")
    assert site.rows() == [(1, b"\xca\xfe", 2)]


@pytest.mark.parametrize(("setting", "left"), [("keep", [1, 4]), ("clear", [4])])
@pytest.mark.parametrize("one_run", [True, False])
@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_a_record_that_lacks_its_list_deletes_no_child_unasked(site, setting, left, one_run):
    columns = {"id": "bigint", "place": {"type": "integer", "source_column": "audit__index"}, "lines_qty": "integer"}
    deletes = {"column": "op", "values": ["D"], "optional": True}
    site.declare(
        columns, unnest="lines", replace_by="id", key=["id", "place"], deleted_when=deletes, max_delete_ratio=1
    )
    send(site, *({"id": number, "lines": [{"qty": 1}]} for number in range(1, 6)), {"id": 6})
    if not one_run:
        site.run()
    unchanged = {"id": 4, "lines": "__debezium_unavailable_value"}
    send(site, {"id": 1}, {"id": 2, "lines": []}, {"id": 3, "lines": None}, unchanged, {"id": 5, "op": "D"})
    site.fails(DeclarationError, "1 record lacks lines")
    site.silver["when_absent"] = setting
    assert site.run().rejected_rows == 0
    assert site.rows("id") == [(number,) for number in left]
    assert site.run(mode="rebuild").affected_rows == 0


def test_patches_of_one_key_in_one_file_do_not_contradict_a_guessed_key(site):
    site.declare(COLUMNS, when_absent="keep", guessed=True)
    load(site, {"id": 1, "name": "Ann", "plan": "free"}, {"id": 1, "plan": "pro"}, {"id": 1, "name": "Anne"})
    assert site.rows() == [(1, "Anne", "pro")]
    send(site, {"id": 2, "name": "Bob", "plan": "free"}, {"id": 2, "name": "Cy", "plan": "pro"})
    site.fails(DeclarationError, "was guessed")
