"""DDPG's evaluation, which has log keys and a length limit of its own."""

from collections import deque
from typing import Any

import numpy as np

from baselines._envs.global_random import keeping_global_random_state
from baselines._storage.state_file import State
from baselines._training.evaluation import play_episodes
from baselines._training.periodic_evaluation import PeriodicEvaluation, log_keys
from baselines.ddpg._epoch import ROWS_AT_ONCE
from baselines.ddpg._showing import viewer

_HISTORY = 100


class Evaluation(PeriodicEvaluation):
    def __init__(self, *arguments: Any, longest_episode: int, render: bool) -> None:
        super().__init__(*arguments)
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
            waiting.append(model._interface.encode_raw(obs)[0].copy())
            show()
            return act(obs, starts, infos)

        with keeping_global_random_state():
            result = play_episodes(
                watched_act, self._env, self._options.eval_episodes, self._seed, self._longest_episode
            )
        value_waiting()
        self._history.extend(result.returns.tolist())
        return log_keys(result) | {
            "eval/return": float(result.returns.mean()),
            "eval/return_history": float(np.mean(self._history)),
            "eval/Q": float(np.mean(values)),
            "eval/episodes": len(result.returns),
        }
