import subprocess
import sys
import tracemalloc

import cv2
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines._envs.atari_screen import WarpedSkip, _Shrinker
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe
from baselines.bench import Monitor
from baselines.common import atari_wrappers as atari

ale_py = pytest.importorskip("ale_py")


class FakeGame(gymnasium.Env):
    """Frame t has the value 10 t, always in the same array. A life lasts `life` frames and pays 7 on its third."""

    observation_space = spaces.Box(0, 255, (6, 8, 3), np.uint8)
    action_space = spaces.Discrete(3)

    def __init__(self, life=1000, ends_at=None, meanings=("NOOP", "FIRE", "UP"), values=None):
        self.life, self.ends_at, self.meanings, self.values = life, ends_at or 3 * life, meanings, values
        self.ale, self.games, self.screen = self, 0, np.zeros((6, 8, 3), np.uint8)

    def get_action_meanings(self):
        return list(self.meanings)

    def lives(self):
        return 3 - len(self.actions) // self.life

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.games += 1
        self.actions, self.screen[:] = [], 0
        return self.screen, {}

    def step(self, action):
        self.actions.append(action)
        t = len(self.actions)
        self.screen[:] = self.values[t - 1] if self.values else 10 * t % 256
        return self.screen, 7.0 * (t % self.life == 3), t == self.ends_at, False, {}


def finish_episode(env):
    total = 0
    while True:
        _, reward, terminated, truncated, info = env.step(0)
        total += reward
        if terminated or truncated:
            return total, terminated, info


def test_noop_starts_cover_their_range_and_follow_the_seed():
    game = FakeGame()
    env = atari.NoopResetEnv(game, noop_max=3)
    first, second = ([env.reset(seed=seed)[0].max() for seed in range(30)] for _ in range(2))
    assert first == second and set(first) == {10, 20, 30} and set(game.actions) == {0}
    env.override_num_noops = 7
    assert env.reset()[0].max() == 70


def test_fire_reset_takes_actions_one_and_two():
    game = FakeGame()
    assert atari.FireResetEnv(game).reset()[0].max() == 20
    assert game.actions == [1, 2]


@pytest.mark.parametrize("ends_at", [1, 2])
def test_a_game_that_ends_on_a_fire_step_gives_the_first_frame_of_the_next(ends_at):
    game = FakeGame(ends_at=ends_at)
    env = atari.FireResetEnv(atari.EpisodicLifeEnv(Monitor(game, None)))
    assert env.reset()[0].max() == 0 and game.games == 2
    assert env.step(0)[0].max() == 10


def test_a_game_that_ends_on_the_noop_after_a_lost_life_is_reset_and_reported():
    game = FakeGame(life=4, ends_at=5)
    env = atari.EpisodicLifeEnv(Monitor(game, None))
    env.reset()
    finish_episode(env)
    obs, info = env.reset()
    assert (obs.max(), game.games, env.lives, info["episode"]["r"]) == (0, 2, 3, 7)
    assert env.step(0)[0].max() == 10


def test_only_the_unseeded_reset_after_a_lost_life_keeps_the_game():
    game = FakeGame(life=4)
    env = atari.EpisodicLifeEnv(game)
    assert not env._keeps_game_at_reset
    for seed, lives in [(None, 2), (0, 3)]:
        env.reset()
        finish_episode(env)
        assert env._keeps_game_at_reset
        env.reset(seed=seed)
        assert game.lives() == lives and not env._keeps_game_at_reset


def test_lives_are_terminations_and_the_logged_return_is_the_whole_game_unclipped():
    env = atari.wrap_deepmind(Monitor(FakeGame(life=8, meanings=("NOOP", "UP", "DOWN")), None))
    lives = []
    for _ in range(3):
        env.reset()
        total, terminated, info = finish_episode(env)
        lives.append((total, terminated, info.get("episode", {}).get("r")))
    assert lives == [(1, True, None), (1, True, None), (1, True, 21)]


