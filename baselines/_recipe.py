"""How an env was made, as plain values that a model file can store."""

import dataclasses
import functools
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from baselines._arguments import Count, conform, is_plain, options_of
from baselines._envs.frame_stack import StackedEnv
from baselines._envs.game_envs import adapted_game
from baselines._envs.game_ids import register_game
from baselines._envs.games import is_game
from baselines._envs.ids import family_of, find_registered, make_registered
from baselines._envs.pool_ids import is_pool_id
from baselines._envs.spaces import ARRAY_SPACES, is_image, leaves
from baselines._envs.user_wrappers import UserWrapper, check_are_given, wrapped
from baselines._errors import UsageError, suggest
from baselines.bench.monitor import Monitor
from baselines.common.wrappers import ClipActionsWrapper, _ScaledRewards, _SeededOnce

GAME_FRAMES = 4
"""The frames that are stacked for Atari and Retro games."""


@dataclass(frozen=True)
class EnvRecipe:
    env_id: str
    """As the user gave it, so possibly `module:Env-v0`. The module is never imported from here."""
    env_type: str
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    wrapper_kwargs: dict[str, Any] = field(default_factory=dict)
    reward_scale: float = 1.0
    flatten_dict_observations: bool | None = None
    """None flattens a Dict unless it holds an image."""
    gamestate: str | None = None
    frame_stack: int = 1
    """Frames that a `VecFrameStack` joined in training."""
    stacks_on_first_axis: bool = False
    """Whether that joined any images whose channels come first."""
    wrappers: tuple[UserWrapper, ...] = ()
    """The user's own, from the inside out."""
    withheld_module: str = field(default="", compare=False)
    withheld_kwargs: dict[str, Any] = field(default_factory=dict)
    """What a file held, but only the user may give. These two only serve messages, and are stored again."""
    dict_space: Any = field(default=None, compare=False, repr=False)
    """In the recipe of a built env, the Dict that was flattened. It is not stored here."""

    def build(
        self, *, seed: int | None = None, monitor_path: str | None = None, render_mode: str | None = None
    ) -> gymnasium.Env:
        """From the inside out: the user's wrappers, Dict flattening, `Monitor`, the family's, clipping and scaling."""
        env_id = self.registered_id()
        self.check_is_whole()
        frame_stack = conform("frame_stack", self.frame_stack, Count)
        options = {**self.env_kwargs, **({"render_mode": render_mode} if render_mode else {})}
        if self.gamestate is not None:
            if self.env_type != "retro":
                raise UsageError(
                    f"gamestate is for Retro games, and {env_id} is of type {self.env_type}. Leave it out."
                )
            options["state"] = conform("gamestate", self.gamestate, str)
        make, preprocess = _family_steps("other" if is_pool_id(env_id) else self.env_type, bool(self.wrappers))
        wrapper_options = self._wrapper_options(preprocess)

        env, dict_space = make(env_id, options), None
        try:
            env = wrapped(env, self.wrappers)
            if is_game(env):
                env = adapted_game(env)
            elif self._flattens(env.observation_space):
                dict_space, env = env.observation_space, gymnasium.wrappers.FlattenObservation(env)
            env = Monitor(env, monitor_path, allow_early_resets=True)
            env = preprocess(env, **wrapper_options)
            if isinstance(env.action_space, gymnasium.spaces.Box):
                env = ClipActionsWrapper(env)
            if self.reward_scale != 1:
                env = _ScaledRewards(env, self.reward_scale)
            if frame_stack > 1:
                env = StackedEnv(env, frame_stack, last_axis=not self.stacks_on_first_axis)
            if seed is not None:
                env = _SeededOnce(env, seed)
        except BaseException:
            env.close()  # an open Retro emulator would block the next attempt
            raise
        vars(env)["_recipe"] = (
            self if dict_space is self.dict_space else dataclasses.replace(self, dict_space=dict_space)
        )
        return env

    def registered_id(self) -> str:
        module, _, name = self.env_id.rpartition(":")
        module = module or self.withheld_module
        try:
            register_game(module, name)
            return find_registered(name)
        except UsageError as error:
            if not module:
                raise
            raise UsageError(
                f"The env {name} is not registered, and a model file never imports a module. If you trust {module}, "
                f"import it first, or on the command line give {shlex.quote(f'--env={module}:{name}')}."
            ) from error

    def check_is_whole(self) -> None:
        if self.withheld_kwargs:
            flag = shlex.quote(f"--env_kwargs={json.dumps(self.withheld_kwargs)}")
            raise UsageError(
                f"{self.env_id} was made with keywords that may name a path or a module, which a file never chooses. "
                f"If you trust them, repeat {flag}, or in Python pass them to baselines.load as env_kwargs."
            )
        check_are_given(self.wrappers, "The model's env", "learn or baselines.load")

    def with_kwargs(self, given: dict[str, Any]) -> "EnvRecipe":
        """With these keywords of the user's in place of stored ones."""
        withheld = {name: value for name, value in self.withheld_kwargs.items() if name not in given}
        return dataclasses.replace(self, env_kwargs=self.env_kwargs | given, withheld_kwargs=withheld)

    def adapted_to(self, env_id: str) -> "EnvRecipe | None":
        """This recipe for the same env, its wrappers for another of the family, or None for any other."""
        name = env_id.rpartition(":")[2]
        if name == self.env_id.rpartition(":")[2]:
            return self if name == env_id else dataclasses.replace(self, env_id=env_id)
        if family_of(env_id) == self.env_type:
            own: dict[str, Any] = {"env_kwargs": {}, "gamestate": None, "withheld_module": "", "withheld_kwargs": {}}
            return dataclasses.replace(self, env_id=env_id, **own)
        return None

    def wrapped_like(self, other: "EnvRecipe | None") -> "EnvRecipe":
        """With what the user added to an env of another family. A game's stack belongs to its family."""
        if other is None:
            return self
        stack: dict[str, Any] = {"frame_stack": other.frame_stack, "stacks_on_first_axis": other.stacks_on_first_axis}
        has_stack = other.frame_stack > 1 and other.env_type not in ("atari", "retro")
        return dataclasses.replace(self, wrappers=other.wrappers, **stack if has_stack else {})

    def get_state(self) -> dict[str, Any] | None:
        """None where an argument is an object that a file can't hold."""
        state = {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}
        del state["dict_space"], state["wrappers"]
        if self.wrappers:
            state["wrappers"] = [wrapper.text for wrapper in self.wrappers]
        if not self.stacks_on_first_axis:
            del state["stacks_on_first_axis"]
        module, state["env_kwargs"] = state.pop("withheld_module"), self.env_kwargs | state.pop("withheld_kwargs")
        if module and ":" not in self.env_id:
            state["env_id"] = f"{module}:{self.env_id}"
        return state if is_plain(state) else None

    def _flattens(self, space: gymnasium.Space) -> bool:
        if not (
            isinstance(space, gymnasium.spaces.Dict) and all(isinstance(x, ARRAY_SPACES) for (x,) in leaves(space))
        ):
            return False
        if self.flatten_dict_observations is None:
            return not any(is_image(leaf) for (leaf,) in leaves(space))
        return self.flatten_dict_observations

    def _wrapper_options(self, preprocess: Callable[..., gymnasium.Env]) -> dict[str, Any]:
        known = {name: option for name, option in options_of(preprocess).items() if name != "env"}
        if self.wrapper_kwargs and not known:
            raise UsageError(f"{self.env_type} envs have no wrappers with options. Leave out wrapper_kwargs.")
        for name in self.wrapper_kwargs:
            if name not in known:
                raise UsageError(f"The {self.env_type} wrappers have no option {name!r}. {suggest(name, known)}")
        return {name: conform(name, value, known[name].annotation) for name, value in self.wrapper_kwargs.items()}


def _family_steps(env_type: str, is_wrapped: bool) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """What makes the env inside the monitor, and what wraps it outside. Only games pay for importing OpenCV."""
    if env_type == "atari":
        from baselines.common.atari_wrappers import _make_atari, wrap_deepmind

        return functools.partial(_make_atari, warp_early=not is_wrapped), wrap_deepmind  # a wrapper sees the screen
    if env_type == "retro":
        from baselines.common.retro_wrappers import _make_for_training, wrap_deepmind_retro

        # Pixels stay bytes, which take a quarter of the memory.
        return _make_for_training, functools.partial(wrap_deepmind_retro, scale=False, frame_stack=1)
    return make_registered, lambda env: env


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
    family = family_of(spec.id)
    env_type = "other" if family in ("atari", "retro") else family  # a bare game has to come back bare
    return EnvRecipe(spec.id, env_type, kwargs, flatten_dict_observations=False)
