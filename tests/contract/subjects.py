"""How the contract suite runs an algorithm. Each has its `SUBJECT` in tests/<name>/subject.py."""

import importlib
from dataclasses import dataclass, field

from gymnasium import spaces

from baselines import RunOptions
from baselines._algorithms import algorithm_module


@dataclass(frozen=True)
class Subject:
    small: dict = field(default_factory=dict)
    """Keywords that give several updates within STEPS."""
    fits_values: dict = field(default_factory=dict)
    """Further keywords with which one state's value is learned within VALUE_STEPS."""
    is_continuous: bool = False

    @property
    def env_id(self):
        return "Pendulum-v1" if self.is_continuous else "CartPole-v1"

    @property
    def action_space(self):
        return spaces.Box(-1, 1, (1,)) if self.is_continuous else spaces.Discrete(2)

    def value(self, model, obs):
        return float(model.value(obs)[0])


STEPS, VALUE_STEPS = 512, 3200


def subject(alg):
    return importlib.import_module(f"tests.{alg}.subject").SUBJECT


def learn(alg, folder, env=None, steps=STEPS, seed=0, keywords=None, **options):
    return algorithm_module(alg, alg).learn(
        network="mlp",
        env=subject(alg).env_id if env is None else env,
        total_timesteps=steps,
        seed=seed,
        options=RunOptions(log_path=folder, **options),
        **{**subject(alg).small, **(keywords or {})},
    )
