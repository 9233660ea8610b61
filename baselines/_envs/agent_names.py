"""Choosing and grouping a game's agents by their names."""

import fnmatch
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from baselines._errors import UsageError, suggest


def assigned(agents: Sequence[str], keys: Iterable[str], option: str) -> dict[str, list[str]]:
    """The agents of each key, which is a name, a pattern such as red_*, or several of those with commas.

    An agent goes to the key that names it, or else to the one whose pattern says most. Some may go to none.
    """
    claims: dict[str, list[tuple[int, str]]] = {agent: [] for agent in agents}
    for key in keys:
        for word in [key] if key in agents else map(str.strip, key.split(",")):
            matches = [word] if word in agents else [x for x in agents if fnmatch.fnmatchcase(x, word)]
            if not matches:
                advice = suggest(word, agents, f"Its agents are {_listed(agents)}.")
                raise UsageError(f"{option} names {word!r}, which is no agent of the env. {advice}")
            for agent in matches:
                claims[agent].append((len(re.sub(r"[*?]", "", word)) + (word == agent), key))
    found: dict[str, list[str]] = {}
    for agent, own in claims.items():
        best = list(dict.fromkeys(key for strength, key in own if strength == max(own)[0]))
        if best[1:]:
            raise UsageError(f"In {option}, {best[0]!r} and {best[1]!r} both take {agent}. Name it in only one.")
        for key in best:
            found.setdefault(key, []).append(agent)
    return found


def named_groups(agents: Sequence[str], groups: Mapping[Any, Any], option: str) -> dict[str, list[str]]:
    """For a dict from the groups' names to a key of `assigned`, or to a list of names."""
    keys = {str(name): ",".join(map(str, x)) if isinstance(x, list | tuple) else str(x) for name, x in groups.items()}
    found = assigned(agents, keys.values(), option)
    for name, key in keys.items():
        if key not in found or list(keys.values()).count(key) > 1:
            raise UsageError(f"In {option}, {name} has no agent of its own. Give each agent to one.")
    return {name: found[key] for name, key in keys.items()}


def grouped_by(
    agents: Sequence[str], kind: Callable[[str], Hashable], taken: Iterable[str] = ()
) -> dict[str, list[str]]:
    """Those of a kind together, each group under its `group_name`."""
    kinds: dict[Hashable, list[str]] = {}
    for agent in agents:
        kinds.setdefault(kind(agent), []).append(agent)
    names = [*map(group_name, kinds.values()), *taken]
    groups = {x[0] if names.count(name) > 1 else name: x for name, x in zip(names, kinds.values(), strict=False)}
    for name in groups.keys() & set(taken):
        raise UsageError(f"A group is named {name}, like an agent that isn't in it. Give the group another name.")
    return groups


def group_name(agents: Sequence[str]) -> str:
    """A single agent's name, the `stem` that several share, or else agents."""
    stems = set(map(stem, agents))
    return agents[0] if len(agents) == 1 else (len(stems) == 1 and stems.pop()) or "agents"


def stem(name: str) -> str:
    """red for red_12."""
    return re.sub(r"[\W_\d]+$", "", name)


def _listed(agents: Sequence[str]) -> str:
    return ", ".join(agents) if len(agents) <= 8 else f"{', '.join(agents[:7])} and {len(agents) - 7} more"
