"""The declarations that are accepted and refused, in YAML, in Python and in an editor; and what a run imports."""

import pickle
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import jsonschema
import pytest
import yaml

import incremental_assets as ia
from incremental_assets import Column, DeclarationError, Pipeline
from incremental_assets.declaration.schema import json_schema

PACKAGE = Path(ia.__file__).parent
EDITOR = jsonschema.Draft202012Validator(json_schema())
SECRET = "hunter2"

EVERYTHING = """
name: shop
warehouse: {type: duckdb, path: shop.duckdb, memory_limit: {env: MEMORY}}
connections:
  erp: {type: oracle, dsn: erp.example.com/ERP, user: loader, password: {env: ERP_PASSWORD}}
lock_timeout: 0
bronze:
  orders:
    files: {path: {env: LANDING}, pattern: "*.csv", captured_at: "orders_%Y%m%d.csv", snapshot: false}
  erp_orders:
    database:
      connection: erp
      table: source_orders
      key: order_id
      cursor: [updated_at, {env: CURSOR}]
      overlap: 5m
      start: 2026-06-01T00:00:00
  task_orders:
    external: {table: raw.orders_bronze}
silver:
  orders:
    source: orders
    key: [Order ID]
    order_by: updated_at
    max_reject_ratio: {env: RATIO}
    deleted_when: {column: op, values: [D, 1, true]}
    columns:
      order_id: bigint
      customer_name: {type: text, source_column: [Customer, Client]}
      amount: decimal(18,2)
      tax: {type: decimal(18,2), optional: true}
      order_date: {type: date, format: "%d/%m/%Y"}
      no: integer
      updated_at: timestamp
  task_orders:
    source: task_orders
    key: [order_id]
    sql: SELECT order_id, audit__ingest_timestamp, audit__update_timestamp FROM raw.orders_bronze;
    columns: {order_id: bigint, env: text}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name, value in {"LANDING": "landing", "CURSOR": "received_at", "RATIO": "0.1", "LEASE": "2m"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("UNSET", raising=False)

    def load(text):
        (tmp_path / "pipeline.yaml").write_text(text, encoding="utf-8")
        return Pipeline.from_yaml(tmp_path / "pipeline.yaml")

    return load


def declared(top="", bronze="files: {path: landing}", silver="key: id"):
    """Return a pipeline with one table in each layer, both named orders."""
    return f"{top}\nbronze: {{orders: {{{bronze}}}}}\nsilver: {{orders: {{source: orders, {silver}}}}}"


def as_an_editor_reads(text):
    """Return a file's content as YAML 1.2 has it, where a date is text, and so is `no`."""
    config = yaml.safe_load(text.replace(" no:", " 'no':"))
    return yaml.safe_load(yaml.safe_dump(config).replace("2026-06-01 00:00:00", "'2026-06-01T00:00:00'"))


# Accepted


def test_python_and_yaml_declare_the_same(load):
    columns = {
        "order_id": "bigint",
        "customer_name": ia.Column(type="text", source_column=["Customer", "Client"]),
        "amount": "decimal(18,2)",
        "tax": ia.Column(type="decimal(18,2)", optional=True),
        "order_date": ia.Column(type="date", format="%d/%m/%Y"),
        "no": "integer",
        "updated_at": "timestamp",
    }
    extraction = ia.Database(
        connection="erp",
        table="source_orders",
        key=["order_id"],
        cursor=["updated_at", ia.Env("CURSOR")],
        overlap=timedelta(minutes=5),
        start="2026-06-01T00:00:00",
    )
    pipeline = Pipeline(
        name="shop",
        warehouse=ia.DuckDB(path=Path("shop.duckdb"), memory_limit=ia.Env("MEMORY")),
        connections={"erp": ia.Oracle(dsn="erp.example.com/ERP", user="loader", password=ia.Env("ERP_PASSWORD"))},
        lock_timeout=timedelta(0),
        bronze={
            "orders": ia.Bronze(files=ia.Files(path="landing", pattern=["*.csv"], captured_at="orders_%Y%m%d.csv")),
            "erp_orders": ia.Bronze(database=extraction),
            "task_orders": ia.Bronze(external=ia.External(table="raw.orders_bronze")),
        },
        silver={
            "orders": ia.Silver(
                source="orders",
                key="order_id",
                order_by=["updated_at"],
                max_reject_ratio=0.1,
                deleted_when=ia.DeletedWhen(column="op", values=["D", "1", "true"]),
                columns=columns,
            ),
            "task_orders": ia.Silver(
                source="task_orders",
                key="order_id",
                sql="SELECT order_id, audit__ingest_timestamp, audit__update_timestamp FROM raw.orders_bronze",
                columns={"order_id": "bigint", "env": "text"},
            ),
        },
    )
    assert vars(pipeline) == vars(load(EVERYTHING))


