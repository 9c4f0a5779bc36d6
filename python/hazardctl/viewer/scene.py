"""The robot, the floor map and the footholds, in three dimensions."""

from collections import defaultdict, deque
from typing import Any

import numpy as np
import trimesh
import viser
from numpy.typing import ArrayLike, NDArray
from viser.transforms import SO3

from hazardctl import _core
from hazardctl.recording.contents import Map
from hazardctl.recording.pictures import STEPS, TALL_M, colour_cells, sole_corners_m
from hazardctl.recording.steps import cell_at, landings, stance_soles

_BODY = (150, 164, 188)
_BONE_RADIUS_M = 0.03
_STEPS_SHOWN = 12
_RAISED_M = 0.04  # What stands higher than this above the feet is drawn at its height, and the rest as a picture.
_MAP_EVERY_S = 0.25
_FOLLOW_S = 0.6  # The view keeps up with the walk, and not with its sway.


class Scene:
    """The world slides under the robot, so that each browser keeps its own angle of view."""

    def __init__(self, server: viser.ViserServer) -> None:
        self._server, self._scene = server, server.scene
        server.initial_camera.position, server.initial_camera.look_at = (-0.9, -1.7, 1.6), (0.55, 0.0, 0.3)
        # Plain light keeps the legend's colours true, and costs little in a browser that has no GPU.
        self._scene.configure_environment_map(None)
        self._scene.configure_default_lights(enabled=False, cast_shadow=False)
        self._scene.add_light_ambient("/ambient", intensity=1.2)
        self._scene.add_light_directional("/sun", intensity=2.0, position=(-1, -2, 4))
        self._world = self._scene.add_frame("/world", show_axes=False)
        self._robot = self._scene.add_frame("/world/robot", show_axes=False, visible=False)
        self._links = {
            link: self._scene.add_mesh_simple(f"/world/robot/{link}", mesh.vertices, mesh.faces, color=_BODY)
            for link, mesh in _link_meshes().items()
        }
        self._floor = self._scene.add_frame("/world/floor", show_axes=False)
        self._soles = {
            name: self._scene.add_mesh_simple(f"/world/{name}", *_sole_mesh([np.zeros(4)]), color=rgb, visible=False)
            for name, rgb in STEPS.items()
        }
        self._taken: deque[NDArray[Any]] = deque(maxlen=_STEPS_SHOWN)
        self._steps, self._level_m, self._stance_m = 0, 0.0, np.zeros(3)
        self._shown_s = self._mapped_s = -np.inf
        self.forget()

    def forget(self) -> None:
        """The walk so far, since a new frame of odometry begins."""
        self._epoch, self._world.position, self._robot.wxyz = -1, (0, 0, 0), (1, 0, 0, 0)
        self._robot.position = (0, 0, _core.PELVIS_HEIGHT_M)
        self._floor.visible = self._soles["taken"].visible = False
        self._taken.clear()

    def show(self, tick: np.void, estimates: NDArray[Any], floor: Map | None) -> None:
        """The newest tick, and the estimates since the last call. There are none to go by unless it balances."""
        with self._server.atomic():
            for link, pose in enumerate(_core.link_poses(np.nan_to_num(tick["q_rad"]))):
                if link in self._links:
                    self._links[link].wxyz = SO3.from_matrix(pose[:3, :3]).wxyz
                    self._links[link].position = pose[:3, 3]
            self._robot.visible = True
            if len(estimates):
                self._show_walk(estimates)
            if tick["mode"] < int(_core.Mode.BALANCING):
                self._soles["this step"].visible = self._soles["next step"].visible = False
            if floor and floor.details["odometry_epoch"] == self._epoch:
                self._show_floor(floor)

    def _show_walk(self, estimates: NDArray[Any]) -> None:
        now = estimates[-1]
        self._level_m = float(min(now["left_sole"][2], now["right_sole"][2]))
        self._stance_m = stance_soles(estimates[-1:])[0, :3]
        centred_m = -np.array([*now["pelvis_m"][:2], self._level_m])
        if now["odometry_epoch"] != self._epoch:
            self.forget()
            self._epoch, self._steps, self._world.position = now["odometry_epoch"], now["steps_taken"], centred_m
        lag = np.exp(-abs(now["t_s"] - self._shown_s) / _FOLLOW_S)
        self._shown_s, self._world.position = now["t_s"], centred_m + lag * (self._world.position - centred_m)
        self._robot.position, self._robot.wxyz = now["pelvis_m"], now["pelvis_wxyz"]
        for name, field in (("this step", "target"), ("next step", "next_target")):
            sole, (x_m, y_m, z_m, yaw_rad) = self._soles[name], now[field]
            sole.position = (x_m, y_m, max(z_m, self._level_m) + 0.015)
            sole.wxyz, sole.visible = SO3.from_z_radians(yaw_rad).wxyz, bool(now["stepping"])
        if len(landed := landings(estimates[estimates["odometry_epoch"] == self._epoch], self._steps)):
            self._taken.extend(stance_soles(landed))
            taken = self._soles["taken"]
            taken.vertices, taken.faces = _sole_mesh(list(self._taken))
            taken.visible = True
        self._steps, self._soles["taken"].position = int(now["steps_taken"]), (0, 0, self._level_m)

    def _show_floor(self, floor: Map) -> None:
        if abs(floor.t_s - self._mapped_s) < _MAP_EVERY_S or not floor.surface.size:
            return
        self._mapped_s, self._floor.visible = floor.t_s, True
        colours, turn = colour_cells(floor.surface, floor.ground_m, floor.top_m), SO3.from_z_radians(floor.yaw_rad)
        size_m, corner_m = np.array(floor.surface.shape) * floor.cell_m, np.array([*floor.origin_m, 0])
        centre_m = corner_m + turn @ np.array([*(size_m - floor.cell_m) / 2, self._level_m - 0.005])
        self._scene.add_image(
            "/world/floor/picture", colours.swapaxes(0, 1), *size_m, format="png", wxyz=turn.wxyz, position=centre_m
        )
        ground = np.isin(floor.surface, [int(_core.Surface.SAFE), int(_core.Surface.DOUBTFUL)])
        tall = (floor.surface == int(_core.Surface.HAZARD)) & (floor.top_m - floor.ground_m > TALL_M)
        height_m = np.where(tall, floor.top_m, floor.ground_m)
        # The map's heights and the feet's differ by the odometry's drift, and the feet would sink out of sight.
        if (under := cell_at(floor, self._stance_m[:2])) and ground[under]:
            height_m += self._stance_m[2] - floor.ground_m[under]
        raised = (ground | (floor.surface == int(_core.Surface.HAZARD))) & (height_m > self._level_m + _RAISED_M)
        points_m = np.column_stack([np.argwhere(raised) * floor.cell_m, height_m[raised] - floor.cell_m / 2])
        self._scene.add_point_cloud(
            "/world/floor/raised", points_m, colours[raised], point_size=floor.cell_m, wxyz=turn.wxyz, position=corner_m
        )


