"""`init` for the feeds that people have. Each reaches a right Silver in one run, and the manual's recipes do too."""

import io
import json
import os
import re
import shlex
import sys
import zipfile
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pytest
import yaml

from incremental_assets import Pipeline, RunFailed, example
from incremental_assets.cli import main, sampling
from tests.files.helpers import archive, parquet, workbook
from tests.test_cli import PIPELINE, proposed
from tests.test_docs import blocks


def deliver(files, folder="landing/customers"):
    """The modification times run backwards, as they may after a copy."""
    for age, (name, content) in enumerate(files.items()):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(path, (1e9 - age, 1e9 - age))


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Delivers files and runs `init`, in a folder of its own. Returns what that printed."""

    def run(files, *options):
        deliver(files)
        main(["init", "landing/customers", *options])
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


def silver(*columns, table="customers", rejected=0):
    """Run, and return the rows."""
    pipeline = Pipeline.from_yaml(PIPELINE)
    results = pipeline.run().values()
    assert sum(result.rejected_rows for result in results) == rejected
    assert rejected or not any(result.warnings for result in results)
    frame = pipeline.read(f"silver/{table}")
    frame = frame[list(columns) or [name for name in frame if not name.startswith("audit__")]]
    return sorted(tuple(None if pd.isna(value) else value for value in row) for row in frame.itertuples(index=False))


def exhaustive(case):
    return pytest.param(case, marks=pytest.mark.exhaustive)


def use_recipe(number):
    recipe = yaml.safe_load(blocks("recipes.md", "yaml")[number])
    PIPELINE.write_text(yaml.safe_dump({"warehouse": {"type": "duckdb", "path": "w.duckdb"}} | recipe))


def events(*changes, wrapped=False, position=lambda n: {"lsn": n}, table="customers"):
    """Debezium's lines for some (position, op, id, email). A tombstone follows each delete."""
    lines = []
    for n, op, key, email in changes:
        row = {"id": key, "email": email, "created_at": 1767225600000001}
        old = {"id": key, "email": "old"}
        event = {"before": old if op in "ud" else None, "after": row if op in "rcu" else None}
        event |= {"source": {"table": table, "ts_ms": 1, **position(n)}, "op": op, "ts_ms": 1}
        lines.append(event)
        if op == "d":
            lines.append(None)
    fields = [{"field": "id"}, {"field": "created_at", "name": "io.debezium.time.MicroTimestamp"}]
    schema = {"type": "struct", "fields": [{"field": side, "fields": fields} for side in ("before", "after")]}
    if wrapped:
        lines = [{"schema": schema if event else None, "payload": event} for event in lines]
    return "".join(json.dumps(line) + "\n" for line in lines)


def binlog(n):
    return {"file": f"mysql-bin.00000{n // 10}", "pos": 100 * (n % 10), "row": 0}


@pytest.mark.parametrize("kind", [exhaustive("plain"), "wrapped", "recipe"])
def test_debezium(init, kind):
    form = {"wrapped": True, "position": binlog} if kind == "wrapped" else {}
    first = [(1, "r", 1, "a"), (1, "r", 2, "b"), (1, "r", 3, "c"), (9, "u", 1, "x"), (10, "u", 1, None)]
    deliver({"0.jsonl": events(*first, **form), "1.jsonl": events((12, "d", 2, None), **form)})
    if kind == "recipe":
        use_recipe(0)
    else:
        init({})
    created = datetime(2026, 1, 1, microsecond=1)
    assert silver("id", "email", "created_at") == [(1, None, created), (3, "c", created)]
    late = [(2, "u", 1, "late"), (11, "u", 2, "late"), (13, "d", 3, None), (14, "c", 3, "back")]
    deliver({"2.jsonl": events(*late, **form), "3.jsonl": events((8, "t", None, None), **form)})
    assert silver("id", "email") == [(1, None), (3, "back")]
    deliver({"4.jsonl": events((11, "t", None, None), **form)})
    assert silver("id", "email") == [(3, "back")]


def test_a_truncate_stops_a_table_that_does_not_declare_it(init):
    init({"0.jsonl": events((1, "r", 1, "a"), (2, "r", 2, "b"))})
    declared = PIPELINE.read_text()
    PIPELINE.write_text(re.sub(".*truncated_when.*\n", "", declared))
    assert silver("id") == [(1,), (2,)]
    deliver({"1.jsonl": events((3, "t", None, None), (4, "c", 1, "c"))})
    with pytest.raises(RunFailed, match=re.escape("Set `truncated_when: {column: op, values: [t]}`")):
        Pipeline.from_yaml(PIPELINE).run(confirm=True)
    PIPELINE.write_text(declared)
    assert silver("id", "email") == [(1, "c")]


