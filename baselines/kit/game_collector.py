"""`GameCollector`: plays a team's games, hands each learner its moves, and keeps each member's score."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from baselines._envs.games import ACTS, CENTRAL, RETURNS, STEP_REWARDS, blank
from baselines._envs.spaces import leaves, map_leaves, pick, stacker
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._training.finite import non_finite
from baselines.kit.collector import Collector
from baselines.kit.members import Seats, View
from baselines.kit.run import Run
from baselines.kit.self_play import Pool
from baselines.kit.streams import Streams

_WINDOW = 100
_SNAPSHOTS_IN_A_RUN = 40


class Scoreboard:
    """The latest returns of each member: in each game, the mean of the agents that it played."""

    def __init__(self, names: Sequence[str]) -> None:
        self.returns: dict[str, deque[float]] = {name: deque(maxlen=_WINDOW) for name in names}

    def get_state(self) -> State:
        return {name: list(returns) for name, returns in self.returns.items()}

    def set_state(self, state: State) -> None:
        for name, returns in self.returns.items():
            returns.extend(state[name])


class GameCollector(Collector):
    """Get it from `Lineup.collector`. An update calls `play`, lets the learners learn, and ends with `finish`.

    The agents of each of the `teams` learn from the mean of their rewards.
    """

    def __init__(
        self,
        run: Run,
        seats: Sequence[Seats],
        central_spaces: dict[str, Space],
        teams: Sequence[Sequence[str]],
        pool: Pool | None,
        snapshot_interval: int | None,
    ) -> None:
        super().__init__(run.env, run.spec)
        self._run, self.seats, self._central_spaces = run, seats, central_spaces
        self._pool, self._snapshot_interval = pool, snapshot_interval
        self._learners = [x for x in seats if isinstance(x, Streams)]
        self._scores = run.track("scores", Scoreboard([x.member.name for x in seats]), shared=True)
        self._games: list[tuple[int, dict[str, float], int | None]] = []
        self._stack_joint = stacker(run.spec.observation_space)
        self._envs = np.arange(run.env.num_envs)
        self._opponents, self._sides = np.full(len(self._envs), -1), np.zeros(len(self._envs), int)
        side_of = {agent: side for side, agents in enumerate(pool.sides if pool else ()) for agent in agents}
        self._sides_of_seats = [np.array([side_of.get(agent, -1) for agent in x.member.agents]) for x in seats]
        self._views: list[View] = []
        self._shared_statistics: list[Any] = []
        self._team_means = None
        if teams:
            members = np.array([np.isin(run.model.game.agents, team) for team in teams], float)
            self._team_means = (members / members.sum(1, keepdims=True)).T @ members

    def begin(self, obs: Any) -> None:
        self._note_statistics()
        for seats in self.seats:
            seats.begin()
        if self._pool and not self._pool.snapshots:
            self._pool.add(0)
        self._draw_opponents(self._envs)
        self._see(obs, self.env.reset_infos, self._envs)

    def play(self, steps: int) -> None:
        """Step each env so many times."""
        if self._run.options.callbacks:  # they may have changed the weights
            for streams in self._learners:
                streams.policy.refresh()
        for _ in range(steps):
            actions: dict[str, Any] = {}
            for place, view in enumerate(self._views):
                actions |= self._actions_of(place, view)
            obs, _, dones, infos = self._step(self._for_each_env(actions))
            self.count, self.starts, self.infos = self.count + 1, dones, infos
            if len(ended := np.flatnonzero(dones)):
                self._end_games(ended, infos)
                infos = [self.env.reset_infos[env] if dones[env] else info for env, info in enumerate(infos)]
            self._see(obs, infos, self._envs)

    def finish(self) -> dict[str, float]:
        """Share statistics and scores between the ranks, take a snapshot if one is due, and give the log keys."""
        run, ranks, pool = self._run, self._run.communicator, self._pool
        run.record()
        shared = ranks.gather((self._games, [streams.spec.masks_actions for streams in self._learners]))
        self._games = []
        for _, returns, result in sorted((game for games, _ in shared for game in games), key=lambda game: game[0]):
            for name, value in returns.items():
                self._scores.returns[name].append(value)
            if pool and result is not None:
                pool.results.append(result)
        for place, streams in enumerate(self._learners if ranks.size > 1 else ()):
            streams.spec.masks_actions = any(masks[place] for _, masks in shared)
            if streams.spec.normalizer:
                streams.spec.normalizer._merge_ranks(ranks, self._shared_statistics[place])
        self._note_statistics()
        if pool and run.crossed(self._snapshot_interval or max(run.total_steps // _SNAPSHOTS_IN_A_RUN, 1)):
            pool.add(run.steps)
        means = {f"return/{name}": sum(x) / len(x) for name, x in self._scores.returns.items() if x}
        return means | (pool.metrics() if pool else {})

    def get_state(self) -> State:
        return {
            "obs": [part for _, part in leaves(self.spec.observation_space, self.obs)],
            "steps": self.count,
            "seats": [seats.get_state() for seats in self.seats],
            "opponents": self._opponents,
            "sides": self._sides,
        }

    def set_state(self, state: State) -> None:
        parts = iter(state["obs"])
        self.obs, self.count = map_leaves(lambda _: next(parts), self.spec.observation_space), state["steps"]
        self._opponents, self._sides = np.array(state["opponents"]), np.array(state["sides"])
        for seats, own in zip(self.seats, state["seats"], strict=True):
            seats.set_state(own)
        self._views = [seats.view(self.obs) for seats in self.seats]
        self._note_statistics()

    def _note_statistics(self) -> None:
        if self._run.communicator.size > 1:
            normalizers = (streams.spec.normalizer for streams in self._learners)
            self._shared_statistics = [normalizer and normalizer._get_statistics() for normalizer in normalizers]

    def _actions_of(self, place: int, view: View) -> dict[str, Any]:
        seats, rng = self.seats[place], self._run.rng
        if not isinstance(seats, Streams):
            return seats.play(view, rng, not seats.member.deterministic)
        seats.act(actions := seats.new_actions())
        if self._pool:
            opponents = np.where(view.status == ACTS, self._players(place, self._envs), -1)
            for snapshot in np.unique(opponents[opponents >= 0]):
                rows, model = np.flatnonzero(opponents == snapshot), self._pool.snapshots[snapshot][seats.member.name]
                seats.put(actions, rows, seats.choices_of(model, view, rows, rng))
        return seats.by_agent(actions)

    def _for_each_env(self, actions: dict[str, Any]) -> list[dict[str, Any]]:
        spaces = dict(self.env.action_space.items())
        columns = [
            actions[x]
            if type(actions[x]) is np.ndarray
            else [pick(space, actions[x], env) for env in self._envs.tolist()]
            for x, space in spaces.items()
        ]
        return [dict(zip(spaces, row, strict=True)) for row in zip(*columns, strict=True)]

    def _players(self, place: int, envs: np.ndarray) -> np.ndarray:
        """For a member's seats in these envs, the snapshot that plays each, or -1 for the member itself."""
        sides = self._sides_of_seats[place]
        return np.where((sides >= 0) & (sides != self._sides[envs, None]), self._opponents[envs, None], -1).ravel()

    def _see(self, joint: Any, infos: Sequence[dict[str, Any]], envs: np.ndarray, is_over: bool = False) -> None:
        central = {name: self._central(name, infos) for name in self._central_spaces}
        self._check_finite(joint, central, envs)
        rounds = None
        if self._team_means is not None:  # a turn-based env would pay each agent's part at another time
            rewards, rounds = zip(
                *(x.get(STEP_REWARDS, (np.zeros(len(self._team_means)), 0)) for x in infos), strict=True
            )
            joint = joint | {"agent_rewards": np.array(rewards) @ self._team_means}
        views = [seats.view(joint, central) for seats in self.seats]
        for place, (seats, view) in enumerate(zip(self.seats, views, strict=True)):
            rows = seats.rows_of(envs)
            if isinstance(seats, Streams):
                seats.see(view, rows, self._players(place, envs) < 0, is_over, rounds)
            else:
                seats.forget(view, rows, is_over)
        if not is_over:
            self.obs, self._views = joint, views

    def _central(self, name: str, infos: Sequence[dict[str, Any]]) -> Any:
        space = self._central_spaces[name]
        try:
            parts = (info[CENTRAL][name] for info in infos)
            batch = stacker(space)([blank(space) if part is None else part for part in parts])
            return map_leaves(lambda leaf, x: x.reshape(len(infos), *leaf.shape), space, batch)
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(
                f"The env's {name} doesn't fit its space, {space} ({error}). Correct that, or change critic_input."
            ) from error

    def _check_finite(self, joint: Any, central: dict[str, Any], envs: np.ndarray) -> None:
        """A normaliser would spread one NaN over all agents and envs."""
        spaces = self.spec.observation_space["observations"]  # type: ignore[index]
        parts = [(f"observation of {x}", space, joint["observations"][x]) for x, space in spaces.items()]
        parts += [(name, self._central_spaces[name], batch) for name, batch in central.items()]
        arrays = [(name, x) for name, space, batch in parts for _, x in leaves(space, batch) if x.dtype.kind == "f"]
        for name, array in (*arrays, ("reward", joint["agent_rewards"])):
            if not math.isfinite(np.vdot(array, array)):
                for place in np.argwhere(~np.isfinite(array))[:1]:
                    raise non_finite(name, array[tuple(place)], int(envs[place[0]]), self.count)

    def _end_games(self, envs: np.ndarray, infos: Sequence[dict[str, Any]]) -> None:
        last = [infos[env] for env in envs]
        self._see(self._stack_joint([info["terminal_observation"] for info in last]), last, envs, is_over=True)
        for env, info in zip(envs.tolist(), last, strict=True):
            self._note_end(env, info)
            returns, of_members = info.get(RETURNS, {}), {}
            for place, seats in enumerate(self.seats):
                players = zip(seats.member.agents, self._players(place, np.array([env])), strict=True)
                if own := [returns[agent] for agent, player in players if player < 0 and agent in returns]:
                    of_members[seats.member.name] = sum(own) / len(own)
            pool = self._pool if self._opponents[env] >= 0 else None
            self._games.append((self.count, of_members, pool.result(self._sides[env], returns) if pool else None))
        self._draw_opponents(envs)

    def _draw_opponents(self, envs: np.ndarray) -> None:
        for env in envs if self._pool else ():
            self._opponents[env], self._sides[env] = self._pool.draw(self._run.rng)  # type: ignore[union-attr]
