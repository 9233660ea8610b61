"""PQN's normalised Q-network, and its regression on a rollout's returns."""

import inspect
from collections.abc import Sequence

from baselines import kit
from baselines.common.models import get_network_builder
from baselines.kit import keras, tf

ADDED_UNITS = 128


def ends_normalized(torso: keras.Model) -> bool:
    """Whether the last of its layers that has weights is a layer normalisation."""
    last = [layer for layer in torso.layers if layer.weights][-1:]
    return any(
        ends_normalized(x) if isinstance(x, keras.Model) else isinstance(x, keras.layers.LayerNormalization)
        for x in last
    )


class Agent:
    """One Q-network, which layer normalisation keeps stable without a target. `learn` describes the settings."""

    shaping = ("hiddens",)

    def __init__(
        self, spec: kit.EnvSpec, network: kit.Network, hiddens: Sequence[int] | None, max_grad_norm: float | None
    ) -> None:
        num_actions = kit.action_count(spec)
        network.set_defaults("mlp", activation="relu")
        if network.name and "layer_norm" in inspect.signature(get_network_builder(network.name)).parameters:
            network.set_defaults(network.name, layer_norm=True)
        torso = network.torso(spec)
        if hiddens is None:
            hiddens = [] if ends_normalized(torso) else [ADDED_UNITS]
        self.online = kit.QNetwork(torso, num_actions, hiddens, dueling=False, layer_norm=True)
        # Normalised rewards are small, and the maximum in the targets would keep a larger random start alive for long.
        last = self.online.action_value.layers[-1]
        last.kernel.assign(0.01 * last.kernel)
        self.optimizer = kit.RAdam(self.online, max_grad_norm=max_grad_norm)
        self.policy = kit.QPolicy(spec, self.online)

    def update(
        self, obs: tf.Tensor, actions: tf.Tensor, returns: tf.Tensor, minibatches: tf.Tensor, lr: tf.Tensor
    ) -> kit.Metrics:
        """A gradient step for each of `minibatches`, which are indices [minibatch, row]."""

        def take_step(index: tf.Tensor) -> kit.Metrics:
            rows = tf.gather(minibatches, index)
            with tf.GradientTape() as tape:
                values = kit.at_actions(self.online(tf.gather(obs, rows), training=True), tf.gather(actions, rows))
                loss = self.loss(values, tf.gather(returns, rows))
            return self.optimizer.minimize(tape, loss, lr, {"loss": loss, "mean_q": tf.reduce_mean(values)})

        return kit.repeat(take_step, minibatches.shape[0])

    def loss(self, values: tf.Tensor, returns: tf.Tensor) -> tf.Tensor:
        return kit.squared_error(values[None], returns)
