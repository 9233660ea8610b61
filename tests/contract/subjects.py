"""How the contract suite runs an algorithm. Each has its `SUBJECT` in tests/<name>/subject.py."""

import importlib
from dataclasses import dataclass, field

import numpy as np
from gymnasium import spaces

from baselines import RunOptions
from baselines._algorithms import find_algorithm
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecNormalize


@dataclass(frozen=True)
class Subject:
    """An algorithm that needs other envs than these overrides the methods."""

    small: dict = field(default_factory=dict)
    """Keywords that give several updates within STEPS."""
    fits_values: dict = field(default_factory=dict)
    """Further keywords with which one state's value is learned within VALUE_STEPS."""
    is_continuous: bool = False
    only_actions: tuple = ()
    """The kinds of action space that it takes, if not all."""
    uses_env: bool = True
    """Whether it steps the env at all."""
    uses_rewards: bool = True
    # What an algorithm can't have. test_refusals.py checks that it refuses each.
    has_network: bool = True
    """Without one, its weights also start the same for every seed."""
    takes_normalizer: bool = True
    richest_observations: spaces.Space | None = None
    """For one that takes no images: the most awkward space that it does take."""

    @property
    def env_id(self):
        return "Pendulum-v1" if self.is_continuous else "CartPole-v1"

    @property
    def action_space(self):
        return spaces.Box(-1, 1, (1,)) if self.is_continuous else spaces.Discrete(2)

    def value(self, model, obs):
        return float(model.value(obs)[0])

    def keywords_for(self, env):
        return {}

    def keywords_in_units(self, env):
        """Those that are given in the units of this `Aim`."""
        return {}

    def without_units(self, weights, env):
        """For weights that are in the units of this `Aim`: as they would be in units near 1."""
        return weights

    def adapted(self, env):
        """An env of tests/envs.py, in the form that the algorithm takes."""
        return env

    def observations(self, model):
        return np.random.default_rng(0).standard_normal((50, *model.make_env().observation_space.shape), np.float32)

    def env_for_ranks(self):
        return VecNormalize(make_vec_env(self.env_id, None, 1, 0, env_kwargs={"max_episode_steps": 25}))

    def statistics(self, model, env):
        """What the ranks share besides the weights, after training on `env_for_ranks`."""
        of_parts = [np.ravel([rms["mean"], rms["var"]]) for rms in env._get_statistics()["observations"] if rms]
        return np.concatenate([*of_parts, [env.ret_rms.var]])


STEPS, VALUE_STEPS = 512, 3200


def subject(alg):
    return importlib.import_module(f"tests.{alg}.subject").SUBJECT


def one_layer(alg):
    """Keywords with which its networks take a third less time to build and to trace."""
    return {"num_layers": 1} if "num_hidden" in subject(alg).small else {}


def learn(alg, folder, env=None, steps=STEPS, seed=0, keywords=None, **options):
    env = subject(alg).env_id if env is None else env
    own = {"network": "mlp", **subject(alg).small, **(subject(alg).keywords_for(env) if steps else {})}
    if not isinstance((keywords or {}).get("network", ""), str):
        own = {
            name: value for name, value in own.items() if name not in ("num_hidden", "num_layers", "hidden", "layers")
        }
    return find_algorithm(alg).learn(
        env=env,
        total_timesteps=steps,
        seed=seed,
        preset=False,
        options=RunOptions(log_path=folder, **options),
        **own | (keywords or {}),
    )
