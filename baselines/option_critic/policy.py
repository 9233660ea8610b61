"""The options' policies, their stopping and their interests, and the choice among them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from baselines import kit
from baselines.common import distributions
from baselines.kit import tf

FLOOR = 1e-6  # so that every option keeps a chance
_FORBIDDEN_LOGIT = -1e9


class Heads(NamedTuple):
    """The policy network's outputs, as arrays or tensors. All but `actions` are logits [row, option]."""

    actions: Any
    """Logits or means, option after option."""
    stops: Any
    chooser: Any
    interests: Any
    """None without interest functions."""


def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def preferences(heads: Heads) -> Any:
    """The logarithms of the interests times the chooser's probabilities, up to a constant in each row."""
    if heads.interests is None:
        return heads.chooser
    is_array = isinstance(heads.interests, np.ndarray)
    return heads.chooser - (np.logaddexp(0, -heads.interests) if is_array else tf.nn.softplus(-heads.interests))


def option_chances(heads: Heads) -> Any:
    """The probabilities with which a new option is drawn."""
    if isinstance(heads.chooser, np.ndarray):
        total, chooser = np.add.reduce, np.exp(heads.chooser - heads.chooser.max(1, keepdims=True))
        chooser, sigmoid = chooser / total(chooser, 1, keepdims=True), logistic
    else:
        total, chooser, sigmoid = tf.reduce_sum, tf.nn.softmax(heads.chooser), tf.sigmoid
    weights = (chooser if heads.interests is None else sigmoid(heads.interests) * chooser) + FLOOR
    return weights / total(weights, 1, keepdims=True)


def arrival_values(heads: Heads, q_values: np.ndarray, running: np.ndarray) -> np.ndarray:
    """The values of states that are reached with the `running` options: one-hot, or zeros for none."""
    going_on = running * logistic(-heads.stops)
    return (going_on * q_values).sum(1) + (1 - going_on.sum(1)) * (option_chances(heads) * q_values).sum(1)