SNOWFLAKE_YAML = "warehouse: {type: snowflake, account: a, user: u, database: d, schema: s, "


@pytest.mark.parametrize(
    "text",
    [
        EVERYTHING,
        (PACKAGE / "example/pipeline.yaml").read_text(encoding="utf-8"),
        declared("warehouse: {type: postgres, url: {env: UNSET}, password: 1234}"),
        declared(SNOWFLAKE_YAML + "role: null, password: null, lease: {env: LEASE}, login_timeout: {env: UNSET}}"),
        declared(bronze="files: {path: 2026, storage_options: {key: {env: UNSET}}}"),
        declared(bronze="files: {path: a, pattern: ['**', '**/*.csv', 'a/**/b*'], exclude: 'archive/**'}"),
    ],
    ids=["everything", "example", "postgres", "snowflake", "files", "globs"],
)
def test_what_loads_is_valid_in_an_editor(load, text):
    assert "orders" in load(text).silver
    EDITOR.validate(as_an_editor_reads(text))


def with_sql(sql, dialect="duckdb", bronze=None):
    warehouses = {"duckdb": {"type": "duckdb"}, "postgres": {"type": "postgres", "url": "u"}, "snowflake": SNOWFLAKE}
    sql = sql.replace("LOADED", "audit__update_timestamp")
    return Pipeline(
        warehouse=warehouses[dialect],
        bronze={"t": bronze or {"files": {"path": "in"}}},
        silver={"t": {"source": "t", "key": "id", "sql": sql}},
    )


