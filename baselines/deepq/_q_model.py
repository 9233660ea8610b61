"""What the models that act on Q-values share: an online and a target network, masks, and exploring."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._envs.exploration import epsilon_greedy
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_for_any_batch, compile_function
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import NetworkModel, variables_of
from baselines._tensor.numpy_network import Mirror
from baselines._tensor.optimizers import Adam
from baselines.deepq._network import QNetwork


class QModel(NetworkModel):
    """`make_network` takes a torso and the number of actions. A subclass then calls one of the `_act_with` methods."""

    _torso_count = 2

    def __init__(
        self,
        algorithm: str,
        interface: EnvSpec,
        network: NetworkChoice,
        comm: Any,
        settings: State,
        shaping: Sequence[str],
        make_network: Callable[[Any, int], QNetwork],
        adam_epsilon: float = 1e-8,
    ) -> None:
        space = interface.action_space
        if not isinstance(space, spaces.Discrete):
            others = "sac, td3 or ppo2" if isinstance(space, spaces.Box) else "ppo2"
            raise UsageError(f"{algorithm} needs Discrete actions, and this env has {space}. Use {others} for it.")
        super().__init__(algorithm, interface, network, comm, settings, shaping)
        self._online: Any = make_network(self._torso(), int(space.n))
        self._target: Any = make_network(self._torso(), int(space.n))
        self._networks = self._online.parts | {f"target_{name}": part for name, part in self._target.parts.items()}
        self._move_targets()
        self._adam = Adam(variables_of(*self._online.parts.values()), epsilon=adam_epsilon)
        self._parts["optimizer"] = self._adam
        self._epsilon = 0.0

        noise_spec = tf.TensorSpec((None, self._online.noise_size))
        self._graph_q_values = self._q_values = compile_for_any_batch(self._online, self._input_spec, noise_spec)
        self._update_target = compile_function(self._move_targets, xla=False)

    def step(self, observation: Any, **kwargs: Any) -> tuple[np.ndarray, None, None, None]:
        """Batched actions that explore as training last did, and three Nones. It takes action_mask by keyword."""
        return self._act(observation, self._rng, kwargs.get("action_mask")), None, None, None

    def value(self, ob: Any, *args: Any, action_mask: Any = None, **kwargs: Any) -> np.ndarray:
        """The highest Q-value of each observation."""
        return self._masked(self._graph_q_values(self._interface.observations.encode(ob)), action_mask).max(axis=1)

    def _act_with_whole_network(self) -> None:
        """For where a chain of layers isn't enough to tell the best action."""
        self._act_with([self._online])
        mirror = Mirror([self._online])
        if twin := self._online.in_numpy(mirror):
            self._mirror, self._outputs, self._q_values = mirror, twin, twin

    def _with_noise(self, forward: Callable[..., np.ndarray], rng: np.random.Generator | None) -> Any:
        if rng is None or not self._online.noise_size:
            return forward
        return lambda inputs: self._q_values(inputs, self._online.draw_noise(rng, len(inputs)))

    def _act(self, ob: Any, rng: np.random.Generator | None, action_mask: Any) -> np.ndarray:
        scores = self._with_noise(self._outputs, rng)(self._interface.observations.encode(ob))
        return self._interface.actions.to_env(self._choose(rng, self._masked(scores, action_mask)))

    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1) if rng is None else epsilon_greedy(outputs, self._epsilon, rng)

    def _get_state(self) -> State:
        return {**super()._get_state(), "epsilon": self._epsilon}

    def _set_state(self, saved: State) -> None:
        super()._set_state(saved)
        self._epsilon = saved["epsilon"]
