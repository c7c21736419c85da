"""Every setting has one stated effect, which is what a run does after it is edited, and what the runbook says."""

import copy
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import incremental_assets as ia
from incremental_assets import ConfirmationNeeded, RunFailed
from incremental_assets.declaration import Connection, Declaration, Replicate
from incremental_assets.declaration.base import Model
from incremental_assets.sources.database import table_diff
from tests.files.helpers import workbook
from tests.site import Site, counts
from tests.suite.effects import EFFECTS, Effect, settings_with

TITLES = {
    Declaration: "At the top",
    ia.Schemas: "In `schemas`",
    ia.Bronze: "Of a Bronze",
    ia.Files: "In `files`",
    ia.Database: "In `database`",
    ia.Reconcile: "In `reconcile`",
    ia.Log: "In `log`",
    Replicate: "In `replicate`",
    ia.External: "In `external`",
    ia.Python: "In `python`",
    ia.Silver: "Of a Silver",
    ia.Column: "Of a column",
    ia.History: "In `history`",
    ia.Rule: "Of a rule",
    ia.DeletedWhen: "In `deleted_when`",
    ia.TruncatedWhen: "In `truncated_when`",
}
COLUMNS = {"id": "bigint", "n": {"type": "integer"}, "day": {"type": "date"}, "v": "text"}
SOURCE = {"table": "landed.rows", "key": "id", "cursor": "at", "start": "2020-01-01T00:00:00"}
EXTERNAL = {"table": "landed.rows", "ingest_timestamp": "at", "update_timestamp": "at"}
FEED = """
def whole(state):
    yield {"id": 1, "n": 2, "day": "2026-01-01", "v": "a", "op": None}
def once(state):
    yield from [] if state else whole(state)
    state["done"] = True
renamed = once
def lists(state):
    yield from (row | {"lines": [1]} for row in once(state))
"""
# By model: the Bronze to start from, where its block is in the declaration, and a new value for each setting.
EDITS = {
    Declaration: ("files", "", {"name": "shop", "lock_timeout": "5s", "samples": True, "schemas": {}, "parallel": 2}),
    ia.Schemas: ("files", "schemas", {"incremental": "etl", "silver": "clean", "bronze": "raw"}),
    ia.Bronze: (
        "files",
        "bronze.t",
        {"description": "x", "schedule": "@daily", "freshness": "1h", "poll_interval": "1m", "target_table": "raw.t"}
        | {"external": EXTERNAL | {"table": "landed.other"}, "retention": "1d", "protect": {"region": "drop"}},
    ),
    ia.Files: (
        "files",
        "bronze.t.files",
        {
            "path": "./landing",
            "pattern": ["*", "*.xlsx"],
            "exclude": "x",
            "full_load": "LOAD*",
            "growing": True,
            "settle": "1s",
            "storage_options": {"a": 1},
        }
        | {"captured_at": None, "format": "xlsx", "encoding": "cp1250", "delimiter": ";", "skip_rows": 1}
        | {"binary_as": "text", "snapshot": True, "column_names": ["a"], "quote": "none", "escape": "\\"}
        | {"partitions": False, "records": "data", "flatten": True, "debezium": True, "sheet": "Other"},
    ),
    ia.Database: (
        "database",
        "bronze.t.database",
        {"column_types": {"id": "decimal(30,0)"}, "overlap": "1m", "granularity": "1d", "chunk_rows": 5}
        | {"warn_held_after": "1m", "reconcile": {}, "table": "landed.other", "query": "SELECT * FROM landed.rows"}
        | {"columns": ["n", "day", "v", "op"], "where": "id > 0", "key": ["id", "n"], "cursor": "later"}
        | {"timezone": "Asia/Tokyo", "start": "2019-01-01T00:00:00"},
    ),
    ia.Reconcile: (
        "database",
        "bronze.t.database.reconcile",
        {"schedule": "@daily", "repair": True, "deletes": True, "max_delete_ratio": 1},
    ),
    ia.Log: ("", "", {}),
    Replicate: ("", "", {}),
    ia.External: (
        "external",
        "bronze.t.external",
        {"deps": "raw/t", "table": "landed.other", "ingest_timestamp": "later", "update_timestamp": "later"}
        | {"late_within": "1d", "reconcile": {"schedule": None}},
    ),
    ia.ExternalReconcile: ("external", "bronze.t.external.reconcile", {"schedule": "@weekly"}),
    ia.Python: ("once", "bronze.t.python", {"deps": "raw/t", "function": "feed:renamed", "snapshot": True}),
    ia.Silver: (
        "snapshots",
        "silver.t",
        {"description": "x", "schedule": "@daily", "freshness": "1h", "max_reject_ratio": 1, "max_delete_ratio": 1}
        | {"adopt": True, "on_bad_value": "set_null", "null_values": "-", "decimal_separator": ",", "trim": False}
        | {"target_table": "silver.new", "columns": COLUMNS | {"op": "text"}, "ignore_changes": "v", "changes": True}
        | {"skip_snapshots": "20261002T0001_0001.csv", "source": "other", "key": ["id", "n"], "order_by": "day"}
        | {"sql": "SELECT * FROM bronze.t", "deleted_when": None, "history": None, "rules": {}, "guessed": True}
        | {"when_absent": "keep"}
        | {"unnest": "lines", "replace_by": "day", "truncated_when": {"column": "op", "values": "T"}},
    ),
    ia.Column: (
        "files",
        "silver.t.columns.n",
        {"optional": True, "source_column": "id", "null_values": "-", "decimal_separator": ",", "type": "bigint"}
        | {"format": "%d/%m/%Y", "default": 0},
    ),
    ia.History: ("files", "silver.t.history", {"valid_from": "day"}),
    ia.Rule: ("files", "silver.t.rules.positive", {"check": "n > 1", "on_fail": "warn"}),
    ia.DeletedWhen: ("files", "silver.t.deleted_when", {"optional": True, "column": "region", "values": "X"}),
    ia.TruncatedWhen: ("truncates", "silver.t.truncated_when", {"column": "region", "values": "X"}),
}
# The edits that need another Bronze or another block than the rest of their model's, or that take a setting's place.
OTHER_KIND = {
    (ia.Silver, "order_by"): "files",
    (ia.Silver, "truncated_when"): "files",
    (ia.Silver, "unnest"): "lists",
    (ia.Silver, "when_absent"): "files",
    (ia.Python, "snapshot"): "whole",
}
OTHER_PLACE = {(ia.Column, "format"): "silver.t.columns.day"}
# Read with these values the files would lose their rows, so the run stops. Another test gives them values that fit.
LOSES_ROWS = {(ia.Files, name) for name in ("format", "delimiter", "skip_rows", "column_names", "records", "sheet")}
REPLACES = {"query": "table", "external": "files"}
# These add or remove whole tables, or need a server. The tests of comparisons and of the log edit the latter,
# and those of `protect` the key.
ELSEWHERE = {
    Declaration: {"warehouse", "bronze", "silver", "connections", "replicate", "hash_key"},
    Replicate: {"schema_", "tables", "exclude", "prefix"},  # they only give the settings of other blocks
    ia.Bronze: {"files", "database", "python"},
    ia.Database: {"connection", "log"},
    ia.Log: {"slot", "publication"},
}


