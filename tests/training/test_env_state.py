"""A resume brings back what envs and wrappers keep between episodes, or names what it can't."""

import collections
import dataclasses
import datetime
import enum
import json
import logging
import random
import sys
import threading
import types
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv

from baselines._entrance.adapting import as_vec_env
from baselines._envs.global_random import get_global_random_state, set_global_random_state
from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import StateFormat
from baselines._storage.stored_text import may_name_path_or_module
from baselines._training.env_keeper import EnvKeeper
from baselines._training.training_env import TrainingEnv
from baselines.common.cmd_util import make_env
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper
from baselines.common.vec_env import _episode_record as episode_record
from tests.envs import Counter
from tests.support import episodes_in, flat_weights, read_rows, stop_at

FILE = StateFormat("test", 1)


class Task(gymnasium.Env):
    """Episodes of five steps, which show and pay `signal()`."""

    def __init__(self, **attributes):
        self.observation_space, self.action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)
        vars(self).update(attributes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        signal = float(self.signal())
        return np.float32([signal]), signal * action, self.time == 5, False, {}

    def signal(self):
        return getattr(self, "wind", 0)


class Curriculum(Task):
    episodes = 0

    def signal(self):
        self.episodes += self.time == 5
        return 10 if self.episodes > 3 else 1


class Noise:
    def __init__(self):
        self.sources = {3: [np.random.RandomState(1), random.Random(2)]}


class OwnGenerators(Task):
    def __init__(self):
        super().__init__(rng=np.random.default_rng(0), noise=Noise())
        self.draw = self.rng.normal
        self.action_space.seed(0)

    def signal(self):
        old, python = self.noise.sources[3]
        return self.draw() + old.normal() + python.gauss() + self.action_space.sample() + self.rng.spawn(1)[0].random()


class GlobalGenerator(Task):
    def signal(self):
        return np.random.normal()


LEVELS = [{"pay": pay} for pay in range(100)]


class Levels(Task):
    """Points to one of its module's constants after another."""

    def __init__(self):
        super().__init__(level=LEVELS[0], steps=0)

    def signal(self):
        assert [level["pay"] for level in LEVELS] == list(range(100))
        pay, self.steps = self.level["pay"], self.steps + 1
        self.level = LEVELS[self.steps // 7]
        return pay


class Sampling(Task):
    """Draws from a part of a space that belongs to its class."""

    goals = spaces.Dict(place=spaces.Discrete(1000))

    def signal(self):
        return self.goals["place"].sample()


class Old:
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def __init__(self):
        self.steps, self.rng = 0, np.random.RandomState(0)

    def reset(self):
        return np.float32([self.steps])

    def step(self, action):
        self.steps += 1
        return np.float32([self.rng.normal()]), float(self.steps), self.steps % 5 == 0, {}


class Pole(InvertedPendulumEnv):
    """MuJoCo under a curriculum. It inherits a `set_state` that has nothing to do with resuming."""

    episodes, wind = 0, 0.0

    def __init__(self):
        super().__init__()
        self.speeds = self.data.qvel[1:]

    def get_state(self):
        return self.state_vector()

    def reset_model(self):
        self.episodes += 1
        self.set_state(self.init_qpos + 0.002 * self.episodes, self.init_qvel + self.np_random.normal(0, 0.01))
        return self._get_obs()

    def step(self, action):
        self.speeds += self.wind
        return super().step(action)

    def blow(self, wind):
        self.wind = wind

    def set_gravity(self, gravity):
        self.model.opt.gravity[2] = gravity


class Sealed(Task):
    """Its state is in an iterator, which no attribute shows."""

    def __init__(self):
        super().__init__()
        self.count_from(0)

    def count_from(self, number):
        self.numbers = (number + step for step in range(10**6))

    def signal(self):
        return next(self.numbers)


class Saving(Sealed):
    def get_state(self):
        number = next(self.numbers)
        self.count_from(number)
        return {"next": (np.int16(number), b"\0/\xff")}

    def set_state(self, state):
        assert type(state["next"]) is tuple and type(state["next"][0]) is np.int16 and state["next"][1] == b"\0/\xff"
        self.count_from(int(state["next"][0]))


class Forwarding(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        obs, *rest = self.env.step(action)
        self.steps += 1
        return obs + self.steps, *rest

    def __getattr__(self, name):
        return getattr(self.env, name)


class Drifting(VecEnvWrapper):
    def __init__(self, venv):
        super().__init__(venv)
        self.rng, self.recent = np.random.default_rng(0), collections.deque(maxlen=3)

    def step_wait(self):
        obs, rewards, dones, infos = self.venv.step_wait()
        self.recent.append(self.rng.normal())
        return obs, rewards + sum(self.recent), dones, infos


class Batched(VecEnv):
    def __init__(self):
        super().__init__(2, spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2))
        self.rng, self.places = np.random.default_rng(0), np.zeros((2, 1), np.float32)

    def reset(self, seed=None):
        return self.places.copy()

    def step_async(self, actions):
        self.places += self.rng.normal(size=(2, 1))

    def step_wait(self):
        return self.places.copy(), self.places[:, 0].copy(), self.places[:, 0] > 1, [{}, {}]


def two(make):
    return lambda: DummyVecEnv([make] * 2)


def sharing_a_tally():
    class Tallying(Task):
        def signal(self):
            self.tally["steps"] += 1
            return self.tally["steps"]

    tally = {"steps": 0}
    return DummyVecEnv([lambda: Tallying(tally=tally)] * 2)


def with_stateful_wrappers():
    env = wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1", max_episode_steps=9))
    return wrappers.FrameStackObservation(wrappers.NormalizeReward(wrappers.NormalizeObservation(env)), 3)


def play(venv, steps):
    actions = np.zeros((venv.num_envs, *venv.action_space.shape), venv.action_space.dtype) + (
        isinstance(venv.action_space, spaces.Discrete)
    )
    return [venv.step(actions)[:3] for _ in range(steps)]


def resume(make, steps=23, meddle=None, edit=None, remake=None):
    """The outcome of a restore in a new env, that env, and whether its next steps are those of the first."""
    with as_vec_env(make()) as first:
        keeper = EnvKeeper(first)
        keeper.start(0)
        play(first, steps)
        if meddle:
            meddle(first)
        FILE.write("state", keeper.get_state())
        generators = get_global_random_state()
        expected = play(first, 12)
    second, state = as_vec_env((remake or make)()), FILE.read("state")
    if edit:
        edit(state)
    outcome = EnvKeeper(second).set_state(state)
    set_global_random_state(generators)
    return outcome, second, lambda: np.testing.assert_equal(play(second, 12), expected)


def assert_exact(make, **options):
    outcome, venv, goes_on_alike = resume(make, **options)
    with venv:
        assert (outcome.can_go_on, outcome.lost) == (True, [])
        goes_on_alike()


@pytest.fixture(params=["one start", "a start for each episode"])
def _spacing(request, monkeypatch):
    if request.param != "one start":
        monkeypatch.setattr(episode_record, "_MAX_SPACING", 0)


EXACT = {
    "curriculum": two(Curriculum),
    "own generators": two(OwnGenerators),
    "a space's generator": Sampling,
    "global generator": two(GlobalGenerator),
    "constants of a module": Levels,
    "old protocol": Old,
    "mujoco": Pole,
    "get_state": lambda: Forwarding(Saving()),
    "gymnasium's wrappers": with_stateful_wrappers,
    "shared by envs": sharing_a_tally,
    "vector wrapper": lambda: Drifting(DummyVecEnv([Curriculum])),
    "vector env": Batched,
    "gymnasium's vector wrapper": lambda: wrappers.vector.NormalizeReward(
        gymnasium.vector.SyncVectorEnv([Curriculum] * 2, autoreset_mode="SameStep")
    ),
}


@pytest.mark.usefixtures("_spacing")
@pytest.mark.parametrize("steps", [60, 63], ids=["at an end", "within"])
@pytest.mark.parametrize("make", EXACT.values(), ids=EXACT)
def test_an_env_goes_on_as_if_it_had_never_stopped(make, steps):
    assert_exact(make, steps=steps)


@pytest.mark.usefixtures("_spacing")
@pytest.mark.parametrize("later", [0, 2, 9])
@pytest.mark.parametrize(
    ("make", "change"),
    [
        (Task, lambda venv: venv.set_attr("wind", 3)),
        (Task, lambda venv: setattr(venv.envs[0].unwrapped, "wind", 3)),
        (Pole, lambda venv: venv.env_method("blow", 0.01)),
    ],
    ids=["set_attr", "directly", "env_method on mujoco"],
)
def test_a_value_set_from_outside_is_kept(make, change, later):
    assert_exact(make, steps=20, meddle=lambda venv: (change(venv), play(venv, later)))


def test_workers_restore_and_name_as_this_process_does():
    def make():
        return SubprocVecEnv([Pole] * 2, in_series=2)

    def meddle(venv):
        venv.env_method("blow", 0.01, indices=1)
        play(venv, 2)
        venv.env_method("set_gravity", -9, indices=0)

    outcome, venv, _ = resume(make, meddle=meddle)
    with venv:
        assert (outcome.can_go_on, outcome.lost) == (True, ["Pole.model"])
        assert venv.get_attr("wind") == [0, 0.01]


class Phase(enum.Enum):
    EASY, HARD = 1, 2


Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True, slots=True)
class Order:
    size: int


def test_types_and_aliases_come_back_as_they_were():
    def values():
        return {
            "phase": Phase.HARD,
            "point": Point(1, (2.5, None)),
            "orders": [Order(2), Order(3)],
            "recent": collections.deque([np.float32(0.1), np.True_], maxlen=4),
            "visits": collections.defaultdict(list, {(1, "a"): [2**70], 3: [float("inf")]}),
            "seen": {1, frozenset({2})},
            "today": datetime.date(2020, 2, 29),
            "grid": np.asfortranarray(np.eye(2, 3, dtype=np.float16)),
            "names": np.array(["a", "bc"]),
            "extras": types.SimpleNamespace(count=2),
        }

    def make():
        return Task(phase=Phase.EASY, point=Point(0, 0), orders=[Order(1)], extras=types.SimpleNamespace(), both=[])

    def meddle(venv):
        env = venv.envs[0].unwrapped
        vars(env).update(values(), whole=np.arange(6.0))
        env.part, env.same = env.whole[1::2], env.both
        env.both.append(env.both)

    outcome, venv, _ = resume(make, meddle=meddle)
    env = venv.envs[0].unwrapped
    assert outcome.lost == []
    assert {name: repr(getattr(env, name)) for name in values()} == {k: repr(v) for k, v in values().items()}
    env.whole += 1
    assert env.part.tolist() == [2, 4, 6] and env.same is env.both is env.both[0] and env.grid.flags.f_contiguous


class CountingInItsClass(Task):
    steps = 0

    def signal(self):
        type(self).steps += 1
        return 0


class Unsaving(Task):
    def get_state(self):
        return {"numbers": (number for number in ())}

    def set_state(self, state):
        pass


class Refusing(Unsaving):
    def get_state(self):
        raise NotImplementedError


def with_a_closure():
    rng = np.random.default_rng(0)
    return wrappers.TransformReward(Task(), lambda reward: rng.normal())


@pytest.mark.usefixtures("_spacing")
@pytest.mark.parametrize(
    ("make", "meddle", "name"),
    [
        (Sealed, None, "Sealed.numbers"),
        (Unsaving, None, "Unsaving.get_state()"),
        (Refusing, None, "Refusing.get_state(), which raised NotImplementedError"),
        (Task, lambda venv: venv.set_attr("order", Order(1)), "Task.order"),
        (lambda: Task(rule=min), lambda venv: venv.set_attr("rule", max), "Task.rule"),
        (lambda: Task(out="a/b"), lambda venv: venv.set_attr("out", "a/c"), "Task.out"),
        (lambda: Task(order=["a/b", "a/c"]), lambda venv: venv.get_attr("order")[0].reverse(), "Task.order"),
        (lambda: Task(table=np.random.default_rng().random(2**18)), None, "Task.table"),
        (CountingInItsClass, None, "CountingInItsClass.steps (of the class)"),
        (with_a_closure, lambda venv: venv.env_method("reward", 0), "the variable rng in TransformReward.func"),
    ],
    ids=["iterator", "bad state", "no state", "class", "function", "path", "paths", "big data", "counter", "closure"],
)
def test_what_cannot_be_restored_is_named(make, meddle, name):
    (lost,) = resume(make, meddle=meddle)[0].lost
    assert lost.startswith(name)


def test_a_simulator_that_attributes_do_not_show_is_noticed():
    world = [0.0]

    class Remote(Task):
        def signal(self):
            world[0] += np.random.normal()
            return world[0]

    outcome = resume(two(Remote))[0]
    assert (outcome.can_go_on, outcome.lost) == (False, ["the episode under way in Remote"])


def with_harmless_members():
    logs = {"logger": logging.getLogger("env"), "out": sys.stderr, "log_dir": f"logs/{random.random()}"}
    return Task(lock=threading.Lock(), rule=lambda: 0, maths=np, folder=Path(logs["log_dir"]), **logs)


@pytest.mark.parametrize(
    "env", ["Taxi-v4", "LunarLander-v3", "Reacher-v5", "dm_control/point_mass-hard-v0", with_harmless_members]
)
def test_there_is_no_false_alarm(env):
    if simulator := {"LunarLander-v3": "Box2D", "dm_control/point_mass-hard-v0": "dm_control"}.get(env):
        pytest.importorskip(simulator)  # neither has a wheel for every Python
    assert_exact(env if callable(env) else lambda: make_env(env, None))


def test_big_data_is_stored_only_once_it_has_changed():
    class Trading(Task):
        def __init__(self):
            super().__init__(prices=np.arange(2.0**19), rows=[{"day": day} for day in range(6000)], day=0)

        def signal(self):
            self.day += 1
            self.window = self.prices[self.day :]
            return self.window[0]

    assert_exact(Trading)
    assert Path("state").stat().st_size < 50_000
    assert_exact(Trading, meddle=lambda venv: venv.get_attr("prices")[0].fill(7))
    assert Path("state").stat().st_size > 2**22


@pytest.mark.parametrize(
    ("name", "node"),
    [
        ("log_dir", "elsewhere"),
        ("log_dir", 1),
        ("output", "elsewhere"),
        ("label", "/tmp/elsewhere"),
        ("label", "os:system"),
        ("label", ["bytes", False, 0, 4]),
        ("label", ["list", 99, True, "list", ["../elsewhere"], None]),
        ("label", ["dict", 99, True, "dict", [["../elsewhere", 1]], None]),
        ("label", ["object", 99, True, "Popen", {}, False]),
        ("label", ["array", 99, True, "|O", [1], "C", False, 0, 8]),
        ("label", ["nonsense"]),
        ("new_path", "elsewhere"),
        ("signal", 1),
        ("rule", 1),
        ("spec", 1),
        ("__class__", ["ref", 0]),
    ],
)
def test_a_checkpoint_chooses_no_path_and_replaces_no_code(name, node):
    def edit(state):
        for packed in (state["envs"][0]["attributes"], state["envs"][0]["start"]["attributes"]):
            tree = json.loads(packed["tree"].tobytes())
            tree["layers"][-1][1][name] = node
            packed["tree"] = np.frombuffer(json.dumps(tree).encode(), np.uint8)
            packed["data"] = np.frombuffer(b"/tmp/elsewhere", np.uint8)

    fresh = {"log_dir": "logs", "output": "logs/a.csv", "label": "easy", "rule": min}
    outcome, venv, goes_on_alike = resume(lambda: Task(**fresh), edit=edit)
    env = venv.envs[0].unwrapped
    assert fresh.items() <= vars(env).items() and (name in fresh or name not in vars(env)) and type(env) is Task
    assert [lost.split()[0] for lost in outcome.lost] == [f"Task.{name}"]
    goes_on_alike()


def test_numbers_and_words_are_not_taken_for_paths():
    assert not any(may_name_path_or_module("level", text) for text in ("1.5", "1e-3", "hard", "CartPole-v1", ""))
    assert all(may_name_path_or_module("level", text) for text in ("a/b", "a\\b", "~", ".x", "os.path", "a:B-v0"))


def test_a_checkpoint_without_attributes_is_replayed():
    def remove_attributes(state):
        del state["attributes"]
        for env in state["envs"]:
            del env["attributes"], env["changes"], env["has_simulator"]
            env["start"] = {name: env["start"][name] for name in ("seed", "generator", "emulator")}

    assert_exact(lambda: gymnasium.make("CartPole-v1"), edit=remove_attributes)
    assert resume(EXACT["vector wrapper"], edit=remove_attributes)[0].lost == ["any state of Drifting"]


def test_an_algorithms_own_test_env_is_saved_with_the_training_env():
    def open_envs(state=None):
        training = TrainingEnv(as_vec_env(Task()), Communicator(None))
        training.set_state(state) if state else training.start(0)
        tested = DummyVecEnv([Curriculum])
        assert training.keep_test_env(tested) == []
        return training, tested

    training, tested = open_envs()
    tested.reset()
    play(tested, 20)
    assert open_envs(training.get_state())[1].get_attr("episodes") == [4]


def learn(folder, env, eval_env, *callbacks):
    from tests import toy  # workers import this file, and needn't wait for TensorFlow

    options = {"log_path": folder, "resume": True, "eval_env": eval_env, "eval_episodes": 1, "callbacks": callbacks}
    return flat_weights(toy.learn(env=env, total_timesteps=128, seed=0, log_interval=1, **options))


class AlwaysPays(OwnGenerators):
    """So that an evaluation shows the generators' state, whichever action the toy happens to prefer."""

    def step(self, action):
        return super().step(action + 1)


def test_a_run_and_its_evaluations_resume_under_a_curriculum(capsys):
    learn("run", Curriculum(), AlwaysPays(), stop_at(64))
    assert np.array_equal(learn("run", Curriculum(), AlwaysPays()), learn("unbroken", Curriculum(), AlwaysPays()))
    assert episodes_in("run") == episodes_in("unbroken") and "inexact" not in capsys.readouterr().out
    scores = [[row["eval_eprewmean"] for row in read_rows(f"{name}/progress.csv")] for name in ("run", "unbroken")]
    assert scores[0] == scores[1] and len(set(scores[0])) == 4


def test_a_resume_names_its_losses_and_the_fix(capsys):
    learn("run", Sealed(), Unsaving(), stop_at(64))
    learn("run", Sealed(), Unsaving(), stop_at(96))
    said = capsys.readouterr().out
    assert "could not be restored: Sealed.numbers; Unsaving.get_state() in the evaluation env. Give its" in said


class Ticks:
    count = 0

    def tick(self):
        self.count += 1
        return self.count


def test_a_helper_that_is_held_only_by_its_method_is_named(capsys):
    from tests import toy

    for steps in (2048, 3072):  # longer than a replay reaches back
        env = Counter()
        env.tick = Ticks().tick
        env = gymnasium.wrappers.TransformReward(env, lambda reward, inner=env: inner.tick())
        toy.learn(env=env, total_timesteps=steps, seed=0, log_path="run", resume=True, nsteps=1024)
    assert "could not be restored: the object behind Counter.tick" in capsys.readouterr().out
