"""The log row of A2C and of the algorithms that are built on it."""

from typing import Any

from baselines._training.run import Run
from baselines.a2c._loss import Batch, LossTerms
from baselines.common.math_util import explained_variance


def log_row(run: Run, batch: Batch, losses: LossTerms) -> dict[str, Any]:
    return {
        "nupdates": run.update,
        "total_timesteps": run.steps,
        "fps": run.clock.speed(run.steps),
        "policy_entropy": losses.policy_entropy,
        "value_loss": losses.value_loss,
        "explained_variance": explained_variance(batch.old_values, batch.returns),
        "eprewmean": run.episodes.mean_return,
        "eplenmean": run.episodes.mean_length,
    }
