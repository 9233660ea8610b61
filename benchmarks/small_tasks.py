"""The scores of sarsa and gp_control in docs/algorithms/small-tasks.md, each with a control.

    python benchmarks/small_tasks.py mountain_car presets point_mass pendulum

It takes about five minutes on one core.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from result_files import add_output_flag, add_results

import baselines
from baselines import gp_control, sarsa

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.gp_control.envs import miss, near_a_half

SEEDS, EPISODES, EVALUATION_SEED = range(3), 20, 1000
PRESET_STEPS = {"MountainCar-v0": 50_000, "CartPole-v1": 30_000, "Acrobot-v1": 20_000, "Taxi-v4": 60_000}


def train(learn: Callable[..., Any], **keywords: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return learn(log_path=folder, log_format=["csv"], progress=False, **keywords)


def score(model: Any, env: Any = None) -> float:
    return round(float(baselines.evaluate(model, env, EPISODES, seed=EVALUATION_SEED).returns.mean()), 1)


def mountain_car() -> dict[str, Any]:
    """The mean return of the first 20 episodes of up to 5,000 steps. The control has no trace."""

    def first_episodes(lam: float, seed: int) -> float:
        env = gymnasium.make("MountainCar-v0", max_episode_steps=5000)
        env = gymnasium.wrappers.RecordEpisodeStatistics(env, stats_key="statistics")
        settings = {"lr": 1.2, "lam": lam, "gamma": 1, "epsilon": 0, "bootstrap_time_limits": True}
        stop = [lambda _: len(env.return_queue) >= 20]
        train(sarsa.learn, env=env, total_timesteps=101_000, seed=seed, callbacks=stop, **settings)
        return float(np.mean(list(env.return_queue)[:20]))

    return {f"lam {lam}": [first_episodes(lam, seed) for seed in range(5)] for lam in (0.9, 0)}


def presets() -> dict[str, Any]:
    return {
        env: {"steps": steps}
        | {"returns": [score(train(sarsa.learn, env=env, total_timesteps=steps, seed=seed)) for seed in SEEDS]}
        for env, steps in PRESET_STEPS.items()
    }


def point_mass() -> dict[str, Any]:
    """The worst final distance in ten episodes. The controls are the first policy, and one with a wrong model."""

    def distances(seed: int) -> dict[str, float]:
        first = train(gp_control.learn, env="PointMass-v0", total_timesteps=300, cost_fn=near_a_half, seed=seed)
        again = {"load_path": first, "goal": [-0.5, 0], "offline": True, "total_timesteps": 100, "seed": seed}
        found = {"goal": miss(first, 0.5), "new goal": miss(train(gp_control.learn, **again), -0.5)}
        found["new goal, first policy"] = miss(first, -0.5)
        np.random.default_rng(seed).shuffle(first.memory.rows[:, 2])
        found["new goal, shuffled actions"] = miss(train(gp_control.learn, **again), -0.5)
        return {name: round(distance, 3) for name, distance in found.items()}

    return {f"seed {seed}": distances(seed) for seed in SEEDS}


class NearTheTop(gymnasium.Wrapper):
    """A pendulum that starts within 0.2 rad and 0.2 rad/s of standing still, and so near enough to be caught."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=seed, options={"x_init": 0.2, "y_init": 0.2})


def pendulum() -> dict[str, Any]:
    """Returns of 200 steps. To hold it up, it trains on episodes of 20. The control is the untrained policy."""

    def near_the_top(steps: int) -> gymnasium.Env:
        return NearTheTop(gymnasium.make("Pendulum-v1", max_episode_steps=steps))

    def returns(seed: int) -> dict[str, float]:
        def trained(env: Any, steps: int, **keywords: Any) -> Any:
            return train(gp_control.learn, env=env, total_timesteps=steps, goal=[1, 0, 0], seed=seed, **keywords)

        return {
            "hold": score(trained(near_the_top(20), 300, horizon=10), near_the_top(200)),
            "hold, untrained": score(trained(near_the_top(20), 0), near_the_top(200)),
            "swing up": score(trained("Pendulum-v1", 600)),
            "swing up, untrained": score(trained("Pendulum-v1", 0)),
        }

    return {f"seed {seed}": returns(seed) for seed in SEEDS}


def main() -> None:
    parts = {part.__name__: part for part in (mountain_car, presets, point_mass, pendulum)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    add_output_flag(parser, "small_tasks")
    args = parser.parse_args()
    for name in args.parts:
        start = time.process_time()
        results = parts[name]() | {"cpu_seconds": round(time.process_time() - start)}
        add_results(args.output, {name: results})
        print(name, results, flush=True)


if __name__ == "__main__":
    main()
