"""Whether a Silver has work is told without a merge, and so is the result of a merge that has none."""

import json
from dataclasses import replace

import pytest

from incremental_assets import DeclarationError
from incremental_assets.core.options import Options
from incremental_assets.pipeline import inputs
from incremental_assets.silver import work
from incremental_assets.state.counts import recount
from incremental_assets.state.run import Run
from tests.site import table_key

KEY = table_key("silver/t")
COLUMNS = {"id": "bigint", "v": "text", "n": "integer"}
HEADER = "id,v,n"


class Look:
    """What `work` says of silver/t, and the statements that each of its answers took."""

    def __init__(self, site):
        with site.session() as session:
            db = session.db
            self._db = db
            store = session.store
            silver = session.declaration.silver["t"]
            run = Run(session, KEY, Options())
            run.begin()
            run.read_state()
            bronzes = inputs.of(session, KEY)
            bronze_states = {bronze.name: store.state(bronze.table) for bronze in bronzes}
            bronze_fields = {bronze.name: bronze.source.columns(db, bronze.table) for bronze in bronzes}
            probes = work.size_probes(db, session.declaration, silver, table=run.table, state=run.state)
            self.edited = [found.table.label for found in recount(db, list(probes.values())) if found.edited]

            self.statements = {}
            db.statements.clear()
            reasons = [
                work.has_work(store, silver, run.state, bronze=each, bronze_state=bronze_states[each.name], token=None)
                for each in bronzes
            ]
            self.reasons = [reason for reason in reasons if reason]
            self._count_statements("has_work")
            self.as_built = work.is_as_built(db, run.table, run.state, bronzes=bronzes, bronze_fields=bronze_fields)
            self._count_statements("is_as_built")
            self.result = None
            if self.as_built and not self.reasons and not self.edited:
                self.result = run.quiet_record(work.idle_result(run, silver)).result
                self._count_statements("idle_result")

    def _count_statements(self, name):
        self.statements[name] = len(self._db.statements)
        self._db.statements.clear()


def timeless(result):
    return replace(result, batch_id="", synced_until=None, lag_seconds=0, duration_seconds=0)


def idle(site):
    """Return the result of a real merge with nothing to do, once it is seen to be the one that was foretold."""
    look = Look(site)
    assert (look.reasons, look.edited, look.as_built) == ([], [], True)
    result = site.run(select="silver/t")
    assert timeless(look.result) == timeless(result)
    assert timeless(Look(site).result) == timeless(result)
    return result


def add_source(site, name):
    """Declare another source of silver/t, and return its landing folder."""
    site.config["bronze"][name] = {"files": {"path": name}}
    site.silver["source"] = list(site.config["bronze"])
    folder = site.folder / name
    folder.mkdir()
    return folder


# The result


@pytest.mark.everywhere
def test_a_plain_table_takes_one_statement(site):
    site.load("id,v", "1,a")
    assert idle(site).column_lineage == {"id": ["id"], "v": ["v"]}
    assert Look(site).statements == {"has_work": 0, "is_as_built": 1, "idle_result": 0}


def test_a_table_before_its_first_delivery(site):
    site.run()
    assert idle(site).watermark is None


@pytest.mark.everywhere
def test_history_rules_and_open_rejects(site):
    rules = {"positive": "n > 0", "short": {"check": "LENGTH(v) < 5", "on_fail": "warn"}}
    deletes = {"column": "v", "values": ["gone"]}
    site.declare(COLUMNS, order_by="n", history=True, changes=True, rules=rules, deleted_when=deletes)
    site.load(HEADER, "1,a,1", "1,longer,2", "2,a,-1", "3,a,bad", "4,gone,1")
    result = idle(site)
    assert (result.history_rows, result.open_rejects, len(result.sample_open_rejects)) == (2, 2, 2)
    assert result.standing_rule_failures == {"positive": 1, "short": 1}

    site.run(mode="dismiss_rejects")
    assert (idle(site).open_rejects, Look(site).statements["idle_result"]) == (0, 0)


def test_an_invalid_history_is_work_until_a_rebuild(site):
    site.declare(COLUMNS, order_by="n", history=True)
    site.load(HEADER, "1,a,1", "1,b,3")
    site.sql("UPDATE {silver} SET v = 'other'")
    site.load(HEADER, "1,a,2")
    assert Look(site).reasons == ["it is known to be wrong"]
    site.run(mode="rebuild")
    assert idle(site).warnings == ()


