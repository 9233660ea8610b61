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
        "prioritized_replay": True,
        "target_network_update_freq": 32,
        "print_freq": 4,
        "gamma": 0.99,
    },
    # With fewer rewards in a target, the Huber loss settles well above the mean where episodes really end.
    fits_values={"lr": lambda f: 0.02 * f, "n_step": 3, "prioritized_replay": False, "checkpoint_freq": None},
    only_actions=("Discrete",),
)
