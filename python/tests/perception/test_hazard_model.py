import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest

from hazardctl.errors import InputError
from hazardctl.model_files import shipped_model
from hazardctl.perception.hazard_model import SHIPPED_NAME, HazardModel
from hazardctl.training.hazard_scores import score_model


@pytest.fixture(scope="module")
def model():
    return HazardModel()


@pytest.mark.parametrize(("terrain", "scale"), [("flat", 0.0), ("uneven", 1.0)])
def test_the_shipped_model_finds_held_out_hazards(model, terrain, scale):
    scores = score_model(model, terrain, scale, courses=3)
    assert sum(scores.found.values()) >= 0.88 * sum(scores.hazards.values()) > 35
    assert min(scores.pixel_recall.values()) > 0.7
    assert max(scores.false_area_m2) < 0.12


@pytest.mark.parametrize("terrain", ["stairs", "stakes", "stonebridge"])
def test_the_shipped_model_takes_no_terrain_for_a_hazard(model, terrain):
    assert score_model(model, terrain, 0.0, courses=1).false_area_m2[0] < 0.05


def test_a_stain_is_outlined_in_an_image_of_any_size(model):
    angles = np.linspace(0, 2 * np.pi, 60)
    radii = 1 + 0.2 * np.sin(3 * angles) + 0.1 * np.cos(5 * angles)
    outline = np.column_stack([250 + 45 * radii * np.cos(angles), 140 + 28 * radii * np.sin(angles)])
    stain = cv2.fillPoly(np.zeros((252, 448), np.uint8), [outline.astype(np.int32)], 1) > 0
    rgb = np.random.default_rng(0).normal((150, 140, 120), 4, (252, 448, 3)) * (1 - 0.2 * stain[..., None])
    probability = model(rgb.astype(np.uint8))
    assert probability.dtype == np.float32
    assert ((probability > 0.5) & stain).sum() / ((probability > 0.5) | stain).sum() > 0.85


def test_a_wrong_image_is_refused(model):
    with pytest.raises(InputError, match="give uint8 RGB"):
        model(np.zeros((126, 224, 3), np.float32))


@pytest.mark.parametrize(
    ("damage", "message"),
    [("missing", "cannot read"), ("cut", "damaged"), ("weights", "checksum"), ("version", "format_version '9'")],
)
def test_a_bad_model_gets_one_line_with_the_remedy(tmp_path, capfd, damage, message):
    content, path = bytearray(shipped_model(SHIPPED_NAME).read_bytes()), tmp_path / "model.onnx"
    graph = onnx.load_from_string(bytes(content))
    if damage == "cut":
        path.write_bytes(content[: len(content) // 2])
    elif damage == "weights":
        content[content.find(max((tensor.raw_data for tensor in graph.graph.initializer), key=len))] ^= 1
        path.write_bytes(content)
    elif damage == "version":
        next(entry for entry in graph.metadata_props if entry.key == "format_version").value = "9"
        onnx.save(graph, path)
    with pytest.raises(InputError, match=f"{message}.*hazardctl train hazards") as caught:
        HazardModel(path)
    assert "\n" not in str(caught.value)
    assert capfd.readouterr().err == ""


def test_the_robot_needs_neither_torch_nor_the_simulator():
    program = (
        "import sys; from hazardctl.perception.hazard_model import HazardModel; HazardModel();"
        "assert not {'torch', 'mujoco', 'hazardctl.sim', 'hazardctl.training'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
