"""Oracle's tables and keys, as far as this user may see them."""

from incremental_assets.engines.catalogue import Listed, listed
from incremental_assets.engines.reader import Reader

# Not those that Oracle keeps for itself: in the recycle bin, or behind a nested table, a text index or an overflow.
_TABLES = """
SELECT table_name FROM all_tables WHERE owner = {owner} AND dropped = 'NO' AND nested = 'NO' AND secondary = 'N'
AND temporary = 'N' AND (iot_type IS NULL OR iot_type = 'IOT')"""
# A primary key may rest on an index that is not unique. An index on an expression names a hidden column.
_KEYS = """
SELECT k.table_name, k.constraint_name, 1, c.column_name,
  CASE WHEN k.status = 'ENABLED' AND k.validated = 'VALIDATED' THEN 1 ELSE 0 END, c.position
FROM all_constraints k JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
WHERE k.owner = {owner} AND k.constraint_type = 'P'
UNION ALL
SELECT i.table_name, 'index ' || i.index_name, 0, t.column_name,
  CASE WHEN t.nullable = 'N' THEN 1 ELSE 0 END, c.column_position
FROM all_indexes i JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
LEFT JOIN all_tab_columns t ON t.owner = i.table_owner AND t.table_name = i.table_name AND t.column_name = c.column_name
WHERE i.table_owner = {owner} AND i.uniqueness = 'UNIQUE'
ORDER BY 6"""


def tables(db: Reader, schema: str) -> list[Listed]:
    names, columns = (db.rows(query.format(owner=db.dialect.string(schema)).strip()) for query in (_TABLES, _KEYS))
    return listed(schema, names, (row[:-1] for row in columns))
