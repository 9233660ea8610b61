"""The rollout loss: a latent model that predicts what followed a state, and so shapes the networks' features."""

from typing import Any, NamedTuple

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

NUM_ATOMS, MOST_UNITS = 51, 256


class Windows(NamedTuple):
    """The steps from each of a batch's transitions on. Arrays are [..., row, step, ...]."""

    transitions: kit.Transitions
    rewards: Any
    is_real: Any
    """False past the end of the episode or of what is stored, where the last real step is repeated."""

    @classmethod
    def of(cls, replay: kit.Replay, slots: np.ndarray, length: int, gamma: float, n_step: int) -> "Windows":
        last_slots, counts = replay.window_ends(slots, length)
        is_real = np.arange(length) < counts[..., None]
        steps = np.where(is_real, replay.following(slots, length), last_slots[..., None])
        return cls(replay.transitions(steps, gamma, n_step), replay.rewards(steps), is_real)


class LatentModel:
    """A GRU that starts from an embedding of `features` numbers and reads actions, and its heads.

    Args:
        features: The embedding's size.
        action_size: That of a Box action, or the number of Discrete ones.
        is_discrete: Whether they are Discrete.
    """

    def __init__(self, features: int, action_size: int, is_discrete: bool) -> None:
        self.action_size, self.is_discrete, units = action_size, is_discrete, min(features, MOST_UNITS)
        self.start, self.cell = keras.layers.Dense(units, "tanh"), keras.layers.GRUCell(units)
        self.start.build((None, features))
        self.cell.build((None, action_size))
        self.reward_atoms, self.value_atoms = (kit.Atoms(None, None, NUM_ATOMS) for _ in range(2))
        sizes = {"reward": NUM_ATOMS, "value": NUM_ATOMS}
        sizes |= {"policy": action_size, "action": action_size} if is_discrete else {}
        self.heads = {name: keras.layers.Dense(size) for name, size in sizes.items()}
        for head in self.heads.values():
            head.build((None, units))

    def unroll(self, embedding: tf.Tensor, actions: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each head's logits [row, step, k]. Only those of a step's reward and value know that step's action."""
        latents = [self.start(embedding)]
        for action in tf.unstack(tf.one_hot(actions, self.action_size) if self.is_discrete else actions, axis=1):
            latents.append(self.cell(action, [latents[-1]])[0])
        before, after = tf.stack(latents[:-1], axis=1), tf.stack(latents[1:], axis=1)
        return {name: head(after if name in ("reward", "value") else before) for name, head in self.heads.items()}

    def losses(self, embedding: tf.Tensor, windows: Windows, targets: tf.Tensor, weights: Any) -> kit.Metrics:
        """Each head's mean cross-entropy over the real steps.

        `targets` are the critic's and `weights` are MPO's for Discrete actions, both with a row for each step.
        """
        actions, is_real = windows.transitions.actions, tf.cast(windows.is_real, tf.float32)
        wanted = {"reward": two_hot(windows.rewards, self.reward_atoms), "value": two_hot(targets, self.value_atoms)}
        if self.is_discrete:
            wanted |= {"policy": weights, "action": tf.one_hot(actions, self.action_size)}
        losses = {}
        for name, logits in self.unroll(embedding, actions).items():
            of_steps = kit.cross_entropy(logits, tf.reshape(wanted[name], logits.shape))
            losses[f"loss/rollout_{name}"] = tf.reduce_sum(is_real * of_steps) / tf.reduce_sum(is_real)
        return losses

    def follow(self, run: kit.Run, pace: kit.Pace, replay: kit.Replay, gamma: float) -> None:
        """Widen the atoms to the replays' rewards and returns. All ranks call it before an update's gradient steps."""
        kit.follow_returns(run, pace, replay, self.reward_atoms, gamma=0)
        kit.follow_returns(run, pace, replay, self.value_atoms, gamma)


def two_hot(values: tf.Tensor, atoms: kit.Atoms) -> tf.Tensor:
    """For each value, the distribution over its two neighbouring atoms of which it is the mean."""
    column = tf.reshape(values, (-1, 1))
    return kit.project(tf.ones_like(column), column, atoms.tensor())
