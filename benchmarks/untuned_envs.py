"""Tasks of the kind that users bring, and any vector task in other units. It needs only Gymnasium and NumPy."""

import contextlib
import importlib
import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation, RescaleAction, TransformObservation, TransformReward


def unbounded(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (size,), np.float64)


class Task(gymnasium.Env):
    """`advance` gives the reward, and may set `is_over`."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.time, self.is_over = 0, False
        self.start()
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = float(self.advance(action))
        self.time += 1
        return self.observe(), reward, self.is_over, False, {}

    def clock(self, period: int) -> list[float]:
        return [np.sin(2 * np.pi * self.time / period), np.cos(2 * np.pi * self.time / period)]


class Bakery(Task):
    """Trays of 40 loaves are baked overnight. Half of what isn't sold goes stale, and demand follows the week."""

    observation_space, action_space = unbounded(4), spaces.Discrete(8)

    def start(self) -> None:
        self.shelf, self.trend = 120.0, 0.0

    def observe(self) -> np.ndarray:
        return np.array([self.shelf, self.trend, *self.clock(7)])

    def advance(self, trays: int) -> float:
        demand = self.np_random.poisson(max(140 + 70 * self.clock(7)[0] + self.trend, 1))
        sold = min(demand, self.shelf)
        self.shelf = (self.shelf - sold) / 2 + 40 * trays
        self.trend = 0.9 * self.trend + self.np_random.normal(0, 12)
        return 3 * sold - 80 * trays


class Battery(Task):
    """Sell, wait or buy a kilowatt hour, at a price in cents that follows the day."""

    observation_space, action_space = unbounded(4), spaces.Discrete(3)

    def start(self) -> None:
        self.charge, self.price = 0, 30.0

    def observe(self) -> np.ndarray:
        return np.array([self.charge, self.price, *self.clock(24)])

    def advance(self, choice: int) -> float:
        bought = min(max(self.charge + choice - 1, 0), 6) - self.charge
        cost = bought * self.price + 2 * abs(bought)
        self.charge += bought
        self.price = 30 + 15 * self.clock(24)[0] + self.np_random.normal(0, 4)
        return -cost


class Admission(Task):
    """Ten servers, and jobs that pay 1, 2, 4 or 8 if they are let in. A busy server is freed with chance 0.04."""

    observation_space = spaces.Dict(free=spaces.Box(0, 10, (1,)), job=spaces.Discrete(4))
    action_space = spaces.Discrete(2)

    def start(self) -> None:
        self.free, self.job = 3, 0

    def observe(self) -> dict[str, Any]:
        return {"free": np.array([self.free], np.float32), "job": self.job}

    def advance(self, admits: int) -> float:
        is_served = bool(admits and self.free)
        paid = is_served * 2**self.job
        self.free += int(self.np_random.binomial(10 - self.free, 0.04)) - is_served
        self.job = int(self.np_random.integers(4))
        return paid


class Maze(Task):
    """From a random cell to the far corner, which pays 1. One move in ten goes a random way."""

    ROWS = ("..#....", ".##.##.", "....#..", ".#.##.#", ".#.....", ".####.#", "...#...")
    observation_space, action_space = spaces.Discrete(49), spaces.Discrete(4)

    def start(self) -> None:
        self.cell = int(self.np_random.choice([i for i, mark in enumerate("".join(self.ROWS)[:-1]) if mark == "."]))

    def observe(self) -> int:
        return self.cell

    def advance(self, way: int) -> float:
        way = way if self.np_random.random() > 0.1 else self.np_random.integers(4)
        row, column = self.cell // 7 + (-1, 0, 1, 0)[way], self.cell % 7 + (0, 1, 0, -1)[way]
        if 0 <= row < 7 and 0 <= column < 7 and self.ROWS[row][column] == ".":
            self.cell = 7 * row + column
        self.is_over = self.cell == 48
        return self.is_over


class Heating(Task):
    """A heater of up to 5,000 W keeps a room near 21 degrees, while the weather changes."""

    observation_space, action_space = unbounded(2), spaces.Box(0, 5000, (1,))

    def start(self) -> None:
        self.inside, self.outside = self.np_random.uniform(14, 24), self.np_random.uniform(-5, 15)

    def observe(self) -> np.ndarray:
        return np.array([self.inside, self.outside])

    def advance(self, watts: np.ndarray) -> float:
        self.inside += 0.1 * (self.outside - self.inside) + float(watts[0]) / 1500 + self.np_random.normal(0, 0.1)
        self.outside += self.np_random.normal(0, 0.3)
        return -abs(self.inside - 21) - watts[0] / 10_000


