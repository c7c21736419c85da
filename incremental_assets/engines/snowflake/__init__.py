"""Snowflake."""

from incremental_assets.engines.snowflake.warehouse import ENGINE as ENGINE
