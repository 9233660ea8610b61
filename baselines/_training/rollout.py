"""Collecting on-policy experience, and estimating advantages from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from baselines._envs.acting import Remembering, cleared
from baselines._envs.spec import find_normalizer
from baselines._storage.state_file import State
from baselines._training.episodes import Episode
from baselines._training.finite import check_rollout
from baselines._training.raw_steps import RawSteps
from baselines._training.stepper import Ending, Stepper
from baselines.common.math_util import _backward_sums
from baselines.common.vec_env import VecEnv

if TYPE_CHECKING:
    from baselines.common.policies import PolicyWithValue


@dataclass(kw_only=True)
class Rollout:
    """Arrays are [time, env, ...]. `inputs` and `samples` are overwritten by the next rollout."""

    inputs: np.ndarray
    samples: np.ndarray
    """What the policy drew, before it was clipped for the env."""
    rewards: np.ndarray
    starts: np.ndarray
    """Whether the step was the first of its episode."""
    dones: np.ndarray
    allowed: Any
    """The action masks, or None."""
    next_inputs: np.ndarray
    """[env, ...]: where the next rollout starts."""
    cut_short: dict[tuple[int, int], np.ndarray]
    """By (time, env), the last input of each episode whose value goes on past its end."""
    episodes: list[Episode]
    own_rewards: np.ndarray | None = None
    """From before the normaliser, if there is one. None where another package's hides them."""
    values: Any = None
    next_values: Any = None
    """The value of the state that the step led to: 0 where that was terminal."""
    last_values: Any = None
    """[env]: the values of `next_inputs`."""
    outputs: Any = None
    """Logits or means. These and `neglogps` are None unless the collector is `with_likelihoods`."""
    neglogps: Any = None
    states: Any = None
    """A recurrent policy's state before the step, not yet cleared by `starts`."""


def estimate_advantages(rollout: Rollout, gamma: float, lam: float) -> np.ndarray:
    """Generalised advantage estimation (Schulman et al., 2016). The sum stops at each episode's end."""
    deltas = rollout.rewards + gamma * rollout.next_values.astype(np.float64) - rollout.values
    return _backward_sums(deltas, gamma * lam * ~rollout.dones).astype(np.float32)


def merge_time_and_env(array: Any) -> Any:
    """Rows in the order that a recurrent policy takes. None stays None."""
    return None if array is None else array.reshape(-1, *array.shape[2:])


