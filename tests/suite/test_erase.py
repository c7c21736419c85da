"""`erase` on files and functions: the person is gone from every table and stays out, and nobody else notices."""

import json
import re
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import partial

import pytest

from incremental_assets import ConfirmationNeeded, DatabaseError, DeclarationError, RunFailed
from incremental_assets.cli import main
from incremental_assets.core.errors import TransientError
from incremental_assets.sensing.tick import sense
from incremental_assets.state import protocol
from tests.kills import killer
from tests.markers import HASH_KEY, hashed, never_sent, stored, tables_with
from tests.site import counts, failing_at, intercepted

COLUMNS = {"id": "bigint", "email": "text", "n": "integer"}
FIRST = ["id,email,n,gone", "1,ann@x,1,", "2,PLANT@old,1,", "3,cy@x,bad,", "2,PLANT@old,1,,", "1,ann@x,1,,"]
SECOND = ["id,email,n,gone", "002,PLANT@new,2,", " 2,PLANT@new,2,", "2,PLANT@new,bad,", ",PLANT@new,1,", "1,ann@x,2,"]


def load_customers(site, **silver):
    site.declare(COLUMNS, history=True, changes=True, deleted_when={"column": "gone"}, max_reject_ratio=1, **silver)
    site.load(*FIRST)
    site.load(*SECOND)


def check_quiet(site):
    results = site.pipeline.run()
    for key, result in results.items():
        assert (result.status[:2], result.warnings) == ("NO", ()), key
        assert result.row_count == len(site.pipeline.read(key))
    assert set(site.pipeline.status()["status"]) == {"IDLE"}
    return results


def replayed(site, table="silver/t", key=("id",)):
    """The keys that a reader of the feed has."""
    live = set()
    for _, operation, *values in site.rows("audit__changed_at", "audit__operation", *key, table=f"{table}__changes"):
        (live.discard if operation == "delete" else live.add)(tuple(values))
    return sorted(live)


@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_person_leaves_every_table_and_no_kind_of_run_brings_them_back(site):
    load_customers(site, rules={"small": {"check": "n < 2", "on_fail": "warn"}})
    others = [row for row in site.rows("id", "n", "audit__valid_from", table="silver/t__history") if row[0] == 1]
    before = stored(site)
    preview = site.pipeline.erase("silver/t", email="PLANT@new", dry_run=True)
    assert stored(site) == before

    result = site.pipeline.erase("silver/t", email="PLANT@new")
    assert (result.erased_keys, result.removed_rows) == (preview.erased_keys, preview.removed_rows)
    assert result.removed_rows == {
        "bronze/t": 5,
        "bronze/t__rejects": 1,
        "silver/t": 1,
        "silver/t__rejects": 2,
        "silver/t__changes": 2,
        "silver/t__history": 2,
    }
    assert result.erased_keys == 1 and result.beyond_reach[0] == "the files in landing"
    assert tables_with(site, "PLANT") == []
    assert site.rows("audit__text", table="bronze/t__rejects") == [(None,), ("1,ann@x,1,,",)]
    assert (2, None, None, "delete") in site.rows(*COLUMNS, "audit__operation", table="silver/t__changes")
    merged = check_quiet(site)["silver/t"]
    assert (merged.open_rejects, merged.history_rows, merged.standing_rule_failures) == (1, 2, {"small": 1})
    assert site.pipeline.erase("silver/t", id=2).removed_rows == {}

    site.run(mode="backfill", since="2020-01-01")
    site.run(mode="replay_rejects")
    site.run(mode="rebuild")
    assert site.rows("id", "n", "audit__valid_from", table="silver/t__history") == others
    site.deliver(*FIRST)
    site.deliver(*SECOND)
    site.run(dry_run=True)
    assert site.loaded.erased_rows == 5
    site.run()
    assert (site.loaded.loaded_rows, site.loaded.erased_rows) == (3, 5)
    assert tables_with(site, "PLANT") == []
    assert site.rows() == [(1, "ann@x", 2)]
    assert replayed(site) == [(1,)]


