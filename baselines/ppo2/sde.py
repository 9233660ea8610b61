"""Generalised state-dependent exploration (Raffin et al., 2021, arXiv:2005.05719).

A sample is mean + features @ E. Each env keeps its matrix E ~ N(0, sigma²) for a while, so its noise is a smooth
function of the state. The features are those of the policy network, and a constant 1: without it, a state whose
features vanish, as those of the mean observation do at first, would never be explored.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.common.distributions import DiagGaussianPd, DiagGaussianPdType, Pd
from baselines.kit import keras, tf

MIN_VARIANCE = 1e-6
START_STD = 1.0
_ROWS_TO_FIT = 256


def check_sde(run: kit.Run, use_sde: bool, sample_freq: int | None, nsteps: int) -> None:
    """Refuse the options that would have no effect, and a saved model whose noise is of the other kind."""
    if (saved := run.saved_model) and (had_sde := saved["network"].get("use_sde", False)) != use_sde:
        raise kit.UsageError(
            f"{saved['path']} was trained {'with' if had_sde else 'without'} use_sde, and its noise can't be "
            f"converted. Set use_sde={had_sde}, or start a new run without that model."
        )
    if use_sde and (sample_freq or nsteps) > nsteps:
        run.refuse(["sde_sample_freq"], f"exceeds nsteps={nsteps}, and each rollout draws anew. Set at most that.")
    if use_sde and (sample_freq or nsteps) == nsteps:
        run.refuse(["noise_hold"], "has no draw to skip if gSDE draws once for each rollout. Lower sde_sample_freq.")
    if not use_sde:
        run.refuse(["sde_sample_freq"], "applies only to gSDE. Set use_sde too, or leave it out.")


class SdePolicy(kit.ActorCritic):
    """An actor-critic for Box actions, whose outputs are the means and then the policy network's features."""

    policy_head: "SdePdType"

    def __init__(self, spec: kit.EnvSpec, network: kit.Network, sample_freq: int | None = None) -> None:
        if not isinstance(spec.action_space, spaces.Box):
            raise kit.UsageError(
                f"use_sde needs Box actions, and this env has {spec.action_space}. Leave it out: noise_hold makes "
                "the noise of any actions last."
            )
        pdtype = SdePdType(math.prod(spec.action_space.shape), sample_freq)
        super().__init__(spec, network, recurrent=True, pdtype=pdtype)
        self.description["use_sde"] = True

    def fit_noise(self, obs: np.ndarray, states: Any, ranks: kit.Communicator) -> None:
        """Scale sigma so that the actions' variance on these rows, of all ranks, is START_STD² on average."""
        rows = np.linspace(0, len(obs) - 1, min(len(obs), _ROWS_TO_FIT), dtype=int)
        outputs = self.evaluate(obs[rows], state=None if states is None else states[rows]).outputs
        variance = np.mean(ranks.gather(float(np.mean(self.policy_head.variance(outputs)))))
        self.policy_head.logstd.assign(self.policy_head.logstd + math.log(START_STD / math.sqrt(variance)))

    def in_numpy(self, mirror: kit.Mirror) -> Callable[..., Any] | None:
        network, shape, dense = self.policy_network, self.spec.observations.shape, self.policy_head.head.dense
        kernel, bias = mirror[dense.kernel], mirror[dense.bias]

        def outputs(features: np.ndarray, *state: np.ndarray) -> Any:
            joined = np.concatenate([features.dot(kernel) + bias, features], axis=1)
            return (joined, *state) if state else joined

        if isinstance(network, kit.Recurrent):
            step = network.twin(self.standardize, keras.layers.Identity(), shape, mirror)
            return step and (lambda obs, state: outputs(*step(obs, state)))
        torso = kit.twin_of([self.standardize, network], shape, mirror)
        return torso and (lambda obs: outputs(torso(obs)))

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Outside a rollout each sample has new noise, so no matrix has to be drawn."""
        means = self.policy_head.choose(outputs)
        if rng is None:
            return means
        return means + np.sqrt(self.policy_head.variance(outputs)) * rng.standard_normal(means.shape, np.float32)

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs[:, : self.policy_head.size]


class SdePdType(DiagGaussianPdType):
    """`logstd` is log sigma: a row for each feature, the constant last, and a column for each action."""

    def __init__(self, size: int, sample_freq: int | None) -> None:
        super().__init__(size)
        self.sample_freq = sample_freq

    def build(self, features: int, gain: float, bias: float) -> None:
        self.head = MeansAndFeatures(kit.orthogonal_dense(self.size, gain, bias=bias), features)
        shape, start = (features + 1, self.size), math.log(START_STD / math.sqrt(features + 1))
        self.logstd = tf.Variable(lambda: tf.fill(shape, start), shape=shape, name="logstd")

    def variance(self, outputs: Any) -> tf.Tensor:
        """Of each action. No gradient reaches the features through it."""
        features, squares = tf.stop_gradient(outputs[:, self.size :]), tf.exp(2 * self.logstd)
        return tf.matmul(tf.square(features), squares[:-1]) + squares[-1] + MIN_VARIANCE

    def from_outputs(self, outputs: tf.Tensor) -> Pd:
        return DiagGaussianPd(tf.concat([outputs[:, : self.size], 0.5 * tf.math.log(self.variance(outputs))], axis=1))

    def draw_noise(self, rng: np.random.Generator, batch_shape: tuple[int, ...]) -> Any:
        nsteps, envs = batch_shape
        is_due = np.arange(nsteps) % (self.sample_freq or nsteps) == 0
        return RolloutNoise(rng, np.exp(self.logstd.numpy()), is_due[:, None].repeat(envs, axis=1))

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, : self.size]


class MeansAndFeatures(keras.layers.Layer):
    def __init__(self, dense: Any, features: int) -> None:
        super().__init__()
        dense.build((None, features))
        self.dense, self.units, self.built = dense, dense.units + features, True

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return tf.concat([self.dense(features), features], axis=1)


class RolloutNoise:
    """Stands for an array [time, env] of noise: `outputs + noise[t]` are the samples of step t.

    It holds one matrix for each env and draws the next where `is_due`, so the steps must be taken in order.
    """

    __array_ufunc__ = None  # makes NumPy leave the sum to __radd__

    def __init__(self, rng: np.random.Generator, sigma: np.ndarray, is_due: np.ndarray) -> None:
        self._rng, self._sigma, self._is_due = rng, sigma, is_due
        self._draws, self._drawn = is_due.cumsum(axis=0), np.zeros(is_due.shape[1], int)
        self._matrices = np.empty((len(self._drawn), *sigma.shape), np.float32)

    def __getitem__(self, index: Any) -> "RolloutNoise":
        """`index` is a step, or (each env's own step, all envs), or for noise_hold (such a row for each step, envs)."""
        draws = self._draws[index]
        if draws.ndim == 2:  # a step that keeps the noise of an earlier one skips its draw
            return RolloutNoise(self._rng, self._sigma, self._is_due & (index[0] == np.arange(len(draws))[:, None]))
        if count := np.count_nonzero(is_new := draws != self._drawn):
            self._matrices[is_new] = self._sigma * self._rng.standard_normal((count, *self._sigma.shape), np.float32)
            self._drawn = draws
        return self

    def __radd__(self, outputs: np.ndarray) -> np.ndarray:
        size, matrices = self._sigma.shape[1], self._matrices
        return outputs[:, :size] + (outputs[:, None, size:] @ matrices[:, :-1])[:, 0] + matrices[:, -1]
