"""Facts about a user's SELECT, and small edits of its text. The query is parsed here, never transpiled."""

from collections.abc import Collection, Iterable, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage

from incremental_assets.core import names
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
    """Return a digest that stays the same when only comments or white space change. It is stored."""
    return f"sql:{digest(_without_comments(sql, dialect))}"


def _without_comments(sql: str, dialect: str) -> str:
    """Return a query with one space wherever it has comments or white space."""
    try:
        tokens = sqlglot.tokenize(sql, dialect=dialect)
    except SqlglotError:
        return sql
    parts = []
    end = 0
    for token in tokens:
        if token.start > end:  # white space or a comment came between
            parts.append(" ")
        text = sql[token.start : token.end + 1]
        is_quoted = any(mark in text for mark in "'\"$`")
        parts.append(text if is_quoted else " ".join(text.split()))  # GROUP BY is one token
        end = token.end + 1
    return "".join(parts).strip()


def beyond_one_row(sql: str, dialect: str) -> list[str]:
    """Return the constructs by which a result row may depend on more than one source row."""
    tree = _parse(sql, dialect)
    if tree is None:
        return []
    found = {name for name, nodes in _BEYOND_ONE_ROW.items() if tree.find(*nodes)}
    if any(not node.find_ancestor(exp.Window) for node in tree.find_all(exp.AggFunc)):
        found.add("an aggregate")
    return sorted(found)


def fault(sql: str, dialect: str, *, whole_loads: bool) -> str | None:
    """Return why merges of a query's new rows would not add up to its result on all of Bronze, with the remedy.

    They do add up if no later load can change or remove a row of the result. So rows may be combined only within one
    load, and only if Bronze gets `whole_loads`: all the rows of one update timestamp at once.
    """
    tree = _parse(sql, dialect)
    if tree is None:
        return None
    constants: set[str] = set()  # the names in WITH that stand for no table's rows
    for cte in tree.find_all(exp.CTE):
        if not _reads_table(cte, constants):
            constants.add(cte.alias.lower())

    for node in tree.walk():
        if _looks_up(node, constants):
            construct = "a join" if isinstance(node, exp.Join) else "a subquery"
            return (
                f"uses {construct}, but a row is merged once, and would miss what the other table gets later; "
                "join in a view or an asset downstream of Silver, or write a fixed mapping with CASE or VALUES"
            )
    for query in tree.find_all(exp.Select, exp.SetOperation):
        combining = _combines_loads(query, whole_loads=whole_loads) if _reads_table(query, constants) else None
        if combining:
            remedy = "move it into a view or an asset downstream of Silver"
            if whole_loads and combining in ("an aggregate", "a window function"):
                remedy += f", or keep it within one load, by grouping or partitioning by {names.UPDATED} too"
            return (
                f"uses {combining}, by which later rows would change what has been merged; if it picks each key's "
                f"newest row, set `order_by` in its place, and otherwise {remedy}"
            )
    return None