def test_the_record_shows_when_and_how_many_and_outlasts_the_tables(site):
    site.declare({"id": "text", "v": "text"})
    site.load("id,v", "PLANT1,a", "PLANT2,a", "c,a")
    site.pipeline.erase("silver/t", id=["PLANT1", "PLANT2", "PLANT3"])
    runs = site.pipeline.runs()
    assert list(runs[runs["run_mode"] == "erase"]["deleted_rows"]) == [2, 2]
    assert tables_with(site, "PLANT") == []

    site.sql("DROP TABLE {bronze}")
    site.deliver("id,v", "PLANT3,not loaded before")
    site.confirmed("is gone")
    assert site.loaded.erased_rows == 3
    site.config["silver"] = {"renamed": site.silver}
    site.deliver("id,v", "PLANT1,again", "d,a")
    site.run()
    assert (site.loaded.loaded_rows, tables_with(site, "PLANT")) == (1, [])


def test_a_load_that_cannot_tell_the_erased_rows_loads_nothing(site):
    site.declare({"who": {"type": "text", "source_column": "id"}}, key="who")
    site.config["hash_key"] = HASH_KEY
    site.load("id", "PLANT", "b")
    site.pipeline.erase("silver/t", who="PLANT")
    site.deliver("id", "PLANT")
    site.config["hash_key"] = "another"
    site.fails(DeclarationError, "hashes of another `hash_key`")
    site.config["hash_key"] = HASH_KEY
    silvers = site.config.pop("silver")
    site.fails(ConfirmationNeeded, "by who of silver/t, but no Silver can read who")
    site.config["silver"] = {"renamed": silvers["t"]}
    site.run()
    site.deliver("id", "PLANT")
    with site.session() as session:
        session.db.execute(f"DROP TABLE {session.store.erasures}")
    site.fails(ConfirmationNeeded, "is gone, so they could be loaded again")
    assert tables_with(site, "PLANT") == []


@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_hashed_column_is_matched_by_its_clear_value_which_is_not_sent(site, caplog):
    site.declare({}, key="email")
    site.config["hash_key"] = HASH_KEY
    site.config["bronze"]["t"]["protect"] = {"email": "hash"}
    site.load("email,v", "PLANT@x,a", "b@x,b")
    with never_sent(caplog, "PLANT"):
        assert site.pipeline.erase("silver/t", email="PLANT@x").erased_keys == 1
        site.load("email,v", "PLANT@x,c")
    assert (site.rows(), tables_with(site, hashed("PLANT@x"))) == ([(hashed("b@x"), "b")], [])


@pytest.mark.parametrize(("table", "values"), [("silver/t", {"who": "PLANT"}), ("silver/lines", {"id": 2})])
def test_child_tables_lose_the_children_of_the_erased_parents(site, table, values):
    site.declare({"id": "bigint", "who": "text"})
    columns = {"id": "bigint", "lines_sku": "text", "lines_n": "integer"}
    child = {"source": "t", "unnest": "lines", "key": ["id", "lines_sku"], "columns": columns, "max_reject_ratio": 1}
    site.config["silver"]["lines"] = child | {"replace_by": "id", "changes": True, "history": True}
    site.config["silver"]["elements"] = child
    orders = [
        {"id": 1, "who": "ann", "lines": [{"sku": "a", "n": 1}]},
        {"id": 2, "who": "PLANT", "lines": [{"sku": "secret1", "n": 1}, {"sku": "secret2", "n": "bad"}]},
    ]
    for _ in range(2):
        site.deliver(*map(json.dumps, orders), suffix=".jsonl")
        site.run()
        site.pipeline.erase(table, **values)
        assert (tables_with(site, "PLANT"), tables_with(site, "secret")) == ([], ["silver/lines__changes"])
        assert site.rows("id", table="silver/lines__parents")[-1] == (1,)
        assert replayed(site, "silver/lines") == [(1,)]
        check_quiet(site)
    with pytest.raises(DeclarationError, match="parts of records"):
        site.pipeline.erase("silver/lines", lines_sku="a")


def test_a_silver_with_another_key_becomes_what_the_remaining_rows_give(site):
    site.declare({"id": "bigint", "name": "text"})
    latest = {"source": "t", "key": "city", "history": True, "changes": True}
    site.config["silver"] |= {"cities": latest, "log": {"source": "t", "key": []}}
    site.load("id,name,city", "1,ann,Oslo", "2,PLANT,Rome", "3,cy,Bern")
    site.load("id,name,city", "2,PLANT,Oslo")
    assert site.pipeline.erase("silver/t", id=2).warnings == ()
    assert tables_with(site, "PLANT") == []
    assert site.rows("city", "name", table="silver/cities") == [("Bern", "cy"), ("Oslo", "ann")]
    assert site.rows("name", "audit__is_current", table="silver/cities__history") == [("ann", True), ("cy", True)]
    assert replayed(site, "silver/cities", ["city"]) == [("Bern",), ("Oslo",)]
    assert site.rows("name", table="silver/log") == [("ann",), ("cy",)]
    check_quiet(site)


