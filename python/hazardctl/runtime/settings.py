"""The one settings file: a flat YAML mapping, which the command line's options override."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import BaseModel, Field, field_validator

from hazardctl.console.address import split_address
from hazardctl.errors import InputError
from hazardctl.navigation.clients import NAVILA_URL
from hazardctl.navigation.exchange import MAX_TIMEOUT_S
from hazardctl.navigation.history import PAST_IMAGES
from hazardctl.navigation.navigator import DEFAULT_TIMEOUT_S
from hazardctl.policies.sighted import PAPER_POLICIES
from hazardctl.runtime.navigation_choice import new_localiser, new_navigator
from hazardctl.yaml_file import YamlFile, validate

_FORMAT_VERSION = 1
_LEAST_BUDGET_GB = 0.1
_SHIPPED_POLICY = "footstep"
_NAMES_BESIDE_PATHS = {
    "policy": "|".join((_SHIPPED_POLICY, *PAPER_POLICIES)),
    "camera": "auto|simulator|realsense(:.*)?|stereo:.*",
    "calibration": "waist|head",
    "stereo_model": "",
    "hazard_model": "",
    "navigation_camera": r"\d+",
    "stops_folder": "",
    "recordings_folder": "",
}
_NUMBERS = (
    "format_version",
    "domain",
    "max_speed_mps",
    "max_turn_radps",
    "navigator_past_images",
    "navigator_timeout_s",
    "navigation_camera_forward_m",
    "navigation_camera_pitch_deg",
    "recordings_budget_gb",
)

_ALLOWED = {
    "format_version": "1",
    "interface": "a network interface's name, such as eth0, or lo for a simulator",
    "domain": "a whole number from 0 to 232",
    "policy": "footstep, or a policy file",
    "max_speed_mps": "a number from 0.1 to 0.7, with a decimal point and no unit",
    "max_turn_radps": "a number from 0.1 to 0.8, with a decimal point and no unit",
    "ground": "level or any",
    "blind": "true or false",
    "camera": "auto, simulator, realsense, realsense:SERIAL, stereo:LEFT,RIGHT, stereo:DEVICE or a recording's path",
    "calibration": "a calibration file's path, or waist or head for a nominal mount",
    "stereo_model": "an ONNX file's path",
    "hazard_model": "the path of a file from `hazardctl teach`",
    "geometry_only": "true or false",
    "emitter": "true or false",
    "backend": "auto, cpu or tensorrt",
    "navigator": f"an address, such as {NAVILA_URL} or http://localhost:8000/v1",
    "navigator_model": "the name of one of the server's models",
    "navigator_past_images": f"a whole number from 0 to {PAST_IMAGES}",
    "navigator_timeout_s": f"a number above 0 and up to {MAX_TIMEOUT_S:g}, with no unit",
    "navigation_camera": "a camera's number or path, such as /dev/video6",
    "navigation_camera_forward_m": "a number from -0.5 to 0.5, with a decimal point and no unit",
    "navigation_camera_pitch_deg": "a number from -30 to 60, with no unit",
    "localisation": "odometry, or the address of a LingBot-Map server, such as http://localhost:54322",
    "require_realtime": "true or false",
    "stops_folder": "a folder's path",
    "recordings_folder": "a folder's path",
    "recordings_budget_gb": f"a number from {_LEAST_BUDGET_GB:g} up, with no unit, or 0 to record nothing",
    "console_listen": "HOST:PORT, such as 0.0.0.0:7311, with a port from 1 to 65535",
}


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What an operator may choose. The defaults are the cautious choices."""

    format_version: Annotated[int, Field(ge=1, le=_FORMAT_VERSION)] = _FORMAT_VERSION
    interface: Annotated[str, Field(pattern=r"^[\w.:-]{1,15}$")] | None = None
    domain: Annotated[int, Field(ge=0, le=232)] | None = None
    policy: Annotated[str, Field(min_length=1)] = _SHIPPED_POLICY
    max_speed_mps: Annotated[float, Field(ge=0.1, le=0.7)] = 0.3
    max_turn_radps: Annotated[float, Field(ge=0.1, le=0.8)] = 0.5
    ground: Literal["level", "any"] = "level"
    blind: bool = False
    camera: str = "auto"
    calibration: str | None = None
    stereo_model: Path | None = None
    hazard_model: Path | None = None
    geometry_only: bool = False
    emitter: bool = True
    backend: Literal["auto", "cpu", "tensorrt"] = "auto"
    navigator: str = NAVILA_URL
    navigator_model: Annotated[str, Field(min_length=1)] | None = None
    navigator_past_images: Annotated[int, Field(ge=0, le=PAST_IMAGES)] = PAST_IMAGES
    navigator_timeout_s: Annotated[float, Field(gt=0, le=MAX_TIMEOUT_S)] = DEFAULT_TIMEOUT_S
    navigation_camera: str | None = None
    navigation_camera_forward_m: Annotated[float, Field(ge=-0.5, le=0.5)] = 0.1
    navigation_camera_pitch_deg: Annotated[float, Field(ge=-30, le=60)] = 0.0
    localisation: str = "odometry"
    require_realtime: bool = True
    stops_folder: Path = Field(default_factory=lambda: platformdirs.user_state_path("hazardctl") / "stops")
    recordings_folder: Path = Field(default_factory=lambda: platformdirs.user_state_path("hazardctl") / "runs")
    recordings_budget_gb: Annotated[float, Field(ge=0, le=1e9)] = 5.0
    console_listen: str | None = None

    @field_validator(*_NUMBERS, mode="before")
    @classmethod
    def _not_a_boolean(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError("not a number")
        return value

    @field_validator(*_NAMES_BESIDE_PATHS, mode="before")
    @classmethod
    def _could_be_a_path(cls, value: Any) -> Any:
        if value == "" or "\0" in str(value):
            raise ValueError("not a path")
        return value

    @property
    def camera_device(self) -> str:
        """The name by which to open a real camera."""
        return "realsense" if self.camera == "auto" else self.camera

    @field_validator("recordings_budget_gb")
    @classmethod
    def _holds_some_minutes(cls, value: float) -> float:
        if 0 < value < _LEAST_BUDGET_GB:
            raise ValueError("too small")
        return value

    @field_validator("console_listen")
    @classmethod
    def _host_and_port(cls, value: str | None) -> str | None:
        if value is not None:
            split_address(value)
        return value


def default_settings_path() -> Path:
    """The file that is read, if it exists, when none is named."""
    return platformdirs.user_config_path("hazardctl") / "settings.yaml"


def load_settings(path: Path | None, **overrides: Any) -> Settings:
    """Read `path`, or else the user's own file if there is one. Overrides that are None are ignored."""
    # A dangling link is an error: the limits that it led to must not lapse silently.
    if path is None and os.path.lexists(default_settings_path()):
        path = default_settings_path()
    return overridden(_load_file(path) if path else Settings(), **overrides)


def overridden(stored: Settings, **overrides: Any) -> Settings:
    """With the command line's options. Those that are None are ignored."""
    given = {key: value for key, value in overrides.items() if value is not None}
    settings = validate(Settings, stored.model_dump() | given, dict.fromkeys(given, "on the command line"), _ALLOWED)
    # Not as fields, whose errors repeat the value: a wrong address may hold a key.
    for key, make in (("navigator", new_navigator), ("localisation", new_localiser)):
        try:
            make(settings)
        except InputError as error:
            default = " (or give odometry)" * (key == "localisation")
            raise InputError(f"the setting {key} is refused: {error}{default}") from None
    return settings


def _load_file(path: Path) -> Settings:
    settings, folder = YamlFile(path, "settings").read(Settings, _ALLOWED), path.absolute().parent
    anchored = {
        key: type(value)(folder / os.path.expanduser(value))
        for key, names in _NAMES_BESIDE_PATHS.items()
        if (value := getattr(settings, key)) and not re.fullmatch(names, str(value))
    }
    return settings.model_copy(update=anchored)
