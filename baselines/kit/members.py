"""`Member`: what plays some agents of a team. `Seats`: those agents in each env of a vector env."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from baselines._envs.coding import ActionCoder
from baselines._envs.exploration import uniform_among
from baselines._envs.games import ACTS, TERMINATED, CriticInput, Game, blank, blank_batch
from baselines._envs.old_protocol import accepts
from baselines._envs.spaces import layout, leaves, map_leaves, pick
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines.kit.model import Model, holds

OBSERVATION, AGENT_ID, CENTRAL_INPUT = "observation", "agent_id", "central_input"
"""The keys of a member's observations, where it sees more than the agent's own. A Dict keeps its own keys."""
OFFERED = ("action_mask", "agent", "rng")
"""The keywords that a function which plays an agent may take."""


@dataclasses.dataclass
class Member:
    """One model, one function or random play, for one or more agents that have equal spaces.

    Attributes:
        ids: Each agent's number, if the model sees that.
        critic_input: What the model's critic sees besides, if it is a central one.
        function: Gets an agent's observation, and action_mask, agent and rng if it has keywords of those names.
        deterministic: Whether a frozen model takes its best actions while others train.
        options: Those of a learner from a map of agents, with what its preset added.
    """

    name: str
    agents: list[str]
    kind: str
    """learner, frozen, function or random."""
    model: Any = None
    ids: dict[str, int] | None = None
    critic_input: CriticInput | None = None
    function: Callable[..., Any] | None = None
    deterministic: bool = True
    options: State | None = None

    def seen_space(self, own: Space, central: Space | None) -> Space:
        more: dict[str, Any] = {AGENT_ID: spaces.Discrete(max(self.ids.values()) + 1)} if self.ids else {}
        more |= {CENTRAL_INPUT: central} if self.critic_input else {}
        parts = dict(own.items()) if isinstance(own, spaces.Dict) else {OBSERVATION: own}
        for key in more.keys() & parts.keys():
            raise UsageError(f"The observations of {self.name} have a key {key}, which a team adds itself. Rename it.")
        return spaces.Dict([*parts.items(), *more.items()]) if more else own

    def seen(self, own: Space, obs: Any, ids: Any, central: Any = None) -> Any:
        """One observation or a batch as the model takes it. A policy never reads `central`, which may be left out."""
        if not (self.ids or self.critic_input):
            return obs
        seen = dict(obs) if isinstance(own, spaces.Dict) and isinstance(obs, Mapping) else {OBSERVATION: obs}
        if self.critic_input and central is None:
            central = blank_batch(self.model.spec.observation_space[CENTRAL_INPUT], np.shape(ids))
        return seen | ({AGENT_ID: ids} if self.ids else {}) | ({CENTRAL_INPUT: central} if self.critic_input else {})

    def action_of(self, agent: str, space: Any, obs: Any, mask: Any, rng: np.random.Generator) -> Any:
        """That of a member without a model, for one observation."""
        if self.kind == "random":
            if mask is not None:
                return ActionCoder(space).to_env(uniform_among(space, np.asarray(mask, bool), rng))[0]
            space = copy.deepcopy(space)
            space.seed(int(rng.integers(2**31)))
            return space.sample()
        if self.function is None:
            raise UsageError(
                f"{agent} was played by a function, which no file can hold. Give it again, as in "
                f"baselines.load(path, agents={{{agent!r}: function}}), or on the command line another player, as in "
                f'--agents=\'{{"{agent}": "random"}}\'.'
            )
        offered = dict(zip(OFFERED, (mask, agent, rng), strict=True))
        action = self.function(obs, **{key: offered[key] for key in self._keywords})
        try:
            fits = all(np.size(x) == np.prod(leaf.shape) and holds(leaf, x) for leaf, x in leaves(space, action))
        except (LookupError, TypeError, ValueError):
            fits = False
        if not fits:
            raise UsageError(f"The function for {agent} gave {action!r:.60}. Let it return one of {layout(space)}.")
        return map_leaves(lambda leaf, x: np.reshape(x, leaf.shape).astype(leaf.dtype)[()], space, action)

    def get_state(self) -> State:
        """Without the model's."""
        return {x.name: getattr(self, x.name) for x in dataclasses.fields(self) if x.name not in ("model", "function")}

    @functools.cached_property
    def _keywords(self) -> list[str]:
        """Those that the function takes. Reading its signature costs more than most moves do."""
        return [key for key in OFFERED if self.function and accepts(self.function, key)]


def check_alike(game: Game, name: str, agents: Sequence[str], advice: str) -> None:
    for agent in agents[1:]:
        (seen, done), (first_seen, first_done) = kind_of(game, agent), kind_of(game, agents[0])
        if (seen, done) != (first_seen, first_done):
            part = f"observes {seen} and {agents[0]} {first_seen}"
            part = part if seen != first_seen else f"acts in {done} and {agents[0]} in {first_done}"
            raise UsageError(f"The agents of {name} can't share weights: {agent} {part}. {advice}")


