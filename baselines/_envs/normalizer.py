"""The statistics and settings by which observations and rewards are normalised."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike

from baselines._envs.spaces import is_image, leaves, map_leaves, map_space, meant_bounds
from baselines._kernels import kernels
from baselines._kernels.plain import PRIOR_COUNT, deviation, has_varied
from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines.common.running_mean_std import RunningMeanStd

EPSILON = 1e-8
"""Where it is left at this, a saved model's takes its place without a word."""


def is_normalized(leaf: Space) -> bool:
    """Categories have no scale, and the convolutional networks scale pixels themselves."""
    return isinstance(leaf, spaces.Box) and not is_image(leaf)


class SparseMeanStd(RunningMeanStd):
    """Also counts how often each number isn't 0, to scale it by its size at those times.

    Many rare contacts or flags, each at a variance of 1, would drown the other inputs of a critic.
    """

    def __init__(self, epsilon: float, shape: tuple[int, ...]) -> None:
        super().__init__(epsilon, shape)
        self.nonzero = RunningMeanStd(epsilon, shape)

    def update(self, x: ArrayLike) -> None:
        super().update(x)
        self.nonzero.update(np.not_equal(x, 0).astype(np.float32))

    def get_state(self) -> State:
        return super().get_state() | {"nonzero": self.nonzero.get_state()}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.nonzero.set_state(state["nonzero"])

    def _add_change(self, before: State, after: State) -> None:
        super()._add_change(before, after)
        self.nonzero._add_change(before["nonzero"], after["nonzero"])

    def merge_ranks(self, communicator: Communicator, shared: State) -> None:
        super().merge_ranks(communicator, shared)
        self.nonzero.merge_ranks(communicator, shared["nonzero"])


def _squared_scale(rms: RunningMeanStd) -> np.ndarray:
    if type(rms) is not SparseMeanStd:
        return rms.var
    return rms.var / np.maximum(rms.nonzero.mean, 1 / max(rms.count, 1))


