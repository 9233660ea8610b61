"""HER's actor and critic, and a cycle's gradient steps as one compiled call."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines._envs.coding import ObservationEncoder
from baselines._envs.spec import EnvSpec
from baselines._envs.unit_actions import UnitActions
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.gradients import flat_gradient
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.network_model import NetworkModel, variables_of
from baselines._tensor.optimizers import Adam
from baselines.her._goals import KEYS, GoalLayout
from baselines.her._inputs import Inputs
from baselines.her._loss import actor_loss, cloning_loss, critic_loss, return_bounds
from baselines.her._replay import Sample

_SHAPING = ("max_u", "relative_goals", "clip_obs", "norm_eps", "norm_clip")
SETTINGS = (
    *_SHAPING,
    *("gamma", "polyak", "action_l2", "clip_return", "noise_eps", "random_eps"),
    *("bc_loss", "q_filter", "demo_batch_size", "prm_loss_weight", "aux_loss_weight", "normalize_rewards"),
)
_FIGURES = ("loss/critic_loss", "loss/actor_loss", "loss/cloning_loss")


class _RewardRange:
    """The lowest and the highest reward that any rank has trained on."""

    bounds = (0.0, 0.0)

    def get_state(self) -> State:
        return {"bounds": list(self.bounds)}

    def set_state(self, state: State) -> None:
        self.bounds = tuple(state["bounds"])


class Model(NetworkModel):
    """What `her.learn` returns. It can be pickled, if its network is a registered one or can be pickled itself."""

    _kept_settings = ("clip_obs", "norm_eps", "normalize_rewards")

    def __init__(self, interface: EnvSpec, network: NetworkChoice, comm: Any, **settings: Any) -> None:
        """`settings` are those of `learn` that `SETTINGS` names."""
        self._layout, self._unit = GoalLayout(interface.observation_space), UnitActions(interface.actions, "her")
        if settings["max_u"] is not None:
            self._unit.centre, self._unit.radius = np.outer([0, settings["max_u"]], np.ones(self._unit.size))
        super().__init__("her", interface, network, comm, settings, _SHAPING)
        self._inputs, self._reward_range = Inputs(self._layout, settings, comm), _RewardRange()
        space: Any = interface.observation_space
        self._part_encoders = [ObservationEncoder(space[key]) for key in KEYS]

        actor, target_actor = (self._network(self._unit.size) for _ in range(2))
        critic, target_critic = (self._network(1, self._unit.size) for _ in range(2))
        self._networks |= {"actor": actor, "critic": critic}
        self._networks |= {"target_actor": target_actor, "target_critic": target_critic}
        self._move_targets()
        self._actor_adam, self._critic_adam = Adam(variables_of(actor)), Adam(variables_of(critic))
        self._parts |= {"actor_optimizer": self._actor_adam, "critic_optimizer": self._critic_adam}
        self._parts |= {"statistics": self._inputs.statistics, "reward_range": self._reward_range}

        self._input_spec = tf.TensorSpec((None, self._inputs.size))
        self._act_with([actor])
        # The shared ways of acting pass encoded observations, which have to go through `Inputs` first.
        self._graph_outputs, self._outputs = self._on_encoded(self._graph_outputs), self._on_encoded(self._outputs)
        self._tensor_outputs = self._actor_on_tensor
        self._graphs = {
            is_target: compile_for_any_batch(functools.partial(self._outputs_and_values, prefix), self._input_spec)
            for is_target, prefix in ((False, ""), (True, "target_"))
        }
        self._compiled_cycle = self._compile_steps(
            self._take_step, after_all=lambda: self._move_targets(1.0 - settings["polyak"])
        )

    def step(self, obs: Any, **extra_feed: Any) -> tuple[np.ndarray, None, None, None]:
        """Deterministic actions for a Dict observation or a batch. A batch of one gives a bare action."""
        return self.get_actions(*(obs[key] for key in KEYS)), None, None, None

    def get_actions(
        self,
        o: Any,
        ag: Any,
        g: Any,
        noise_eps: float = 0.0,
        random_eps: float = 0.0,
        use_target_net: bool = False,
        compute_Q: bool = False,
    ) -> Any:
        """Actions that the env accepts; with `compute_Q`, also a column of values for the noiseless actions.

        Args:
            o: One observation or a batch. A batch of one gives a bare action.
            ag: The achieved goals.
            g: The desired goals.
            noise_eps: Standard deviation of the Gaussian noise, for actions that run from -1 to 1.
            random_eps: The chance of a uniformly random action.
            use_target_net: Whether to ask the target networks.
            compute_Q: Whether to return [actions, values].
        """
        parts = [encoder.encode(part) for encoder, part in zip(self._part_encoders, (o, ag, g), strict=True)]
        inputs = self._inputs(*(part.reshape(len(part), -1).astype(np.float32) for part in parts))
        outputs, values = self._graphs[bool(use_target_net)](inputs)
        actions = self._unit.to_env(self._noisy(np.tanh(outputs), self._rng, noise_eps, random_eps))
        actions = actions[0] if len(actions) == 1 else actions
        return [actions, values[:, None] * self._reward_unit] if compute_Q else actions

    def value(self, ob: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        """The critic's value of the deterministic action, for each observation."""
        o, ag, g = (ob[key] for key in KEYS)
        return self.get_actions(o, ag, g, compute_Q=True)[1][:, 0]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._get_state(), None if self._choice.description else self._choice._network)

    def _network(self, outputs: int, action_size: int = 0) -> Any:
        shape = (self._inputs.size + action_size,)
        torso = self._torso_for(shape, self._layout.images)
        if self._choice.description and self._choice.description["name"] == "mlp":
            for layer in torso.layers:  # its own start, which is orthogonal, suits tanh and is too large here
                if isinstance(layer, keras.layers.Dense):
                    layer.kernel.assign(keras.initializers.GlorotUniform()(layer.kernel.shape))
        return keras.Sequential([keras.Input(shape), torso, keras.layers.Dense(outputs)])

    def _on_encoded(self, function: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], Any]:
        return lambda encoded: function(self._inputs(*self._layout.split(encoded)))

    def _actor_on_tensor(self, encoded: tf.Tensor) -> tf.Tensor:
        parts = (tf.gather(encoded, columns, axis=1) for columns in self._layout.columns)
        return self._networks["actor"](self._inputs.of_tensors(*parts))

    def _choose(self, rng: np.random.Generator | None, outputs: np.ndarray) -> np.ndarray:
        return self._unit.stretched(np.tanh(outputs) if rng is None else self._exploring(outputs, rng))

    def _explore(self, encoded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._exploring(self._outputs(encoded), rng)

    def _exploring(self, outputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._noisy(np.tanh(outputs), rng, self._settings["noise_eps"], self._settings["random_eps"])

    def _noisy(self, actions: np.ndarray, rng: np.random.Generator, noise_eps: float, random_eps: float) -> np.ndarray:
        noisy = np.minimum(np.maximum(actions + noise_eps * rng.standard_normal(actions.shape, np.float32), -1), 1)
        return np.where(rng.random((len(actions), 1)) < random_eps, self._unit.uniform(rng, len(actions)), noisy)

    def _train(self, batches: Sample, critic_lr: float, actor_lr: float) -> dict[str, float]:
        """A gradient step for each of a stack of batches, then one move of the targets. Returns the mean losses."""
        settings, rewards = self._settings, batches.r
        seen = np.array(self._communicator.gather([*self._reward_range.bounds, rewards.min(), rewards.max()]))
        self._reward_range.bounds = (float(seen.min()), float(seen.max()))
        unit = self._reward_unit
        lowest, highest = (bound / unit for bound in self._reward_range.bounds)
        bounds = return_bounds(lowest, highest, settings["gamma"], settings["clip_return"])
        inputs = self._inputs(batches.o, batches.ag, batches.g)
        next_inputs = self._inputs(batches.o_2, batches.ag_2, batches.g)
        discounts = np.float32(settings["gamma"]) * ~batches.is_terminal
        stacks = (inputs, batches.u, rewards / unit, discounts, next_inputs)
        figures = self._compiled_cycle(stacks, bounds, float(critic_lr), float(actor_lr))
        means = dict(zip(_FIGURES, figures.mean(axis=0).tolist(), strict=True))
        if not settings["bc_loss"]:
            del means["loss/cloning_loss"]
        return means

    @property
    def _reward_unit(self) -> float:
        is_scaled = self._settings.get("normalize_rewards")
        return (max(map(abs, self._reward_range.bounds)) or 1.0) if is_scaled else 1.0

    def _take_step(self, batch: Any, bounds: Any, critic_lr: tf.Tensor, actor_lr: tf.Tensor) -> tf.Tensor:
        (inputs, taken, rewards, discounts, next_inputs), settings = batch, self._settings
        _, next_values = self._outputs_and_values("target_", next_inputs)
        with tf.GradientTape() as critic_tape:
            taken_values = self._values("", inputs, taken)
            of_critic = critic_loss(taken_values, rewards, discounts, next_values, bounds)
        with tf.GradientTape() as actor_tape:
            actions = tf.tanh(self._networks["actor"](inputs))
            values = self._values("", inputs, actions)
            of_actor, of_cloning = actor_loss(values, actions, settings["action_l2"]), tf.zeros(())
            if settings["bc_loss"]:
                shown = slice(-settings["demo_batch_size"], None)
                advantages = (taken_values - values)[shown] if settings["q_filter"] else None
                of_cloning = cloning_loss(actions[shown], taken[shown], advantages)
                of_actor = settings["prm_loss_weight"] * of_actor + settings["aux_loss_weight"] * of_cloning
        critic_gradient, actor_gradient, figures = self._mean_over_ranks(
            flat_gradient(critic_tape, of_critic, self._critic_adam.variables),
            flat_gradient(actor_tape, of_actor, self._actor_adam.variables),
            tf.stack([of_critic, of_actor, of_cloning]),
        )
        self._critic_adam.apply(critic_gradient * self._communicator.size, critic_lr)  # a sum over the ranks
        self._actor_adam.apply(actor_gradient * self._communicator.size, actor_lr)
        return figures

    def _outputs_and_values(self, prefix: str, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        outputs = self._networks[f"{prefix}actor"](inputs)
        return outputs, self._values(prefix, inputs, tf.tanh(outputs))

    def _values(self, prefix: str, inputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return self._networks[f"{prefix}critic"](tf.concat([inputs, actions], axis=1))[:, 0]


def _unpickle(state: State, network: Any) -> Model:
    model = Model._like(state | {"path": "The pickled model"}, network, None)
    model._set_state(state)
    return model
