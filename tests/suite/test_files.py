"""Each delivery reaches Bronze exactly once."""

import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError, IncrementalError
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.sources.files.reading.reader import FileReader
from tests.site import counts


def test_touching_and_removing_a_file_loads_nothing(site):
    site.declare(files={"pattern": ["*.csv", "2026*"]})
    x = site.deliver("id,v", "1,x")
    site.run()
    site.deliver("id,v", "2,y")
    site.deliver("id,v", "3,z")
    os.utime(x)
    assert counts(site.run()) == {"inserted": 2}
    x.unlink()
    assert counts(site.run()) == {}
    assert site.rows(table="bronze/t") == [("1", "x"), ("2", "y"), ("3", "z")]


def test_a_rewritten_file_loads_again_and_is_never_older(site):
    site.declare(files={"captured_at": None})
    path = site.landing / "current.csv"
    for value, modified in (("a", 2_000_000), ("b", 2_000_000), ("a", 1_000_000)):
        path.write_text(f"id,v\n1,{value}\n")
        os.utime(path, (modified, modified))
        assert site.run().affected_rows == 1
        assert site.rows() == [(1, value)]


def test_many_files_in_many_formats_are_one_load(site):
    site.declare({"order_id": "bigint", "amount": "decimal(20,2)", "at": "timestamp"}, key=["order_id"])
    for number in range(22):
        site.deliver("ORDERID;Amount;At", f"{number};1,5;2026/10/01 09:30")
    site.deliver('{"orderId": 30, "amount": 98765432109876543.21, "at": "2026-10-01T09:30:00Z"}', suffix=".jsonl")
    table = pa.table({"order-id": [31], "amount": [Decimal("2.50")], "at": [datetime(2026, 10, 1, 9, 30)]})
    pq.write_table(table, site.deliver(suffix=".parquet"))
    assert counts(site.run()) == {"inserted": 24}
    assert site.loaded.loaded_files == 24
    assert site.rows("amount")[-3:] == [(Decimal("1.5"),), (Decimal("2.5"),), (Decimal("98765432109876543.21"),)]
    assert set(site.rows("at")) == {(datetime(2026, 10, 1, 9, 30),)}
    for path in site.landing.iterdir():
        os.utime(path)
    assert counts(site.run()) == {}


def test_records_are_loaded_or_rejected(site):
    file = site.deliver("id,v", *(f"{n},a" for n in range(3)), "8,b,c", "9")
    assert counts(site.run()) == {"inserted": 3}
    assert (site.loaded.loaded_rows, site.loaded.rejected_rows) == (3, 2)
    rejects = site.rows("audit__source_file", "audit__line", "audit__text", table="bronze/t__rejects")
    assert rejects == [(file.name, 5, "8,b,c"), (file.name, 6, "9")]


@pytest.mark.engines("duckdb", "postgres")  # the other two read files as PostgreSQL does
@pytest.mark.exhaustive("postgres")
def test_a_fault_far_into_a_file_is_sorted_out_like_an_early_one(site):
    rows = 200_000
    pq.write_table(pa.table({"id": range(rows), "v": ["a"] * (rows - 1) + ["\0"]}), site.deliver(suffix=".parquet"))
    site.run(select="bronze/t")
    assert (site.loaded.loaded_rows, site.loaded.rejected_rows) == (rows - 1, 1)
    site.deliver("id,v", *["1,a"] * rows, "2," + "long" * 750_000)
    site.run(select="bronze/t")
    assert (site.loaded.loaded_rows, site.loaded.rejected_rows) == (rows + 1, 0)


def test_headers_that_fold_to_one_name_keep_their_columns_in_any_order(site):
    site.declare({"id": "bigint", "price": {"type": "text", "optional": True}, "price_2": "text"})
    site.load("id,Price $,Price €", "1,dollars,euros")
    site.deliver("id,Price €", "2,euros")
    site.load("Price €,id,Price $", "euros,3,dollars")
    assert site.rows() == [(1, "dollars", "euros"), (2, None, "euros"), (3, "dollars", "euros")]
    assert site.loaded.warnings == ()


def test_columns_may_have_the_names_of_system_columns(site, engine):
    # Oracle's stand-in keeps its tables in PostgreSQL, and so has that engine's system columns too.
    columns = ["rowid"] if engine == "oracle" else ["rowid", "xmin", "xmax", "ctid"]
    site.declare(dict.fromkeys(["id", *columns], "integer"))
    site.load(",".join(["id", *columns]), "1" + ",2" * len(columns))
    assert site.load(",".join(["id", *columns]), "1" + ",5" * len(columns)) == {"updated": 1}
    assert site.rows() == [(1, *[5] * len(columns))]


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize("by_name", [True, False])
def test_a_file_from_the_future_is_refused(site, by_name):
    future = site.deliver("id,v", "1,future").rename(site.landing / "20620101T0000_1.csv")
    local = site.deliver("id,v", "1,a")
    if by_name:
        local.rename(site.landing / f"{datetime.now(UTC) + timedelta(hours=14):%Y%m%dT%H%M}_1.csv")
    else:
        site.declare(files={"captured_at": None})
        os.utime(future, (time.time() + 7200,) * 2)
    site.fails(IncrementalError, f"{future.name}: it is dated .* in the future.*`captured_at`")
    assert site.rows() == [(1, "a")]


