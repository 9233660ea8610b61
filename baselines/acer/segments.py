"""Rollouts as segments to learn from, and the replay that keeps them."""

from typing import Any, NamedTuple

import numpy as np

from baselines import kit
from baselines.kit import tf


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


class Segments(NamedTuple):
    """A stack of batches, one for each gradient step. Arrays are [batch, time, env, ...]."""

    obs: Any
    """One step longer than the others, for the value at the segment's end."""
    actions: Any
    rewards: Any
    dones: Any
    behaviour: Any
    """The probabilities of all actions under the policy that acted."""
    state: Any = None
    """[batch, env, ...]: a recurrent policy's, with which it took the first step."""
    cut_short: Any = None
    """Whether the episode ended at this step, and its value goes on."""
    last_obs: Any = None
    """[ending, ...]: the true last observation for each entry of `cut_short` that is true, in their order."""

    @classmethod
    def of(cls, rollout: kit.Rollout, is_raw: bool = False) -> "Segments":
        """A stack of one. With `is_raw`, the observations and rewards are those from before the normaliser."""
        steps: Any = rollout.raw if is_raw else rollout
        cut_short = np.zeros_like(rollout.dones)
        last_obs = np.empty((len(steps.cut_short), *steps.next_obs.shape[1:]), steps.obs.dtype)
        for index, place in enumerate(sorted(steps.cut_short)):
            cut_short[place], last_obs[index] = True, steps.cut_short[place]
        return cls(
            np.concatenate([steps.obs, steps.next_obs[None]])[None],
            rollout.samples[None].copy(),
            steps.rewards[None],
            rollout.dones[None],
            softmax(rollout.outputs)[None],
            None if rollout.states is None else rollout.states[:1] * ~rollout.starts[:1, :, None],
            cut_short[None],
            last_obs,
        )

    def batch(self, index: Any) -> "Segments":
        """One of a stack of tensors."""
        return Segments(*(None if column is None else tf.gather(column, index) for column in self))

    def followed_by(self, others: "Segments") -> "Segments":
        return Segments(*(None if a is None else np.concatenate([a, b]) for a, b in zip(self, others, strict=True)))


class SegmentReplay:
    """The newest segments of each env, as many as fit into `buffer_size` steps.

    A segment comes back whole and refers to no other, so it doesn't matter if the envs restart between two.
    """

    shaped_by = ("buffer_size", "nsteps")

    def __init__(self, run: kit.Run, nsteps: int, buffer_size: int) -> None:
        self._nsteps, self._envs, self._communicator = nsteps, run.env.num_envs, run.communicator
        self.store = run.replay(
            buffer_size - buffer_size % nsteps,
            extras={"behaviour": kit.Column((kit.action_count(run.spec),))},
            steps_per_unit=self._envs,
            is_tracked=False,
        )
        # A recurrent state can be far wider than a step, and only that of a segment's first step is needed.
        width = run.model.policy.training_state_width
        self._is_recurrent = width > 0
        self._first_states = kit.Table(self.store.table.capacity // nsteps, {"state": kit.Column((width,))})

    def add(self, segments: Segments) -> None:
        """A stack of one."""
        obs, dones, cut_short = segments.obs[0], segments.dones[0], segments.cut_short[0]
        next_obs, is_terminal = obs[1:].copy(), dones & ~cut_short
        next_obs[cut_short] = segments.last_obs
        for t in range(self._nsteps):
            self.store.add(
                obs=obs[t],
                actions=segments.actions[0, t],
                rewards=segments.rewards[0, t],
                next_obs=next_obs[t],
                is_terminal=is_terminal[t],
                is_last=dones[t],
                behaviour=segments.behaviour[0, t],
            )
        if self._is_recurrent:
            self._first_states.add(self._envs, {"state": segments.state[0]})

    def batches_due(self, rng: np.random.Generator, replay_ratio: float, replay_start: int) -> int:
        """All ranks call this together, and get the same number.

        It goes by what has been added, so that a replay which a resume has lost fills up again first.
        """
        is_ready = self.store.table.added >= replay_start * self._envs
        counts = self._communicator.gather(int(rng.poisson(replay_ratio)) if is_ready else None)
        return 0 if None in counts else counts[0] or 0

    def sample(self, rng: np.random.Generator, count: int) -> Segments:
        """`count` batches, each with one random segment of every env."""
        store, table, envs = self.store, self.store.table, np.arange(self._envs)
        chosen = rng.integers(len(store) // (self._nsteps * self._envs), size=(count, self._envs))
        slots = store.following(chosen * self._nsteps * self._envs + envs, self._nsteps).swapaxes(1, 2)
        dones = table["is_last"].take(slots)
        cut_short = dones & ~table["is_terminal"].take(slots)
        obs = np.concatenate([store.obs(slots), store.obs(slots[:, -1:], "next_obs")], axis=1)
        return Segments(
            obs,
            table["actions"].take(slots),
            store.rewards(slots),
            dones,
            table["behaviour"].take(slots, axis=0),
            self._first_states["state"][chosen * self._envs + envs] if self._is_recurrent else None,
            cut_short,
            store.obs(slots[cut_short], "next_obs") if cut_short.any() else obs[:0, 0, 0],
        )

    def get_state(self) -> kit.State:
        first_states = self._first_states.get_state() if self._is_recurrent else None
        return {"steps": self.store.get_state(), "first_states": first_states}

    def set_state(self, state: kit.State) -> None:
        self.store.set_state(state["steps"])
        if self._is_recurrent:
            self._first_states.set_state(state["first_states"])
