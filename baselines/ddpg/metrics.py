"""DDPG's log keys: those of an epoch, and those of an evaluation."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from .agent import Agent

ROWS_AT_ONCE = 256
SUMS = ("steps", "actions", "action_squares", "updates", "actor_loss", "critic_loss", "adaptations", "distance")


class Epoch:
    """This rank's sums over an epoch. Only `summary` asks the networks or the other ranks, so a cycle stays cheap."""

    def __init__(self, run: kit.Run, agent: Agent, replay: kit.Replay, cycles: int) -> None:
        self.run, self.agent, self.replay, self.cycles = run, agent, replay, cycles
        self.reference: list[np.ndarray] = []
        """Observations and actions that are drawn once, and scored in each summary."""
        self.clear()

    def clear(self) -> None:
        self.sums = dict.fromkeys(SUMS, 0.0)
        self.episodes: list[Sequence[float]] = []

    def add(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self.sums[name] += float(amount)

    def add_rollout(self, actions: Sequence[np.ndarray], episodes: Sequence[Any]) -> None:
        rows = np.concatenate(actions, dtype=np.float64)
        self.add(steps=len(rows), actions=rows.sum(), action_squares=np.square(rows).sum())
        self.episodes += [(episode.total_reward, episode.length) for episode in episodes]

    def progress(self, run: kit.Run) -> dict[str, Any]:
        return {
            "rollout/return_history": run.episodes.mean_return,
            "total/duration": (elapsed := run.clock.elapsed),
            "total/steps_per_second": run.steps / elapsed,
            "total/episodes": run.episodes.count,
            "total/epochs": math.ceil(run.update / self.cycles),
            "total/steps": run.steps,
        }

    def losses(self) -> dict[str, float]:
        """The means so far, on which all ranks agree."""
        if not (updates := self.sums["updates"]):
            return {}
        return {
            "train/loss_actor": self.sums["actor_loss"] / updates,
            "train/loss_critic": self.sums["critic_loss"] / updates,
            "train/param_noise_distance": self.sums["distance"] / max(self.sums["adaptations"], 1),
        }

    def summary(self, batch_size: int) -> dict[str, Any]:
        """All ranks call this together."""
        own = self.sums, self.episodes, self.mean_value(), self.reference_metrics(batch_size)
        sums, episodes, values, references = zip(*self.run.communicator.gather(own), strict=True)
        returns, lengths = np.reshape([episode for of_rank in episodes for episode in of_rank], (-1, 2)).T
        steps = [of_rank["steps"] for of_rank in sums]
        action_mean, action_square = (
            sum(of_rank[name] for of_rank in sums) / (sum(steps) * self.agent.policy.actions.size)
            for name in ("actions", "action_squares")
        )
        return {
            "rollout/return": mean_and_std(returns)[0],
            "rollout/return_std": mean_and_std(returns)[1],
            "rollout/return_history_std": mean_and_std(self.run.episodes.get_state()["returns"])[1],
            "rollout/episode_steps": mean_and_std(lengths)[0],
            "rollout/episodes": len(returns),
            "rollout/actions_mean": action_mean,
            "rollout/actions_std": math.sqrt(max(action_square - action_mean**2, 0)),
            "rollout/Q_mean": float(np.average(values, weights=steps)),
            **{key: float(np.mean([of_rank[key] for of_rank in references])) for key in references[0]},
            **self.scale_metrics(),
        }

    def mean_value(self) -> float:
        slots = self.replay.table.newest_slots(min(int(self.sums["steps"]), len(self.replay)))
        pieces = np.array_split(slots, math.ceil(len(slots) / ROWS_AT_ONCE))
        return float(np.concatenate([self.agent.policy.state_values(self.replay.obs(part)) for part in pieces]).mean())

    def reference_metrics(self, batch_size: int) -> dict[str, float]:
        policy, run = self.agent.policy, self.run
        rng = np.random.default_rng([run.seed, run.communicator.rank, run.steps])  # logging must leave run.rng alone
        if not self.reference:
            slots = (rng.random(batch_size) * len(self.replay)).astype(np.intp)  # no demonstrations
            self.reference = [self.replay.obs(slots), self.replay.table["actions"][slots]]
        obs, stored_actions = self.reference
        actions = np.tanh(policy.graph_outputs(obs))
        arrays = {
            "Q": policy.q_values(obs, stored_actions),
            "actor_Q": policy.q_values(obs, actions),
            "action": actions,
        }
        if policy.parameter_noise is not None:
            arrays["perturbed_action"] = np.tanh(policy.perturbed_outputs(obs, policy.draw_offset(rng)))
        return {
            f"reference_{name}_{kind}": value
            for name, array in arrays.items()
            for kind, value in zip(("mean", "std"), mean_and_std(array), strict=True)
        }

    def scale_metrics(self) -> dict[str, float]:
        agent, noise = self.agent, self.agent.policy.parameter_noise
        metrics = {} if noise is None else noise.get_stats()
        if (statistics := agent.observation_statistics()) is not None:
            metrics["obs_rms_mean"], metrics["obs_rms_std"] = (float(x.mean()) for x in statistics)
        if agent.return_scale is not None:
            metrics["ret_rms_mean"], metrics["ret_rms_std"] = map(float, agent.return_scale.mean_and_std())
        return metrics

    def get_state(self) -> kit.State:
        return {"sums": dict(self.sums), "episodes": list(self.episodes), "reference": self.reference}

    def set_state(self, state: kit.State) -> None:
        self.sums, self.episodes, self.reference = state["sums"], state["episodes"], state["reference"]


class Observer:
    """A `kit.EvaluationObserver` that values the states of an evaluation, and may show them."""

    def __init__(self, agent: Agent, max_episode_steps: int, render: bool) -> None:
        self.policy, self.max_episode_steps, self.render = agent.policy, max_episode_steps, render
        self.history: deque[float] = deque(maxlen=100)
        self.waiting: list[np.ndarray] = []
        self.values: list[float] = []
        self.show: Any = None

    def watch(self, env: Any, obs: Any) -> None:
        if len(self.waiting) * env.num_envs >= ROWS_AT_ONCE:
            self.value_waiting()
        self.waiting.append(self.policy.spec.encode_raw(obs)[0].copy())
        if self.render:
            self.show = self.show or kit.viewer(env)
            self.show()

    def value_waiting(self) -> None:
        self.values += self.policy.state_values(np.concatenate(self.waiting)).tolist()
        self.waiting = []

    def metrics(self, result: Any) -> dict[str, float]:
        self.value_waiting()
        self.history.extend(result.returns.tolist())
        values, self.values = self.values, []
        return {
            "eval/return": float(result.returns.mean()),
            "eval/return_history": float(np.mean(self.history)),
            "eval/Q": float(np.mean(values)),
            "eval/episodes": len(result.returns),
        }

    def get_state(self) -> kit.State:
        return {"history": list(self.history)}

    def set_state(self, state: kit.State) -> None:
        self.history.extend(state["history"])


def mean_and_std(values: Any) -> tuple[float, float]:
    return (float(np.mean(values)), float(np.std(values))) if len(values) else (math.nan, math.nan)
