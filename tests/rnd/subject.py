import numpy as np

from tests.contract.subjects import Subject


class RndSubject(Subject):
    def statistics(self, model, env):
        novelty, head = model.novelty.get_state(), model.get_state()["intrinsic_head"]
        parts = head, *(novelty[name] for name in ("weights", "input_statistics", "sum_statistics"))
        arrays = [np.ravel(array) for part in parts for array in part.values()]
        return np.concatenate([super().statistics(model, env), *arrays])


SMALL = {"num_hidden": 8, "predictor_hidden": 8, "init_rollouts": 1, "nsteps": 32, "nminibatches": 2, "noptepochs": 2}
SUBJECT = RndSubject(
    small={**SMALL, "lr": lambda f: 0.01 * f},
    fits_values={"lam": 1, "lr": lambda f: 0.05 * f, "value_network": "copy"},
)
