"""The engines that the tests run on.

Each module has `start()`, a context manager that yields a server. A server's `database()` is a context
manager that yields the `warehouse:` block of a new, empty warehouse.
"""

import os

import pytest


def settings_from_environment(prefix, names):
    """Return the settings for which a variable such as TEST_ORACLE_DSN has a value."""
    found = {name: os.environ.get(f"{prefix}_{name.upper()}") for name in names}
    return {name: value for name, value in found.items() if value}


def missing(what):
    """Skip for want of a program. In CI, where everything is installed, that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")
