"""`unnest`: child tables, and the lists that they are read from."""

import json
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from incremental_assets import DeclarationError, Pipeline
from incremental_assets.cli import main
from tests.site import counts

POSITION = {"type": "integer", "source_column": "audit__index"}
CHILD = {"unnest": "lines", "replace_by": "id", "key": ["id", "position"]}
on_all = pytest.mark.everywhere


def declare(site, fields=None, **settings):
    """Declare a child table. `fields` are its columns beside the parent's id and the position."""
    fields = {"lines_qty": "integer"} if fields is None else fields
    site.declare({"id": "bigint", "position": POSITION, **fields}, **CHILD | {"max_reject_ratio": 1} | settings)


def order(number, *quantities, **others):
    return {"id": number, "lines": [{"qty": quantity} for quantity in quantities], **others}


def load(site, *records, hour=None, **options):
    lines = [record if isinstance(record, str) else json.dumps(record) for record in records]
    site.deliver(*lines, hour=hour, suffix=".jsonl")
    return counts(site.run(**options))


def load_texts(site, *texts):
    """Load one record for each text, which is its list as it was written."""
    cells = ['"' + text.replace('"', '""') + '"' for text in texts]
    return site.load("id,lines", *(f"{number},{cell}" for number, cell in enumerate(cells, 1)))


def rejects(site):
    return site.rows("id", "audit__column", "audit__reason", table="silver/t__rejects")


@on_all
def test_the_recipe_takes_away_the_lines_that_an_order_has_lost(site):
    manual = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
    site.config |= yaml.safe_load(manual.partition("## Child tables")[2].split("```")[1].removeprefix("yaml"))
    site.landing = site.landing / "orders"
    site.landing.mkdir()

    def send(*records):
        site.deliver(*(json.dumps(record | {"customer": "Ann"}) for record in records), suffix=".jsonl")
        return counts(site.pipeline.run()["silver/order_lines"])

    assert send(order(1, 5, 6, 7, updated_at="2026-01-02"), order(2, 8, updated_at="2026-01-02")) == {"inserted": 4}
    again = send(order(1, 9, updated_at="2026-01-03"), order(2, updated_at="2026-01-03"))
    assert again == {"updated": 1, "deleted": 3, "unchanged": 1}
    assert send(order(1, 1, 2, updated_at="2026-01-01"), order(2, 3, updated_at="2026-01-01")) == {"stale": 3}
    assert site.rows("order_id", "position", "qty", table="silver/order_lines") == [(1, 1, 9)]
    assert site.rows("id", table="silver/orders") == [(1,), (2,)]


@on_all
@pytest.mark.exhaustive("snowflake", "oracle")
def test_numbers_keep_every_digit(site):
    exact = {"type": "decimal(38,20)", "source_column": "lines_v"}
    declare(site, {"lines_v": "text", "lines": "text", "exact": exact}, on_bad_value="set_null")
    values = ["0.12345678901234567891", "1.50", "-1E+400", "9" * 45, '"a \\" 1.0, \\\\"', "true", '{"x":[1.10,"2"]}']
    elements = [f'{{"v":{value}}}' for value in values]
    load_texts(site, f"[{', '.join(elements)}]", '[1.10, "7 é", null, [2.0], false]')
    values[4] = 'a " 1.0, \\'
    bare = ["1.10", "7 é", None, "[2.0]", "false"]
    found = site.rows("id", "position", "lines_v", "lines")
    assert [row[2:] for row in found] == [*zip(values, elements, strict=True), *((None, text) for text in bare)]
    assert site.rows("id", "position", "exact")[0][2] == Decimal(values[0])


