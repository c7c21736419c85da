"""The command line. Whatever `init` proposes is then run."""

import json
import re
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import jsonschema
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from incremental_assets import Pipeline, RunFailed, example
from incremental_assets.cli import main, table_lines
from incremental_assets.cli.proposal import Line, Proposal
from incremental_assets.declaration.schema import json_schema
from tests.dagster_wiring.deployment import command
from tests.servers.postgres import PASSWORD

ROOT = Path(__file__).parents[1]
PIPELINE = Path("pipeline.yaml")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder of its own, and returns what it printed."""

    def run(*arguments):
        main(list(map(str, arguments)))
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("INCREMENTAL_ASSETS_PIPELINE", raising=False)
    return run


def deliver(files, folder="orders", encoding="utf-8"):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding=encoding)


def proposed():
    config = yaml.safe_load(PIPELINE.read_text(encoding="utf-8"))
    jsonschema.validate(config, json_schema())
    return config


def loaded():
    """Run the proposal, which must reject nothing, and return it."""
    pipeline = Pipeline.from_yaml(PIPELINE)
    assert {result.rejected_rows for result in pipeline.run().values()} == {0}
    return pipeline


# init: types

DAY_FIRST = {"type": "date", "format": "%d/%m/%Y"}
COLUMNS = {
    # name: values, declaration, a word of the comment
    "whole": (["1", "-20", "NULL", " 3 "], "bigint", ""),
    "zip": (["00123", "45678"], "text", "leading zero"),
    "wide_zip": (["０１２", "３４５"], "text", "leading zero"),
    "phone": (["+4915112345", "+8190123"], "text", "plus"),
    "long_id": (["12345678901234567890123"], "text", "too many digits"),
    "largest": (["9223372036854775807"], "bigint", ""),
    "price": (["28.00", "5.00"], "decimal(18,2)", ""),
    "rate": (["0.5", "0.1234"], "decimal(18,4)", ""),
    "fortune": (["12345678901234567.25"], "decimal(38,2)", ""),
    "exact": (["0.123456789012345678901"], "decimal(38,21)", ""),
    "measured": (["1.5e-7", "35.689487123"], "double", ""),
    "either": (["1,234", "12"], "text", "`decimal_separator`"),
    "mixed_marks": (["1,5", "2.5"], "text", ""),
    "grouped": (["1,234", "1,234.50"], {"type": "decimal(18,2)", "decimal_separator": "."}, ""),
    "mostly": ([*map(str, range(19)), "n/a"], "text", "bigint in all but 1 of 20 rows"),
    "flag": (["Yes", "no"], "boolean", ""),
    "bit": (["0", "1"], "bigint", ""),
    "country": (["NO"], "text", ""),
    "iso": (["2026-10-01", "2026/10/2", "3 Oct 2026", "2026年10月4日"], "date", ""),
    "order_date": (["20261001"], "date", ""),
    "serial": (["20261001"], "bigint", ""),
    "impossible": (["2026-02-30"], "text", ""),
    "midnight": (["2026-10-01 00:00:00"], "timestamp", ""),
    "zoned": (["2026-10-01T09:00:00+09:00", "2026-10-01T00:00:00Z"], "timestamptz", ""),
    "day_or_month": (["01/02/2026", "03/04/2026"], "text", "`format`"),
    "both_orders": (["13/01/2026", "01/13/2026"], "text", "`format`"),
    "short_year": (["25/01/26"], "text", "`format`"),
    "day_first": (["01/02/2026", "25/12/2026"], DAY_FIRST, "day first"),
    "month_first": (["12/25/2026 1:30 PM"], {"type": "timestamp", "format": "%m/%d/%Y %I:%M %p"}, "month first"),
    "blank": ([""], "text", "no value"),
    "no": (["a: #b", "it's {c}"], "text", ""),
    "顧客": (["山田"], "text", ""),
    "2026": (["a"], "text", ""),
}


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    """The proposal for one file with all those columns, as text and as data, and its Silver."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("typed"))
        rows = [[str(row), *(values[row % len(values)] for values, _, _ in COLUMNS.values())] for row in range(20)]
        deliver({"a.tsv": "\n".join(map("\t".join, [["id", *COLUMNS], *rows]))})
        main(["init", "orders"])
        return PIPELINE.read_text(encoding="utf-8"), proposed(), loaded().read("silver/orders")


