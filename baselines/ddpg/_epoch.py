"""What an epoch has seen, and the log row that tells of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._replay.store import ReplayStore
from baselines._storage.state_file import State
from baselines._training.episodes import Episode
from baselines._training.run import Run
from baselines.ddpg._model import Model

ROWS_AT_ONCE = 256
_SUMS = ("steps", "actions", "action_squares", "updates", "actor_loss", "critic_loss", "adaptations", "distance")


class Epoch:
    """This rank's sums. Only `full_row` asks the networks or the other ranks, so that a short cycle stays cheap."""

    def __init__(self, run: Run, model: Model, replay: ReplayStore) -> None:
        self._run, self._model, self._replay = run, model, replay
        self._reference: list[np.ndarray] = []
        self.clear()

    def clear(self) -> None:
        self._sums = dict.fromkeys(_SUMS, 0.0)
        self._episodes: list[Sequence[float]] = []

    def add_actions(self, actions: np.ndarray) -> None:
        flat = actions.ravel().astype(np.float64)
        self._add(steps=len(actions), actions=flat.sum(), action_squares=flat.dot(flat))

    def add_episodes(self, episodes: list[Episode]) -> None:
        self._episodes += [(episode.total_reward, episode.length) for episode in episodes]

    def add_losses(self, losses: np.ndarray) -> None:
        actor_loss, critic_loss = losses.sum(axis=0).tolist()
        self._add(updates=len(losses), actor_loss=actor_loss, critic_loss=critic_loss)

    def add_distance(self, distance: float) -> None:
        self._add(adaptations=1, distance=distance)

    def short_row(self, epochs: int) -> dict[str, Any]:
        """The keys that cost nothing, and that all ranks agree on."""
        run, sums = self._run, self._sums
        row = {
            "rollout/return_history": run.episodes.mean_return,
            "total/duration": (elapsed := run.clock.elapsed),
            "total/steps_per_second": run.steps / elapsed,
            "total/episodes": run.episodes.count,
            "total/epochs": epochs,
            "total/steps": run.steps,
        }
        if sums["updates"]:
            row["train/loss_actor"] = sums["actor_loss"] / sums["updates"]
            row["train/loss_critic"] = sums["critic_loss"] / sums["updates"]
            row["train/param_noise_distance"] = sums["distance"] / max(sums["adaptations"], 1)
        return row

    def full_row(self, epochs: int, batch_size: int) -> dict[str, Any]:
        """All ranks call this together."""
        own = self._sums, self._episodes, self._mean_value(), self._reference_figures(batch_size)
        sums, episodes, values, references = zip(*self._run.communicator.gather(own), strict=True)
        returns, lengths = np.reshape([episode for of_rank in episodes for episode in of_rank], (-1, 2)).T
        steps = [of_rank["steps"] for of_rank in sums]
        action_mean, action_square = (
            sum(of_rank[name] for of_rank in sums) / (sum(steps) * self._model._unit.size)
            for name in ("actions", "action_squares")
        )
        return {
            **self.short_row(epochs),
            "rollout/return": _mean_and_std(returns)[0],
            "rollout/return_std": _mean_and_std(returns)[1],
            "rollout/return_history_std": _mean_and_std(self._run.episodes.get_state()["returns"])[1],
            "rollout/episode_steps": _mean_and_std(lengths)[0],
            "rollout/episodes": len(returns),
            "rollout/actions_mean": action_mean,
            "rollout/actions_std": math.sqrt(max(action_square - action_mean**2, 0)),
            "rollout/Q_mean": float(np.average(values, weights=steps)),
            **{key: float(np.mean([of_rank[key] for of_rank in references])) for key in references[0]},
            **self._scale_figures(),
        }

    def get_state(self) -> State:
        return {"sums": dict(self._sums), "episodes": list(self._episodes), "reference": self._reference}

    def set_state(self, state: State) -> None:
        self._sums, self._episodes, self._reference = state["sums"], state["episodes"], state["reference"]

    def _add(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self._sums[name] += float(amount)

    def _mean_value(self) -> float:
        slots = self._replay.table.newest_slots(min(int(self._sums["steps"]), len(self._replay)))
        pieces = np.array_split(slots, math.ceil(len(slots) / ROWS_AT_ONCE))
        return float(np.concatenate([self._model._state_values(self._replay.inputs(part)) for part in pieces]).mean())

    def _reference_figures(self, batch_size: int) -> dict[str, float]:
        model, run = self._model, self._run
        rng = np.random.default_rng([run.seed, run.communicator.rank, run.steps])  # logging must leave `run.rng` alone
        if not self._reference:
            slots = self._replay.uniform_slots(rng, (batch_size,))
            self._reference = [self._replay.inputs(slots), self._replay.table["actions"][slots]]
        inputs, stored_actions = self._reference
        actions = np.tanh(model._graph_outputs(inputs))
        arrays = {
            "Q": model._graph_values(inputs, stored_actions),
            "actor_Q": model._graph_values(inputs, actions),
            "action": actions,
        }
        if model._perturbed is not None:
            arrays["perturbed_action"] = np.tanh(model._noisy_outputs(rng, inputs))
        return {
            f"reference_{name}_{kind}": figure
            for name, array in arrays.items()
            for kind, figure in zip(("mean", "std"), _mean_and_std(array), strict=True)
        }

    def _scale_figures(self) -> dict[str, float]:
        model = self._model
        figures = {} if model._perturbed is None else model._parameter_noise.get_stats()
        if model._input_scale is not None:
            figures["obs_rms_mean"], figures["obs_rms_std"] = (float(x.mean()) for x in model._input_scale.current())
        if model._return_scale is not None:
            figures["ret_rms_mean"], figures["ret_rms_std"] = map(float, model._return_scale.mean_and_std())
        return figures


def _mean_and_std(values: Any) -> tuple[float, float]:
    return (float(np.mean(values)), float(np.std(values))) if len(values) else (math.nan, math.nan)
