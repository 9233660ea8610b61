import math

import numpy as np
import pytest
from gymnasium import spaces

from baselines.her.agent import actor_loss, cloning_loss, critic_loss, return_bounds
from baselines.her.replay import Sample
from baselines.kit import tf
from tests.her.envs import Point
from tests.her.support import take_steps, train


def tensor(values):
    return tf.constant(values, tf.float32)


@pytest.mark.parametrize(
    ("rewards", "gamma", "clip_return", "expected"),
    [
        ((-1, 0), 0.98, True, (-50, 0)),
        ((-1, 0), 0.98, False, (-math.inf, 0)),
        ((-0.2, 0), 0.98, True, (-50, 0)),
        ((-3, 1), 0.9, True, (-30, 10)),
        ((-1, 0), 1, True, (-math.inf, 0)),
    ],
)
def test_return_bounds(rewards, gamma, clip_return, expected):
    assert return_bounds(*rewards, gamma, clip_return) == pytest.approx(expected)


@pytest.mark.parametrize(("lower", "targets"), [(-10, [-2.8, 0, -10, -1]), (-math.inf, [-2.8, 0, -19, -1])])
def test_the_critics_targets_are_clipped(lower, targets):
    values = np.float32([-1, -2, -3, -4])
    loss = critic_loss(values, tensor([-2.8, 4.5, -19, -1]), (lower, 0))
    assert float(loss) == pytest.approx(np.mean((values - targets) ** 2))


def test_the_actors_loss():
    assert float(actor_loss(tensor([-1, -3]), tensor([[1, 0], [0.5, -0.5]]), 2)) == 2 + 2 * 1.5 / 4


def test_cloning_sums_over_the_rows_that_pass_the_filter():
    actions, shown = tensor([[0, 0], [1, 1], [0, 0]]), tensor([[1, 0], [0, -1], [0.5, 0]])
    assert float(cloning_loss(actions, shown, None)) == 1 + 5 + 0.25
    assert float(cloning_loss(actions, shown, tensor([-1, 0.1, 0]))) == 5


@pytest.mark.parametrize("q_filter", [False, True])
def test_an_update_agrees_with_numpy(q_filter):
    model = train(steps=0, gamma=0.9, action_l2=0.5, relative_goals=True, clip_obs=2, norm_clip=1.5)
    vars(model.agent).update(
        bc_loss=True, q_filter=q_filter, demo_batch_size=10, prm_loss_weight=0.1, aux_loss_weight=0.2
    )
    rng, state = np.random.default_rng(0), model.get_state()
    before = state["weights"] = {name: rng.normal(0, 0.4, w.shape).astype("f") for name, w in state["weights"].items()}
    model.set_state(state)
    model.statistics.mean, model.statistics.std = np.float32([0, 1, 0, -1]), np.float32([1, 2, 3, 1])
    o, ag, g, u, o_2, ag_2 = rng.standard_normal((6, 16, 2), np.float32)
    r, is_terminal = -np.float32(rng.integers(2, size=16)), rng.random(16) < 0.3

    def run(name, *inputs):
        w1, b1, w2, b2 = (before[f"{name}.{index}"] for index in range(4))
        return np.squeeze(np.maximum(np.hstack(inputs) @ w1 + b1, 0) @ w2 + b2)

    s, s_2 = (
        np.clip((np.clip(np.hstack([obs, g - achieved]), -2, 2) - [0, 1, 0, -1]) / [1, 2, 3, 1], -1.5, 1.5)
        for obs, achieved in ((o, ag), (o_2, ag_2))
    )
    y = np.clip(r + 0.9 * ~is_terminal * run("target_critic", s_2, np.tanh(run("target_actor", s_2))), -10, 0)
    pi = np.tanh(run("actor", s))
    q, q_pi = run("critic", s, u), run("critic", s, pi)
    cloning = (((pi - u) ** 2).sum(axis=1) * ((q > q_pi) | (not q_filter)))[6:].sum()
    expected = [np.mean((q - y) ** 2), 0.1 * (0.5 * np.mean(pi**2) - q_pi.mean()) + 0.2 * cloning, cloning]

    stack = Sample(*(part[None] for part in (o, ag, g, u, o_2, ag_2, r, is_terminal)))
    metrics = take_steps(model.agent, stack, critic_lr=0.01)
    assert [metrics[f"loss/{name}_loss"] for name in ("critic", "actor", "cloning")] == pytest.approx(
        expected, rel=1e-4
    )
    moved = {name for name, w in model.get_state()["weights"].items() if not np.array_equal(w, before[name])}
    assert "critic.0" in moved and "actor.0" not in moved


def test_the_targets_move_once_in_a_cycle():
    before, after = (train(steps=steps, polyak=0.75, lr=0.1).get_state()["weights"] for steps in (0, 12))
    for name in ("actor.0", "critic.2"):
        assert not np.allclose(after[name], before[name], atol=0.01)
        assert after[f"target_{name}"] == pytest.approx(0.75 * before[name] + 0.25 * after[name], abs=1e-6)


def test_inspect_gives_the_action_and_its_value_in_the_envs_units():
    env = Point(action_space=spaces.Box(0, 4, (2,)))
    model = train(env, 0, layers=0, normalize_rewards=True)
    state = model.get_state()
    state["weights"] |= {"actor.0": np.zeros((4, 2), "f"), "actor.1": np.arctanh(np.float32([0.5, -0.5]))}
    state["weights"] |= {"critic.0": np.float32([[1], [0], [0], [0], [2], [0]]), "critic.1": np.float32([-3])}
    model.set_state(state | {"reward_range": {"bounds": [-10.0, 0.0]}})
    obs = dict.fromkeys(env.observation_space, np.float32([0.25, 0]))
    own, given = model.inspect(obs), model.inspect(obs, np.float32([0, 2]))
    assert own.mean == pytest.approx([3, 1]) and own.std is None
    assert [own.value, *own.q_values, given.value, *given.q_values] == pytest.approx([-17.5, -17.5, -17.5, -47.5])
