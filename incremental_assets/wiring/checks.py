"""The asset checks that judge each load and merge."""

from collections.abc import Iterable

import dagster as dg

from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, Result, SilverResult
from incremental_assets.wiring import markdown
from incremental_assets.wiring.metadata import Metadata, pick
from incremental_assets.wiring.naming import Naming

READABLE_FILES, REJECTED_ROWS, UNIQUE_KEYS = "readable_files", "rejected_rows", "unique_keys"
WARN, ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR

_DESCRIPTIONS = {
    READABLE_FILES: "Warns of rows with too many or too few fields, and fails while a file is refused.",
    REJECTED_ROWS: "Warns of rows that a run rejected, and fails the run when their share is past `max_reject_ratio`.",
    UNIQUE_KEYS: "Fails the run when the table holds more than one row for a key that the run touched.",
}


def keys(naming: Naming, tables: Iterable[TableKey]) -> list[dg.AssetCheckKey]:
    """The checks of some tables."""

    def names(key: TableKey) -> list[str]:
        if key.layer == "silver":
            return [REJECTED_ROWS, UNIQUE_KEYS]
        return [READABLE_FILES] if naming.sources[key].parses else []

    return [dg.AssetCheckKey(naming.asset(key), name) for key in tables for name in names(key)]


def specs(naming: Naming) -> list[dg.AssetCheckSpec]:
    """The checks of all tables."""
    return [
        dg.AssetCheckSpec(name, asset=asset, description=_DESCRIPTIONS[name], blocking=name != READABLE_FILES)
        for asset, name in keys(naming, naming.pipeline.tables)
    ]


def results(asset: dg.AssetKey, result: Result, metadata: Metadata) -> list[dg.AssetCheckResult]:
    """The verdicts on one table's result."""
    if isinstance(result, SilverResult):
        return [_rejected_rows(asset, result, metadata), _unique_keys(asset, result)]
    assert isinstance(result, BronzeResult)
    return [_readable_files(asset, result, metadata)]


def _readable_files(asset: dg.AssetKey, result: BronzeResult, metadata: Metadata) -> dg.AssetCheckResult:
    # Bronze is materialized from the other files, so only this shows a refused one in the lineage.
    faults = []
    if result.refused_files:
        faults.append(f"Refused files: {len(result.refused_files)}, which stay pending.")
    if result.rejected_rows:
        faults.append(f"Malformed rows: {result.rejected_rows}, kept in `{result.table_name}__rejects`.")
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=READABLE_FILES,
        passed=not faults,
        severity=ERROR if result.refused_files else WARN,
        description=" ".join(faults) or "No file was refused, and no row was malformed.",
        metadata=pick(metadata, "rejected_rows", "refused_files"),
    )


def _rejected_rows(asset: dg.AssetKey, result: SilverResult, metadata: Metadata) -> dg.AssetCheckResult:
    verdict = "No row was rejected."
    if result.rejected_rows:
        verdict = (
            f"Rejected rows: {result.rejected_rows} of {result.rows_read}, kept in `{result.table_name}__rejects`."
        )
    if reasons := result.reject_reasons:
        commonest = max(reasons, key=reasons.__getitem__)
        verdict += f" The commonest reason is “{markdown.text(commonest, markdown.SENTENCE_LENGTH)}”."
    if result.too_many_rejects:
        verdict += " Their share is past `max_reject_ratio`. The other rows are merged."
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=REJECTED_ROWS,
        passed=not result.rejected_rows,
        severity=ERROR if result.too_many_rejects else WARN,
        description=verdict,
        metadata=pick(metadata, "rejected_rows", "rows_read", "reject_reasons", "sample_rejects"),
    )


def _unique_keys(asset: dg.AssetKey, result: SilverResult) -> dg.AssetCheckResult:
    repeated = f"Keys held more than once: {result.duplicate_keys}. Something else writes to this table."
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=UNIQUE_KEYS,
        passed=not result.duplicate_keys,
        severity=ERROR,
        description=repeated if result.duplicate_keys else "Each key that was touched has one row at most.",
        metadata={"duplicate_keys": result.duplicate_keys},
    )
