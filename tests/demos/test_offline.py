"""What the algorithms that learn from a dataset's rewards have in common."""

import dataclasses

import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError, bc, iql, td3_bc
from tests.demos.support import one_step_data
from tests.envs import Counter

ACTIONS = np.linspace(-1, 1, 200)[:, None]
DATA = one_step_data(ACTIONS, -((ACTIONS[:, 0] - 0.5) ** 2))


def train(alg, data, steps=400):
    env = Counter(action_space=spaces.Box(-1, 1, (1,)))
    keywords = {bc: {"validation_fraction": 0}, iql: {"actor_lr": 3e-3, "tau": 0.1}, td3_bc: {"tau": 0.1}}[alg]
    keywords |= {"preset": False, "lr": lambda f: 0.01 * f, "batch_size": 64, "num_hidden": 16}
    return alg.learn(env=env, total_timesteps=steps, expert_path=data, seed=0, **keywords)


@pytest.mark.parametrize(("alg", "lowest", "highest"), [(bc, -0.05, 0.05), (iql, 0.2, 0.6), (td3_bc, 0.2, 0.6)])
def test_rewards_draw_the_policy_from_the_mean_of_uniform_actions_towards_the_best(alg, lowest, highest):
    assert lowest < train(alg, DATA).predict([1])[0] < highest


@pytest.mark.parametrize(("alg", "column"), [(iql, "rewards"), (td3_bc, "next_observations"), (iql, "terminals")])
def test_data_that_lacks_a_column_is_refused_before_anything_is_written(alg, column, tmp_path):
    with pytest.raises(UsageError, match=f"needs {column}.*which data doesn't give. Use a file from baselines record"):
        train(alg, dataclasses.replace(DATA, **{column: None}))
    assert not list(tmp_path.rglob("progress.csv"))


def test_data_that_never_pays_is_cloned():
    model = train(iql, one_step_data(ACTIONS / 2 + 0.3, np.zeros(200)), steps=200)
    assert model.agent.value_unit == 1 and model.predict([1])[0] == pytest.approx(0.3, abs=0.1)
