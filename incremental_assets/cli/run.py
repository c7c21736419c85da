"""The commands `run`, `reconcile` and `purge`: each runs tables without Dagster, and prints what became of them."""

import argparse
import json
import math
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any, get_args

from incremental_assets.cli.remedies import as_flags
from incremental_assets.cli.status import find_pipeline
from incremental_assets.core.errors import DeclarationError, lines_by_table
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Mode, Options
from incremental_assets.core.redaction import message_of
from incremental_assets.core.results import Result, SilverResult
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.pipeline import Pipeline, health, summary
from incremental_assets.pipeline.privacy import publishable
from incremental_assets.pipeline.retention import with_purge
from incremental_assets.pipeline.selection import run_tables
from incremental_assets.state.session import Session

_CONFIRM = "go ahead with a stop that an earlier run has reported"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `run`, which are those of `Pipeline.run`."""
    _add_common_arguments(parser, example="silver/orders")
    parser.add_argument("--mode", choices=get_args(Mode), default="incremental", help="default: incremental")
    parser.add_argument("--since", metavar="TIME", help="the start of a backfill's range, in UTC unless it has a zone")
    parser.add_argument("--until", metavar="TIME", help="its end, which is not included")
    parser.add_argument("--confirm", action="store_true", help=_CONFIRM)
    parser.add_argument("--follow", action="store_true", help="go on running whatever is due, until stopped")


def add_reconcile_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `reconcile`."""
    _add_common_arguments(parser, example="bronze/orders")
    parser.add_argument("--confirm", action="store_true", help=_CONFIRM)


