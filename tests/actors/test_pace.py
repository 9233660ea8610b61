"""The lag and the limiter, in one process."""

import numpy as np
import pytest

from baselines import UsageError, a2c, kit, sac, td3
from baselines.common.running_mean_std import RunningMeanStd
from tests.actors import toy
from tests.deepq.runs import spy_on_tracked
from tests.support import flat_weights

SMALL = {"env": "Pendulum-v1", "num_layers": 0, "batch_size": 8, "learning_starts": 40, "seed": 0, "preset": False}


def test_the_limiter_has_the_known_answers():
    limiter = kit.RateLimiter(samples_per_insert=4, min_size=10, error_buffer=8)
    while limiter.can_insert(1):
        assert limiter.can_sample(4) == (limiter.inserts >= 10)
        limiter.inserts += 1
    while limiter.can_sample(4):
        limiter.samples += 4
    assert (limiter.inserts, limiter.samples) == (12, 16) and limiter.can_insert(1)


@pytest.mark.parametrize(
    ("keywords", "ratio", "lag"),
    [
        ({"lag": 3, "train_freq": 4}, 2, 3),
        ({"samples_per_insert": 0.7, "actor_steps": 5}, 0.7, 0),
        ({"samples_per_insert": 2, "actor_steps": 4, "error_buffer": 40}, 2, 4),
        ({"samples_per_insert": 2, "actor_steps": 10, "error_buffer": 14}, 2, 0),
    ],
)
def test_the_samples_keep_to_their_ratio(keywords, ratio, lag, monkeypatch):
    tracked, seen = spy_on_tracked(monkeypatch), []

    def watch(status):
        limiter, samples = tracked["limiter"], 8 * int(status.model.critic_optimizer.steps)
        assert samples == limiter.samples and (limiter.inserts <= 40 or abs(limiter.error) <= limiter.error_buffer)
        seen.append((samples, status.metrics["actors/policy_lag"]))

    td3.learn(total_timesteps=240, callbacks=[watch], **SMALL | keywords)
    assert seen[-1][0] == pytest.approx(ratio * 200, abs=8) and seen[-1][1] == lag


def test_a_loaded_replay_owes_no_samples():
    keywords = SMALL | {"lag": 2, "samples_per_insert": 2, "actor_steps": 4}
    first = td3.learn(total_timesteps=120, log_path="first", **keywords)
    second = td3.learn(total_timesteps=40, load_path="first", load_replay=True, **keywords)
    assert [int(model.critic_optimizer.steps) for model in (first, second)] == [20, 20 + 10]


def test_rounds_are_played_with_the_weights_of_a_fixed_age():
    """With a lag of 1 the versions are 1, 1, 2, 3, and so on."""
    versions = []

    class Noting(kit.Explorer):
        def collect(self, count):
            return [step | {"version": self.policy.mirror.flat[-1:]} for step in super().collect(count)]

    class Agent:
        def __init__(self, spec, network):
            self.policy = kit.TanhPolicy(spec, network.actor(spec))

    @kit.algorithm("counting", Agent, actors="rollouts")
    def learn(env, total_timesteps):
        run = kit.current_run()
        bias, explorer = run.build().policy.layers[0].weights[-1], run.actors(Noting)
        bias.assign([1])
        for _ in run.updates(1):
            versions.append(explorer.collect(count=1)[0]["version"].item())
            bias.assign_add([1])

    learn("Pendulum-v1", 5, lag=1)
    assert versions == [1, 1, 2, 3, 4]


def test_a_lag_changes_nothing_while_the_weights_stand_still(monkeypatch):
    tables = []
    for keywords in ({}, {"lag": 2}):
        tracked = spy_on_tracked(monkeypatch)
        with pytest.warns(UserWarning, match="before it learns") as caught:
            sac.learn(total_timesteps=220, num_env=2, **SMALL | keywords | {"learning_starts": 300})
        assert caught.pop(UserWarning).filename == __file__
        tables.append(tracked["replay"].get_state()["table"])
    np.testing.assert_equal(*tables)


def test_a_run_with_a_lag_can_be_extended_exactly():
    def learn(name, steps):
        return flat_weights(toy.learn(env="CartPole-v1", total_timesteps=steps, log_path=name, **keywords))

    keywords = {"seed": 0, "lag": 2, "resume": True, "normalize": True}
    learn("extended", 96)
    np.testing.assert_array_equal(learn("extended", 192), learn("whole", 192))


def test_a_ratio_outlasts_a_resume_that_repeats_the_presets_train_freq():
    from baselines import run

    flags = "--alg=sac --env=Pendulum-v1 --num_layers=0 --learning_starts=0 --samples_per_insert=32 --num_timesteps=64"
    run.main([*flags.split(), "--log_path=run"])
    model = run.main(["--resume", "--log_path=run", "--num_timesteps=128"])
    assert int(model.critic_optimizer.steps) == 128 * 32 // 128


def test_statistics_take_in_the_change_of_others():
    rng = np.random.default_rng(0)
    old, own, new = (1e6 + rng.normal(shift, 1e-2, (rows, 3)) for shift, rows in ((0, 500), (1, 7), (2, 20)))
    learner, actor = RunningMeanStd(1e-20, (3,)), RunningMeanStd(1e-20, (3,))
    learner.update(np.concatenate([old, own]))
    actor.update(old)
    before = actor.get_state()
    actor.update(new)
    learner._add_change(before, actor.get_state())
    everything = np.concatenate([old, own, new])
    np.testing.assert_allclose([learner.mean, learner.var], [everything.mean(0), everything.var(0)], rtol=1e-6)


@pytest.mark.parametrize(
    ("learn", "keywords", "message"),
    [
        (sac.learn, {"actors": 2}, "at least 3 ranks.*mpiexec -n 3"),
        (sac.learn, {"evaluator": True}, "evaluator=True, a run needs at least 2 ranks"),
        (sac.learn, {"central_inference": True}, "Set actors too"),
        (sac.learn, {"actors": -1}, "actors must be a whole number of at least 0"),
        (a2c.learn, {"actors": 2}, "a2c has no actors.*apex, crossq, d4pg, impala, mpo, ppo2, r2d2, sac, td3, tqc"),
        (sac.learn, {"error_buffer": 255}, "could block each other.*at least 256"),
        (sac.learn, {"error_buffer": 999, "lag": 1}, "lag and error_buffer both"),
        (sac.learn, {"error_buffer": 1e9}, "the limit is 1,000 updates of lag"),
        (sac.learn, {"samples_per_insert": 8, "train_freq": 4}, "train_freq and samples_per_insert"),
        (sac.learn, {"actor_steps": 101, "buffer_size": 100}, "don't fit in the replay"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(learn, keywords, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        learn(env="Pendulum-v1", total_timesteps=20_000, log_path="run", preset=False, num_hidden=4, **keywords)
    assert not (tmp_path / "run").exists()
