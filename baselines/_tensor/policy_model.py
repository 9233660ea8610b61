"""What the models of the actor-critic algorithms share: acting through their policy, saving and loading."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from baselines._arguments import Option, options_of
from baselines._envs.spec import EnvSpec
from baselines._mpi.communicator import ALONE, Communicator
from baselines._storage.state_file import State
from baselines._tensor.compilation import prefers_xla
from baselines._tensor.saved_networks import saved_network
from baselines._tensor.stored_model import StoredModel
from baselines.common.mpi_util import sync_from_root
from baselines.common.policies import _POLICY_OPTIONS, PolicyWithValue, build_policy


class PolicyModel(StoredModel):
    """`step`, `value`, `predict`, `make_env` and `initial_state` are those of the policy.

    All ranks of `comm` make their models together, and start from the weights of rank 0. A subclass takes
    `(policy, comm, **settings)`, and puts its optimiser and whatever else has state into `_parts`.
    """

    _policy_options: ClassVar[dict[str, Option]] = {name: options_of(build_policy)[name] for name in _POLICY_OPTIONS}

    def __init__(self, algorithm: str, policy: PolicyWithValue, comm: Any, settings: State) -> None:
        super().__init__(algorithm, settings)
        self._policy = policy
        self.step, self.value, self.predict, self.make_env = policy.step, policy.value, policy.predict, policy.make_env
        self.initial_state = policy.initial_state
        self._interface, self._actor, self._network_description = policy._interface, policy._actor, policy._description
        self._tensor_acting = policy._tensor_acting
        self._uses_xla = prefers_xla([policy.policy_network, policy.value_network], Communicator(comm))
        sync_from_root(None, policy._weights().values(), comm)

    def _get_networks(self) -> State:
        return self._policy._get_state()

    def _set_networks(self, saved: State) -> None:
        self._policy._set_state(saved)

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Self:
        """A model that `saved` fits into, and that waits for no other rank."""
        make: Callable[..., Self] = cls
        return make(saved_policy(saved, network, value_network)(), ALONE, **saved["settings"])


def saved_policy(saved: State, network: Any, value_network: Any) -> Callable[..., PolicyWithValue]:
    """`build_policy` for the policy in `saved`. The networks are the caller's, or None for the registered ones."""
    name, networks = saved["path"], saved["network"]
    return build_policy(
        EnvSpec.from_state(saved["env"]),
        saved_network(networks["policy"], network, "network", name),
        saved_network(networks["value"], value_network, "value_network", name),
        networks["normalize_observations"],
        networks["estimate_q"],
    )
