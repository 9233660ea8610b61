"""`Model`: an agent with all that it takes to act, to be looked into, and to be saved, copied and loaded."""

import copy
import functools
import inspect
import itertools
import json
import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from baselines._algorithms import Algorithm, stored_algorithm
from baselines._arguments import PathLike, is_plain
from baselines._entrance.spec import EnvSpec
from baselines._envs.acting import PREVIOUS_REWARD, Actor, given_state, takes_reward, with_reward
from baselines._envs.global_random import keeping_global_random_state
from baselines._envs.spaces import leaves, map_leaves, pick
from baselines._errors import UsageError
from baselines._networks.choice import has_convolutions
from baselines._networks.old import state_to_load
from baselines._networks.saved import check_same_network, restore_weights, saved_network
from baselines._storage.model_file import MODEL_FORMAT
from baselines._storage.state_file import State, shapes_in
from baselines._tensor import parts
from baselines._tensor.backend import prepare_gpus, tf
from baselines._tensor.building import Surroundings, float32_layers, within
from baselines._tensor.copying import pickled
from baselines._training.going_on import GivenModel
from baselines.common import models
from baselines.kit.networks import Network

_RESERVED = ("algorithm", "module", "env", "network", "weights", "settings", "path", "random_states")
_restorations = itertools.count()


class Inspection(NamedTuple):
    """What a model makes of an observation, in the env's own units. A field is None where it has no such thing."""

    value: Any = None
    """The discounted return that it expects."""
    q_values: Any = None
    """One for each Discrete action. For a Box, each critic's for the given action, or else for the policy's own."""
    probabilities: Any = None
    """Of each Discrete action. Those of several choices follow each other."""
    mean: Any = None
    """Of a Box action: what the policy takes when it doesn't explore, before any clipping.

    For a Tuple or Dict, the Box parts are flat and follow each other."""
    std: Any = None
    """Of the Gaussian, before it is clipped or squashed."""
    log_prob: Any = None
    """Of the given action. For a Box it is a density."""


