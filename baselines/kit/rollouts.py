"""Collecting on-policy experience, and estimating advantages from it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._entrance.spec import find_normalizer
from baselines._envs.acting import Remembering, cleared
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._training.finite import check_rollout
from baselines.common.math_util import _backward_sums
from baselines.common.vec_env import VecEnv
from baselines.kit.actor_critic import ActorCritic, Scores, joined
from baselines.kit.collector import Collector, Ending
from baselines.kit.policies import masked

_WITHOUT_TIME = ("next_obs", "last_values")


@dataclasses.dataclass(kw_only=True)
class Rollout:
    """Some steps of each env. Arrays are [time, env, ...]. The next one overwrites `obs`, `samples` and `reached`."""

    obs: np.ndarray
    samples: np.ndarray
    """What the policy drew, before it was clipped for the env."""
    rewards: np.ndarray
    starts: np.ndarray
    """Whether the step was the first of its episode."""
    dones: np.ndarray
    mask: Any
    """The action masks, or None."""
    next_obs: np.ndarray
    """[env, ...]: where the next rollout starts."""
    cut_short: dict[tuple[int, int], np.ndarray]
    """By (time, env), the last observation of each episode whose value goes on past its end."""
    reached: Any = None
    """With `keeps_reached`, the observation that each step led to: at an episode's end, its last one."""
    raw_rewards: Any = None
    """From before the normaliser, if there is one. None where another package's hides them."""
    raw: "Rollout | None" = None
    """With `keeps_raw` and a `VecNormalize`, the same steps from before it."""
    statistics: Any = None
    """The normaliser's, for observations, before the first step."""
    values: Any = None
    next_values: Any = None
    """The value of the state that the step led to: 0 where that was terminal."""
    last_values: Any = None
    """[env]: the values of `next_obs`."""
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


