import math

import numpy as np
import pytest

from baselines._tensor.backend import tf
from baselines.her._loss import actor_loss, cloning_loss, critic_loss, return_bounds
from baselines.her._replay import Sample
from tests.her.support import train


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
    values, rewards = np.float32([-1, -2, -3, -4]), tensor([-1, 0, -1, -1])
    loss = critic_loss(values, rewards, tensor([0.9, 0.9, 0.9, 0]), tensor([-2, 5, -20, -7]), (lower, 0))
    assert float(loss) == pytest.approx(np.mean((values - targets) ** 2))


def test_the_actors_loss():
    assert float(actor_loss(tensor([-1, -3]), tensor([[1, 0], [0.5, -0.5]]), 2)) == 2 + 2 * 1.5 / 4


def test_cloning_sums_over_the_rows_that_pass_the_filter():
    actions, shown = tensor([[0, 0], [1, 1], [0, 0]]), tensor([[1, 0], [0, -1], [0.5, 0]])
    assert float(cloning_loss(actions, shown, None)) == 1 + 5 + 0.25
    assert float(cloning_loss(actions, shown, tensor([-1, 0.1, 0]))) == 5


@pytest.mark.parametrize("q_filter", [False, True])
def test_a_cycle_agrees_with_numpy(q_filter):
    model = train(steps=0, gamma=0.9, polyak=0.75, action_l2=0.5, relative_goals=True, clip_obs=2, norm_clip=1.5)
    model._settings |= {"bc_loss": True, "q_filter": q_filter, "demo_batch_size": 10}
    model._settings |= {"prm_loss_weight": 0.1, "aux_loss_weight": 0.2}
    rng, state = np.random.default_rng(0), model._get_state()
    before = state["weights"] = {name: rng.normal(0, 0.4, w.shape).astype("f") for name, w in state["weights"].items()}
    model._set_state(state)
    model._inputs.statistics.mean, model._inputs.statistics.std = np.float32([0, 1, 0, -1]), np.float32([1, 2, 3, 1])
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

    stack = Sample(*(np.stack([part] * 3) for part in (o, ag, g, u, o_2, ag_2, r, is_terminal)))
    assert list(model._train(stack, 0, 0).values()) == pytest.approx(expected, rel=1e-4)
    after = model._get_state()["weights"]
    for name in ("actor.0", "critic.2"):  # once, not at each of the three steps
        assert after[f"target_{name}"] == pytest.approx(0.75 * before[f"target_{name}"] + 0.25 * before[name], abs=1e-6)

    model._train(stack, 0.01, 0)
    moved = {name for name, w in model._get_state()["weights"].items() if not np.array_equal(w, before[name])}
    assert "critic.0" in moved and "actor.0" not in moved
