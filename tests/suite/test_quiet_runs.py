"""Many tables with nothing to do are finished together, and end as ordinary runs would leave them."""

from dataclasses import replace

import pytest

from incremental_assets import Pipeline, RunFailed
from incremental_assets.pipeline import quiet
from tests.site import intercepted

NAMES = ["a", "b", "c", "d"]


class Shop:
    def __init__(self, site, names):
        self.site = site
        self.declared = {
            "warehouse": site.config["warehouse"],
            "bronze": {name: {"files": {"path": site.folder / name}} for name in names},
            "silver": {name: {"source": name, "key": "id", "columns": {"id": "bigint"}} for name in names},
        }
        for name in names:
            self.deliver(name, "1.csv", "id\n1\n")
        self.run()

    def deliver(self, name, file, text):
        (self.site.folder / name).mkdir(exist_ok=True)
        (self.site.folder / name / file).write_text(text)

    @property
    def pipeline(self):
        return Pipeline(**self.declared)

    def run(self):
        """The results. `sent` then has the statements, and `claimed` counts the ordinary runs."""
        self.sent = []
        with intercepted(lambda engine, sql, send: self.sent.append(sql) or send()):
            results = self.pipeline.run()
        self.claimed = sum("'RUNNING'" in sql for sql in self.sent)
        return results

    def change(self, statement):
        with self.site.session() as session:
            d = session.db.dialect
            tables = {f"{layer}_{name}": d.table(layer, name) for layer in ("bronze", "silver") for name in NAMES}
            session.db.execute(statement.format(state=session.store.job_state, **tables))


@pytest.fixture
def shop(site):
    return Shop(site, NAMES)


def timeless(results):
    return {
        key: replace(result, batch_id="", synced_until=None, lag_seconds=0, duration_seconds=0)
        for key, result in results.items()
    }


@pytest.mark.everywhere
def test_results_and_state_are_those_of_ordinary_runs(shop, monkeypatch):
    shop.deliver("a", "2.csv", "id\nbad\n1,ragged\n")  # open rejects are reported by a quiet run too
    shop.run()
    together = shop.run()
    status = shop.pipeline.status()
    assert (shop.claimed, together["silver/a"].open_rejects, together["bronze/a"].open_rejects) == (0, 1, 1)
    runs = shop.pipeline.runs()
    assert {result.batch_id for result in together.values()} == set(runs.batch_id[-8:])

    monkeypatch.setattr(quiet, "FEWEST", 100)
    assert timeless(shop.run()) == timeless(together)
    assert shop.claimed == 8
    lasting = [name for name in status if not name.endswith(("_at", "_until", "seconds", "batch_id"))]
    assert shop.pipeline.status()[lasting].equals(status[lasting])


def test_only_the_tables_that_have_work_are_claimed(shop):
    shop.deliver("b", "2.csv", "id\n2\n")
    assert shop.run()["silver/b"].inserted_rows == 1
    assert shop.claimed == 2


def test_edits_by_hand_and_of_the_declaration_are_noticed(shop):
    shop.change("DELETE FROM {bronze_a}")
    shop.change("DELETE FROM {silver_b}")
    shop.change("DROP TABLE {silver_c}")
    shop.declared["silver"]["d"]["changes"] = True
    with pytest.raises(RunFailed, match="someone else has changed it") as failure:
        shop.run()
    results = failure.value.results
    assert list(failure.value.errors) == ["silver/b"]
    assert "someone else" in results["bronze/a"].warnings[0]
    assert results["silver/c"].inserted_rows == 1
    assert shop.pipeline.read("silver/d__changes") is not None
    with pytest.raises(RunFailed, match="someone else has changed it"):
        shop.run()


@pytest.mark.engines("duckdb", "postgres")
def test_a_row_that_is_put_into_bronze_by_hand_is_merged_as_by_an_ordinary_run(shop):
    later = "audit__update_timestamp + INTERVAL '1 second'"
    shop.change(
        "INSERT INTO {bronze_a} (id, audit__ingest_timestamp, audit__update_timestamp) "
        f"SELECT '2', {later}, {later} FROM {{bronze_a}}"
    )
    assert shop.run()["silver/a"].inserted_rows == 1


def test_a_file_that_is_not_loaded_is_warned_of_for_as_long_as_it_is_there(shop):
    shop.deliver("a", "notes.txt", "call Ann")
    first = shop.run()["bronze/a"].warnings
    assert ("notes.txt" in first[0], shop.claimed) == (True, 2)
    assert (shop.run()["bronze/a"].warnings, shop.claimed) == (first, 0)
    (shop.site.folder / "a" / "notes.txt").unlink()
    assert shop.run()["bronze/a"].warnings == ()


def test_an_edit_of_how_files_are_read_is_noticed(shop):
    shop.declared["bronze"]["a"]["files"]["quote"] = "'"
    assert shop.run()["bronze/a"].loaded_files == 1
    assert (shop.run()["bronze/a"].loaded_files, shop.claimed) == (0, 0)


def test_a_table_that_cannot_run_fails_as_usual(shop):
    shop.declared["silver"]["a"]["columns"]["typo"] = "text"
    with pytest.raises(RunFailed) as failure:
        shop.run()
    assert (list(failure.value.errors), len(failure.value.results)) == (["silver/a"], 7)
    assert list(shop.pipeline.status().status).count("FAILED") == 1


@pytest.mark.engines("postgres", "snowflake", "oracle")
def test_a_run_that_commits_in_between_is_not_overwritten(shop, monkeypatch):
    record = quiet.record_together

    def after_another_run(store, runs):
        monkeypatch.setattr(quiet, "record_together", record)
        shop.deliver("b", "2.csv", "id\n2\n")
        shop.pipeline.run("bronze/b")
        record(store, runs)

    monkeypatch.setattr(quiet, "record_together", after_another_run)
    results = shop.run()
    assert (results["bronze/b"].row_count, results["bronze/b"].warnings, results["silver/b"].row_count) == (2, (), 2)
    assert len(shop.pipeline.runs()) == 8 + 1 + 8


@pytest.mark.engines("duckdb")
def test_a_pair_among_many_takes_at_most_four_statements(site):
    shop = Shop(site, [f"t{number}" for number in range(20)])
    shop.run()
    assert len(shop.sent) <= 4 * 20
