"""The examples in docs/examples/extending work once they are registered, with no other change to the package."""

from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from docs.examples.extending.calendar_source import Calendar, CalendarSource
from docs.examples.extending.duckdb_reader import DuckDBFile, DuckDBReader
from docs.examples.extending.tally_output import Tally
from incremental_assets import Bronze, Pipeline, build_definitions, engines, sources
from incremental_assets.sensing.tick import sense
from incremental_assets.silver.outputs import OUTPUTS
from tests.site import counts


class MoreBronze(Bronze):
    calendar: Calendar | None = None


class MorePipeline(Pipeline):
    """Stands for the line that each example's settings would add to the declaration."""

    bronze: dict[str, MoreBronze]
    connections: dict[str, DuckDBFile] = {}


def test_a_new_source(site, monkeypatch):
    monkeypatch.setitem(sources.SOURCES, Calendar, CalendarSource)
    start = datetime.now(UTC).date() - timedelta(days=2)
    site.declare({}, bronze={"calendar": {"start": start}}, key="day")
    pipeline = MorePipeline(**site.config)
    assert list(map(str, sense(pipeline, None).wanted)) == ["bronze/t"]
    assert counts(pipeline.run(dry_run=True)["silver/t"])["inserted"] >= 3
    assert build_definitions(pipeline).resolve_job_def("incremental_load").execute_in_process().success
    pipeline.run()
    days = pipeline.read("silver/t")["day"]
    assert (len(pipeline.read("bronze/t")), len(days) >= 3) == (len(days), True)


def test_a_new_source_engine(site, monkeypatch):
    monkeypatch.setitem(engines.READERS, "duckdb_file", f"{DuckDBReader.__module__}:DuckDBReader")
    with duckdb.connect(path := site.folder / "source.duckdb") as source:
        source.execute("CREATE TABLE orders AS SELECT 1 AS id, 'a' AS v, TIMESTAMP '2026-01-01' AS changed")
    site.config["connections"] = {"file": {"path": str(path)}}
    site.declare(bronze={"database": {"connection": "file", "table": "orders", "key": "id", "cursor": "changed"}})
    pipeline = MorePipeline(**site.config)
    assert counts(pipeline.run()["silver/t"]) == {"inserted": 1}
    assert pipeline.reconcile()["bronze/t"].unrepaired_keys == 0


@pytest.fixture
def tally():
    OUTPUTS.insert(0, Tally)
    yield
    OUTPUTS.remove(Tally)


def test_a_new_output(site, tally):
    site.load("id,v", "1,a", "2,b")
    site.load("id,v", "1,c", dry_run=True)
    site.run()
    assert site.rows(table="silver/t__tally") == [("inserted", 2), ("updated", 1)]