def test_a_table_without_a_key_keeps_out_every_record_with_the_values(site):
    site.declare({"who": "bigint", "v": "text"}, key=[])
    site.load("who,v", "2,PLANT", "1,a", "02,PLANT")
    assert site.pipeline.erase("silver/t", who=2).erased_keys == 2
    assert site.load("who,v", "2,PLANT again", "1,b") == {"inserted": 1}
    assert tables_with(site, "PLANT") == []


def test_several_sources_through_sql_with_a_composite_key_and_rows_that_are_not_merged_yet(site):
    (site.folder / "erased_feed.py").write_text("def rows(state):\n    yield {'a': 'X', 'b': '2', 'v': 'PLANT'}\n")
    with site.session() as session:
        names = [session.db.dialect.table("bronze", name) for name in "tf"]
    audit = "audit__ingest_timestamp, audit__update_timestamp, audit__source_file, audit__row_number"
    select = f"SELECT LOWER(a) AS a, b, v, {audit} FROM {{}}"
    sql = " UNION ALL ".join(map(select.format, names))
    site.declare({"a": "text", "b": "integer", "v": "text"}, key=["a", "b"], source=["t", "f"], sql=sql)
    site.config["bronze"]["f"] = {"python": {"function": "erased_feed:rows"}}
    site.load("a,b,v", "x,1,kept", "x,2,PLANT", "y,1,PLANT", "y,2,kept")
    site.deliver("a,b,v", "Y,01,PLANT", "z,1,late")
    site.run(select="bronze/t")
    site.pipeline.erase("silver/t", [{"b": 2, "a": "x"}, {"a": "y", "b": 1}])
    assert counts(site.run()) == {"inserted": 1}
    assert (site.rows("v"), tables_with(site, "PLANT")) == ([("kept",), ("kept",), ("late",)], [])


def test_snapshots_go_on_and_a_purge_hides_nobody(site):
    site.declare(COLUMNS, files={"snapshot": True}, changes=True, history=True, max_delete_ratio=1)
    site.config["bronze"]["t"]["retention"] = 0
    site.load("id,email,n", "1,a,1", "2,PLANT,1", "3,c,1")
    site.load("id,email,n", "1,a,1", "2,changed,1", "3,c,1")
    site.load("id,email,n", "1,a,1", "3,c,2")
    site.pipeline.purge()
    assert site.pipeline.erase("silver/t", email="PLANT").erased_keys == 1
    assert tables_with(site, "PLANT") == []
    assert site.load("id,email,n", "1,a,1", "2,PLANT,1") == {"unchanged": 1, "deleted": 1}
    assert set(counts(site.run(mode="rebuild"))) <= {"unchanged", "duplicate", "stale"}


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("decimal(6,2)", "1.50", Decimal("1.5")),
        ("date", "2026-01-31", date(2026, 1, 31)),
        ("timestamp", "2026-01-31T10:00:00.250", datetime(2026, 1, 31, 10, 0, 0, 250000)),
        ("timestamptz", "2026-01-31T10:00:00+09:00", "2026-01-31 01:00"),
        ("boolean", "yes", True),
    ],
)
def test_a_typed_value_is_found_in_any_spelling(site, kind, text, value):
    site.declare({"id": "bigint", "v": kind})
    site.load("id,v", f"1,{text}", "2,")
    site.pipeline.erase("silver/t", v=value)
    assert site.rows("id") == [(2,)]


