"""`Game`: the agents of a PettingZoo env, and the form in which its adapter shows them."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import Space, spaces

from baselines._envs.spaces import ARRAY_SPACES, layout, map_leaves, readable
from baselines._errors import UsageError

IDLE, ACTS, TERMINATED, TRUNCATED = range(4)
"""An agent's status. An idle one waits for its turn, or isn't in the game."""
CENTRAL, RETURNS = "central_inputs", "agent_returns"
"""Keys of the infos: what central critics see, and at a game's end the return of each agent that took part."""

STEP_REWARDS = "step_rewards"
"""Another: what this very step paid each agent, and what share of a round of moves it was."""

CriticInput: TypeAlias = Literal["state", "observations"]

PARTS = ("observations", "status", "agent_rewards", "action_masks")


def is_game(thing: Any) -> bool:
    """Whether it is a PettingZoo env, or the class of one. Their spaces are methods."""
    has_methods = all(callable(getattr(thing, name, None)) for name in ("observation_space", "action_space", "step"))
    kind = thing if isinstance(thing, type) else type(thing)
    return has_methods and (hasattr(thing, "possible_agents") or any(map(is_of_pettingzoo, kind.__mro__)))


def is_of_pettingzoo(thing: Any) -> bool:
    home = getattr(thing, "__module__", None) or getattr(thing, "__name__", "")
    return str(home).partition(".")[0] in ("pettingzoo", "mpe2")


def blank(space: Space) -> Any:
    """The element that is nearest to zero, which stands for an agent that shows nothing or takes no action."""

    def of_leaf(leaf: Any) -> Any:
        if isinstance(leaf, spaces.Box):
            return np.clip(0, leaf.low, leaf.high).astype(leaf.dtype)
        is_array: bool = isinstance(leaf, ARRAY_SPACES)
        return np.zeros(leaf.shape, leaf.dtype) + getattr(leaf, "start", 0) if is_array else None

    return map_leaves(of_leaf, space)


@dataclass(frozen=True)
class Game:
    """The agents of a PettingZoo env, by their names as text, with their spaces."""

    observation_spaces: dict[str, Any]
    action_spaces: dict[str, Any]

    @classmethod
    def of(cls, holder: Any) -> "Game | None":
        """From the spaces of an adapted env, a vector env or a spec. None for those of a single agent."""
        space = holder.observation_space
        if not (isinstance(space, spaces.Dict) and tuple(space.keys()) == PARTS):
            return None
        seen: Any = space["observations"]
        return cls({agent: readable(part) for agent, part in seen.items()}, dict(holder.action_space.items()))

    @functools.cached_property
    def agents(self) -> list[str]:
        return list(self.action_spaces)

    @functools.cached_property
    def mask_columns(self) -> dict[str, slice]:
        """Where each agent that can have a mask has it among the action_masks."""
        columns, start = {}, 0
        for agent, space in self.action_spaces.items():
            if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
                columns[agent] = slice(start, start := start + spaces.flatdim(space))
        return columns

    @property
    def observation_space(self) -> Space:
        count, masks = len(self.agents), max((columns.stop for columns in self.mask_columns.values()), default=1)
        parts = (
            spaces.Dict(list(self.observation_spaces.items())),
            spaces.Box(IDLE, TRUNCATED, (count,), np.int8),
            spaces.Box(-np.inf, np.inf, (count,), np.float64),
            spaces.MultiBinary(masks),
        )
        return spaces.Dict(list(zip(PARTS, parts, strict=True)))

    def check_is_like(self, of_env: "Game") -> None:
        advice = "Use the env that it was trained on."
        if self.agents != of_env.agents:
            raise UsageError(f"The team's agents are {self.agents}, and the env's are {of_env.agents}. {advice}")
        for agent, name in itertools.product(self.agents, ("observation_spaces", "action_spaces")):
            own, other = (layout(getattr(game, name)[agent]) for game in (self, of_env))
            if own != other:
                raise UsageError(f"The team doesn't fit this env: {agent} has {own}, and there {other}. {advice}")

    @property
    def joined_observations(self) -> Space:
        return spaces.Tuple(self.observation_spaces.values())


def blank_batch(space: Any, shape: tuple[int, ...]) -> Any:
    """`blank` with these leading axes, as read-only views."""
    return map_leaves(lambda leaf, x: np.broadcast_to(x, shape + leaf.shape), space, blank(space))
