"""The JSON Schema of pipeline.yaml, for editors. What spans several settings is checked only at load."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from incremental_assets.declaration import replicate
from incremental_assets.declaration.base import Model
from incremental_assets.declaration.project import Declaration

_ENV = {"$ref": "#/$defs/Env"}
_ANNOTATIONS = ("description", "default")


def json_schema() -> dict[str, Any]:
    """Return the models' schema, widened to the spellings that they accept."""
    schema = Declaration.model_json_schema(schema_generator=_Generator)
    models = schema["$defs"]
    for model in (schema, *models.values()):
        _require_type(model)
        _allow_env(model)
    _add_replicated(models)
    for model in (schema, *models.values()):
        model["patternProperties"] = {"^x-": {}}
    _add_environments(schema)
    # Inside braces YAML splits decimal(18,2) at the comma, and reads "2)" as a key.
    models["Column"]["patternProperties"] |= {r"^\d+\)$": {"type": "null"}}
    return {"$schema": _Generator.schema_dialect} | schema | {"title": "pipeline.yaml"}


def _require_type(model: dict[str, Any]) -> None:
    """Require the `type` that tells the kinds of database apart, which has a default only in Python."""
    if "const" in model["properties"].get("type", {}):
        model["required"] = ["type", *model.get("required", ())]


def _allow_env(model: dict[str, Any]) -> None:
    """Let each of a block's plain settings be `{env: NAME}`."""
    if model["title"] == "Env":
        return
    settings = model["properties"]
    for name, setting in settings.items():
        if "const" not in setting and not _is_block(setting):
            settings[name] = _or_env(setting)


def _add_environments(schema: dict[str, Any]) -> None:
    """Add `environments`, each of which may hold any of the blocks at the top."""
    blocks = {key: schema[key] for key in ("type", "additionalProperties", "patternProperties")}
    blocks["properties"] = {name: {"$ref": f"#/properties/{name}"} for name in schema["properties"]}
    schema["properties"]["environments"] = {
        "description": "By name, the blocks that take the place of those at the top.",
        "type": "object",
        "additionalProperties": {"anyOf": [blocks, {"type": "null"}]},
    }


def _add_replicated(models: dict[str, Any]) -> None:
    """Give `replicate` and its lines the settings that they pass on."""
    choices: dict[str, list[Any]] = {}
    for model, names in replicate.SETTINGS.items():
        for name in names:
            choices.setdefault(name, [{"type": "null"}]).append({"$ref": f"#/$defs/{model.__name__}/properties/{name}"})
    line = {name: {"anyOf": choice} for name, choice in choices.items()}
    models["ReplicatedTable"] = {"type": ["object", "null"], "properties": line, "additionalProperties": False}
    line_reference = "#/$defs/ReplicatedTable"
    block = models["Replicate"]
    settings = block["properties"]
    settings["tables"] = settings["tables"] | {"additionalProperties": {"$ref": line_reference}}
    for name in line:
        if name not in replicate.OF_ONE_TABLE:
            settings[name] = {"$ref": f"{line_reference}/properties/{name}"}
    block["additionalProperties"] = False


def _is_block(setting: dict[str, Any]) -> bool:
    """Return whether a setting holds further settings, or has its own rule for `{env: NAME}`."""
    choices = [setting, *setting.get("anyOf", ()), *setting.get("oneOf", ())]
    return any("$ref" in choice or choice.get("type") == "object" for choice in choices)


def _or_env(setting: dict[str, Any]) -> dict[str, Any]:
    """Return a setting's schema, widened so that the value, or any item of a list, may be `{env: NAME}`."""
    rule = {key: value for key, value in setting.items() if key not in _ANNOTATIONS}
    annotations = {key: setting[key] for key in _ANNOTATIONS if key in setting}
    choices = []
    for choice in rule.get("anyOf", [rule]):
        if "items" in choice:
            choice = choice | {"items": _or_env(choice["items"])}
        choices.append(choice)
    return {"anyOf": [*choices, _ENV]} | annotations


def _docstrings(model: type) -> Iterator[tuple[str, str]]:
    """Yield the name of each of a model's settings, with the text under it."""
    # Not pydantic's use_attribute_docstrings: it parses the source at every import, which adds 0.1 s to each run.
    bases = [base for base in reversed(model.__mro__) if issubclass(base, Model)]
    for base in bases:
        (definition,) = ast.parse(inspect.getsource(base)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, " ".join(text.split())


class _Generator(GenerateJsonSchema):
    """pydantic's generator, with the descriptions, and without what editors would misread."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        found = super().model_schema(schema)
        for name, text in _docstrings(schema["cls"]):
            found["properties"][name.rstrip("_")]["description"] = text
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Keep only the defaults that are written in YAML as they are in Python."""
        plain = isinstance(schema.get("default"), str | int | float)
        return super().default_schema(schema) if plain else self.generate_inner(schema["schema"])

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "string"}  # the format date-time would demand a zone

    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}  # `discriminator` is OpenAPI's