@on_all
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_field_is_found_by_its_own_name_or_in_any_word_style(site):
    odd = ["it's", 'a"b', "x/y~0", "p.q", "Price ($)", "back\\slash", "数量", "0"]
    columns = {f"c{number}": {"type": "text", "source_column": f"lines_{name}"} for number, name in enumerate(odd)}
    declare(site, {"lines_unit_price": "integer", **columns})
    element = {"inner": {"unit_price": 0}, "UnitPrice": 3} | {name: f"of {name}" for name in odd}
    load(site, {"id": 1, "lines": [element, {"unit-price": 4}, ["first"]]})
    nothing = [None] * len(odd)
    assert site.rows() == [(1, 1, 3, *(f"of {name}" for name in odd)), (1, 2, 4, *nothing), (1, 3, None, *nothing)]


@on_all
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_value_that_is_no_list_is_rejected_and_leaves_the_children(site):
    declare(site)
    broken = ['{"qty": 1}', "7", "text", '[{"qty": 1}', "[1] [2]", "[1 2]", '["a]', '[{"qty"}]', '["\\x"]', "[01]"]
    empty = ["", "null", " [ ] "]
    load_texts(site, *['[{"qty": 5}]'] * len([*broken, *empty]))
    assert load_texts(site, *broken, *empty) == {"rejected": len(broken), "deleted": 3, "unchanged": 3}
    assert site.rows() == [(number, 1, 5) for number in range(1, len(broken) + 1)]
    assert {row[1:] for row in rejects(site)} == {("lines", "not a JSON list")}
    assert site.run(mode="replay_rejects").open_rejects == len(broken)
    load_texts(site, "[]")
    assert site.run().open_rejects == len(broken) - 1


@on_all
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_list_as_long_as_a_field_may_be_on_oracle_is_read_whole(site):
    declare(site)
    assert load(site, order(1, *range(300))) == {"inserted": 300}
    assert site.rows()[-1] == (1, 300, 299)


@pytest.mark.engines("duckdb")
def test_a_number_keeps_its_point_beside_text_with_a_decimal_comma(site):
    declare(site, {"lines_qty": "decimal(9,3)"}, decimal_separator=",")
    load(site, order(1, 1.125, "1.125", "2,5"))
    assert site.rows("position", "lines_qty") == [(1, Decimal("1.125")), (2, 1125), (3, Decimal("2.5"))]


@pytest.mark.engines("duckdb")
def test_an_element_that_fails_a_rule_keeps_its_row_until_a_replay_lets_it_in(site):
    site.sql("CREATE TABLE most AS SELECT 5 AS qty")
    declare(site, rules={"small": {"check": "lines_qty <= (SELECT qty FROM most)"}})
    load(site, order(1, 1, 2, 3))
    assert load(site, order(1, 4, 9)) == {"updated": 1, "rejected": 1, "deleted": 1}
    assert site.rows() == [(1, 1, 4), (1, 2, 2)]
    site.sql("UPDATE most SET qty = 10")
    assert site.run(mode="replay_rejects").open_rejects == 0
    assert site.rows() == [(1, 1, 4), (1, 2, 9)]


@on_all
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_field_that_no_element_has_stops_the_table(site):
    declare(site, {"lines_qtty": "integer", "lines_note": "text"})
    site.deliver(json.dumps({"id": 1, "lines": [{"qty": 1, "note": None}]}), suffix=".jsonl")
    site.fails(DeclarationError, "No element of lines has the field qtty")
    declare(site, {"lines_qty": "integer", "lines_note": "text"})
    assert counts(site.run()) == {"inserted": 1}


@on_all
@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_a_field_that_vanishes_from_the_elements_erases_no_value_unasked(site):
    declare(site)
    load(site, order(1, 5), order(2, 6))
    assert load(site, order(2, None)) == {"updated": 1}
    assert load(site, {"id": 3, "lines": [{"note": "erases nothing"}]}) == {"inserted": 1}
    site.deliver(json.dumps({"id": 1, "lines": [{"quantity": 7}]}), suffix=".jsonl")
    site.fails(DeclarationError, "No element of lines has the field qty.*If the field was renamed")
    declare(site, {"lines_qty": {"type": "integer", "source_column": ["lines_qty", "lines_quantity"]}})
    site.run()
    assert site.rows("id", "lines_qty") == [(1, 7), (2, None), (3, None)]