class Model:
    """What `learn` and `baselines.load` return. It is a value: it can be copied, and pickled for a worker.

    `agent` has the networks. Any other attribute, such as `step` or `value`, is the agent's or else its policy's.
    """

    def __init__(
        self, algorithm: Algorithm, spec: EnvSpec, network: Network, settings: State, unsaved: State | None = None
    ) -> None:
        """Builds `algorithm.agent(spec, network, **settings, **unsaved)`."""
        settings = {name: value.item() if isinstance(value, np.generic) else value for name, value in settings.items()}
        for name in (name for name, value in settings.items() if not is_plain(value)):
            raise UsageError(f"No file can hold the setting {name}. Give the agent numbers, text, lists and dicts.")
        self._definition, self.algorithm, self.spec, self._network = algorithm, algorithm.name, spec, network
        self.settings: State = settings
        self._unsaved = unsaved
        prepare_gpus()
        with float32_layers():
            self.agent: Any = algorithm.agent(spec, network, **settings, **unsaved or {})
        self.policy: Any = getattr(self.agent, "policy", None)
        for name in () if network.has_critic else network.critic_options:
            raise UsageError(f"{self.algorithm} has no critic apart from its policy. Leave out {name}.")
        shaping = {name: settings[name] for name in getattr(self.agent, "shaping", ()) if name in settings}
        description = json.loads(json.dumps(network.description | shaping | getattr(self.policy, "description", {})))
        options = (description["policy"] or {}).get("options", {})
        for name in [name for name in shaping if options.get(name) is False]:  # the name is the agent's
            del options[name]
        self.description: State = description
        """Of the networks, as the file has it."""

    def predict(
        self,
        obs: Any,
        *,
        state: Any = None,
        done: Any = None,
        reward: Any = None,
        action_mask: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """(action, state) for one raw observation or a batch. The env accepts the action as it is.

        Args:
            obs: As the env gives it without `VecNormalize`. The saved statistics are applied and left unchanged.
            state: What the previous call returned, or None at first. Feed-forward policies have none.
            done: Whether each observation starts an episode, which resets its state.
            reward: The one that came with each observation, as `make_env()` pays it. Only a model that was trained
                with previous_reward reads it, and not at an episode's start.
            action_mask: For Discrete and MultiDiscrete actions, non-zero for each one that may be chosen.
            deterministic: Whether to take the best action, rather than explore as in training.
        """
        policy = self._policy()
        rng = None if deterministic else policy.rng
        return self._predict(policy.graph_outputs, rng, self._with_critic_keys(obs), state, done, action_mask, reward)

    def inspect(
        self,
        obs: Any,
        action: Any = None,
        *,
        state: Any = None,
        done: Any = None,
        reward: Any = None,
        action_mask: Any = None,
    ) -> Inspection:
        """Values and probabilities for one raw observation or a batch. The keywords are those of `predict`."""
        policy, (encoded, is_single, state, mask) = self._policy(), self._fed(obs, state, done, action_mask, reward)
        samples = None if action is None else self._samples(action, len(encoded))
        found = {name: x for name, x in policy.inspect(encoded, samples, state, mask).items() if x is not None}
        normalizer, recipe = self.spec.normalizer, self.spec.recipe
        factor = (normalizer._reward_factor() if normalizer else 1) * (recipe.reward_scale if recipe else 1)
        factor /= getattr(self.agent, "value_unit", None) or 1
        found |= {name: found[name] / (factor or 1) for name in found.keys() & {"value", "q_values"}}
        radius, offsets = policy.actions.radius, {"mean": policy.actions.centre, "std": 0}
        shape = (
            len(encoded),
            *(self.spec.action_space.shape if isinstance(self.spec.action_space, spaces.Box) else [-1]),
        )
        found |= {name: (offsets[name] + radius * found[name]).reshape(shape) for name in found.keys() & offsets}
        if "log_prob" in found:
            found["log_prob"] = found["log_prob"] - np.log(radius[radius > 0]).sum()
        return Inspection(**{name: array[0] if is_single else array for name, array in found.items()})

    def actor(self, rng: np.random.Generator | None = None) -> Actor:
        """A quick `predict(obs, starts, infos)` that keeps its own state, for as long as the weights stay the same.

        It explores with `rng`. It takes action_mask and previous_reward from the infos if it was trained with them.
        """
        policy, state = self._policy(), None
        policy.refresh()

        def act(obs: Any, starts: Any, infos: Sequence[dict[str, Any]]) -> Any:
            nonlocal state
            masks = self.spec.actions.allowed_in(infos) if self.spec.masks_actions else None
            rewards = [x[PREVIOUS_REWARD] for x in infos if PREVIOUS_REWARD in x] if takes_reward(policy) else None
            actions, state = self._predict(policy.outputs, rng, obs, state, starts, masks, rewards or None)
            return actions

        return act

    def make_env(self, render_mode: str | None = None) -> Any:
        """A new env like the training env, whose observations `predict` takes."""
        return self.spec.make_env(render_mode)

    def save(self, save_path: PathLike) -> None:
        """Write one file, at exactly this path, with all that `baselines.load` needs."""
        MODEL_FORMAT.write(save_path, self.get_state())

    def load(self, load_path: PathLike) -> None:
        """Take over the weights, optimiser and normalisation of a saved model with the same network."""
        self.set_state(state_to_load(load_path, self.spec, self.description))

    @property
    def weights(self) -> dict[str, tf.Variable]:
        """Every variable of the agent's networks once, under a name that doesn't depend on Keras's."""
        named: dict[int, tuple[str, tf.Variable]] = {}
        for name, part in self._parts():
            for index, weight in enumerate(parts.own_weights(part) if parts.has_weights(part) else ()):
                variable = parts.variable_of(weight)
                named.setdefault(id(variable), (f"{name}.{index}", variable))
        if len(weights := dict(named.values())) < len(named):
            raise UsageError("Two of the agent's networks would be saved under one name. Rename an attribute.")
        return weights

    @property
    def layers(self) -> list[Any]:
        """The agent's Keras layers and models."""
        return parts.outer_layers([part for _, part in self._parts()])

    def get_state(self) -> State:
        """What `save` writes."""
        state = {name: part.get_state() for name, part in self._parts() if not parts.has_weights(part)}
        for owner in self._owners():
            state |= owner.get_state()
        if "value_unit" in vars(self.agent):
            state["value_unit"] = self.agent.value_unit
        for name in state.keys() & _RESERVED:
            raise UsageError(f"A model's file has its own entry {name}. Give that part of the agent another name.")
        if seeds := parts.seed_variables(self.layers):
            state["random_states"] = [seed.numpy() for seed in seeds]
        return state | {
            **self._definition.stored_name,
            "env": self.spec.get_state(),
            "network": self.description,
            "settings": self.settings,
            "weights": {name: np.asarray(variable.numpy()) for name, variable in self.weights.items()},
        }

    def set_state(self, saved: State) -> None:
        """Nothing changes unless all of `saved` fits."""
        name = saved.get("path", "The saved model")
        if saved["algorithm"] != self.algorithm and not ("value" in saved["network"] and "value" in self.description):
            raise UsageError(f"{name} is a model of {saved['algorithm']}, not {self.algorithm}. Use that algorithm.")
        self.spec.check_saved(saved["env"], name, any(map(has_convolutions, self.layers)))
        check_same_network(self.description, saved["network"], name)
        if saved["algorithm"] == self.algorithm and hasattr(self.agent, "check_saved"):
            self.agent.check_saved(saved)
        if saved["algorithm"] == self.algorithm and _shapes(saved["weights"]) != _shapes(self.weights):
            self._check_kept_settings(saved.get("settings", {}), name)
        self.set_agent_state(saved)
        self.spec.adopt_scales(saved["env"])

    def set_agent_state(self, saved: State) -> None:
        """`set_state` without the env's normalisation, and with no check but that of the weights' shapes."""
        restore_weights(self.weights, saved["weights"], saved.get("path", "The saved model"))
        parts.note_new_weights(self.layers)
        is_own = saved["algorithm"] == self.algorithm
        for key, part in self._parts():
            is_taken = not parts.has_weights(part) and (is_own or part is getattr(self.policy, key, None))
            if is_taken and hasattr(part, "restart"):  # another algorithm's policy may have other layers
                is_taken = shapes_in(saved.get(key)) == shapes_in(part.get_state())
            if is_taken and saved.get(key) is not None:
                part.set_state(saved[key])
            elif hasattr(part, "restart"):  # it follows the weights, which have just changed
                part.restart()
        for owner in self._owners() if is_own else ():
            owner.set_state(saved)
        if is_own and "value_unit" in vars(self.agent):
            self.agent.value_unit = saved.get("value_unit")
        for seed, value in zip(parts.seed_variables(self.layers), saved.get("random_states", ()), strict=False):
            seed.assign(value)
        if self.policy is not None:
            self.policy.refresh()

    @classmethod
    def from_state(cls, saved: State, network: Any = None, value_network: Any = None, algorithm: Any = None) -> "Model":
        """The model that `get_state` gave. It needs the networks that have no name, and waits for no other rank."""
        return restored(algorithm or stored_algorithm(saved), saved, network_in(saved, network, value_network))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.agent(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        own = vars(self)
        if "agent" in own and not name.startswith("_"):
            if name in own["_definition"].methods:
                return own["_definition"].methods[name].__get__(self)
            for owner in (own["agent"], own.get("policy")):
                if hasattr(owner, name):
                    return getattr(owner, name)
        raise AttributeError(f"A model of {own.get('algorithm')} has no attribute {name!r}")

    def __deepcopy__(self, memo: Any) -> "Model":
        saved = copy.deepcopy(self.get_state())
        own = self._network.apart_from(self.layers) if self._has_own_network() else None
        other = restored(self._definition, saved, own or network_in(saved))
        # A file's would withhold what may name a path or a module.
        other.spec.recipe, other.spec.wrapping = self.spec.recipe, self.spec.wrapping
        return other

    def __copy__(self) -> "Model":
        return copy.deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        names = [x["name"] for x in (self.description["policy"], self.description.get("value")) if isinstance(x, dict)]
        factories = {name: models.get_network_builder(name) for name in names}  # the other process may lack them
        network = self._network.apart_from() if self._has_own_network() else None
        recipes = self.spec.recipe, self.spec.wrapping
        return _unpickled, (self.get_state(), pickled((self._definition, network, factories, recipes)))

    def __repr__(self) -> str:
        return f"<{self.algorithm} model{f' for {self.spec.recipe.env_id}' if self.spec.recipe else ''}>"

    def _maker(self) -> Callable[[], "Model"]:
        """A function that any process can get, and that makes a copy which also has the unsaved settings."""
        saved, objects = self.__reduce__()[1]
        return functools.partial(_unpickled, saved, objects, self._unsaved)

    def _as_start(self) -> GivenModel:
        state = copy.deepcopy(self.get_state()) | {"path": "The model of load_path"}
        return GivenModel(
            state, self.spec.recipe, self._network._keywords() if self._has_own_network() else {}, self.layers
        )

    def _check_kept_settings(self, saved: State, model_name: str) -> None:
        """Where the weights don't fit, a changed one of these says why."""
        defaults = {name: option.default for name, option in self._definition.options.items()}
        earlier = {name: saved.get(name, defaults.get(name)) for name in getattr(self.agent, "kept", ())}
        if changed := [f"{name}={value}" for name, value in earlier.items() if self.settings.get(name, value) != value]:
            raise UsageError(f"{model_name} has networks for {', '.join(changed)}. Set that, or start a new model.")

    def _has_own_network(self) -> bool:
        return None in (self.description["policy"], self.description.get("value", ""))

    def _parts(self) -> list[tuple[str, Any]]:
        attributes = {name.lstrip("_"): x for name, x in vars(self.agent).items() if not isinstance(x, Network)}
        return list(parts.parts_in(attributes))

    def _owners(self) -> list[Any]:
        """Those whose state, such as a rate of exploration, stands at the top of the model's."""
        return [owner for owner in (self.agent, self.policy) if hasattr(owner, "get_state")]

    def _policy(self) -> Any:
        if self.policy is None:
            raise UsageError(f"A model of {self.algorithm} can't act, because its agent has no attribute policy.")
        return self.policy

    def _fed(self, obs: Any, state: Any, done: Any, mask: Any, reward: Any) -> tuple[np.ndarray, bool, Any, Any]:
        (encoded, is_single), width = self.spec.encode_raw(obs), self.policy.state_width
        if mask is None and self.spec.masks_actions and (mask := self.spec.masks_in(obs)) is None:
            warnings.warn('This model was trained with masks. Pass action_mask=info["action_mask"].', stacklevel=4)
        state = given_state(state, done, len(encoded), width) if width else None
        state = with_reward(state, reward) if takes_reward(self.policy) else state
        return encoded, is_single, state, None if mask is None else self.spec.actions.allowed(mask, len(encoded))

    def _predict(
        self, outputs: Any, rng: Any, obs: Any, state: Any, done: Any, mask: Any, reward: Any = None
    ) -> tuple[Any, Any]:
        encoded, is_single, state, mask = self._fed(obs, state, done, mask, reward)
        samples, state = self.policy.decide(outputs, encoded, state, mask, rng)
        actions = self.policy.actions.to_env(samples)
        if is_single:
            return actions[0] if type(actions) is np.ndarray else pick(self.spec.action_space, actions, 0), state
        return actions, state

    def _samples(self, action: Any, rows: int) -> Any:
        try:
            is_known = all(holds(*part) for part in leaves(self.spec.action_space, action))
            samples = self.policy.actions.to_samples(action) if is_known else ()
        except (LookupError, TypeError, ValueError):
            samples = ()
        if len(samples) != rows:
            raise UsageError(f"Give one action of {self.spec.action_space} for each of the {rows} observation(s).")
        return samples

    def _with_critic_keys(self, obs: Any) -> Any:
        """The policy never sees them, so the caller may leave them out."""
        hidden = self._network.critic_keys
        if not (hidden and isinstance(obs, Mapping) and (shown := [key for key in obs if key not in hidden])):
            return obs
        space: Any = self.spec.dict_space or self.spec.observation_space
        leaf, values = leaves(space[shown[0]], obs[shown[0]])[0]
        batch = np.shape(values)[: np.ndim(values) - len(leaf.shape)]

        def blank(part: Any) -> np.ndarray:
            return np.zeros(batch + part.shape, part.dtype) + getattr(part, "start", 0)

        return {key: map_leaves(blank, space[key]) for key in hidden} | dict(obs)


def _shapes(weights: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(weight.shape) for name, weight in weights.items()}


def holds(space: Any, actions: Any) -> bool:
    """Whether each is one of the space's choices. A Box action may lie past the bounds, as the samples of `step` do."""
    rows = np.reshape(np.asarray(actions, float), (-1, *space.shape))
    if isinstance(space, spaces.Box):
        return bool(np.isfinite(rows).all())
    sizes = (
        2 if isinstance(space, spaces.MultiBinary) else space.n if isinstance(space, spaces.Discrete) else space.nvec
    )
    choices = rows - getattr(space, "start", 0)
    return bool(((choices >= 0) & (choices < sizes) & (choices % 1 == 0)).all())


def network_in(saved: State, network: Any = None, value_network: Any = None) -> Network:
    networks, name = saved["network"], saved.get("path", "The saved model")
    if "value" in networks:
        value_network = saved_network(networks["value"], value_network, "value_network", name)
    elif value_network is not None:
        raise UsageError(f"A model of {saved['algorithm']} has no value_network. Leave it out.")
    return Network(
        saved_network(networks["policy"], network, "network", name),
        value_network=value_network,
        normalize_observations=networks.get("normalize_observations"),
        critic_keys=networks.get("critic_keys", ()),
    )


def restored(algorithm: Algorithm, saved: State, network: Network, unsaved: State | None = None) -> Model:
    shaping = {
        name: saved["network"][name] for name in getattr(algorithm.agent, "shaping", ()) if name in saved["network"]
    }
    settings = saved.get("settings", {}) | shaping
    try:
        inspect.signature(algorithm.agent).bind(None, None, **settings)
    except TypeError as error:
        raise UsageError(
            f"{saved.get('path', 'The saved model')} doesn't fit the agent of {algorithm.name}: {error}. Use the code "
            "that trained it, or another copy of the file."
        ) from None
    with within(Surroundings(algorithm.name)), keeping_global_random_state():
        model = Model(algorithm, EnvSpec.from_state(saved["env"]), network, settings, unsaved)
    if model.policy is not None:  # its seed came from a generator that was put back, and so is the same each time
        model.policy.rng = np.random.default_rng([model.policy.rng.integers(2**31), next(_restorations)])
    model.set_state(saved)
    return model


def _unpickled(saved: State, objects: bytes, unsaved: State | None = None) -> Model:
    with keeping_global_random_state():  # each new layer draws its seeds
        algorithm, network, factories, recipes = pickle.loads(objects)  # noqa: S301 - the caller is unpickling already
    models._factories.update(factories | models._factories)
    model = restored(algorithm, saved, network or network_in(saved), unsaved)
    model.spec.recipe, model.spec.wrapping = recipes
    return model
