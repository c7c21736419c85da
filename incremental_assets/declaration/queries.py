"""What we need to know about a user's SELECT. It is parsed here, never transpiled."""

from collections.abc import Collection, Iterable, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage

from incremental_assets.core.digests import digest

_BEYOND_ONE_ROW: dict[str, tuple[type[exp.Expr], ...]] = {
    "a join": (exp.Join,),
    "an aggregate": (exp.Group, exp.Distinct),
    "a window function": (exp.Window,),
    "a row limit": (exp.Limit, exp.Fetch),
}


def _parse(sql: str, dialect: str) -> exp.Expr | None:
    try:
        return sqlglot.parse_one(sql, dialect=dialect)
    except SqlglotError:
        return None  # the warehouse is the judge of its own SQL


def sql_digest(sql: str, dialect: str) -> str:
    """A digest that stays the same when only comments or white space change. It is stored."""
    return f"sql:{digest(_without_comments(sql, dialect))}"


def _without_comments(sql: str, dialect: str) -> str:
    try:
        tokens = sqlglot.tokenize(sql, dialect=dialect)
    except SqlglotError:
        return sql
    parts, end = list[str](), 0
    for token in tokens:
        text = sql[token.start : token.end + 1]
        quoted = any(mark in text for mark in "'\"$`")
        parts += [" " * (token.start > end), text if quoted else " ".join(text.split())]  # GROUP BY is one token
        end = token.end + 1
    return "".join(parts).strip()


def beyond_one_row(sql: str, dialect: str) -> list[str]:
    """The constructs by which a result row may depend on more than one source row."""
    tree = _parse(sql, dialect)
    if tree is None:
        return []
    found = {name for name, nodes in _BEYOND_ONE_ROW.items() if tree.find(*nodes)}
    if any(not node.find_ancestor(exp.Window) for node in tree.find_all(exp.AggFunc)):
        found.add("an aggregate")
    return sorted(found)


def column_sources(sql: str, dialect: str, columns: Iterable[str]) -> dict[str, list[str]]:
    """For each result column that can be traced, the source columns that it is made of."""
    tree, sources = _parse(sql, dialect), {}
    for column in columns if tree else ():
        try:
            nodes = lineage(column, tree or sql, {}, dialect=dialect).walk()
        except SqlglotError:
            continue
        leaves = {exp.to_column(n.name).name.lower() for n in nodes if isinstance(n.expression, exp.Table)}
        sources[column] = sorted(column if leaf == "*" else leaf for leaf in leaves)
    return sources


def computes(sql: str, dialect: str, column: str) -> bool:
    """Whether a query gives a column's name to anything but a column of that name."""
    tree = _parse(sql, dialect)
    named = [node.this for node in tree.find_all(exp.Alias) if node.alias.lower() == column] if tree else []
    # The newest of a group's timestamps is still one of them.
    values = [node.this if isinstance(node, exp.Max) else node for node in named]
    return any(not (isinstance(value, exp.Column) and value.name.lower() == column) for value in values)


def _is_table(node: exp.Table, table: tuple[str, ...]) -> bool:
    parts = [part.name.lower() for part in node.parts]
    return bool(parts) and all(a == b.lower() for a, b in zip(reversed(parts), reversed(table), strict=False))


def tables_read(sql: str, dialect: str, tables: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The names of those `tables` that a query reads."""
    tree = _parse(sql, dialect)
    own = {cte.alias.lower() for cte in tree.find_all(exp.CTE)} if tree else set()
    nodes = [node for node in tree.find_all(exp.Table) if node.db or node.name.lower() not in own] if tree else []
    return [name for name, table in tables.items() if any(_is_table(node, table) for node in nodes)]


def replace_table(sql: str, dialect: str, table: tuple[str, ...], select: str) -> str:
    """`sql`, reading `select` wherever it reads `table`. The rest of its text is left as written."""
    tree = _parse(sql, dialect)
    nodes = tree.find_all(exp.Table) if tree else ()
    for node in sorted(nodes, key=lambda node: -node.parts[0].meta.get("start", 0) if node.parts else 0):
        if _is_table(node, table):
            start, name = node.parts[0].meta["start"], node.parts[-1].meta
            alias = "" if node.alias else " " + sql[name["start"] : name["end"] + 1]
            sql = f"{sql[:start]}({select}){alias}{sql[name['end'] + 1 :]}"
    return sql


def used_columns(sql: str, dialect: str, columns: Iterable[str], kept: Collection[str | None]) -> list[str]:
    """Those of its source's `columns` that a query reads. Of those that a star passes on, only the `kept` count."""
    tree = _parse(sql, dialect)
    if tree is None:
        return list(columns)
    stars = [select for select in tree.find_all(exp.Select) if select.is_star]
    renamed = any(alias.columns for alias in tree.find_all(exp.TableAlias)) or tree.find(exp.SetOperation, exp.Columns)
    if stars and renamed:  # columns then go by position, or by a pattern
        return list(columns)
    named = {column.name.lower() for column in tree.find_all(exp.Column)}
    return [name for name in columns if name in named or (stars and name in kept)]


def also_select(sql: str, dialect: str, table: tuple[str, ...], columns: str) -> str:
    """`sql` with more columns of `table`, if it is a plain SELECT from that alone. Otherwise as it is."""
    tree = _parse(sql, dialect)
    nodes = list(tree.find_all(exp.Select, exp.Table)) if isinstance(tree, exp.Select) else []
    if len(nodes) != 2 or nodes[1].name.lower() != table[-1].lower() or beyond_one_row(sql, dialect):
        return sql
    first, second, *_ = sqlglot.tokenize(sql, dialect=dialect)
    end = (second if second.token_type == sqlglot.TokenType.ALL else first).end + 1
    return f"{sql[:end]} {columns},{sql[end:]}"
