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
    command = parser.parse_args().command
    try:
        if command == "next":
            _deliver()
        else:
            _run()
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
    """Return a table of the versions of the first few keys that have several."""
    silver = pipeline.silver[key.removeprefix("silver/")]
    history = pipeline.read(f"{key}__history")
    versions = history[history.duplicated(list(silver.key), keep=False)].head(10)
    changing = []  # the columns in which every version of a key differs
    for name in silver.columns:
        if name not in silver.order_by and not versions.duplicated([*silver.key, name]).any():
            changing.append(name)
    shown = versions[[*silver.key, *changing, VALID_FROM, VALID_TO]]
    return shown.astype(object).where(shown.notna(), "").to_string(index=False)


if __name__ == "__main__":
    main()
