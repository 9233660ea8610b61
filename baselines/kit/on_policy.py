"""What the on-policy algorithms do alike between a rollout and its gradient steps."""

import numpy as np

from baselines.kit.rollouts import Rollout
from baselines.kit.run import Run

_REWARD_DRIFT = 1e-3  # a normaliser's scale moves a constant reward by less than this in a step
_RETURN_SPREAD = 0.02


def rests(run: Run, rollout: Rollout, returns: np.ndarray) -> bool:
    """Whether a task of survival is solved, so that the policy has to stay as it is. All ranks call it together.

    That is when every step paid the same, no episode terminated, and all states have about one value. The advantages
    are then only the value network's errors. Standardising would blow them up to full size, and the policy would
    wander until it fails again. So would a mean that follows the states, which is why the normaliser is rewound.
    """
    rewards, raw = rollout.rewards, rollout.raw_rewards
    is_flat = (
        np.count_nonzero(rollout.dones) == len(rollout.cut_short)
        and returns.std() < _RETURN_SPREAD * abs(returns.mean())
        and (raw is None or raw.min() == raw.max())
        and np.allclose(rewards[1:], rewards[:-1], rtol=_REWARD_DRIFT, atol=0)
        and np.allclose(rewards[0], rewards[0, 0], rtol=_REWARD_DRIFT, atol=0)
    )
    if is_solved := all(run.communicator.gather(bool(is_flat))):
        run.rewind_statistics(rollout.statistics)
    return is_solved
