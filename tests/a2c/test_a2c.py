from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

from baselines import RunOptions, UsageError, a2c, kit, run
from baselines.a2c.agent import Agent, Batch, actor_critic_loss
from baselines.common.distributions import CategoricalPd
from baselines.kit import tf
from tests import learning
from tests.a2c.updates import compiled
from tests.envs import Counter, Noise
from tests.support import REFERENCE, needs_reference, read_rows


def test_loss_terms_by_hand():
    batch = Batch(None, [0, 1], returns=np.float32([2, 0]), old_values=np.float32([1, 3]))
    pd = CategoricalPd(np.log([[0.25, 0.75], [0.5, 0.5]]))
    loss, terms = actor_critic_loss(pd, np.float32([0, 1]), batch, ent_coef=2, vf_coef=3)
    entropy = (np.log(2) - 0.25 * np.log(0.25) - 0.75 * np.log(0.75)) / 2
    expected = {"policy_loss": (np.log(4) - 3 * np.log(2)) / 2, "value_loss": (4 + 1) / 2, "policy_entropy": entropy}
    assert {name: float(term) for name, term in terms.items()} == pytest.approx(expected)
    assert float(loss) == pytest.approx(-np.log(2) / 2 - 2 * entropy + 7.5)


def test_returns_run_to_the_end_of_the_segment_or_the_episode():
    values, dones = np.float32([[9], [8], [7]]), np.array([[True], [False], [False]])
    steps = {"obs": values, "samples": values, "rewards": np.float32([[1], [2], [3]]), "dones": dones}
    rollout = SimpleNamespace(**steps, values=values, next_values=np.float32([[0], [7], [10]]), states=None, mask=None)
    assert Batch.of(rollout, gamma=0.5).returns.tolist() == [1, 2 + 0.5 * 8, 3 + 0.5 * 10]


def test_rmsprop_starts_from_a_mean_square_of_one_and_has_epsilon_in_the_root():
    variable = tf.Variable([1.0])
    kit.RMSProp(variable, decay=0.75, epsilon=1).apply(tf.constant([3.0]), lr=0.5)
    assert variable.numpy() == pytest.approx(1 - 0.5 * 3 / np.sqrt(0.75 + 0.25 * 9 + 1))


@needs_reference
@pytest.mark.xla
def test_three_updates_match_openai_baselines():
    data = np.load(REFERENCE / "updates" / "a2c_cartpole_update.npz")
    env = Noise(spaces.Box(-np.inf, np.inf, (4,)), spaces.Discrete(2))
    model = a2c.learn("mlp", env, total_timesteps=0, num_hidden=8, preset=False)
    names = [f"{layer}/{part}" for layer in ("pi/mlp_fc0", "pi/mlp_fc1", "pi", "vf") for part in "wb"]
    variables = dict(zip(names, model.optimizer.variables, strict=True))
    for name, variable in variables.items():
        variable.assign(data[f"before/a2c_model/{name}:0"])
    update = compiled(model.agent.update, model)

    batch = Batch(*(data[name].astype(np.float32) for name in ("obs", "actions", "returns", "old_values")))
    losses = [list(update(batch, 7e-4).values()) for _ in range(3)]

    np.testing.assert_allclose(losses, data["losses"], atol=1e-6, rtol=0)
    for name, variable in variables.items():
        np.testing.assert_allclose(variable.numpy(), data[f"after/a2c_model/{name}:0"], atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("flag", "factors"), [("linear", [11 / 20, 1 / 20]), ("constant", [1, 1]), ("lambda p: p", [9 / 20, 19 / 20])]
)
def test_the_schedule_is_read_at_a_segments_last_step(flag, factors, monkeypatch):
    monkeypatch.setattr(Agent, "update", lambda self, batch, lr: {"policy_loss": 0, "lr": lr})
    flags = "--alg=a2c --env=CartPole-v1 --num_timesteps=20 --num_env=2 --nsteps=5 --lr=2 --log_path=run"
    run.main([*flags.split(), f"--lrschedule={flag}"])
    assert [float(row["lr"]) for row in read_rows("run/progress.csv")] == pytest.approx(2 * np.array(factors))


def test_inspect_by_hand():
    model = a2c.learn("mlp", Counter(), total_timesteps=0, num_layers=0, preset=False)
    model.policy_head.head.set_weights([np.log([[1, 3]]), np.zeros(2)])
    model.value_head.set_weights([np.array([[4]]), np.array([1])])
    found = model.inspect([2.0], action=0)
    assert [found.value, *found.probabilities, found.log_prob] == pytest.approx([9, 0.1, 0.9, np.log(0.1)])
    assert found.q_values is None


def test_an_unknown_schedule_is_refused():
    with pytest.raises(UsageError, match="Did you mean linear"):
        a2c.learn("mlp", Counter(), lrschedule="linaer")


def test_the_log_has_the_keys_of_openai_baselines_and_observations_are_standardised():
    options = RunOptions(log_path="run")
    model = a2c.learn(
        "mlp", Counter(offset=100), 0, 6, 30, log_interval=2, normalize_observations=True, options=options, preset=False
    )
    rows = read_rows("run/progress.csv")
    keys = "nupdates total_timesteps fps policy_entropy value_loss explained_variance eprewmean eplenmean"
    assert {key for key in rows[0] if not key.startswith("run/")} == set(keys.split())
    assert [row["total_timesteps"] for row in rows] == ["6", "12", "24", "30"]
    assert model.policy.input_statistics.mean == pytest.approx(101, abs=0.1)


@pytest.mark.xla
def test_learns_cartpole():
    learning.check_cartpole(a2c.learn, nsteps=32, lr=0.05, value_network="copy")
