"""The robots and floors on which the footstep policy trains."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hazardctl.training.footstep_floors import KINDS, training_floor
from hazardctl.training.robot_batch import RobotBatch


class FootstepEnv(RobotBatch):
    """Draws `floors` corridors, whose kinds it keeps."""

    def __init__(
        self,
        scales: NDArray[np.float64],
        tick_s: float,
        floors: int,
        seed: int,
        threads: int,
        robot_file: Path | None = None,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.floor_kinds = rng.choice(len(KINDS), floors, p=list(KINDS.values()))
        bank = [training_floor(list(KINDS)[kind], rng) for kind in self.floor_kinds]
        super().__init__(scales, tick_s, bank, rng, threads, robot_file)
