"""Learning-rate schedules, returns and tensor helpers. TensorFlow is imported when a function first needs it.

In place of the TensorFlow 1 helpers that OpenAI Baselines had here:

- conv, fc: `keras.layers.Conv2D` or `Dense`, with `kernel_initializer=ortho_init(init_scale)`.
- lstm: `keras.layers.LSTMCell`.
- lnlstm: a Keras RNN cell that applies `keras.layers.LayerNormalization`.
- find_trainable_variables: the `trainable_variables` of a Keras model or a layer.
"""

import collections
import difflib
import math
import numbers
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from baselines import UsageError
from baselines.common import discount_with_boundaries, zipsame

__all__ = [
    "EpisodeStats",
    "LrSchedule",
    "Scheduler",
    "avg_norm",
    "batch_to_seq",
    "cat_entropy",
    "cat_entropy_softmax",
    "check_shape",
    "constant",
    "conv_to_fc",
    "discount_with_dones",
    "double_linear_con",
    "double_middle_drop",
    "get_by_index",
    "gradient_add",
    "linear",
    "make_path",
    "middle_drop",
    "ortho_init",
    "q_explained_variance",
    "sample",
    "schedule_function",
    "schedules",
    "seq_to_batch",
]

_RECENT_EPISODES = 40


def constant(p: float) -> float:
    return 1.0


def linear(p: float) -> float:
    return 1 - p


def double_linear_con(p: float) -> float:
    return max(1 - 2 * p, 0.125)


def middle_drop(p: float) -> float:
    return 1 - p if p <= 0.25 else 0.075


def double_middle_drop(p: float) -> float:
    return middle_drop(p) if p <= 0.75 else 0.125


schedules: dict[str, Callable[[float], float]] = {
    shape.__name__: shape for shape in (constant, linear, double_linear_con, middle_drop, double_middle_drop)
}
LrSchedule: TypeAlias = str | Callable[[float], float]


def schedule_function(schedule: LrSchedule) -> Callable[[float], float]:
    """The function of progress that has this name in `schedules`, or the given one."""
    if callable(schedule):
        return schedule
    if not isinstance(schedule, str) or schedule not in schedules:
        closest = difflib.get_close_matches(str(schedule), schedules, n=1)
        advice = f"Did you mean {closest[0]}?" if closest else f"Choose from: {', '.join(schedules)}."
        raise UsageError(f"There is no schedule {schedule!r}. {advice}")
    return schedules[schedule]


class Scheduler:
    """`v` times `schedule(p)`, where the progress p goes from 0 to 1 over `nvalues` steps and then stays.

    `schedule` is a name in `schedules`, or a function.
    """

    def __init__(self, v: float, nvalues: float, schedule: LrSchedule) -> None:
        if not all(isinstance(x, numbers.Real) and math.isfinite(x) for x in (v, nvalues)) or nvalues < 0:
            raise UsageError(f"v must be a number, and nvalues a number of at least 0, not {v!r} and {nvalues!r}.")
        self.n = 0
        self.v, self.nvalues = float(v), float(nvalues)
        self.schedule = schedule_function(schedule)
        for progress in (0, 0.5, 1 - 1e-6):  # so that most faults show before training
            self.value_steps(progress * nvalues)

    def value(self) -> float:
        """The value at step `n`, which then moves on by one."""
        value = self.value_steps(self.n)
        self.n += 1
        return value

    def value_steps(self, steps: float) -> float:
        progress = steps / self.nvalues if steps < self.nvalues else 1.0
        share = self.schedule(progress)
        if not (hasattr(share, "__float__") and 0 <= float(share) < math.inf):
            raise UsageError(f"The schedule gives {share!r} at p={progress:g}. Make it a number of at least 0.")
        return self.v * float(share)

    def get_state(self) -> dict[str, Any]:
        return {"n": self.n}

    def set_state(self, state: dict[str, Any]) -> None:
        self.n = state["n"]


def discount_with_dones(rewards: ArrayLike, dones: ArrayLike, gamma: float) -> list[Any]:
    """The discounted return from each step. `dones[t]` is true at an episode's last step."""
    starts = np.roll(np.atleast_1d(dones), 1, axis=0)
    return discount_with_boundaries(np.asarray(rewards, np.float64), starts, gamma).tolist()


