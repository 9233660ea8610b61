"""The networks of one group of agents: PPO's, with a critic that predicts standardised returns."""

from typing import Any

import numpy as np

from baselines import kit
from baselines.ppo2 import agent as ppo

DECAY, LEAST_VARIANCE = 0.99999, 0.01


class ReturnMoments:
    """The debiased moving mean and deviation of the returns (Yu et al., 2022, arXiv:2103.01955, section 5.1)."""

    def __init__(self) -> None:
        self.sums = np.zeros(3)
        """The moving means of 1, the return and its square."""

    @property
    def mean(self) -> float:
        return self.sums[1] / self.sums[0] if self.sums[0] else 0.0

    @property
    def std(self) -> float:
        return max(self.sums[2] / self.sums[0] - self.mean**2, LEAST_VARIANCE) ** 0.5 if self.sums[0] else 1.0

    def update(self, returns: np.ndarray, communicator: kit.Communicator) -> None:
        totals = communicator.sum(np.array([len(returns), returns.sum(), np.square(returns).sum()], np.float64))
        self.sums = DECAY * self.sums + (1 - DECAY) * totals / totals[0]

    def get_state(self) -> kit.State:
        return {"sums": self.sums}

    def set_state(self, state: kit.State) -> None:
        self.sums = np.array(state["sums"])


class Policy(kit.ActorCritic):
    """Its value head gives standardised returns, once `return_moments` have been updated."""

    def __init__(self, spec: kit.EnvSpec, network: kit.Network) -> None:
        super().__init__(spec, network, recurrent=True, value_network="copy")
        self.return_moments = ReturnMoments()

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        found, moments = super().inspect(obs, samples, state, mask), self.return_moments
        return found | ({"value": moments.mean + moments.std * found["value"]} if "value" in found else {})


class Agent(ppo.Agent):
    kept = ("groups", "agent_ids", "normalize_values")

    def __init__(self, spec: kit.EnvSpec, network: kit.Network, vf_coef: float, max_grad_norm: float | None) -> None:
        self.vf_coef, self.microbatch_size, self.policy = vf_coef, None, Policy(spec, network)
        self.optimizer = kit.Adam(self.policy, epsilon=1e-5, max_grad_norm=max_grad_norm)
