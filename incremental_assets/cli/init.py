"""`incremental-assets init`: propose a pipeline for someone's data, and write it down."""

from pathlib import Path
from typing import Any

from incremental_assets.core.errors import DeclarationError

PIPELINE, WORKSPACE = Path("pipeline.yaml"), Path("workspace.yaml")
_WORKSPACE = """\
# Tells `dagster dev` to load the pipeline.yaml in this folder.
load_from:
  - python_module:
      module_name: incremental_assets.definitions
      location_name: incremental_assets
      working_directory: .
"""
_NEXT = """
Read it, above all the key. Then run one of:
  dagster job execute -m incremental_assets.definitions -j incremental_load    # load once
  dagster dev                                                                  # the UI, loading what arrives"""


def init(source: str, key: list[str], table: str | None, cursor: list[str], **reading: Any) -> str:
    """Write the two files into the working folder, never over another. Returns what to tell the user."""
    # Imported here, so that the other commands do not pay for DuckDB.
    from incremental_assets.cli import from_database, from_files

    if PIPELINE.exists():
        raise DeclarationError(f"{PIPELINE.absolute()} exists, and was left as it is. Move it, or use another folder.")
    reading = {name: value for name, value in reading.items() if value is not None}
    if from_database.is_database(source):
        if reading or not table:
            raise DeclarationError("A database takes --table, as in --table sales.orders, and no option for files.")
        proposal = from_database.propose(source, table, key, cursor)
    elif table or cursor:
        raise DeclarationError("--table and --cursor go with a URL that starts with postgresql:// or oracle://.")
    else:
        proposal = from_files.propose(source, key, reading)

    _create(PIPELINE, proposal.yaml())
    written = f"Wrote {PIPELINE}, and kept the {WORKSPACE} that is here."
    if not WORKSPACE.exists():
        _create(WORKSPACE, _WORKSPACE)
        written = f"Wrote {PIPELINE} and {WORKSPACE}."
    return "\n".join([written, *(f"  {line}" for line in proposal.summary()), _NEXT])


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
