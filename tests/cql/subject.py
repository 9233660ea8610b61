from gymnasium import spaces

from tests.demos.support import DemonstratedSubject


class CqlSubject(DemonstratedSubject):
    def keywords_for(self, env):
        draws_actions = isinstance(env, str) or isinstance(env.action_space, spaces.Box)
        return super().keywords_for(env) | ({"penalty_samples": 1} if draws_actions else {})


SUBJECT = CqlSubject(
    small={"num_hidden": 8, "batch_size": 2, "gradient_steps": 32, "log_interval": 64, "cloning_steps": 100},
    fits_values={"lr": lambda f: 0.01 * f, "tau": 0.2, "batch_size": 16, "penalty_weight": 0},
    is_continuous=True,
    only_actions=("Box", "Discrete"),
    uses_env=False,
)
