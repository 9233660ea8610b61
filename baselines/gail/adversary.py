"""The discriminator, which tells the expert's pairs of observation and action from the policy's, and its training."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.mpi_running_mean_std import RunningMeanStd
from baselines.kit import keras, tf

from . import losses

FAIRL_CLIP = 10.0


class Default(float):
    """A signature's default, as opposed to the same number from the caller."""


class TransitionClassifier:
    """Two tanh layers on the standardised observation and the action. Images go through a CNN first.

    Args:
        env: Anything with the observation space and the action space.
        hidden_size: Units in each layer.
        entcoeff: Weight of a bonus for the entropy of its verdicts.
        lr_rate: Adam's learning rate in `gail.trpo_mpi.learn`, unless that is given d_stepsize or this is left out.
    """

    log_probs: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """With subtract_log_prob, the policy's for observations and samples. A logit is the network's output less that."""

    @kit.checked
    def __init__(
        self,
        env: Any,
        hidden_size: kit.Count,
        entcoeff: float = 0.001,
        lr_rate: kit.NonNegative = Default(1e-3),  # noqa: B008
    ) -> None:
        self.hidden_size, self.entcoeff, self.lr_rate = hidden_size, entcoeff, lr_rate
        self.spec = spec = env if isinstance(env, kit.EnvSpec) else kit.EnvSpec.of(env)
        self._action_encoder = kit.EnvSpec(spec.action_space, spec.action_space).observations
        observations = spec.observations
        images = observations.images or ([observations.shape] if observations.has_pixels else [])
        self._pixels, numbers = sum(map(math.prod, images)), math.prod(observations.shape)
        self.obs_rms = RunningMeanStd(shape=(numbers - self._pixels,))
        shape = (numbers + math.prod(self._action_encoder.shape),)

        mlp = kit.Network("mlp", {"num_hidden": hidden_size})
        torso = mlp.torso(spec, shape=shape, images=spec.images()[: len(images)])
        self.network = keras.Sequential([keras.Input(shape), torso, keras.layers.Dense(1, dtype="float32")])
        for layer in torso.layers:
            if isinstance(layer, keras.layers.Dense):
                layer.kernel.assign(keras.initializers.GlorotUniform()(layer.kernel.shape))
        self._graph_logits = kit.compile_for_any_batch(self.logits, tf.TensorSpec((None, *shape)))

    def get_reward(self, obs: Any, acs: Any) -> np.ndarray:
        """-log(1 - D), of shape (rows, 1), for one observation and action or a batch of them."""
        obs, samples = self.spec.observations.encode(obs), self.spec.actions.to_samples(acs)
        if len(obs) != len(samples):
            raise kit.UsageError(f"Got {len(obs)} observations and {len(samples)} actions. Pass an action for each.")
        return losses.balanced_reward(self.judge(obs, samples), 0)[:, None]

    def judge(self, obs: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The logits for a policy's encoded observations and its samples."""
        logits = self._graph_logits(self.pairs(obs, samples))
        return logits if self.log_probs is None else logits - self.log_probs(obs, samples)

    def pairs(self, obs: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The network's rows. Actions are clipped as the env's are, and discrete ones are one-hot."""
        actions = self._action_encoder.encode(self.spec.actions.as_taken(samples))
        rows = obs.reshape(len(obs), -1)
        standard = (rows[:, self._pixels :] - self.obs_rms.mean) / self.obs_rms.std
        return np.hstack([rows[:, : self._pixels], standard, actions.reshape(len(rows), -1)], dtype=np.float32)

    def logits(self, pairs: tf.Tensor) -> tf.Tensor:
        return self.network(pairs)[:, 0]

    def observe(self, obs: np.ndarray, communicator: kit.Communicator) -> None:
        """Move the statistics. All ranks call it together."""
        if self.obs_rms.mean.size:
            self.obs_rms.update_over(communicator, obs.reshape(len(obs), -1)[:, self._pixels :])

    def fits(self, state: kit.State) -> bool:
        return [array.shape for array in state["weights"]] == [weight.shape for weight in self.network.weights]

    def get_state(self) -> kit.State:
        return {"weights": self.network.get_weights(), "statistics": self.obs_rms.get_state()}

    def set_state(self, state: kit.State) -> None:
        self.network.set_weights(state["weights"])
        self.obs_rms.set_state(state["statistics"])


@dataclasses.dataclass
class Adversary:
    """Trains a classifier, and turns its verdicts into rewards. `gail.learn` describes the settings."""

    classifier: TransitionClassifier
    reward: str = "gail"
    reward_balance: float = 0.0
    reward_clip: float | None = None
    pugail_prior: float | None = None
    pugail_beta: float | None = None
    gradient_penalty: float = 0.0

    def __post_init__(self) -> None:
        self.optimizer = kit.Adam(self.classifier.network)

    def rewards(self, obs: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return self.rewards_at(self.classifier.judge(obs, samples))

    def rewards_at(self, logits: np.ndarray) -> np.ndarray:
        clip = self.reward_clip
        if self.reward == "fairl":
            rewards, clip = losses.fairl_reward(logits), clip or FAIRL_CLIP
        else:
            rewards = losses.balanced_reward(logits, self.reward_balance)
        return rewards if clip is None else np.clip(rewards, -clip, clip)

    def update(
        self, own: tf.Tensor, expert: tf.Tensor, shares: tf.Tensor, log_probs: Any = None, *, lr: Any
    ) -> kit.Metrics:
        """A gradient step on as many pairs of the policy as of the expert. `shares` are uniform, one for each.

        `log_probs` are the classifier's, for the policy's pairs and then for the expert's.
        """
        with tf.GradientTape() as tape:
            logits = self.classifier.logits(tf.concat([own, expert], axis=0))
            logits = logits if log_probs is None else logits - log_probs
            own_logits, expert_logits = tf.split(logits, 2)
            own_loss, expert_loss = losses.classification_losses(own_logits, expert_logits)
            entropy = losses.mean_entropy(logits)
            entropy_loss = -self.classifier.entcoeff * entropy
            if self.pugail_prior is None:
                loss = own_loss + expert_loss
            else:
                loss = losses.pugail_loss(own_logits, expert_logits, self.pugail_prior, self.pugail_beta)
            loss += entropy_loss
            if self.gradient_penalty:
                loss += self.gradient_penalty * losses.gradient_penalty(self.classifier.logits, own, expert, shares)
        metrics = {
            "generator_loss": own_loss,
            "expert_loss": expert_loss,
            "entropy": entropy,
            "entropy_loss": entropy_loss,
            "generator_acc": tf.reduce_mean(tf.cast(own_logits < 0, tf.float32)),
            "expert_acc": tf.reduce_mean(tf.cast(expert_logits > 0, tf.float32)),
            "total_loss": loss,
        }
        return self.optimizer.minimize(tape, loss, lr, metrics)

    def get_state(self) -> kit.State:
        return self.classifier.get_state() | {"optimizer": self.optimizer.get_state()}

    def set_state(self, state: kit.State) -> None:
        self.classifier.set_state(state)
        self.optimizer.set_state(state["optimizer"])