@pytest.mark.parametrize(
    ("sql", "construct"),
    [
        ("SELECT * FROM bronze.t LEFT JOIN ref.teas USING (tea)", "a join"),
        ("SELECT * FROM bronze.t a, bronze.t b", "a join"),
        ("WITH r AS (SELECT * FROM ref.teas) SELECT * FROM bronze.t JOIN r USING (tea)", "a join"),
        ("SELECT * FROM bronze.t RIGHT JOIN (VALUES (1)) v (id) USING (id)", "a join"),
        ("SELECT * FROM bronze.t WHERE tea IN (SELECT tea FROM ref.teas)", "a subquery"),
        ("SELECT *, (SELECT MAX(v) FROM bronze.t) AS top FROM bronze.t", "a subquery"),
        ("SELECT id, SUM(v), MAX(LOADED) AS LOADED FROM bronze.t GROUP BY id", "an aggregate"),
        ("SELECT id, SUM(v), LOADED FROM bronze.t GROUP BY ROLLUP (LOADED, id)", "an aggregate"),
        ("SELECT * FROM (SELECT MAX(id) AS id FROM bronze.t) m", "an aggregate"),
        ("SELECT * FROM bronze.t QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY LOADED) = 1", "a window"),
        ("SELECT *, LAG(v) OVER w FROM bronze.t WINDOW w AS (PARTITION BY id)", "a window"),
        ("SELECT DISTINCT ON (id) * FROM bronze.t", "DISTINCT ON"),
        ("SELECT * FROM bronze.t FETCH FIRST 5 ROWS ONLY", "a row limit"),
        ("SELECT * FROM bronze.t EXCEPT SELECT * FROM bronze.t WHERE v = 'a'", "EXCEPT"),
    ],
)
def test_sql_whose_result_a_later_row_could_change_is_refused(sql, construct):
    with pytest.raises(ValueError, match=f"silver.t: `sql` uses {construct}.*downstream of Silver"):
        with_sql(sql)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "SELECT DISTINCT * FROM bronze.t"),
        ("duckdb", "WITH a AS (SELECT * FROM bronze.t) SELECT * FROM a UNION SELECT * FROM (SELECT * FROM a) b"),
        ("duckdb", "SELECT * FROM bronze.t LEFT JOIN (VALUES ('a', 1)) m (v, n) USING (v)"),
        ("duckdb", "WITH m AS (SELECT 'a' AS v) SELECT * FROM bronze.t JOIN m USING (v) WHERE v IN (FROM m)"),
        ("duckdb", "SELECT t.*, j.value FROM bronze.t, json_each(t.lines) j"),
        ("postgres", "SELECT t.*, e FROM bronze.t CROSS JOIN LATERAL jsonb_array_elements(lines::jsonb) e"),
        ("postgres", "SELECT *, (SELECT SUM(n::int) FROM unnest(string_to_array(v, ',')) n) FROM bronze.t"),
        ("snowflake", "SELECT t.*, f.value FROM bronze.t, LATERAL FLATTEN(input => PARSE_JSON(lines)) f"),
        ("duckdb", "SELECT id, SUM(v), LOADED FROM bronze.t GROUP BY ALL"),
        ("duckdb", "SELECT id, SUM(v), MAX(LOADED) AS LOADED FROM bronze.t t GROUP BY id, t.LOADED"),
        ("duckdb", "SELECT *, ROW_NUMBER() OVER w FROM bronze.t WINDOW w AS (PARTITION BY id, LOADED ORDER BY v)"),
    ],
)
def test_sql_that_stays_within_one_load_is_accepted(dialect, sql):
    assert with_sql(sql, dialect).silver["t"].sql


def test_an_external_table_has_no_loads_to_stay_within():
    with pytest.raises(ValueError, match="uses an aggregate") as caught:
        with_sql("SELECT id, SUM(v), LOADED FROM raw.t GROUP BY ALL", bronze={"external": {"table": "raw.t"}})
    assert "within one load" not in str(caught.value)


# Refused


def database(settings):
    return declared(bronze=f"database: {{key: id, cursor: at, {settings}}}")


def silver(settings):
    return declared(silver=f"key: id, {settings}")


