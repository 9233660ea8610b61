from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={
        "num_hidden": 8,
        "batch_size": 8,
        "nb_epoch_cycles": 6,  # so that a stop at half-way is in mid-epoch
        "nb_rollout_steps": 8,
        "nb_train_steps": 2,
        "buffer_size": 200,
        "noise_type": "adaptive-param_0.2,ou_0.2",
        "normalize_returns": True,
        "popart": True,
    },
    fits_values={"critic_lr": lambda f: 0.03 * f, "tau": 0.2, "batch_size": 32},
    is_continuous=True,
    only_actions=("Box",),
)
