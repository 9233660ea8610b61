"""Seconds from launch until an evaluation of ten episodes reaches a mark, beside Stable-Baselines3 and SBX.

    python benchmarks/race.py [--rows pendulum_sac,lander_ppo2] [--peer_python PATH] [--seeds 3]

Ours has its preset. The peer is whichever library, with its defaults or the RL Zoo's settings, is first on seed 0. It
also runs once with our settings. A run is cut at 15 minutes, and counts as that. The script goes on
where it stopped, so delete the results on another machine or after a change. Run nothing else meanwhile.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from limits import env_steps_per_second, flops_per_step, least_seconds
from race_tasks import PEER_CLASSES, RACES, Race, our_settings
from result_files import add_output_flag, add_results, read_results
from speed_rows import SB3, add_peer_flag, add_rows_flag

CUT = 900.0
Result = dict[str, Any]
"""The seconds, and the steps or None if the mark wasn't reached."""


def timed(command: list[str], cut: float, steps_in: Callable[[str], int | None]) -> Result:
    start = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=cut, check=False)
    except subprocess.TimeoutExpired:
        return {"seconds": cut, "steps": None}
    seconds = round(time.perf_counter() - start, 1)
    if done.returncode:
        sys.exit(f"{command[1]} failed. The peers come with the bench extra.\n{done.stderr[-2000:]}")
    steps = steps_in(done.stdout)
    return {"seconds": seconds, "steps": steps}


def ours(race: Race, seed: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:

        def steps_in(_: str) -> int | None:
            with open(Path(folder, "progress.csv"), newline="") as progress:
                *_, last = csv.DictReader(progress)
            return int(last["run/steps"]) if float(last["eval_eprewmean"]) >= race.mark else None

        flags = {"alg": race.alg, "env": race.env, "num_timesteps": race.steps, "seed": seed, "log_path": folder}
        flags |= {"eval_interval": race.eval_interval, "eval_episodes": 10, "target_return": race.mark}
        command = [sys.executable, "-m", "baselines.run", *(f"--{name}={x}" for name, x in flags.items())]
        result = timed(command, CUT, steps_in)
        metadata = json.loads(Path(folder, "metadata.json").read_text())
    steps, env_speed = result["steps"] or race.steps, env_steps_per_second(race.env)
    warm_up = metadata["arguments"].get("learning_starts", 0)
    limit = warm_up / env_speed + (steps - warm_up) * least_seconds(flops_per_step(metadata), env_speed)
    if not result["steps"]:  # our schedules end with the budget
        result["seconds"] = CUT
    return result | {"limit": round(limit, 1), "as_peer": our_settings(metadata)}


def peer(race: Race, seed: int, python: str, library: str, keywords: dict[str, Any], cut: float = CUT) -> Result:
    layers = keywords.get("policy_kwargs", {}).get("net_arch", [256 if race.alg == "sac" else 64])
    is_wide = max(layers) >= 256  # PyTorch is quicker on one thread otherwise
    settings = vars(race) | {"library": library, "peer_class": PEER_CLASSES[race.alg], "keywords": keywords}
    settings |= {"seed": seed, "threads": os.cpu_count() if is_wide else 1}
    command = [python, str(Path(__file__).with_name("race_peer.py")), json.dumps(settings)]
    return timed(command, cut, lambda output: int(output.split()[-1]) if output.strip() else None)


def run_race(name: str, args: argparse.Namespace) -> float:
    """It prints the table's row, and gives how many times sooner we are."""
    race, results = RACES[name], read_results(args.output).get(name, {})

    def once(key: str, run: Callable[..., Result], *arguments: Any) -> Result:
        if key not in results:
            results[key] = run(race, *arguments)
            add_results(args.output, {name: results})
        return results[key]

    own = [once(f"baselines {seed}", ours, seed) for seed in range(args.seeds)]
    settings, first, best = {"Zoo": race.zoo, "defaults": {}}, CUT, race.contenders[0]
    for library, kind in race.contenders:  # each is cut once it can't be first
        result = once(f"{library}, {kind} 0", peer, 0, args.peer_python, library, settings[kind], first)
        if result["steps"] and result["seconds"] < first:
            first, best = result["seconds"], (library, kind)
    library, kind = best
    theirs: list[Result] = []
    for seed in range(args.seeds):
        times = sorted(result["seconds"] for result in theirs)
        cut = times[args.seeds // 2] if len(times) > args.seeds // 2 else CUT  # beyond it, the median stays as it is
        if times.count(CUT) > args.seeds // 2:
            break
        theirs.append(once(f"{library}, {kind} {seed}", peer, seed, args.peer_python, library, settings[kind], cut))
    like_ours = SB3 if race.alg == "deepq" else library  # SBX's DQN has two layers and a constant rate
    alike = once(f"{like_ours}, ours 0", peer, 0, args.peer_python, like_ours, own[0]["as_peer"])
    our_time, their_time = (statistics.median(result["seconds"] for result in runs) for runs in (own, theirs))
    cells = f"{race.alg}, {race.env}", f"{race.mark:,}", f"{our_time:.0f}", f"{their_time:.0f} ({library}, {kind})"
    share = statistics.median(result["limit"] / result["seconds"] for result in own)
    cells += (
        f"{their_time / our_time:.1f}",
        f"{alike['seconds']:.0f}" + ("" if alike["steps"] else " (not reached)"),
        f"{share:.0%}",
    )
    print("|", " | ".join(cells), "|", flush=True)
    return their_time / our_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_rows_flag(parser, tuple(RACES))
    add_peer_flag(parser)
    parser.add_argument("--seeds", type=int, default=3)
    add_output_flag(parser, "race")
    args = parser.parse_args()
    ratios = [run_race(name, args) for name in args.rows]
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    main()
