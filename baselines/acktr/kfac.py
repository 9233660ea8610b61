"""The K-FAC optimiser: a cold start, then natural gradient steps inside a trust region."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from baselines import kit
from baselines.kit import tf

from .fisher import Factor, Fisher, decompose

DAMPING = 0.01
MOMENTUM = 0.9
FACTOR_DECAY = 0.99
PLAIN_MEAN_UPDATES = 10
COLD_UPDATES = 11
# Young factors change fastest, so all of them are decomposed after these updates, whatever their periods.
EARLY_DECOMPOSITIONS = tuple(PLAIN_MEAN_UPDATES * 2**doublings for doublings in range(4))


class Phase(NamedTuple):
    """How one update differs from another. A kind of step that it doesn't take has the weight 0."""

    factor_weight: Any
    cold_weight: Any
    natural_weight: Any


class Descent:
    """The rule of a plain step, for a direction that is worked out elsewhere."""

    def __init__(self, variables: list[tf.Variable]) -> None:
        self.variables = variables

    def apply(self, direction: tf.Tensor, lr: Any) -> None:
        for variable, change in zip(self.variables, kit.unflatten(lr * direction, self.variables), strict=True):
            variable.assign_sub(change)


class Kfac:
    """The optimiser of `parts`. An update is `start_update`, then `apply` in a compiled function, then `finish_update`.

    `descent` takes the gradients and moves the weights, so that the layers' penalties and constraints apply.
    """

    def __init__(
        self, parts: Any, fisher: Fisher, kl_clip: float | None, max_grad_norm: float | None, starts_cold: bool
    ) -> None:
        self.descent = kit.Optimizer(parts, rule=Descent, max_grad_norm=None)
        self.fisher, self.kl_clip, self.max_grad_norm = fisher, kl_clip, max_grad_norm
        self.updates, self.starts_cold = 0, starts_cold
        zeros = tf.zeros_like(kit.flatten(self.descent.variables))
        self.velocity, self.cold_velocity = tf.Variable(zeros, trainable=False), tf.Variable(zeros, trainable=False)
        self._slots = {"velocity": self.velocity, "cold_velocity": self.cold_velocity}
        by_period: dict[int, list[Factor]] = {}
        for index, factor in enumerate(fisher.factors):
            self._slots |= {f"{name}.{index}": variable for name, variable in factor.variables.items()}
            by_period.setdefault(factor.period, []).append(factor)
        self._decompositions = {
            period: kit.compile_function(functools.partial(decompose, factors), xla=False)
            for period, factors in by_period.items()
        }

    def get_state(self) -> kit.State:
        slots = {name: slot.numpy() for name, slot in self._slots.items()}
        return slots | {"updates": self.updates, "starts_cold": self.starts_cold}

    def set_state(self, state: kit.State) -> None:
        for name, slot in self._slots.items():
            slot.assign(state[name])
        self.updates, self.starts_cold = state["updates"], state["starts_cold"]

    def start_update(self) -> Phase:
        self.updates += 1
        has_factors = self.updates > PLAIN_MEAN_UPDATES
        return Phase(
            factor_weight=1 - FACTOR_DECAY if has_factors else 1 / self.updates,
            cold_weight=float(self.starts_cold and self.updates <= COLD_UPDATES),
            natural_weight=float(has_factors),
        )

    def apply(self, gradient: tf.Tensor, estimates: Sequence[tf.Tensor], lr: tf.Tensor, phase: Phase) -> None:
        for factor, estimate in zip(self.fisher.factors, estimates, strict=True):
            factor.blend(estimate, phase.factor_weight)

        cold_velocity = MOMENTUM * self.cold_velocity + kit.clip_norm(gradient, self.max_grad_norm)
        cold_velocity = self.cold_velocity.assign(phase.cold_weight * cold_velocity)

        natural = phase.natural_weight * self.fisher.solve(gradient, DAMPING)
        if self.kl_clip is not None:
            divergence = tf.square(lr) * tf.reduce_sum(natural * gradient)
            natural *= tf.sqrt(self.kl_clip / tf.maximum(divergence, self.kl_clip))
        velocity = self.velocity.assign(MOMENTUM * self.velocity + natural)
        self.descent.apply(cold_velocity + (1 - MOMENTUM) * velocity, lr)

    def finish_update(self) -> None:
        if self.updates >= PLAIN_MEAN_UPDATES:
            for period, renew in self._decompositions.items():
                if self.updates % period == 0 or self.updates in EARLY_DECOMPOSITIONS:
                    renew()
