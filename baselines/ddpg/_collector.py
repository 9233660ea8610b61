"""Filling the replay with exploring steps. Each env has noise of its own, which starts afresh with each episode."""

from typing import Any

import numpy as np

from baselines._replay.table import Column
from baselines._storage.state_file import State
from baselines._training.off_policy import Pace, ReplayCollector
from baselines._training.run import Run
from baselines.ddpg._epoch import Epoch
from baselines.ddpg._model import Model
from baselines.ddpg._showing import viewer
from baselines.ddpg.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise


class NoisyCollector(ReplayCollector):
    def __init__(
        self, run: Run, model: Model, buffer_size: int, learning_starts: int, reward_scale: float, render: bool
    ) -> None:
        super().__init__(run, model._interface, buffer_size, Column((model._unit.size,)), model._unit.to_env)
        self._run, self._model, self._reward_scale = run, model, reward_scale
        self._pace = Pace(run, self.replay, 1, 1, learning_starts - 1)  # with 0, the first action is the actor's
        self._show = viewer(run.env, render and run.communicator.is_root)
        self.epoch = Epoch(run, model, self.replay)
        self._seen: list[np.ndarray] = []

        zeros = np.zeros((run.env.num_envs, model._unit.size))
        self._normal = NormalActionNoise(zeros, model._noise.normal, rng=run.rng)
        self._walk = OrnsteinUhlenbeckActionNoise(zeros, model._noise.ou, rng=run.rng)
        self._processes = [process for process in (self._normal, self._walk) if process.sigma]
        self._offsets = np.zeros((run.env.num_envs, model._perturbed.size if model._perturbed else 0), np.float32)

    @property
    def is_learning(self) -> bool:
        return self._pace.is_learning

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        for index in range(self._env.num_envs):
            self._renew_noise(index)

    def roll_out(self, steps: int) -> None:
        """`steps` in each env. All ranks call this together."""
        self._seen, scale = [], self._model._input_scale
        for _ in self.turns(steps):
            actions = self._explore()
            self._show()
            for ending in self.take(actions, self._reward_scale):
                self._renew_noise(ending.env_index)
        if scale is not None:
            scale.observe(self._seen)
        episodes = self.take_episodes()
        self.epoch.add_episodes(episodes)
        self._run.record(episodes)

    def get_state(self) -> State:
        noise = {"walk": self._walk.x_prev, "offsets": self._offsets}
        return {**super().get_state(), **noise, "epoch": self.epoch.get_state()}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._walk.x_prev, self._offsets = np.array(state["walk"]), np.array(state["offsets"])
        self.epoch.set_state(state["epoch"])

    def _store(self, step: dict[str, Any]) -> None:
        if real := self.in_line(step):
            self.replay.add(**real)
            self.epoch.add_actions(real["actions"])
            self._seen.append(real["inputs"])

    def _explore(self) -> np.ndarray:
        model, inputs = self._model, self.inputs
        if self._pace.acts_at_random:
            return model._unit.uniform(self._run.rng, len(inputs))
        if model._perturbed is None:
            actions = np.tanh(model._outputs(inputs))
        else:
            actions = np.tanh(np.concatenate(list(map(model._perturbed.outputs, inputs[:, None], self._offsets))))
        for process in self._processes:
            actions += process()
        return np.minimum(np.maximum(actions, -1), 1)

    def _renew_noise(self, index: int) -> None:
        self._walk.x_prev[index] = 0
        if perturbed := self._model._perturbed:
            self._offsets[index] = perturbed.draw_offset(self._run.rng, self._model._parameter_noise.current_stddev)
