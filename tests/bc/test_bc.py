import math
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, bc
from baselines.bc.agent import cloning_loss, rcal_penalty
from baselines.common.distributions import CategoricalPd, DiagGaussianPd
from baselines.kit import keras, recorded_episode, tf
from tests.demos.support import balance_pole, played
from tests.envs import Counter, Identity
from tests.shortcuts import unoptimized_graphs
from tests.support import read_rows, stop_at

GAUSSIAN = [[0.0, 1.0, math.log(2), 0.0], [1.0, -1.0, 0.0, 0.0]]
ACTIONS = np.float32([[1, 1], [0, 2]])


def train(env, demos, steps, options=None, **keywords):
    options = RunOptions(log_path="run", **(options or {}))
    return bc.learn(
        env=env, expert_path=demos, total_timesteps=steps, seed=0, options=options, preset=False, **keywords
    )


def test_logp_loss():
    first, second = 0.5 * 0.25 + math.log(2), 0.5 * (1 + 9)
    expected = (first + second) / 2 + math.log(2 * math.pi)
    assert float(cloning_loss(DiagGaussianPd(GAUSSIAN), ACTIONS, None, 0)) == pytest.approx(expected)


def test_mse_loss_is_of_a_sampled_action():
    noise = tf.constant([[1.0, 0.0], [0.0, 2.0]])  # the samples are (2, 1) and (1, 1)
    assert float(cloning_loss(DiagGaussianPd(GAUSSIAN), ACTIONS, noise, 0)) == pytest.approx((1 + 0 + 1 + 1) / 4)


def test_the_peer_term_takes_whole_actions_of_other_examples():
    own, others = (1 + 0 + 1 + 9) / 4, (0 + 1 + 0 + 4) / 4
    loss = cloning_loss(DiagGaussianPd(GAUSSIAN), ACTIONS, tf.zeros((2, 2)), 0.1)
    assert float(loss) == pytest.approx(own - 0.1 * others)
    loss = cloning_loss(CategoricalPd(np.log([[0.8, 0.2], [0.4, 0.6]])), tf.constant([0, 1]), None, 0.5)
    assert float(loss) == pytest.approx(-math.log(0.8 * 0.6) / 2 + 0.5 * math.log(0.2 * 0.4) / 2)


def test_rcal_penalty():
    logits, next_logits = tf.constant([[1.0, 2.0], [-3.0, 0.0]]), tf.constant([[10.0, 0.0], [7.0, 8.0]])
    penalty = rcal_penalty(logits, tf.constant([1, 0]), next_logits, tf.constant([0.5, 0.0]))
    assert float(penalty) == pytest.approx((abs(2 - 5) + abs(-3)) / 2)


def test_rcal_makes_the_logits_into_values_without_rewards():
    env = Counter()
    model = train(env, played(env, lambda obs: 1), 600, rcal_coef=1, gamma=0.5, lr=lambda f: 0.01 * f, num_hidden=8)
    logits = model.policy.distribution(tf.constant([[0.0], [1.0], [2.0]])).logits.numpy()
    assert logits[:, 1] == pytest.approx([0, 0, 0], abs=0.05) and (logits[:, 0] < -3).all()


def test_clones_a_pole_balancer_without_stepping_the_env():
    model = train("CartPole-v1", played("CartPole-v1", balance_pole), 1000, lr=3e-3)
    assert baselines.evaluate(model, episodes=5, seed=9).returns.mean() > 450
    assert not list(Path("run").glob("*monitor.csv"))


@pytest.mark.parametrize("loss", ["logp", "mse"])
def test_clones_continuous_actions_and_narrows_its_deviation(loss):
    env = Identity(spaces.Box(-1, 1, (2,)))
    model = train(env, played(env, lambda obs: -obs), 500, loss=loss, lr=lambda f: 0.01 * f, num_hidden=16)
    assert model.predict([0.5, -0.25])[0] == pytest.approx([-0.5, 0.25], abs=0.05)
    assert model.inspect([0, 0]).std.max() < math.exp(-1)


def test_the_end_of_the_file_is_held_out_of_training_and_of_the_statistics():
    demos = recorded_episode("demos", np.repeat([[100.0], [200.0]], [8, 2], axis=0), [0] * 8 + [1] * 2)
    model = train(Counter(), demos, 200, validation_fraction=0.2, lr=0.01, num_hidden=8, log_interval=100)
    last = read_rows("run/progress.csv")[-1]
    assert float(last["loss"]) < 0.2 and float(last["validation_loss"]) > 0.7
    assert baselines.load("run").ob_rms.mean == model.ob_rms.mean == pytest.approx(100, abs=0.2)


@unoptimized_graphs()
def test_a_resume_takes_the_same_demonstrations_from_anywhere_and_no_others():
    for name, action in (("first", 0), ("moved", 0), ("other", 1)):
        np.savez(name, obs=np.zeros((4, 1)), acs=np.full(4, action))
    train(Counter(), "first.npz", 200, {"callbacks": [stop_at(100)]}, num_layers=0)
    with pytest.raises(UsageError, match="expert_path was 4 steps with the checksum"):
        train(Counter(), "other.npz", 200, {"resume": True}, num_layers=0)
    train(Counter(), "moved.npz", 200, {"resume": True}, num_layers=0)
    assert [row["total_timesteps"] for row in read_rows("run/progress.csv")] == ["100", "200"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"demos": None}, "Set expert_path"),
        ({"loss": "mse"}, "mse loss needs Box actions"),
        ({"rcal_coef": 1}, "rcal_coef needs next_observations and terminals apart from timeouts, which demos"),
        (
            {
                "rcal_coef": 1,
                "env": Counter(action_space=spaces.Box(0, 1)),
                "demos": recorded_episode("demos", [[0.0]], [[0.5]]),
            },
            "RCAL needs Discrete actions",
        ),
        ({"gamma": 0.5}, "With no rcal_coef, gamma"),
        ({"validation_fraction": 1}, "nothing to train on"),
        ({"options": {"target_return": 1}}, "Set eval_env"),
        ({"network": "lstm"}, "bc can't train a recurrent network"),
    ],
)
def test_what_cannot_work_is_refused_before_any_file_is_written(keywords, message):
    with pytest.raises(UsageError, match=message):
        train(**{"env": Counter(), "demos": recorded_episode("demos", [[0.0]], [1]), "steps": 100, **keywords})
    assert not Path("run").exists()


def test_inspect_gives_the_shares_of_the_demonstrated_actions():
    demos = recorded_episode("demos", np.zeros((4, 1)), [0, 1, 1, 1])
    model = train(Counter(), demos, 300, validation_fraction=0, lr=lambda f: 0.02 * f, num_layers=0)
    found = model.inspect([0], 1)
    assert found.probabilities == pytest.approx([0.25, 0.75], abs=0.02)
    assert found.log_prob == pytest.approx(math.log(found.probabilities[1]))


def test_a_users_network_is_cloned_in_training_mode():
    norm, demos = keras.layers.BatchNormalization(momentum=0.9), recorded_episode("demos", [[3.0], [5.0]], [0, 1])
    train(Counter(), demos, 100, network=norm, normalize_observations=False, validation_fraction=0)
    assert norm.moving_mean.numpy() == pytest.approx([4], abs=0.1)
