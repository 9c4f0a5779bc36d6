"""A user's scene mesh: its own triangles for the cameras, and boxes for the physics, which knows only convex shapes."""

from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from hazardctl.errors import InputError
from hazardctl.navigation.polyline import Floats
from hazardctl.sim.flat_episodes import Itinerary, Unfit
from hazardctl.sim.flat_plan import BODY_RADIUS_M, CELL_M, HEADROOM_M, Box, Plan, fill
from hazardctl.sim.ground import add_surface
from hazardctl.sim.isaac.world import Backdrop
from hazardctl.sim.scene import add_material

_USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
SUFFIXES = (".glb", ".obj", ".ply", ".stl", *_USD_SUFFIXES)
MAX_CLIMB_M = 0.15
"""The floor is simulated as one level plane, so a route may rise and fall by no more."""

_MAX_BYTES = 1 << 30
_SOLID_WITHIN_M, _DRAWN_WITHIN_M = 4.0, 8.0  # Of the rectangle round the route.
_FLOOR_WITHIN_M = 0.3
_LAYERS_M = (0.06, 0.4, 0.8, HEADROOM_M)  # What lies under the first is floor, rugs included, and is pressed flat.
_TEXTURE_PX = 1024


@dataclass(frozen=True)
class Scan:
    """The part of a mesh round one route, with that route's floor at z = 0."""

    parts: tuple[Any, ...]
    boxes: tuple[Box, ...]
    backdrop: Backdrop | None = None

    def draw(self, spec: mujoco.MjSpec) -> None:
        """Add the triangles, in their textures or else their main colours."""
        for index, part in enumerate(self.parts):
            name, material = f"scan_{index}", getattr(part.visual, "material", None)
            image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
            uv = getattr(part.visual, "uv", None) if image else None
            # MuJoCo wants four vertices, and counts an image's rows from the top.
            vertices_m = np.vstack([part.vertices, part.vertices[:1]])
            geom = add_surface(
                spec, name, vertices_m, part.faces, None if uv is None else np.vstack([uv, uv[:1]]) * (1, -1) + (0, 1)
            )
            if image and uv is not None:
                pixels = np.asarray(image.convert("RGB").resize(np.minimum(image.size, _TEXTURE_PX).tolist()))
                geom.material = add_material(spec, name, pixels, mujoco.mjtTexture.mjTEXTURE_2D, gloss=0.0)
            else:
                geom.rgba = [*((material or part.visual).main_color[:3] / 255), 1.0]


def find_mesh(scenes: Path, scene_id: str) -> Path | None:
    """`scenes` itself if it is a file. In a folder, STEM or STEM/STEM with a mesh's suffix, from the scene's id."""
    if not scenes.is_dir():
        return scenes
    stem = PurePosixPath(scene_id).stem
    paths = (folder / f"{stem}{suffix}" for folder in (scenes, scenes / stem) for suffix in SUFFIXES)
    return next((path for path in paths if path.is_file()), None)


@lru_cache(1)
def scan_round(path: Path, itinerary: Itinerary) -> Scan:
    """The mesh must be in the episode's frame: in metres, with z up."""
    parts, route = _load(path), itinerary.route()
    triangles_m = np.vstack([part.triangles for part in parts])
    floor_m = _floor_m(triangles_m, np.array(itinerary.start_position))
    if floor_m is None:
        raise InputError(
            f"{path} has no floor within {_FLOOR_WITHIN_M} m of episode {itinerary.episode_id}'s start, "
            f"{itinerary.start_position}; give that episode's scene, in metres with z up"
        )
    bounds_m = np.array([route.points_m.min(axis=0), route.points_m.max(axis=0)])
    kept = []
    for part in parts:
        near = _overlaps(part.triangles, bounds_m + np.array([[-_DRAWN_WITHIN_M], [_DRAWN_WITHIN_M]]))
        if near.any():
            kept.append(part.submesh([np.flatnonzero(near)], append=False, repair=False)[0])
            heights_m = kept[-1].vertices[:, 2] - floor_m
            kept[-1].vertices[:, 2] = np.where(abs(heights_m) < _LAYERS_M[0], 0, heights_m)
    bounds_m += np.array([[-_SOLID_WITHIN_M], [_SOLID_WITHIN_M]])
    boxes = _boxes(triangles_m[_overlaps(triangles_m, bounds_m)] - (0, 0, floor_m), bounds_m)
    plan = Plan(boxes, bounds_m)
    if (room_m := plan.clearance_m[plan.cell(route.points_m[0])]) < BODY_RADIUS_M:
        raise Unfit(
            f"episode {itinerary.episode_id} starts {room_m:.2f} m from something in {path}, and the robot needs "
            f"{BODY_RADIUS_M} m; choose another episode"
        )
    backdrop = Backdrop(str(path.absolute()), floor_m, _LAYERS_M[0]) if path.suffix.lower() in _USD_SUFFIXES else None
    return Scan(tuple(kept), tuple(boxes), backdrop)


