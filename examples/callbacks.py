"""Log a figure of your own, keep snapshots, and stop at a target: python examples/callbacks.py"""

import baselines
from baselines import logger, ppo2
from baselines.ppo2 import defaults


def log_upright_value(status: baselines.RunStatus) -> None:
    logger.logkv("upright_value", status.model.value([[0, 0, 0, 0]])[0])


def keep_snapshots(status: baselines.RunStatus) -> None:
    if status.rank == 0 and status.update % 5 == 0:  # under mpiexec, callbacks run on every rank
        status.model.save(f"runs/callbacks/snapshots/{status.steps}")


options = baselines.RunOptions(
    log_path="runs/callbacks", callbacks=[log_upright_value, keep_snapshots, baselines.StopAtReturn(40)]
)
settings = defaults.classic_control() | {"nsteps": 256}
ppo2.learn(network="mlp", env="CartPole-v1", total_timesteps=100_000, seed=0, options=options, **settings)