class RolloutCollector(Collector):
    """Steps `env` with `policy`, `nsteps` at a time, and appraises those steps all at once.

    Args:
        env: As for a `Collector`.
        policy: What acts, and gives the values.
        nsteps: Steps of each env in a rollout.
        rng: For the actions.
        bootstrap_time_limits: As for a `Collector`.
        with_likelihoods: Without, a small network's values come from NumPy, which short rollouts gain most from.
        keeps_raw: Whether a rollout has `raw`.
        keeps_reached: Whether a rollout has `reached`.
        refreshes: Whether it renews the policy's NumPy weights first. `Run.updates` does so before each update too.
    """

    def __init__(
        self,
        env: VecEnv,
        policy: ActorCritic,
        nsteps: int,
        rng: np.random.Generator,
        *,
        bootstrap_time_limits: bool = True,
        with_likelihoods: bool = True,
        keeps_raw: bool = False,
        keeps_reached: bool = False,
        refreshes: bool = True,
    ) -> None:
        encoder, head, normalizer = policy.spec.observations, policy.policy_head, find_normalizer(env)
        sample_dtype = head.sample_dtype().as_numpy_dtype
        # Otherwise a check after the rollout does. But a normaliser spreads one env's NaN over all of them, and a
        # continuous policy would hand it on to the simulator.
        checks = normalizer is not None or (sample_dtype == encoder.dtype == np.float32)
        super().__init__(
            env, policy.spec, bootstrap_time_limits=bootstrap_time_limits, keeps_raw=keeps_raw, checks_each_step=checks
        )
        self.policy, self._rng, self._with_likelihoods, self._noise_hold = policy, rng, with_likelihoods, 0.0
        self._shape, width = (nsteps, env.num_envs), policy.training_state_width
        self._obs = np.empty((*self._shape, *encoder.shape), encoder.dtype)
        self._reached = np.empty_like(self._obs) if keeps_reached else None
        self._samples = np.empty((*self._shape, *head.sample_shape()), sample_dtype)
        self._state: Any = np.zeros((env.num_envs, width), np.float32) if width else None
        self._refreshes = refreshes
        scales_rewards = normalizer is not None and normalizer.ret_rms is not None
        self._scaler = self._own_normalizer if scales_rewards else None
        self._hides_rewards = scales_rewards and self._scaler is None
        # A large network that the value head shares gives its values while it acts, which saves a second pass.
        self._appraises_while_acting = policy.mirror is None and policy.is_shared and not (width or env._resets_late)
        self._step_scores: list[Scores] = []

    def collect(self, noise_hold: float = 0.0) -> Rollout:
        """`noise_hold` is the chance that a step keeps the noise of the last, which explores further."""
        rollout, steps_before, self._noise_hold = self._new_rollout(), self.count, noise_hold
        if self._refreshes:
            self.policy.refresh()
        if self.env._resets_late:
            state = self._act_around_resets(rollout)
        else:
            self._act(rollout)
        check_rollout(rollout.obs, rollout.next_obs, rollout.rewards, steps_before)
        if rollout.reached is not None:
            goes_on = ~rollout.dones.reshape(*self._shape, *[1] * (rollout.obs.ndim - 2))
            np.copyto(rollout.reached[:-1], rollout.obs[1:], where=goes_on[:-1])
            np.copyto(rollout.reached[-1], rollout.next_obs, where=goes_on[-1])
        self._appraise(rollout)
        if self.env._resets_late:
            self._state = state
        return rollout

    @staticmethod
    def pack(rollout: Any) -> State:
        pack = {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in vars(rollout).items()}
        ends = [[int(t), int(env), last.copy()] for (t, env), last in rollout.cut_short.items()]
        return pack | {"cut_short": ends, "raw": rollout.raw and RolloutCollector.pack(rollout.raw)}

    @staticmethod
    def join(packs: Sequence[State]) -> Rollout:
        first, columns = packs[0], {}
        for name in (name for name, value in first.items() if isinstance(value, np.ndarray)):
            columns[name] = np.concatenate([pack[name] for pack in packs], 0 if name in _WITHOUT_TIME else 1)
        envs = len(first["next_obs"])
        ends = {(t, index * envs + env): last for index, x in enumerate(packs) for t, env, last in x["cut_short"]}
        raw = first["raw"] and RolloutCollector.join([pack["raw"] for pack in packs])
        fields: State = first | columns | {"cut_short": ends, "raw": raw}
        return Rollout(**fields)

    def note_ending(self, t: int, ending: Ending) -> None:
        """For a subclass that needs more of an episode's last info, which the next step may overwrite."""

    def get_state(self) -> State:
        return {**super().get_state(), "memory": self._state}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._state = state["memory"]

    def _new_rollout(self) -> Rollout:
        ended, rewards = np.zeros((self._shape[0] + 1, self._shape[1]), bool), np.empty(self._shape, np.float32)
        ended[0] = self.starts
        rollout = Rollout(
            obs=self._obs,
            samples=self._samples,
            rewards=rewards,
            starts=ended[:-1],
            dones=ended[1:],
            mask=None if self.mask is None else np.empty((self._shape[0], *self.mask.shape), bool),
            next_obs=np.empty_like(self._obs[0]),
            cut_short={},
            reached=self._reached,
            raw_rewards=None if self._hides_rewards else np.empty(self._shape) if self._scaler else rewards,
            statistics=self._normalizer and [rms.get_state() for rms in self._normalizer._observation_statistics()],
        )
        if self.raw is not None:
            own = {name: np.empty_like(getattr(rollout, name)) for name in ("obs", "rewards", "next_obs")}
            rollout.raw = dataclasses.replace(rollout, cut_short={}, reached=None, **own)
        return rollout

    def _act(self, rollout: Rollout) -> None:
        policy, obs, samples, rewards, scaler = self.policy, self._obs, self._samples, rollout.rewards, self._scaler
        noise, forward, choose = self._draw_noise(), policy.outputs, policy.policy_head.choose
        if self._appraises_while_acting:
            forward, self._step_scores = self._outputs_noting_scores, []
        elif policy.state_width:
            forward = Remembering(forward, cleared(self._state[:, : policy.state_width], self.starts))
        step, to_env = self.step, self.to_env
        for t in range(len(obs)):
            obs[t] = current = self.obs
            outputs = forward(current) + noise[t]
            if self.mask is not None:
                rollout.mask[t] = self.mask
                outputs[~self.mask] = -np.inf
            samples[t] = sample = choose(outputs)
            rewards[t], endings = step(to_env(sample))
            if scaler is not None:
                rollout.raw_rewards[t] = scaler._raw_rewards
            if rollout.raw is not None:
                self._note_raw_step(rollout.raw, t, slice(None))
            for ending in endings:
                self._end_episode(rollout, t, ending)
            if endings and isinstance(forward, Remembering):
                forward.forget(self.starts)
        rollout.next_obs[:] = self.obs

    def _act_around_resets(self, rollout: Rollout) -> Any:
        """For envs that spend a step on each reset: each env's first `nsteps` real steps. It gives the last state.

        An env that is done early plays on until all are. Those steps are left out, since by the next rollout they
        would be another policy's.
        """
        policy, (nsteps, envs), state = self.policy, self._shape, self._state
        times, is_open, noise = np.zeros(envs, int), np.ones(envs, bool), self._draw_noise()
        while is_open.any():
            current, mask = np.array(self.obs), self.mask
            if state is None:
                outputs = policy.outputs(current)
            else:  # the value network's memory has to follow the steps that are left out too
                scores = policy.evaluate(current, state=cleared(state, self.starts))
                outputs, state = scores.outputs, scores.states
            outputs = outputs + noise[times % nsteps, np.arange(envs)]
            sample = policy.policy_head.choose(masked(outputs, mask))
            paid, endings = self.step(self.to_env(sample))
            only_reset = self.only_reset
            is_kept = ~only_reset & (times < nsteps)
            places = times[is_kept], np.flatnonzero(is_kept)
            columns = rollout.obs, rollout.samples, rollout.rewards, rollout.mask, rollout.raw_rewards
            raw_paid = self._scaler._raw_rewards if self._scaler else paid
            for column, values in zip(columns, (current, sample, paid, mask, raw_paid), strict=True):
                if column is not None:
                    column[places] = values[is_kept]
            if rollout.raw is not None:
                self._note_raw_step(rollout.raw, *places)
            for ending in endings:
                if is_kept[ending.env_index]:
                    self._end_episode(rollout, int(times[ending.env_index]), ending)
            times += is_kept
            is_complete = is_open & (times == nsteps) & (only_reset | ~self.starts)
            rollout.next_obs[is_complete] = self.obs[is_complete]
            is_open &= ~is_complete
        return state

    def _end_episode(self, rollout: Rollout, t: int, ending: Ending) -> None:
        rollout.dones[t, ending.env_index] = True
        if rollout.reached is not None:
            try:
                rollout.reached[t, ending.env_index] = self.last_obs(ending, must_be_finite=False)
            except UsageError as error:
                raise UsageError(
                    "The exploration bonus needs each episode's last observation, but the info has no "
                    "terminal_observation that fits the observation space. Let your vector env or its wrappers give it."
                ) from error
        if ending.is_cut_short:
            rollout.cut_short[t, ending.env_index] = self.last_obs(ending)
            if rollout.raw is not None:
                rollout.raw.cut_short[t, ending.env_index] = self.last_obs(ending, is_raw=True)
        self.note_ending(t, ending)

    def _note_raw_step(self, rollout: Rollout, times: Any, envs: Any) -> None:
        raw: Any = self.raw
        rollout.obs[times, envs], rollout.rewards[times, envs] = raw.obs[envs], raw.rewards[envs]
        rollout.next_obs[envs] = raw.next_obs[envs]

    def _draw_noise(self) -> np.ndarray:
        """[time, env, ...]. Noise that is held has the usual distribution."""
        noise = self.policy.policy_head.draw_noise(self._rng, self._shape)
        if not (hold := self._noise_hold):
            return noise
        drawn_at = np.maximum.accumulate((self._rng.random(self._shape) >= hold) * np.arange(self._shape[0])[:, None])
        return noise[drawn_at, np.arange(self._shape[1])]

    def _outputs_noting_scores(self, obs: np.ndarray) -> np.ndarray:
        self._step_scores.append(self.policy.evaluate(obs, mask=self.mask))
        return self._step_scores[-1].outputs

    def _appraise(self, rollout: Rollout) -> None:
        """Fill in the values and likelihoods."""
        policy, envs, obs = self.policy, self._shape[1], merge_time_and_env(rollout.obs)
        beyond = np.concatenate([rollout.next_obs, *(last[None] for last in rollout.cut_short.values())])
        if not self._with_likelihoods and policy.numpy_values is not None:
            values, later = (policy.numpy_values(rows)[:, 0] for rows in (obs, beyond))
        else:
            samples = merge_time_and_env(rollout.samples) if self._with_likelihoods else None
            if self._appraises_while_acting:
                scores = joined(self._step_scores)
                scores = (
                    scores if samples is None else scores._replace(neglogps=policy.neglogps(scores.outputs, samples))
                )
            else:
                starts, mask = merge_time_and_env(rollout.starts), merge_time_and_env(rollout.mask)
                scores = policy.evaluate(obs, samples, self._state, starts, mask, is_rollout=True)
            last_states = None
            if self._with_likelihoods:
                rollout.outputs, rollout.neglogps = self._by_time(scores.outputs), self._by_time(scores.neglogps)
            if self._state is not None:
                after = self._by_time(scores.states)
                rollout.states, self._state = np.concatenate([self._state[None], after[:-1]]), after[-1]
                going_on = cleared(after[-1], rollout.dones[-1])
                last_states = np.array([*going_on, *(after[place] for place in rollout.cut_short)])
            values, later = scores.values, policy.evaluate(beyond, state=last_states).values
        rollout.values, rollout.last_values = self._by_time(values), later[:envs]
        rollout.next_values = np.concatenate([rollout.values[1:], later[None, :envs]])
        rollout.next_values[rollout.dones] = 0
        for place, value in zip(rollout.cut_short, later[envs:], strict=True):
            rollout.next_values[place] = value

    def _by_time(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(*self._shape, *rows.shape[1:])