# The text, and what the message must hold: the place, the value and the remedy.
UNKNOWN_KEYS = [
    (declared("warehose: {}"), "", "'warehose'", "did you mean 'warehouse'"),
    (declared("warehouse: {type: duckdb, host: h}"), "warehouse", "'host'", "use one of type, path"),
    (declared(SNOWFLAKE_YAML + "autocommit: true}"), "warehouse", "'autocommit'", "use one of type, account"),
    (declared(SNOWFLAKE_YAML + "timezone: UTC}"), "warehouse", "'timezone'", "use one of type, account"),
    (declared(bronze="file: {path: a}"), "bronze.orders", "'file'", "did you mean 'files'"),
    (declared(bronze="files: {path: a, patern: b}"), "bronze.orders.files", "'patern'", "did you mean 'pattern'"),
    (database("table: t, reconcile: {delete: true}"), "bronze.orders.database", "'delete'", "did you mean 'deletes'"),
    (silver("orderby: v"), "silver.orders", "'orderby'", "did you mean 'order_by'"),
    (silver("columns: {id: {type: date, fmt: x}}"), "silver.orders.columns.id", "'fmt'", "did you mean 'format'"),
]
WRONG_VALUES = [
    (declared("warehouse: {type: mysql}"), "warehouse", "'mysql'", "'postgres'"),
    (declared("warehouse: {path: a.duckdb}"), "warehouse", "`type`", "add"),
    (declared("warehouse: {type: duckdb, path: }"), "warehouse", "path", "give"),
    (declared("connections: {erp: {type: oracle, dsn: d, user: u}}"), "connections.erp", "password", "add it"),
    (declared("name: My Shop"), "name", "'My Shop'", "use up to 48 of a-z"),
    (declared("lock_timeout: soon"), "lock_timeout", "'soon'", "like 30s"),
    (declared(bronze="files: {path: {env: UNSET}}"), "bronze.orders.files", "UNSET", "Set it"),
    (declared(bronze="files: {path: }"), "bronze.orders.files.path", "empty", "give"),
    (declared(bronze="files: {path: a, encoding: elvish}"), "bronze.orders.files", "'elvish'", "try utf-8"),
    (declared(bronze="files: {path: a, delimiter: '\"'}"), "bronze.orders.files", "'\"'", "try a comma"),
    (declared(bronze="files: {path: a, pattern: '**.csv'}"), "bronze.orders.files.pattern", "'**.csv'", "**/*.csv"),
    (declared(bronze="files: {path: a, pattern: ['**', 'b/a**']}"), "files.pattern", "'b/a**'", "**/*.csv"),
    (declared(bronze="files: {path: a, exclude: 'a**/b'}"), "bronze.orders.files.exclude", "'a**/b'", "archive/**"),
    (declared(bronze="files: {path: a, column_names: {'**.csv': [id]}}"), "files.column_names", "'**.csv'", "**/*.csv"),
    (declared(bronze="files: {path: a, format: xml}"), "bronze.orders.files", "'xml'", "'parquet'"),
    (declared(bronze="files: {path: a}, schedule: daily"), "bronze.orders", "'daily'", "five fields"),
    (database("table: 'a; b'"), "bronze.orders.database", "'a; b'", "write schema.table"),
    (database("table: t, timezone: Tokyo"), "bronze.orders.database", "'Tokyo'", "Asia/Tokyo"),
    (declared(silver="changes: true"), "silver.orders", "key", "add it"),
    (declared(silver="key: [], order_by: at"), "silver.orders", "`order_by`", "name one in `key`"),
    (declared(silver="key: [id, ID]"), "silver.orders.key", "'ID'", "name each once"),
    (silver("max_reject_ratio: 50"), "silver.orders.max_reject_ratio", "50", "less than or equal to 1"),
    (silver("null_values: [NULL]"), "silver.orders.null_values", "NULL", "put it in quotes"),
    (silver("columns: {id: varchar}"), "silver.orders.columns.id", "'varchar'", "use one of text"),
    (silver("columns: {id: 'decimal(40,2)'}"), "silver.orders.columns.id", "decimal(40,2)", "1 to 38 digits"),
    (silver("columns: {id: {type: date, format: '%d/%m'}}"), "silver.orders.columns.id", "'%d/%m'", "needs a year"),
    (silver("key: other"), "line 3", "'key'", "given twice"),
]
IMPOSSIBLE = [
    (declared(bronze=""), "bronze.orders", "`files`", "exactly one"),
    (declared(bronze="files: {path: a}, external: {table: t}"), "bronze.orders", "`external`", "exactly one"),
    (declared(bronze="external: {table: t}, target_table: u"), "bronze.orders", "`target_table`", "remove"),
    (database("table: t, query: q"), "bronze.orders.database", "`query`", "give either"),
    (database("table: t, connection: erp"), "bronze.orders", "'erp'", "add it to `connections`"),
    (declared().replace("source: orders", "source: sales"), "silver.orders", "'sales'", "use one of orders"),
    (silver("target_table: BRONZE.orders"), "silver.orders", "bronze.orders", "another `target_table`"),
    (silver("columns: {v: text}"), "silver.orders", "'id'", "declare it there"),
    (silver("columns: {id: text, ID: text}"), "silver.orders.columns", "'ID'", "rename one"),
    (silver("order_by: v, ignore_changes: v"), "silver.orders", "'v'", "keep it in one"),
    (silver("columns: {id: {type: text, optional: true}}"), "silver.orders", "'id'", "remove `optional`"),
    (silver("columns: {id: {type: text, format: '%Y%m%d'}}"), "silver.orders.columns.id", "`format`", "remove it"),
    (silver("columns: {id: text, audit__by: text}"), "silver.orders", "'audit__by'", "rename it"),
    (silver("changes: true, columns: {id: text, idempotency_key: text}"), "silver.orders", "idempotency_key", "rename"),
    (silver("skip_snapshots: a.csv"), "silver.orders", "`skip_snapshots`", "remove"),
    (
        declared(bronze="files: {path: a, snapshot: true}", silver="key: id, order_by: v"),
        "silver.orders",
        "'v'",
        "remove `order_by`",
    ),
]


