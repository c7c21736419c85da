"""The package's logger."""

import logging

log = logging.getLogger("incremental_assets")
