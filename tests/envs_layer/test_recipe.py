import dataclasses
import json
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines._errors import UsageError
from baselines._recipe import EnvRecipe, recipe_of
from baselines.bench import Monitor
from baselines.common import vec_env

PONG = "PongNoFrameskip-v4"


class Pairs(gymnasium.Env):
    observation_space = spaces.Dict(a=spaces.Box(0, 9, (2,)), b=spaces.Box(0, 9, (1, 1), np.uint8))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.t += 1
        return {"a": np.float32([self.t, self.t + 5]), "b": np.uint8([[self.t]])}, 1.0, self.t == 4, False, {}


@pytest.fixture
def pairs():
    gymnasium.register("RecipePairs-v0", Pairs, disable_env_checker=True)
    yield "RecipePairs-v0"
    del gymnasium.registry["RecipePairs-v0"]


def atari(env_id=PONG, **fields):
    pytest.importorskip("ale_py")
    return EnvRecipe(env_id, "atari", **fields)


def test_the_monitor_sees_raw_rewards_and_the_learner_scaled_ones(tmp_path):
    recipe = EnvRecipe("CartPole-v1", "classic_control", {"max_episode_steps": 1}, reward_scale=0.5)
    env = recipe.build(monitor_path=str(tmp_path / "0.0"), render_mode="rgb_array")
    env.reset()
    _, reward, _, truncated, info = env.step(0)
    env.close()
    assert (reward, truncated, info["episode"]["r"], env.render_mode) == (0.5, True, 1, "rgb_array")
    assert (tmp_path / "0.0.monitor.csv").read_text().splitlines()[-1].startswith("1.0,1,")


def test_only_the_first_reset_takes_the_seed():
    env, bare = EnvRecipe("Pendulum-v0", "classic_control").build(seed=3), gymnasium.make("Pendulum-v1")
    np.testing.assert_array_equal([env.reset()[0], env.reset()[0]], [bare.reset(seed=3)[0], bare.reset()[0]])
    assert np.isfinite(env.step([np.nan])[0]).all()


def test_dict_observations_are_flattened_unless_that_is_turned_off(pairs):
    assert EnvRecipe(pairs, "other").build().reset()[0].tolist() == [1, 6, 1]
    assert EnvRecipe(pairs, "other", flatten_dict_observations=False).build().reset()[0].keys() == {"a", "b"}


def test_stacks_start_with_zeros_and_end_with_the_newest_frame(pairs):
    env = EnvRecipe(pairs, "other", flatten_dict_observations=False, frame_stack=2).build()
    seen = [env.reset()[0], env.step(0)[0], env.reset()[0]]
    assert [obs["a"].tolist() for obs in seen] == [[0, 0, 1, 6], [1, 6, 2, 7], [0, 0, 1, 6]]
    assert seen[1]["b"].tolist() == [[1, 2]] and all(obs in env.observation_space for obs in seen)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "FrozenLake-v1", "BreakoutNoFrameskip-v4", "RecipePairs-v0"])
def test_a_stacking_recipe_shows_what_vec_frame_stack_showed(env_id, pairs):
    recipe = atari(env_id) if "Breakout" in env_id else EnvRecipe(env_id, "other", flatten_dict_observations=False)
    trained_on = vec_env.VecFrameStack(vec_env.DummyVecEnv([recipe.build]), 3)
    assert trained_on._recipe() == dataclasses.replace(recipe, frame_stack=3)
    rebuilt = vec_env.DummyVecEnv([trained_on._recipe().build])
    assert rebuilt.observation_space == trained_on.observation_space
    np.testing.assert_equal(rebuilt.reset(seed=0), trained_on.reset(seed=0))
    ends = 0
    for _ in range(60):
        ours, theirs = rebuilt.step([1]), trained_on.step([1])
        np.testing.assert_equal(ours[:3], theirs[:3])
        ends += ours[2].sum()
    assert ends > 0


