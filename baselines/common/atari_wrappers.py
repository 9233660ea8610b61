"""The preprocessing of Atari games that DQN made standard, for ale-py."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces

from baselines._arguments import Count, Natural, conform
from baselines._envs.atari_screen import WARPED_SHAPE, WarpedSkip
from baselines._envs.ids import make_registered, resolve_id
from baselines._errors import UsageError
from baselines._limits import check_option
from baselines.common.wrappers import TimeLimit, _pop_step_limit, _Reset, _Step

__all__ = [
    "ClipRewardEnv",
    "EpisodicLifeEnv",
    "FireResetEnv",
    "FrameStack",
    "LazyFrames",
    "MaxAndSkipEnv",
    "NoopResetEnv",
    "ScaledFloatFrame",
    "TimeLimit",
    "WarpFrame",
    "make_atari",
    "wrap_deepmind",
]

_NOOP, _FIRE = 0, 1


def make_atari(env_id: str, max_episode_steps: int | None = None) -> gymnasium.Env:
    """A game with no-op starts and 4 emulator frames a step, from a `NoFrameskip-v4` or an `ALE/…-v5` id."""
    return _make_atari(resolve_id(env_id), {"max_episode_steps": max_episode_steps})


def wrap_deepmind(
    env: gymnasium.Env,
    episode_life: bool = True,
    clip_rewards: bool = True,
    frame_stack: bool = False,
    scale: bool = False,
) -> gymnasium.Env:
    """Lives as episodes, FIRE at reset, grey 84x84 frames and clipped rewards. Put a `Monitor` inside, not outside."""
    if episode_life:
        env = EpisodicLifeEnv(env)
    if _can_fire(env):
        env = FireResetEnv(env)
    shape = env.observation_space.shape
    is_ram = shape is not None and len(shape) == 1
    if shape != WARPED_SHAPE and not is_ram:
        env = WarpFrame(env)
    if scale:
        env = ScaledFloatFrame(env)
    if clip_rewards:
        env = ClipRewardEnv(env)
    return FrameStack(env, 4) if frame_stack else env


class NoopResetEnv(gymnasium.Wrapper):
    """Starts each game with 1 to `noop_max` steps that do nothing, or with `override_num_noops` if that is set."""

    def __init__(self, env: gymnasium.Env, noop_max: int = 30) -> None:
        super().__init__(env)
        if _action_meanings(env)[_NOOP] != "NOOP":
            raise UsageError("NoopResetEnv needs a game whose action 0 is NOOP. Leave it out for this one.")
        self.noop_max = conform("noop_max", noop_max, Natural)
        self.override_num_noops: int | None = None

    def reset(self, **kwargs: Any) -> _Reset:
        start = self.env.reset(**kwargs)
        count = self.override_num_noops
        if count is None:
            count = int(self.unwrapped.np_random.integers(1, self.noop_max + 1)) if self.noop_max else 0
        return _play_opening(self.env, [_NOOP] * count, start, kwargs.get("options"))


class FireResetEnv(gymnasium.Wrapper):
    """Takes actions 1 (FIRE) and 2 after a reset, for games that wait for them."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        if not _can_fire(env):
            raise UsageError("FireResetEnv needs 3 or more actions, with FIRE as action 1. Leave it out for this game.")

    def reset(self, **kwargs: Any) -> _Reset:
        return _play_opening(self.env, [_FIRE, 2], self.env.reset(**kwargs), kwargs.get("options"))


