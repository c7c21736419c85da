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
    known = content.get("environments") or {}
    if not (isinstance(known, dict) and all(isinstance(blocks, dict | None) for blocks in known.values())):
        raise DeclarationError(f"{origin}: environments: write each as a name, with the blocks that it replaces")
    # The variable is for all pipelines of a deployment, of which some may be the same everywhere.
    name = environment or (os.environ.get(VARIABLE) if known else None)
    if name and name not in known:
        remedy = f"use one of {', '.join(known)}" if known else "add it to `environments`"
        raise DeclarationError(f"{origin}: no environment is named {name!r}; {remedy}")
    return base | (known.get(name) or {})
