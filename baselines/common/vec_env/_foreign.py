"""Vector envs that others wrote for the `VecEnv` protocol."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._envs.old_protocol import accepts
from baselines._envs.spaces import one_for_each_env
from baselines.common.vec_env._base import Indices, Step, VecEnv, _reset


def foreign_layers(original: Any) -> list[Any]:
    """Another package's vector env and those that it wraps, from the outside in."""
    layers = [original]
    while (inner := getattr(layers[-1], "__dict__", {}).get("venv")) is not None:
        layers.append(inner)
    return layers


def is_normalizer(layer: Any) -> bool:
    """Stable-Baselines3's `VecNormalize`, known by its public attributes. A wrapper around it only forwards them."""
    return hasattr(type(layer), "get_original_reward") and hasattr(layer, "ret_rms")


class LookAlike(VecEnv):
    """Another package's vector env, which speaks this protocol without deriving from `VecEnv`."""

    def __init__(self, original: Any) -> None:
        self.original = original
        super().__init__(original.num_envs, original.observation_space, original.action_space)
        self._scaler = next(filter(is_normalizer, reversed(foreign_layers(original))), None)

    @property
    def reset_infos(self) -> list[dict[str, Any]]:
        # The innermost has them: a wrapper may only hold an empty list of its own.
        layers = reversed(foreign_layers(self.original))
        return next((layer.reset_infos for layer in layers if hasattr(layer, "reset_infos")), self._no_infos)

    @reset_infos.setter
    def reset_infos(self, infos: list[dict[str, Any]]) -> None:
        self._no_infos = infos

    def reset(self, seed: int | None = None) -> Any:
        return _reset(self.original, seed)

    def step_async(self, actions: Any) -> None:
        self.original.step_async(one_for_each_env(self.action_space, actions, self.num_envs))

    def step_wait(self) -> Step:
        return self.original.step_wait()

    def get_images(self) -> Sequence[Any]:
        try:
            return self.original.get_images()
        except (AttributeError, NotImplementedError):
            return [self.render("rgb_array")]

    def render(self, mode: str = "human") -> np.ndarray | None:
        if not hasattr(self.original, "render"):
            return super().render(mode) if hasattr(self.original, "get_images") else VecEnv.get_images(self)[0]
        return self.original.render(mode=mode) if accepts(self.original.render, "mode") else self.original.render()

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return self._method("get_attr")(attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        self._method("set_attr")(attr_name, value, indices)

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        return self._method("env_method")(method_name, *args, indices=indices, **kwargs)

    def close_extras(self) -> None:
        if hasattr(self.original, "close"):
            self.original.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "original":
            raise AttributeError(name)
        return getattr(self.original, name)

    def _method(self, name: str) -> Any:
        if not hasattr(self.original, name):
            raise NotImplementedError(f"{type(self.original).__name__} has no {name}.")
        return getattr(self.original, name)

    def _unscaled_rewards(self) -> np.ndarray | None:
        return None if self._scaler is None else self._scaler.get_original_reward()
