"""Making and preprocessing the games of stable-retro."""

import copy
import os
from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from baselines._arguments import Count, Fraction, PathLike, conform
from baselines._envs.ids import family_of, make_registered
from baselines._envs.retro_games import make_game
from baselines._errors import UsageError
from baselines.bench._monitors import wrappers_of
from baselines.common.atari_wrappers import ClipRewardEnv, FrameStack, ScaledFloatFrame, WarpFrame, _channels
from baselines.common.wrappers import TimeLimit, _pop_step_limit, _Reset, _ScaledRewards, _Step

__all__ = [
    "AllowBacktracking",
    "AppendTimeout",
    "ClipRewardEnv",
    "Downsample",
    "FrameStack",
    "MovieRecord",
    "PartialFrameStack",
    "RewardScaler",
    "Rgb2gray",
    "ScaledFloatFrame",
    "SonicDiscretizer",
    "StartDoingRandomActionsWrapper",
    "StochasticFrameSkip",
    "TimeLimit",
    "WarpFrame",
    "make_retro",
    "wrap_deepmind_retro",
]

_GENESIS_BUTTONS = ("B", "A", "MODE", "START", "UP", "DOWN", "LEFT", "RIGHT", "C", "Y", "X", "Z")
_SONIC_MOVES = ("LEFT", "RIGHT", "LEFT DOWN", "RIGHT DOWN", "DOWN", "DOWN B", "B")
_TIMEOUT_KEY = "value_estimation_timeout"


def make_retro(*, game: str, state: Any = None, max_episode_steps: int | None = 4500, **kwargs: Any) -> gymnasium.Env:
    """A game with 4 frames a step and sticky actions. `kwargs` go to `stable_retro.make`."""
    limit = conform("max_episode_steps", max_episode_steps, Count | None)
    env = make_game(game, kwargs if state is None else {**kwargs, "state": state})
    return _add_skip_and_limit(env, limit)


def wrap_deepmind_retro(env: gymnasium.Env, scale: bool = True, frame_stack: int = 4) -> gymnasium.Env:
    """Grey 84x84 frames and clipped rewards. With `scale=False` frames stay bytes, in a quarter of the memory."""
    env = ClipRewardEnv(WarpFrame(env))
    if frame_stack > 1:
        env = FrameStack(env, frame_stack)
    return ScaledFloatFrame(env) if scale else env


class StochasticFrameSkip(gymnasium.Wrapper):
    """Repeats an action for `n` frames. With probability `stickprob`, the first of them still has the old action."""

    def __init__(self, env: gymnasium.Env, n: int, stickprob: float) -> None:
        super().__init__(env)
        self.n = conform("n", n, Count)
        self.stickprob = conform("stickprob", stickprob, Fraction)
        self._held: Any = None

    def reset(self, **kwargs: Any) -> _Reset:
        self._held = None
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> _Step:
        sticks = self._held is not None and self.unwrapped.np_random.random() < self.stickprob
        total = 0.0
        for frame in range(self.n):
            if frame or not sticks:
                self._held = action
            # A copy, because stable-retro decodes a discrete action by dividing it in place.
            obs, reward, terminated, truncated, info = self.env.step(copy.copy(self._held))
            total += float(reward)
            if terminated or truncated:
                break
        self._held = copy.copy(self._held)  # the caller may write its next action into the same array
        return obs, total, terminated, truncated, info


class PartialFrameStack(gymnasium.Wrapper):
    """Gives one `channel` of each of the `k - 1` earlier frames, oldest first, and then the whole newest frame."""

    def __init__(self, env: gymnasium.Env, k: int, channel: int = 1) -> None:
        super().__init__(env)
        self.k, self.channel = conform("k", k, Count), channel
        space: Any = env.observation_space
        if len(space.shape or ()) != 3 or channel not in range(space.shape[2]):
            raise UsageError(f"{space} has no channel {channel!r}. Give frames of shape (height, width, channels).")
        self._earlier: deque[np.ndarray] = deque(maxlen=self.k - 1)
        low, high = (np.dstack([bound[..., channel]] * (self.k - 1) + [bound]) for bound in (space.low, space.high))
        self.observation_space = spaces.Box(low, high, dtype=space.dtype)

    def reset(self, **kwargs: Any) -> _Reset:
        obs, info = self.env.reset(**kwargs)
        self._earlier.extend([obs[..., self.channel].copy()] * self.k)
        return self._push(obs), info

    def step(self, action: Any) -> _Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._push(obs), reward, terminated, truncated, info

    def _push(self, frame: np.ndarray) -> np.ndarray:
        stack = np.dstack([*self._earlier, frame])
        self._earlier.append(frame[..., self.channel].copy())
        return stack


