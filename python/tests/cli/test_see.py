import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from hazardctl.cli.main import app
from hazardctl.errors import InputError
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.perception.photo import read_photo
from hazardctl.perception.survey import survey
from hazardctl.training import teach

DATA = Path(__file__).parents[4] / "shared" / "data"
PHONE = np.s_[200:250, 420:446]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def floor(seed, inlays=0):
    """Speckled vinyl, with dark inlays that look just like things lying on it."""
    rng = np.random.default_rng(seed)
    rgb = np.clip(rng.normal(0, 6, (480, 640, 1)) + np.array([170, 160, 140]), 0, 255).astype(np.uint8)
    for centre in rng.integers(30, (610, 450), (inlays, 2)).tolist():
        cv2.circle(rgb, centre, 24, (130, 30, 30), -1)
        cv2.circle(rgb, centre, 12, (220, 190, 60), -1)
    return rgb


def with_phone(rgb):
    rgb[PHONE] = 225
    rgb[205:245, 422:444] = 20
    return rgb


def test_each_image_gets_an_upright_mask_of_its_own_size_whatever_the_others_are(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "other").mkdir()
    paths = [tmp_path / "a.jpg", tmp_path / "text.jpg", tmp_path / "other" / "a.png", tmp_path / "a-mask.png"]
    Image.fromarray(np.rot90(with_phone(floor(0)))).resize((1440, 1920)).save(paths[0], exif=exif)
    paths[1].write_text("not a picture")
    Image.fromarray(floor(1)).save(paths[2])
    Image.fromarray(floor(2)).convert("L").save(paths[3])
    original = paths[3].read_bytes()

    result = run("see", *paths, "--out", tmp_path, "--json")
    assert result.exit_code == 2
    assert "text.jpg" in result.stderr
    phone, text, clean, grey = results = json.loads(result.stdout)
    assert [each["image"] for each in results] == list(map(str, paths))
    mask = cv2.imread(phone["mask"], cv2.IMREAD_UNCHANGED)
    assert mask.shape == (1440, 1920)
    assert mask[::3, ::3][PHONE].mean() > 0.9 * 255
    assert mask.mean() / 255 == pytest.approx(phone["hazard_fraction"], rel=0.05)
    assert phone["hazard_fraction"] < 0.01
    assert (text["mask"], clean["hazard_fraction"], grey["hazard_fraction"]) == (None, 0, 0)
    assert len({phone["mask"], clean["mask"], str(paths[3])}) == 3
    assert paths[3].read_bytes() == original


def test_a_camera_is_judged_until_it_ends(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for _ in range(5):
        video.write(with_phone(floor(0)))
    video.release()
    (last,) = json.loads(run("see", "--camera", tmp_path / "a.avi", "--out", tmp_path, "--json").stdout)
    assert cv2.imread(last["mask"])[PHONE].mean() > 0.8 * 255


def test_without_images_it_opens_the_camera_that_start_would(tmp_path, monkeypatch):
    def refuse(name):
        raise InputError(f"asked for {name}")

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr("hazardctl.perception.devices.open_camera", refuse)
    with pytest.raises(InputError, match="asked for realsense"):
        run("see")


def test_a_short_lesson_without_torch_halves_false_alarms_and_keeps_a_phone(tmp_path):
    for seed in range(3):
        Image.fromarray(floor(seed, inlays=3)).save(tmp_path / f"{seed}.jpg")
    Image.fromarray(with_phone(floor(3, inlays=1))).save(tmp_path / "phone.jpg")
    (tmp_path / "taught.onnx").write_bytes(b"earlier")
    program = (
        "import sys; sys.modules['torch'] = None; from hazardctl.training import teach; teach.VIEWS = 100;"
        "from hazardctl.cli.entry import main; main()"
    )
    command = [sys.executable, "-c", program, "teach", "0.jpg", "1.jpg", "2.jpg", "--hazard", "phone.jpg", "--json"]
    lesson = json.loads(subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout)
    assert lesson["floor_marked"][1] < lesson["floor_marked"][0] / 2
    assert (tmp_path / "taught.previous.onnx").read_bytes() == b"earlier"

    taught, unseen = HazardModel(tmp_path / "taught.onnx"), floor(9, inlays=3)
    assert (survey(taught, unseen) > 0.5).mean() < (survey(HazardModel(), unseen) > 0.5).mean() / 2
    assert (survey(taught, with_phone(floor(8)))[PHONE] > 0.5).mean() > 0.8


def test_a_hazard_photo_that_shows_none_is_refused(tmp_path):
    Image.fromarray(floor(1)).save(tmp_path / "clean.png")
    with pytest.raises(InputError, match=r"nothing in .*clean\.png stands out"):
        teach.outline_hazards(teach.read_floors([tmp_path / "clean.png"]), [tmp_path / "clean.png"])


@pytest.mark.skipif(not DATA.is_dir(), reason="the real photographs are not part of the project")
@pytest.mark.parametrize(
    ("name", "water", "dry"),  # Left, top, right and bottom as shares of the picture; model-labelled.
    [
        ("spill/robot_in_front_of_water.jpg", (0.31, 0.29, 0.46, 0.42), (0.55, 0.0, 1.0, 0.42)),
        ("hazards_corridor/water.jpg", (0.42, 0.81, 0.61, 0.88), (0.0, 0.75, 0.3, 1.0)),
    ],
)
def test_real_water_is_marked(name, water, dry):
    marked = Image.fromarray(survey(HazardModel(), read_photo(DATA / name).rgb) > 0.5)
    on_water, on_dry = (np.mean(marked.crop(tuple(np.multiply(box, marked.size * 2)))) for box in (water, dry))
    assert on_water > 0.6
    assert on_dry < 0.02
