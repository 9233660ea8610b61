"""Log a figure of your own, keep snapshots, and stop at a target: python examples/callbacks.py"""

import baselines
from baselines import logger, ppo2


def log_upright_value(status: baselines.RunStatus) -> None:
    logger.logkv("upright_value", status.model.value([[0, 0, 0, 0]])[0])


def keep_snapshots(status: baselines.RunStatus) -> None:
    if status.rank == 0 and status.update % 5 == 0:  # under mpiexec, callbacks run on every rank
        status.model.save(f"runs/callbacks/snapshots/{status.steps}")


callbacks = [log_upright_value, keep_snapshots, baselines.StopAtReturn(40)]
ppo2.learn(
    env="CartPole-v1", total_timesteps=100_000, nsteps=32, seed=0, log_path="runs/callbacks", callbacks=callbacks
)
