"""Runs on four ranks. Each case that the arguments name leaves its findings in a file of each rank."""

import os
import pickle
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper

from baselines._tensor.quick_import import claim_process

claim_process()

from mpi4py import MPI  # noqa: E402

from baselines._algorithms import find_algorithm  # noqa: E402
from baselines._mpi.communicator import Communicator  # noqa: E402
from baselines.kit import keras  # noqa: E402
from tests.actors import toy  # noqa: E402
from tests.actors.envs import dawdle  # noqa: E402
from tests.contract.subjects import subject  # noqa: E402
from tests.envs import Counter  # noqa: E402
from tests.shortcuts import unoptimized_graphs  # noqa: E402
from tests.support import copied_after, flat_weights  # noqa: E402

STEPS = 384
WORLD = MPI.COMM_WORLD
LSTM = {"network": "lstm", "nlstm": 4, "num_hidden": None}
EXACT = {
    "impala": {"actors": 3, "lag": 2, "lr": 0.01, "info_keywords": ["rank"], **LSTM},
    "apex": {"actors": 2, "central_inference": True, "num_env": 2, "actor_steps": 4},
    "r2d2": {"actors": 3, "actor_steps": 4, "previous_reward": True},
    "sac": {"actors": 3, "actor_steps": 4, "use_sde": True, "sde_sample_freq": 5},
}
"""Two actors leave two learners."""


def learn(alg, name, **keywords):
    env = "MoodyPendulum-v0" if subject(alg).is_continuous else "MoodyPole-v0"
    usual = {"env": env, "total_timesteps": STEPS, "seed": 0, "preset": False, "normalize": True, "log_path": name}
    values = subject(alg).small | usual | keywords
    return find_algorithm(alg).learn(**{name: value for name, value in values.items() if value is not None})


def learn_toy(name, **keywords):
    usual = {"env": "MoodyPole-v0", "total_timesteps": STEPS, "nsteps": 8, "seed": 0, "normalize": True}
    return toy.learn(log_path=name, **usual | keywords)


def exact(alg):
    whole = learn(alg, f"{alg}-whole", **copied_after(STEPS // 3, f"{alg}-broken"), **EXACT[alg])
    os.environ["DAWDLE"] = "1"
    resumed = learn(alg, f"{alg}-broken", callbacks=[dawdle], resume=True, checkpoint_interval=100, **EXACT[alg])
    del os.environ["DAWDLE"]
    return whole.get_state(), resumed.get_state()


def trains(alg):
    seen = []
    learn(alg, alg, actors=3, total_timesteps=192, callbacks=[lambda status: seen.append(flat_weights(status.model))])
    return seen[:1] + seen[-1:]


def weights_and_rates():
    """The divergence from the actors' policy without a lag, and how often each actor's env got its rarer action."""
    learn("ppo2", "fresh", actors=3, lag=0, lr=0.01, nsteps=16, nminibatches=1, noptepochs=1, total_timesteps=144)
    env, rates = (
        Counter(length=1),
        {"exploration_eps": 0.8, "exploration_spread": 8, "actor_steps": 100, "buffer_size": 3000},
    )
    learn("apex", "rates", env=env, actors=3, normalize=False, total_timesteps=3000, lr=0, train_freq=3000, **rates)
    return min(np.mean(env.actions), 1 - np.mean(env.actions)) if env.actions else None


def central():
    greedy = {"actors": 3, "exploration_eps": 0, "normalize": False, "lr": 0.01}
    return [flat_weights(learn("apex", f"central-{x}", central_inference=x, **greedy)) for x in (False, True)]


def evaluator():
    keywords = {"actors": 2, "log_interval": 1}
    three = WORLD.Split(WORLD.rank < 3)
    without = flat_weights(learn_toy("unwatched", comm=three, **keywords)) if WORLD.rank < 3 else None
    Communicator(sleeps=True).barrier()
    slow = {"eval_env": lambda: gymnasium.make("SlowPole-v0", seconds=0.05), "eval_episodes": 2}
    return without, flat_weights(learn_toy("watched", evaluator=True, eval_interval=32, **slow | keywords))


def own_objects():
    """An env that spends a step on each reset, a Keras network, and a callback that reaches into the envs."""

    def late():
        makers = [lambda: gymnasium.make("MoodyPole-v0")] * 2
        return VectorWrapper(SyncVectorEnv(makers, autoreset_mode=AutoresetMode.NEXT_STEP))

    episodes, bonuses = [], []

    def raise_bonus(status):
        status.env.set_attr("bonus", 100, indices=[1])
        bonuses[:] = status.env.get_attr("bonus")
        episodes.extend((x.env_index, x.total_reward, x.info["rank"]) for x in status.new_episodes)

    own = {"network": keras.Sequential([keras.layers.Dense(4)]), "actors": 3}
    learn_toy("function", env=lambda: gymnasium.make("MoodyPole-v0"), callbacks=[raise_bonus], **own)
    learn("apex", "late", env=late(), actors=3)
    return episodes, bonuses


def error_of(alg, name, **keywords):
    try:
        learn(alg, name, **keywords)
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"
    return None


def failure():
    os.environ["FAULT"] = "2,70,raise"
    error = error_of("apex", "failed", actors=3)
    del os.environ["FAULT"]
    return error, int(learn("apex", "failed", resume=True).optimizer.steps)


def refusals():
    def normalized():
        return gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))

    cases = {"actors": 1}, {"actors": 3, "env": normalized}, {"actors": 3, "error_buffer": 1, "lag": None}
    return [error_of("apex", "refused", **keywords) for keywords in cases]


def idle():
    """The share of a core that this rank takes while the first learner sleeps."""
    times = {}

    def clocks(*_):
        return np.array([time.process_time(), time.monotonic()])

    def sleep(status):
        if status.update == 3:
            before = [clocks(), *status.env.unwrapped._apply(clocks, [0])]
            time.sleep(1.0 * (status.rank == 0))
            Communicator(sleeps=True).barrier()
            spent = np.array([clocks(), *status.env.unwrapped._apply(clocks, [0])]) - before
            times["shares"] = spent[:, 0] / spent[:, 1]

    learn_toy("idle", actors=2, total_timesteps=64, callbacks=[sleep])
    return times.get("shares")


if __name__ == "__main__":
    with unoptimized_graphs():
        for case in sys.argv[1:]:
            name, *arguments = case.split("-")
            Path(f"{case}.{WORLD.rank}").write_bytes(pickle.dumps(globals()[name](*arguments)))
