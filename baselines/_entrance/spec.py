"""`EnvSpec`: what a model knows of its env, so that it can act without one."""

import contextlib
import contextvars
import dataclasses
import functools
import math
import warnings
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from baselines._entrance.foreign_normalizers import bypass_in_env
from baselines._envs.coding import ObservationEncoder, action_coder, flattened
from baselines._envs.games import Game
from baselines._envs.images import Image, byte_images, has_room_for_convolutions, looks_like_image, stored_images
from baselines._envs.normalizer import EPSILON, Normalizer, restore_normalizer, settings_in
from baselines._envs.raw_observations import checked_arrays, with_gaps
from baselines._envs.spaces import (
    as_gymnasium_space,
    layout,
    leaves,
    map_leaves,
    meant_bounds,
    paths,
    readable,
    space_from_state,
    space_to_state,
)
from baselines._envs.user_wrappers import UserWrapper
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe, recipe_of
from baselines._storage.state_file import State
from baselines._stored_settings import stored_recipe
from baselines.common.vec_env.vec_env import VecEnv, _layers
from baselines.common.vec_env.vec_normalize import VecNormalize

MASK_KEY = "action_mask"

_scales_by_bounds = contextvars.ContextVar("scales_by_bounds", default=True)


@contextlib.contextmanager
def scaling_as(saved_model: State | None) -> Iterator[None]:
    """Specs that are made meanwhile give actions and images the meaning that they have for this model."""
    token = _scales_by_bounds.set(saved_model is None or saved_model["env"].get("scales_by_bounds", False))
    try:
        yield
    finally:
        _scales_by_bounds.reset(token)


def find_normalizer(env: Any) -> VecNormalize | None:
    found = [layer for layer in _layers(env) if isinstance(layer, VecNormalize)]
    if len(found) > 1:
        raise UsageError("The env is wrapped in VecNormalize twice. Remove one of them.")
    return found[0] if found else None


def step_limit(env: VecEnv) -> int | None:
    """The most steps in an episode of any of the envs: that of a `TimeLimit` wrapper, or else the env's own."""
    for name in ("_max_episode_steps", "max_episode_steps"):
        with contextlib.suppress(AttributeError, NotImplementedError):
            if longest := max(int(limit or 0) for limit in env.get_attr(name)):
                return longest
    return None


class Columns(NamedTuple):
    """Where one part of a Dict or Tuple is in an encoded observation. A discrete part is one-hot."""

    start: int
    shape: tuple[int, ...]

    @property
    def end(self) -> int:
        return self.start + math.prod(self.shape)


