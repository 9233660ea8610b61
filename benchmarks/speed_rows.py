"""The rows of speed.py: for each, our flags and the keywords that make a peer do the same work."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from baselines._algorithms import find_algorithm
from baselines._envs.ids import family_of
from baselines._training.keywords import env_preset

SB3, SBX, CONTRIB = "Stable-Baselines3", "SBX", "sb3-contrib"


@dataclass(frozen=True)
class Row:
    env: str
    flags: dict[str, Any]
    peer_class: str
    peer_keywords: dict[str, Any]
    peers: tuple[str, ...]
    steps: int
    peer_steps: int
    warm_up_steps: int
    """Speed is counted from the first report at or after this step."""
    steps_per_report: int
    steps_key: str = "total_timesteps"
    is_atari: bool = False
    also_two_ranks: bool = False

    @property
    def normalizes(self) -> bool:
        """Everyone does where our preset has it."""
        return env_preset(find_algorithm(self.flags["alg"]), family_of(self.env)).get("normalize", False)

    def command_flags(self, folder: str, ranks: int = 1) -> list[str]:
        own = {"env": self.env, "num_timesteps": self.steps * ranks, "seed": 0, "log_path": folder}
        own["normalize"] = self.normalizes
        return [f"--{name}={value}" for name, value in (self.flags | own).items()]

    def peer_command(self, python: str, **settings: Any) -> list[str]:
        """`settings` are library and threads, and perhaps workers."""
        settings = asdict(self) | {"workers": False, "normalize": self.normalizes} | settings
        return [python, str(Path(__file__).with_name("speed_peer.py")), json.dumps(settings)]


SEPARATE = {"net_arch": {"pi": [64, 64], "vf": [64, 64]}}
# nsteps, nminibatches and noptepochs, as is usual for one env and for several
LONG, SHORT = (2048, 32, 10), (128, 4, 4)


def ppo2(
    env: str, num_env: int, shape: tuple[int, int, int], updates: int, peer_updates: int, also_two_ranks: bool = False
) -> Row:
    is_atari, (nsteps, nminibatches, noptepochs) = "NoFrameskip" in env, shape
    batch = num_env * nsteps
    flags = {"alg": "ppo2", "num_env": num_env, "nsteps": nsteps, "nminibatches": nminibatches}
    flags |= {"noptepochs": noptepochs, "value_network": "shared" if is_atari else "copy", "lr": 3e-4, "ent_coef": 0}
    flags |= {"cliprange": 0.2, "cliprange_vf": 0.2, "noise_hold": 0, "log_interval": 1}
    keywords = {"learning_rate": 3e-4, "n_steps": nsteps, "batch_size": batch // nminibatches, "n_epochs": noptepochs}
    keywords |= {
        "ent_coef": 0.0,
        "clip_range": 0.2,
        "clip_range_vf": 0.2,
        "policy_kwargs": {} if is_atari else SEPARATE,
    }
    peers = (SB3,) if is_atari else (SB3, SBX)
    lengths = (updates * batch, peer_updates * batch, 2 * batch, batch)
    return Row(env, flags, "PPO", keywords, peers, *lengths, "misc/total_timesteps", is_atari, also_two_ranks)


def a2c() -> Row:
    flags = {"alg": "a2c", "num_env": 1, "nsteps": 5, "value_network": "copy", "lr": 7e-4, "lrschedule": "constant"}
    flags |= {"ent_coef": 0, "log_interval": 100}
    keywords = {"n_steps": 5, "learning_rate": 7e-4, "ent_coef": 0.0, "policy_kwargs": SEPARATE}
    return Row("CartPole-v1", flags, "A2C", keywords, (SB3,), 30_000, 6000, 1000, 500)


def trpo_mpi() -> Row:
    flags = {"alg": "trpo_mpi", "num_env": 1, "timesteps_per_batch": 1024, "num_hidden": 64, "max_kl": 0.01}
    flags |= {"cg_iters": 10, "cg_damping": 0.1, "lam": 0.98, "vf_iters": 5, "vf_stepsize": 1e-3}
    flags |= {"normalize_observations": False}
    keywords = {"n_steps": 1024, "target_kl": 0.01, "cg_max_steps": 10, "cg_damping": 0.1, "gae_lambda": 0.98}
    keywords |= {"n_critic_updates": 5, "batch_size": 64, "learning_rate": 1e-3, "sub_sampling_factor": 5}
    keywords |= {"line_search_shrinking_factor": 0.5, "policy_kwargs": SEPARATE}
    return Row("CartPole-v1", flags, "TRPO", keywords, (CONTRIB,), 102_400, 12_288, 2048, 1024, "TimestepsSoFar")


def deepq() -> Row:
    shared = {"batch_size": 32, "buffer_size": 50_000, "learning_starts": 1000, "train_freq": 1, "gradient_steps": 1}
    shared |= {"gamma": 0.99, "exploration_fraction": 0.1, "exploration_final_eps": 0.02}
    flags = {"alg": "deepq", "num_env": 1, "num_hidden": 64, "activation": "relu", "hiddens": "[]", "dueling": False}
    flags |= {"lr": 5e-4, "n_step": 1, "target_network_update_freq": 500, "print_freq": 10, **shared}
    keywords = {"learning_rate": 5e-4, "target_update_interval": 500, "policy_kwargs": {"net_arch": [64, 64]}, **shared}
    return Row("CartPole-v1", flags, "DQN", keywords, (SB3, SBX), 16_000, 5000, 2000, 500, "steps")


def continuous(alg: str) -> Row:
    shared = {"batch_size": 256, "buffer_size": 1_000_000, "learning_starts": 300, "tau": 0.005, "gamma": 0.99}
    flags = {"alg": alg, "num_env": 1, "num_hidden": 256, "activation": "relu", "n_step": 1, **shared}
    keywords = {"learning_rate": 3e-4, "train_freq": 1, "gradient_steps": 1, "policy_kwargs": {"net_arch": [256, 256]}}
    if alg == "ddpg":
        flags |= {"actor_lr": 3e-4, "critic_lr": 3e-4, "nb_rollout_steps": 1, "nb_train_steps": 1}
        flags |= {"nb_epoch_cycles": 100, "noise_type": "normal_0.1", "critic_l2_reg": 0}
        flags |= {"normalize_observations": False, "layer_norm": False}
    else:
        flags |= {"lr": 3e-4, "train_freq": 1, "gradient_steps": 1, "log_interval": 100}
        flags["policy_delay"] = 2 if alg == "td3" else 1
    steps_key = "total/steps" if alg == "ddpg" else "total_timesteps"
    return Row("HalfCheetah-v5", flags, alg.upper(), keywords | shared, (SB3, SBX), 1600, 1200, 500, 100, steps_key)


ROWS = {
    "cartpole": ppo2("CartPole-v1", 1, LONG, updates=100, peer_updates=6),
    "cheetah": ppo2("HalfCheetah-v5", 1, LONG, updates=30, peer_updates=6, also_two_ranks=True),
    "cartpole64": ppo2("CartPole-v1", 64, SHORT, updates=60, peer_updates=16),
    "pong": ppo2("PongNoFrameskip-v4", 8, SHORT, updates=8, peer_updates=5),
    "a2c": a2c(),
    "trpo_mpi": trpo_mpi(),
    "deepq": deepq(),
    **{alg: continuous(alg) for alg in ("ddpg", "td3", "sac")},
}


def add_rows_flag(parser: argparse.ArgumentParser, choices: Sequence[str] = tuple(ROWS)) -> None:
    def names(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"the rows are {', '.join(choices)}")
        return text.split(",")

    parser.add_argument("--rows", type=names, default=",".join(choices), help="Default: %(default)s.")


def add_peer_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peer_python", default=sys.executable, help="The Python that has the peers.")
