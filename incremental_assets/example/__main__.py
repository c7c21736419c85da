"""`python -m incremental_assets.example` runs the shop, and `... next` delivers its next batch."""

import argparse
import sys

from incremental_assets import IncrementalError, Pipeline, SilverResult, example
from incremental_assets.core.names import VALID_FROM, VALID_TO
from incremental_assets.pipeline import summary


def main() -> None:
    """Run a command."""
    parser = argparse.ArgumentParser(prog="python -m incremental_assets.example", description=example.__doc__)
    parser.add_argument("command", nargs="?", default="run", choices=["run", "next"], help="load, or deliver a batch")
    command = _deliver if parser.parse_args().command == "next" else _run
    try:
        command()
    except IncrementalError as error:
        sys.exit(str(error))


def _deliver() -> None:
    if day := example.deliver_next():
        print(f"Delivered the files of {day} to {example.FOLDER / 'landing'}.\n{example.STORIES[day]}")
    else:
        print(f"That was the last batch. Add a file of your own, or remove ./{example.FOLDER} to start again.")


def _run() -> None:
    pipeline = Pipeline.from_yaml(example.install())
    for key, result in pipeline.run().items():
        print(summary.text(key, result, width=14))
        if isinstance(result, SilverResult) and result.late_versions:
            print("\nA late row has taken its place in the history:")
            print(_histories(pipeline, key), end="\n\n")


def _histories(pipeline: Pipeline, key: str) -> str:
    """The versions of the first few keys that have several."""
    history, silver = pipeline.read(f"{key}__history"), pipeline.silver[key.partition("/")[2]]
    several = history[history.duplicated(list(silver.key), keep=False)].head(10)
    changing = [name for name in silver.columns if several.duplicated([*silver.key, name]).sum() == 0]
    shown = several[[*silver.key, *(name for name in changing if name not in silver.order_by), VALID_FROM, VALID_TO]]
    return shown.astype(object).where(shown.notna(), "").to_string(index=False)


if __name__ == "__main__":
    main()
