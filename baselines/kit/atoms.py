"""Returns as distributions over evenly spaced atoms (Bellemare et al., 2017, arXiv:1707.06887)."""

import warnings
from typing import Any

import numpy as np

from baselines._errors import UsageError
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import Metrics
from baselines._tensor.numpy_network import Mirror
from baselines.common.math_util import _backward_sums
from baselines.kit.pace import Pace
from baselines.kit.replay import Replay
from baselines.kit.run import Run

_ROUNDING = 1e-5  # in float32, 1 + 0.99 * 100 may be above 100
_FIRST_END = 1e-9  # below the scale of any rewards, since the ends only move outwards
_LEAST_ROOM, _NEW_ROOM = 1.2, 1.5  # a better policy than any so far needs room, and each move disturbs the values
_SHORTEST_PERIOD = 128


class Atoms(keras.layers.Layer):
    """The returns to which a network gives probabilities. An end that is None is free: `cover` moves it."""

    def __init__(self, v_min: float | None, v_max: float | None, num_atoms: int) -> None:
        super().__init__()
        self.v_min, self.v_max, self.has_free_end = v_min, v_max, None in (v_min, v_max)
        low = _NEW_ROOM * min(v_max or 0, -_FIRST_END) if v_min is None else v_min
        high = _NEW_ROOM * max(v_min or 0, _FIRST_END) if v_max is None else v_max
        if low >= high or num_atoms < 2:
            raise UsageError(
                f"{num_atoms} atoms from {low:g} to {high:g} can't hold a distribution. Set v_min below v_max, and "
                "num_atoms to at least 2."
            )
        self._first = np.linspace(low, high, num_atoms, dtype=np.float32)
        if self.has_free_end:
            self.add_weight(shape=(num_atoms,), initializer="zeros", trainable=False).assign(self._first)

    def tensor(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.weights[0].value if self.has_free_end else self._first)

    def array(self, mirror: Mirror | None = None) -> np.ndarray:
        """Their values. With a `mirror`, it is a view that stays up to date."""
        return mirror[self.weights[0]] if mirror and self.has_free_end else self.tensor().numpy()

    def ends(self) -> list[float]:
        return self.array()[[0, -1]].tolist()

    def mean(self, logits: tf.Tensor) -> tf.Tensor:
        """The expected return, for logits [..., atom]."""
        return tf.reduce_sum(tf.nn.softmax(logits) * self.tensor(), axis=-1)

    def cover(self, lowest: float, highest: float) -> None:
        """Move free ends past these returns. That stretches all values alike, so the best action stays the best."""
        low, high = ends = self.ends()
        if self.v_min is None and _LEAST_ROOM * lowest < low:
            low = _NEW_ROOM * lowest
        if self.v_max is None and _LEAST_ROOM * highest > high:
            high = _NEW_ROOM * highest
        if [low, high] != ends:
            self.weights[0].assign(np.linspace(low, high, len(self._first), dtype=np.float32))


def project(probs: tf.Tensor, returns: tf.Tensor, atoms: Any) -> tf.Tensor:
    """The probabilities of `atoms`, once those of `returns` are split between their neighbours. All are [row, k].

    The shares are triangles around the atoms (equation 7), so a return that is exactly on one keeps all its mass.
    """
    count, low, high = atoms.shape[0], atoms[0], atoms[-1]
    places = (tf.clip_by_value(returns, low, high) - low) * ((count - 1) / (high - low))
    shares = tf.maximum(0.0, 1 - tf.abs(places[:, :, None] - np.arange(count, dtype=np.float32)))
    return tf.reduce_sum(probs[:, :, None] * shares, axis=1)


def cross_entropy(logits: tf.Tensor, target_probs: tf.Tensor) -> tf.Tensor:
    """The loss of each row. No gradient reaches `target_probs`."""
    return -tf.reduce_sum(tf.stop_gradient(target_probs) * tf.nn.log_softmax(logits), axis=-1)


