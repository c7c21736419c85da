"""`incremental-assets run`, and what `status` leaves behind."""

import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from rich.console import Console
from rich.progress import Progress as Bars

from incremental_assets.cli import main
from incremental_assets.cli.progress import Display
from incremental_assets.core.keys import TableKey
from incremental_assets.core.log import Progress

pytestmark = pytest.mark.engines("duckdb")


def run(site, capsys, *arguments, command="run"):
    code = 0
    try:
        main([command, str(site.path), *arguments])
    except SystemExit as stopped:
        code = stopped.code
    return code, *capsys.readouterr()


def test_it_prints_plain_progress_and_then_a_summary(site, capsys):
    site.config["samples"] = True
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,\x1b[2Jb", "2,c", "x,d")
    code, out, _ = run(site, capsys, "--dry-run")
    assert code == 0
    assert "silver/t  would give: 1 inserted, 1 updated, 1 rejected; 2 rows in all" in out
    code, out, err = run(site, capsys)
    assert (code, out.splitlines()[0]) == (0, "bronze/t  3 rows from 1 file; 4 rows in all")
    assert "v a -> \\x1b[2Jb" in out
    assert "1 reject open, in silver.t__rejects" in out
    assert "bronze/t: 3 rows loaded\n" in err
    assert "\x1b" not in out + err


def test_without_a_terminal_a_reject_has_its_place_and_reason_but_no_value(site, capsys):
    file = site.deliver("id,v", "1,a", "2,b", "x,c")
    assert f"rejected {file.name}, row 3: id: not a valid bigint\n" in run(site, capsys)[1]


def test_a_dry_run_shows_every_stop_with_the_counts_past_it(site, capsys):
    site.declare(files={"snapshot": True})
    site.config["silver"]["other"] = dict(site.silver)
    site.load("id,v", *(f"{number},a" for number in range(100)))
    short = site.deliver("id,v", "1,a")
    code, out, _ = run(site, capsys, "--dry-run")
    assert (code, out.count("would stop, and past that give: 99 deleted, 1 unchanged")) == (1, 2)
    assert [short.name in line for line in out.splitlines() if line.startswith("    stop ")] == [True, True]
    assert short.name in json.loads(run(site, capsys, "--dry-run", "--json")[1])["results"]["silver/t"]["stops"][0]


def test_a_purge_shows_beside_the_load_which_status_goes_on_showing(site, capsys):
    site.config["bronze"]["t"]["retention"] = 0
    site.deliver("id,v", "1,a", "1,b")
    _, out, _ = run(site, capsys)
    assert out.startswith("bronze/t  2 rows from 1 file; 1 row in all\n    1 row purged, and 1 as old kept\n")
    main(["status", str(site.path)])
    assert "2 loaded" in capsys.readouterr().out


def test_it_fails_where_there_is_no_pipelines_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("INCREMENTAL_ASSETS_PIPELINE", raising=False)
    with pytest.raises(SystemExit, match=r"There is no pipeline\.yaml in .*`incremental-assets init`"):
        main(["run"])
    assert not list(tmp_path.iterdir())


def test_json_has_every_field_and_the_errors(site, capsys):
    site.config["samples"] = True
    site.declare({"id": "bigint", "v": "decimal(20,2)"})
    site.deliver("id,v", "1,123456789012345678.10")
    site.deliver("id,renamed", "2,1")
    code, out, err = run(site, capsys, "--json", "--select", "bronze/t,silver/t")
    found = json.loads(out)
    assert (code, list(found["errors"]), found["results"]["silver/t"]["affected_rows"]) == (1, ["bronze/t"], 1)
    assert found["results"]["silver/t"]["sample_changes"][0]["after"] == {"v": "123456789012345678.10"}
    assert "it lacks v" in err


def test_it_exits_as_the_job_does(site, capsys):
    site.deliver("id,v", "x,a")
    code, _, err = run(site, capsys)
    assert code == 1
    assert "silver/t: 1 of 1 rows were rejected, which is past `max_reject_ratio`" in err
    assert run(site, capsys)[0] == 0
    assert "needs a range" in run(site, capsys, "--mode", "backfill")[0]
    assert "Cannot select silver/typo" in run(site, capsys, "--select", "silver/typo")[0]
    assert run(site, capsys, "--mode", "everything")[0] == 2


def test_a_terminal_gets_a_bar_and_values(site):
    site.deliver("id,v", "1,a", "1,a", "x,b")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", "from incremental_assets.cli import main; main()", "run", site.path]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while text := terminal.read(4096):
                shown += text
    assert process.returncode == 0
    assert "━" in shown.decode()
    assert b"1 inserted, 1 duplicate, 1 rejected; 1 row in all" in shown
    assert b"id 'x': not a valid bigint" in shown


def test_only_a_record_of_progress_moves_a_bar_whatever_its_words():
    screen = io.StringIO()
    bars = Bars(console=Console(file=screen))
    display = Display(bars, tables=1)
    key = TableKey("bronze", "t")
    display.log.info("half way", extra={"progress": Progress(key, 2, 4)})
    display.log.info("bronze/t: part 3 of 9")
    display.log.warning("late")
    assert [(bar.description, bar.completed, bar.total) for bar in bars.tasks] == [("tables", 0, 1), ("half way", 2, 4)]

    display.finish(key)
    display.log.info("still working", extra={"progress": Progress(key)})
    assert [(bar.description, bar.completed) for bar in bars.tasks] == [("tables", 1)]
    assert screen.getvalue().splitlines() == ["bronze/t: part 3 of 9", "warning: late", "still working"]


def test_looking_at_a_new_pipeline_creates_nothing(site, capsys):
    site.config["warehouse"] = {"type": "duckdb", "path": "data/silver.duckdb"}
    main(["status", str(site.path)])
    assert "none yet" in capsys.readouterr().out
    assert site.pipeline.runs().empty
    assert sorted(path.name for path in site.folder.iterdir()) == ["landing", "pipeline.yaml"]


def test_reconcile_compares_now_and_merges_the_corrections(site, capsys):
    assert "nothing to compare" in run(site, capsys, command="reconcile")[0]
    table = site.create("orders", id="bigint", v="text")
    site.insert(table, (1, "a"), (2, "a"), (3, "a"))
    site.declare({}, bronze={"database": {"table": table, "key": "id", "cursor": "id", "overlap": 0}})
    site.run()
    site.change(f"UPDATE {table} SET v = 'b' WHERE id = 1; DELETE FROM {table} WHERE id = 2")

    code, printed, _ = run(site, capsys, "--dry-run", command="reconcile")
    assert (code, len(site.rows())) == (0, 3)
    assert "2 rows compared: 1 different, 1 gone from the source, 2 not repaired" in printed
    code, printed, _ = run(site, capsys, command="reconcile")
    assert (code, site.rows()) == (0, [(1, "b"), (3, "a")])
    assert "1 updated, 1 deleted" in printed


def test_purge_purges_now(site, capsys):
    assert "nothing to purge" in run(site, capsys, command="purge")[0]
    site.load("id,v", "1,a")
    site.load("id,v", "1,b")
    site.config["bronze"]["t"]["retention"] = 0
    assert "would give: 1 row purged" in run(site, capsys, "--dry-run", command="purge")[1]
    assert len(site.rows(table="bronze/t")) == 2
    assert run(site, capsys, command="purge")[0] == 0
    assert site.rows("v", table="bronze/t") == [("b",)]
