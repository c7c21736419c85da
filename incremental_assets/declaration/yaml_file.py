"""Reading a declaration from YAML, with errors that name the place and the remedy."""

import os
from collections.abc import Hashable
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.secrets import without_secrets

M = TypeVar("M", bound=BaseModel)

# For the errors that pydantic words for programmers.
_REMEDIES = {
    "missing": "this setting is required; add it",
    "union_tag_not_found": "add a `type`, such as postgres",
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "write settings here, each as `name: value`"),
}


_SECRET_BLOCKS = {"warehouse", "connections", "storage_options"}


def read(path: str | Path) -> Any:
    """Return a file's content. An error gives the place and never the text, which may be a secret."""
    try:
        with Path(path).open("rb") as file:
            return yaml.load(file, _Loader)
    except OSError as error:
        raise DeclarationError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        problem = _problem(error)
    # Outside the handler, since Dagster shows even a suppressed context.
    raise DeclarationError(f"{path} is not valid YAML{problem}")


def _problem(error: yaml.YAMLError) -> str:
    """Return where the parser has stopped, and why."""
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return ": it has a control character, or is not UTF-8."
    problem = error.problem
    if not isinstance(error, _Mistake | yaml.scanner.ScannerError) and not str(problem).startswith("did not find"):
        problem = "this cannot be read as it stands; put quotes around a value that starts with a sign such as ! or *"
    return f", at line {error.problem_mark.line + 1}, column {error.problem_mark.column + 1}: {problem}."


def validate(model: type[M], content: Any, origin: str) -> M:
    """Make a model from a file's content. Errors start with `origin`."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        lines = [f"{origin}: {explain(mistake)}" for mistake in error.errors()]
    raise DeclarationError("\n".join(lines))  # outside the handler, as in `read`


def own_file() -> Path | None:
    """Return the user's pipeline: the file that INCREMENTAL_ASSETS_PIPELINE names, or ./pipeline.yaml if it exists."""
    if named := os.environ.get("INCREMENTAL_ASSETS_PIPELINE"):
        return Path(named)
    here = Path("pipeline.yaml")
    return here if here.exists() else None


class _Mistake(yaml.MarkedYAMLError):
    """A mistake that our loader finds, in words that quote no value."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """A loader that refuses a repeated key, of which PyYAML keeps the last, and reads keys such as `no` as text."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # as for 2026-13-01 or `!!int abc`, which they quote
            raise yaml.MarkedYAMLError(problem_mark=node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        if node.flow_style:
            _refuse_split_values(node)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise _Mistake(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return dict(super().construct_mapping(node, deep))


def _refuse_split_values(node: yaml.MappingNode) -> None:
    """Refuse `{password: ab,cd}`, which YAML reads as a shorter password and a key `cd` that errors would name."""
    for (name, before), (key, value) in pairwise(node.value):
        if name.value == "type":  # a column puts its `decimal(18,2)` together again
            continue
        follows_comma = key.start_mark.index == before.end_mark.index + 1
        if follows_comma and isinstance(before, yaml.ScalarNode) and before.value and value.value == "":
            problem = "in braces, a comma ends a value; put quotes around this one"
            raise _Mistake(problem=problem, problem_mark=before.start_mark)


def explain(error: Any, within: str = "") -> str:
    """Return a validation error as its place, its cause and a remedy. `within` is the place of the checked block."""
    place = [str(part) for part in (within, *error["loc"]) if part not in ("", "[key]")]
    kind = error["type"]
    value = error["input"]
    message: str = _REMEDIES.get(kind) or error["msg"].removeprefix("Value error, ")
    if value is None and kind != "value_error":
        message = "it is empty; give it a value"
    elif kind not in ("value_error", *_REMEDIES) and _SECRET_BLOCKS.isdisjoint(place):
        # Never a connection's value or a block, which may hold a secret.
        is_block = isinstance(value, dict | list) and len(value) > 0
        if not is_block:
            message += f", not {value!r}"
    return without_secrets(f"{'.'.join(place)}: {message}" if place else message)
