"""Where a run of DDPG differs from the others: it may end by epochs, and its evaluation has log keys of its own."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from baselines._envs.global_random import keeping_global_random_state
from baselines._storage.state_file import State
from baselines._training.evaluation import play_episodes
from baselines._training.limits import OPEN_END, Limits
from baselines._training.periodic_evaluation import PeriodicEvaluation
from baselines._training.run import Run
from baselines.ddpg._epoch import ROWS_AT_ONCE
from baselines.ddpg._showing import viewer

_DEFAULT_EPOCHS = 500
_HISTORY = 100


class _EarlierLimit(Limits):
    def steps(self, total_timesteps: int, steps_per_update: int) -> int:
        return min(total_timesteps or OPEN_END, self.updates * steps_per_update or OPEN_END)


class EpochRun(Run):
    """An update of the run is a cycle. `limits` are for `updates`."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        steps = arguments["total_timesteps"]
        super().__init__("ddpg", {**arguments, "total_timesteps": steps or 0})
        self.has_steps = steps != 0
        epochs = arguments["nb_epochs"] or (_DEFAULT_EPOCHS if steps is None else 0)
        self.limits = _EarlierLimit(updates=epochs * arguments["nb_epoch_cycles"] if self.has_steps else 0)

    def _start(self, shares: list[int]) -> None:
        longest_episode = self._arguments["nb_epoch_cycles"] * self._arguments["nb_eval_steps"]
        self._evaluation = _Evaluation(self._evaluation, longest_episode, self._arguments["render_eval"])
        super()._start(shares)


class _Evaluation(PeriodicEvaluation):
    """Takes the place of one that is open."""

    def __init__(self, opened: PeriodicEvaluation, longest_episode: int, render: bool) -> None:
        vars(self).update(vars(opened))
        self._longest_episode, self._render = longest_episode, render
        self._history: deque[float] = deque(maxlen=_HISTORY)

    def get_state(self) -> State:
        return {**super().get_state(), "history": list(self._history)}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._history.extend(state["history"])

    def _play(self) -> dict[str, float]:
        model, act, show = self._model, self._model._actor(None), viewer(self._env, self._render)
        waiting: list[np.ndarray] = []
        values: list[float] = []

        def value_waiting() -> None:
            values.extend(model._state_values(np.concatenate(waiting)).tolist())
            waiting.clear()

        def watched_act(obs: Any, starts: Any, infos: Any) -> Any:
            if len(waiting) * self._env.num_envs >= ROWS_AT_ONCE:
                value_waiting()
            waiting.append(model._interface.inputs_from_raw(obs)[0].copy())
            show()
            return act(obs, starts, infos)

        with keeping_global_random_state():
            result = play_episodes(
                watched_act, self._env, self._options.eval_episodes, self._seed, self._longest_episode
            )
        value_waiting()
        self._history.extend(result.returns.tolist())
        scores = {
            "eval/return": float(result.returns.mean()),
            "eval/return_history": float(np.mean(self._history)),
            "eval/Q": float(np.mean(values)),
            "eval/episodes": len(result.returns),
            "eval_eprewmean": float(result.returns.mean()),
            "eval_eplenmean": float(result.lengths.mean()),
        }
        return scores if result.successes is None else scores | {"eval_success_rate": float(result.successes.mean())}