@pytest.mark.parametrize("name", COLUMNS)
def test_a_columns_type_fits_all_its_values_and_is_never_a_guess(typed, name):
    text, config, _ = typed
    _, declaration, comment = COLUMNS[name]
    assert config["silver"]["orders"]["columns"][name] == declaration
    assert comment in re.search(rf"(?m)^ +'?{name}'?: .*", text)[0]


def test_the_proposed_types_keep_the_values(typed):
    first = typed[2].iloc[0]
    assert list(first[["zip", "either", "grouped", "day_first"]]) == ["00123", "1,234", 1234, date(2026, 2, 1)]


def test_a_decimal_comma_puts_the_points_of_other_columns_in_doubt(cli):
    deliver({"a.csv": "id;price;units\n1;1.234,5;1.234\n2;2,25;17\n"})
    cli("init", "orders")
    silver = loaded().read("silver/orders")
    assert (list(silver["price"]), list(silver["units"])) == ([Decimal("1234.5"), Decimal("2.25")], ["1.234", "17"])


def test_the_given_encoding_is_written_for_every_table(cli):
    deliver({"people.csv": "id,name\n1,Müller\n", "teas.csv": "tea_id,tea\n1,Thé\n"}, encoding="cp1252")
    with pytest.raises(SystemExit, match=r"people\.csv: line 2 is not valid utf-8\. Set `encoding`"):
        cli("init", "orders")
    cli("init", "orders", "--encoding", "cp1252")
    encodings = {name: table["files"]["encoding"] for name, table in proposed()["bronze"].items()}
    assert encodings == {"people": "cp1252", "teas": "cp1252"}
    pipeline = Pipeline.from_yaml(PIPELINE)
    assert not any(result.warnings for result in pipeline.run().values())
    assert list(pipeline.read("silver/people")["name"]) == ["Müller"]


def test_one_file_that_is_not_utf8_stops_init_and_names_the_option(cli):
    deliver({"1.csv": "id,name\n1,Müller\n"}, encoding="cp1252")
    deliver({"2.csv": "id,name\n2,東京\n"})
    with pytest.raises(SystemExit, match=r"(?s)1\.csv: line 2 is not valid utf-8.*--encoding"):
        cli("init", "orders")
    assert not PIPELINE.exists()


def test_an_encoding_is_never_guessed_from_the_first_name_that_needs_one(cli):
    deliver({"1.csv": "id,name\n1,Novák\n"}, encoding="cp1250")
    with pytest.raises(SystemExit, match="--encoding"):
        cli("init", "orders")
    cli("init", "orders", "--encoding", "cp1250")
    deliver({"2.csv": "id,name\n2,Dvořák\n"}, encoding="cp1250")
    assert list(loaded().read("silver/orders")["name"]) == ["Novák", "Dvořák"]


def deliver_binary(other):
    Path("orders").mkdir()
    pq.write_table(pa.table({"id": [1], "n": [b"42"], "other": [other]}), "orders/a.parquet")


def test_binary_that_looks_like_text_is_proposed_as_text_if_all_of_it_is(cli):
    deliver_binary(b"a")
    assert "`binary_as`" in cli("init", "orders")
    assert proposed()["bronze"]["orders"]["files"]["binary_as"] == "text"
    assert list(loaded().read("silver/orders")["n"]) == [42]


def test_binary_of_which_only_some_is_text_is_asked_about(cli):
    deliver_binary(b"\xff")
    with pytest.raises(SystemExit, match="--binary-as orders=hex"):
        cli("init", "orders")
    cli("init", "orders", "--binary-as", "hex")
    assert proposed()["bronze"]["orders"]["files"]["binary_as"] == "hex"
    assert list(loaded().read("silver/orders")["n"]) == [3432]


# init: keys and tables