@on_all
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_record_that_lacks_the_list_deletes_no_child_unless_that_is_declared(site):
    declare(site)
    load(site, order(1, 5), order(2, 6), order(3))
    assert load(site, {"id": 2, "lines": None}, {"id": 3}, {"id": 4}) == {"deleted": 1, "unchanged": 3}
    site.deliver('{"id": 1}', suffix=".jsonl")
    site.fails(DeclarationError, "1 record lacks lines")
    site.fails(DeclarationError, "1 record lacks lines", mode="rebuild")
    site.silver["when_absent"] = "keep"
    site.run()
    assert site.rows() == [(1, 1, 5)]
    site.silver["when_absent"] = "clear"
    site.silver["max_delete_ratio"] = 1
    site.run()
    assert site.rows() == []


@pytest.mark.engines("duckdb")
def test_debeziums_unavailable_value_leaves_the_children(site):
    declare(site, {"lines": "text"})
    load(site, {"id": 1, "lines": ["a"]}, {"id": 2, "lines": ["b"]})
    value = "__debezium_unavailable_value"
    assert load(site, {"id": 1, "lines": value}, {"id": 2, "lines": [value]}) == {"unchanged": 2}
    assert site.rows() == [(1, 1, "a"), (2, 1, "b")]


@pytest.mark.engines("duckdb")
def test_without_replace_by_elements_are_rows_of_their_own(site):
    site.declare({"lines_qty": "integer", "id": "bigint"}, unnest="lines", key="lines_qty")
    assert load(site, order(1, 5, 6), order(2)) == {"inserted": 2, "unchanged": 1}
    assert load(site, order(1, 7), order(3, 5)) == {"inserted": 1, "updated": 1}
    assert site.rows() == [(5, 3), (6, 1), (7, 1)]


@on_all
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_parent_that_an_export_lacks_leaves_no_child(site):
    declare(site, files={"snapshot": True}, max_delete_ratio=1, history=True)
    load(site, order(1, 5, 6), order(2, 7), order(3, 8))
    assert load(site, order(1, 1, 2), order(1, 5), order(3, 8)) == {"unchanged": 2, "stale": 2, "deleted": 2}
    assert site.rows() == [(1, 1, 5), (3, 1, 8)]
    site.deliver(json.dumps(order(1, 5)), '{"id": 3, "lines": "cut"}', suffix=".jsonl")
    site.confirmed("rejected for their key")


@pytest.mark.engines("duckdb")
def test_a_function_gives_children_across_checkpoints(site):
    (site.folder / "orders_api.py").write_text(
        "from decimal import Decimal\nfrom incremental_assets import Checkpoint\n"
        "def read(state):\n"
        "    yield {'id': 1, 'lines': [{'qty': 1}, {'qty': 2}]}\n"
        "    yield Checkpoint()\n"
        "    yield {'id': 1, 'lines': [{'qty': Decimal('0.12345678901234567891')}]}\n"
    )
    declare(site, {"lines_qty": "text"}, bronze={"python": {"function": "orders_api:read"}})
    site.run()
    assert site.rows() == [(1, 1, "0.12345678901234567891")]


NATIVE_LISTS = {
    "duckdb": {"JSON": "'[{}]'", "INTEGER[]": "[{}]"},
    "postgres": {"jsonb": "'[{}]'", "json": "'[{}]'", "integer[]": "'{{{}}}'"},
    "snowflake": {"ARRAY": "CAST([{}] AS ARRAY)"},
    "oracle": {"JSON": "JSON(TO_CLOB('[{}]'))", "CLOB": "TO_CLOB('[{}]')"},
}


