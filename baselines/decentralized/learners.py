"""The gradient steps of SAC, TD3 and DQN on one member's moves. Their options count its moves, over all ranks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.schedules import LinearSchedule

_STRETCH = 4
"""A seat's moves wait until they are this many times n_step, since no return runs from one stretch into the next."""
_RECENT_ENDS = 0.99


class ReplayLearner:
    """Call `learn` every `period` steps of the envs, on all ranks. A subclass has `train`."""

    usable: tuple[str, ...] = ("lr", "gamma", "batch_size", "buffer_size", "learning_starts", "train_freq")
    usable += ("gradient_steps", "n_step")

    def __init__(self, lineup: kit.Lineup, streams: kit.Streams, options: Mapping[str, Any]) -> None:
        self.run, self.streams, self.options, self.policy = lineup.run, streams, options, streams.policy
        self.agent, self.lr = streams.member.model.agent, self.run.schedule("lr", options["lr"])
        alpha = options["prioritized_replay_alpha"] if options.get("prioritized_replay") else None
        self.replay = lineup.replay(streams, options["buffer_size"], alpha)
        self.update = lineup.compile(streams, self.agent.update, is_stacked=True)
        self.period = math.ceil(options["train_freq"] / sum(self.run.communicator.gather(len(streams.rows))))
        self.stored = self.stored_before = 0
        self.terminal_share = 0.0
        """Among the recent ends of this rank's agents. The replay can't tell: to it each stretch ends an episode."""
        streams.choose = self.choose

    @property
    def n_step(self) -> int:
        return self.options["n_step"] or (3 if self.terminal_share > 0.5 else 1)

    def choose(self, obs: np.ndarray, mask: Any, memory: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        if self.run.is_from_scratch and self.stored <= self.options["learning_starts"]:
            return self.policy.uniform(self.run.rng, len(obs)).astype(np.float32), {}
        return self.policy.act(obs, self.run.rng), {}

    def learn(self) -> kit.Metrics:
        self.store(self.streams.take())
        counts = self.run.communicator.gather(self.replay.table.added)
        self.stored_before, self.stored = self.stored, sum(counts)
        if self.stored <= self.options["learning_starts"] or not all(counts):
            return {}
        due, metrics = self.crossed(self.options["train_freq"]), {}
        batch_bytes = self.options["batch_size"] * self.replay.transition_bytes
        for count in kit.in_stacks(self.options["gradient_steps"], batch_bytes) * due:  # few sizes, each compiled once
            metrics = self.train((count, self.options["batch_size"]))
        name = self.streams.member.name
        return {f"{name}/{key.rpartition('/')[2]}": float(np.mean(stack[-1])) for key, stack in metrics.items()}

    def train(self, shape: tuple[int, int]) -> kit.Metrics:
        raise NotImplementedError

    def crossed(self, period: int) -> int:
        return self.stored // period - max(self.stored_before, self.options["learning_starts"]) // period

    def store(self, moves: kit.Moves) -> None:
        """Seat after seat. The last of a stretch is marked as an end at which the value goes on."""
        if not moves:
            return
        seats, least = moves["seat"], _STRETCH * self.n_step if self.n_step > 1 else 1
        is_ready = (np.bincount(seats) >= least) | (np.bincount(seats, moves["is_last"]) > 0)
        self.streams.keep(kit.rows_of_moves(moves, ~is_ready[seats]))
        moves = kit.rows_of_moves(moves, is_ready[seats])
        for is_terminal in moves["is_terminal"][moves["is_last"]]:
            self.terminal_share += (1 - _RECENT_ENDS) * (is_terminal - self.terminal_share)
        moves |= {"actions": moves["samples"], "is_last": kit.ends_of_chains(moves)}
        for row in range(len(moves["seat"])):
            self.replay.add(**{name: column[row : row + 1] for name, column in moves.items() if name in _STORED})

    def get_state(self) -> kit.State:
        return {"replay": self.replay.get_state(), "stored": self.stored, "terminal_share": self.terminal_share}

    def set_state(self, state: kit.State) -> None:
        self.replay.set_state(state["replay"])
        self.stored, self.terminal_share = state["stored"], state["terminal_share"]


_STORED = ("obs", "actions", "rewards", "next_obs", "next_mask", "is_terminal", "is_last")


class SacLearner(ReplayLearner):
    usable = (*ReplayLearner.usable, "tau", "ent_coef", "target_entropy", "initial_ent_coef", "policy_delay")
    usable += ("num_critics", "critic_dropout", "critic_layer_norm", "critic_keys")

    def train(self, shape: tuple[int, int]) -> kit.Metrics:
        batches = self.replay.sample(self.run.rng, shape, self.options["gamma"], self.n_step)
        return self.update(
            batches, *self.run.rng.standard_normal((2, *batches.actions.shape), np.float32), lr=self.lr()
        )


class Td3Learner(ReplayLearner):
    usable = (*ReplayLearner.usable, "tau", "policy_delay", "action_noise", "target_noise", "target_noise_clip")
    usable += ("output_l2", "critic_keys")

    def train(self, shape: tuple[int, int]) -> kit.Metrics:
        batches = self.replay.sample(self.run.rng, shape, self.options["gamma"], self.n_step)
        return self.update(batches, self.run.rng.standard_normal(batches.actions.shape, np.float32), lr=self.lr())


class DqnLearner(ReplayLearner):
    usable = (*ReplayLearner.usable, "exploration_fraction", "exploration_final_eps", "target_network_update_freq")
    usable += ("prioritized_replay", "prioritized_replay_alpha", "prioritized_replay_beta0", "prioritized_replay_eps")
    usable += ("hiddens", "dueling", "layer_norm", "noisy_sigma", "huber")

    def __init__(self, lineup: kit.Lineup, streams: kit.Streams, options: Mapping[str, Any]) -> None:
        super().__init__(lineup, streams, options)
        total = self.run.arguments["total_timesteps"]
        self.epsilon = LinearSchedule(options["exploration_fraction"] * total, options["exploration_final_eps"]).value
        self.beta = LinearSchedule(total, 1, options["prioritized_replay_beta0"]).value
        self.update_target = kit.compile_function(self.agent.update_target, xla=False)

    def choose(self, obs: np.ndarray, mask: Any, memory: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        self.policy.epsilon = self.epsilon(self.run.steps)
        return self.policy.act(obs, self.run.rng, mask), {}

    def learn(self) -> kit.Metrics:
        self.policy.epsilon, metrics = self.epsilon(self.run.steps), super().learn()
        if self.crossed(self.options["target_network_update_freq"]) > 0:
            self.update_target()
        return metrics

    def train(self, shape: tuple[int, int]) -> kit.Metrics:
        rng, options, replay = self.run.rng, self.options, self.replay
        slots, weights = replay.draw(rng, shape, self.beta(self.run.steps))
        noises = tuple([self.agent.online.draw_noise(rng, shape[0], 1) for _ in range(3)])
        metrics = self.update(replay.transitions(slots, options["gamma"], self.n_step), weights, noises, lr=self.lr())
        errors = np.abs(metrics.pop("errors"), dtype=np.float64)
        if weights is not None and np.isfinite(errors).all():  # otherwise the run is about to stop and say why
            replay.priorities.update(slots, errors + options["prioritized_replay_eps"])
        return metrics


class Replays:
    """Those of all learners, as the one object that only the newest checkpoint holds."""

    def __init__(self, learners: Sequence[ReplayLearner]) -> None:
        self.learners = {learner.streams.member.name: learner for learner in learners}

    def get_state(self) -> kit.State:
        return {name: learner.get_state() for name, learner in self.learners.items()}

    def set_state(self, state: kit.State) -> None:
        for name, learner in self.learners.items():
            learner.set_state(state[name])
