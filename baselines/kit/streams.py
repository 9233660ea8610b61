"""`Streams`: the moves of a learning member, each closed by the next thing that its agent is shown."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from baselines._envs.games import ACTS, IDLE, TERMINATED, TRUNCATED, Game
from baselines._envs.spaces import map_leaves
from baselines._replay.scales import Scales
from baselines._storage.state_file import State
from baselines.kit.members import Member, Seats, View

Moves: TypeAlias = dict[str, np.ndarray]
"""Columns with a row for each move.

seat tells whose it is. obs, mask, memory and starts are from before it, and next_obs, next_mask and next_memory from
its agent's next turn or end. rewards are the env's own, summed until then. is_last marks the agent's end, and
is_terminal one after which there is no value. There are no masks where actions can't have any.
"""
Choice: TypeAlias = Callable[[np.ndarray, Any, np.ndarray], tuple[np.ndarray, dict[str, Any]]]


def rows_of_moves(moves: Moves, rows: Any) -> Moves:
    return {name: column[rows] for name, column in moves.items()}


def ends_of_chains(moves: Moves) -> np.ndarray:
    """Whether the next row is anything but the same agent's next move."""
    goes_on = (moves["seat"][1:] == moves["seat"][:-1]) & ~moves["starts"][1:]
    return moves["is_last"] | ~np.append(goes_on, False)


