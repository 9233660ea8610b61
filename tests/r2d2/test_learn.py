from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import RunOptions, UsageError, r2d2
from baselines.common.vec_env import DummyVecEnv
from baselines.r2d2 import defaults
from tests.deepq.runs import spy_on_tracked
from tests.envs import Counter, Masked
from tests.export.comparing import assert_exports_as_it_predicts
from tests.export.conftest import server  # noqa: F401
from tests.r2d2.envs import DelayedCue
from tests.r2d2.subject import SUBJECT
from tests.shortcuts import unoptimized_graphs
from tests.support import read_rows


@unoptimized_graphs()
def learn(env, steps, **keywords):
    keywords = SUBJECT.small | keywords
    return r2d2.learn(env=env, total_timesteps=steps, seed=0, log_path="run", preset=False, **keywords)


@pytest.mark.xla
def test_it_remembers_a_cue_in_episodes_shorter_than_the_burn_in():
    keywords = defaults.other() | {"nlstm": 16, "burn_in": 12, "sequence_length": 12, "lr": 0.005}
    env, options = DummyVecEnv([lambda: DelayedCue(delay=10)] * 8), RunOptions(target_return=0.9)
    model = r2d2.learn(env=env, total_timesteps=30_000, seed=0, options=options, **keywords)
    assert baselines.evaluate(model, DelayedCue(delay=10), episodes=40, seed=1).returns.mean() > 0.95


def test_replayed_sequences_pass_through_the_states_of_acting(monkeypatch):
    """With fixed weights, each stored state must be what unrolling the one before it gives."""
    env = DummyVecEnv([lambda: Masked(terminated=False)] * 2)  # it fails on an action that its mask forbids
    tracked = spy_on_tracked(monkeypatch)
    model = learn(env, 96, lr=0, mask_actions=True, burn_in=3, sequence_period=3, learning_starts=0)
    replay, online = tracked["replay"], model.online
    slots = np.unique(replay.draw(np.full((1, 200), 0.5), beta=1)[0])
    slots = slots[slots // 2 % 3 == 0]
    batch = replay.sequences(slots[None], 0.9)
    fed = (part[0, :3] for part in (batch.obs, batch.previous_actions, batch.starts))
    reached = online.unroll(*fed, batch.memories[0])[1].numpy() * ~batch.starts[0, 3, :, None]
    stored = replay.get_state()["memories"]["columns"]["memory"][slots // 6 * 2 + slots % 2]
    assert batch.memories.any() and batch.starts[0, 1].any()
    np.testing.assert_allclose(reached, stored, atol=1e-6)
    assert len(np.unique(replay.priorities.get_state()["masses"])) > 5
    assert read_rows("run/progress.csv")[-1].keys() >= {"loss", "mean_q", "epsilon", "eprewmean"}


def test_each_env_explores_at_its_own_rate():
    envs = [Counter(length=1, action_space=Masked().action_space) for _ in range(3)]
    exploring = {"exploration_fraction": 0, "exploration_final_eps": 0.5, "learning_starts": 3000}
    with pytest.warns(UserWarning, match="before it learns anything"):
        learn(DummyVecEnv([lambda env=env: env for env in envs]), 3000, **exploring)
    not_greedy = [1 - np.unique(env.actions, return_counts=True)[1].max() / len(env.actions) for env in envs]
    assert not_greedy == pytest.approx(0.8 * np.array([0.5, 0.25, 0.125]), abs=0.04)


def test_the_export_remembers_the_action_that_a_mask_leaves(server):  # noqa: F811
    def draw(rows, seed):
        return np.random.default_rng(seed).standard_normal((rows, 1), "f4")

    masks = np.random.default_rng(0).permuted(np.tile([True, True, False, False, False], (24, 1)), axis=1)
    ports = assert_exports_as_it_predicts(server, learn(Masked(), 0, mask_actions=True), draw, masks=masks)
    assert ports == ["observation", "state", "action_mask"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"network": "lstm"}, "adds an LSTM of its own.*mlp or cnn"),
        ({"sequence_period": 81}, "never be trained on. Lower sequence_period"),
        ({"buffer_size": 163}, "Set buffer_size to at least 164"),
        ({"nlstm": 64, "sequence_period": 1}, "would take 0.6 GB"),
    ],
)
def test_what_cannot_work_is_refused_before_the_env_is_used(keywords, message, monkeypatch):
    monkeypatch.setattr("baselines._memory.machine_memory", lambda: 10**8)
    env, keywords = Counter(), {"nlstm": 2, "hiddens": []} | keywords
    with pytest.raises(UsageError, match=message):
        r2d2.learn(env=env, total_timesteps=10**5, log_path="run", preset=False, **keywords)
    assert env.actions == [] and not Path("run").exists()
