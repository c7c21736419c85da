"""The block `replicate`, as a declaration."""

from datetime import timedelta
from pathlib import Path

import jsonschema
import pytest

from incremental_assets import DeclarationError, History, Pipeline
from incremental_assets.declaration import Replicate
from incremental_assets.declaration.schema import json_schema

CONNECTIONS = {"shop": {"type": "mysql", "url": {"env": "SHOP_URL"}}}


def declared(tables, top=None, **shared):
    return {"connections": CONNECTIONS, "replicate": {"shop": {"tables": tables, **shared}}, **(top or {})}


def test_a_line_is_a_bronze_and_a_silver():
    tables = {
        "actor": None,
        "rental": {"key": "rental_id", "cursor": "at", "history": False, "retention": None, "columns": ["a"]},
        "events": {"table": '"Events"', "columns": {"id": "bigint"}, "target_table": "a.b", "rules": {"r": "id > 0"}},
        "other": {"table": "sales.other", "schedule": "@daily"},
        "chosen": {"query": "SELECT 1 AS id"},
    }
    content = declared(tables, schema="public", key="id", history=True, retention="90d", overlap="1m")
    jsonschema.validate(content, json_schema())
    pipeline = Pipeline(**content)
    bronze = pipeline.bronze
    silver = pipeline.silver
    named = ["public.actor", "public.rental", 'public."Events"', "sales.other", None]
    assert [table.database.table for table in bronze.values()] == named
    assert (bronze["actor"].retention, bronze["rental"].retention) == (timedelta(days=90), None)
    assert (silver["actor"].history, silver["rental"].history, silver["rental"].key) == (
        History(),
        None,
        ("rental_id",),
    )
    assert (bronze["rental"].database.columns, silver["rental"].columns) == (("a",), {})
    assert (bronze["events"].database.columns, list(silver["events"].columns)) == ((), ["id"])
    assert (bronze["events"].target_table, silver["events"].target_table) == (None, "a.b")
    assert (bronze["actor"].marks_deletes, bronze["rental"].marks_deletes) == (True, True)
    assert Pipeline(**pipeline.model_dump(mode="json")) == pipeline


def test_in_python_it_takes_objects_and_changes_none_of_them():
    bronze = {}
    block = Replicate(tables={"t": {"key": "id", "history": History()}}, overlap=timedelta(0))
    pipeline = Pipeline(connections=CONNECTIONS, replicate={"shop": block}, bronze=bronze)
    assert (list(map(str, pipeline.tables)), bronze) == (["bronze/t", "silver/t"], {})
    assert Pipeline(**pipeline.model_dump(mode="json")).tables == pipeline.tables
    assert Pipeline(bronze={"f": {"files": {"path": "x"}}}).silver == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (declared({"t": {}}), "replicate.shop.tables.t.key: this setting is required"),
        (declared({"t": {"key": "id", "cursr": "a"}}), "replicate.shop.tables.t: unknown key 'cursr'; did you mean"),
        (declared({"t": {"key": "id"}}, shema="a"), "replicate.shop: unknown key 'shema'; did you mean 'schema'"),
        (declared({"t": {"key": "id"}}, overlap="soon"), "replicate.shop.tables.t.overlap: 'soon' is not a duration"),
        (declared({"t": {"key": "id"}}, table="a"), "cannot hold for every table"),
        (declared({"t": {"key": "id"}}, schema="a; b"), "not a schema's name"),
        (declared({"t": "id"}), r"as in \{key: id\}"),
        (declared({"t": {"key": "id"}}, prefix="shop__"), "replicate.shop.prefix: .* cannot start a name"),
        (declared({"t" * 44: {"key": "id"}}, prefix="shop_"), "shorten `prefix`"),
        (declared({"Events": {"key": "id"}}), "cannot be a name"),
        (declared({"t": {"key": "id", "start": "2026-01-01"}}), "`start` is a time of the `cursor`"),
        (declared({"t": {"key": "id"}}, {"connections": {}}), "no connection is named 'shop'"),
        (declared({"t": {"key": "id"}}, {"bronze": {"t": {"files": {"path": "x"}}}}), "another table is named 't'"),
        (
            declared({"t": {"key": "id"}}, {"bronze": {"a_t": {"files": {"path": "x"}}}}, prefix="a_"),
            "replicate.shop.tables.t: another table is named 'a_t'.*`prefix`",
        ),
        ({"connections": CONNECTIONS}, "there is no table"),
    ],
)
def test_a_mistake_is_named_by_its_place(content, message):
    with pytest.raises(DeclarationError, match=message):
        Pipeline.from_content(content, Path(), "pipeline.yaml")


def test_a_prefix_names_the_tables_and_not_their_source():
    content = declared({"t": {"key": "id"}, "u": {"key": "id", "table": "other"}}, prefix="shop_", schema="public")
    content["bronze"] = {"t": {"files": {"path": "x"}}}
    pipeline = Pipeline(**content)
    assert [pipeline.bronze[name].database.table for name in ("shop_t", "shop_u")] == ["public.t", "public.other"]
    assert {name: table.sources for name, table in pipeline.silver.items()} == {
        "shop_t": ("shop_t",),
        "shop_u": ("shop_u",),
    }
    assert Pipeline(**pipeline.model_dump(mode="json")) == pipeline
    jsonschema.validate(content, json_schema())
