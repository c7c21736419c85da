"""Oracle's SQL as PostgreSQL's, and what 19c would refuse although PostgreSQL would not."""

import re
import string

_QUOTED = re.compile(r"""'(?:[^']|'')*+'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_SWAP_CASE = str.maketrans(string.ascii_letters, string.ascii_letters.swapcase())

# In these patterns a literal is '7' and a quoted name "7".
_NOT_IN_19C = {
    "AS before a table alias": r"""\b(FROM|JOIN|USING|INTO|UPDATE) ["\w.]+ AS\b|\) AS \w+ (ON|WHERE|JOIN)\b""",
    "a boolean": r"\b(TRUE|FALSE|BOOLEAN)\b",
    "IF EXISTS": r"\bIF (NOT )?EXISTS\b",
    "IS DISTINCT FROM": r"\bDISTINCT FROM\b",
    "LIMIT or QUALIFY": r"\b(LIMIT|QUALIFY)\b",
    "EXCEPT": r"\bEXCEPT\b",
    "FILTER": r"\bFILTER \(",
    "a WINDOW clause": r"\bWINDOW \w+ AS\b",
    "WHEN MATCHED AND": r"\bMATCHED (AND|THEN DELETE)\b",
    "VALUES of several rows": r"\(VALUES\b|\bVALUES \((?:[^()]|\([^()]*\))*\), ?\(",
    "UPDATE FROM or DELETE USING": r"""^UPDATE [^()]* FROM\b|^DELETE FROM ["\w.]+( \w+)? USING\b""",
    "SELECT without FROM": r"^SELECT\b(?!.*\bFROM\b)",
    "an unqualified * beside other columns": r"\bSELECT \*,|, \* FROM\b",
    "GROUP BY a position": r"\bGROUP BY (\d|ALL\b)",
    "another engine's type or cast": r"::|\bAS (TEXT|BIGINT|TIMESTAMPTZ|VARCHAR\))",
    "another engine's function": r"\b(DATE_TRUNC|NOW|BOOL_OR|BOOL_AND|STRING_AGG|SUBSTRING|LEFT|RIGHT|IFF)\(",
    "the % operator": "%",
    "ADD COLUMN": r"\b(ADD|ALTER) COLUMN\b",
    "BEGIN": "^BEGIN$",
    "a name that starts with _": r"(?<![\w$])_\w",
    "over 1000 items in a list": r"\bIN \(([^(),]+,){1000}",
}
_REWRITES = {
    r"(\S+) IS JSON \(STRICT\)": r"bridge.is_json(\1::text)",
    (
        r"JSON_TABLE\((\S+), '\d+' COLUMNS \((\w+) FOR ORDINALITY, (\w+) CLOB PATH '\d+', "
        r"(\w+) CLOB FORMAT JSON PATH '\d+'\)\) (\w+)"
    ): r"LATERAL bridge.json_elements(\1) \5 (\2, \3, \4)",
    r"\bN?VARCHAR2\((\d+)( CHAR| BYTE)?\)": r"varchar(\1)",
    r"\bNUMBER INVISIBLE\b": "invisible",
    r"\bNUMBER\b": "numeric",
    r"\bFLOAT\b": "numeric",
    r"\bBINARY_DOUBLE\b": "float8",
    r"\bBINARY_FLOAT\b": "float4",
    r"\bNCLOB\b": "clob",
    r"\bRAW\(\d+\)": "bytea",
    r"\bTIMESTAMP(\(\d\))? WITH TIME ZONE": "ora_tstz",
    r"\bTIMESTAMP(\(\d\))? WITH LOCAL TIME ZONE": "timestamptz",
    r"\bTIMESTAMP\([7-9]\)": "timestamp(6)",
    r"\bDATE\b": "ora_date",
    r"\bINTERVAL (DAY|YEAR)(\(\d\))? TO (SECOND|MONTH)(\(\d\))?": "interval",
    r"\b(SYSTIMESTAMP|SYSDATE|USER)\b": r"bridge.\1()",
    r"\bTZ_OFFSET\(DBTIMEZONE\)": "bridge.database_zone()",
    r" RETURNING CLOB\)": ")",
    r"\bORA_ROWSCN\b": "xmin::text::numeric",
    r"\bDECODE\(": "bridge.decode(",
    r"\bMINUS\b": "EXCEPT",
    r"\bWHERE ROWNUM >= 1\b": "OFFSET 0",
    r" (NOLOGGING|PURGE)\b": "",
    r"^(CREATE (UNIQUE )?INDEX )\S+[.](\S+ ON)": r"\1\3",
    r"^(ALTER TABLE \S+) MODIFY \((\S+) (.*)\)$": r"\1 ALTER \2 TYPE \3",
    r"^(ALTER TABLE \S+) ADD \((.*)\)$": lambda found: f"{found[1]} ADD " + found[2].replace(', "', ', ADD "'),
    r":(\d+)": r"$\1",
}
_NOT_IN_19C = {what: re.compile(pattern, re.IGNORECASE) for what, pattern in _NOT_IN_19C.items()}
_REWRITES = {re.compile(pattern, re.IGNORECASE): new for pattern, new in _REWRITES.items()}


def swap_case(name):
    """Return a name as the other engine spells it: PostgreSQL folds names to lower case, and Oracle to upper."""
    return name.translate(_SWAP_CASE)


def _mask(sql):
    """Return a statement on one line without comments, its quoted parts replaced by numbers; and those parts."""
    parts = []

    def number(found):
        mark = found[0][0]
        parts.append(found[0])
        return f"{mark}{len(parts) - 1}{mark}" if mark in "'\"" else " "

    return " ".join(_QUOTED.sub(number, sql).split()), parts


def refusals(sql):
    """Return the reasons why Oracle 19c would refuse a statement, as far as its text tells."""
    masked, parts = _mask(sql)
    found = [what for what, pattern in _NOT_IN_19C.items() if pattern.search(masked)]
    if any("UNION" in subquery.upper() for subquery in _subqueries_in_cases(masked)):
        found.append("a way to unnest an IN over a UNION in a CASE, which it would run for each row")
    for part in parts:
        size = len(part[1:-1].replace("''", "'").encode())
        if size > 4000:
            found.append("a literal over 4000 bytes")
        elif size > 512 and part.endswith(r"\z'"):
            found.append("a pattern over 512 bytes")
    return found


def _subqueries_in_cases(masked):
    """Yield the text of each subquery that an IN has in the condition of a CASE."""
    for start in re.finditer(r"(?i)\bWHEN (?:(?!THEN\b)[^()])*\bIN \((?=SELECT\b)", masked):
        depth = 1
        for bracket in re.compile("[()]").finditer(masked, start.end()):
            depth += 1 if bracket[0] == "(" else -1
            if depth == 0:
                yield masked[start.end() : bracket.start()]
                break


def translate(sql):
    """Return an Oracle statement as PostgreSQL's."""
    masked, parts = _mask(sql)
    for pattern, new in _REWRITES.items():
        masked = pattern.sub(new, masked)

    def restore(found):
        keyword = found[1] or ""
        part = parts[int(found[2])]
        if part[0] == '"':
            return keyword + swap_case(part)
        zoned = re.fullmatch(r"'(.*?) ?([+-]\d\d:\d\d)'", part)
        if keyword and zoned:
            return f"from_tz(TIMESTAMP '{zoned[1]}', '{zoned[2]}')"
        return "NULL" if part == "''" else keyword + re.sub(r"\\z'$", r"\\Z'", part)

    return re.sub(r"""(?i)(TIMESTAMP )?['"](\d+)['"]""", restore, masked)
