"""One file for several environments, each of which puts its own blocks in place of some at the top."""

import os
from typing import Any

from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration.base import without_own_keys

VARIABLE = "INCREMENTAL_ASSETS_ENVIRONMENT"


def choose(content: Any, environment: str | None, origin: str) -> Any:
    """Return a file's content as it is in the `chosen` environment."""
    if not isinstance(content, dict):
        return content
    return blocks_of(content, chosen(content, environment, origin), origin)


def chosen(content: dict[Any, Any], environment: str | None, origin: str) -> str | None:
    """Return the environment that was asked for, or else the one that the variable names, if any."""
    known = declared(content, origin)
    name = environment
    if not name and known:  # the variable is for all pipelines of a deployment, and some may be the same everywhere
        name = os.environ.get(VARIABLE)
    if name and name not in known:
        remedy = f"use one of {', '.join(known)}" if known else "add it to `environments`"
        raise DeclarationError(f"{origin}: no environment is named {name!r}; {remedy}")
    return name or None


def blocks_of(content: dict[Any, Any], environment: str | None, origin: str) -> dict[Any, Any]:
    """Return the blocks at the top of a file, with an environment's own in their place.

    A block is replaced whole, so that no setting of one warehouse is left over in another.
    """
    base = {key: value for key, value in content.items() if key != "environments"}
    blocks = base | (declared(content, origin).get(environment) or {})
    for layer in ("bronze", "silver"):  # these are no models, which would drop the user's own keys themselves
        if isinstance(blocks.get(layer), dict):
            blocks[layer] = without_own_keys(blocks[layer])
    return blocks


def declared(content: dict[Any, Any], origin: str) -> dict[Any, Any]:
    """Return the blocks of each of a file's environments, by its name."""
    given = content.get("environments") or {}
    if isinstance(given, dict):
        known = without_own_keys(given)
        if all(isinstance(blocks, dict | None) for blocks in known.values()):
            return known
    raise DeclarationError(f"{origin}: environments: write each as a name, with the blocks that it replaces")
