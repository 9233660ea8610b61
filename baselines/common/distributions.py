"""Action distributions. A `PdType` stands for a family and an action space, a `Pd` for one batch of members.

Every quantity is summed over the action's dimensions, so it has one value for each row of the batch.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from baselines._envs.spaces import as_gymnasium_space, leaves
from baselines._errors import UsageError
from baselines._tensor.backend import tf
from baselines._tensor.layers import orthogonal_dense

__all__ = [
    "BernoulliPd",
    "BernoulliPdType",
    "CategoricalPd",
    "CategoricalPdType",
    "CompositePd",
    "CompositePdType",
    "DiagGaussianPd",
    "DiagGaussianPdType",
    "MultiCategoricalPd",
    "MultiCategoricalPdType",
    "Pd",
    "PdType",
    "make_pdtype",
]

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Pd(ABC):
    @abstractmethod
    def flatparam(self) -> tf.Tensor: ...

    @abstractmethod
    def mode(self) -> tf.Tensor: ...

    @abstractmethod
    def sample(self) -> tf.Tensor: ...

    @abstractmethod
    def neglogp(self, x: Any) -> tf.Tensor: ...

    @abstractmethod
    def entropy(self) -> tf.Tensor: ...

    @abstractmethod
    def kl(self, other: Self) -> tf.Tensor:
        """KL(self || other)."""

    def logp(self, x: Any) -> tf.Tensor:
        return -self.neglogp(x)

    def summary(self) -> dict[str, tf.Tensor]:
        """Its probabilities, or its mean and std, by name."""
        return {}


class CategoricalPd(Pd):
    def __init__(self, logits: Any) -> None:
        self.logits = tf.cast(logits, tf.float32)

    def flatparam(self) -> tf.Tensor:
        return self.logits

    def summary(self) -> dict[str, tf.Tensor]:
        return {"probabilities": tf.nn.softmax(self.logits)}

    def mode(self) -> tf.Tensor:
        return tf.argmax(self.logits, axis=-1)

    def sample(self) -> tf.Tensor:
        rows = tf.reshape(self.logits, [-1, self.logits.shape[-1]])
        return tf.reshape(tf.random.categorical(rows, 1), tf.shape(self.logits)[:-1])

    def neglogp(self, x: Any) -> tf.Tensor:
        chosen = tf.one_hot(tf.cast(x, tf.int32), self.logits.shape[-1], True, False)
        return -tf.reduce_sum(tf.where(chosen, tf.nn.log_softmax(self.logits), 0.0), axis=-1)

    def entropy(self) -> tf.Tensor:
        log_p = tf.nn.log_softmax(self.logits)
        return -tf.reduce_sum(tf.exp(log_p) * log_p, axis=-1)

    def kl(self, other: Self) -> tf.Tensor:
        log_p, log_q = tf.nn.log_softmax(self.logits), tf.nn.log_softmax(other.logits)
        return tf.reduce_sum(tf.exp(log_p) * (log_p - log_q), axis=-1)


class MultiCategoricalPd(Pd):
    """Independent choices, with `nvec[i]` options in choice i."""

    def __init__(self, nvec: Sequence[int], flat: Any) -> None:
        self.flat = tf.cast(flat, tf.float32)
        self.categoricals = [CategoricalPd(part) for part in tf.split(self.flat, [int(n) for n in nvec], axis=-1)]

    def flatparam(self) -> tf.Tensor:
        return self.flat

    def summary(self) -> dict[str, tf.Tensor]:
        return {"probabilities": tf.concat([tf.nn.softmax(part.logits) for part in self.categoricals], axis=-1)}

    def mode(self) -> tf.Tensor:
        return tf.cast(tf.stack([part.mode() for part in self.categoricals], axis=-1), tf.int32)

    def sample(self) -> tf.Tensor:
        return tf.cast(tf.stack([part.sample() for part in self.categoricals], axis=-1), tf.int32)

    def neglogp(self, x: Any) -> tf.Tensor:
        choices = tf.convert_to_tensor(x)
        return tf.add_n([part.neglogp(choices[..., index]) for index, part in enumerate(self.categoricals)])

    def entropy(self) -> tf.Tensor:
        return tf.add_n([part.entropy() for part in self.categoricals])

    def kl(self, other: Self) -> tf.Tensor:
        return tf.add_n([p.kl(q) for p, q in zip(self.categoricals, other.categoricals, strict=True)])


class DiagGaussianPd(Pd):
    """`flat` holds the means, then the logarithms of the standard deviations."""

    def __init__(self, flat: Any) -> None:
        self.mean, self.logstd = tf.split(tf.cast(flat, tf.float32), 2, axis=-1)

    @classmethod
    def _with_shared_logstd(cls, mean: tf.Tensor, logstd: tf.Tensor) -> Self:
        """One row of `logstd` for the whole batch, which spares each update a copy for every sample."""
        pd = cls.__new__(cls)
        pd.mean, pd.logstd = mean, logstd
        return pd

    @property
    def std(self) -> tf.Tensor:
        return tf.exp(self.logstd)

    def flatparam(self) -> tf.Tensor:
        return tf.concat([self.mean, tf.broadcast_to(self.logstd, tf.shape(self.mean))], axis=-1)

    def summary(self) -> dict[str, tf.Tensor]:
        return {"mean": self.mean, "std": tf.broadcast_to(self.std, tf.shape(self.mean))}

    def mode(self) -> tf.Tensor:
        return self.mean

    def sample(self) -> tf.Tensor:
        return self.mean + self.std * tf.random.normal(tf.shape(self.mean))

    def neglogp(self, x: Any) -> tf.Tensor:
        standard = (tf.cast(x, tf.float32) - self.mean) * tf.exp(-self.logstd)
        return 0.5 * tf.reduce_sum(tf.square(standard), -1) + tf.reduce_sum(self.logstd + _HALF_LOG_2PI, -1)

    def entropy(self) -> tf.Tensor:
        entropy = tf.reduce_sum(self.logstd + (_HALF_LOG_2PI + 0.5), axis=-1)
        return tf.broadcast_to(entropy, tf.shape(self.mean)[:-1])

    def kl(self, other: Self) -> tf.Tensor:
        spread = (tf.square(self.std) + tf.square(self.mean - other.mean)) / (2 * tf.square(other.std))
        return tf.reduce_sum(other.logstd - self.logstd + spread - 0.5, axis=-1)


class BernoulliPd(Pd):
    def __init__(self, logits: Any) -> None:
        self.logits = tf.cast(logits, tf.float32)

    @property
    def ps(self) -> tf.Tensor:
        return tf.sigmoid(self.logits)

    def flatparam(self) -> tf.Tensor:
        return self.logits

    def summary(self) -> dict[str, tf.Tensor]:
        return {"probabilities": self.ps}

    def mode(self) -> tf.Tensor:
        return tf.cast(self.logits > 0, tf.int32)

    def sample(self) -> tf.Tensor:
        return tf.cast(tf.random.uniform(tf.shape(self.logits)) < self.ps, tf.int32)

    def neglogp(self, x: Any) -> tf.Tensor:
        return self._cross_entropy(tf.cast(x, tf.float32))

    def entropy(self) -> tf.Tensor:
        return self._cross_entropy(self.ps)

    def kl(self, other: Self) -> tf.Tensor:
        return other._cross_entropy(self.ps) - self.entropy()

    def _cross_entropy(self, targets: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.nn.softplus(self.logits) - targets * self.logits, axis=-1)


class CompositePd(Pd):
    """Independent `parts`, one for each leaf of a Tuple or Dict. A sample is theirs, flat and joined, as floats.

    `logstd` has a column for each mean of a Gaussian part. The flat parameters are `outputs` and then those.
    """

    def __init__(self, families: Sequence["PdType"], outputs: tf.Tensor, logstd: tf.Tensor) -> None:
        self.outputs, self.logstd, self._families = outputs, logstd, families
        self.parts: list[Pd] = []
        start = 0
        for family, own in zip(families, tf.split(outputs, [x.width for x in families], axis=-1), strict=True):
            if isinstance(family, DiagGaussianPdType):
                self.parts.append(DiagGaussianPd._with_shared_logstd(own, logstd[..., start : start + family.size]))
                start += family.size
            else:
                self.parts.append(family.pdfromflat(own))

    def flatparam(self) -> tf.Tensor:
        return tf.concat([self.outputs, self.logstd + tf.zeros_like(self.outputs[..., :1])], axis=-1)

    def summary(self) -> dict[str, tf.Tensor]:
        found = [part.summary() for part in self.parts]
        names = dict.fromkeys(name for own in found for name in own)
        return {name: tf.concat([own[name] for own in found if name in own], axis=-1) for name in names}

    def mode(self) -> tf.Tensor:
        return self._joined([part.mode() for part in self.parts])

    def sample(self) -> tf.Tensor:
        return self._joined([part.sample() for part in self.parts])

    def neglogp(self, x: Any) -> tf.Tensor:
        shapes = [family.sample_shape() for family in self._families]
        columns = zip(self.parts, tf.split(x, list(map(math.prod, shapes)), axis=-1), shapes, strict=True)
        return tf.add_n([part.neglogp(own if shape else own[..., 0]) for part, own, shape in columns])

    def entropy(self) -> tf.Tensor:
        return tf.add_n([part.entropy() for part in self.parts])

    def kl(self, other: Self) -> tf.Tensor:
        return tf.add_n([p.kl(q) for p, q in zip(self.parts, other.parts, strict=True)])

    def _joined(self, samples: list[tf.Tensor]) -> tf.Tensor:
        pairs = zip(self._families, samples, strict=True)
        return tf.concat([tf.cast(x if own.sample_shape() else x[..., None], tf.float32) for own, x in pairs], axis=-1)


class PdType(ABC):
    """A family of distributions, with the output layer that `pdfromlatent` makes at its first call.

    Each family can also sample in NumPy, as `choose(outputs + draw_noise(...))`, so that a rollout's noise can be
    drawn in one block.
    """

    def __init__(self, width: int) -> None:
        self.width = int(width)
        """Of the output layer."""
        self.head: Any = None

    @abstractmethod
    def pdfromflat(self, flat: Any) -> Pd: ...

    @abstractmethod
    def sample_shape(self) -> list[int]: ...

    def param_shape(self) -> list[int]:
        return [self.width]

    def sample_dtype(self) -> tf.DType:
        return tf.int32

    def pdfromlatent(self, latent: Any, init_scale: float = 1.0, init_bias: float = 0.0) -> tuple[Pd, tf.Tensor]:
        """The distribution for a batch of features, and its logits or mean."""
        if self.head is None:
            self.build(latent.shape[-1], init_scale, init_bias)
        outputs = self.head(latent)
        return self.from_outputs(outputs), outputs

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return [] if self.head is None else [weight.value for weight in self.head.weights]

    @property
    def weights(self) -> list[Any]:
        return self.trainable_variables

    @property
    def layers(self) -> list[Any]:
        return [] if self.head is None else [self.head]

    def build(self, features: int, gain: float, bias: float) -> None:
        """Make the output layer, `head`."""
        self.head = orthogonal_dense(self.width, gain, bias=bias)
        self.head.build((None, features))

    def from_outputs(self, outputs: tf.Tensor) -> Pd:
        return self.pdfromflat(outputs)

    @abstractmethod
    def draw_noise(self, rng: np.random.Generator, batch_shape: tuple[int, ...]) -> np.ndarray: ...

    @abstractmethod
    def choose(self, outputs: np.ndarray) -> np.ndarray: ...


class CategoricalPdType(PdType):
    def __init__(self, ncat: int) -> None:
        super().__init__(ncat)
        self.ncat = int(ncat)

    def pdfromflat(self, flat: Any) -> Pd:
        return CategoricalPd(flat)

    def sample_shape(self) -> list[int]:
        return []

    def draw_noise(self, rng: np.random.Generator, batch_shape: tuple[int, ...]) -> np.ndarray:
        return rng.gumbel(size=(*batch_shape, self.width)).astype(np.float32)

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(-1)


class MultiCategoricalPdType(PdType):
    def __init__(self, nvec: Any) -> None:
        self.ncats = [int(n) for n in np.ravel(nvec)]
        super().__init__(sum(self.ncats))
        self._parts = [slice(end - n, end) for n, end in zip(self.ncats, np.cumsum(self.ncats), strict=True)]

    def pdfromflat(self, flat: Any) -> Pd:
        return MultiCategoricalPd(self.ncats, flat)

    def sample_shape(self) -> list[int]:
        return [len(self.ncats)]

    draw_noise = CategoricalPdType.draw_noise

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return np.stack([outputs[..., part].argmax(-1) for part in self._parts], axis=-1)


class DiagGaussianPdType(PdType):
    """The logarithm of the standard deviation is a free vector, which starts at 0."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = int(size)
        self.logstd: Any = None

    def pdfromflat(self, flat: Any) -> Pd:
        return DiagGaussianPd(flat)

    def sample_shape(self) -> list[int]:
        return [self.size]

    def param_shape(self) -> list[int]:
        return [2 * self.size]

    def sample_dtype(self) -> tf.DType:
        return tf.float32

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return [] if self.logstd is None else [*super().trainable_variables, self.logstd]

    def build(self, features: int, gain: float, bias: float) -> None:
        super().build(features, gain, bias)
        self.logstd = tf.Variable(lambda: tf.zeros((1, self.size)), name="logstd")

    def from_outputs(self, outputs: tf.Tensor) -> Pd:
        return DiagGaussianPd._with_shared_logstd(outputs, tf.convert_to_tensor(self.logstd))

    def draw_noise(self, rng: np.random.Generator, batch_shape: tuple[int, ...]) -> np.ndarray:
        return rng.standard_normal((*batch_shape, self.size), np.float32) * np.exp(self.logstd.numpy()[0])

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return outputs


