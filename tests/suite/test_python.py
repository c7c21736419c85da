"""Python sources: rows and state commit together, and no value changes on its way to Bronze."""

import enum
import itertools
import json
import subprocess
import sys
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import partial
from uuid import UUID

import jsonschema
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from incremental_assets import (
    Checkpoint,
    ConfirmationNeeded,
    DeclarationError,
    IncrementalError,
    Pipeline,
    Python,
    RunFailed,
    build_definitions,
)
from incremental_assets.core.errors import TransientError
from incremental_assets.declaration.schema import json_schema
from incremental_assets.engines.duckdb.warehouse import DuckDB
from incremental_assets.sensing.tick import sense
from incremental_assets.sources.python import spool
from incremental_assets.state import protocol
from tests.site import Site, counts, intercepted

only_duckdb = pytest.mark.engines("duckdb")


class Feed(Site):
    """Its function gives `items`, and counts its calls in the state. An item that is a function gets the state."""

    def __init__(self, warehouse, folder):
        self.items = []
        self.states = []
        super().__init__(warehouse, folder)

    def function(self, state):
        self.states.append(dict(state))
        state["calls"] = state.get("calls", 0) + 1
        for item in self.items:
            yield item(state) or [] if callable(item) else item

    def declare(self, columns=None, *, snapshot=False, **silver):
        super().declare(columns, bronze={"python": {"function": self.function, "snapshot": snapshot}}, **silver)

    @property
    def pipeline(self):
        return Pipeline(**self.config)

    def give(self, *items, **options):
        self.items = items
        return counts(self.run(**options))

    def stored(self, *items):
        """The texts that Bronze gets, by column."""
        self.items = items
        self.run(select="bronze/t")
        frame = self.pipeline.read("bronze/t").sort_values("audit__row_number")
        return {n: [None if pd.isna(v) else v for v in frame[n]] for n in frame if not n.startswith("audit__")}


@pytest.fixture
def feed(warehouse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Feed(warehouse, tmp_path)


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("my_api", "my_helper"):
        sys.modules.pop(name, None)


def rows(*ids, v="a"):
    return [{"id": id, "v": v} for id in ids]


def test_every_form_loads_in_order_and_adds_its_columns(feed):
    feed.declare({"id": "bigint", "v": "text", "unit_price": {"type": "text", "optional": True}})
    feed.silver["when_absent"] = "clear"
    table = pa.table({"id": [1, 3], "v": ["table", "table"]})
    frame = pd.DataFrame({"ID": [1, 2], "V": ["frame", "frame"]})
    given = [rows(1, v="list"), frame, table, table.to_batches()[0].slice(1), {"id": 2, "Unit Price": 1.5}]
    assert feed.give(*given, dry_run=True) == feed.give(*given) == {"inserted": 3, "duplicate": 4}
    assert feed.rows() == [(1, "table", None), (2, None, "1.5"), (3, "table", None)]
    assert feed.give(pa.table({"id": [3], "v": ["stream"], "more": [True]}).to_reader()) == {"updated": 1}
    assert feed.loaded.added_columns == ("more",)
    assert feed.give(mode="rebuild")["unchanged"] == 3
    assert feed.loaded.status == "NO_NEW_DATA"
    assert feed.states == [{}, {}, {"calls": 1}, {"calls": 2}]


def test_an_exception_commits_neither_rows_nor_state(feed):
    def second_page(state):
        raise ValueError("the API's page 2 is gone")

    feed.give()
    feed.items = [rows(1), second_page]
    failure = feed.fails(IncrementalError, r"(?s)raised ValueError\n.*Traceback.*in second_page.*`samples: true`")
    assert "page 2" not in f"{failure} {feed.state('bronze/t').last_error}"
    feed.config["samples"] = True
    failure = feed.fails(IncrementalError, r"(?s)raised ValueError: the API's page 2.*Traceback.*in second_page")
    assert isinstance(failure.errors["bronze/t"].__cause__, ValueError)
    assert "page 2 is gone" in feed.state("bronze/t").last_error
    assert feed.give(rows(2)) == {"inserted": 1}
    assert feed.states == [{}, {"calls": 1}, {"calls": 1}, {"calls": 1}]


@pytest.mark.parametrize("answer_lost", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_retry_starts_from_the_committed_state(feed, monkeypatch, answer_lost):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0,))
    failures = [TransientError("connection lost")]

    def hook(engine, sql, send):
        if sql == "COMMIT" and feed.states and failures:
            if answer_lost:
                send()
            raise failures.pop()
        return send()

    feed.items = [rows(1)]
    with intercepted(hook):
        feed.run(select="bronze/t")
    feed.items = []
    feed.run(select="bronze/t")
    assert (failures, feed.loaded.row_count) == ([], 1)
    assert feed.states == [{}] * (1 if answer_lost else 2) + [{"calls": 1}]


