"""The first check: the pipeline's file loads."""

from pathlib import Path
from typing import Any

from incremental_assets import example
from incremental_assets.cli.doctor.checks import Finding, check, passed
from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import yaml_file
from incremental_assets.pipeline import Pipeline


class PipelineFile:
    """The file that was named, or else the one that Dagster would load. `pipeline` is set once it has loaded."""

    def __init__(self, path: Path | None, environment: str | None) -> None:
        self.path = path or _default_path()
        self.environment = environment
        self.pipeline: Pipeline | None = None

    def content_if_any(self) -> Any:
        """Return what the file holds, valid or not, or None if it cannot be read."""
        try:
            return yaml_file.read(self.path)
        except DeclarationError:
            return None


def _default_path() -> Path:
    try:
        return example.default_pipeline()
    except DeclarationError:
        return Path("pipeline.yaml")  # which the check then reports as missing


@check("Mend the file, name another, or write one with `incremental-assets init`.")
def declaration(file: PipelineFile) -> Finding:
    """The file is valid."""
    content = yaml_file.read(file.path)
    pipeline = Pipeline.from_content(
        content, file.path.absolute().parent, origin=str(file.path), environment=file.environment
    )
    file.pipeline = pipeline
    pipeline.read_hash_key()
    return passed(
        f"{file.path}: {len(pipeline.bronze)} Bronze and {len(pipeline.silver)} Silver, on {pipeline.warehouse.type}."
    )