def stated(model):
    return {name: effect for effect in Effect for name in settings_with(model, effect)}


def test_every_setting_has_one_effect_and_a_test_of_it():
    exported = [getattr(ia, name) for name in ia.__all__]
    classes = [value for value in exported if isinstance(value, type)]
    models = {model for model in classes if issubclass(model, Model) and not issubclass(model, Connection)}
    assert set(EFFECTS) == models - {ia.Pipeline} | {Declaration}
    for model, effects in EFFECTS.items():
        assert sorted(" ".join(effects.values()).split()) == sorted(model.model_fields), model
        assert set(stated(model)) == set(EDITS[model][2]) | ELSEWHERE.get(model, set()), model


def test_the_runbook_states_the_same():
    def cell(model, effect):
        return ", ".join(f"`{name.rstrip('_')}`" for name in settings_with(model, effect))

    shown = [effect for effect in Effect if effect is not Effect.NONE]
    rows = [["Setting", *(effect.value for effect in shown)], ["---"] * 3]
    for model, effects in EFFECTS.items():
        if any(effect in effects for effect in shown):
            rows.append([TITLES[model], *(cell(model, effect) for effect in shown)])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    assert table in (Path(__file__).parents[2] / "docs/runbook.md").read_text(encoding="utf-8"), table


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """Return a function that makes a copy of a site that has run, on one kind of Bronze."""
    originals = {}

    def start(kind):
        site = Site({"type": "duckdb", "path": "warehouse.duckdb"}, tmp_path_factory.mktemp(kind))
        for name in ("rows", "other"):
            site.sql(
                f"CREATE SCHEMA IF NOT EXISTS landed; CREATE TABLE landed.{name} AS SELECT 1 AS id, 2 AS n, 'a' AS v, "
                """'2026-01-01' AS day, '' AS op, TIMESTAMP '2026-01-01' AS "at", TIMESTAMP '2026-01-02' AS later"""
            )
        bronze = {"database": {"database": SOURCE | {"reconcile": {}}}, "external": {"external": EXTERNAL}}.get(kind)
        if kind in ("once", "whole", "lists"):
            bronze = {"python": {"function": f"feed:{kind}"}}
            (site.folder / "feed.py").write_text(FEED)
        files = {"snapshot": kind == "snapshots", "encoding": "cp1252", "binary_as": "hex"}
        files["pattern"] = ["**", "*.xlsx"]
        site.declare(COLUMNS, bronze=bronze, files=files, deleted_when={"column": "op"})
        site.silver.update(history={}, rules={"positive": {"check": "n > 0"}})
        if kind == "truncates":
            site.silver["truncated_when"] = {"column": "op", "values": "T"}
        site.config["schemas"] = {}
        site.config["bronze"]["other"] = {"files": {"path": "landing", **files}}
        site.deliver().write_bytes("id,n,day,v,op\n1,2,2026-01-01,é,\n".encode("cp1252"))
        row = {"id": [1], "n": [2], "day": ["2026-01-01"], "v": ["a"], "op": [None]}
        pq.write_table(pa.table(row), site.deliver(suffix=".parquet"))
        site.deliver(suffix=".xlsx").write_bytes(workbook(list(row), [value for (value,) in row.values()]))
        line = site.deliver(json.dumps({name: value for name, (value,) in row.items()}), suffix=".jsonl")
        os.renames(line, site.landing / "region=eu" / line.name)
        site.run()
        return site

    def copy_of(kind, folder):
        if kind not in originals:
            originals[kind] = start(kind)
        original = originals[kind]
        site = Site({}, folder)
        site.config = copy.deepcopy(original.config)
        shutil.copytree(original.folder, folder, dirs_exist_ok=True)
        return site

    return copy_of


