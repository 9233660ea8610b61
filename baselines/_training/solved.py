"""Telling when a task of survival is solved, so that a rollout says nothing about which actions are better."""

import numpy as np

from baselines._mpi.communicator import Communicator
from baselines._training.rollout import Rollout

_REWARD_DRIFT = 1e-3  # a normaliser's scale moves a constant reward by less than this in a step
_RETURN_SPREAD = 0.02


def is_informative(rollout: Rollout, returns: np.ndarray, communicator: Communicator) -> bool:
    """False if, on all ranks, every step paid the same, no episode terminated, and all states have about one value.

    The advantages are then only the value network's errors. Standardising would blow them up to full size, and the
    policy would wander until it fails again. The caller then keeps the policy as it is, and with it the statistics of
    its inputs: a mean that follows the states would move the policy's target, step by step, until it fails.
    All ranks call this together.
    """
    rewards, own = rollout.rewards, rollout.own_rewards
    is_flat = (
        np.count_nonzero(rollout.dones) == len(rollout.cut_short)
        and returns.std() < _RETURN_SPREAD * abs(returns.mean())
        and (own is None or own.min() == own.max())
        and np.allclose(rewards[1:], rewards[:-1], rtol=_REWARD_DRIFT, atol=0)
        and np.allclose(rewards[0], rewards[0, 0], rtol=_REWARD_DRIFT, atol=0)
    )
    return not all(communicator.gather(bool(is_flat)))
