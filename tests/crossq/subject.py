from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={
        "num_hidden": 8,
        "batch_size": 8,
        "learning_starts": 64,
        "train_freq": 8,
        "gradient_steps": 2,
        "buffer_size": 200,
        "log_interval": 64,
    },
    # The random steps stay in the replay, since batch statistics need inputs that vary.
    fits_values={
        "lr": lambda f: 0.03 * f,
        "batch_size": 32,
        "ent_coef": 0,
        "buffer_size": 3200,
        "learning_starts": 640,
        "gradient_steps": 4,
    },
    is_continuous=True,
    only_actions=("Box",),
)
