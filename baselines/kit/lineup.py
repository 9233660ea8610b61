"""`Lineup`: puts a run's team together, member by member."""

import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from gymnasium import Space, spaces

from baselines._algorithms import Algorithm, find_algorithm, stored_algorithm
from baselines._arguments import conform
from baselines._entrance.spec import MASK_KEY, EnvSpec
from baselines._envs.agent_names import assigned, group_name, grouped_by, named_groups, stem
from baselines._envs.games import Game
from baselines._envs.normalizer import Normalizer, settings_in
from baselines._envs.spaces import layout
from baselines._errors import UsageError, suggest
from baselines._memory import check_room_for_replay
from baselines._networks.choice import check_network_options
from baselines._replay.table import Column
from baselines._storage.state_file import State
from baselines._tensor.building import surroundings, within
from baselines._tensor.compilation import compile_update, prefers_xla
from baselines._training import keywords
from baselines._training.metadata import describe
from baselines._training.setup import NORMALIZER_EPSILON
from baselines.kit.game_collector import GameCollector
from baselines.kit.members import CENTRAL_INPUT, Member, Seats, check_alike, kind_of
from baselines.kit.model import Model
from baselines.kit.networks import Network
from baselines.kit.replay import ObsLayout, Replay
from baselines.kit.run import Run
from baselines.kit.self_play import Pool
from baselines.kit.streams import Streams
from baselines.kit.team import Team, fixed_members, is_fixed, saved_member

_OF_SELF_PLAY = ("pool_size", "pool_share", "snapshot_interval")


