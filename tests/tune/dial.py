"""An algorithm whose score is known: minus the decades between its `lr` and 1e-3, and a little noise by seed.

It diverges above an `lr` of 1. The variables HANG and BREAK name a run's folder in which it hangs or raises.
"""

import math
import os
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np

from baselines import kit, logger

ALG, ENV = "tests.tune.dial:dial", "tests.tune.dial:Dial-v0"
dial = SimpleNamespace(reward=0.0)


class Dial(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, bonus=0.0):
        self.bonus = bonus

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        reward = dial.reward + self.bonus + self.np_random.uniform(0, 0.01)
        return np.zeros(1, np.float32), reward, True, False, {"cost": 2.0, "crashes": 3.0}


gymnasium.register("Dial-v0", Dial, disable_env_checker=True)


class Agent:
    def __init__(self, spec, network):
        network.set_defaults("mlp", num_layers=0)
        self.policy = kit.ActorCritic(spec, network)


presets = SimpleNamespace(ENV_PRESETS={}, SEARCH_SPACE={"lr": {"low": 1e-6, "high": 0.1, "log": True}})


@kit.algorithm("dial", Agent, presets=presets)
def learn(*, env, total_timesteps: kit.Natural, lr: kit.Positive = 1e-3, spare: kit.Count = 1, **network_kwargs):
    if total_timesteps and os.getenv("BREAK") == "all":
        raise RuntimeError("the simulator is missing")
    run = kit.current_run()
    run.build()
    collector = run.rollouts(1, with_likelihoods=False)
    dial.reward = math.nan if lr > 1 else -abs(math.log10(lr) + 3)
    for number in run.updates(1):
        if number == 2 and Path(logger.get_dir()).name == os.getenv("HANG"):
            Path("hangs").touch()
            time.sleep(600)
        if Path(logger.get_dir()).name == os.getenv("BREAK"):
            raise RuntimeError("the simulator broke")
        collector.collect()
        run.record()
        run.log({})
    return run.model
