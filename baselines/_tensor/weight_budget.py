"""Counting a model's weights while it is built, so that too many are refused before they are allocated."""

import contextlib
import contextvars
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from baselines._limits import UNBACKED_WEIGHTS, WEIGHTS, TooLargeError
from baselines._memory import check_memory
from baselines._storage.declared_sizes import Holdings
from baselines._tensor.backend import tf

_BYTES_PER_WEIGHT = 24  # itself, its gradient, Adam's two moments, and the copies of a step or a save
_SPARE_TENSORS = 100  # a small misfit gets built, because comparing the weights explains it better
_ADVICE = "Use fewer or narrower layers, or an env with smaller observations or actions."


@dataclass
class WeightBudget:
    """`file` is what the model will be loaded from. With `is_policy_only`, it needn't hold more than the policy."""

    file: Holdings | None = None
    is_policy_only: bool = False
    copies: int = 1
    """Of the network that is being built, targets included."""
    weights: int = 0
    tensors: int = 0
    units: int = 0
    """The outputs of all layers, for one copy. Those of a convolution count for one pixel only."""

    def check(self, sizes: Sequence[int], copies: int = 1) -> None:
        """Refuse further tensors of these sizes, if they or `copies` of them are too much."""
        weights, file = self.weights + sum(sizes), self.file
        if file and (
            weights > file.numbers + UNBACKED_WEIGHTS.most or self.tensors + len(sizes) > file.arrays + _SPARE_TENSORS
        ):
            raise TooLargeError(
                f"{file.path} doesn't fit this network, which has at least {weights:,} weights in "
                f"{self.tensors + len(sizes):,} tensors: the file holds {file.numbers:,} numbers in {file.arrays:,}. "
                "Use the network that it was trained with, or if the file declares this one, another copy."
            )
        weights = max(weights, copies * sum(sizes))
        WEIGHTS.check(weights, f"The networks would have at least {weights:,} weights", _ADVICE)
        if weights > UNBACKED_WEIGHTS.most:
            check_memory(_BYTES_PER_WEIGHT * weights, f"Training at least {weights:,} weights", _ADVICE)

    def add(self, shape: Sequence[int]) -> None:
        self.check([math.prod(shape)])
        self.weights, self.tensors = self.weights + math.prod(shape), self.tensors + 1
        self.units += shape[-1] // self.copies if len(shape) > 1 else 0


_current: contextvars.ContextVar[WeightBudget | None] = contextvars.ContextVar("weight_budget", default=None)


@contextlib.contextmanager
def counting_weights(budget: WeightBudget | None = None) -> Iterator[None]:
    """Charge new weights to `budget`. By default, to the one in use, or else to a new one."""
    outer = _current.get()
    token = _current.set(budget or outer or WeightBudget())
    try:
        with contextlib.nullcontext() if outer else tf.variable_creator_scope(_create):
            yield
    finally:
        _current.reset(token)


def uncharged_weights() -> contextlib.AbstractContextManager[None]:
    """New weights are checked as ever, and then forgotten. `charge` those that stay."""
    return counting_weights(replace(_current.get() or WeightBudget()))


def charge(model: Any) -> None:
    if budget := _current.get():
        for weight in model.weights:
            budget.add(weight.shape)


def _create(create_variable: Callable[..., Any], **keywords: Any) -> Any:
    budget, shape = _current.get(), tf.TensorShape(keywords.get("shape"))
    # Keras gives a shape, and a function that has yet to allocate the values.
    if budget and callable(keywords.get("initial_value")) and shape.is_fully_defined():
        budget.add(shape.as_list())
    return create_variable(**keywords)


def expect_copies(count: int) -> None:
    """Announce so many copies of the network, so that one too large for memory is refused before the first."""
    (_current.get() or WeightBudget()).copies = count


def policy_is_built() -> None:
    if budget := _current.get():
        budget.copies = 1
        budget.file = None if budget.is_policy_only else budget.file


def expect_layers(widths: Sequence[int], kernel_areas: Sequence[int] | None = None) -> None:
    """Refuse a stack of layers before its first, which may fit but take minutes. `widths` start with the input's."""
    budget, pairs = _current.get() or WeightBudget(), itertools.pairwise(widths)
    areas = kernel_areas or itertools.repeat(1)
    budget.check([math.prod(pair) * area for pair, area in zip(pairs, areas, strict=False)], budget.copies)