def add_purge_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `purge`."""
    _add_common_arguments(parser, example="bronze/orders")


def _add_common_arguments(parser: argparse.ArgumentParser, *, example: str) -> None:
    parser.add_argument("--select", action="append", metavar="KEY", help=f"such as {example}; default: every table")
    parser.add_argument("--dry-run", action="store_true", help="say what would happen, and change nothing")
    parser.add_argument("--json", action="store_true", dest="as_json", help="print the results and errors as JSON")


def run(
    *,
    path: Path | None,
    environment: str | None,
    select: list[str] | None,
    as_json: bool,
    follow: bool,
    **run_options: Any,
) -> int:
    """Run the selected tables and print their results. Return the exit code that the job `incremental_load` would."""
    pipeline = find_pipeline(path, environment)
    options = Options.parse(**run_options)
    keys = _chosen(pipeline, select, among=pipeline.tables)
    if follow:
        if as_json or options != Options():
            raise DeclarationError("--follow makes ordinary runs, and takes only --select. Make this one on its own.")
        from incremental_assets.cli import follow as following  # so that a single run does not pay for the sensor

        return following.follow(pipeline, keys)
    results, errors = _run_tables(pipeline, keys, options)
    return _report(pipeline, results, errors, as_json=as_json)


def reconcile(
    *, path: Path | None, environment: str | None, select: list[str] | None, as_json: bool, dry_run: bool, confirm: bool
) -> int:
    """Compare the selected tables with their sources, repair them, and merge their Silvers. Return an exit code."""
    pipeline = find_pipeline(path, environment)
    keys = _chosen(pipeline, select, among=pipeline.compared)
    if not keys:
        raise DeclarationError("No table is read from a database or has `late_within`, so there is nothing to compare.")
    results, errors = _run_tables(pipeline, keys, Options("reconcile", confirm=confirm, repair=not dry_run))
    silvers = [key for key in pipeline.tables if not results.keys().isdisjoint(pipeline.upstream(key))]
    if silvers and not dry_run and INTERRUPTED not in errors.values():
        merged, merge_errors = _run_tables(pipeline, silvers, Options(confirm=confirm))
        results |= merged
        errors |= merge_errors
    return _report(pipeline, results, errors, as_json=as_json)


def purge(*, path: Path | None, environment: str | None, select: list[str] | None, as_json: bool, dry_run: bool) -> int:
    """Purge the selected tables of the rows that are past their `retention`. Return an exit code."""
    pipeline = find_pipeline(path, environment)
    keys = _chosen(pipeline, select, among=pipeline.retained)
    if not keys:
        raise DeclarationError("No Bronze table has a `retention`, so there is nothing to purge.")
    results, errors = _run_tables(pipeline, keys, Options("retention", dry_run=dry_run))
    return _report(pipeline, results, errors, as_json=as_json)


def _chosen(pipeline: Pipeline, select: list[str] | None, *, among: Iterable[TableKey]) -> list[TableKey]:
    if select:
        select = [key for text in select for key in text.split(",")]
    return pipeline.choose(select, among)


def _report(
    pipeline: Pipeline, results: Mapping[TableKey, Result], errors: dict[TableKey, str], *, as_json: bool
) -> int:
    """Print the results and the errors, which a failed check joins. Return the exit code."""
    for key, result in results.items():
        failed_checks = health.errors(result)
        if failed_checks and not result.dry_run:
            errors[key] = " ".join(failed_checks.values())

    in_order = {key: results[key] for key in pipeline.tables if key in results}
    if as_json or not sys.stdout.isatty():  # it may be kept, as in cron's mail or a log of CI
        in_order = {key: publishable(pipeline, key, result) for key, result in in_order.items()}
    if as_json:
        _print_json(in_order, errors)
    else:
        _print_summary(in_order)
    for line in lines_by_table(errors):
        print(as_flags(line), file=sys.stderr)
    return 1 if errors else 0


def _run_tables(
    pipeline: Pipeline, keys: Sequence[TableKey], options: Options
) -> tuple[dict[TableKey, Result], dict[TableKey, str]]:
    """Run tables with a display of their progress. Return the results, and the errors of the other tables."""
    from incremental_assets.cli import progress  # so that the other commands do not pay for it

    results: dict[TableKey, Result] = {}
    errors: dict[TableKey, str] = {}
    try:
        with (
            _sigterm_as_interrupt(),
            redirect_stdout(sys.stderr),  # a Python source may print
            progress.shown(len(keys)) as display,
            Session(pipeline, "incremental-assets run", log=display.log) as session,
            closing(run_tables(session, keys, options)) as outcomes,
        ):
            for key, outcome in outcomes:
                display.finish(key)
                if isinstance(outcome, Result):
                    results[key] = with_purge(results.get(key), outcome)
                else:
                    errors[key] = message_of(outcome)
    except KeyboardInterrupt:
        unfinished = [key for key in keys if key not in results and key not in errors]
        for key in unfinished or pipeline.retained:  # once all have finished, only a purge can be under way
            errors.setdefault(key, INTERRUPTED)
    return results, errors


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise KeyboardInterrupt(INTERRUPTED)

    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _print_summary(results: Mapping[TableKey, Result]) -> None:
    longest_key = max((len(str(key)) for key in results), default=0)
    for key, result in results.items():
        print(as_flags(summary.text(key, result, width=longest_key + 1)))


def _print_json(results: Mapping[TableKey, Result], errors: Mapping[TableKey, str]) -> None:
    content = {
        "results": {str(key): _for_json(result) for key, result in results.items()},
        "errors": {str(key): as_flags(error) for key, error in errors.items()},
    }
    print(json.dumps(content, indent=2))


def _for_json(value: Any) -> Any:
    """Convert a value to one that JSON takes. Decimals become text, so that they keep every digit."""
    if isinstance(value, Result):
        entries = {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, SilverResult):
            entries["affected_rows"] = value.affected_rows
        return _for_json(entries)
    if hasattr(value, "_asdict"):  # a named tuple
        return _for_json(value._asdict())
    if isinstance(value, dict):
        return {name: _for_json(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [_for_json(item) for item in value]
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    return str(value)
