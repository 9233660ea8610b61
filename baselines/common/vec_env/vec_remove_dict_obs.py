"""Keep one part of a Dict observation."""

from typing import Any

from gymnasium import spaces

from baselines._envs.spaces import layout
from baselines._errors import UsageError, suggest
from baselines.common.vec_env.vec_env import VecEnv, VecEnvObservationWrapper, _adapted

__all__ = ["VecExtractDictObs"]


class VecExtractDictObs(VecEnvObservationWrapper):
    """Observations become `obs[key]`."""

    def __init__(self, venv: VecEnv, key: str) -> None:
        venv = _adapted(venv)
        space = venv.observation_space
        if not isinstance(space, spaces.Dict):
            raise UsageError(f"The observations are {layout(space)}, not a Dict. Leave out VecExtractDictObs.")
        if key not in space.spaces:
            raise UsageError(f"The observations have no key {key!r}. {suggest(str(key), map(str, space.spaces))}")
        super().__init__(venv, space[key])
        self.key = key

    def process(self, obs: Any) -> Any:
        return obs[self.key]
