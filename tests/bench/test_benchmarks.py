import gymnasium
import pytest

from baselines import UsageError, bench
from baselines._envs.ids import resolve_id

# Each benchmark's number of tasks, and the package that registers its envs.
BENCHMARKS = {
    **dict.fromkeys(["Atari50M", "Atari10M", "Atari1Hr", "AtariExploration10M"], (7, "ale_py")),
    "Atari50_10M": (47, "ale_py"),
    "Mujoco1M": (7, "gymnasium"),
    "MujocoWalkers": (3, "gymnasium"),
    "Bullet1M": (7, "pybullet_envs_gymnasium"),
    "Roboschool8M": (5, "pybullet_envs_gymnasium"),
    "RoboschoolHarder": (3, "pybullet_envs_gymnasium"),
    "Fetch1M": (4, "gymnasium_robotics"),
}


def test_names():
    assert bench.list_benchmarks() == list(BENCHMARKS)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_every_task_has_a_budget_and_a_current_id(name):
    count, package = BENCHMARKS[name]
    pytest.importorskip(package)
    tasks = bench.get_benchmark(name)["tasks"]
    assert len({task["env_id"] for task in tasks}) == count
    for task in tasks:
        assert ("num_timesteps" in task) != ("num_seconds" in task)
        assert gymnasium.spec(resolve_id(task["env_id"])).id == task["env_id"].rpartition(":")[2]


def test_looking_up():
    benchmark, task = bench.find_task_for_env_id_in_any_benchmark("Hopper-v5")
    assert benchmark["name"] == "Mujoco1M"
    assert task == {"env_id": "Hopper-v5", "desc": "Hopper", "trials": 6, "num_timesteps": 1_000_000}
    assert bench.get_task(bench.get_benchmark("Bullet1M"), "AntBulletEnv-v0")["desc"] == "Ant"
    assert bench.get_task(benchmark, "CartPole-v1") is None
    assert bench.find_task_for_env_id_in_any_benchmark("CartPole-v1") == (None, None)
    with pytest.raises(UsageError, match="Did you mean Mujoco1M"):
        bench.get_benchmark("mujoco1m")


def test_registering(monkeypatch):
    monkeypatch.setattr(bench.benchmarks, "_BENCHMARKS", {})
    bench.register_benchmark({"name": "Mine", "tasks": [{"env_id": "CartPole-v1"}]})
    assert bench.get_benchmark("Mine")["tasks"] == [{"env_id": "CartPole-v1", "desc": "CartPole"}]
    with pytest.raises(UsageError, match="already"):
        bench.register_benchmark({"name": "Mine"})
    with pytest.raises(UsageError, match="'env_id'"):
        bench.register_benchmark({"name": "Other", "tasks": [{}]})
