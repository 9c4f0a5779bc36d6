"""What `hazardctl --help` prints. It needs no parser, which takes longer to load than Python does to start."""

PURPOSE = "Walks a Unitree G1 past floor hazards that an elevation map cannot see."
SUMMARIES = {
    "hil": "Walk a simulated G1, through the real-time loop.",
    "sim": "Play a G1 on loopback, for any Unitree program to drive.",
    "calibrate": "Find where the camera sits on the robot.",
    "doctor": "Check the computer, the robot and the camera.",
    "start": "Drive a G1. Nothing moves until its operator asks.",
    "status": "Say what the robot is doing, why, and what to do next.",
    "view": "Watch a running robot in a browser.",
    "go": "Give a balancing robot a route in words.",
    "stop": "Settle: the robot stands, crouches and goes limp.",
    "estop": "Damp at once: the robot sinks.",
    "report": "Write one page on what happened in a recorded run.",
    "replay": "Run the controller on a recording, and compare its commands.",
    "trials": "Mark the outcomes of physical trials, and get their table.",
    "see": "Show what the hazard model marks, in photos or live.",
    "teach": "Adapt the hazard model to your floor.",
    "policy": "Import and inspect policies.",
    "bench": "Measure walking, navigation, latency and the stops.",
    "train": "Train the networks.",
}


def overview() -> str:
    """The usage, and a line for each command."""
    return "\n".join(
        [
            "Usage: hazardctl [OPTIONS] COMMAND [ARGS]...\n",
            f"  {PURPOSE}\n",
            "Options:",
            "  --version  Print the version.",
            "  --help     Show this message and exit.\n",
            "Commands:",
            *(f"  {name:<11}{summary}" for name, summary in SUMMARIES.items()),
        ]
    )
