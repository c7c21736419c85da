"""Snowflake's SQL as DuckDB's, for the stand-in.

fakesnow's own rewriting changes results that matter here: TRIM loses its characters, SUM becomes a double,
NUMBER(38,0) a 64-bit integer, and MERGE several statements. It also makes dozens of passes over each statement.
So statements go through sqlglot once, and the functions that sqlglot gets wrong are restated here.

A plain ARRAY, a plain OBJECT and a GEOGRAPHY are each a struct around a text. So, as in Snowflake, a VECTOR, a MAP or
a structured value gets into such a column only by a cast.
"""

import re
from functools import cache
from typing import NamedTuple

from snowflake.connector.errors import ProgrammingError
from sqlglot import ErrorLevel, exp
from sqlglot.dialects import Snowflake
from sqlglot.errors import ParseError

MACROS = r"""
CREATE MACRO unhexed(text) AS TRY(unhex(text));
CREATE MACRO plain(x) AS
    CASE WHEN typeof(x) = 'DOUBLE' THEN printf('%.10g', TRY_CAST(x AS DOUBLE)) ELSE x::VARCHAR END;
CREATE MACRO scientific(x, model) AS regexp_replace(printf(model, x), '0*e[+]?(-?)0*([0-9])', 'E\1\2');
CREATE MACRO hashed(x) AS hash(x)::HUGEINT - 9223372036854775808;
CREATE MACRO json_text(x) AS COALESCE(to_json(x) ->> 'plain_array', to_json(x) ->> 'plain_object', to_json(x)::VARCHAR);
CREATE MACRO plain_array(x) AS CASE WHEN x IS NOT NULL THEN {'plain_array': memory.json_text(x)} END;
CREATE MACRO plain_object(x) AS CASE WHEN x IS NOT NULL THEN {'plain_object': memory.json_text(x)} END;
CREATE MACRO plain_geography(x) AS CASE WHEN x IS NOT NULL THEN {'plain_geography': x::VARCHAR} END;
CREATE MACRO parsed_json(x) AS CASE WHEN json_valid(x) THEN json_extract(x, '$') END;
CREATE MACRO as_varchar(x) AS CASE WHEN json_type(x) = 'VARCHAR' THEN json_extract_string(x, '$') END;
CREATE MACRO is_of_type(x, name) AS json_type(x) = name;
CREATE MACRO member(x, name) AS json_extract(x, '/' || replace(replace(name, '~', '~0'), '/', '~1'));
CREATE MACRO match_position(x, pattern) AS regexp_matches(x, pattern)::INT;
CREATE MACRO flattened(x) AS TABLE SELECT
    unnest(CASE WHEN json_array_length(x) > 0 THEN range(json_array_length(x)::INT) ELSE [NULL] END) AS "INDEX",
    unnest(json_extract(x, '$[*]')) AS "VALUE";
"""
DECFLOAT = "DECIMAL(37,29)"  # stands for it, being a type that nothing else has
NOW = "SYSDATE()"  # replaced as each statement runs, since DuckDB freezes its clock in a transaction
_DATE_MODELS = {"YYYY-MM-DD": "%Y-%m-%d", "YYYY-MM-DD HH24:MI:SS.FF9": "%Y-%m-%d %H:%M:%S.%f000"}
_OUTER_FLATTEN = re.compile(r"LATERAL FLATTEN\(INPUT => ([^,]+), OUTER => TRUE\)")
_VARYING = re.compile(
    r"""(_[0-9A-F]{8}(?=")|\d{8}T\d+[-_][0-9a-f]+|(?<=')\d{4}-\d\d-\d\d [\d:.]+|(?<=')(?:\d+:)?[0-9a-f]{16,}(?='))"""
)


def _call(name):
    return lambda args: exp.Anonymous(this=name, expressions=args)


