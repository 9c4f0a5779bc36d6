"""The navigator and the localiser that the settings name. Making either connects to nothing."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from hazardctl.navigation.clients import open_navigator
from hazardctl.navigation.localisation import Localiser, Odometry
from hazardctl.navigation.navigator import Navigator

if TYPE_CHECKING:
    from hazardctl.runtime.settings import Settings


def new_navigator(settings: Settings) -> Navigator:
    """Raises `InputError` for a wrong address or key."""
    return open_navigator(settings.navigator, settings.navigator_model, settings.navigator_past_images)


def new_localiser(settings: Settings) -> Localiser:
    """One for each odometry frame."""
    if settings.localisation == "odometry":
        return Odometry()
    from hazardctl.navigation.lingbot import LingbotLocaliser
    from hazardctl.transforms import camera_pose

    # The camera's height plays no part in a pose on the floor.
    pitch_rad = math.radians(settings.navigation_camera_pitch_deg)
    mount = camera_pose((settings.navigation_camera_forward_m, 0, 0), (0, pitch_rad, 0))
    return LingbotLocaliser(settings.localisation, mount, settings.navigator_timeout_s)
