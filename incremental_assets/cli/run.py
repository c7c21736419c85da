"""`incremental-assets run`: load and merge without Dagster."""

import argparse
import json
import math
import signal
import sys
from contextlib import closing, redirect_stdout
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any, get_args

from incremental_assets.cli.status import find_pipeline
from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Mode, Options
from incremental_assets.core.results import Result, SilverResult
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.pipeline import health, summary
from incremental_assets.pipeline.selection import run_tables
from incremental_assets.state.session import Session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments of `run`, which are those of `Pipeline.run`."""
    parser.add_argument("--select", action="append", metavar="KEY", help="such as silver/orders; default: every table")
    parser.add_argument("--mode", choices=get_args(Mode), default="incremental", help="default: incremental")
    parser.add_argument("--since", metavar="TIME", help="the start of a backfill's range, in UTC unless it has a zone")
    parser.add_argument("--until", metavar="TIME", help="its end, which is not included")
    parser.add_argument("--dry-run", action="store_true", help="say what would happen, and change nothing")
    parser.add_argument(
        "--confirm", action="store_true", help="go ahead where a run would stop rather than remove rows"
    )
    parser.add_argument("--json", action="store_true", dest="as_json", help="print the results and errors as JSON")


def run(path: Path | None, environment: str | None, select: list[str] | None, as_json: bool, **given: Any) -> int:
    """Print what became of each table. Returns the exit code, which is that of the job `incremental_load`."""
    from incremental_assets.cli import progress  # so that the other commands do not pay for it

    pipeline, options = find_pipeline(path, environment), Options.parse(**given)
    keys = pipeline.choose(select and [key for text in select for key in text.split(",")], pipeline.tables)
    results, errors = dict[TableKey, Result](), dict[TableKey, str]()
    previous = signal.signal(signal.SIGTERM, _interrupt)
    try:
        with (
            redirect_stdout(sys.stderr),  # a Python source may print
            progress.shown(len(keys)) as display,
            Session(pipeline, "incremental-assets run", log=display.log) as session,
            closing(run_tables(session, keys, options)) as outcomes,
        ):
            for key, outcome in outcomes:
                display.finish(key)
                if isinstance(outcome, Result):
                    results[key] = outcome
                else:
                    errors[key] = str(outcome) if isinstance(outcome, IncrementalError) else repr(outcome)
    except KeyboardInterrupt:
        errors |= {key: INTERRUPTED for key in keys if key not in (*results, *errors)}
    finally:
        signal.signal(signal.SIGTERM, previous)

    errors |= {
        key: " ".join(found.values()) for key, r in results.items() if not r.dry_run and (found := health.errors(r))
    }
    ordered = {str(key): results[key] for key in keys if key in results}
    if as_json:
        content = {"results": {key: _plain(result) for key, result in ordered.items()}}
        print(json.dumps(content | {"errors": {str(key): error for key, error in errors.items()}}, indent=2))
    else:
        for name, result in ordered.items():
            print(summary.text(name, result, width=max(map(len, ordered)) + 1))
    for key, error in errors.items():
        print(f"{key}: {error}", file=sys.stderr)
    return int(bool(errors))


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt(INTERRUPTED)


def _plain(value: Any) -> Any:
    """A value as JSON takes it. Decimals become text, so that they keep every digit."""
    if isinstance(value, Result):
        extra = {"affected_rows": value.affected_rows} if isinstance(value, SilverResult) else {}
        return _plain({field.name: getattr(value, field.name) for field in fields(value)} | extra)
    if hasattr(value, "_asdict") or isinstance(value, dict):
        return {name: _plain(item) for name, item in (value if isinstance(value, dict) else value._asdict()).items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    if value is None or isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return value.isoformat() if isinstance(value, date) else value.hex() if isinstance(value, bytes) else str(value)
