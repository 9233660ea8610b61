"""What the tests of c51, qrdqn, iqn and rainbow share."""

import importlib

from baselines import RunOptions
from tests.contract.subjects import Subject, subject


def make_subject(**own):
    small = {"num_hidden": 8, "hiddens": [], "batch_size": 16, "buffer_size": 200, "learning_starts": 64}
    pace = {"train_freq": 16, "gradient_steps": 1, "target_update_interval": 32, "log_interval": 100}
    fits_values = {"lr": lambda f: 0.05 * f, "n_step": 3, "gradient_steps": 2, "prioritized_replay": False}
    return Subject(
        small=small | pace | {"exploration_fraction": 1} | own, fits_values=fits_values, only_actions=("Discrete",)
    )


def learn(alg, env, steps, options=None, **keywords):
    options = RunOptions(**{"log_path": "run", **(options or {})})
    keywords = {"seed": 0, "preset": False, **subject(alg).small, **keywords}
    return importlib.import_module(f"baselines.{alg}").learn(
        env=env, total_timesteps=steps, options=options, **keywords
    )
