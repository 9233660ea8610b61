"""Further losses for images: agreeing with augmented ones, and those of pre-training."""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.kit import tf
from baselines.pretrain.defaults import method_defaults
from baselines.pretrain.methods import METHODS
from baselines.pretrain.windows import Windows, window_starts

AuxiliaryMethod: TypeAlias = Literal["atc", "similarity", "cpc", "stdim", "vae", "inverse", "pixel_control"] | None

POLICY_WEIGHT, VALUE_WEIGHT = 0.1, 0.5
WINDOWS, STEPS_IN_WINDOWS = 64, 256
"""The most of each in a gradient step of an auxiliary loss."""


def consistency_loss(clean: tuple[Any, tf.Tensor], changed: tuple[Any, tf.Tensor], space: spaces.Space) -> tf.Tensor:
    """How far the distributions and values for augmented images are from those for the clean ones.

    PPO's own loss sees only clean images, or else its ratio would be off 1 before any step.
    """
    (pd, values), (other, other_values) = clean, changed
    if isinstance(space, spaces.Discrete):
        units = [tf.math.l2_normalize(tf.nn.softmax(side.logits), axis=1) for side in (pd, other)]
        distances = 1 - tf.reduce_sum(units[0] * units[1], axis=1)
    else:
        distances = pd.kl(other)
    return POLICY_WEIGHT * tf.reduce_mean(distances) + VALUE_WEIGHT * tf.reduce_mean(tf.square(other_values - values))


def auxiliary_steps(run: kit.Run, method: AuxiliaryMethod, lr: Any, steps: int) -> Callable[[kit.Rollout], None]:
    """A function that takes so many gradient steps of the options auxiliary and auxiliary_lr on a rollout, if any."""
    if method is None:
        run.refuse(["auxiliary_lr"], "applies only to an auxiliary loss. Set auxiliary too, or leave it out.")
        return lambda rollout: None
    auxiliary = run.track("auxiliary", Auxiliary(run, method, run.arguments["nsteps"]), shared=True)
    current_lr = run.schedule("auxiliary_lr", lr)
    return lambda rollout: run.log(auxiliary.learn(rollout, steps, current_lr()))


class Auxiliary:
    """Trains the policy's convolutions on each rollout by a method of pre-training. All ranks keep the same one.

    It has an Adam of its own, so the size of its loss beside PPO's doesn't matter.
    """

    def __init__(self, run: kit.Run, name: str, nsteps: int) -> None:
        if not run.spec.images():
            raise kit.UsageError("auxiliary is for observations with images, and this env has none. Leave it out.")
        if run.network.normalize_observations and not all(image.is_bytes for image in run.spec.images()):
            raise kit.UsageError(
                "auxiliary would see other images of floats than the policy does. Use normalize in place of "
                "normalize_observations."
            )
        run.network.thaw_encoder(network := run.model.policy.policy_network)
        self._run, self._encoder = run, kit.convolutions_of(network)
        settings = method_defaults(name, run.spec, min(nsteps, kit.step_limit(run.env) or math.inf))
        del settings["batch_size"]
        self.method = METHODS[name](self._encoder, run.spec, **settings)
        if self.method.window > nsteps:
            raise kit.UsageError(f"{name} learns from {self.method.window} steps in a row. Raise nsteps to that.")
        self._weights = kit.Weights(self.method)
        self._optimizer = kit.Adam(self._encoder, self.method, max_grad_norm=self.method.max_grad_norm)
        self._steps = run.compile_steps(self._step)
        self.set_state(run.communicator.broadcast(self.get_state()))

    def learn(self, rollout: kit.Rollout, steps: int, lr: float) -> kit.Metrics:
        """It gives the metrics of the first step, whose data is new to it."""
        run, method = self._run, self.method
        first_rows = np.flatnonzero(window_starts(rollout.starts, method.window))
        has_windows = all(run.communicator.gather(len(first_rows) > 0))
        if self._optimizer.steps == 0:
            if not has_windows:
                raise kit.UsageError(
                    f"The auxiliary loss needs {method.window} steps in a row, and no episode was that long. Choose "
                    "vae, which learns from single steps."
                )
            method.update_target(1)  # load_path's weights came after the target was made
        if not has_windows:
            return {}
        count = min(WINDOWS, math.ceil(STEPS_IN_WINDOWS / method.window))
        # A window that came twice in a step would be its own negative.
        drawn = np.array([run.rng.choice(first_rows, count, replace=count > len(first_rows)) for _ in range(steps)])
        rows = drawn[..., None] + np.arange(method.window) * run.env.num_envs
        noise: list[Any] = [method.noise(run.rng, count) for _ in range(steps)]
        samples = rollout.samples.clip(-1, 1) if isinstance(run.spec.action_space, spaces.Box) else rollout.samples
        columns = tuple(map(kit.merge_time_and_env, (rollout.obs, samples, rollout.rewards)))
        metrics = self._steps(rows, None if noise[0] is None else np.stack(noise), columns=columns, lr=lr)
        return {f"auxiliary/{name}": values[0] for name, values in metrics.items()}

    def get_state(self) -> kit.State:
        return {"weights": self._weights.get_state(), "optimizer": self._optimizer.get_state()}

    def set_state(self, state: kit.State) -> None:
        self._weights.set_state(state["weights"])
        self._optimizer.set_state(state["optimizer"])

    def _step(self, rows: tf.Tensor, noise: Any, columns: tuple[tf.Tensor, ...], lr: tf.Tensor) -> kit.Metrics:
        with tf.GradientTape() as tape:
            loss, metrics = self.method.loss(Windows(*(tf.gather(column, rows) for column in columns)), noise)
        metrics = self._optimizer.minimize(tape, loss, lr, {"loss": loss} | metrics)
        self.method.update_target()
        return metrics
