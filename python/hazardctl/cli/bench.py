"""`hazardctl bench`."""

import json
from typing import Annotated, Any

import typer

from hazardctl.cli import options
from hazardctl.cli.progress import progress

app = typer.Typer(help="Measure the controller.")


@app.command()
def walk(
    method: Annotated[str, typer.Option(help="default, true-map, geometry-only or blind.")] = "default",
    terrain: options.Terrain = "flat",
    level: options.Level = 1,
    perturb: options.Perturb = 0.0,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="Each takes the next seed.")] = 100,
    seed: options.Seed = 0,
    policy: options.Policy = "footstep",
    floor_texture: options.FloorTexture = None,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes; the result is the same.")] = options.CORES,
    as_json: options.Json = False,
) -> None:
    """Score a method on the walking benchmark, in lock-step."""
    from hazardctl.benchmark.methods import check_method
    from hazardctl.benchmark.walk import run_episodes, summarise
    from hazardctl.runtime.policy_file import policy_path
    from hazardctl.sim.robot import Scenario

    check_method(method)
    first, done = Scenario(terrain, level, perturb, seed, floor_texture), []
    with progress("Walking", episodes, "episodes") as show:
        for episode in run_episodes(method, first, policy_path(policy), episodes, workers):
            done.append(episode)
            show(len(done))
    cell = summarise(method, first, done)
    print(json.dumps([cell], indent=2) if as_json else _describe(cell))


def _describe(cell: dict[str, Any]) -> str:
    low, high = cell["success_interval"]
    rows = {
        "success": f"{cell['success_rate']:5.1f} %   (95 % interval {low:.0f}-{high:.0f})",
        **{f"contact, {name}": f"{rate:5.1f} %" for name, rate in cell["hazard_contact_rate"].items()},
        "fall": f"{cell['fall_rate']:5.1f} %",
        "out of corridor": f"{cell['out_of_corridor_rate']:5.1f} %",
        "time-out": f"{cell['timeout_rate']:5.1f} %",
        "progress": f"{cell['progress']:5.1f} %",
        "velocity error": f"{cell['velocity_error_mps']:5.2f} m/s",
    }
    if cell["median_landing_error_m"] is not None:
        rows["median landing error"] = f"{100 * cell['median_landing_error_m']:5.1f} cm"
    if cell["estimator_drift_percent"] is not None:
        rows["estimator drift"] = f"{cell['estimator_drift_percent']:5.1f} % of the distance"
    title = "{method} on {terrain} L{level}, perturbation {perturb:g}: {episodes} episodes from seed {seed}".format(
        **cell
    )
    return "\n".join([title, *(f"  {name:<22}{value}" for name, value in rows.items())])