class EpisodeStats:
    """The mean length and return of the last 40 episodes, or 0 before the first has ended."""

    def __init__(self, nsteps: int, nenvs: int) -> None:
        self.nsteps, self.nenvs = nsteps, nenvs
        self.lenbuffer: collections.deque[int] = collections.deque(maxlen=_RECENT_EPISODES)
        self.rewbuffer: collections.deque[float] = collections.deque(maxlen=_RECENT_EPISODES)
        self.start_episodes()

    def feed(self, rewards: ArrayLike, masks: ArrayLike) -> None:
        """Add a segment, env after env. `masks` is true at an episode's last step."""
        shape = (self.nenvs, self.nsteps)
        if not np.size(rewards) == np.size(masks) == self.nenvs * self.nsteps:
            raise UsageError(f"Got {np.size(rewards)} rewards and {np.size(masks)} masks. Give each the shape {shape}.")
        rewards, masks = np.reshape(rewards, shape), np.reshape(masks, shape)
        for env, (length, total) in enumerate(self._unfinished):
            for reward, is_last in zip(rewards[env].tolist(), masks[env].tolist(), strict=True):
                length, total = length + 1, total + reward
                if is_last:
                    self.lenbuffer.append(length)
                    self.rewbuffer.append(total)
                    length, total = 0, 0.0
            self._unfinished[env] = length, total

    def mean_length(self) -> float:
        return float(np.mean(self.lenbuffer or 0))

    def mean_reward(self) -> float:
        return float(np.mean(self.rewbuffer or 0))

    def start_episodes(self) -> None:
        """Forget the episodes that are under way."""
        self._unfinished = [(0, 0.0)] * self.nenvs

    def get_state(self) -> dict[str, Any]:
        unfinished = [list(episode) for episode in self._unfinished]
        return {"lengths": list(self.lenbuffer), "rewards": list(self.rewbuffer), "unfinished": unfinished}

    def set_state(self, state: dict[str, Any]) -> None:
        self.lenbuffer.extend(state["lengths"])
        self.rewbuffer.extend(state["rewards"])
        self._unfinished = [(length, total) for length, total in state["unfinished"]]


def make_path(f: str | os.PathLike[str]) -> None:
    os.makedirs(f, exist_ok=True)


def check_shape(ts: Sequence[Any], shapes: Sequence[Iterable[int | None]]) -> None:
    """Refuse tensors that don't have these shapes."""
    for index, (tensor, shape) in enumerate(zipsame(ts, shapes)):
        if list(tensor.shape) != list(shape):
            raise UsageError(f"Tensor {index} has shape {list(tensor.shape)}, and should have {list(shape)}.")


def gradient_add(g1: Any, g2: Any, param: Any) -> Any:
    """The sum of two gradients of `param`, of which one may be None."""
    if g1 is None and g2 is None:
        raise UsageError(f"Both gradients of {getattr(param, 'name', param)} are None. Check that a loss uses it.")
    return g2 if g1 is None else g1 if g2 is None else g1 + g2


def ortho_init(scale: float = 1.0) -> Any:
    """A Keras initializer of orthogonal weights times `scale`. A kernel counts as a matrix of inputs by outputs."""
    from baselines.common import tf_util

    return tf_util.ortho_init(scale)


def sample(logits: Any) -> Any:
    """A class for each row of logits."""
    return _categorical(logits).sample()


def cat_entropy(logits: Any) -> Any:
    return _categorical(logits).entropy()


def cat_entropy_softmax(p0: Any) -> Any:
    """The entropy of each row of probabilities, with 1e-6 added inside the logarithm."""
    tf = _tensorflow()
    probabilities = tf.convert_to_tensor(p0)
    return -tf.reduce_sum(probabilities * tf.math.log(probabilities + 1e-6), axis=1)


def conv_to_fc(x: Any) -> Any:
    """A row for each image."""
    from baselines.common.tf_util import flattenallbut0

    return flattenallbut0(x)


def batch_to_seq(h: Any, nbatch: int, nsteps: int, flat: bool = False) -> list[Any]:
    """Rows that run env after env, as a tensor for each step: (nbatch, features), or (nbatch,) if `flat`."""
    tf = _tensorflow()
    return tf.unstack(tf.reshape(h, [nbatch, nsteps] if flat else [nbatch, nsteps, -1]), nsteps, axis=1)


def seq_to_batch(h: Sequence[Any], flat: bool = False) -> Any:
    """Undo `batch_to_seq`."""
    tf = _tensorflow()
    steps = tf.stack(h, axis=1)
    return tf.reshape(steps, [-1] if flat else [-1, steps.shape[-1]])


def get_by_index(x: Any, idx: Any) -> Any:
    """x[i, idx[i]] for each row i."""
    return _tensorflow().gather(x, idx, batch_dims=1)


def avg_norm(t: Any) -> Any:
    """The mean Euclidean length of the vectors along the last axis."""
    tf = _tensorflow()
    return tf.reduce_mean(tf.norm(t, axis=-1))


def q_explained_variance(qpred: Any, q: Any) -> Any:
    """1 - Var(q - qpred) / Var(q) over all elements, as a tensor."""
    tf = _tensorflow()
    return 1 - tf.math.reduce_variance(tf.subtract(q, qpred)) / tf.math.reduce_variance(q)


def _tensorflow() -> Any:
    import tensorflow

    return tensorflow


def _categorical(logits: Any) -> Any:
    from baselines.common.distributions import CategoricalPd

    return CategoricalPd(logits)
