"""Small tasks whose observations are pictures, for pixels.py."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

Reset, Step = tuple[np.ndarray, dict[str, Any]], tuple[np.ndarray, float, bool, bool, dict[str, Any]]
MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])


class Pointing(gymnasium.Env):
    """One step, which pays for pointing from the red dot to the green one. Both are moved by up to `offset` pixels."""

    observation_space, action_space = spaces.Box(0, 255, (16, 16, 3), np.uint8), spaces.Box(-1, 1, (2,))

    def __init__(self, offset: int = 0) -> None:
        self.offset = offset

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        start, self.way = 7 + self.np_random.integers(-self.offset, self.offset + 1, 2), np.zeros(2, int)
        while not self.way.any():
            self.way = self.np_random.integers(-3, 4, 2)
        self.picture = np.zeros((16, 16, 3), np.uint8)
        for channel, (row, column) in enumerate([start, start + self.way]):
            self.picture[row : row + 2, column : column + 2, channel] = 255
        return self.picture, {}

    def step(self, action: np.ndarray) -> Step:
        cosine = action @ self.way / (np.linalg.norm(action) * np.linalg.norm(self.way) + 1e-8)
        return self.picture, float(cosine), True, False, {}


class Corner(gymnasium.Env):
    """One step, which pays for naming the quarter with a lighter square. The background is grey, or any colour."""

    observation_space, action_space = spaces.Box(0, 255, (12, 12, 3), np.uint8), spaces.Discrete(4)

    def __init__(self, new_backgrounds: bool = False) -> None:
        self.spread = 75 * new_backgrounds

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.answer, background = self.np_random.integers(4), self.np_random.integers(-self.spread, self.spread + 1, 3)
        row, column = 6 * np.array(divmod(self.answer, 2)) + self.np_random.integers(0, 4, 2)
        self.picture = np.full((12, 12, 3), 100 + background, np.uint8)
        self.picture[row : row + 3, column : column + 3] += 40
        return self.picture, {}

    def step(self, action: int) -> Step:
        return self.picture, float(action == self.answer), True, False, {}


class Wander(gymnasium.Env):
    """A white square that the actions move. Nothing pays."""

    observation_space, action_space = spaces.Box(0, 255, (16, 16, 1), np.uint8), spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.place = self.np_random.integers(0, 12, 2)
        return self.draw(), {}

    def step(self, action: int) -> Step:
        self.place = (self.place + MOVES[action]).clip(0, 11)
        return self.draw(), 0.0, False, False, {}

    def draw(self) -> np.ndarray:
        picture, (row, column) = np.zeros((16, 16, 1), np.uint8), self.place
        picture[row : row + 5, column : column + 5] = 255
        return picture


class Snow(gymnasium.Env):
    """Walk a square to the middle of a board of 7x7 cells, under coloured snow that is new in each picture.

    A step pays the share of the first distance by which it comes closer, so the best return is 1.
    """

    observation_space, action_space = spaces.Box(0, 255, (28, 28, 3), np.uint8), spaces.Discrete(4)
    MIDDLE = 3

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.place = np.full(2, self.MIDDLE)
        while not self.distance():
            self.place = self.np_random.integers(0, 7, 2)
        self.first_distance = self.distance()
        return self.draw(), {}

    def step(self, action: int) -> Step:
        before, self.place = self.distance(), (self.place + MOVES[action]).clip(0, 6)
        return self.draw(), (before - self.distance()) / self.first_distance, not self.distance(), False, {}

    def distance(self) -> int:
        return int(np.abs(self.place - self.MIDDLE).sum())

    def draw(self) -> np.ndarray:
        picture, (row, column) = self.np_random.integers(0, 160, (28, 28, 3), np.uint8), 4 * self.place
        picture[row : row + 4, column : column + 4] = 255
        return picture


gymnasium.register("Pointing-v0", Pointing)
gymnasium.register("Corner-v0", Corner)
gymnasium.register("Wander-v0", Wander, max_episode_steps=20)
gymnasium.register("Snow-v0", Snow, max_episode_steps=12)