@pytest.mark.parametrize(
    ("lines", "key", "order_by"),
    [
        ("name,user_id,Order ID|a,7,1|b,8,2", ["order_id"], None),
        ("symbol,sector|A,x|B,x", ["symbol"], None),
        ("order_id,line_no,note|1,1,a|1,2,b|2,1,c", ["order_id", "line_no"], None),
        ("order_id,note|1,a|1,a|2,b", ["order_id"], None),
        ("id,v,updated_at|1,a,2026-01-01|1,b,2026-01-02", ["id"], ["updated_at"]),
        ("id,sku,updated_at|1,a,2026-01-01|1,b,2026-01-01", ["id", "sku"], ["updated_at"]),
        ("customer,order_no|a,1|b,2", ["order_no"], None),
        ("name,sku|a,x|b,y", ["sku"], None),
        (",customer,order_id|0,Ann,71.0|1,Bob,72.0", ["order_id"], None),
    ],
)
def test_a_key_is_never_empty_and_merges_no_two_rows(cli, lines, key, order_by):
    deliver({"a.csv": lines.replace("|", "\n")})
    assert f"key {', '.join(key)} (" in cli("init", "orders")
    silver = proposed()["silver"]["orders"]
    assert (silver["key"], silver.get("order_by"), silver["guessed"]) == (key, order_by, True)


@pytest.mark.parametrize(
    ("lines", "offered"),
    [
        ("email,id|a,1|b,", "email"),
        ("id,v|1,a| 1 ,b", "id,v"),
        ("customer,amount|Ann,1.50|Bob,2.50", "customer"),
        ("placed,customer_id|2026-01-01,7|2026-01-01,8", "customer_id"),
        (",customer,amount|0,Ann,1.50|1,Bob,2.50", "customer"),
        ("Unnamed: 0,index,customer|0,0,Ann|1,1,Bob", "customer"),
        ("0,Ann|1,Bob", "column_1"),
    ],
)
def test_columns_that_are_unique_by_chance_are_only_offered(cli, lines, offered):
    deliver({"a.csv": lines.replace("|", "\n")})
    with pytest.raises(SystemExit) as stop:
        cli("init", "orders")
    assert re.search(r"--key orders=(\S+)", str(stop.value))[1] == offered
    assert not PIPELINE.exists()
    assert "(as given)" in cli("init", "orders", "--key", f"orders={offered}")
    assert len(loaded().read("silver/orders")) == 2


@pytest.mark.parametrize(("amount", "guessed"), [("1.50", True), ("much", None)])
def test_with_a_given_key_only_a_type_makes_a_table_guessed(cli, amount, guessed):
    deliver({"a.csv": f"code,amount\nA,{amount}"})
    cli("init", "orders", "--key", "code")
    assert proposed()["silver"]["orders"].get("guessed") == guessed


def test_files_of_one_table_may_differ_in_form_and_in_columns(cli):
    deliver({"o_2026-03-02.jsonl": '{"orderId": 1, "note": "new", "tip": 2}', "notes.md": "Not a delivery."})
    deliver({"o_2026-03-01.csv": "ORDERID,Note\n1,old\n2,old\n"})
    duckdb.sql("COPY (SELECT 3 AS orderid, 'x' AS note) TO 'orders/o_2026-03-03.parquet'")
    assert "notes.md is not a supported file" in cli("init", "orders")
    assert proposed()["silver"]["orders"]["columns"]["tip"] == {"type": "bigint", "optional": True}
    assert list(loaded().read("silver/orders")["note"]) == ["new", "old", "x"]  # by the dates in the names


@pytest.mark.parametrize(
    "paths",
    [
        ("orders_1.csv", "orders_22.csv", "teas.csv"),
        ("2026-03-01_orders.csv", "2026-03-02_orders.csv", "2026-03-01_teas.csv"),
        ("orders/a.csv", "orders/b.csv", "teas/a.csv"),
    ],
)
def test_each_kind_of_file_becomes_a_table(cli, paths):
    deliver(dict(zip(paths, ["order_id,v\n1,a", "order_id,v\n2,b", "tea_id,name\n1,Sencha"], strict=True)), ".")
    cli("init", ".")
    pipeline = loaded()
    assert {name: len(pipeline.read(f"silver/{name}")) for name in pipeline.silver} == {"orders": 2, "teas": 1}


def test_a_single_file_with_options_and_an_awkward_path(cli):
    deliver({"Café list.txt": "Code~Name\nA~crème\n", "other.csv": "x\n1"}, "it's #1: 注文", "cp1252")
    options = ["--format", "csv", "--encoding", "cp1252", "--delimiter", "~", "--key", "NAME"]
    cli("init", "it's #1: 注文/Café list.txt", *options)
    assert proposed()["silver"]["cafe_list"]["key"] == ["name"]
    assert list(loaded().read("silver/cafe_list")["name"]) == ["crème"]


