import contextlib
import gc
import gzip

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines._errors import UsageError
from baselines._recipe import EnvRecipe
from baselines.common import retro_wrappers as retro
from baselines.common.policies import build_policy

stable_retro = pytest.importorskip("stable_retro")

GAME = "Airstriker-Genesis-v0"


@pytest.fixture(autouse=True)
def no_collection(monkeypatch):
    """stable-retro runs one for each emulator, which is slow in a large process and would hide one left open."""
    monkeypatch.setattr(gc, "collect", lambda: 0)


class FakeConsole(gymnasium.Env):
    """Frame t has the colour (t, 10 t, 0). Each action is noted, and paid as the reward."""

    observation_space = spaces.Box(0, 255, (4, 6, 3), np.uint8)
    action_space = spaces.Discrete(100)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.actions = []
        return self.frame(), {}

    def step(self, action):
        self.actions.append(action)
        return self.frame(), np.sum(action), False, False, {}

    def frame(self):
        return np.full((4, 6, 3), [len(self.actions), 10 * len(self.actions), 0]).astype(np.uint8)


def frames_played(env, seed, actions):
    env.reset(seed=seed)
    for action in actions:
        env.step(action)
    return env.unwrapped.actions


@pytest.mark.parametrize(("stickprob", "expected"), [(0, [1, 1, 1, 2, 2, 2]), (1, [1, 1, 1, 1, 2, 2])])
def test_the_old_action_may_last_one_frame_but_not_past_a_reset(stickprob, expected):
    env = retro.StochasticFrameSkip(FakeConsole(), 3, stickprob)
    assert frames_played(env, None, [1, 2]) == frames_played(env, None, [1, 2]) == expected


def test_sticking_follows_the_seed_and_the_probability():
    env = retro.StochasticFrameSkip(FakeConsole(), 2, 0.25)
    first, again, other = (frames_played(env, seed, range(1000)) for seed in (1, 1, 2))
    assert first == again != other
    assert np.mean(np.not_equal(first[::2], first[1::2])) == pytest.approx(0.25, abs=0.05)


def test_skipping_sums_rewards_and_stops_at_the_end():
    env = retro.StochasticFrameSkip(retro.TimeLimit(FakeConsole(), 3), 4, 0)
    env.reset()
    assert env.step(2)[1:4] == (6, False, True)


def test_a_partial_stack_keeps_one_channel_of_earlier_frames():
    env = retro.PartialFrameStack(FakeConsole(), 3)
    env.reset()
    stacks = [env.step(0)[0] for _ in range(3)]
    assert [stack[0, 0].tolist() for stack in stacks] == [[0, 0, 1, 10, 0], [0, 10, 2, 20, 0], [10, 20, 3, 30, 0]]
    assert stacks[0] in env.observation_space and not env.reset()[0].any()


def test_downsampling_and_greying():
    env = retro.Downsample(retro.Rgb2gray(FakeConsole()), 2)
    env.reset()
    assert env.step(0)[0].tolist() == [[[6]] * 3] * 2
    assert retro.Downsample(FakeConsole(), 2).reset()[0].shape == (2, 3, 3)


@pytest.mark.parametrize("key", ["original", "view"])
def test_the_time_left_is_appended_to_plain_and_dict_observations(key):
    env = retro.TimeLimit(FakeConsole(), 4)
    if key == "view":
        space = spaces.Dict(view=env.observation_space)
        env = gymnasium.wrappers.TransformObservation(env, lambda obs: {"view": obs}, space)
    env = retro.AppendTimeout(env)
    observations = [env.reset()[0], env.step(0)[0], env.reset()[0]]
    assert [obs["value_estimation_timeout"].item() for obs in observations] == [1, 0.75, 1]
    assert all(obs in env.observation_space and key in obs for obs in observations)


@pytest.mark.parametrize("on_startup", [False, True])
@pytest.mark.parametrize("every_episode", [False, True])
def test_random_openings_come_when_asked_and_follow_the_seed(on_startup, every_episode):
    env = retro.StartDoingRandomActionsWrapper(FakeConsole(), 200, on_startup, every_episode)
    first, again = ([frames_played(env, seed, []) for seed in (0, None)] for _ in range(2))
    assert first == again and [len(set(actions)) > 1 for actions in first] == [on_startup, every_episode]


def test_sonic_moves_press_the_named_buttons():
    with contextlib.closing(retro.SonicDiscretizer(retro.make_retro(game=GAME))) as env:
        pressed = [set(env.unwrapped.get_action_meaning(env.action(move))) for move in range(env.action_space.n)]
    assert pressed == [{"LEFT"}, {"RIGHT"}, {"LEFT", "DOWN"}, {"RIGHT", "DOWN"}, {"DOWN"}, {"DOWN", "B"}, {"B"}]


def test_backtracking_is_free_and_rewards_are_scaled():
    env = retro.RewardScaler(retro.AllowBacktracking(FakeConsole()))
    for _ in range(2):
        env.reset()
        assert [env.step(move)[1] for move in (300, -200, 100, 200)] == [3, 0, 0, 1]