class EpisodicLifeEnv(gymnasium.Wrapper):
    """Makes a lost life a termination. The unseeded reset that follows is one no-op; any other starts a new game."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._game: Any = env.unwrapped
        if not hasattr(self._game, "ale"):
            raise UsageError(f"{self._game} is not an Atari game, so it has no lives to count. Use episode_life=False.")
        self.lives = 0
        self.was_real_done = True
        self._lost_life = False

    @property
    def _keeps_game_at_reset(self) -> bool:
        """Whether the next unseeded reset would only go on with the same game."""
        return self._lost_life and not self.was_real_done

    def step(self, action: Any) -> _Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        lives = self._game.ale.lives()
        # Some games run on for a few frames with no life left. That end is the game's to announce.
        self._lost_life = 0 < lives < self.lives
        self.lives, self.was_real_done = lives, terminated or truncated
        return obs, reward, terminated or self._lost_life, truncated, info

    def reset(self, *, seed: int | None = None, options: Any = None) -> _Reset:
        if seed is None and self._keeps_game_at_reset:
            start = _play_opening(self.env, [_NOOP], (None, {}), options)
        else:
            start = self.env.reset(seed=seed, options=options)
        self.lives, self.was_real_done, self._lost_life = self._game.ale.lives(), False, False
        return start


class MaxAndSkipEnv(gymnasium.Wrapper):
    """Repeats an action for `skip` frames, sums the rewards, and gives the maximum of the last two frames.

    A step that the episode's end cuts short gives its last frame.
    """

    def __init__(self, env: gymnasium.Env, skip: int = 4) -> None:
        super().__init__(env)
        self._skip = conform("skip", skip, Count)

    def step(self, action: Any) -> _Step:
        total, earlier = 0.0, None
        for frames_left in reversed(range(self._skip)):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
            if frames_left == 1:
                earlier = np.array(obs)  # the env may draw the next frame into the same array
        return obs if earlier is None else np.maximum(earlier, obs), total, terminated, truncated, info


class ClipRewardEnv(gymnasium.RewardWrapper):
    """Replaces each reward by its sign."""

    def reward(self, reward: Any) -> float:
        return 1.0 if reward > 0 else -1.0 if reward < 0 else 0.0


class WarpFrame(gymnasium.ObservationWrapper):
    """Resizes frames to bytes of shape (height, width, 1 or 3). In a Dict, only the part at `dict_space_key`."""

    def __init__(
        self,
        env: gymnasium.Env,
        width: int = 84,
        height: int = 84,
        grayscale: bool = True,
        dict_space_key: str | None = None,
    ) -> None:
        super().__init__(env)
        self._size = conform("width", width, Count), conform("height", height, Count)
        self._key = dict_space_key
        whole = env.observation_space
        parts = whole.spaces if isinstance(whole, spaces.Dict) else {}
        if (parts or self._key is not None) and self._key not in parts:
            raise UsageError(f"dict_space_key={self._key!r} names no part of {whole}. Give the key of the frames.")
        channels = _channels(whole if self._key is None else parts[self._key], "WarpFrame")
        self._to_gray = grayscale and channels == 3
        self._shape = (self._size[1], self._size[0], 1 if grayscale else channels)
        warped = spaces.Box(0, 255, self._shape, np.uint8)
        self.observation_space = warped if self._key is None else spaces.Dict([*{**parts, self._key: warped}.items()])

    def observation(self, observation: Any) -> Any:
        if self._key is None:
            return self._warp(observation)
        return {**observation, self._key: self._warp(observation[self._key])}

    def _warp(self, frame: np.ndarray) -> np.ndarray:
        if self._to_gray:
            frame = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        return cv2.resize(frame, self._size, interpolation=cv2.INTER_AREA).reshape(self._shape)


class ScaledFloatFrame(gymnasium.ObservationWrapper):
    """Divides frames by 255. They then take four times the memory, and the stock networks take either form."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.observation_space = spaces.Box(0, 1, env.observation_space.shape, np.float32)

    def observation(self, observation: Any) -> np.ndarray:
        return np.asarray(observation, np.float32) / 255


class FrameStack(gymnasium.Wrapper):
    """Joins the last `k` frames on the last axis, newest last, as `LazyFrames`. A reset repeats its frame."""

    def __init__(self, env: gymnasium.Env, k: int) -> None:
        super().__init__(env)
        self.k = conform("k", k, Count)
        check_option("frame_stack", self.k)
        self.frames: deque[np.ndarray] = deque(maxlen=self.k)
        space: Any = env.observation_space
        if not isinstance(space, spaces.Box) or not space.shape:
            raise UsageError(f"FrameStack needs Box observations with an axis, not {space}. Use VecFrameStack.")
        low, high = np.tile(space.low, self.k), np.tile(space.high, self.k)
        self.observation_space = spaces.Box(low, high, dtype=low.dtype.type)

    def reset(self, **kwargs: Any) -> _Reset:
        obs, info = self.env.reset(**kwargs)
        self.frames.extend([np.array(obs)] * self.k)
        return LazyFrames(self.frames), info

    def step(self, action: Any) -> _Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.frames.append(np.array(obs))
        return LazyFrames(self.frames), reward, terminated, truncated, info