def _to_varchar(args):
    value = args[0]
    if len(args) == 1:
        return _call("memory.plain")([value])
    model = args[1].name
    if digits := re.fullmatch("FM9[.](9+)EE", model):
        return _call("memory.scientific")([value, exp.Literal.string(f"%.{len(digits[1])}e")])
    if model not in _DATE_MODELS:
        raise refuse(f"the stand-in lacks the format model {model}")
    return _call("strftime")([value, exp.Literal.string(_DATE_MODELS[model])])


def _convert_timezone(args):
    if len(args) == 2 and args[0].name == "UTC":  # DuckDB keeps no offsets, and shows every instant in UTC
        return args[1]
    return Snowflake.Parser.FUNCTIONS["CONVERT_TIMEZONE"](args)


def _regexp_replace(args):
    if [arg.sql() for arg in args[3:]] == ["1", "0", "'i'"]:
        return _call("regexp_replace")([*args[:3], exp.Literal.string("gi")])
    return Snowflake.Parser.FUNCTIONS["REGEXP_REPLACE"](args)


def _regexp_instr(args):
    if len(args) != 2 or not args[1].name.startswith("^"):
        raise refuse("the stand-in has REGEXP_INSTR only for the start of a text")
    return _call("memory.match_position")(args)


_FUNCTIONS = {
    "TRY_PARSE_JSON": _call("memory.parsed_json"),  # which, like Snowflake's, makes doubles of some numbers
    "AS_VARCHAR": _call("memory.as_varchar"),
    "IS_ARRAY": lambda args: _call("memory.is_of_type")([*args, exp.Literal.string("ARRAY")]),
    "IS_OBJECT": lambda args: _call("memory.is_of_type")([*args, exp.Literal.string("OBJECT")]),
    "GET": _call("memory.member"),
    "REGEXP_REPLACE": _regexp_replace,
    "REGEXP_INSTR": _regexp_instr,
    "TO_VARCHAR": _to_varchar,
    "CONVERT_TIMEZONE": _convert_timezone,
    "HASH": lambda args: _call("memory.hashed")([_call("hash")(args)]),
    "SYSDATE": _call("SYSDATE"),
    "TRY_HEX_DECODE_BINARY": _call("memory.unhexed"),
    "TO_JSON": _call("memory.json_text"),
    "TO_GEOGRAPHY": _call("memory.plain_geography"),
    "ST_ASEWKT": lambda args: _call("struct_extract")([args[0], exp.Literal.string("plain_geography")]),
    # sqlglot's versions of these repeat their argument.
    "LENGTH": _call("length"),
    "SUBSTR": _call("substr"),
}


class _Parser(Snowflake.Parser):
    FUNCTIONS = Snowflake.Parser.FUNCTIONS | _FUNCTIONS


class Statement(NamedTuple):
    sql: str
    reads: frozenset[str]  # all its tables
    target: str | None  # the table that it writes or defines


def table_key(table):
    return f"{table.db}.{table.name}"


def refuse(message, errno=1003, sqlstate="42000"):
    return ProgrammingError(msg=message, errno=errno, sqlstate=sqlstate, send_telemetry=False)


def translate(sql):
    """Return a statement as DuckDB's.

    Runs repeat their statements but for times and random names, so the rest is translated once.
    """
    pieces = _VARYING.split(sql)
    values = pieces[1::2]
    pieces[1::2] = [f"VARYING{number}X" for number in range(len(values))]
    template = _translate("".join(pieces))

    def fill(text):
        return re.sub(r"VARYING(\d+)X", lambda found: values[int(found[1])], text)

    target = fill(template.target) if template.target else None
    return Statement(fill(template.sql), frozenset(map(fill, template.reads)), target)