def test_a_value_that_debezium_left_out_does_not_overwrite_the_real_one(init):
    deliver({"0.jsonl": events((1, "r", 1, "a"), (2, "r", 2, "b"))})
    init({})
    deliver({"1.jsonl": events((3, "u", 1, "__debezium_unavailable_value"), (4, "u", 2, "c"))})
    assert silver("id", "email") == [(1, "a"), (2, "c")]


def test_a_delete_does_not_make_half_of_a_key_pass_for_all_of_it(init):
    assert "key order_id, line (" in init({"a.csv": "Op,order_id,line\nI,1,1\nI,1,2\nD,1,2\nI,1,2\n"})


@pytest.mark.exhaustive
def test_each_topic_is_a_table_and_an_event_without_a_row_is_told_of(init):
    files = {"db.teas/0.json": events((1, "c", 1, "a"), table="teas")}
    files["db.people/0.json"] = events((2, "c", 2, "b"), (3, "m", None, None), table="people")
    assert "such as a message: 1" in init(files)
    assert list(proposed()["silver"]) == ["db_people", "db_teas"]
    assert silver("id", table="db_teas", rejected=1) == [(1,)]


DMS = {
    "LOAD00000001.csv": "1,Ann,2026-01-01\n2,Bob,2026-01-01\n3,Cy,2026-01-01\n",
    "20261001-120000123.csv": "I,4,Wu,2026-02-01\nD,4,,\nI,4,Wu,2026-02-01\nU,1,Anne,2026-02-01\nD,2,,\n",
    "2026/10/02/20261002-120000123.csv": "U,1,Annie,2026-02-01\n",
}


@pytest.mark.parametrize("form", ["no header", exhaustive("header"), exhaustive("only the full load"), "recipe"])
def test_dms(init, form):
    files = dict(DMS)
    header = ""
    if form == "header":
        header = "Op,id,name,updated_at\n"
        files = {name: header + text for name, text in files.items()}
        files["LOAD00000001.csv"] = files["LOAD00000001.csv"].removeprefix("Op,")
    if form == "recipe":
        use_recipe(1)
    else:
        said = init(dict(list(files.items())[: 1 if form == "only the full load" else None]))
        assert ("`column_names`: made up" in said) == (form != "header")
    deliver(files)
    assert [row[:2] for row in silver()] == [(1, "Annie"), (3, "Cy"), (4, "Wu")]
    deliver({"20261001-110000000.csv": f"{header}U,1,Late,2026-01-15\nU,2,Late,2026-01-15\nD,3,,\n"})
    assert [row[:2] for row in silver()] == [(1, "Annie"), (4, "Wu")]
    Path("landing/customers/LOAD00000001.csv").write_text(f"{header.removeprefix('Op,')}1,Reloaded,2026-03-01\n")
    os.utime("landing/customers/LOAD00000001.csv", (1.7911e9, 1.7911e9))  # 4 October 2026
    assert [row[:2] for row in silver()] == [(1, "Reloaded")]


@pytest.mark.exhaustive
def test_each_folder_of_dms_is_a_table(init):
    init({f"shop/{table}/{name}": text for table in ("people", "staff") for name, text in DMS.items()})
    assert list(proposed()["silver"]) == ["people", "staff"]
    assert len(silver(table="staff")) == 3


ROWS = [(1, "a"), (2, "b")]
FOLDERS = {
    "no header": ({"a.csv": "1,a\n2,b\n"}, "the first row is data"),
    "wrapped": ({"a.json": '{"count": 2, "data": [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}]}'}, "`records`"),
    "workbook": ({"a.xlsx": workbook(["Notes"], Data=[["id", "v"], *ROWS])}, "key id ("),
    "zips": (
        {
            "20261001.zip": archive({"a.csv": "id,v\n1,old\n2,b\n", "README.md": ""}),
            "20261002.zip": archive({"a.csv": "id,v\n1,a\n"}),
        },
        "",
    ),
    "month first": ({"01-22-2020.csv": "id,v\n1,old\n2,b\n", "02-01-2020.csv": "id,v\n1,a\n"}, ""),
}


