"""A policy, the algorithm that improves it, and the discriminator that rewards it."""

import functools
from typing import Any

import numpy as np

from baselines import kit
from baselines.ppo1 import agent as ppo1
from baselines.ppo1.policy import Policy
from baselines.trpo_mpi import agent as trpo

from .absorbing import AbsorbingState
from .adversary import Adversary, TransitionClassifier
from .likelihood import taken_log_probs

VALUE_MINIBATCH = 128
PPO_EPOCHS, PPO_MINIBATCH, PPO_LR, PPO_CLIP = 10, 64, 3e-4, 0.2


class Agent:
    """`trust_region` has TRPO's settings, and None stands for PPO. `adversary` has those of `Adversary`.

    A ready `policy` takes the place of `network`, and a `reward_giver` that of `hidden_size` and the adversary's
    entcoeff.
    """

    shaping = ("gaussian_fixed_var",)
    kept = ("subtract_log_prob",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        ent_coef: float,
        trust_region: kit.State | None,
        adversary: kit.State,
        hidden_size: int,
        gaussian_fixed_var: bool = True,
        policy: Policy | None = None,
        reward_giver: TransitionClassifier | None = None,
        subtract_log_prob: bool = False,
    ) -> None:
        self.policy = policy = policy or Policy(spec, network, gaussian_fixed_var, may_share=False)
        self.generator: Any = (
            ppo1.Agent(spec, network, ent_coef, policy=policy)
            if trust_region is None
            else trpo.Agent(
                spec, network, ent_coef=ent_coef, vf_batch_size=VALUE_MINIBATCH, policy=policy, **trust_region
            )
        )
        self.optimizer = self.generator.optimizer
        settings = dict(adversary)
        entcoeff = settings.pop("entcoeff")
        self.adversary = Adversary(reward_giver or TransitionClassifier(spec, hidden_size, entcoeff), **settings)
        self.reward_giver.log_probs = functools.partial(taken_log_probs, policy) if subtract_log_prob else None
        self.absorbing: AbsorbingState | None = AbsorbingState()

    @property
    def reward_giver(self) -> TransitionClassifier:
        return self.adversary.classifier

    def minibatches(self, rng: np.random.Generator, rows: int) -> np.ndarray:
        """Those for `update_policy`."""
        if isinstance(self.generator, trpo.Agent):
            return kit.shuffled_minibatches(rng, rows, VALUE_MINIBATCH, self.generator.vf_iters)
        return kit.shuffled_minibatches(rng, rows, PPO_MINIBATCH, PPO_EPOCHS)

    def update_policy(self, batch: kit.AdvantageBatch, minibatches: Any) -> kit.Metrics:
        if isinstance(self.generator, trpo.Agent):
            return self.generator.update(batch, minibatches)
        return self.generator.update(batch, minibatches, PPO_LR, PPO_CLIP)

    def absorbing_reward(self, rollout: kit.Rollout, expert_rate: float, communicator: kit.Communicator) -> float:
        """What each step after an episode's end is worth. All ranks call it, once for each rollout."""
        if self.absorbing is None:
            return 0.0
        self.absorbing.observe(rollout.dones.sum() - len(rollout.cut_short), rollout.dones.size, communicator)
        return self.adversary.rewards_at(np.array(self.absorbing.logit(expert_rate))).item()

    def get_state(self) -> kit.State:
        """Nothing beyond that of its parts."""
        return {}

    def set_state(self, state: kit.State) -> None:
        if "absorbing" not in state:  # its values are those of the plain reward
            self.absorbing = None
        if self.reward_giver.fits(state["adversary"]):  # also where it was trained with another optimiser
            self.reward_giver.set_state(state["adversary"])
