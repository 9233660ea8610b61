"""The tasks of race.py, with the RL Zoo's settings for the peers."""

from dataclasses import dataclass
from typing import Any

from speed_rows import SB3, SBX

from baselines._formulas import Formula

PEER_CLASSES = {"sac": "SAC", "ppo2": "PPO", "deepq": "DQN"}
_USUAL_N_STEP = {"HalfCheetah-v5": 1, "Hopper-v5": 3}  # what our n_step=None comes to, which the peers lack


@dataclass(frozen=True)
class Race:
    alg: str
    env: str
    mark: float
    steps: int
    """The budget, over which schedules run."""
    eval_interval: int
    zoo: dict[str, Any]
    """The peer's keywords, with num_env and normalize for its env."""
    contenders: tuple[tuple[str, str], ...] = ((SBX, "Zoo"), (SBX, "defaults"), (SB3, "Zoo"), (SB3, "defaults"))


_ZOO_HOPPER_PPO = {
    **{"normalize": True, "n_steps": 512, "batch_size": 32, "n_epochs": 5, "learning_rate": 9.8e-5, "gamma": 0.999},
    **{"gae_lambda": 0.99, "ent_coef": 0.0023, "vf_coef": 0.84, "max_grad_norm": 0.7},
    "policy_kwargs": {"net_arch": [256, 256], "activation_fn": "relu", "log_std_init": -2, "ortho_init": False},
}
_ZOO_LANDER_PPO = {"num_env": 16, "n_steps": 1024, "n_epochs": 4, "gamma": 0.999, "gae_lambda": 0.98, "ent_coef": 0.01}
_ZOO_LANDER_DQN = {
    **{"learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50_000, "learning_starts": 0, "train_freq": 4},
    **{"gradient_steps": 4, "target_update_interval": 250, "exploration_final_eps": 0.1},
    "exploration_fraction": 0.04,  # the Zoo's 12,000 steps
    "policy_kwargs": {"net_arch": [256, 256]},
}
# The Zoo's SAC differs from the defaults only in this warm-up, and Stable-Baselines3 is slower at the same updates.
_MUJOCO_SAC: dict[str, Any] = {"zoo": {"learning_starts": 10_000}, "contenders": ((SBX, "Zoo"),)}

RACES = {
    "cheetah_sac": Race("sac", "HalfCheetah-v5", 5000, 1_000_000, 10_000, **_MUJOCO_SAC),
    "hopper_sac": Race("sac", "Hopper-v5", 2000, 1_000_000, 10_000, **_MUJOCO_SAC),
    "pendulum_sac": Race("sac", "Pendulum-v1", -200, 20_000, 500, {"learning_rate": 1e-3}),
    "hopper_ppo2": Race("ppo2", "Hopper-v5", 2000, 1_000_000, 20_000, _ZOO_HOPPER_PPO),
    "lander_ppo2": Race("ppo2", "LunarLander-v3", 200, 1_000_000, 20_000, _ZOO_LANDER_PPO),
    "lander_deepq": Race("deepq", "LunarLander-v3", 200, 300_000, 5000, _ZOO_LANDER_DQN),
}


def our_settings(metadata: dict[str, Any]) -> dict[str, Any]:
    """The peer's keywords that come nearest to those of our run. It has no double or duelling DQN."""
    ours, envs, alg = metadata["arguments"], metadata["num_envs"], metadata["algorithm"]
    network = metadata["network"]["policy"]["options"]
    layers = [network["num_hidden"]] * network["num_layers"] + ours.get("hiddens", [])
    keywords = {"num_env": envs, "normalize": metadata["normalize"] is not None, "gamma": ours["gamma"]}
    keywords["policy_kwargs"] = {"net_arch": layers, "activation_fn": network["activation"]}
    if isinstance(ours["lr"], str):
        keywords["schedules"] = {"learning_rate": [Formula(ours["lr"])(point / 100) for point in range(101)]}
    else:
        keywords["learning_rate"] = ours["lr"]
    if alg == "ppo2":
        keywords |= {"n_steps": ours["nsteps"], "batch_size": envs * ours["nsteps"] // ours["nminibatches"]}
        return keywords | {"n_epochs": ours["noptepochs"], "gae_lambda": ours["lam"], "ent_coef": ours["ent_coef"]}
    keywords |= {name: ours[name] for name in ("batch_size", "buffer_size", "learning_starts", "gradient_steps")}
    n_step = ours["n_step"] or _USUAL_N_STEP[metadata["env"]["env_id"]]
    keywords |= {"train_freq": max(ours["train_freq"] // envs, 1), "n_steps": n_step}
    if alg == "sac":
        keywords |= {"policy_delay": ours["policy_delay"], "return_std": 5.0}
        return keywords | {"tau": ours["tau"], "ent_coef": f"auto_{ours['initial_ent_coef']}"}
    keywords |= {name: ours[name] for name in ("exploration_fraction", "exploration_final_eps")}
    return keywords | {"target_update_interval": ours["target_network_update_freq"]}
