"""Filling the replay from the training env."""

import math
from typing import Any

import numpy as np

from baselines._storage.state_file import State
from baselines._training.evaluation import success_in
from baselines._training.run import Run
from baselines._training.stepper import Stepper
from baselines.her._goals import GoalEnv
from baselines.her._infos import as_infos
from baselines.her._model import Model
from baselines.her._replay import HindsightReplay


class Collector(Stepper):
    def __init__(self, run: Run, goal_env: GoalEnv, model: Model, replay: HindsightReplay) -> None:
        super().__init__(run.env, model._interface, run.bootstrap_time_limits, checks_each_step=True)
        self._run, self._goal_env, self._model, self._replay = run, goal_env, model, replay
        self._successes: list[bool] = []

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self._replay.end_episodes()

    def collect(self, steps: int) -> None:
        """Explore for this many steps of each env. Episodes go on from one call to the next."""
        split = self._goal_env.layout.split
        for _ in self.turns(steps):
            o, ag, g = split(self.inputs)
            u = self._model._explore(self.inputs, self._run.rng)
            _, endings = self.step(self._model._unit.to_env(u))
            o_2, ag_2, _ = split(self.inputs)
            is_terminal, ends_any_goal = np.zeros((2, len(u)), bool)
            for ending in endings:
                index, info = ending.env_index, ending.info
                o_2[index], ag_2[index], _ = split(self.last_input(ending, must_be_finite=ending.is_cut_short))
                is_terminal[index] = not ending.is_cut_short
                ends_any_goal[index] = is_terminal[index] and not self._ended_by_goal(ag_2[index], g[index], info)
                if (success := success_in(info)) is not None:
                    self._successes.append(bool(success))
            rows = {"o": o, "ag": ag, "g": g, "u": u, "o_2": o_2, "ag_2": ag_2}
            rows |= {"is_terminal": is_terminal, "ends_any_goal": ends_any_goal}
            if real := self.in_line(rows | {"infos": list(self.infos), "is_last": self.starts}):
                self._replay.add(real, real.pop("infos"), real.pop("is_last"))

    def success_rate(self, forget: bool) -> float:
        """Of the episodes that have ended on all ranks, since they were last forgotten."""
        successes, episodes = self._run.communicator.sum(np.array([sum(self._successes), len(self._successes)], float))
        if forget:
            self._successes = []
        return successes / episodes if episodes else math.nan

    def get_state(self) -> State:
        return super().get_state() | {"successes": list(self._successes)}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._successes = list(state["successes"])

    def _ended_by_goal(self, achieved: np.ndarray, goal: np.ndarray, info: dict[str, Any]) -> bool:
        """As against by a deadline or a fall, which would have come with any other goal too."""
        if info.get("TimeLimit.truncated"):
            return False
        if not self._goal_env.judges_termination:
            return bool(success_in(info))
        return bool(self._goal_env.terminations(achieved[None], goal[None], as_infos(info))[0])
