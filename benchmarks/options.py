"""Option-critic's scores and deliberation cost, AIRL's term in gail, and r2d2's previous reward, on seeds 0 to 2.

python benchmarks/options.py cartpole pendulum four_rooms interest airl previous_reward
"""

import argparse
import csv
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from result_files import add_output_flag, add_results

import baselines
from baselines import gail, option_critic, r2d2

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.demos.support import balance_pole, played, swing_up
from tests.option_critic.contexts import right_option_share
from tests.r2d2.envs import HiddenArm

EPISODES, EVALUATION_SEED = 20, 1000
ROOMS = """\
#############
#     #     #
#     #     #
#           #
#     #     #
#     #     #
## ####     #
#     ###G###
#     #     #
#     #     #
#           #
#     #     #
#############""".splitlines()
MOVES = (-1, 0), (1, 0), (0, -1), (0, 1)


class FourRooms(gymnasium.Env):
    """Starts anywhere, and pays 1 at the goal, a doorway. A third of the moves go in a random direction."""

    cells = tuple((y, x) for y, row in enumerate(ROOMS) for x, mark in enumerate(row) if mark != "#")
    observation_space, action_space = spaces.Discrete(len(cells)), spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        starts = [(y, x) for y, x in self.cells if ROOMS[y][x] != "G"]
        self.cell = starts[self.np_random.integers(len(starts))]
        return self.cells.index(self.cell), {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        down, right = MOVES[self.np_random.integers(4) if self.np_random.random() < 1 / 3 else action]
        y, x = self.cell[0] + down, self.cell[1] + right
        if ROOMS[y][x] != "#":
            self.cell = y, x
        is_goal = ROOMS[y][x] == "G"
        return self.cells.index(self.cell), float(is_goal), is_goal, False, {}


gymnasium.register("FourRooms-v0", FourRooms, max_episode_steps=200)


def trained(learn: Callable[..., Any], env: Any, steps: int, seed: int, **keywords: Any) -> dict[str, float]:
    """The scores of `predict`, and for option-critic the options' length in the last quarter of the log."""
    with tempfile.TemporaryDirectory() as folder:
        model = learn(env=env, total_timesteps=steps, seed=seed, log_path=folder, log_format=["csv"], **keywords)
        rows = list(csv.DictReader(Path(folder, "progress.csv").read_text().splitlines()))
    scores = baselines.evaluate(model, None, EPISODES, seed=EVALUATION_SEED)
    found = {"return": scores.returns.mean(), "episode_length": scores.lengths.mean()}
    if "options/length" in rows[0]:
        found["option_length"] = np.mean([float(row["options/length"]) for row in rows[len(rows) * 3 // 4 :]])
    return {name: round(float(value), 2) for name, value in found.items()}


def cartpole(seed: int) -> dict[str, Any]:
    return trained(option_critic.learn, "CartPole-v1", 100_000, seed)


def pendulum(seed: int) -> dict[str, Any]:
    return trained(option_critic.learn, "Pendulum-v1", 100_000, seed)


def four_rooms(seed: int) -> dict[str, Any]:
    """Without normalisation, so that the cost is a share of the goal's reward."""
    keywords = {"normalize": False, "num_env": 8, "nsteps": 128}
    return {
        f"cost={cost}": trained(option_critic.learn, "FourRooms-v0", 80_000, seed, deliberation_cost=cost, **keywords)
        for cost in (0, 0.05)
    }


def interest(seed: int) -> dict[str, Any]:
    """Two contexts, two fixed options and a uniform chooser: how often the right option is drawn."""
    with tempfile.TemporaryDirectory() as folder:
        return {name: right_option_share(name == "with", seed, Path(folder, name)) for name in ("with", "without")}


def airl(seed: int) -> dict[str, Any]:
    """From ten episodes of a scripted expert, with gail's preset and its default reward."""
    results: dict[str, Any] = {}
    for env, expert, steps in (("CartPole-v1", balance_pole, 100_000), ("Pendulum-v1", swing_up, 300_000)):
        keywords = {"expert_path": played(env, expert, 10)}
        results[env] = {"expert": round(float(played(env, expert, EPISODES).returns.mean()), 2)}
        for name, is_on in (("with", True), ("without", False)):
            results[env][name] = trained(gail.learn, env, steps, seed, subtract_log_prob=is_on, **keywords)["return"]
    return results


def previous_reward(seed: int) -> dict[str, Any]:
    """The best mean return is 9.5, and chance gives 5."""
    return {
        name: trained(r2d2.learn, HiddenArm.ID, 50_000, seed, previous_reward=is_on)["return"]
        for name, is_on in (("with", True), ("without", False))
    }


def main() -> None:
    parts = {part.__name__: part for part in (cartpole, pendulum, four_rooms, interest, airl, previous_reward)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add_output_flag(parser, "options")
    args = parser.parse_args()
    for name in args.parts:
        results = {str(seed): parts[name](seed) for seed in args.seeds}
        add_results(args.output, {name: results})
        print(name, results, flush=True)


if __name__ == "__main__":
    main()
