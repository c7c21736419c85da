"""Running one table, and a selection of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from incremental_assets.bronze.table import Preview, total
from incremental_assets.core.errors import DeclarationError, IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.pipeline import inputs
from incremental_assets.pipeline.clashes import find_clash
from incremental_assets.pipeline.retention import purge
from incremental_assets.silver.merge import merge
from incremental_assets.silver.needs import needs
from incremental_assets.sources import source_of
from incremental_assets.sources.base import Comparable
from incremental_assets.sql.dialect import NAME_PART
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session


def run_table(
    session: Session, key: TableKey, options: Options, previews: Mapping[TableKey, Preview] | None = None
) -> tuple[Result, Preview | None]:
    """Load, compare or merge one table. It shares nothing with another table's run on another session.

    A dry run of Bronze also returns the rows that it would have added, for a Silver's `previews`.
    """
    declaration, run = session.declaration, Run(session, key, options, may_reconnect=not previews)
    # Only a connection can tell which schema a bare name means, or which database is its own.
    named = getattr(declaration, key.layer)[key.name].named_table()
    if named and len(re.findall(NAME_PART, named)) != 2 and (clash := find_clash(session.db.dialect, declaration)):
        raise DeclarationError(clash)
    if key.layer == "silver":
        silver = declaration.silver[key.name]
        return run.perform(
            lambda: merge(run, silver, inputs.of(session, key, previews), inputs.named_in_sql(session, silver))
        ), None

    source, loaded = source_of(declaration, key.name), []
    if options.mode == "retention":
        return run.perform(lambda: purge(run, source)), None
    step = source.compare if options.mode == "reconcile" and isinstance(source, Comparable) else source.load

    def load_bronze() -> BronzeResult:
        loaded.append(step(run, needs(declaration.readers(key.name), run.db.name)))
        return loaded[-1].result

    last = run.perform(load_bronze)
    return total(cast(list[BronzeResult], run.committed) or [last]), loaded[-1].preview if loaded else None


def run_tables(
    session: Session, keys: Sequence[TableKey], options: Options
) -> Iterator[tuple[TableKey, Result | Exception]]:
    """Each table's result or error as it finishes. A table that fails holds up only its own rows."""
    failed, previews = set[TableKey](), dict[TableKey, Preview]()
    for key in keys:
        upstream = session.declaration.upstream(key)
        if upstream and failed.issuperset(upstream):
            session.log.warning("%s: not run, because %s failed", key, " and ".join(map(str, upstream)))
            continue
        try:
            result, preview = run_table(session, key, options, previews)
        except Exception as error:
            failed.add(key)
            yield key, error
            continue
        if preview:
            previews[key] = preview
        for warning in result.warnings:
            session.log.warning("%s: %s", key, warning)
        yield key, result
        if isinstance(result, BronzeResult) and result.refused_files:
            refused = "\n".join(result.refused_files)
            yield key, IncrementalError(f"Files were refused, and stay pending:\n{refused}")
