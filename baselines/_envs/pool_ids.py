"""EnvPool's tasks as the ids `envpool/<task>`. Each is registered as a single env, for evaluating and playing."""

from typing import Any

import gymnasium
import numpy as np

from baselines._envs.spaces import as_gymnasium_space, pick
from baselines._errors import UsageError, import_extra, suggest
from baselines._mpi.launcher import usable_cores

_PREFIX = "envpool/"
_FAMILIES = {
    "envpool.atari": "atari",
    "envpool.box2d": "box2d",
    "envpool.classic_control": "classic_control",
    "envpool.mujoco.dmc": "dm_control",
    "envpool.mujoco.gym": "mujoco",
    "envpool.toy_text": "toy_text",
}
_NOT_THE_USERS = ("num_envs", "batch_size", "seed", "env_seed")


def is_pool_id(env_id: str) -> bool:
    return env_id.startswith(_PREFIX)


def register_task(env_id: str) -> None:
    ids = [_PREFIX + task for task in import_extra("envpool", "envpool", env_id).list_all_envs()]
    if env_id not in ids:
        raise UsageError(f"EnvPool has no env {env_id!r}. {suggest(env_id, ids, 'See envpool.list_all_envs().')}")
    gymnasium.register(env_id, f"{__name__}:PoolOfOne", kwargs={"env_id": env_id}, disable_env_checker=True)


def family_of_task(env_id: str) -> str:
    from envpool.registration import registry

    return _FAMILIES.get(registry.specs[env_id.removeprefix(_PREFIX)][0], "envpool")


def make_pool(env_id: str, num_envs: int, seed: int | None, env_kwargs: dict[str, Any]) -> Any:
    """Atari games give single frames, which are stacked as for any other id of that family."""
    import envpool

    for name in env_kwargs.keys() & _NOT_THE_USERS:
        raise UsageError(f"env_kwargs can't set {name} of {env_id}. Use the options num_env and seed.")
    options = {"num_threads": min(num_envs, usable_cores())}
    options |= {"stack_num": 1} if family_of_task(env_id) == "atari" else {}
    seed = int(np.random.default_rng().integers(2**30) if seed is None else seed % (2**31 - num_envs))
    try:
        return envpool.make_gymnasium(
            env_id.removeprefix(_PREFIX), num_envs=num_envs, seed=seed, **options | env_kwargs
        )
    except (TypeError, ValueError, AssertionError) as error:
        raise UsageError(
            f"{env_id} can't be made with env_kwargs {env_kwargs}: {error}. Check them against EnvPool's options."
        ) from error


def frames_space(space: Any) -> gymnasium.Space:
    return gymnasium.spaces.Box(0, 255, (*space.shape[1:], space.shape[0]), np.uint8)


def channels_last(frames: np.ndarray) -> np.ndarray:
    return np.moveaxis(frames, -3, -1)


class PoolOfOne(gymnasium.Env):
    """EnvPool only takes a seed when it makes a pool, so a seeded reset makes a new one."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012 (read from the class)

    def __init__(self, env_id: str, **env_kwargs: Any) -> None:
        self._id, self._kwargs, self.render_mode = env_id, env_kwargs, env_kwargs.get("render_mode")
        self._pool = make_pool(env_id, 1, None, env_kwargs)
        self._is_game = family_of_task(env_id) == "atari"
        space = as_gymnasium_space(self._pool.observation_space)
        self.observation_space = frames_space(space) if self._is_game else space
        self.action_space = self._pool.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._pool.close()
            self._pool = make_pool(self._id, 1, seed, self._kwargs)
        obs, info = self._pool.reset()
        return self._single(obs), _first_of(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self._pool.step(np.asarray(action)[None])
        return self._single(obs), float(reward[0]), bool(terminated[0]), bool(truncated[0]), _first_of(info)

    def render(self) -> Any:
        return self._pool.render()[0] if self.render_mode else None

    def close(self) -> None:
        self._pool.close()

    def _single(self, obs: Any) -> Any:
        return pick(self.observation_space, channels_last(obs) if self._is_game else obs, 0)


def _first_of(info: dict[str, Any]) -> dict[str, Any]:
    return {key: _first_of(values) if isinstance(values, dict) else values[0] for key, values in info.items()}
