"""`Lineup`: puts a run's team together, member by member."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gymnasium import Space, spaces

from baselines._algorithms import Algorithm
from baselines._entrance.spec import MASK_KEY, EnvSpec
from baselines._envs.agent_names import grouped_by, named_groups, stem
from baselines._envs.games import Game
from baselines._envs.normalizer import Normalizer, settings_in
from baselines._envs.spaces import layout
from baselines._errors import UsageError
from baselines._memory import check_room_for_replay
from baselines._tensor.building import surroundings, within
from baselines._tensor.compilation import compile_update, prefers_xla
from baselines._training import keywords
from baselines.kit.game_collector import GameCollector
from baselines.kit.members import CENTRAL_INPUT, Member, Seats, check_alike, kind_of
from baselines.kit.model import Model
from baselines.kit.networks import Network
from baselines.kit.replay import ObsLayout, Replay
from baselines.kit.replay_factory import action_column, mask_columns
from baselines.kit.run import Run
from baselines.kit.self_play import Pool
from baselines.kit.streams import Streams
from baselines.kit.team import Team

_OF_SELF_PLAY = ("pool_size", "pool_share", "snapshot_interval")


class Lineup:
    """Add a member for each of `game.agents`, and then call `collector`, which also makes `run.model`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.game: Game = Game.of(run.spec)  # type: ignore[assignment]
        self._seats: list[Seats] = []
        self._central_spaces: dict[str, Space] = {}
        self.saved_members = {state["name"]: state for state in (run.saved_model or {}).get("members", ())}
        self._given_networks: list[tuple[set[int], Member]] = []
        self._replay_bytes = 0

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

    def add_fixed(self, member: Member) -> None:
        """One that doesn't learn."""
        self._seats.append(Seats(member, self.game, self.run.env.num_envs))

    def add_learner(self, name: str, agents: Sequence[str], options: Mapping[str, Any], learn: Any = None) -> Streams:
        """Build a model for `learn`, by default the run's own. Its agent gets those of the `options` that it takes.

        They also hold the network's, gamma, normalize and agent_ids, and for a central critic critic_input.
        """
        run, algorithm = self.run, vars(learn)["_definition"] if learn else self.run._setup.algorithm
        ids = {agent: index for index, agent in enumerate(agents)} if options["agent_ids"] and agents[1:] else None
        member = Member(name, list(agents), "learner", ids=ids)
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
        actions, extras = action_column(space), mask_columns(space) if isinstance(space, spaces.Discrete) else {}
        self._replay_bytes += capacity * Replay.bytes_per_step(obs, actions, extras)
        if capacity:
            check_room_for_replay(capacity, self._replay_bytes // capacity)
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
        if learners[0].options is not None:  # each member has chosen its own
            description = {"policy": description["policy"] | {"options": {}}}
        run._adopt(Team(run._setup.algorithm, run.spec, description, settings, members))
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
        model = self.saved_members.get(name, {}).get("model")
        statistics = model and model["env"]["normalizer"]
        if model and bool(statistics) != options["normalize"]:
            raise UsageError(f"its saved model has normalize={bool(statistics)}. Set that, or leave out load_path.")
        if not options["normalize"]:
            return None
        chosen = settings_in(statistics) if statistics else keywords.normalizer_preset(algorithm, space, options)
        return Normalizer(space, **{"ob": True, "clipob": 10.0, "cliprew": 10.0, **chosen, "gamma": options["gamma"]})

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
