import numpy as np
from gymnasium import spaces

from tests.contract.envs import FACTORS, NESTED, SHIFTS
from tests.contract.subjects import Subject


class LinearSubject(Subject):
    def without_units(self, weights, env):
        centre, radius, squashed = weights["scale.0"]
        scale = np.array([(centre - SHIFTS) / FACTORS, radius / FACTORS, squashed])
        return {"q_weights.0": weights["q_weights.0"] / env.reward_unit, "scale.0": scale}

    def statistics(self, model, env):
        return np.concatenate([model.survey.least, model.survey.most])


SUBJECT = LinearSubject(
    small={"nsteps": 16, "survey_steps": 32, "tiles": 2, "tilings": 2, "log_interval": 64},
    fits_values={"lr": lambda f: 0.2 * f, "epsilon": 0.5},
    only_actions=("Discrete",),
    has_network=False,
    takes_normalizer=False,
    richest_observations=spaces.Dict(a=NESTED["a"], b=spaces.Box(-np.inf, np.inf, (1, 2)), d=NESTED["d"]),
)
