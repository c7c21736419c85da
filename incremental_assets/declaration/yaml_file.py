"""Reading a declaration from YAML, with errors that name the place and the remedy."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from incremental_assets.core.errors import DeclarationError

M = TypeVar("M", bound=BaseModel)

# For the errors that pydantic words for programmers.
_REMEDIES = {
    "missing": "this setting is required; add it",
    "union_tag_not_found": "add a `type`, such as postgres",
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "write settings here, each as `name: value`"),
}


def read(path: str | Path) -> Any:
    """Return a file's content."""
    try:
        with Path(path).open("rb") as file:
            return yaml.load(file, _Loader)
    except OSError as error:
        raise DeclarationError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise DeclarationError(f"{path} is not valid YAML: {error}") from None


def validate(model: type[M], content: Any, origin: str) -> M:
    """Make a model from a file's content. Errors start with `origin`."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        lines = [f"{origin}: {explain(mistake)}" for mistake in error.errors()]
        raise DeclarationError("\n".join(lines)) from None


def own_file() -> Path | None:
    """Return the user's pipeline: the file that INCREMENTAL_ASSETS_PIPELINE names, or ./pipeline.yaml if it exists."""
    if named := os.environ.get("INCREMENTAL_ASSETS_PIPELINE"):
        return Path(named)
    here = Path("pipeline.yaml")
    return here if here.exists() else None


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """A loader that refuses a repeated key, of which PyYAML keeps the last, and reads keys such as `no` as text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return dict(super().construct_mapping(node, deep))


def explain(error: Any, within: str = "") -> str:
    """Return a validation error as its place, its cause and a remedy. `within` is the place of the checked block."""
    place = [str(part) for part in (within, *error["loc"]) if part not in ("", "[key]")]
    kind = error["type"]
    value = error["input"]
    message: str = _REMEDIES.get(kind) or error["msg"].removeprefix("Value error, ")
    if value is None and kind != "value_error":
        message = "it is empty; give it a value"
    elif kind not in ("value_error", *_REMEDIES) and place[0] not in ("warehouse", "connections"):
        # Never a connection's value or a block, which may hold a secret.
        is_block = isinstance(value, dict | list) and len(value) > 0
        if not is_block:
            message += f", not {value!r}"
    return f"{'.'.join(place)}: {message}" if place else message
