"""Gymnasium's and Stable-Baselines3's normalisers within an env, whose statistics a model needs.

In an env object they stay where their owner put them and go on working, and this module reads and writes their running
statistics. In an env that is made from an id, ours takes their place.
"""

import contextlib
import copy
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from baselines._envs.global_random import keeping_global_random_state
from baselines._envs.normalizer import is_normalized
from baselines._envs.spaces import as_gymnasium_space, leaves, map_leaves
from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines.bench._monitors import wrappers_of
from baselines.common.running_mean_std import RunningMeanStd
from baselines.common.vec_env import VecEnv, VecEnvObservationWrapper, VecEnvWrapper, VecNormalize
from baselines.common.vec_env._base import Step, _reset
from baselines.common.vec_env._foreign import LookAlike, foreign_layers, is_normalizer
from baselines.common.vec_env._gymnasium_vector import GymnasiumVecEnv, vector_layers
from baselines.common.vec_env._pool import WorkerError
from baselines.common.vec_env.vec_env import AlreadySteppingError, _layers

_NO_CLIP = float(np.finfo(np.float32).max)
_OF_OBSERVATIONS = (wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation)
_OF_REWARDS = (wrappers.NormalizeReward, wrappers.vector.NormalizeReward)
_SHRINK = 2.0**40


class Survey(NamedTuple):
    """Of some layers: the keywords of `VecNormalize` that repeat each of their normalisers."""

    observations: list[dict[str, float]]
    returns: list[dict[str, float]]
    obstacle: str | None
    """The layer that keeps a `VecNormalize` from repeating what becomes of the observations."""


def survey(venv: VecEnv) -> Survey:
    """Of the way from the outside to the first env."""
    observations: list[dict[str, float]] = []
    returns: list[dict[str, float]] = []
    clip, changer, obstacle = _NO_CLIP, None, None
    for name, of_observations, of_returns, bound in (note for notes in _visit(venv, _notes, [0]) for note in notes):
        if of_observations is not None:
            obstacle = obstacle or changer or (name if observations or bound is None else None)
            observations.append(of_observations | {"clipob": min(clip, of_observations["clipob"])})
        elif bound is None:
            changer = changer or name
        else:
            clip = min(clip, bound)
        returns += [of_returns] if of_returns else []
    inner = venv.unwrapped
    workers = inner._workers() if isinstance(inner, GymnasiumVecEnv) else None
    if workers is not None and any(workers.call("has_wrapper_attr", "obs_rms")):
        obstacle = "AsyncVectorEnv"  # it gives no access to its envs' wrappers
    return Survey(observations, returns, obstacle)


def warn_of_inner_normalizer(venv: VecEnv) -> None:
    """For an env whose normalisers aren't adopted."""
    if survey(venv).observations:
        warnings.warn(
            "The env normalises its own observations, by statistics that the model won't have, so it will act worse "
            "in a new env. Remove that wrapper: baselines' VecNormalize, or --normalize, does the same and is saved.",
            stacklevel=2,
        )


def bypass_normalizer(venv: VecEnv) -> bool:
    """Make the envs give raw observations from now on. Whether they had a normaliser that ours can stand in for."""
    found = survey(venv)
    if can_bypass := bool(found.observations) and not found.obstacle:
        _visit(venv, _bypass)
    return can_bypass


def bypass_in_env(env: gymnasium.Env) -> None:
    """The same for a new copy of such an env."""
    _on_wrappers(_bypass, env)


def refuse_hidden_rewards(venv: VecEnv) -> None:
    """For a policy that takes the previous reward, which has to be the same in training and in use."""
    if survey(venv).returns:
        raise UsageError(
            "previous_reward needs the env's own rewards, and another package's normaliser hides them. Remove that "
            "wrapper. For training, baselines' VecNormalize, or --normalize, does the same."
        )


def with_adopted_normalizer(venv: VecEnv, saved_model: State | None) -> VecEnv:
    """`venv`, with a stand-in for any normalisers within, unless `saved_model` was trained without one."""
    saved = saved_model and saved_model["env"]["normalizer"]
    if saved_model and not (saved and saved.get("is_adopted")):
        return venv
    found = survey(venv)
    if found.obstacle:
        warnings.warn(
            f"A model can't repeat this env's normalisation, because of {found.obstacle}, so it will need the "
            "observations of this very env. Use baselines' VecNormalize, outside all that changes observations.",
            stacklevel=2,
        )
    of_observations = found.observations[0] if found.observations and not found.obstacle else None
    of_returns = found.returns[0] if len(found.returns) == 1 else None
    fits = not saved or bool(saved["observations"]) == bool(of_observations)
    return AdoptedNormalizer(venv, of_observations, of_returns) if fits and (of_observations or of_returns) else venv


