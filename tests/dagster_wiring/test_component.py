"""The component, in a project that `dg` manages."""

import sys
from pathlib import Path

import pytest
import yaml

from incremental_assets import Pipeline
from tests.dagster_wiring.deployment import command

DG = str(Path(sys.executable).with_name("dg"))
PYPROJECT = """
[project]
name = "mine"
version = "0.1"

[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "mine"
"""
DEFINITIONS = """
from pathlib import Path

import dagster as dg

defs = dg.load_from_defs_folder(path_within_project=Path(__file__).parent)
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "mine/defs").mkdir(parents=True)
    files = {
        "pyproject.toml": PYPROJECT,
        "mine/definitions.py": DEFINITIONS,
        "mine/__init__.py": "",
        "mine/defs/__init__.py": "",
    }
    for name, text in (files | {"dg-user.toml": "[cli.telemetry]\nenabled = false\n"}).items():
        (tmp_path / name).write_text(text)
    return tmp_path


def dg(project, *arguments, code=0):
    done = command(
        [DG, *arguments], project, PYTHONPATH=str(project), DG_CLI_CONFIG=str(project / "dg-user.toml"), COLUMNS="200"
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.exhaustive
def test_scaffolding_checking_listing_and_launching(project):
    dg(project, "scaffold", "defs", "incremental_assets.PipelineComponent", "shop")
    folder = project / "mine/defs/shop"
    (folder / "landing/orders").mkdir(parents=True)
    (folder / "landing/orders/a.csv").write_text("order_id,amount\n1,2\n")
    dg(project, "check", "yaml")
    dg(project, "check", "defs")
    assert "silver/orders" in dg(project, "list", "defs")
    dg(project, "launch", "--job", "incremental_load")
    dg(project, "launch", "--assets", "bronze/orders")
    assert len(Pipeline.from_yaml(folder / "pipeline.yaml").read("silver/orders")) == 1


@pytest.mark.exhaustive
def test_a_pipeline_in_the_components_own_file(project):
    folder = project / "mine/defs/shop"
    folder.mkdir()
    pipeline = {
        "bronze": {"t": {"files": {"path": "in"}}},
        "environments": {"prod": {"name": "{{ env.COLUMNS and 'live' }}"}},
    }

    def declare(**attributes):
        (folder / "defs.yaml").write_text(
            yaml.safe_dump({"type": "incremental_assets.PipelineComponent", "attributes": attributes})
        )

    declare(pipeline=pipeline, environment="prod")
    assert "live/bronze/t" in dg(project, "list", "defs")
    declare(pipeline=pipeline | {"silvr": {}})
    assert "did you mean 'silver'" in dg(project, "list", "defs", code=1)
