"""What the models of the off-policy algorithms share: named networks, acting on one of them, and compiled updates."""

import functools
import json
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from baselines._envs.acting import Acting, Actor
from baselines._envs.images import Image
from baselines._envs.spaces import is_image
from baselines._envs.spec import EnvSpec
from baselines._envs.unit_actions import UnitActions
from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE, Communicator
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, prepare_runtime, tf
from baselines._tensor.compilation import compile_for_any_batch, compile_function, prefers_xla, repeat_for_rows
from baselines._tensor.gradients import RankMean
from baselines._tensor.network_choice import NetworkChoice, has_convolutions
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines._tensor.recurrent import NOT_TRAINABLE, Recurrent
from baselines._tensor.saved_networks import check_same_network, restore_weights, saved_network
from baselines._tensor.stored_model import StoredModel
from baselines._tensor.tensor_acting import TensorActing, stretched
from baselines._tensor.weight_budget import expect_copies
from baselines.common.mpi_util import sync_from_root


class NetworkModel(StoredModel):
    """A subclass takes `(interface, network, comm, **settings)`, fills `_networks`, and then calls `_act_with`.

    `shaping` names the settings that change what the weights mean, which a model to be loaded must share. All ranks
    of `comm` make their models together, and start from the weights of rank 0.
    """

    initial_state: Any = None
    _state_width = 0
    _torso_count = 4
    """The copies of the network that it makes, targets included."""
    _if_recurrent = NOT_TRAINABLE
    _standardizes_inputs = False
    """Whether all but images of bytes are standardised before the networks get them."""
    _unit: UnitActions
    """Only where the actions are a Box."""

    def __init__(
        self,
        algorithm: str,
        interface: EnvSpec,
        network: NetworkChoice,
        comm: Any,
        settings: State,
        shaping: Sequence[str] = (),
    ) -> None:
        super().__init__(algorithm, settings)
        prepare_runtime(is_large_network=bool(interface.image_shapes) or network.is_wide)
        expect_copies(self._torso_count)
        self._interface, self._choice, self._communicator = interface, network, Communicator(comm)
        as_in_a_file = json.loads(json.dumps({name: settings[name] for name in shaping}))  # which has no tuples
        self._network_description = {"policy": network.description, **as_in_a_file}
        self._networks: dict[str, Any] = {}
        """Keras layers or models, whose weights are saved under these names."""
        self._mean_over_ranks = RankMean(self._communicator)
        self._rng = np.random.default_rng(np.random.randint(2**31))
        self._torsos: list[Any] = []
        self._input_spec = tf.TensorSpec((None, *interface.observations.shape), interface.observations.dtype)
        """Of what the networks take."""

    def predict(
        self, obs: Any, *, state: Any = None, done: Any = None, action_mask: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        """(action, None) for one raw observation or a batch. The env accepts the action as it is.

        Args:
            obs: As the env gives it without `VecNormalize`. The saved statistics are applied and left unchanged.
            state: For recurrent models, which this is not.
            done: Likewise.
            action_mask: For Discrete actions, non-zero for each one that may be chosen.
            deterministic: Whether to take the best action rather than explore as in training.
        """
        rng = None if deterministic else self._rng
        forward, choose = self._with_noise(self._graph_outputs, rng), functools.partial(self._choose, rng)
        return Acting(self._interface, forward, choose, has_env_units=True).predict(obs, state, done, action_mask)

    def make_env(self, render_mode: str | None = None) -> Any:
        """A new env like the training env, whose observations `predict` takes."""
        return self._interface.make_env(render_mode)

    @abstractmethod
    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        """From the acting layers' outputs to flat actions in the env's units. With `rng`, they explore."""

    def _with_noise(self, forward: Callable[..., np.ndarray], rng: np.random.Generator | None) -> Any:
        """`forward`, unless the model explores by noise inside its network and there is an `rng` to draw it."""
        return forward

    def _masked(self, scores: np.ndarray, action_mask: Any) -> np.ndarray:
        if action_mask is None:
            return scores
        return np.where(self._interface.actions.allowed(action_mask, len(scores)), scores, -np.inf)

    def _box_action(self, outputs: tf.Tensor) -> tf.Tensor:
        """`_choose` without exploring, for tensors and Box actions. By default, tanh squashes the first outputs."""
        return stretched(self._unit, tf.tanh(outputs[:, : self._unit.size]))

    def _tensor_acting(self) -> TensorActing:
        return TensorActing(self._tensor_outputs, self._box_action, self._state_width)

    def _torso(self, action_size: int = 0) -> Any:
        """A new copy of the network. With `action_size`, it takes the rows that `with_actions` makes."""
        shape, images = self._interface.observations.shape, self._interface.images(self._standardizes_inputs)
        if action_size:  # a critic comes after the actor, which shows whether the network takes floats as an image
            if len(shape) == 3 and not (
                is_image(self._interface.observation_space) or has_convolutions(self._torsos[0])
            ):
                images = []
            shape = (math.prod(shape) + action_size,)
        return self._torso_for(shape, images)

    def _torso_for(self, shape: tuple[int, ...], images: Sequence[Image] | Sequence[tuple[int, ...]]) -> Any:
        torso = self._choice.build(shape, images, as_copy=bool(self._torsos))
        if isinstance(torso, Recurrent):
            raise UsageError(f"{self._algorithm} {self._if_recurrent}")
        if set(map(id, variables_of(torso))) & set(map(id, variables_of(*self._torsos))):
            raise UsageError(
                f"The network function gives the same weights each time, and {self._algorithm} needs separate copies. "
                "Make the layers inside the function, or pass the Keras model itself."
            )
        self._torsos.append(torso)
        return torso

    def _with_head(self, head: Any, action_size: int = 0) -> Any:
        torso = self._torso(action_size)
        return keras.Sequential([keras.Input(torso.input_shape[1:]), torso, head])

    def _share_weights(self) -> None:
        """Once `_networks` is complete, all ranks take the weights of rank 0 and settle how to compile."""
        sync_from_root(None, self._weights().values(), self._communicator.comm)
        self._uses_xla = prefers_xla(self._networks.values(), self._communicator)

    def _act_with(self, layers: Sequence[Any]) -> None:
        """`layers` lead from inputs to outputs. `_outputs` is then the fastest form of that, and always up to date."""
        self._share_weights()
        self._tensor_outputs: Callable[..., Any] = lambda inputs: functools.reduce(
            lambda x, layer: layer(x), layers, tf.cast(inputs, tf.float32)
        )
        self._graph_outputs = compile_for_any_batch(self._tensor_outputs, self._input_spec)
        mirror = Mirror(layers)
        twin = twin_of(layers, tuple(self._input_spec.shape[1:]), mirror)
        self._mirror: Mirror | None = None if twin is None else mirror
        self._outputs: Callable[[np.ndarray], np.ndarray] = twin or self._graph_outputs

    def _compile_steps(
        self, step: Callable[..., tf.Tensor], after_all: Callable[[], None] | None = None
    ) -> Callable[..., np.ndarray]:
        """One call for `step(batch, *constants)` on each of a stack of batches. It gives the stacked results."""

        def take_steps(batches: Any, *constants: Any) -> tuple[tf.Tensor, Any]:
            results = repeat_for_rows(lambda batch: step(batch, *constants), batches)
            if after_all is not None:
                after_all()
            return results, self._mirror and self._mirror.tensor()

        compiled = compile_function(take_steps, xla=self._uses_xla)

        def call(*arguments: Any) -> np.ndarray:
            results, acting_weights = compiled(*arguments)
            if self._mirror:
                self._mirror.flat[:] = acting_weights
            return results

        return call

    def _move_targets(self, share: Any = 1) -> None:
        """Polyak averaging for each of `_networks` that has a namesake with the prefix target_. 1 makes copies."""
        is_copy = isinstance(share, int) and share == 1
        for name, network in self._networks.items():
            if f"target_{name}" in self._networks:
                for old, new in zip(self._networks[f"target_{name}"].weights, network.weights, strict=True):
                    old.value.assign(new.value if is_copy else old.value + share * (new.value - old.value))

    def _renew_outputs(self) -> None:
        """Call it after changing the acting layers' weights other than through `_compile_steps`."""
        if self._mirror:
            self._mirror.refresh()

    def _actor(self, rng: np.random.Generator | None) -> Actor:
        forward = self._with_noise(self._outputs, rng)
        return Acting(self._interface, forward, functools.partial(self._choose, rng), has_env_units=True).actor()

    def _weights(self) -> dict[str, tf.Variable]:
        networks = self._networks.items()
        return {f"{name}.{i}": weight.value for name, network in networks for i, weight in enumerate(network.weights)}

    def _get_networks(self) -> State:
        weights = {name: np.asarray(variable.numpy()) for name, variable in self._weights().items()}
        return {"env": self._interface.get_state(), "network": self._network_description, "weights": weights}

    def _set_networks(self, saved: State) -> None:
        name = saved.get("path", "The saved model")
        if saved["algorithm"] != self._algorithm:
            raise UsageError(f"{name} is a model of {saved['algorithm']}, not {self._algorithm}. Use that algorithm.")
        self._interface.check_saved(saved["env"], name, any(map(has_convolutions, self._torsos)))
        check_same_network(self._network_description, saved["network"], name)
        restore_weights(self._weights(), saved["weights"], name)
        self._interface.adopt_scales(saved["env"])
        self._renew_outputs()

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Self:
        """A model that `saved` fits into, and that waits for no other rank."""
        if value_network is not None:
            raise UsageError(f"A model of {saved['algorithm']} has no value_network. Leave it out.")
        choice = NetworkChoice(saved_network(saved["network"]["policy"], network, "network", saved["path"]))
        make: Callable[..., Self] = cls
        return make(EnvSpec.from_state(saved["env"]), choice, ALONE, **saved["settings"])


def with_actions(inputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """A critic's input: the flattened observation, then the action."""
    return tf.concat([tf.reshape(tf.cast(inputs, tf.float32), (-1, math.prod(inputs.shape[1:]))), actions], axis=1)


def variables_of(*networks: Any) -> list[tf.Variable]:
    return [weight.value for network in networks for weight in network.trainable_weights]
