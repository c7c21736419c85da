"""PostgreSQL 15 and later, through psycopg 3."""

from incremental_assets.engines.postgres.warehouse import ENGINE as ENGINE