@pytest.mark.parametrize(
    "wrap",
    [
        retro.AppendTimeout,
        retro.SonicDiscretizer,
        lambda env: retro.MovieRecord(env, "movies", 1),
        lambda env: retro.PartialFrameStack(env, 2, channel=3),
        lambda env: retro.StochasticFrameSkip(env, 4, 25),
    ],
)
def test_a_wrapper_that_does_not_fit_is_refused(wrap):
    with pytest.raises(UsageError):
        wrap(FakeConsole())


def test_the_default_preprocessing_stacks_and_scales():
    with contextlib.closing(retro.make_retro(game="Airstriker-Genesis", max_episode_steps=2)) as game:
        env = retro.wrap_deepmind_retro(game)
        obs, _ = env.reset()
        assert obs.shape == (84, 84, 4) and obs in env.observation_space and 0 < obs.max() <= 1
        assert [env.step(env.action_space.sample())[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_a_stock_network_sees_the_same_in_scaled_frames_and_in_bytes():
    envs = [retro.wrap_deepmind_retro(FakeConsole(), scale) for scale in (True, False)]
    scaled, plain = (build_policy(env, "cnn_small")() for env in envs)
    scaled.policy_network.set_weights(plain.policy_network.get_weights())
    features = []
    for env, policy in zip(envs, (scaled, plain), strict=True):
        env.reset()
        features.append(policy.policy_network(policy.spec.encode_raw(env.step(0)[0])[0]))
    np.testing.assert_allclose(*features, atol=1e-6)
    assert np.max(features) > 1e-3


def test_every_kth_episode_becomes_a_movie(tmp_path):
    with contextlib.closing(retro.MovieRecord(retro.make_retro(game=GAME), tmp_path / "movies", 2)) as env:
        for _ in range(3):
            env.reset()
            env.step(env.action_space.sample())
    movies = sorted((tmp_path / "movies").iterdir())
    assert [path.name for path in movies] == [f"{GAME}-Level1-000000.bk2", f"{GAME}-Level1-000002.bk2"]
    last = stable_retro.Movie(str(movies[-1]))
    assert last.get_game() == GAME and last.step()


def test_the_recipe_gives_bytes_discrete_actions_a_picture_and_a_monitor_file(tmp_path):
    recipe = EnvRecipe(GAME, "retro", {"max_episode_steps": 1}, gamestate="Level1")
    with contextlib.closing(recipe.build(monitor_path=str(tmp_path), render_mode="rgb_array")) as env:
        obs, _ = env.reset()
        assert (obs.shape, obs.dtype) == ((84, 84, 1), np.uint8) and obs.max() > 1
        assert isinstance(env.action_space, spaces.Discrete) and env.render().shape == (224, 320, 3)
        assert env.step(0)[4]["episode"]["l"] == 1
    assert GAME in (tmp_path / "monitor.csv").read_text()


def test_the_gamestate_is_where_episodes_start(tmp_path):
    with contextlib.closing(EnvRecipe(GAME, "retro").build()) as env:
        env.reset()
        env.unwrapped.set_value("score", 4200)
        (tmp_path / "rich.state").write_bytes(gzip.compress(env.unwrapped.em.get_state()))
    with contextlib.closing(EnvRecipe(GAME, "retro", gamestate=str(tmp_path / "rich.state")).build()) as env:
        env.reset()
        assert env.step(0)[4]["score"] == 4200


def test_the_recipe_passes_on_options():
    recipe = EnvRecipe(GAME, "retro", {"use_restricted_actions": "all"}, {"frame_stack": 2})
    with contextlib.closing(recipe.build()) as env:
        assert env.action_space == spaces.MultiBinary(12) and env.reset()[0].shape == (84, 84, 2)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (EnvRecipe(GAME, "retro", gamestate="level2"), r"no gamestate 'level2'. Did you mean Level1\?"),
        (EnvRecipe("Airstrike-Genesis", "retro"), f"Did you mean {GAME}"),
        (EnvRecipe("SonicTheHedgehog-Genesis", "retro"), "ROM .* python -m stable_retro.import"),
        (EnvRecipe(GAME, "retro", {"playrs": 2}), "playrs"),
        (EnvRecipe(GAME, "retro", {"obs_type": "pixels"}), "obs_type can't be"),
        (EnvRecipe(GAME, "retro", {"obs_type": "ram"}), "needs uint8 frames"),
        (EnvRecipe("CartPole-v1", "retro"), "not a Retro game"),
    ],
)
def test_bad_input_is_explained_and_leaves_the_emulator_free(recipe, message):
    with pytest.raises(UsageError, match=message) as still_held:
        recipe.build()
    retro.make_retro(game=GAME).close()
    del still_held


def test_a_second_emulator_in_the_process_is_explained():
    with contextlib.closing(retro.make_retro(game=GAME)), pytest.raises(UsageError, match="SubprocVecEnv"):
        retro.make_retro(game=GAME)


def test_an_episode_replays_exactly_in_a_new_env():
    recipe, actions = EnvRecipe(GAME, "retro"), np.random.default_rng(0).integers(126, size=100)

    def play(env):
        first = env.reset()[0].tobytes()
        return first, [(obs.tobytes(), *rest) for obs, *rest in map(env.step, actions)]

    with contextlib.closing(recipe.build(seed=1)) as env:
        earlier = play(env)
        saved = env.unwrapped.np_random.bit_generator.state
        original = play(env)
    with contextlib.closing(recipe.build()) as env:
        env.unwrapped.np_random.bit_generator.state = saved
        assert play(env) == original != earlier