@pytest.mark.engines("duckdb")
def test_a_folder_that_does_not_exist_fails_the_run(site):
    site.run()
    assert site.loaded.warnings == ()
    site.declare(files={"path": "lnading"})
    site.fails(IncrementalError, "lnading does not exist")


@pytest.mark.engines("duckdb")
def test_a_first_row_that_may_be_data_is_in_no_message(site):
    site.load("id,v", "1,a")
    site.deliver("2,ann", "3,bob")
    assert "ann" not in str(site.fails(IncrementalError, "`column_names`"))


@pytest.mark.engines("duckdb")
def test_json_is_refused_where_a_setting_would_give_the_column_that_it_lacks(site):
    site.declare({"id": "bigint", "user_name": "text"})
    site.deliver('{"id": 1, "user": {"name": "Ann"}}', suffix=".jsonl")
    site.fails(IncrementalError, "Set `flatten: true`")
    site.config["bronze"]["t"]["files"]["flatten"] = True
    site.run()
    assert site.rows() == [(1, "Ann")]


@pytest.mark.engines("duckdb")
def test_a_run_removes_the_scratch_folder_of_a_killed_one_and_no_other(site, monkeypatch):
    temporary = site.folder / "tmp"
    theirs = temporary / "incremental-assets-1.0"
    theirs.mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    die = "import os, incremental_assets.core.temporary as t\nwith t.temporary_folder(): os._exit(0)"
    subprocess.run([sys.executable, "-c", die], check=True)
    with temporary_folder() as alive:
        for path in temporary.rglob("*"):
            os.utime(path, (0, 0))
        assert len(list(temporary.iterdir())) == 3
        site.run()
        assert set(temporary.iterdir()) == {alive, theirs}


def test_a_refused_file_stays_pending_and_the_others_reach_silver(site):
    site.deliver("id,v", "1,a")
    broken = site.deliver("not parquet", suffix=".parquet")
    renamed = site.deliver("id,value", "1,b")
    error = site.fails(IncrementalError, f"(?s){broken.name}.*{renamed.name}: it lacks v.*source_column")
    assert counts(error.results["silver/t"]) == {"inserted": 1}
    assert site.state("bronze/t").status == "FAILED"

    broken.unlink()
    site.silver["columns"]["v"] = {"type": "text", "source_column": ["v", "value"]}
    assert counts(site.run()) == {"updated": 1, "duplicate": 1}  # the edit applies to the first row too
    assert site.state("bronze/t").status == "IDLE"


def test_an_optional_column_may_be_absent_and_a_new_one_is_reported(site):
    site.declare({"id": "bigint", "v": {"type": "text", "optional": True}})
    assert site.load("id", "1") == {"inserted": 1}
    assert site.load("id,v,extra", "2,b,x") == {"inserted": 1}
    assert site.loaded.added_columns == ("v", "extra")
    assert site.rows() == [(1, None), (2, "b")]


def test_a_file_that_grows_while_it_is_read_waits_for_the_next_run(site):
    growing = site.deliver("id,v", "1,a")
    site.deliver("id,v", "3,c")
    read = FileReader.read

    def grow_and_read(reader, local, name, span):
        if name == growing.name:  # it has been hashed by now
            growing.write_text("id,v\n1,a\n2,b\n")
        return read(reader, local, name, span)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FileReader, "read", grow_and_read)
        assert counts(site.run()) == {"inserted": 1}
    assert growing.name in site.loaded.warnings[0]
    assert counts(site.run()) == {"inserted": 2}
    assert len(site.rows(table="bronze/t")) == 3


def test_a_dropped_bronze_is_loaded_again_once_confirmed(site):
    site.load("id,v", "1,a")
    site.sql("DROP TABLE {bronze}")
    site.fails(ConfirmationNeeded, "gone or hidden.*confirm")
    assert counts(site.run(confirm=True)) == {"unchanged": 1}
    assert site.loaded.row_count == 1


def test_a_foreign_table_is_not_written_to(site):
    site.config["bronze"]["t"]["target_table"] = site.create("theirs", id="bigint")
    site.fails(DeclarationError, "not a Bronze table of ours")
