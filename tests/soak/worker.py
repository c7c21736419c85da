"""What a run's process does. It is forked from one that has imported this module, so no kill waits for an import."""

import gc
import logging
import os
import resource
import tempfile
import threading
from importlib import import_module

from incremental_assets import IncrementalError
from incremental_assets.state import upgrade

# What a run imports only once it needs it.
for _name in (
    "incremental_assets.declaration.queries",
    "incremental_assets.engines.duckdb.warehouse",
    "incremental_assets.engines.postgres.warehouse",
    "incremental_assets.sources.files.batching",
    "pandas",
    "pyarrow.compute",
    "pyarrow.csv",
    "pyarrow.dataset",
    "sqlglot.dialects.duckdb",
    "sqlglot.dialects.postgres",
):
    import_module(_name)


def work(job, environment, scratch, file_limit, pipe):
    """Call a method of a pipeline, and tell of each step: a statement's first word, or a state like WAITING."""

    def tell(word):
        pipe.send((word, threading.get_ident()))

    class Telling(logging.Handler):
        def emit(self, record):
            message = record.getMessage()
            if record.levelno == logging.DEBUG:
                tell(message.split(maxsplit=1)[0])
            elif "trying again" in message:
                tell("RETRYING")
            elif "waiting for" in message:
                tell("WAITING")

    def migrate(session, original=upgrade.migrate):
        tell("MIGRATING")
        original(session)
        tell("MIGRATED")

    gc.freeze()  # or a collection would copy every page that is shared with the parent
    log = logging.getLogger("incremental_assets")
    log.setLevel(logging.DEBUG)
    log.addHandler(Telling())
    upgrade.migrate = migrate
    tempfile.tempdir = scratch
    os.environ.update(environment)
    if file_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    try:
        tell("CONNECTING")
        job()
    except IncrementalError as error:
        tell(f"FAILED {error}")
    else:
        tell("DONE")
