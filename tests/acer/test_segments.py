import functools
from unittest import mock

import numpy as np
import pytest
from gymnasium import spaces

from baselines import kit
from baselines.acer import learn
from baselines.acer.acer import Collector
from baselines.acer.segments import SegmentReplay, Segments
from baselines.common.vec_env import DummyVecEnv, VecFrameStack
from tests.acer.updates import trainer
from tests.envs import Counter, Noise
from tests.shortcuts import unoptimized_graphs


def set_up(env, network="mlp", nsteps=4, buffer_size=14, **keywords):
    """The parts of a run that is stopped just before it would make them itself."""

    def make_parts(*_):
        run = kit.current_run()
        parts.extend(
            [run.model, Collector(env, run.model.policy, nsteps, rng), SegmentReplay(run, nsteps, buffer_size)]
        )
        raise InterruptedError

    parts, rng = [], np.random.default_rng(0)
    with mock.patch("baselines.acer.acer.SegmentReplay", make_parts), pytest.raises(InterruptedError):
        learn(network, env, 0, nsteps, **keywords)
    parts[1].begin(env.reset(seed=0))
    return *parts, rng


def noise(space):
    return DummyVecEnv([functools.partial(Noise, space, length=length) for length in (3, 4, 7)])


def of_one_env(segments, batch, env):
    """As bytes. The observation after an episode's last step has no use if the segment ends there too."""
    numbers = segments.cut_short.cumsum().reshape(segments.cut_short.shape) - 1
    columns = segments.actions, segments.rewards, segments.dones, segments.behaviour, segments.cut_short
    parts = [column[batch, :, env] for column in columns]
    parts.append(segments.obs[batch, : -1 if segments.dones[batch, -1, env] else None, env])
    parts.append(segments.last_obs[numbers[batch, :, env][segments.cut_short[batch, :, env]]])
    parts += [] if segments.state is None else [segments.state[batch, env]]
    return tuple((part.dtype, part.tobytes()) for part in parts)


IMAGE = spaces.Box(0, 255, (6, 6, 1), np.uint8)
SET_UPS = {
    "vectors": lambda: set_up(noise(spaces.Box(-1, 1, (2,)))),
    "terminal": lambda: set_up(DummyVecEnv([functools.partial(Counter, n, n != 7, n == 7) for n in (5, 7, 9)])),
    "frames": lambda: set_up(VecFrameStack(noise(IMAGE), 4)),
    "nested": lambda: set_up(noise(spaces.Dict(image=IMAGE, choice=spaces.Discrete(3, start=2)))),
    "recurrent": lambda: set_up(noise(spaces.Box(-1, 1, (2,))), "lstm", nlstm=3, value_network="copy"),
}


@pytest.mark.parametrize("kind", SET_UPS)
def test_replayed_segments_are_the_newest_that_were_collected(kind):
    _, collector, replay, rng = SET_UPS[kind]()
    collected = []
    for _ in range(8):
        collected.append(Segments.of(collector.collect()))
        replay.add(collected[-1])
        drawn = replay.sample(rng, 40)
        for env in range(3):
            newest = {of_one_env(segments, 0, env) for segments in collected[-3:]}
            assert {of_one_env(drawn, batch, env) for batch in range(40)} == newest
    assert len({(of_one_env(drawn, batch, 0), of_one_env(drawn, batch, 1)) for batch in range(40)}) > 3


def test_a_segment_holds_what_the_recurrent_policy_acted_on():
    model, collector, _, _ = SET_UPS["recurrent"]()
    for _ in range(3):
        rollout = collector.collect()
        segments = Segments.of(rollout)
        starts = np.concatenate([np.zeros(3, bool), segments.dones[0, :-1].ravel()])
        odds = np.exp(
            model.policy.evaluate(segments.obs[0, :-1].reshape(12, 2), None, segments.state[0], starts).outputs
        )
        np.testing.assert_allclose(segments.behaviour.reshape(12, 3), odds / odds.sum(1, keepdims=True), atol=1e-6)
    assert segments.state[0].any(axis=1).tolist() == [True, False, True]


def test_stacked_frames_are_held_once():
    _, collector, replay, _ = set_up(VecFrameStack(DummyVecEnv([lambda: Noise(IMAGE, length=99)]), 4), buffer_size=40)
    for _ in range(20):
        replay.add(Segments.of(collector.collect()))
    assert np.count_nonzero(replay.store._pools[0]._uses) <= 40 + 4 + 1


@pytest.mark.parametrize(("terminated", "truncated", "target"), [(False, True, 10.9), (True, True, 1)])
@unoptimized_graphs()
def test_only_a_time_limit_is_looked_past_both_new_and_replayed(terminated, truncated, target):
    env = DummyVecEnv([lambda: Counter(1, terminated, truncated)])
    model, collector, replay, rng = set_up(env, nsteps=2, num_layers=0, trust_region=False)
    model.value_head.kernel.assign([[10, 10]])  # so the first observation is worth 0, and the last one 10
    new, train = Segments.of(collector.collect()), trainer(model)
    replay.add(new)
    for segments in (new, replay.sample(rng, 1)):
        assert train(segments, 0.0)["loss_q"] == pytest.approx(0.5 * target**2)


def test_replay_begins_at_replay_start_steps_of_each_env_with_poisson_counts():
    _, collector, replay, rng = SET_UPS["vectors"]()
    for steps in (4, 8, 12, 16, 20):
        replay.add(Segments.of(collector.collect()))
        counts = [replay.batches_due(rng, 2.5, replay_start=20) for _ in range(2000)]
        assert (np.mean(counts), np.var(counts)) == pytest.approx((2.5, 2.5) if steps == 20 else (0, 0), rel=0.1)


def test_an_episode_that_a_restart_breaks_off_is_not_counted():
    env = DummyVecEnv([lambda: Counter(6)])
    _, collector, _, _ = set_up(env)
    collector.collect()
    assert collector.episode_means(kit.Communicator()) == {"mean_episode_length": 0, "mean_episode_reward": 0}
    collector.begin(env.reset())
    collector.collect()
    collector.collect()
    assert collector.episode_means(kit.Communicator()) == {"mean_episode_length": 6, "mean_episode_reward": 6}