@pytest.mark.parametrize("kind", ["database", "external"])
@pytest.mark.everywhere
@pytest.mark.exhaustive
def test_a_database_gives_children_from_its_json_or_array_column(site, engine, kind):
    site.create("first", id="bigint")
    for number, (native, literal) in enumerate(NATIVE_LISTS[engine].items()):
        table = f"landed.orders_{number}"
        site.change(f"CREATE TABLE {table} (id INTEGER, lines {native}, changed TIMESTAMP)")
        source = {"database": {"table": table, "key": "id"}}
        if kind == "external":
            source = {"external": {"table": table, "ingest_timestamp": "changed", "update_timestamp": "changed"}}
        declare(site, {"lines": "integer"}, bronze=source, target_table=f"silver.lines_{number}")
        if kind == "database":
            site.config["bronze"]["t"]["target_table"] = f"bronze.orders_{number}"

        def put(parent, values, day, table=table, literal=literal):
            site.change(f"DELETE FROM {table} WHERE id = {parent}")
            row = f"{parent}, {literal.format(values)}, TIMESTAMP '2026-01-0{day} 00:00:00'"
            site.change(f"INSERT INTO {table} SELECT {row}" + (" FROM dual" if engine == "oracle" else ""))

        for parent in (1, 2, 3):
            put(parent, "5,6", day=1)
        assert counts(site.run()) == {"inserted": 6}
        assert counts(site.run()) == {}
        put(1, "7", day=2)
        site.run()
        assert site.rows() == [(1, 1, 7), (2, 1, 5), (2, 2, 6), (3, 1, 5), (3, 2, 6)]
        if kind == "database":
            site.change(f"DELETE FROM {table} WHERE id = 2")
            site.run()
            assert site.rows("id") == [(1,), (3,), (3,)]


@pytest.mark.engines("duckdb")
def test_only_the_places_that_can_matter_are_kept(site):
    declare(site)
    for quantity in range(3):
        load(site, order(1, quantity), order(2))
    assert site.sql("DELETE FROM {silver}", "__parents") == 2
    assert "made again" in site.run().warnings[0]
    assert load(site, order(2, 1), hour=1) == {"stale": 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key": []}, "needs `columns` and a `key`"),
        ({"when_absent": "keep", "fields": {"customer": "text"}}, "but not its 'customer'"),
        ({"key": "position"}, "add 'id' of `replace_by` to `key`"),
        ({"replace_by": ["id", "position"]}, "are the parent's"),
        ({"truncated_when": {"column": "op", "values": "t"}}, "no `truncated_when`"),
    ],
)
@pytest.mark.engines("duckdb")
def test_what_cannot_work_is_refused(site, settings, message):
    declare(site, **settings)
    with pytest.raises(DeclarationError, match=message):
        site.run()


@pytest.mark.engines("duckdb")
def test_init_proposes_a_child_table_for_each_list_of_objects(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.landing = site.landing / "orders"
    site.landing.mkdir()
    lines = [{"id": 7, "unitPrice": 1.25, "it's: #1": "a"}, {"id": 8, "unitPrice": 2.5}]
    records = [{"id": 1, "updated_at": "2026-01-01T10:00:00", "lines": lines, "tags": ["new"]}]
    records.append(records[0] | {"id": 2, "lines": []})
    site.deliver(*map(json.dumps, records), suffix=".jsonl")
    main(["init", "landing/orders"])
    pipeline = Pipeline.from_yaml("pipeline.yaml")
    assert set(pipeline.run()) == {"bronze/orders", "silver/orders", "silver/orders_lines"}
    site.deliver(json.dumps(records[0] | {"updated_at": "2026-01-02T10:00:00", "lines": lines[:1]}), suffix=".jsonl")
    assert counts(pipeline.run()["silver/orders_lines"]) == {"unchanged": 1, "deleted": 1}
    rows = pipeline.read("silver/orders_lines")[["id", "position", "lines_id", "unit_price", "it_s_number_1"]]
    assert rows.values.tolist() == [[1, 1, 7, Decimal("1.25"), "a"]]