@pytest.mark.parametrize(
    ("values", "ends_at", "expected"),
    [([90, 80, 30, 20], None, 30), ([90, 80, 20, 30], None, 30), ([90, 80, 30, 20], 4, 30), ([10, 20], 2, 20)],
)
def test_skipping_pools_the_last_two_frames_and_never_gives_an_old_one(values, ends_at, expected):
    env = atari.MaxAndSkipEnv(FakeGame(ends_at=ends_at and ends_at + 4, values=[200] * 4 + values))
    env.reset()
    assert env.step(0)[1] == 7
    obs, _, terminated, _, _ = env.step(0)
    assert (obs == expected).all() and terminated == (ends_at is not None)


def test_rewards_become_their_sign():
    assert [atari.ClipRewardEnv(FakeGame()).reward(r) for r in (-30, 0, 0.2)] == [-1, 0, 1]


def test_warping_averages_areas_of_the_grey_frame():
    frame = np.zeros((6, 8, 3), np.uint8)
    frame[:3, :2, 0] = 200  # grey 60, on half of the first cell
    assert atari.WarpFrame(FakeGame(), 2, 2).observation(frame).tolist() == [[[30], [0]], [[0], [0]]]
    colour = atari.WarpFrame(FakeGame(), width=2, height=1, grayscale=False)
    assert colour.observation(frame).tolist() == [[[50, 0, 0], [0, 0, 0]]]
    assert colour.observation_space.shape == (1, 2, 3)


def test_warping_one_key_leaves_the_rest_and_the_inner_space_alone():
    game = FakeGame()
    game.observation_space = spaces.Dict(view=FakeGame.observation_space, level=spaces.Discrete(3))
    env = atari.WarpFrame(game, dict_space_key="view")
    obs = env.observation({"view": game.screen, "level": 2})
    assert obs in env.observation_space and obs["view"].shape == (84, 84, 1) and obs["level"] == 2
    assert game.observation_space["view"].shape == (6, 8, 3)
    with pytest.raises(UsageError, match="dict_space_key"):
        atari.WarpFrame(game)


def test_stacks_repeat_the_first_frame_and_put_the_newest_last():
    env = atari.wrap_deepmind(FakeGame(), frame_stack=True, scale=True)
    env.reset()
    obs = env.step(0)[0]
    assert np.asarray(obs) in env.observation_space and obs.dtype == np.float32
    np.testing.assert_allclose(obs[0, 0] * 255, [20, 20, 20, 30], rtol=1e-6)
    assert (obs.shape, len(obs), obs.count(), obs.frame(3).shape) == ((84, 84, 4), 84, 4, (84, 84))


def test_lazy_frames_still_share_memory_after_they_are_read():
    env = atari.FrameStack(atari.WarpFrame(FakeGame()), 4)
    env.reset()
    tracemalloc.start()
    kept = [env.step(0)[0] for _ in range(100)]
    assert all(np.asarray(obs).shape == (84, 84, 4) and obs[0].any() for obs in kept)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1.5 * 100 * 84 * 84


@pytest.mark.parametrize("wrap", [atari.NoopResetEnv, atari.FireResetEnv, atari.EpisodicLifeEnv, atari.WarpFrame])
def test_an_env_that_is_no_game_is_refused(wrap):
    with pytest.raises(UsageError, match=r"not an Atari game|needs uint8 frames"):
        wrap(gymnasium.make("CartPole-v1"))


@pytest.mark.parametrize(("env_id", "stickiness"), [("PongNoFrameskip-v4", 0), ("ALE/Pong-v5", 0.25)])
def test_a_step_is_four_frames_and_a_time_limit_is_a_truncation(env_id, stickiness):
    env = atari.make_atari(env_id, max_episode_steps=2)
    start = env.reset()[1]["episode_frame_number"]
    assert 1 <= start <= 30 and env.unwrapped.ale.getFloat("repeat_action_probability") == stickiness
    env.step(0)
    _, _, terminated, truncated, info = env.step(0)
    assert (terminated, truncated, info["episode_frame_number"] - start) == (False, True, 8)


