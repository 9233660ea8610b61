import gymnasium
import numpy as np
from gymnasium import spaces


class Bandit(gymnasium.Env):
    """Four contexts and four arms. The arm with the context's number pays `unit` more on average than the others."""

    observation_space = action_space = spaces.Discrete(4)

    def __init__(self, unit=1.0):
        self.unit = unit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.context = int(self.np_random.integers(4))
        return self.context, {}

    def step(self, action):
        reward = self.unit * (float(action == self.context) + 0.3 * self.np_random.standard_normal())
        return self.context, reward, True, False, {}


BANDIT_SETTINGS = {
    "preset": False,
    "network": "mlp",
    "num_hidden": 16,
    "nsteps": 128,
    "nminibatches": 1,
    "noptepochs": 10,
    "lr": 0.01,
    "dual_lr": 1e-2,
    "popart_rate": 1e-2,
    "log_interval": 1,
}


def play_bandit(learn, unit, seed, total_timesteps=3840, **keywords):
    """The chance of the best arm in the worst context, and the mean KL divergence as a multiple of its bound."""
    ratios = []
    callbacks = [lambda status: ratios.append(status.metrics["kl_ratio/policy"])]
    settings = BANDIT_SETTINGS | keywords
    model = learn(env=Bandit(unit), total_timesteps=total_timesteps, seed=seed, callbacks=callbacks, **settings)
    return float(np.diag(model.inspect(np.arange(4)).probabilities).min()), float(np.mean(ratios))