def test_an_external_bronze_is_its_owners_to_delete_from(site):
    table = site.create("rows", id="bigint", v="text", at="timestamp")
    site.insert(table, (1, "a", datetime(2026, 1, 1)), (2, "PLANT", datetime(2026, 1, 1)))
    external = {"table": table, "ingest_timestamp": "at", "update_timestamp": "at"}
    site.declare(bronze={"external": external}, history=True)
    site.run()
    with pytest.raises(DeclarationError, match="has 1 row of those keys, and is someone else's"):
        site.pipeline.erase("silver/t", id=2)
    site.sql("DELETE FROM {bronze} WHERE id = 2")
    site.pipeline.erase("silver/t", v="PLANT")
    assert (site.run().warnings, site.rows(), tables_with(site, "PLANT")) == ((), [(1, "a")], [])


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Nobody is named"),
        (["mail=PLANT"], "has no column mail"),
        (["id=PLANT"], "id is bigint, and a value that is given for it is not"),
        (["id="], "is empty"),
        (["PLANT"], "as in id=2"),
        (["id=1", "id=2", "n=1", "n=2"], "how they pair up"),
    ],
)
def test_a_mistake_in_the_request_quotes_no_value_and_fails_no_table(site, arguments, message):
    load_customers(site)
    before = stored(site)
    with pytest.raises(SystemExit, match=message) as caught:
        main(["erase", "silver/t", *arguments, "--pipeline", str(site.path)])
    assert "PLANT" not in str(caught.value)
    assert stored(site) == before


@pytest.mark.engines("duckdb")
def test_the_command_takes_a_file_of_people_as_a_spreadsheet_saves_it(site, capsys):
    load_customers(site)
    (site.folder / "people.csv").write_text("\ufeffID;EMail\r\n2;PLANT@old\r\n\r\n3; cy@x\r\n")
    main(["erase", "silver/t", "--from", str(site.folder / "people.csv"), "--pipeline", str(site.path)])
    printed = capsys.readouterr().out
    assert printed.startswith("2 keys were erased.\n") and "PLANT" not in printed
    assert set(site.rows("id", table="bronze/t")) == {(None,), ("1",)}


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.exhaustive
@pytest.mark.closes_duckdb
def test_a_kill_at_any_statement_leaves_all_or_nothing(site):
    load_customers(site)
    everywhere = tables_with(site, "PLANT")
    with killer("erase", "silver/t", [{"email": "PLANT@new"}]) as killed_at:
        for statement in range(1, 400, 6):
            was_killed = killed_at(site.path, statement)
            assert tables_with(site, "PLANT") in (everywhere, [])
            if not was_killed:
                break
    assert statement > 40 and tables_with(site, "PLANT") == []
    check_quiet(site)


def test_a_lost_answer_to_the_commit_erases_once_and_an_error_erases_nothing(site, monkeypatch):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0,))
    load_customers(site)
    everywhere = tables_with(site, "PLANT")
    with failing_at(45, DatabaseError("injected")), pytest.raises(DatabaseError):
        site.pipeline.erase("silver/t", id=2)
    assert tables_with(site, "PLANT") == everywhere
    lost = []

    def lose_the_answer(engine, sql, send):
        answer = send()
        if sql == "COMMIT" and not lost:
            lost.append(sql)
            raise TransientError("lost")
        return answer

    with intercepted(lose_the_answer):
        assert site.pipeline.erase("silver/t", email="PLANT@new").removed_rows["bronze/t"] == 5
    assert tables_with(site, "PLANT") == []
    check_quiet(site)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda site: site.config["bronze"]["t"].update(protect={"id": "hash"}), "`protect` has changed for id"),
        (lambda site: site.silver["columns"].update(id="bigint"), "id has changed from text to bigint"),
    ],
)
def test_an_edit_after_which_erased_people_would_not_be_recognised_stops_once(site, edit, cause):
    site.declare({"id": "text", "v": "text"})
    site.config["hash_key"] = HASH_KEY
    site.load("id,v", "1,a", "002,PLANT")
    site.pipeline.erase("silver/t", id="002")
    edit(site)
    with suppress(RunFailed):
        site.run()
    site.run(confirm=True)
    site.deliver("id,v", "002,PLANT")
    site.fails(ConfirmationNeeded, cause)
    site.pipeline.erase("silver/t", id="002")
    site.run(confirm=True)
    assert site.load("id,v", "002,PLANT", "3,c") == {"inserted": 1}
    assert tables_with(site, "PLANT") == []


