"""The declaration of a rule: a condition that each row of a Silver table should meet."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from incremental_assets.declaration.base import Model, Name, Select

# Each rule is an asset check, beside these.
BUILT_IN_CHECKS = ("rejected_rows", "open_rejects", "unique_keys", "valid_history", "no_warnings", "synced_in_time")


class Rule(Model):
    """A condition on one row. The condition alone is short for `{check: ...}`."""

    check: Select
    """A condition in the warehouse's SQL, on Silver's columns. NULL passes."""
    on_fail: Literal["reject", "warn", "fail"] = "reject"
    """Whether a row that fails is rejected, is merged with a warning, or stops the merge before it writes."""


def _rule(value: Any) -> Any:
    return {"check": value} if isinstance(value, str) else value


def _not_built_in(name: str) -> str:
    if name in BUILT_IN_CHECKS:
        raise ValueError(f"{name!r} is the name of a built-in check; give the rule another")
    return name


Rules = dict[Annotated[Name, AfterValidator(_not_built_in)], Annotated[Rule, BeforeValidator(_rule, Rule | str)]]
