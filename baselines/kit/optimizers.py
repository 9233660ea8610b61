"""Optimisers, whose gradients are averaged over the ranks of the run."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from baselines._storage.state_file import State, shapes_in
from baselines._tensor import optimizers as rules
from baselines._tensor.backend import keras, tf
from baselines._tensor.building import surroundings
from baselines._tensor.compilation import Metrics
from baselines._tensor.gradients import RankMean, clip_norm, flat_gradient, flatten, unflatten
from baselines._tensor.parts import batch_norms, outer_layers, variables_of, weights_of


def mean_over_ranks() -> RankMean:
    """A function that averages float32 vectors over the run's ranks, also in compiled code. Get it while building."""
    return surroundings().mean_over_ranks


def penalties(*parts: Any) -> list[tf.Tensor]:
    """The scalar terms that the layers' regularisers and their latest call's `add_loss` add to a loss."""
    graph = tf.compat.v1.get_default_graph()  # a layer still has the terms of a call in an earlier trace
    terms = [term for layer in outer_layers(*parts) for term in layer.losses]
    return [tf.reduce_sum(tf.cast(x, tf.float32)) for x in terms if not tf.is_symbolic_tensor(x) or x.graph is graph]


def constrain(*parts: Any) -> None:
    """Apply the constraints of the trainable weights."""
    for weight in weights_of(*parts):
        if weight.trainable and weight.constraint:
            weight.assign(weight.constraint(weight))


def _is_kernel(shape: Any) -> bool:
    """The stock networks give a convolution's bias the shape (1, n, 1, 1)."""
    return len(shape) > 1 and tuple(shape) != (1, shape[1], 1, 1)


class Optimizer:
    """Trains `parts`: Keras layers, variables, and lists or objects that hold those.

    The layers' regularisers, constraints and batch statistics apply, as do the `add_loss` terms of their latest
    call. `rule` is a Keras optimiser, whose rate is then the `lr` of each step. The user's `optimizer=` takes its
    place, and the user's `weight_decay` applies, unless the parts are bare variables. Without `decays_biases` it skips
    the weights of one axis: biases, and the gains of normalisation layers.
    """

    def __init__(self, *parts: Any, rule: Any, max_grad_norm: float | None = None, decays_biases: bool = True) -> None:
        around = surroundings()
        self.variables, self.max_grad_norm = variables_of(*parts), max_grad_norm
        self.mean_over_ranks = around.mean_over_ranks
        self._parts = parts
        self._weight_decay = around.weight_decay if outer_layers(*parts) else 0
        self._decayed = [x for x in self.variables if decays_biases or _is_kernel(x.shape)]
        self._foreign_state: State | None = None
        self._statistics = [w.value for x in batch_norms(*parts) for w in (x.moving_mean, x.moving_variance)]
        if around.optimizer is not None and outer_layers(*parts):
            self._rule: Any = rules.KerasRule(self.variables, around.optimizer, around.optimizer_sets_rate)
            if self._rule.has_schedule:
                around.restarts.append(functools.partial(self.set_state, self._rule.get_state()))
        elif isinstance(rule, keras.optimizers.Optimizer):
            self._rule = rules.KerasRule(self.variables, rule, sets_rate=False)
        else:
            self._rule = rule(self.variables)

    def minimize(self, tape: tf.GradientTape, loss: tf.Tensor, lr: Any, metrics: Metrics | None = None) -> Metrics:
        """One step down `loss`, after the tape's block. It gives the scalar `metrics`, averaged over ranks."""
        return minimize(tape, {self: loss}, lr, metrics)

    def gradient(self, tape: tf.GradientTape, loss: tf.Tensor) -> tf.Tensor:
        """This rank's gradient of `loss` and the layers' penalties, as one vector."""
        with tape:
            loss = sum(penalties(*self._parts), loss)
        return flat_gradient(tape, loss, self.variables)

    def apply(self, gradient: tf.Tensor, lr: Any) -> None:
        """One step along a gradient that all ranks share, clipped to `max_grad_norm`."""
        self._foreign_state = None
        for variable in self._decayed if self._weight_decay else ():
            variable.assign_sub(tf.cast(lr * self._weight_decay, variable.dtype) * variable)
        self._rule.apply(clip_norm(gradient, self.max_grad_norm), lr)
        constrain(*self._parts)
        if self._statistics and self.mean_over_ranks.communicator.size > 1:
            (means,) = self.mean_over_ranks(flatten(self._statistics))
            for variable, mean in zip(self._statistics, unflatten(means, self._statistics), strict=True):
                variable.assign(mean)

    def get_state(self) -> State:
        return self._foreign_state or self._rule.get_state()

    def set_state(self, state: State) -> None:
        """That of another rule, or of other variables, is only passed on to `get_state`, until the first step."""
        fits = shapes_in(state) == shapes_in(self._rule.get_state())
        self._foreign_state = None if fits else state
        if fits:
            self._rule.set_state(state)


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015), with epsilon added before the bias correction."""

    def __init__(
        self,
        *parts: Any,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        max_grad_norm: float | None = None,
        decays_biases: bool = True,
    ) -> None:
        rule = functools.partial(rules.Adam, beta1=beta1, beta2=beta2, epsilon=epsilon)
        super().__init__(*parts, rule=rule, max_grad_norm=max_grad_norm, decays_biases=decays_biases)

    @property
    def steps(self) -> tf.Variable:
        """How many it has taken."""
        return self._rule.steps

    def every(self, period: int, update: Callable[[], Metrics]) -> Metrics:
        """Call `update` if the coming step is a multiple of `period`. It gives the metrics only if all steps are."""
        if period == 1:
            return update()

        def quietly() -> None:
            update()

        tf.cond(tf.equal((self.steps + 1) % period, 0), quietly, lambda: None)
        return {}


class RAdam(Optimizer):
    """Rectified Adam (Liu et al., 2020), whose steps start small and grow as the mean square becomes reliable."""

    def __init__(
        self,
        *parts: Any,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        max_grad_norm: float | None = None,
    ) -> None:
        super().__init__(*parts, rule=lambda own: rules.RAdam(own, beta1, beta2, epsilon), max_grad_norm=max_grad_norm)


class RMSProp(Optimizer):
    """RMSProp in TensorFlow 1's form: the mean square starts at 1, and epsilon is inside the root."""

    def __init__(self, *parts: Any, decay: float, epsilon: float, max_grad_norm: float | None = None) -> None:
        super().__init__(*parts, rule=lambda own: rules.RMSProp(own, decay, epsilon), max_grad_norm=max_grad_norm)


def minimize(
    tape: tf.GradientTape, losses: Mapping[Any, tf.Tensor], lr: Any, metrics: Metrics | None = None
) -> Metrics:
    """One step of each optimiser on its own loss, from a persistent tape. `lr` may be a dict by optimiser too.

    All gradients are taken before any weight moves, and the ranks average them and `metrics` in one exchange.
    """
    own = [optimizer.gradient(tape, loss) for optimizer, loss in losses.items()]
    gradients, metrics = next(iter(losses)).mean_over_ranks.with_metrics(own, metrics or {})
    for optimizer, gradient in zip(losses, gradients, strict=True):
        optimizer.apply(gradient, lr[optimizer] if isinstance(lr, Mapping) else lr)
    return metrics