def _reads_table(node: exp.Expr, constants: Collection[str]) -> bool:
    """Return whether a part of a query reads a table, and not only a row's own values, such as a list, or constants."""
    tables = [table for table in node.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    return any(table.db or table.name.lower() not in (*constants, "dual") for table in tables)


def _looks_up(node: exp.Expr, constants: Collection[str]) -> bool:
    """Return whether a node is a join or a subquery by which a row's result depends on the rows of a table."""
    if isinstance(node, exp.Join):
        return node.side in ("RIGHT", "FULL") or _reads_table(node, constants)
    if isinstance(node, exp.Select):
        is_value = isinstance(node.find_ancestor(exp.From, exp.CTE, exp.Select), exp.Select)
        return is_value and _reads_table(node, constants)
    return False


def _combines_loads(query: exp.Expr, *, whole_loads: bool) -> str | None:
    """Return the construct by which a query, apart from those within it, combines the rows of several loads."""

    def splits_loads(terms: Iterable[exp.Expr]) -> bool:
        columns = [term.unalias() for term in terms if isinstance(term.unalias(), exp.Column)]
        return whole_loads and any(column.name.lower() == names.UPDATED for column in columns)

    if query.args.get("limit") or query.args.get("offset"):
        return "a row limit"
    if not isinstance(query, exp.Select):
        return None if isinstance(query, exp.Union) else query.key.upper()

    # A window that names another is judged where that is defined.
    windows = [node for node in query.find_all(exp.Window) if node.parent_select is query]
    if not all(window.args.get("alias") or splits_loads(window.args.get("partition_by") or ()) for window in windows):
        return "a window function"
    distinct = query.args.get("distinct")
    if distinct and distinct.args.get("on") and not splits_loads(distinct.args["on"].expressions):
        return "DISTINCT ON"
    group = query.args.get("group")
    if group:  # a column that is selected as it is must be one of the group's
        is_within_load = splits_loads([*group.expressions, *query.selects])
        has_subtotals = group.find(exp.Rollup, exp.Cube, exp.GroupingSets)
        return None if is_within_load and not has_subtotals else "an aggregate"
    aggregates = [node for node in query.find_all(exp.AggFunc) if not node.find_ancestor(exp.Window)]
    return "an aggregate" if any(node.parent_select is query for node in aggregates) else None


def column_sources(sql: str, dialect: str, columns: Iterable[str]) -> dict[str, list[str]]:
    """Return, for each result column that can be traced, the source columns that it is made of."""
    tree = _parse(sql, dialect)
    if tree is None:
        return {}
    sources = {}
    for column in columns:
        try:
            nodes = lineage(column, tree, {}, dialect=dialect).walk()
        except SqlglotError:
            continue
        leaves = {exp.to_column(node.name).name.lower() for node in nodes if isinstance(node.expression, exp.Table)}
        sources[column] = sorted(column if leaf == "*" else leaf for leaf in leaves)
    return sources


def computes(sql: str, dialect: str, column: str) -> bool:
    """Return whether a query gives a column's name to anything but a column of that name."""
    tree = _parse(sql, dialect)
    if tree is None:
        return False
    for alias in tree.find_all(exp.Alias):
        if alias.alias.lower() != column:
            continue
        value = alias.this
        if isinstance(value, exp.Max):  # the newest of a group's timestamps is still one of them
            value = value.this
        if not (isinstance(value, exp.Column) and value.name.lower() == column):
            return True
    return False


def _is_table(node: exp.Table, table: tuple[str, ...]) -> bool:
    """Return whether a name in a query means a table. Either may leave out the schema or the database."""
    parts = [part.name.lower() for part in node.parts]
    pairs = zip(reversed(parts), reversed(table), strict=False)
    return bool(parts) and all(written == wanted.lower() for written, wanted in pairs)


def tables_read(sql: str, dialect: str, tables: Mapping[str, tuple[str, ...]]) -> list[str]:
    """Return the names of the `tables` that a query reads."""
    tree = _parse(sql, dialect)
    if tree is None:
        return []
    own_names = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    nodes = [node for node in tree.find_all(exp.Table) if node.db or node.name.lower() not in own_names]
    return [name for name, table in tables.items() if any(_is_table(node, table) for node in nodes)]


def replace_table(sql: str, dialect: str, table: tuple[str, ...], select: str) -> str:
    """Return a query that reads `select` wherever `sql` reads `table`. The rest of its text is left as written."""
    tree = _parse(sql, dialect)
    if tree is None:
        return sql
    nodes = [node for node in tree.find_all(exp.Table) if _is_table(node, table)]
    # The last goes first, so that the positions of the others still hold.
    for node in sorted(nodes, key=lambda node: node.parts[0].meta["start"], reverse=True):
        start = node.parts[0].meta["start"]
        name_start = node.parts[-1].meta["start"]
        end = node.parts[-1].meta["end"] + 1
        alias = "" if node.alias else f" {sql[name_start:end]}"
        sql = f"{sql[:start]}({select}){alias}{sql[end:]}"
    return sql


def used_columns(sql: str, dialect: str, columns: Iterable[str], kept: Collection[str | None]) -> list[str]:
    """Return the source's `columns` that a query reads. Of those that a star passes on, only the `kept` count."""
    tree = _parse(sql, dialect)
    if tree is None:
        return list(columns)
    has_star = any(select.is_star for select in tree.find_all(exp.Select))
    renames_columns = any(alias.columns for alias in tree.find_all(exp.TableAlias))
    if has_star and (renames_columns or tree.find(exp.SetOperation, exp.Columns)):  # by position, or by a pattern
        return list(columns)
    named = {column.name.lower() for column in tree.find_all(exp.Column)}
    return [name for name in columns if name in named or (has_star and name in kept)]


def also_select(sql: str, dialect: str, table: tuple[str, ...], columns: str) -> str:
    """Return `sql` with more columns of `table`, if it is a plain SELECT from that alone, and otherwise unchanged."""
    tree = _parse(sql, dialect)
    if not isinstance(tree, exp.Select):
        return sql
    nodes = list(tree.find_all(exp.Select, exp.Table))  # the query itself, and then its table
    if len(nodes) != 2 or nodes[1].name.lower() != table[-1].lower() or beyond_one_row(sql, dialect):
        return sql
    first, second, *_ = sqlglot.tokenize(sql, dialect=dialect)
    last_keyword = second if second.token_type == sqlglot.TokenType.ALL else first  # SELECT, or SELECT ALL
    end = last_keyword.end + 1
    return f"{sql[:end]} {columns},{sql[end:]}"