@pytest.mark.engines("duckdb", "postgres", "snowflake")  # on Oracle the table has another name
def test_sql(site):
    site.silver.update(sql="SELECT t.*, UPPER(t.v) AS loud FROM bronze.t t", columns={"id": "bigint", "loud": "text"})
    site.load("id,v", "1,a")
    assert idle(site).column_lineage["loud"] == ["v"]


def test_snapshots(site):
    site.declare(COLUMNS, files={"snapshot": True}, history=True)
    site.deliver(HEADER, "1,a,1", hour=1)
    site.load(HEADER, "1,a,1", "3,a,bad", hour=2)
    assert idle(site).open_rejects == 1


def test_several_sources_of_which_one_has_had_no_delivery(site):
    second = add_source(site, "u")
    add_source(site, "w")
    site.load("id,v", "1,a")
    assert list(idle(site).lineage_by_source) == ["t"]
    (second / "1.csv").write_text("ID,V\n2,b\n", encoding="utf-8")
    site.run()
    result = idle(site)
    assert list(result.lineage_by_source) == ["t", "u"]
    assert result.max_update_timestamp < result.watermark


# What is work


def test_each_reason_for_a_merge_is_given(site):
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,b")
    site.run(select="bronze/t")
    assert Look(site).reasons == ["bronze/t has changed since the last merge"]
    site.run()
    site.silver["columns"]["missing"] = "text"
    assert Look(site).reasons == ["its declaration was edited"]
    site.fails(DeclarationError, "no column missing")
    del site.silver["columns"]["missing"]
    assert Look(site).reasons == ["its last run failed"]
    site.run()
    idle(site)


def test_a_file_without_rows_is_no_work(site):
    site.load("id,v", "1,a")
    site.deliver("id,v")
    site.run(select="bronze/t")
    idle(site)


@pytest.mark.parametrize("unknown", ["last_plan", "open_reasons"])
def test_a_state_that_cannot_tell_is_work(site, unknown):
    site.load("id,v", "1,a")
    details = json.loads(site.state().details)
    del details[unknown]
    with site.session() as session:
        session.store.update(session.table(KEY), {"details": json.dumps(details)})
    assert Look(site).reasons == ["its state does not say that it is up to date"]
    site.run()
    idle(site)


@pytest.mark.parametrize("suffix", ["", "__history", "__superseded", "__deleted", "__rejects"])
def test_rows_that_were_removed_by_hand_are_counted(site, suffix):
    site.declare(COLUMNS, order_by="n", history=True, deleted_when={"column": "v", "values": ["gone"]})
    site.load(HEADER, "1,a,1", "1,a,2", "2,gone,1", "3,a,bad")
    site.sql("DELETE FROM {silver}", suffix)
    with site.session() as session:
        silver = session.table(table_key("silver/t")).label
    assert Look(site).edited == [silver + suffix]


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE {silver} DROP COLUMN v CASCADE",  # on DuckDB, the hash is computed from it
        "ALTER TABLE {silver} DROP COLUMN audit__row_hash; ALTER TABLE {silver} ALTER COLUMN n TYPE text",
        "DROP TABLE {silver}",
        "ALTER TABLE {bronze} DROP COLUMN v",
    ],
)
@pytest.mark.engines("duckdb", "postgres")
def test_a_table_whose_columns_were_altered_by_hand_is_not_as_built(site, statement):
    site.declare(COLUMNS)
    site.load(HEADER, "1,a,1")
    site.sql("ALTER TABLE {silver} ADD COLUMN theirs text")
    idle(site)
    site.sql(statement)
    assert not Look(site).as_built


def test_nor_is_one_whose_bronze_has_gained_a_column_or_is_declared_otherwise(site):
    site.declare({})
    site.load("id,v", "1,a")
    site.deliver("id,v,more")
    site.run(select="bronze/t")
    assert not Look(site).as_built
    site.run()
    assert "more" in idle(site).columns
    site.config["bronze"]["t"]["files"]["snapshot"] = True
    assert not Look(site).as_built


def test_nor_is_one_that_has_had_nothing_to_plan_with(site):
    site.declare({})
    site.run()
    look = Look(site)
    assert (look.reasons, look.as_built) == ([], False)
