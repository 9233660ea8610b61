"""Two ranks with two envs each, whose episodes last 7 steps on the first and 1000 on the second."""

import numpy as np
from mpi4py import MPI

from baselines import logger
from baselines.common.cmd_util import make_vec_env
from baselines.her.replay import Sample
from tests.her.support import POINT, take_steps, train
from tests.support import flat_weights

if __name__ == "__main__":
    rank = MPI.COMM_WORLD.rank
    logger.configure("run", [] if rank else ["csv"])
    limit = {"max_episode_steps": (7, 1000)[rank]}
    env = make_vec_env(POINT, None, 2, 0, env_kwargs=limit, flatten_dict_observations=False, force_dummy=True)
    model = train(env, 160, horizon=10, n_cycles=2, n_test_rollouts=1, save_path="saved")
    weights = flat_weights(model)

    fresh, ones = train(steps=0), np.ones((1, 4, 2), np.float32)
    take_steps(fresh.agent, Sample(*[0 * ones] * 6, -ones[..., 0] * (1 + rank), ones[..., 0] > 0))
    bias_gradient = fresh.critic_optimizer.get_state()["mean"][-1] / 0.1
    actions = np.array(env.envs[0].unwrapped.actions)
    np.savez(f"{rank}", weights=weights, mean=model.statistics.mean, gradient=bias_gradient, actions=actions)