class Streams(Seats):
    """Agents may wait, leave and join, so each seat has its own number of moves.

    Attributes:
        choose: The learner sets it. From encoded observations, masks and recurrent states to samples and further
            columns, among which next_memory is the new state.
        keeps_raw: Whether the moves have observations from before the normaliser, for a replay that has `scales`.
        open: The columns of each seat's latest move, which `is_open` says is still waiting for its outcome.
        moves_made: On this rank.
    """

    choose: Choice

    def __init__(self, member: Member, game: Game, num_envs: int, gamma: float, bootstrap_time_limits: bool) -> None:
        super().__init__(member, game, num_envs)
        self.spec, self.policy, self._gamma = member.model.spec, member.model.policy, gamma
        self._bootstraps, self.keeps_raw = bootstrap_time_limits, False
        self.scales = self.spec.normalizer and Scales(self.spec.normalizer, self.spec.observations)
        self.open: Moves = {}
        self.moves_made = 0
        self._closed: list[Moves] = []
        self.begin()

    @property
    def reward_factor(self) -> float:
        return self.scales.reward_factor if self.scales else 1.0

    def begin(self) -> None:
        """Give up the open moves, since the envs start anew."""
        seats = len(self.rows)
        self.is_open, self._is_due, self._has_left = (np.zeros(seats, bool) for _ in range(3))
        self._is_new, self._weights, self._returns = np.ones(seats, bool), np.ones(seats), np.zeros(seats)
        super().begin()

    def see(self, view: View, rows: np.ndarray, is_own: np.ndarray, is_over: bool, rounds: Any = None) -> None:
        """Take in a step of the seats `rows`. `is_own` is false where a snapshot plays. `is_over` ends their games.

        With `rounds`, a leaver's last move goes on earning, and each step discounts that by so many rounds of moves.
        """
        status, has_left = view.status, self._has_left[rows]
        is_due, has_finished = (status == ACTS) & is_own, (status >= TERMINATED) | is_over
        closes = self.is_open[rows] & ((status != IDLE) | is_over)
        if self.open:
            self.open["rewards"][rows] += view.rewards * self._weights[rows]
        if rounds is not None and not is_over:
            self._has_left[rows] = stays = has_left | (closes & has_finished)
            self._weights[rows[stays]] *= self._gamma ** np.repeat(rounds, self.count)[stays]
            closes &= ~stays | is_due
        if (shown := closes | is_due).any():
            obs = self._encoded(view.obs, shown, is_due)
            if closes.any():
                is_cut_short = (status == TRUNCATED) & self._bootstraps
                is_last = (has_finished | has_left)[closes]
                ends = {"is_last": is_last, "is_terminal": is_last & ~is_cut_short[closes]}
                ends |= {} if view.masks is None else {"next_mask": view.masks[closes]}
                self._close(rows[closes], ends | {"next_obs": obs[closes[shown]]})
            masks = {} if view.masks is None else {"mask": view.masks[is_due]}
            self._write(rows[is_due], {"obs": obs[is_due[shown]], "rewards": np.zeros(is_due.sum()), **masks})
            if masks and not (self.spec.masks_actions or masks["mask"].all()):
                self.spec.masks_actions = True
        self._is_due[rows] = is_due
        self._is_new[rows[has_finished]] = True
        self.forget(view, rows, is_over)

    def act(self, actions: Any) -> None:
        """Put the choices of the seats whose turn it is into `actions`, and open their moves."""
        if not len(rows := np.flatnonzero(self._is_due)):
            return
        obs, memory = self.open["obs"][rows], self.memory[rows]
        obs = self.scales.standardize(obs) if self.keeps_raw and self.scales else obs
        samples, columns = self.choose(obs, self.open["mask"][rows] if "mask" in self.open else None, memory)
        self.memory[rows] = columns.setdefault("next_memory", memory)
        self._write(rows, {"samples": samples, "memory": memory, "starts": self._is_new[rows], **columns})
        self.is_open[rows], self._is_new[rows] = True, False
        self.moves_made += len(rows)
        self.put(actions, rows, self.policy.actions.to_env(samples))

    def take(self) -> Moves:
        """The closed moves, seat after seat and each seat's in their order. It is empty if there are none."""
        parts, self._closed = self._closed, []
        if not parts:
            return {}
        moves = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return rows_of_moves(moves, np.argsort(moves["seat"], kind="stable"))

    def keep(self, moves: Moves) -> None:
        """Hand back the newest moves of some seats, for the next `take`."""
        if moves and len(moves["seat"]):
            self._closed.insert(0, moves)

    def get_state(self) -> State:
        self.keep(closed := self.take())
        flags = {name: getattr(self, name) for name in _PER_SEAT}
        return super().get_state() | flags | {"open": self.open, "closed": closed, "moves_made": self.moves_made}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        vars(self).update({name: np.array(state[name]) for name in _PER_SEAT})
        self.open, self._closed = {name: np.array(x) for name, x in state["open"].items()}, []
        self.moves_made = state["moves_made"]
        self.keep(state["closed"])

    def _encoded(self, obs: Any, shown: np.ndarray, is_due: np.ndarray) -> np.ndarray:
        """The rows that are `shown`, after the statistics have taken in those that are acted on."""
        space, normalizer = self.spec.observation_space, self.spec.normalizer

        def rows(chosen: np.ndarray) -> Any:
            return obs if chosen.all() else map_leaves(lambda _, x: x[chosen], space, obs)

        if normalizer and is_due.any():
            normalizer._observe(rows(is_due))
        is_raw = self.keeps_raw or not normalizer
        return self.spec.observations.encode(rows(shown) if is_raw else normalizer.normalize_obs(rows(shown)))

    def _close(self, rows: np.ndarray, outcome: Moves) -> None:
        moves = rows_of_moves(self.open, rows) | outcome | {"seat": rows}
        self._closed.append(moves)
        self.is_open[rows], self._has_left[rows], self._weights[rows] = False, False, 1
        if (normalizer := self.spec.normalizer) and normalizer.ret_rms is not None:
            returns = self._gamma * self._returns[rows] + moves["rewards"]
            normalizer.ret_rms.update(returns)
            normalizer._largest_reward = max(normalizer._largest_reward, float(np.abs(moves["rewards"]).max()))
            self._returns[rows] = returns * ~moves["is_last"]

    def _write(self, rows: np.ndarray, columns: dict[str, Any]) -> None:
        for name, values in columns.items():
            if name not in self.open:
                self.open[name] = np.zeros((len(self.rows), *values.shape[1:]), values.dtype)
            self.open[name][rows] = values


_PER_SEAT = ("is_open", "_is_due", "_has_left", "_is_new", "_weights", "_returns")
