"""A task for interest functions alone."""

import gymnasium
import numpy as np
from gymnasium import spaces

from baselines import kit, option_critic
from baselines.option_critic.agent import Agent


class Contexts(gymnasium.Env):
    """Pays 1 for the action that equals the observation."""

    observation_space = action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.context = int(self.np_random.integers(2))
        return self.context, {}

    def step(self, action):
        return self.context, float(action == self.context), True, False, {}


class FixedOptions(Agent):
    """Option o always takes action o, and the chooser stays uniform. The outputs after the first 8 are interests."""

    def __init__(self, spec, network, **settings):
        super().__init__(spec, network, **settings)
        head, variables = self.policy.policy_head.head, self.optimizer.variables
        is_free = np.float32(np.arange(head.units) >= 8)
        head.set_weights([np.zeros(head.kernel.shape), np.float32([20, 0, 0, 20, *[0] * (head.units - 4)])])
        of_head = [id(weight.value) for weight in head.weights]
        self._is_free = kit.flatten([np.ones(x.shape, "f4") * (is_free if id(x) in of_head else 1) for x in variables])

    def gradient(self, batch, now):
        gradient, terms = super().gradient(batch, now)
        return gradient * self._is_free, terms


learn = kit.variant("fixed_options", option_critic.learn, FixedOptions)


def right_option_share(interest, seed, folder):
    """After training, how often the right option is drawn in the context where that is rarer."""
    small = {"preset": False, "num_hidden": 8, "num_options": 2, "nsteps": 64, "lr": 0.01, "nminibatches": 2}
    model = learn(env=Contexts(), total_timesteps=1024, interest=interest, seed=seed, log_path=folder, **small)
    contexts = np.arange(4000) % 2
    return float((model.step(contexts)[2].argmax(1) == contexts).reshape(-1, 2).mean(0).min())