def test_the_commented_settings_can_be_switched_on(cli):
    deliver({"20260301.csv": "id\n1\n2\n3"})
    cli("init", "orders")
    deliver({"20260302.csv": "id\n1\n2"})
    PIPELINE.write_text(PIPELINE.read_text().replace("# snapshot:", "snapshot:"))
    assert list(loaded().read("silver/orders")["id"]) == [1, 2]


def test_no_file_is_overwritten(cli):
    deliver({"a.csv": "id\n1"})
    Path("workspace.yaml").write_text("mine")
    assert "kept the workspace.yaml" in cli("init", "orders")
    PIPELINE.write_text("edited")
    with pytest.raises(SystemExit, match="exists, and was left as it is"):
        cli("init", "orders")
    assert (PIPELINE.read_text(), Path("workspace.yaml").read_text()) == ("edited", "mine")


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, [], "no folder or file"),
        ({"a.xls": "PK"}, [], "a.xls is a workbook"),
        ({"a.xlsx": "PK"}, [], "a.xlsx: it cannot be read as a workbook"),
        ({"a.parquet": "not Parquet"}, [], "a.parquet: it cannot be read as Parquet"),
        ({"a.csv": "a,b\n1,\n,2"}, [], "(?s)There are a, b.*--key orders=..."),
        ({"a.csv": "id\n1"}, ["--key", "teas=id"], "--key names teas, to which it does not apply. Name one of orders"),
        ({"a.csv": "id\n1"}, ["--snapshot", "maybe"], "--snapshot takes yes or folder or no"),
        ({"a.csv": "id\n1"}, ["--captured-at", "*%Y*"], "--captured-at reads no time from a.csv"),
        ({"a.csv": "id\n1"}, ["--quote", "ab"], "--quote: 'ab' will not do"),
        ({"a.csv": "id\n1", "b.csv": "code,n\nA,1", "c.parquet": "not"}, [], "nothing shows which has c.parquet"),
        ({"a.csv": "a\n1"}, ["--key", "z"], "--key names z, which is not a column"),
        ({"a.csv": "a\n1"}, ["--encoding", "elvish"], "--encoding: 'elvish' is not an encoding"),
        ({"a.csv": "a\n1"}, ["--table", "t"], "go with a URL"),
    ],
)
def test_a_failure_is_a_message_and_writes_nothing(cli, files, arguments, message):
    deliver(files)
    with pytest.raises(SystemExit, match=message):
        cli("init", "orders", *arguments)
    assert not list(Path().glob("*.yaml"))


def test_two_commands_load_a_folder(cli, tmp_path):
    deliver({"a.csv": "id,v\n1,a\n2,b"})
    programs = Path(sys.executable).parent
    failed = subprocess.run([programs / "incremental-assets", "status"], capture_output=True, text=True)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)

    program, *arguments = re.search("(dagster job .*?) +#", cli("init", "orders"))[1].split()
    done = command([programs / program, *arguments], tmp_path)
    assert done.returncode == 0, done.stderr
    assert re.search(r"silver/orders +IDLE +\d+ s .* 2 +0 .* 2 inserted", cli("status"))
    assert yaml.safe_load(Path("workspace.yaml").read_text()) == yaml.safe_load((ROOT / "workspace.yaml").read_text())


# init: the text of the file

AWKWARD_NAMES = [
    *["on", "no", "y", "null", "~", "", "1e3", "1_000", "0o7", "1:30", "2024-01-01", "<<", "="],
    *["a\rb: 1", "a\nb: 1", "a\x85b", "a\u2028b", "\ufeff", "a\tb", " a ", "a #b", "#a", "a: b", "a:", "a?b", "? a"],
    *["a, b", "[a]", "{a}", "*a", "&a", "!a", "- a", "it's", '"a"', "%a", "---", "long " * 40],
]