@pytest.mark.exhaustive
def test_a_large_and_odd_state_comes_back_as_it_was(feed):
    odd = {"text": "it's \\ \0 \ud800 é %s :1", "big": 2**80, "seen": list(range(2000)), "more": [{"a": None}, 0.1]}
    feed.items = [lambda state: state.update(odd)]
    feed.run(select="bronze/t")
    feed.run(select="bronze/t")
    assert feed.states[1] == odd | {"calls": 1}


def page(number, *ids):
    """The items of a page: its rows, its number in the state, and a checkpoint."""
    return [rows(*ids, v=f"page {number}"), lambda state: state.update(page=number), Checkpoint()]


def gone(state):
    raise ValueError("the next page is gone")


def three_pages(state):
    for number in range(state.get("page", 0) + 1, 4):
        yield rows(number)
        state["page"] = number
        yield Checkpoint()


@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_failure_keeps_what_came_before_the_last_checkpoint(feed):
    feed.items = [*page(1, 1, 2), *page(2, 2, 3), rows(4), lambda state: state.update(page=3), gone]
    feed.fails(
        IncrementalError, "raised ValueError\nWhat it gave up to its last Checkpoint is stored", select="bronze/t"
    )
    bronze = feed.pipeline.status().iloc[0]
    assert list(bronze[["status", "loaded_files", "loaded_rows", "row_count"]]) == ["FAILED", 2, 4, 4]
    feed.items = [gone]
    feed.fails(IncrementalError, "Neither rows nor state were stored", select="bronze/t")
    assert feed.give(*page(3, 4)) == {"inserted": 4, "duplicate": 1}
    assert feed.states == [{}, {"calls": 1, "page": 2}, {"calls": 1, "page": 2}]
    assert feed.rows() == [(1, "page 1"), (2, "page 2"), (3, "page 2"), (4, "page 3")]


def test_the_parts_of_a_call_load_as_the_whole_would(feed):
    late_column = [{"id": 1}, Checkpoint(), Checkpoint(), {"id": 1, "v": "\0"}, Checkpoint()]
    items = [*late_column, *page(1, 1, 2), *page(2, 2)]
    assert feed.give(*items, dry_run=True) == {"inserted": 2, "duplicate": 2}
    assert feed.pipeline.runs().empty
    assert feed.give(*items) == {"inserted": 2, "duplicate": 2}
    loaded = feed.loaded
    assert (loaded.loaded_files, loaded.loaded_rows, loaded.rejected_rows, loaded.warnings) == (4, 4, 1, ())
    assert loaded.window_from == loaded.window_to
    assert feed.rows("audit__row_number", table="bronze/t") == [(1,), (3,), (4,), (5,)]
    assert feed.rows("audit__line", table="bronze/t__rejects") == [(2,)]
    assert feed.rows() == [(1, "page 1"), (2, "page 2")]
    assert feed.states == [{}, {}]


@only_duckdb
def test_a_checkpoint_without_rows_commits_only_a_changed_state(feed):
    feed.items = [Checkpoint(), Checkpoint(), lambda state: state.update(page=1), Checkpoint(), gone]
    feed.fails(IncrementalError, "last Checkpoint")
    assert feed.pipeline.runs()["status"].tolist() == ["NO_NEW_DATA", "NO_NEW_DATA", "FAILED"]
    feed.give()
    assert feed.states[-1] == {"calls": 1, "page": 1}