@pytest.mark.parametrize("folder", [*list(FOLDERS)[:4], *map(exhaustive, list(FOLDERS)[4:])])
def test_a_folder_reaches_silver_unedited(init, folder):
    files, said = FOLDERS[folder]
    assert said in init(files)
    assert silver() == ROWS


def test_a_file_that_is_not_utf_8_stops_until_the_encoding_is_given(init, capsys):
    with pytest.raises(SystemExit) as stop:
        init({"1.csv": "id,v\n1,a\n", "2.csv": "id,v\n2,Müller\n".encode("cp1252")})
    said = f"{stop.value} {capsys.readouterr().err}"
    assert "2.csv: line 2 is not valid utf-8" in said
    assert "--encoding" in said
    assert not PIPELINE.exists()
    init({}, "--encoding", "cp1252")
    assert proposed()["bronze"]["customers"]["files"]["encoding"] == "cp1252"
    assert silver() == [(1, "a"), (2, "Müller")]


def test_a_partitioned_dataset(init):
    files = {
        f"day=2026-10-0{day}/region={region}/part-0.parquet": parquet({"id": [1], "v": [f"{region}{day}"]})
        for day, region in [(1, "eu"), (1, "us"), (2, "eu")]
    }
    assert "key id, region (" in init(files | {"_metadata": "", "_SUCCESS": ""})
    assert silver("region", "v") == [("eu", "eu2"), ("us", "us1")]


def test_a_partition_is_a_part_of_the_key_though_only_one_has_been_seen(init):
    init({"region=eu/a.csv": "id,v\n1,a\n"})
    assert "partitions" not in proposed()["bronze"]["customers"]["files"]
    deliver({"region=us/a.csv": "id,v\n1,b\n"})
    assert silver("id", "region", "v") == [(1, "eu", "a"), (1, "us", "b")]


def test_a_partition_is_a_part_of_the_key_though_some_files_have_none(init):
    init({"region=eu/a.csv": "id,v\n1,a\n", "region=us/a.csv": "id,v\n1,b\n", "a.csv": "id,v\n1,c\n"})
    assert silver("region", "v") == [("-", "c"), ("eu", "a"), ("us", "b")]


def test_two_exports_of_pandas_keep_all_their_rows(init):
    header = ",order_id,customer\n"
    init({"1.csv": f"{header}0,71.0,Ann\n1,72.0,Bob\n", "2.csv": f"{header}0,73.0,Ann\n1,74,Bob\n"})
    assert proposed()["silver"]["customers"]["columns"]["order_id"] == "bigint"
    assert silver("order_id", "customer") == [(71, "Ann"), (72, "Bob"), (73, "Ann"), (74, "Bob")]


def test_a_second_line_of_a_guessed_key_is_held_until_the_key_has_it(init):
    init({"20260301.csv": "order_id,tea\n1,Assam\n2,Assam\n"})
    deliver({"20260302.csv": "order_id,tea\n3,Assam\n3,Sencha\n"})
    with pytest.raises(RunFailed, match="guessed"):
        silver()
    PIPELINE.write_text(PIPELINE.read_text().replace("key: [order_id]", "key: [order_id, tea]"))
    assert silver() == [(1, "Assam"), (2, "Assam"), (3, "Assam"), (3, "Sencha")]


def test_a_leading_zero_is_not_lost_to_a_guessed_number(init):
    init({"20260301.csv": "id,zip\n7,10115\n8,80331\n"})
    deliver({"20260302.csv": "id,zip\n007,20095\n9,02134\n"})
    assert silver(rejected=2) == [(7, 10115), (8, 80331)]


def test_the_events_of_two_tables_in_one_file_are_not_merged(init):
    with pytest.raises(SystemExit, match="events of 2 tables"):
        init({"0.jsonl": events((1, "c", 1, "a"), table="teas") + events((2, "c", 1, "b"), table="people")})


@pytest.mark.parametrize(
    ("name", "content", "setting", "value"),
    [
        ("a.csv", 'id,v\n1,a\n2,"12\\" pipe, bent"\n', "escape", "\\"),
        ("a.tsv", 'id\tv\n1\t"a\n2\tb"\n', "quote", "none"),
        ("a.csv", "code,2025,2026\nJapan,12,13\n", "column_names", None),
        ("a.json", '{"order_id": 1, "items": [{"n": 1}]}', "records", None),
    ],
)
@pytest.mark.exhaustive
def test_a_setting_is_proposed_only_on_evidence(init, name, content, setting, value):
    init({name: content})
    assert proposed()["bronze"]["customers"]["files"].get(setting) == value


