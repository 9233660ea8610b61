"""What the algorithms that learn values from a fixed dataset share."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines.kit.demonstrations import ExpertPath, read_examples
from baselines.kit.networks import Network, action_count
from baselines.kit.pace import in_stacks
from baselines.kit.policies import Policy, masked
from baselines.kit.q_learning import at_actions
from baselines.kit.replay import Transitions
from baselines.kit.run import Run


class Dataset:
    """Recorded transitions in place of a replay. It refuses files that lack a part of them.

    Make it after `run.build`, and give `begin` to `run.updates` as before_first.

    Args:
        run: Its policy gives the units of the actions.
        expert_path: Any source that `read_examples` takes.
        episodes: How many to take from the start of each file.
        normalize_rewards: Whether to divide rewards by the agent's `value_unit`. If that is None, it becomes their
            mean size. Unlike a spread of returns, that is above 0 wherever there is anything to learn, and doesn't
            depend on where episodes were cut.
    """

    def __init__(
        self, run: Run, expert_path: ExpertPath | None, episodes: int | None = None, normalize_rewards: bool = False
    ) -> None:
        self._run, self._normalize_rewards = run, normalize_rewards
        self.examples = read_examples(run, expert_path, episodes)
        if self.examples is not None:
            self.examples.require(["rewards", "next_observations", "terminals"], run.model.algorithm)
            actions = run.model.policy.actions.to_samples(self.examples.demos.actions)
            self._actions = actions.astype(self.examples.samples.dtype)
            self._rewards = self.examples.rewards()

    def begin(self) -> None:
        """Settles the unit of rewards, which has to wait until a saved model has brought its own."""
        run, agent = self._run, self._run.model.agent
        run.say(self.examples.summary())
        size = float(np.mean(run.communicator.gather(float(np.abs(self._rewards).mean()))))
        agent.value_unit = (agent.value_unit or size or 1.0) if self._normalize_rewards else None
        np.divide(self._rewards, np.float64(agent.value_unit or 1), out=self._rewards)

    def batches(self, count: int, batch_size: int, gamma: float) -> Iterator[Transitions]:
        """`count` random batches for `run.compile_steps`, in stacks that each fit in memory."""
        run, examples = self._run, self.examples
        for stacked in in_stacks(count, 2 * batch_size * examples.row_bytes):
            rows = run.rng.integers(len(examples), size=(stacked, batch_size))
            obs, next_obs = examples.obs(rows), examples.obs(rows, "next_obs")
            discounts = examples.discounts(rows, gamma, run.bootstrap_time_limits)
            yield Transitions(obs, self._actions[rows], self._rewards[rows], discounts, next_obs)


class DiscreteCritics(list[Any]):
    """An ensemble of models with a value for each Discrete action. It is called as `Critics` are."""

    @classmethod
    def of(cls, spec: EnvSpec, network: Network, count: int) -> "DiscreteCritics":
        heads = (keras.layers.Dense(action_count(spec)) for _ in range(count))
        return cls(network.with_head(spec, head, for_critic=True) for head in heads)

    def __call__(self, obs: tf.Tensor, actions: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Their values of these actions, [critic, row]."""
        return tf.stack([at_actions(critic(obs, training=training), actions) for critic in self])

    def all_values(self, obs: tf.Tensor, training: bool = False) -> tf.Tensor:
        """[critic, row, action]."""
        return tf.stack([critic(obs, training=training) for critic in self])


class SoftmaxPolicy(Policy):
    """An actor whose outputs are the logits of Discrete actions. `critics` are for `inspect`."""

    def __init__(self, spec: EnvSpec, actor: Any, critics: DiscreteCritics) -> None:
        super().__init__(spec, [actor])
        self.all_values = compile_for_any_batch(critics.all_values, self.obs_spec)

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        return (outputs if rng is None else outputs + rng.gumbel(size=outputs.shape)).argmax(axis=1)

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        logits = masked(self.graph_outputs(obs), mask)
        log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        probabilities, q_values = np.exp(log_probs), self.all_values(obs).min(axis=0)
        return {
            "value": (probabilities * q_values).sum(axis=1),
            "q_values": q_values,
            "probabilities": probabilities,
            "log_prob": None if samples is None else log_probs[np.arange(len(obs)), samples],
        }