def kind_of(game: Game, agent: str) -> tuple[str, str]:
    """Like agents have the same. The bounds of actions count, since they give a policy's outputs their meaning."""
    actions = game.action_spaces[agent]
    bounds = [f"{x.low.tolist()} to {x.high.tolist()}" for (x,) in leaves(actions) if isinstance(x, spaces.Box)]
    return layout(game.observation_spaces[agent]), " from ".join([layout(actions), *bounds])


class View(NamedTuple):
    """What a step shows a member. Each array has a row for each of its agents in the first env, then the second."""

    status: np.ndarray
    rewards: np.ndarray
    obs: Any
    masks: Any


class Seats:
    """Plays a member's agents in `num_envs` envs, and keeps their recurrent state."""

    def __init__(self, member: Member, game: Game, num_envs: int) -> None:
        self.member, self.count = member, len(member.agents)
        self.rows = np.arange(num_envs * self.count)
        self._own, self._actions = (x[member.agents[0]] for x in (game.observation_spaces, game.action_spaces))
        self._columns = [game.agents.index(agent) for agent in member.agents]
        masks = [game.mask_columns.get(agent) for agent in member.agents]
        self._mask_columns = np.array([np.r_[x] for x in masks if x]) if masks[0] else None
        self._ids = np.array([(member.ids or {}).get(agent, 0) for agent in member.agents])
        self._blanks = map_leaves(lambda _, x: np.repeat([x], len(self.rows), 0), self._actions, blank(self._actions))
        policy = member.model and member.model.policy
        width = getattr(policy, "training_state_width", 0) if member.kind == "learner" else 0
        self.memory = np.zeros((len(self.rows), width or getattr(policy, "state_width", 0)), np.float32)

    def begin(self) -> None:
        """The envs start anew."""
        self.memory[:] = 0

    def view(self, joint: Any, central: Mapping[str, Any] | None = None) -> View:
        """`joint` is a batch of an adapted env's observations, and `central` has a batch for each critic's input."""
        member, envs, of_agents = self.member, len(joint["status"]), joint["observations"]

        def interleaved(leaf: Any, *parts: np.ndarray) -> np.ndarray:
            return np.stack(parts, 1).reshape(-1, *leaf.shape) if parts[1:] else parts[0]

        obs = map_leaves(interleaved, self._own, *(of_agents[agent] for agent in member.agents))
        shared = None
        if central and member.critic_input and member.kind == "learner":
            space = member.model.spec.observation_space[CENTRAL_INPUT]
            shared = map_leaves(lambda _, x: np.repeat(x, self.count, 0), space, central[member.critic_input])
        columns = self._mask_columns
        return View(
            joint["status"][:, self._columns].ravel(),
            joint["agent_rewards"][:, self._columns].ravel(),
            member.seen(self._own, obs, np.tile(self._ids, envs), shared),
            None if columns is None else joint["action_masks"][:, columns].reshape(-1, columns.shape[1]) != 0,
        )

    def rows_of(self, envs: np.ndarray) -> np.ndarray:
        return self.rows.reshape(-1, self.count)[envs].ravel()

    def forget(self, view: View, rows: np.ndarray, is_over: Any = False) -> None:
        """Clear the state of those among the view's `rows` that have finished."""
        if self.memory.size:
            self.memory[rows[(view.status >= TERMINATED) | is_over]] = 0

    def new_actions(self) -> Any:
        """A batch with a row for each seat, in which those of idle agents stay blank."""
        return map_leaves(lambda _, x: x.copy(), self._actions, self._blanks)

    def put(self, actions: Any, rows: np.ndarray, chosen: Any) -> None:
        for leaf, whole, part in leaves(self._actions, actions, chosen):
            whole[rows] = np.reshape(part, (-1, *leaf.shape))

    def by_agent(self, actions: Any) -> dict[str, Any]:
        def of_agent(place: int) -> Any:
            return map_leaves(lambda _, x: x[place :: self.count], self._actions, actions)

        return {agent: of_agent(place) for place, agent in enumerate(self.member.agents)}

    def play(self, view: View, rng: np.random.Generator, explores: bool) -> dict[str, Any]:
        """The actions of a member that doesn't learn now, by agent."""
        actions, rows = self.new_actions(), np.flatnonzero(view.status == ACTS)
        if self.member.model is not None and len(rows):
            self.put(actions, rows, self.choices_of(self.member.model, view, rows, rng if explores else None))
        for row in rows.tolist() if self.member.model is None else ():
            agent, mask = self.member.agents[row % self.count], None if view.masks is None else view.masks[row]
            action = self.member.action_of(agent, self._actions, pick(self._own, view.obs, row), mask, rng)
            self.put(actions, np.array([row]), action)
        return self.by_agent(actions)

    def choices_of(self, model: Model, view: View, rows: np.ndarray, rng: np.random.Generator | None) -> Any:
        space, width = model.spec.dict_space or model.spec.observation_space, model.policy.state_width
        obs, masks = map_leaves(lambda _, x: x[rows], space, view.obs), None if view.masks is None else view.masks[rows]
        chosen, state = model._predict(model.policy.outputs, rng, obs, self.memory[rows, :width], None, masks)
        if width:
            self.memory[rows, :width] = state
        return chosen

    def get_state(self) -> State:
        return {"memory": self.memory}

    def set_state(self, state: State) -> None:
        self.memory = np.array(state["memory"])
