import json
import re
import shlex
import signal
import subprocess
import sys
import time

import cv2
import pytest
from typer.testing import CliRunner

from hazardctl.calibration.file import Calibration, save_calibration
from hazardctl.cli.main import app
from hazardctl.model_files import shipped_model
from hazardctl.perception.mounts import NOMINAL_MOUNTS


def hazardctl(*arguments, cwd=None):
    command = [sys.executable, "-m", "hazardctl", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=300)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "command"),
        ("hil --sped 3", "--sped"),
        ("hil --level 4", "--level"),
        ("hil --terrain moon", "stonebridge"),
        ("hil --perturb nan", "0 to 2"),
        ("hil --policy missing.onnx", "missing.onnx"),
        ("hil --policy cut.onnx", "cut.onnx"),
        ("hil --policy hazards.onnx", "hazards.onnx"),
        ("hil --floor-texture cut.onnx", "cut.onnx"),
        ("hil --video nowhere/walk.mp4", "nowhere"),
        ("hil --model missing.xml", "missing.xml"),
        ("sim --domain 0", "--domain"),
        ("bench walk --method psychic", "true-map"),
        ("bench walk --episodes 0", "--episodes"),
        ("bench walk --episodes 2 --workers 2 --policy cut.onnx", "policy cut.onnx"),
        ("bench walk --model cut.onnx", "cut.onnx"),
        ("bench walk --paper --level 2", "--paper"),
        ("bench walk --video walk.mp4", "--episodes 1"),
        ("bench walk --method blind --out cut.onnx/run", "cut.onnx/run"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(tmp_path, arguments, cause):
    (tmp_path / "cut.onnx").write_bytes(shipped_model("footstep.onnx").read_bytes()[:5000])
    (tmp_path / "hazards.onnx").write_bytes(shipped_model("hazards.onnx").read_bytes())
    result = hazardctl(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) == 1
    assert cause in result.stderr


def test_bench_prints_the_same_json_with_any_number_of_workers():
    command = ["bench", "walk", "--method", "geometry-only", "--perturb", 0.5, "--episodes", 2, "--seed", 1_000_000]
    alone, shared = (json.loads(hazardctl(*command, "--json", "--workers", count).stdout) for count in (1, 2))
    assert alone == shared
    assert (alone[0]["method"], alone[0]["episodes"]) == ("geometry-only", 2)


def test_a_failure_is_filmed_by_the_command_that_the_report_names(tmp_path):
    options = "--method blind --terrain stonebridge,stakes --level 3 --perturb 0.5 --episodes 1 --seed 1000003"
    assert hazardctl("bench", "walk", *options.split(), "--out", "run", cwd=tmp_path).returncode == 0
    cell = json.loads((tmp_path / "run/results.json").read_text())["cells"][1]
    command = shlex.split(cell["failures"][0]["watch"])
    assert json.loads(hazardctl(*command[1:], "--json", cwd=tmp_path).stdout) == [cell]
    video = cv2.VideoCapture(str(tmp_path / command[-1]))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) > 40
    assert video.read()[1][60:400, 40:680].std() > 10


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_bench_goes_on_and_then_leaves_nothing(tmp_path, monkeypatch, stop):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    options = shlex.split("bench walk --method blind --terrain stakes --episodes 8 --seed 1000000 --workers 2 --json")
    process = subprocess.Popen([sys.executable, "-m", "hazardctl", *options], stderr=subprocess.PIPE, text=True)
    while not any(path.read_text().count("\n") > 1 for path in tmp_path.glob("hazardctl/*")):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(stop)
    # The workers hold the pipe too, so this returns only once they have gone.
    assert "Traceback" not in process.communicate(timeout=30)[1]
    result = hazardctl(*options)
    assert "Resuming" in result.stderr
    assert json.loads(result.stdout)[0]["episodes"] == 8
    assert not list(tmp_path.glob("hazardctl/*"))


def test_the_overview_says_what_the_parser_would():
    parsers = CliRunner().invoke(app, ["--help"], prog_name="hazardctl", terminal_width=100).stdout
    assert sorted(hazardctl("--help").stdout.splitlines()) == sorted(parsers.splitlines())


@pytest.mark.parametrize("arguments", ["--help", "status", "status --json", "status --domain 7 --json"])
def test_what_must_answer_at_once_loads_no_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hazardctl", *arguments.split()]
    loaded = set(re.findall(r"\| +([\w.]+)$", subprocess.run(command, capture_output=True, text=True).stderr, re.M))
    assert "hazardctl.cli.entry" in loaded
    assert not loaded & {"typer", "pydantic", "rich", "numpy", "hazardctl._core"}


def test_a_name_that_the_locale_lacks_is_escaped(tmp_path, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    save_calibration(Calibration("Caméra", "", NOMINAL_MOUNTS["waist"]), tmp_path / "own.yaml")
    shown = hazardctl("calibrate", "show", tmp_path / "own.yaml")
    assert (shown.returncode, r"Cam\xe9ra" in shown.stdout) == (0, True)
