"""dbt-duckdb: an appended Bronze model and an incremental Silver model, with its partial parsing on."""

import os
from pathlib import Path

from dbt.cli.main import dbtRunner

from benchmarks.contenders import COLUMNS, duckdb_digest

BRONZE = f"""
    {{{{ config(materialized='incremental', incremental_strategy='append') }}}}
    SELECT *, now() AS loaded_at
    FROM read_csv('{{{{ env_var("INBOX") }}}}', header = true, columns = {dict.fromkeys(COLUMNS, "TEXT")})
"""
SILVER = f"""
    {{{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='order_id') }}}}
    SELECT * FROM (
        SELECT {", ".join(f"{name}::{type} AS {name}" for name, type in COLUMNS.items())}, loaded_at
        FROM {{{{ ref('bronze') }}}}
        {{% if is_incremental() %}} WHERE loaded_at > (SELECT MAX(loaded_at) FROM {{{{ this }}}}) {{% endif %}}
    ) QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY updated_at DESC) = 1
"""


def load(folder: str, file: str, settings: object) -> None:
    invoke("run", folder, file, {"models/orders.sql": SILVER})


def invoke(command: str, folder: str, file: str, sources: dict[str, str]) -> None:
    """Run dbt on a file, in a project of the Bronze model and some further `sources`, by path."""
    project = Path(folder, "dbt")
    inbox = Path(folder, "inbox.csv")
    if not project.exists():
        for path, text in ({"models/bronze.sql": BRONZE} | sources).items():
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(text)
        (project / "dbt_project.yml").write_text("{name: shop, profile: shop}")
        output = f"{{type: duckdb, path: {folder}/warehouse.duckdb, schema: silver, keep_open: false}}"
        (project / "profiles.yml").write_text(f"shop: {{target: local, outputs: {{local: {output}}}}}")
    # Under one name, since a changed variable would have dbt parse the project again.
    inbox.unlink(missing_ok=True)
    inbox.symlink_to(file)
    os.environ["INBOX"] = str(inbox)
    options = ["--quiet", "--no-write-json", "--no-send-anonymous-usage-stats", "--log-level-file", "none"]
    result = dbtRunner().invoke([command, "--project-dir", str(project), "--profiles-dir", str(project), *options])
    if not result.success:
        raise RuntimeError(result.exception or result.result)


def digest(folder: str, settings: object) -> object:
    return duckdb_digest(folder)
