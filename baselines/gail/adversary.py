"""The discriminator, which tells the expert's pairs of observation and action from the policy's."""

import math
from typing import Any

import numpy as np

from baselines._arguments import Count, NonNegative, checked, given_arguments
from baselines._envs.coding import ObservationEncoder
from baselines._envs.spaces import is_image
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, prepare_runtime, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.network_choice import NetworkChoice
from baselines.common.mpi_running_mean_std import RunningMeanStd
from baselines.gail._loss import balanced_reward

__all__ = ["TransitionClassifier"]


class TransitionClassifier:
    """Two tanh layers on the standardised observation and the action. Images go through a CNN first.

    Args:
        env: Anything with the observation space and the action space.
        hidden_size: Units in each layer.
        entcoeff: Weight of a bonus for the entropy of its verdicts.
        lr_rate: Adam's learning rate in `gail.trpo_mpi.learn`, unless that is given d_stepsize or this is left out.
        scope: Has no effect.
    """

    @checked
    def __init__(
        self,
        env: Any,
        hidden_size: Count,
        entcoeff: float = 0.001,
        lr_rate: NonNegative = 1e-3,
        scope: str = "adversary",
    ) -> None:
        self.hidden_size, self.entcoeff, self.scope = hidden_size, entcoeff, scope
        self._chosen_lr = lr_rate if "lr_rate" in given_arguments.get() else None
        self._interface = EnvSpec.of(env)
        observations, self._actions = self._interface.observations, ObservationEncoder(self._interface.action_space)
        images = [observations.shape] if is_image(observations.space) else observations.images
        prepare_runtime(is_large_network=bool(images))
        self._pixels, numbers = sum(map(math.prod, images)), math.prod(observations.shape)
        self.obs_rms = RunningMeanStd(shape=(numbers - self._pixels,))
        self._width = numbers + math.prod(self._actions.shape)

        torso = NetworkChoice("mlp", {"num_hidden": hidden_size}).build(
            (self._width,), self._interface.images()[: len(images)]
        )
        self._network = keras.Sequential([keras.Input((self._width,)), torso, keras.layers.Dense(1)])
        for layer in torso.layers:
            if isinstance(layer, keras.layers.Dense):
                layer.kernel.assign(keras.initializers.GlorotUniform()(layer.kernel.shape))
        self._graph_logits = compile_for_any_batch(self._logits, tf.TensorSpec((None, self._width)))

    def get_reward(self, obs: Any, acs: Any) -> np.ndarray:
        """-log(1 - D), of shape (rows, 1), for one observation and action or a batch of them."""
        inputs, samples = self._interface.observations.encode(obs), self._interface.actions.to_samples(acs)
        if len(inputs) != len(samples):
            raise UsageError(f"Got {len(inputs)} observations and {len(samples)} actions. Pass an action for each.")
        return balanced_reward(self._graph_logits(self._pairs(inputs, samples)), 0)[:, None]

    def _pairs(self, inputs: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The network's rows. Actions are clipped as the env's are, and discrete ones are one-hot."""
        actions = self._actions.encode(self._interface.actions.as_taken(samples))
        rows = inputs.reshape(len(inputs), -1)
        standard = (rows[:, self._pixels :] - self.obs_rms.mean) / self.obs_rms.std
        return np.hstack([rows[:, : self._pixels], standard, actions.reshape(len(rows), -1)], dtype=np.float32)

    def _observe(self, inputs: np.ndarray, communicator: Communicator) -> None:
        if self.obs_rms.mean.size:
            self.obs_rms._update_with(communicator, inputs.reshape(len(inputs), -1)[:, self._pixels :])

    def _logits(self, pairs: tf.Tensor) -> tf.Tensor:
        return self._network(pairs)[:, 0]

    def _get_state(self) -> State:
        return {"weights": self._network.get_weights(), "statistics": self.obs_rms.get_state()}

    def _set_state(self, state: State) -> None:
        self._network.set_weights(state["weights"])
        self.obs_rms.set_state(state["statistics"])
