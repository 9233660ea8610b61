"""Two ranks, of which the second finishes no episode and sees other observations."""

import numpy as np
from gymnasium import spaces
from mpi4py import MPI

from baselines import RunOptions, ddpg
from tests.ddpg.subject import SUBJECT
from tests.envs import Counter
from tests.support import flat_weights

if __name__ == "__main__":
    rank = MPI.COMM_WORLD.rank
    env = Counter(1000 if rank else 7, offset=100 * rank, action_space=spaces.Box(-1, 1, (1,)))
    eval_env = None if rank else Counter(action_space=env.action_space)
    model = ddpg.learn(
        "mlp", env, 0, 192, eval_env=eval_env, options=RunOptions(log_path="run"), preset=False, **SUBJECT.small
    )
    statistics = [model.parameter_noise.current_stddev, model.weights["return_scale.2"].numpy()]
    np.savez(str(rank), weights=flat_weights(model), actions=env.actions, statistics=statistics)
