import xml.etree.ElementTree as ET

import mujoco
import numpy as np
import pytest

from hazardctl.errors import InputError
from hazardctl.sim.referee import Referee
from hazardctl.sim.robot import Scenario, SimulatedRobot
from hazardctl.sim.robot_model import JOINT_NAMES, robot_spec, sole_position_m

SCENERY = """
<mujoco>
  <option timestep="0.01" gravity="0 0 -1"/>
  <asset><mesh name="cover" builtin="sphere" params="4" scale="0.07 0.07 0.07"/></asset>
  <worldbody>
    <light/><geom name="floor" type="plane" size="1 1 1"/>
    <body name="ball" pos="1 0 1"><freejoint/><geom size="0.1"/></body>
  </worldbody>
  <actuator><position joint="left_knee_joint" kp="500"/></actuator>
  <keyframe><key name="home"/></keyframe>
</mujoco>"""


def find(root, tag, name):
    return root.find(f".//{tag}[@name='{name}']")


@pytest.fixture
def g1():
    """Our robot as a stranger might write it: in another order, with other names, a finger, meshes and scenery."""
    root = ET.fromstring(robot_spec().to_xml())
    for index, section in enumerate(ET.fromstring(SCENERY)):
        root.insert(index, section)
    root.remove(root.find("contact"))
    pelvis = find(root, "body", "pelvis")
    pelvis[:] = pelvis[::-1]
    pelvis.set("name", "base")
    for geom in pelvis.iter("geom"):
        geom.attrib.update(contype="0", conaffinity="4", condim="1", priority="2", friction="2")
    knee = find(root, "body", "left_knee_link")
    ET.SubElement(knee, "geom", type="mesh", mesh="cover", contype="0", conaffinity="0")
    ET.SubElement(knee, "geom", type="mesh", mesh="cover")
    finger = ET.SubElement(find(root, "body", "left_wrist_yaw_link"), "body", name="finger", pos="0.2 0 0")
    ET.SubElement(finger, "joint", name="finger_joint")
    ET.SubElement(finger, "geom", size="0.01", mass="0.05")
    find(root, "joint", "left_knee_joint").attrib.update(damping="0.3", armature="0")
    return root


def written(root, folder):
    ET.ElementTree(root).write(folder / "g1.xml")
    return folder / "g1.xml"


def test_only_the_robot_is_taken_with_its_joints_in_unitrees_order(g1, tmp_path):
    path = written(g1, tmp_path)
    assert mujoco.MjModel.from_xml_path(str(path)).joint(2).name != JOINT_NAMES[0]
    model, ours = robot_spec(path).compile(), robot_spec().compile()
    assert tuple(model.joint(joint).name for joint in range(1, model.njnt)) == JOINT_NAMES
    assert (model.nu, model.nkey, model.nlight, model.body(0).geomnum, model.opt.gravity[2]) == (0, 0, 0, 0, -9.81)
    assert model.body_mass.sum() == pytest.approx(ours.body_mass.sum() + 0.05, abs=0.001)
    assert model.joint("left_knee_joint").damping == 0.3
    assert model.joint("left_knee_joint").armature == ours.joint("left_knee_joint").armature


def test_it_stands_like_ours_with_the_benchmarks_friction(g1, tmp_path):
    theirs, ours = (SimulatedRobot(Scenario("empty", robot_file=path)) for path in (written(g1, tmp_path), None))
    for robot in (theirs, ours):
        targets = np.vstack([robot.data.qpos[7:] + 0.01 * np.arange(29) % 0.05, *np.outer([0, 0, 100, 2], np.ones(29))])
        for _ in range(150):
            robot.step(targets)
    assert sole_position_m(theirs.data, 1) == pytest.approx(sole_position_m(ours.data, 1), abs=0.002)
    assert theirs.sense().q_rad == pytest.approx(ours.sense().q_rad, abs=0.01)
    assert set(theirs.data.contact.friction[:, 0]) == {0.7}
    assert set(theirs.data.contact.dim) == {3}
    theirs.released_s = 0.0
    assert Referee(theirs, theirs.scenario.course()).check() is None


def test_meshes_keep_their_place_and_size_with_far_fewer_faces(g1, tmp_path):
    path = written(g1, tmp_path)
    assert mujoco.MjModel.from_xml_path(str(path)).nmeshface > 5000
    model = robot_spec(path).compile()
    assert model.nmeshface < 800
    for geom in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH):
        mesh = model.mesh(model.geom_dataid[geom])
        radii_m = np.linalg.norm(model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]], axis=1)
        assert radii_m == pytest.approx(0.07, abs=0.004)
        assert model.geom_pos[geom] == pytest.approx(0, abs=0.004)


def test_it_collides_with_itself_except_where_it_overlaps_at_rest(g1, tmp_path):
    ET.SubElement(find(g1, "body", "left_hip_roll_link"), "geom", size="0.1")
    robot = SimulatedRobot(Scenario("empty", robot_file=written(g1, tmp_path)))

    def self_contacts():
        mujoco.mj_forward(robot.model, robot.data)
        return robot.model.geom_bodyid[robot.data.contact.geom].all(axis=1).sum()

    assert self_contacts() == 0
    robot.data.joint("left_hip_roll_joint").qpos = -0.4
    assert self_contacts() > 0


@pytest.mark.parametrize(
    ("tag", "name", "change", "message"),
    [
        ("joint", "waist_roll_joint", {"name": "other"}, r"lacks 1 of the 29 joints \(waist_roll_joint\)"),
        ("joint", "right_knee_joint", {"axis": "0 -1 0"}, r"right_knee_joint along .* not as a hinge about \+y"),
        ("body", "left_ankle_pitch_link", {"pos": "0 0 -0.4"}, "left_ankle_pitch_joint 0.100 m .* limit is 0.03 m"),
        ("body", "torso_link", {"quat": "1 0 0 1"}, "torso_link turned 1.57 rad"),
        ("mesh", "cover", {"builtin": "none", "file": "absent.stl"}, "cannot load .* with its meshes"),
    ],
)
def test_a_robot_that_does_not_fit_is_refused_in_one_line(g1, tmp_path, tag, name, change, message):
    find(g1, tag, name).attrib.update(change)
    with pytest.raises(InputError, match=message) as caught:
        robot_spec(written(g1, tmp_path))
    assert "\n" not in str(caught.value)
    assert "give an MJCF file of the 29-joint G1" in str(caught.value)


def test_joints_in_the_wrong_chain_and_soles_that_do_not_collide_are_refused(g1, tmp_path):
    for geom in find(g1, "body", "right_ankle_roll_link").iter("geom"):
        geom.set("conaffinity", "0")
    with pytest.raises(InputError, match="no shape on right_ankle_roll_link that collides"):
        robot_spec(written(g1, tmp_path))
    left, right = (find(g1, "joint", f"{side}_knee_joint") for side in ("left", "right"))
    left.attrib, right.attrib = right.attrib, left.attrib
    with pytest.raises(InputError, match="left_knee_joint on a body of its own below left_hip_yaw_link"):
        robot_spec(written(g1, tmp_path))


@pytest.mark.parametrize(("name", "message"), [("no.xml", "cannot read"), ("a.xml", "cannot load"), ("a.stl", ".xml")])
def test_other_files_are_refused(tmp_path, capfd, name, message):
    for junk in ("a.xml", "a.stl"):
        (tmp_path / junk).write_text("not a robot")
    with pytest.raises(InputError, match=message):
        robot_spec(tmp_path / name)
    assert capfd.readouterr() == ("", "")
