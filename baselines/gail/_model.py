"""A policy, the algorithm that improves it, and the discriminator that rewards it."""

from typing import Any

import numpy as np

from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines._tensor.minibatches import shuffled_minibatches
from baselines._training.iterations import Batch
from baselines._training.rollout import Rollout
from baselines.gail._absorbing import AbsorbingState
from baselines.gail._adversary_training import AdversaryTraining
from baselines.gail.adversary import TransitionClassifier
from baselines.ppo1 import _model as ppo1
from baselines.ppo1._policy import ActingModel, Policy
from baselines.trpo_mpi import _model as trpo

_VALUE_MINIBATCH = 128
_PPO_EPOCHS, _PPO_MINIBATCH, _PPO_LR, _PPO_CLIP = 10, 64, 3e-4, 0.2


class Model(ActingModel):
    """What `gail.learn` returns. `reward_giver` is its `TransitionClassifier`."""

    def __init__(
        self,
        policy: Policy,
        comm: Any,
        *,
        ent_coef: float,
        trust_region: State | None,
        adversary: State,
        hidden_size: int,
        reward_giver: TransitionClassifier | None = None,
    ) -> None:
        """`trust_region` has TRPO's settings, and None stands for PPO. `adversary` has those of its training."""
        self.reward_giver = reward_giver or TransitionClassifier(policy._interface, hidden_size, adversary["entcoeff"])
        settings = {"ent_coef": ent_coef, "trust_region": trust_region, "hidden_size": self.reward_giver.hidden_size}
        super().__init__("gail", policy, comm, settings | {"adversary": adversary})
        self._generator: Any = (
            ppo1.Model(policy, comm, ent_coef)
            if trust_region is None
            else trpo.Model(policy, comm, ent_coef=ent_coef, vf_batch_size=_VALUE_MINIBATCH, **trust_region)
        )
        self._adversary = AdversaryTraining(self.reward_giver, Communicator(comm), adversary)
        self._parts = {**self._generator._parts, "adversary": self._adversary, "absorbing": AbsorbingState()}

    def _set_state(self, saved: State) -> None:
        if saved["algorithm"] == "gail" and "absorbing" not in saved:  # its values are those of the plain reward
            self._parts.pop("absorbing", None)
        super()._set_state(saved)

    def _absorbing_reward(self, rollout: Rollout, expert_rate: float, communicator: Communicator) -> float:
        """What each step after an episode's end is worth. All ranks call it, once for each rollout."""
        if (absorbing := self._parts.get("absorbing")) is None:
            return 0.0
        absorbing.observe(rollout.dones.sum() - len(rollout.cut_short), rollout.dones.size, communicator)
        return self._adversary.rewards_at(np.array(absorbing.logit(expert_rate))).item()

    def _improve_policy(self, batch: Batch, rng: np.random.Generator) -> dict[str, float]:
        if isinstance(self._generator, trpo.Model):
            gains, value_loss = self._generator._update(batch, rng)
            return {**gains._asdict(), "vf_loss": value_loss}
        minibatches = shuffled_minibatches(rng, len(batch.inputs), _PPO_MINIBATCH, _PPO_EPOCHS)
        terms = self._generator._update(batch, minibatches, _PPO_LR, _PPO_CLIP)
        return {f"loss_{name}": term for name, term in terms._asdict().items()}
