"""Envs in worker processes."""

import functools
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from baselines._arguments import Count, conform
from baselines._envs.global_random import get_global_random_state, set_global_random_state
from baselines._envs.spaces import ARRAY_SPACES, as_gymnasium_space, layout, map_leaves
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe
from baselines._storage.state_file import State
from baselines.common.vec_env._base import AlreadySteppingError, NotSteppingError, Step, VecEnv
from baselines.common.vec_env._episode_record import Outcome
from baselines.common.vec_env._pool import Pool
from baselines.common.vec_env._shared_batch import SharedBatch, allocate, can_share
from baselines.common.vec_env._shipping import pack_registry, pack_request
from baselines.common.vec_env.dummy_vec_env import _batched, _check_same_spaces, _checked_env_fns

__all__ = ["SubprocVecEnv"]


class SubprocVecEnv(VecEnv):
    """Steps its envs in parallel, with the results that `DummyVecEnv` would give.

    Observations come back through shared memory where they are arrays, and otherwise through a pipe.

    Args:
        env_fns: Functions that each make an env. They run in the workers.
        spaces: The (observation, action) spaces to report, which must fit the envs. By default the envs' own.
        context: How workers start: "spawn" (a new interpreter that doesn't import the main module), "fork" or
            "forkserver". None is the default.
        in_series: Envs in each worker. The last one gets fewer if they don't divide evenly.
    """

    def __init__(
        self,
        env_fns: Sequence[Callable[[], Any]],
        spaces: tuple[Any, Any] | None = None,
        context: str | None = "spawn",
        in_series: int = 1,
    ) -> None:
        env_fns = _checked_env_fns(env_fns, type(self).__name__)
        count, in_series = len(env_fns), conform("in_series", in_series, Count)
        self._shares = [slice(start, min(start + in_series, count)) for start in range(0, count, in_series)]
        self._batch: SharedBatch | None = None
        self.waiting = False
        registry = pack_registry()
        requests = [pack_request(("build", (env_fns[share], registry, sys.argv))) for share in self._shares]
        self._pool = Pool(self._shares, context or "spawn")
        try:
            self._pool.send(requests)
            found = self._pool.receive()
            _check_same_spaces(found)
            super().__init__(count, *(found[0] if spaces is None else _declared(spaces, found[0])))
            self._takes_arrays = isinstance(self.action_space, ARRAY_SPACES)
            self._share_memory()
        except BaseException:
            self.close()
            raise

    @functools.cached_property
    def spec(self) -> Any:
        """The first env's spec."""
        return self._apply(lambda env: env.unwrapped.spec, [0])[0]

    def reset(self, seed: int | None = None) -> Any:
        self.waiting = False
        seeds = [(None if seed is None else seed + share.start,) for share in self._shares]
        return _joined(self.observation_space, self._call_workers("reset", seeds))

    def step_async(self, actions: Any) -> None:
        if self.waiting:
            raise AlreadySteppingError
        actions = _batched(actions, self.num_envs, self.action_space)
        if isinstance(actions, np.ndarray) and self._takes_arrays:
            requests = [pickle.dumps(("step", (actions[share],))) for share in self._shares]
        else:
            requests = [pack_request(("step", (list(actions[share]),))) for share in self._shares]
        self._pool.send(requests)
        self.waiting = True

    def step_wait(self) -> Step:
        if not self.waiting:
            raise NotSteppingError
        self.waiting = False
        unshared, rewards, dones, infos = [], [], [], []
        for share, reply in zip(self._shares, self._pool.receive(), strict=False):
            obs, its_rewards, its_dones, its_infos, reset_infos = reply
            if obs is not None:
                unshared.append(obs)
            rewards += its_rewards
            dones += its_dones
            infos += its_infos
            if reset_infos is not None:
                self.reset_infos[share] = reset_infos
        if unshared and len(unshared) < len(self._shares):
            raise UsageError("Some envs gave observations of another shape than their space declares. Fix the space.")
        obs = _joined(self.observation_space, unshared) if unshared or self._batch is None else self._batch.read()
        return obs, np.array(rewards, np.float32), np.array(dones, bool), infos

    def get_images(self) -> Sequence[np.ndarray]:
        return [image for images in self._call_workers("get_images") for image in images]

    def close_extras(self) -> None:
        self.waiting, self._batch = False, None
        self._pool.close()

    def _call_workers(self, method: str, arguments: Sequence[tuple[Any, ...]] | None = None) -> list[Any]:
        """Call a method of each worker's `DummyVecEnv`, worker w's with `arguments[w]`, and return the results.

        Worker w holds the envs `_shares[w]`. `reset_infos` follows whatever the method does to the workers' own.
        """
        if self.waiting:
            raise AlreadySteppingError
        self._pool.send([pack_request(("call", (method, each))) for each in arguments or [()] * len(self._shares)])
        results, reset_infos = zip(*self._pool.receive(), strict=True)
        self.reset_infos[:] = [info for infos in reset_infos for info in infos]
        return list(results)

    def _apply(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        return self._call_for_envs("_apply", function, indices)

    def _change(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        return self._call_for_envs("_change", function, indices)

    def _call_for_envs(self, method: str, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        places = [divmod(index, self._shares[0].stop) for index in indices]
        calls = [(function, [row for owner, row in places if owner == worker]) for worker in range(len(self._shares))]
        results = [iter(values) for values in self._call_workers(method, calls)]
        return [next(results[owner]) for owner, _ in places]

    def _recipe(self) -> EnvRecipe | None:
        return self._call_workers("_recipe")[0]

    def _monitor_files(self) -> list[str | None]:
        return [file for files in self._call_workers("_monitor_files") for file in files]

    def _insist_on_shapes(self) -> None:
        self._call_workers("_insist_on_shapes")

    def _record_episodes(self) -> None:
        self._call_workers("_record_episodes")

    def _get_env_states(self) -> list[State] | None:
        states = [state for of_worker in self._call_workers("_get_env_states") for state in of_worker]
        firsts = [share.start for share in self._shares]
        for index, generators in zip(firsts, self._apply(lambda _: get_global_random_state(), firsts), strict=True):
            states[index]["worker_random"] = generators
        return states

    def _set_env_states(self, states: list[State]) -> Outcome:
        outcomes = self._call_workers("_set_env_states", [(states[share],) for share in self._shares])
        for index, state in enumerate(states):
            if "worker_random" in state:
                self._apply(functools.partial(_restore_global_generators, state["worker_random"]), [index])
        return sum(outcomes, Outcome())

    def _share_memory(self) -> None:
        space = self.observation_space
        if can_share(space):
            with allocate(space, self.num_envs) as file:
                requests = [pack_request(("share", (space, self.num_envs, share))) for share in self._shares]
                self._pool.send(requests, file.fileno())
                self._pool.receive()
                self._batch = SharedBatch(file.fileno(), space, self.num_envs)


def _joined(space: Space, batches: Sequence[Any]) -> Any:
    def join_leaf(leaf: Space, *parts: Any) -> Any:
        if isinstance(leaf, ARRAY_SPACES):
            return np.concatenate(parts, dtype=leaf.dtype, casting="unsafe")
        return sum(parts, ())

    return map_leaves(join_leaf, space, *batches)


def _restore_global_generators(state: State, _env: Any) -> None:
    set_global_random_state(state)


def _declared(spaces: Any, found: tuple[Space, Space]) -> list[Space]:
    if not isinstance(spaces, tuple | list) or len(spaces) != 2:
        raise UsageError(f"spaces must be (observation_space, action_space), not {spaces!r}. It can be left out.")
    declared = [as_gymnasium_space(space) for space in spaces]
    for given, own in zip(declared, found, strict=True):
        if layout(given) != layout(own):
            raise UsageError(f"spaces gives {layout(given)} where the envs have {layout(own)}. Leave spaces out.")
    return declared
