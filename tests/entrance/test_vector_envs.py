"""Vector envs of other packages, held against the diaries that their envs keep."""

import functools
import importlib.util
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper

import baselines
from baselines import UsageError, run
from baselines._entrance.adapting import as_vec_env
from baselines._training import backlog
from baselines._training.env_keeper import EnvKeeper
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecExtractDictObs, VecFrameStack, VecMonitor, VecNormalize
from baselines.her.replay import HindsightReplay
from baselines.kit import Replay, RolloutCollector, SequenceReplay
from tests import toy
from tests.contract.subjects import learn, subject
from tests.entrance.look_alikes import OldVecEnv
from tests.support import episodes_in, flat_weights, stop_at
from tests.training.test_rollout import policy_for

needs_envpool = pytest.mark.skipif(not importlib.util.find_spec("envpool"), reason="EnvPool is not installed")
pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered")


class Diary(gymnasium.Env):
    """Shows a new number at each step and reset, and pays it. Its episodes end in both ways, after varied lengths."""

    observation_space = spaces.Box(0, np.inf, (1,))
    length = 7

    def __init__(self, index, action_space=None, lengths=(2, 5, 1, 3, 7)):
        self.action_space, self.lengths = action_space or spaces.Discrete(2), lengths
        self.number, self.episode = 1000 * index, index
        self.steps, self.episodes = [], []

    def reset(self, *, seed=None, options=None):
        self.episode, self.number, self.rewards = self.episode + 1, self.number + 1, []
        return np.array([self.number], np.float32), {"action_mask": self.mask()}

    def step(self, action):
        self.number += 1
        self.rewards.append(self.number)
        is_last = len(self.rewards) == self.lengths[self.episode % len(self.lengths)]
        terminated = is_last and self.episode % 2 == 0
        self.steps.append([self.number - 1, float(np.ravel(action)[0]), self.number, is_last, terminated])
        if is_last:
            self.episodes.append((sum(self.rewards), len(self.rewards)))
        obs = np.array([self.number], np.float32)
        return obs, float(self.number), terminated, is_last and not terminated, {"action_mask": self.mask()}

    def mask(self):
        return np.array([self.number % 2, 1 - self.number % 2], np.int8)


def diaries(action_space=None, adapt=lambda env: env):
    return [lambda index=index: adapt(Diary(index, action_space)) for index in range(3)]


def wrapped(env_fns, **options):
    return wrappers.vector.RecordEpisodeStatistics(SyncVectorEnv(env_fns, **options))


KINDS = {
    "wrapped": wrapped,
    "infos as a list": lambda fns: wrappers.vector.DictInfoToList(SyncVectorEnv(fns)),
    "wrapped, same step": lambda fns: wrapped(fns, autoreset_mode="SameStep"),
    "wrapped, disabled": lambda fns: wrapped(fns, autoreset_mode="Disabled"),
    "async": functools.partial(AsyncVectorEnv, context="fork"),
    "async without shared memory": functools.partial(AsyncVectorEnv, context="fork", shared_memory=False),
}


def collector_of(venv, network="mlp", **options):
    policy = policy_for(venv, network, **options)
    collector = RolloutCollector(venv, policy, 4, np.random.default_rng(0), with_likelihoods=False)
    collector.begin(venv.reset())
    return policy, collector


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_rollout_holds_consecutive_real_steps_of_each_env(kind):
    with as_vec_env(kind(diaries())) as venv:
        collector, episodes = collector_of(venv, num_layers=0)[1], []
        for _ in range(8):
            firsts = list(map(len, venv.get_attr("steps")))
            rollout = collector.collect()
            episodes += [(episode.total_reward, episode.length) for episode in collector.take_episodes()]
            for index, (first, diary) in enumerate(zip(firsts, venv.get_attr("steps"), strict=True)):
                obs, actions, rewards, ends, terminals = map(list, zip(*diary[first : first + 4], strict=True))
                columns = rollout.obs[..., 0], rollout.samples, rollout.rewards, rollout.dones
                assert [column[:, index].tolist() for column in columns] == [obs, actions, rewards, ends]
                assert rollout.starts[0, index] == (first == 0 or diary[first - 1][3])
                assert rollout.next_obs[index, 0] == rewards[-1] + ends[-1]
                cut_short = {t: last[0] for (t, env), last in rollout.cut_short.items() if env == index}
                assert cut_short == {t: rewards[t] for t in range(4) if ends[t] and not terminals[t]}
        assert sorted(episodes) == sorted(itertools.chain(*venv.get_attr("episodes")))