@pytest.mark.parametrize("name", AWKWARD_NAMES, ids=lambda name: ascii(name[:10]))
def test_a_name_stays_text_as_a_key_as_a_value_and_in_a_comment(name):
    settings = {
        "first": Line(name, name, active=False),
        name: Line(name, f"about {name}"),
        "inline": Line({name: [name]}, name),
        "last": Line([name], name, active=False),
    }
    text = Proposal(bronze={name: settings}).yaml()
    expected = {name: name, "inline": {name: [name]}}
    assert yaml.safe_load(text)["bronze"] == {name: expected}
    switched_on = text.replace("# first:", "first:").replace("# last:", "last:")
    assert yaml.safe_load(switched_on)["bronze"] == {name: expected | {"first": name, "last": [name]}}


def test_a_name_sets_nothing_as_a_folder_a_file_or_a_column(cli):
    name = "b\rparallel: 7 #"
    files = {f"{name}/{name}=1/{name}.csv": f'id,"{name} 2"\n1,a\n', f"{name}.csv": "tea_id,tea\n1,Assam\n"}
    deliver(files, folder=name)
    assert "\r" not in cli("init", name)
    assert b"\r" not in PIPELINE.read_bytes()
    assert proposed().keys() == {"warehouse", "bronze", "silver"}
    pipeline = loaded()
    assert [len(pipeline.read(f"silver/{table}")) for table in pipeline.silver] == [1, 1]


def test_comments_are_aligned_and_a_line_that_is_switched_off_keeps_its_place():
    files = {
        "captured_at": Line("*%Y*", "first", active=False),
        "path": Line({"env": "LANDING_URL"}, "second"),
        "pattern": ["*.csv"],
        "sheet": Line("a name that is longer than most", "last", active=False),
    }
    assert Proposal(bronze={"t": {"files": files}}).yaml().splitlines()[-9:] == [
        "",
        "# Bronze keeps every row as it was delivered.",
        "bronze:",
        "  t:",
        "    files:",
        "      # captured_at: '*%Y*'         # first",
        "      path: {env: LANDING_URL}      # second",
        "      pattern: ['*.csv']",
        "      # sheet: a name that is longer than most  # last",
    ]


@pytest.mark.parametrize(
    ("url", "is_written"),
    [
        ("sftp://me@example.com:hunter2@host/in", False),
        ("https://host/in?sv=1&sig=hunter2", False),
        ("postgresql://a_reader_with_a_long_name@host:5432/shop?sslmode=require", True),
        ("s3://bucket/day_key=1", True),
        ("mail/me@example.com", True),
    ],
)
def test_a_url_is_written_down_unless_it_holds_a_secret(url, is_written):
    assert Proposal().without_secret(url, "URL").value == (url if is_written else {"env": "URL"})


# init: databases

ORDERS = """
CREATE TABLE orders (doc jsonb, tags int[], "Order ID" int, total numeric(8,2), created_at timestamp, updated_at date);
INSERT INTO orders VALUES ('{}', '{1}', 1, 2.5, '2026-01-01', NULL), ('[]', '{}', 2, 2.5, '2026-01-01', '2026-01-02');
CREATE TABLE timeless (id int, born date);
"""


@pytest.fixture
def url(warehouse):
    with psycopg.connect(warehouse["url"]) as connection:
        connection.execute(ORDERS)
    return warehouse["url"]


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("password_in", ["the user", "the query", "the environment"])
def test_a_postgres_table_is_proposed_without_its_password(cli, url, monkeypatch, password_in):
    bare = url.replace(f":{PASSWORD}", "")
    url = {"the user": url, "the query": f"{bare}?password={PASSWORD}", "the environment": bare}[password_in]
    if url == bare:
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
    monkeypatch.setattr(table_lines, "LARGE", 1)
    said = cli("init", url, "--table", "public.orders")
    assert PASSWORD not in said + PIPELINE.read_text()
    assert ("Set SOURCE_URL" in said) == (url != bare)
    source = proposed()["replicate"]["source"]["tables"]["orders"]
    assert (source["key"], source["cursor"], source["guessed"]) == ("order_id", ["updated_at", "created_at"], True)
    monkeypatch.setenv("SOURCE_URL", url)
    assert list(loaded().read("silver/orders")["total"]) == [Decimal("2.50")] * 2