class RolloutCollector:
    """Steps `env` with `policy`, going on where the last rollout ended.

    Without likelihoods, a small network's values come from NumPy, which short rollouts gain most from. A large one that
    the value head shares gives its values while it acts, which saves a second pass over the rollout.
    """

    def __init__(
        self,
        env: VecEnv,
        policy: "PolicyWithValue",
        nsteps: int,
        rng: np.random.Generator,
        bootstrap_time_limits: bool,
        with_likelihoods: bool = True,
        raw: RawSteps | None = None,
        noise_hold: Callable[[], float] | None = None,
    ) -> None:
        """`_note_raw_step` gets the steps of `raw`. `noise_hold` gives the chance that a step keeps the last noise."""
        self._policy, self._rng, self._with_likelihoods = policy, rng, with_likelihoods
        self._noise_hold = noise_hold
        self._shape = (nsteps, env.num_envs)
        encoder, sample_dtype = policy._interface.observations, policy.pdtype.sample_dtype().as_numpy_dtype
        self._inputs = np.empty((*self._shape, *encoder.shape), encoder.dtype)
        self._samples = np.empty((*self._shape, *policy.pdtype.sample_shape()), sample_dtype)
        self._state: Any = np.zeros((env.num_envs, policy._state_width), np.float32) if policy._state_width else None
        # Otherwise a check after the rollout does. But a normaliser spreads one env's NaN over all of them, and a
        # continuous policy would hand it on to the simulator.
        normalizer = find_normalizer(env)
        checks_each_step = normalizer is not None or (sample_dtype == encoder.dtype == np.float32)
        self._stepper = Stepper(env, policy._interface, bootstrap_time_limits, checks_each_step, raw)
        self.begin = self._stepper.begin
        scales_rewards = normalizer is not None and normalizer.ret_rms is not None
        self._hides_rewards = scales_rewards and getattr(normalizer, "_is_adopted", False)
        self._scaler = normalizer if scales_rewards and not self._hides_rewards else None
        self._resets_late = env._resets_late
        is_large_and_shared = policy._numpy_outputs is None and policy._is_shared
        self._appraises_while_acting = is_large_and_shared and not (policy._state_width or self._resets_late)
        self._step_scores: list[Any] = []

    def get_state(self) -> State:
        return {**self._stepper.get_state(), "memory": self._state}

    def set_state(self, state: State) -> None:
        self._stepper.set_state(state)
        self._state = state["memory"]

    def collect(self) -> Rollout:
        if self._resets_late:
            return self._collect_around_resets()
        rollout = self._act()
        self._appraise(rollout)
        return rollout

    def _act(self) -> Rollout:
        policy, stepper, inputs, samples = self._policy, self._stepper, self._inputs, self._samples
        rewards, ended = np.empty(self._shape, np.float32), np.zeros((len(inputs) + 1, self._shape[1]), bool)
        masks, cut_short, scaler, unscaled = [], {}, self._scaler, np.empty(self._shape)
        ended[0] = stepper.starts

        noise, raw = self._draw_noise(), stepper.raw
        forward, mode = policy._snapshot(), policy.pdtype._mode
        if self._appraises_while_acting:
            forward, self._step_scores = self._outputs_noting_scores, []
        elif policy._acting_width:
            forward = Remembering(forward, cleared(self._state[:, : policy._acting_width], stepper.starts))
        step, to_env = stepper.step, policy._interface.actions.to_env
        for t in range(len(inputs)):
            inputs[t] = current = stepper.inputs
            outputs = forward(current) + noise[t]
            if stepper.allowed is not None:
                masks.append(stepper.allowed)
                outputs[~stepper.allowed] = -np.inf
            samples[t] = sample = mode(outputs)
            rewards[t], endings = step(to_env(sample))
            if scaler is not None:
                unscaled[t] = scaler._raw_rewards
            if raw is not None:
                self._note_raw_step(raw, t, slice(None))
            for ending in endings:
                ended[t + 1, ending.env_index] = True
                if ending.is_cut_short:
                    cut_short[t, ending.env_index] = stepper.last_input(ending)
                self._note_ending(t, ending)
            if endings and isinstance(forward, Remembering):
                forward.forget(stepper.starts)
        check_rollout(inputs, stepper.inputs, rewards, stepper.steps - len(inputs))
        return Rollout(
            inputs=inputs,
            samples=samples,
            rewards=rewards,
            starts=ended[:-1],
            dones=ended[1:],
            allowed=np.array(masks) if masks else None,
            next_inputs=stepper.inputs,
            cut_short=cut_short,
            episodes=stepper.take_episodes(),
            own_rewards=None if self._hides_rewards else unscaled if scaler else rewards,
        )

    def _collect_around_resets(self) -> Rollout:
        """For envs that spend a step on each reset: each env's first `nsteps` real steps.

        An env that is done early plays on until all are. Those steps are left out, since by the next rollout they
        would be another policy's.
        """
        policy, stepper, (nsteps, envs) = self._policy, self._stepper, self._shape
        rewards, ended = np.empty(self._shape, np.float32), np.zeros((nsteps + 1, envs), bool)
        masks = None if stepper.allowed is None else np.empty((nsteps, *stepper.allowed.shape), bool)
        next_inputs, cut_short, steps_before = np.empty_like(self._inputs[0]), {}, stepper.steps
        times, is_open = np.zeros(envs, int), np.ones(envs, bool)
        ended[0], state, forward = stepper.starts, self._state, policy._snapshot()
        noise, unscaled = self._draw_noise(), np.empty(self._shape)
        while is_open.any():
            current, allowed = np.array(stepper.inputs), stepper.allowed
            if state is None:
                outputs = forward(current)
            else:  # the value network's memory has to follow the steps that are left out too
                scores = policy._evaluate(current, state=cleared(state, stepper.starts))
                outputs, state = scores.outputs, scores.states
            outputs = outputs + noise[times % nsteps, np.arange(envs)]
            sample = policy.pdtype._mode(outputs if allowed is None else np.where(allowed, outputs, -np.inf))
            paid, endings = stepper.step(policy._interface.actions.to_env(sample))

            only_reset = stepper.only_reset
            is_kept = ~only_reset & (times < nsteps)
            places = times[is_kept], np.flatnonzero(is_kept)
            columns = (self._inputs, self._samples, rewards, ended[1:], masks)
            for column, values in zip(columns, (current, sample, paid, stepper.starts, allowed), strict=True):
                if column is not None:
                    column[places] = values[is_kept]
            unscaled[places] = (self._scaler._raw_rewards if self._scaler else paid)[is_kept]
            if stepper.raw is not None:
                self._note_raw_step(stepper.raw, *places)
            for ending in endings:
                if is_kept[index := ending.env_index]:
                    if ending.is_cut_short:
                        cut_short[int(times[index]), index] = stepper.last_input(ending)
                    self._note_ending(int(times[index]), ending)
            times += is_kept
            is_complete = is_open & (times == nsteps) & (only_reset | ~stepper.starts)
            next_inputs[is_complete] = stepper.inputs[is_complete]
            is_open &= ~is_complete
        check_rollout(self._inputs, next_inputs, rewards, steps_before)
        rollout = Rollout(
            inputs=self._inputs,
            samples=self._samples,
            rewards=rewards,
            starts=ended[:-1],
            dones=ended[1:],
            allowed=masks,
            next_inputs=next_inputs,
            cut_short=cut_short,
            episodes=stepper.take_episodes(),
            own_rewards=None if self._hides_rewards else unscaled,
        )
        self._appraise(rollout)
        self._state = state
        return rollout

    def _draw_noise(self) -> np.ndarray:
        """[time, env, ...]. Noise that is held has the usual distribution, but explores further."""
        noise = self._policy.pdtype._draw_noise(self._rng, self._shape)
        if self._noise_hold is None or not (hold := self._noise_hold()):
            return noise
        drawn_at = np.maximum.accumulate((self._rng.random(self._shape) >= hold) * np.arange(len(noise))[:, None])
        return noise[drawn_at, np.arange(self._shape[1])]

    def _note_raw_step(self, raw: RawSteps, times: Any, envs: Any) -> None:
        """For a subclass that keeps raw steps. The latest step of `envs` is in the rollout at `times`."""

    def _outputs_noting_scores(self, inputs: np.ndarray) -> np.ndarray:
        self._step_scores.append(self._policy._graph_scores(inputs, None, None, None, self._stepper.allowed))
        return self._step_scores[-1].outputs

    def _note_ending(self, t: int, ending: Ending) -> None:
        """For a subclass that needs more of an episode's last info, which the next step may overwrite."""

    def _appraise(self, rollout: Rollout) -> None:
        """Fill in the values and likelihoods, once for the whole rollout."""
        policy, envs = self._policy, self._shape[1]
        inputs = merge_time_and_env(rollout.inputs)
        beyond = np.concatenate([rollout.next_inputs, *(last[None] for last in rollout.cut_short.values())])
        if policy._numpy_values is not None and not self._with_likelihoods:
            values, later = (policy._numpy_values(rows)[:, 0] for rows in (inputs, beyond))
        else:
            samples = merge_time_and_env(rollout.samples) if self._with_likelihoods else None
            starts, allowed = merge_time_and_env(rollout.starts), merge_time_and_env(rollout.allowed)
            if self._appraises_while_acting:
                scores = policy._with_neglogps(self._step_scores, samples)
            else:
                scores = policy._evaluate(inputs, samples, self._state, starts, allowed, is_rollout=True)
            last_states = None
            if self._with_likelihoods:
                rollout.outputs, rollout.neglogps = self._by_time(scores.outputs), self._by_time(scores.neglogps)
            if self._state is not None:
                after = self._by_time(scores.states)
                rollout.states, self._state = np.concatenate([self._state[None], after[:-1]]), after[-1]
                going_on = cleared(after[-1], rollout.dones[-1])
                last_states = np.array([*going_on, *(after[place] for place in rollout.cut_short)])
            values, later = scores.values, policy._evaluate(beyond, state=last_states).values
        rollout.values, rollout.last_values = self._by_time(values), later[:envs]
        rollout.next_values = np.concatenate([rollout.values[1:], later[None, :envs]])
        rollout.next_values[rollout.dones] = 0
        for place, value in zip(rollout.cut_short, later[envs:], strict=True):
            rollout.next_values[place] = value

    def _by_time(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(*self._shape, *rows.shape[1:])
