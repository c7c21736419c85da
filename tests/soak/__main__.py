"""The command line."""

import argparse
import logging
import os
import signal
import sys
import time

from tests import soak
from tests.soak.rounds import ROUNDS, ROWS, go_on
from tests.soak.verdict import Damage


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=soak.__doc__)
    parser.add_argument("--engine", action="append", choices=["duckdb", "postgres"], help="default: both")
    parser.add_argument("--round", action="append", choices=list(ROUNDS), help="default: all, in turn")
    parser.add_argument("--kills", type=int, default=500, help="on each engine; default: %(default)s")
    parser.add_argument("--rows", type=int, default=ROWS, help="orders in a delivery; default: %(default)s")
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)), help="default: a new one")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers and the mount go too
    logging.getLogger("incremental_assets").addHandler(logging.NullHandler())  # the bad rows are meant

    def progress(name, figures):
        print(f"  round {figures['rounds']}, {name}: intact after {figures['kills']} kills", flush=True)

    for engine in options.engine or ["duckdb", "postgres"]:
        print(f"{engine}, seed {options.seed}", flush=True)
        began = time.monotonic()
        try:
            figures = go_on(engine, options.kills, options.seed, options.round or ROUNDS, options.rows, True, progress)
        except Damage as damage:
            sys.exit(f"DAMAGED: {damage}")
        for name, count in [*sorted(figures.items()), ("seconds", round(time.monotonic() - began))]:
            print(f"{count:>10,}  {name}")


if __name__ == "__main__":
    main()
