import json
import shutil

import pytest

from hazardctl.benchmark.cells import Trial, make_cells, parse_conditions
from hazardctl.benchmark.episode import Episode
from hazardctl.benchmark.ray_workers import walk_on_node
from hazardctl.benchmark.run import Run
from hazardctl.benchmark.setup import Parcel, Setup, installation
from hazardctl.errors import HazardctlError, InputError
from hazardctl.model_files import shipped_model
from hazardctl.perception import dinov2
from hazardctl.sim.referee import Verdict

SEED = 1_000_000
SETUP = Setup(shipped_model("footstep.onnx"))
CELLS = make_cells(["blind"], parse_conditions(["suite,uneven"], ["1"], ["0"]), SEED, 4)


@pytest.fixture
def walked(monkeypatch, tmp_path):
    """The seeds that were run, by a quick stand-in for the simulator."""
    seeds = []

    def run_episode(method, scenario, policy):
        seeds.append(scenario.seed)
        return Episode(scenario.seed, Verdict("fall", None, 1.0, scenario.seed % 7 / 3, 0.1), [1 / 3], 0.1, "no_plan")

    monkeypatch.setattr("hazardctl.benchmark.setup.run_episode", run_episode)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return seeds


def complete(folder, setup=SETUP):
    run = Run(CELLS, setup, folder)
    run.walk(1, False, lambda count: None)
    return run.finish("")


def test_a_shared_episode_runs_once_and_a_torn_one_again(walked, tmp_path):
    whole = complete(tmp_path)
    assert len(walked) == 7
    assert json.loads((tmp_path / "results.json").read_text())["format_version"] == 1
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")
    journal = tmp_path / "episodes.jsonl"
    journal.write_bytes(journal.read_bytes()[:-30])
    assert complete(tmp_path) == whole
    assert len(walked) == 8
    assert not Run(CELLS, SETUP, tmp_path).pending


@pytest.mark.parametrize("kept", [False, True])
def test_episodes_of_other_code_or_settings_are_never_reused(walked, tmp_path, monkeypatch, kept):
    folder = tmp_path if kept else None
    first = Run(CELLS, SETUP, folder)
    first.walk(1, False, lambda count: None)
    stored = first.journal.path.read_bytes()
    assert not Run(CELLS, Setup(shutil.copy(SETUP.policy, tmp_path / "renamed.onnx")), folder).pending

    def expect_no_reuse(setup, difference):
        if kept:
            with pytest.raises(InputError, match=f"differs in {difference};"):
                Run(CELLS, setup, folder)
        else:
            assert len(Run(CELLS, setup, folder).pending) == 7
        assert first.journal.path.read_bytes() == stored

    expect_no_reuse(Setup(SETUP.policy, physical_hazards=True), "physical_hazards")
    monkeypatch.setitem(installation(), "core", "another")
    expect_no_reuse(SETUP, "core")


@pytest.mark.parametrize(
    ("name", "content"),
    [("episodes.jsonl", "my notes"), ("episodes.jsonl", '{"format_version": 2}\n{}\n'), ("results.md", "my notes")],
)
def test_files_that_it_cannot_take_up_are_left_alone(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=name):
        Run(CELLS, SETUP, tmp_path)
    assert (tmp_path / name).read_text() == content


def test_a_parcel_carries_and_fingerprints_every_file(tmp_path):
    contents = {
        "policy.onnx": "weights",
        "floor.png": "pixels",
        "g1/xml/g1.xml": '<mujoco><compiler meshdir="../meshes"/><include file="foot.xml"/></mujoco>',
        "g1/xml/foot.xml": '<mujoco><asset><mesh file="foot.stl"/></asset></mujoco>',
        "g1/meshes/foot.stl": "triangles",
    }
    home = tmp_path / "home"
    for name, content in contents.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
    setup = Setup(home / "policy.onnx", home / "floor.png", home / "g1/xml/g1.xml")
    parcel = Parcel(setup)
    for name, content in contents.items():
        before = Parcel(setup).fingerprint()
        (home / name).write_text(content + "\n")
        assert Parcel(setup).fingerprint() != before, name
    shutil.rmtree(home)
    with parcel.unpacked() as copy:
        assert (copy.policy.read_text(), copy.floor_texture.read_text()) == ("weights", "pixels")
        assert (copy.robot_file.parent / "../meshes/foot.stl").read_text() == "triangles"


def test_a_ray_node_takes_the_backbone_and_refuses_work_for_other_code(walked):
    trial = Trial("default", "flat", 1, 0.0, SEED)
    assert walk_on_node(installation(), Parcel(SETUP), b"graph", trial).seed == SEED
    assert dinov2.cache_path().read_bytes() == b"graph"
    with pytest.raises(HazardctlError, match="in mujoco;"):
        walk_on_node({**installation(), "mujoco": "1.0"}, Parcel(SETUP), b"", trial)
