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
    """The models' schema, widened to the spellings that they accept."""
    schema = Declaration.model_json_schema(schema_generator=_Generator)
    for model in (schema, *schema["$defs"].values()):
        settings = model["properties"]
        if "const" in settings.get("type", {}):  # it tells the kinds of database apart
            model["required"] = ["type", *model.get("required", ())]
        for name, setting in settings.items():
            if model["title"] != "Env" and "const" not in setting and not _is_block(setting):
                settings[name] = _or_env(setting)
    _add_replicated(schema["$defs"])
    for model in (schema, *schema["$defs"].values()):
        model["patternProperties"] = {"^x-": {}}
    blocks = {key: schema[key] for key in ("type", "additionalProperties", "patternProperties")}
    blocks["properties"] = {name: {"$ref": f"#/properties/{name}"} for name in schema["properties"]}
    schema["properties"]["environments"] = {
        "description": "By name, the blocks that take the place of those at the top.",
        "type": "object",
        "additionalProperties": {"anyOf": [blocks, {"type": "null"}]},
    }
    # Inside braces YAML splits decimal(18,2) at the comma, and reads "2)" as a key.
    schema["$defs"]["Column"]["patternProperties"] |= {r"^\d+\)$": {"type": "null"}}
    return {"$schema": _Generator.schema_dialect} | schema | {"title": "pipeline.yaml"}


def _add_replicated(models: dict[str, Any]) -> None:
    """Give `replicate` and its lines the settings that they pass on."""
    choices: dict[str, list[Any]] = {}
    for model, names in replicate.SETTINGS.items():
        for name in names:
            choices.setdefault(name, [{"type": "null"}]).append({"$ref": f"#/$defs/{model.__name__}/properties/{name}"})
    line = {name: {"anyOf": choice} for name, choice in choices.items()}
    models["ReplicatedTable"] = {"type": ["object", "null"], "properties": line, "additionalProperties": False}
    block, inherited = models["Replicate"], "#/$defs/ReplicatedTable"
    tables = block["properties"]["tables"]
    block["properties"]["tables"] = tables | {"additionalProperties": {"$ref": inherited}}
    block["properties"] |= {n: {"$ref": f"{inherited}/properties/{n}"} for n in line if n not in replicate.OF_ONE_TABLE}
    block["additionalProperties"] = False


def _is_block(setting: dict[str, Any]) -> bool:
    """Whether a setting holds further settings, or has its own rule for `{env: NAME}`."""
    choices = [setting, *setting.get("anyOf", ()), *setting.get("oneOf", ())]
    return any("$ref" in choice or choice.get("type") == "object" for choice in choices)


def _or_env(setting: dict[str, Any]) -> dict[str, Any]:
    rule = {key: value for key, value in setting.items() if key not in _ANNOTATIONS}
    choices = [
        choice | {"items": _or_env(choice["items"])} if "items" in choice else choice
        for choice in rule.get("anyOf", [rule])
    ]
    return {"anyOf": [*choices, _ENV]} | {key: setting[key] for key in _ANNOTATIONS if key in setting}


def _docstrings(model: type) -> Iterator[tuple[str, str]]:
    """The text under each setting."""
    # Not pydantic's use_attribute_docstrings: it parses the source at every import, which adds 0.1 s to each run.
    for base in filter(lambda base: issubclass(base, Model), reversed(model.__mro__)):
        (definition,) = ast.parse(inspect.getsource(base)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, " ".join(text.split())


class _Generator(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> dict[str, Any]:
        found = super().model_schema(schema)
        for name, text in _docstrings(schema["cls"]):
            found["properties"][name.rstrip("_")]["description"] = text
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Only the defaults that are written in YAML as they are in Python."""
        plain = isinstance(schema.get("default"), str | int | float)
        return super().default_schema(schema) if plain else self.generate_inner(schema["schema"])

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "string"}  # the format date-time would demand a zone

    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}  # `discriminator` is OpenAPI's
