"""HER's episodes: those that explore and fill the replay, and the noiseless tests."""

import math
from typing import Any

import numpy as np

from baselines import kit

from .agent import Agent
from .replay import HindsightReplay


class GoalCollector(kit.Collector):
    """Also tells an end at the goal from any other, and counts the successes."""

    def __init__(self, *args: Any, goal_env: kit.GoalEnv, **options: Any) -> None:
        super().__init__(*args, **options)
        self.goal_env = goal_env
        self.successes: list[bool] = []

    def fill(self, replay: HindsightReplay, policy: kit.Policy, rng: np.random.Generator, steps: int) -> None:
        """Explore for this many steps of each env. Episodes go on from one call to the next."""
        split = self.goal_env.layout.split
        for _ in self.turns(steps):
            (o, ag, g), u = split(self.obs), policy.act(self.obs, rng)
            _, endings = self.step(self.to_env(u))
            o_2, ag_2, _ = split(self.obs)
            is_terminal, ends_any_goal = np.zeros((2, len(u)), bool)
            for ending in endings:
                index, info = ending.env_index, ending.info
                o_2[index], ag_2[index], _ = split(self.last_obs(ending, must_be_finite=ending.is_cut_short))
                is_terminal[index] = not ending.is_cut_short
                ends_any_goal[index] = is_terminal[index] and not self._ended_by_goal(ag_2[index], g[index], info)
                if (success := kit.success_in(info)) is not None:
                    self.successes.append(bool(success))
            rows = {"o": o, "ag": ag, "g": g, "u": u, "o_2": o_2, "ag_2": ag_2}
            rows |= {"is_terminal": is_terminal, "ends_any_goal": ends_any_goal}
            if real := self.in_line(rows | {"infos": list(self.infos), "is_last": self.starts}):
                replay.add(real, real.pop("infos"), real.pop("is_last"))

    def success_rate(self, ranks: kit.Communicator) -> float:
        """Of the `successes` of all ranks, which call this together."""
        successes, episodes = ranks.sum(np.array([sum(self.successes), len(self.successes)], float))
        return successes / episodes if episodes else math.nan

    def get_state(self) -> kit.State:
        return super().get_state() | {"successes": list(self.successes)}

    def set_state(self, state: kit.State) -> None:
        super().set_state(state)
        self.successes = list(state["successes"])

    def _ended_by_goal(self, achieved: np.ndarray, goal: np.ndarray, info: dict[str, Any]) -> bool:
        """As against by a deadline or a fall, which would have come with any other goal too."""
        if info.get("TimeLimit.truncated"):
            return False
        if not self.goal_env.judges_termination:
            return bool(kit.success_in(info))
        return bool(self.goal_env.terminations(achieved[None], goal[None], kit.InfoStore.of_one(info))[0])


def play_tests(
    run: kit.Run, agent: Agent, episodes: int, with_targets: bool, max_steps: int | None, epoch: int
) -> dict[str, float]:
    """The log keys of so many noiseless episodes on each rank. All ranks call this together."""
    seen, split = [], agent.inputs.layout.split

    def act(obs: Any, starts: Any, infos: Any) -> np.ndarray:
        seen.append(encoded := run.spec.observations.encode(obs))
        actions = agent.ask(split(encoded), of_targets=True)[0] if with_targets else agent.policy.act(encoded)
        return agent.policy.actions.to_env(actions)

    rng = np.random.default_rng([run.seed, run.communicator.rank, run.update])
    result = run.trial_env().play(act, episodes, rng, max_steps)
    successes = math.nan if result.successes is None else result.successes.sum()
    _, values = agent.ask(split(np.concatenate(seen)), of_targets=with_targets)
    sums = np.array([episodes, successes, result.returns.sum(), values.sum(), len(values)], float)
    count, successes, returns, value_sum, steps = run.communicator.sum(sums).tolist()
    return {
        "test/episode": int(count) * (epoch + 1),
        "test/success_rate": successes / count,
        "test/return": returns / count,
        "test/mean_Q": value_sum / steps,
    }
