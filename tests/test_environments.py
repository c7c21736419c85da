"""One file for several environments."""

import jsonschema
import pytest
import yaml

from incremental_assets import DeclarationError, Env, Pipeline
from incremental_assets.declaration.schema import json_schema

TEXT = """
x-folder: &folder {path: {env: LANDING, default: landing}}
warehouse: {type: duckdb, path: dev.duckdb, threads: {env: THREADS, default: 1}}
bronze:
  x-note: for anchors
  t: {files: *folder, x-owner: finance}
environments:
  dev:
  prod:
    warehouse: {type: postgres, url: {env: URL, default: "postgresql://u:hunter2@127.0.0.1/d"}}
    parallel: {env: THREADS, default: 4}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(TEXT)
    return tmp_path / "pipeline.yaml"


def test_an_environment_replaces_whole_blocks(path, monkeypatch):
    assert Pipeline.from_yaml(path).warehouse.resolved() == {"path": "dev.duckdb", "threads": "1"}
    monkeypatch.setenv("INCREMENTAL_ASSETS_ENVIRONMENT", "prod")
    prod = Pipeline.from_yaml(path)
    assert (prod.warehouse.type, prod.parallel, prod.root) == ("postgres", 4, path.parent)
    assert "hunter2" not in f"{prod!r} {prod.warehouse.public()}"
    assert Pipeline.from_yaml(path, environment="dev").parallel == 1
    jsonschema.validate(yaml.safe_load(TEXT.replace("x-note", "# x-note")), json_schema())


def test_a_default_gives_way_to_the_variable(path, monkeypatch):
    assert Pipeline.from_yaml(path).bronze["t"].files.path == "landing"
    monkeypatch.setenv("LANDING", "elsewhere")
    assert Pipeline.from_yaml(path).bronze["t"].files.path == "elsewhere"
    assert (Env("UNSET", default=False).read(), Env("A").model_dump()) == ("false", {"env": "A"})


def test_an_unknown_environment_is_refused(path, monkeypatch):
    monkeypatch.setenv("INCREMENTAL_ASSETS_ENVIRONMENT", "production")
    with pytest.raises(DeclarationError, match="no environment is named 'production'; use one of dev, prod"):
        Pipeline.from_yaml(path)
    path.write_text(TEXT.partition("environments")[0])
    assert Pipeline.from_yaml(path).parallel == 1
    with pytest.raises(DeclarationError, match="add it to `environments`"):
        Pipeline.from_yaml(path, environment="prod")
