"""`wrappers` and `frame_stack` go wherever the model's env is made again."""

import copy
import functools
import json
import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

import baselines
from baselines import UsageError, her, run
from baselines.__main__ import main
from baselines.common import cmd_util
from baselines.common.vec_env import SubprocVecEnv
from tests import toy
from tests.envs import Counter, Noise
from tests.support import episodes_in, read_rows

LIMIT, PAY = "TimeLimit(max_episode_steps=2)", f"{__name__}:Pay(amount=5)"
FLAGS = [f"--wrapper={LIMIT}", f"--wrapper={PAY}"]
NESTED = spaces.Dict(a=spaces.Box(0, 1, (2,)), b=spaces.Discrete(3))
train = functools.partial(toy.train, num_layers=0)
gymnasium.register("LongCounter-v0", lambda: Counter(9))
gymnasium.register("AnySpace-v0", Noise, disable_env_checker=True)


class Pay(gymnasium.RewardWrapper):
    def __init__(self, env, amount=1):
        super().__init__(env)
        self.amount = amount

    def reward(self, reward):
        return self.amount


def logged(folder):
    return {episode for episodes in episodes_in(folder).values() for episode in episodes}


def test_the_commands_apply_them_and_ask_for_the_users_own(refusal, capsys):
    usual = [f"--alg={toy.ALG}", "--nsteps=4", "--num_layers=0", "--log_path=run"]
    run.main([*usual, "--env=CartPole-v1", "--num_timesteps=8", "--eval_episodes=1", "--frame_stack=2", *FLAGS])
    assert f"'{FLAGS[0]}' '{FLAGS[1]}'" in capsys.readouterr().out
    assert float(read_rows("run/progress.csv")[-1]["eval_eprewmean"]) == 10
    resume = ["train", "--resume", "--log_path=run", "--num_timesteps=16"]
    for command in (resume, ["evaluate", "run"], ["record", "run"], ["train", "--load_path=run"]):
        assert f"give '{FLAGS[0]}' '{FLAGS[1]}'" in refusal(*command)
    assert f"wrappers were {LIMIT}, {PAY} and are now {LIMIT}." in refusal(*resume, FLAGS[0])
    main([*resume, *FLAGS])
    assert logged("run") == {(10, 2)}
    capsys.readouterr()
    main(["evaluate", "run", "--json", "--episodes=1", *FLAGS])
    assert json.loads(capsys.readouterr().out)["returns"] == [10]
    main(["play", "run", "--episodes=1", *FLAGS])
    assert "episode_rew=10" in capsys.readouterr().out


@pytest.mark.parametrize(
    "make",
    [lambda: "CartPole-v1", lambda: lambda: Counter(9), lambda: gymnasium.make("CartPole-v1")],
    ids=["id", "function", "single"],
)
def test_every_form_of_env_gets_them_and_so_does_a_run_that_goes_on(make):
    wrappers = [functools.partial(TimeLimit, max_episode_steps=2), "ClipReward(max_reward=0.5)"]
    train("run", make(), 8, wrappers=wrappers, frame_stack=3, eval_env=make(), eval_episodes=1)
    assert float(read_rows("run/progress.csv")[-1]["eval_eprewmean"]) == 1
    train("run", make(), 16, resume=True)
    train("next", make(), 8, load_path="run")
    assert logged("run") == logged("next") == {(1, 2)}
    with pytest.raises(UsageError, match="and are now none"):
        train("run", make(), 24, resume=True, wrappers=[])


def test_they_go_along_to_an_env_of_another_family():
    train("run", "tests.envs:Counter-v0", 4, wrappers=[LIMIT], frame_stack=2)
    env_kwargs = {"observation_space": spaces.Box(0, 1, (1,)), "action_space": spaces.Discrete(2)}
    train("next", "AnySpace-v0", 4, load_path="run", env_kwargs=env_kwargs, env_type="other")
    assert {length for _, length in logged("next")} == {2}


def test_a_function_is_kept_in_memory_and_asked_for_after_loading():
    wrappers = [LIMIT, lambda env: Pay(env, 3)]
    model = train("run", "CartPole-v1", 4, wrappers=wrappers)
    with pytest.raises(UsageError, match="only the script that trained it has <lambda>"):
        baselines.load("run").make_env()
    for other in (copy.deepcopy(model), baselines.load("run", wrappers=wrappers)):
        assert baselines.evaluate(other, episodes=1).returns == [6]


def test_workers_apply_them(monkeypatch):
    monkeypatch.setattr(cmd_util, "envs_per_worker", lambda *_: 1)
    venv = cmd_util.make_vec_env(
        "CartPole-v1", None, 2, 0, wrappers=[lambda env: gymnasium.wrappers.ClipReward(env, 4)]
    )
    try:
        venv.reset()
        assert isinstance(venv, SubprocVecEnv) and venv.step([0, 0])[1].tolist() == [4, 4]
    finally:
        venv.close()


def test_a_wrapper_sees_a_dict_before_it_is_flattened():
    wrappers, keywords = ["FilterObservation(filter_keys=['a'])"], {"observation_space": NESTED}
    env = cmd_util.make_env("AnySpace-v0", None, env_kwargs=keywords, wrappers=wrappers)
    assert env.reset()[0].shape == (2,)


@pytest.mark.parametrize(
    ("space", "shape"),
    [(spaces.Discrete(4), (3,)), (NESTED, (15,)), (spaces.Box(0, 255, (1, 12, 12), np.uint8), (3, 12, 12))],
)
def test_a_stack_of_any_observations_fits_predict(space, shape):
    model = train("run", "AnySpace-v0", 4, env_kwargs={"observation_space": space}, frame_stack=3, network="mlp")
    env = model.make_env()
    obs, _ = env.reset(seed=0)
    assert obs.shape == shape and env.action_space.contains(model.predict(obs)[0])


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        ("TimeAwareObservations", "Did you mean TimeAwareObservation?"),
        ("no_such_module:Name", "Install its module"),
        (f"{__name__}:Pai", "in tests.config.test_user_wrappers."),
        ("TimeLimit(max_episode_step=3)", "Did you mean max_episode_steps?"),
        ("TimeLimit", "needs the keyword max_episode_steps"),
        ("TimeLimit(max_episode_steps=int('3'))", "no wrapper with plain keywords"),
        ("GrayscaleObservation", "GrayscaleObservation can't be applied"),
        ("NormalizeObservation", "Use --normalize"),
        (lambda env: None, "returned None"),
    ],
)
def test_a_bad_wrapper_gets_one_message(wrapper, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        train("run", "CartPole-v1", 4, wrappers=[wrapper])


def test_what_cannot_take_them_says_so():
    with pytest.raises(UsageError, match="env is a vector env"):
        train("run", gymnasium.make_vec("CartPole-v1", 2), 8, wrappers=[LIMIT])
    with pytest.raises(UsageError, match="Leave out frame_stack"):
        her.learn(env="tests.her.envs:Point-v0", total_timesteps=8, frame_stack=2)


@pytest.mark.parametrize("env", ["tests.envs:Counter-v0", lambda: Counter()])
def test_evaluation_on_any_other_id_has_them(env):
    train("run", env, 4, wrappers=[LIMIT], frame_stack=2)
    assert baselines.evaluate(baselines.load("run"), "LongCounter-v0", 1).lengths == [2]
