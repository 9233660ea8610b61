"""Contrastive predictive coding (van den Oord et al., 2018), with an LSTM that also reads actions and rewards."""

from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

from ..windows import Windows
from .actions import Actions
from .layers import merged, nce, projection, stack
from .method import Method


class Cpc(Method):
    """From the LSTM's output at each step, pick every later latent of its sequence out of all those of the batch."""

    batch_size, max_grad_norm, needs = 16, 1000.0, ("actions", "rewards")

    def __init__(
        self,
        encoder: Any,
        spec: kit.EnvSpec,
        sequence_length: int = 32,
        burn_in: int = 16,
        latent_size: int = 256,
        hidden_size: int = 256,
    ) -> None:
        super().__init__(encoder, spec)
        if sequence_length < 2:
            raise kit.UsageError("cpc predicts the later steps of a sequence. Set sequence_length to 2 or more.")
        self.window, self._burn_in, self._actions = burn_in + sequence_length, burn_in, Actions(spec)
        self.projection = projection(encoder, latent_size)
        self.lstm = keras.layers.LSTM(hidden_size, return_sequences=True, return_state=True)
        self.lstm.build((None, None, latent_size + self._actions.width + 1))
        # One linear map for each horizon
        self.predictor = stack([hidden_size], keras.layers.Dense((sequence_length - 1) * latent_size, use_bias=False))
        self._sources, self._partners = np.triu_indices(sequence_length, 1)

    def loss(self, windows: Windows, noise: Any, training: bool = True) -> tuple[tf.Tensor, kit.Metrics]:
        rewards = tf.cast(windows.rewards, tf.float32)[..., None]
        outcomes = tf.concat([self._actions.encoded(windows.actions), rewards], -1)
        previous = tf.pad(outcomes[:, :-1], [[0, 0], [1, 0], [0, 0]])

        def read(steps: slice, state: Any) -> tuple[tf.Tensor, tf.Tensor, Any]:
            obs = windows.obs[:, steps]
            latents = self.projection(self._maps(merged(obs), training))
            inputs = tf.concat([tf.reshape(latents, (-1, obs.shape[1], latents.shape[1])), previous[:, steps]], -1)
            contexts, *state = self.lstm(inputs, initial_state=state)
            return latents, contexts, state

        state = list(map(tf.stop_gradient, read(slice(self._burn_in), None)[2])) if self._burn_in else None
        latents, contexts, _ = read(slice(self._burn_in, None), state)
        length, horizons = contexts.shape[1], self._partners - self._sources
        guesses = tf.reshape(self.predictor(merged(contexts)), (-1, length * (length - 1), latents.shape[1]))
        guesses = tf.gather(guesses, self._sources * (length - 1) + horizons - 1, axis=1)
        logits = tf.einsum("bpd,cd->bpc", guesses, latents)
        partners = length * tf.range(tf.shape(logits)[0])[:, None] + self._partners
        of_next, next_steps = (tf.gather(x, np.flatnonzero(horizons == 1), axis=1) for x in (logits, partners))
        return nce(logits, partners)[0], _accuracies(of_next, next_steps, length)


def _accuracies(logits: tf.Tensor, partners: tf.Tensor, length: int) -> kit.Metrics:
    """Where frames change slowly, the present one fits a guess best. So only `strict_accuracy` has it as a rival."""
    candidates, own = tf.range(tf.shape(logits)[-1]), partners[..., None]
    is_rival = (candidates // length != own // length) | (candidates == own)
    return {
        "accuracy": nce(tf.where(is_rival, logits, logits.dtype.min), partners)[1],
        "strict_accuracy": nce(logits, partners)[1],
    }
