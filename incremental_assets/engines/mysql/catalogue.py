"""MySQL's tables and keys. What it calls a database is a schema here."""

from incremental_assets.engines.catalogue import Listed, listed
from incremental_assets.engines.reader import Reader

_TABLES = """SELECT table_name FROM information_schema.tables
WHERE table_schema = {schema} AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"""
_KEYS = """SELECT table_name, index_name, index_name = 'PRIMARY', column_name, nullable <> 'YES'
FROM information_schema.statistics WHERE table_schema = {schema} AND non_unique = 0 ORDER BY seq_in_index"""


def tables(db: Reader, schema: str) -> list[Listed]:
    return listed(schema, *(db.rows(query.format(schema=db.dialect.string(schema))) for query in (_TABLES, _KEYS)))
