"""Where a camera sits by design, before it is calibrated."""

import numpy as np

from hazardctl import _core
from hazardctl.perception import camera
from hazardctl.perception.source import Mount
from hazardctl.transforms import Floats, camera_pose

LINK_INDEX = {link.name: index for index, link in enumerate(_core.LINKS)}

NOMINAL_MOUNTS = {
    "waist": Mount("pelvis", camera.pelvis_from_camera()),
    # `d435_joint` in Unitree's g1_29dof_rev_1_0 description.
    "head": Mount("torso_link", camera_pose((0.0576235, 0.01753, 0.42987), (0, 0.8307767, 0))),
}


def mount_name(mount: Mount) -> str:
    """The nominal mount on the same link."""
    return next(name for name, nominal in NOMINAL_MOUNTS.items() if nominal.parent_link == mount.parent_link)


def pelvis_from_camera(mount: Mount, q_rad: Floats) -> Floats:
    """With the robot's joints at `q_rad`."""
    return np.asarray(_core.link_poses(q_rad)[LINK_INDEX[mount.parent_link]] @ mount.parent_from_camera)
