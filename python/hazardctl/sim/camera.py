"""An RGB-D camera in MuJoCo, rendered without a display and with a real camera's errors."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from hazardctl.errors import HazardctlError, InputError
from hazardctl.perception.camera import MIN_DEPTH_M, WAIST_INTRINSICS, Frame, Intrinsics
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.source import Mount
from hazardctl.sim.appearance import draw_scaled
from hazardctl.sim.isaac.renderer import IsaacRenderer
from hazardctl.transforms import from_parts

CAMERA_NAME = "waist"
MAX_DEPTH_M = 10.0

# Errors at perturbation scale 1.
MOUNT_ERROR_M = 0.005
MOUNT_ERROR_RAD = float(np.radians(4.0))
DEPTH_NOISE_M = 0.02
DEPTH_DROPOUT = 0.02
RGB_GAIN = (0.65, 1.35)
RGB_NOISE = 0.02
TIMESTAMP_ERROR_S = 0.005

_MOUNT_STREAM = 102
_NOISE_STREAM = 103
_CLIP_M = (0.02, 40.0)
# MuJoCo's cameras look along -z with y up.
_OPTICAL_FROM_MUJOCO = np.diag([1.0, -1.0, -1.0])
# Coarse shapes: in a software renderer, vertices cost more than this camera's few pixels.
_QUALITY = {"offsamples": 0, "shadowsize": 0, "numslices": 12, "numstacks": 6, "numquads": 1}


def add_camera(spec: mujoco.MjSpec, seed: int, scale: float, mount: Mount = NOMINAL_MOUNTS["waist"]) -> None:
    """Mount the camera, off that pose by an error on each axis."""
    body = spec.body(mount.parent_link)
    if body is None:
        raise InputError(f"the robot model has no body named {mount.parent_link!r} to carry the camera; use a G1 model")
    rng = np.random.default_rng([seed, _MOUNT_STREAM])
    shift_m = [draw_scaled(rng, -MOUNT_ERROR_M, MOUNT_ERROR_M, scale) for _ in range(3)]
    turn_rad = np.array([draw_scaled(rng, -MOUNT_ERROR_RAD, MOUNT_ERROR_RAD, scale) for _ in range(3)])
    nominal = mount.parent_from_camera
    quat = np.empty(4)
    mujoco.mju_mat2Quat(quat, (nominal[:3, :3] @ _OPTICAL_FROM_MUJOCO).ravel())
    mujoco.mju_quatIntegrate(quat, turn_rad, 1.0)
    fovy_deg = np.degrees(2 * np.arctan(WAIST_INTRINSICS.height / 2 / WAIST_INTRINSICS.fy))
    body.add_camera(name=CAMERA_NAME, pos=nominal[:3, 3] + shift_m, quat=quat, fovy=fovy_deg)


def world_from_camera(data: mujoco.MjData) -> NDArray[np.float64]:
    """The true 4x4 pose of the optical frame, mounting error included: for scoring, never for the controller."""
    camera = data.camera(CAMERA_NAME)
    return from_parts(camera.xmat.reshape(3, 3) @ _OPTICAL_FROM_MUJOCO, camera.xpos)


def open_gl_context(width: int, height: int) -> Any:
    """Make a headless OpenGL context current on this thread: EGL, unless `MUJOCO_GL` asks for OSMesa."""
    # Mesa's software renderer otherwise starts a thread on every core, and starves the control loop.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    try:
        backend = "osmesa" if os.environ.get("MUJOCO_GL") == "osmesa" else "egl"
        context = importlib.import_module(f"mujoco.{backend}").GLContext(width, height)
        context.make_current()
    except Exception as error:  # PyOpenGL fails in a different way for each missing library.
        raise HazardctlError(
            f"cannot open a headless OpenGL context ({' '.join(str(error).split())}); on Debian or Ubuntu, run: "
            "sudo apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libopengl0"
        ) from error
    return context


class SimCamera:
    """Renders the camera that `add_camera` mounted. Use and close it on the thread that made it."""

    def __init__(
        self,
        model: mujoco.MjModel,
        seed: int,
        scale: float,
        name: str = CAMERA_NAME,
        intrinsics: Intrinsics = WAIST_INTRINSICS,
        renderer: IsaacRenderer | None = None,
    ) -> None:
        """The lens has square pixels, and its centre in the middle of the image. A `renderer` replaces MuJoCo's."""
        self.intrinsics = intrinsics
        self._model = model
        self._scale = scale
        self._rng = np.random.default_rng([seed, _NOISE_STREAM])
        self._gain = max(draw_scaled(self._rng, *RGB_GAIN, scale), 0.0)
        self._view = mujoco.MjvCamera()
        self._view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._view.fixedcamid = model.camera(name).id
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + 16)
        for flag in ("SHADOW", "REFLECTION", "SKYBOX", "HAZE"):
            self._scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False
        self._viewport = mujoco.MjrRect(0, 0, self.intrinsics.width, self.intrinsics.height)
        self._renderer = renderer
        self._gl = None if renderer else open_gl_context(self.intrinsics.width, self.intrinsics.height)
        if not renderer:
            self._context = self._make_render_context()

    def capture(self, data: mujoco.MjData, time_s: float) -> Frame:
        """Photograph the poses in `data`, which must be up to date, as they are after a step or `mj_forward`."""
        return self._spoil(time_s, *self._render(data))

    def truth(self, data: mujoco.MjData) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The geom that each pixel shows, or -1, and its exact depth: for training and scoring."""
        flags = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]
        self._scene.flags[flags] = True
        try:
            rgb, depth_m = self._render(data)
        finally:
            self._scene.flags[flags] = False
        geom_of_colour = np.full(self._scene.ngeom + 1, -1)
        for geom in self._scene.geoms[: self._scene.ngeom]:
            if geom.objtype == mujoco.mjtObj.mjOBJ_GEOM:
                geom_of_colour[geom.segid + 1] = geom.objid
        return np.asarray(geom_of_colour[rgb[..., 0] + 256 * rgb[..., 1].astype(int)]), depth_m

    def close(self) -> None:
        """Free the renderer. Closing twice is harmless."""
        if self._gl is not None:
            self._gl.make_current()
            self._context.free()
            self._gl.free()
            self._gl = None

    def __del__(self) -> None:
        # MuJoCo frees its objects in whichever context is current, which could be another camera's.
        if hasattr(self, "_context"):
            with contextlib.suppress(Exception):
                self.close()

    def _spoil(self, time_s: float, rgb: NDArray[np.uint8], depth_m: NDArray[np.float32]) -> Frame:
        rgb, seen = self._expose(rgb), (depth_m >= MIN_DEPTH_M) & (depth_m <= MAX_DEPTH_M)
        if self._scale > 0:
            depth_m += self._rng.standard_normal(depth_m.shape, dtype=np.float32) * (DEPTH_NOISE_M * self._scale)
            seen &= depth_m >= MIN_DEPTH_M
            seen &= self._rng.random(depth_m.shape, dtype=np.float32) >= DEPTH_DROPOUT * self._scale
        depth_m[~seen] = 0.0
        return Frame(self._stamp_s(time_s), rgb, depth_m)

    def _expose(self, rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if self._scale == 0:
            return rgb
        noise = self._rng.standard_normal(rgb.shape, dtype=np.float32) * (255 * RGB_NOISE * self._scale)
        return np.asarray(np.clip(rgb * np.float32(self._gain) + noise + 0.5, 0, 255).astype(np.uint8))

    def _stamp_s(self, time_s: float) -> float:
        return time_s + draw_scaled(self._rng, -TIMESTAMP_ERROR_S, TIMESTAMP_ERROR_S, self._scale)

    def _make_render_context(self) -> mujoco.MjrContext:
        quality = self._model.vis.quality
        original = {name: getattr(quality, name) for name in _QUALITY}
        for name, value in _QUALITY.items():
            setattr(quality, name, value)
        try:
            context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_50)
        finally:
            for name, value in original.items():
                setattr(quality, name, value)
        mujoco.mjr_resizeOffscreen(self.intrinsics.width, self.intrinsics.height, context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        return context

    def _render(
        self, data: mujoco.MjData, lens: Intrinsics | None = None, right_m: float = 0.0
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """Through its own lens, or another of the same size that sits to one side."""
        lens = lens or self.intrinsics
        if self._renderer:
            return self._renderer.render(data, self._view.fixedcamid, lens, right_m)
        if self._gl is None:
            raise HazardctlError("the simulated camera is closed; make a new one")
        self._gl.make_current()
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, self._view, mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )
        # MuJoCo would scale the clipping planes with the size of the model.
        near_m, far_m = _CLIP_M
        for eye in self._scene.camera:
            eye.frustum_near, eye.frustum_far = near_m, far_m
            eye.frustum_top = near_m * lens.height / 2 / lens.fy
            eye.frustum_bottom = -eye.frustum_top
            if right_m:
                eye.pos += right_m * np.cross(eye.forward, eye.up)
        rgb = np.empty((self.intrinsics.height, self.intrinsics.width, 3), np.uint8)
        reversed_z = np.empty(rgb.shape[:2], np.float32)
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        mujoco.mjr_readPixels(rgb, reversed_z, self._viewport, self._context)
        depth_m = near_m * far_m / (near_m + reversed_z[::-1] * (far_m - near_m))
        return rgb[::-1].copy(), depth_m.astype(np.float32)
