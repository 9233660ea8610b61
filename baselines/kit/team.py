"""`Team`: the model of all the agents of a PettingZoo env."""

import copy
import dataclasses
import inspect
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._algorithms import Algorithm, stored_algorithm
from baselines._arguments import PathLike, conform, options_of
from baselines._entrance.spec import EnvSpec
from baselines._envs.acting import Actor, cleared, takes_reward
from baselines._envs.agent_names import assigned
from baselines._envs.games import Game, blank_batch
from baselines._envs.raw_observations import checked_arrays
from baselines._envs.spaces import leaves, map_leaves, pick
from baselines._errors import UsageError, suggest
from baselines._networks.saved import check_same_network
from baselines._storage.declared_sizes import check_declared_sizes
from baselines._storage.model_file import read_model
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.copying import pickled
from baselines._tensor.weight_budget import WeightBudget, counting_weights
from baselines._training.going_on import GivenModel
from baselines.kit.members import AGENT_ID, CENTRAL_INPUT, OFFERED, Member, Seats
from baselines.kit.model import Inspection, Model, network_in, restored

_PLAYERS = 'a model, {"model": path}, a function or "random"'


class Team(Model):
    """What the algorithms for several agents return. Its methods take and give dicts by agent.

    `members` has a `Member` for each group of agents, by the group's name. A member's `model` is an ordinary one.
    """

    def __init__(
        self, algorithm: Algorithm, spec: EnvSpec, description: State, settings: State, members: Sequence[Member]
    ) -> None:
        self._definition, self.algorithm, self.spec = algorithm, algorithm.name, spec
        self.description, self.settings, self.agent, self.policy = description, settings, None, None
        self.game: Game = Game.of(spec)  # type: ignore[assignment]
        self.members = {x.name: x for x in sorted(members, key=lambda x: self.game.agents.index(x.agents[0]))}
        self._member_of = {agent: member for member in members for agent in member.agents}
        self._rng = np.random.default_rng()

    def predict(  # type: ignore[override]  # no member reads the previous reward
        self, obs: Any, *, state: Any = None, done: Any = None, action_mask: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        """(actions, state) for those agents whose observation, or batch of them, is in the dict `obs`.

        `state` is what the last call returned, and keeps the entries of agents that wait. `done` is one flag or a dict
        of them. `action_mask` is a dict of masks, or the env's infos. A mask inside an observation is found there.
        """
        actions, states = {}, dict(self._by_agent(state, "state"))
        for agent in states.keys() - self._by_agent(obs, "obs").keys():
            flags = done.get(agent) if isinstance(done, Mapping) else done
            states[agent] = states[agent] if flags is None else cleared(states[agent], flags)
        for agent, (member, own, keywords) in self._calls(obs, states, done, action_mask).items():
            if member.model is None:
                actions[agent] = self._actions_without_model(member, str(agent), own, keywords["action_mask"])
                continue
            seen = member.seen(self.game.observation_spaces[str(agent)], own, self._ids(member, str(agent), own))
            actions[agent], memory = member.model.predict(seen, deterministic=deterministic, **keywords)
            states |= {} if memory is None else {agent: memory}
        return actions, states or None

    def inspect(  # type: ignore[override]
        self,
        obs: Any,
        action: Any = None,
        *,
        state: Any = None,
        done: Any = None,
        action_mask: Any = None,
        env_state: Any = None,
    ) -> dict[Any, Inspection]:
        """An `Inspection` for each agent that has a model. A critic of `state()` needs that as `env_state`."""
        found, by_name = {}, {str(agent): own for agent, own in self._by_agent(obs, "obs").items()}
        for agent, (member, own, keywords) in self._calls(obs, state, done, action_mask).items():
            if member.model is not None:
                ids = self._ids(member, str(agent), own)
                central = self._joined(by_name, ids) if member.critic_input == "observations" else env_state
                seen = member.seen(self.game.observation_spaces[str(agent)], own, ids, central)
                result = member.model.inspect(seen, self._by_agent(action, "action").get(agent), **keywords)
                found[agent] = result._replace(value=None) if member.critic_input and central is None else result
        return found

    def with_agents(self, agents: Mapping[Any, Any]) -> "Team":
        """A team in which these agents, by name or pattern, have another player. The rest keep these very models.

        A player is a model, {"model": path}, a function of an agent's observation, or "random".
        """
        players = {str(key): player for key, player in conform("agents", agents, dict).items()}
        new = [
            member
            for key, names in assigned(self.game.agents, players, "agents").items()
            for member in fixed_members(self.game, names, players[key])
        ]
        taken = {agent for member in new for agent in member.agents}
        left = (dataclasses.replace(x, agents=[y for y in x.agents if y not in taken]) for x in self.members.values())
        members = [member for member in left if member.agents]
        for member in new:
            while member.name in (other.name for other in members):
                member.name += "'"
            members.append(member)
        return Team(self._definition, self.spec, self.description, self.settings, members)

    def actor(self, rng: np.random.Generator | None = None, seed: int | None = None) -> Actor:
        """As a model's, for the observations of an adapted env. `seed` is for the members that always draw."""
        space, chance = self.spec.observation_space, rng or np.random.default_rng(seed)
        seats: list[Seats] = []
        for model in self._models().values():
            model.policy.refresh()

        def act(obs: Any, starts: Any, infos: Any) -> Any:
            is_single = np.ndim(obs["status"]) == 1
            actions: dict[str, Any] = {}
            joint = map_leaves(lambda leaf, x: np.asarray(x, leaf.dtype).reshape(-1, *leaf.shape), space, obs)
            if not seats:
                seats.extend(Seats(member, self.game, len(joint["status"])) for member in self.members.values())
            for own in seats:
                view = own.view(joint)
                own.forget(view, own.rows, np.repeat(starts, own.count))
                actions |= own.play(view, chance, rng is not None or not own.member.deterministic)
            return pick(self.spec.action_space, actions, 0) if is_single else actions

        return act

    def make_env(self, render_mode: str | None = None) -> Any:
        """A new PettingZoo env like the one of training."""
        return self.spec.make_env(render_mode).unwrapped.old_env  # type: ignore[attr-defined]

    def load(self, load_path: PathLike) -> None:
        self.set_state(read_model(load_path))

    @property
    def weights(self) -> dict[str, tf.Variable]:
        return {f"{name}/{key}": x for name, model in self._models().items() for key, x in model.weights.items()}

    @property
    def layers(self) -> list[Any]:
        return [layer for model in self._models().values() for layer in model.layers]

    def get_state(self) -> State:
        weights: State = {}
        members = []
        for name, member in self.members.items():
            own = member.model and member.model.get_state()
            weights |= {f"{name}/{key}": array for key, array in own.pop("weights").items()} if own else {}
            members.append(member.get_state() | {"model": own})
        return {
            **self._definition.stored_name,
            "env": self.spec.get_state(),
            "network": self.description,
            "settings": self.settings,
            "members": members,
            "weights": weights,
        }

    def set_state(self, saved: State) -> None:
        """Each learning member takes over the one of its name. Nothing changes unless all fit."""
        name = saved.get("path", "The saved model")
        if saved["algorithm"] != self.algorithm or "members" not in saved:
            raise UsageError(f"{name} is a model of {saved['algorithm']}, not {self.algorithm}. Use that algorithm.")
        check_same_network(self.description, saved["network"], name)
        before = copy.deepcopy(self.get_state())
        try:
            self._take_over(saved, lambda model, state: model.set_state(state))
        except UsageError:
            self._take_over(before, lambda model, state: model.set_state(state))
            raise

    def set_agent_state(self, saved: State) -> None:
        self._take_over(saved, lambda model, state: model.set_agent_state(state))

    @classmethod
    def from_state(cls, saved: State, network: Any = None, value_network: Any = None, algorithm: Any = None) -> "Team":
        """The networks go to the members whose own have no name. Either may be a dict by member."""
        spec, path = EnvSpec.from_state(saved["env"]), saved.get("path", "The saved model")
        members: list[Member] = []
        for state in saved["members"]:
            layers = [member.model.layers for member in members if member.model]
            members.append(saved_member(saved, state["name"], network, value_network, layers))
        game = Game.of(spec)
        if game is None or sorted(agent for member in members for agent in member.agents) != sorted(game.agents):
            raise UsageError(f"{path} is damaged: its members don't fit its agents. Use another copy.")
        return cls(algorithm or stored_algorithm(saved), spec, saved["network"], saved.get("settings", {}), members)

    def __deepcopy__(self, memo: Any) -> "Team":
        members = [dataclasses.replace(x, model=copy.deepcopy(x.model)) for x in self.members.values()]
        return _team(self._definition, *self._plain_parts(), members)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (pickled((self._definition, *self._plain_parts(), list(self.members.values()))),)

    def __repr__(self) -> str:
        return f"<{self.algorithm} team of {', '.join(self.members)}>"

    def _plain_parts(self) -> tuple[Any, ...]:
        return self.spec.get_state(), self.spec.recipe, self.spec.wrapping, self.description, self.settings

    def _as_start(self) -> GivenModel:
        learner = next(member.model for member in self.members.values() if member.kind == "learner")
        networks = learner._as_start().network_keywords if self.description["policy"] is None else {}
        state = copy.deepcopy(self.get_state()) | {"path": "The model of load_path"}
        return GivenModel(state, self.spec.recipe, networks, self.layers)

    def _models(self) -> dict[str, Model]:
        return {name: member.model for name, member in self.members.items() if member.model is not None}

    def _take_over(self, saved: State, take: Callable[[Model, State], None]) -> None:
        earlier = {state["name"]: state for state in saved["members"] if state["model"]}
        for name, member in ((name, x) for name, x in self.members.items() if x.kind == "learner"):
            if name not in earlier or earlier[name]["ids"] != member.ids:
                groups = {key: state["agents"] for key, state in earlier.items()}
                raise UsageError(
                    f"{saved.get('path', 'The saved model')} has no model like that of {name}, for {member.agents}. "
                    f"Its own are for {groups}. Set the groups and agent_ids as they were, or leave out load_path."
                )
            state = model_state(saved, name)
            member.model.spec.masks_actions |= bool(state["env"]["masks_actions"])  # it shows once masks are met
            take(member.model, state)

    def _by_agent(self, values: Any, name: str) -> Mapping[Any, Any]:
        if values is None and name != "obs":
            return {}
        advice = f"Give {name} as a dict by agent, such as {{{self.game.agents[0]!r}: ...}}."
        if not isinstance(values, Mapping):
            raise UsageError(f"This is the model of a team, and got a {type(values).__name__}. {advice}")
        for agent in (agent for agent in values if str(agent) not in self._member_of):
            raise UsageError(f"There is no agent {agent!r}. {suggest(str(agent), self.game.agents, advice)}")
        return values

    def _calls(self, obs: Any, state: Any, done: Any, masks: Any) -> dict[Any, tuple[Member, Any, dict[str, Any]]]:
        """For each agent, its member, its observation and the keywords of its model's `predict`."""
        calls, states, masks = {}, self._by_agent(state, "state"), self._by_agent(masks, "action_mask")
        for agent, own in self._by_agent(obs, "obs").items():
            mask = masks.get(agent)
            mask = mask.get("action_mask") if isinstance(mask, Mapping) else mask
            if mask is None and isinstance(own, Mapping) and str(agent) in self.game.mask_columns:
                mask = own.get("action_mask")
            is_done = done.get(agent) if isinstance(done, Mapping) else done
            keywords = {"state": states.get(agent), "done": is_done, "action_mask": mask}
            calls[agent] = self._member_of[str(agent)], own, keywords
        return calls

    def _batch_shape(self, agent: str, obs: Any) -> tuple[int, ...]:
        space = self.game.observation_spaces[agent]
        try:
            arrays, is_single = checked_arrays(space, obs)
        except UsageError as error:
            raise UsageError(f"For {agent}: {error}") from None
        return () if is_single else leaves(space, arrays)[0][1].shape[:1]

    def _ids(self, member: Member, agent: str, obs: Any) -> np.ndarray:
        return np.full(self._batch_shape(agent, obs), (member.ids or {}).get(agent, 0))

    def _joined(self, by_name: Mapping[str, Any], ids: np.ndarray) -> tuple[Any, ...]:
        seen = self.game.observation_spaces
        return tuple(by_name[x] if x in by_name else blank_batch(space, ids.shape) for x, space in seen.items())

    def _actions_without_model(self, member: Member, agent: str, obs: Any, mask: Any) -> Any:
        seen, space = self.game.observation_spaces[agent], self.game.action_spaces[agent]
        if not (shape := self._batch_shape(agent, obs)):
            return member.action_of(agent, space, obs, mask, self._rng)
        masks = [None] * shape[0] if mask is None else np.broadcast_to(mask, (*shape, np.shape(mask)[-1]))
        actions = [member.action_of(agent, space, pick(seen, obs, row), x, self._rng) for row, x in enumerate(masks)]
        return map_leaves(lambda _, *parts: np.array(parts), space, *actions)


def model_state(saved: State, name: str) -> State:
    """That of a member's model, from its team's."""
    own = next(state["model"] for state in saved["members"] if state["name"] == name)
    weights = {key.rpartition("/")[2]: x for key, x in saved["weights"].items() if key.rpartition("/")[0] == name}
    return own | {"weights": weights, "path": f"{saved.get('path', 'The saved model')} (its member {name})"}


def saved_member(saved: State, name: str, network: Any = None, value_network: Any = None, taken: Any = ()) -> Member:
    """`taken` are layers that its model mustn't share."""
    state = next(state for state in saved["members"] if state["name"] == name)
    member = Member(**state | {"model": None})
    if state["model"]:
        own = model_state(saved, name)
        given = [x.get(name) if isinstance(x, Mapping) else x for x in (network, value_network)]
        is_nameless = own["network"]["policy"] is None or isinstance(network, Mapping) or len(saved["members"]) == 1
        chosen = network_in(own, given[0] if is_nameless else None, given[1] if "value" in own["network"] else None)
        is_shared = any(x is not None and not isinstance(x, Mapping) for x in (network, value_network))
        member.model = restored(stored_algorithm(own), own, chosen.apart_from(taken) if is_shared else chosen)
    return member


def is_fixed(player: Any) -> bool:
    """Whether an entry of the map of agents names a player that doesn't learn."""
    return (
        not isinstance(player, str | Mapping)
        or player == "random"
        or (isinstance(player, Mapping) and "model" in player)
    )


def fixed_members(game: Game, agents: Sequence[str], player: Any) -> list[Member]:
    """One for each of the agents."""
    options = dict(player) if isinstance(player, Mapping) else {"model": player} if isinstance(player, Model) else {}
    if not options:
        if player != "random" and not callable(player):
            raise UsageError(f"{player!r:.60} can't play {agents[0]}. Give {_PLAYERS}.")
        for name in _further_arguments(player) if callable(player) else ():
            raise UsageError(
                f"The function for {agents[0]} needs {name}. It gets the observation, and may take action_mask, "
                "agent and rng."
            )
        kind, function = ("function", player) if callable(player) else ("random", None)
        return [Member(agent, [agent], kind, function=function) for agent in agents]
    for key in options.keys() - {"model", "deterministic"}:
        raise UsageError(f"The frozen model of {agents[0]} takes no {key}. Give only model and deterministic.")
    model = options.get("model")
    if isinstance(model, str | os.PathLike):
        saved = read_model(model)
        with counting_weights(WeightBudget(check_declared_sizes(saved))):
            model = (Team if "members" in saved else Model).from_state(saved)
    elif isinstance(model, Model):
        model = copy.deepcopy(model)
    else:
        raise UsageError(f"{model!r:.60} can't play {agents[0]}. Give {_PLAYERS}.")
    deterministic = conform("deterministic", options.get("deterministic", True), bool)
    return [_frozen(game, agent, model, deterministic) for agent in agents]


def _further_arguments(function: Callable[..., Any]) -> list[str]:
    options = list(options_of(function).values())[1:]
    return [x.name for x in options if x.default is inspect.Parameter.empty and x.name not in OFFERED]


def _frozen(game: Game, agent: str, model: Model, deterministic: bool) -> Member:
    source = Member(agent, [agent], "frozen", model)
    if isinstance(model, Team):
        only = next(iter(model.members.values()))
        source = model._member_of.get(agent, only)
        if agent not in model._member_of and (len(model.members) > 1 or only.ids):
            raise UsageError(f"The frozen team has no agent {agent}, but {model.game.agents}. Use another model.")
    kind = "frozen" if source.model else source.kind
    member = dataclasses.replace(
        source, name=agent, agents=[agent], kind=kind, deterministic=deterministic, options=None
    )
    if member.model is not None:
        if takes_reward(member.model.policy):
            raise UsageError(
                f"The model for {agent} was trained with previous_reward, and a team's predict and export are told no "
                "rewards. Train it without that option."
            )
        known: Any = member.model.spec.observation_space
        keys = set(known.spaces) if isinstance(known, spaces.Dict) and source.model is model else set()
        if keys & {AGENT_ID, CENTRAL_INPUT}:
            raise UsageError(f"The model for {agent} needs what its team shows it. Give the whole team as the player.")
        seen = member.seen_space(game.observation_spaces[agent], known[CENTRAL_INPUT] if member.critic_input else None)
        try:
            member.model.spec.check_can_play(EnvSpec(seen, game.action_spaces[agent]))
        except UsageError as error:
            raise UsageError(f"For {agent}: {error}") from None
    return member


def _team(algorithm: Algorithm, spec_state: State, recipe: Any, wrapping: Any, *parts: Any) -> Team:
    spec = EnvSpec.from_state(spec_state)
    spec.recipe, spec.wrapping = recipe, wrapping  # a file's would withhold what may name a path or a module
    return Team(algorithm, spec, *parts)


def _unpickled(objects: bytes) -> Team:
    return _team(*pickle.loads(objects))  # noqa: S301 - the caller is unpickling already
