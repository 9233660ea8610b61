"""V-MPO, and MPO's mixed replay and rollout loss: small tasks with their controls, and scores. Seeds are 0, 1 and 2.

python benchmarks/vmpo.py                  all parts, in about seven CPU-minutes
python benchmarks/vmpo.py bandit scores
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from result_files import add_output_flag, add_results

import baselines
from baselines import mpo, vmpo
from baselines.kit.pop_art import PopArt

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tests.mpo.envs import batches_of, echo_effects
from tests.vmpo.envs import play_bandit

SEEDS, EPISODES, EVALUATION_SEED = (0, 1, 2), 100, 1000


def quiet(learn: Callable[..., Any]) -> Callable[..., Any]:
    def call(**keywords: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            return learn(log_path=folder, log_format=[], progress=False, **keywords)

    return call


def bandit() -> dict[str, Any]:
    """The chance of the best arm in the worst context, and the mean KL divergence over its bound."""

    def play(unit: float, **keywords: Any) -> list[Any]:
        return [np.round(play_bandit(quiet(vmpo.learn), unit, seed, **keywords), 3).tolist() for seed in SEEDS]

    results = {"x1": play(1), "x1000": play(1000), "bound of 0.001": play(1, epsilon_policy=1e-3)}
    with mock.patch.object(PopArt, "observe", lambda *_: None):
        results["x1000 without Pop-Art"] = play(1000)
    with mock.patch("baselines.vmpo.agent.constraint_loss", lambda *_: 0.0):
        results["without the trust region"] = play(1)
        results["bound of 0.001 without the trust region"] = play(1, epsilon_policy=1e-3)
    return results


def returns_of(learn: Callable[..., Any], env: str, steps: int, **keywords: Any) -> list[int]:
    models = (quiet(learn)(env=env, total_timesteps=steps, seed=seed, **keywords) for seed in SEEDS)
    return [round(baselines.evaluate(x, None, EPISODES, seed=EVALUATION_SEED).returns.mean()) for x in models]


def scores() -> dict[str, Any]:
    """Of vmpo's preset."""
    tasks = {"CartPole-v1": 100_000, "Pendulum-v1": 200_000}
    return {f"{env}, {steps} steps": returns_of(vmpo.learn, env, steps) for env, steps in tasks.items()}


def queue() -> dict[str, Any]:
    """How often each of the first 990 transitions is among the first 4 rows of a batch of 16, and the ratio."""

    def count(seed: int, **keywords: Any) -> dict[str, float]:
        obs = batches_of(quiet(mpo.learn), seed, **keywords).obs
        times = np.bincount(obs[:, :4].astype(int).ravel(), minlength=990)[:990]
        return {"once": int((times == 1).sum()), "never": int((times == 0).sum()), "ratio": obs.size / 1000}

    ways: dict[str, Any] = {"replay_fraction=0.75": {"replay_fraction": 0.75}, "no queue": {"train_freq": 4}}
    return {name: [count(seed, **keywords) for seed in SEEDS] for name, keywords in ways.items()}


def echo() -> dict[str, Any]:
    """The effect of each of four actions on the predicted fourth reward, which is the first action."""
    return {
        f"{'Box' if is_box else 'Discrete'}, rollout_length={length}": [
            echo_effects(quiet(mpo.learn), length, seed, is_box).astype(float).round(2).tolist() for seed in SEEDS
        ]
        for is_box in (False, True)
        for length in (4, 3)
    }


def mpo_scores() -> dict[str, Any]:
    """On Pendulum after 30,000 steps. That replay_fraction gives the preset's number of gradient steps."""
    ways: dict[str, Any] = {"preset": {}, "mixed": {"replay_fraction": 0.875}, "rollout": {"rollout_length": 4}}
    return {name: returns_of(mpo.learn, "Pendulum-v1", 30_000, **keywords) for name, keywords in ways.items()}


def main() -> None:
    parts = {part.__name__: part for part in (bandit, scores, queue, echo, mpo_scores)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(parts)}. By default all.")
    add_output_flag(parser, "vmpo")
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"There is no part {', '.join(sorted(unknown))}.")
    for name in args.parts or parts:
        results = parts[name]()
        add_results(args.output, {name: results})
        print(name, results, flush=True)


if __name__ == "__main__":
    main()