class OptionPolicy(kit.ActorCritic):
    """An actor-critic with all of `Heads` in one output layer, and a value for each option.

    Its state has a column for each option, and is 0 but for the running one. That column is 1 when the policy
    samples. When it doesn't, the column is the chance that the option would have lasted until now, and the option
    stops once that falls to a half. So it lasts as long as it typically did in training.
    """

    policy_head: distributions.CompositePdType

    def __init__(self, spec: kit.EnvSpec, network: kit.Network, num_options: int, interest: bool) -> None:
        self.family = distributions.make_pdtype(spec.action_space)
        """That of one option's actions."""
        of_options = getattr(self.family, "parts", [self.family]) * num_options
        flags, choice = distributions.BernoulliPdType(num_options), distributions.CategoricalPdType(num_options)
        all_heads = distributions.CompositePdType([*of_options, flags, choice, *[flags] * interest])
        super().__init__(spec, network, pdtype=all_heads)
        self.num_options, self.has_interests = num_options, interest
        self.state_width, self.initial_state = num_options, np.zeros((1, num_options), np.float32)
        self.value_head = self.layers[-1] = kit.orthogonal_dense(num_options, gain=1.0)
        self.value_head.build(self.value_network.output_shape)
        if interest:  # each option starts with a region of its own, or else nothing would tell them apart
            kernel = all_heads.head.kernel.numpy()
            kernel[:, -num_options:] *= 100
            all_heads.head.kernel.assign(kernel)

    def values_of(self, features: tf.Tensor) -> tf.Tensor:
        return self.value_head(features)

    def heads(self, outputs: Any) -> Heads:
        count, end = self.num_options, self.num_options * self.family.width
        stops, chooser, interests = (outputs[:, end + index * count : end + (index + 1) * count] for index in range(3))
        return Heads(outputs[:, :end], stops, chooser, interests if self.has_interests else None)

    def parameters(self, outputs: np.ndarray) -> np.ndarray:
        """The outputs and the present deviations of Box actions, as `policy_head.pdfromflat` takes them."""
        logstd = self.policy_head.logstd
        if logstd is None:
            return outputs
        return np.hstack([outputs, np.repeat(self.mirror[logstd] if self.mirror else logstd.numpy(), len(outputs), 0)])

    def action_distribution(self, whole: Any, running: tf.Tensor, mask: Any = None) -> Any:
        """That of the `running` options, which are one-hot. `whole` is a distribution of `policy_head`."""
        outputs = _of_running(self.heads(whole.outputs).actions, running)
        if mask is not None:
            outputs = tf.where(mask, outputs, _FORBIDDEN_LOGIT)
        if self.policy_head.logstd is not None:
            outputs = tf.concat([outputs, _of_running(whole.logstd, running)], axis=1)
        return self.family.pdfromflat(outputs)

    def advance(self, outputs: np.ndarray, state: np.ndarray, mask: Any, noise: Any) -> tuple[Any, Any, Any]:
        """Samples, the next state, and whether each option is newly drawn. With `policy_head`'s noise it explores."""
        heads, rows, count = self.heads(outputs), np.arange(len(outputs)), self.num_options
        if noise is None:
            scores, going_on, ranks = heads.actions, state * logistic(-heads.stops), preferences(heads)
        else:
            drawn = self.heads(noise)
            scores, going_on = heads.actions + drawn.actions, (state > 0) & (heads.stops + drawn.stops <= 0)
            ranks = np.log(option_chances(heads)) + drawn.chooser
        is_drawn = going_on.max(1) <= 0.5
        state = np.where(is_drawn[:, None], ranks.argmax(1)[:, None] == np.arange(count), going_on).astype(np.float32)
        scores = scores.reshape(len(rows), count, -1)[rows, state.argmax(1)]
        return self.family.choose(scores if mask is None else np.where(mask, scores, -np.inf)), state, is_drawn

    def decide(self, outputs: Callable[..., Any], obs: np.ndarray, state: Any, mask: Any, rng: Any) -> tuple[Any, Any]:
        noise = None if rng is None else self.policy_head.draw_noise(rng, (len(obs),))
        return self.advance(outputs(obs), state, mask, noise)[:2]

    def forward(self, obs: tf.Tensor, state: Any = None) -> Any:
        """All heads. With a state, as in an export, only the outputs of the option that `advance` would follow."""
        outputs = super().forward(obs)
        if state is None:
            return outputs
        heads = self.heads(outputs)
        going_on, drawn = state * tf.sigmoid(-heads.stops), tf.one_hot(tf.argmax(preferences(heads), 1), state.shape[1])
        state = tf.where(tf.reduce_max(going_on, 1, keepdims=True) <= 0.5, drawn, going_on)
        return _of_running(heads.actions, tf.one_hot(tf.argmax(state, 1), state.shape[1])), state

    def mode(self, outputs: tf.Tensor) -> tf.Tensor:
        deviations = self.family.param_shape()[0] - self.family.width
        return self.family.pdfromflat(tf.pad(outputs, [(0, 0), (0, deviations)])).mode()

    def step(self, observation: Any, **extra_feed: Any) -> tuple[Any, Any, Any, Any]:
        """As an actor-critic's. The state holds the running options, and -log p is under those."""
        obs, before, mask = self.fed(observation, extra_feed)
        scores = self.evaluate(obs)
        samples, state = self.decide(lambda _: scores.outputs, obs, before, mask, self.rng)
        neglogps = self._distribution_at(scores.outputs, state, mask).neglogp(samples).numpy()
        values = arrival_values(self.heads(scores.outputs), scores.values, before > 0)
        return self.actions.unclipped(samples), values, state, neglogps

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        obs, state, _ = self.fed(ob, kwargs)
        scores = self.evaluate(obs)
        return arrival_values(self.heads(scores.outputs), scores.values, state > 0)

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        """The distribution is that of the option which `predict` would follow."""
        scores = self.evaluate(obs)
        pd = self._distribution_at(scores.outputs, self.advance(scores.outputs, state, mask, None)[1], mask)
        return {name: np.asarray(tensor) for name, tensor in pd.summary().items()} | {
            "log_prob": None if samples is None else pd.logp(tf.cast(samples, self.family.sample_dtype())).numpy(),
            "value": arrival_values(self.heads(scores.outputs), scores.values, state > 0),
        }

    def _distribution_at(self, outputs: np.ndarray, state: np.ndarray, mask: Any) -> Any:
        whole = self.policy_head.from_outputs(tf.constant(outputs))
        return self.action_distribution(whole, tf.one_hot(state.argmax(1), self.num_options), mask)


def _of_running(columns: tf.Tensor, running: tf.Tensor) -> tf.Tensor:
    """Each row's share of columns that come option after option. One row may stand for all."""
    count = running.shape[1]
    return tf.reduce_sum(tf.reshape(columns, (-1, count, columns.shape[1] // count)) * running[:, :, None], axis=1)
