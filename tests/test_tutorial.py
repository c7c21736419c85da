"""The tutorial, followed step by step, prints what it says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.test_docs import text

PROGRAMS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


def test_the_tutorial_prints_what_it_shows(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("INCREMENTAL_ASSETS_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    (_, install), *steps = re.findall(r"^```(\w+)\n(.*?)^```", text("tutorial.md"), flags=re.DOTALL | re.MULTILINE)
    assert install.startswith("make run")

    printed = None
    for language, block in steps:
        if language == "text":
            assert printed == block
        elif language == "yaml":
            assert yaml.safe_load((tmp_path / "pipeline.yaml").read_text()) == yaml.safe_load(block)
        else:
            done = subprocess.run(
                [*PROGRAMS[language], block], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            assert "warning" not in done.stderr
            printed = done.stdout
