"""Several envs stepped as one."""

from baselines.common.vec_env.dummy_vec_env import DummyVecEnv
from baselines.common.vec_env.vec_env import (
    AlreadySteppingError,
    NotSteppingError,
    VecEnv,
    VecEnvObservationWrapper,
    VecEnvWrapper,
)
from baselines.common.vec_env.vec_monitor import VecMonitor
from baselines.common.vec_env.vec_normalize import VecNormalize

__all__ = [
    "AlreadySteppingError",
    "DummyVecEnv",
    "NotSteppingError",
    "VecEnv",
    "VecEnvObservationWrapper",
    "VecEnvWrapper",
    "VecMonitor",
    "VecNormalize",
]
