"""Sparse rewards: ppo2's curiosity on a chain and beside noise, and demonstrations in a replay.

    python benchmarks/exploration.py chain long_chain
    python benchmarks/exploration.py noise
    python benchmarks/exploration.py demonstrations [--only deepq sac]

Each has its controls. A run's score is the share of paid episodes in its last fifth, exploration included.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
from result_files import add_output_flag, add_results, read_results

from baselines import bench, deepq, kit, ppo2, sac, td3
from baselines.kit.curiosity import Curiosity

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # for the envs in tests/

CHAIN, STEERED_CHAIN = "tests.curiosity.envs:SparseChain-v0", "tests.curiosity.envs:SteeredChain-v0"
CHAIN_STEPS, LONG_CHAIN_STEPS = 60_000, 100_000
WITH_REPLAY: dict[str, tuple[Any, ...]] = {
    "deepq": (deepq.learn, CHAIN, {"env_kwargs": {"length": 10}}, 15_000),
    "deepq_gamma": (deepq.learn, CHAIN, {"env_kwargs": {"length": 12}, "gamma": 0.9}, 15_000),
    "sac": (sac.learn, STEERED_CHAIN, {"env_kwargs": {"length": 10}}, 4_000),
    "td3": (td3.learn, "MountainCarContinuous-v0", {}, 12_000),
}


def scores(learn: Callable[..., Any], seeds: list[int], **keywords: Any) -> dict[str, Any]:
    found: dict[str, Any] = {"first_paid_at": [], "score": []}
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            learn(seed=seed, log_path=folder, log_format=[], checkpoint_interval=0, **keywords)
            episodes = bench.load_results(folder)
        is_paid, ends = episodes["r"] > 0, episodes["l"].cumsum()
        found["first_paid_at"].append(int(ends[is_paid].iloc[0]) if is_paid.any() else None)
        found["score"].append(round(float(is_paid[ends > 0.8 * keywords["total_timesteps"]].mean()), 2))
    return {"env": keywords["env"], "steps": keywords["total_timesteps"], "seeds": seeds, **found}


def chain(args: argparse.Namespace) -> dict[str, Any]:
    def run(method: str | None) -> dict[str, Any]:
        return scores(ppo2.learn, args.seeds, env=CHAIN, total_timesteps=CHAIN_STEPS, curiosity=method)

    results = {method or "none": run(method) for method in ("icm", "disagreement", None)}
    with mock.patch.multiple(Curiosity, errors=lambda _, obs, *rest: np.ones(len(obs)), train=lambda *_: {}):
        return results | {"constant_bonus": run("icm")}


def long_chain(args: argparse.Namespace) -> dict[str, Any]:
    """ICM takes longer."""
    task = {"env": CHAIN, "total_timesteps": LONG_CHAIN_STEPS}
    return {method or "none": scores(ppo2.learn, args.seeds, curiosity=method, **task) for method in ("icm", None)}


def noise(args: argparse.Namespace) -> dict[str, Any]:
    from tests.curiosity.noise import noise_ratios

    return {f"seed {seed}": {name: round(x, 3) for name, x in noise_ratios(seed).items()} for seed in args.seeds}


def expert_episode(env: Any) -> kit.Demonstrations:
    """Straight down a chain, or pushing the car the way that it moves."""

    def act(obs: Any) -> Any:
        if not hasattr(env.unwrapped, "code"):
            return np.float32([1 if obs[1] > 0 else -1])
        choice = env.unwrapped.code[obs]
        return np.float32([choice + 0.5]) if env.action_space.shape else choice

    obs, actions, rewards, is_over = [env.reset(seed=1000)[0]], [], [], False
    while not is_over:
        actions.append(act(obs[-1]))
        shown, reward, is_over, *_ = env.step(actions[-1])
        obs, rewards = [*obs, shown], [*rewards, reward]
    return kit.recorded_episode("The expert", obs, actions, rewards, is_terminal=True)


def demonstrations(args: argparse.Namespace) -> dict[str, Any]:
    results = {}
    for name in args.only:
        learn, env, keywords, steps = WITH_REPLAY[name]
        env_kwargs, task = keywords.get("env_kwargs", {}), {"env": env, "total_timesteps": steps, **keywords}
        for key, expert in ((name, expert_episode(gymnasium.make(env, **env_kwargs))), (f"{name} without", None)):
            results[key] = env_kwargs | scores(learn, args.seeds, expert_path=expert, **task)
    return results


def main() -> None:
    parts = {part.__name__: part for part in (chain, long_chain, noise, demonstrations)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", choices=WITH_REPLAY, default=list(WITH_REPLAY), help="For demonstrations.")
    add_output_flag(parser, "exploration")
    args = parser.parse_args()
    for part in args.parts:
        results = parts[part](args)
        add_results(args.output, {part: read_results(args.output).get(part, {}) | results})
        print(part, results)


if __name__ == "__main__":
    main()