class LazyFrames:
    """A stack that shares its frames with its neighbours. `np.asarray` joins them, and nothing of that is kept."""

    __slots__ = ("_frames",)

    def __init__(self, frames: Iterable[np.ndarray]) -> None:
        self._frames = tuple(frames)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self._frames[0].shape[:-1], sum(frame.shape[-1] for frame in self._frames))

    @property
    def dtype(self) -> np.dtype:
        return self._frames[0].dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(np.concatenate(self._frames, axis=-1), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def count(self) -> int:
        """The number of frames."""
        return len(self._frames)

    def frame(self, i: int) -> np.ndarray:
        """Frame `i`, from the oldest. A grey one comes without its channel axis."""
        frame = self._frames[i]
        return frame[..., 0] if frame.shape[-1] == 1 else frame


def _make_atari(env_id: str, env_kwargs: dict[str, Any], warp_early: bool = False) -> gymnasium.Env:
    """`make_atari` for a registered id. `warp_early` allows frames that are already as `WarpFrame` makes them."""
    options = dict(env_kwargs)
    limit = _pop_step_limit(options)
    registered = gymnasium.registry[env_id].kwargs if env_id in gymnasium.registry else {}
    settings = registered | options
    if settings.get("continuous") or settings.get("sound_obs"):
        raise UsageError("The Atari wrappers take neither continuous actions nor sound. Use the env type 'other'.")
    skip: Any = settings.get("frameskip", 1)
    if skip == 1 and "frameskip" not in options:
        skip = 4
    skip = conform("frameskip", skip, Count | Sequence[Count])
    is_random = isinstance(skip, list)
    pools = not is_random and settings.get("obs_type") != "ram"
    if "frameskip" in settings:
        options["frameskip"] = 1 if pools else tuple(skip) if is_random else skip

    env = make_registered(env_id, options)
    warp_early = warp_early and WarpedSkip.fits(env)
    if _action_meanings(env)[_NOOP] == "NOOP":
        env = NoopResetEnv(env)
    if pools:
        env = WarpedSkip(env, skip) if warp_early else MaxAndSkipEnv(env, skip)
    return env if limit is None else TimeLimit(env, limit)


def _play_opening(env: gymnasium.Env, actions: Iterable[int], start: _Reset, options: Any) -> _Reset:
    """Take `actions` as part of a reset. If they end the episode, give the first frame of the next."""
    obs, info = start
    for action in actions:
        obs, _, terminated, truncated, step_info = env.step(action)
        if terminated or truncated:
            obs, info = env.reset(options=options)
            # No step will report the game that just ended, so the reset does.
            return obs, {**info, "episode": step_info["episode"]} if "episode" in step_info else info
        info = {**info, **step_info}
    return obs, info


def _action_meanings(env: Any) -> list[str]:
    if not hasattr(env.unwrapped, "get_action_meanings"):
        raise UsageError(f"{env.unwrapped} is not an Atari game. Use these wrappers, or the env type, only with one.")
    return env.unwrapped.get_action_meanings()


def _can_fire(env: gymnasium.Env) -> bool:
    meanings = _action_meanings(env)
    return len(meanings) >= 3 and meanings[_FIRE] == "FIRE"


def _channels(space: Any, wrapper: str) -> int:
    """1 or 3, for a space of grey or RGB frames."""
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8
    if not (is_bytes and len(space.shape) >= 2 and space.shape[2:] in ((), (1,), (3,))):
        raise UsageError(f"{wrapper} needs uint8 frames of shape (height, width, 1 or 3), not {space}. Leave it out.")
    return space.shape[2] if space.shape[2:] else 1
