"""What `make lab` hands to `course-lib start`. A script stands in for Python."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

MAKEFILE = Path(__file__).parents[2] / "Makefile"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("inherited", "settings", "options", "left"),
    [
        ("en_US:en", [], "", "en_US:en"),
        ("ja", [], "", "ja"),
        ("ja", ["LANGUAGE="], "", "unset"),
        ("en_US:en", ["LANGUAGE=ja", "ARGS=--port 9000"], " --language ja --port 9000", "unset"),
    ],
)
def test_only_the_command_line_chooses_the_language(inherited, settings, options, left, tmp_path):
    (tmp_path / "python.sh").write_text('echo "$*"; echo "${LANGUAGE-unset}"; echo "$MAKEFLAGS"')
    command = ["make", "-s", "-f", MAKEFILE, "-o", "learner-venv", "lab", "PY=sh python.sh"]
    environment = {"PATH": os.environ["PATH"], "LANGUAGE": inherited}
    output = subprocess.check_output([*command, *settings], cwd=tmp_path, env=environment)
    arguments, variable, flags = output.decode().splitlines()
    assert (arguments, variable) == (f"-m course_lib start my-lessons{options}", left)
    assert "LANGUAGE" not in flags