@lru_cache(1)
def _load(path: Path) -> list[Any]:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"the scene {path} is not one of {', '.join(SUFFIXES)}; export it as one, from Blender say")
    if (size := path.stat().st_size) > _MAX_BYTES:
        raise InputError(f"the scene {path} has {size >> 20} MB; simplify it to under {_MAX_BYTES >> 20} MB")
    parts = _read_usd(path) if path.suffix.lower() in _USD_SUFFIXES else _read(path)
    if not parts:
        raise InputError(f"the scene {path} holds no triangles; give a mesh, not a cloud of points")
    return parts


def _read(path: Path) -> list[Any]:
    import trimesh

    try:
        return [part for part in trimesh.load_scene(path).dump() if len(getattr(part, "faces", ()))]
    except Exception as error:  # Each format's reader fails in its own way.
        raise InputError(f"cannot read the scene {path} ({error}); export it again") from None


def _read_usd(path: Path) -> list[Any]:
    if find_spec("pxr") is None:
        raise InputError("a USD scene needs usd-core; in the checkout, run: pip install '.[scenes]'")
    from trimesh import Trimesh

    from hazardctl.sim.isaac.usd_scene import read_meshes

    return [Trimesh(mesh.points_m, mesh.triangles, process=False) for mesh in read_meshes(path)]


def _overlaps(triangles_m: Floats, bounds_m: Floats) -> NDArray[np.bool_]:
    xy_m = triangles_m[..., :2]
    return np.asarray(((xy_m.max(axis=1) >= bounds_m[0]) & (xy_m.min(axis=1) <= bounds_m[1])).all(axis=1))


def _floor_m(triangles_m: Floats, start_m: Floats) -> float | None:
    """The highest level surface by the start: an episode's own height is only roughly the floor's."""
    heights_m = triangles_m[_overlaps(triangles_m, start_m[:2] + np.array([[-0.1], [0.1]]))][..., 2]
    level = (np.ptp(heights_m, axis=1) < _LAYERS_M[0]) & (abs(heights_m[:, 0] - start_m[2]) < _FLOOR_WITHIN_M)
    return float(heights_m[level].mean(axis=1).max()) if level.any() else None


def _boxes(triangles_m: Floats, bounds_m: Floats) -> list[Box]:
    """In each layer, the cells that any triangle passes through, joined into rectangles."""
    from trimesh.intersections import slice_faces_plane

    boxes = []
    for bottom_m, top_m in pairwise(_LAYERS_M):
        vertices_m, faces = triangles_m.reshape(-1, 3), np.arange(3 * len(triangles_m)).reshape(-1, 3)
        for height_m, up in ((bottom_m, 1.0), (top_m, -1.0)):
            vertices_m, faces, _ = slice_faces_plane(
                vertices_m, faces, np.array([0, 0, up]), np.array([0, 0, height_m])
            )
        solid = np.zeros(np.rint(np.ptp(bounds_m, axis=0) / CELL_M).astype(int) + 1, np.uint8)
        for triangle_m in vertices_m[faces][..., :2]:
            fill(solid, (triangle_m - bounds_m[0]) / CELL_M, 1)
        began: dict[tuple[int, int], int] = {}
        for row, cells in enumerate(np.pad(solid, ((0, 1), (1, 1)))):
            runs = {(first, end) for first, end in np.flatnonzero(np.diff(cells)).reshape(-1, 2).tolist()}
            for run in sorted(began.keys() - runs):
                (x0, y0), (x1, y1) = bounds_m[0] + (np.column_stack([(began.pop(run), row), run]) - 0.5) * CELL_M
                boxes.append(Box("scene", (x0, y0, 0.0 if bottom_m == _LAYERS_M[0] else bottom_m), (x1, y1, top_m)))
            began = dict.fromkeys(runs, row) | began
    return boxes
