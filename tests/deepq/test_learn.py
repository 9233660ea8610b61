from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import NonFiniteError, deepq, kit, run
from baselines.bench import Monitor
from baselines.common.atari_wrappers import wrap_deepmind
from baselines.common.vec_env import DummyVecEnv
from tests import learning
from tests.deepq.runs import give_q_values, learn, spy_on_tracked
from tests.envs import Counter, LampAndSwitch, Masked, Noise
from tests.rank_pair import run_on_two_ranks
from tests.support import episodes_in, read_rows


class ThreeLives(Counter):
    """Each life lasts five steps and pays 7 once."""

    def __init__(self):
        super().__init__(15)
        self.observation_space, self.ale = spaces.Box(0, 255, (4,), np.uint8), self

    def get_action_meanings(self):
        return ["NOOP", "UP"]

    def lives(self):
        return 3 - self.count // 5

    def observe(self):
        return np.full(4, self.count, np.uint8)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, 7.0 * (self.count % 5 == 3), *rest


@pytest.fixture
def updates(monkeypatch):
    """The batches, the importance weights and the TD errors of each update."""
    calls, compile_steps = [], kit.Run.compile_steps

    def compile_with_spy(run, step):
        update = compile_steps(run, step)

        def spy(batches, shifts, weights, noises, lr):
            metrics = update(batches, shifts, weights, noises, lr=lr)
            calls.append((batches, weights, metrics["errors"]))
            return metrics

        return spy

    monkeypatch.setattr(kit.Run, "compile_steps", compile_with_spy)
    return calls


def test_identity():
    learning.check_identity(deepq.learn, "discrete", train_freq=8)


def test_cartpole():
    pace = {"batch_size": 64, "train_freq": 32, "gradient_steps": 8, "target_network_update_freq": 256}
    learning.check_cartpole(
        deepq.learn, 20_000, hiddens=[64], activation="relu", huber=False, n_step=5, lr=1e-3, **pace
    )


def test_rows_have_the_keys_of_openai_baselines_every_print_freq_episodes():
    learn(Counter(5), 62, print_freq=4, exploration_fraction=1, exploration_final_eps=0.38)
    rows = read_rows("run/progress.csv")
    keys = ["steps", "episodes", "mean 100 episode reward", "% time spent exploring"]
    expected = [[20, 4, 5, 80], [40, 8, 5, 60], [60, 12, 5, 40], [62, 12, 5, 38]]
    assert [[float(row[key]) for key in keys] for row in rows] == expected
    assert set(rows[0]) == {*keys, "loss", "run/steps", "run/return", "run/seconds"}


def test_gradient_steps_and_target_copies_count_the_steps_of_all_envs():
    steps, is_copy = {}, {}

    def look(status):
        online, target = (
            np.ravel(network.action_value.weights[-1]) for network in (status.model.online, status.model.target)
        )
        steps[status.steps], is_copy[status.steps] = int(status.model.optimizer.steps), np.array_equal(online, target)

    pace = {"train_freq": 6, "gradient_steps": 2, "target_network_update_freq": 18}
    learn(DummyVecEnv([Counter] * 3), 60, {"callbacks": [look]}, **pace)
    assert list(steps.values()) == [0, 0, 0, 2, 4, 6, 8, 10, 12, 14]
    assert [step for step in is_copy if is_copy[step]] == [6, 12, 18, 36, 54]


def test_the_callback_comes_before_each_step_and_stops_at_once():
    env, seen = Counter(), []

    def callback(local, global_):
        assert set(local) == {"t", "episode_rewards", "act"} and global_["learn"] is deepq.learn
        seen.append((local["t"], list(local["episode_rewards"]), local["act"]))
        return local["t"] == 5

    model = learn(env, 100, callback=callback, train_freq=4)
    assert seen == [(t, rewards, model) for t, rewards in enumerate([[0], [1], [2], [3, 0], [3, 1], [3, 2]])]
    assert len(env.actions) == 5 and read_rows("run/progress.csv")[-1]["steps"] == "5"


def test_one_ranks_callback_stops_both():
    run_on_two_ranks("tests.deepq.ranks")
    rows = read_rows("run/progress.csv")
    assert rows[-1]["steps"] == "66" and {float(row["mean 100 episode reward"]) for row in rows} == {7}


def test_a_resume_goes_on_with_epsilon_the_noise_the_replay_and_the_log(monkeypatch):
    settings = {"exploration_fraction": 1, "exploration_final_eps": 0.1, "print_freq": 4, "train_freq": 4}
    settings |= {"param_noise": True}
    tracked, first = spy_on_tracked(monkeypatch), []
    unbroken = learn("CartPole-v1", 400, {"log_path": "unbroken"}, **settings)
    episode_rewards = tracked["collector"].episode_rewards
    learn("CartPole-v1", 400, callback=lambda local, _: local["t"] == 200, **settings)
    before = Path("run/progress.csv").read_text()

    def look(local, _):
        first.append((local["t"], local["act"].epsilon, len(tracked["replay"])))

    resumed = learn("CartPole-v1", 400, {"resume": True}, callback=look, **settings)
    after = Path("run/progress.csv").read_text()
    assert first[0] == (200, pytest.approx(0.55), 200)
    assert after.startswith(before) and len(after) > len(before) and after.count("episodes") == 1
    np.testing.assert_equal(resumed.get_state(), unbroken.get_state())
    assert tracked["collector"].episode_rewards == episode_rewards


