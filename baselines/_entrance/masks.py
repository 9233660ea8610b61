"""Finding an env's action masks: in its infos, in its observations, or by its method."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._entrance.spec import MASK_KEY, EnvSpec, find_normalizer
from baselines._errors import UsageError
from baselines.common.vec_env._attributes import MissingAttributeError, call
from baselines.common.vec_env.vec_env import VecEnv
from baselines.common.vec_env.vec_normalize import VecNormalize

_METHOD = "action_masks"


def with_masks(
    spec: EnvSpec, env: Any, obs: Any, infos: Sequence[dict[str, Any]], lack: str = "The env gave no"
) -> Sequence[dict[str, Any]]:
    """The infos that came with `obs`, each with its mask if masks are on. `env` may also be a single one."""
    if not spec.masks_actions or all(MASK_KEY in info for info in infos):
        return infos
    normalizer = _own_normalizer(env)
    masks: Any = spec.masks_in(normalizer._raw_obs if normalizer else obs)
    if masks is None:
        try:
            masks = env.env_method(_METHOD) if isinstance(env, VecEnv) else [call(_METHOD, (), {}, env)]
        except (MissingAttributeError, NotImplementedError):
            raise UsageError(
                f'{lack} info["action_mask"], and masks are on. Give that, a part action_mask in a Dict '
                "observation or a method action_masks, or train without mask_actions."
            ) from None
    return [{**info, MASK_KEY: mask} for info, mask in zip(infos, masks, strict=True)]


def last_mask(spec: EnvSpec, env: VecEnv, index: int, info: dict[str, Any]) -> Any:
    """That of the state on which this env's episode has just ended. Without one, all actions are allowed."""
    normalizer = _own_normalizer(env)
    shown = spec.masks_in(normalizer._raw_last_obs.get(index) if normalizer else info.get("terminal_observation"))
    mask = np.asarray(info.get(MASK_KEY, False if shown is None else shown[0]), bool)
    return mask if mask.any() else True


def _own_normalizer(env: Any) -> VecNormalize | None:
    """It knows the observations from before it standardised their masks."""
    normalizer = find_normalizer(env)
    return None if normalizer is None or normalizer._is_adopted else normalizer
