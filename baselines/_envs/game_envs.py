"""PettingZoo's envs as Gymnasium envs, so that monitors, workers, videos and checkpoints treat them like any other.

One step is a step of a parallel env, or one move of a turn-based one. Its observation says for each agent what it
sees, whether it acts next or has just finished, what it was paid, and which actions it may take.
"""

import copy
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from baselines._arguments import options_of, takes_any_keyword
from baselines._envs.adapter import Adapter
from baselines._envs.coding import ActionCoder
from baselines._envs.exploration import uniform_among
from baselines._envs.games import (
    ACTS,
    CENTRAL,
    IDLE,
    PARTS,
    RETURNS,
    STEP_REWARDS,
    TERMINATED,
    TRUNCATED,
    CriticInput,
    Game,
    blank,
)
from baselines._envs.spaces import as_gymnasium_space
from baselines._errors import NonFiniteError, UsageError

_NOT_MERGED = ("action_mask", "episode", "terminal_observation")


def adapted_game(env: Any) -> "GameEnv":
    return TurnBasedGame(env) if hasattr(type(env), "last") else ParallelGame(env)


class GameEnv(Adapter):
    """Its rewards add up to the mean return of the agents that took part, and it ends when nobody acts."""

    central_inputs: tuple[CriticInput, ...] = ()
    """Those that its infos hold. They cost time, so only a run with a central critic asks for them."""
    gives_step_rewards = False

    def __init__(self, old_env: Any) -> None:
        self._name = str(getattr(old_env, "metadata", {}).get("name", type(old_env).__name__))
        ids = list(getattr(old_env, "possible_agents", ()))
        if not ids or len(set(map(str, ids))) < len(ids):
            raise UsageError(
                f"{self._name} has to list all agents that may ever appear, each with a name of its own. Set "
                "possible_agents in its __init__."
            )
        if not (takes_any_keyword(old_env.reset) or "seed" in options_of(old_env.reset)):
            raise UsageError(f"The reset of {self._name} takes no seed. Write reset(self, seed=None, options=None).")
        self._ids, self._places = ids, {agent: place for place, agent in enumerate(ids)}
        game = Game(*({str(x): self._space_of(old_env, kind, x) for x in ids} for kind in ("observation", "action")))
        self.observation_space, self.action_space = game.observation_space, spaces.Dict([*game.action_spaces.items()])
        self.metadata = dict(getattr(old_env, "metadata", {}))
        self.render_mode = getattr(old_env, "render_mode", None)
        self._names, self._blanks = game.agents, {x: blank(space) for x, space in game.observation_spaces.items()}
        self._mask_columns = {name: (part.start, part.stop) for name, part in game.mask_columns.items()}
        self._mask_count = spaces.flatdim(game.observation_space["action_masks"])  # type: ignore[index]
        self._returns: dict[str, float] = {}
        self._mean_return = 0.0
        self._shown: dict[str, Any] = {}
        self._infos: list[Any] = []
        self._stuck: list[str] = []
        self._masks = np.ones(self._mask_count, np.int8)
        self.old_env = old_env

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._returns, self._mean_return = {}, 0.0
        self._clear()
        info = self._start({"seed": seed} | ({} if options is None else {"options": options}))
        obs, info = self._result(info)
        if ACTS not in obs["status"]:
            raise UsageError(f"{self._name} has no agent after its reset. Let reset fill the list agents.")
        return obs, info

    def step(self, action: Mapping[str, Any]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._clear()
        obs, info = self._result(self._play(action))
        status, before = obs["status"].tolist(), self._mean_return
        self._mean_return = sum(self._returns.values()) / len(self._returns)
        if ACTS in status:
            return obs, self._mean_return - before, False, False, info
        is_cut_short = TRUNCATED in status
        return obs, self._mean_return - before, not is_cut_short, is_cut_short, info | {RETURNS: dict(self._returns)}

    def render(self) -> Any:
        return self.old_env.render()

    def allowed_actions(self) -> dict[str, Any]:
        """Always the same for a state, and within its masks: for trial steps, at which an env mustn't raise."""
        actions, rng = blank(self.action_space), np.random.default_rng(0)
        for name, (start, stop) in self._mask_columns.items():
            space = self.action_space[name]  # type: ignore[index]
            actions[name] = ActionCoder(space).to_env(uniform_among(space, self._masks[start:stop] != 0, rng))[0]
        return actions

    def state_space_if_any(self) -> Space | None:
        """That of `state()`. Where the env doesn't declare one, it is reset to show a state."""
        env = self.old_env
        if (declared := getattr(env, "state_space", None)) is not None:
            return as_gymnasium_space(declared)
        try:
            env.reset()
            state = np.asarray(env.state())
        except (AttributeError, NotImplementedError):
            return None
        if state.dtype.kind not in "biuf":
            raise UsageError(f"The state of {self._name} is no array of numbers. Give the env a state_space.")
        if state.dtype == np.uint8:
            return spaces.Box(0, 255, state.shape, np.uint8)
        return spaces.Box(-np.inf, np.inf, state.shape, np.float64)

    def _start(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Reset the env, and `_show` its agents. It gives `_state()`, as `_play` does."""
        raise NotImplementedError

    def _note_step(self, rewards: Mapping[Any, Any], movers_in_round: int) -> None:
        if self.gives_step_rewards:
            self._shown[STEP_REWARDS] = np.array([np.sum(rewards.get(x, 0.0)) for x in self._ids]), 1 / movers_in_round

    def _play(self, actions: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def _unshown(self, agent: Any) -> Any:
        """What a central critic sees of an idle agent."""
        return self._blanks[str(agent)]

    def _space_of(self, env: Any, kind: str, agent: Any) -> Space:
        try:
            return as_gymnasium_space(getattr(env, f"{kind}_space")(agent))
        except (AttributeError, LookupError) as error:
            raise UsageError(
                f"{self._name} has no {kind} space for {agent!r} ({error!r}). Give it a method {kind}_space(agent) "
                "that works before the first reset."
            ) from error

    def _clear(self) -> None:
        count = len(self._ids)
        parts = dict(self._blanks), np.zeros(count, np.int8), np.zeros(count), np.ones(self._mask_count, np.int8)
        self._shown, self._infos, self._stuck = dict(zip(PARTS, parts, strict=True)), [], []

    def _place(self, agent: Any) -> int:
        try:
            return self._places[agent]
        except KeyError:
            raise UsageError(f"{self._name} has an agent {agent!r} that possible_agents lacks. Add it there.") from None

    def _number(self, agent: Any, reward: Any) -> float:
        try:
            reward = float(reward if isinstance(reward, float | int) else np.reshape(reward, ()))
        except (TypeError, ValueError):
            raise UsageError(f"The reward of {agent} in {self._name} is {reward!r:.60}. Give one number.") from None
        if not math.isfinite(reward):
            raise NonFiniteError(f"The reward of {agent} in {self._name} is {reward}. Check the env.")
        return reward

    def _pay(self, agent: Any, reward: Any) -> None:
        name, reward = self._names[place := self._place(agent)], self._number(agent, reward)
        self._shown["agent_rewards"][place] += reward
        if reward or name in self._returns:  # some envs pay 0 to agents that never join
            self._returns[name] = self._returns.get(name, 0.0) + reward

    def _show(self, agent: Any, status: int, obs: Any, info: Any) -> None:
        name = self._names[place := self._place(agent)]
        if obs is None and status == ACTS:
            raise UsageError(f"{name} is to act in {self._name}, but got no observation. Give each of agents one.")
        self._returns.setdefault(name, 0.0)
        self._shown["status"][place] = TERMINATED if obs is None else status  # with no observation there is no value
        if obs is not None:
            self._shown["observations"][name] = obs
        if info:
            self._infos.append(info)
        mask = obs.get("action_mask") if isinstance(obs, Mapping) else None
        mask = info.get("action_mask") if mask is None and info else mask
        if mask is not None and name in self._mask_columns and status != TERMINATED:
            self._show_mask(name, mask, status)

    def _show_mask(self, name: str, mask: Any, status: int) -> None:
        (start, stop), space = self._mask_columns[name], self.action_space[name]  # type: ignore[index]
        is_plain = type(mask) is np.ndarray and mask.shape == (stop - start,) and isinstance(space, spaces.Discrete)
        if not (mask.any() if is_plain else any(map(np.any, mask if isinstance(mask, tuple | list) else [mask]))):
            if status == ACTS:  # as parallel envs show that it is another's turn
                self._shown["status"][self._names.index(name)] = IDLE
                self._stuck.append(name)
            return
        try:
            allowed = mask != 0 if is_plain else ActionCoder(space).allowed(mask, 1)[0]
        except UsageError as error:
            raise UsageError(f"For {name} in {self._name}, {error}") from None
        self._shown["action_masks"][start:stop] = allowed

    def _state(self) -> dict[str, Any]:
        """None once all have terminated: it has no value, and some envs have taken their world apart by then."""
        if "state" not in self.central_inputs:
            return {}
        return {"state": None if self._have_all_terminated() else copy.deepcopy(self.old_env.state())}

    def _have_all_terminated(self) -> bool:
        return not {ACTS, TRUNCATED} & set(self._shown["status"].tolist())

    def _result(self, central: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        obs, info = self._shown, _merged(self._infos)
        info |= {STEP_REWARDS: obs.pop(STEP_REWARDS)} if STEP_REWARDS in obs else {}
        if self._stuck and ACTS not in obs["status"]:
            raise UsageError(
                f"For {self._stuck[0]} in {self._name}, action_mask allows no action. Allow one, or end it."
            )
        if "observations" in self.central_inputs:
            shown = zip(self._ids, obs["status"].tolist(), obs["observations"].values(), strict=True)
            central["observations"] = copy.deepcopy([x if status else self._unshown(id_) for id_, status, x in shown])
        self._shown, self._infos, self._masks = {}, [], obs["action_masks"]  # a checkpoint needs no more
        return obs, info | {CENTRAL: central} if central else info


class ParallelGame(GameEnv):
    """All agents that are in the game act at once."""

    def __init__(self, old_env: Any) -> None:
        self._acting: list[Any] = []
        super().__init__(old_env)

    def _start(self, keywords: dict[str, Any]) -> dict[str, Any]:
        observations, infos = self._dicts(self.old_env.reset(**keywords), "reset", "observations, infos")
        self._acting = list(self.old_env.agents)
        for agent in self._acting:
            self._show(agent, ACTS, observations.get(agent), infos.get(agent))
        return self._state()

    def _play(self, actions: Mapping[str, Any]) -> dict[str, Any]:
        env, form = self.old_env, "observations, rewards, terminations, truncations, infos"
        result = env.step({agent: actions[self._names[self._place(agent)]] for agent in env.agents})
        observations, rewards, terminations, truncations, infos = self._dicts(result, "step", form)
        acted, self._acting = self._acting, []
        for agent in dict.fromkeys([*acted, *env.agents]):
            status = TERMINATED if terminations.get(agent) else TRUNCATED if truncations.get(agent) else ACTS
            if status == ACTS and agent in env.agents:
                self._acting.append(agent)
            elif agent not in acted:  # it finished earlier, and the env has left it in the list
                continue
            elif status == ACTS:
                status = TERMINATED
            self._show(agent, status, observations.get(agent), infos.get(agent))
        for agent, reward in rewards.items():
            self._pay(agent, reward)
        self._note_step(rewards, 1)
        return self._state()

    def _dicts(self, result: Any, method: str, form: str) -> Any:
        names, advice = form.split(", "), f"Return dicts by agent: {form}."
        if not isinstance(result, tuple | list) or len(result) != len(names):
            found = f"{len(result)} values" if isinstance(result, tuple | list) else f"a {type(result).__name__}"
            raise UsageError(f"The {method} of {self._name} gave {found}. {advice}")
        for name, part in zip(names, result, strict=True):
            if type(part) is not dict and not isinstance(part, Mapping):
                raise UsageError(f"The {method} of {self._name} gave a {type(part).__name__} as {name}. {advice}")
        return result


class TurnBasedGame(GameEnv):
    """One agent acts at a time. It gets what it has earned since its last move when its next turn comes."""

    def __init__(self, old_env: Any) -> None:
        self._owed: dict[Any, float] = {}
        """By agent, the sum of the env's `rewards` since its last turn."""
        super().__init__(old_env)

    def _start(self, keywords: dict[str, Any]) -> dict[str, Any]:
        self.old_env.reset(**keywords)
        self._owed = {}
        return self._find_mover()

    def _play(self, actions: Mapping[str, Any]) -> dict[str, Any]:
        env, playing = self.old_env, list(self.old_env.agents)
        env.step(actions[str(env.agent_selection)])
        for agent, reward in (rewards := env.rewards).items():
            self._owed[agent] = self._owed.get(agent, 0.0) + self._number(agent, reward)
        self._note_step(rewards, len(playing))
        removed = [x for x in playing if x not in env.agents] if playing != env.agents else []
        for agent in removed:  # it gets no last turn
            self._show(agent, TERMINATED, None, None)
            self._pay(agent, self._owed.pop(agent, 0.0))
        return self._find_mover()

    def _have_all_terminated(self) -> bool:
        return all(self.old_env.terminations[agent] for agent in self.old_env.agents)

    def _check_is_owed(self, agent: Any, reward: float) -> None:
        """Where the env's two accounts differ, either may be the wrong one."""
        if not math.isclose(reward, owed := self._owed.pop(agent, 0.0), rel_tol=1e-4, abs_tol=1e-5):
            raise UsageError(
                f"In {self._name}, last() pays {agent} {reward:g}, but its rewards since its last turn add up to "
                f"{owed:g}. In each step, set _cumulative_rewards of the mover to 0, set rewards anew for all agents, "
                "and end with _accumulate_rewards()."
            )

    def _find_mover(self) -> dict[str, Any]:
        """Agents that have finished come first, and leave with a step of None."""
        env, state, finished = self.old_env, self._state(), []
        while env.agents and (agent := env.agent_selection) not in finished:
            obs, reward, terminated, truncated, info = env.last()
            has_finished = terminated or truncated
            status = TERMINATED if terminated else TRUNCATED if truncated else ACTS
            self._show(agent, status, copy.deepcopy(obs) if has_finished else obs, info)
            self._check_is_owed(agent, self._number(agent, reward))
            self._pay(agent, reward)
            if not has_finished:
                return state
            finished.append(agent)
            env.step(None)
        if env.agents:
            raise UsageError(
                f"{self._name} keeps selecting {env.agent_selection}, which has finished. Begin its step with a call "
                "of self._was_dead_step(action) for such an agent."
            )
        return state

    def _unshown(self, agent: Any) -> Any:
        return self.old_env.observe(agent) if agent in self.old_env.agents else super()._unshown(agent)


def _merged(infos: list[Any]) -> dict[str, Any]:
    """For each key, the mean of the agents' numbers, or whether any of their flags is set."""
    found: dict[str, list[Any]] = {}
    for info in infos:
        for key, value in info.items():
            if isinstance(value, numbers.Real | np.bool_) and key not in _NOT_MERGED:
                found.setdefault(key, []).append(value)
    return {key: any(x) if isinstance(x[0], bool | np.bool_) else sum(x) / len(x) for key, x in found.items()}