class AdoptedNormalizer(VecNormalize):
    """Changes no step, but has the statistics of the normalisers within. Those of single envs are pooled."""

    def __init__(
        self, venv: VecEnv, of_observations: dict[str, float] | None, of_returns: dict[str, float] | None
    ) -> None:
        self._is_stale = False
        settings: Any = (of_returns or {}) | (of_observations or {})
        super().__init__(venv, ob=bool(of_observations), ret=bool(of_returns), **settings)
        self.observation_space = venv.observation_space
        self._is_adopted = self._is_stale = True

    @property
    def ob_rms(self) -> Any:
        self._refresh()
        return self._ob_rms

    @ob_rms.setter
    def ob_rms(self, value: Any) -> None:
        self._ob_rms = value

    def reset(self, seed: int | None = None) -> Any:
        self._is_stale = True
        return _reset(self.venv, seed)

    def step_wait(self) -> Step:
        self._is_stale = True
        return self.venv.step_wait()

    def get_state(self) -> State:
        return {"is_adopted": True}

    def set_state(self, state: State) -> None:
        self._is_stale = True  # the layers within have been restored

    def _get_statistics(self) -> State:
        self._refresh()
        return super()._get_statistics()

    def _set_statistics(self, state: State) -> None:
        self._is_stale = False
        saved = {"observations": state["observations"], "returns": [state["returns"]] if state["returns"] else []}
        for kind, own in self._by_kind().items():
            for rms, values in zip(own, saved[kind], strict=False):
                rms.set_state(values)
        self._hand_down()

    def _merge_ranks(self, communicator: Communicator, shared: State) -> None:
        super()._merge_ranks(communicator, shared)
        self._hand_down()

    def _by_kind(self) -> dict[str, list[RunningMeanStd]]:
        return {"observations": self._observation_statistics(), "returns": [self.ret_rms] if self.ret_rms else []}

    def _refresh(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        with contextlib.suppress(WorkerError, AlreadySteppingError):  # a failed run saves the last that it knew
            found = _visit(self.venv, _read)
            for kind, own in self._by_kind().items():
                for rms, *parts in zip(own, *(each[kind] for each in found if each[kind]), strict=False):
                    rms.set_state(parts[0])
                    for part in parts[1:]:
                        rms.update_from_moments(part["mean"], part["var"], part["count"])

    def _hand_down(self) -> None:
        states = {kind: [rms.get_state() for rms in own] for kind, own in self._by_kind().items()}
        _visit(self.venv, functools.partial(_write, states, self.num_envs))


@contextlib.contextmanager
def raw_observations(venv: VecEnv) -> Iterator[VecEnv]:
    """`venv` as if it had no normaliser of observations, whose statistics meanwhile stay as they are."""
    found = survey(venv)
    if found.obstacle:
        raise UsageError(
            f"The model normalises raw observations by itself, and {found.obstacle} keeps this env from giving "
            "those. Use an env without a normaliser."
        )
    if not found.observations:
        yield venv
        return
    _visit(venv, _suspend)
    try:
        yield _Enlarged(venv)
    finally:
        _visit(venv, _release)


class _Enlarged(VecEnvObservationWrapper):
    """A suspended normaliser divides by a large power of two, which loses no bit and gets past any clipping."""

    def process(self, obs: Any) -> Any:
        return map_leaves(
            lambda leaf, part: part * _SHRINK if is_normalized(leaf) else part, self.observation_space, obs
        )


def _visit(venv: VecEnv, function: Callable[[list[Any]], Any], indices: list[int] | None = None) -> list[Any]:
    """`function` of the vector env's layers and then of each env's, wherever that lives, all from the outside in."""
    inner, layers = venv.unwrapped, list(_layers(venv))[:-1]
    if isinstance(inner, LookAlike):
        layers += foreign_layers(inner.original)
    elif isinstance(inner, GymnasiumVecEnv):
        layers += vector_layers(inner.vector_env)[:-1]
    results = [function(layers)]
    with contextlib.suppress(NotImplementedError):
        results += inner._apply(functools.partial(_on_wrappers, function), indices or list(range(venv.num_envs)))
    return results


def _on_wrappers(function: Callable[[list[Any]], Any], env: Any) -> Any:
    return function(list(wrappers_of(env)))


def _normalizes_observations(layer: Any) -> bool:
    if isinstance(layer, _OF_OBSERVATIONS):
        return "observation" not in vars(layer)  # see _bypass
    return is_normalizer(layer) and layer.norm_obs


def _running(layer: Any) -> dict[str, list[Any]]:
    """The layer's running statistics, in the order of ours."""
    found: dict[str, list[Any]] = {}
    if _normalizes_observations(layer):
        rms = layer.obs_rms
        keys = layer.observation_space.spaces if isinstance(rms, dict) else None
        found["observations"] = [rms] if keys is None else [rms[key] for key in keys if key in rms]
    if isinstance(layer, _OF_REWARDS):
        found["returns"] = [layer.return_rms]
    elif is_normalizer(layer) and layer.norm_reward:
        found["returns"] = [layer.ret_rms]
    return found


def _notes(layers: list[Any]) -> list[tuple[str, Any, Any, float | None]]:
    """For each layer: its name, its settings as a normaliser of either kind, and `_bound_of` it."""
    notes = []
    for layer in layers:
        running, of_observations, of_returns = _running(layer), None, None
        is_theirs = is_normalizer(layer)
        if "observations" in running:
            of_observations = {"epsilon": layer.epsilon, "clipob": float(layer.clip_obs) if is_theirs else _NO_CLIP}
            space = as_gymnasium_space(layer.observation_space)
            covers_all = len(running["observations"]) == sum(is_normalized(leaf) for (leaf,) in leaves(space))
            bound = _NO_CLIP if covers_all else None
        else:
            bound = _bound_of(layer)
        if "returns" in running:
            cliprew = float(layer.clip_reward) if is_theirs else _NO_CLIP
            of_returns = {"epsilon": layer.epsilon, "gamma": layer.gamma, "cliprew": cliprew}
        notes.append((type(layer).__name__, of_observations, of_returns, bound))
    return notes


def _bound_of(layer: Any) -> float | None:
    """The size to which a layer clips observations, or None if it may change them in another way."""
    if isinstance(layer, VecEnvWrapper):
        return None if layer._alters_observations() else _NO_CLIP
    inner = vars(layer).get("env", vars(layer).get("venv", layer))
    space = inner.observation_space
    if isinstance(layer, wrappers.TransformObservation | wrappers.vector.TransformObservation):
        return _clipping_of(layer.func, space) if isinstance(space, spaces.Box) else None
    is_for_observations = isinstance(layer, gymnasium.ObservationWrapper | gymnasium.vector.VectorObservationWrapper)
    return _NO_CLIP if not is_for_observations and (inner is layer or layer.observation_space == space) else None


def _clipping_of(function: Callable[[Any], Any], space: spaces.Box) -> float | None:
    sizes = np.random.default_rng(0).uniform(1, 2, space.shape)
    probes = [(sizes * scale).astype(np.float32) for scale in (_SHRINK, -_SHRINK, 2, -2, 0.1, -0.1)]
    with contextlib.suppress(Exception), keeping_global_random_state():
        results = [function(probe.copy()) for probe in probes]
        bound = float(np.max(results[0]))
        if all(map(np.array_equal, results, np.clip(probes, -bound, bound))):
            return bound if bound < _SHRINK else _NO_CLIP
    return None


def _read(layers: list[Any]) -> dict[str, list[State]]:
    found: dict[str, list[State]] = {"observations": [], "returns": []}
    for layer in layers:
        for kind, running in _running(layer).items():
            found[kind] = [{"mean": rms.mean, "var": rms.var, "count": float(rms.count)} for rms in running]
    return found


def _write(states: dict[str, list[State]], num_envs: int, layers: list[Any]) -> None:
    for layer in layers:
        shares = num_envs if isinstance(layer, gymnasium.Wrapper) else 1
        for kind, running in _running(layer).items():
            for rms, state in zip(running, states[kind], strict=False):
                dtype = np.asarray(rms.mean).dtype
                rms.mean, rms.var = state["mean"].astype(dtype), state["var"].astype(dtype)
                rms.count = state["count"] / shares


def _bypass(layers: list[Any]) -> None:
    """Clipping outside the normaliser goes with it, since its bounds are meant for standardised values."""
    depth = next((index + 1 for index, layer in enumerate(layers) if _normalizes_observations(layer)), 0)
    for layer in layers[:depth]:
        if isinstance(layer, wrappers.NormalizeObservation | wrappers.TransformObservation):
            vars(layer)["observation"] = functools.partial(np.asarray, dtype=layer.observation_space.dtype)


def _switch_of(layer: Any) -> str:
    return "training" if is_normalizer(layer) else "update_running_mean"


def _suspend(layers: list[Any]) -> None:
    for layer in filter(_normalizes_observations, layers):
        layer._suspended = [layer.obs_rms, getattr(layer, _switch_of(layer))]
        layer.obs_rms = copy.deepcopy(layer.obs_rms)
        setattr(layer, _switch_of(layer), False)
        for rms in _running(layer)["observations"]:
            rms.mean, rms.var = np.zeros_like(rms.mean), np.full(np.shape(rms.var), _SHRINK**2)


def _release(layers: list[Any]) -> None:
    for layer in filter(_normalizes_observations, layers):
        layer.obs_rms, is_on = vars(layer).pop("_suspended")
        setattr(layer, _switch_of(layer), is_on)