def test_atari_wrappers_are_in_order_with_the_monitor_inside_lives_and_clipping():
    env = atari(wrapper_kwargs={"frame_stack": True, "scale": True}, reward_scale=2).build(render_mode="rgb_array")
    assert str(env).startswith(
        "<_ScaledRewards<FrameStack<ClipRewardEnv<ScaledFloatFrame<FireResetEnv<EpisodicLifeEnv<Monitor<WarpedSkip<Noop"
    )
    assert env.reset()[0].shape == (84, 84, 4) and env.render().shape == (210, 160, 3)


@pytest.mark.parametrize(
    ("env_id", "env_kwargs", "frames", "shape"),
    [
        ("ALE/Pong-v5", {}, {4}, (84, 84, 1)),
        ("ALE/Pong-v5", {"frameskip": 1}, {1}, (84, 84, 1)),
        ("ALE/Backgammon-v5", {}, {4}, (84, 84, 1)),
        ("Pong-v4", {}, {2, 3, 4}, (84, 84, 1)),
        (PONG, {"obs_type": "grayscale"}, {4}, (84, 84, 1)),
        (PONG, {"obs_type": "ram"}, {4}, (128,)),
    ],
)
def test_atari_ids_and_keywords_set_the_frames_in_a_step(env_id, env_kwargs, frames, shape):
    env = atari(env_id, env_kwargs=env_kwargs).build()
    assert env.reset()[0].shape == env.observation_space.shape == shape
    assert set(np.diff([env.step(0)[4]["episode_frame_number"] for _ in range(100)])) == frames


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"gamestate": "Level1"}, "gamestate is for Retro games"),
        ({"wrapper_kwargs": {"clip_reward": False}}, r"Did you mean clip_rewards\?"),
        ({"wrapper_kwargs": {"frame_stack": 8}}, "frame_stack must be true or false"),
        ({"env_kwargs": {"frameskip": 0}}, "frameskip must be"),
        ({"env_kwargs": {"obs_type": "colour"}}, "Invalid observation type"),
        ({"env_kwargs": {"continuous": True}}, "continuous actions"),
        ({"env_id": "CartPole-v1"}, "not an Atari game"),
        ({"frame_stack": 0}, "frame_stack must be"),
    ],
)
def test_bad_atari_options_are_refused_before_a_file_is_written(fields, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        atari(**fields).build(monitor_path=str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_other_families_refuse_wrapper_options():
    with pytest.raises(UsageError, match="Leave out wrapper_kwargs"):
        EnvRecipe("CartPole-v1", "classic_control", wrapper_kwargs={"scale": True}).build()


def test_a_recipe_never_imports_the_module_that_it_names(tmp_path, monkeypatch):
    (tmp_path / "recipe_envs.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UsageError, match="give --env=recipe_envs:Maze-v0"):
        EnvRecipe("recipe_envs:Maze-v0", "recipe_envs").build()
    assert EnvRecipe("recipe_envs:CartPole-v1", "recipe_envs").build().spec.id == "CartPole-v1"
    assert "recipe_envs" not in sys.modules


def test_a_recipe_survives_json_or_says_that_it_cannot():
    recipe = EnvRecipe(PONG, "atari", {"mode": 1}, {"scale": True}, 0.1, False, None, 4)
    assert EnvRecipe(**json.loads(json.dumps(recipe.get_state()))) == recipe
    assert EnvRecipe("Pendulum-v1", "classic_control", {"g": object()}).get_state() is None


def test_the_recipe_of_an_env_is_known_unless_a_stranger_wraps_it():
    recipe = EnvRecipe("Pendulum-v1", "classic_control", {"g": 2.0, "max_episode_steps": 5}, {}, 1.0, False)
    assert recipe_of(recipe.build()) is recipe
    assert recipe_of(Monitor(gymnasium.make("Pendulum-v1", g=2.0, max_episode_steps=5), None)) == recipe
    assert recipe_of(gymnasium.wrappers.ClipReward(recipe.build(), 0, 1)) is None


def test_a_bare_atari_env_is_rebuilt_bare():
    pytest.importorskip("ale_py")
    assert recipe_of(gymnasium.make(PONG)).build().observation_space.shape == (210, 160, 3)
