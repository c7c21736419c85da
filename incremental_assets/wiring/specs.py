"""The declared tables as asset specs."""

import warnings

import dagster as dg

from incremental_assets.core.keys import TableKey
from incremental_assets.core.secrets import without_secrets
from incremental_assets.declaration import Bronze, Silver
from incremental_assets.declaration.base import shown
from incremental_assets.wiring import markdown
from incremental_assets.wiring.naming import Naming


def loaded(naming: Naming) -> list[dg.AssetSpec]:
    """Return the specs of the tables that the pipeline writes."""
    return [_spec(naming, key, table) for key, table in naming.pipeline.tables.items() if key not in naming.observed]


def external(naming: Naming) -> list[dg.AssetSpec]:
    """Return the specs of the Bronze tables that something else fills."""
    return [_spec(naming, key, naming.pipeline.bronze[key.name]) for key in naming.observed]


def _spec(naming: Naming, key: TableKey, table: Bronze | Silver) -> dg.AssetSpec:
    is_observed = key in naming.observed
    freshness_policy = None
    if table.freshness and is_observed:
        warnings.warn(
            f"{key}: Dagster judges freshness by materializations, and an external table has none. "
            "Set `freshness` on its Silver instead.",
            stacklevel=2,
        )
    elif table.freshness:
        freshness_policy = dg.FreshnessPolicy.time_window(table.freshness)
    return dg.AssetSpec(
        naming.asset(key),
        deps=list(dict.fromkeys(_deps(naming, key))),
        description=shown(table.description) if table.description else _description(naming, key, table),
        group_name=naming.prefixed(key.layer),
        kinds={naming.pipeline.warehouse.type, key.layer},
        freshness_policy=freshness_policy,
        skippable=not is_observed,  # a table that fails is not materialized, while the others are
    )


def _deps(naming: Naming, key: TableKey) -> list[dg.AssetKey]:
    if key.layer == "bronze":
        return [dg.AssetKey.from_user_string(text) for text in naming.sources[key].deps()]
    bronzes = naming.pipeline.upstream(key)
    deps = [naming.asset(bronze) for bronze in bronzes]
    # Dagster orders no steps through an asset that it cannot execute, so Silver waits for that one's inputs itself.
    for bronze in bronzes:
        if bronze in naming.observed:
            deps += [asset for asset in _deps(naming, bronze) if asset not in naming.tables]
    return deps


def _description(naming: Naming, key: TableKey, table: Bronze | Silver) -> str:
    def text(value: object) -> str:
        return markdown.text(without_secrets(shown(value)), 200)

    if isinstance(table, Silver):
        sources = " and ".join(f"bronze/{text(name)}" for name in table.sources)
        return f"One row per {', '.join(map(text, table.key)) or 'record'}, merged from {sources}."
    return naming.sources[key].describe(text)
