"""Training the discriminator, and turning its verdicts into rewards."""

from typing import Any

import numpy as np

from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function, prefers_xla, repeat_for_rows
from baselines._tensor.gradients import RankMean, flat_gradient
from baselines._tensor.network_model import variables_of
from baselines._tensor.optimizers import Adam
from baselines.common.mpi_util import sync_from_root
from baselines.gail import _loss
from baselines.gail.adversary import TransitionClassifier

_FIGURES = ("generator_loss", "expert_loss", "entropy", "entropy_loss", "generator_acc", "expert_acc", "total_loss")
_FAIRL_CLIP = 10.0


class AdversaryTraining:
    """`settings` are those of `gail.learn` for the discriminator's loss and for the reward."""

    def __init__(self, classifier: TransitionClassifier, communicator: Communicator, settings: State) -> None:
        self._classifier, self._communicator, self._settings = classifier, communicator, settings
        self._adam = Adam(variables_of(classifier._network))
        self._mean_over_ranks = RankMean(communicator)
        sync_from_root(None, self._adam.variables, communicator.comm)
        self._compiled_steps = compile_function(
            lambda batches, lr: repeat_for_rows(lambda batch: self._take_step(batch, lr), batches),
            xla=prefers_xla([classifier._network], communicator),
        )

    def rewards(self, inputs: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return self.rewards_at(self._classifier._graph_logits(self._classifier._pairs(inputs, samples)))

    def rewards_at(self, logits: np.ndarray) -> np.ndarray:
        clip = self._settings["reward_clip"]
        if self._settings["reward"] == "fairl":
            rewards, clip = _loss.fairl_reward(logits), clip or _FAIRL_CLIP
        else:
            rewards = _loss.balanced_reward(logits, self._settings["reward_balance"])
        return rewards if clip is None else np.clip(rewards, -clip, clip)

    def update(
        self, own: tuple[Any, Any], expert: tuple[Any, Any], steps: int, lr: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """A gradient step on each of `steps` equal parts of the (inputs, samples). Returns the mean figures."""
        self._classifier._observe(np.concatenate([own[0], expert[0]]), self._communicator)
        pairs = [self._classifier._pairs(*side).reshape(steps, len(own[0]) // steps, -1) for side in (own, expert)]
        shares = rng.random(pairs[0].shape[:2], np.float32)
        figures = self._compiled_steps((*pairs, shares), lr).mean(axis=0).tolist()
        return {f"adversary/{name}": figure for name, figure in zip(_FIGURES, figures, strict=True)}

    def get_state(self) -> State:
        return {**self._classifier._get_state(), "optimizer": self._adam.get_state()}

    def set_state(self, state: State) -> None:
        self._classifier._set_state(state)
        self._adam.set_state(state["optimizer"])

    def _take_step(self, batch: tuple[tf.Tensor, ...], lr: tf.Tensor) -> tf.Tensor:
        (own, expert, shares), settings, logits_of = batch, self._settings, self._classifier._logits
        with tf.GradientTape() as tape:
            logits = logits_of(tf.concat([own, expert], axis=0))
            own_logits, expert_logits = tf.split(logits, 2)
            own_loss, expert_loss = _loss.classification_losses(own_logits, expert_logits)
            entropy = _loss.mean_entropy(logits)
            entropy_loss = -self._classifier.entcoeff * entropy
            if settings["pugail_prior"] is None:
                loss = own_loss + expert_loss
            else:
                loss = _loss.pugail_loss(own_logits, expert_logits, settings["pugail_prior"], settings["pugail_beta"])
            loss += entropy_loss
            if settings["gradient_penalty"]:
                loss += settings["gradient_penalty"] * _loss.gradient_penalty(logits_of, own, expert, shares)
        accuracies = [tf.reduce_mean(tf.cast(is_right, tf.float32)) for is_right in (own_logits < 0, expert_logits > 0)]
        figures = tf.stack([own_loss, expert_loss, entropy, entropy_loss, *accuracies, loss])
        gradient, figures = self._mean_over_ranks(flat_gradient(tape, loss, self._adam.variables), figures)
        self._adam.apply(gradient, lr)
        return figures