class Docking(Task):
    """Thrusters bring a craft to rest at the origin, which pays 20 and ends the episode."""

    observation_space, action_space = unbounded(4), spaces.Box(-1, 1, (2,))

    def start(self) -> None:
        self.place, self.speed = self.np_random.uniform(-5, 5, 2), self.np_random.uniform(-0.3, 0.3, 2)

    def observe(self) -> np.ndarray:
        return np.concatenate([self.place, self.speed])

    def advance(self, thrust: np.ndarray) -> float:
        self.speed = 0.95 * self.speed + 0.1 * thrust
        self.place = self.place + self.speed
        distance = np.hypot(*self.place)
        self.is_over = bool(distance < 0.4 and np.hypot(*self.speed) < 0.2)
        return 20 * self.is_over - distance / 5


class Reservoir(Task):
    """Water goes to a town and to fields, whose needs follow the year. An empty lake serves neither."""

    observation_space, action_space = unbounded(3), spaces.Box(0, 60, (2,))

    def start(self) -> None:
        self.volume = self.np_random.uniform(50, 250)

    def observe(self) -> np.ndarray:
        return np.array([self.volume, *self.clock(12)])

    def advance(self, asked: np.ndarray) -> float:
        season = self.clock(12)[0]
        given = asked * min(1, self.volume / max(float(asked.sum()), 1e-9))
        self.volume = min(self.volume - float(given.sum()) + self.np_random.gamma(8, 5 - 4 * season), 300)
        shortfalls = np.maximum(np.array([15, 22 + 20 * season]) - given, 0)
        return -(3 * shortfalls[0] ** 2 + shortfalls[1] ** 2)


def third_party(module: str, env_id: str) -> gymnasium.Env:
    with warnings.catch_warnings(action="ignore"):
        package = importlib.import_module(module)
        with contextlib.suppress(AttributeError):
            package.register_envs()  # MinAtar asks for it
        return gymnasium.make(env_id)


def in_disguise(name: str) -> gymnasium.Env:
    """Each observed number times 0.01 to 1,000 and shifted, rewards times 0.001 or 1,000, and actions off centre."""
    env = FlattenObservation(gymnasium.make(f"{name}-v0"))
    rng, size = np.random.default_rng(list(name.encode())), env.observation_space.shape[0]
    scales, shifts = rng.permutation(np.geomspace(0.01, 1000, size)), rng.uniform(-100, 100, size)
    env = TransformObservation(env, lambda obs: (obs + shifts) * scales, unbounded(size))
    if isinstance(env.action_space, spaces.Box):
        env = RescaleAction(env, np.float32(200), np.float32(260))
    return TransformReward(env, lambda reward: reward * REWARD_SCALES[name])


LENGTHS = {Bakery: 56, Battery: 96, Admission: 200, Maze: 40, Heating: 48, Docking: 80, Reservoir: 60}
OF_OTHERS = {
    "MiniGrid": ("minigrid", "MiniGrid-Empty-Random-6x6-v0"),
    "MinAtar": ("minatar.gym", "MinAtar/Breakout-v1"),
    "Highway": ("highway_env", "lane-keeping-v0"),
    "POPGym": ("popgym", "popgym-HigherLowerEasy-v0"),
}
REWARD_SCALES = dict(
    zip(("Bakery", "Battery", "Admission", "Heating", "Docking", "Reservoir", "Highway"), (1e3, 1e-3) * 4, strict=False)
)
"""Of the tasks that also run in disguise."""

for task, length in LENGTHS.items():
    gymnasium.register(f"{task.__name__}-v0", task, max_episode_steps=length)
for name, (module, env_id) in OF_OTHERS.items():
    gymnasium.register(f"{name}-v0", third_party, kwargs={"module": module, "env_id": env_id})
for name in REWARD_SCALES:
    gymnasium.register(f"Disguised{name}-v0", in_disguise, kwargs={"name": name})
