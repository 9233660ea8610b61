import math

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper

import baselines
from baselines import UsageError, option_critic
from baselines._mpi.communicator import ALONE, Communicator
from baselines.kit import tf
from baselines.option_critic.agent import Agent
from baselines.option_critic.option_critic import option_metrics
from baselines.option_critic.policy import option_chances
from baselines.ppo2.agent import Coefficients
from tests.envs import Masked, Noise
from tests.export.comparing import assert_exports_as_it_predicts
from tests.export.conftest import server  # noqa: F401
from tests.option_critic.contexts import right_option_share
from tests.shortcuts import unoptimized_graphs
from tests.support import read_rows

LINE, SMALL = spaces.Box(-1, 1, (1,)), {"preset": False, "seed": 0, "num_hidden": 8, "log_path": "run"}
STOPS, CHOOSER, INTERESTS, Q = np.array([0.2, 0.6]), np.array([0.25, 0.75]), np.array([0.9, 0.1]), np.array([1.0, 3.0])
V = 0.75 * 1 + 0.25 * 3  # the options are drawn with 0.225 : 0.075
COST = 0.5


def logit(chances):
    return np.log(chances / (1 - chances))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The same everywhere: option o takes action o with 0.8, and the rest is as above."""
    keywords = SMALL | {"num_options": 2, "deliberation_cost": COST, "log_path": tmp_path_factory.mktemp("run")}
    model = option_critic.learn(env=Noise(LINE, spaces.Discrete(2)), total_timesteps=0, **keywords)
    outputs = np.concatenate([np.log([0.8, 0.2, 0.2, 0.8]), logit(STOPS), np.log(CHOOSER), logit(INTERESTS)])
    for layer, bias in ((model.policy_head.head, outputs), (model.value_head, Q)):
        layer.set_weights([np.zeros(layer.kernel.shape), bias])
    model.policy.refresh()
    return model


def four_steps(model):
    """Option 0 starts and goes on, and option 1 takes over and terminates. Option 1 starts the next episode."""
    obs, options = np.zeros((4, 1), np.float32), np.float32([[1, 0], [0, 1], [0, 0]])
    columns = {
        "obs": obs,
        "next_obs": obs,
        "actions": np.array([0, 1, 1, 0]),
        "rewards": np.float32([1, 2, 4, 8]),
        "is_terminal": np.arange(4) == 2,
        "is_last": np.arange(4) == 2,
        "previous": options[[2, 0, 0, 2]],
        "running": options[[0, 0, 1, 1]],
        "is_drawn": np.array([True, False, True, True]),
        "parameters": model.policy.outputs(obs),
    }
    return {name: column[:, None] for name, column in columns.items()}


@pytest.mark.parametrize("lam", [0, 0.5, 1])
def test_returns_pay_for_stops_and_go_on_from_the_value_on_arrival(model, lam):
    arrival, costs = (1 - STOPS) * Q + STOPS * V, COST * STOPS
    second = 2 + 0.9 * (-costs[0] + (1 - lam) * arrival[0] + lam * 4)
    expected = [1 + 0.9 * (-costs[0] + (1 - lam) * arrival[0] + lam * second), second, 4]
    batch = model.batch_of(four_steps(model), 0.9, lam)
    assert batch.steps.returns == pytest.approx([*expected, 8 + 0.9 * (arrival[1] - costs[1])], abs=1e-4)
    assert batch.steps.old_values == pytest.approx([1, 1, 3, 3])


def test_each_head_gets_its_gradient(model):
    batch = model.batch_of(four_steps(model), 0.9, 1)
    with tf.GradientTape() as tape:
        loss, terms = model.loss(batch, Coefficients(0, 0.2, None, 0))
    of_outputs, of_values = tape.gradient(loss, [model.policy_head.head.bias, model.value_head.bias])
    found, returns = model.policy.heads(of_outputs.numpy()[None]), batch.steps.returns

    # Only option 0 was ever the previous one, in two steps of four.
    assert found.stops[0] == pytest.approx([2 / 4 * 0.2 * 0.8 * (1 - V + COST), 0], abs=1e-5)
    errors = Q[[0, 0, 1, 1]] - returns
    assert of_values.numpy() == pytest.approx(0.5 * errors.reshape(2, 2).sum(1) / 4, abs=1e-5)
    advantages = -(errors - errors.mean()) / errors.std()
    of_first_actions = -(advantages * [0.2, -0.8, -0.2, 0.8]).reshape(2, 2).sum(1) / 4
    assert found.actions[0] == pytest.approx(np.outer(of_first_actions, [1, -1]).ravel(), abs=1e-5)

    # By the log-odds of option 0. The second step drew nothing.
    slope = -((returns - V) * [0.25, 0, -0.75, -0.75]).sum() / 4 + 0.01 * 0.75 * 0.25 * math.log(3)
    assert found.chooser[0] == pytest.approx([slope, -slope], abs=1e-4)
    assert found.interests[0] == pytest.approx([slope, -slope] * (1 - INTERESTS), abs=1e-4)
    assert float(terms["loss/approxkl"]) == pytest.approx(0, abs=1e-10)


def test_without_interests_the_chooser_alone_draws():
    model = option_critic.learn(env=Noise(LINE), total_timesteps=0, num_options=2, interest=False, **SMALL)
    heads = model.policy.heads(np.concatenate([np.zeros(model.policy_head.head.units - 2), np.log(CHOOSER)])[None])
    assert option_chances(heads)[0] == pytest.approx(CHOOSER, abs=1e-5)


def test_sampled_options_start_and_stop_at_their_rates(model):
    obs, rng = np.zeros((20_000, 1), np.float32), np.random.default_rng(0)
    actions, state = model.policy.decide(model.policy.outputs, obs, np.zeros((len(obs), 2)), None, rng)
    assert state.mean(0) == pytest.approx([0.75, 0.25], abs=0.01)
    assert np.mean(actions == state.argmax(1)) == pytest.approx(0.8, abs=0.01)
    noise = model.policy_head.draw_noise(rng, (len(obs),))
    _, following, is_drawn = model.policy.advance(model.policy.outputs(obs), state, None, noise)
    assert state[is_drawn].sum(0) / state.sum(0) == pytest.approx(STOPS, abs=0.02)
    assert np.array_equal(following[~is_drawn], state[~is_drawn])


def test_predict_follows_an_option_until_it_has_probably_stopped(model):
    state, seen = np.float32([[0, 1]]), []
    assert model.inspect([0], state=state).value == pytest.approx(0.4 * 3 + 0.6 * V, abs=1e-4)
    for _ in range(5):
        action, state = model.predict([0], state=state)
        seen.append([action, *state[0]])
    np.testing.assert_allclose(seen, [[0, chance, 0] for chance in (1, 0.8, 0.64, 0.512, 1)], atol=1e-6)
    assert model.predict([0], state=[[0.9, 0]], done=True)[1].tolist() == [[1, 0]]
    assert model.inspect([0], 1).log_prob == pytest.approx(math.log(0.2))


def test_lengths_and_use():
    running, is_drawn = np.eye(3)[[0, 0, 0, 1, 0, 1]], np.array([1, 0, 0, 1, 1, 1], bool)
    found = option_metrics(running, is_drawn, Communicator(ALONE))
    assert [found[f"options/{key}"] for key in ("length", "length_0", "length_1", "use_2")] == [1.5, 2, 1, 0]
    assert found["options/use_0"] == pytest.approx(4 / 6)


@unoptimized_graphs()
def test_interests_alone_learn_which_of_two_fixed_options_to_start():
    """benchmarks/options.py has the control."""
    assert right_option_share(True, 0, "run") > 0.9
    assert read_rows("run/progress.csv")[-1]["options/length"] == "1.0"


def test_options_last_through_rollouts_and_end_with_episodes_in_envs_that_reset_late(monkeypatch):
    collected, batch_of = [], Agent.batch_of
    monkeypatch.setattr(Agent, "batch_of", lambda self, x, *rest: collected.append(x) or batch_of(self, x, *rest))
    monkeypatch.setattr(Agent, "update", lambda *_: {})
    env = VectorWrapper(SyncVectorEnv([Masked] * 2, autoreset_mode=AutoresetMode.NEXT_STEP))  # it checks the actions
    option_critic.learn(env=env, total_timesteps=120, nsteps=6, mask_actions=True, **SMALL)
    names = "previous", "running", "is_last", "is_drawn"
    previous, running, is_last, is_drawn = (np.concatenate([steps[name] for steps in collected]) for name in names)
    assert is_last.any() and not is_drawn.all() and is_drawn[1:][is_last[:-1]].all()
    assert np.array_equal(previous[1:], running[:-1] * ~is_last[:-1, :, None])
    assert np.array_equal(previous[~is_drawn], running[~is_drawn])


@unoptimized_graphs()
def test_mixed_actions_train_and_export(server):  # noqa: F811
    actions = spaces.Dict(a=spaces.Box(0, 9, (2,)), b=spaces.MultiDiscrete([2, 3]), c=spaces.MultiBinary(2))
    trained = option_critic.learn(env=Noise(LINE, actions), total_timesteps=32, nsteps=16, noptepochs=1, **SMALL)
    assert len(np.unique(trained.policy_head.logstd)) == 4 * 2
    loaded = baselines.load("run")
    ports = assert_exports_as_it_predicts(
        server, loaded, lambda rows, seed: np.random.default_rng(seed).standard_normal((rows, 1), "f4")
    )
    assert ports == ["observation", "state"]


@pytest.mark.parametrize(
    ("keywords", "message"), [({"num_options": 1}, "from 2 to 256"), ({"network": "lstm"}, "can't train a recurrent")]
)
def test_what_cannot_work_is_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        option_critic.learn(env="CartPole-v1", total_timesteps=99, **keywords)
