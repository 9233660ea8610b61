"""The K-FAC optimiser: a cold start, then natural gradient steps inside a trust region."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import clip_norm
from baselines._tensor.optimizers import FlatOptimizer
from baselines.acktr._factor import Factor, decompose
from baselines.acktr._fisher import Fisher

_DAMPING = 0.01
_MOMENTUM = 0.9
_FACTOR_DECAY = 0.99
_PLAIN_MEAN_UPDATES = 10
_COLD_UPDATES = 11
# Young factors change fastest, so all of them are decomposed after these updates, whatever their periods.
_EARLY_DECOMPOSITIONS = tuple(_PLAIN_MEAN_UPDATES * 2**doublings for doublings in range(4))


class Phase(NamedTuple):
    """How one update differs from another. A kind of step that it doesn't take has the weight 0."""

    factor_weight: Any
    cold_weight: Any
    natural_weight: Any


class Kfac(FlatOptimizer):
    """An update is `start_update`, then `apply` inside a compiled function, then `finish_update`."""

    def __init__(
        self, variables: Sequence[Any], fisher: Fisher, kl_clip: float | None, max_grad_norm: float | None
    ) -> None:
        super().__init__(variables)
        self.fisher, self._kl_clip, self._max_grad_norm = fisher, kl_clip, max_grad_norm
        self.starts_cold = True
        self._updates = 0
        self._velocity = self._add_slot("velocity", tf.zeros(self.size))
        self._cold_velocity = self._add_slot("cold_velocity", tf.zeros(self.size))
        by_period: dict[int, list[Factor]] = {}
        for index, factor in enumerate(fisher.factors):
            self._slots |= {f"{name}.{index}": variable for name, variable in factor.variables.items()}
            by_period.setdefault(factor.period, []).append(factor)
        self._decompositions = {
            period: compile_function(functools.partial(decompose, factors), xla=False)
            for period, factors in by_period.items()
        }

    def get_state(self) -> State:
        return {**super().get_state(), "updates": self._updates, "starts_cold": self.starts_cold}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._updates, self.starts_cold = state["updates"], state["starts_cold"]

    def start_update(self) -> Phase:
        self._updates += 1
        has_factors = self._updates > _PLAIN_MEAN_UPDATES
        return Phase(
            factor_weight=1 - _FACTOR_DECAY if has_factors else 1 / self._updates,
            cold_weight=float(self.starts_cold and self._updates <= _COLD_UPDATES),
            natural_weight=float(has_factors),
        )

    def apply(self, gradient: tf.Tensor, estimates: Sequence[tf.Tensor], lr: tf.Tensor, phase: Phase) -> None:
        for factor, estimate in zip(self.fisher.factors, estimates, strict=True):
            factor.blend(estimate, phase.factor_weight)

        cold_velocity = _MOMENTUM * self._cold_velocity + clip_norm(gradient, self._max_grad_norm)
        cold_velocity = self._cold_velocity.assign(phase.cold_weight * cold_velocity)

        natural = phase.natural_weight * self.fisher.solve(gradient, _DAMPING)
        if self._kl_clip is not None:
            divergence = tf.square(lr) * tf.reduce_sum(natural * gradient)
            natural *= tf.sqrt(self._kl_clip / tf.maximum(divergence, self._kl_clip))
        velocity = self._velocity.assign(_MOMENTUM * self._velocity + natural)
        self._subtract(lr * (cold_velocity + (1 - _MOMENTUM) * velocity))

    def finish_update(self) -> None:
        if self._updates >= _PLAIN_MEAN_UPDATES:
            for period, renew in self._decompositions.items():
                if self._updates % period == 0 or self._updates in _EARLY_DECOMPOSITIONS:
                    renew()