class Normalizer:
    """`ob_rms` is nested as the space is, with None for each part that is left as it is."""

    _is_adopted = False
    """Whether it stands in for another package's normaliser, which an env may therefore have."""

    def __init__(
        self,
        raw_space: Space,
        ob: bool,
        ret: bool,
        clipob: float,
        cliprew: float,
        gamma: float,
        epsilon: float,
        sparse: bool = False,
        return_std: float = 1.0,
    ) -> None:
        self._raw_space = raw_space
        self._is_nested = isinstance(raw_space, spaces.Dict | spaces.Tuple)
        self.ob_rms: Any = None
        if ob:
            kind = SparseMeanStd if sparse else RunningMeanStd
            self.ob_rms = map_leaves(
                lambda leaf: kind(PRIOR_COUNT, leaf.shape) if is_normalized(leaf) else None, raw_space
            )
        self.ret_rms: Any = RunningMeanStd(PRIOR_COUNT) if ret else None
        self._largest_reward = 0.0
        self.clipob = clipob
        self.cliprew = cliprew
        self.gamma = gamma
        self.epsilon = epsilon
        self.return_std = return_std

    def normalize_obs(self, obs: Any) -> Any:
        """Normalise one observation or a batch, leaving the statistics as they are."""
        return self._normalize(obs, is_observed=False)

    def _normalize(self, obs: Any, is_observed: bool) -> Any:
        if self._is_nested and self.ob_rms is not None:
            return map_leaves(
                lambda _, part, rms: self._standardize(part, rms, is_observed), self._raw_space, obs, self.ob_rms
            )
        return self._standardize(obs, self.ob_rms, is_observed)

    def _standardize(self, obs: Any, rms: Any, is_observed: bool = False) -> Any:
        if rms is None:
            return obs
        return kernels.standardized(obs, rms.mean, _squared_scale(rms), self.epsilon, self.clipob, is_observed)

    def _deviation(self, rms: RunningMeanStd) -> np.ndarray:
        return deviation(rms.mean, _squared_scale(rms), self.epsilon)

    def _reward_factor(self) -> float:
        """It keeps every reward so far within `cliprew`, since clipping one would change which policy is best."""
        if self.ret_rms is None:
            return 1.0
        spread = (float(self.ret_rms.var) + self.epsilon) ** 0.5
        return 1 / max(spread / self.return_std, self._largest_reward / self.cliprew)

    def _observe(self, batch: Any) -> None:
        if self.ob_rms is None:
            return
        if not self._is_nested:
            self.ob_rms.update(batch)
            return
        for _, values, rms in leaves(self._raw_space, batch, self.ob_rms):
            if rms is not None:
                rms.update(values)

    def _widen_constants(self) -> None:
        """For statistics of demonstrations. A clone may move what the expert never did, which mustn't swamp it."""
        for leaf, rms in leaves(self._raw_space, self.ob_rms) if self.ob_rms is not None else ():
            if rms is not None:
                low, high = meant_bounds(leaf)
                spread = np.where(np.isfinite(high - low) & (low < high), (high - low) / 2, 1)
                rms.var = np.where(has_varied(rms.mean, rms.var), rms.var, np.square(spread))

    def _normalized_space(self) -> Space:
        def bounded(leaf: Any) -> Space:
            return spaces.Box(-self.clipob, self.clipob, leaf.shape) if is_normalized(leaf) else leaf

        return self._raw_space if self.ob_rms is None else map_space(bounded, self._raw_space)

    def _observation_statistics(self) -> list[RunningMeanStd]:
        if self.ob_rms is None:
            return []
        return [rms for _, rms in leaves(self._raw_space, self.ob_rms) if rms is not None]

    def _get_statistics(self) -> State:
        return {
            "clipob": self.clipob,
            "cliprew": self.cliprew,
            "gamma": self.gamma,
            "epsilon": self.epsilon,
            "return_std": self.return_std,
            "observations": [rms.get_state() for rms in self._observation_statistics()],
            "returns": self.ret_rms and self.ret_rms.get_state(),
            "largest_reward": self._largest_reward,
            **({"is_adopted": True} if self._is_adopted else {}),
        }

    def _set_statistics(self, state: State) -> None:
        Normalizer.__init__(self, self._raw_space, **settings_in(state))
        self._is_adopted = bool(state.get("is_adopted"))
        self._largest_reward = float(state.get("largest_reward", 0))
        for rms, saved in zip(self._observation_statistics(), state["observations"], strict=True):
            rms.set_state(saved)
        if self.ret_rms is not None:
            self.ret_rms.set_state(state["returns"])

    def _add_change(self, before: State, after: State) -> None:
        """Take in what another normaliser saw between two of its statistics."""
        for rms, *states in zip(
            self._observation_statistics(), before["observations"], after["observations"], strict=True
        ):
            rms._add_change(*states)
        if self.ret_rms is not None:
            self.ret_rms._add_change(before["returns"], after["returns"])
            self._largest_reward = max(self._largest_reward, after["largest_reward"])

    def _merge_ranks(self, communicator: Communicator, shared: State) -> None:
        """Pool what each rank has seen since all of them had the statistics `shared`."""
        for rms, saved in zip(self._observation_statistics(), shared["observations"], strict=True):
            rms.merge_ranks(communicator, saved)
        if self.ret_rms is not None:
            self.ret_rms.merge_ranks(communicator, shared["returns"])
            self._largest_reward = max(communicator.gather(self._largest_reward))


def settings_in(statistics: State) -> dict[str, Any]:
    """The constructor's keywords for a normaliser like the one that gave `statistics`."""
    return {
        "ob": bool(statistics["observations"]),
        "ret": statistics["returns"] is not None,
        **{name: statistics[name] for name in ("clipob", "cliprew", "gamma", "epsilon")},
        "return_std": statistics.get("return_std", 1.0),  # version 1 has none
        "sparse": any("nonzero" in part for part in statistics["observations"]),
    }


def restore_normalizer(raw_space: Space, statistics: State) -> Normalizer:
    normalizer = Normalizer(raw_space, **settings_in(statistics))
    normalizer._set_statistics(statistics)
    return normalizer
