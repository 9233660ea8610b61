"""PPO1's policy, which bc and gail train too: its defaults, its initial weights and `act`."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.common.tf_util import normc_initializer
from baselines.kit import keras

from .gaussian import VaryingGaussianPdType

PolicyFunction: TypeAlias = Callable[[str, Any, Any], Any]

_OWN_NETWORKS = ("mlp", "cnn", "ppo1_cnn_small")
_POLICY_DEFAULTS = {
    "network": "mlp",
    "value_network": None,
    "normalize_observations": None,
    "gaussian_fixed_var": True,
}


class Policy(kit.ActorCritic):
    """An actor-critic whose defaults follow the observations.

    A network for images is shared. Any other gets standardised observations, and a copy for the values. An agent
    that has this policy lists gaussian_fixed_var in its `shaping`, and takes it as a keyword.

    Args:
        spec: That of the env.
        network: Its `value_network` and `normalize_observations` apply, unless they are None.
        gaussian_fixed_var: Whether the deviations of Box actions are free weights, or else outputs of the network.
        may_share: False gives the values a copy of a network for images too.
    """

    def __init__(
        self, spec: kit.EnvSpec, network: kit.Network, gaussian_fixed_var: bool = True, may_share: bool = True
    ) -> None:
        has_cnn, actions, pdtype = _has_cnn(spec, network.name), spec.action_space, None
        if network.normalize_observations is None:
            network.normalize_observations = not has_cnn
        if isinstance(actions, spaces.Box) and not gaussian_fixed_var:
            pdtype = VaryingGaussianPdType(math.prod(actions.shape))
        if isinstance(actions, spaces.Tuple | spaces.Dict) and not gaussian_fixed_var:
            raise kit.UsageError("gaussian_fixed_var=False doesn't apply to Tuple or Dict actions. Leave it out.")
        second = "shared" if has_cnn and may_share else "copy"
        super().__init__(spec, network, value_network=second, pdtype=pdtype, standardizes_images=not has_cnn)
        if pdtype is not None:
            self.description["gaussian_fixed_var"] = False

        if network.name in _OWN_NETWORKS:
            has_copy = self.description["value"] == "copy"
            for layer in self.policy_network.layers + (self.value_network.layers if has_copy else []):
                _draw_kernel(layer, 1.0)
        _draw_kernel(self.policy_head.head, 0.01)
        _draw_kernel(self.value_head, 1.0)

    def act(self, stochastic: bool, ob: Any) -> tuple[Any, float]:  # type: ignore[override]
        """(action, value) for one observation as the training env gives it. Box actions are not clipped."""
        obs = self.spec.observations.encode(ob)
        if len(obs) != 1:
            raise kit.UsageError(f"act takes one observation, and got {len(obs)}. Use step or predict for a batch.")
        scores = self.evaluate(obs)
        samples = self.choose(scores.outputs, self.rng if stochastic else None)
        return self.actions.unclipped(samples)[0], scores.values[0]


def policy_from(policy_fn: PolicyFunction | None, run: kit.Run) -> Policy | None:
    """What `policy_fn` makes for the run, or None without one. Pass it to `run.build` as an unsaved keyword."""
    if policy_fn is None:
        return None
    chosen = [name for name, default in _POLICY_DEFAULTS.items() if run.given.get(name, default) != default]
    chosen += [name for name in (*run.arguments["network_kwargs"], "critic_keys") if run.given.get(name, ()) != ()]
    if chosen:
        raise kit.UsageError(f"policy_fn makes the whole policy. Leave out {' and '.join(chosen)}, or else policy_fn.")
    policy = policy_fn("pi", run.spec.observation_space, run.spec.action_space)
    if not isinstance(policy, Policy):
        raise kit.UsageError(
            f"policy_fn gave a {type(policy).__name__}. Return an MlpPolicy or a CnnPolicy, or pass a network of "
            "your own in place of policy_fn."
        )
    policy.join_run(run.spec, "The policy of policy_fn")
    return policy


def _has_cnn(spec: kit.EnvSpec, network: str | None) -> bool:
    observations = spec.observations
    if spec.actions.scales_by_bounds and len(observations.shape) == 3 and spec.image_shapes:
        return network != "mlp" and (observations.has_pixels or network not in (None, "ln_mlp"))
    return bool(observations.images) or (observations.has_pixels and network != "mlp")


def _draw_kernel(layer: Any, column_length: float) -> None:
    if isinstance(layer, keras.layers.Dense):
        layer.kernel.assign(normc_initializer(column_length)(layer.kernel.shape, np.float32))
    elif isinstance(layer, keras.layers.Conv2D):
        layer.kernel.assign(keras.initializers.GlorotUniform()(layer.kernel.shape))