class BernoulliPdType(PdType):
    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = int(size)

    def pdfromflat(self, flat: Any) -> Pd:
        return BernoulliPd(flat)

    def sample_shape(self) -> list[int]:
        return [self.size]

    def draw_noise(self, rng: np.random.Generator, batch_shape: tuple[int, ...]) -> np.ndarray:
        return rng.logistic(size=(*batch_shape, self.size)).astype(np.float32)

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > 0).astype(np.int32)


class CompositePdType(PdType):
    """One output layer for all `parts`, and one free `logstd` for the Gaussian ones. It is None if there are none."""

    def __init__(self, parts: Sequence[PdType]) -> None:
        self.parts, widths = list(parts), [part.width for part in parts]
        super().__init__(sum(widths))
        self._columns = [slice(end - width, end) for width, end in zip(widths, np.cumsum(widths), strict=True)]
        self._is_mean = np.repeat([isinstance(part, DiagGaussianPdType) for part in parts], widths)
        self.logstd: Any = None

    def pdfromflat(self, flat: Any) -> Pd:
        flat = tf.cast(flat, tf.float32)
        return CompositePd(self.parts, flat[..., : self.width], flat[..., self.width :])

    def sample_shape(self) -> list[int]:
        return [sum(math.prod(part.sample_shape()) for part in self.parts)]

    def param_shape(self) -> list[int]:
        return [self.width + int(self._is_mean.sum())]

    def sample_dtype(self) -> tf.DType:
        return tf.float32

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return super().trainable_variables + ([] if self.logstd is None else [self.logstd])

    def build(self, features: int, gain: float, bias: float) -> None:
        super().build(features, gain, bias)
        if self._is_mean.any():
            self.logstd = tf.Variable(lambda: tf.zeros((1, self._is_mean.sum())), name="logstd")

    def from_outputs(self, outputs: tf.Tensor) -> Pd:
        logstd = tf.zeros((1, 0)) if self.logstd is None else tf.convert_to_tensor(self.logstd)
        return CompositePd(self.parts, outputs, logstd)

    def draw_noise(self, rng: np.random.Generator, batch_shape: tuple[int, ...]) -> np.ndarray:
        noise = np.empty((*batch_shape, self.width), np.float32)
        for part, columns in zip(self.parts, self._columns, strict=True):
            if not isinstance(part, DiagGaussianPdType):
                noise[..., columns] = part.draw_noise(rng, batch_shape)
        if self.logstd is not None:
            std = np.exp(self.logstd.numpy()[0])
            noise[..., self._is_mean] = std * rng.standard_normal((*batch_shape, len(std)), np.float32)
        return noise

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        samples = [part.choose(outputs[..., own]) for part, own in zip(self.parts, self._columns, strict=True)]
        return np.concatenate([x.reshape(*outputs.shape[:-1], -1) for x in samples], axis=-1, dtype=np.float32)


def make_pdtype(ac_space: Any) -> PdType:
    """The family for an action space. Samples are flat, and discrete ones count from 0."""
    space = as_gymnasium_space(ac_space)
    if isinstance(space, spaces.Box):
        return DiagGaussianPdType(math.prod(space.shape))
    if isinstance(space, spaces.Discrete):
        return CategoricalPdType(int(space.n))
    if isinstance(space, spaces.MultiDiscrete):
        return MultiCategoricalPdType(space.nvec)
    if isinstance(space, spaces.MultiBinary):
        return BernoulliPdType(math.prod(space.shape))
    if isinstance(space, spaces.Tuple | spaces.Dict) and leaves(space):
        return CompositePdType([make_pdtype(leaf) for (leaf,) in leaves(space)])
    raise UsageError(
        f"There is no distribution for {space}. Use Box, Discrete, MultiDiscrete, MultiBinary, or a Tuple or Dict of "
        "those."
    )