def test_a_memory_follows_all_real_steps_and_no_other():
    venv = as_vec_env(wrappers.vector.TransformObservation(SyncVectorEnv(diaries()), np.sin))
    policy, collector = collector_of(venv, "lstm", nlstm=3, value_network="copy")
    values = {}
    for _ in range(5):
        rollout = collector.collect()
        values |= dict(zip(rollout.rewards.ravel().tolist(), rollout.values.ravel(), strict=True))
    for diary in venv.get_attr("steps"):
        state = None
        for obs, _, reward, is_last, _ in diary:
            _, value, state, _ = policy.step(np.sin(np.float32([[obs]])), S=state)
            assert value[0] == pytest.approx(values.pop(reward, value[0]), abs=1e-5)
            state = None if is_last else state
    assert not values


def spy_on(monkeypatch, cls, name):
    calls, original = [], getattr(cls, name)

    def spy(self, *args, **kwargs):
        calls.append(np.array(args[0]) if name == "note_memories" else (*args, kwargs))
        return original(self, *args, **kwargs)

    monkeypatch.setattr(cls, name, spy)
    return calls


@pytest.mark.parametrize("alg", ["deepq", "sac", "ddpg", "r2d2", "her"])
def test_a_replay_gets_each_real_step_once_and_only_those_count(alg, monkeypatch):
    added = spy_on(monkeypatch, HindsightReplay if alg == "her" else Replay, "add")
    memories, status = spy_on(monkeypatch, SequenceReplay, "note_memories"), []
    env = wrapped(diaries(subject(alg).action_space, subject(alg).adapted))
    keywords = {"her": {"n_test_rollouts": 0}, "deepq": {"mask_actions": True}}.get(alg, {})
    keywords |= {} if alg == "her" else {"learning_starts": 59}
    learn(alg, "run", env, 60, keywords=keywords, callbacks=[status.append])

    names = ("obs", "actions", "next_obs", "is_last", "is_terminal")
    if alg == "her":
        rows = [[step["o"], step["u"], step["o_2"], is_last, step["is_terminal"]] for step, _, is_last, _ in added]
    else:
        rows = [[step[name] for name in names] for (step,) in added]
    stored = np.array([[np.ravel(column) for column in row] for row in rows]).transpose(2, 0, 1)
    singles = [single.unwrapped for single in env.unwrapped.envs]
    for steps, single in zip(stored, singles, strict=True):
        np.testing.assert_allclose(steps, single.steps[: len(steps)], atol=1e-6)
    assert status[-1].steps == 3 * len(stored[0]) == 3 * min(len(single.steps) for single in singles)
    assert sorted(episodes_in("run")["0.0.monitor.csv"]) == sorted(itertools.chain(*(one.episodes for one in singles)))
    if alg == "r2d2":  # only an episode's first step has an empty memory
        assert (stored[:, :-1, 3] == ~np.any(memories, axis=2)[1:].T).all()
    if alg == "deepq":
        assert (stored[..., 1] != stored[..., 0] % 2).all()


def test_an_env_that_is_far_ahead_has_whole_episodes_left_out(monkeypatch):
    monkeypatch.setattr(backlog, "MOST_AHEAD", 4)
    line, given, resets = backlog.Backlog(2), [], np.array([[t % 2 == 1, t % 6 == 5] for t in range(120)])
    for t, only_reset in enumerate(resets):
        step = line.exchange({"t": np.array([t, t])}, only_reset)
        given += [] if step is None else [step["t"].tolist()]
        assert max(map(len, line.get_state()["queues"])) < 4 + 5
    slow, fast = np.transpose(given)
    assert slow.tolist() == list(range(0, 120, 2))
    assert (fast % 6).tolist() == [0, 1, 2, 3, 4] * 12


