"""A pipeline as a Dagster Component, for projects that are managed with `dg`."""

from typing import Any

import dagster as dg
from pydantic import BaseModel, Field

from incremental_assets.core.errors import DeclarationError
from incremental_assets.pipeline import Pipeline
from incremental_assets.wiring.definitions import build

_STARTER = """\
# Relative paths start at this file's folder. `incremental-assets init` writes such a file for your data.
warehouse:
  type: duckdb
  path: warehouse.duckdb

bronze:
  orders:
    files: {path: landing/orders}

silver:
  orders:
    source: orders
    key: [order_id]
"""


class _ScaffoldOptions(BaseModel):
    path: str | None = Field(
        default=None, description="A pipeline file, from the new folder. Default: a new one in it."
    )


class _Scaffolder(dg.Scaffolder[_ScaffoldOptions]):
    @classmethod
    def get_scaffold_params(cls) -> type[_ScaffoldOptions]:
        return _ScaffoldOptions

    def scaffold(self, request: dg.ScaffoldRequest[_ScaffoldOptions]) -> None:
        dg.scaffold_component(request, {"path": request.params.path or "pipeline.yaml"})
        folder = request.target_path.parent if request.append else request.target_path
        starter = folder / "pipeline.yaml"
        if not request.params.path and not starter.exists():
            starter.write_text(_STARTER, encoding="utf-8")


@dg.scaffold_with(_Scaffolder)
class PipelineComponent(dg.Component, dg.Model, dg.Resolvable):
    """Bronze tables that load incrementally, and the Silver tables that they are merged into."""

    path: str | None = Field(default=None, description="A pipeline file. A relative path starts at this folder.")
    # A plain mapping, since our own validation names a mistake's place and remedy.
    pipeline: dict[str, Any] | None = Field(default=None, description="In place of `path`, what that file would hold.")
    environment: str | None = Field(default=None, description="One of the pipeline's `environments`.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        folder = context.path if context.path.is_dir() else context.path.parent
        if (self.path is None) == (self.pipeline is None):
            raise DeclarationError(f"{context.path}: give PipelineComponent either `path` or `pipeline`.")
        if self.path:
            return build(Pipeline.from_yaml(folder / self.path, self.environment))
        origin = f"{context.path}: pipeline"
        return build(Pipeline.from_content(self.pipeline, folder.absolute(), origin, environment=self.environment))
