"""Named sets of tasks, with the number of trials and the budget of each."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

from baselines._errors import UsageError, suggest

__all__ = [
    "find_task_for_env_id_in_any_benchmark",
    "get_benchmark",
    "get_task",
    "list_benchmarks",
    "register_benchmark",
]

_BENCHMARKS: dict[str, dict[str, Any]] = {}


def register_benchmark(benchmark: dict[str, Any]) -> None:
    """Add a dict of `name`, `description` and `tasks`.

    A task has `env_id`, `trials`, `num_timesteps` or `num_seconds`, and `desc` (by default the id less its version).
    """
    tasks = benchmark.get("tasks", [])
    if "name" not in benchmark or not all("env_id" in task for task in tasks):
        raise UsageError("A benchmark needs a 'name', and each of its 'tasks' an 'env_id'.")
    if benchmark["name"] in _BENCHMARKS:
        raise UsageError(f"There is already a benchmark {benchmark['name']!r}. Choose another name.")
    described = [{"desc": re.sub(r"-v\d+$", "", _without_module(task["env_id"])), **task} for task in tasks]
    _BENCHMARKS[benchmark["name"]] = {**benchmark, "tasks": described}


def list_benchmarks() -> list[str]:
    return list(_BENCHMARKS)


def get_benchmark(benchmark_name: str) -> dict[str, Any]:
    if benchmark_name not in _BENCHMARKS:
        raise UsageError(f"There is no benchmark {benchmark_name!r}. {suggest(benchmark_name, _BENCHMARKS)}")
    return _BENCHMARKS[benchmark_name]


def get_task(benchmark: dict[str, Any], env_id: str) -> dict[str, Any] | None:
    """The benchmark's task for an env, or None."""
    wanted = _without_module(env_id)
    return next((task for task in benchmark["tasks"] if _without_module(task["env_id"]) == wanted), None)


def find_task_for_env_id_in_any_benchmark(env_id: str) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """The first benchmark that has a task for the env, and that task. (None, None) if there is none."""
    for benchmark in _BENCHMARKS.values():
        if task := get_task(benchmark, env_id):
            return benchmark, task
    return None, None


def _without_module(env_id: str) -> str:
    return env_id.rpartition(":")[2]


def _tasks(id_pattern: str, names: str, trials: int, budget: float, unit: str = "num_timesteps") -> list[dict]:
    return [
        {"env_id": id_pattern.format(name), "desc": name, "trials": trials, unit: int(budget)} for name in names.split()
    ]


def _register(name: str, description: str, *groups: Iterable[dict[str, Any]]) -> None:
    register_benchmark({"name": name, "description": description, "tasks": list(itertools.chain(*groups))})


_ATARI, _MUJOCO, _FETCH = "{}NoFrameskip-v4", "{}-v5", "Fetch{}-v4"
# Roboschool was discontinued, and PyBullet has ports of its envs.
_BULLET = "pybullet_envs_gymnasium:{}BulletEnv-v0"

_SEVEN_GAMES = "BeamRider Breakout Enduro Pong Qbert Seaquest SpaceInvaders"
_SPARSE_GAMES = "Freeway Gravitar MontezumaRevenge Pitfall PrivateEye Solaris Venture"
_MANY_GAMES = """
    Alien Amidar Assault Asterix Asteroids Atlantis BankHeist BattleZone BeamRider Bowling Breakout Centipede
    ChopperCommand CrazyClimber DemonAttack DoubleDunk Enduro FishingDerby Freeway Frostbite Gopher Gravitar IceHockey
    Jamesbond Kangaroo Krull KungFuMaster MontezumaRevenge MsPacman NameThisGame Pitfall Pong PrivateEye Qbert
    RoadRunner Robotank Seaquest SpaceInvaders StarGunner Tennis TimePilot Tutankham UpNDown Venture VideoPinball
    WizardOfWor Zaxxon
"""
_SMALL_ROBOTS = "InvertedDoublePendulum InvertedPendulum HalfCheetah Hopper Reacher"

_register("Atari50M", "Seven Atari games, 50 million steps each", _tasks(_ATARI, _SEVEN_GAMES, 2, 50e6))
_register("Atari10M", "Seven Atari games, 10 million steps each", _tasks(_ATARI, _SEVEN_GAMES, 6, 10e6))
_register("Atari1Hr", "Seven Atari games, an hour each", _tasks(_ATARI, _SEVEN_GAMES, 2, 3600, "num_seconds"))
_register("AtariExploration10M", "Seven Atari games with sparse rewards", _tasks(_ATARI, _SPARSE_GAMES, 2, 10e6))
_register("Atari50_10M", "47 Atari games, 10 million steps each", _tasks(_ATARI, _MANY_GAMES, 2, 10e6))
_register("Mujoco1M", "Seven small MuJoCo robots", _tasks(_MUJOCO, f"{_SMALL_ROBOTS} Swimmer Walker2d", 6, 1e6))
_register(
    "MujocoWalkers",
    "Long runs of MuJoCo's walking robots",
    _tasks(_MUJOCO, "Hopper Walker2d", 2, 8e6),
    _tasks(_MUJOCO, "Humanoid", 2, 100e6),
)
_register("Bullet1M", "Seven small PyBullet robots", _tasks(_BULLET, f"{_SMALL_ROBOTS} Walker2D Ant", 6, 1e6))
_register(
    "Roboschool8M",
    "Roboschool's small robots, as ported to PyBullet",
    _tasks(_BULLET, "Reacher", 4, 2e6),
    _tasks(_BULLET, "Ant HalfCheetah Hopper Walker2D", 4, 8e6),
)
_register(
    "RoboschoolHarder",
    "Roboschool's humanoids, as ported to PyBullet",
    _tasks(_BULLET, "Humanoid", 4, 100e6),
    _tasks(_BULLET, "HumanoidFlagrun", 4, 200e6),
    _tasks(_BULLET, "HumanoidFlagrunHarder", 4, 400e6),
)
_register("Fetch1M", "The Fetch arm's four goal tasks", _tasks(_FETCH, "Reach Push Slide PickAndPlace", 6, 1e6))