@pytest.mark.parametrize("answer_lost", [False, True])
@pytest.mark.parametrize("options", [{}, {"mode": "backfill", "since": "2020-01-01"}], ids=["ordinary", "backfill"])
def test_a_retry_goes_on_from_the_last_checkpoint(feed, monkeypatch, options, answer_lost):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0,))
    failures = [TransientError("connection lost")]

    def hook(engine, sql, send):
        if sql == "COMMIT" and feed.states and feed.states[-1].get("page") == 2 and failures:
            if answer_lost:
                send()
            raise failures.pop()
        return send()

    def function(state):
        feed.states.append(state)
        return three_pages(state)

    feed.config["bronze"]["t"]["python"]["function"] = function
    with intercepted(hook):
        feed.run(select="bronze/t", **options)
    assert (failures, feed.loaded.loaded_rows) == ([], 3)
    assert feed.rows("id", table="bronze/t") == [("1",), ("2",), ("3",)]


@only_duckdb
def test_only_an_ordinary_run_goes_on_from_a_failed_backfill(feed):
    backfill = {"mode": "backfill", "since": "2020-01-01"}
    feed.items = [*page(1, 1), gone]
    feed.fails(IncrementalError, "last Checkpoint", **backfill)
    feed.fails(IncrementalError, "Neither rows nor state", **backfill, dry_run=True)
    feed.fails(IncrementalError, "last Checkpoint", **backfill)
    feed.give()
    assert feed.states == [{}, {}, {}, {"calls": 1, "page": 1}]


KILLED_ON_PAGE_2 = """
import os
from incremental_assets import Checkpoint

def pages(state):
    is_first_call = not state
    for number in range(state.get("page", 0) + 1, 4):
        yield {"id": number, "v": "a"}
        state["page"] = number
        if is_first_call and number == 2:
            os.kill(os.getpid(), 9)
        yield Checkpoint()
"""


@pytest.mark.exhaustive
@pytest.mark.closes_duckdb
@pytest.mark.engines("duckdb", "postgres")
def test_a_kill_after_a_checkpoint_loads_no_page_twice(site):
    (site.folder / "my_api.py").write_text(KILLED_ON_PAGE_2)
    site.declare(bronze={"python": {"function": "my_api:pages"}})
    run = f"from incremental_assets import Pipeline; Pipeline.from_yaml({str(site.path)!r}).run()"
    assert subprocess.run([sys.executable, "-c", run]).returncode == -9
    assert site.rows("id", table="bronze/t") == [("1",)]
    assert counts(site.run()) == {"inserted": 3}
    assert site.loaded.loaded_rows == 2


@only_duckdb
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_checkpoint_that_cannot_work_is_refused(feed, dry_run):
    feed.items = [[rows(1), Checkpoint(), rows(2)]]
    feed.fails(IncrementalError, r"in a list or tuple.*`yield Checkpoint\(\)` on its own", dry_run=dry_run)
    feed.items = [rows(1), lambda state: state.update(at={1}), Checkpoint(), lambda state: state.clear()]
    feed.fails(IncrementalError, "not JSON.*Neither rows nor state", dry_run=dry_run)
    feed.declare(snapshot=True)
    feed.items = page(1, 1)
    feed.fails(IncrementalError, "a snapshot is committed whole.*Neither rows nor state", dry_run=dry_run)
    assert (feed.state("bronze/t").row_count, feed.states) == (0, [{}] * 3)


def test_snapshots_delete_what_they_lack(feed):
    feed.declare(snapshot=True)
    feed.give(rows(1, 2, 3))
    assert (feed.give(rows(1, 2, 3)), feed.loaded.status) == ({}, "NO_NEW_DATA")
    assert feed.give(rows(1), rows(2), dry_run=True) == feed.give(rows(1), rows(2)) == {"unchanged": 2, "deleted": 1}
    feed.items = []
    feed.fails(ConfirmationNeeded, "would delete 2 of the 2 rows")
    assert feed.give(confirm=True) == {"deleted": 2}
    feed.give(rows(3))
    assert feed.run(mode="rebuild").affected_rows == 0
    assert feed.rows() == [(3, "a")]