def end_masses(probs: tf.Tensor, returns: tf.Tensor, atoms: Any) -> Metrics:
    """Metrics for an `EndWatch`: the mean mass that `project` puts on each end atom, and that it clips to each."""
    beyond = tf.stack([atoms[0] - returns, returns - atoms[-1]])
    on_end = tf.clip_by_value(1 + beyond / (atoms[1] - atoms[0]), 0, 1)
    is_clipped = tf.cast(beyond > _ROUNDING * tf.reduce_max(tf.abs(atoms)), tf.float32)
    masses = tf.reduce_mean(tf.reduce_sum(probs * tf.concat([on_end, is_clipped], axis=0), axis=2), axis=1)
    return dict(zip(("mass_at_v_min", "mass_at_v_max", "mass_below", "mass_above"), tf.unstack(masses), strict=True))


class EndWatch:
    """Warns once, on rank 0, if a tenth of the targets' mass lies beyond a fixed end for 200 gradient steps.

    A return that is exactly on an end, such as a last reward of 0, loses nothing. The first 800 gradient steps and
    five target copies don't count, since an untrained network puts mass everywhere.
    """

    def __init__(self, atoms: Atoms, gradient_steps_per_copy: float, is_root: bool) -> None:
        self._ends = (("v_min", atoms.v_min, "below", "Lower"), ("v_max", atoms.v_max, "above", "Raise"))
        self._to_skip, self._is_watching = max(800, round(5 * gradient_steps_per_copy)), is_root
        self._clipped, self._steps = np.zeros(2), 0

    def __call__(self, metrics: Metrics) -> Metrics:
        """The metrics of a stack of steps, without the two of `end_masses` that are only for this watch."""
        below, above = metrics.pop("mass_below"), metrics.pop("mass_above")
        if self._to_skip > 0:
            self._to_skip -= len(below)
        elif self._is_watching:
            self._clipped += (below.sum(), above.sum())
            self._steps += len(below)
            if self._steps >= 200:
                self._judge(self._clipped / self._steps)
                self._clipped, self._steps = np.zeros(2), 0
        return metrics

    def _judge(self, shares: np.ndarray) -> None:
        faults = [
            f"{share:.0%} of the targets' mass lies {side} {name}={value:g}. {remedy} {name}."
            for share, (name, value, side, remedy) in zip(shares, self._ends, strict=True)
            if share > 0.1 and value is not None
        ]
        if faults:
            self._is_watching = False
            advice = "The atoms have to span the discounted returns. In a new run, an end that is None follows them."
            warnings.warn(f"Returns pile up on an end atom: {' '.join(faults)} {advice}", stacklevel=3)


def extreme_returns(replay: Replay, gamma: float) -> tuple[float, float]:
    """The lowest and the highest discounted return from any stored step, or any step of the demonstrations.

    Where an episode was cut short or still goes on, the rest counts as the value that fits all steps best.
    """
    table = replay.table
    slots = table.newest_slots(len(table)).reshape(-1, replay.num_envs)
    rewards, discounts = replay.rewards(slots).astype(np.float64), gamma * ~table["is_terminal"][slots]
    typical_value = rewards.sum() / max((1 - discounts).sum(), 1 - gamma or 1)
    is_last = table["is_last"][slots]
    is_last[-1] = True
    returns = _backward_sums(rewards + is_last * discounts * typical_value, discounts * ~is_last)
    if replay.demonstrations is not None:
        returns = np.append(returns, extreme_returns(replay.demonstrations, gamma))
    return float(returns.min()), float(returns.max())


def follow_returns(run: Run, pace: Pace, replay: Replay, atoms: Atoms, gamma: float) -> Metrics:
    """Widen free ends to the returns in the replays, if that is due, and give them as metrics.

    All ranks call it before an update's gradient steps. The atoms follow rewards alone: bootstrapped targets would
    grow with the atoms, and so widen them without end.
    """
    if not atoms.has_free_end:
        return {}
    stored = pace.stored_steps
    # A pass reads the whole replay, so passes get rarer as it grows, but no step leaves it unread.
    period = min(max(_SHORTEST_PERIOD, 2 ** stored.bit_length() // 64), max(replay.table.capacity // 2, 1))
    if pace.begins_learning or stored % period < run.steps_per_update:
        lows, highs = zip(*run.communicator.gather(extreme_returns(replay, gamma)), strict=True)
        atoms.cover(min(lows), max(highs))
    return dict(zip(("v_min", "v_max"), atoms.ends(), strict=True))