@pytest.mark.engines("postgres")
def test_what_a_database_lacks_is_named(cli, url):
    for arguments, message in [
        ([], "Name a folder"),
        ([url, "--schema", "sales"], "sales has no table"),
        ([url, "--key", "id"], "go with one --table"),
        ([url, "--format", "csv"], "no option for files"),
        ([url, "--update"], "no pipeline.yaml here"),
        (["--update", "--format", "csv"], "or nothing else"),
        ([url, "--table", "a;b"], "not a table name"),
        ([url, "--table", "nothing"], "does not exist"),
        ([url, "--table", "orders", "--cursor", "total"], "total, which is decimal"),
        ([url.replace(PASSWORD, f"not-{PASSWORD}"), "--table", "orders"], "Check the user, the password"),
    ]:
        with pytest.raises(SystemExit, match=message) as caught:
            cli("init", *arguments)
        assert PASSWORD not in str(caught.value)


@pytest.mark.engines("oracle")
def test_an_oracle_table_is_proposed_without_its_password(cli, site, warehouse, monkeypatch):
    table = site.create("orders", note="text", id="bigint", modified="timestamp")
    site.insert(table, ("a", 1, date(2026, 1, 1)), ("a", 2, date(2026, 1, 1)))
    url = "oracle://{user}:{password}@{dsn}".format(**warehouse)
    assert "Set ORACLE_PASSWORD" in cli("init", url, "--table", table)
    assert proposed()["connections"]["source"]["password"] == {"env": "ORACLE_PASSWORD"}
    monkeypatch.setenv("ORACLE_PASSWORD", warehouse["password"])
    pipeline = loaded()
    assert list(pipeline.read(str(list(pipeline.tables)[-1]))["id"]) == [1, 2]


# status


@pytest.mark.engines("duckdb", "postgres")
def test_status_shows_each_tables_state_counts_and_error(cli, site):
    assert re.search(r"silver/t +IDLE +- +- +0 +0 +- +none yet", cli("status", site.path))
    site.load("id,v", "1,a", "x,b")
    assert re.search(r"silver/t +IDLE +\d+ s  20\d\d-.* 1 +1  20\d\d-.* 1 inserted, 1 rejected", cli("status"))
    bad = site.deliver("id,renamed", "1,a")
    with pytest.raises(RunFailed):
        site.run()
    assert re.search(rf"(?s)bronze/t +FAILED .* 2 .*bronze/t: {bad.name}: it lacks v", cli("status"))


@pytest.mark.engines("duckdb")
def test_status_names_the_run_that_holds_the_file(cli, site):
    site.config["lock_timeout"] = 0
    with site.session() as session, pytest.raises(SystemExit, match=f"is held by {session.db.owner}"):
        cli("status")


def test_status_finds_the_pipeline_as_dagster_does(cli, monkeypatch):
    example.install()
    with pytest.raises(SystemExit, match=r"There is no pipeline\.yaml"):
        cli("status")
    assert "silver/teas" in cli("status", "shop/pipeline.yaml")
    PIPELINE.write_text("bronze: {own: {files: {path: a}}}")
    assert "bronze/own" in cli("status")
    monkeypatch.setenv("INCREMENTAL_ASSETS_PIPELINE", shutil.copy("shop/pipeline.yaml", "named.yaml"))
    assert "silver/teas" in cli("status")


# schema


def test_the_published_schema_is_current(cli):
    published = json.loads((ROOT / "pipeline.schema.json").read_text())
    assert json.loads(cli("schema")) == published, "run: incremental-assets schema > pipeline.schema.json"
    jsonschema.Draft202012Validator.check_schema(published)


def test_init_points_out_what_looks_personal_and_protects_nothing(cli):
    record = {"id": 1, "firstName": "Ann", "login": "ann@example.com", "email_verified": True, "product_name": "tea"}
    record["guests"] = [{"phone": "1", "seat": 2, "cy@example.com": "cy@example.com"}]
    Path("in").mkdir()
    Path("in/people.jsonl").write_text(json.dumps(record) + "\n")
    cli("init", "in", "--key", "id")
    (comment,) = [line for line in PIPELINE.read_text().splitlines() if "protect" in line]
    assert comment.startswith(
        "    # protect: {first_name: hash, login: hash, guests.phone: hash}  # these look personal"
    )
    assert [bronze.protect for bronze in Pipeline.from_yaml(PIPELINE).bronze.values()] == [{}]
