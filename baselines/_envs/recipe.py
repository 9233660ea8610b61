"""How an env was made, as plain values that a model file can store."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from baselines._arguments import is_plain
from baselines._envs.ids import family_of, find_registered, make_registered
from baselines._errors import UsageError
from baselines.bench.monitor import Monitor
from baselines.common.wrappers import ClipActionsWrapper, _ScaledRewards, _SeededOnce


@dataclass(frozen=True)
class EnvRecipe:
    env_id: str
    """As the user gave it, so possibly `module:Env-v0`. The module is never imported from here."""
    env_type: str
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    wrapper_kwargs: dict[str, Any] = field(default_factory=dict)
    reward_scale: float = 1.0
    flatten_dict_observations: bool = True
    gamestate: str | None = None
    frame_stack: int = 1
    """Frames that a `VecFrameStack` joined in training."""

    def build(
        self, *, seed: int | None = None, monitor_path: str | None = None, render_mode: str | None = None
    ) -> gymnasium.Env:
        if self.wrapper_kwargs:
            raise UsageError(f"{self.env_type} envs have no wrappers with options. Leave out wrapper_kwargs.")
        rendering = {"render_mode": render_mode} if render_mode else {}
        env = make_registered(self.registered_id(), {**self.env_kwargs, **rendering})
        if self.flatten_dict_observations and isinstance(env.observation_space, gymnasium.spaces.Dict):
            env = gymnasium.wrappers.FlattenObservation(env) if env.observation_space.is_np_flattenable else env
        env = Monitor(env, monitor_path, allow_early_resets=True)
        if isinstance(env.action_space, gymnasium.spaces.Box):
            env = ClipActionsWrapper(env)
        if self.reward_scale != 1:
            env = _ScaledRewards(env, self.reward_scale)
        if seed is not None:
            env = _SeededOnce(env, seed)
        vars(env)["_recipe"] = self
        return env

    def registered_id(self) -> str:
        module, _, name = self.env_id.rpartition(":")
        try:
            return find_registered(name)
        except UsageError as error:
            if not module:
                raise
            raise UsageError(
                f"The env {name} is not registered, and a model file never imports a module. Import {module} "
                f"first, or on the command line give --env={self.env_id}."
            ) from error

    def get_state(self) -> dict[str, Any] | None:
        """None where an argument is an object that a file can't hold."""
        state = {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}
        return state if is_plain(state) else None


def recipe_of(env: Any) -> EnvRecipe | None:
    """The recipe of an env that `EnvRecipe.build` or a plain `gymnasium.make` gave, or else None."""
    while "_recipe" not in vars(env) and isinstance(env, Monitor):
        env = env.env
    if "_recipe" in vars(env):
        return env._recipe
    spec = env.spec
    if spec is None or getattr(spec, "additional_wrappers", True) or spec.id not in gymnasium.registry:
        return None
    registered = gymnasium.registry[spec.id]
    kwargs = {
        name: value
        for name, value in spec.kwargs.items()
        if name != "render_mode" and not (is_plain(value) and (name, value) in registered.kwargs.items())
    }
    if spec.max_episode_steps != registered.max_episode_steps:
        kwargs["max_episode_steps"] = spec.max_episode_steps or -1
    return EnvRecipe(spec.id, family_of(spec.id), kwargs, flatten_dict_observations=False)