@pytest.mark.parametrize("alg", ["toy", "deepq"])
def test_gymnasiums_own_cartpoles_train_and_resume_exactly(alg, capsys):
    def train(folder, **options):
        env = gymnasium.make_vec("CartPole-v1", 4, max_episode_steps=12)
        return (
            toy.train(folder, env, 256, nsteps=32, **options)
            if alg == "toy"
            else learn(alg, folder, env, 256, keywords={"learning_starts": 200}, **options)
        )

    unbroken = train("unbroken")
    train("run", callbacks=[stop_at(120)])
    np.testing.assert_array_equal(flat_weights(train("run", resume=True)), flat_weights(unbroken))
    assert "inexact" not in capsys.readouterr().out
    episodes = episodes_in("run")["0.0.monitor.csv"]
    assert episodes == episodes_in("unbroken")["0.0.monitor.csv"]
    assert all(total == length <= 12 for total, length in episodes) and len(episodes) >= 20


def test_evaluations_and_recordings_leave_the_resetting_step_out():
    model = toy.train(None, Diary(0), steps=0)
    result, twin = (baselines.evaluate(model, kind(diaries()), 9) for kind in (wrapped, DummyVecEnv))
    assert sorted(zip(result.returns, result.lengths, strict=True)) == sorted(
        zip(twin.returns, twin.lengths, strict=True)
    )
    for name, kind in (("late.npz", wrapped), ("twin.npz", DummyVecEnv)):
        baselines.record(model, name, env=kind(diaries()[:1]), episodes=4)
    np.testing.assert_equal(dict(np.load("late.npz")), dict(np.load("twin.npz")))


def test_our_wrappers_leave_the_resetting_step_out():
    def real_steps(kind):
        venv = VecNormalize(VecFrameStack(VecMonitor(kind(diaries()[:1]), keep_buf=99), 2))
        venv.reset()
        steps = []
        while len(steps) < 25:
            obs, rewards, dones, infos = venv.step([0])
            steps += [] if "only_reset" in infos[0] else [(None if dones[0] else obs, rewards, dones)]
        return steps, venv.get_state(), list(venv.eplen_buf)

    np.testing.assert_equal(real_steps(wrapped), real_steps(DummyVecEnv))


def ale():
    ale_py = pytest.importorskip("ale_py")
    return ale_py.vector_env.AtariVectorEnv("breakout", 2, num_threads=1)


def pool(**options):
    return pytest.importorskip("envpool").make_gymnasium("CartPole-v1", num_envs=2, num_threads=1, **options)


@pytest.mark.filterwarnings("ignore:EnvPool seeds are fixed")
@pytest.mark.parametrize(
    ("make", "clock"),
    [(ale, "episode_frame_number"), (pool, "elapsed_step"), (lambda: VectorWrapper(pool()), "elapsed_step")],
    ids=["ale", "envpool", "wrapped envpool"],
)
def test_compiled_vector_envs_count_real_steps_and_name_what_a_resume_loses(make, clock):
    with as_vec_env(make()) as venv:
        keeper, ends = EnvKeeper(venv), []
        keeper.start(1)
        times, lengths = [info[clock] for info in venv.reset_infos], [0, 0]
        for _ in range(150):
            _, _, dones, infos = venv.step(np.array([1, 0]))
            for index, info in enumerate(infos):
                if "only_reset" not in info:
                    assert 0 < info[clock] - times[index] <= 4  # a reset would turn the clock back
                    lengths[index] += 1
                if "episode" in info:
                    assert info["episode"]["l"] == lengths[index]
                    lengths[index] = 0
                times[index] = (venv.reset_infos[index] if dones[index] else info)[clock]
            ends.append(dones.sum())
        assert 1 in ends  # the envs didn't always end together
        outcome = keeper.set_state(keeper.get_state())
        assert not outcome.can_go_on and "the episode under way in" in outcome.lost[0]


