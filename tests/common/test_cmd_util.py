import os
import threading

import gymnasium
import numpy as np
import pytest

from baselines import UsageError, logger
from baselines.common import cmd_util
from baselines.common.cmd_util import make_mujoco_env, make_robotics_env, make_vec_env
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv, _placement
from tests.common.vec_env.envs import Counter, assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*share an object")


@pytest.fixture(autouse=True)
def logs(tmp_path):
    with logger.scoped_configure(tmp_path / "logs", []):
        yield tmp_path / "logs"


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(_placement, "usable_cores", lambda: 2)


@pytest.fixture
def register(monkeypatch):
    def add(entry_point, **kwargs):
        spec = gymnasium.envs.registration.EnvSpec("Mine-v0", entry_point, kwargs=kwargs, disable_env_checker=True)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return spec.id

    return add


def stream(venv, steps):
    venv.action_space.seed(0)
    seen = [venv.reset()]
    for _ in range(steps):
        obs, rewards, dones, infos = venv.step(np.array([venv.action_space.sample() for _ in range(venv.num_envs)]))
        seen += [obs, rewards, dones, [info.get("episode", {}).get("r") for info in infos]]
    return seen


def test_cheap_envs_stay_in_this_process_with_their_seeds_and_files(logs, monkeypatch):
    monkeypatch.setenv("PMI_RANK", "2")
    calls = []
    with make_vec_env("CartPole-v1", None, 2, 5, start_index=3, initializer=lambda **at: calls.append(at)) as venv:
        assert type(venv) is DummyVecEnv
        expected = [gymnasium.make("CartPole-v1").reset(seed=seed)[0] for seed in (20_008, 20_009)]
        assert_same(venv.reset(), np.array(expected))
    assert calls == [{"mpi_rank": 2, "subrank": 3}, {"mpi_rank": 2, "subrank": 4}]
    assert sorted(file.name for file in logs.glob("*.csv")) == ["2.3.monitor.csv", "2.4.monitor.csv"]


def test_a_slow_env_of_the_users_is_shared_among_the_cores(register, logs):
    with make_vec_env(register(Counter, seconds=0.005), None, 5, 0) as venv:
        pids = venv.env_method("run", os.getpid)
        assert [pids.count(pid) for pid in pids] == [3, 3, 3, 2, 2] and os.getpid() not in pids
        assert venv._recipe().env_id == "Mine-v0"
        assert venv._monitor_files() == [str(logs / f"0.{index}.monitor.csv") for index in range(5)]
        stream(venv, 3)
    assert (logs / "0.4.monitor.csv").read_text().splitlines()[2].startswith("6.0,3,")


class GloballyRandom(Counter):
    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, np.random.normal(), *rest


@pytest.mark.parametrize("reason", ["force_dummy", "one env", "one core", "quick", "global generator"])
def test_reasons_to_stay_in_this_process(register, monkeypatch, reason):
    if reason == "one core":
        monkeypatch.setattr(_placement, "usable_cores", lambda: 1)
    env_id = register(
        GloballyRandom if reason == "global generator" else Counter,
        seconds=0 if reason == "quick" else 0.005,
    )
    with make_vec_env(env_id, None, 1 if reason == "one env" else 2, 0, force_dummy=reason == "force_dummy") as venv:
        assert type(venv) is DummyVecEnv
    assert np.random.random() == np.random.RandomState(0).random()  # the trial used up no random number


@pytest.mark.parametrize("in_info", [True, False])
def test_the_trial_steps_keep_to_the_mask(in_info):
    class Strict(gymnasium.Env):
        observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(50)

        def action_masks(self):
            return np.arange(50) == 7

        def reset(self, seed=None, options=None):
            return 0, {"action_mask": self.action_masks()} if in_info else {}

        def step(self, action):
            assert action == 7
            return 0, 0.0, False, False, self.reset()[1]

    assert _placement._time_step(Strict) > 0


def test_an_env_that_workers_cannot_make_runs_here_with_a_warning(register):
    lock, parent = threading.Lock(), os.getpid()
    for entry_point, cause in [
        (lambda: Counter(lock, seconds=0.005), "cannot pickle"),
        (lambda: Counter({parent: 3}[os.getpid()], seconds=0.005), "KeyError"),
    ]:
        with pytest.warns(UserWarning, match=cause), make_vec_env(register(entry_point), None, 2, 0) as venv:
            assert type(venv) is DummyVecEnv


def test_results_are_the_same_in_workers():
    pytest.importorskip("ale_py")
    with make_vec_env("PongNoFrameskip-v4", None, 2, 1, reward_scale=2) as workers:
        assert type(workers) is SubprocVecEnv
        found, recipe = stream(workers, 50), workers._recipe()
    with make_vec_env("PongNoFrameskip-v4", None, 2, 1, reward_scale=2, force_dummy=True) as here:
        assert_same(found, stream(here, 50))
        assert recipe == here._recipe()


def test_each_retro_emulator_gets_a_process(monkeypatch):
    pytest.importorskip("stable_retro")
    monkeypatch.setattr(_placement, "usable_cores", lambda: 1)
    with make_vec_env("Airstriker-Genesis-v0", None, 2, 0) as venv:
        assert len(venv._shares) == len(stream(venv, 2)[1]) == 2


def test_the_render_mode_stays_out_of_the_recipe():
    options = {"render_mode": "rgb_array", "g": 5.0}
    with make_vec_env("Pendulum-v1", None, 1, 0, env_kwargs=options) as venv:
        assert venv.get_attr("render_mode") == [options["render_mode"]]
        assert venv._recipe().env_kwargs == {"g": 5.0}


def test_mujoco_envs_of_two_ranks_differ(logs, monkeypatch):
    pytest.importorskip("mujoco")
    for rank in (0, 1):
        monkeypatch.setenv("PMI_RANK", str(rank))
        with make_mujoco_env("Hopper-v5", 3, reward_scale=0.5) as env, gymnasium.make("Hopper-v5") as plain:
            assert_same(env.reset()[0], plain.reset(seed=3 + 10_000 * rank)[0])
            assert env.step(np.zeros(3))[1] == 0.5 * plain.step(np.zeros(3))[1]
        assert (logs / f"{rank}.monitor.csv").exists()


def test_a_robotics_env_is_flat_and_records_success(logs):
    pytest.importorskip("gymnasium_robotics")
    with make_robotics_env("FetchReach-v0", 3, rank=1) as env, gymnasium.make(env.unwrapped.spec.id) as plain:
        parts = plain.reset(seed=10_003)[0]
        assert_same(env.reset()[0], np.concatenate([parts["desired_goal"], parts["observation"]]))
        for _ in range(50):
            env.step(np.zeros(4))
    _, columns, row = (logs / "1.monitor.csv").read_text().splitlines()
    assert (columns, row.split(",")[1]) == ("r,l,t,is_success", "50")


def test_an_env_without_goals_is_no_robotics_env():
    with pytest.raises(UsageError, match="no goal env"):
        make_robotics_env("CartPole-v1", 0)


def test_parsers():
    parser = cmd_util.robotics_arg_parser()
    assert vars(parser.parse_args([])) == {"env": "FetchReach-v0", "seed": None, "num_timesteps": 10**6}
    assert parser.parse_args(["--num-timesteps=2e3"]).num_timesteps == 2000
    for make_parser in (cmd_util.atari_arg_parser, cmd_util.mujoco_arg_parser):
        assert make_parser().parse_args(["--num_env=3"]).num_env == 3
