"""An algorithm of a user's own that compiles nothing, for the tests of what all runs share.

It takes a tenth of ppo2's time, and learns nothing. Each update shakes the weights by noise that depends on every bit
of the rollout and on the run's generator, so two runs end with equal weights only if they were the same throughout.
"""

import zlib
from types import SimpleNamespace

import numpy as np

from baselines import kit
from baselines.ppo2.ppo2 import progress_keys

ALG = "tests.toy:toy"


class Agent:
    def __init__(self, spec, network):
        network.set_defaults("mlp", num_hidden=8)
        self.policy = kit.ActorCritic(spec, network, recurrent=True)


presets = SimpleNamespace(ENV_PRESETS={})


@kit.algorithm("toy", Agent, presets=presets)
def learn(
    *,
    env,
    total_timesteps: kit.Natural,
    nsteps: kit.Count = 32,
    lr: kit.Scheduled = 0.01,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 0.95,
    log_interval: kit.Count = 10,
    mask_actions: bool = False,
    value_network: kit.ValueNetwork = None,
    **network_kwargs,
):
    run = kit.current_run()
    current_lr = run.schedule("lr", lr)
    run.build()
    collector = run.rollouts(nsteps, with_likelihoods=False)
    for number in run.updates(run.env.num_envs * nsteps, progress=progress_keys):
        rollout = collector.collect()
        run.record()
        advantages, size = kit.estimate_advantages(rollout, gamma, lam), current_lr()
        digests = [zlib.crc32(array.tobytes()) for array in (rollout.obs, rollout.samples, advantages)]
        seed, loss = [*digests, run.rng.integers(2**31)], float(np.mean(np.square(advantages, dtype=float)))
        seeds, losses = zip(*run.communicator.gather((seed, loss)), strict=True)
        noise = np.random.default_rng(np.ravel(seeds))
        for variable in run.model.weights.values():
            variable.assign(variable.numpy() + size * noise.standard_normal(variable.shape, np.float32))
        run.log({"loss/value_loss": np.mean(losses)}, write=number == 1 or number % log_interval == 0)
    return run.model


def train(folder, env, steps, seed=0, **keywords):
    return learn(env=env, total_timesteps=steps, seed=seed, log_path=folder, **{"nsteps": 4, **keywords})
