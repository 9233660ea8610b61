"""Two real ranks that are given different things. Each saves the errors that it met."""

import json
from pathlib import Path

import gymnasium
from mpi4py import MPI

from baselines import RunOptions, UsageError
from tests import toy

RANK = MPI.COMM_WORLD.rank


def learn(log_path="run", callbacks=(), checkpoint_interval=None, **keywords):
    options = RunOptions(log_path=log_path, callbacks=callbacks, checkpoint_interval=checkpoint_interval)
    return toy.learn(**{"env": "CartPole-v1", "total_timesteps": 128, "seed": 0, **keywords}, options=options)


def error_of(**keywords):
    try:
        learn(**keywords)
    except (UsageError, RuntimeError) as error:
        return "\n".join([str(error), *getattr(error, "__notes__", ())])
    return None


def nudge(status):
    status.model.weights["policy_network.1"].assign_add([0.01 * RANK] * 8)


if __name__ == "__main__":
    starts = [learn(total_timesteps=0, seed=seed) for seed in (1, 2)]
    starts[RANK].save(f"start-{RANK}")
    errors = {
        "lr": error_of(lr=[0.01, 0.02][RANK]),
        "schedule": error_of(lr=lambda f: 0.01 * f ** (1 + RANK)),
        "network": error_of(num_hidden=8 + RANK),
        "steps": error_of(total_timesteps=128 * (1 + RANK)),
        "one seed": error_of(seed=[0, None][RANK]),
        "spaces": error_of(env=["CartPole-v1", "Acrobot-v1"][RANK]),
        "log_path": error_of(log_path=f"run-{RANK}"),
        "one start": error_of(load_path=["start-0", None][RANK]),
        "two starts": error_of(load_path=f"start-{RANK}"),
    }
    files = sorted(path.name for path in Path().iterdir())
    errors["drift"] = error_of(log_path="drift", callbacks=[nudge], checkpoint_interval=1)
    errors["own envs and seeds"] = error_of(
        env=gymnasium.make("CartPole-v1", max_episode_steps=9 + RANK),
        seed=RANK,
        log_path=["run", Path("run").absolute()][RANK],
    )
    Path(f"{RANK}.json").write_text(json.dumps([errors, files]))
