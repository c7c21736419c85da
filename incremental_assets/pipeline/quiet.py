"""Finishing the tables that have nothing to do in a few statements for all, so that many tables cost little."""

from collections.abc import Iterator, Sequence

from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.state.session import Session


def finish(session: Session, keys: Sequence[TableKey], options: Options) -> Iterator[tuple[TableKey, Result]]:
    """Leave every table to an ordinary run."""
    return iter(())
