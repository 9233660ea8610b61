from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={"num_hidden": 8, "nsteps": 8, "log_interval": 4, "buffer_size": 100, "replay_start": 32, "replay_ratio": 2},
    fits_values={"lr": 0.02},
    only_actions=("Discrete",),
)
