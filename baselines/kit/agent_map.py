"""`AgentMap`: from the user's map of agents to a lineup's members, each with its own algorithm and options."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from baselines._algorithms import ALGORITHMS, Algorithm, find_algorithm, stored_algorithm
from baselines._arguments import Option, conform
from baselines._entrance.spec import EnvSpec
from baselines._envs.agent_names import assigned, group_name
from baselines._errors import UsageError, suggest
from baselines._networks.choice import check_network_options
from baselines._training import keywords
from baselines._training.metadata import describe
from baselines.kit.lineup import Lineup
from baselines.kit.members import check_alike
from baselines.kit.model import Model
from baselines.kit.streams import Streams
from baselines.kit.team import fixed_members, is_fixed, saved_member

_OF_ANY_ENTRY = {"network": Any, "normalize": bool, "preset": bool, "agent_ids": bool}


class Entry(NamedTuple):
    """A learner that the map asks for, with the options that the user gave it."""

    name: str
    agents: list[str]
    algorithm: Algorithm
    given: dict[str, Any]

    @property
    def learn(self) -> Callable[..., Model]:
        return self.algorithm.learn


class AgentMap:
    """It adds the players that don't learn to the lineup at once. Call `add` for each of `learners`.

    A learner's entry is an algorithm's name, or a dict with alg, shared and options.
    """

    def __init__(self, lineup: Lineup, agents: Mapping[Any, Any]) -> None:
        self._lineup, self._run, game = lineup, lineup.run, lineup.game
        # What a resume compares, and the map with all that came from presets, for the config that repeats the run.
        self._summaries: dict[str, Any] = {}
        self._record: dict[str, Any] = {}
        self._run.compare_by("agents", self._summaries)
        self._run._setup.settled["agents"] = self._record
        players, entries = {str(key): player for key, player in agents.items()}, []
        keys = assigned(game.agents, players, "agents")
        for agent in (x for x in game.agents if not any(x in own for own in keys.values())):
            raise UsageError(f'agents has no entry for {agent}. Add one, or one for all the others as "*".')
        for key, own in keys.items():
            if is_fixed(players[key]):
                self._add_fixed(own, players[key])
            else:
                entries += self._entries(key, own, players[key])
        names = [entry.name for entry in entries] + list(self._summaries)
        self.learners = [x._replace(name=x.agents[0]) if names.count(x.name) > 1 else x for x in entries]

    def add(self, entry: Entry, usable: Collection[str]) -> tuple[Streams, dict[str, Any]]:
        """Build a learner whose loop heeds the `usable` options. It also gives all of those, after the preset."""
        name, agents, algorithm, _ = entry
        usable = {*usable, *algorithm.agent_options} & algorithm.options.keys() - {"normalize"}
        try:
            network, values = self._values(entry, usable)
        except UsageError as error:
            raise UsageError(f"For {name}, with {algorithm.name}: {error}") from None
        of_network = {key: x for key, x in values.items() if key not in (*algorithm.options, *_OF_ANY_ENTRY)}
        options = {key: algorithm.options[key].default for key in usable}
        options |= {"normalize": self._run.arguments["normalize"], "agent_ids": True}
        options |= {key: values[key] for key in values.keys() & options.keys()}
        options |= {"network": network, "network_kwargs": of_network}
        streams = self._lineup.add_learner(name, agents, options, entry.learn)
        if "sequence_length" in entry.given and not streams.policy.state_width:
            raise UsageError(f"For {name}: sequence_length applies only to recurrent networks. Leave it out.")

        kept = {*usable, *of_network, *_OF_ANY_ENTRY} - {"preset"}
        whole = {key: getattr(x, "source", x) for key, x in sorted(values.items()) if key in kept}
        streams.member.options = describe(whole)
        self._summaries[name] = {"alg": algorithm.name, "agents": agents, **describe(whole)}
        self._record[",".join(agents)] = {"alg": algorithm.name, **whole, "shared": True, "preset": False}
        return streams, options

    def _entries(self, key: str, agents: list[str], player: Any) -> list[Entry]:
        """Only the algorithms for teams share weights by default."""
        given = {"alg": player} if isinstance(player, str) else dict(player)
        if not isinstance(given.get("alg"), str):
            raise UsageError(f'The entry for {key} in agents has no alg. Write it as {{"alg": "ppo2", ...}}.')
        algorithm, shares = _known(given.pop("alg")), _parsed("shared", given.pop("shared", None), bool | None)
        groups = [agents] if shares else [[agent] for agent in agents]
        if shares:
            check_alike(self._lineup.game, key, agents, "Leave out shared, or give each kind an entry of its own.")
        elif shares is None and algorithm.plays_games:
            groups = list(self._lineup.groups("like", agents).values())
        return [Entry(group_name(group), group, algorithm, given) for group in groups]

    def _values(self, entry: Entry, usable: set[str]) -> tuple[Any, dict[str, Any]]:
        """The network, and the entry's options on top of its preset."""
        algorithm, game, chosen = entry.algorithm, self._lineup.game, {}
        unusable = {*algorithm.options, *keywords.SHARED_OPTIONS, *keywords.RUN_OPTIONS} - {*usable, *_OF_ANY_ENTRY}
        for key, value in entry.given.items():
            if key in unusable:
                raise UsageError(f"{key} has no effect for one agent of a team. Leave it out, or give it to the run.")
            annotation = _OF_ANY_ENTRY.get(key) or getattr(algorithm.options.get(key), "annotation", Any)
            chosen[key] = value if key == "network" else _parsed(key, value, annotation)
        if "agent_ids" in chosen and not entry.agents[1:]:
            raise UsageError("agent_ids is for a network that several agents share. Leave it out.")
        spec = EnvSpec(game.observation_spaces[entry.agents[0]], game.action_spaces[entry.agents[0]])
        preset = self._preset(entry, spec, chosen)
        network, preset = keywords.network_and_preset(algorithm, chosen, preset, spec.image_shapes)
        others = [key for key in preset | chosen if key not in (*algorithm.options, *_OF_ANY_ENTRY)]
        check_network_options(network, others, [*usable, *_OF_ANY_ENTRY, "alg", "shared"])
        return network, preset | chosen

    def _preset(self, entry: Entry, spec: EnvSpec, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """A member that goes on from a saved one keeps its options, since the presets may have changed."""
        saved, algorithm, setup = self._lineup.saved_members.get(entry.name), entry.algorithm, self._run._setup
        if saved and saved["options"] is not None and saved["model"]["algorithm"] == algorithm.name:
            stored, network = saved["options"], saved["model"]["network"]["policy"]
            preset = keywords.keywords_from_file(keywords.revived(stored), algorithm, network and network["name"])
            return preset | ({"network": stored["network"]} if "network" in stored else {})
        if not chosen.get("preset", setup._uses_preset):
            return {}
        family = setup.family if algorithm.plays_games else "other"
        preset = keywords.learn_preset(algorithm, family, spec, self._run.arguments)
        preset |= setup.horizon.fit(algorithm, family, preset, chosen)
        return keywords.without_halves(preset, algorithm, chosen)

    def _add_fixed(self, agents: list[str], player: Any) -> None:
        """A resume takes a frozen model from its checkpoint, since the file may have changed or gone."""
        restored, saved = self._run._setup.restored, self._lineup.saved_members
        is_file = isinstance(player, Mapping) and not isinstance(player["model"], Model)
        if is_file and restored and all(saved.get(agent, {}).get("kind") == "frozen" for agent in agents):
            members = [saved_member(restored.model, agent) for agent in agents]
        else:
            members = fixed_members(self._lineup.game, agents, player)
        self._record[",".join(agents)] = player
        for member in members:
            weights = b"".join(x.numpy().tobytes() for x in member.model.weights.values()) if member.model else b""
            self._summaries[member.name] = {"player": member.kind, "weights": hashlib.sha256(weights).hexdigest()[:12]}
            self._summaries[member.name] |= describe(dict(player)) if isinstance(player, Mapping) else {}
            self._lineup.add_fixed(member)


def _parsed(name: str, value: Any, annotation: Any) -> Any:
    """A map that comes from a flag or a file has text for schedules, and maybe for numbers."""
    if isinstance(value, str):
        value = keywords.parse_flag(name, value, Option(name, annotation, None, ""))
    return conform(name, value, annotation)


def _known(alg: str) -> Algorithm:
    """One of ours, or one that is registered already: a map may come from a file."""
    try:
        return find_algorithm(alg) if alg in ALGORITHMS else stored_algorithm({"algorithm": alg})
    except UsageError:
        advice = suggest(alg, [*ALGORITHMS, "random"], "A map imports nothing, so import your own first.")
        raise UsageError(f"There is no algorithm {alg!r}. {advice}") from None