def cases(table):
    return pytest.mark.parametrize(
        ("text", "place", "value", "remedy"), table, ids=[" ".join(case[1:3]) for case in table]
    )


@cases(UNKNOWN_KEYS + WRONG_VALUES + IMPOSSIBLE)
def test_a_refusal_names_the_file_the_place_the_value_and_the_remedy(load, tmp_path, text, place, value, remedy):
    with pytest.raises(DeclarationError) as caught:
        load(text)
    (message,) = str(caught.value).replace("\n  in ", " in ").splitlines()
    assert [part for part in (str(tmp_path / "pipeline.yaml"), place, value, remedy) if part not in message] == []


@cases(UNKNOWN_KEYS)
def test_an_editor_and_python_refuse_an_unknown_key_too(text, place, value, remedy):
    assert not EDITOR.is_valid(yaml.safe_load(text))
    with pytest.raises(ValueError, match=f"{value}; {remedy}"):
        Pipeline(**yaml.safe_load(text))


@pytest.mark.parametrize(("text", "message"), [("", "is empty"), ("- a", "settings"), ("a: [", "not valid YAML")])
def test_a_file_that_is_no_declaration_is_refused(load, text, message):
    with pytest.raises(DeclarationError, match=message):
        load(text)


# Secrets


@pytest.mark.parametrize(
    "text",
    [
        declared(f"warehouse: {{type: postgres, url: 'postgresql://u:{SECRET}@h/d', password: {SECRET}}}"),
        declared(f"warehouse: {{type: oracle, dsn: d, user: u, password: {SECRET}, wallet_password: {SECRET}}}"),
        declared(f"warehouse: {{type: oracle, dsn: u/{SECRET}@d, user: u, password: {{env: A, default: {SECRET}}}}}"),
        declared(f"{SNOWFLAKE_YAML}private_key: {SECRET}, private_key_password: {SECRET}, password: {SECRET}}}"),
        declared(f"{SNOWFLAKE_YAML}additional_snowflake_connection_args: {{token: {SECRET}}}}}"),
        declared(bronze=f"files: {{path: 's3://b', storage_options: {{secret: {SECRET}}}}}"),
        declared(bronze=f"files: {{path: 'sftp://u:{SECRET}@h/in'}}"),
        declared(bronze=f"files: {{path: 'az://box/in?sig={SECRET}'}}"),
    ],
)
def test_a_secret_shows_in_no_repr(load, text):
    pipeline = load(text)
    assert SECRET not in f"{pipeline!r} {pipeline} {pipeline.warehouse.public()}"