class Lineup:
    """Add a member for each of `game.agents`, and then call `collector`, which also makes `run.model`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.game: Game = Game.of(run.spec)  # type: ignore[assignment]
        self._seats: list[Seats] = []
        self._central_spaces: dict[str, Space] = {}
        self._saved = {state["name"]: state for state in (run.saved_model or {}).get("members", ())}
        self._options: dict[str, State] = {}
        self._summaries: dict[str, Any] = {}
        self._given_networks: list[tuple[set[int], Member]] = []
        self._replay_bytes = 0
        self._record: dict[str, Any] = {}
        """The map with all that came from presets, for the config that repeats the run."""

    def groups(self, groups: str | Mapping[str, Any], agents: Sequence[str] | None = None) -> dict[str, list[str]]:
        """By name, the agents that share weights: like ones, each alone, or those of a dict and like ones besides."""
        game, agents = self.game, agents or self.game.agents
        if groups == "each":
            return {agent: [agent] for agent in agents}
        named = named_groups(agents, groups, "groups") if isinstance(groups, Mapping) else {}
        for name, own in named.items():
            check_alike(game, name, own, "Put them in groups of their own, or pad their spaces with a wrapper.")
        rest = [agent for agent in agents if not any(agent in own for own in named.values())]
        return named | grouped_by(rest, lambda agent: kind_of(game, agent), named)

    def entries(self, agents: Mapping[Any, Any]) -> list[tuple[str, list[str], dict[str, Any]]]:
        """Add the players of a map of agents that don't learn. It gives the name, agents and options of each learner.

        An entry is an algorithm's name, or a dict with alg, shared and options. Only ippo and mappo share by default.
        """
        players, learners = {str(key): player for key, player in agents.items()}, []
        keys = assigned(self.game.agents, players, "agents")
        for agent in (x for x in self.game.agents if not any(x in own for own in keys.values())):
            raise UsageError(f'agents has no entry for {agent}. Add one, or one for all the others as "*".')
        for key, own in keys.items():
            if is_fixed(player := players[key]):
                self._add_fixed(own, player)
                self._record[",".join(own)] = player
                continue
            options = {"alg": player} if isinstance(player, str) else dict(player)
            if not isinstance(options.get("alg"), str):
                raise UsageError(f'The entry for {key} in agents has no alg. Write it as {{"alg": "ppo2", ...}}.')
            asked = self._parsed("shared", options.pop("shared", None), bool | None)
            if asked:
                check_alike(self.game, key, own, "Leave out shared, or give each kind of agent an entry of its own.")
            by_default = asked is None and _definition(options["alg"]).plays_games
            groups = self.groups("like", own).values() if by_default else [own] if asked else [[x] for x in own]
            learners += [(group_name(group), group, dict(options)) for group in groups]
        names = [name for name, _, _ in learners] + [seats.member.name for seats in self._seats]
        return [(group[0] if names.count(name) > 1 else name, group, options) for name, group, options in learners]

    def learn_of(self, alg: str) -> Callable[..., Model]:
        """The `learn` of an algorithm that is ours or is registered already, since a map may come from a file."""
        return _definition(alg).learn

    def options(
        self, name: str, agents: Sequence[str], alg: str, given: Mapping[str, Any], usable: Collection[str]
    ) -> dict[str, Any]:
        """All arguments of `alg` for a learner: the `given` ones, which have to be `usable`, on top of its preset."""
        algorithm, spec = _definition(alg), EnvSpec(*self._spaces_of(agents[0]))
        usable = {*usable, *algorithm.agent_options} & algorithm.options.keys() - {"normalize"}
        extra = {"network": Any, "normalize": bool, "preset": bool, "agent_ids": bool}
        chosen = {key: self._parsed(key, x, extra[key]) if key in extra else x for key, x in given.items()}
        try:
            for key in (key for key in chosen if key not in extra):
                if key in algorithm.options.keys() - usable or key in keywords.SHARED_OPTIONS | keywords.RUN_OPTIONS:
                    raise UsageError(
                        f"{key} has no effect for one agent of a team. Leave it out, or give it to the run."
                    )
                chosen[key] = self._parsed(key, chosen[key], getattr(algorithm.options.get(key), "annotation", Any))
            if "agent_ids" in chosen and not agents[1:]:
                raise UsageError("agent_ids is for a network that several agents share. Leave it out.")
            preset = self._preset(name, algorithm, spec, chosen)
            network, preset = keywords.network_and_preset(algorithm, chosen, preset, spec.image_shapes)
            values = preset | chosen
            others = {key: x for key, x in values.items() if key not in algorithm.options and key not in extra}
            for key in others if not isinstance(network, str) else ():
                raise UsageError(f"There is no option {key}. {suggest(key, usable, 'Leave it out.')}")
            if isinstance(network, str):
                check_network_options(network, others, [*usable, *extra, "alg", "shared"])
        except UsageError as error:
            raise UsageError(f"For {name}, with {algorithm.name}: {error}") from None
        defaults = {key: option.default for key, option in algorithm.options.items() if key in usable}
        settled = defaults | {"normalize": self.run.arguments["normalize"], "agent_ids": True}
        settled |= {key: values[key] for key in values.keys() & settled.keys()}
        kept = {*usable, *others, *extra} - {"preset"}
        whole = {key: getattr(x, "source", x) for key, x in sorted(values.items()) if key in kept}
        self._options[name] = describe(whole)
        self._summaries[name] = {"alg": algorithm.name, "agents": list(agents), **describe(whole)}
        self._record[",".join(agents)] = {"alg": algorithm.name, **whole, "shared": True, "preset": False}
        return settled | {"network": network, "network_kwargs": others}

    def add_learner(self, name: str, agents: Sequence[str], options: Mapping[str, Any], alg: str = "") -> Streams:
        """Build a model of `alg`, by default the run's own, whose agent gets those of the `options` that it takes.

        They also hold the network's, gamma, normalize and agent_ids, and for a central critic critic_input.
        """
        run, algorithm = self.run, _definition(alg) if alg else self.run._setup.algorithm
        ids = {agent: index for index, agent in enumerate(agents)} if options["agent_ids"] and agents[1:] else None
        member = Member(name, list(agents), "learner", ids=ids, options=self._options.get(name))
        member.critic_input = options.get("critic_input") and self._central(options["critic_input"])
        own, actions = self._spaces_of(agents[0])
        seen = member.seen_space(own, self._central_spaces.get(member.critic_input or ""))
        has_masks = agents[0] in self.game.mask_columns and isinstance(own, spaces.Dict) and MASK_KEY in own.spaces
        names = inspect.signature(algorithm.agent).parameters.keys() & options.keys() - {"network"}
        settings = {key: float(options[key](1.0)) if callable(options[key]) else options[key] for key in sorted(names)}
        try:
            spec = EnvSpec(seen, actions, None, self._normalizer(name, algorithm, seen, options), True, has_masks)
            with within(dataclasses.replace(surroundings(), algorithm=algorithm.name)), run._guarding_sizes():
                member.model = Model(algorithm, spec, self._network(options, member), settings)
        except UsageError as error:
            more = "" if seen is own or isinstance(options["network"], str) else f" Its networks see {layout(seen)}."
            raise type(error)(f"For {name}: {error}{more}") from error
        chosen = run.options.bootstrap_time_limits
        if (shares_rewards := run.arguments.get("team_reward")) and chosen:
            # One that has left has no value to go on with, so leaving would pay wherever values are negative.
            raise UsageError(
                "With team_reward a time limit ends every agent's return. Leave out bootstrap_time_limits."
            )
        bootstraps = options["gamma"] != 1 and not shares_rewards if chosen is None else chosen
        self._seats.append(streams := Streams(member, self.game, run.env.num_envs, options["gamma"], bootstraps))
        return streams

    def compile(self, streams: Streams, update: Callable[..., Any], is_stacked: bool = False) -> Callable[..., Any]:
        """`Run.compile` for a learner, or with `is_stacked` `Run.compile_steps`."""
        xla = prefers_xla(streams.member.model.layers, self.run.communicator)
        return compile_update(update, xla=xla, is_stacked=is_stacked, mirror=streams.policy.mirror)

    def replay(self, streams: Streams, buffer_size: int, alpha: float | None = None) -> Replay:
        """One for a learner's moves, which it takes one at a time. Its caller tracks it."""
        space, obs, capacity = streams.spec.action_space, ObsLayout.of(streams.spec), buffer_size * self.run.has_steps
        is_discrete, width = isinstance(space, spaces.Discrete), spaces.flatdim(space)
        actions, extras = (
            (Column((), "int32"), {"next_mask": Column((width,), bool)}) if is_discrete else (Column((width,)), {})
        )
        self._replay_bytes += capacity * Replay.bytes_per_step(obs, actions, extras)
        check_room_for_replay(max(capacity, 1), self._replay_bytes // max(capacity, 1))
        streams.keeps_raw = True
        return Replay(max(capacity, 1), 1, obs, actions, extras, alpha, streams.scales)

    def collector(self, **settings: Any) -> GameCollector:
        """Make `run.model`, which keeps `settings`, and give the tracked collector.

        It reads the run's team_reward, self_play and the options of that, if its `learn` has those.
        """
        run, arguments, members = self.run, self.run.arguments, [seats.member for seats in self._seats]
        if not (learners := [member for member in members if member.kind == "learner"]):
            raise UsageError("No agent learns. Give at least one an algorithm, or use baselines evaluate.")
        settings |= {"normalize": arguments["normalize"]}
        description = run.network.description
        if self._options:  # each member has chosen its own
            description = {"policy": description["policy"] | {"options": {}}}
        run._adopt(Team(run._setup.algorithm, run.spec, description, settings, members))
        if self._summaries:
            run.compare_by("agents", self._summaries)
            run._setup.settled["agents"] = self._record
        if self._central_spaces:
            run.env.set_attr("central_inputs", tuple(self._central_spaces))
        pool, sides, learning = None, arguments.get("sides"), [x for member in learners for x in member.agents]
        teams = self._sides(learning, sides) if sides or arguments.get("self_play") else [self.game.agents]
        if arguments.get("self_play"):
            if len(playing := [own for side in teams if (own := [x for x in side if x in learning])]) < 2:
                raise UsageError("self_play needs two sides whose agents learn, and there is one. Leave it out.")
            pool = Pool(learners, playing, arguments["pool_size"], arguments["pool_share"])
            run.track("pool", pool, shared=True)
        elif "self_play" in arguments:
            run.refuse(_OF_SELF_PLAY, "applies only to self-play. Set self_play too, or leave it out.")
        if arguments.get("team_reward"):
            run.env.set_attr("gives_step_rewards", True)
        else:
            run.refuse([] if pool else ["sides"], "applies to self_play and team_reward. Set one, or leave it out.")
            teams = []
        collector = GameCollector(
            run, self._seats, self._central_spaces, teams, pool, arguments.get("snapshot_interval")
        )
        return run.track("collector", collector)

    def _spaces_of(self, agent: str) -> tuple[Space, Space]:
        return self.game.observation_spaces[agent], self.game.action_spaces[agent]

    @staticmethod
    def _parsed(name: str, value: Any, annotation: Any) -> Any:
        """A map that comes from a flag or a file has text for schedules, and maybe for numbers."""
        if isinstance(value, str) and name != "network":
            value = keywords.parse_flag(name, value, keywords.Option(name, annotation, None, ""))
        return conform(name, value, annotation)

    def _preset(self, name: str, algorithm: Algorithm, spec: EnvSpec, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """A member that goes on from a saved one keeps its options, since the presets may have changed."""
        saved = self._saved.get(name)
        if saved and saved["options"] is not None and saved["model"]["algorithm"] == algorithm.name:
            network = saved["model"]["network"]["policy"]
            preset = keywords.keywords_from_file(
                keywords.revived(saved["options"]), algorithm, network and network["name"]
            )
            preset |= {"network": saved["options"]["network"]} if "network" in saved["options"] else {}
        else:
            family = self.run._setup.family if algorithm.plays_games else "other"
            preset = (
                keywords.learn_preset(algorithm, family, spec, self.run.arguments)
                if chosen.get("preset", self.run._setup._uses_preset)
                else {}
            )
            preset = keywords.without_halves(preset, algorithm, chosen)
        return preset

    def _add_fixed(self, agents: list[str], player: Any) -> None:
        """A resume takes a frozen model from its checkpoint, since the file may have changed or gone."""
        run, path = self.run, player.get("model") if isinstance(player, Mapping) else None
        is_file = path is not None and not isinstance(path, Model)
        if is_file and run._setup.restored and all(self._saved.get(x, {}).get("kind") == "frozen" for x in agents):
            members = [saved_member(run._setup.restored.model, agent) for agent in agents]
        else:
            members = fixed_members(self.game, agents, player)
        for member in members:
            weights = b"".join(x.numpy().tobytes() for x in member.model.weights.values()) if member.model else b""
            self._summaries[member.name] = {"player": member.kind, "weights": hashlib.sha256(weights).hexdigest()[:12]}
            self._summaries[member.name] |= describe(dict(player)) if is_file else {}
            self._seats.append(Seats(member, self.game, run.env.num_envs))

    def _central(self, wish: str) -> Any:
        """state or observations. Its space is then among `_central_spaces`."""
        if wish != "observations" and "state" not in self._central_spaces:
            if (space := self.run.env.env_method("state_space_if_any")[0]) is not None:
                self._central_spaces["state"] = space
            elif wish == "state":
                raise UsageError("The env has no state(). Give it one, or set critic_input to observations.")
        if wish != "observations" and "state" in self._central_spaces:
            return "state"
        self._central_spaces["observations"] = self.game.joined_observations
        return "observations"

    def _normalizer(self, name: str, algorithm: Algorithm, space: Space, options: Mapping[str, Any]) -> Any:
        model = self._saved.get(name, {}).get("model")
        statistics = model and model["env"]["normalizer"]
        if model and bool(statistics) != options["normalize"]:
            raise UsageError(f"its saved model has normalize={bool(statistics)}. Set that, or leave out load_path.")
        if not options["normalize"]:
            return None
        scales_rewards = getattr(algorithm.presets, "scales_rewards", lambda _: True)(options)
        usual = {"ob": True, "ret": scales_rewards, "clipob": 10.0, "cliprew": 10.0, "epsilon": NORMALIZER_EPSILON}
        chosen = settings_in(statistics) if statistics else usual | keywords.normalizer_preset(algorithm, space)
        return Normalizer(space, **chosen | {"gamma": options["gamma"]})

    def _network(self, options: Mapping[str, Any], member: Member) -> Network:
        """Members that were given the same object get copies of it."""
        keys = [*options.get("critic_keys", ()), *([CENTRAL_INPUT] if member.critic_input else ())]
        given, start = (options["network"], options.get("value_network")), self.run._setup.given_model
        network = Network(given[0], options["network_kwargs"], value_network=given[1], critic_keys=keys)
        objects = {id(x) for x in given if not isinstance(x, str | None)}
        taken = [other.model.layers for earlier, other in self._given_networks if earlier & objects]
        self._given_networks.append((objects, member))
        return network.apart_from(taken, start.layers if start else [])

    def _sides(self, learning: list[str], given: Mapping[str, Any] | None) -> list[list[str]]:
        sides = list((named_groups(self.game.agents, given, "sides") if given else grouped_by(learning, stem)).values())
        for agent in (agent for agent in learning if not any(agent in side for side in sides)):
            raise UsageError(f"sides leaves out {agent}. Put each agent that learns on a side.")
        return sides if given or sides[1:] else [[agent] for agent in learning]


def _definition(alg: str) -> Algorithm:
    if ":" in alg:
        raise UsageError(
            f"The map of agents imports nothing. Import {alg.rpartition(':')[0]}, and give the name alone."
        )
    try:
        return stored_algorithm({"algorithm": alg})
    except UsageError:
        return find_algorithm("baselines:" + alg)  # which suggests a name
