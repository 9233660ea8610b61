"""Multi-agent PPO (Yu et al., 2022, arXiv:2103.01955): IPPO's loop, with a critic that sees the whole game."""

from typing import Literal

from baselines import ippo, kit
from baselines.ippo.agent import Agent as IndependentAgent

from . import defaults


class Agent(IndependentAgent):
    """Train the agents of a PettingZoo env with PPO and a central critic, and return the team.

    Each policy still sees only its own agent's observation.

    Args:
        critic_input: What the critic sees besides that: the env's state(), or all agents' observations. By default
            the state, if the env has one.
    """

    kept = (*IndependentAgent.kept, "critic_input")  # type: ignore[assignment]

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        vf_coef: float,
        max_grad_norm: float | None,
        critic_input: Literal["auto", "state", "observations"] = "auto",
    ) -> None:
        super().__init__(spec, network, vf_coef, max_grad_norm)  # the lineup has put that input among critic_keys


learn = kit.variant("mappo", ippo.learn, Agent, defaults)
