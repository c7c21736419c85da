"""The tutorial and the page on personal data, followed step by step, print what they say."""

import os
import re
import subprocess
import sys
import tty
from contextlib import suppress
from pathlib import Path

import yaml

from tests.test_docs import text

PROGRAMS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


def on_a_terminal(command, **options):
    """Run a command whose output is a terminal, as the reader's is, and return what it has printed there."""
    screen, device = os.openpty()
    tty.setraw(device)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=device, stderr=subprocess.PIPE, **options) as done:
        os.close(device)
        printed = b""
        with suppress(OSError):  # which is how Linux ends a terminal's output
            while chunk := os.read(screen, 4096):
                printed += chunk
        errors = done.stderr.read().decode()
    os.close(screen)
    assert done.returncode == 0, errors
    assert "warning" not in errors
    return printed.decode()


def user_environment():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("INCREMENTAL_ASSETS_")}
    return environment | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def steps_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", text(page), flags=re.DOTALL | re.MULTILINE)


def test_the_tutorial_prints_what_it_shows(tmp_path):
    environment = user_environment()
    (_, install), *steps = steps_of("tutorial.md")
    assert install.startswith("make run")

    printed = None
    for language, block in steps:
        if language == "text":
            assert printed == block
        elif language == "yaml":
            assert yaml.safe_load((tmp_path / "pipeline.yaml").read_text()) == yaml.safe_load(block)
        else:
            printed = on_a_terminal([*PROGRAMS[language], block], cwd=tmp_path, env=environment)


def test_the_page_on_personal_data_prints_what_it_shows(tmp_path):
    environment = user_environment() | {"HASH_KEY": "of the test"}
    printed = None
    for language, block in steps_of("personal-data.md"):
        if language == "text":
            assert printed == block
        elif language == "yaml":
            (tmp_path / "pipeline.yaml").write_text(block)
        else:
            printed = on_a_terminal([*PROGRAMS[language], block], cwd=tmp_path, env=environment)
    stored = (tmp_path / "warehouse.duckdb").read_bytes()
    assert b"Oslo" in stored and b"example.com" not in stored and b"078-05" not in stored
