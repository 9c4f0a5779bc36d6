import json
import subprocess
import sys

import pytest

from hazardctl.model_files import shipped_model


def hazardctl(*arguments, cwd=None):
    command = [sys.executable, "-m", "hazardctl", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=300)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "command"),
        ("hil --sped 3", "--sped"),
        ("hil --level 4", "--level"),
        ("hil --terrain moon", "flat, empty"),
        ("hil --perturb nan", "0 to 2"),
        ("hil --policy missing.onnx", "missing.onnx"),
        ("hil --policy cut.onnx", "cut.onnx"),
        ("hil --policy hazards.onnx", "hazards.onnx"),
        ("hil --floor-texture cut.onnx", "cut.onnx"),
        ("hil --video nowhere/walk.mp4", "nowhere"),
        ("sim --domain 0", "--domain"),
        ("bench walk --method psychic", "true-map"),
        ("bench walk --episodes 0", "--episodes"),
        ("bench walk --episodes 2 --workers 2 --policy cut.onnx", "cut.onnx"),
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


def test_what_runs_on_the_robot_imports_no_simulator_and_no_torch():
    modules = "hazardctl.runtime.pilot, hazardctl.runtime.perception_process, hazardctl.runtime.policy_file"
    listing = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    banned = {"torch", "mujoco", "hazardctl.sim", "hazardctl.benchmark", "hazardctl.training"}
    assert not banned & set(listing.split())
