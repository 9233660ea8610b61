"""Rollouts as segments to learn from, and the replay that keeps them."""

from typing import Any, NamedTuple

import numpy as np

from baselines._replay.table import Column, Table
from baselines._storage.state_file import State
from baselines._training.off_policy import make_replay
from baselines._training.raw_steps import RawSteps
from baselines._training.rollout import Rollout
from baselines._training.run import Run
from baselines.common.policies import PolicyWithValue


class Segments(NamedTuple):
    """A stack of batches, one for each gradient step. Arrays are [batch, time, env, ...]."""

    inputs: Any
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
    last_inputs: Any = None
    """[ending, ...]: the true last input for each entry of `cut_short` that is true, in their order."""

    @classmethod
    def of(cls, rollout: Rollout) -> "Segments":
        """A stack of one."""
        odds = np.exp(rollout.outputs - rollout.outputs.max(-1, keepdims=True))
        cut_short = np.zeros_like(rollout.dones)
        last_inputs = np.empty((len(rollout.cut_short), *rollout.next_inputs.shape[1:]), rollout.inputs.dtype)
        for index, place in enumerate(sorted(rollout.cut_short)):
            cut_short[place], last_inputs[index] = True, rollout.cut_short[place]
        return cls(
            np.concatenate([rollout.inputs, rollout.next_inputs[None]])[None],
            rollout.samples[None].copy(),
            rollout.rewards[None],
            rollout.dones[None],
            (odds / odds.sum(-1, keepdims=True))[None],
            None if rollout.states is None else rollout.states[:1] * ~rollout.starts[:1, :, None],
            cut_short[None],
            last_inputs,
        )

    def followed_by(self, others: "Segments") -> "Segments":
        return Segments(*(None if a is None else np.concatenate([a, b]) for a, b in zip(self, others, strict=True)))


class SegmentReplay:
    """The newest segments of each env, as many as fit into `buffer_size` steps.

    A segment comes back whole and refers to no other, so it doesn't matter if the envs restart between two.
    """

    def __init__(
        self, run: Run, policy: PolicyWithValue, nsteps: int, buffer_size: int, raw: RawSteps | None = None
    ) -> None:
        self._nsteps, self._envs, self._communicator = nsteps, run.env.num_envs, run.communicator
        self._store = make_replay(
            run,
            policy._interface,
            buffer_size - buffer_size % nsteps,
            actions=Column((), policy.pdtype.sample_dtype().as_numpy_dtype),
            extras={"behaviour": Column(tuple(policy.pdtype.param_shape()))},
            steps_per_unit=self._envs,
            raw=raw,
        )
        # A recurrent state can be far wider than a step, and only that of a segment's first step is needed.
        self._is_recurrent = policy._state_width > 0
        self._first_states = Table(self._store.table.capacity // nsteps, {"state": Column((policy._state_width,))})

    def add(self, segments: Segments) -> None:
        """A stack of one."""
        inputs, dones, cut_short = segments.inputs[0], segments.dones[0], segments.cut_short[0]
        next_inputs, is_terminal = inputs[1:].copy(), dones & ~cut_short
        next_inputs[cut_short] = segments.last_inputs
        for t in range(self._nsteps):
            self._store.add(
                inputs=inputs[t],
                actions=segments.actions[0, t],
                rewards=segments.rewards[0, t],
                next_inputs=next_inputs[t],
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
        is_ready = self._store.table.added >= replay_start * self._envs
        counts = self._communicator.gather(int(rng.poisson(replay_ratio)) if is_ready else None)
        return 0 if None in counts else counts[0] or 0

    def sample(self, rng: np.random.Generator, count: int) -> Segments:
        """`count` batches, each with one random segment of every env."""
        store, table, envs = self._store, self._store.table, np.arange(self._envs)
        chosen = rng.integers(len(store) // (self._nsteps * self._envs), size=(count, self._envs))
        slots = store.following(chosen * self._nsteps * self._envs + envs, self._nsteps).swapaxes(1, 2)
        dones = table["is_last"].take(slots)
        cut_short = dones & ~table["is_terminal"].take(slots)
        inputs = np.concatenate([store.inputs(slots), store.inputs(slots[:, -1:], "next_inputs")], axis=1)
        return Segments(
            inputs,
            table["actions"].take(slots),
            store.rewards(slots),
            dones,
            table["behaviour"].take(slots, axis=0),
            self._first_states["state"][chosen * self._envs + envs] if self._is_recurrent else None,
            cut_short,
            store.inputs(slots[cut_short], "next_inputs") if cut_short.any() else inputs[:0, 0, 0],
        )

    def get_state(self) -> State:
        first_states = self._first_states.get_state() if self._is_recurrent else None
        return {"steps": self._store.get_state(), "first_states": first_states}

    def set_state(self, state: State) -> None:
        self._store.set_state(state["steps"])
        if self._is_recurrent:
            self._first_states.set_state(state["first_states"])