@needs_envpool
def test_envpool_shows_each_env_what_it_would_show_alone():
    venv, single = make_vec_env("envpool/CartPole-v1", None, 3, seed=4), gymnasium.make("envpool/CartPole-v1")
    obs, expected = venv.reset(), single.reset(seed=6)[0]
    for _ in range(40):
        np.testing.assert_array_equal(obs[2], expected)
        obs, _, dones, _ = venv.step(np.array([0, 1, 1]))
        expected, _, terminated, _, _ = single.step(1)
        assert dones[2] == terminated
        expected = single.reset()[0] if terminated else expected


@needs_envpool
def test_an_envpool_game_ends_an_episode_with_each_life_and_is_logged_whole():
    venv = make_vec_env("envpool/SpaceInvaders-v5", None, 1, seed=0)
    assert venv.reset().shape == (1, 84, 84, 1)
    rewards, ends, infos = [], 0, [{}]
    while "episode" not in infos[0]:
        _, reward, dones, infos = venv.step(np.ones(1, int))
        rewards, ends = [*rewards, reward[0]], ends + dones[0]
    assert (ends, set(rewards), infos[0]["episode"]["l"]) == (3, {0, 1}, len(rewards))
    assert infos[0]["episode"]["r"] >= 5 * sum(rewards)


@needs_envpool
def test_the_command_line_trains_resumes_and_evaluates_an_envpool_id(capsys):
    flags = [
        f"--alg={toy.ALG}",
        "--nsteps=5",
        "--env=envpool/Pong-v5",
        "--num_env=2",
        "--network=mlp",
        "--num_hidden=2",
        "--log_path=run",
    ]
    run.main([*flags, "--env_kwargs={'max_episode_steps': 6}", "--num_timesteps=30"])
    run.main(["--log_path=run", "--resume", "--num_timesteps=50"])
    assert "the episode under way in" in capsys.readouterr().out
    assert episodes_in("run") == {"0.0.monitor.csv": [(0, 6)] * 6}
    model = baselines.load("run")
    assert model.make_env().observation_space.shape == (84, 84, 4)
    assert baselines.evaluate(model, episodes=1).lengths.tolist() == [6]


@needs_envpool
@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: as_vec_env("envpool/Pnog-v5"), "Did you mean envpool/Pong-v5"),
        (lambda: make_vec_env("envpool/CartPole-v1", None, 1, 0, env_kwargs={"gravity": 1}), "gravity"),
        (lambda: as_vec_env(pool(batch_size=1)), "Leave out batch_size"),
    ],
)
def test_bad_input_for_envpool_is_refused(use, message):
    with pytest.raises(UsageError, match=message):
        use()


def test_a_vec_env_with_old_spaces_works_under_our_wrappers():
    assert abs(VecNormalize(OldVecEnv()).reset()).max() < 0.01
    assert VecFrameStack(OldVecEnv(), 2).reset().tolist() == [[0, 100]] * 2
    original = OldVecEnv(as_dict=True)
    venv = VecNormalize(VecFrameStack(VecExtractDictObs(original, "rgb"), 2))
    toy.train("run", venv, steps=60, seed=5)
    assert set(episodes_in("run")["0.0.monitor.csv"]) == {(3, 3)}
    assert venv.ob_rms.mean[1] == pytest.approx(101, abs=0.1)
    assert (original.seeds, venv.get_attr("gravity"), venv.reset_infos[1]) == ([5], [9, 10], {"level": 2})
    assert venv.render("rgb_array").shape == venv.get_images()[0].shape == (4, 4, 3)
    venv.close()


def test_the_slips_of_a_vec_env_are_mended_or_refused():
    class Slipping(OldVecEnv):
        def step_wait(self):
            obs, rewards, dones, _ = super().step_wait()
            return obs[:, 0], self.change(rewards), dones.astype(int).tolist(), None

    original = Slipping()
    venv, original.change = as_vec_env(original), lambda rewards: rewards[:, None]
    venv.reset()
    obs, rewards, dones, infos = [venv.step([0, 0]) for _ in range(3)][-1]
    assert (obs.shape, rewards.shape, dones.dtype, infos[1]["episode"]["r"]) == ((2, 1), (2,), bool, 3)
    original.change = np.sum
    with pytest.raises(UsageError, match="rewards of Slipping"):
        venv.step([0, 0])