@pytest.mark.parametrize(
    "text",
    [
        declared(f"warehouse: postgresql://u:{SECRET}@h/d"),
        declared(f"warehouse: {{url: 'postgresql://u:{SECRET}@h/d'}}"),
        declared(f"warehouse: {{type: postgres, url: u, pasword: {SECRET}}}"),
        declared(f"warehouse: {{type: postgres, url: [{SECRET}]}}"),
        declared(f"warehouse: {{type: postgres, url: u, password: {{env: A, defualt: {SECRET}}}}}"),
        declared(f"connections: {{erp: {{type: oracle, password: {SECRET}}}}}"),
        declared(f"warehouse: {{type: postgres, password: {SECRET}}}", silver="key: id, skip_snapshots: a"),
        declared(bronze=f"files: {{path: a, storage_options: secret={SECRET}}}"),
        declared(bronze=f"files: 'sftp://u:{SECRET}@h/in'"),
        declared(bronze=f"files: [{{path: a, storage_options: {{secret: {SECRET}}}}}]"),
        declared(f"warehouse: {{type: postgres, url: u, password: ab, {SECRET}}}"),
        declared(f"warehouse: {{type: postgres, url: u, password: ab,{SECRET}: cd}}"),
        declared(f"warehouse: {{type: postgres, url: u, password:{SECRET}}}"),
        declared(f"warehouse: {{type: postgres, url: u, password: {{env: A, default: ab, {SECRET}}}}}"),
        declared(f"warehouse: {{type: postgres, url: u, password: {{env: A, default: [{SECRET}]}}}}"),
        declared(bronze=f"files: {{path: {{env: A, default: [{SECRET}]}}}}"),
    ],
)
def test_a_secret_shows_in_no_error(load, text):
    with pytest.raises(DeclarationError) as from_yaml:
        load(text)
    with pytest.raises(ValueError, match="validation error") as from_python:
        Pipeline(**yaml.safe_load(text))
    assert SECRET not in f"{from_yaml.value!r} {from_python.value!r}"


@pytest.mark.parametrize(
    "line",
    [
        *(f"password: {start}{SECRET}" for start in ("!", "!!", "*", "%", "@", "!a!", "!!int ", "!!bool ", "|", '"\\')),
        f"password: {SECRET}: x",
        f"password: !!timestamp {SECRET}",
        f"{{password: ab,{SECRET}}}",
        f"{{storage_options: {{secret: ab,{SECRET}, key: k}}}}",
    ],
)
def test_a_syntax_error_does_not_quote_its_line(load, line):
    with pytest.raises(DeclarationError, match="line 2") as caught:
        load(f"warehouse:\n  {line}")
    assert SECRET not in str(caught.value)
    assert caught.value.__context__ is None  # which Dagster would show


@pytest.mark.parametrize("mode", ["json", "python"])
@pytest.mark.parametrize(
    "setting",
    [
        {"password": {"env": "UNSET", "default": SECRET}},
        {"additional_snowflake_connection_args": {"token": SECRET}},
        {"additional_snowflake_connection_args": {"token": {"env": "UNSET", "default": SECRET}}},
    ],
)
def test_a_dump_masks_a_default_and_a_drivers_options(setting, mode):
    pipeline = Pipeline(**two_silvers("silver.other", SNOWFLAKE | setting))
    dump = pipeline.model_dump(mode=mode)
    assert SECRET not in f"{dump} {pipeline!r}"
    with pytest.raises(ValueError, match="mask"):
        Pipeline(**dump)


# Imports


