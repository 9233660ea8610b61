import copy
import inspect
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError
from baselines.acer import learn
from baselines.acer.agent import Agent
from baselines.acer.segments import SegmentReplay
from baselines.common.vec_env import DummyVecEnv
from baselines.kit import keras
from tests.a2c.updates import probed_weights
from tests.envs import Counter, FixedSequence
from tests.learning import play
from tests.shortcuts import unoptimized_graphs
from tests.support import read_rows

SMALL = {"preset": False, "seed": 0, "nsteps": 4, "buffer_size": 16, "replay_start": 8}


@pytest.fixture
def updates(monkeypatch):
    """The number of batches and the learning rate of each update, which then learns nothing."""
    seen = []
    monkeypatch.setattr(Agent, "train", lambda _, update, segments, lr: seen.append((len(segments.rewards), lr)) or {})
    return seen


@pytest.mark.xla
def test_a_recurrent_policy_learns_a_fixed_sequence():
    env = DummyVecEnv([FixedSequence] * 8)
    quick = {"lr": 0.01, "lrschedule": "constant", "rprop_alpha": 0.9, "ent_coef": 0.05, "gamma": 0.5, "nlstm": 32}
    quick["options"] = RunOptions(target_return=0.8 * len(FixedSequence.sequence))
    model = learn("lstm", env, seed=0, nsteps=7, total_timesteps=12_000, replay_start=20, buffer_size=200, **quick)
    rewards, _ = play(model, FixedSequence, steps=20)
    assert rewards.mean() > 0.7


def test_the_positional_arguments_are_those_of_openai_baselines():
    expected = (
        "network=None env=None seed=None nsteps=20 total_timesteps=80000000 q_coef=0.5 ent_coef=0.01 "
        "max_grad_norm=10 lr=0.0007 "
        "lrschedule=linear rprop_epsilon=1e-05 rprop_alpha=0.99 gamma=0.99 log_interval=100 buffer_size=50000 "
        "replay_ratio=4 replay_start=10000 c=10.0 trust_region=True alpha=0.99 delta=1 load_path=None"
    )
    positional = [p for p in inspect.signature(learn).parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert [p.name + f"={p.default}" * (p.default is not p.empty) for p in positional] == expected.split()


@unoptimized_graphs()
def test_a_keras_network_trains_with_no_clipping_and_logs_the_keys_of_openai_baselines():
    def network():
        return keras.Sequential([keras.layers.Dense(4, "tanh")])

    env = gymnasium.wrappers.TransformReward(gymnasium.wrappers.RecordEpisodeStatistics(Counter(3)), lambda r: r / 2)
    options = RunOptions(log_path="run")
    model = learn(network(), env, total_timesteps=40, max_grad_norm=None, log_interval=4, options=options, **SMALL)

    rows = read_rows("run/progress.csv")
    assert {key for key in rows[0] if not key.startswith("run/")} == {
        *("total_timesteps", "fps", "mean_episode_length", "mean_episode_reward", "eprewmean", "eplenmean"),
        *("loss", "loss_q", "entropy", "loss_policy", "loss_f", "loss_bc", "explained_variance", "norm_grads"),
        *("norm_grads_q", "norm_grads_policy"),
        *(f"avg_norm_{name}" for name in ("grads_f", "k", "g", "k_dot_g", "adj")),
    }
    assert [row["total_timesteps"] for row in rows] == ["4", "16", "32", "40"]
    assert (float(rows[-1]["mean_episode_length"]), float(rows[-1]["mean_episode_reward"])) == (3, 1.5)
    np.testing.assert_equal(baselines.load("run", network=network()).get_state(), model.get_state())


@unoptimized_graphs()
def test_regularisers_added_losses_and_constraints_apply_in_new_and_replayed_steps(monkeypatch):
    monkeypatch.setattr(SegmentReplay, "batches_due", lambda *_: 2)
    plain = {"optimizer": "sgd", "lr": 0.1, "lrschedule": "constant", "max_grad_norm": None}
    weights = probed_weights(learn, total_timesteps=4, nsteps=4, buffer_size=4, **plain)
    assert weights == pytest.approx([(1 - 0.1 * 2) ** 3, (1 - 0.1 * 2) ** 3, 0.25])


def test_a_recurrent_run_with_time_limits_resumes_exactly(monkeypatch):
    given = []
    monkeypatch.setattr(Agent, "train", lambda _, update, *arguments: given.append(copy.deepcopy(arguments)) or {})

    def train(folder, **options):
        env = DummyVecEnv([lambda: gymnasium.make("CartPole-v1", max_episode_steps=11)] * 2)
        options = RunOptions(log_path=folder, resume=True, **options)
        settings = {"nlstm": 4, "normalize_observations": True, "log_interval": 1, **SMALL}
        model = learn("lstm", env, total_timesteps=96, options=options, **settings)
        return model, [row | {"fps": None, "run/seconds": None} for row in read_rows(f"{folder}/progress.csv")]

    def copy_in_mid_run(status):
        if status.steps == 64:
            shutil.copytree("unbroken", "broken")

    steps = []
    unbroken, rows = train("unbroken", checkpoint_interval=56, callbacks=[copy_in_mid_run])
    resumed, resumed_rows = train("broken", callbacks=[lambda status: steps.append(status.steps)])
    assert steps[0] == 64 and len(given) == 12 + 5 and max(len(segments.obs) for segments, _ in given[12:]) > 1
    np.testing.assert_equal(given[12:], given[7:12])
    np.testing.assert_equal(resumed.get_state(), unbroken.get_state())
    assert resumed_rows == rows
    assert unbroken.policy.input_statistics.count > 95


def test_a_replay_that_a_resume_has_lost_fills_up_again_first(updates, capsys):
    def train(steps):
        options = RunOptions(log_path="run", resume=True)
        learn("mlp", "CartPole-v1", total_timesteps=steps, replay_ratio=20, options=options, **SMALL)

    train(12)
    (replay_file,) = Path("run").rglob("replay*")
    replay_file.unlink()
    train(24)
    assert [count > 1 for count, _ in updates] == [False, True, True] * 2
    assert "starts empty" in capsys.readouterr().out


def test_a_ratio_of_zero_needs_no_replay_and_the_schedule_scales_the_learning_rate(updates):
    learn("mlp", Counter(), nsteps=5, total_timesteps=20, lr=2, buffer_size=0, replay_ratio=0, preset=False)
    np.testing.assert_allclose(updates, [(1, 2 * (1 - step / 20)) for step in (4, 9, 14, 19)])


@pytest.mark.parametrize(
    ("action_space", "keywords", "message"),
    [
        (spaces.Box(-1, 1, (1,)), {}, "acer needs Discrete actions, and this env has Box.* Use sac, td3 or ppo2"),
        (spaces.MultiDiscrete([2, 2]), {}, "has MultiDiscrete.* Use ppo2"),
        (spaces.MultiBinary(2), {}, "has MultiBinary"),
        (None, {"buffer_size": 19}, "buffer_size=19 holds no segment of nsteps=20"),
        (None, {"buffer_size": 10**15}, "Set buffer_size to less than"),
        (None, {"lrschedule": "lineal"}, "Did you mean linear"),
    ],
)
def test_what_cannot_work_is_refused_before_the_env_is_used(action_space, keywords, message):
    env = Counter(action_space=action_space)
    with pytest.raises(UsageError, match=message):
        learn("mlp", env, total_timesteps=100, log_path="run", preset=False, **keywords)
    assert env.actions == [] and not Path("run").exists()
