"""Evaluation, callbacks, signals and non-finite values during `learn()`."""

import random
import signal
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import NonFiniteError, RunOptions, StopAtReturn, UsageError, bench, ppo2
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from tests import toy
from tests.envs import Counter, Reach, Spoiled
from tests.support import TINY, episodes_in, flat_weights, read_rows


def learn(env=None, steps=256, folder="run", keywords=None, **options):
    keywords = {"seed": 0, **(keywords or {})}
    return toy.learn(
        env=env or Counter(), total_timesteps=steps, options=RunOptions(log_path=folder, **options), **keywords
    )


def last_logged_step():
    return int(read_rows("run/progress.csv")[-1]["misc/total_timesteps"])


class Scripted(Counter):
    """One-step episodes with these rewards."""

    def __init__(self, *rewards):
        super().__init__(length=1)
        self.rewards = list(rewards)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, self.rewards.pop(0), *rest


def test_the_best_evaluation_keeps_its_model_across_a_resume():
    weights = {}
    options = {"eval_interval": 64, "eval_episodes": 1, "resume": True}
    options["callbacks"] = [lambda status: weights.update({status.steps: flat_weights(status.model)})]
    learn(steps=128, eval_env=Scripted(0.2, 0.9), **options)
    learn(steps=224, eval_env=Scripted(0.5, 0.1), **options)

    scores = {row["misc/total_timesteps"]: row["eval_eprewmean"] for row in read_rows("run/progress.csv")}
    assert scores == {"32": "", "64": "0.2", "128": "0.9", "192": "0.5", "224": "0.1"}
    assert np.array_equal(flat_weights(baselines.load("run/best.safetensors")), weights[128])
    assert np.array_equal(flat_weights(baselines.load("run")), weights[224])


def test_evaluation_leaves_the_global_generators_to_the_training_env():
    class Global(Counter):
        def observe(self):
            return np.float32([np.random.normal() + random.random()])

    assert np.array_equal(flat_weights(learn(Global(), eval_env=Global())), flat_weights(learn(Global(), folder="b")))


def test_evaluation_logs_successes_and_needs_an_env_of_its_own():
    learn(steps=32, eval_env=Reach(), eval_episodes=4)
    assert read_rows("run/progress.csv")[0]["eval_success_rate"] == "0.5"
    env = Counter()
    with pytest.raises(UsageError, match="eval_env is the training env"):
        learn(DummyVecEnv([lambda: env]), eval_env=env)
    with pytest.raises(UsageError, match="eval_interval needs an env"):
        learn(eval_interval=5)


def test_an_evaluation_env_may_have_strict_monitors_that_name_the_training_file():
    Path("run").mkdir()
    env = DummyVecEnv([lambda: bench.Monitor(Counter(), "run/0.0")])
    eval_env = DummyVecEnv([lambda: bench.Monitor(Counter(5), "run/0.0"), lambda: bench.Monitor(Counter(7), None)])
    learn(env, steps=64, eval_env=eval_env, eval_episodes=2)
    assert [row["eval_eprewmean"] for row in read_rows("run/progress.csv")] == ["6.0", "6.0"]
    assert episodes_in("run") == {"0.0.monitor.csv": [(3, 3)] * 21}


def test_an_env_may_use_the_info_key_episode_for_itself():
    class Numbered(Counter):
        def reset(self, **keywords):
            return super().reset(**keywords)[0], {"episode": 1}

    learn(Numbered(), steps=32)
    assert episodes_in("run") == {"0.0.monitor.csv": [(3, 3)] * 10}


def test_callbacks_see_each_update_and_can_stop_the_run():
    seen = []
    model = learn(callbacks=[lambda status: status.update == 3, seen.append])
    assert [(status.steps, status.total_steps, status.episodes) for status in seen] == [
        (32, 256, 10),
        (64, 256, 21),
        (96, 256, 32),
    ]
    assert seen[1].model is model and seen[1].metrics["misc/nupdates"] == 2 and seen[1].mean_return == 3
    assert last_logged_step() == 96
    with pytest.raises(UsageError, match="callbacks must be a list"):
        RunOptions(callbacks=[3])


def test_a_target_return_goes_by_evaluation_and_holds_at_a_resume(capsys):
    for _ in range(2):
        learn(eval_env=Scripted(1, 2, 5, 9), eval_interval=32, eval_episodes=1, target_return=4, resume=True)
        assert last_logged_step() == 96
    assert "reached its target return at step 96" in capsys.readouterr().out


def test_without_evaluation_a_target_waits_for_enough_episodes():
    learn(steps=640, target_return=3)
    assert last_logged_step() == 320
    for resume in (False, True):
        learn(callbacks=StopAtReturn(3, min_episodes=15), resume=resume)
        assert last_logged_step() == 64


def signal_at(steps, *numbers):
    return lambda status: any(signal.raise_signal(number) for number in numbers if status.steps == steps)


@pytest.mark.parametrize(("number", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_a_signal_writes_a_checkpoint_and_then_has_its_usual_effect(number, raised, capsys):
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    with pytest.raises(raised):
        learn(callbacks=[signal_at(64, number)], checkpoint_interval=0)
    assert [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert f"log_path={str(Path('run').absolute())!r}, resume=True" in capsys.readouterr().out
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["step-000000000064"]
    assert np.array_equal(flat_weights(learn(resume=True)), flat_weights(learn(folder="unbroken")))


def test_the_callers_own_handler_runs_after_the_checkpoint():
    found = []
    previous = signal.signal(signal.SIGTERM, lambda *_: found.extend(Path("run/checkpoints").iterdir()))
    try:
        model = learn(callbacks=[signal_at(64, signal.SIGTERM)])
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert np.array_equal(flat_weights(baselines.load(*found)), flat_weights(model))


def test_a_second_ctrl_c_does_not_wait():
    with pytest.raises(KeyboardInterrupt):
        learn(callbacks=[signal_at(64, signal.SIGINT, signal.SIGINT)])
    assert not Path("run/checkpoints").exists()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("wrap", [lambda env: env, VecNormalize], ids=["raw", "normalised"])
@pytest.mark.parametrize(("quantity", "value"), [("reward", np.nan), ("observation", np.inf)])
def test_a_non_finite_value_is_named_and_the_last_good_checkpoint_kept(quantity, value, wrap):
    env = wrap(DummyVecEnv([Counter, lambda: Spoiled(quantity, value, at_step=39), Counter]))
    message = f"The {quantity} of env 1 is {value} at its step 39. .* last good checkpoint is .*step-000000000096"
    with pytest.raises(NonFiniteError, match=message):
        learn(env, checkpoint_interval=1)
    assert np.isfinite(flat_weights(baselines.load("run/checkpoints/step-000000000096"))).all()


@pytest.mark.parametrize("xla", "01")
def test_a_non_finite_loss_stops_the_run(xla, monkeypatch):
    monkeypatch.setenv("BASELINES_XLA", xla)
    with pytest.raises(NonFiniteError, match=r"loss/\w+ is not finite at update 2 \(step 64\).*step-000000000032"):
        ppo2.learn(
            env=Spoiled("reward", 1e30, at_step=40), total_timesteps=256, log_path="run", checkpoint_interval=1, **TINY
        )


def test_ruined_weights_are_never_saved():
    def ruin(status):
        status.model.weights["policy_network.1"].assign([np.nan] * 8)

    with pytest.raises(NonFiniteError, match=r"The weight policy_network\.1 is not finite .* no checkpoint yet"):
        learn(steps=32, callbacks=[ruin])
    assert not list(Path("run").rglob("*.safetensors"))
