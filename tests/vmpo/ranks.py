"""The same two envs with the same noise, on two ranks or in one process."""

import functools
from unittest import mock

import gymnasium
import numpy as np
from gymnasium import spaces

from baselines import kit, vmpo
from baselines.common.vec_env import DummyVecEnv
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights


class Scripted(gymnasium.Env):
    """Env 1 pays more, so that most of the better half is its own."""

    observation_space, action_space = spaces.Box(-9, 9, (2,)), spaces.Box(-1, 1, (1,))

    def __init__(self, index):
        self.index, self.rng = index, np.random.default_rng(index)

    def reset(self, *, seed=None, options=None):
        return self.rng.standard_normal(2, np.float32), {}

    def step(self, action):
        return self.reset()[0], float(action[0] + self.index + self.rng.normal()), self.rng.random() < 0.3, False, {}


@unoptimized_graphs()
def train(indices):
    """The weights, duals and moments after three updates, each of whose minibatches is the whole rollout."""
    noise = np.random.default_rng(9).standard_normal((16, 2, 1), np.float32)[:, indices]
    env = DummyVecEnv([functools.partial(Scripted, index) for index in indices])
    settings = {"network": "mlp", "num_hidden": 4, "nsteps": 16, "nminibatches": 1, "noptepochs": 3, "lr": 0.01}
    with mock.patch.object(kit.RolloutCollector, "_draw_noise", lambda _: noise):
        model = vmpo.learn(env=env, total_timesteps=96, seed=0, init_temperature=0.3, **settings)
    state = model.get_state()
    return np.concatenate([flat_weights(model), state["duals"]["values"], list(state["pop_art"].values())])


if __name__ == "__main__":
    from mpi4py import MPI

    np.save(f"rank{MPI.COMM_WORLD.rank}", train([MPI.COMM_WORLD.rank]))