def play(env, actions):
    """Everything that the env gives, but for the clock."""
    stream = []
    for action in actions:
        obs, reward, terminated, truncated, info = env.step(action)
        episode = info.pop("episode", {})
        stream.append((obs.tobytes(), reward, terminated, truncated, episode.get("r"), episode.get("l"), info))
        if terminated or truncated:
            stream.append(env.reset()[0].tobytes())
    return stream


@pytest.mark.parametrize(
    ("env_id", "env_kwargs"),
    [
        ("BreakoutNoFrameskip-v4", {}),
        ("ALE/Pong-v5", {"max_num_frames_per_episode": 301}),
        ("ALE/Riverraid-v5", {"full_action_space": True}),
        ("ALE/AirRaid-v5", {"frameskip": 3}),
    ],
)
def test_the_fast_path_gives_exactly_what_the_public_wrappers_give(env_id, env_kwargs):
    fast = EnvRecipe(env_id, "atari", env_kwargs).build()
    plain = atari.wrap_deepmind(Monitor(atari._make_atari(env_id, env_kwargs), None))
    assert WarpedSkip.__name__ in str(fast) and "MaxAndSkipEnv" in str(plain) and "WarpFrame" in str(plain)
    assert fast.observation_space == plain.observation_space
    np.testing.assert_array_equal(fast.reset(seed=1)[0], plain.reset(seed=1)[0])
    actions = np.random.default_rng(0).integers(fast.action_space.n, size=400)
    assert play(fast, actions) == play(plain, actions)


def test_shrinking_changed_bands_equals_shrinking_the_whole_frame():
    generator, shrink, frame = np.random.default_rng(0), _Shrinker(210, 160), np.zeros((210, 160), np.uint8)
    for count in range(0, 210, 3):
        frame = frame.copy()
        frame[generator.choice(210, count)] = generator.integers(256, size=(count, 160))
        np.testing.assert_array_equal(shrink(frame)[..., 0], cv2.resize(frame, (84, 84), interpolation=cv2.INTER_AREA))


@pytest.mark.parametrize(
    ("env_id", "needs_emulator"),
    [("PongNoFrameskip-v4", False), ("AssaultNoFrameskip-v4", True), ("ALE/Breakout-v5", True)],
)
def test_a_game_replays_exactly_in_a_new_env(env_id, needs_emulator):
    recipe = EnvRecipe(env_id, "atari", {"max_episode_steps": 120})
    env, twin = recipe.build(seed=1), recipe.build(seed=2)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=150)
    twin.reset()  # spends the first seed
    env.reset()
    while "episode" not in (step := env.step(env.action_space.sample()))[4]:
        if step[2]:
            env.reset()
    assert not env.get_wrapper_attr("_keeps_game_at_reset")

    twin.unwrapped.np_random.bit_generator.state = env.unwrapped.np_random.bit_generator.state
    if needs_emulator:
        saved = env.unwrapped.ale.cloneState(include_rng=True).serialize()
        twin.unwrapped.ale.restoreState(ale_py.ALEState(saved))
    np.testing.assert_array_equal(env.reset()[0], twin.reset()[0])
    first, second = play(env, actions), play(twin, actions)
    assert [entry[:6] for entry in first if type(entry) is tuple] == [e[:6] for e in second if type(e) is tuple]
    lost_lives = [entry for entry in first if type(entry) is tuple and entry[2] and entry[4] is None]
    assert lost_lives or "Breakout" not in env_id


def test_games_run_silently_and_without_tensorflow():
    script = (
        "import sys; sys.modules['tensorflow'] = None\n"
        "from baselines.common import atari_wrappers as a, retro_wrappers\n"
        "print(a.wrap_deepmind(a.make_atari('Pong-v4')).reset()[0].shape)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("(84, 84, 1)\n", "")
