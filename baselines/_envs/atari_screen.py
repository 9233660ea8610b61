"""The fast way from ALE's screen to the frames that `MaxAndSkipEnv` and `WarpFrame` give, bit for bit."""

from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing

from baselines.common.wrappers import _Reset, _Step

_SIDE = 84
WARPED_SHAPE = (_SIDE, _SIDE, 1)
_UNSEEN = 255


class WarpedSkip(gymnasium.Wrapper):
    """Skips, pools and warps frames. It steps the emulator itself, so the wrappers inside it see only resets."""

    def __init__(self, env: gymnasium.Env, skip: int) -> None:
        super().__init__(env)
        game: Any = env.unwrapped
        self.observation_space = gymnasium.spaces.Box(0, 255, WARPED_SHAPE, np.uint8)
        self._ale, self._skip = game.ale, skip
        legal = game.ale.getLegalActionSet()
        self._actions = legal if game.action_space.n == len(legal) else game.ale.getMinimalActionSet()
        self._screen = _GrayScreen(game.ale)
        self._shrink = _Shrinker(*game.ale.getScreenDims())

    @staticmethod
    def fits(env: gymnasium.Env) -> bool:
        """Whether `env` is ale-py's own, in colour, with no wrapper that needs to see its steps."""
        game = env.env if type(env) is OrderEnforcing else env
        return type(game).__module__ == "ale_py.env" and len(game.observation_space.shape or ()) == 3

    def reset(self, **kwargs: Any) -> _Reset:
        frame, info = self.env.reset(**kwargs)
        return self._shrink(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)), info

    def step(self, action: Any) -> _Step:
        ale, joystick = self._ale, self._actions[action]
        reward, earlier = 0.0, None
        for frames_left in reversed(range(self._skip)):
            reward += ale.act(joystick)
            if ale.game_over():
                break
            if frames_left == 1:
                earlier, _ = self._screen.read()
        info = {
            "lives": ale.lives(),
            "episode_frame_number": ale.getEpisodeFrameNumber(),
            "frame_number": ale.getFrameNumber(),
        }
        obs = self._shrink(self._screen.pooled_with(earlier))
        return obs, reward, ale.game_over(with_truncation=False), ale.game_truncated(), info


class _GrayScreen:
    """Reads the screen as palette indices, which costs far less than RGB, and looks up their shades of grey.

    ALE doesn't hand out its palette, so each colour is noted when it first appears.
    """

    def __init__(self, ale: Any) -> None:
        self._ale = ale
        self._palette = np.zeros((256, 3), np.uint8)
        self._gray = np.full(256, _UNSEEN, np.uint8)
        self._pooled_gray: np.ndarray = np.zeros((256, 256), np.uint8)

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The screen as indices and as grey."""
        indices = self._ale.getScreen()
        gray = cv2.LUT(indices, self._gray)
        if gray.max() == _UNSEEN:
            self._note_colours(indices)
            gray = cv2.LUT(indices, self._gray)
        return indices, gray

    def pooled_with(self, earlier: np.ndarray | None) -> np.ndarray:
        """The grey of the channel-wise maximum of the screen and an earlier one."""
        indices, gray = self.read()
        if earlier is not None:
            moved = np.flatnonzero(indices != earlier)
            gray.put(moved, self._pooled_gray[indices.take(moved), earlier.take(moved)])
        return gray

    def _note_colours(self, indices: np.ndarray) -> None:
        self._palette[indices] = self._ale.getScreenRGB()
        self._pooled_gray = cv2.cvtColor(np.maximum(self._palette[:, None], self._palette), cv2.COLOR_RGB2GRAY)
        self._gray[indices] = self._pooled_gray.diagonal()[indices]


class _Shrinker:
    """Resizes only the bands of rows that differ from the last frame's. The result depends on the frame alone."""

    def __init__(self, height: int, width: int) -> None:
        # 210 rows shrink by exactly 5 to 2, so a band rounds as it does within the whole. Other heights don't.
        bands = 42 if height == 210 else 1
        self._width = width
        self._last = np.zeros((bands, height * width // bands), np.uint8)
        self._small = np.zeros((bands, _SIDE // bands, _SIDE), np.uint8)

    def __call__(self, gray: np.ndarray) -> np.ndarray:
        bands = gray.reshape(self._last.shape)
        (changed,) = (bands != self._last).any(axis=1).nonzero()
        if len(changed):
            rows = bands.take(changed, axis=0).reshape(-1, self._width)
            small = cv2.resize(rows, (_SIDE, len(changed) * self._small.shape[1]), interpolation=cv2.INTER_AREA)
            self._small[changed] = small.reshape(len(changed), -1, _SIDE)
        self._last = bands
        return self._small.reshape(WARPED_SHAPE).copy()