def test_a_run_imports_neither_dagster_nor_another_engines_driver(tmp_path):
    script = (
        "import sys; from incremental_assets import Pipeline, example\n"
        "print(Pipeline.from_yaml(example.install()).run()['silver/orders'].inserted_rows, *sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    inserted, *modules = done.stdout.split()
    assert inserted == "5"
    assert [name for name in modules if name.startswith(("dagster", "psycopg", "oracledb", "snowflake."))] == []


# One table, one declaration


def two_silvers(target, warehouse=None, **first):
    silver = {"source": "t", "key": "id"}
    return {
        "warehouse": warehouse or {"type": "duckdb"},
        "bronze": {"t": {"files": {"path": "in"}}},
        "silver": {"t": silver | first, "other": silver | {"target_table": target}},
    }


ORACLE = {"type": "oracle", "dsn": "db", "user": "app", "password": {"env": "UNSET"}}
SNOWFLAKE = {"type": "snowflake", "account": "a", "user": "u", "database": "ours"}


@pytest.mark.parametrize(
    "declaration",
    [
        *map(two_silvers, ['"silver"."t"', "SILVER.T", "warehouse.silver.t", '"bronze".t']),
        *map(two_silvers, ["silver.t__rejects", "bronze.t__rejects", "incremental.runs"]),
        two_silvers("silver.t__changes", changes=True),
        two_silvers("silver.t__deleted", deleted_when={"column": "op"}),
        *(two_silvers(target, ORACLE) for target in ("silver_t", "APP.SILVER_T", "silver_t__new")),
        two_silvers("OURS.silver.t", SNOWFLAKE),
    ],
    ids=lambda declaration: declaration["silver"]["other"]["target_table"],
)
def test_a_table_that_is_taken_is_refused_at_load(declaration):
    with pytest.raises(ValueError, match=r"silver\.other .*the table .*`target_table`"):
        Pipeline(**declaration)


def test_a_table_that_only_looks_taken_is_accepted():
    assert Pipeline(**two_silvers("silver.t__v2")).tables
    assert Pipeline(**two_silvers("theirs.silver.t", SNOWFLAKE)).tables
    feed = two_silvers("silver.other", changes=True)
    feed["bronze"]["feed"] = {"external": {"table": "silver.t__changes"}}
    assert Pipeline(**feed).tables


@pytest.mark.parametrize(
    "setting",
    [{"schedule": cron} for cron in ("99 99 * * *", "0 0 30 2 *", "0 0 * * funday", "*/0 * * * *")]
    + [{"freshness": "30s"}],
    ids=str,
)
@pytest.mark.parametrize("layer", ["bronze", "silver"])
def test_what_dagster_would_refuse_is_refused_by_table_and_setting(load, layer, setting):
    declaration = two_silvers("silver.other")
    declaration[layer]["t"] |= setting
    with pytest.raises(DeclarationError, match=rf"{layer}\.t.*{next(iter(setting))}"):
        load(yaml.safe_dump(declaration))


@pytest.mark.parametrize(
    "cron", ["@daily", "0 6 * * MON-FRI", "*/5 1-3 L * *", "0 0 * * 7", "0 9 * * 1#2", "0 0 29 2 *"]
)
def test_a_schedule_that_dagster_takes_is_accepted(cron):
    assert ia.build_definitions(Pipeline(**two_silvers("silver.other", schedule=cron))).schedules


@pytest.mark.parametrize("mode", ["json", "python"])
def test_a_dump_loads_again(mode, monkeypatch):
    monkeypatch.setenv("ORDERS_TABLE", "raw.orders")
    monkeypatch.setenv("SHOUTED_SQL", "SELECT * FROM raw.orders")
    every_key = yaml.safe_load((Path(__file__).parent / "releases/1/pipeline.yaml").read_text())
    snowflake = SNOWFLAKE | {"schema": "s", "password": {"env": "UNSET"}, "lease": "400d"}
    for declaration in (every_key, every_key | {"warehouse": snowflake, "lock_timeout": "1500ms"}):
        pipeline = Pipeline(**declaration)
        assert Pipeline(**pipeline.model_dump(mode=mode)) == pipeline
        assert pickle.loads(pickle.dumps(pipeline)) == pipeline


def test_a_dump_masks_a_secret_and_says_so_when_it_is_loaded():
    dump = Pipeline(**two_silvers("silver.other", ORACLE | {"password": SECRET})).model_dump(mode="json")
    assert SECRET not in str(dump)
    with pytest.raises(ValueError, match=r"mask.*env: NAME"):
        Pipeline(**dump)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"type": "date", "format": ["excel", "epoch_s"]}, "could be in either"),
        ({"type": "date", "format": ["%Y%m%d", "epoch_s"]}, "could be in either"),
        ({"type": "integer", "default": 1.5}, "does not fit integer"),
        ({"type": "date", "default": "1/2/2026"}, "write it plainly"),
    ],
)
def test_a_column_that_cannot_be_read_as_declared_is_refused(column, message):
    with pytest.raises((DeclarationError, ValueError), match=message):
        Column(**column)
