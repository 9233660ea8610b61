"""Mixed replay and the rollout loss. benchmarks/vmpo.py has more seeds, and the control of the echo."""

import numpy as np
import pytest

from baselines import UsageError, kit, mpo
from baselines.kit import tf
from baselines.kit.testing import Contract
from baselines.mpo.rollout import Windows
from tests import off_policy as twin
from tests.envs import Counter
from tests.mpo.envs import batches_of, echo_effects
from tests.mpo.subject import SUBJECT
from tests.mpo.test_agent import make_model
from tests.shortcuts import unoptimized_graphs

TINY = {"network": "mlp", "num_layers": 1, "num_hidden": 4, "seed": 0, "preset": False}


@pytest.mark.parametrize("keywords", [{}, {"envs": 5, "train_freq": 30}, {"lag": 1, "actor_steps": 5}])
def test_each_transition_leaves_the_queue_once_and_whole_and_the_ratio_is_4(keywords):
    batches = batches_of(mpo.learn, 0, replay_fraction=0.75, **keywords)
    queued = batches.obs[:, :4].ravel()
    assert queued.tolist() == list(range(len(queued)))
    assert batches.obs.size / 1000 == pytest.approx(4, abs=0.15)
    assert (batches.returns[:, :4] == 3).all()
    assert batches.obs[-20:, 4:].min() < queued[-20 * 4] - 50  # the rest is from all over the replay


def test_without_the_queue_some_transitions_are_never_drawn():
    batches = batches_of(mpo.learn, 0, train_freq=4)
    assert len(np.unique(batches.obs)) < 990 and len(np.unique(batches.obs[:, :4])) < 700


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gradient_steps": 2}, "gradient_steps can't be chosen"),
        ({"samples_per_insert": 8}, "samples_per_insert can't be chosen"),
        ({"batch_size": 1}, "no place in a batch"),
        ({"buffer_size": 1000}, "Raise buffer_size to 1,133"),
        ({"rollout_length": 65}, "from 0 to 64"),
    ],
)
def test_what_cannot_work_is_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        mpo.learn(env=Counter(), total_timesteps=2000, replay_fraction=0.75, **TINY | keywords)


def test_a_window_ends_with_its_episode_or_with_what_is_stored():
    replay = kit.Replay(8, 1, kit.ObsLayout((1,), np.float32), kit.Column((), np.int32))
    for t in range(5):
        replay.add(obs=t, actions=t, rewards=10 + t, next_obs=t + 1, is_terminal=t == 2, is_last=t == 2)
    windows = Windows.of(replay, np.array([0, 2, 3]), length=3, gamma=0.5, n_step=2)
    assert windows.is_real.sum(axis=1).tolist() == [3, 1, 2]
    assert windows.rewards.tolist() == [[10, 11, 12], [12, 12, 12], [13, 14, 14]]
    assert windows.transitions.returns[0].tolist() == [15.5, 17, 12]


def test_each_head_has_its_own_steps_target_and_the_loss_reaches_both_torsos():
    model, rng = make_model(is_box=False, rollout_length=2), np.random.default_rng(2)
    agent, weights = model.agent, twin.weights_of(model)
    for atoms in (agent.latent.reward_atoms, agent.latent.value_atoms):
        atoms.weights[0].assign(np.linspace(-25, 25, 51))
    steps = twin.make_batches(16, 2)._replace(actions=rng.integers(3, size=(16, 2), dtype=np.int32))
    windows = Windows(steps, rng.standard_normal((16, 2), np.float32), np.arange(2) < rng.integers(1, 3, (16, 1)))
    batch = kit.Transitions(*(column[:, 0] for column in steps[:5]))

    def of_target(network, obs):
        return twin.forward(weights, f"target_{network}", obs.reshape(32, 3)).reshape(16, 2, 3)

    def softmax(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    def two_hot(x):
        return np.maximum(0, 1 - abs(x[..., None] - np.arange(-25, 26)))

    later = (softmax(of_target("actor", steps.next_obs)) * of_target("critic", steps.next_obs)).sum(-1)
    temperature = np.log1p(np.exp(weights["duals.0"]))
    wanted = {
        "reward": two_hot(windows.rewards),
        "value": two_hot(steps.returns + steps.discounts * later),
        "policy": softmax(of_target("actor", steps.obs) + of_target("critic", steps.obs) / temperature),
        "action": np.eye(3)[steps.actions],
    }
    embedding = agent.embed(batch.obs, batch.actions)
    logits, other = (agent.latent.unroll(embedding, x) for x in (steps.actions, (steps.actions + 1) % 3))
    assert np.array_equal(logits["action"][:, 0], other["action"][:, 0])  # it mustn't see its answer

    plain = make_model(is_box=False)
    for name, variable in plain.weights.items():
        variable.assign(model.weights[name])
    tensors = tf.nest.map_structure(lambda x: None if x is None else tf.constant(x), (batch, None, windows))
    metrics = agent.update(*tensors, lr=0.01, dual_lr=0.1)
    plain.agent.update(*tensors[:2], lr=0.01, dual_lr=0.1)
    for name, target in wanted.items():
        losses = -(target * np.log(softmax(logits[name].numpy()))).sum(-1)
        assert float(metrics[f"loss/rollout_{name}"]) == pytest.approx(losses[windows.is_real].mean(), rel=1e-4)
    for optimizer in ("actor_optimizer", "critic_optimizer"):
        added = twin.first_gradient(model, optimizer) - twin.first_gradient(plain, optimizer)
        assert abs(added[:16]).min() > 1e-5 and abs(added[16:]).max() < 1e-6  # the torso's 16 weights, then the head's


def test_the_predicted_reward_follows_the_action_of_three_steps_ago():
    np.testing.assert_allclose(echo_effects(mpo.learn, rollout_length=4, seed=0), [1, 0, 0, 0], atol=0.2)


@unoptimized_graphs()
def test_a_run_with_both_resumes_exactly_and_load_path_brings_the_latent_model():
    small = {name: value for name, value in SUBJECT.small.items() if name != "gradient_steps"}
    small |= {"n_step": 1, "learning_starts": 4, "train_freq": 4, "num_samples": 2}  # one size of stack to trace
    contract = Contract(mpo.learn, ".", 64, env="Pendulum-v1", replay_fraction=0.5, rollout_length=2, **small)
    contract.check_resuming()
    assert mpo.learn(env="Pendulum-v1", total_timesteps=0, load_path=contract.model).agent.latent is not None
    with pytest.raises(UsageError, match="rollout_length=2"):
        mpo.learn(env="Pendulum-v1", total_timesteps=0, load_path=contract.model, rollout_length=0)
