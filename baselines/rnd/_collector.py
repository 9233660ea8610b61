"""Rollouts with the observation that each step led to, and their two streams of rewards."""

import dataclasses

import numpy as np

from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._training.rollout import Rollout, RolloutCollector, estimate_advantages
from baselines._training.run import Run
from baselines._training.stepper import Ending
from baselines.common.math_util import _backward_sums
from baselines.rnd._policy import EXTRINSIC, INTRINSIC, TwoValuePolicy


class Collector(RolloutCollector):
    """`reached` has a flat row for each step of the last rollout: the next input, or the episode's last one."""

    def __init__(self, run: Run, policy: TwoValuePolicy, nsteps: int) -> None:
        super().__init__(run.env, policy, nsteps, run.rng, run.bootstrap_time_limits)
        self._reached = np.empty_like(self._inputs)
        self.reached = self._reached.reshape(nsteps * run.env.num_envs, -1)
        self._sums = np.zeros(run.env.num_envs)

    def collect(self) -> Rollout:
        rollout = super().collect()
        goes_on = ~rollout.dones.reshape(*self._shape, *[1] * (self._inputs.ndim - 2))
        np.copyto(self._reached[:-1], rollout.inputs[1:], where=goes_on[:-1])
        np.copyto(self._reached[-1], rollout.next_inputs, where=goes_on[-1])
        return rollout

    def discounted_sums(self, rewards: np.ndarray, gamma: float) -> np.ndarray:
        """y[t] = rewards[t] + gamma * y[t - 1] for each env, going on through episodes and rollouts."""
        sums = _backward_sums(np.vstack([self._sums, rewards])[::-1], np.array(gamma))[::-1]
        self._sums = sums[-1].copy()
        return sums[1:]

    def get_state(self) -> State:
        return {**super().get_state(), "sums": self._sums}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._sums = np.array(state["sums"])

    def _note_ending(self, t: int, ending: Ending) -> None:
        try:
            self._reached[t, ending.env_index] = self._stepper.last_input(ending, must_be_finite=False)
        except UsageError as error:
            raise UsageError(
                "rnd needs each episode's last observation, but the info has no terminal_observation that fits the "
                "observation space. Let your vector env or its wrappers provide it."
            ) from error


def estimate_returns(rollout: Rollout, bonus: np.ndarray, gamma: float, int_gamma: float, lam: float) -> np.ndarray:
    """[time, env, stream]. The bonus's return runs on into the next episode, or else risks would be shunned."""
    values, following = rollout.values, np.concatenate([rollout.values[1:], rollout.last_values[None]])
    extrinsic = dataclasses.replace(
        rollout, values=values[..., EXTRINSIC], next_values=rollout.next_values[..., EXTRINSIC]
    )
    intrinsic = dataclasses.replace(
        rollout,
        rewards=bonus,
        dones=np.zeros_like(rollout.dones),
        values=values[..., INTRINSIC],
        next_values=following[..., INTRINSIC],
    )
    advantages = estimate_advantages(extrinsic, gamma, lam), estimate_advantages(intrinsic, int_gamma, lam)
    return values + np.stack(advantages, axis=-1)
