"""A dbt snapshot, by timestamp, of the newest load of Bronze. It keeps no table of current rows."""

from benchmarks.contenders import COLUMNS
from benchmarks.contenders.dbt import invoke

SNAPSHOT = f"""
    {{% snapshot orders %}}
    {{{{ config(unique_key='order_id', strategy='timestamp', updated_at='updated_at') }}}}
    SELECT * FROM (
        SELECT {", ".join(f"{name}::{type} AS {name}" for name, type in COLUMNS.items())}
        FROM {{{{ ref('bronze') }}}} WHERE loaded_at = (SELECT MAX(loaded_at) FROM {{{{ ref('bronze') }}}})
    ) QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY updated_at DESC) = 1
    {{% endsnapshot %}}
"""


def load(folder: str, file: str, settings: object) -> None:
    invoke("build", folder, file, {"snapshots/orders.sql": SNAPSHOT})
