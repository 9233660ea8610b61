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
        "num_quantiles": 4,
        "dropped_quantiles": 1,
    },
    fits_values={"lr": lambda f: 0.03 * f, "tau": 0.2, "batch_size": 32, "ent_coef": 0},
    is_continuous=True,
    only_actions=("Box",),
)
