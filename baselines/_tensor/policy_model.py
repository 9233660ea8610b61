"""What the models of the actor-critic algorithms share: acting through their policy, saving and loading."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from baselines._arguments import Option, PathLike, options_of
from baselines._envs.interface import EnvInterface
from baselines._mpi.team import ALONE, Team
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines._storage.state_file import State, shapes_in
from baselines._tensor.compilation import prefers_xla
from baselines._tensor.saved_networks import saved_network
from baselines.common.mpi_util import sync_from_root
from baselines.common.policies import _POLICY_OPTIONS, PolicyWithValue, build_policy


class PolicyModel:
    """`step`, `value`, `predict`, `make_env` and `initial_state` are those of the policy.

    All ranks of `comm` make their models together, and start from the weights of rank 0. A subclass takes
    `(policy, comm, **settings)`, and puts its optimiser and whatever else has state into `_parts`.
    """

    _policy_options: ClassVar[dict[str, Option]] = {name: options_of(build_policy)[name] for name in _POLICY_OPTIONS}

    def __init__(self, algorithm: str, policy: PolicyWithValue, comm: Any, settings: State) -> None:
        self._algorithm, self._policy, self._settings = algorithm, policy, settings
        self.step, self.value, self.predict, self.make_env = policy.step, policy.value, policy.predict, policy.make_env
        self.initial_state = policy.initial_state
        self._interface, self._actor, self._network_description = policy._interface, policy._actor, policy._description
        self._parts: dict[str, Any] = {}
        self._uses_xla = prefers_xla([policy.policy_network, policy.value_network], Team(comm))
        sync_from_root(None, policy._weights().values(), comm)

    def save(self, save_path: PathLike) -> None:
        """Write one file, at exactly this path, with all that `baselines.load` needs."""
        MODEL_FORMAT.write(save_path, self._get_state())

    def load(self, load_path: PathLike) -> None:
        """Take over the weights, optimiser and normalisation of a saved model with the same network."""
        self._set_state(read_model(load_path))

    def _get_state(self) -> State:
        parts = {name: part.get_state() for name, part in self._parts.items()}
        return {"algorithm": self._algorithm, **self._policy._get_state(), "settings": self._settings, **parts}

    def _set_state(self, saved: State) -> None:
        self._policy._set_state(saved)
        for name, part in self._parts.items():
            # Another algorithm's policy, or one with other layers frozen, starts with a fresh optimiser.
            if saved["algorithm"] == self._algorithm and shapes_in(saved.get(name)) == shapes_in(part.get_state()):
                part.set_state(saved[name])

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Self:
        """A model that `saved` fits into, and that waits for no other rank."""
        make: Callable[..., Self] = cls
        return make(saved_policy(saved, network, value_network)(), ALONE, **saved["settings"])


def saved_policy(saved: State, network: Any, value_network: Any) -> Callable[..., PolicyWithValue]:
    """`build_policy` for the policy in `saved`. The networks are the caller's, or None for the registered ones."""
    name, networks = saved["path"], saved["network"]
    return build_policy(
        EnvInterface.from_state(saved["env"]),
        saved_network(networks["policy"], network, "network", name),
        saved_network(networks["value"], value_network, "value_network", name),
        networks["normalize_observations"],
        networks["estimate_q"],
    )