class EnvSpec:
    """An env's spaces as networks see them, its normalisation, and the way to make it again.

    `observations` encodes a batch as one array, with a `shape` and a `dtype`. `actions` turns a policy's samples
    into what the env takes.

    `observation_space` is what the policy sees. While training goes on, `normalizer` is the live `VecNormalize`.
    `dict_space` is the env's own, if the policy sees that flattened. Without `scales_by_bounds`, as in the models of
    version 1 and of OpenAI Baselines, a policy draws actions in the env's units and takes all pixels for bytes.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        recipe: EnvRecipe | None = None,
        normalizer: Normalizer | None = None,
        normalizer_is_last: bool = True,
        masks_actions: bool = False,
        dict_space: Space | None = None,
    ) -> None:
        action_space = as_gymnasium_space(action_space)
        self.observation_space = readable(as_gymnasium_space(observation_space))
        self.dict_space: Any = dict_space
        self.action_space = action_space
        self.observations = ObservationEncoder(self.observation_space)
        self.actions = action_coder(action_space, _scales_by_bounds.get())
        self.masks_actions = masks_actions
        if masks_actions:
            self.actions.check_maskable("mask_actions")
        self.recipe = recipe
        self.wrapping: EnvRecipe | None = None
        """Without a recipe, one that names no env, and has the wrappers and the stack that `learn` added."""
        self.normalizer = normalizer
        self._normalizer_of_env = weakref.ref(normalizer) if normalizer else lambda: None  # the env may go first
        self._normalizer_is_last = normalizer_is_last
        self._images = self._find_images()

    @classmethod
    def of(cls, env: Any, masks_actions: bool = False) -> "EnvSpec":
        both = as_gymnasium_space(env.observation_space), as_gymnasium_space(env.action_space)
        if not isinstance(env, VecEnv):
            recipe = recipe_of(env) if isinstance(env, gymnasium.Env) else None
            return cls(*both, recipe, masks_actions=masks_actions, dict_space=_dict_space_in(recipe))
        normalizer, layers, recipe = find_normalizer(env), list(_layers(env)), env._recipe()
        outside = layers[: layers.index(normalizer)] if normalizer else []
        is_last = not any(layer._alters_observations() for layer in outside)
        spec = cls(*both, recipe, normalizer, is_last, masks_actions, _dict_space_in(recipe))
        if recipe is None:
            spec.wrapping = next((vars(layer)["_wrapping"] for layer in layers if "_wrapping" in vars(layer)), None)
        return spec

    def get_state(self) -> State:
        normalizer = self.normalizer and {
            **self.normalizer._get_statistics(),
            "space": space_to_state(readable(self.normalizer._raw_space)),
            "is_last": self._normalizer_is_last,
        }
        return {
            "observation_space": space_to_state(self.observation_space),
            "action_space": space_to_state(self.action_space),
            "recipe": self.recipe and self.recipe.get_state(),
            "normalizer": normalizer,
            "masks_actions": self.masks_actions,
            "scales_by_bounds": self.actions.scales_by_bounds,
            "images": [image._asdict() for image in self._images],
            "dict_space": self.dict_space and space_to_state(self.dict_space),
        } | ({"wrapping": self.wrapping.get_state()} if self.wrapping else {})

    @classmethod
    def from_state(cls, state: State) -> "EnvSpec":
        spec = cls(
            space_from_state(state["observation_space"]),
            space_from_state(state["action_space"]),
            stored_recipe(state["recipe"], "the model"),
            masks_actions=state.get("masks_actions", False),
        )
        spec.wrapping = stored_recipe(state.get("wrapping"), "the model")
        if state.get("dict_space"):
            spec.dict_space = space_from_state(state["dict_space"])
            if spec.observations.shape != (spaces.flatdim(spec.dict_space),):
                raise UsageError("The model is damaged: its Dict doesn't fit its observations. Use another copy.")
        spec._images = stored_images(state.get("images", ()), math.prod(spec.observations.shape))
        spec.adopt_scales(state)
        return spec

    def adopt_scales(self, state: State) -> None:
        """Take over a saved model's units and statistics. The env's `VecNormalize` gets those too."""
        self.actions.scale_by_bounds(bool(state.get("scales_by_bounds")))
        saved = state["normalizer"]
        if saved is None:
            return
        of_env = self._normalizer_of_env()
        if of_env is not None:
            saved = saved | {"gamma": of_env.gamma}  # it belongs to the training to come, not to the policy
            own, wanted = settings_in(of_env._get_statistics()), settings_in(saved)
            if own["epsilon"] == EPSILON:  # the class's default gives way without a word
                del wanted["epsilon"]
            if changed := [f"{name}={value}" for name, value in wanted.items() if own[name] != value]:
                warnings.warn(f"VecNormalize takes the loaded model's {', '.join(changed)}.", stacklevel=2)
            of_env._set_statistics(saved)
        if of_env is None or self.normalizer is not of_env:
            self.normalizer = restore_normalizer(space_from_state(saved["space"]), saved)
            self._normalizer_is_last = saved["is_last"]

    def take_wrappers(self, wrappers: tuple[UserWrapper, ...]) -> None:
        """The user's, in place of those that the model was trained with."""
        if self.recipe:
            self.recipe = dataclasses.replace(self.recipe, wrappers=wrappers)
        else:
            self.wrapping = dataclasses.replace(self.wrapping or EnvRecipe("", "other"), wrappers=wrappers)

    def freeze(self) -> None:
        """Keep a copy of the statistics, which further use of the env no longer moves."""
        if self.normalizer is not None:
            self.normalizer = restore_normalizer(self.normalizer._raw_space, self.normalizer._get_statistics())

    def check_spaces(self, observation_space: Space, action_space: Space, model_name: str) -> None:
        """Refuse an env that a model with this spec can't act in."""
        for kind, own, other in (
            ("observations", self.observation_space, readable(observation_space)),
            ("actions", self.action_space, action_space),
        ):
            if layout(own) != layout(other):
                trained_on = f" ({self.recipe.env_id})" if self.recipe else ""
                raise UsageError(
                    f"{model_name} doesn't fit this env: its {kind} are {layout(own)}, and the env's are "
                    f"{layout(other)}. Use the env that it was trained on{trained_on}."
                )

    def check_can_play(self, env: Any) -> None:
        """Refuse an env of raw observations in which this model's actions wouldn't mean what they did."""
        observations, actions = as_gymnasium_space(env.observation_space), as_gymnasium_space(env.action_space)
        game, of_env = Game.of(self), Game.of(env)
        if (of_env is None) != (game is None):
            raise UsageError(
                "The model is of one agent, and this env has several. Give it as a player in a team's agents."
                if of_env
                else "The model is a team's, and needs a PettingZoo env. Use the one that it was trained on."
            )
        if game and of_env:
            game.check_is_like(of_env)
        if (
            isinstance(observations, spaces.Dict)
            and self._unflattened
            and layout(self._unflattened) == layout(observations)
        ):
            observations = self.observation_space
        self.check_spaces(observations, actions, "The model")
        for (own,), (other,) in zip(leaves(self.action_space), leaves(actions), strict=True):
            if isinstance(own, spaces.Box) and not np.allclose(meant_bounds(own), meant_bounds(other), 1e-6, 0):
                raise UsageError(
                    f"The model doesn't fit this env: its actions are {own}, and the env's are {other}. Use the env "
                    "that it was trained on, or wrap this one in gymnasium.wrappers.RescaleAction."
                )

    def check_saved(self, state: State, model_name: str, has_convolutions: bool = False) -> None:
        """Refuse a saved model that was trained on other observations or actions than these."""
        saved = EnvSpec.from_state(state)
        saved.check_spaces(self.observation_space, self.action_space, model_name)
        if self.normalizes_observations and not saved.normalizes_observations:
            raise UsageError(
                f"{model_name} was trained on raw observations, and this env normalises them. Leave out "
                "VecNormalize, or on the command line --normalize."
            )
        # Networks are built with their scales. Other bounds alone are fine: they too come out as 0 to 1.
        kinds = {(side.actions.scales_by_bounds, side.normalizes_observations) for side in (self, saved)}
        ranges = {tuple((image.low, image.high) for image in side.images()) for side in (self, saved)}
        if has_convolutions and len(kinds) > 1 and len(ranges) > 1:
            raise UsageError(f"{model_name} scales images otherwise than this model. Use baselines.load or load_path.")
        if saved.masks_actions and not self.masks_actions:
            raise UsageError(
                f"{model_name} was trained with action masks. Set mask_actions, with an algorithm that has that option."
            )

    @property
    def normalizes_observations(self) -> bool:
        return self.normalizer is not None and bool(self.normalizer._observation_statistics())

    @property
    def image_shapes(self) -> list[tuple[int, ...]]:
        """Of the parts that call for a convolutional network."""
        return [image.shape for image in self._images if image.is_bytes or has_room_for_convolutions(image.shape)]

    def images(self, are_standardized: bool = False) -> list[Image]:
        """Those in the networks' input. `are_standardized` says that the model standardises all but bytes."""
        shape = self.observations.shape
        if not self.actions.scales_by_bounds:
            return byte_images([shape] if len(shape) == 3 else self.observations.images)
        return [image.standardized() if are_standardized else image for image in self._images]

    @property
    def keys(self) -> Any:
        """The `Columns` of each part, nested as the env's Dict or Tuple is. None for any other observations."""
        space = self.dict_space or self.observation_space
        if not isinstance(space, spaces.Dict | spaces.Tuple):
            return None
        starts = iter([start for _, start in _in_flattened(space)] if self.dict_space else self.observations.starts)

        def columns(leaf: Any) -> Columns:
            keeps_shape = isinstance(leaf, spaces.Box) and leaf.shape
            return Columns(next(starts), leaf.shape if keeps_shape else (spaces.flatdim(leaf),))

        return map_leaves(columns, space)

    def masks_in(self, obs: Any) -> np.ndarray | None:
        """The part action_mask of one raw observation or a batch, with a row for each. None if there is none."""
        if isinstance(obs, Mapping):
            return np.atleast_2d(obs[MASK_KEY]) if MASK_KEY in obs else None
        if obs is not None and self.dict_space and (MASK_KEY,) in paths(self.dict_space):
            leaf, start = _in_flattened(self.dict_space)[paths(self.dict_space).index((MASK_KEY,))]
            return np.atleast_2d(obs)[:, start : start + spaces.flatdim(leaf)]
        return None

    def encode_raw(self, obs: Any) -> tuple[np.ndarray, bool]:
        """What networks take for one raw observation or a batch, and whether it was one."""
        if type(obs) is not np.ndarray and isinstance(obs, Mapping) and self._unflattened:
            parts, is_single = checked_arrays(self._unflattened, obs)
            arrays = flattened(self._unflattened, parts)
        else:
            arrays, is_single = checked_arrays(self.observation_space, obs)
        if self.normalizer is not None and self.normalizes_observations:
            if not self._normalizer_is_last:
                raise UsageError(
                    "This model was trained with a wrapper outside VecNormalize that changes observations, so it "
                    "can't normalise raw ones. Use model.step on the wrapped env, or put VecNormalize outermost."
                )
            arrays = self.normalizer.normalize_obs(with_gaps(self.normalizer._raw_space, arrays))
        return self.observations.encode(arrays), is_single

    def make_env(self, render_mode: str | None = None) -> gymnasium.Env:
        if self.recipe is None:
            raise UsageError(
                "This model was trained on an env object, or with wrappers, that it can't make again. "
                "Pass the env, or on the command line give --env."
            )
        return self.build_env(self.recipe, render_mode)

    def build_env(self, recipe: EnvRecipe, render_mode: str | None = None) -> gymnasium.Env:
        """One that gives the raw observations which the model takes."""
        env = recipe.build(render_mode=render_mode)
        if self.replaces_normalizer:
            bypass_in_env(env)
        return env

    @property
    def replaces_normalizer(self) -> bool:
        """Whether the model does the work of a normaliser that its env has."""
        return self.normalizes_observations and getattr(self.normalizer, "_is_adopted", False)

    def _find_images(self) -> list[Image]:
        """Those of a flattened Dict count too, unless the caller asked for flat observations."""
        parts = list(zip((leaf for (leaf,) in leaves(self.observation_space)), self.observations.starts, strict=True))
        if self.dict_space and self.recipe and self.recipe.flatten_dict_observations is None:
            parts = _in_flattened(self.dict_space)
        is_one = len(self.observations.shape) == 3
        found = [Image.of(leaf, start) for leaf, start in parts if is_one or looks_like_image(leaf)]
        found.sort(key=lambda image: image.start)
        return [image.standardized() if self.normalizes_observations else image for image in found]

    @functools.cached_property
    def _unflattened(self) -> Space | None:
        """`dict_space`. A model of version 1 lacks that, and asks its env."""
        may_be_flattened = self.recipe and self.recipe.flatten_dict_observations is not False
        if self.dict_space or self.actions.scales_by_bounds or not may_be_flattened:
            return self.dict_space
        with contextlib.suppress(UsageError), self.make_env() as env:
            return _dict_space_in(recipe_of(env))
        return None


def _dict_space_in(recipe: EnvRecipe | None) -> Space | None:
    return recipe.dict_space if recipe and recipe.frame_stack == 1 else None


def _in_flattened(space: Space) -> list[tuple[Any, int]]:
    """Each leaf, and where it starts once Gymnasium has flattened the space."""
    parts = [leaf for (leaf,) in leaves(space)]
    return [(leaf, sum(map(spaces.flatdim, parts[:index]))) for index, leaf in enumerate(parts)]