class Downsample(WarpFrame):
    """Divides the height and width of frames by `ratio`."""

    def __init__(self, env: gymnasium.Env, ratio: int) -> None:
        height, width = _frame_size(env, "Downsample")
        ratio = conform("ratio", ratio, Count)
        super().__init__(env, width // ratio, height // ratio, grayscale=False)


class Rgb2gray(WarpFrame):
    """Makes frames grey, with one channel."""

    def __init__(self, env: gymnasium.Env) -> None:
        height, width = _frame_size(env, "Rgb2gray")
        super().__init__(env, width, height)


class MovieRecord(gymnasium.Wrapper):
    """Records episodes 0, k, 2k, … as .bk2 files in `savedir`, each numbered by its episode."""

    def __init__(self, env: gymnasium.Env, savedir: PathLike, k: int) -> None:
        super().__init__(env)
        self._game: Any = env.unwrapped
        if not hasattr(self._game, "auto_record"):
            raise UsageError(f"MovieRecord needs a Retro game, not {self._game}. For videos, use VecVideoRecorder.")
        self.savedir, self.k = os.path.expanduser(savedir), conform("k", k, Count)
        self.epcount = 0
        os.makedirs(self.savedir, exist_ok=True)

    def reset(self, **kwargs: Any) -> _Reset:
        self._game.stop_record()
        if self.epcount % self.k == 0:
            self._game.auto_record(self.savedir)
            self._game.movie_id = self.epcount
        self.epcount += 1
        return self.env.reset(**kwargs)

    def close(self) -> None:
        self._game.stop_record()
        super().close()


class AppendTimeout(gymnasium.Wrapper):
    """Adds the share of the time limit that is left, as `value_estimation_timeout`.

    A Dict observation gains that key. Any other goes beside it, under `original`.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        limits = [vars(wrapper).get("_max_episode_steps") for wrapper in wrappers_of(env)]
        if not any(limits):
            raise UsageError("AppendTimeout needs a time limit. Wrap the env in TimeLimit(env, steps) first.")
        self.timeout = next(filter(None, limits))
        self._steps = 0
        space = env.observation_space
        self._is_dict = isinstance(space, spaces.Dict)
        parts = space.spaces if isinstance(space, spaces.Dict) else {"original": space}
        self.observation_space = spaces.Dict([*parts.items(), (_TIMEOUT_KEY, spaces.Box(0, 1, (1,), np.float32))])

    def reset(self, **kwargs: Any) -> _Reset:
        obs, info = self.env.reset(**kwargs)
        self._steps = 0
        return self._with_time_left(obs), info

    def step(self, action: Any) -> _Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        return self._with_time_left(obs), reward, terminated, truncated, info

    def _with_time_left(self, obs: Any) -> dict[str, Any]:
        left = np.array([1 - self._steps / self.timeout], np.float32)
        return {**(obs if self._is_dict else {"original": obs}), _TIMEOUT_KEY: left}


class StartDoingRandomActionsWrapper(gymnasium.Wrapper):
    """Opens an episode with fewer than `max_random_steps` random actions, so that parallel envs fall out of step.

    `on_startup` does so at the first reset and at seeded ones, and `every_episode` at all the others.
    """

    def __init__(
        self, env: gymnasium.Env, max_random_steps: int, on_startup: bool = True, every_episode: bool = False
    ) -> None:
        super().__init__(env)
        self.max_random_steps = conform("max_random_steps", max_random_steps, Count)
        self.on_startup, self.every_episode = on_startup, every_episode
        self._sampler = copy.deepcopy(env.action_space)
        self._has_started = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> _Reset:
        obs, info = self.env.reset(seed=seed, options=options)
        is_startup, self._has_started = seed is not None or not self._has_started, True
        if self.on_startup if is_startup else self.every_episode:
            generator = self.unwrapped.np_random
            self._sampler.seed(int(generator.integers(2**31)))
            for _ in range(generator.integers(self.max_random_steps)):
                obs, _, terminated, truncated, info = self.env.step(self._sampler.sample())
                if terminated or truncated:
                    obs, info = self.env.reset(options=options)
        return obs, info


class SonicDiscretizer(gymnasium.ActionWrapper):
    """Seven actions for the Genesis pad: left, right, left and down, right and down, down, down and B, B."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        if env.action_space.shape != (len(_GENESIS_BUTTONS),):
            raise UsageError(
                f"SonicDiscretizer needs the 12 buttons of the Genesis pad, not {env.action_space}. Make a Genesis "
                "game without use_restricted_actions."
            )
        self._pads = np.array([np.isin(_GENESIS_BUTTONS, move.split()) for move in _SONIC_MOVES], np.int8)
        self.action_space = spaces.Discrete(len(_SONIC_MOVES))

    def action(self, action: Any) -> np.ndarray:
        return self._pads[action].copy()


class RewardScaler(_ScaledRewards):
    """Multiplies rewards by `scale`."""

    def __init__(self, env: gymnasium.Env, scale: float = 0.01) -> None:
        super().__init__(env, scale)


class AllowBacktracking(gymnasium.Wrapper):
    """Pays only for gains on the episode's best total so far, so that going back costs nothing."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._total = self._best = 0.0

    def reset(self, **kwargs: Any) -> _Reset:
        self._total = self._best = 0.0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> _Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._total += float(reward)
        gain = max(self._total - self._best, 0.0)
        self._best = max(self._best, self._total)
        return obs, gain, terminated, truncated, info


def _make_for_training(env_id: str, env_kwargs: dict[str, Any]) -> gymnasium.Env:
    """`make_retro` as the command line uses it: discrete actions, and episodes of up to 10,000 steps."""
    if family_of(env_id) != "retro":
        raise UsageError(f"{env_id} is not a Retro game. Leave out the env type.")
    options = {"use_restricted_actions": "DISCRETE", "max_episode_steps": 10_000, **env_kwargs}
    limit = _pop_step_limit(options)
    return _add_skip_and_limit(make_registered(env_id, options), limit)


def _add_skip_and_limit(env: gymnasium.Env, max_episode_steps: int | None) -> gymnasium.Env:
    env = StochasticFrameSkip(env, n=4, stickprob=0.25)
    return env if max_episode_steps is None else TimeLimit(env, max_episode_steps)


def _frame_size(env: Any, wrapper: str) -> tuple[int, int]:
    _channels(env.observation_space, wrapper)
    return env.observation_space.shape[:2]
