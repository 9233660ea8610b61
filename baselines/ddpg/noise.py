"""Exploration noise for continuous actions. Without `rng`, a process draws from NumPy's global generator."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["AdaptiveParamNoiseSpec", "NormalActionNoise", "OrnsteinUhlenbeckActionNoise"]


class NormalActionNoise:
    """Each call gives an independent Gaussian draw, shaped as `mu` and `sigma` broadcast."""

    def __init__(self, mu: ArrayLike, sigma: ArrayLike, *, rng: np.random.Generator | None = None) -> None:
        self.mu, self.sigma, self._rng = np.asarray(mu), np.asarray(sigma), rng

    def __call__(self) -> np.ndarray:
        return self.mu + self.sigma * _standard_normal(self._rng, self.mu, self.sigma)

    def reset(self) -> None:
        """There is nothing to forget."""

    def __repr__(self) -> str:
        return f"NormalActionNoise(mu={self.mu}, sigma={self.sigma})"


class OrnsteinUhlenbeckActionNoise:
    """A random walk that is pulled towards `mu`. Each call advances it by `dt`, from `x0` or else from 0."""

    def __init__(
        self,
        mu: ArrayLike,
        sigma: ArrayLike,
        theta: float = 0.15,
        dt: float = 0.01,
        x0: ArrayLike | None = None,
        *,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.mu, self.sigma, self._rng = np.asarray(mu), np.asarray(sigma), rng
        self.theta, self.dt, self.x0 = theta, dt, x0
        self.reset()

    def __call__(self) -> np.ndarray:
        pull = self.theta * self.dt * (self.mu - self.x_prev)
        kick = self.sigma * math.sqrt(self.dt) * _standard_normal(self._rng, self.mu, self.sigma)
        self.x_prev: np.ndarray = self.x_prev + pull + kick
        return self.x_prev.copy()

    def reset(self) -> None:
        self.x_prev = np.zeros(self.mu.shape) if self.x0 is None else np.array(self.x0, float)

    def __repr__(self) -> str:
        return f"OrnsteinUhlenbeckActionNoise(mu={self.mu}, sigma={self.sigma})"


class AdaptiveParamNoiseSpec:
    """The deviation of noise on weights, steered so that actions change by `desired_action_stddev`."""

    def __init__(
        self, initial_stddev: float = 0.1, desired_action_stddev: float = 0.1, adoption_coefficient: float = 1.01
    ) -> None:
        self.initial_stddev = self.current_stddev = initial_stddev
        self.desired_action_stddev = desired_action_stddev
        self.adoption_coefficient = adoption_coefficient

    def adapt(self, distance: float) -> None:
        """`distance` is how far the current deviation moved the actions."""
        is_too_far = distance > self.desired_action_stddev
        self.current_stddev *= self.adoption_coefficient ** (-1 if is_too_far else 1)

    def get_stats(self) -> dict[str, float]:
        return {"param_noise_stddev": self.current_stddev}

    def get_state(self) -> dict[str, Any]:
        return {"stddev": self.current_stddev, "target": self.desired_action_stddev}

    def set_state(self, state: dict[str, Any]) -> None:
        if state.get("target", self.desired_action_stddev) == self.desired_action_stddev:
            self.current_stddev = state["stddev"]

    def __repr__(self) -> str:
        return (
            f"AdaptiveParamNoiseSpec(initial_stddev={self.initial_stddev}, "
            f"desired_action_stddev={self.desired_action_stddev}, adoption_coefficient={self.adoption_coefficient})"
        )


def _standard_normal(rng: np.random.Generator | None, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    return (rng or np.random).standard_normal(np.broadcast(mu, sigma).shape)
