"""PostgreSQL's tables and keys."""

from incremental_assets.engines.catalogue import Listed, listed
from incremental_assets.engines.reader import Reader

_TABLES = "SELECT relname FROM pg_class c WHERE {in_schema} AND relkind IN ('r', 'p') AND NOT relispartition"
# An index lists its INCLUDE columns after those of its key. No index of a parent covers the tables that inherit.
_KEYS = """
SELECT c.relname, i.indexrelid, i.indisprimary, a.attname, a.attnotnull AND NOT (c.relkind = 'r' AND c.relhassubclass)
FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid
CROSS JOIN unnest(CAST(i.indkey AS int2[])) WITH ORDINALITY AS k (attnum, position)
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
WHERE {in_schema} AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND k.position <= i.indnkeyatts
ORDER BY k.position"""


def tables(db: Reader, schema: str) -> list[Listed]:
    in_schema = f"c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = {db.dialect.string(schema)})"
    return listed(schema, *(db.rows(query.format(in_schema=in_schema)) for query in (_TABLES, _KEYS)))
