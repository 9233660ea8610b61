"""Records demonstrations for FetchPickAndPlace, in the layout that her's `demo_file` takes."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.cmd_util import make_env

__all__ = ["main"]

_ENV_ID = "FetchPickAndPlace-v4"
_GAIN = 10  # a full action moves the gripper's target by 5 cm, so this goes half of the way in a step
_HOVER = np.array([0, 0, 0.05])
_OPEN, _CLOSED = 1.0, -1.0


def main(args: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("--episodes", type=int, default=100, help="How many to record. Default: 100.")
    parser.add_argument("--seed", type=int, help="Seeds the env. Default: none.")
    parser.add_argument("--output", metavar="FILE", help="Default: data_fetch_random_<episodes>.npz.")
    flags = parser.parse_args(args)
    try:
        _record(
            flags.episodes, flags.seed, Path(flags.output or f"data_fetch_random_{flags.episodes}.npz").expanduser()
        )
    except kit.UsageError as error:
        parser.error(str(error))


@kit.checked
def _record(episodes: kit.Count, seed: kit.Seed | None, output: Path) -> None:
    if output.is_dir():
        raise kit.UsageError(f"--output names the folder {output}. Name a file.")
    kit.check_writable_folder(output.parent, "--output")
    with make_env(_ENV_ID, None, flatten_dict_observations=False) as env:
        obs, acs, info = zip(*(_episode(env, None if index else seed) for index in range(episodes)), strict=True)
    output.parent.mkdir(parents=True, exist_ok=True)
    with open(output, "wb") as file:
        np.savez_compressed(file, acs=np.array(acs), obs=np.array(obs, object), info=np.array(info, object))
    successes = sum(bool(infos[-1]["is_success"]) for infos in info)
    print(f"{successes} of {episodes} episodes succeeded. They are in {output}")


def _episode(env: Any, seed: int | None) -> tuple[list[Any], list[np.ndarray], list[dict[str, Any]]]:
    observations, actions, infos, is_over = [env.reset(seed=seed)[0]], [], [], False
    while not is_over:
        actions.append(_action(observations[-1]))
        obs, _, terminated, truncated, info = env.step(actions[-1])
        observations.append(obs)
        infos.append({"is_success": info["is_success"]})
        is_over = terminated or truncated
    return observations, actions, infos


def _action(obs: dict[str, np.ndarray]) -> np.ndarray:
    """Hover, descend, grasp and carry. It goes by the observation alone, as a policy that imitates it must."""
    to_block, opening = obs["observation"][6:9], obs["observation"][9:11].sum()
    if np.linalg.norm(to_block) < 0.02 and opening < 0.055:
        move, fingers = obs["desired_goal"] - obs["achieved_goal"], _CLOSED
    elif np.linalg.norm(to_block) < 0.015:
        move, fingers = to_block, _CLOSED
    elif np.linalg.norm(to_block[:2]) < 0.015:
        move, fingers = to_block, _OPEN
    else:
        move, fingers = to_block + _HOVER, _OPEN
    return np.append(np.clip(_GAIN * move, -1, 1), fingers).astype(np.float32)


if __name__ == "__main__":
    main(sys.argv[1:])
