"""`run --follow`, as a process."""

import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import pytest

from incremental_assets import IncrementalError
from incremental_assets.cli import main
from tests.dagster_wiring.deployment import wait_for
from tests.databases.log.followed import Followed
from tests.databases.replica import Replica, sources
from tests.servers import postgres

pytestmark = pytest.mark.closes_duckdb


@contextmanager
def following(site, stop=signal.SIGTERM):
    """Yield a function that waits until a table has some rows. At the end the process must stop cleanly."""
    command = [Path(sys.executable).with_name("incremental-assets"), "run", site.path, "--follow"]
    pipeline = site.pipeline
    output = site.folder / "output"

    def has(name, rows):
        assert process.poll() is None
        with suppress(IncrementalError):  # it is yet to be made
            return len(pipeline.read(f"silver/{name}")) == rows

    with output.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield lambda name, rows: wait_for(lambda: has(name, rows), f"{rows} rows in {name}", seconds=120)
            process.send_signal(stop)
            assert process.wait(60) == 0
        finally:
            process.kill()
            print(output.read_text())  # shown if the test fails
    assert set(pipeline.status().status) == {"IDLE"}


@sources("postgres", slow=["mysql"])
def test_it_follows_a_log_and_a_folder_and_leaves_the_file_free(shop):
    shop.table("t", "id int PRIMARY KEY, v varchar(20)", "1, 'a'")
    shop.config["bronze"] = {"notes": {"files": {"path": "landing", "settle": 0}, "poll_interval": "1s"}}
    shop.config["silver"] = {"notes": {"source": "notes", "key": "id"}}
    with following(shop, signal.SIGINT) as wait:
        wait("t", 1)
        shop.change("INSERT INTO t VALUES (2, 'a secret')")
        wait("t", 2)
        shop.deliver("id,v", "1,a")
        wait("notes", 1)

        def opens():
            with suppress(duckdb.IOException), duckdb.connect(shop.config["warehouse"]["path"]) as other:
                return other.execute("SELECT COUNT(*) FROM silver.t").fetchall() == [(2,)]

        wait_for(opens, "the file to be free")
    printed = (shop.folder / "output").read_text()
    assert ("silver/t 1 inserted; 2 rows in all" in printed, "secret" in printed) == (True, False)


@pytest.mark.needs("postgres")
def test_it_rides_out_a_restart_of_either_database(tmp_path):
    with postgres.start(durable=True) as source, postgres.start(durable=True) as warehouse:
        blocks = ({"type": "postgres", "url": cluster.url()} for cluster in (source, warehouse))
        shop = Followed(Replica(*blocks, tmp_path, source))
        shop.table("t")
        with following(shop) as wait:
            wait("t", 0)
            for number, cluster in enumerate((source, warehouse), 1):
                shop.change(f"INSERT INTO t VALUES ({number}, 'a')", f"UPDATE t SET v = 'b' WHERE id = {number}")
                cluster.stop()
                cluster.start()
                wait("t", number)
            shop.change("INSERT INTO t VALUES (3, 'a')")
            wait("t", 3)
        assert shop.versions("t") == {1: ["a", "b"], 2: ["a", "b"], 3: ["a"]}


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize("option", ["--dry-run", "--confirm", "--json", "--mode=rebuild"])
def test_it_makes_only_ordinary_runs(site, option):
    with pytest.raises(SystemExit, match="takes only --select"):
        main(["run", str(site.path), "--follow", option])