def test_keys_stay_out_of_a_renamed_bronze_and_after_the_column_that_named_them_is_dropped(site):
    site.declare({})
    site.load("id,email", "1,a", "2,PLANT")
    site.pipeline.erase("silver/t", email="PLANT")
    site.config["bronze"]["t"] |= {"target_table": "bronze.other", "protect": {"email": "drop"}}
    site.confirmed("Those of their rows that have no key could come back")
    assert (site.loaded.erased_rows, site.rows()) == (1, [("1",)])


def rename_both(site):
    site.config["bronze"] = {"new": site.config["bronze"]["t"]}
    site.config["silver"] = {"new": site.silver | {"source": "new"}}


@pytest.mark.everywhere
@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_renaming_both_tables_stops_until_the_erasures_are_moved(site):
    site.load("id,v", "1,a", "2,PLANT")
    site.pipeline.erase("silver/t", id=2)
    rename_both(site)
    stop = site.fails(ConfirmationNeeded, "which this pipeline does not declare")
    with site.session() as session:
        session.db.execute(re.search("(UPDATE .*);", str(stop))[1])
    site.run()
    assert (site.rows(table="silver/new"), tables_with(site, "PLANT")) == ([(1, "a")], [])


def test_a_new_table_with_other_data_loads_despite_the_erasures_of_one_that_is_gone(site):
    site.load("id,v", "1,a", "2,b")
    site.pipeline.erase("silver/t", id=2)
    rename_both(site)
    site.confirmed("If this table has other data")
    site.config["bronze"]["other"] = site.config["bronze"]["new"]
    site.config["silver"]["other"] = {"source": "other", "key": "v"}
    site.run()  # its key is another, so nothing is asked
    assert site.rows("v", table="silver/new") == site.rows("v", table="silver/other") == [("a",), ("b",)]


def test_a_hashed_column_is_found_through_sql_and_only_with_the_right_key(site):
    with site.session() as session:
        bronze = session.db.dialect.table("bronze", "t")
    site.declare({"id": "bigint", "mail": "text"}, sql=f"SELECT b.*, LOWER(email) AS mail FROM {bronze} b")
    site.config["hash_key"] = HASH_KEY
    site.config["bronze"]["t"]["protect"] = {"email": "hash"}
    site.load("id,email", "1,a@x", "2,b@x")
    site.config["hash_key"] = "another"
    with pytest.raises(DeclarationError, match="hashed with another `hash_key`"):
        site.pipeline.erase("silver/t", mail="b@x")
    site.config["hash_key"] = HASH_KEY
    result = site.pipeline.erase("silver/t", mail=["b@x", "A@x"])
    assert (result.erased_keys, site.rows("id")) == (1, [(1,)])
    assert result.warnings[0].startswith("No row of Bronze had the values of 1 of the 2")


def test_the_feed_loses_the_rows_from_before_its_key_was_renamed(site):
    site.declare({"cid": {"type": "bigint", "source_column": "id"}, "v": "text"}, key="cid", changes=True)
    site.load("id,v", "1,a", "2,PLANT")
    site.declare(changes=True)
    site.run()
    site.pipeline.erase("silver/t", id=2)
    assert tables_with(site, "PLANT") == []
    assert site.rows("v", table="silver/t__changes") == [(None,), ("a",), ("a",), ("a",)]


@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
@pytest.mark.parametrize("erased", ["before", "between", "after"])
def test_a_delivery_of_only_erased_rows_still_replaces_the_others_of_its_day(site, erased):
    columns = {"day": "date", "id": "bigint"}
    site.declare(columns, key=["day", "id"], replace_by="day", history=True, max_delete_ratio=1)
    site.load("day,id", "2026-01-01,1", "2026-01-01,2", "2026-01-02,1", hour=1)
    erase = partial(site.pipeline.erase, "silver/t", id=2)
    if erased == "before":
        erase()
    site.deliver("day,id", "2026-01-01,2", hour=3)
    site.run(select="bronze/t")
    if erased == "between":
        erase()
    assert list(map(str, sense(site.pipeline, None).wanted)) == ["silver/t"]
    assert site.run().deleted_rows == 1
    if erased == "after":
        erase()
    assert not sense(site.pipeline, None).wanted

    site.load("day,id", "2026-01-01,3", hour=2)  # which comes late, and is outranked
    history = site.rows(table="silver/t__history")
    for mode in "incremental", "rebuild":
        site.run(mode=mode)
        assert site.rows() == [(date(2026, 1, 2), 1)]
        assert site.rows(table="silver/t__history") == history
