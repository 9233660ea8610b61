from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={
        "num_layers": 1,
        "num_hidden": 8,
        "batch_size": 8,
        "learning_starts": 64,
        "train_freq": 16,
        "buffer_size": 200,
        "log_interval": 64,
        "num_atoms": 9,
        "target_update_period": 4,
    },
    fits_values={"lr": lambda f: 0.1 * f, "batch_size": 32, "v_min": 0, "v_max": 8},
    is_continuous=True,
    only_actions=("Box",),
)
