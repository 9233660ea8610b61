"""One gradient step of several optimisers, each on a loss of its own."""

from collections.abc import Collection, Mapping
from typing import Any

from baselines._tensor.backend import tf
from baselines._tensor.gradients import RankMean, clip_norm, flat_gradient
from baselines._tensor.optimizers import Adam


def descend_together(
    tape: tf.GradientTape,
    losses: Mapping[Adam, tf.Tensor],
    rates: Mapping[Adam, Any],
    figures: tf.Tensor,
    mean_over_ranks: RankMean,
    max_grad_norm: float | None = None,
    unclipped: Collection[Adam] = (),
) -> tf.Tensor:
    """All gradients are taken before any weight moves, so that the ranks average them and `figures` in one exchange."""
    own_gradients = [flat_gradient(tape, loss, adam.variables) for adam, loss in losses.items()]
    *gradients, figures = mean_over_ranks(*own_gradients, figures)
    for adam, gradient in zip(losses, gradients, strict=True):
        adam.apply(clip_norm(gradient, None if adam in unclipped else max_grad_norm), rates[adam])
    return figures