def matched_queries(sql):
    """Return the pairs of queries whose columns Snowflake matches by position: a target and its rows, or a UNION's."""
    if not re.search(r"^(INSERT|MERGE)\b|\bUNION\b", sql):
        return []
    tree = _parse(sql)
    pairs = [(union.left, union.right) for union in tree.find_all(exp.Union)]
    if isinstance(tree, exp.Insert) and isinstance(tree.this, exp.Schema):
        pairs.append((exp.select(*tree.this.expressions).from_(tree.this.this), tree.expression))
    elif isinstance(tree, exp.Merge):
        insert = tree.find(exp.Insert)
        target = exp.select(*insert.this.expressions)
        rows = exp.select(*insert.expression.expressions)
        pairs.append((target.from_(tree.this), rows.from_(tree.args["using"])))
    return [[query.sql("duckdb").replace(NOW, "NULL::TIMESTAMP") for query in pair] for pair in pairs]


def _parse(sql):
    dialect = Snowflake()
    sql = _OUTER_FLATTEN.sub(r"memory.flattened(\1)", sql)
    try:
        tree = _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql)[0]
    except ParseError as error:
        raise refuse(str(error)) from None
    for data_type in list(tree.find_all(exp.DataType)):
        _restate_type(data_type)
    return tree


def _restate_type(data_type):
    """Replace a type that DuckDB lacks, in a column's definition or with its cast."""
    name = data_type.this.name.lower()
    cast = data_type.parent if isinstance(data_type.parent, exp.Cast) else None
    if name == "decfloat":
        data_type.replace(exp.DataType.build(DECFLOAT))
    elif name in ("vector", "map") and not data_type.expressions:
        raise refuse(f"SQL compilation error: {name} needs the types of its elements")
    elif name == "vector":
        data_type.replace(exp.DataType.build(f"DOUBLE[{data_type.expressions[1].sql()}]", dialect="duckdb"))
    elif name == "object" and data_type.expressions:
        data_type.set("this", exp.DType.STRUCT)
    elif name == "geography" and cast:
        raise refuse("SQL compilation error: invalid type for parameter 'TO_GEOGRAPHY'", errno=1007, sqlstate="22023")
    elif name in ("array", "object", "geography") and not data_type.expressions:
        if cast:
            cast.replace(_call(f"memory.plain_{name}")([cast.this]))
        else:
            data_type.replace(exp.DataType.build(f'STRUCT("plain_{name}" VARCHAR)', dialect="duckdb"))


@cache
def _translate(sql):
    tree = _parse(sql)
    tables = []
    for node in list(tree.walk()):
        if isinstance(node, exp.Identifier) and not node.quoted:
            node.set("this", node.this.upper())
        elif isinstance(node, exp.Table):
            tables.append(node)
        elif isinstance(node, exp.DataType) and node.is_type("int", "bigint", "smallint"):
            node.replace(exp.DataType.build("DECIMAL(38,0)"))
        elif isinstance(node, exp.DataType) and node.sql("snowflake") == "TIMESTAMPNTZ(9)":
            node.replace(exp.DataType.build("TIMESTAMP_NS", dialect="duckdb"))
        elif isinstance(node, exp.CopyGrantsProperty):
            node.pop()
    if isinstance(tree, exp.Create) and isinstance(tree.this, exp.Schema) and tree.expression:
        _type_the_query(tree)
    target = None if isinstance(tree, exp.Query) else table_key((tree.this or tree).find(exp.Table))
    duckdb = tree.sql("duckdb", copy=False, unsupported_level=ErrorLevel.RAISE)
    return Statement(duckdb, frozenset(map(table_key, tables)), target)


def _type_the_query(create):
    """Move a CREATE TABLE AS's column types into its query, since DuckDB takes none before the AS."""
    columns = create.this.expressions
    alias = exp.TableAlias(this=exp.to_identifier("q"), columns=[column.this.copy() for column in columns])
    rows = create.expression.subquery(alias)
    casts = [exp.Cast(this=exp.column(column.this), to=column.kind).as_(column.this) for column in columns]
    create.set("expression", exp.select(*casts).from_(rows))
    create.set("this", create.this.this)
