import numpy as np

from tests.contract.subjects import Subject


class Recurrent(Subject):
    def value(self, model, obs):
        """The mean over an episode of four steps, in which a memory can tell how many are left."""
        state, values = None, []
        for _ in range(4):
            values.append(model.value(obs, S=state)[0])
            state = model.step(obs, S=state)[2]
        return float(np.mean(values))


SUBJECT = Recurrent(
    small={
        "num_layers": 1,
        "num_hidden": 8,
        "nlstm": 4,
        "hiddens": [],
        "burn_in": 2,
        "sequence_length": 4,
        "n_step": 2,
        "batch_size": 4,
        "buffer_size": 200,
        "learning_starts": 64,
        "train_freq": 16,
        "target_update_period": 2,
        "exploration_fraction": 1,
        "log_interval": 100,
    },
    fits_values={"lr": lambda f: 0.05 * f, "burn_in": 0, "n_step": 3, "adam_epsilon": 1e-6},
    only_actions=("Discrete",),
)
