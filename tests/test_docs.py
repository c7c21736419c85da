"""The README and the manual say what is so: their YAML loads, their code runs and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import yaml

import incremental_assets
from incremental_assets import Pipeline
from incremental_assets.declaration.base import Model
from tests.site import counts
from tools import settings_reference

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), flags=re.DOTALL | re.MULTILINE)


def completed(part):
    """A whole declaration around a part of one. None for YAML that is Dagster's."""
    if "files" in part:
        part = {"bronze": {"orders": part}}
    if part.keys() & Pipeline.model_fields.keys():
        return part if "replicate" in part else {"bronze": {"orders": {"files": {"path": "landing"}}}} | part
    return None


DECLARATIONS = [
    pytest.param(whole, id=f"{page}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks(page, "yaml"))
    if (whole := completed(yaml.safe_load(block)))
]


@pytest.mark.parametrize("declaration", DECLARATIONS)
def test_the_yaml_loads(declaration):
    assert Pipeline.model_validate(declaration).tables


@pytest.mark.parametrize("page", ["README.md", "configuration.md", "runbook.md"])
def test_the_python_runs_on_the_readmes_pipeline(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pipeline.yaml").write_text(blocks("README.md", "yaml")[0])
    Path("landing/orders").mkdir(parents=True)
    Path("landing/orders/a.csv").write_text("order_id,amount,updated_at\n1,2.50,2026-10-01\nx,3,2026-10-01\n")
    if page == "runbook.md":
        Pipeline.from_yaml("pipeline.yaml").run()
    scope = {}
    exec("\n".join(blocks(page, "python")), scope)
    assert scope["pipeline"].read("silver/orders")["order_id"].tolist() == [1]


def test_the_recipe_for_testing_a_pipeline_passes_and_can_fail(tmp_path):
    scope = {"__file__": str(tmp_path / "test_pipeline.py")}
    exec(blocks("recipes.md", "python")[0], scope)
    (recipe,) = [function for name, function in scope.items() if name.startswith("test_")]
    declaration = blocks("README.md", "yaml")[0]
    for folder in ("right", "wrong"):
        (tmp_path / folder).mkdir()
    (tmp_path / "pipeline.yaml").write_text(declaration)
    recipe(tmp_path / "right")
    (tmp_path / "pipeline.yaml").write_text(declaration.replace("order_by: [updated_at]", ""))
    with pytest.raises(AssertionError):
        recipe(tmp_path / "wrong")


def test_a_users_own_definitions_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pipeline.yaml").write_text(blocks("README.md", "yaml")[0])
    scope = {}
    exec("\n".join(blocks("dagster.md", "python")), scope)
    keys = {key.to_user_string() for key in scope["defs"].resolve_all_asset_keys()}
    assert keys == {"bronze/orders", "silver/orders", "order_count"}


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_index_lists_every_page():
    linked = set(re.findall(r"\]\((?:\.\./)?([\w-]+\.md)", text("index.md")))
    assert set(PAGES) - linked <= {"README.md", "index.md"}


def test_the_readme_shows_what_the_example_prints(tmp_path):
    for command in ("run", "next", "run"):
        example = [sys.executable, "-m", "incremental_assets.example", command]
        printed = subprocess.run(example, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert blocks("README.md", "text")[0] in printed


def test_the_settings_reference_is_current():
    assert text("settings.md") == settings_reference.page(), "run: make reference"


def test_the_settings_reference_has_every_block():
    exported = [getattr(incremental_assets, name) for name in incremental_assets.__all__]
    models = {model for model in exported if isinstance(model, type) and issubclass(model, Model)}
    assert models - {block.model for block in settings_reference.BLOCKS} == {Pipeline}


def test_the_settings_reference_says_what_each_setting_takes_and_means():
    rows = re.findall(r"^\| `(\w+)` \|([^|]*)\|([^|]*)\|", settings_reference.page(), flags=re.MULTILINE)
    assert rows
    assert [name for name, takes, meaning in rows if not (takes.strip() and meaning.strip())] == []


def example(name):
    script = ROOT / "docs" / "examples" / name / "run.py"
    return subprocess.run([sys.executable, script], check=True, capture_output=True, text=True).stdout


def test_the_merge_procedure_example():
    output = example("merge_procedure")
    outcomes = re.findall(r"(\w+), affected_rows (\d)", output)
    assert outcomes == [("SUCCESS", "2"), ("SUCCESS", "2"), ("SUCCESS", "0"), ("NO_DATA_TO_MERGE", "0")]
    assert "Alice Updated 150.00" in output


def test_the_watermark_job_example():
    output = example("watermark_job")
    assert re.findall(r"(\d) loaded, (\d) inserted, (\d) updated", output) == [
        tuple(step) for step in ("220", "000", "201", "110")
    ]
    assert len(set(re.findall(r"silver\.order_summary:\w+", output))) == 4


@pytest.mark.engines("postgres")
def test_the_least_grants_on_postgres_are_enough(site, servers):
    database = site.theirs["url"].rpartition("/")[2]
    grants = "".join(blocks("postgres.md", "sql")).replace("analytics", database).replace("loader", database)
    with psycopg.connect(site.theirs["url"]) as admin:
        admin.execute(f"REVOKE ALL ON DATABASE {database} FROM PUBLIC; CREATE ROLE {database} LOGIN PASSWORD 'least'")
        admin.execute("CREATE SCHEMA sales; CREATE TABLE sales.orders AS SELECT 1 AS id, now() AS updated_at")
        admin.execute(grants)
    site.config["warehouse"] = {"type": "postgres", "url": servers("postgres").url(database, database, "least")}
    site.declare({}, bronze={"database": {"table": "sales.orders", "key": "id", "cursor": "updated_at"}}, changes=True)
    assert counts(site.run()) == {"inserted": 1}
    assert site.loaded.warnings == ()
    assert counts(site.run(mode="rebuild")) == {"unchanged": 1}
