import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, ppo2, vmpo
from baselines.vmpo.selection import Selection
from tests.contract.test_own_envs import Masked
from tests.envs import Counter, Noise
from tests.shortcuts import unoptimized_graphs
from tests.vmpo.envs import play_bandit

SMALL = {"network": "mlp", "num_hidden": 4, "seed": 0, "preset": False}
SHORT = {"total_timesteps": 32, "nsteps": 16, "nminibatches": 2, "noptepochs": 2, "seed": 0}


def test_a_bandit_with_large_rewards_is_learned():
    """benchmarks/vmpo.py has more seeds, small rewards, and the controls without Pop-Art and without the bound."""
    chance, kl_ratio = play_bandit(vmpo.learn, unit=1000, seed=0)
    assert chance > 0.9 and kl_ratio < 2


@unoptimized_graphs()
def test_a_recurrent_policy_with_masks_is_the_one_that_acted_until_it_moves():
    rows = []
    keywords = {"network": "lstm", "nlstm": 4, "mask_actions": True, "lr": 0.0, **SHORT}
    vmpo.learn(env=Masked(), callbacks=[lambda status: rows.append(status.metrics)], log_interval=1, **keywords)
    assert [(row["kl_ratio/policy"], row["entropy"]) for row in rows] == [(0, 0)] * 2


def test_composite_actions_have_both_bounds():
    actions = spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.Box(0, 1, (2,)), c=spaces.MultiBinary(2))
    agent = vmpo.learn(env=Noise(spaces.Box(0, 1, (2,)), actions), total_timesteps=0, epsilon_std=0.5, **SMALL).agent
    head = agent.policy.policy_head
    old, new = (head.pdfromflat(np.full((2, *head.param_shape()), x, np.float32)) for x in (0, 1))
    selection = Selection(np.ones(1, np.float32), [0, 1], None, None)
    metrics = agent.policy_loss(old, new, old.mode(), selection)[1]
    assert metrics["kl_ratio/policy"] > 0 and float(metrics["kl_ratio/std"]) == pytest.approx(2 * (1 + np.exp(-2)))


def test_it_starts_from_the_policy_and_the_values_of_ppo2():
    other = ppo2.learn(env=Counter(), total_timesteps=0, **SMALL)
    vmpo.learn(env=Counter(), total_timesteps=0, load_path=other, **SMALL).save("model")
    found, wanted = (model.inspect(np.ones(1)) for model in (baselines.load("model"), other))
    np.testing.assert_equal(found, wanted)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"epsilon_std": 0.1}, "epsilon_std is for Box actions"),
        ({"popart_rate": 2}, "Set it to 1 or less"),
        ({"nminibatches": 7}, "doesn't divide"),
    ],
)
def test_what_cannot_work_is_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        vmpo.learn(env=Counter(), total_timesteps=0, **SMALL | keywords)
