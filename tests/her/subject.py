import numpy as np

from baselines.common.cmd_util import make_vec_env
from tests.contract.subjects import Subject
from tests.her.envs import AsGoalEnv


class GoalSubject(Subject):
    env_id = "tests.her.envs:Point-v0"

    def value(self, model, obs):
        return super().value(model, dict.fromkeys(("observation", "achieved_goal", "desired_goal"), obs))

    def adapted(self, env):
        return AsGoalEnv(env)

    def observations(self, model):
        rng, space = np.random.default_rng(0), model.make_env().observation_space
        return {key: rng.standard_normal((50, *part.shape), np.float32) for key, part in space.items()}

    def env_for_ranks(self):
        return make_vec_env(self.env_id, None, 1, 0, flatten_dict_observations=False)

    def statistics(self, model, env):
        return np.concatenate([model.statistics.mean, model.statistics.std])


# Episodes of 12 steps are under way at the ends of most cycles, and the replay wraps around.
SUBJECT = GoalSubject(
    small={
        "layers": 1,
        "hidden": 8,
        "horizon": 16,
        "n_cycles": 5,
        "n_batches": 2,
        "batch_size": 8,
        "buffer_size": 200,
        "n_test_rollouts": 1,
    },
    fits_values={"lr": lambda f: 0.03 * f, "polyak": 0.5, "batch_size": 32, "n_cycles": 100},
    is_continuous=True,
)