# Questions


def asked(init, files, *options):
    """Run `init` into a question, and return the options that it offers."""
    with pytest.raises(SystemExit, match="Nothing was written") as stop:
        init(files, *options)
    assert not list(Path().glob("*.yaml"))
    return [" ".join(shlex.split(line.strip().partition("  ")[0])) for line in str(stop.value).splitlines()[2:]]


EXPORTS = {
    "20260301.csv": "id,v,updated_at\n1,a,2026-01-01\n2,b,2026-01-01\n3,c,2026-01-01\n4,d,2026-01-01\n",
    "20260302.csv": "id,v,updated_at\n1,a,2026-01-01\n2,b,2026-01-01\n3,c,2026-01-01\n",
    "20260303.csv": "id,v,updated_at\n1,a,2026-01-01\n3,c,2026-01-01\n",
}


@pytest.mark.parametrize(("answer", "ids"), [("yes", [1, 3]), ("no", [1, 2, 3, 4])])
def test_files_that_repeat_each_other_may_be_full_exports(init, answer, ids):
    assert f"--snapshot customers={answer}" in asked(init, EXPORTS)
    init({}, "--snapshot", answer)
    assert silver("id") == [(key,) for key in ids]


def test_exports_are_noticed_though_their_first_rows_differ(init, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_ROWS", 4)
    rows = [f"{key},a\n" for key in range(1, 10)]
    files = {"1.csv": "".join(["id,v\n", *rows]), "2.csv": "".join(["id,v\n", *reversed(rows)])}
    assert "--snapshot customers=yes" in asked(init, files)


def test_exports_in_parts_are_noticed(init):
    parts = {"part-0.csv": "id,v\n1,a\n2,b\n", "part-1.csv": "id,v\n3,c\n4,d\n", "_SUCCESS": ""}
    files = {f"2026/03/{day}/{name}": text for day in ("01", "02") for name, text in parts.items()}
    files["2026/03/02/part-1.csv"] = "id,v\n3,c\n"
    assert "--snapshot customers=folder" in asked(init, files)
    init({}, "--snapshot", "folder")
    assert silver("id") == [(1,), (2,), (3,)]


def test_each_table_gets_its_own_answer(init):
    deliver({f"teas_{name}": text for name, text in EXPORTS.items()})
    deliver({"visits.csv": "page,seconds\nhome,3\n"})
    assert "--snapshot teas=yes" in asked(init, {})
    assert "--key visits=page" in asked(init, {}, "--snapshot", "teas=yes")
    init({}, "--snapshot", "teas=yes", "--key", "visits=page")
    snapshots = {name: table["files"].get("snapshot") for name, table in proposed()["bronze"].items()}
    assert snapshots == {"teas": True, "visits": None}


def test_the_examples_orders_take_no_question(init):
    batches = Path(example.__file__).with_name("batches")
    assert "key order_id (" in init({path.name: path.read_text() for path in batches.glob("orders_*.csv")})


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("options", [["--header", "no", "--key", "column_1"], ["--column-names", "code,name"]])
def test_a_header_that_nothing_proves_is_asked_about(init, options, copies):
    files = {f"2026030{day + 1}.csv": "A,Ann\nB,Bob\n" for day in range(copies)}
    assert asked(init, files) == ["--header customers=yes", "--header customers=no"]
    init({}, *options, "--snapshot", "yes")
    assert silver() == [("A", "Ann"), ("B", "Bob")]


def test_a_first_row_that_different_files_share_is_a_header(init):
    init({"1.csv": "tea,origin\nAssam,India\n", "2.csv": "tea,origin\nSencha,Japan\n"}, "--key", "tea")
    assert silver() == [("Assam", "India"), ("Sencha", "Japan")]


@pytest.mark.parametrize("first", ["country", "store_id"])
def test_daily_reports_can_be_keyed_by_the_files_date(init, first):
    files = {f"2026-03-0{day}.csv": f"{first},cases\nA,{day}\nB,{day + 5}\n" for day in (1, 2)}
    assert f"--key customers=file_date,{first}" in asked(init, files)
    init({}, "--key", f"file_date,{first}")
    days = date(2026, 3, 1), date(2026, 3, 2)
    rows = [(days[0], "A", 1), (days[0], "B", 6), (days[1], "A", 2), (days[1], "B", 7)]
    assert silver("file_date", first, "cases") == rows
    deliver({"2026-03-01_corrected.csv": f"{first},cases\nA,1\nC,6\n"})
    assert silver("file_date", first, "cases") == [rows[0], (days[0], "C", 6), *rows[2:]]


SALES = {f"sales_2026-03-0{day}.csv": f"shop,amount\nA,{day}\nA,{day}\nB,7\n" for day in (1, 2)}


@pytest.mark.parametrize(
    ("answer", "corrected"), [("file_date", "sales_2026-03-01_v2.csv"), ("none", "sales_2026-03-01.csv")]
)
def test_daily_reports_that_no_column_keys_are_offered_both_no_key_and_the_files_date(init, answer, corrected):
    assert f"--key customers={answer}" in asked(init, SALES)
    init({}, "--key", answer, "--snapshot", "no")
    assert proposed()["silver"]["customers"]["key"] == []
    assert silver("shop", "amount") == [("A", 1), ("A", 1), ("A", 2), ("A", 2), ("B", 7), ("B", 7)]
    deliver({corrected: "shop,amount\nA,1\nB,8\n"})
    assert silver("shop", "amount") == [("A", 1), ("A", 2), ("A", 2), ("B", 7), ("B", 8)]


def test_a_correction_that_is_already_there_replaces_its_day(init):
    files = {
        "2026-03-01.csv": "country,cases\nDE,1\nFR,2\nUK,3\n",
        "2026-03-01_corrected.csv": "country,cases\nDE,4\nFR,5\nGB,6\n",
    }
    init(files, "--key", "file_date,country")
    assert silver("country", "cases") == [("DE", 4), ("FR", 5), ("GB", 6)]


def test_files_that_share_a_date_do_not_replace_each_other(init):
    files = {f"2026-03-01_{part}.csv": f"shop,amount\n{part}a,1\n{part}b,2\n" for part in (1, 2)}
    assert "--key customers=file_date" not in asked(init, files)
    init({}, "--key", "file_date,shop")
    assert len(silver()) == 4


def test_exports_without_a_key_are_asked_about(init):
    files = {"20260301.csv": "shop,amount\nA,1\nA,1\nB,2\n", "20260302.csv": "shop,amount\nA,1\nB,2\nB,2\n"}
    assert "--snapshot customers=yes" in asked(init, files, "--key", "none")
    init({}, "--key", "none", "--snapshot", "yes")
    assert silver() == [("A", 1), ("B", 2), ("B", 2)]


def test_the_recipe_for_daily_reports(init):
    use_recipe(3)
    deliver({f"cases_2026-03-0{day}.csv": f"country,cases\nChad,{day}\nTurkey,5\n" for day in (1, 2)}, "landing/cases")
    assert silver("country", "cases", table="cases") == [("Chad", 1), ("Chad", 2), ("Turkey", 5), ("Turkey", 5)]
    deliver({"cases_2026-03-01_corrected.csv": "country,cases\nChad,1\nTürkiye,5\n"}, "landing/cases")
    assert silver("country", "cases", table="cases") == [("Chad", 1), ("Chad", 2), ("Turkey", 5), ("Türkiye", 5)]


def test_the_recipe_for_an_event_log(init):
    use_recipe(4)
    click = '{"at": "2026-03-01 09:00:00", "page": "home"}\n'
    for lines in (2, 3):
        deliver({"clicks.jsonl": click * lines}, "landing/clicks")
        assert silver("page", table="clicks") == [("home",)] * lines
    deliver({"clicks.jsonl": click.replace("home", "cart")}, "landing/clicks")
    assert silver("page", table="clicks") == [("cart",), ("home",), ("home",), ("home",)]


def test_the_recipe_for_patches(init):
    use_recipe(next(number for number, text in enumerate(blocks("recipes.md", "yaml")) if "when_absent: keep" in text))
    patches = [{"name": "Ann", "plan": "free"}, {"plan": "pro"}, {"name": "Anna"}]
    for day in (1, 3, 2):
        record = {"id": 1, "updated_at": f"2026-03-0{day} 09:00:00"} | patches[day - 1]
        deliver({f"{day}.jsonl": json.dumps(record)}, "landing/accounts")
        found = silver("name", "plan", table="accounts")
    assert found == [("Anna", "pro")]


@pytest.mark.parametrize(("answer", "name"), [("keep", "Ann"), ("clear", "-")])
def test_records_that_lack_an_earlier_field_are_asked_about(init, answer, name):
    files = {"20260301.jsonl": '{"id": 1, "name": "Ann"}\n{"id": 2, "name": "Bo"}\n'}
    files["20260302.jsonl"] = '{"id": 1, "plan": "pro"}\n{"id": 3, "name": "Cy"}\n'
    assert f"--when-absent customers={answer}" in asked(init, files, "--key", "id", "--snapshot", "no")
    init({}, "--key", "id", "--snapshot", "no", "--when-absent", answer)
    assert [found or "-" for _, found in silver("id", "name")] == [name, "Bo", "Cy"]


def test_reports_of_one_row_and_without_a_date_can_be_keyed_by_their_path(init):
    assert "--key customers=file_path" in asked(init, {"north.csv": "total\n1.5\n", "south.csv": "total\n2.5\n"})
    init({}, "--key", "file_path")
    assert silver("file_path") == [("north.csv",), ("south.csv",)]


def test_a_date_whose_day_could_be_first_or_second_is_asked_about(init):
    files = {"01-02-2020.csv": "id,v\n1,a\n2,b\n", "02-01-2020.csv": "id,v\n1,old\n"}
    assert "--captured-at customers=*%d-%m-%Y*" in asked(init, files)
    init({}, "--captured-at", "*%d-%m-%Y*")
    assert silver() == ROWS


@pytest.mark.parametrize(("answer", "rows"), [("yes", ROWS), ("no", ROWS[:1])])
def test_a_workbook_among_other_files_is_asked_about(init, answer, rows):
    files = {"a.csv": "id,v\n1,a\n", "b.xlsx": workbook(["id", "v"], [2, "b"])}
    assert f"--packed customers={answer}" in asked(init, files)
    init({}, "--packed", answer)
    assert silver() == rows


def test_a_workbook_with_two_tables_is_asked_about(init):
    files = {"a.xlsx": workbook(["tea_id", "price"], [1, 2], [2, 3], [3, 4], People=[["id", "v"], *ROWS])}
    assert asked(init, files)[:2] == ["--sheet customers=Orders", "--sheet customers=People"]
    init({}, "--sheet", "People")
    assert silver() == ROWS


@pytest.mark.parametrize("header", [[["id", "v"]], []])
def test_a_table_that_goes_on_in_a_second_sheet_is_loaded_whole(init, header):
    files = {"a.xlsx": workbook(["id", "v"], ROWS[0], More=[*header, ROWS[1]], Notes=[["Read me"]])}
    assert "--sheet customers=Orders/More" in asked(init, files)
    init({}, "--sheet", "Orders/More")
    assert silver() == ROWS


def test_a_sheet_that_states_no_size_is_found_beside_notes(init):
    with zipfile.ZipFile(io.BytesIO(workbook(["Notes"], ["Read me"], Data=[["id", "v"], *ROWS]))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    data = "xl/worksheets/sheet2.xml"
    parts[data], removed = re.subn(b"<dimension[^>]*>", b"", parts[data])
    assert removed
    init({"a.xlsx": archive(parts)})
    assert silver() == ROWS


@pytest.fixture
def terminal(monkeypatch):
    """Types some lines ahead on a pseudo-terminal, which is then standard input."""
    keyboard, device = os.openpty()

    def type_ahead(text):
        os.write(keyboard, text.encode())
        monkeypatch.setattr(sys, "stdin", reader)
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    with os.fdopen(device) as reader:
        yield type_ahead
    os.close(keyboard)


def test_a_terminal_is_prompted_until_each_answer_will_do(init, terminal):
    terminal("\nperhaps\n2\ncolumn_1\nyes\n")
    said = init({"20260301.csv": "A,Ann\nB,Bob\nC,Cy\n", "20260302.csv": "A,Ann\nB,Bob\n"})
    assert said.count("Type a number") == 5
    assert "2. no " in said and "Ann" not in said
    assert silver() == [("A", "Ann"), ("B", "Bob")]


def test_a_prompt_that_is_closed_writes_nothing(init, terminal):
    terminal("\x04")
    assert "--snapshot customers=yes" in asked(init, EXPORTS)
