"""What PPO1's policies share: their defaults, their initial weights and `act`."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from baselines._arguments import Option, PathLike, checked
from baselines._envs.images import looks_like_image
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE
from baselines._storage.model_file import MODEL_FORMAT
from baselines._storage.state_file import State
from baselines._tensor.backend import keras
from baselines._tensor.initializers import NormalizedColumns
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.policy_model import PolicyModel
from baselines._tensor.saved_networks import saved_network
from baselines.common.distributions import DiagGaussianPdType, PdType
from baselines.common.models import _conv_then_dense, _Layout, _Padding, register
from baselines.common.policies import PolicyWithValue
from baselines.ppo1._gaussian import VaryingGaussianPdType

PolicyFunction: TypeAlias = Callable[[str, Any, Any], Any]
SMALL_CNN = "ppo1_cnn_small"
_OWN_NETWORKS = ("mlp", "cnn", SMALL_CNN)


@register(SMALL_CNN)
@checked
def _small_cnn(pad: _Padding = "VALID", data_format: _Layout = "NHWC") -> Callable[[Any], Any]:
    """Two convolutions and a dense layer of 256 units (Mnih et al., 2013). The options are those of `cnn`."""
    return lambda images: _conv_then_dense(images, ((16, 8, 4), (32, 4, 2)), 256, pad, data_format, False)


class Policy(PolicyWithValue):
    """The arguments are those of `build_policy`, but None leaves the choice to the observations.

    A network for images is shared. Any other gets standardised observations, and a copy for the values.
    """

    def __init__(
        self,
        interface: EnvSpec,
        network: Any,
        value_network: Any = None,
        normalize_observations: bool | None = None,
        gaussian_fixed_var: bool = True,
        algorithm: str = "ppo1",
        **network_options: Any,
    ) -> None:
        choice, observations = NetworkChoice(network, network_options), interface.observations
        name = choice.description and choice.description["name"]
        has_cnn = bool(observations.images) or (observations.has_pixels and name != "mlp")
        if interface.actions.scales_by_bounds and looks_like_image(observations.space):
            has_cnn = name != "mlp" and (observations.has_pixels or name not in (None, "ln_mlp"))
        if normalize_observations and has_cnn and observations.is_all_pixels:
            raise UsageError("Images are scaled by the networks, not standardised. Leave out normalize_observations.")
        if value_network is None:
            value_network = "shared" if has_cnn else "copy"
        self._gaussian_fixed_var = gaussian_fixed_var
        super().__init__(
            interface,
            choice,
            value_network if value_network in ("shared", "copy") else choice.other(value_network),
            not has_cnn if normalize_observations is None else bool(normalize_observations),
            estimate_q=False,
        )
        self._refuse_memory(algorithm)
        if isinstance(self.pdtype, VaryingGaussianPdType):
            self._description["gaussian_fixed_var"] = False

        if name in _OWN_NETWORKS:
            torsos = [self.policy_network, self.value_network] if value_network == "copy" else [self.policy_network]
            for torso in torsos:
                for layer in torso.layers:
                    _draw_kernel(layer, 1.0)
        _draw_kernel(self.pdtype._head, 0.01)
        _draw_kernel(self._value_head, 1.0)

    def act(self, stochastic: bool, ob: Any) -> tuple[Any, float]:
        """(action, value) for one observation as the training env gives it. Box actions are not clipped."""
        inputs = self._interface.observations.encode(ob)
        if len(inputs) != 1:
            raise UsageError(f"act takes one observation, and got {len(inputs)}. Use step or predict for a batch.")
        scores = self._evaluate(inputs)
        samples = self._choose(self._rng if stochastic else None, scores.outputs)
        return self._interface.actions.unclipped(samples)[0], scores.values[0]

    def save(self, save_path: PathLike) -> None:
        """Write one file, at exactly this path, which `baselines.load` opens as a model of ppo1."""
        MODEL_FORMAT.write(save_path, {"algorithm": "ppo1", **self._get_state(), "settings": {}})

    def _make_pdtype(self) -> PdType:
        pdtype = super()._make_pdtype()
        if isinstance(pdtype, DiagGaussianPdType) and not self._gaussian_fixed_var:
            return VaryingGaussianPdType(pdtype.size)
        return pdtype


class ActingModel(PolicyModel):
    """The model of an algorithm that trains a `Policy`. It has that policy's `act` too."""

    _policy_options: ClassVar[dict[str, Option]] = {
        name: dataclasses.replace(
            option,
            default=inspect.Parameter.empty,
            meaning=f"{option.meaning} By default {default}, unless the network is for images.",
        )
        for (name, option), default in zip(PolicyModel._policy_options.items(), ("copy", "true"), strict=True)
    }

    def __init__(self, algorithm: str, policy: Policy, comm: Any, settings: State) -> None:
        super().__init__(algorithm, policy, comm, settings)
        self.act = policy.act

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Self:
        name, networks = saved["path"], saved["network"]
        policy = Policy(
            EnvSpec.from_state(saved["env"]),
            saved_network(networks["policy"], network, "network", name),
            saved_network(networks["value"], value_network, "value_network", name),
            networks["normalize_observations"],
            networks.get("gaussian_fixed_var", True),
        )
        make: Callable[..., Self] = cls
        return make(policy, ALONE, **saved["settings"])


def make_policy(
    algorithm: str, interface: EnvSpec, policy_fn: PolicyFunction | None, network: Any, options: dict[str, Any]
) -> Policy:
    """From `policy_fn` if there is one, or else from the network and the options of `Policy`."""
    if policy_fn is None:
        return Policy(interface, network, algorithm=algorithm, **options)
    if network != "mlp" or options:
        raise UsageError("policy_fn makes the whole policy. Leave out network and its options, or else policy_fn.")
    policy = policy_fn("pi", interface.observation_space, interface.action_space)
    if not isinstance(policy, Policy):
        raise UsageError(
            f"policy_fn gave a {type(policy).__name__}. Return an MlpPolicy or a CnnPolicy, or pass a network of "
            f"your own to {algorithm}.learn."
        )
    policy._interface.check_spaces(interface.observation_space, interface.action_space, "The policy of policy_fn")
    interface._images = policy._interface._images  # those for which its networks were built
    policy._interface = interface  # it knew only the spaces, and needs the normaliser and the way to make the env
    return policy


def _draw_kernel(layer: Any, column_length: float) -> None:
    if isinstance(layer, keras.layers.Dense):
        layer.kernel.assign(NormalizedColumns(column_length, axis=0)(layer.kernel.shape, np.float32))
    elif isinstance(layer, keras.layers.Conv2D):
        layer.kernel.assign(keras.initializers.GlorotUniform()(layer.kernel.shape))
