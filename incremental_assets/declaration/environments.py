"""One file for several environments, each of which puts its own blocks in place of some at the top."""

import os
from typing import Any

from incremental_assets.core.errors import DeclarationError

VARIABLE = "INCREMENTAL_ASSETS_ENVIRONMENT"


def choose(content: Any, environment: str | None, origin: str) -> Any:
    """A file's content as it is in one environment.

    A block is replaced whole, so that no setting of one warehouse is left over in another.
    """
    if not isinstance(content, dict):
        return content
    base = {key: value for key, value in content.items() if key != "environments"}
    known = _without_own_keys(content.get("environments")) or {}
    if not (isinstance(known, dict) and all(isinstance(blocks, dict | None) for blocks in known.values())):
        raise DeclarationError(f"{origin}: environments: write each as a name, with the blocks that it replaces")
    # The variable is for all pipelines of a deployment, of which some may be the same everywhere.
    name = environment or (os.environ.get(VARIABLE) if known else None)
    if name and name not in known:
        remedy = f"use one of {', '.join(known)}" if known else "add it to `environments`"
        raise DeclarationError(f"{origin}: no environment is named {name!r}; {remedy}")
    blocks = base | (known.get(name) or {})
    return blocks | {layer: _without_own_keys(blocks[layer]) for layer in ("bronze", "silver") if layer in blocks}


def _without_own_keys(by_name: Any) -> Any:
    """Keys that start with x- are the user's own. A block of settings drops them itself."""
    return {k: v for k, v in by_name.items() if not str(k).startswith("x-")} if isinstance(by_name, dict) else by_name