def test_rows_that_cannot_be_stored_are_rejected_and_delete_nothing(feed, monkeypatch):
    monkeypatch.setattr(DuckDB, "max_field_bytes", 4000)
    feed.declare(snapshot=True)
    feed.give(rows(1, 2, 3, 4))
    frames = [pd.DataFrame({"id": [id], "v": pd.Series([v], dtype=object)}) for id, v in ((3, "\0"), (4, "\ud800"))]
    wide = rows(5, v="x" * 4001) if feed.config["warehouse"]["type"] in ("duckdb", "oracle") else []
    with pytest.raises(RunFailed, match=r"lacks 3 keys .* malformed rows") as held:
        feed.give(rows(1), rows(2, v="a\0"), frames, wide)
    reasons = ["holds a NUL character"] * 2 + ["holds half of a surrogate pair"]
    reasons += ["has a field of more than 4000 bytes, the warehouse's limit"] * len(wide)
    assert feed.rows("audit__line", "audit__reason", table="bronze/t__rejects") == list(enumerate(reasons, 2))
    assert (held.value.results["bronze/t"].rejected_rows, len(feed.rows())) == (len(reasons), 4)


class Colour(enum.Enum):
    RED = "red"


NANOSECONDS = "2026-10-01 09:30:00.123456789"
TOKYO = timezone(timedelta(hours=9))
TYPED = {
    "int": (pd.array([2**63 - 1, None], dtype="Int64"), "9223372036854775807"),
    "unsigned": (pd.array([2**64 - 1, None], dtype="UInt64"), "18446744073709551615"),
    "float": ([0.1 + 0.2, np.nan], "0.30000000000000004"),
    "tiny": ([1e-7, np.nan], "1e-07"),
    "infinite": ([-np.inf, np.nan], "-inf"),
    "single": (np.array([0.1, np.nan], dtype="float32"), "0.1"),
    "arrow": (pd.arrays.ArrowExtensionArray(pa.array([1.5, np.nan])), "1.5"),
    "flag": (pd.array([True, None], dtype="boolean"), "true"),
    "text": (pd.array(["nan", None], dtype="string"), "nan"),
    "naive": (pd.to_datetime([NANOSECONDS, None]), NANOSECONDS),
    "half": (pd.to_datetime(["2026-10-01 09:30:10.50", None]), "2026-10-01 09:30:10.5"),
    "zoned": (pd.to_datetime([NANOSECONDS, None]).tz_localize("Asia/Tokyo"), "2026-10-01 00:30:00.123456789+00"),
    "category": (pd.Categorical([2**60 + 1, None], categories=[2**60 + 1]), "1152921504606846977"),
    "day": ([date(1, 1, 1), pd.NaT], "0001-01-01"),
    "bytes": ([b"\xff4", None], "FF34"),
}
OBJECTS = [
    (Decimal("0.1234567890123456789012345678901234567890123"), "0.1234567890123456789012345678901234567890123"),
    (Decimal("1E+3"), "1000"),
    (10**40 + 1, "1" + "0" * 39 + "1"),
    ("007", "007"),
    (np.int8(7), "7"),
    (True, "true"),
    (date(2026, 10, 1), "2026-10-01"),
    (datetime(2026, 10, 1, 9, 30, tzinfo=TOKYO), "2026-10-01 00:30:00+00"),
    (np.datetime64(NANOSECONDS), NANOSECONDS),
    (time(9, 30, 0, 500000), "09:30:00.5"),
    (timedelta(days=1, hours=2), "P1DT2H0M0S"),
    (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (Colour.RED, "red"),
    ({"a": (Decimal("1.10"), np.nan), 1: np.array([1, 2])}, '{"1":[1,2],"a":[1.10,null]}'),
    *((missing, None) for missing in (None, np.nan, pd.NA, pd.NaT, Decimal("NaN"), np.datetime64("NaT", "s"))),
]


@only_duckdb
def test_a_typed_column_has_one_text_whatever_stands_beside_it(feed):
    frame = pd.DataFrame({name: values for name, (values, _) in TYPED.items()}).assign(id=1, v="a")
    stored = feed.stored(frame, frame.assign(v=[Decimal(1), "a"]))
    assert {name: stored[name] for name in TYPED} == {name: [text, None] * 2 for name, (_, text) in TYPED.items()}


@only_duckdb
def test_objects_keep_every_digit_in_frames_and_in_dicts(feed):
    values, texts = map(list, zip(*OBJECTS, strict=True))
    frame = pd.DataFrame({"id": 1, "v": pd.Series(values, dtype=object)})
    assert feed.stored(frame, [{"id": 1, "v": value} for value in values])["v"] == texts * 2


@only_duckdb
def test_a_decimal_zero_keeps_its_sign_in_a_frame(feed):
    frame = pd.DataFrame({"id": 1, "v": [Decimal("-0.00"), Decimal("1.00")]})
    assert feed.stored(frame)["v"] == ["-0.00", "1.00"]


@only_duckdb
@pytest.mark.exhaustive
def test_an_index_is_kept_unless_it_only_numbers_rows(feed):
    feed.config["silver"] = {}
    frame = pd.DataFrame({"id": [7], "v": ["a"]}, index=[5])
    twice = pd.DataFrame([[1, 2]], columns=["v", "v"], index=["x"])
    stored = feed.stored(frame, frame.set_index("id"), frame.set_index(["id", "v"], drop=False), twice)
    assert stored == {"id": ["7"] * 3 + [None], "v": [*"aaa1"], "v_2": [None] * 3 + ["2"], "index": [None] * 3 + ["x"]}


@only_duckdb
def test_arrow_is_stored_as_its_parquet_file_is(feed):
    table = pa.table(
        {
            "Price $": [float("nan")],
            "Price €": pa.array([Decimal("1." + "1" * 50)]),
            "at": pa.array([datetime(2026, 10, 1, tzinfo=UTC)]),
            "nested": [{"a": [1, None]}],
            "kind": pa.array(["x"]).dictionary_encode(),
            "nothing": [None],
        }
    )
    pq.write_table(table, feed.landing / "a.parquet")
    feed.config["silver"] = {}
    feed.config["bronze"]["file"] = {"files": {"path": "landing"}}
    feed.items = [table, table.select([1, 0, 2, 3, 4, 5])]
    feed.run()
    assert feed.rows(table="bronze/t") == feed.rows(table="bronze/file") * 2


@only_duckdb
def test_numbers_keep_their_point_under_a_decimal_comma_that_is_declared_later(feed):
    mixed = pd.DataFrame({"id": [1, 2], "v": [Decimal("1.125"), "1.125"]})
    feed.stored(mixed, pd.DataFrame({"id": [3], "v": [1.125]}), rows(4, v=1.125))
    feed.declare({"id": "bigint", "v": "double"}, decimal_separator=",")
    feed.give()
    assert feed.rows() == [(1, 1.125), (2, 1125), (3, 1.125), (4, 1.125)]


@only_duckdb
@pytest.mark.exhaustive
def test_rows_keep_their_order_across_spooled_files(feed, monkeypatch):
    monkeypatch.setattr(spool, "_TABLES_PER_FILE", 2)
    monkeypatch.setattr(spool, "FILE_BYTES", 30)
    tables = [pa.table({"id": [1], "v": [v]}) for v in "abcde"]
    assert feed.stored(tables, [rows(1, v=v) for v in "fghij"])["v"] == [*"abcdefghij"]


@only_duckdb
def test_what_cannot_be_loaded_is_named_and_commits_nothing(feed):
    feed.give(rows(1))
    loop = []
    loop.append(loop)
    for item, message in [
        (lambda state: state.update(at=[date.today()]), r"state\['at'\]\[0\] is of type date.*isoformat"),
        (lambda state: state.update(seen={1: 2}), r"state\['seen'\] has a key of type int"),
        (lambda state: state.update(n=float("nan")), r"state\['n'\] is nan"),
        (lambda state: state.update(loop=loop), "not JSON: it holds itself"),
        (lambda state: sys.exit(3), "raised SystemExit"),
        (lambda state: state.update(seen={"ann": {1}}), r"state\['seen'\]\[\.\.\.\] is of type set"),
        ("id,v", "type str in place of rows. Return or yield DataFrames"),
        ({"id": 1, "v": {1, 2}}, "type set in the column 'v'. Convert it"),
        ({"id": 1, "v": loop}, "a value that holds itself"),
        (pa.table({"v": [pa.MonthDayNano([1, 2, 3])]}), "Parquet cannot hold.*Cast it"),
        (pd.DataFrame({"id": [1]}), "from row 2: it lacks v, which silver/t needs"),
    ]:
        feed.items = [rows(2), item]
        feed.fails(IncrementalError, message)
    assert (feed.give(pd.DataFrame()), feed.loaded.row_count, feed.states[-1]) == ({}, 1, {"calls": 1})

    feed.config["bronze"]["t"]["python"] = {"function": lambda state: None, "snapshot": True}
    feed.fails(IncrementalError, "returned None for a snapshot", mode="backfill", since="2020-01-01")


@only_duckdb
def test_a_declared_column_that_no_dict_has_had_is_null_with_a_warning(feed):
    assert feed.give({"id": 1}) == {"inserted": 1}
    feed.give()
    assert "has never given v, which silver/t reads" in feed.loaded.warnings[0]
    feed.give(rows(2))
    assert (feed.loaded.warnings, feed.rows()) == ((), [(1, None), (2, "a")])


@only_duckdb
def test_a_backfill_starts_from_an_empty_state(feed):
    feed.give(rows(1))
    feed.give()
    feed.give(rows(1, 2), mode="backfill", since="2020-01-01")
    assert (feed.loaded.warnings, feed.give(), len(feed.rows())) == ((), {}, 2)
    assert feed.states == [{}, {"calls": 1}, {}, {"calls": 1}]


@only_duckdb
@pytest.mark.parametrize(
    ("remedy", "state"), [({"confirm": True}, {"calls": 1}), ({"mode": "backfill", "since": "2020-01-01"}, {})]
)
def test_another_function_stops_before_it_gets_the_former_ones_state(feed, remedy, state):
    feed.give(rows(1))
    feed.config["bronze"]["t"]["python"]["function"] = lambda state: feed.function(state)
    feed.fails(ConfirmationNeeded, "`function` changed")
    feed.run(**remedy)
    assert feed.states == [{}, state]
    assert (feed.give(rows(2)), feed.loaded.warnings) == ({"inserted": 1}, ())


@only_duckdb
@pytest.mark.exhaustive
def test_the_module_beside_each_pipeline_is_the_one_that_runs(site):
    other = Site({"type": "duckdb"}, site.folder / "other")
    (site.folder / "my_helper.py").write_text("ID = 1")
    for project, module, v in ((site, "my_api", "a"), (other, "my_api", "b"), (site, "json", "c")):
        code = f"def rows(state):\n    from my_helper import ID\n    return {{'id': ID, 'v': '{v}'}}"
        (project.folder / f"{module}.py").write_text(code)
        project.declare(bronze={"python": {"function": f"{module}:rows"}})
        project.run(select="bronze/t")
        assert project.rows(table="bronze/t")[-1] == ("1", v)


@only_duckdb
@pytest.mark.exhaustive
def test_a_function_that_cannot_be_imported_fails_only_its_run(site):
    (site.folder / "my_api.py").write_text("import not_installed_anywhere")
    for function, kind, message in [
        ("my_apy:rows", DeclarationError, "no module my_apy in .*Correct `function`"),
        ("json:rows", DeclarationError, "json has no function rows"),
        ("my_api:rows", IncrementalError, r"(?s)Importing my_api raised ModuleNotFoundError.*my_api.py\", line 1"),
    ]:
        site.declare(bronze={"python": {"function": function}})
        site.fails(kind, message)


@only_duckdb
@pytest.mark.exhaustive
def test_dagster_and_the_sensor_import_nothing_until_a_run(site):
    (site.folder / "my_api.py").write_text("def _rows_(state):\n    return [{'id': 1, 'v': 'a'}]")
    site.declare(bronze={"python": {"function": "my_api:_rows_", "deps": "raw/tickets"}})
    defs = build_definitions(site.pipeline)
    spec = next(spec for spec in defs.resolve_all_asset_specs() if spec.key.path == ["bronze", "t"])
    assert [dep.asset_key.path for dep in spec.deps] == [["raw", "tickets"]]
    assert r"\_rows\_" in spec.description
    assert list(map(str, sense(site.pipeline, None).wanted)) == ["bronze/t"]
    assert "my_api" not in sys.modules
    run = defs.resolve_job_def("incremental_load").execute_in_process()
    assert [check.passed for check in run.get_asset_check_evaluations()] == [True] * 7
    assert site.rows() == [(1, "a")]


@pytest.mark.exhaustive
def test_a_dump_gives_the_declaration_again():
    pipeline = Pipeline(bronze={"t": {"python": Python(function=json.dumps, snapshot=True, deps="raw/t")}})
    assert Pipeline(**pipeline.model_dump()) == pipeline
    dumped = pipeline.model_dump(mode="json", exclude_unset=True)
    jsonschema.validate(dumped, json_schema())
    assert Pipeline(**dumped).bronze["t"].python == Python(function="json:dumps", snapshot=True, deps="raw/t")
    # The sensor's back-off goes by this text, so it must hold no address.
    assert repr(Python(function=partial(rows, "secret"))) == repr(Python(function=partial(rows, "other")))


@pytest.mark.parametrize(
    ("python", "silver", "message"),
    [
        ({"function": "my_api.tickets"}, {}, "write module:function"),
        ({"function": "my_api.py:tickets"}, {}, "write module:function"),
        (Python(function=partial(rows)).model_dump(mode="json"), {}, "names no function to import"),
        ({"function": "a:b", "snapshot": True}, {"order_by": "at"}, "remove `order_by`"),
        ({"function": "a:b", "deps": "silver/t"}, {}, "remove it from `deps`"),
    ],
)
def test_what_cannot_work_is_refused_at_load(python, silver, message):
    with pytest.raises(ValueError, match=message):
        Pipeline(bronze={"t": {"python": python}}, silver={"t": {"source": "t", "key": "id", **silver}})


@only_duckdb
@pytest.mark.exhaustive
@pytest.mark.parametrize("form", [list, pd.DataFrame, pa.Table.from_pylist], ids=["dicts", "frames", "arrow"])
def test_memory_stays_flat_with_ten_times_the_batches(feed, form):
    def peak(batches):
        """Of what Python and Arrow hold. DuckDB keeps to its own `memory_limit`."""
        arrow = []
        noted = itertools.repeat(lambda state: arrow.append(pa.total_allocated_bytes()), batches)
        feed.items = (item for note in noted for item in (form(rows(*range(100), v="x" * 2000)), note))
        tracemalloc.start()
        try:
            feed.run(select="bronze/t")
            assert feed.loaded.loaded_rows == 100 * batches
            return tracemalloc.get_traced_memory()[1] + max(arrow)
        finally:
            tracemalloc.stop()

    peak(1)  # pays for the imports
    # The smaller load already fills a block of the JSON reader.
    assert peak(1500) - peak(150) < 5_000_000  # the further rows are 270 MB


@only_duckdb
@pytest.mark.parametrize(
    "texts",
    [["1.50", "-0.25", None], ["1.50", "2.5"], ["7", "120"], ["0.0000001", "0.0000000"], ["9" * 50, "1"], ["9" * 80]],
)
def test_a_frames_decimals_keep_their_own_places(feed, texts):
    frame = pd.DataFrame({"id": range(len(texts)), "v": [text and Decimal(text) for text in texts]})
    assert feed.stored(frame)["v"] == texts
