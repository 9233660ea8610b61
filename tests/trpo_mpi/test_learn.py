from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import NonFiniteError, RunOptions, UsageError, run, trpo_mpi
from baselines.common.vec_env import DummyVecEnv
from baselines.kit import keras
from tests.a2c.updates import skip_updates
from tests.envs import Counter, LampAndSwitch, Noise, Spoiled
from tests.learning import check_identity
from tests.shortcuts import unoptimized_graphs
from tests.support import episodes_in, flat_weights, read_rows


@unoptimized_graphs()
def learn(env, total_timesteps=40, folder="run", resume=False, **arguments):
    keywords = {"network": "mlp", "timesteps_per_batch": 20, "seed": 0, "preset": False, **arguments}
    options = RunOptions(log_path=folder, resume=resume)
    return trpo_mpi.learn(env=env, total_timesteps=total_timesteps, options=options, **keywords)


def column(name, folder="run"):
    return [float(row[name]) for row in read_rows(f"{folder}/progress.csv")]


@pytest.fixture
def skipped(monkeypatch):
    return skip_updates(monkeypatch, vf_loss=0.0, optimgain=0.0)


def test_identity():
    check_identity(trpo_mpi.learn, "discrete", timesteps_per_batch=100, max_kl=0.01)


def test_logs_the_callback_and_a_batch_that_three_envs_share():
    seen = []
    model = learn(
        DummyVecEnv([lambda: Counter(length=7)] * 3),
        total_timesteps=0,
        max_iters=15,
        normalize_observations=True,
        callback=lambda local, module: seen.append(local) or module["__name__"],
    )
    assert {key for key in read_rows("run/progress.csv")[0] if not key.startswith("run/")} == {
        *("optimgain", "meankl", "entloss", "surrgain", "entropy", "ev_tdlam_before", "EpLenMean", "EpRewMean"),
        *("EpThisIter", "EpisodesSoFar", "TimestepsSoFar", "TimeElapsed"),
    }
    assert column("TimestepsSoFar") == list(range(21, 16 * 21, 21))
    assert column("EpThisIter") == [3] * 15 and column("EpisodesSoFar")[-1] == 45
    pi, rewards = seen[-1].pop("pi"), seen[-1].pop("rewbuffer")
    assert seen[-1] == {"iters_so_far": 14, "timesteps_so_far": 14 * 21, "episodes_so_far": 42}
    assert list(rewards) == [7] * 40 and not seen[0]["rewbuffer"]
    assert pi.step == model.step and pi.ob_rms.mean == pytest.approx([3], abs=0.01)


def test_an_episode_limit_ends_the_run_and_a_higher_one_extends_it(skipped):
    learn(Counter(length=10), total_timesteps=0, max_episodes=3)
    assert column("EpisodesSoFar") == [2, 4]
    learn(Counter(length=10), total_timesteps=0, max_episodes=3, resume=True)
    assert column("EpisodesSoFar") == [2, 4]
    learn(Counter(length=10), total_timesteps=0, max_episodes=6, resume=True)
    assert column("EpisodesSoFar") == [2, 4, 6]


def test_the_values_take_their_passes_in_minibatches_of_64(skipped):
    learn(Counter(), 150, timesteps_per_batch=150, vf_iters=3)
    assert [minibatches.shape for _, minibatches, _ in skipped] == [(3 * 2, 64)]


def test_the_policy_step_heeds_a_layers_penalty_and_constraint():
    def side_by_side(obs):
        options = {"kernel_regularizer": keras.regularizers.L2(100)}, {"kernel_constraint": "non_neg"}, {}
        return keras.ops.concatenate([keras.layers.Dense(4, "tanh", **each)(obs) for each in options], axis=-1)

    model = learn(Noise(), 200, network=side_by_side, max_kl=0.01)
    penalised, bounded, free = model.policy_network.get_weights()[::2]
    assert max(column("meankl")) > 0
    assert np.abs(penalised).max() < 0.05 and bounded.min() >= 0 and free.min() < -0.05


def test_a_zero_gradient_and_an_endless_episode_still_use_up_the_steps():
    model = learn(Counter(length=1000), total_timesteps=3, timesteps_per_batch=1)  # one advantage standardises to 0
    assert column("TimestepsSoFar") == [1, 2, 3] and column("meankl") == [0, 0, 0]
    assert np.isnan(column("EpRewMean")).all() and np.isfinite(flat_weights(model)).all()


def test_other_spaces_get_steps_within_the_trust_region():
    parts = [spaces.Discrete(3, start=5), spaces.Box(-1, 1, (2, 2)), LampAndSwitch.observation_space]
    env = Noise(spaces.Tuple(parts), spaces.MultiBinary(3))
    model = learn(env, max_kl=0.01)
    assert all(0 < kl <= 0.015 for kl in column("meankl"))
    assert env.action_space.contains(model.predict(env.reset()[0])[0])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"value_network": "shared"}, "can't be shared"),
        (dict.fromkeys(("network", "value_network"), keras.layers.Dense(4)), "share weights"),
        ({"network": "lstm", "nlstm": 4}, "trpo_mpi can't train a recurrent network"),
        ({"max_iters": 2}, "total_timesteps and max_iters would each end the run"),
        ({"total_timesteps": 0, "max_iters": 2, "max_episodes": 2}, "max_iters and max_episodes would each"),
        ({"entcoeff": 0.0}, "Did you mean ent_coef"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(UsageError, match=message):
        learn(Counter(), **keywords)
    assert not Path("run").exists()


def test_a_ruinous_reward_stops_the_run_though_the_line_search_hides_it():
    with pytest.raises(NonFiniteError, match="value loss"):
        learn(Spoiled("reward", 1e30, 7))


@pytest.mark.parametrize(("flags", "network"), [([], "cnn_small"), (["--network=mlp", "--num_hidden=2"], "mlp")])
def test_atari_from_the_command_line(flags, network, skipped):
    budget = "--num_timesteps=16", "--timesteps_per_batch=16", '--env_kwargs={"max_episode_steps": 15}'
    run.main(["--alg=trpo_mpi", "--env=PongNoFrameskip-v4", "--seed=0", "--log_path=run", *budget, *flags])
    model = baselines.load("run")
    assert model.description["policy"]["name"] == network
    assert model.spec.observation_space.shape == (84, 84, 4)
    assert len(episodes_in("run")["0.0.monitor.csv"]) == 1
