"""Vector envs that spend a step on each reset, and can't be made to reset one env alone."""

from typing import Any

import numpy as np

from baselines._envs.spaces import pick
from baselines._storage.state_file import State
from baselines.common.vec_env.vec_env import ONLY_RESET, Step, VecEnv, VecEnvWrapper, _reset


class LateResets(VecEnvWrapper):
    """Reports the step that only resets as an episode of its own, with `ONLY_RESET` in its info.

    So whatever starts anew with an episode, such as a stack of frames, needs no change. Those who count or learn
    have to leave that step out. No adapter can hide it: the other envs need their next actions to get past it.
    """

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self._resets_late = True
        self._ended: list[int] = []

    def reset(self, seed: int | None = None) -> Any:
        self._ended = []
        return _reset(self.venv, seed)

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        restarted, self._ended = self._ended, np.flatnonzero(dones).tolist()
        for index in restarted:
            self.reset_infos[index], rewards[index], dones[index] = infos[index], 0, True
            first = pick(self.observation_space, obs, index)
            infos[index] = {ONLY_RESET: True, "terminal_observation": first, "TimeLimit.truncated": True}
        return obs, rewards, dones, infos

    def get_state(self) -> State:
        return {"ended": list(self._ended)}

    def set_state(self, state: State) -> None:
        self._ended = list(state["ended"])

    def _recipe(self) -> Any:
        return self.venv._recipe()