def test_priorities_follow_the_errors_and_weights_follow_beta(updates, monkeypatch):
    tracked = spy_on_tracked(monkeypatch)
    settings = {"prioritized_replay_alpha": 0.5, "prioritized_replay_eps": 0.25, "prioritized_replay_beta_iters": 44}
    learn(Counter(1000), 22, lr=0, prioritized_replay=True, batch_size=200, **settings)
    (first, equal_weights, errors), (second, weights, _) = updates
    priorities = np.zeros(22)
    priorities[first.obs.astype(int).ravel()] = np.abs(errors[0]) + 0.25  # the observation is the slot
    priorities[21] = max(1, priorities.max())
    expected = (priorities / priorities.min())[second.obs.astype(int).ravel()] ** (0.5 * -0.7)
    assert set(equal_weights[0]) == {1} and len(tracked["replay"]) == 22
    np.testing.assert_allclose(weights[0], expected, rtol=1e-5)


def test_parameter_noise_acts_alike_within_an_episode_and_never_in_the_returned_model():
    class Blank(Counter):
        def observe(self):
            return np.zeros(1, np.float32)

    env = Blank(10, action_space=spaces.Discrete(4))
    model = learn(env, 300, param_noise=True, learning_starts=1000, exploration_final_eps=1)
    episodes = np.reshape(env.actions, (30, 10))
    assert (episodes == episodes[:, :1]).all() and set(episodes[:, 0]) == {0, 1, 2, 3}
    give_q_values(model, [0, 0, 1e-6, 0])
    assert {model(np.zeros(1), stochastic=False).item() for _ in range(100)} == {2}


@pytest.mark.parametrize("param_noise", [False, True])
def test_no_forbidden_action_is_taken_or_valued(param_noise, updates):
    class ShowsItsMask(Masked):
        """The observation is the mask, as binary digits."""

        def step(self, action):
            _, *rest = super().step(action)
            return np.float32([self.masks[0] @ 2 ** np.arange(5)]), *rest

    env = DummyVecEnv([lambda: ShowsItsMask(terminated=False)] * 2)
    settings = {"mask_actions": True, "n_step": 3, "gamma": 0.9, "train_freq": 8, "exploration_fraction": 0.5}
    model = learn(env, 400, param_noise=param_noise, **settings)
    assert set(env.envs[0].actions) == {-1, 0, 1, 2, 3} and len(updates) == 48
    for batches, *_ in updates:
        assert np.array_equal(batches.next_mask @ 2 ** np.arange(5), batches.next_obs[..., 0])
    assert min(batches.discounts.min() for batches, *_ in updates) == pytest.approx(0.9**3)
    assert len(baselines.evaluate(model, Masked(), episodes=3).returns) == 3


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 255, (2, 3), np.uint8),
        LampAndSwitch.observation_space,
    ],
    ids=["bytes", "dict_with_an_image"],
)
def test_parameter_noise_trains_on_bytes_and_images(space):
    model, obs = learn(Noise(space), 24, param_noise=True), space.sample()
    assert int(model.optimizer.steps) == 4 and baselines.load("run").predict(obs)[0] == model(obs, stochastic=False)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_diverging_run_says_so_with_prioritised_replay_too():
    with pytest.raises(NonFiniteError, match="loss is not finite"):
        learn("CartPole-v1", 100, lr=1e30, activation="relu", prioritized_replay=True)


def test_reported_returns_are_whole_games_with_raw_rewards(monkeypatch):
    tracked = spy_on_tracked(monkeypatch)
    learn(wrap_deepmind(Monitor(ThreeLives(), None)), 40)
    assert float(read_rows("run/progress.csv")[-1]["mean 100 episode reward"]) == 21
    assert tracked["collector"].episode_rewards[:-1] == [21] * 3 and tracked["replay"].table["rewards"].max() == 1


def test_atari_from_the_command_line_has_a_monitor_stacked_frames_and_the_reward_scale(monkeypatch):
    pytest.importorskip("ale_py")
    tracked = spy_on_tracked(monkeypatch)
    budget = ["--num_timesteps=200", "--learning_starts=192", "--batch_size=2", "--convs=[[2,8,8]]", "--hiddens=[8]"]
    game = ["--env=PongNoFrameskip-v4", "--reward_scale=0.5", '--env_kwargs={"max_episode_steps":90}', "--seed=0"]
    model = run.main(["--alg=deepq", *game, *budget, "--log_path=run"])
    ((name, episodes),) = episodes_in("run").items()
    replay = tracked["replay"]
    assert name == "0.0.monitor.csv" and len(episodes) == 2 and episodes[0][0] <= -1
    assert replay.obs(np.arange(3)).shape == (3, 84, 84, 4) and replay.table["rewards"].min() == -0.5
    assert int(model.optimizer.steps) == 2 and replay.priorities is not None
