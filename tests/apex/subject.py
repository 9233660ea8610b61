from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={
        "num_hidden": 8,
        "hiddens": [8],
        "batch_size": 16,
        "learning_starts": 64,
        "train_freq": 8,
        "gradient_steps": 2,
        "n_step": 2,
        "buffer_size": 200,
        "target_update_period": 4,
        "lag": 1,
        "log_interval": 100,
    },
    fits_values={"lr": lambda f: 0.02 * f, "n_step": 3, "prioritized_replay_beta": 1},
    only_actions=("Discrete",),
)
