"""PPO's update for the moves of one group of agents, of which each seat may have another number."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.math_util import discount_with_boundaries, explained_variance
from baselines.ppo2.agent import Batch, Coefficients

from .agent import ReturnMoments

_LEAST_MOVES = 32
_SIZE_RATIO, _LEAST_SHARE = 0.75, 0.9


def sequences_of(seats: np.ndarray, length: int) -> np.ndarray:
    """Rows [sequence, time] that cover each seat's moves. Its last sequence may overlap the one before."""
    _, firsts, counts = np.unique(seats, return_index=True, return_counts=True)
    starts = [first + np.minimum(np.arange(0, n, length), n - length) for first, n in zip(firsts, counts, strict=True)]
    return np.concatenate(starts)[:, None] + np.arange(length)


def batch_size_for(count: int, usual: int) -> int:
    """Near `count`, but one of a few sizes, since each new one is compiled anew."""
    size = usual
    while size < _LEAST_SHARE * count:
        size = math.ceil(size / _SIZE_RATIO)
    while (smaller := int(size * _SIZE_RATIO)) >= _LEAST_SHARE * count:
        size = smaller
    return size


class Learner:
    """`options` are those of ippo or ppo2. Call `learn` every `period` steps of the envs, on all ranks."""

    usable = (
        *("nsteps", "lr", "gamma", "lam", "noptepochs", "nminibatches", "cliprange", "cliprange_vf", "ent_coef"),
        *("vf_coef", "max_grad_norm", "target_kl", "value_network", "critic_keys"),
        *("normalize_values", "sequence_length"),
    )

    def __init__(self, lineup: kit.Lineup, streams: kit.Streams, options: Mapping[str, Any]) -> None:
        self.run, self.streams, self.options, self.policy = lineup.run, streams, options, streams.policy
        self.period: int = options["nsteps"]
        self.moments = getattr(self.policy, "return_moments", ReturnMoments())
        self.length = min(options.get("sequence_length", 16), self.period) if self.policy.training_state_width else 1
        self.update = lineup.compile(streams, streams.member.model.agent.update)
        value_clip, ent_coef = options["cliprange_vf"], options["ent_coef"]
        self.schedules = (
            self.run.schedule("lr", options["lr"]),
            self.run.schedule("cliprange", options["cliprange"]),
            (lambda: None)
            if value_clip is False
            else self.run.schedule("cliprange_vf", value_clip or options["cliprange"]),
            self.run.schedule("ent_coef", ent_coef) if callable(ent_coef) else lambda: ent_coef,
        )
        streams.choose = self.choose

    def choose(self, obs: np.ndarray, mask: Any, memory: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        unknown = {"neglogps": np.full(len(obs), np.nan, np.float32)}
        if not memory.size:
            return self.policy.act(obs, self.run.rng, mask), unknown
        scores = self.policy.evaluate(obs, state=memory, mask=mask)  # the critic's memory has to follow too
        return self.policy.choose(scores.outputs, self.run.rng), unknown | {"next_memory": scores.states}

    def learn(self) -> kit.Metrics:
        """Nothing happens until each rank has some moves. Seats with fewer than a sequence keep theirs."""
        streams, options, ranks = self.streams, self.options, self.run.communicator
        moves, usual = streams.take(), len(streams.rows) * math.ceil(self.period / self.length)
        is_used = np.bincount(moves["seat"])[moves["seat"]] >= self.length if moves else np.zeros(0, bool)
        if not all(ranks.gather(bool(is_used.sum() >= min(_LEAST_MOVES, len(streams.rows) * self.period)))):
            streams.keep(moves)
            return {}
        values = self.appraise(moves)
        self.appraise(streams.open, streams.is_open)  # by the time they close, the policy will be another
        streams.keep(kit.rows_of_moves(moves, ~is_used))
        moves, values = kit.rows_of_moves(moves, is_used), values[is_used]
        returns = self.returns(moves, values)
        metrics = {"explained_variance": explained_variance(self.in_rewards(values), returns), "moves": len(values)}
        advantages = returns - self.in_rewards(values)
        if options.get("normalize_values"):
            self.moments.update(returns, ranks)
        targets = (returns - self.moments.mean) / self.moments.std

        sequences, count = sequences_of(moves["seat"], self.length), options["nminibatches"]
        size = count * math.ceil(batch_size_for(len(sequences), usual) / count)
        rows = sequences[np.resize(self.run.rng.permutation(len(sequences)), size)].ravel()
        old_values = targets - advantages / self.moments.std  # in the new units, so that the advantages stay
        of_critic = targets.astype(np.float32), old_values.astype(np.float32)
        columns = moves["obs"], moves["samples"], *of_critic, moves["neglogps"], moves["starts"]
        memory = moves["memory"] if self.policy.training_state_width else None
        batch = Batch(*(None if x is None else x[rows] for x in (*columns, moves.get("mask"), memory)))
        orders = np.array([self.run.rng.permutation(size) for _ in range(options["noptepochs"])], np.int32)
        minibatches = (
            orders.reshape(-1, 1, size // count) * self.length + np.arange(self.length, dtype=np.int32)[:, None]
        )
        lr, cliprange, value_clip, ent_coef = (schedule() for schedule in self.schedules)
        now = Coefficients(lr, cliprange, value_clip, ent_coef, options["target_kl"])
        metrics |= self.update(batch, minibatches, now)
        self.policy.observe(batch.obs)
        return {f"{streams.member.name}/{name.rpartition('/')[2]}": value for name, value in metrics.items()}

    def appraise(self, moves: kit.Moves, chosen: Any = slice(None)) -> Any:
        """The critic's outputs for the `chosen` moves. Those that have no neglogps yet get the present policy's."""
        if not len(obs := moves["obs"][chosen]):
            return None
        mask = moves["mask"][chosen] if "mask" in moves else None
        scores = self.policy.evaluate(obs, moves["samples"][chosen], self.state_in(moves["memory"][chosen]), mask=mask)
        known = moves["neglogps"][chosen]
        moves["neglogps"][chosen] = np.where(np.isnan(known), scores.neglogps, known)
        return scores.values

    def returns(self, moves: kit.Moves, values: np.ndarray) -> np.ndarray:
        """Generalised advantage estimation along each agent's own moves, plus the values."""
        ends, values = kit.ends_of_chains(moves), self.in_rewards(values)
        next_values = np.append(values[1:], 0)
        later = self.policy.evaluate(moves["next_obs"][ends], state=self.state_in(moves["next_memory"][ends])).values
        next_values[ends] = self.in_rewards(later) * ~moves["is_terminal"][ends]
        gamma, rewards = self.options["gamma"], moves["rewards"] * self.streams.reward_factor
        deltas = rewards + gamma * next_values - values
        return values + discount_with_boundaries(deltas, np.append(True, ends[:-1]), gamma * self.options["lam"])

    def in_rewards(self, values: np.ndarray) -> np.ndarray:
        return self.moments.mean + self.moments.std * values.astype(np.float64)

    def state_in(self, memory: np.ndarray) -> np.ndarray | None:
        return memory if self.policy.training_state_width else None
