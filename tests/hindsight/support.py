"""Runs that only fill a replay, and a naive twin of its relabelling."""

import collections
from unittest import mock

import numpy as np

from baselines import deepq, kit
from baselines.common.vec_env import DummyVecEnv

GAMMA = 0.5
SMALL = {"seed": 0, "preset": False, "gamma": GAMMA, "hindsight": "future", "num_hidden": 4, "batch_size": 8}


def trails(kind, count=3, **options):
    return DummyVecEnv([lambda name=name: kind(name, **options) for name in range(count)])


def replay_after(env, steps, **keywords):
    """That of a run of deepq without gradient steps, whose tracing is most of a short run's time."""
    usual = SMALL | {"hiddens": [], "num_layers": 0, "learning_starts": 0, "exploration_final_eps": 1}
    with (
        mock.patch.object(kit.Pace, "is_learning", False),
        mock.patch.object(kit.Run, "track", autospec=True, side_effect=kit.Run.track) as track,
    ):
        deepq.learn(env=env, total_timesteps=steps, **usual | keywords)
    return next(call.args[2] for call in track.call_args_list if call.args[1] == "replay")


def rows_of(replay, size=20_000):
    """How often each transition is drawn. Its observations are achieved_goal, desired_goal and observation."""
    batch = replay.sample(np.random.default_rng(0), (4, size // 4), GAMMA)
    columns = (batch.obs, batch.actions, batch.returns, batch.discounts, batch.next_obs)
    return collections.Counter(map(tuple, np.hstack([x.reshape(size, -1) for x in columns]).tolist()))


def naive_chances(envs, kept, strategy="future", replay_k=4, scale=1):
    """The chance of each transition, from the last `kept` steps of each `Trail`."""
    chances = collections.Counter()
    for env in envs:
        steps = env.steps[-kept:]
        for step in steps:
            tag = step["tag"]
            episode = [other["tag"] for other in steps if other["tag"][1] == tag[1]]
            new = {"future": episode[episode.index(tag) :], "final": episode[-1:], "episode": episode}[strategy]
            for goal, weight in [(step["goal"], 1), *((goal, replay_k / len(new)) for goal in new if replay_k)]:
                before, reward = (*tag[:2], tag[2] - 1), scale * ((tag == goal) - 1 - step["effort"])
                discount = 0 if step["has_fallen"] or env.ends_at(tag, goal) else GAMMA
                row = (*before, *goal, *before, step["action"], reward, discount, *tag, *goal, *tag)
                chances[row] += weight / (replay_k + 1) / len(steps) / len(envs)
    return chances


def assert_draws(counts, chances):
    assert counts.keys() == chances.keys()
    expected = np.array([chances[row] for row in counts]) * counts.total()
    assert (np.abs(list(counts.values()) - expected) < 5 * np.sqrt(expected)).all()