def each_edit():
    """Yield a test case for each setting that has a value to try. Those without an effect run only with --all."""
    for model, (_, _, edits) in EDITS.items():
        for setting in edits:
            marks = [pytest.mark.exhaustive] if stated(model)[setting] is Effect.NONE else []
            yield pytest.param(model, setting, id=f"{model.__name__}.{setting}", marks=marks)


@pytest.mark.parametrize(("model", "setting"), list(each_edit()))
@pytest.mark.exhaustive
def test_a_run_does_what_is_stated(loaded, tmp_path, model, setting):
    kind, place, edits = EDITS[model]
    kind = OTHER_KIND.get((model, setting), kind)
    place = OTHER_PLACE.get((model, setting), place)
    site = loaded(kind, tmp_path)
    block = site.config
    for part in filter(None, place.split(".")):
        block = block.setdefault(part, {})
    if setting in REPLACES:
        del block[REPLACES[setting]]
    block[setting] = edits[setting]

    if (model, setting) == (ia.Database, "key"):
        site.silver["key"] = edits[setting]
    if (model, setting) in LOSES_ROWS:
        assert observe(site) is Effect.STOP
        return

    effect = stated(model)[setting]
    assert observe(site) is effect
    for _ in range(3):
        if effect is Effect.STOP:
            effect = observe(site, confirm=True)
    assert observe(site) is Effect.NONE


def observe(site, **options):
    """Run the pipeline, and return the effect that shows. No edit ends in a warning."""
    with mock.patch.object(table_diff, "_hash_columns", side_effect=table_diff._hash_columns) as compared:
        try:
            merged = site.run(select=["bronze/t", "silver/t"], **options)
        except RunFailed as failure:
            assert isinstance(failure.__cause__, ConfirmationNeeded), failure
            return Effect.STOP
    assert (site.loaded.warnings, merged.warnings) == ((), ())
    return Effect.APPLY if counts(merged) or compared.called else Effect.NONE


@pytest.mark.parametrize(
    ("edit", "keys"),
    [
        ({"columns": {"id": {"type": "text", "source_column": "code"}, "v": "text"}}, ["1", "x"]),
        ({"trim": False}, [" x", "1"]),
        ({"null_values": "x"}, ["1"]),
    ],
    ids=["source_column", "trim", "null_values"],
)
def test_an_edit_that_gives_rows_other_keys_is_applied_to_the_old_rows(site, edit, keys):
    site.declare({"id": "text", "v": "text"}, changes=True)
    site.load("id,code,v", "1,x,a", " x,1,b")
    site.silver.update(edit)
    assert site.run().warnings == ()
    assert site.rows("id") == [(key,) for key in keys]


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize(
    ("setting", "before", "after", "content"),
    [
        ("delimiter", ",", ";", "id,v,x;id;v\n1,old,;1;new\n"),
        ("skip_rows", 0, 2, "id,v,w\n1,old,new\nid,w,v\n1,old,new\n"),
        ("column_names", ["id", "v", "w"], ["id", "w", "v"], "1,old,new\n"),
        ("records", "a", "b", '{"a": [{"id": 1, "v": "old"}], "b": [{"id": 1, "v": "new"}]}'),
    ],
)
def test_an_edit_of_how_files_are_read_is_applied_to_those_that_were_loaded(site, setting, before, after, content):
    site.declare({"id": "bigint", "v": "text"}, files={setting: before}, max_reject_ratio=1)
    site.deliver(suffix=".json" if setting == "records" else ".csv").write_text(content)
    site.run()
    assert site.rows("id", "v") == [(1, "old")]
    site.config["bronze"]["t"]["files"][setting] = after
    assert site.run().warnings == ()
    assert site.rows("id", "v") == [(1, "new")]


@pytest.mark.engines("duckdb")
def test_sql_that_reads_a_second_bronze_is_refused(site):
    site.config["bronze"]["b"] = site.config["bronze"]["t"]
    site.silver["sql"] = "SELECT * FROM bronze.t UNION ALL SELECT * FROM bronze.b"
    site.deliver("id,v", "1,a")
    with pytest.raises(RunFailed, match="bronze/b"):
        site.run()
