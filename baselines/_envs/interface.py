"""What a model knows of its env, so that it can act without one."""

import warnings
import weakref
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space

from baselines._envs.coding import ActionCoder, ObservationEncoder
from baselines._envs.normalizer import Normalizer, restore_normalizer, settings_in
from baselines._envs.recipe import EnvRecipe, recipe_of
from baselines._envs.spaces import as_gymnasium_space, layout, leaves, map_leaves, space_from_state, space_to_state
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._stored_settings import stored_recipe
from baselines.common.vec_env.vec_env import VecEnv, _layers
from baselines.common.vec_env.vec_normalize import VecNormalize


def find_normalizer(env: Any) -> VecNormalize | None:
    found = [layer for layer in _layers(env) if isinstance(layer, VecNormalize)]
    if len(found) > 1:
        raise UsageError("The env is wrapped in VecNormalize twice. Remove one of them.")
    return found[0] if found else None


class EnvInterface:
    """Spaces, normalisation and the way to make the env again.

    `observation_space` is what the policy sees. While training goes on, `normalizer` is the live `VecNormalize`.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        recipe: EnvRecipe | None = None,
        normalizer: Normalizer | None = None,
        normalizer_is_last: bool = True,
        masks_actions: bool = False,
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.observations = ObservationEncoder(observation_space)
        self.actions = ActionCoder(action_space)
        self.masks_actions = masks_actions
        if masks_actions:
            self.actions.check_maskable("mask_actions")
        self.recipe = recipe
        self.normalizer = normalizer
        self._normalizer_of_env = weakref.ref(normalizer) if normalizer else lambda: None  # the env may go first
        self._normalizer_is_last = normalizer_is_last

    @classmethod
    def of(cls, env: Any, masks_actions: bool = False) -> "EnvInterface":
        spaces = as_gymnasium_space(env.observation_space), as_gymnasium_space(env.action_space)
        if not isinstance(env, VecEnv):
            return cls(*spaces, recipe_of(env) if isinstance(env, gymnasium.Env) else None, masks_actions=masks_actions)
        normalizer, layers = find_normalizer(env), list(_layers(env))
        outside = layers[: layers.index(normalizer)] if normalizer else []
        is_last = not any(layer._alters_observations() for layer in outside)
        return cls(*spaces, env._recipe(), normalizer, is_last, masks_actions)

    def get_state(self) -> State:
        normalizer = self.normalizer and {
            **self.normalizer._get_statistics(),
            "space": space_to_state(self.normalizer._raw_space),
            "is_last": self._normalizer_is_last,
        }
        return {
            "observation_space": space_to_state(self.observation_space),
            "action_space": space_to_state(self.action_space),
            "recipe": self.recipe and self.recipe.get_state(),
            "normalizer": normalizer,
            "masks_actions": self.masks_actions,
        }

    @classmethod
    def from_state(cls, state: State) -> "EnvInterface":
        interface = cls(
            space_from_state(state["observation_space"]),
            space_from_state(state["action_space"]),
            stored_recipe(state["recipe"], "the model"),
            masks_actions=state.get("masks_actions", False),
        )
        interface.adopt_normalizer(state)
        return interface

    def adopt_normalizer(self, state: State) -> None:
        """Take over saved statistics. The env's `VecNormalize` gets them too."""
        saved = state["normalizer"]
        if saved is None:
            return
        of_env = self._normalizer_of_env()
        if of_env is not None:
            saved = saved | {"gamma": of_env.gamma}  # it belongs to the training to come, not to the policy
            own, wanted = settings_in(of_env._get_statistics()), settings_in(saved)
            if changed := [f"{name}={value}" for name, value in wanted.items() if own[name] != value]:
                warnings.warn(f"VecNormalize takes the loaded model's {', '.join(changed)}.", stacklevel=2)
            of_env._set_statistics(saved)
        if of_env is None or self.normalizer is not of_env:
            self.normalizer = restore_normalizer(space_from_state(saved["space"]), saved)
            self._normalizer_is_last = saved["is_last"]

    def freeze(self) -> None:
        """Keep a copy of the statistics, which further use of the env no longer moves."""
        if self.normalizer is not None:
            self.normalizer = restore_normalizer(self.normalizer._raw_space, self.normalizer._get_statistics())

    def check_spaces(self, observation_space: Space, action_space: Space, model_name: str) -> None:
        """Refuse an env that a model with this interface can't act in."""
        for kind, own, other in (
            ("observations", self.observation_space, observation_space),
            ("actions", self.action_space, action_space),
        ):
            if layout(own) != layout(other):
                trained_on = f" ({self.recipe.env_id})" if self.recipe else ""
                raise UsageError(
                    f"{model_name} doesn't fit this env: its {kind} are {layout(own)}, and the env's are "
                    f"{layout(other)}. Use the env that it was trained on{trained_on}."
                )

    def check_saved(self, state: State, model_name: str) -> None:
        """Refuse a saved model that was trained on other observations or actions than these."""
        saved = EnvInterface.from_state(state)
        saved.check_spaces(self.observation_space, self.action_space, model_name)
        if self.normalizes_observations and not saved.normalizes_observations:
            raise UsageError(
                f"{model_name} was trained on raw observations, and this env normalises them. Leave out "
                "VecNormalize, or on the command line --normalize."
            )
        if saved.masks_actions and not self.masks_actions:
            raise UsageError(
                f"{model_name} was trained with action masks. Set mask_actions, with an algorithm that has that option."
            )

    @property
    def normalizes_observations(self) -> bool:
        return self.normalizer is not None and bool(self.normalizer._observation_statistics())

    def inputs_from_raw(self, obs: Any) -> tuple[np.ndarray, bool]:
        """Network inputs for one raw observation or a batch, and whether it was one."""
        try:
            arrays = map_leaves(lambda _, part: np.asarray(part), self.observation_space, obs)
        except (LookupError, TypeError, ValueError):
            raise self._wrong_observation(f"a {type(obs).__name__}") from None
        batch_shapes = set()
        for space, array in leaves(self.observation_space, arrays):
            batch_rank = array.ndim - len(space.shape)
            if batch_rank not in (0, 1) or array.shape[batch_rank:] != space.shape or array.dtype.kind not in "biuf":
                raise self._wrong_observation(f"{array.dtype} of shape {array.shape}")
            batch_shapes.add(array.shape[:batch_rank])
        if len(batch_shapes) > 1:
            raise self._wrong_observation("parts with different batch sizes")
        if self.normalizer is not None and self.normalizes_observations:
            if not self._normalizer_is_last:
                raise UsageError(
                    "This model was trained with a wrapper outside VecNormalize that changes observations, so it "
                    "can't normalise raw ones. Use model.step on the wrapped env, or put VecNormalize outermost."
                )
            arrays = self.normalizer.normalize_obs(arrays)
        return self.observations.encode(arrays), batch_shapes == {()}

    def make_env(self, render_mode: str | None = None) -> gymnasium.Env:
        if self.recipe is None:
            raise UsageError(
                "This model was trained on an env object, or with wrappers, that it can't make again. "
                "Pass the env, or on the command line give --env."
            )
        return self.recipe.build(render_mode=render_mode)

    def _wrong_observation(self, found: str) -> UsageError:
        return UsageError(
            f"Expected one observation of {layout(self.observation_space)} or a batch of them, but got {found}. "
            "Note that Gymnasium's reset returns (obs, info)."
        )