def _sole_mesh(soles: list[NDArray[Any]]) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """Each sole is x, y, z and yaw. They all lie flat, on the picture of the floor."""
    corners_m = [(*corner_m, 0.005) for x, y, _, yaw in soles for corner_m in sole_corners_m((x, y), yaw)]
    faces = np.array([(0, 2, 1), (0, 3, 2)]) + 4 * np.arange(len(soles))[:, None, None]
    return np.array(corners_m, np.float32), faces.reshape(-1, 3).astype(np.uint32)


def _link_meshes() -> dict[int, Any]:
    """The collision shapes, and a bone to the head and to each child, to close the gaps between them."""
    shapes = defaultdict(list)
    for capsule in _core.CAPSULES:
        shapes[capsule.link].append(_capsule(capsule.from_m, capsule.to_m, capsule.radius_m))
    head = max(_core.CAPSULES, key=lambda capsule: capsule.to_m[2])
    shapes[head.link].append(_capsule((0, 0, 0), head.to_m, _BONE_RADIUS_M))
    for link in _core.LINKS[1:]:
        if np.linalg.norm(link.position_in_parent_m) > _BONE_RADIUS_M:
            shapes[link.parent].append(_capsule((0, 0, 0), link.position_in_parent_m, _BONE_RADIUS_M))
    return {link: trimesh.util.concatenate(meshes) for link, meshes in shapes.items()}


def _capsule(from_m: ArrayLike, to_m: ArrayLike, radius_m: float) -> trimesh.Trimesh:
    axis_m = np.subtract(to_m, from_m) + np.array([0, 0, 1e-4])  # A sphere has no axis.
    pose = trimesh.geometry.align_vectors((0, 0, 1), axis_m)
    pose[:3, 3] = np.add(from_m, to_m) / 2
    return trimesh.creation.capsule(np.linalg.norm(axis_m), radius_m, (10, 12), pose)
