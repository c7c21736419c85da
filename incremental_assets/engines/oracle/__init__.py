"""Oracle 19c and later, through python-oracledb in thin mode."""

from incremental_assets.engines.oracle.warehouse import Oracle

ENGINE = Oracle
