"""Runs the README's commands as they are written there, and in its order."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from hazardctl.cli.main import app

ROOT = Path(__file__).resolve().parents[1]
BEFORE, ON_A_ROBOT, AFTER = re.split(
    r"^(## With a G1$.*?)(?=^## )", (ROOT / "README.md").read_text(encoding="utf-8"), flags=re.M | re.S
)


def commands(text):
    blocks = re.findall(r"^```[^\n]*\n(.*?)^```", text, re.M | re.S)
    return [line.split(" # ")[0].strip() for block in blocks for line in block.splitlines() if line.strip()]


def is_left_to_ci(command):
    """A test can neither run the tests nor install packages. `.ci/run` does both, with the README's packages."""
    return command == "make test" or command.startswith("sudo apt-get install ")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The Makefile in a folder of its own, in which this environment counts as installed."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("Makefile", "pyproject.toml", "CMakeLists.txt", "cpp"):
        (folder / name).symlink_to(ROOT / name)
    (folder / ".venv/bin").mkdir(parents=True)
    (folder / ".venv/bin/hazardctl").symlink_to(shutil.which("hazardctl", path=sysconfig.get_path("scripts")))
    for name in ("bin/pip", "installed"):
        (folder / ".venv" / name).touch()
    return folder


@pytest.fixture(scope="module")
def printed(checkout):
    """What each command that needs no hardware printed."""
    environment = os.environ | {"XDG_STATE_HOME": str(checkout / "state"), "PATH": os.defpath, "MAKEFLAGS": ""}
    exports, outputs = [], {}
    for command in commands(BEFORE + AFTER):
        if command.startswith("export "):
            exports.append(command)
        elif not is_left_to_ci(command):
            shell = ["bash", "-ec", "\n".join([*exports, command])]
            done = subprocess.run(shell, cwd=checkout, env=environment, capture_output=True, text=True, timeout=600)
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
            outputs[command] = done.stdout
    return outputs


def test_the_demo_crosses_the_corridor_and_leaves_a_video(checkout, printed):
    assert "Outcome: success" in printed["make demo"]
    video = cv2.VideoCapture(str(checkout / "demo.mp4"))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) > 50
    assert video.read()[1].std() > 20


def test_the_report_is_of_the_demo(checkout, printed):
    assert "-hil: success</title>" in (checkout / "demo.html").read_text(encoding="utf-8")


def test_the_animation_is_what_its_command_makes(checkout, printed):
    """To within what another processor's rounding does to a walk."""
    with Image.open(checkout / "walk.webp") as made, Image.open(ROOT / "docs/walk.webp") as shown:
        assert made.size == shown.size
        assert made.n_frames == pytest.approx(shown.n_frames, rel=0.2)
        assert np.abs(np.asarray(made.convert("RGB"), float) - shown.convert("RGB")).mean() < 5


@pytest.mark.parametrize("command", commands(ON_A_ROBOT))
def test_a_command_for_the_robot_has_the_options_shown(command):
    program, *words = shlex.split(command)
    assert program == "hazardctl"
    assert CliRunner().invoke(app, [*words, "--help"]).exit_code == 0
